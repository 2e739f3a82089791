//! What debuggers and backtraces know of the source program: its places, types and variables.

use crate::Symbol;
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
    /// The scope that it lies in: the location of its function, or of a block, which names the scope around it in turn.
    pub within: LocationId,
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
        /// As a character whose number has a sign.
        SignedChar = "signed_char",
        /// As a code point or code unit of Unicode.
        Unicode = "unicode",
        /// As two floats.
        Complex = "complex",
    }
}

keywords! {
    /// What makes one type of another.
    #[non_exhaustive]
    Modifier {
        /// It is not written.
        Const = "const",
        /// Each access counts.
        Volatile = "volatile",
        /// No other pointer reaches the same memory.
        Restrict = "restrict",
        /// Accesses are atomic.
        Atomic = "atomic",
        /// A pointer that is shown as what it points to.
        Reference = "reference",
        /// The same, as C++'s `&&`.
        RvalueReference = "rvalue_reference",
    }
}

keywords! {
    /// What a debugger calls a type with members.
    #[non_exhaustive]
    RecordKind {
        /// Its members lie one after another.
        Struct = "struct",
        /// Its members overlap.
        Union = "union",
        /// The same as a struct.
        Class = "class",
    }
}

/// A member of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// If it is empty, the member's own members count as the record's.
    pub name: Name,
    /// Its type.
    pub ty: DebugTypeId,
    /// In bytes.
    pub offset: u32,
    /// Of a bit-field: how many bits after the offset it starts, and how many it has.
    pub bits: Option<(u32, u32)>,
    /// Whether it is a record that this one inherits from.
    pub is_base: bool,
}

impl Member {
    /// An ordinary member.
    pub fn new(name: Name, ty: DebugTypeId, offset: u32) -> Self {
        Self { name, ty, offset, bits: None, is_base: false }
    }
}

/// How many elements an array has along one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extent {
    /// So many.
    Fixed(u64),
    /// As many as the variable says that is declared with this location.
    Variable(LocationId),
    /// It is not known.
    Any,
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
    /// Another name for a type, or for `void`.
    Typedef(Name, Option<DebugTypeId>),
    /// A qualified form of a type or of `void`, or a reference to it.
    Modified(Modifier, Option<DebugTypeId>),
    /// The type of the elements, and each dimension from the outermost.
    Dimensions(DebugTypeId, Vec<Extent>),
    /// A name, a size and the members. With no size it is only declared, and another object may describe it.
    Record(RecordKind, Name, Option<u32>, Vec<Member>),
    /// A tagged union: a name, a size, the tag, and the member that each value of that selects. One with no value is
    /// for all others.
    Variants(Name, u32, Option<Member>, Vec<(Option<i64>, Member)>),
    /// The result, the parameters, and whether more arguments may follow.
    Function(Option<DebugTypeId>, Vec<DebugTypeId>, bool),
    /// No type of a value: a name that types, functions and variables can lie within.
    Namespace(Name),
    /// A type whose name lies within a namespace or a record.
    Within(DebugTypeId, Box<DebugType>),
}

impl DebugType {
    /// The namespace or the record that it lies within, and the type itself.
    #[doc(hidden)]
    pub fn unwrapped(&self) -> (Option<DebugTypeId>, &DebugType) {
        if let DebugType::Within(parent, ty) = self { (Some(*parent), ty) } else { (None, self) }
    }

    /// Replaces each handle in it.
    pub(crate) fn visit(&mut self, to: &mut impl Handles) {
        let member = |to: &mut dyn Handles, it: &mut Member| {
            to.name(&mut it.name);
            to.ty(&mut it.ty);
        };
        match self {
            DebugType::Scalar(name, ..) | DebugType::Namespace(name) => to.name(name),
            DebugType::Pointer(ty) | DebugType::Modified(_, ty) => ty.iter_mut().for_each(|ty| to.ty(ty)),
            DebugType::Array(ty, _) => to.ty(ty),
            DebugType::Struct(name, _, members) => {
                to.name(name);
                for (name, ty, _) in members {
                    to.name(name);
                    to.ty(ty);
                }
            }
            DebugType::Enum(name, _, values) => {
                to.name(name);
                values.iter_mut().for_each(|(name, _)| to.name(name));
            }
            DebugType::Typedef(name, ty) => {
                to.name(name);
                ty.iter_mut().for_each(|ty| to.ty(ty));
            }
            DebugType::Dimensions(ty, extents) => {
                to.ty(ty);
                for extent in extents {
                    if let Extent::Variable(location) = extent {
                        to.location(location);
                    }
                }
            }
            DebugType::Record(_, name, _, members) => {
                to.name(name);
                members.iter_mut().for_each(|it| member(to, it));
            }
            DebugType::Variants(name, _, tag, variants) => {
                to.name(name);
                tag.iter_mut().chain(variants.iter_mut().map(|it| &mut it.1)).for_each(|it| member(to, it));
            }
            DebugType::Function(result, params, _) => result.iter_mut().chain(params).for_each(|ty| to.ty(ty)),
            DebugType::Within(parent, ty) => {
                to.ty(parent);
                ty.visit(to);
            }
        }
    }
}

/// What checks or renumbers the handles in a type.
pub(crate) trait Handles {
    fn name(&mut self, name: &mut Name);
    fn ty(&mut self, ty: &mut DebugTypeId);
    fn location(&mut self, location: &mut LocationId);
}

/// What a function or data is in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// Its name there.
    pub name: Name,
    /// For a function, a [`DebugType::Function`].
    pub ty: DebugTypeId,
    /// The namespace or the record that the name lies within.
    pub parent: Option<DebugTypeId>,
    /// Where it is declared. Data whose location lies within a function is a static variable of that scope.
    pub location: LocationId,
}

impl Description {
    /// With no parent and no location.
    pub fn new(name: Name, ty: DebugTypeId) -> Self {
        Self { name, ty, parent: None, location: LocationId::NONE }
    }
}

/// What a module says of its source, beside its locations and types.
#[derive(Clone, Debug, Default)]
pub struct Descriptions {
    pub unit: Option<SourceUnit>,
    /// Of several for one symbol, the last counts.
    pub symbols: Vec<(Symbol, Description)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceUnit {
    /// These two may be empty.
    pub file: Name,
    pub directory: Name,
    /// DWARF's number for it, or 0.
    pub language: u16,
}

/// The languages that the text has words for.
pub(crate) const LANGUAGES: &[(&str, u16)] = &[
    ("c89", 0x01),
    ("cpp", 0x04),
    ("pascal", 0x09),
    ("c99", 0x0c),
    ("ada", 0x0d),
    ("fortran", 0x0e),
    ("d", 0x13),
    ("go", 0x16),
    ("ocaml", 0x1b),
    ("rust", 0x1c),
    ("c11", 0x1d),
    ("swift", 0x1e),
    ("cpp14", 0x21),
];

/// What the operand of a `variable` or `parameter` is to the variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// The register that holds it.
    Register,
    /// The register that holds its address.
    Memory,
    /// The register that holds the address of its address.
    Indirect,
    /// Its value from here on. The operand may be missing, and two literals follow: the offset and the size of the
    /// part that this is about, or zeros for all of it.
    Value,
}

/// A variable of the source program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: Name,
    pub ty: DebugTypeId,
    pub binding: Binding,
}
