//! What debuggers and backtraces know of the source program: its places, types and variables.

use crate::collections::keywords;

crate::index_type! {
    /// A file or function name, kept once in its module.
    Name
}

crate::index_type! {
    /// A [`Location`] of a module. The default stands for no location.
    LocationId
}

impl LocationId {
    /// No location.
    pub const NONE: Self = Self::new(0);
}

/// A stretch of a source file. Lines and columns count from 1, and 0 means unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Location {
    /// The path of the file.
    pub file: Name,
    /// The line on which it starts.
    pub line: u32,
    /// The column at which it starts.
    pub column: u32,
    /// The line on which it ends.
    pub end_line: u32,
    /// The column just past its end.
    pub end_column: u32,
    /// How many bytes it spans.
    pub length: u32,
    /// The source function that it lies in.
    pub function: Name,
    /// The call that this code was inlined into.
    pub inlined_at: LocationId,
}

impl Location {
    /// A single point of a file.
    pub fn new(file: Name, line: u32, column: u32) -> Self {
        Self { file, line, column, end_line: line, end_column: column, ..Self::default() }
    }
}

crate::index_type! {
    /// A [`DebugType`] of a module.
    DebugTypeId
}

keywords! {
    /// How a debugger shows the bits of a scalar.
    #[non_exhaustive]
    Encoding {
        /// As a signed integer.
        Signed = "signed",
        /// As an unsigned integer.
        Unsigned = "unsigned",
        /// As a float.
        Float = "float",
        /// As true or false.
        Boolean = "boolean",
        /// As a character.
        Char = "char",
    }
}

/// A type of the source language, for debuggers. Sizes and offsets are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DebugType {
    /// A name, an encoding and a size.
    Scalar(Name, Encoding, u32),
    /// A pointer to a type, or to anything.
    Pointer(Option<DebugTypeId>),
    /// The type of the elements, and their number.
    Array(DebugTypeId, u32),
    /// A name, a size, and the name, type and offset of each member.
    Struct(Name, u32, Vec<(Name, DebugTypeId, u32)>),
    /// A name, a size, and the name of each value.
    Enum(Name, u32, Vec<(Name, i64)>),
}

/// A variable of the source program. Its scope runs from its instruction to the end of the block that holds that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: Name,
    pub ty: DebugTypeId,
    /// Whether its register holds its address, and not its value.
    pub in_memory: bool,
}
