//! The x86-64 target. Every target has the same files, which "A target" in `docs/extending.md` goes through.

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
mod x87;

use registers::Level::{self, Baseline, V2, V3};
pub(crate) use registers::host_cpu;
use registers::instruction_set;

use crate::machine::Description;

pub(crate) static DESCRIPTIONS: [Description; 6] =
    [elf(Baseline), elf(V2), elf(V3), apple(Baseline), apple(V2), apple(V3)];

const fn elf(level: Level) -> Description {
    Description { name: "x86-64", isa: instruction_set(level), platform: platforms::ELF, managed: managed::STANDARD }
}

const fn apple(level: Level) -> Description {
    Description { name: "Apple's x86-64", platform: platforms::APPLE, ..elf(level) }
}

pub(crate) struct X86_64;
