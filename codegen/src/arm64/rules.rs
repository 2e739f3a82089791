//! The Rust side of `terms.isle`.

use mach::{Definition, Op, Ordering, Symbol, Type};

use super::Arm64;
use super::encode::*;
use super::fields::*;
use crate::code::{Constant, VReg};
use crate::emit::Label;
use crate::select::{Access, EARLY_INT, FLOAT, INT, REUSING_VECTOR, Rules, Selector, TIED_INT, TIED_VECTOR, VECTOR};
use crate::ssa::Value;

type Reg = VReg;
type Regs = [VReg; 2];

matcher!("arm64.rs");

/// The offsets from a symbol that every object format can hold.
const NEAR: std::ops::Range<i64> = -(1 << 22)..1 << 22;

#[derive(Clone, Copy, Debug)]
pub enum Test {
    Flags { cond: Cond },
    Whole { when: Zeroness, w: Width, reg: VReg },
    OneBit { when: Zeroness, bit: Bit, reg: VReg },
}

impl Rules for Arm64 {
    type Inst = Inst;
    type Test = Test;
    const RULE_NAMES: &[&str] = matcher::RULES;

    entry_methods!();

    fn lower_load_pair(selector: &mut Selector<Self>, at: Access) -> Option<Regs> {
        matcher::constructor_lower_load_pair(selector, &at.chunk, at.base, at.offset.into())
    }

    fn lower_store_pair(selector: &mut Selector<Self>, at: Access, [low, high]: [Value; 2]) -> Option<()> {
        matcher::constructor_lower_store_pair(selector, &at.chunk, at.base, at.offset.into(), low, high)
    }

    fn lower_checked(selector: &mut Selector<Self>, test: Op, [x, y]: [Value; 2], holds: bool) -> Option<(VReg, Test)> {
        let ty = selector.graph().nodes[x].ty;
        let matcher::Checked::Of { result, overflows } = matcher::constructor_lower_checked(selector, &test, ty, x, y)?;
        let cond = if holds { overflows } else { overflows.inverse() };
        Some((result, Test::Flags { cond }))
    }

    fn lower_test(selector: &mut Selector<Self>, value: Value) -> Option<(Test, Option<VReg>)> {
        Some(match matcher::constructor_lower_test(selector, value) {
            test @ Test::Flags { .. } => (test, None),
            test @ (Test::Whole { reg, .. } | Test::OneBit { reg, .. }) => (test, Some(reg)),
        })
    }
}

impl matcher::Context for Selector<'_, Arm64> {
    selection_methods!();
    form_constructors!();

    fn nothing(&mut self) {}

    fn width(&mut self, ty: Type) -> Width {
        Width::of_type(ty)
    }

    fn precision(&mut self, ty: Type) -> Precision {
        Precision::of_type(ty)
    }

    fn zero_reg(&mut self) -> Reg {
        VReg::NONE
    }

    fn imm12(&mut self, number: i64) -> Option<Imm12> {
        Imm12::new(number)
    }

    fn minus_imm12(&mut self, number: i64) -> Option<Imm12> {
        Imm12::new(number.wrapping_neg()).filter(|_| number != 0)
    }

    fn mask(&mut self, ty: Type, number: i64) -> Option<Mask> {
        Mask::new(Width::of_type(ty), number)
    }

    fn low_ones(&mut self, ty: Type, number: i64) -> Option<i64> {
        self.log2(ty, number.wrapping_add(1))
    }

    fn shift(&mut self, ty: Type, kind: ShiftKind, count: i64) -> Shift {
        Shift::new(Width::of_type(ty), kind, count)
    }

    fn bit(&mut self, ty: Type, number: i64) -> Bit {
        Bit::new(Width::of_type(ty), number)
    }

    fn extend(&mut self, kind: ExtendKind, shift: i64) -> Option<Extension> {
        Extension::new(kind, shift)
    }

    fn field(&mut self, ty: Type, low: i64, length: i64) -> Option<Field> {
        Field::new(Width::of_type(ty), low, length)
    }

    fn plus(&mut self, a: i64, b: i64) -> i64 {
        a.wrapping_add(b)
    }

    fn overflow_test(&mut self, op: &Op) -> Option<()> {
        matches!(op, Op::AddOverflows | Op::UaddOverflows | Op::SubOverflows | Op::MulOverflows | Op::UmulOverflows)
            .then_some(())
    }

    fn minus(&mut self, a: i64, b: i64) -> i64 {
        a.wrapping_sub(b)
    }

    fn cond(&mut self, comparison: &Op) -> Cond {
        Cond::of_comparison(*comparison)
    }

    fn equality(&mut self, op: &Op) -> Option<Op> {
        matches!(op, Op::Eq | Op::Ne).then_some(*op)
    }

    fn offset(&mut self, transfer: Transfer, offset: i64) -> Option<Offset> {
        Offset::new(transfer, offset)
    }

    fn pair_offset(&mut self, transfer: Transfer, offset: i64) -> Option<PairOffset> {
        PairOffset::new(transfer, offset)
    }

    fn index(&mut self, transfer: Transfer, extend: ExtendKind, shift: i64) -> Option<Index> {
        Index::new(transfer, extend, shift)
    }

    fn whole_index(&mut self, transfer: Transfer) -> Index {
        Index::whole(transfer)
    }

    fn near_address(&mut self, transfer: Transfer, symbol: Symbol, first: i64, second: i64) -> Option<Address> {
        let (module, offset) = (self.input.module, first + second);
        let align = if let Definition::Data { align } = module.symbol_info(symbol).definition { align } else { 1 };
        let is_aligned = (offset | i64::from(align)).trailing_zeros() >= transfer.scale() && transfer != Vector;
        (module.binds_locally(symbol) && is_aligned && NEAR.contains(&offset)).then_some(Address(symbol, offset as i32))
    }

    fn element(&mut self, lanes: Lanes, number: i64) -> Element {
        Element::new(lanes, number)
    }

    fn amount(&mut self, lanes: Lanes, count: i64) -> Option<Amount> {
        Amount::new(lanes, count)
    }

    fn page(&mut self, Address(symbol, offset): Address) -> Reg {
        self.constant_vreg(Constant::Page(symbol, offset))
    }
}
