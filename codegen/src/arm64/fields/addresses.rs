//! The fields that say where to load, store and branch.

use std::fmt::{self, Display};

use mach::Symbol;
use mach::compiled::RelocationKind;

use super::{D, S, W, X};
use crate::arm64::encode::ExtendKind::{self, Sxtw, Uxtw, Uxtx};
use crate::arm64::encode::Transfer::{self, *};
use crate::emit::{Label, Referring, Relocated, SYMBOL};
use crate::machine::PReg;
use crate::select::{FLOAT, INT, VECTOR, Written};

const LOAD: u32 = 1 << 22;
const SIGNED: u32 = 1 << 23;
const SCALED: u32 = 1 << 24;

impl Transfer {
    /// The base-2 logarithm of its size.
    pub fn scale(self) -> u32 {
        if self == Vector { 4 } else { self.bits() >> 30 }
    }

    pub fn written(self) -> Written {
        match self {
            Float32 | Float64 => FLOAT,
            Vector | VectorWord | VectorDouble => VECTOR,
            _ => INT,
        }
    }

    fn is_signed(self) -> bool {
        self.bits() & SIGNED != 0 && self != Vector
    }

    /// A store extends nothing.
    pub fn stored(self) -> Transfer {
        if self.is_signed() { [Byte, Half, Word][self.scale() as usize] } else { self }
    }

    pub fn load(self) -> u32 {
        if self.is_signed() { self.bits() } else { self.bits() | LOAD }
    }

    pub fn store(self) -> u32 {
        self.stored().bits()
    }

    /// The name of the register that is moved.
    pub fn of(self, reg: PReg) -> impl Display {
        fmt::from_fn(move |out| match self {
            Float32 | VectorWord => S.of(reg).fmt(out),
            Float64 | VectorDouble => D.of(reg).fmt(out),
            Vector => write!(out, "q{}", reg.number()),
            Double | SignedByteX | SignedHalfX | SignedWordX => X.of(reg).fmt(out),
            _ => W.of(reg).fmt(out),
        })
    }
}

fn based(base: PReg, offset: i32) -> String {
    if offset == 0 { format!("[{}]", X.of(base)) } else { format!("[{}, #{offset}]", X.of(base)) }
}

/// An offset of twelve bits in units of the size, or of nine signed bits in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Offset(Transfer, i16);

impl Offset {
    pub fn new(transfer: Transfer, offset: i64) -> Option<Offset> {
        let field = Offset(transfer, offset.try_into().ok()?);
        (field.is_scaled() || (-256..256).contains(&offset)).then_some(field)
    }

    fn is_scaled(self) -> bool {
        i32::from(self.1) & !(0xfff << self.0.scale()) == 0
    }

    pub fn transfer(self) -> Transfer {
        self.0
    }

    pub fn bits(self) -> u32 {
        if self.is_scaled() { SCALED | self.1 as u32 >> self.0.scale() << 10 } else { (self.1 as u32 & 0x1ff) << 12 }
    }

    pub fn text(self, what: Transfer, reg: PReg, base: PReg) -> String {
        format!("{}{what} {}, {}", if self.is_scaled() { "r" } else { "ur" }, what.of(reg), based(base, self.1.into()))
    }
}

/// A second register, perhaps extended from 32 bits, and perhaps in units of the size.
#[derive(Clone, Copy, Debug)]
pub struct Index {
    transfer: Transfer,
    extend: ExtendKind,
    is_scaled: bool,
}

impl Index {
    pub fn new(transfer: Transfer, extend: ExtendKind, shift: i64) -> Option<Index> {
        let fits = matches!(extend, Uxtw | Sxtw | Uxtx) && (shift == 0 || shift == transfer.scale().into());
        fits.then_some(Index { transfer, extend, is_scaled: shift != 0 })
    }

    pub fn whole(transfer: Transfer) -> Index {
        Index { transfer, extend: Uxtx, is_scaled: false }
    }

    pub fn transfer(self) -> Transfer {
        self.transfer
    }

    pub fn bits(self) -> u32 {
        0x20_0800 | self.extend.bits() << 13 | u32::from(self.is_scaled) << 12
    }

    pub fn text(self, what: Transfer, reg: PReg, base: PReg, index: PReg) -> String {
        let index = match (self.extend, self.is_scaled) {
            (Uxtx, false) => X.of(index).to_string(),
            (Uxtx, true) => format!("{}, lsl #{}", X.of(index), what.scale()),
            (extend, false) => format!("{}, {extend}", W.of(index)),
            (extend, true) => format!("{}, {extend} #{}", W.of(index), what.scale()),
        };
        format!("r{what} {}, [{}, {index}]", what.of(reg), X.of(base))
    }
}

