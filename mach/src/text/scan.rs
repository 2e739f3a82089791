//! Splits text into tokens.
//!
//! It is written by hand since it does two things on the way. It numbers the names of registers, so that each is looked
//! up once. And it can leave out the bodies of functions, which are then split one by one, on any thread.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::literal::unescape;
use crate::collections::refill;
use crate::{Error, Position};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    Reg,
    Symbol,
    Type,
    Location,
    Number,
    String,
    LineEnd,
    Mark,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub kind: Kind,
    /// The first byte of its text.
    pub first: u8,
    pub start: u32,
    pub end: u32,
    /// Of an opening brace: the index of the token after the one that closes it. Of a register: its [`RegName`].
    pub index: u32,
}

impl Token {
    fn new(kind: Kind, first: u8, text: Range<usize>) -> Self {
        Self { kind, first, start: text.start as u32, end: text.end as u32, index: 0 }
    }
}

crate::index_type! {
    /// The name of a register, within one body.
    RegName
}

#[derive(Default)]
pub(super) struct RegNames<'t> {
    pub names: Vec<Cow<'t, str>>,
    /// By the number that a name is, if that is small. Generated text has mostly such names.
    numbered: Vec<Option<RegName>>,
    table: HashTable<(u64, RegName)>,
    hasher: DefaultHashBuilder,
}

impl<'t> RegNames<'t> {
    pub fn reset(&mut self, bytes: usize) {
        self.names.clear();
        refill(&mut self.numbered, bytes / 16, None);
        // Clearing takes time in proportion to the capacity, which a small body should not pay for a large one.
        if self.table.capacity() > bytes + 256 {
            self.table = HashTable::new();
        }
        self.table.clear();
    }

    pub fn intern(&mut self, name: Cow<'t, str>) -> RegName {
        let (end, number) = leading_number(name.as_bytes(), 0);
        match self.numbered.get(number) {
            Some(&known) if end == name.len() => known.unwrap_or_else(|| self.add_number(number, name)),
            _ => self.intern_other(name),
        }
    }

    #[inline(never)]
    fn add_number(&mut self, number: usize, name: Cow<'t, str>) -> RegName {
        self.names.push(name);
        *self.numbered[number].insert(RegName::new(self.names.len() - 1))
    }

    /// Most names fit in their keys, and then need no comparing.
    #[inline(never)]
    fn intern_other(&mut self, name: Cow<'t, str>) -> RegName {
        let Self { names, table, hasher, .. } = self;
        let is_short = name.len() < 8;
        let key = match is_short {
            true => name.bytes().fold(1, |key, byte| key << 8 | u64::from(byte)),
            false => hasher.hash_one(&*name) | 1 << 63,
        };
        let hash = |key: u64| key.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
        if let Some(&(_, id)) = table.find(hash(key), |&(other, id)| other == key && (is_short || names[id] == name)) {
            return id;
        }
        table.insert_unique(hash(key), (key, RegName::new(names.len())), |&(key, _)| hash(key));
        names.push(name);
        RegName::new(names.len() - 1)
    }
}

