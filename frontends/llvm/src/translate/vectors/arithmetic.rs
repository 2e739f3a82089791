//! Arithmetic, comparisons, conversions and `select` on packed parts.

use mach::{Op, Operand as Part, Type as PartType};
use smallvec::smallvec;

use super::super::code::{Code, Parts};
use super::super::function::Body;
use super::{Origin, Shape, integers, uniform};
use crate::Result;
use crate::ast::{Operand, Value};
use crate::types::Types;

impl<'a> Body<'_, 'a> {
    /// The `i32` that a shift's counts all are, if they are known to be the same.
    pub(super) fn one_count(&mut self, counts: &Operand<'a>) -> Result<Option<Part>> {
        if let Some(literal) = uniform(counts) {
            return Ok(Some(super::index(literal as u32)));
        }
        let parts = self.packed(counts)?;
        let is_repeated = parts.iter().all(|&it| it == parts[0]);
        let Some(&Origin::Splat(count)) = self.code.origin(parts[0]).filter(|_| is_repeated) else { return Ok(None) };
        let is_wide = self.code.builder.type_of(count) == PartType::I64;
        Ok(Some(if is_wide { self.code.op(Op::Trunc, PartType::I32, &[count]) } else { count }))
    }

    pub(super) fn vector_binary(&mut self, word: &str, [x, y]: &[Operand<'a>; 2]) -> Result<Option<Parts>> {
        let Some(shape) = self.shape(x.ty) else { return Ok(None) };
        let op = match (word, shape.ty.lane().is_float()) {
            ("fadd", true) => Op::Vadd,
            ("fsub", true) => Op::Vsub,
            ("fmul", true) => Op::Vmul,
            ("fdiv", true) => Op::Vdiv,
            (_, true) => return Ok(None),
            ("xor", _)
                if uniform(y) == Some(if shape.is_mask { 1 } else { u64::MAX >> (64 - shape.ty.lane_bits()) }) =>
            {
                return self.packed(x).map(|x| Some(self.code.each(Op::Vnot, [&x])));
            }
            ("and", _) => Op::Vand,
            ("or", _) => Op::Vor,
            ("xor", _) => Op::Vxor,
            _ if shape.is_mask => return Ok(None),
            ("add" | "add nsw", _) => Op::Vadd,
            ("sub" | "sub nsw", _) => Op::Vsub,
            ("mul", _) => Op::Vmul,
            ("shl" | "lshr" | "ashr", _) if let Some(count) = self.one_count(y)? => {
                let op = match word {
                    "shl" => Op::Vlsl,
                    "lshr" => Op::Vlsr,
                    _ => Op::Vasr,
                };
                return self.packed(x).map(|x| Some(self.code.each_with(op, &x, count)));
            }
            _ => return Ok(None),
        };
        let literals = [x, y].map(uniform);
        let [x, y] = self.packed_pair(x, y)?;
        let is_small = |parts: &Parts, literal: Option<u64>| {
            literal.map_or_else(
                || parts.iter().all(|&it| matches!(self.code.origin(it), Some(Origin::Small))),
                |it| it < 1 << 15,
            )
        };
        let are_small =
            shape.ty == PartType::I32x4 && !shape.is_mask && is_small(&x, literals[0]) && is_small(&y, literals[1]);
        // x86-64 is slow to multiply lanes of 32 bits. With zeros in the odd words, `vdot` does the same.
        if are_small && op == Op::Vmul && !self.unit.target.is_arm64 {
            let [x, y] = [x, y].map(|it| self.code.cast_all(PartType::I16x8, &it));
            return Ok(Some(self.code.each(Op::Vdot, [&x, &y])));
        }
        let result = self.code.each(op, [&x, &y]);
        if are_small && matches!(op, Op::Vand | Op::Vor | Op::Vxor) {
            self.code.note_small(&result);
        }
        Ok(Some(result))
    }

    pub(super) fn vector_compare(&mut self, predicate: &str, [x, y]: &[Operand<'a>; 2]) -> Result<Option<Parts>> {
        let Some(shape) = self.shape(x.ty).filter(|it| !it.is_mask) else {
            return Ok(self.test_of_mask(predicate, x, y));
        };
        let [x, y] = self.packed_pair(x, y)?;
        let (forward, backward) = ([&x[..], &y], [&y[..], &x]);
        let (tests, is_negated) = match (predicate, shape.ty.lane().is_float()) {
            ("eq", false) | ("oeq", true) => (vec![(Op::Veq, forward)], false),
            ("ne", false) | ("une", true) => (vec![(Op::Veq, forward)], true),
            ("sgt", false) | ("ogt", true) => (vec![(Op::Vgt, forward)], false),
            ("slt", false) | ("olt", true) => (vec![(Op::Vgt, backward)], false),
            ("sge", false) | ("oge", true) => (vec![(Op::Vge, forward)], false),
            ("sle", false) | ("ole", true) => (vec![(Op::Vge, backward)], false),
            ("ugt" | "ule", false) => (vec![(Op::Vugt, forward)], predicate == "ule"),
            ("ult" | "uge", false) => (vec![(Op::Vugt, backward)], predicate == "uge"),
            ("ule", true) => (vec![(Op::Vgt, forward)], true),
            ("uge", true) => (vec![(Op::Vgt, backward)], true),
            ("ult", true) => (vec![(Op::Vge, forward)], true),
            ("ugt", true) => (vec![(Op::Vge, backward)], true),
            ("one" | "ueq", true) => (vec![(Op::Vgt, forward), (Op::Vgt, backward)], predicate == "ueq"),
            ("ord" | "uno", true) => (vec![(Op::Vge, forward), (Op::Vgt, backward)], predicate == "uno"),
            _ => return Ok(None),
        };
        let masks: Vec<Parts> = tests.into_iter().map(|(op, operands)| self.code.each(op, operands)).collect();
        let holds =
            if let [one, other] = &masks[..] { self.code.each(Op::Vor, [one, other]) } else { masks[0].clone() };
        Ok(Some(if is_negated { self.code.each(Op::Vnot, [&holds]) } else { holds }))
    }

    /// NEON is slow to gather a bit from each lane, and need not in order to tell whether any is set.
    fn test_of_mask(&mut self, predicate: &str, x: &Operand, y: &Operand) -> Option<Parts> {
        let (Value::Local(local), "eq" | "ne", Some(0), true) =
            (&x.value, predicate, y.literal(), self.unit.target.is_arm64)
        else {
            return None;
        };
        let [bits] = self.values[*local].as_ref().filter(|it| it.ty == x.ty)?.parts[..] else { return None };
        let &Origin::Bits(mask) = self.code.origin(bits)? else { return None };
        let any = self.code.op(Op::Vany, PartType::I32, &[mask]);
        Some(smallvec![self.code.test(Op::from_name(predicate)?, any, 0.into())])
    }

    pub(super) fn vector_select(&mut self, [condition, yes, no]: &[Operand<'a>; 3]) -> Result<Option<Parts>> {
        let Some(shape) = self.shape(yes.ty) else { return Ok(None) };
        if condition.ty == Types::BOOL {
            let (holds, [yes, no]) = (self.value(condition)?[0], self.packed_pair(yes, no)?);
            return Ok(Some(self.code.select(holds, &yes, &no)));
        }
        if !self.shape(condition.ty).is_some_and(|it| it.is_mask && it.count == shape.count) || yes.ty != no.ty {
            return Ok(None);
        }
        let like =
            if shape.is_mask { self.packed(condition).map(|it| self.code.builder.type_of(it[0]))? } else { shape.ty };
        let [mask, yes, no] = [self.packed_as(like, condition)?, self.packed_as(like, yes)?, self.packed_as(like, no)?];
        Ok(Some(self.code.each(Op::Vselect, [&mask, &yes, &no])))
    }

    pub(super) fn vector_cast(
        &mut self,
        to: crate::types::TypeId,
        word: &str,
        x: &Operand<'a>,
    ) -> Result<Option<Parts>> {
        let Some((from, to)) = self.shape(x.ty).zip(self.shape(to)).filter(|(from, to)| from.count == to.count) else {
            return Ok(None);
        };
        let (count, width) = (to.count, to.ty.lane_bits());
        let floats = [from, to].map(|it| it.ty.lane().is_float());
        let is_narrow = |it: Shape| !it.is_mask && it.ty.lane_bits() <= 32;
        // Mach has no conversions of 64-bit lanes.
        let is_ours = match (word, floats) {
            ("zext" | "sext" | "trunc" | "ptrtoint" | "inttoptr", [false, false]) => !(from.is_mask && to.is_mask),
            ("fpext" | "fptrunc", [true, true]) => from.ty != to.ty,
            ("sitofp" | "uitofp", [false, true]) => is_narrow(from),
            ("fptosi" | "fptoui", [true, false]) => is_narrow(to),
            _ => false,
        };
        if !is_ours {
            return Ok(None);
        }
        let (parts, is_arm64) = (self.packed(x)?, self.unit.target.is_arm64);
        let code = &mut self.code;
        Ok(Some(match word {
            _ if to.is_mask => {
                let raised = code.each_with(Op::Vlsl, &parts, super::index(from.ty.lane_bits() - 1));
                code.each(Op::Vgt, [&vec![Part::typed(from.ty, 0); raised.len()], &raised])
            }
            _ if from.is_mask => {
                let ones = code.resize_lanes(&parts, count, width, true);
                if word == "sext" { ones } else { code.each_with(Op::Vlsr, &ones, super::index(width - 1)) }
            }
            "fpext" => code.by_halves(Op::Vpromote, &parts, to),
            "fptrunc" => code.filling_halves(Op::Vdemote, &parts),
            "sitofp" | "uitofp" => {
                let words = code.resize_lanes(&parts, count, 32, word == "sitofp");
                let op =
                    if word == "uitofp" && from.ty == PartType::I32x4 { Op::VfloatOfUint } else { Op::VfloatOfInt };
                if width == 32 { code.each(op, [&words]) } else { code.by_halves(op, &words, to) }
            }
            "fptosi" | "fptoui" => {
                let op = if word == "fptoui" && width == 32 { Op::VuintOfFloatSat } else { Op::VintOfFloat };
                let words =
                    if from.ty == PartType::F32x4 { code.each(op, [&parts]) } else { code.filling_halves(op, &parts) };
                code.truncate(&words, count, width, is_arm64)
            }
            _ if width < from.ty.lane_bits() => code.truncate(&parts, count, width, is_arm64),
            "zext" if from.ty == PartType::I8x16 && width == 32 => {
                let wide = code.resize_lanes(&parts, count, width, false);
                code.note_small(&wide);
                wide
            }
            _ => code.resize_lanes(&parts, count, width, word == "sext"),
        }))
    }
}

impl Code<'_> {
    fn note_small(&mut self, parts: &[Part]) {
        parts.iter().for_each(|&part| self.note(part, Origin::Small));
    }

    /// A conversion that reads two lanes of 32 bits, and gives two of 64.
    fn by_halves(&mut self, op: Op, parts: &[Part], to: Shape) -> Parts {
        let convert = |at: usize| {
            let half = if at.is_multiple_of(2) {
                parts[at / 2]
            } else {
                self.same(Op::Vslide, &[parts[at / 2], 0.into(), super::index(2)])
            };
            self.op(op, to.ty, &[half])
        };
        (0..to.parts()).map(convert).collect()
    }

    /// A conversion that fills only the low half of its result.
    fn filling_halves(&mut self, op: Op, parts: &[Part]) -> Parts {
        let halves = self.each(op, [parts]);
        let (ty, wide) = (self.builder.type_of(halves[0]), self.cast_all(PartType::I64x2, &halves));
        let joined = if parts.len() == 1 { wide } else { self.by_pairs(Op::VzipLow, &wide) };
        self.cast_all(ty, &joined)
    }

    /// SSE2 narrows only with saturation, so there the bits that are to go are cleared once, and first.
    fn truncate(&mut self, parts: &[Part], count: u32, width: u32, is_arm64: bool) -> Parts {
        if is_arm64 || width != 8 || self.builder.type_of(parts[0]) == integers(16) {
            return self.resize_lanes(parts, count, width, false);
        }
        let words = self.resize_lanes(parts, count, 32, false);
        let bytes = self.each_with(Op::Vand, &words, 0xff.into());
        let halves = self.by_pairs(Op::VnarrowSat, &bytes);
        self.by_pairs(Op::VnarrowUsat, &halves)
    }
}
