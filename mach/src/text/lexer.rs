//! Reads tokens, one at a time.

use std::borrow::Cow;
use std::ops::Range;

use super::literal::unescape;
use super::ops::{Found, KnownOps};
pub(super) use super::scan::Kind;
use super::scan::{RegName, RegNames, Scanner};
use crate::{Error, ErrorKind, Position};

pub(super) struct Tokens<'t> {
    text: &'t str,
    scanner: Scanner<'t>,
    ops: KnownOps,
    /// The index of the next token.
    pub at: usize,
}

impl<'t> Tokens<'t> {
    /// Those of a module's items, which lack the contents of most functions.
    pub fn of_items(text: &'t str) -> Result<Self, Error> {
        if u32::try_from(text.len()).ok().is_none_or(|len| Position(len) == Position::NONE) {
            return Err(Error::new("the text is larger than 4 GiB").with_kind(ErrorKind::Limit));
        }
        let mut items = Self::of_bodies(text);
        items.scanner.scan(text, 0..text.len(), true).map(|()| items)
    }

    /// There are none until `load`.
    pub fn of_bodies(text: &'t str) -> Self {
        Self { text, scanner: Scanner::default(), ops: KnownOps::default(), at: 0 }
    }

    pub fn load(&mut self, body: Range<usize>) -> Result<(), Error> {
        self.at = 0;
        self.scanner.regs.reset(body.len());
        self.scanner.scan(self.text, body, false)
    }

    /// Finds the first fault in the tokens of a whole text.
    pub fn check(text: &'t str) -> Result<(), Error> {
        if u32::try_from(text.len()).is_ok() { Self::of_bodies(text).load(0..text.len()) } else { Ok(()) }
    }

    pub fn len(&self) -> usize {
        self.scanner.count
    }

