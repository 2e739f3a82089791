//! The operand that is a register or a place in memory, and the names of registers.

use std::fmt::{self, Display};

use mach::Symbol;

use crate::emit::{Label, Memory, SYMBOL};
use crate::machine::{Class, PReg};
use crate::x86_64::encode::*;

/// The index is shifted left by this: 0 to 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale(u8);

impl Scale {
    pub const ONE: Scale = Scale(0);
    pub const TWO: Scale = Scale(1);
    pub const FOUR: Scale = Scale(2);

    pub fn new(shift: i64) -> Option<Scale> {
        (0..4).contains(&shift).then_some(Scale(shift as u8))
    }

    pub fn shift(self) -> u8 {
        self.0
    }
}

/// An operand without its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The base itself.
    Register,
    /// The base plus the scaled index plus a displacement. Either register may be absent.
    Memory(Scale, i32),
    /// These lie at a distance from the instruction.
    Symbol(Symbol, i32),
    Got(Symbol),
    ThreadDescriptor(Symbol),
    Code(Label),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand<R = PReg> {
    pub base: R,
    pub index: R,
    pub mode: Mode,
}

impl Operand {
    #[inline]
    pub fn based(base: PReg, displacement: i32) -> Operand {
        Operand { base, index: PReg::NONE, mode: Mode::Memory(Scale::ONE, displacement) }
    }

    #[inline]
    pub fn indexed(base: PReg, index: PReg, scale: Scale) -> Operand {
        Operand { base, index, mode: Mode::Memory(scale, 0) }
    }

    #[inline]
    pub fn register(self) -> Option<PReg> {
        (self.mode == Mode::Register).then_some(self.base)
    }

    pub fn reads(self, reg: PReg) -> bool {
        self.base == reg || self.index == reg
    }
}

impl From<PReg> for Operand {
    #[inline]
    fn from(base: PReg) -> Operand {
        Operand { base, index: PReg::NONE, mode: Mode::Register }
    }
}

impl From<Mode> for Operand {
    fn from(mode: Mode) -> Operand {
        Operand { base: PReg::NONE, index: PReg::NONE, mode }
    }
}

impl From<Memory> for Operand {
    #[inline]
    fn from(Memory { base, offset }: Memory) -> Operand {
        Operand::based(base, offset as i32)
    }
}

impl Size {
    /// A float register has one name for all sizes.
    pub fn of(self, reg: PReg) -> impl Display {
        const STEMS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
        fmt::from_fn(move |out| match (STEMS.get(reg.number() as usize), self) {
            _ if reg.class() == Class::Float => write!(out, "%xmm{}", reg.number()),
            (None, _) => write!(out, "%r{}{}", reg.number(), ["b", "w", "d", ""][self as usize]),
            (Some(stem), Byte) => write!(out, "%{}l", stem.trim_end_matches('x')),
            (Some(stem), _) => write!(out, "%{}{stem}", ["", "", "e", "r"][self as usize]),
        })
    }

    pub fn at(self, Operand { base, index, mode }: Operand) -> impl Display {
        fmt::from_fn(move |out| match mode {
            Mode::Register => write!(out, "{}", self.of(base)),
            Mode::Memory(_, displacement) if base == PReg::NONE && index == PReg::NONE => write!(out, "{displacement}"),
            Mode::Memory(scale, displacement) => {
                if displacement != 0 {
                    write!(out, "{displacement}")?;
                }
                out.write_str("(")?;
                base.get().map_or(Ok(()), |base| write!(out, "{}", Quad.of(base)))?;
                index.get().map_or(Ok(()), |index| write!(out, ",{}", Quad.of(index)))?;
                if index != PReg::NONE && scale != Scale::ONE {
                    write!(out, ",{}", 1 << scale.0)?;
                }
                out.write_str(")")
            }
            Mode::Symbol(_, 0) => write!(out, "{SYMBOL}(%rip)"),
            Mode::Symbol(_, offset) => write!(out, "{SYMBOL}{offset:+}(%rip)"),
            Mode::Got(_) => write!(out, "{SYMBOL}@GOTPCREL(%rip)"),
            Mode::ThreadDescriptor(_) => write!(out, "{SYMBOL}@tlsdesc(%rip)"),
            Mode::Code(label) => write!(out, "{label}(%rip)"),
        })
    }
}
