//! The encodings of the instructions for vectors.

use super::{Bytes, Operand};
use crate::machine::PReg;
use crate::x86_64::encode::*;

/// Above an opcode, in the bits of a choice: its prefix, and whether its operands may change places.
pub const P66: u32 = 0x66 << 24;
pub const EITHER: u32 = 1 << 31;

/// The instruction with such bits.
#[inline]
pub fn prefixed(bits: u32) -> Bytes {
    Bytes::new(bits & 0xff_ffff).prefixed(bits >> 24)
}

impl Packed {
    pub fn commutes(self) -> bool {
        self.bits() & EITHER != 0
    }

    #[inline]
    pub fn bytes(self) -> Bytes {
        prefixed(self.bits() & !EITHER)
    }
}

impl Shifting {
    #[inline]
    pub fn on(self, reg: PReg, by: Pattern) -> Bytes {
        Bytes::new(0x0f00 | self.bits() >> 4).prefixed(0x66).on(self.bits() & 7, reg.into()).with((by.into(), 1))
    }
}

impl Precision {
    /// The instruction for a whole vector of such floats.
    #[inline]
    pub fn packed(self, opcode: u32) -> Bytes {
        Bytes::new(opcode).prefixed(if self == Double { 0x66 } else { 0 })
    }

    pub fn packed_suffix(self) -> &'static str {
        if self == Double { "pd" } else { "ps" }
    }
}

impl Size {
    /// Of the instruction that moves such a lane: its width, and its last letter.
    pub fn as_lane(self) -> (Width, char) {
        (if self == Quad { W64 } else { W32 }, ['b', 'w', 'd', 'q'][self as usize])
    }

    pub fn extracting(self, to: PReg, from: PReg) -> Bytes {
        let op = |opcode| self.as_lane().0.op(opcode).prefixed(0x66);
        match self {
            Word => op(0x0fc5).between(to, from.into()),
            _ => op(if self == Byte { 0x0f_3a14 } else { 0x0f_3a16 }).between(from, to.into()),
        }
    }

    pub fn inserting(self, to: PReg, from: PReg) -> Bytes {
        let opcode = [0x0f_3a20, 0x0fc4, 0x0f_3a22, 0x0f_3a22][self as usize];
        self.as_lane().0.op(opcode).prefixed(0x66).between(to, from.into())
    }
}

/// What keeps an assembler from swapping two operands, to get a shorter prefix.
pub fn as_written(last: Operand) -> &'static str {
    if last.register().is_some_and(|reg| reg.number() >= 8) { "{vex3} " } else { "" }
}

/// A byte that names lanes, or counts a shift.
pub type Pattern = u8;
