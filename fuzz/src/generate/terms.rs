//! Integers whose values the generator knows, so that it can compare them right at the ends of their ranges.
//!
//! A kernel runs once for each row of a table, and a term has a value for each row. That knowledge only chooses
//! constants: the code is defined for any arguments.

use mach::eval::eval;
use mach::{Op, Type};

use super::Generator;
use super::memory::INTEGER_CHUNKS;

/// A set of rows is a `u64`.
pub(super) const ROWS: usize = 64;

pub(super) const COMPARISONS: &[Op] = {
    use Op::*;
    &[Eq, Ne, Lt, Le, Gt, Ge, Ult, Ule, Ugt, Uge]
};

/// A literal, or a register that nothing assigns again.
#[derive(Clone)]
pub(super) struct Term {
    pub name: String,
    pub ty: Type,
    pub values: [i64; ROWS],
}

pub(super) struct Comparison {
    /// As it follows `if`.
    pub text: String,
    pub holds: u64,
}

impl Term {
    pub fn literal(ty: Type, number: i64) -> Term {
        let number = ty.normalise(number);
        Term { name: format!("{number}: {ty}"), ty, values: [number; ROWS] }
    }

    pub fn compared(&self, op: Op, other: &Term) -> Comparison {
        let holds = |row: usize| eval(op, self.ty, Type::I64, [self.values[row], other.values[row], 0]) == Some(1);
        let holds = (0..ROWS).fold(0, |rows, row| rows | u64::from(holds(row)) << row);
        Comparison { text: format!("{op} {}, {}", self.name, other.name), holds }
    }
}

pub(super) fn largest(ty: Type) -> i64 {
    i64::MAX >> (64 - ty.bits())
}

/// How far a number can be shifted left without changing its sign or losing a bit.
pub(super) fn spare_bits(ty: Type, number: i64) -> i64 {
    i64::from((number ^ number >> 63).leading_zeros() + ty.bits()) - 65
}

