//! Reads the metadata that Mach has a use for: debug information, and the weights of branches.
//!
//! The parser only notes where each node starts. Metadata never changes what a program does, so a node that is missing
//! or malformed here counts as saying nothing.

mod locations;
mod symbols;
mod types;

pub use locations::{LocalVariable, Locations};

use crate::ast::Source;
use crate::lexer::unescape;

/// What lies between the commas, within the first brackets of a text.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    let opening = text.bytes().position(|byte| matches!(byte, b'(' | b'{' | b'\n'));
    let mut rest = opening.filter(|&at| text.as_bytes()[at] != b'\n').map_or("", |at| &text[at + 1..]);
    std::iter::from_fn(move || {
        let (mut depth, mut is_quoted) = (0usize, false);
        let end = rest.bytes().position(|byte| {
            match byte {
                b'"' => is_quoted = !is_quoted,
                _ if is_quoted => {}
                b'(' | b'{' | b'[' | b'<' => depth += 1,
                b')' | b'}' | b',' if depth == 0 => return true,
                b')' | b'}' | b']' | b'>' => depth = depth.saturating_sub(1),
                _ => {}
            }
            false
        })?;
        let item = rest[..end].trim_ascii();
        rest = if rest.as_bytes()[end] == b',' { &rest[end + 1..] } else { "" };
        Some(item).filter(|item| !item.is_empty())
    })
}

/// The value of a field, or a member of a list. It is empty if it is not given.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Field<'a>(pub &'a str);

impl Field<'_> {
    /// The number of the node that it names.
    pub fn node(self) -> Option<u32> {
        self.0.strip_prefix('!')?.parse().ok()
    }

    /// It may have a type before it.
    pub fn number<T: std::str::FromStr>(self) -> Option<T> {
        self.0.rsplit(' ').next()?.parse().ok()
    }

    fn string(self) -> String {
        String::from_utf8_lossy(&unescape(self.0.trim_matches('"'))).into()
    }

    fn has_flag(self, flag: &str) -> bool {
        self.0.split('|').any(|it| it.trim_ascii() == flag)
    }
}

/// The text from the start of a node on.
#[derive(Clone, Copy)]
pub struct Node<'a>(&'a str);

impl<'a> Node<'a> {
    pub fn numbered(source: &Source<'a>, number: u32) -> Self {
        Self(source.metadata.get(&number).map_or("", |&at| &source.text[at as usize..]))
    }

    /// The node that a field names, or that is written out in it.
    pub fn of(source: &Source<'a>, field: Field<'a>) -> Self {
        field.node().map_or(Self(field.0), |number| Self::numbered(source, number))
    }

    /// Such as `DILocation`.
    fn kind(self) -> &'a str {
        let rest = self.0.strip_prefix('!').unwrap_or_default();
        &rest[..rest.bytes().take_while(u8::is_ascii_alphabetic).count()]
    }

    pub fn members(self) -> impl Iterator<Item = Field<'a>> {
        items(self.0).map(Field)
    }

    pub fn fields<const N: usize>(self, names: [&str; N]) -> [Field<'a>; N] {
        let mut found = [Field::default(); N];
        for item in items(self.0) {
            let (name, value) = item.split_at(item.bytes().position(|byte| byte == b':').unwrap_or(0));
            if let Some(index) = names.iter().position(|&it| it == name) {
                found[index] = Field(value[1..].trim_ascii_start());
            }
        }
        found
    }
}

/// How often a branch goes to each of its successors, if its profile says.
pub fn branch_weights(source: &Source, profile: u32) -> Vec<u64> {
    let mut members = Node::numbered(source, profile).members();
    let is_weights = members.next() == Some(Field("!\"branch_weights\""));
    // A weight is unsigned, though it is printed with a sign.
    members.filter(|_| is_weights).filter_map(Field::number::<i64>).map(|weight| u64::from(weight as u32)).collect()
}
