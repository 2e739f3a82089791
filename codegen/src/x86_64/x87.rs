//! The `f80` ops. Each takes its operands through the red zone to the stack of the x87, and its result back.

use super::encode::*;
use super::fields::{Imm, Mode, Operand, Scale};
use super::registers::{RSP, SCRATCH};
use crate::emit::Assembler;
use crate::machine::PReg;

/// C's convention keeps the 128 bytes below the stack pointer from signal handlers, and no frame uses them.
fn room(offset: i32) -> Operand {
    Operand::based(RSP, offset - 16)
}

pub fn push(asm: &mut Assembler, x: PReg) {
    vector_store(asm, x, room(0));
    x87_access(asm, Fldt, room(0));
}

pub fn pop(asm: &mut Assembler, d: PReg) {
    store_imm(asm, Quad, room(8), Imm(0));
    x87_access(asm, Fstpt, room(0));
    vector_load(asm, Everything, d, room(0));
}

pub fn binary(asm: &mut Assembler, op: X87, [d, x, y]: [PReg; 3]) {
    [x, y].into_iter().for_each(|operand| push(asm, operand));
    x87(asm, op);
    pop(asm, d);
}

/// The carry flag plus twice the zero flag.
pub fn compare(asm: &mut Assembler, [d, x, y]: [PReg; 3]) {
    [y, x].into_iter().for_each(|operand| push(asm, operand));
    [Fucomip, Fpop].into_iter().for_each(|op| x87(asm, op));
    for (cond, reg) in [(B, d), (E, SCRATCH)] {
        set_byte(asm, cond, reg);
        load(asm, ZeroByte, reg, reg.into());
    }
    lea(asm, W32, d, Operand { base: d, index: SCRATCH, mode: Mode::Memory(Scale::TWO, 0) });
}

pub fn widen(asm: &mut Assembler, d: PReg, x: PReg) {
    store_float(asm, Double, x, room(0));
    x87_access(asm, Fldl, room(0));
    pop(asm, d);
}

pub fn narrow(asm: &mut Assembler, p: Precision, d: PReg, x: PReg) {
    push(asm, x);
    x87_access(asm, if p == Single { Fstps } else { Fstpl }, room(0));
    load(asm, if p == Single { Float32 } else { Float64 }, d, room(0));
}
