//! Writes compiled code and data as an object file, or as assembly text that gives the same.
//!
//! This crate is a part of `machlift`, and has no stable interface.

mod architecture;
mod assembly;
mod container;
mod debug;
mod exceptions;
mod file;
pub mod image;
mod layout;
mod loop_alignment;
mod placement;
mod section_name;
mod symbol_text;
mod symbols;
mod unwind;

use mach::compiled::{Architecture, CompiledFunction};
use mach::{Data, Error, ErrorKind, Module};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub architecture: Architecture,
    pub container: Container,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Elf,
    /// For this version of macOS and later.
    MachO {
        version: (u16, u8, u8),
    },
}

/// How to write DWARF.
#[derive(Clone, Debug, Default)]
pub struct Debug {
    /// Where relative paths start from, unless the module says. If it is empty, that is `.`.
    pub directory: String,
    /// Each prefix of paths, with what is to stand for it.
    pub prefix_map: Vec<(String, String)>,
    /// With 0, one for each core.
    pub threads: usize,
}

/// All that goes into one object.
#[derive(Clone, Copy)]
pub struct Contents<'a> {
    pub format: Format,
    pub module: &'a Module,
    /// In the module's order.
    pub functions: &'a [CompiledFunction],
    /// Data that was made from the compiled code, such as a table of safepoints.
    pub generated: &'a [Data],
    /// If each function gets a section of its own: the start of its name. Mach-O has no need of that.
    pub section_prefix: Option<&'a str>,
    /// The functions must then have their origins.
    pub debug: Option<&'a Debug>,
    pub protects_branches: bool,
}

/// The bytes of a position-independent object.
pub fn write_object(contents: Contents) -> Result<Vec<u8>, Error> {
    let mut image = layout::lay_out(contents)?;
    unwind::add(&mut image).map_err(failed)?;
    debug::add(&mut image);
    file::write(image).map_err(failed)
}

/// The sections that a program loads, with their symbols and relocations, for the JIT.
pub fn image_for_memory(contents: Contents) -> Result<image::Image, Error> {
    let mut image = layout::lay_out(contents)?;
    unwind::add(&mut image).map_err(failed)?;
    Ok(image)
}

/// Text for GNU as or clang. The functions must have their listings.
pub fn write_assembly(contents: Contents) -> Result<String, Error> {
    let mut image = layout::lay_out(contents)?;
    debug::add(&mut image);
    assembly::write(&image)
}

type Written<T> = Result<T, Box<dyn std::error::Error>>;

/// The libraries that encode the object refuse only what an earlier stage should not have let through.
fn failed(error: Box<dyn std::error::Error>) -> Error {
    Error::new(format!("cannot write the object: {error}")).with_kind(ErrorKind::Internal)
}
