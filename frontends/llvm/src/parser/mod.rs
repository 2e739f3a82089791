//! Reads the text, by recursive descent. It checks the syntax, and leaves types to the translation.

mod attributes;
mod bodies;
mod instructions;
mod items;
mod types;
mod values;

use std::str::FromStr;

use hashbrown::HashMap;
use logos::{Lexer, Logos};
use mach::ErrorKind;

use crate::ast::{Global, GlobalId, GlobalKind, LocalId, Marks, Name, Source};
use crate::lexer::Token;
use crate::locals::Locals;
use crate::types::{MAX_DEPTH, Types};
use crate::{Offset, Result, invalid, refuse};
pub use bodies::Bodies;

/// Reads all but the bodies of functions, for which it keeps a reader.
pub fn parse(text: &str) -> Result<(Source<'_>, Types<'_>, Bodies<'_>)> {
    let mut parser = Parser::new(text, Types::new(), HashMap::new());
    parser.advance();
    while parser.token != Token::End {
        parser.item()?;
    }
    if let Some(global) = parser.source.globals.iter().find(|global| matches!(global.kind, GlobalKind::Undeclared)) {
        return invalid(global.at, UNDECLARED);
    }
    Ok((parser.source, parser.types, Bodies { text, global_ids: parser.global_ids }))
}

const UNDECLARED: &str = "this is never declared";

struct Parser<'a> {
    source: Source<'a>,
    types: Types<'a>,
    lexer: Lexer<'a, Token>,
    /// The next token, its text and its offset.
    token: Token,
    text: &'a str,
    at: Offset,
    /// Where the token before it ends.
    end_of_last: usize,
    depth: u32,
    global_ids: HashMap<Name<'a>, GlobalId>,
    knows_all_globals: bool,
    /// Of the function that is being read.
    locals: Locals<'a>,
}

/// From a name without its sigil or its colon.
#[inline]
fn name(text: &str) -> Name<'_> {
    text.parse().map_or_else(|_| Name::Text(text.trim_matches('"')), Name::Number)
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, types: Types<'a>, global_ids: HashMap<Name<'a>, GlobalId>) -> Self {
        Parser {
            source: Source { text, ..Source::default() },
            types,
            lexer: Token::lexer(text),
            token: Token::End,
            text: "",
            at: 0,
            end_of_last: 0,
            depth: 0,
            global_ids,
            knows_all_globals: false,
            locals: Locals::default(),
        }
    }

    /// Takes the next token, and returns its text.
    #[inline(never)]
    fn advance(&mut self) -> &'a str {
        self.end_of_last = self.lexer.span().end;
        self.token = self.lexer.next().map_or(Token::End, |token| token.unwrap_or(Token::Stray));
        self.at = self.lexer.span().start as Offset;
        std::mem::replace(&mut self.text, self.lexer.slice())
    }

    /// Goes on at a token elsewhere in the text.
    fn go_to(&mut self, at: usize) {
        self.lexer = Token::lexer(self.source.text);
        self.lexer.bump(at);
        self.advance();
    }

    /// Takes the next token if it is this word or sign.
    #[inline(always)]
    fn eat(&mut self, text: &str) -> bool {
        (self.text == text).then(|| self.advance()).is_some()
    }

    #[cold]
    fn expected<T>(&self, what: &str) -> Result<T> {
        let shown: String = self.text.chars().take(40).collect();
        let found = if self.token == Token::End { "the end of the file".into() } else { format!("`{shown}`") };
        invalid(self.at, format!("expected {what}, found {found}"))
    }

    #[inline(always)]
    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.expected_text(text) }
    }

    #[cold]
    fn expected_text(&self, text: &str) -> Result<()> {
        self.expected(&format!("`{text}`"))
    }

    #[inline(always)]
    fn take(&mut self, token: Token, what: &str) -> Result<&'a str> {
        if self.token == token { Ok(self.advance()) } else { self.expected(what) }
    }

    /// Without its quotes, and with its escapes.
    fn string(&mut self) -> Result<&'a str> {
        Ok(self.take(Token::String, "a string")?.trim_matches('"'))
    }

    /// A number, after any sigil that its kind of token has.
    fn number<T: FromStr>(&mut self, token: Token) -> Result<T> {
        let number =
            (self.token == token).then(|| self.text[usize::from(token != Token::Integer)..].parse().ok()).flatten();
        number.inspect(|_| _ = self.advance()).map_or_else(|| self.expected("a number"), Ok)
    }

    /// Lists of attributes have no end but that of their line.
    fn is_on_same_line(&self) -> bool {
        self.token != Token::End && !self.source.text[self.end_of_last..self.at as usize].contains('\n')
    }

    /// Takes a comma that a further operand follows, and not the metadata that ends an instruction.
    fn eat_operand_comma(&mut self) -> bool {
        self.text == "," && !self.lexer.remainder().trim_ascii_start().starts_with('!') && self.eat(",")
    }

    /// Items with commas between, up to and with the sign that closes them.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return self.expected(&format!("`,` or `{close}`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Skips from an opening bracket through the one that closes it. Without one it does nothing.
    fn skip_brackets(&mut self) -> Result<()> {
        let mut depth = 0usize;
        loop {
            match self.text {
                "(" | "{" | "[" => depth += 1,
                _ if depth == 0 => return Ok(()),
                ")" | "}" | "]" => depth -= 1,
                _ if matches!(self.token, Token::End | Token::Stray) => return self.expected("a closing bracket"),
                _ => {}
            }
            self.advance();
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Skips a node or a string of metadata, and returns its number if it has one.
    fn metadata(&mut self) -> Result<Option<u32>> {
        if self.eat("!") {
            return if self.token == Token::String { self.string().map(drop) } else { self.skip_brackets() }
                .map(|()| None);
        }
        let number = self.take(Token::Metadata, "metadata")?[1..].parse().ok();
        number.map_or_else(|| self.skip_brackets().map(|()| None), |number| Ok(Some(number)))
    }

    /// Reads something that may hold its like.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return refuse(ErrorKind::Limit, self.at, "this is nested more than 200 deep");
        }
        self.depth += 1;
        let outcome = read(self);
        self.depth -= 1;
        outcome
    }

    fn global(&mut self) -> Result<GlobalId> {
        let (at, name) = (self.at, name(&self.take(Token::Global, "a global")?[1..]));
        if self.knows_all_globals {
            return self.global_ids.get(&name).map_or_else(|| invalid(at, UNDECLARED), |&id| Ok(id));
        }
        let globals = &mut self.source.globals;
        Ok(*self.global_ids.entry(name).or_insert_with(|| {
            globals.push(Global { name, at, marks: Marks::default(), kind: GlobalKind::Undeclared });
            GlobalId::new(globals.len() - 1)
        }))
    }

    fn local(&mut self) -> Result<LocalId> {
        let name = name(&self.take(Token::Local, "a local name")?[1..]);
        Ok(self.locals.intern(name))
    }
}
