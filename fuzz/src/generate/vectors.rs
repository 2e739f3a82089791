//! Vectors. None ever holds a computed NaN, so the bits of each may be seen as any type.

use mach::{Op, Type};

use super::memory::place;
use super::{Generator, I32, I64, Kind, NUMBERS};

pub(super) const VECTORS: [Type; 6] = [Type::I8x16, Type::I16x8, Type::I32x4, Type::I64x2, Type::F32x4, Type::F64x2];

/// Each op that gives a type, with the type that its operands share.
fn forms(result: Type) -> impl Iterator<Item = (Op, Type)> + Clone {
    let ops = Op::ALL.iter().filter(|op| op.is_vector()).flat_map(|&op| VECTORS.map(|shared| (op, shared)));
    ops.filter(move |&(op, shared)| {
        let is_possible = |group: &mach::Group| VECTORS.iter().chain(&NUMBERS).any(|&ty| group.admits(ty, shared));
        op.result().is_some_and(|it| it.admits(result, shared))
            && op.operands().iter().all(is_possible)
            && (shared == Type::I8x16 || op.operands().iter().chain(&op.result()).any(|it| it.is_shared()))
    })
}

impl Generator<'_> {
    pub(super) fn vector_literal(&mut self, ty: Type) -> String {
        let bits = self.number(ty.lane());
        format!("bits {:#x}: {ty}", ty.uniform(bits) as u64 >> (64 - ty.lane_bits()))
    }

    pub(super) fn vector_input(&mut self, ty: Type) -> String {
        if self.choices.one_in(3) {
            let (base, offset) = self.address(1);
            return self.temporary(ty, format!("load.v128 {}", place(&base, offset)));
        }
        let offset = 4 * self.choices.below(5);
        self.temporary(ty, format!("load.v128 [@{}s + {offset}]", ty.lane()))
    }

    /// What follows the `=` of an instruction that gives a vector, or a scalar from one.
    pub(super) fn vector_computation(&mut self, ty: Type, depth: usize) -> String {
        if ty.is_vector() && self.choices.one_in(12) {
            let test = self.test(0);
            let holds = self.temporary(Type::I32, test);
            let [x, y] = [0; 2].map(|_| self.expression(Kind::Number(ty), depth - 1));
            return format!("select {holds}, {x}, {y}");
        }
        let (op, shared) = self.choices.pick_any(forms(ty)).expect("some op gives each type");
        let operands: Vec<String> =
            (0..op.operands().len()).map(|at| self.vector_operand(op, at, shared, depth)).collect();
        let computation = format!("{op} {}", operands.join(", "));
        if !(ty.is_vector() && ty.lane().is_float()) {
            return computation;
        }
        let result = self.temporary(ty, computation);
        let numbers = self.temporary(mach::Group::Mask.default_type(ty), format!("veq {result}, {result}"));
        format!("vselect {numbers}, {result}, 1.25")
    }

    fn vector_operand(&mut self, op: Op, index: usize, shared: Type, depth: usize) -> String {
        if op.literal_operand() == Some(index) {
            let digits = if op == Op::Vpermute { shared.lanes() } else { 1 };
            let mut digit = |at| (self.choices.below(shared.lanes() as usize) as u64) << (4 * at);
            return format!("{:#x}", (0..digits).map(&mut digit).sum::<u64>());
        }
        let ty = op.operands()[index].default_type(shared);
        let value = match self.choices.below(6) {
            0 | 1 if !ty.is_vector() => self.literal(ty),
            _ => self.expression(Kind::Number(ty), depth - 1),
        };
        if ty.is_float() {
            return self.without_nan(ty, &value);
        }
        if op != Op::VintOfFloat {
            return value;
        }
        let size = self.temporary(ty, format!("vabs {value}"));
        let fits = self.temporary(mach::Group::Mask.default_type(ty), format!("vgt 2147483648.0, {size}"));
        self.temporary(ty, format!("vselect {fits}, {value}, 2.5"))
    }

    pub(super) fn observe_vector(&mut self, value: &str) {
        let halves = self.temporary(Type::I64x2, format!("vcast {value}"));
        for index in 0..2 {
            let half = self.temporary(Type::I64, format!("vextract {halves}, {index}"));
            self.observe(I64, &half);
        }
    }

    pub(super) fn vector_statement(&mut self) {
        let ty = self.choices.pick(&VECTORS);
        match self.choices.below(8 + 4 * usize::from(self.has_extended)) {
            8.. => self.extended_arithmetic(),
            5..8 => {
                for ty in [ty, self.choices.pick(&VECTORS[4..]), self.choices.pick(&VECTORS)] {
                    let computation = self.vector_computation(ty, 1);
                    let value = self.temporary(ty, computation);
                    self.keep(Kind::Number(ty), &value);
                }
            }
            0 => {
                let (ty, depth) = (self.choices.pick(&NUMBERS), 1 + self.choices.below(2));
                let computation = self.vector_computation(ty, depth);
                let value = self.temporary(ty, computation);
                self.keep(Kind::Number(ty), &value);
            }
            1 => {
                let ((base, offset), count) = (self.address(1), 1 + self.choices.below(2));
                let values: Vec<String> = (0..count).map(|_| self.expression(Kind::Number(ty), 1)).collect();
                for (value, at) in values.iter().zip([offset, offset + 16]) {
                    emit!(self, "store.v128 {}, {value}", place(&base, at));
                }
            }
            2 => self.through_slot(ty),
            3 => self.widened_arithmetic(),
            _ => {
                let value = self.expression(Kind::Number(Type::I32x4), 1);
                let any = self.temporary(Type::I32, format!("vany {value}"));
                emit!(self, "if {} {any} {{ %hash = add %hash, 5 }}", self.choices.pick(&["true", "false"]));
                self.observe(I32, &any);
            }
        }
    }

    /// Stores and loads of vectors and of lanes that overlap, in a slot that may be promoted.
    fn through_slot(&mut self, ty: Type) {
        let slot = self.temporary(Type::I64, "slot 32, 16");
        emit!(self, "copy {slot}, @memory, 32");
        for _ in 0..1 + self.choices.below(4) {
            let scalar = self.choices.pick(&[
                ("u8", Type::I32),
                ("i16", Type::I64),
                ("i32", Type::I32),
                ("i64", Type::I64),
                ("f32", Type::F32),
                ("f64", Type::F64),
            ]);
            let (chunk, ty) = if self.choices.one_in(2) { scalar } else { ("v128", ty) };
            let offset = self.choices.pick(&[0, 0, 0, 16, 16, 8, 4, 5]);
            if self.choices.one_in(2) && !ty.is_float() {
                let value = self.expression(Kind::Number(ty), 0);
                emit!(self, "store.{chunk} [{slot} + {offset}], {value}");
            } else {
                let value = self.temporary(ty, format!("load.{chunk} [{slot} + {offset}]"));
                self.observe(Kind::Number(ty), &value);
            }
        }
    }

    /// With magnitudes from 1 to 10^300, four steps give no NaN.
    fn extended_arithmetic(&mut self) {
        let [x, y, z] = [0; 3].map(|_| {
            let value = self.expression(Kind::Number(Type::F64), 0);
            let size = self.temporary(Type::F64, format!("absf {value}"));
            let [large, small] = [("fge", 1.0), ("fle", 1e300)]
                .map(|(op, end)| self.temporary(Type::I32, format!("{op} {size}, {end:?}")));
            let is_within = self.temporary(Type::I32, format!("and {large}, {small}"));
            let tame = self.temporary(Type::F64, format!("select {is_within}, {value}, -3.3"));
            self.temporary(Type::I64x2, format!("f80.offloat {tame}"))
        });
        let mut ops = ["add", "mul", "sub", "div"];
        ops.rotate_left(self.choices.below(4));
        for (op, other) in ops.into_iter().zip([&y, &z, &z, &y]) {
            emit!(self, "{x} = f80.{op} {x}, {other}");
        }
        emit!(self, "f80.push {x}; f80.push {y}; {z} = f80.pop; {y} = f80.pop");
        let (order, ty) =
            (self.temporary(Type::I32, format!("f80.compare {y}, {z}")), self.choices.pick(&[Type::F32, Type::F64]));
        let narrow = self.temporary(ty, format!("f80.tofloat {y}"));
        self.observe(I32, &order);
        self.observe(Kind::Number(ty), &narrow);
        self.observe_vector(&y);
    }

    /// The patterns that instructions with operands of two widths cover.
    fn widened_arithmetic(&mut self) {
        let (narrow, wide) = self.choices.pick(&[0, 1, 2].map(|index| (VECTORS[index], VECTORS[index + 1])));
        let ops = ["vsext.low", "vsext.high", "vzext.low", "vzext.high"];
        let usual = self.choices.pick(&ops);
        let [x, y] = [0; 2].map(|_| {
            let (op, value) = (self.choices.usually(usual, &ops), self.expression(Kind::Number(narrow), 0));
            self.temporary(wide, format!("{op} {value}"))
        });
        let (op, sum) = (self.choices.pick(&["vmul", "vmul", "vadd", "vsub"]), self.expression(Kind::Number(wide), 0));
        let combined = self.temporary(wide, format!("{op} {x}, {y}"));
        let last = self.choices.pick(&["vadd", "vxor"]);
        let result = self.temporary(wide, format!("{last} {sum}, {combined}"));
        self.keep(Kind::Number(wide), &result);
    }
}
