//! Cuts the text into tokens.

use crate::{Result, refuse};

const PUNCTUATION: &str = ",:(){}<>=";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A name, a number or a directive.
    Word,
    /// With its quotes and escapes.
    String,
    Punctuation,
    LineEnd,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'t> {
    pub kind: Kind,
    pub text: &'t str,
    pub offset: usize,
}

/// The last is the end.
pub fn tokens(text: &str) -> Result<Vec<Token<'_>>> {
    let (mut tokens, mut rest) = (Vec::new(), text.strip_prefix('\u{feff}').unwrap_or(text));
    loop {
        rest = rest.trim_start_matches(|it: char| it.is_whitespace() && it != '\n');
        if rest.starts_with('#') {
            rest = &rest[rest.find(['\r', '\n']).unwrap_or(rest.len())..];
            continue;
        }
        let offset = text.len() - rest.len();
        let ends_word = |it: char| it.is_whitespace() || PUNCTUATION.contains(it) || "\"#".contains(it);
        let (kind, length) = match rest.chars().next() {
            None => (Kind::End, 0),
            Some('\n') => (Kind::LineEnd, 1),
            Some('"') => (Kind::String, string_length(rest, offset)?),
            Some(first) if PUNCTUATION.contains(first) => (Kind::Punctuation, 1),
            Some(_) => (Kind::Word, rest.find(ends_word).unwrap_or(rest.len())),
        };
        tokens.push(Token { kind, text: &rest[..length], offset });
        if kind == Kind::End {
            return Ok(tokens);
        }
        rest = &rest[length..];
    }
}

fn string_length(text: &str, offset: usize) -> Result<usize> {
    let mut is_escaped = false;
    for (at, byte) in text.bytes().enumerate().skip(1).take_while(|&(_, byte)| byte != b'\n') {
        if byte == b'"' && !is_escaped {
            return Ok(at + 1);
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    refuse(offset, "this string is not closed on its line")
}
