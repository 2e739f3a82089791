//! The moves and branches that no rule selects.

use mach::{Op, Type};

use super::X86_64;
use super::compound::{self, address};
use super::encode::{self as x64, *};
use super::fields::{Imm, Mode, Operand, Scale, Wide};
use super::registers::*;
use crate::emit::{Assembler, InstructionSetCode, Label, Memory};
use crate::machine::{Class, PReg};

fn integer(asm: &mut Assembler, to: PReg, number: i64) {
    match Imm::new(number) {
        _ if number == 0 && !asm.flags_are_live => alu(asm, Xor, Long, to, to, to.into()),
        // Writing the low half clears the high one.
        _ if number >> 32 == 0 => mov_long(asm, to, Imm(number as i32)),
        Some(imm) => store_imm(asm, Quad, to.into(), imm),
        None => mov_wide(asm, to, Wide(number)),
    }
}

fn literal_operand(asm: &mut Assembler, bits: i64) -> Operand {
    Mode::Code(asm.literal(bits)).into()
}

impl InstructionSetCode for X86_64 {
    #[inline]
    fn instruction(asm: &mut Assembler, inst: Inst, regs: &[PReg]) {
        inst.assemble(asm, regs);
        match inst {
            Inst::alu(_, Long, _) | Inst::alu_imm(_, W32, _) => asm.note_compared(regs[0], W32.bits()),
            Inst::alu(_, Quad, _) | Inst::alu_imm(_, W64, _) => asm.note_compared(regs[0], W64.bits()),
            _ => {}
        }
    }

    #[inline]
    fn reads_flags(inst: Inst) -> bool {
        inst.reads_flags()
    }

    fn copy(asm: &mut Assembler, to: PReg, from: PReg) {
        match (to.class(), from.class()) {
            (Class::Int, Class::Float) => move_to_int(asm, Double, to, from),
            (Class::Float, Class::Int) => move_to_float(asm, Double, to, from),
            _ => compound::copy(asm, W64, to, from),
        }
    }

    fn number(asm: &mut Assembler, to: PReg, ty: Type, bits: i64) {
        match (to.class(), Width::of_type(ty)) {
            (Class::Float, _) if bits == 0 => float_logic(asm, Xorps, to, to, to),
            (Class::Float, _) => {
                let literal = literal_operand(asm, bits);
                load(asm, Float64, to, literal)
            }
            (Class::Int, W32) => integer(asm, to, (bits as u32).into()),
            (Class::Int, W64) => integer(asm, to, bits),
        }
    }

    fn vector(asm: &mut Assembler, to: PReg, halves: [i64; 2]) {
        match halves {
            [0, 0] => float_logic(asm, Xorps, to, to, to),
            [-1, -1] => vector_sse(asm, Pcmpeqd, to, to, to),
            _ => {
                let literal = Mode::Code(asm.vector_literal(halves)).into();
                vector_load(asm, Everything, to, literal)
            }
        }
    }

    fn reload_vector(asm: &mut Assembler, to: PReg, from: Memory) {
        vector_load(asm, Everything, to, from.into());
    }

    fn spill_vector(asm: &mut Assembler, to: Memory, from: PReg) {
        vector_store(asm, from, to.into());
    }

    fn address(asm: &mut Assembler, to: PReg, base: PReg, offset: i64) {
        address(asm, to, base, offset as i32);
    }

    fn reload(asm: &mut Assembler, to: &[PReg], from: Memory) {
        load(asm, if to[0].class() == Class::Float { Float64 } else { WholeQuad }, to[0], from.into());
    }

    fn spill(asm: &mut Assembler, to: Memory, from: &[PReg]) {
        Self::store_part(asm, to, from[0], 8);
    }

    fn store_part(asm: &mut Assembler, to: Memory, from: PReg, bytes: u8) {
        match from.class() {
            Class::Int => store(asm, Size::of_bytes(bytes.into()), from, to.into()),
            Class::Float => store_float(asm, if bytes == 8 { Double } else { Single }, from, to.into()),
        }
    }

    fn copy_word(asm: &mut Assembler, to: Memory, from: Memory) {
        Self::reload(asm, &[FLOAT_SCRATCH], from);
        Self::spill(asm, to, &[FLOAT_SCRATCH]);
    }

    fn clear(asm: &mut Assembler, Memory { base, offset }: Memory, bytes: u32) {
        let again = asm.label();
        integer(asm, SCRATCH, bytes.into());
        asm.bind(again);
        store_imm(
            asm,
            Quad,
            Operand { base, index: SCRATCH, mode: Mode::Memory(Scale::ONE, offset as i32 - 8) },
            Imm(0),
        );
        alu_imm(asm, Sub, W64, SCRATCH, SCRATCH, Imm(8));
        jump_if(asm, Ne, again);
    }

    fn jump(asm: &mut Assembler, label: Label) {
        jump(asm, label);
    }

    fn branch(asm: &mut Assembler, cond: Cond, _: PReg, when: bool, label: Label) {
        compound::branch(asm, if when { cond } else { cond.inverse() }, label);
    }

    fn branch_on_constant(asm: &mut Assembler, ty: Type, reg: PReg, comparison: Op, constant: i64, label: Label) {
        let size = Width::of_type(ty).size();
        match Imm::new(ty.normalise(constant)) {
            Some(Imm(0)) => test(asm, size, reg, reg.into()),
            Some(imm) => cmp_imm(asm, size, reg.into(), imm),
            None => {
                let literal = literal_operand(asm, constant);
                cmp(asm, size, reg, literal)
            }
        }
        jump_if(asm, Cond::of_comparison(comparison).expect("a comparison of integers"), label);
    }

    fn rebase(asm: &mut Assembler, ty: Type, reg: PReg, low: i64) -> PReg {
        match Imm::new(ty.normalise(low.wrapping_neg())) {
            Some(Imm(0)) => return reg,
            Some(Imm(offset)) => lea(asm, Width::of_type(ty), SCRATCH, Operand::based(reg, offset)),
            None => {
                integer(asm, SCRATCH, low.wrapping_neg());
                alu(asm, Add, Quad, SCRATCH, SCRATCH, reg.into());
            }
        }
        SCRATCH
    }

    fn jump_table(asm: &mut Assembler, ty: Type, mut index: PReg, spare: PReg, labels: &[Label]) {
        if Width::of_type(ty) == W32 && index != SCRATCH {
            load(asm, WholeLong, SCRATCH, index.into());
            index = SCRATCH;
        }
        let table = asm.table(labels);
        lea(asm, W64, spare, Mode::Code(table).into());
        load(asm, LongToQuad, SCRATCH, Operand::indexed(spare, index, Scale::FOUR));
        alu(asm, Add, Quad, spare, spare, SCRATCH.into());
        jump_through(asm, spare.into());
    }

    fn table_entry(asm: &mut Assembler, label: Label, table: Label) {
        distance(asm, label, table);
    }

    fn align_data(asm: &mut Assembler) {
        (asm.offset()..asm.offset().next_multiple_of(8)).for_each(|_| padding(asm));
    }

    fn mark_branch_target(asm: &mut Assembler, _: bool) {
        end_branch(asm);
    }

    fn jump_indirect(asm: &mut Assembler, address: PReg) {
        jump_through(asm, address.into());
    }

    /// Not every processor has `prefetchw`.
    fn prefetch(asm: &mut Assembler, address: PReg, _: bool) {
        prefetch(asm, address);
    }

    fn ret(asm: &mut Assembler) {
        x64::ret(asm);
    }

    fn trap(asm: &mut Assembler) {
        undefined(asm);
    }
}
