//! Remembers the *shapes* of instructions that have been accepted, so that most need no checking of their own.
//!
//! A shape is all that decides on a pure op, an access or a branch, of scalars: the op, and the kinds and types of what it reads
//! and gives. A program has few. Builds with debug assertions check each instruction all the same.

use std::num::NonZeroU64;

use super::instruction::Checker;
use crate::{Arg, Detail, Instruction, LocationId, Op, Type};

const SIZE: usize = 256;

/// A shape may push out another.
pub(super) struct Accepted(Box<[u64; SIZE]>);

impl Default for Accepted {
    fn default() -> Self {
        Self(Box::new([0; SIZE]))
    }
}

#[inline]
fn index(shape: NonZeroU64) -> usize {
    (shape.get().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SIZE.ilog2())) as usize
}

impl Accepted {
    #[inline]
    pub fn contains(&self, shape: NonZeroU64) -> bool {
        self.0[index(shape)] == shape.get()
    }

    pub fn insert(&mut self, shape: NonZeroU64) {
        self.0[index(shape)] = shape.get();
    }
}

#[inline]
fn scalar(ty: Type) -> Option<u64> {
    matches!(ty, Type::I32 | Type::I64 | Type::F32 | Type::F64 | Type::Val | Type::Addr).then_some(ty as u64 + 1)
}

impl Checker<'_> {
    /// It has none if anything else may matter.
    #[inline(always)]
    pub(super) fn shape(&self, instruction: &Instruction) -> Option<NonZeroU64> {
        let Instruction { op, location, .. } = *instruction;
        let (args, types) = (self.function.args(instruction), &self.function.reg_types);
        let detail = match instruction.detail {
            Detail::None if op.is_pure() => 0,
            Detail::Access(chunk, _) => chunk as u64 + 1,
            Detail::None if op == Op::End => 0,
            Detail::Test(test) if op == Op::If => 1 << 15 | test as u64,
            Detail::Label(label) if matches!(op, Op::Label | Op::Jump) && label.index() < self.function.label_count => {
                1 << 14
            }
            _ => return None,
        };
        if location != LocationId::NONE && self.module.location(location).is_none() {
            return None;
        }
        let operand = |arg: Arg| match arg {
            Arg::Reg(reg) => scalar(*types.get(reg.index())?),
            Arg::Const(ty, _) => Some(scalar(ty)? | 0x80),
            Arg::Symbol(_) => None,
        };
        let operands = match *args {
            [] => 0,
            [x] => operand(x)?,
            [x, y] => operand(x)? | operand(y)? << 8,
            _ => return None,
        };
        let result = match *self.function.results(instruction) {
            [] => 0,
            // The first register may be that of a destination.
            [reg] if reg.index() > 0 => scalar(*types.get(reg.index())?)?,
            _ => return None,
        };
        NonZeroU64::new((op as u64) << 48 | detail << 32 | operands << 16 | result << 8 | u64::from(self.managed))
    }
}
