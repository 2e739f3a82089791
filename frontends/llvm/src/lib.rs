//! The text of LLVM IR, to Mach. It translates, and does not optimise. `docs/llvm.md` says what is accepted.
//!
//! This crate is a part of `machlift`, and has no stable interface. It uses only the public builder.

mod ast;
mod lexer;
mod locals;
mod metadata;
mod parser;
mod translate;
mod types;

use std::fmt::Display;

use mach::{Error, ErrorKind, Module, Position};
use target_lexicon::Triple;

type Result<T> = std::result::Result<T, Error>;

/// An offset in the text, in bytes.
type Offset = u32;

fn refuse<T>(kind: ErrorKind, at: Offset, message: impl Into<String>) -> Result<T> {
    Err(Error::at(Position::at(at), message).with_kind(kind))
}

/// For text that LLVM would refuse too.
fn invalid<T>(at: Offset, message: impl Into<String>) -> Result<T> {
    refuse(ErrorKind::Syntax, at, message)
}

fn unsupported<T>(at: Offset, construct: impl Display) -> Result<T> {
    refuse(ErrorKind::Unsupported, at, format!("{construct} is not supported"))
}

/// Whether some bytes are LLVM's bitcode, bare or in Apple's wrapper.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b")
}

/// What to tell someone who has bitcode.
pub const BITCODE_ADVICE: &str =
    "this is LLVM bitcode, and only text can be read: `llvm-dis` converts it, and `clang -S -emit-llvm` writes text";

/// The module, and the target that it is for: `given`, or else the one that the text states, or else this machine.
///
/// Where the text has no debug information of its own, debuggers and errors know it as `file`.
pub fn translate(
    text: &str,
    file: &str,
    given: Option<&Triple>,
    has_back_end: fn(&Triple) -> bool,
) -> Result<(Module, Triple)> {
    if u32::try_from(text.len()).is_err() {
        return refuse(ErrorKind::Limit, 0, "this file is larger than 4 GiB");
    }
    let (source, types, bodies) = parser::parse(text)?;
    let triple = match (source.triple, given) {
        (None, _) => given.cloned().unwrap_or_else(Triple::host),
        (Some((name, at)), _) => {
            let Some(stated) = name.parse::<Triple>().ok().filter(|it| given.is_some() || has_back_end(it)) else {
                return unsupported(at, format!("the target {name}"));
            };
            let kind = |it: &Triple| (it.architecture, it.binary_format, it.pointer_width());
            if let Some(given) = given.filter(|given| kind(given) != kind(&stated)) {
                let message = format!("this file is for {name}, and cannot be compiled for {given}");
                return refuse(ErrorKind::BadArgument, at, message);
            }
            given.cloned().unwrap_or(stated)
        }
    };
    Ok((translate::module(&source, types, bodies, file, &triple)?, triple))
}
