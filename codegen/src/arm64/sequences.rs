//! The moves and branches that no rule selects.

use mach::{Op, Type};

use super::Arm64;
use super::compound::{add_constant, float, integer, reload, shortest_integer, spill, transfer, vector};
use super::encode::{self as a64, *};
use super::fields::{Imm12, Index, Reach, Shift};
use super::registers::*;
use super::rules::Test;
use crate::emit::{Assembler, InstructionSetCode, Label, Memory};
use crate::machine::{Class, PReg};

pub fn branch_if(asm: &mut Assembler, cond: Cond, label: Label) {
    Arm64::branch(asm, Test::Flags { cond }, PReg::NONE, true, label);
}

fn short_branch(asm: &mut Assembler, test: Test, reg: PReg, holds: bool, label: Label) {
    let side = |when: Zeroness| if (when == Zero) == holds { Zero } else { Nonzero };
    match test {
        Test::Flags { cond } => b_cond(asm, if holds { cond } else { cond.inverse() }, label),
        Test::Whole { when, w, .. } => cb(asm, side(when), w, reg, label),
        Test::OneBit { when, bit, .. } => tb(asm, side(when), reg, bit, label),
    }
}

impl InstructionSetCode for Arm64 {
    #[inline]
    fn instruction(asm: &mut Assembler, inst: Inst, regs: &[PReg]) {
        inst.assemble(asm, regs);
    }

    fn copy(asm: &mut Assembler, to: PReg, from: PReg) {
        match (to.class(), from.class()) {
            (Class::Int, Class::Int) => mov(asm, X, to, from),
            (Class::Int, Class::Float) => fmov_to_int(asm, D, to, from),
            (Class::Float, Class::Int) => fmov_to_float(asm, D, to, from),
            (Class::Float, Class::Float) => vector_mov(asm, to, from),
        }
    }

    fn number(asm: &mut Assembler, to: PReg, ty: Type, bits: i64) {
        match to.class() {
            Class::Float => float(asm, to, Precision::of_type(ty), bits),
            Class::Int => shortest_integer(asm, to, Width::of_type(ty).truncate(bits) as i64),
        }
    }

    fn vector(asm: &mut Assembler, to: PReg, halves: [i64; 2]) {
        vector(asm, to, halves);
    }

    fn reload_vector(asm: &mut Assembler, to: PReg, Memory { base, offset }: Memory) {
        transfer(asm, false, Vector, to, base, offset.into());
    }

    fn spill_vector(asm: &mut Assembler, Memory { base, offset }: Memory, from: PReg) {
        transfer(asm, true, Vector, from, base, offset.into());
    }

    fn address(asm: &mut Assembler, to: PReg, base: PReg, offset: i64) {
        add_constant(asm, to, base, offset, SCRATCH2);
    }

    fn reload(asm: &mut Assembler, to: &[PReg], from: Memory) {
        reload(asm, to, from);
    }

    fn spill(asm: &mut Assembler, to: Memory, from: &[PReg]) {
        spill(asm, to, from);
    }

    fn store_part(asm: &mut Assembler, Memory { base, offset }: Memory, from: PReg, bytes: u8) {
        let what = if from.class() == Class::Float { Float32 } else { [Byte, Half, Word][bytes.ilog2() as usize] };
        transfer(asm, true, what, from, base, offset.into());
    }

    fn copy_word(asm: &mut Assembler, to: Memory, from: Memory) {
        reload(asm, &[FLOAT_SCRATCH], from);
        spill(asm, to, &[FLOAT_SCRATCH]);
    }

    fn clear(asm: &mut Assembler, Memory { base, offset }: Memory, bytes: u32) {
        let again = asm.label();
        add_constant(asm, SCRATCH, base, offset.into(), SCRATCH2);
        integer(asm, SCRATCH2, bytes.into());
        asm.bind(again);
        add_constant(asm, SCRATCH2, SCRATCH2, -8, PReg::NONE);
        store_indexed(asm, ZR, SCRATCH, SCRATCH2, Index::whole(Double));
        cb(asm, Nonzero, X, SCRATCH2, again);
    }

    fn jump(asm: &mut Assembler, label: Label) {
        b(asm, label);
    }

    fn branch(asm: &mut Assembler, test: Test, reg: PReg, when: bool, label: Label) {
        let reach = if matches!(test, Test::OneBit { .. }) { Reach::Branch14 } else { Reach::Branch19 };
        if !asm.is_far(label, reach.limit(), 4) {
            return short_branch(asm, test, reg, when, label);
        }
        let skip = asm.label();
        short_branch(asm, test, reg, !when, skip);
        b(asm, label);
        asm.bind(skip);
    }

    fn branch_on_constant(asm: &mut Assembler, ty: Type, reg: PReg, comparison: Op, constant: i64, label: Label) {
        let w = Width::of_type(ty);
        if (comparison, constant) == (Op::Eq, 0) {
            return Self::branch(asm, Test::Whole { when: Zero, w, reg: Default::default() }, reg, true, label);
        }
        match Imm12::new(constant) {
            Some(imm) => compare_imm(asm, Cmp, w, reg, imm),
            None => {
                integer(asm, SCRATCH, constant);
                compare_reg(asm, Cmp, reg, SCRATCH, Shift::none(w));
            }
        }
        branch_if(asm, Cond::of_comparison(comparison), label);
    }

    fn rebase(asm: &mut Assembler, _: Type, reg: PReg, low: i64) -> PReg {
        if low == 0 {
            return reg;
        }
        add_constant(asm, SCRATCH2, reg, low.wrapping_neg(), SCRATCH2);
        SCRATCH2
    }

    fn jump_table(asm: &mut Assembler, ty: Type, index: PReg, _: PReg, labels: &[Label]) {
        let table = asm.label();
        let entry = Index::new(SignedWordX, if Width::of_type(ty) == W { Uxtw } else { Uxtx }, 2)
            .expect("a word has four bytes");
        adr(asm, SCRATCH, table);
        load_indexed(asm, SCRATCH2, SCRATCH, index, entry);
        alu(asm, Add, SCRATCH, SCRATCH, SCRATCH2, Shift::none(X));
        br(asm, SCRATCH);
        asm.bind(table);
        asm.data(|asm| labels.iter().for_each(|&label| distance(asm, label, table)));
    }

    fn table_entry(asm: &mut Assembler, label: Label, table: Label) {
        distance(asm, label, table);
    }

    fn mark_branch_target(asm: &mut Assembler, is_call: bool) {
        hint(asm, if is_call { CallTarget } else { JumpTarget });
    }

    fn jump_indirect(asm: &mut Assembler, address: PReg) {
        br(asm, address);
    }

    fn prefetch(asm: &mut Assembler, address: PReg, is_write: bool) {
        if is_write { prefetch_write(asm, address) } else { prefetch(asm, address) }
    }

    fn ret(asm: &mut Assembler) {
        a64::ret(asm);
    }

    fn trap(asm: &mut Assembler) {
        udf(asm);
    }
}
