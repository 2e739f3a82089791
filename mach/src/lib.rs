//! Mach: a small register IR with structured control flow, modelled on OCaml's.
//!
//! This crate is a part of `machlift`. Only what that crate re-exports is a stable interface.

pub mod collections;
pub mod compiled;
pub mod dominators;
pub mod eval;
pub mod flow;

mod builder;
mod data;
mod debuginfo;
mod error;
mod function;
mod module;
mod op;
mod runtime;
mod text;
mod types;
mod typing;
mod verify;

pub use builder::{Builder, Operand};
pub use data::{Data, DataItem};
pub use debuginfo::{Location, LocationId, Name};
pub use error::Error;
pub use function::{Arg, Detail, Function, FunctionOption, Instruction, Label, Position, Reg};
pub use module::{Convention, Definition, Linkage, Module, Signature, SignatureId, Symbol, SymbolInfo};
pub use op::{Group, Op, Syntax};
pub use runtime::{Runtime, RuntimeNumber, RuntimeSymbol, SafepointFormat};
pub use text::{InstructionText, SymbolText, parse};
pub use types::{Chunk, Type};
pub use verify::{Verifier, verify, verify_declarations};