/// By byte: whether it may go on a name. All that is not ASCII may.
const IN_NAME: [bool; 256] = {
    let (mut table, mut byte) = ([true; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
        byte += 1;
    }
    table
};

#[inline(always)]
fn skip(bytes: &[u8], mut at: usize, goes_on: impl Fn(u8) -> bool) -> usize {
    while at < bytes.len() && goes_on(bytes[at]) {
        at += 1;
    }
    at
}

/// The end of some digits, and their number. That is `usize::MAX` unless they are the usual way to write a small one.
#[inline(always)]
fn leading_number(bytes: &[u8], start: usize) -> (usize, usize) {
    let (mut at, mut number) = (start, 0usize);
    while let Some(digit) = bytes.get(at).map(|byte| byte.wrapping_sub(b'0')).filter(|&digit| digit < 10) {
        (at, number) = (at + 1, number.wrapping_mul(10).wrapping_add(digit.into()));
    }
    let is_usual = at == start + 1 || (2..10).contains(&(at - start)) && bytes[start] != b'0';
    (at, if is_usual { number } else { usize::MAX })
}

#[inline(always)]
fn end_of_name(bytes: &[u8], at: usize) -> usize {
    skip(bytes, at, |byte| IN_NAME[usize::from(byte)])
}

/// It may stop short.
#[inline(always)]
fn end_of_indent(bytes: &[u8], mut at: usize) -> usize {
    while let Some(&chunk) = bytes.get(at..).and_then(|rest| rest.first_chunk()) {
        let spaces = (u64::from_le_bytes(chunk) ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() as usize / 8;
        at += spaces;
        if spaces < 8 {
            break;
        }
    }
    at
}

fn end_of_comment(bytes: &[u8], at: usize) -> usize {
    skip(bytes, at, |byte| byte != b'\r' && byte != b'\n')
}

/// From just after the opening quote to just after the closing one.
fn end_of_string(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at = skip(bytes, at, |byte| !matches!(byte, b'"' | b'\\' | b'\n'));
        match bytes[at..] {
            [b'"', ..] => return Some(at + 1),
            [b'\\', escaped, ..] if escaped != b'\n' => at += 2,
            _ => return None,
        }
    }
}

#[inline]
fn end_of_number(bytes: &[u8], start: usize) -> usize {
    let plain = skip(bytes, start + 1, |byte| byte.is_ascii_digit() || byte == b'_' || byte == b'.');
    match bytes[plain..] {
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => skip(bytes, plain + 2, |byte| byte.is_ascii_digit()),
        _ => skip(bytes, plain, |byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.'),
    }
}

/// The offset of the `}` that ends a body. It gives up on one that may define a symbol, or is faulty.
fn end_of_body(bytes: &[u8], mut at: usize) -> Option<usize> {
    let (start, mut depth) = (at, 0usize);
    let end = loop {
        let found = at + memchr::memchr3(b'{', b'}', b'"', &bytes[at..])?;
        let line = at + memchr::memrchr(b'\n', &bytes[at..found]).unwrap_or(0);
        let comment = memchr::memchr(b'/', &bytes[line..found]);
        at = found + 1;
        match bytes[found] {
            _ if let Some(comment) = comment => at = end_of_comment(bytes, line + comment),
            b'"' => at = end_of_string(bytes, at)?,
            b'{' => depth += 1,
            _ if depth == 0 => break found,
            _ => depth -= 1,
        }
    };
    let may_be_defined = |at: usize| {
        let before = bytes[..at].trim_ascii_end();
        // A comment or a byte-order mark may stand between.
        before.ends_with(b"label") || bytes[before.len()..at].contains(&b'\r') || before.last() >= Some(&0x80)
    };
    (!memchr::memchr_iter(b'@', &bytes[start..end]).any(|at| may_be_defined(start + at))).then_some(end)
}

/// Whether the `{` that follows these tokens surely opens the body of a function.
fn is_after_header(text: &str, tokens: &[Token]) -> bool {
    let line = tokens.rsplit(|token| token.kind == Kind::LineEnd).find(|line| !line.is_empty()).unwrap_or_default();
    let item = line.iter().rev().take_while(|token| token.first != b'}');
    let mut pairs = item.clone().zip(item.skip(1));
    pairs.any(|(name, word)| name.kind == Kind::Symbol && &text[word.start as usize..word.end as usize] == "func")
}

/// How a token starts, for the kinds that make up most of a body.
#[derive(Clone, Copy)]
enum Start {
    Word,
    Reg,
    Number,
    /// It is a whole token, as the next is.
    Mark,
    LineEnd,
    Other,
}

const STARTS: [Start; 256] = {
    let (mut table, mut byte) = ([Start::Other; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => Start::Word,
            b'%' => Start::Reg,
            b'0'..=b'9' => Start::Number,
            b'(' | b')' | b'[' | b']' | b',' | b':' | b'=' | b'*' | b'+' => Start::Mark,
            b'\n' | b';' => Start::LineEnd,
            _ => Start::Other,
        };
        byte += 1;
    }
    table
};

/// The tokens so far, and room for more.
#[derive(Default)]
pub(super) struct Scanner<'t> {
    pub tokens: Vec<Token>,
    pub count: usize,
    pub regs: RegNames<'t>,
    /// The indices of the braces that are not closed yet.
    open: Vec<usize>,
}

impl<'t> Scanner<'t> {
    /// Splits a part of the text, and adds an `End`. If it skips bodies, most functions seem empty.
    pub fn scan(&mut self, text: &'t str, part: Range<usize>, skips_bodies: bool) -> Result<(), Error> {
        let (text, mut at) = (&text[..part.end], part.start);
        self.count = 0;
        self.open.clear();
        loop {
            at = self.usual_tokens(text, at);
            if self.count == self.tokens.len() {
                self.tokens.resize(self.count + self.count / 2 + 64, Token::new(Kind::End, 0, 0..0));
            } else if at < text.len() {
                at = self.other_token(text, at, skips_bodies)?;
            } else {
                break;
            }
        }
        if let Some(&opening) = self.open.last() {
            return Err(Error::syntax(Position(self.tokens[opening].start), "this `{` is never closed"));
        }
        self.push(Token::new(Kind::End, 0, at..at));
        Ok(())
    }

    fn push(&mut self, token: Token) {
        self.tokens[self.count] = token;
        self.count += 1;
    }

    /// Goes on until it has no room, or meets something else. With little in it, this loop keeps all in registers.
    #[inline(never)]
    fn usual_tokens(&mut self, text: &'t str, mut at: usize) -> usize {
        let (bytes, tokens, mut count) = (text.as_bytes(), &mut self.tokens[..], self.count);
        while let (Some(&first), Some(token)) = (bytes.get(at), tokens.get_mut(count)) {
            (token.first, token.start) = (first, at as u32);
            let end;
            (token.kind, end) = match STARTS[usize::from(first)] {
                Start::Word => (Kind::Word, end_of_name(bytes, at + 1)),
                Start::Number => (Kind::Number, end_of_number(bytes, at)),
                Start::Mark => (Kind::Mark, at + 1),
                Start::Reg => {
                    let (digits_end, number) = leading_number(bytes, at + 1);
                    let end = end_of_name(bytes, digits_end);
                    token.index = match self.regs.numbered.get(number) {
                        Some(&Some(name)) if end == digits_end => name,
                        Some(None) if end == digits_end => self.regs.add_number(number, text[at + 1..end].into()),
                        _ if end > at + 1 => self.regs.intern_other(text[at + 1..end].into()),
                        _ => break,
                    }
                    .index() as u32;
                    (Kind::Reg, end)
                }
                Start::LineEnd => {
                    (token.kind, token.end, count) = (Kind::LineEnd, at as u32 + 1, count + 1);
                    at = end_of_indent(bytes, at + 1);
                    continue;
                }
                Start::Other => break,
            };
            (token.end, count) = (end as u32, count + 1);
            at = end + usize::from(bytes.get(end) == Some(&b' '));
        }
        self.count = count;
        at
    }

    /// Takes one token that `usual_tokens` has left, or some blanks.
    fn other_token(&mut self, text: &'t str, start: usize, skips_bodies: bool) -> Result<usize, Error> {
        let (bytes, at, mut index) = (text.as_bytes(), start + 1, 0);
        let fail = |message: &str| Error::syntax(Position(start as u32), message);
        let stray = || fail("this character has no meaning here");
        let string = |at| end_of_string(bytes, at).ok_or_else(|| fail("this string does not end on its line"));
        let filled = |end: usize| if end > at { Ok(end) } else { Err(stray()) };
        let (kind, end) = match bytes[start..] {
            [b' ' | b'\t' | b'\r' | b'\x0c', ..] => return Ok(skip(bytes, at, |byte| byte == b' ' || byte == b'\t')),
            [b'/', b'/', ..] => return Ok(end_of_comment(bytes, at)),
            [0xef, 0xbb, 0xbf, ..] => return Ok(start + 3),
            [0x80..=0xff, ..] => (Kind::Word, end_of_name(bytes, at)),
            [b'%', b'"', ..] => {
                let end = string(at + 1)?;
                // The parser reports a name that is faulty.
                let name = unescape(&text[at..end]).map(|it| String::from_utf8_lossy(&it).into_owned());
                index = self.regs.intern(name.unwrap_or_default().into()).index() as u32;
                (Kind::Reg, end)
            }
            [b'@', b'"', ..] => (Kind::Symbol, string(at + 1)?),
            [b'@', ..] => (Kind::Symbol, filled(end_of_name(bytes, at))?),
            [b'$', ..] => (Kind::Type, filled(end_of_name(bytes, at))?),
            [b'!', ..] => (Kind::Location, filled(skip(bytes, at, |byte| byte.is_ascii_digit()))?),
            [b'"', ..] => (Kind::String, string(at)?),
            [b'{', ..] => {
                let is_body = skips_bodies && self.open.is_empty() && is_after_header(text, &self.tokens[..self.count]);
                self.open.push(self.count);
                self.push(Token::new(Kind::Mark, b'{', start..at));
                return Ok(is_body.then(|| end_of_body(bytes, at)).flatten().unwrap_or(at));
            }
            [b'}', ..] => {
                let opening = self.open.pop().ok_or_else(|| fail("this `}` closes nothing"))?;
                self.tokens[opening].index = self.count as u32 + 1;
                (Kind::Mark, at)
            }
            [b'-', b'>', ..] => (Kind::Mark, start + 2),
            [b'-', ..] => (Kind::Mark, at),
            [b'.', b'.', b'.', ..] => (Kind::Mark, start + 3),
            _ => return Err(stray()),
        };
        self.push(Token { index, ..Token::new(kind, bytes[start], start..end) });
        Ok(end + usize::from(bytes.get(end) == Some(&b' ')))
    }
}
