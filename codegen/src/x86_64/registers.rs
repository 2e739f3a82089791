//! The registers, and what the shared passes must know of the instruction set.

use mach::compiled::Architecture;

use super::fields::{Reach, SHORT_JUMPS};
use crate::machine::{Class, InstructionSet, PReg, RegSet};

pub const RAX: PReg = PReg::int(0);
pub const RCX: PReg = PReg::int(1);
pub const RDX: PReg = PReg::int(2);
pub const RBX: PReg = PReg::int(3);
pub const RSP: PReg = PReg::int(4);
pub const RBP: PReg = PReg::int(5);
pub const RSI: PReg = PReg::int(6);
pub const RDI: PReg = PReg::int(7);

pub const fn r(number: u8) -> PReg {
    PReg::int(number)
}

pub const fn xmm(number: u8) -> PReg {
    PReg::float(number)
}

/// Linker stubs may overwrite it. They may r10 too, so the runtime's routines that keep registers are reached without.
pub const SCRATCH: PReg = r(11);
pub const FLOAT_SCRATCH: PReg = xmm(15);

/// The microarchitecture levels of the psABI. Each has the extensions of those before it.
#[derive(Clone, Copy)]
pub enum Level {
    Baseline = 1,
    V2,
    V3,
}

pub const fn instruction_set(level: Level) -> InstructionSet {
    InstructionSet {
        architecture: Architecture::X86_64,
        cpu: match level {
            Level::Baseline => "x86-64",
            Level::V2 => "x86-64-v2",
            Level::V3 => "x86-64-v3",
        },
        extensions: level as u32,
        favoured: RegSet::of_ranges(&[(RAX, RDI), (xmm(0), xmm(7))]),
        stack_pointer: RSP,
        frame_pointer: RBP,
        zero: PReg::NONE,
        scratch: SCRATCH,
        vector_scratch: FLOAT_SCRATCH,
        switch_needs_register: true,
        pushed_by_call: 8,
        fuses_multiply_add: matches!(level, Level::V3),
        has_extended_floats: true,
        selects_floats: false,
        has_indexed_offsets: true,
        can_pair: |_, _| false,
        register_name,
        patch: Reach::patch,
        short_jumps: Some(SHORT_JUMPS),
    }
}

#[cfg(target_arch = "x86_64")]
pub fn host_cpu() -> Option<&'static str> {
    use std::arch::is_x86_feature_detected as has;
    let is_v2 = has!("popcnt") && has!("ssse3") && has!("sse4.1") && has!("sse4.2");
    let is_v3 = is_v2 && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("fma") && has!("avx");
    Some(instruction_set([Level::Baseline, Level::V2, Level::V3][usize::from(is_v2) + usize::from(is_v3)]).cpu)
}

#[cfg(not(target_arch = "x86_64"))]
pub fn host_cpu() -> Option<&'static str> {
    None
}

pub fn dwarf_number(reg: PReg) -> u16 {
    match (reg.class(), reg.number() as u16) {
        (Class::Float, number) => 17 + number,
        (Class::Int, number @ ..8) => [0, 2, 1, 3, 7, 6, 4, 5][usize::from(number)],
        (Class::Int, number) => number,
    }
}

fn register_name(reg: PReg) -> String {
    super::encode::Quad.of(reg).to_string()
}
