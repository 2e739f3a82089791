//! The arm64 (AArch64) target. Every target has the same files, which "A target" in `docs/extending.md` goes through.

mod arguments;
mod atomics;
mod compound;
mod frame;
#[macro_use]
mod encode;
mod fields;
mod managed;
mod platforms;
#[cfg(any(test, feature = "probe"))]
pub(crate) mod probe;
mod registers;
mod rules;
mod sequences;
#[cfg(test)]
mod tests;

pub(crate) use registers::host_cpu;
use registers::{ARMV8, ARMV8_1};

use crate::machine::Description;

const ELF: Description =
    Description { name: "arm64", isa: ARMV8, platform: platforms::ELF, managed: managed::STANDARD };
const APPLE: Description =
    Description { name: "Apple's arm64", platform: platforms::APPLE, managed: managed::APPLE, ..ELF };

pub(crate) static DESCRIPTIONS: [Description; 4] =
    [ELF, APPLE, Description { isa: ARMV8_1, ..ELF }, Description { isa: ARMV8_1, ..APPLE }];

pub(crate) struct Arm64;
