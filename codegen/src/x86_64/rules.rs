//! The Rust side of `terms.isle`.

use mach::{Op, Ordering, Symbol, Type};

use super::X86_64;
use super::encode::*;
use super::fields::*;
use super::registers::{Level, RAX, RCX, RDX};
use crate::code::{Constant, VReg};
use crate::emit::Label;
use crate::select::{
    Access, FLOAT, INT, REUSING_FLOAT, REUSING_INT, REUSING_VECTOR, Rules, Selector, TIED_FLOAT, TIED_INT, TIED_VECTOR,
    VECTOR,
};
use crate::ssa::Value;

type Reg = VReg;
type Regs = [VReg; 2];
type Place = Operand<VReg>;

matcher!("x86_64.rs");

/// An image is smaller than 2 GiB by so much that these offsets from its symbols are in reach.
const NEAR: std::ops::Range<i64> = -(1 << 22)..1 << 22;

impl Rules for X86_64 {
    type Inst = Inst;
    type Test = Cond;
    const RULE_NAMES: &[&str] = matcher::RULES;

    entry_methods!();

    fn lower_checked(selector: &mut Selector<Self>, test: Op, [x, y]: [Value; 2], holds: bool) -> Option<(VReg, Cond)> {
        let ty = selector.graph().nodes[x].ty;
        let matcher::Checked::Of { result, overflows } = matcher::constructor_lower_checked(selector, &test, ty, x, y)?;
        let cond = if holds { overflows } else { overflows.inverse() };
        Some((result, cond))
    }

    fn lower_extended(selector: &mut Selector<Self>, op: Op, ty: Type, operands: [Value; 3]) -> Option<VReg> {
        use matcher::Context;
        let [x, y, _] = operands.map(|it| if it == Value::NONE { VReg::NONE } else { selector.vreg(it) });
        Some(match op {
            Op::F80Add => selector.extended_binary(Faddp, x, y),
            Op::F80Sub => selector.extended_binary(Fsubrp, x, y),
            Op::F80Mul => selector.extended_binary(Fmulp, x, y),
            Op::F80Div => selector.extended_binary(Fdivrp, x, y),
            Op::F80Compare => selector.extended_compare(x, y),
            Op::F80OfFloat => selector.extended_widen(x),
            Op::F80ToFloat => selector.extended_narrow(Precision::of_type(ty), x),
            Op::F80Pop => selector.extended_pop(),
            Op::F80Push => {
                selector.extended_push(x);
                VReg::NONE
            }
            _ => return None,
        })
    }

    fn lower_test(selector: &mut Selector<Self>, value: Value) -> Option<(Cond, Option<VReg>)> {
        Some((matcher::constructor_lower_test(selector, value), None))
    }
}

impl matcher::Context for Selector<'_, X86_64> {
    selection_methods!();
    form_constructors!();

    fn width(&mut self, ty: Type) -> Width {
        Width::of_type(ty)
    }

    fn size(&mut self, ty: Type) -> Size {
        Width::of_type(ty).size()
    }

    fn precision(&mut self, ty: Type) -> Precision {
        Precision::of_type(ty)
    }

    fn at_level(&mut self, level: i64) -> Option<()> {
        (i64::from(self.input.target.isa.extensions) >= level).then_some(())
    }

    fn nothing(&mut self) {}

    fn no_reg(&mut self) -> Reg {
        VReg::NONE
    }

    fn first(&mut self, regs: Regs) -> Reg {
        regs[0]
    }

    fn second(&mut self, regs: Regs) -> Reg {
        regs[1]
    }

    fn imm(&mut self, number: i64) -> Option<Imm> {
        Imm::new(number)
    }

    fn low_half(&mut self, number: i64) -> Imm {
        Imm(number as i32)
    }

    fn fits_bits(&mut self, number: i64, bits: i64) -> Option<()> {
        (i64::from(64 - number.leading_zeros()) <= bits).then_some(())
    }

    fn shift_count(&mut self, count: i64) -> Count {
        Count(count as u8)
    }

    fn plus(&mut self, a: i64, b: i64) -> i64 {
        a.wrapping_add(b)
    }

    fn equality(&mut self, op: &Op) -> Option<Op> {
        matches!(op, Op::Eq | Op::Ne).then_some(*op)
    }

    fn overflow_test(&mut self, op: &Op) -> Option<()> {
        matches!(op, Op::AddOverflows | Op::UaddOverflows | Op::SubOverflows | Op::MulOverflows | Op::UmulOverflows)
            .then_some(())
    }

    fn cond(&mut self, comparison: &Op) -> Option<Cond> {
        Cond::of_comparison(*comparison)
    }

    fn updating(&mut self, op: &Op) -> Option<Alu> {
        if *op == Op::Sub { Some(Sub) } else { self.commuting(op) }
    }

    fn commuting(&mut self, op: &Op) -> Option<Alu> {
        match op {
            Op::Add => Some(Add),
            Op::And => Some(And),
            Op::Or => Some(Or),
            Op::Xor => Some(Xor),
            _ => None,
        }
    }

    fn scale(&mut self, shift: i64) -> Option<Scale> {
        Scale::new(shift)
    }

    fn in_register(&mut self, base: Reg) -> Place {
        Place { base, index: VReg::NONE, mode: Mode::Register }
    }

    fn based(&mut self, base: Reg, displacement: Imm) -> Place {
        self.indexed(base, VReg::NONE, Scale::ONE, displacement)
    }

    fn indexed(&mut self, base: Reg, index: Reg, scale: Scale, displacement: Imm) -> Place {
        Place { base, index, mode: Mode::Memory(scale, displacement.0) }
    }

    fn near_symbol(&mut self, symbol: Symbol, offset: i64) -> Option<Place> {
        let place = Place { base: VReg::NONE, index: VReg::NONE, mode: Mode::Symbol(symbol, offset as i32) };
        (self.input.module.binds_locally(symbol) && NEAR.contains(&offset)).then_some(place)
    }

    fn packed(&mut self, op: Packed, x: Reg, y: Reg) -> Reg {
        match self.at_level(Level::V3 as i64) {
            Some(()) => {
                let y = self.in_register(y);
                self.vector_avx(op, x, y)
            }
            None if op.commutes() => self.vector_either(op, x, y),
            None => self.vector_sse(op, x, y),
        }
    }

    fn packed_shift(&mut self, op: Shifting, x: Reg, by: Pattern) -> Reg {
        match self.at_level(Level::V3 as i64) {
            Some(()) => self.vector_shift_avx(op, x, by),
            None => self.vector_shift_sse(op, x, by),
        }
    }

    fn pattern(&mut self, bits: i64) -> Pattern {
        bits as u8
    }

    fn word_order(&mut self, ty: Type, lanes: i64) -> Option<i64> {
        let bytes = mach::vectors::join(self.gathering(ty, lanes, 0), self.gathering(ty, lanes, 1));
        (ty.lanes() <= 4).then(|| (0..4).fold(0, |all, at| all | ((bytes >> (32 * at + 2)) as i64 & 3) << (2 * at)))
    }

    fn lane_mask(&mut self, ty: Type, lane: i64, half: i64) -> i64 {
        let mask = mach::vectors::of_lanes(ty, |index| -i128::from(index == lane as u32 % ty.lanes()));
        mach::vectors::halves(mask)[usize::from(half != 0)]
    }

    #[inline]
    fn whole_load(&mut self, value: Value) -> Option<(Value, i64)> {
        let (chunk, base, offset) = self.sunk(value)?;
        (8 * chunk.bytes() == self.has_type(value).bits()).then_some((base, offset))
    }
}
