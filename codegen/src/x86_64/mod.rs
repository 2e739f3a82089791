//! The x86-64 target.

mod arguments;
mod atomics;
mod compound;
mod frame;
#[macro_use]
mod encode;
mod fields;
pub(crate) mod probe;
mod registers;
mod rules;
mod sequences;
mod stubs;
#[cfg(test)]
mod tests;

pub(crate) use registers::{APPLE, STANDARD};

pub(crate) struct X86_64;
