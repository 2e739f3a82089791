//! The text format. `docs/mach.md` describes it.

mod bodies;
mod body;
mod debug;
mod items;
mod lexer;
mod literal;
mod names;
mod ops;
mod print_body;
mod print_items;
mod scan;
mod types;

pub use bodies::{parse, parse_or_list_errors};
pub use names::SymbolText;
pub use print_body::InstructionText;
