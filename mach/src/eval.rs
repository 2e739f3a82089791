//! What each pure op computes. It is written apart from the back ends, which fold constants through it.

use crate::types::any_vector;
use crate::{Op, Type};

/// The result of a pure op on normalised constants, or `None` where Mach leaves it undefined or to the target.
/// `from` is the type of the last operand, and `to` that of the result. `vectors.rs` has the vector ops.
pub fn eval(op: Op, from: Type, to: Type, [a, b, c]: [i64; 3]) -> Option<i64> {
    let bits = match (op, from) {
        (Op::Move | Op::Const | Op::BitsOfFloat | Op::FloatOfBits, _) => a,
        (Op::Select, _) => [c, b][usize::from(a != 0)],
        (_, Type::F32) => on_f32(op, to, [a, b, c])?,
        (_, Type::F64) => on_f64(op, to, [a, b, c])?,
        (_, Type::I32 | Type::I64 | Type::Val | Type::Addr) => on_integers(op, from.bits(), to, a, b)?,
        (_, Type::I128 | any_vector!()) => return None,
    };
    Some(to.normalise(bits))
}

fn on_integers(op: Op, width: u32, to: Type, a: i64, b: i64) -> Option<i64> {
    let spare = 64 - width;
    let unsigned = |x: i64| (x as u64) << spare >> spare;
    let (ua, ub) = (unsigned(a), unsigned(b));
    let overflows = |exact: i128| i64::from(!matches!(exact >> (width - 1), 0 | -1));
    let count = b as u32 % width;
    let rotate_right = |count: u32| (ua >> count | ua << ((width - count) % width)) as i64;
    Some(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::Mulh => ((i128::from(a) * i128::from(b)) >> width) as i64,
        Op::Umulh => ((u128::from(ua) * u128::from(ub)) >> width) as i64,
        Op::Div if b != 0 => a.wrapping_div(b),
        Op::Mod if b != 0 => a.wrapping_rem(b),
        Op::Udiv => ua.checked_div(ub)? as i64,
        Op::Umod => ua.checked_rem(ub)? as i64,
        Op::Neg => a.wrapping_neg(),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Lsl => a << count,
        Op::Lsr => (ua >> count) as i64,
        Op::Asr => a >> count,
        Op::Rotl => rotate_right((width - count) % width),
        Op::Rotr => rotate_right(count),
        Op::Clz => (ua.leading_zeros() - spare).into(),
        Op::Ctz => ua.trailing_zeros().min(width).into(),
        Op::Popcount => ua.count_ones().into(),
        Op::Bswap => (ua.swap_bytes() >> spare) as i64,
        Op::Bswap16 => (a as u16).swap_bytes().into(),
        Op::Sext8 => (a as i8).into(),
        Op::Sext16 => (a as i16).into(),
        Op::Sext | Op::Trunc => a,
        Op::Zext => ua as i64,
        Op::FloatOfInt => float_bits(to, a as f32, a as f64)?,
        Op::FloatOfUint => float_bits(to, ua as f32, ua as f64)?,
        Op::True => (a != 0).into(),
        Op::False => (a == 0).into(),
        Op::Odd => a & 1,
        Op::Even => !a & 1,
        Op::AddOverflows => overflows(i128::from(a) + i128::from(b)),
        Op::SubOverflows => overflows(i128::from(a) - i128::from(b)),
        Op::MulOverflows => overflows(i128::from(a) * i128::from(b)),
        Op::UaddOverflows => ((u128::from(ua) + u128::from(ub)) >> width != 0).into(),
        Op::UmulOverflows => ((u128::from(ua) * u128::from(ub)) >> width != 0).into(),
        Op::Eq => (a == b).into(),
        Op::Ne => (a != b).into(),
        Op::Lt => (a < b).into(),
        Op::Le => (a <= b).into(),
        Op::Gt => (a > b).into(),
        Op::Ge => (a >= b).into(),
        Op::Ult => (ua < ub).into(),
        Op::Ule => (ua <= ub).into(),
        Op::Ugt => (ua > ub).into(),
        Op::Uge => (ua >= ub).into(),
        _ => return None,
    })
}

/// The bits of whichever rounding has the type.
fn float_bits(ty: Type, single: f32, double: f64) -> Option<i64> {
    match ty {
        Type::F32 => Some(single.to_bits().into()),
        Type::F64 => Some(double.to_bits() as i64),
        Type::I32 | Type::I64 | Type::Val | Type::Addr | Type::I128 | any_vector!() => None,
    }
}

macro_rules! on_floats {
    ($name:ident, $float:ty, $bits:ty) => {
        fn $name(op: Op, to: Type, operands: [i64; 3]) -> Option<i64> {
            let [a, b, c] = operands.map(|bits| <$float>::from_bits(bits as $bits));
            let exact = |x: $float| Some(x.to_bits() as i64);
            // Targets differ in the sign and payload of a computed NaN.
            let number = |x: $float| if x.is_nan() { None } else { exact(x) };
            let order = a.partial_cmp(&b);
            let holds = |test: fn(std::cmp::Ordering) -> bool| Some(i64::from(order.is_some_and(test)));
            match op {
                Op::Negf => exact(-a),
                Op::Absf => exact(a.abs()),
                Op::Copysignf => exact(a.copysign(b)),
                Op::Addf => number(a + b),
                Op::Subf => number(a - b),
                Op::Mulf | Op::MulfContract => number(a * b),
                Op::Divf => number(a / b),
                Op::Fma => number(a.mul_add(b, c)),
                Op::Sqrtf => number(a.sqrt()),
                Op::Minf => order.and(exact(std::cmp::min_by(a, b, <$float>::total_cmp))),
                Op::Maxf => order.and(exact(std::cmp::max_by(a, b, <$float>::total_cmp))),
                Op::Floorf => number(a.floor()),
                Op::Ceilf => number(a.ceil()),
                Op::Truncf => number(a.trunc()),
                Op::Nearestf => number(a.round_ties_even()),
                Op::Promote if !a.is_nan() => Some((a as f64).to_bits() as i64),
                Op::Demote if !a.is_nan() => Some((a as f32).to_bits().into()),
                Op::IntOfFloat | Op::IntOfFloatSat | Op::UintOfFloat | Op::UintOfFloatSat => truncate(op, to, a as f64),
                Op::Feq => holds(|order| order.is_eq()),
                Op::Flt => holds(|order| order.is_lt()),
                Op::Fle => holds(|order| order.is_le()),
                Op::Fgt => holds(|order| order.is_gt()),
                Op::Fge => holds(|order| order.is_ge()),
                Op::Fne | Op::Fnlt | Op::Fnle | Op::Fngt | Op::Fnge => {
                    Some($name(op.negated_and_swapped()?.0, to, operands)? ^ 1)
                }
                _ => None,
            }
        }
    };
}
on_floats!(on_f32, f32, u32);
on_floats!(on_f64, f64, u64);

fn truncate(op: Op, to: Type, x: f64) -> Option<i64> {
    let span = 1i128 << to.bits();
    let least = if matches!(op, Op::IntOfFloat | Op::IntOfFloatSat) { -span / 2 } else { 0 };
    let clamped = (x as i128).clamp(least, least + span - 1);
    let saturates = matches!(op, Op::IntOfFloatSat | Op::UintOfFloatSat);
    (saturates || (!x.is_nan() && clamped == x as i128)).then_some(clamped as i64)
}
