//! Interval arithmetic for `value_ranges.rs`, and the ways in which two integers can compare.

use mach::{Op, Type};

/// A set of the five ways in which two integers can compare, signed and unsigned at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Outcomes(u8);

const EQUAL: u8 = 1;
/// Less, and of the same sign.
const LESS: u8 = 2;
const GREATER: u8 = 4;
/// Negative, and the other is not: so less if signed, and greater if unsigned.
const ONLY_FIRST_NEGATIVE: u8 = 8;
const ONLY_SECOND_NEGATIVE: u8 = 16;

impl Outcomes {
    pub const ALL: Self = Self(31);

    /// Those in which a comparison of integers holds.
    #[inline]
    pub fn of(op: Op) -> Option<Self> {
        Some(Self(match op {
            Op::Eq => EQUAL,
            Op::Ne => Self::ALL.0 - EQUAL,
            Op::Lt => LESS | ONLY_FIRST_NEGATIVE,
            Op::Le => LESS | ONLY_FIRST_NEGATIVE | EQUAL,
            Op::Gt => GREATER | ONLY_SECOND_NEGATIVE,
            Op::Ge => GREATER | ONLY_SECOND_NEGATIVE | EQUAL,
            Op::Ult => LESS | ONLY_SECOND_NEGATIVE,
            Op::Ule => LESS | ONLY_SECOND_NEGATIVE | EQUAL,
            Op::Ugt => GREATER | ONLY_FIRST_NEGATIVE,
            Op::Uge => GREATER | ONLY_FIRST_NEGATIVE | EQUAL,
            _ => return None,
        }))
    }

    pub fn negated(self) -> Self {
        Self(Self::ALL.0 - self.0)
    }

    pub fn swapped(self) -> Self {
        let (low, high) = (LESS | ONLY_FIRST_NEGATIVE, GREATER | ONLY_SECOND_NEGATIVE);
        Self(self.0 & EQUAL | (self.0 & low) << 1 | (self.0 & high) >> 1)
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn implies(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }

    pub fn is_equality(self) -> bool {
        self.0 == EQUAL || self.negated().0 == EQUAL
    }

    /// How x and z compare, if this is how x and y do, and `next` is how y and z do.
    pub fn then(self, next: Self) -> Self {
        let orders = [LESS | ONLY_FIRST_NEGATIVE, LESS | ONLY_SECOND_NEGATIVE];
        let orders = orders.map(Self).into_iter().flat_map(|order| [order, order.swapped()]);
        let shared = orders.filter(|order| (self.0 | next.0) & !(order.0 | EQUAL) == 0);
        shared.fold(Self::ALL, |all, order| all.and(Self(order.0 | self.0 & next.0 & EQUAL)))
    }
}

/// The least and the greatest that an integer can be, signed. Only in code that cannot run is it empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    pub const EMPTY: Self = Self::new(i64::MAX, i64::MIN);

    pub const fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    pub fn signed(bits: u32) -> Self {
        Self::new(-1 << (bits - 1), !(-1 << (bits - 1)))
    }

    fn is_empty(self) -> bool {
        self.low > self.high
    }

    fn within(self, low: i64, high: i64) -> Self {
        Self::new(self.low.max(low), self.high.min(high))
    }

    pub fn or(self, other: Self) -> Self {
        if other.is_empty() { self } else { Self::new(self.low.min(other.low), self.high.max(other.high)) }
    }

    /// The negative part, and the rest.
    fn halves(self) -> [Self; 2] {
        [self.within(i64::MIN, -1), self.within(0, i64::MAX)]
    }

    pub fn outcomes(self, other: Self) -> Outcomes {
        let (mine, theirs, mut outcomes) = (self.halves(), other.halves(), 0);
        for (x, y) in mine.into_iter().zip(theirs).filter(|(x, y)| !x.is_empty() && !y.is_empty()) {
            outcomes |= if x.low < y.high { LESS } else { 0 } | if x.high > y.low { GREATER } else { 0 };
            outcomes |= if x.low <= y.high && y.low <= x.high { EQUAL } else { 0 };
        }
        outcomes |= if self.low < 0 && other.high >= 0 { ONLY_FIRST_NEGATIVE } else { 0 };
        Outcomes(outcomes | if self.high >= 0 && other.low < 0 { ONLY_SECOND_NEGATIVE } else { 0 })
    }

