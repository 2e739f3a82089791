//! The registers, and their roles in the two conventions.

use mach::compiled::Architecture;

use super::fields::Reach;
use crate::registers::{Class, PReg, RegSet};
use crate::target::{ConventionRegisters, Description, Level};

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
pub const STATE: PReg = r(14);
pub const HEAP: PReg = r(15);

/// Where the runtime's wrapper finds the start and the end of arguments on the stack.
pub const STACK_ARGUMENTS: [PReg; 2] = [r(13), r(12)];

const FLOATS: [PReg; 10] = [xmm(0), xmm(1), xmm(2), xmm(3), xmm(4), xmm(5), xmm(6), xmm(7), xmm(8), xmm(9)];
const C_ARGUMENTS: [&[PReg]; 2] = [&[RDI, RSI, RDX, RCX, r(8), r(9)], FLOATS.split_at(8).0];
/// C has two of each class. The others serve functions with several results.
const C_RESULTS: [&[PReg]; 2] = [&[RAX, RDX, RCX, RSI, RDI, r(8), r(9)], FLOATS.split_at(8).0];
const MANAGED: [&[PReg]; 2] = [&[RAX, RBX, RDI, RSI, RDX, RCX, r(8), r(9), r(12), r(13)], &FLOATS];

pub static STANDARD: [Description; 3] = [standard(Level::Baseline), standard(Level::V2), standard(Level::V3)];
pub static APPLE: [Description; 3] = [apple(Level::Baseline), apple(Level::V2), apple(Level::V3)];

const fn apple(level: Level) -> Description {
    Description {
        name: "Apple's x86-64",
        has_thread_local_getters: true,
        can_protect_branches: false,
        ..standard(level)
    }
}

const fn standard(level: Level) -> Description {
    Description {
        name: "x86-64",
        architecture: Architecture::X86_64,
        level,
        c: ConventionRegisters {
            allocatable: RegSet::of_ranges(&[(RAX, RBX), (RBP, r(10)), (r(12), r(15)), (xmm(0), xmm(14))]),
            preserved: RegSet::of_ranges(&[(RBX, RBX), (RBP, RBP), (r(12), r(15))]),
            arguments: C_ARGUMENTS,
            results: C_RESULTS,
        },
        managed: ConventionRegisters {
            allocatable: RegSet::of_ranges(&[(RAX, RBX), (RBP, r(10)), (r(12), r(13)), (xmm(0), xmm(14))]),
            preserved: RegSet::EMPTY,
            arguments: MANAGED,
            results: MANAGED,
        },
        c_rules: super::arguments::SYSTEM_V,
        favoured: RegSet::of_ranges(&[(RAX, RDI), (xmm(0), xmm(7))]),
        stack_pointer: RSP,
        frame_pointer: RBP,
        frame_base: RBX,
        has_thread_local_getters: false,
        // Some C libraries lose the vector registers while they make room for a thread's data.
        thread_local_clobbers: RegSet::of_ranges(&[(RAX, RAX), (RDI, RDI), (xmm(0), xmm(14))]),
        can_protect_branches: true,
        state: STATE,
        has_trap_register: false,
        zero: PReg::NONE,
        scratch: SCRATCH,
        switch_needs_register: true,
        tail_callee: r(10),
        wrapped_callee: RAX,
        saved_stack_pointer: RBX,
        pushed_by_call: 8,
        fuses_multiply_add: matches!(level, Level::V3),
        can_pair: |_, _| false,
        dwarf_number,
        register_name,
        patch: Reach::patch,
    }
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
