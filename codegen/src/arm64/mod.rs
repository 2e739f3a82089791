//! The arm64 target.

mod frame;
#[macro_use]
mod encode;
mod fields;
mod registers;
mod rules;
mod sequences;
#[cfg(test)]
mod tests;

pub(crate) use registers::DESCRIPTION;

pub(crate) struct Arm64;
