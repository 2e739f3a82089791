//! What each vector op computes. Lane 0 is in the lowest bits.

use crate::eval::eval;
use crate::{Op, Type};

/// What a vector op gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Computed {
    /// A scalar has zeros above.
    pub bits: u128,
    /// A bit for each lane that the target chooses: a computed NaN, or the integer for a float that is out of range.
    pub open_lanes: u8,
}

/// The vector with these halves, the low one first.
pub const fn join(low: i64, high: i64) -> u128 {
    low as u64 as u128 | (high as u64 as u128) << 64
}

pub const fn halves(vector: u128) -> [i64; 2] {
    [vector as i64, (vector >> 64) as i64]
}

/// The bits of a lane, with zeros above.
pub fn lane(ty: Type, vector: u128, index: u32) -> u64 {
    (vector >> (index * ty.lane_bits())) as u64 & u64::MAX >> (64 - ty.lane_bits())
}

/// The vector whose lanes have the low bits of these numbers.
pub fn of_lanes(ty: Type, mut each: impl FnMut(u32) -> i128) -> u128 {
    let mask = u128::MAX >> (128 - ty.lane_bits());
    (0..ty.lanes()).fold(0, |all, index| all | (each(index) as u128 & mask) << (index * ty.lane_bits()))
}

/// `from` is the type of the first operand, and `to` that of the result.
pub fn compute(op: Op, from: Type, to: Type, operands: [u128; 3]) -> Computed {
    let has_floats = from.lane().is_float() || to.lane().is_float();
    match rearranged(op, from, to, operands) {
        Some(bits) => Computed { bits, open_lanes: 0 },
        None if has_floats => on_floats(op, from, to, operands),
        None => Computed { bits: of_lanes(to, |index| on_integers(op, from, operands, index)), open_lanes: 0 },
    }
}

/// The ops to which lanes are only bits.
fn rearranged(op: Op, from: Type, to: Type, [x, y, z]: [u128; 3]) -> Option<u128> {
    let count = from.lanes();
    // The lanes of the second operand follow those of the first.
    let of_both = |index: u32| i128::from(lane(from, [x, y][(index / count) as usize], index % count));
    let picked = |source: &dyn Fn(u32) -> u32| of_lanes(to, |index| of_both(source(index)));
    Some(match op {
        Op::Vcast => x,
        Op::Vpair => join(x as i64, y as i64),
        Op::Vsplat => of_lanes(to, |_| x as i128),
        Op::Vextract => of_both(y as u32 % count) as u128,
        Op::Vinsert => of_lanes(to, |index| if index == z as u32 % count { y as i128 } else { of_both(index) }),
        Op::Vpermute => picked(&|index| (y >> (4 * index)) as u32 % count),
        Op::Vswizzle => {
            of_lanes(to, |index| Some(lane(from, y, index) as u32).filter(|&it| it < 16).map_or(0, of_both))
        }
        Op::VzipLow => picked(&|index| index % 2 * count + index / 2),
        Op::VzipHigh => picked(&|index| index % 2 * count + index / 2 + count / 2),
        Op::VunzipEven => picked(&|index| 2 * index),
        Op::VunzipOdd => picked(&|index| 2 * index + 1),
        Op::Vslide => picked(&|index| index + z as u32 % count),
        Op::Vand => x & y,
        Op::Vor => x | y,
        Op::Vxor => x ^ y,
        Op::Vnot => !x,
        Op::Vselect => x & y | !x & z,
        Op::Vany => (x != 0).into(),
        Op::Vbitmask => {
            (0..count).fold(0, |all, index| all | (of_both(index) as u128) >> (from.lane_bits() - 1) << index)
        }
        _ => return None,
    })
}

