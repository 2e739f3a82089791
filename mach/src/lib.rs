//! Mach: a small register IR with structured control flow, modelled on OCaml's.
//!
//! This crate is a part of `machlift`. Only what that crate re-exports is a stable interface.

pub mod collections;
pub mod compiled;
pub mod dominators;
pub mod eval;
pub mod flow;
pub mod interpret;
pub mod limits;
pub mod roots;
pub mod vectors;

mod builder;
mod builtin_runtime;
mod data;
mod debuginfo;
mod effects;
mod error;
mod function;
mod implicit;
mod landing;
mod module;
mod op;
mod runtime;
mod signature;
mod suggest;
mod text;
mod types;
mod typing;
mod verify;
mod wide;

pub use builder::{Builder, Operand};
pub use data::{Data, DataItem};
pub use debuginfo::{
    Binding, DebugType, DebugTypeId, Description, Encoding, Extent, Location, LocationId, Member, Modifier, Name,
    RecordKind, Variable,
};
pub use effects::Effects;
pub use error::{Error, ErrorKind};
pub use function::{Arg, Detail, Function, FunctionOption, Instruction, Label, Position, Reg};
pub use implicit::Implicit;
pub use landing::Clause;
pub use module::{Definition, Linkage, Module, Symbol, SymbolInfo};
pub use op::{Group, Op, Syntax};
pub use runtime::{Runtime, RuntimeNumber, RuntimeSymbol, SafepointFormat};
pub use signature::{Convention, Field, FieldType, Form, Signature, SignatureId, Struct, StructId};
pub use suggest::did_you_mean;
pub use text::{InstructionText, SymbolText, parse, parse_or_list_errors};
pub use types::{Chunk, Ordering, Representation, Type};
pub use verify::{Verifier, verify, verify_declarations};
