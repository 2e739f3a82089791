//! The general shape of an instruction: prefixes, an opcode, two operands and an immediate.
//!
//! Where there are several encodings it takes the one that assemblers do, so that `-S` gives the same code.

use mach::compiled::RelocationKind::{X86GotCall, X86GotLoad, X86Relative, X86TlsDescriptor};

use super::immediates::Trailer;
use super::{Imm, Mode, Operand, Reach};
use crate::emit::{Assembler, Encoding, Relocated};
use crate::machine::PReg;
use crate::x86_64::encode::*;
use crate::x86_64::registers::RAX;

/// The prefix, and its bits that widen the operation and extend the three register fields.
const REX: u8 = 0x40;
const REX_W: u8 = REX | 8;
const REX_R: u8 = REX | 4;
const REX_X: u8 = REX | 2;
const REX_B: u8 = REX | 1;

#[derive(Clone, Copy)]
pub struct Bytes {
    prefix: u8,
    rex: u8,
    /// With its escape bytes, highest first.
    opcode: u32,
    /// Whether its registers are bytes.
    is_narrow: bool,
    /// The field that names a register or extends the opcode, and the other operand.
    operands: Option<(u8, Operand)>,
    /// With a third register, it takes the VEX prefix in place of the others.
    third: Option<PReg>,
    trailer: Trailer,
}

fn is_extended(reg: PReg) -> bool {
    reg != PReg::NONE && reg.number() >= 8
}

fn low_bits(reg: PReg) -> u8 {
    reg.number() as u8 & 7
}

impl Bytes {
    #[inline]
    pub fn new(opcode: u32) -> Bytes {
        Bytes { prefix: 0, rex: 0, opcode, is_narrow: false, operands: None, third: None, trailer: (0, 0) }
    }

    #[inline]
    pub fn prefixed(self, prefix: u32) -> Bytes {
        Bytes { prefix: prefix as u8, ..self }
    }

    #[inline]
    fn rex_if(self, holds: bool, bits: u8) -> Bytes {
        Bytes { rex: self.rex | if holds { bits } else { 0 }, ..self }
    }

    /// Without the prefix, the numbers 4 to 7 would name the second bytes of other registers.
    #[inline]
    pub fn with_byte_in(self, operand: Operand) -> Bytes {
        self.rex_if(operand.register().is_some_and(|reg| reg.number() >= 4), REX)
    }

    /// The register is a part of the opcode.
    #[inline]
    pub fn plus(self, reg: PReg) -> Bytes {
        Bytes { opcode: self.opcode | u32::from(low_bits(reg)), ..self }.rex_if(is_extended(reg), REX_B)
    }

    /// One operand, and three more bits of opcode.
    #[inline]
    pub fn on(self, extension: u32, operand: Operand) -> Bytes {
        let bytes = Bytes { operands: Some((extension as u8, operand)), ..self };
        let bytes = bytes.rex_if(is_extended(operand.base), REX_B).rex_if(is_extended(operand.index), REX_X);
        if self.is_narrow { bytes.with_byte_in(operand) } else { bytes }
    }

    #[inline]
    pub fn between(self, reg: PReg, operand: Operand) -> Bytes {
        let bytes = self.on(low_bits(reg).into(), operand).rex_if(is_extended(reg), REX_R);
        if self.is_narrow { bytes.with_byte_in(reg.into()) } else { bytes }
    }

    /// For an opcode whose bit 1 says that `reg` is the destination. Two registers take the other direction.
    #[inline]
    pub fn loading(self, reg: PReg, operand: Operand) -> Bytes {
        match operand.register() {
            Some(source) => Bytes { opcode: self.opcode & !2, ..self }.between(source, reg.into()),
            None => self.between(reg, operand),
        }
    }

    #[inline]
    pub fn vex(self, third: PReg) -> Bytes {
        Bytes { third: Some(third), ..self }
    }

    #[inline]
    pub fn with(self, trailer: Trailer) -> Bytes {
        Bytes { trailer, ..self }
    }

    /// For an opcode whose bit 1 says that the immediate is one byte.
    #[inline]
    pub fn with_shortest(self, imm: Imm, size: Size) -> Bytes {
        match size != Byte && imm.fits_a_byte(size) {
            true => Bytes { opcode: self.opcode | 2, ..self }.with(imm.full(Byte)),
            false => self.with(imm.full(size)),
        }
    }
}

impl Width {
    #[inline]
    pub fn op(self, opcode: u32) -> Bytes {
        Bytes::new(opcode).rex_if(self == W64, REX_W)
    }
}

impl Precision {
    #[inline]
    pub fn op(self, opcode: u32) -> Bytes {
        Bytes::new(opcode).prefixed(self.bits())
    }
}

impl Size {
    /// From the opcode for bytes, which that for the other sizes follows.
    #[inline]
    pub fn op(self, opcode: u32) -> Bytes {
        match self {
            Byte => Bytes { is_narrow: true, ..Bytes::new(opcode) },
            Word => Bytes::new(opcode | 1).prefixed(0x66),
            _ => Bytes::new(opcode | 1).rex_if(self == Quad, REX_W),
        }
    }