    /// The part that can compare with `other` in one of these ways.
    pub fn given(self, Outcomes(outcomes): Outcomes, other: Self) -> Self {
        let (mine, theirs, mut range) = (self.halves(), other.halves(), Self::EMPTY);
        let mut allow = |outcome: u8, part: Self| range = if outcomes & outcome != 0 { range.or(part) } else { range };
        for (half, crossing) in [(0, ONLY_SECOND_NEGATIVE), (1, ONLY_FIRST_NEGATIVE)] {
            let (x, y) = (mine[half], theirs[half]);
            if !y.is_empty() {
                allow(EQUAL, x.within(y.low, y.high));
                allow(LESS, x.within(i64::MIN, y.high.saturating_sub(1)));
                allow(GREATER, x.within(y.low.saturating_add(1), i64::MAX));
                allow(crossing, mine[1 - half]);
            }
        }
        range
    }

    /// That of a counter which starts in this range, and takes a step for as long as it lies in `before`, and then
    /// lies in `after`. `whole` is that of its type.
    pub fn counted(self, step: i64, [before, after]: [Self; 2], whole: Self) -> Self {
        let stepped = |range: Self| {
            let (low, high) = (range.low.checked_add(step)?, range.high.checked_add(step)?);
            (low >= whole.low && high <= whole.high).then_some(Self::new(low, high))
        };
        // Supposing that it never wraps, it does not go back past its start. Then see whether it could wrap.
        let onward = if step > 0 { Self::new(self.low, whole.high) } else { Self::new(whole.low, self.high) };
        let reached = self.or(after.within(onward.low, onward.high));
        match stepped(reached.within(before.low, before.high)) {
            Some(next) => self.or(next.within(after.low, after.high)),
            None => self.or(after),
        }
    }

    /// That of the result of an op, whose operands' ranges are asked for by their index.
    pub fn of(op: Op, ty: Type, operand: impl Fn(usize) -> Self) -> Self {
        let whole = Self::signed(ty.bits());
        let unless_wrapped = |low: Option<i64>, high: Option<i64>| match (low, high) {
            (Some(low), Some(high)) if low >= whole.low && high <= whole.high => Self::new(low, high),
            _ => whole,
        };
        let count = || Some(operand(1)).filter(|it| it.low == it.high).map(|it| it.low as u32 & (ty.bits() - 1));
        let natural = |it: Self| if it.low >= 0 { Self::new(0, it.high) } else { whole };
        match op {
            Op::Add => {
                let (x, y) = (operand(0), operand(1));
                unless_wrapped(x.low.checked_add(y.low), x.high.checked_add(y.high))
            }
            Op::And => [0, 1].map(|at| natural(operand(at))).iter().fold(whole, |all, it| all.within(it.low, it.high)),
            Op::Vany => Self::new(0, 1),
            Op::Vbitmask => Self::new(0, 0xffff),
            Op::Lsl => {
                let (x, factor) = (operand(0), count().and_then(|by| 2i64.checked_pow(by)));
                unless_wrapped(
                    factor.and_then(|it| x.low.checked_mul(it)),
                    factor.and_then(|it| x.high.checked_mul(it)),
                )
            }
            Op::Lsr | Op::Asr => match (count(), operand(0)) {
                (Some(by), x) if op == Op::Asr || x.low >= 0 => Self::new(x.low >> by, x.high >> by),
                (Some(by @ 1..), _) => Self::new(0, whole.high >> (by - 1)),
                _ => whole,
            },
            Op::Umod => {
                Some(operand(1)).filter(|y| y.low >= 0 && y.high > 0).map_or(whole, |y| Self::new(0, y.high - 1))
            }
            Op::Select => operand(1).or(operand(2)),
            Op::Or | Op::Xor => match (operand(0), operand(1)) {
                (x, y) if x.low >= 0 && y.low >= 0 => {
                    Self::new(0, !(-1 << (64 - x.high.max(y.high).max(0).leading_zeros())))
                }
                _ => whole,
            },
            Op::Sext => operand(0),
            Op::Zext => Some(operand(0)).filter(|x| x.low >= 0).unwrap_or(Self::new(0, u32::MAX.into())),
            Op::Trunc => {
                let x = operand(0);
                unless_wrapped(Some(x.low), Some(x.high))
            }
            Op::Sext8 => Self::signed(8),
            Op::Sext16 => Self::signed(16),
            Op::Clz | Op::Ctz | Op::Popcount => Self::new(0, ty.bits().into()),
            _ if op.syntax() == mach::Syntax::Test => Self::new(0, 1),
            _ => whole,
        }
    }
}

#[cfg(test)]
mod tests {
    use mach::Group;
    use mach::eval::eval;

    use super::*;

