//! Operations whose instructions are chosen late, once their registers are known.
//!
//! Most instructions have two addresses, and overwrite one operand. A rule emits a compound form with three, and here
//! it becomes `add`, or `lea`, or a move and an `add`, by which of its registers coincide.

use super::encode::*;
use super::fields::{Imm, Mode, Operand, Scale};
use super::registers::{FLOAT_SCRATCH, RAX, RDX, RSP, SCRATCH};
use crate::emit::{Assembler, Label};
use crate::machine::{Class, PReg};

/// Leaves the flags alone.
pub fn copy(asm: &mut Assembler, w: Width, to: PReg, from: PReg) {
    match to.class() {
        _ if to == from => {}
        Class::Int => load(asm, w.size().transfer(), to, from.into()),
        Class::Float => float_copy(asm, to, from),
    }
}

/// Leaves the flags alone too.
pub fn address(asm: &mut Assembler, to: PReg, base: PReg, offset: i32) {
    if offset == 0 { copy(asm, W64, to, base) } else { lea(asm, W64, to, Operand::based(base, offset)) }
}

/// Brings one operand of an op that commutes into `d`, and returns the other.
fn gather(asm: &mut Assembler, w: Width, d: PReg, x: PReg, y: Operand) -> Operand {
    if d == x || !y.reads(d) {
        copy(asm, w, d, x);
        return y;
    }
    if y.register().is_none() {
        load(asm, w.size().transfer(), d, y);
    }
    x.into()
}

/// Compares with zero, unless the instruction before has set the zero and the sign flag from the same result.
pub fn test_result(asm: &mut Assembler, w: Width, x: PReg) {
    if !asm.is_compared(x, w.bits()) {
        test(asm, w.size(), x, x.into());
    }
}

pub fn combine(asm: &mut Assembler, op: Commuting, w: Width, d: PReg, x: PReg, y: Operand) {
    if let (Sum, Some(y)) = (op, y.register().filter(|&y| d != x && d != y)) {
        return lea(asm, w, d, Operand::indexed(x, y, Scale::ONE));
    }
    let other = gather(asm, w, d, x, y);
    let op = match op {
        Product => return multiply(asm, w, d, d, other),
        Sum => Add,
        Both => And,
        Either => Or,
        Differing => Xor,
    };
    alu(asm, op, w.size(), d, d, other);
    asm.note_compared(d, w.bits());
}

pub fn float_combine(asm: &mut Assembler, op: FloatCommuting, p: Precision, d: PReg, x: PReg, y: Operand) {
    let other = gather(asm, W64, d, x, y);
    float_binary(asm, if op == FloatSum { Addf } else { Mulf }, p, d, d, other);
}

pub fn offset(asm: &mut Assembler, w: Width, d: PReg, x: PReg, imm: Imm) {
    match imm.0 {
        _ if d != x => return lea(asm, w, d, Operand::based(x, imm.0)),
        1 => unary(asm, Inc, w, d, d),
        -1 => unary(asm, Dec, w, d, d),
        _ => alu_imm(asm, Add, w, d, d, imm),
    }
    asm.note_compared(d, w.bits());
}

/// The instruction traps on minimum ÷ −1, so a division by −1 becomes one of the negation by 1.
pub fn divide(asm: &mut Assembler, sign: Sign, w: Width, y: PReg) {
    let divisor = if sign == Signed || y == RDX { SCRATCH } else { y };
    copy(asm, w, divisor, y);
    if sign == Signed {
        let usual = asm.label();
        cmp_imm(asm, w.size(), divisor.into(), Imm(-1));
        jump_if(asm, Ne, usual);
        [RAX, divisor].into_iter().for_each(|reg| unary(asm, Neg, w, reg, reg));
        asm.bind(usual);
        spread_sign(asm, w);
    } else {
        alu(asm, Xor, Long, RDX, RDX, RDX.into());
    }
    divide_wide(asm, sign, w, divisor);
}

pub fn int_to_float(asm: &mut Assembler, p: Precision, w: Width, d: PReg, x: PReg) {
    float_logic(asm, Xorps, d, d, d);
    int_into_float(asm, p, w, d, d, x);
}

pub fn branch(asm: &mut Assembler, cond: Cond, to: Label) {
    match cond {
        Differs => [Ne, P].into_iter().for_each(|cond| jump_if(asm, cond, to)),
        Same => {
            let unordered = asm.label();
            jump_if(asm, P, unordered);
            jump_if(asm, E, to);
            asm.bind(unordered);
        }
        _ => jump_if(asm, cond, to),
    }
}

pub fn set(asm: &mut Assembler, cond: Cond, d: PReg) {
    set_byte(asm, cond, d);
    if let Same | Differs = cond {
        set_byte(asm, if cond == Same { Np } else { P }, SCRATCH);
        alu(asm, if cond == Same { And } else { Or }, Byte, d, d, SCRATCH.into());
    }
    load(asm, ZeroByte, d, d.into());
}

pub fn choose(asm: &mut Assembler, cond: Cond, w: Width, [d, yes, no]: [PReg; 3]) {
    let swaps = cond == Same || cond != Differs && d == yes;
    let (cond, mut yes, no) = if swaps { (cond.inverse(), no, yes) } else { (cond, yes, no) };
    if d == yes && d != no {
        copy(asm, w, SCRATCH, yes);
        yes = SCRATCH;
    }
    copy(asm, w, d, no);
    move_if(asm, cond, w, d, d, yes);
    if cond == Differs {
        move_if(asm, P, w, d, d, yes);
    }
}

pub fn float_choose(asm: &mut Assembler, cond: Cond, [d, yes, no]: [PReg; 3]) {
    let (keep_if, first, second) = if d == no { (cond.inverse(), no, yes) } else { (cond, yes, no) };
    let done = asm.label();
    copy(asm, W64, d, first);
    branch(asm, keep_if, done);
    copy(asm, W64, d, second);
    asm.bind(done);
}

/// The two-address form, with as few copies as its registers allow.
pub fn vector_either(asm: &mut Assembler, op: Packed, [d, x, y]: [PReg; 3]) {
    let (first, second) = match d == y && d != x {
        true if op.commutes() => (y, x),
        true => {
            float_copy(asm, FLOAT_SCRATCH, y);
            (x, FLOAT_SCRATCH)
        }
        false => (x, y),
    };
    copy(asm, W64, d, first);
    vector_sse(asm, op, d, d, second);
}

/// Picks bytes by the low four bits of their numbers, without `pshufb`. It works in the red zone, the 128 bytes below
/// the stack pointer that C's convention keeps from signal handlers, and that no frame uses.
pub fn vector_gather(asm: &mut Assembler, [d, x, numbers]: [PReg; 3]) {
    vector_store(asm, x, Operand::based(RSP, -32));
    vector_store(asm, numbers, Operand::based(RSP, -16));
    for place in (-16..0).map(|offset| Operand::based(RSP, offset)) {
        load(asm, ZeroByte, SCRATCH, place);
        alu_imm(asm, And, W32, SCRATCH, SCRATCH, Imm(15));
        load(asm, ZeroByte, SCRATCH, Operand { base: RSP, index: SCRATCH, mode: Mode::Memory(Scale::ONE, -32) });
        store(asm, Byte, SCRATCH, place);
    }
    vector_load(asm, Everything, d, Operand::based(RSP, -16));
}
