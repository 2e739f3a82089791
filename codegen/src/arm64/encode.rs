//! The encoder, which the instruction table generates.

use mach::compiled::RelocationKind::{
    Arm64AddLow12, Arm64Call, Arm64GotLow12, Arm64GotPage, Arm64Jump, Arm64Page, Arm64TlsAdd, Arm64TlsCall,
    Arm64TlsLoad, Arm64TlsPage,
};

use super::fields::{
    Address, Amount, Bit, Element, Extension, Field, Filler, FloatImm, Imm12, Index, Mask, Offset, PairOffset, Part,
    Reach, Shift, Whole,
};
use super::registers::{ZR, x};
use super::{atomics, compound};
use crate::emit::{Assembler, Label, Relocated, Sequence};
use crate::machine::PReg;
#[cfg(any(test, feature = "probe"))]
use crate::select::{EARLY_INT, FLOAT, INT, REUSING_VECTOR, TIED_INT, TIED_VECTOR, VECTOR};

include!("instructions.rs");

fn dn(d: PReg, n: PReg) -> u32 {
    d.number() | n.number() << 5
}

fn dnm(d: PReg, n: PReg, m: PReg) -> u32 {
    dn(d, n) | m.number() << 16
}

fn dnma(d: PReg, n: PReg, m: PReg, a: PReg) -> u32 {
    dnm(d, n, m) | a.number() << 10
}
