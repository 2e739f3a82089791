//! Trees of pure ops. The ops and their types come from the op table.

use std::sync::LazyLock;

use mach::{Group, Op, Syntax, Type};

use super::{Generator, Kind, NUMBERS, Variable};

/// An op, and the type that its operands share.
type Form = (Op, Type);

/// The ops that most patterns of the rules are made of.
const COMMON: &[Op] = {
    use Op::*;
    &[Add, Sub, Mul, And, Or, Xor, Lsl, Lsr, Asr, Neg, Not, Sext, Zext, Trunc, Select, Addf, Subf, MulfContract, Negf]
};

fn forms(wanted: impl Fn(Form) -> bool) -> Vec<Form> {
    let ops = Op::ALL.iter().filter(|op| op.is_pure() && !op.is_vector() && !matches!(op, Op::Const | Op::Symbol));
    let is_possible = |&(op, shared): &Form| {
        let mut groups = op.operands().iter();
        groups.clone().all(|group| NUMBERS.iter().any(|&ty| group.admits(ty, shared)))
            && (shared == Type::I64 || groups.any(|group| group.is_shared()))
    };
    ops.flat_map(|&op| NUMBERS.map(|shared| (op, shared))).filter(is_possible).filter(|&form| wanted(form)).collect()
}

static TESTS: LazyLock<Vec<Form>> = LazyLock::new(|| forms(|(op, _)| op.syntax() == Syntax::Test));

/// For each of `NUMBERS`: the forms other than tests that give it, and the common ones among those.
static GIVING: LazyLock<[[Vec<Form>; 2]; 4]> = LazyLock::new(|| {
    NUMBERS.map(|ty| {
        let gives =
            |(op, shared): Form| op.syntax() == Syntax::Plain && op.result().is_some_and(|it| it.admits(ty, shared));
        [forms(gives), forms(|form| gives(form) && COMMON.contains(&form.0))]
    })
});

