//! The encoder, which the instruction table generates.

use mach::compiled::RelocationKind::X86TlsCall;

use super::fields::{
    Bytes, Callee, Count, EITHER, Imm, JMP, Mode, Operand, P66, Pattern, Reach, Wide, as_written, prefixed, short_jump,
};
use super::registers::{RAX, RDX};
use super::{atomics, compound, x87 as extended};
use crate::emit::{Assembler, Label, Relocated, Sequence};
use crate::machine::PReg;
#[cfg(any(test, feature = "probe"))]
use {
    super::registers::RCX,
    crate::select::{
        FLOAT, INT, REUSING_FLOAT, REUSING_INT, REUSING_VECTOR, TIED_FLOAT, TIED_INT, TIED_VECTOR, VECTOR,
    },
};

include!("instructions.rs");
