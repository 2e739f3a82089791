//! Places in the source program of a front end.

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