impl Generator<'_> {
    /// An operand, after the instructions that compute it.
    pub(super) fn expression(&mut self, kind: Kind, depth: usize) -> String {
        let Kind::Number(ty) = kind else { return self.root(kind, depth) };
        let name = if depth == 0 || self.choices.one_in(6) {
            self.leaf(ty)
        } else if !ty.is_vector() && self.choices.one_in(5) {
            self.idiom(ty)
        } else {
            let computation = self.computation(ty, depth);
            self.remembered(ty, computation)
        };
        self.recent.push(Variable { name: name.clone(), kind });
        name
    }

    fn leaf(&mut self, ty: Type) -> String {
        let kind = Kind::Number(ty);
        let existing = match self.choices.below(13) {
            again @ 10.. => {
                let earlier = self.computed.iter().rev().filter(|it| it.1 == ty).take(8);
                let earlier = self.choices.pick_any(earlier).cloned();
                earlier.map(|(name, _, computation)| if again == 10 { name } else { self.temporary(ty, computation) })
            }
            0 => Some(self.literal(ty)),
            1 => None,
            2..5 => self.choices.pick_any(self.recent.iter().filter(|it| it.kind == kind)).map(|it| it.name.clone()),
            _ => self.variable(kind),
        };
        existing.unwrap_or_else(|| self.input(ty))
    }

    /// What follows the `=` of an instruction that gives `ty`.
    pub(super) fn computation(&mut self, ty: Type, depth: usize) -> String {
        if ty.is_vector() {
            return self.vector_computation(ty, depth);
        }
        if !ty.is_float() && self.choices.one_in(8) {
            return self.test(depth);
        }
        let giving = &GIVING[NUMBERS.iter().position(|&it| it == ty).expect("a type of numbers")];
        let forms = &giving[self.choices.below(2)];
        let form = self.choices.pick(forms);
        self.apply(form, ty, depth)
    }

    /// A test with its operands, as it follows `if`.
    pub(super) fn test(&mut self, depth: usize) -> String {
        if self.choices.one_in(16) {
            return format!("true {}", self.choices.below(2));
        }
        if depth > 0 && self.choices.one_in(8) {
            let (test, ty) = (self.choices.pick(&["true", "false", "odd"]), self.choices.pick(&[Type::I32, Type::I64]));
            return format!("{test} {}", self.idiom(ty));
        }
        let mut form = self.choices.pick(&TESTS);
        if form.1.is_float() && self.choices.one_in(2) {
            form.0 = self.choices.pick(&[Op::Eq, Op::Ne, Op::Lt, Op::Ge, Op::True, Op::False]);
            form.1 = self.choices.pick(&[Type::I32, Type::I64]);
        }
        self.apply(form, Type::I64, depth)
    }

    fn apply(&mut self, (op, shared): Form, result: Type, depth: usize) -> String {
        let mut operands = Vec::new();
        for (index, &group) in op.operands().iter().enumerate() {
            let ty = self.choices.pick_any(NUMBERS.into_iter().filter(|&ty| group.admits(ty, shared)));
            let ty = ty.expect("the form is possible");
            let operand = match self.choices.below(8) {
                0..4 if group == Group::OtherInt => {
                    let test = self.test(depth.saturating_sub(1));
                    self.remembered(ty, test)
                }
                0 if index == 1 && op.syntax() == Syntax::Test => format!("0: {ty}"),
                0..4 if index == 1 && !ty.is_float() => {
                    let name = self.literal(ty);
                    self.recent.push(Variable { name: name.clone(), kind: Kind::Number(ty) });
                    name
                }
                _ => self.expression(Kind::Number(ty), depth.saturating_sub(1)),
            };
            operands.push(self.made_safe(op, index, ty, result, operand));
        }
        format!("{op} {}", operands.join(", "))
    }

    /// Keeps an operand from values for which the result is undefined or the target's choice.
    fn made_safe(&mut self, op: Op, index: usize, ty: Type, result: Type, operand: String) -> String {
        match (op, index) {
            (Op::Div | Op::Mod | Op::Udiv | Op::Umod, 1) if operand.starts_with(['%', '0']) => {
                self.temporary(ty, format!("select {operand}, {operand}, -1"))
            }
            (Op::BitsOfFloat, 0) | (Op::Copysignf, 1) => self.without_nan(ty, &operand),
            (Op::IntOfFloat | Op::UintOfFloat, _) => {
                let size = self.temporary(ty, format!("absf {operand}"));
                let (value, bits) =
                    if op == Op::IntOfFloat { (&operand, result.bits() - 1) } else { (&size, result.bits()) };
                let fits = self.temporary(Type::I32, format!("flt {size}, {}.0", 1u128 << bits));
                self.temporary(ty, format!("select {fits}, {value}, 2.5"))
            }
            _ => operand,
        }
    }

    pub(super) fn without_nan(&mut self, ty: Type, value: &str) -> String {
        let is_number = self.temporary(Type::I32, format!("feq {value}, {value}"));
        self.temporary(ty, format!("select {is_number}, {value}, 1.25"))
    }

    /// An integer from 0 to `mask`.
    pub(super) fn masked(&mut self, ty: Type, mask: i64) -> String {
        let depth = self.choices.below(2);
        let value = self.expression(Kind::Number(ty), depth);
        self.temporary(ty, format!("and {value}, {mask}"))
    }

    pub(super) fn assignment(&mut self) {
        let (kind, depth) = (self.kind(), 1 + self.choices.below(3));
        match (kind, self.variable(kind)) {
            (Kind::Number(ty), Some(name)) if self.choices.one_in(3) => {
                let computation = self.computation(ty, depth);
                emit!(self, "{name} = {computation}");
            }
            _ => {
                let value = self.expression(kind, depth);
                self.keep(kind, &value);
            }
        }
    }

    /// Rotates the values of some variables, which in a loop makes a cycle of moves.
    pub(super) fn rotation(&mut self) {
        let kind = self.kind();
        let names: Vec<String> = (0..2 + self.choices.below(4)).filter_map(|_| self.variable(kind)).collect();
        let (Some(first), Some(last)) = (names.first(), names.last()) else { return };
        let saved = self.temporary(kind.ty(), format!("move {first}"));
        names.windows(2).for_each(|pair| emit!(self, "{} = move {}", pair[0], pair[1]));
        emit!(self, "{last} = move {saved}");
    }

    /// A reciprocal that is not exact goes wrong first beside the largest multiple of its divisor.
    pub(super) fn division_near_limit(&mut self) {
        let (ty, op) = (self.choices.pick(&[Type::I32, Type::I64]), self.choices.pick(&["div", "mod", "udiv", "umod"]));
        let largest = u64::MAX >> (64 - ty.bits()) >> u32::from(!op.starts_with('u'));
        let divisor = if self.choices.one_in(2) { self.choices.below(1000) as i64 } else { self.number(ty) };
        let divisor = (divisor as u64 & largest).max(2);
        let near = (largest - largest % divisor - self.choices.below(2) as u64) as i64;
        let [dividend, divisor] =
            [near, divisor as i64].map(|it| ty.normalise(if self.choices.one_in(5) { it.wrapping_neg() } else { it }));
        let hidden = self.temporary(ty, format!("opaque {dividend}: {ty}"));
        let result = self.temporary(ty, format!("{op} {hidden}, {divisor}"));
        self.observe(Kind::Number(ty), &result);
    }

    pub(super) fn bound_check(&mut self) {
        let (ty, mask) = (self.choices.pick(&[Type::I32, Type::I64]), self.choices.pick(&[7, 4095, 0xffff]));
        let index = if self.choices.one_in(3) { format!("{mask}: {ty}") } else { self.masked(ty, mask) };
        // A check that fails in C code ends the program.
        let may_fail = match self.is_managed() {
            true => self.tries > 0 || self.current > 0 && self.choices.one_in(3),
            false => !self.is_kernel() && self.choices.one_in(10),
        };
        if may_fail && !self.is_managed() {
            self.publish_hash();
        }
        let least = if may_fail { mask / 2 + 1 } else { mask + 1 };
        let bound = match self.choices.below(3) {
            0 => format!("{least}: {ty}"),
            shape => {
                let (value, shift) = (self.expression(Kind::Number(ty), 0), 10 * (shape - 1));
                let large = self.temporary(ty, format!("or {value}, {}", least << shift));
                self.temporary(ty, format!("lsr {large}, {shift}"))
            }
        };
        emit!(self, "checkbound {bound}, {index}{}", self.location());
    }
}