    fn edges(ty: Type) -> Vec<i64> {
        let Range { low, high } = Range::signed(ty.bits());
        vec![low, low + 1, ty.normalise(-1 << 31), -2, -1, 0, 1, 2, 33, ty.normalise(1 << 31), high - 1, high]
    }

    /// Each edge value, in each range between edge values that holds it.
    fn samples(ty: Type) -> Vec<(i64, Range)> {
        let ranges = edges(ty).into_iter().flat_map(|low| edges(ty).into_iter().map(move |high| Range::new(low, high)));
        ranges.flat_map(|it| edges(ty).into_iter().filter(move |&x| holds(it, x)).map(move |x| (x, it))).collect()
    }

    fn holds(range: Range, x: i64) -> bool {
        (range.low..=range.high).contains(&x)
    }

    /// Of each comparison, the outcomes that `eval` leaves for two numbers.
    fn true_of(ty: Type, x: i64, y: i64) -> impl Iterator<Item = Outcomes> {
        let comparisons = Op::ALL.iter().filter_map(|&op| Some((op, Outcomes::of(op)?)));
        comparisons.map(move |(op, it)| if eval(op, ty, ty, [x, y, 0]) == Some(1) { it } else { it.negated() })
    }

    fn exact(ty: Type, x: i64, y: i64) -> Outcomes {
        let exact = true_of(ty, x, y).fold(Outcomes::ALL, Outcomes::and);
        assert_eq!(exact.0.count_ones(), 1, "{x} {y}");
        exact
    }

    #[test]
    fn comparisons_of_ranges_admit_what_eval_gives() {
        for ty in [Type::I32, Type::I64] {
            let samples = samples(ty);
            for (&(x, first), &(y, second)) in samples.iter().flat_map(|x| samples.iter().map(move |y| (x, y))) {
                let exact = exact(ty, x, y);
                assert!(exact.implies(first.outcomes(second)), "{x} in {first:?}, {y} in {second:?}");
                assert!(holds(first.given(exact, second), x), "{x} in {first:?}, {y} in {second:?}");
            }
        }
    }

    #[test]
    fn outcomes_swap_and_chain() {
        let (ty, edges) = (Type::I64, edges(Type::I64));
        for (&x, &y) in edges.iter().flat_map(|x| edges.iter().map(move |y| (x, y))) {
            assert_eq!(exact(ty, x, y).swapped(), exact(ty, y, x));
            for (&z, first) in edges.iter().flat_map(|z| true_of(ty, x, y).map(move |first| (z, first))) {
                assert!(true_of(ty, y, z).all(|second| exact(ty, x, z).implies(first.then(second))), "{x} {y} {z}");
            }
        }
    }

    #[test]
    fn counters_stay_in_their_ranges() {
        let whole = Range::signed(3);
        let all = || (-4..4).flat_map(|low| (low..4).map(move |high| Range::new(low, high)));
        for (start, step) in all().flat_map(|start| [-4, -2, -1, 0, 1, 3].map(|step| (start, step))) {
            for guards @ [before, after] in all().flat_map(|before| all().map(move |after| [before, after])) {
                let range = start.counted(step, guards, whole);
                let next =
                    |&x: &i64| Some((x + step) << 61 >> 61).filter(|&next| holds(before, x) && holds(after, next));
                let mut values = (start.low..=start.high).flat_map(|x| std::iter::successors(Some(x), next).take(9));
                assert!(values.all(|x| holds(range, x)), "{start:?} by {step} while {guards:?}");
            }
        }
        assert_eq!(Range::new(0, 0).counted(1, [whole, Range::new(-4, 2)], whole), Range::new(0, 2));
    }

    #[test]
    fn results_lie_in_their_ranges() {
        for &op in Op::ALL.iter().filter(|op| op.is_pure() && op.operands().len() < 3) {
            for from in [Type::I32, Type::I64].into_iter().filter(|&ty| op.operands()[0].admits(ty, ty)) {
                let to = op.result().map_or(from, |group: Group| group.default_type(from));
                if to.is_vector() {
                    continue;
                }
                let (samples, second) = (samples(from), if op.operands().len() == 2 { usize::MAX } else { 1 });
                for (x, y) in samples.iter().flat_map(|x| samples.iter().take(second).map(move |y| (x, y))) {
                    let result = eval(op, from, to, [x.0, y.0, 0]).filter(|_| !to.is_float());
                    let range = Range::of(op, to, |at| [x.1, y.1][at]);
                    assert!(result.is_none_or(|result| holds(range, result)), "{op} {from} {x:?} {y:?}");
                }
            }
        }
    }
}
