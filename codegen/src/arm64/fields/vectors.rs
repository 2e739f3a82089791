//! The arrangements of vector registers, and the fields that depend on them.

use std::fmt::{self, Display, Formatter};

use crate::arm64::encode::*;
use crate::machine::PReg;

impl Lanes {
    /// The width of a lane.
    pub fn size(self) -> u32 {
        8 << self as u32
    }

    /// The name of a register in this arrangement.
    pub fn of(self, reg: PReg) -> impl Display {
        fmt::from_fn(move |out| write!(out, "v{}.{self}", reg.number()))
    }

    pub fn letter(self) -> char {
        ['b', 'h', 's', 'd'][self as usize]
    }

    /// That of an integer register for one lane.
    pub fn width(self) -> Width {
        if self == D2 { X } else { W }
    }
}

impl Short {
    pub fn lanes(self) -> Lanes {
        [B16, H8, S4][self as usize]
    }

    pub fn of(self, reg: PReg) -> impl Display {
        self.lanes().of(reg)
    }

    pub fn wider(self) -> Lanes {
        [H8, S4, D2][self as usize]
    }

    /// The name of a register of which an instruction uses one half.
    pub fn half(self, half: Side, reg: PReg) -> String {
        let count = if half == Lower { 64 } else { 128 } / self.lanes().size();
        format!("v{}.{count}{}", reg.number(), self.lanes().letter())
    }
}

impl Precision {
    pub fn lanes(self) -> Lanes {
        if self == S { S4 } else { D2 }
    }
}

/// One lane of an arrangement.
#[derive(Clone, Copy, Debug)]
pub struct Element(Lanes, u8);

impl Element {
    /// The number is taken modulo how many there are.
    pub fn new(lanes: Lanes, number: i64) -> Element {
        Element(lanes, (number as u32 % (128 / lanes.size())) as u8)
    }

    pub fn lanes(self) -> Lanes {
        self.0
    }

    pub fn bits(self) -> u32 {
        (2 * u32::from(self.1) + 1) << (16 + self.0 as u32)
    }

    /// The bytes before it.
    pub fn offset(self) -> u32 {
        u32::from(self.1) << self.0 as u32
    }

    pub fn of(self, reg: PReg) -> String {
        format!("v{}.{}[{}]", reg.number(), self.0.letter(), self.1)
    }
}

/// A shift by at least 1, and by less than the width of the lanes.
#[derive(Clone, Copy, Debug)]
pub struct Amount(Lanes, u8);

impl Amount {
    /// The count is taken modulo the width.
    pub fn new(lanes: Lanes, count: i64) -> Option<Amount> {
        Some(Amount(lanes, (count as u32 % lanes.size()) as u8)).filter(|it| it.1 != 0)
    }

    pub fn lanes(self) -> Lanes {
        self.0
    }

    pub fn bits(self, op: LaneShift) -> u32 {
        let (size, count) = (self.0.size(), u32::from(self.1));
        op.bits() | if op == Vlsl { size + count } else { 2 * size - count } << 16
    }
}

impl Display for Amount {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "#{}", self.1)
    }
}

/// The byte that fills a vector.
#[derive(Clone, Copy, Debug)]
pub struct Filler(pub u8);

impl Filler {
    pub fn bits(self) -> u32 {
        u32::from(self.0 >> 5) << 16 | u32::from(self.0 & 31) << 5
    }
}
