//! The `f80` ops, which compute as the x87 does.

use rustc_apfloat::ieee::{Double, Single, X87DoubleExtended as Extended};
use rustc_apfloat::{Float, FloatConvert};

use super::{Interpreter, Step, Value, undefined};
use crate::vectors::join;
use crate::{Arg, Op, Type};

/// How many results C returns on the stack of the x87, at most.
const MAX_PUSHED: usize = 2;

impl Interpreter<'_> {
    pub(super) fn on_extended(&mut self, op: Op, ty: Type, args: &[Arg]) -> Step<Value> {
        let [x, y] = [0, 1].map(|at| args.get(at).map_or(Value::default(), |&arg| self.read(arg)));
        let [a, b] = [x, y].map(|it| Extended::from_bits(join(it.bits, it.further[0] & 0xffff)));
        let is_open = |it: Value| it.undefined != 0 || op != Op::F80OfFloat && it.further[1] & 0xffff != 0;
        let open = if is_open(x) || is_open(y) { u128::MAX } else { 0 };
        let result = match op {
            Op::F80Push if self.extended.len() == MAX_PUSHED => {
                return undefined("two floats have been pushed already");
            }
            Op::F80Push => return Ok(*self.extended.push_mut(Value { further: x.further.map(|it| it & 0xffff), ..x })),
            Op::F80Pop => return self.extended.pop().map_or_else(|| undefined("no float has been pushed"), Ok),
            Op::F80Compare => {
                let outcome = a.partial_cmp(&b).map_or(3, |order| [1, 2, 0][(order as i8 + 1) as usize]);
                return Ok(Value { undefined: open as i64 & 3, ..outcome.into() });
            }
            Op::F80ToFloat => {
                let (single, double): (Single, Double) = (a.convert(&mut false).value, a.convert(&mut false).value);
                let bits = if ty == Type::F32 { single.to_bits() } else { double.to_bits() };
                return Ok(Value {
                    undefined: ty.normalise(open as i64),
                    nan_lanes: a.is_nan().into(),
                    ..(bits as i64).into()
                });
            }
            Op::F80OfFloat => Double::from_bits((x.bits as u64).into()).convert(&mut false).value,
            Op::F80Add => (a + b).value,
            Op::F80Sub => (a - b).value,
            Op::F80Mul => (a * b).value,
            _ => (a / b).value,
        };
        Ok(Value::of_vector(result.to_bits(), open >> 48, if result.is_nan() { 0b11 } else { 0 }))
    }
}
