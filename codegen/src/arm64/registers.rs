//! The registers, and their roles in the two conventions.

use mach::compiled::Architecture;

use super::fields::{PairOffset, Reach};
use crate::registers::{Class, PReg, RegSet};
use crate::target::{ConventionRegisters, Description, Level};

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
pub const TRAP: PReg = x(26);
pub const HEAP: PReg = x(27);
pub const STATE: PReg = x(28);
pub const FP: PReg = x(29);
pub const LR: PReg = x(30);
pub const ZR: PReg = x(31);
pub const SP: PReg = PReg::special(31);

/// Where the runtime's wrapper finds the start and the end of arguments on the stack.
pub const STACK_ARGUMENTS: [PReg; 2] = [x(20), x(21)];

const fn first<const N: usize>(class: Class) -> [PReg; N] {
    let (mut regs, mut number) = ([PReg::NONE; N], 0);
    while number < N {
        regs[number] = if matches!(class, Class::Int) { x(number as u8) } else { v(number as u8) };
        number += 1;
    }
    regs
}

const EIGHT: [&[PReg]; 2] = [&first::<8>(Class::Int), &first::<8>(Class::Float)];
const SIXTEEN: [&[PReg]; 2] = [&first::<16>(Class::Int), &first::<16>(Class::Float)];

pub static STANDARD: Description = COMMON;

pub static APPLE: Description = Description {
    name: "Apple's arm64",
    managed: ConventionRegisters {
        arguments: [EIGHT[0], SIXTEEN[1]],
        results: [EIGHT[0], SIXTEEN[1]],
        ..COMMON.managed
    },
    c_rules: super::arguments::APPLE,
    has_thread_local_getters: true,
    can_protect_branches: false,
    ..COMMON
};

/// x18 belongs to the platform, and is never touched.
const COMMON: Description = Description {
    name: "arm64",
    architecture: Architecture::Arm64,
    level: Level::Baseline,
    c: ConventionRegisters {
        allocatable: RegSet::of_ranges(&[(x(0), x(15)), (x(19), x(28)), (v(0), v(30))]),
        preserved: RegSet::of_ranges(&[(x(19), x(28)), (v(8), v(15))]),
        arguments: EIGHT,
        results: EIGHT,
    },
    managed: ConventionRegisters {
        allocatable: RegSet::of_ranges(&[(x(0), x(15)), (x(19), x(25)), (v(0), v(30))]),
        preserved: RegSet::EMPTY,
        arguments: SIXTEEN,
        results: SIXTEEN,
    },
    c_rules: super::arguments::STANDARD,
    favoured: RegSet::EMPTY,
    stack_pointer: SP,
    frame_pointer: FP,
    frame_base: x(28),
    has_thread_local_getters: false,
    thread_local_clobbers: RegSet::of_ranges(&[(x(0), x(1)), (x(9), x(9)), (x(15), x(15))]),
    can_protect_branches: true,
    state: STATE,
    has_trap_register: true,
    zero: ZR,
    scratch: SCRATCH,
    switch_needs_register: false,
    tail_callee: x(9),
    wrapped_callee: x(8),
    saved_stack_pointer: x(19),
    pushed_by_call: 0,
    fuses_multiply_add: true,
    can_pair: |bytes, offset| PairOffset::fits(bytes, offset.into()),
    dwarf_number,
    register_name,
    patch: |code, kind, distance| Reach::ALL[usize::from(kind)].patch(code, distance),
};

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
