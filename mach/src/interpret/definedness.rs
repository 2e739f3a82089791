//! Which bits of a result are undefined, given those of the operands. In doubt a bit counts as undefined.

use super::Value;
use crate::eval::eval;
use crate::{Op, Type};

/// The undefined bits of what a pure op gives. `from` and `to` are as for [`eval`].
#[inline(always)]
pub(super) fn undefined_bits(op: Op, from: Type, to: Type, [x, y, z]: &[Value; 3]) -> i64 {
    if x.undefined | y.undefined | z.undefined == 0 { 0 } else { spread(op, from, to, x, y) }
}

#[cold]
fn spread(op: Op, from: Type, to: Type, x: &Value, y: &Value) -> i64 {
    let either = x.undefined | y.undefined;
    let apply = |a, b| eval(op, from, to, [a, b, 0]).unwrap_or(-1);
    let is_signed = matches!(op, Op::Lt | Op::Le | Op::Gt | Op::Ge);
    let ((x_least, x_most), (y_least, y_most)) = (extremes(x, from, is_signed), extremes(y, from, is_signed));
    to.normalise(match op {
        // These only move bits about.
        Op::Sext8 | Op::Sext16 | Op::Sext | Op::Zext | Op::Trunc | Op::Bswap | Op::Bswap16 => apply(x.undefined, 0),
        Op::BitsOfFloat | Op::FloatOfBits | Op::Absf | Op::Copysignf => apply(x.undefined, y.undefined),
        Op::Lsl | Op::Lsr | Op::Asr | Op::Rotl | Op::Rotr if y.undefined & i64::from(from.bits() - 1) == 0 => {
            apply(x.undefined, y.bits)
        }
        Op::Not | Op::Negf | Op::Xor => either,
        Op::And | Op::Or => apply(x_least, y_least) ^ apply(x_most, y_most),
        // A carry is defined if it is the same for the smallest result and the largest.
        Op::Add => either | (apply(x_least, y_least) ^ apply(x_most, y_most)),
        Op::Sub | Op::Neg => either | (apply(x_least, y_most) ^ apply(x_most, y_least)),
        Op::Mul => {
            let lowest = |one: &Value, other_most: i64| one.undefined.trailing_zeros() + other_most.trailing_zeros();
            (-1i64).unbounded_shl(lowest(x, y_most).min(lowest(y, x_most)))
        }
        Op::Clz | Op::Ctz | Op::Popcount if apply(x_least, 0) == apply(x_most, 0) => 0,
        Op::Clz | Op::Ctz | Op::Popcount => i64::from(2 * from.bits() - 1),
        Op::Odd | Op::Even => either & 1,
        Op::True | Op::False | Op::Eq | Op::Ne => ((x.bits ^ y.bits) & !either == 0).into(),
        Op::Lt | Op::Le | Op::Gt | Op::Ge | Op::Ult | Op::Ule | Op::Ugt | Op::Uge => {
            apply(x_least, y_most) ^ apply(x_most, y_least)
        }
        _ if op.syntax() == crate::Syntax::Test => 1,
        _ => -1,
    })
}

/// The least and the most that a value could be.
fn extremes(value: &Value, ty: Type, is_signed: bool) -> (i64, i64) {
    let sign = if is_signed { value.undefined & (-1 << (ty.bits() - 1)) } else { 0 };
    ((value.bits & !value.undefined) ^ sign, (value.bits | value.undefined) ^ sign)
}

/// With an undefined condition, only the bits in which both choices agree are defined.
pub(super) fn select([condition, one, other]: [Value; 3]) -> Value {
    let chosen = if condition.bits != 0 { one } else { other };
    if condition.undefined == 0 || condition.bits & !condition.undefined != 0 {
        return chosen;
    }
    Value {
        undefined: one.undefined | other.undefined | (one.bits ^ other.bits),
        further: if one.further == other.further { one.further } else { [0, -1] },
        ..chosen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every value that the undefined bits allow.
    fn choices(value: Value, ty: Type) -> impl Iterator<Item = i64> + Clone {
        let mask = value.undefined & (u64::MAX >> (64 - ty.bits())) as i64;
        let subsets = std::iter::successors(Some(mask), move |&it| (it != 0).then(|| it.wrapping_sub(1) & mask));
        subsets.map(move |subset| ty.normalise(value.bits & !mask | subset))
    }

    #[test]
    fn a_defined_bit_is_the_same_whatever_the_undefined_ones_are() {
        use crate::Group::{I32, I64, Int};
        for ty in [Type::I32, Type::I64] {
            let top = 1 << (ty.bits() - 1);
            let values = [0, 1, 6, -1, top, !top].into_iter().flat_map(|bits| {
                [0, 1, 0x82, top, top | 4].map(|it| Value { undefined: ty.normalise(it), ..ty.normalise(bits).into() })
            });
            for &op in Op::ALL.iter().filter(|op| op.is_pure() && !op.is_vector() && **op != Op::Symbol) {
                let to = match (op.operands()[0], ty) {
                    (Int, _) => ty,
                    (I32, Type::I32) => Type::I64,
                    (I64, Type::I64) => Type::I32,
                    _ => continue,
                };
                for (x, y) in values.clone().flat_map(|x| values.clone().map(move |y| (x, y))) {
                    let y = if op.operands().len() == 2 { y } else { Value::default() };
                    let Some(result) = eval(op, ty, to, [x.bits, y.bits, 0]) else { continue };
                    let undefined = undefined_bits(op, ty, to, &[x, y, Value::default()]);
                    for (a, b) in choices(x, ty).flat_map(|a| choices(y, ty).map(move |b| (a, b))) {
                        let other = eval(op, ty, to, [a, b, 0]).unwrap_or(result);
                        assert_eq!((result ^ other) & !undefined, 0, "{op} {a}, {b} beside {}, {}", x.bits, y.bits);
                    }
                }
            }
        }
    }
}