    /// Those of the body.
    pub fn regs(&mut self) -> &mut RegNames<'t> {
        &mut self.scanner.regs
    }

    #[inline]
    pub fn reg_name(&self, name: RegName) -> &str {
        &self.scanner.regs.names[name]
    }

    #[inline(always)]
    pub fn kind(&self) -> Kind {
        self.scanner.tokens[self.at].kind
    }

    pub fn kind_at(&self, index: usize) -> Kind {
        self.scanner.tokens[index].kind
    }

    #[inline(always)]
    pub fn peek(&self) -> &'t str {
        let token = self.scanner.tokens[self.at];
        &self.text[token.start as usize..token.end as usize]
    }

    #[inline(always)]
    pub fn peek_bytes(&self) -> &'t [u8] {
        let token = self.scanner.tokens[self.at];
        &self.text.as_bytes()[token.start as usize..token.end as usize]
    }

    /// Whether the next token has this text.
    #[inline(always)]
    pub fn is(&self, text: &str) -> bool {
        let first = self.scanner.tokens[self.at].first;
        match *text.as_bytes() {
            // No longer token starts with one of these.
            [mark @ (b'{' | b'}' | b'(' | b')' | b'[' | b']' | b',' | b':' | b'=' | b'+')] => first == mark,
            [start, ..] if start != first => false,
            ref all => self.peek_bytes() == all,
        }
    }

    #[inline]
    pub fn position(&self) -> Position {
        Position(self.scanner.tokens[self.at].start)
    }

    /// From the start of one token to the end of another.
    pub fn extent(&self, first: usize, last: usize) -> Range<usize> {
        self.scanner.tokens[first].start as usize..self.scanner.tokens[last].end as usize
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::syntax(self.position(), message)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        self.error(match self.peek() {
            "" => format!("expected {what}, but the file ends"),
            "\n" => format!("expected {what}, but the line ends"),
            found => format!("expected {what}, found `{found}`"),
        })
    }

    /// Adds to an error about the next token what that may have been meant to be.
    pub fn with_guess<'a>(&self, error: &Error, candidates: impl Iterator<Item = &'a str>) -> Error {
        self.error(format!("{}{}", error.message(), crate::did_you_mean(self.peek(), candidates)))
    }

    #[inline(always)]
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.is(text);
        self.at += usize::from(found);
        found
    }

    /// Like `eat`, but it may be on a later line.
    pub fn eat_ahead(&mut self, text: &str) -> bool {
        let before = self.at;
        self.skip_lines();
        let found = self.eat(text);
        if !found {
            self.at = before;
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, text: &str) -> Result<(), Error> {
        if self.eat(text) { Ok(()) } else { Err(self.expected_text(text)) }
    }

    #[cold]
    fn expected_text(&self, text: &str) -> Error {
        self.expected(&format!("`{text}`"))
    }

    pub fn open_brace(&mut self) -> Result<(), Error> {
        if self.eat_ahead("{") { Ok(()) } else { Err(self.expected("`{`")) }
    }

    /// The index after the `}` that matches the `{` just read.
    pub fn block_end(&self) -> usize {
        self.scanner.tokens[self.at - 1].index as usize
    }

    pub fn skip_block(&mut self) {
        self.at = self.block_end();
    }

    #[inline(always)]
    pub fn skip_lines(&mut self) {
        while self.kind() == Kind::LineEnd {
            self.at += 1;
        }
    }

    /// Goes to the end of a statement. It fails if that opens a block.
    pub fn skip_statement(&mut self) -> bool {
        let follows_comma = |this: &Self| this.text[this.scanner.tokens[this.at - 1].start as usize..].starts_with(',');
        while self.peek() != "{" && (!self.at_line_end() || self.kind() == Kind::LineEnd && follows_comma(self)) {
            self.at += 1;
        }
        self.peek() != "{"
    }

    #[inline(always)]
    pub fn at_line_end(&self) -> bool {
        matches!(self.kind(), Kind::LineEnd | Kind::End) || self.is("}")
    }

    #[inline(always)]
    pub fn end_line(&self) -> Result<(), Error> {
        if self.at_line_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    #[inline(always)]
    pub fn take(&mut self, kind: Kind, what: &str) -> Result<&'t str, Error> {
        if self.kind() != kind {
            return Err(self.expected(what));
        }
        self.at += 1;
        let token = self.scanner.tokens[self.at - 1];
        Ok(&self.text[token.start as usize..token.end as usize])
    }

    /// Reads the first word of an instruction.
    #[inline(always)]
    pub fn op(&mut self) -> Result<(&'t str, Found), Error> {
        let position = self.position();
        let word = self.take(Kind::Word, "an instruction")?;
        let found = self.ops.find(word, &self.text.as_bytes()[position.0 as usize..]);
        found.map(|found| (word, found)).map_err(|message| Error::syntax(position, message))
    }

    /// Reads a word that `lookup` knows.
    #[inline(always)]
    pub fn keyword<T>(&mut self, what: &str, lookup: impl FnOnce(&str) -> Option<T>) -> Result<T, Error> {
        let found = lookup(self.peek()).ok_or_else(|| self.expected(what))?;
        self.at += 1;
        Ok(found)
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>, Error> {
        let position = self.position();
        unescape(self.take(Kind::String, "a string")?).map_err(|message| Error::syntax(position, message))
    }

    /// Reads a string, or the name of a register or symbol.
    pub fn name(&mut self, kind: Kind, what: &str) -> Result<Cow<'t, str>, Error> {
        let position = self.position();
        let text = &self.take(kind, what)?[usize::from(kind != Kind::String)..];
        if !text.starts_with('"') {
            return Ok(Cow::Borrowed(text));
        }
        let bytes = unescape(text).map_err(|message| Error::syntax(position, message))?;
        String::from_utf8(bytes).map(Cow::Owned).map_err(|_| Error::syntax(position, "a name must be UTF-8"))
    }

    /// Reads a register of a body.
    #[inline(always)]
    pub fn reg(&mut self) -> Result<RegName, Error> {
        let token = self.scanner.tokens[self.at];
        if token.kind == Kind::Reg && self.text.as_bytes()[token.end as usize - 1] != b'"' {
            self.at += 1;
        } else {
            std::hint::cold_path();
            self.name(Kind::Reg, "a register")?;
        }
        Ok(RegName::new(token.index as usize))
    }

    /// Reads one item or more, with commas between. A line may end after a comma.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            self.skip_lines();
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads any number of items in parentheses.
    pub fn tuple<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        self.expect("(")?;
        self.skip_lines();
        let items = if self.peek() == ")" { Vec::new() } else { self.list(item)? };
        self.skip_lines();
        self.expect(")")?;
        Ok(items)
    }
}
