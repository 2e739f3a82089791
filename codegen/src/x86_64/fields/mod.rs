//! The fields of instructions, each of which holds only what can be encoded.

mod bytes;
mod immediates;
mod jumps;
mod operands;
mod vectors;

pub use bytes::Bytes;
pub use immediates::{Callee, Count, Imm, Reach, Wide};
pub use jumps::{JMP, SHORT_JUMPS, short_jump};
use mach::{Op, Representation, Type};
pub use operands::{Mode, Operand, Scale};
pub use vectors::{EITHER, P66, Pattern, as_written, prefixed};

use super::encode::*;
use crate::machine::PReg;
use crate::select::{FLOAT, INT, Written};

impl Width {
    #[deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]
    pub fn of_type(ty: Type) -> Width {
        match ty.representation() {
            Representation::I32 | Representation::F32 => W32,
            Representation::I64 | Representation::F64 => W64,
            Representation::V128 => unreachable!("no rule asks this of a vector"),
        }
    }

    pub fn size(self) -> Size {
        if self == W32 { Long } else { Quad }
    }

    pub fn of(self, reg: PReg) -> impl std::fmt::Display {
        self.size().of(reg)
    }
}

impl Size {
    pub fn of_bytes(bytes: u32) -> Size {
        [Byte, Word, Long, Quad][bytes.ilog2() as usize]
    }

    /// The load that extends it with zeros.
    pub fn transfer(self) -> Transfer {
        [ZeroByte, ZeroWord, WholeLong, WholeQuad][self as usize]
    }
}

impl Precision {
    #[deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]
    pub fn of_type(ty: Type) -> Precision {
        match ty.representation() {
            Representation::I32 | Representation::F32 => Single,
            Representation::I64 | Representation::F64 => Double,
            Representation::V128 => unreachable!("no rule asks this of a vector"),
        }
    }

    pub fn width(self) -> Width {
        if self == Single { W32 } else { W64 }
    }

    pub fn other(self) -> Precision {
        if self == Single { Double } else { Single }
    }

    /// What moves its bits between the classes of registers.
    pub fn mover(self) -> &'static str {
        if self == Single { "movd" } else { "movq" }
    }
}

impl Transfer {
    pub fn written(self) -> Written {
        if matches!(self, Float32 | Float64) { FLOAT } else { INT }
    }

    pub fn read(self) -> Size {
        match self {
            ZeroByte | ByteToLong | ByteToQuad => Byte,
            ZeroWord | WordToLong | WordToQuad => Word,
            WholeLong | LongToQuad | Float32 => Long,
            WholeQuad | Float64 => Quad,
        }
    }

    /// Of the register that it names as its result.
    pub fn size(self) -> Size {
        if matches!(self, WholeQuad | ByteToQuad | WordToQuad | LongToQuad) { Quad } else { Long }
    }
}

impl Cond {
    /// After `cmp`, or for floats `ucomis`, of the two operands. A float's `flt` and `fle` need them swapped.
    pub fn of_comparison(comparison: Op) -> Option<Cond> {
        Some(match comparison {
            Op::Eq => E,
            Op::Ne => Ne,
            Op::Lt => L,
            Op::Le => Le,
            Op::Gt => G,
            Op::Ge => Ge,
            Op::Ult | Op::Fnge => B,
            Op::Ule | Op::Fngt => Be,
            Op::Ugt | Op::Fgt => A,
            Op::Uge | Op::Fge => Ae,
            Op::Feq => Same,
            Op::Fne => Differs,
            _ => return None,
        })
    }

    pub fn inverse(self) -> Cond {
        [No, O, Ae, B, Ne, E, A, Be, Ns, S, Np, P, Ge, L, G, Le, Differs, Same][self as usize]
    }
}

impl Inst {
    pub fn reads_flags(self) -> bool {
        matches!(
            self,
            Inst::set(_)
                | Inst::choose(..)
                | Inst::float_choose(_)
                | Inst::set_byte(_)
                | Inst::move_if(..)
                | Inst::vector_choose(_)
        )
    }
}
