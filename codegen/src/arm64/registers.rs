//! The registers, and what the shared passes must know of the instruction set.

use mach::compiled::Architecture;

use super::fields::{PairOffset, Reach};
use crate::machine::{Class, InstructionSet, PReg, RegSet};

pub const fn x(number: u8) -> PReg {
    PReg::int(number)
}

pub const fn v(number: u8) -> PReg {
    PReg::float(number)
}

/// Linker stubs may overwrite these two, so nothing is kept in them.
pub const SCRATCH: PReg = x(16);
pub const SCRATCH2: PReg = x(17);
pub const FLOAT_SCRATCH: PReg = v(31);
pub const FP: PReg = x(29);
pub const LR: PReg = x(30);
pub const ZR: PReg = x(31);
pub const SP: PReg = PReg::special(31);

/// The first so many registers of a class.
pub const fn first<const N: usize>(class: Class) -> [PReg; N] {
    let (mut regs, mut number) = ([PReg::NONE; N], 0);
    while number < N {
        regs[number] = if matches!(class, Class::Int) { x(number as u8) } else { v(number as u8) };
        number += 1;
    }
    regs
}

pub const ARMV8: InstructionSet = InstructionSet {
    architecture: Architecture::Arm64,
    cpu: "armv8-a",
    extensions: 0,
    favoured: RegSet::EMPTY,
    stack_pointer: SP,
    frame_pointer: FP,
    zero: ZR,
    scratch: SCRATCH,
    vector_scratch: FLOAT_SCRATCH,
    switch_needs_register: false,
    pushed_by_call: 0,
    fuses_multiply_add: true,
    has_extended_floats: false,
    selects_floats: true,
    has_indexed_offsets: false,
    can_pair: |bytes, offset| PairOffset::fits(bytes, offset.into()),
    register_name,
    patch: |code, kind, distance| Reach::ALL[usize::from(kind)].patch(code, distance),
    short_jumps: None,
};

/// Its one extension is LSE, which has an instruction for each atomic update.
pub const ARMV8_1: InstructionSet = InstructionSet { cpu: "armv8.1-a", extensions: 1, ..ARMV8 };

pub fn host_cpu() -> Option<&'static str> {
    #[cfg(target_arch = "aarch64")]
    if std::arch::is_aarch64_feature_detected!("lse") {
        return Some(ARMV8_1.cpu);
    }
    cfg!(target_arch = "aarch64").then_some(ARMV8.cpu)
}

pub fn dwarf_number(reg: PReg) -> u16 {
    reg.number() as u16 + if reg.class() == Class::Float { 64 } else { 0 }
}

fn register_name(reg: PReg) -> String {
    if reg.class() == Class::Float {
        super::fields::D.of(reg).to_string()
    } else {
        super::fields::X.of(reg).to_string()
    }
}