/// One lane of the result, before it is cut to its width.
fn on_integers(op: Op, from: Type, [x, y, _]: [u128; 3], index: u32) -> i128 {
    let (width, count) = (from.lane_bits(), from.lanes());
    let unsigned = |vector: u128, index: u32| i128::from(lane(from, vector, index % count));
    let signed = |vector: u128, index: u32| unsigned(vector, index) << (128 - width) >> (128 - width);
    let (a, b, ua, ub) = (signed(x, index), signed(y, index), unsigned(x, index), unsigned(y, index));
    let saturated = |exact: i128, width: u32| exact.clamp(-1 << (width - 1), (1 << (width - 1)) - 1);
    let in_unsigned = |exact: i128, width: u32| exact.clamp(0, (1 << width) - 1);
    let (shift, either) = (y as u32 % width, if index < count { a } else { b });
    match op {
        Op::Vadd => a + b,
        Op::Vsub => a - b,
        Op::Vmul => a * b,
        Op::Vneg => -a,
        Op::Vabs => a.abs(),
        Op::Vmin => a.min(b),
        Op::Vmax => a.max(b),
        Op::Vumin => ua.min(ub),
        Op::Vumax => ua.max(ub),
        Op::VaddSat => saturated(a + b, width),
        Op::VuaddSat => in_unsigned(ua + ub, width),
        Op::VsubSat => saturated(a - b, width),
        Op::VusubSat => in_unsigned(ua - ub, width),
        Op::Vuavg => (ua + ub + 1) >> 1,
        Op::VmulQ15 => saturated((a * b + 0x4000) >> 15, width),
        Op::Vpopcount => ua.count_ones().into(),
        Op::Vlsl => ua << shift,
        Op::Vlsr => ua >> shift,
        Op::Vasr => a >> shift,
        Op::Veq => -i128::from(a == b),
        Op::Vgt => -i128::from(a > b),
        Op::Vge => -i128::from(a >= b),
        Op::Vugt => -i128::from(ua > ub),
        Op::VsextLow => a,
        Op::VzextLow => ua,
        Op::VsextHigh => signed(x, index + count / 2),
        Op::VzextHigh => unsigned(x, index + count / 2),
        Op::VnarrowSat => saturated(either, width / 2),
        Op::VnarrowUsat => in_unsigned(either, width / 2),
        Op::VaddPairs => signed(x, 2 * index) + signed(x, 2 * index + 1),
        Op::VuaddPairs => unsigned(x, 2 * index) + unsigned(x, 2 * index + 1),
        Op::Vdot => [2 * index, 2 * index + 1].map(|at| signed(x, at) * signed(y, at)).iter().sum(),
        _ => unreachable!("`{op}` does not take {from}"),
    }
}

/// Each lane is what a scalar op gives. A conversion gives zeros in the lanes that its operand lacks.
fn on_floats(op: Op, from: Type, to: Type, operands: [u128; 3]) -> Computed {
    let scalar = match op {
        Op::Vadd => Op::Addf,
        Op::Vsub => Op::Subf,
        Op::Vmul => Op::Mulf,
        Op::Vdiv => Op::Divf,
        Op::Vmuladd => Op::Fma,
        Op::Vneg => Op::Negf,
        Op::Vabs => Op::Absf,
        Op::Vmin => Op::Minf,
        Op::Vmax => Op::Maxf,
        Op::Vsqrt => Op::Sqrtf,
        Op::Vfloor => Op::Floorf,
        Op::Vceil => Op::Ceilf,
        Op::Vtrunc => Op::Truncf,
        Op::Vnearest => Op::Nearestf,
        Op::Veq => Op::Feq,
        Op::Vgt => Op::Fgt,
        Op::Vge => Op::Fge,
        Op::VfloatOfInt => Op::FloatOfInt,
        Op::VfloatOfUint => Op::FloatOfUint,
        Op::VintOfFloat => Op::IntOfFloat,
        Op::VintOfFloatSat => Op::IntOfFloatSat,
        Op::VuintOfFloatSat => Op::UintOfFloatSat,
        Op::Vpromote => Op::Promote,
        Op::Vdemote => Op::Demote,
        _ => unreachable!("`{op}` does not take {from}"),
    };
    let mut open_lanes = 0;
    let bits = of_lanes(to, |index| {
        if index >= from.lanes() {
            return 0;
        }
        let lanes = operands.map(|vector| from.lane().normalise(lane(from, vector, index) as i64));
        match eval(scalar, from.lane(), to.lane(), lanes) {
            Some(holds) if matches!(op, Op::Veq | Op::Vgt | Op::Vge) => (-holds).into(),
            Some(bits) => bits.into(),
            None => {
                open_lanes |= 1 << index;
                0x7ff8 << 48 | 0x7fc0 << 16
            }
        }
    });
    Computed { bits, open_lanes }
}
