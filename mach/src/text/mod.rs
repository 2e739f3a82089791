//! The text format. `docs/mach.md` describes it.

mod body;
mod items;
mod lexer;
mod literal;
mod names;
mod printer;

pub use items::parse;
pub use names::SymbolText;
pub use printer::InstructionText;
