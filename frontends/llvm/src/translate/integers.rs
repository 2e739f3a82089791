//! Arithmetic on integers of any width.
//!
//! One of up to 32 bits is an `i32`. A wider one is an `i64` for each 64 bits, its *limbs*, from the lowest. The bits
//! above its width are always zeros.

use mach::{Op, Operand, Type};
use smallvec::smallvec;

use super::code::{Code, Parts, part_type, word};
use crate::types::Scalar;

#[derive(Clone)]
pub(super) struct Int {
    pub bits: u32,
    pub limbs: Parts,
}

impl Int {
    pub fn new(bits: u32, limbs: &[Operand]) -> Self {
        Self { bits, limbs: limbs.into() }
    }

    /// From words, the lowest first. Any that are missing are zeros.
    pub fn of_words(bits: u32, words: impl IntoIterator<Item = u64>) -> Self {
        let (ty, count) = (part_type(Scalar::Int(bits)), bits.div_ceil(64));
        let mask = |index| if index + 1 == count { u64::MAX >> (bits.wrapping_neg() % 64) } else { u64::MAX };
        let words = (0..count).zip(words.into_iter().chain(std::iter::repeat(0)));
        Self { bits, limbs: words.map(|(index, word)| Operand::typed(ty, (word & mask(index)) as i64)).collect() }
    }

    pub fn constant(bits: u32, number: i64) -> Self {
        Self::of_words(bits, [number as u64].into_iter().chain(std::iter::repeat((number >> 63) as u64)))
    }

    pub fn ty(&self) -> Type {
        part_type(Scalar::Int(self.bits))
    }

    /// The bits of its top limb that lie above its width.
    pub fn spare_bits(&self) -> u32 {
        self.bits.wrapping_neg() % self.ty().bits()
    }
}

