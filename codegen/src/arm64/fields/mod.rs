//! The fields of instructions. Each can only be made with a value that its instruction can encode.

mod addresses;
mod immediates;
mod vectors;

use std::fmt::{self, Display};

pub use addresses::{Address, Index, Offset, PairOffset, Reach, Whole};
pub use immediates::{Bit, Extension, Field, FloatImm, Imm12, Mask, Part, Shift};
use mach::{Op, Representation, Type};
pub use vectors::{Amount, Element, Filler};

use super::encode::Cond::{self, *};
pub use super::encode::Precision::{self, D, S};
pub use super::encode::Width::{self, W, X};
use super::encode::{Order, Size};
use super::registers::SP;
use crate::machine::PReg;

impl Width {
    #[deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]
    pub fn of_type(ty: Type) -> Width {
        match ty.representation() {
            Representation::I32 | Representation::F32 => W,
            Representation::I64 | Representation::F64 => X,
            Representation::V128 => unreachable!("no rule asks this of a vector"),
        }
    }

    pub fn size(self) -> u32 {
        if self == W { 32 } else { 64 }
    }

    /// The low bits of a number, as many as the width has.
    pub fn truncate(self, number: i64) -> u64 {
        number as u64 & u64::MAX >> (64 - self.size())
    }

    /// The name of a register at this width.
    pub fn of(self, reg: PReg) -> impl Display {
        fmt::from_fn(move |out| match reg.number() {
            _ if reg == SP => out.write_str("sp"),
            31 => write!(out, "{self}zr"),
            number => write!(out, "{self}{number}"),
        })
    }
}

impl Precision {
    #[deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]
    pub fn of_type(ty: Type) -> Precision {
        match ty.representation() {
            Representation::I32 | Representation::F32 => S,
            Representation::I64 | Representation::F64 => D,
            Representation::V128 => unreachable!("no rule asks this of a vector"),
        }
    }

    pub fn other(self) -> Precision {
        if self == S { D } else { S }
    }

    pub fn width(self) -> Width {
        if self == S { W } else { X }
    }

    pub fn of(self, reg: PReg) -> impl Display {
        fmt::from_fn(move |out| write!(out, "{self}{}", reg.number()))
    }
}

impl Size {
    pub fn width(self) -> Width {
        if self == Size::Eight { X } else { W }
    }
}

impl Order {
    /// Whether the load of an exclusive pair acquires, and whether its store releases.
    pub fn halves(self) -> [bool; 2] {
        [self.bits() & 1 != 0, self.bits() & 2 != 0]
    }
}

impl Cond {
    pub fn inverse(self) -> Cond {
        [Ne, Eq, Lo, Hs, Pl, Mi, Vc, Vs, Ls, Hi, Lt, Ge, Le, Gt][self.bits() as usize]
    }

    /// What holds after `cmp` or `fcmp` if the comparison does. An unordered result sets C and V.
    pub fn of_comparison(op: Op) -> Cond {
        match op {
            Op::Eq | Op::Feq => Eq,
            Op::Ne | Op::Fne => Ne,
            Op::Lt | Op::Fnge => Lt,
            Op::Le | Op::Fngt => Le,
            Op::Gt | Op::Fgt => Gt,
            Op::Ge | Op::Fge => Ge,
            Op::Ult | Op::Flt => Lo,
            Op::Ule | Op::Fle => Ls,
            Op::Ugt | Op::Fnle => Hi,
            Op::Uge | Op::Fnlt => Hs,
            _ => unreachable!("{op} is not a comparison"),
        }
    }
}