#[derive(Clone, Copy, Debug)]
enum Writeback {
    After = 1,
    Never = 2,
    Before = 3,
}

/// The offset of a pair: seven signed bits in units of the size.
#[derive(Clone, Copy, Debug)]
pub struct PairOffset(Transfer, i16, Writeback);

impl PairOffset {
    pub fn fits(bytes: u32, offset: i64) -> bool {
        offset % i64::from(bytes) == 0 && (-64..64).contains(&(offset / i64::from(bytes)))
    }

    pub fn new(transfer: Transfer, offset: i64) -> Option<PairOffset> {
        let fits =
            matches!(transfer, Word | Double | Float32 | Float64 | Vector) && Self::fits(1 << transfer.scale(), offset);
        fits.then_some(PairOffset(transfer, offset as i16, Writeback::Never))
    }

    /// Sixteen bytes that the base moves down over first.
    pub fn push(is_float: bool) -> PairOffset {
        PairOffset(if is_float { Float64 } else { Double }, -16, Writeback::Before)
    }

    /// Sixteen bytes that the base then moves up over.
    pub fn pop(is_float: bool) -> PairOffset {
        PairOffset(Self::push(is_float).0, 16, Writeback::After)
    }

    pub fn transfer(self) -> Transfer {
        self.0
    }

    pub fn bits(self) -> u32 {
        let size = match self.0 {
            Word => 0x2800_0000,
            Float32 => 0x2c00_0000,
            Float64 => 0x6c00_0000,
            Vector => 0xac00_0000,
            _ => 0xa800_0000,
        };
        size | (self.2 as u32) << 23 | ((self.1 >> self.0.scale()) as u32 & 0x7f) << 15
    }

    pub fn text(self, first: PReg, second: PReg, base: PReg) -> String {
        let address = match self.2 {
            Writeback::After => format!("{}, #{}", based(base, 0), self.1),
            Writeback::Never => based(base, self.1.into()),
            Writeback::Before => based(base, self.1.into()) + "!",
        };
        format!("{}, {}, {address}", self.0.of(first), self.0.of(second))
    }
}

/// A symbol plus an offset.
#[derive(Clone, Copy, Debug)]
pub struct Address(pub Symbol, pub i32);

/// A symbol where no offset can be added.
#[derive(Clone, Copy, Debug)]
pub struct Whole(pub Address);

impl From<Symbol> for Whole {
    fn from(symbol: Symbol) -> Whole {
        Whole(Address(symbol, 0))
    }
}

impl Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.1 == 0 { out.write_str(SYMBOL) } else { write!(out, "{SYMBOL}{:+}", self.1) }
    }
}

impl Address {
    pub fn with(self, kind: RelocationKind, word: u32) -> Relocated<u32> {
        Relocated(word, kind, self.0, self.1.into())
    }

    pub fn low_bits(self, what: Transfer, word: u32) -> Relocated<u32> {
        self.with(RelocationKind::Arm64AccessLow12 { scale: what.scale() as u8 }, word | SCALED)
    }
}

/// How an instruction holds the distance to a label.
#[derive(Clone, Copy, Debug)]
pub enum Reach {
    Branch26,
    Branch19,
    Branch14,
    Word,
}

impl Reach {
    pub const ALL: [Reach; 4] = [Reach::Branch26, Reach::Branch19, Reach::Branch14, Reach::Word];

    /// The lowest bit and the size of the field, and the unit of the distance as a shift.
    const fn layout(self) -> (u32, u32, u32) {
        [(0, 26, 2), (5, 19, 2), (5, 14, 2), (0, 32, 0)][self as usize]
    }

    /// Any distance below this fits.
    pub const fn limit(self) -> u32 {
        1 << (self.layout().1 + self.layout().2 - 1)
    }

    pub fn of(self, word: u32, to: Label) -> Referring<u32> {
        Referring { bytes: word, kind: self as u8, to, from: None }
    }

    pub fn between(self, to: Label, from: Label) -> Referring<u32> {
        Referring { from: Some(from), ..self.of(0, to) }
    }

    pub fn patch(self, code: &mut [u8], distance: i64) -> bool {
        let (low, size, unit) = self.layout();
        let field = ((distance >> unit) as u32 & u32::MAX >> (32 - size)) << low;
        code.iter_mut().zip(field.to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
        (-i64::from(self.limit())..self.limit().into()).contains(&distance)
    }
}
