//! Operations that take several instructions, since a constant or an offset may not fit in the field of one.

use super::encode::*;
use super::fields::{Element, Extension, Filler, FloatImm, Imm12, Index, Mask, Offset, PairOffset, Part, Reach};
use super::registers::{SCRATCH2, ZR};
use crate::emit::{Assembler, Memory};
use crate::machine::{Class, PReg};

fn parts_unlike(width: Width, number: i64, filler: u16) -> impl Iterator<Item = Part> + Clone {
    Part::all_of(width, number).filter(move |part| part.value != filler)
}

pub fn integer(asm: &mut Assembler, to: PReg, number: i64) {
    // Writing the low half clears the high one.
    let width = if number >> 32 == 0 { W } else { X };
    let [nonzero, not_ones] = [0, u16::MAX].map(|filler| parts_unlike(width, number, filler));
    let is_inverted = not_ones.clone().count() < nonzero.clone().count();
    let mut parts = if is_inverted { not_ones } else { nonzero };
    if let (2.., Some(mask)) = (parts.clone().count(), Mask::new(width, number)) {
        return logic_imm(asm, Orri, to, ZR, mask);
    }
    let first = parts.next().or(Part::all_of(width, number).next()).expect("a register has parts");
    if is_inverted {
        mov_wide(asm, Movn, to, first.inverted())
    } else {
        mov_wide(asm, Movz, to, first)
    }
    parts.for_each(|part| mov_keep(asm, to, part));
}

/// One addition, of 64 bits. `spare` takes a number that fits no immediate.
pub fn add_constant(asm: &mut Assembler, to: PReg, from: PReg, number: i64, spare: PReg) {
    match (Imm12::new(number), Imm12::new(number.wrapping_neg())) {
        (Some(imm), _) => arith_imm(asm, Plus, X, to, from, imm),
        (_, Some(imm)) => arith_imm(asm, Minus, X, to, from, imm),
        _ => {
            integer(asm, spare, number.wrapping_abs());
            arith_extended(asm, if number < 0 { Minus } else { Plus }, to, from, spare, Extension::NONE);
        }
    }
}

/// A load or a store at any offset.
pub fn transfer(asm: &mut Assembler, is_store: bool, what: Transfer, reg: PReg, base: PReg, offset: i64) {
    match Offset::new(what, offset) {
        Some(at) => [load, store][usize::from(is_store)](asm, reg, base, at),
        None => {
            integer(asm, SCRATCH2, offset);
            [load_indexed, store_indexed][usize::from(is_store)](asm, reg, base, SCRATCH2, Index::whole(what));
        }
    }
}

fn transfer_words(asm: &mut Assembler, is_store: bool, regs: &[PReg], Memory { base, offset }: Memory) {
    let what = if regs[0].class() == Class::Float { Float64 } else { Double };
    match (regs, PairOffset::new(what, offset.into())) {
        (&[low, high], Some(at)) => [load_pair, store_pair][usize::from(is_store)](asm, low, high, base, at),
        _ => regs
            .iter()
            .zip((i64::from(offset)..).step_by(8))
            .for_each(|(&reg, offset)| transfer(asm, is_store, what, reg, base, offset)),
    }
}

pub fn reload(asm: &mut Assembler, to: &[PReg], from: Memory) {
    transfer_words(asm, false, to, from);
}

pub fn spill(asm: &mut Assembler, to: Memory, from: &[PReg]) {
    transfer_words(asm, true, from, to);
}

/// A number that would take three instructions or four is loaded from after the code, if that is in reach.
pub fn shortest_integer(asm: &mut Assembler, to: PReg, number: i64) {
    if [0, u16::MAX].iter().all(|&filler| parts_unlike(X, number, filler).count() > 2) && Mask::new(X, number).is_none()
    {
        let label = asm.literal(number);
        if !asm.is_far(label, Reach::Branch19.limit(), 12) {
            return load_literal_word(asm, to, label);
        }
    }
    integer(asm, to, number);
}

pub fn float(asm: &mut Assembler, to: PReg, precision: Precision, bits: i64) {
    if bits == 0 {
        return fmov_to_float(asm, precision, to, ZR);
    }
    if let Some(imm) = FloatImm::new(precision, bits) {
        return fmov_imm(asm, to, imm);
    }
    if parts_unlike(X, bits, 0).count() <= 2 {
        integer(asm, SCRATCH2, bits);
        return fmov_to_float(asm, precision, to, SCRATCH2);
    }
    let label = asm.literal(bits);
    if asm.is_far(label, Reach::Branch19.limit(), 16) {
        integer(asm, SCRATCH2, bits);
        fmov_to_float(asm, precision, to, SCRATCH2);
    } else {
        load_literal(asm, precision, to, label);
    }
}

pub fn vector(asm: &mut Assembler, to: PReg, [low, high]: [i64; 2]) {
    if low == high && low == low.rotate_left(8) {
        return vector_fill(asm, to, Filler(low as u8));
    }
    let label = asm.vector_literal([low, high]);
    if !asm.is_far(label, Reach::Branch19.limit(), 36) {
        return load_literal_vector(asm, to, label);
    }
    integer(asm, SCRATCH2, low);
    vector_dup(asm, D2, to, SCRATCH2);
    integer(asm, SCRATCH2, high);
    vector_insert(asm, to, to, SCRATCH2, Element::new(D2, 1));
}

/// There is an instruction for each operand that may be overwritten.
pub fn vector_choose(asm: &mut Assembler, [d, mask, no, yes]: [PReg; 4]) {
    if d == no {
        return vector_blend(asm, BitIfTrue, d, d, yes, mask);
    }
    if d == yes {
        return vector_blend(asm, BitIfFalse, d, d, no, mask);
    }
    if d != mask {
        vector_mov(asm, d, mask);
    }
    vector_blend(asm, Bsl, d, d, yes, no);
}