    /// One of the eight operations with an immediate. The accumulator has a form of its own.
    #[inline]
    pub fn arithmetic(self, operation: u32, operand: Operand, imm: Imm) -> Bytes {
        match operand.register() {
            Some(RAX) if self == Byte || !imm.fits_a_byte(self) => self.op(operation << 3 | 4).with(imm.full(self)),
            _ => self.op(0x80).on(operation, operand).with_shortest(imm, self),
        }
    }

    #[inline]
    pub fn testing(self, operand: Operand, imm: Imm) -> Bytes {
        if operand.register() == Some(RAX) { self.op(0xa8) } else { self.op(0xf6).on(0, operand) }.with(imm.full(self))
    }
}

impl Transfer {
    #[inline]
    pub fn bytes(self, to: PReg, from: Operand) -> Bytes {
        let bytes = if self.size() == Quad { W64 } else { W32 }.op(self.bits());
        match self {
            WholeLong | WholeQuad => bytes.loading(to, from),
            Float32 => bytes.prefixed(Single.bits()).between(to, from),
            Float64 => bytes.prefixed(Double.bits()).between(to, from),
            _ if self.read() == Byte => bytes.between(to, from).with_byte_in(from),
            _ => bytes.between(to, from),
        }
    }
}

/// Appends the lowest so many bytes of a number.
#[inline]
fn append(code: &mut Vec<u8>, (bits, bytes): Trailer) {
    let end = code.len() + usize::from(bytes);
    code.extend_from_slice(&bits.to_le_bytes());
    code.truncate(end);
}

impl Bytes {
    #[inline]
    fn put_opcode(self, code: &mut Vec<u8>) {
        let Bytes { prefix, rex, opcode, .. } = self;
        if let Some(third) = self.third {
            let map = match opcode >> 8 {
                0x0f => 1,
                0x0f38 => 2,
                _ => 3,
            };
            let implied = [0x66, 0xf3, 0xf2].iter().position(|&it| it == prefix).map_or(0, |index| index as u8 + 1);
            let inverted = !third.number() as u8 & 15;
            if map == 1 && rex & (REX_W | REX_X | REX_B) & !REX == 0 {
                return code.extend([0xc5, (!rex & 4) << 5 | inverted << 3 | implied, opcode as u8]);
            }
            return code.extend([0xc4, !rex << 5 | map, (rex & 8) << 4 | inverted << 3 | implied, opcode as u8]);
        }
        if prefix != 0 {
            code.push(prefix);
        }
        if rex != 0 {
            code.push(rex);
        }
        match opcode.to_be_bytes() {
            [_, 0, 0, last] => code.push(last),
            [_, 0, escape, last] => code.extend([escape, last]),
            [_, escape, map, last] => code.extend([escape, map, last]),
        }
    }

    #[inline]
    fn put_operands(self, asm: &mut Assembler, field: u8, Operand { base, index, mode }: Operand) {
        let (code, field, trailing) = (&mut asm.out.code, field << 3, self.trailer.1);
        match mode {
            Mode::Register => return code.push(0xc0 | field | low_bits(base)),
            Mode::Memory(scale, displacement) => {
                // The low bits of rbp stand for no base, and those of rsp for a second byte, or in that for no index.
                let (form, bytes) = match base.get().map(low_bits) {
                    None => (0, 4),
                    Some(low) if displacement == 0 && low != 5 => (0, 0),
                    _ if i8::try_from(displacement).is_ok() => (0x40, 1),
                    _ => (0x80, 4),
                };
                if index == PReg::NONE && base != PReg::NONE && low_bits(base) != 4 {
                    code.push(form | field | low_bits(base));
                } else {
                    let scaled = index.get().map_or(4 << 3, |index| scale.shift() << 6 | low_bits(index) << 3);
                    code.extend([form | field | 4, scaled | base.get().map_or(5, low_bits)]);
                }
                return append(code, (displacement.into(), bytes));
            }
            _ => code.push(field | 5),
        }
        match mode {
            Mode::Symbol(symbol, offset) => Relocated(0u32, X86Relative { trailing }, symbol, offset.into()).put(asm),
            Mode::Got(symbol) => {
                Relocated(0u32, if self.rex == 0 { X86GotCall } else { X86GotLoad }, symbol, 0).put(asm)
            }
            Mode::ThreadDescriptor(symbol) => Relocated(0u32, X86TlsDescriptor, symbol, 0).put(asm),
            Mode::Code(label) => Reach::from_end(label, trailing).put(asm),
            Mode::Register | Mode::Memory(..) => {}
        }
    }
}

impl Encoding for Bytes {
    fn put(self, asm: &mut Assembler) {
        self.put_opcode(&mut asm.out.code);
        if let Some((field, operand)) = self.operands {
            self.put_operands(asm, field, operand);
        }
        if self.trailer.1 > 0 {
            append(&mut asm.out.code, self.trailer);
        }
    }
}
