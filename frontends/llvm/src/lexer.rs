//! Splits the text into tokens. A token has no contents: the parser reads those from the text.

use logos::Logos;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\u{feff}]+")]
#[logos(skip r";[^\n]*")]
#[logos(subpattern name = r#"([-a-zA-Z$._0-9]+|"[^"]*")"#)]
pub enum Token {
    #[regex(r"%(?&name)")]
    Local,
    #[regex(r"@(?&name)")]
    Global,
    #[regex(r"\$(?&name)", priority = 5)]
    Comdat,
    /// A block's label, or the name of a field of metadata.
    #[regex(r"(?&name):")]
    Label,
    /// `!dbg`, `!7` or `!DILocation`.
    #[regex(r"![-a-zA-Z$._0-9\\]+")]
    Metadata,
    /// A group of attributes, `#0`.
    #[regex(r"#[0-9]+")]
    Group,
    /// A debug record, such as `#dbg_value`.
    #[regex(r"#dbg_[a-z_]+")]
    Record,
    /// An entry of a ThinLTO summary.
    #[regex(r"\^[0-9]+")]
    Summary,
    #[regex(r"[a-zA-Z_][a-zA-Z_.0-9]*")]
    Word,
    #[regex(r"-?[0-9]+")]
    Integer,
    #[regex(r"[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?")]
    Decimal,
    /// The bits of a float.
    #[regex(r"0x[KLMHR]?[0-9a-fA-F]+")]
    Hexadecimal,
    #[regex(r#""[^"]*""#)]
    String,
    /// The bytes of an array.
    #[regex(r#"c"[^"]*""#)]
    Bytes,
    #[regex(r"[=,*()\[\]{}<>!|:]|\.\.\.")]
    Sign,
    /// What is no token.
    Stray,
    End,
}

/// The bytes that the inside of a string stands for. `\\` is a backslash, and `\XX` a byte.
pub fn unescape(text: &str) -> Vec<u8> {
    if !text.contains('\\') {
        return text.into();
    }
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    let digit = |it: u8| char::from(it).to_digit(16);
    while let [first, after @ ..] = rest {
        let (byte, left) = match *rest {
            [b'\\', b'\\', ..] => (b'\\', &rest[2..]),
            [b'\\', high, low, ..] if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                ((high << 4 | low) as u8, &rest[3..])
            }
            _ => (*first, after),
        };
        bytes.push(byte);
        rest = left;
    }
    bytes
}
