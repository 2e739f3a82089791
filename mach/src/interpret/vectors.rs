//! Vector ops, with the undefined bits and the computed NaNs of each lane.

use super::{Interpreter, Step, Value};
use crate::vectors::{Computed, compute, halves, join, lane, of_lanes};
use crate::{Arg, Op, Type};

impl Value {
    pub(super) fn of_vector(bits: u128, undefined: u128, nan_lanes: u8) -> Self {
        let ([bits, high], [undefined, above]) = (halves(bits), halves(undefined));
        Self { bits, undefined, derived_at: None, nan_lanes, further: [high, above] }
    }

    /// As a value of a type: its bits, the undefined ones, and all those of the lanes that hold a computed NaN.
    fn planes(self, ty: Type) -> [u128; 3] {
        let [high, above] = if ty.is_vector() { self.further } else { [0; 2] };
        let nans = of_lanes(ty, |index| -i128::from(u32::from(self.nan_lanes) >> index & 1));
        [join(self.bits, high), join(self.undefined, above), nans]
    }
}

/// Whether each bit of the result is one of a vector's or of a lane's, in a place that the other operands choose.
fn only_moves(op: Op) -> bool {
    use Op::*;
    matches!(op, Vsplat | Vextract | Vinsert | Vpermute | VzipLow | VzipHigh | VunzipEven | VunzipOdd | Vslide)
}

/// What an op that only moves bits makes of another plane of its operands.
fn moved(op: Op, from: Type, to: Type, bits: [u128; 3], mut plane: [u128; 3]) -> u128 {
    if let Some(index) = op.literal_operand() {
        plane[index] = bits[index];
    }
    compute(op, from, to, plane).bits
}

fn undefined_bits(op: Op, from: Type, to: Type, bits @ [x, y, z]: [u128; 3], open @ [ux, uy, uz]: [u128; 3]) -> u128 {
    let count = from.lanes();
    let by_lane = |sources: &dyn Fn(u32) -> u64| of_lanes(to, |index| -i128::from(sources(index) != 0));
    let either = |index: u32| if index < count { lane(from, ux | uy | uz, index) } else { 0 };
    match op {
        _ if only_moves(op) || matches!(op, Op::Vcast | Op::Vpair | Op::Vbitmask) => moved(op, from, to, bits, open),
        Op::Vand => ux & uy | ux & y | x & uy,
        Op::Vor => ux & uy | ux & !y | !x & uy,
        Op::Vxor | Op::Vnot => ux | uy,
        Op::Vselect => x & uy | !x & uz | ux & (y ^ z | uy | uz),
        Op::Vany => (x & !ux == 0).into(),
        Op::Vswizzle => compute(op, from, to, [ux, y, 0]).bits | by_lane(&|index| lane(from, uy, index)),
        Op::Vlsl | Op::Vlsr | Op::Vasr if uy & u128::from(from.lane_bits() - 1) != 0 => u128::MAX,
        Op::Vlsl | Op::Vlsr | Op::Vasr => compute(op, from, to, [ux, y, 0]).bits,
        Op::VsextLow | Op::VsextHigh | Op::VzextLow | Op::VzextHigh => compute(op, from, to, open).bits,
        Op::VnarrowSat | Op::VnarrowUsat => by_lane(&|index| lane(from, open[(index / count) as usize], index % count)),
        Op::VaddPairs | Op::VuaddPairs | Op::Vdot => by_lane(&|index| either(2 * index) | either(2 * index + 1)),
        _ => by_lane(&either),
    }
}

impl Interpreter<'_> {
    pub(super) fn on_vectors(&mut self, op: Op, to: Type, args: &[Arg], values: [Value; 3]) -> Value {
        let types = [0, 1, 2].map(|at| args.get(at).map_or(Type::I64, |&arg| self.function().type_of(arg).plain()));
        let planes = [0, 1, 2].map(|at| values[at].planes(types[at]));
        let ([bits, undefined, nans], from) = ([0, 1, 2].map(|plane| planes.map(|it| it[plane])), types[0]);
        let Computed { bits: result, open_lanes } = match op {
            Op::Vmuladd if !self.fuses => compute(Op::Vadd, to, to, [compute(Op::Vmul, to, to, bits).bits, bits[2], 0]),
            _ => compute(op, from, to, bits),
        };
        let lanes_of = |plane| (0..to.lanes().min(4)).fold(0, |all, at| all | u8::from(lane(to, plane, at) != 0) << at);
        let is_whole = |index| [0, u64::MAX >> (64 - from.lane_bits())].contains(&lane(from, bits[0], index));
        let nan_lanes = match op {
            _ if only_moves(op) => lanes_of(moved(op, from, to, bits, nans)),
            Op::Vneg | Op::Vabs => values[0].nan_lanes,
            Op::Vselect if (0..from.lanes()).all(is_whole) => lanes_of(bits[0] & nans[1] | !bits[0] & nans[2]),
            Op::Vcast | Op::Vand | Op::Vor | Op::Vxor | Op::Vnot | Op::Vselect => {
                values.into_iter().for_each(|value| _ = self.observe(value));
                0
            }
            Op::VintOfFloat if open_lanes != 0 => {
                self.note_target_choice("the integer for a float that is out of range");
                0
            }
            _ => open_lanes,
        };
        let undefined = if undefined == [0; 3] { 0 } else { undefined_bits(op, from, to, bits, undefined) };
        Value::of_vector(result, undefined, nan_lanes).map(|bits| to.normalise(bits))
    }

    pub(super) fn load_vector(&self, address: i64) -> Step<Value> {
        self.memory.require_readable(address, 16)?;
        let (low, high) = (self.memory.load(address, 8)?, self.memory.load(address + 8, 8)?);
        Ok(Value { further: [high.bits, high.undefined], ..low })
    }

    pub(super) fn store_vector(&mut self, address: i64, value: Value) -> Step {
        let [bits, undefined] = value.further;
        self.memory.fill(address, 16, Value::UNDEFINED)?;
        self.memory.store(address, 8, value)?;
        self.memory.store(address + 8, 8, Value { undefined, ..bits.into() })
    }
}