impl Generator<'_> {
    /// Mostly a recent one, so that facts pile up on a few values.
    pub(super) fn term(&mut self) -> Term {
        if self.terms.is_empty() {
            let ty = self.choices.pick(&[Type::I32, Type::I64]);
            return self.hidden_term(ty);
        }
        let skipped = if self.choices.one_in(2) { self.terms.len().saturating_sub(3) } else { 0 };
        self.choices.pick(&self.terms[skipped..])
    }

    pub(super) fn term_of(&mut self, ty: Type) -> Term {
        let existing = self.choices.pick_any(self.terms.iter().filter(|it| it.ty == ty)).cloned();
        existing.unwrap_or_else(|| self.hidden_term(ty))
    }

    fn hidden_term(&mut self, ty: Type) -> Term {
        let number = Term::literal(ty, self.number(ty));
        self.new_term(ty, format!("opaque {}", number.name), number.values)
    }

    fn new_term(&mut self, ty: Type, computation: String, values: [i64; ROWS]) -> Term {
        let term = Term { name: self.temporary(ty, computation), ty, values };
        self.terms.push(term.clone());
        term
    }

    pub(super) fn applied(&mut self, op: Op, ty: Type, operands: &[&Term]) -> Term {
        let from = operands.last().expect("an op has operands").ty;
        let bits = |row: usize| std::array::from_fn(|at| operands.get(at).map_or(0, |it| it.values[row]));
        let values = std::array::from_fn(|row| eval(op, from, ty, bits(row)).unwrap_or_default());
        let names: Vec<&str> = operands.iter().map(|it| it.name.as_str()).collect();
        self.new_term(ty, format!("{op} {}", names.join(", ")), values)
    }

    pub(super) fn with_number(&mut self, op: Op, x: &Term, number: i64) -> Term {
        self.applied(op, x.ty, &[x, &Term::literal(x.ty, number)])
    }

    /// The values that the term has here.
    pub(super) fn values_of(&self, x: &Term) -> impl Iterator<Item = i64> + Clone + use<> {
        let (rows, values) = (self.rows, x.values);
        (0..ROWS).filter(move |row| rows >> row & 1 == 1).map(move |row| values[row])
    }

    /// A value that the term has here: mostly its least or its greatest, signed or not.
    pub(super) fn extreme(&mut self, x: &Term) -> i64 {
        let values = self.values_of(x);
        let chosen = match self.choices.below(8) {
            0 | 1 => values.min(),
            2 | 3 => values.max(),
            4 => values.min_by_key(|&it| it as u64),
            5 => values.max_by_key(|&it| it as u64),
            _ => self.choices.pick_any(values),
        };
        chosen.unwrap_or(0)
    }

    /// A literal at such a value, or beside it.
    pub(super) fn edge(&mut self, x: &Term) -> Term {
        Term::literal(x.ty, self.extreme(x).wrapping_add(self.choices.pick(&[0, 0, 0, 0, 1, -1])))
    }

    /// Something computed from `x` by an op whose range an optimiser may follow.
    pub(super) fn derived(&mut self, x: &Term) -> Term {
        use Op::*;
        let (ty, extreme, beyond) = (x.ty, self.extreme(x), self.choices.below(2) as i64);
        match self.choices.below(18) {
            0..3 => {
                let (op, step) = (self.choices.pick(&[Add, Sub]), self.choices.pick(&[1, 1, 1, 2, 3, -1, -2]));
                self.with_number(op, x, step)
            }
            // The sum just wraps, or just does not.
            3 => {
                let sum = self.choices.pick(&[largest(ty), -1]).wrapping_add(beyond);
                self.with_number(Add, x, sum.wrapping_sub(extreme))
            }
            4 | 5 => {
                let (op, y) = (self.choices.pick(&[Add, Add, Sub, And, And, Or, Xor, Mul, Lsl, Lsr]), self.term_of(ty));
                self.applied(op, ty, &[x, &y])
            }
            6 | 7 => {
                let masks = [1, 3, 4, 7, 0xff, 1 << 30, largest(ty), -2, extreme, self.number(ty)];
                let (op, mask) = (self.choices.pick(&[And, And, And, And, Or, Xor, Mul]), self.choices.pick(&masks));
                self.with_number(op, x, mask)
            }
            shape @ 8..11 => {
                let (bits, any) = (i64::from(ty.bits()), self.choices.below(64) as i64);
                let spare = spare_bits(ty, extreme);
                let count = self.choices.pick(&[1, 1, 2, bits - 1, bits + 1, any, spare + beyond, spare + beyond]);
                let back = self.choices.pick(&[Asr, Asr, Lsr]);
                let op = if shape == 8 { Lsl } else { self.choices.pick(&[Lsl, Lsr, Asr]) };
                let shifted = self.with_number(op, x, count);
                let count = self.choices.usually(count, &[count + 1, count - 1]);
                if shape == 8 { self.with_number(back, &shifted, count) } else { shifted }
            }
            11 => {
                let (op, y) = (self.choices.pick(&[Umod, Umod, Umod, Mod, Udiv, Div]), self.term_of(ty));
                let divisor = if self.choices.one_in(2) {
                    let mask = self.choices.pick(&[3, 0xff, largest(ty)]);
                    let natural = self.with_number(And, &y, mask);
                    self.with_number(Add, &natural, 1)
                } else {
                    let near = Some(ty.normalise(extreme.wrapping_add(beyond))).filter(|&it| it != 0);
                    Term::literal(ty, self.choices.pick(&[3, 5, -3, near.unwrap_or(7)]))
                };
                self.applied(op, ty, &[x, &divisor])
            }
            12..15 if ty == Type::I64 => self.applied(Trunc, Type::I32, &[x]),
            12..15 => {
                let op = self.choices.pick(&[Sext, Zext]);
                self.applied(op, Type::I64, &[x])
            }
            15 => {
                let op = self.choices.pick(&[Sext8, Sext16, Clz, Ctz, Popcount, Neg, Not, Bswap16]);
                self.applied(op, ty, &[x])
            }
            16 => self.reloaded(x),
            _ => {
                let (op, y, z) = (self.choices.pick(COMPARISONS), self.edge(x), self.term_of(ty));
                let holds = self.applied(op, ty, &[x, &y]);
                if self.choices.one_in(2) { holds } else { self.applied(Select, ty, &[&holds, x, &z]) }
            }
        }
    }

    /// A load's chunk bounds its value.
    fn reloaded(&mut self, x: &Term) -> Term {
        let chunk = self.choices.pick_any(INTEGER_CHUNKS.iter().copied().filter(|it| it.suits(x.ty)));
        let chunk = chunk.expect("some chunk suits it");
        let ty = self.choices.pick_any([Type::I32, Type::I64].into_iter().filter(|&ty| chunk.suits(ty)));
        let (ty, spare) = (ty.expect("its own type does"), 64 - 8 * chunk.bytes());
        let extended =
            |it: i64| if chunk.is_signed() { it << spare >> spare } else { ((it as u64) << spare >> spare) as i64 };
        emit!(self, "store.{chunk} [@memory + 8], {}", x.name);
        self.new_term(ty, format!("load.{chunk} [@memory + 8]"), x.values.map(|it| ty.normalise(extended(it))))
    }

    /// A term that is zero in some rows.
    pub(super) fn sometimes_zero(&mut self) -> Term {
        let x = self.term();
        match self.choices.below(3) {
            0 => self.with_number(Op::And, &x, 3),
            1 if x.values.contains(&0) => x,
            _ => {
                let extreme = self.extreme(&x);
                self.with_number(Op::Sub, &x, extreme)
            }
        }
    }
}
