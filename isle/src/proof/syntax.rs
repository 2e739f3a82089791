//! Reads model files, and the `Debug` text of Rust values.

use std::iter::Peekable;

use super::datum::Datum;
use super::term::Term;

#[derive(Clone, Debug)]
pub(super) enum Sexp {
    Number(i128),
    Word(String),
    List(Vec<Sexp>),
}

fn number(word: &str) -> Option<i128> {
    word.strip_prefix("0x").map_or_else(|| word.parse().ok(), |hex| i128::from_str_radix(hex, 16).ok())
}

/// The top-level forms of a file, each with its line. Text in quotes is one word.
pub(super) fn parse_forms(file: &str, text: &str) -> Result<Vec<(usize, Sexp)>, String> {
    let (mut forms, mut open) = (Vec::new(), Vec::<(usize, Vec<Sexp>)>::new());
    for (line, mut rest) in (1..).zip(text.lines().map(str::trim)) {
        while let Some(first) = rest.chars().next().filter(|&first| first != ';') {
            let length = match first {
                '(' | ')' => 1,
                '"' => rest[1..].find('"').ok_or(format!("{file}:{line}: a quote is not closed"))? + 2,
                _ => rest.find([' ', '(', ')']).unwrap_or(rest.len()),
            };
            let token = &rest[..length];
            rest = rest[length..].trim_start();
            let (start, form) = match token {
                "(" => {
                    open.push((line, Vec::new()));
                    continue;
                }
                ")" => {
                    let (start, items) = open.pop().ok_or(format!("{file}:{line}: nothing to close"))?;
                    (start, Sexp::List(items))
                }
                _ => (line, number(token).map_or_else(|| Sexp::Word(token.trim_matches('"').into()), Sexp::Number)),
            };
            match open.last_mut() {
                Some((_, items)) => items.push(form),
                None => forms.push((start, form)),
            }
        }
    }
    open.first().map_or(Ok(forms), |(line, _)| Err(format!("{file}:{line}: a parenthesis is not closed")))
}

/// A Rust value, from its `Debug` text. Fields lose their names, numbers have 64 bits, an array is `Regs`, and
/// `None` is failure.
pub fn parse_debug(text: &str) -> Datum {
    let text = text.replace("()", "Unit").replace('[', "Regs(");
    let spaced = text.replace(['(', '{'], " ( ").replace([')', '}', ']'], " ) ").replace(',', " ");
    debug_value(&mut spaced.split_whitespace().filter(|token| !token.ends_with(':')).peekable())
}

fn debug_value<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Datum {
    let name = tokens.next_if(|&token| token != "(").unwrap_or("Tuple");
    if let Some(number) = number(name) {
        return Datum::word(number);
    }
    let mut fields = Vec::new();
    if tokens.next_if_eq(&"(").is_some() {
        while tokens.next_if_eq(&")").is_none() && tokens.peek().is_some() {
            fields.push(debug_value(tokens));
        }
    }
    match name {
        "true" | "false" => Term::truth(name == "true").into(),
        "None" => Datum::failure(),
        "Some" => fields.remove(0),
        _ => Datum::record(name, fields),
    }
}