impl Code<'_> {
    /// The integer with the low bits of some limbs.
    pub fn wrap(&mut self, bits: u32, limbs: Parts) -> Int {
        let mut int = Int { bits, limbs };
        let (ty, spare, top) = (int.ty(), int.spare_bits(), int.limbs.len() - 1);
        if spare > 0 {
            let mask = Operand::typed(ty, (u64::MAX >> (64 - ty.bits() + spare)) as i64);
            int.limbs[top] = self.same(Op::And, &[int.limbs[top], mask]);
        }
        int
    }

    /// The limbs, with the sign in the bits above the width.
    pub fn signed_limbs(&mut self, x: &Int) -> Parts {
        let (mut limbs, spare, top) = (x.limbs.clone(), x.spare_bits(), x.limbs.len() - 1);
        limbs[top] = match x.ty().bits() - spare {
            _ if spare == 0 => limbs[top],
            8 => self.same(Op::Sext8, &[limbs[top]]),
            16 => self.same(Op::Sext16, &[limbs[top]]),
            _ => {
                let raised = self.same(Op::Lsl, &[limbs[top], i64::from(spare).into()]);
                self.same(Op::Asr, &[raised, i64::from(spare).into()])
            }
        };
        limbs
    }

    fn limbs(&mut self, x: &Int, is_signed: bool) -> Parts {
        if is_signed { self.signed_limbs(x) } else { x.limbs.clone() }
    }

    /// What lies above limbs that are extended to their top.
    fn fill(&mut self, limbs: &[Operand], is_signed: bool) -> Operand {
        if is_signed { self.same(Op::Asr, &[limbs[limbs.len() - 1], word(63)]) } else { word(0) }
    }

    /// Extends or truncates.
    pub fn resize(&mut self, x: &Int, bits: u32, is_signed: bool) -> Int {
        let (is_signed, count) = (is_signed && bits > x.bits, bits.div_ceil(64) as usize);
        let mut limbs = self.limbs(x, is_signed);
        match (x.bits, bits) {
            (32, 33..)
                if is_signed
                    && let Some(&(op, start, added)) = limbs[0].reg().and_then(|it| self.exact_sums.get(&it)) =>
            {
                let start = self.op(Op::Sext, Type::I64, &[start]);
                limbs[0] = self.same(op, &[start, word(added)]);
            }
            (..=32, 33..) => limbs[0] = self.op(if is_signed { Op::Sext } else { Op::Zext }, Type::I64, &limbs),
            (33.., ..=32) => limbs[0] = self.op(Op::Trunc, Type::I32, &limbs[..1]),
            _ => {}
        }
        let fill = self.fill(&limbs, is_signed && count > limbs.len());
        limbs.resize(count, fill);
        if is_signed || bits < x.bits { self.wrap(bits, limbs) } else { Int { bits, limbs } }
    }

    /// `add nsw` or `sub nsw`. Mach's sums wrap, so it cannot know that `a[i + 1]` lies next to `a[i]`. To tell it, such
    /// a sum with a literal is widened by widening its operands.
    pub fn without_overflow(&mut self, op: Op, x: &Int, y: &Int, literal: Option<u64>) -> Int {
        let sum = self.ring(op, x, y);
        if let (32, Some(reg), Some(added)) = (x.bits, sum.limbs[0].reg(), literal) {
            self.exact_sums.insert(reg, (op, x.limbs[0], (added as i32).into()));
        }
        sum
    }

    /// `and`, `or` or `xor`.
    pub fn bitwise(&mut self, op: Op, x: &Int, y: &Int) -> Int {
        Int { bits: x.bits, limbs: x.limbs.iter().zip(&y.limbs).map(|(&x, &y)| self.same(op, &[x, y])).collect() }
    }

    pub fn choose(&mut self, condition: Operand, yes: &Int, no: &Int) -> Int {
        Int { bits: yes.bits, limbs: self.select(condition, &yes.limbs, &no.limbs) }
    }

    /// `add` or `sub` of two words, and whether that carries or borrows.
    fn with_carry(&mut self, op: Op, x: Operand, y: Operand) -> (Operand, Operand) {
        let result = self.same(op, &[x, y]);
        (result, self.op(Op::Ult, Type::I64, &if op == Op::Add { [result, x] } else { [x, y] }))
    }

    /// `add` or `sub`.
    pub fn sum(&mut self, op: Op, x: &Int, y: &Int) -> Int {
        let (mut limbs, mut carry, top) = (Parts::new(), None, x.limbs.len() - 1);
        for (&x, &y) in x.limbs[..top].iter().zip(&y.limbs) {
            let (mut limb, mut out) = self.with_carry(op, x, y);
            if let Some(carry) = carry {
                let (with_carry, again) = self.with_carry(op, limb, carry);
                (limb, out) = (with_carry, self.same(Op::Or, &[out, again]));
            }
            limbs.push(limb);
            carry = Some(out);
        }
        let last = self.same(op, &[x.limbs[top], y.limbs[top]]);
        limbs.push(carry.map_or(last, |carry| self.same(op, &[last, carry])));
        self.wrap(x.bits, limbs)
    }

    /// The negation if a condition holds.
    pub fn negate_if(&mut self, condition: Operand, x: &Int) -> Int {
        let negated = self.sum(Op::Sub, &Int::constant(x.bits, 0), x);
        self.choose(condition, &negated, x)
    }

    pub fn is_negative(&mut self, x: &Int) -> Operand {
        let top = self.signed_limbs(x)[x.limbs.len() - 1];
        self.test(Op::Lt, top, 0.into())
    }

    /// Long multiplication, with a row for each limb of `x`.
    pub fn multiply(&mut self, x: &Int, y: &Int) -> Int {
        let (count, mut total) = (x.limbs.len(), None::<Int>);
        for (row, &factor) in x.limbs.iter().enumerate() {
            for (op, first) in [(Op::Mul, row), (Op::Umulh, row + 1)].into_iter().filter(|it| it.1 < count) {
                let mut limbs: Parts = smallvec![word(0); first];
                limbs.extend(y.limbs[..count - first].iter().map(|&limb| self.same(op, &[factor, limb])));
                let addend = Int { bits: x.bits, limbs };
                total = Some(match total {
                    Some(total) => self.sum(Op::Add, &total, &addend),
                    None => addend,
                });
            }
        }
        let total = total.expect("an integer has a limb");
        if count == 1 { self.wrap(x.bits, total.limbs) } else { total }
    }

    /// `div`, `mod`, `udiv` or `umod`.
    pub fn divide(&mut self, op: Op, x: &Int, y: &Int) -> Int {
        let (is_signed, is_quotient) = (matches!(op, Op::Div | Op::Mod), matches!(op, Op::Div | Op::Udiv));
        if x.bits <= 128 {
            let operands = [self.limbs(x, is_signed), self.limbs(y, is_signed)];
            let name = [["__umodti3", "__udivti3"], ["__modti3", "__divti3"]][usize::from(is_signed)];
            let limbs = match operands.concat()[..] {
                [x, y] => smallvec![self.same(op, &[x, y])],
                ref words => self.call_library(name[usize::from(is_quotient)], words, &[Type::I64; 2]),
            };
            return if is_signed { self.wrap(x.bits, limbs) } else { Int { bits: x.bits, limbs } };
        }
        if !is_signed {
            return self.long_division(x, y, is_quotient);
        }
        let signs = [self.is_negative(x), self.is_negative(y)];
        let (x, y) = (self.negate_if(signs[0], x), self.negate_if(signs[1], y));
        let magnitude = self.long_division(&x, &y, is_quotient);
        let sign = if is_quotient { self.same(Op::Xor, &signs) } else { signs[0] };
        self.negate_if(sign, &magnitude)
    }

    /// `sdiv exact`, as a difference of pointers has. With no remainder, a shift divides by a power of two, and a product
    /// with the inverse modulo 2⁶⁴ by an odd number.
    pub fn without_remainder(&mut self, x: &Int, y: &Int, literal: Option<u64>) -> Int {
        let Some(divisor) = literal.filter(|&it| x.bits <= 64 && (1..1 << (x.bits - 1)).contains(&it)) else {
            return self.divide(Op::Div, x, y);
        };
        let (shifted, odd) = (self.shift_by(Op::Asr, x, divisor.trailing_zeros()), divisor >> divisor.trailing_zeros());
        // Newton's method: an odd number is its own inverse in three bits, and each step doubles those.
        let inverse = (0..5).fold(odd, |it, _| it.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(it))));
        if odd == 1 { shifted } else { self.multiply(&shifted, &Int::of_words(x.bits, [inverse])) }
    }

    /// A loop that finds one bit of the quotient in each round. The dividend is shifted out as the quotient is shifted in.
    fn long_division(&mut self, x: &Int, y: &Int, is_quotient: bool) -> Int {
        let (bits, wider, again) = (x.bits, x.bits + 1, self.builder.label());
        let divisor = self.resize(y, wider, false);
        let quotient = Int { bits, limbs: self.copy(&x.limbs) };
        let remainder = Int { bits: wider, limbs: self.copy(&Int::constant(wider, 0).limbs) };
        let left = self.copy(&[word(bits.into())]);
        self.builder.place(again);
        let next_bit = self.is_negative(&quotient);
        let grown = self.shift_in(&remainder, next_bit);
        let (fits, reduced) = (self.compare(Op::Uge, &grown, &divisor), self.sum(Op::Sub, &grown, &divisor));
        let (kept, shifted) = (self.choose(fits, &reduced, &grown), self.shift_in(&quotient, fits));
        self.set(&remainder.limbs, &kept.limbs);
        self.set(&quotient.limbs, &shifted.limbs);
        let fewer = self.offset(left[0], -1);
        self.set(&left, &[fewer]);
        self.builder.begin_if(Op::True, &left);
        self.builder.jump(again);
        self.builder.end();
        if is_quotient { quotient } else { self.resize(&remainder, bits, false) }
    }

    fn shift_in(&mut self, x: &Int, bit: Operand) -> Int {
        let (doubled, bit) = (self.shift_by(Op::Lsl, x, 1), self.resize(&Int::new(1, &[bit]), x.bits, false));
        self.bitwise(Op::Or, &doubled, &bit)
    }

    /// One of Mach's comparisons of integers. It gives an `i32`.
    pub fn compare(&mut self, op: Op, x: &Int, y: &Int) -> Operand {
        let unsigned = match op {
            Op::Lt => Op::Ult,
            Op::Le => Op::Ule,
            Op::Gt => Op::Ugt,
            Op::Ge => Op::Uge,
            _ => op,
        };
        let (x, y) = (self.limbs(x, unsigned != op), self.limbs(y, unsigned != op));
        let op_for = |index: usize| if index + 1 == x.len() { op } else { unsigned };
        // The highest limb that differs decides.
        (1..x.len()).fold(self.test(op_for(0), x[0], y[0]), |lower, index| {
            let (is_same, own) = (self.test(Op::Eq, x[index], y[index]), self.test(op_for(index), x[index], y[index]));
            self.same(Op::Select, &[is_same, lower, own])
        })
    }

    /// `lsl`, `lsr` or `asr`, by a count below the width.
    pub fn shift_by(&mut self, op: Op, x: &Int, count: u32) -> Int {
        let limbs = self.limbs(x, op == Op::Asr);
        let fill = self.fill(&limbs, op == Op::Asr && limbs.len() > 1);
        let mut limbs = moved(op, &limbs, count as usize / 64, fill);
        if !count.is_multiple_of(64) {
            limbs = self.shift_within_limbs(op, &limbs, Operand::typed(x.ty(), (count % 64).into()));
        }
        self.shifted(op, x.bits, limbs)
    }

    /// The same, by a count that is an integer of the same width.
    pub fn shift(&mut self, op: Op, x: &Int, count: &Int) -> Int {
        let (mut limbs, count) = (self.limbs(x, op == Op::Asr), count.limbs[0]);
        let fill = self.fill(&limbs, op == Op::Asr && limbs.len() > 1);
        // A barrel shifter: each bit of the count, from 64 up, moves whole limbs.
        for by in (0..).map(|power| 1usize << power).take_while(|&by| by < x.limbs.len()) {
            let is_set = self.same(Op::And, &[count, word(64 * by as i64)]);
            limbs = self.select(is_set, &moved(op, &limbs, by, fill), &limbs);
        }
        let limbs = self.shift_within_limbs(op, &limbs, count);
        self.shifted(op, x.bits, limbs)
    }

    fn shifted(&mut self, op: Op, bits: u32, limbs: Parts) -> Int {
        if op == Op::Lsr { Int { bits, limbs } } else { self.wrap(bits, limbs) }
    }

    /// Shifts by a count modulo 64. Each limb takes in the bits that its neighbour loses.
    fn shift_within_limbs(&mut self, op: Op, limbs: &[Operand], count: Operand) -> Parts {
        let (own, opposite) = if op == Op::Lsl { (Op::Lsl, Op::Lsr) } else { (Op::Lsr, Op::Lsl) };
        let shift_one = |index: usize| {
            let neighbour = if op == Op::Lsl { index.checked_sub(1) } else { Some(index + 1) };
            let Some(&neighbour) = neighbour.and_then(|at| limbs.get(at)) else {
                return self.same(op, &[limbs[index], count]);
            };
            // By one and then by 63 - count, since a shift by 64 would be one by 0.
            let (halfway, rest) = (self.same(opposite, &[neighbour, word(1)]), self.same(Op::Not, &[count]));
            let halves = [self.same(own, &[limbs[index], count]), self.same(opposite, &[halfway, rest])];
            self.same(Op::Or, &halves)
        };
        (0..limbs.len()).map(shift_one).collect()
    }
}

/// Limbs that are shifted by whole limbs.
fn moved(op: Op, limbs: &[Operand], by: usize, fill: Operand) -> Parts {
    let source = |index: usize| if op == Op::Lsl { index.checked_sub(by) } else { Some(index + by) };
    (0..limbs.len()).map(|index| source(index).and_then(|at| limbs.get(at)).copied().unwrap_or(fill)).collect()
}
