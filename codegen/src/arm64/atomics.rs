//! Atomic updates, as one instruction of LSE, or else as a loop of exclusive loads and stores, which every arm64 has.

use super::encode::*;
use super::fields::{Field, Shift};
use super::registers::{SCRATCH, SCRATCH2, ZR};
use crate::emit::Assembler;
use crate::machine::PReg;

/// A narrow `value` that is compared has been extended to match the comparison.
pub fn update(asm: &mut Assembler, op: Update, size: Size, order: Order, [old, address, value]: [PReg; 3]) {
    if has_lse(asm) {
        return update_at_once(asm, op, size, order, [old, address, value]);
    }
    let (again, w) = (asm.label(), size.width());
    let combine = |asm: &mut Assembler, op: Alu| alu(asm, op, SCRATCH2, old, value, Shift::none(w));
    let keep_if = |asm: &mut Assembler, cond: Cond| {
        let narrow =
            Field::new(W, 0, 8 << (size.bits() >> 30)).filter(|_| matches!((size, cond), (One | Two, Lt | Gt)));
        narrow.into_iter().for_each(|field| extract(asm, Signed, SCRATCH2, old, field));
        compare_reg(asm, Cmp, if narrow.is_some() { SCRATCH2 } else { old }, value, Shift::none(w));
        csel(asm, cond, w, SCRATCH2, old, value);
    };
    asm.bind(again);
    load_exclusive(asm, size, order, old, address);
    match op {
        Replace => {}
        Sum => combine(asm, Add),
        Difference => combine(asm, Sub),
        Both => combine(asm, And),
        Either => combine(asm, Orr),
        Differing => combine(asm, Eor),
        Least => keep_if(asm, Lt),
        Greatest => keep_if(asm, Gt),
        Lowest => keep_if(asm, Lo),
        Highest => keep_if(asm, Hi),
    }
    store_exclusive(asm, size, order, SCRATCH, if op == Replace { value } else { SCRATCH2 }, address);
    cb(asm, Nonzero, W, SCRATCH, again);
}

fn has_lse(asm: &Assembler) -> bool {
    asm.target.isa.extensions != 0
}

fn update_at_once(asm: &mut Assembler, op: Update, size: Size, order: Order, [old, address, value]: [PReg; 3]) {
    let (op, prepared) = match op {
        Replace => (Swp, None),
        Sum => (Ldadd, None),
        Difference => (Ldadd, Some(Sub)),
        Both => (Ldclr, Some(Orn)),
        Either => (Ldset, None),
        Differing => (Ldeor, None),
        Least => (Ldsmin, None),
        Greatest => (Ldsmax, None),
        Lowest => (Ldumin, None),
        Highest => (Ldumax, None),
    };
    prepared.into_iter().for_each(|inverse| alu(asm, inverse, SCRATCH2, ZR, value, Shift::none(size.width())));
    allow_lse(asm);
    lse(asm, op, size, order, old, address, prepared.map_or(value, |_| SCRATCH2));
}

/// A narrow `expected` has been extended with zeros.
pub fn compare_and_swap(asm: &mut Assembler, size: Size, order: Order, [old, address, expected, new]: [PReg; 4]) {
    if has_lse(asm) {
        mov(asm, size.width(), old, expected);
        allow_lse(asm);
        return cas(asm, size, order, old, new, address);
    }
    let (again, done) = (asm.label(), asm.label());
    asm.bind(again);
    load_exclusive(asm, size, order, old, address);
    compare_reg(asm, Cmp, old, expected, Shift::none(size.width()));
    b_cond(asm, Ne, done);
    store_exclusive(asm, size, order, SCRATCH, new, address);
    cb(asm, Nonzero, W, SCRATCH, again);
    asm.bind(done);
}
