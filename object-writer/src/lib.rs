//! Writes compiled code and data as an object file.
//!
//! This crate is a part of `machlift`, and has no stable interface.

mod dwarf_section;
mod relocation;
mod sections;
mod unwind;

use mach::compiled::CompiledFunction;
use mach::{Data, Error, Module};

/// All that goes into one object.
#[derive(Clone, Copy)]
pub struct Contents<'a> {
    pub module: &'a Module,
    /// In the module's order.
    pub functions: &'a [CompiledFunction],
    /// Data that was made from the compiled code, such as a table of safepoints.
    pub generated: &'a [Data],
    /// If each function gets a section of its own: the start of its name.
    pub section_prefix: Option<&'a str>,
}

/// The bytes of a position-independent ELF object.
pub fn write(contents: Contents) -> Result<Vec<u8>, Error> {
    let mut writer = sections::Writer::new(contents);
    writer.add_code();
    writer.add_data();
    writer
        .add_relocations()
        .and_then(|()| unwind::add(&mut writer))
        .and_then(|()| writer.finish())
        .map_err(|error| Error::new(format!("cannot write the object: {error}")))
}

type Written<T> = Result<T, Box<dyn std::error::Error>>;
