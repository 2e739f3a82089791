//! Checks the models of ops against `mach::eval`, through which the interpreter computes.

use isle::proof::{Datum, Models, State, TYPES, Term, op_call, typings};
use mach::eval::eval;
use mach::vectors::{self, Computed};
use mach::{Op, Type};

use crate::solver::Solver;
use crate::support::Outcome;
use crate::{calls, edges};

pub fn check(models: &Models, ops: &[Op]) -> Outcome {
    let (mut solver, mut faults) = (Solver::new(), Vec::new());
    // A symbol's address is the linker's to choose.
    for &op in ops.iter().filter(|&&op| op.is_pure() && op != Op::Symbol) {
        // Other ops only pass a vector on.
        for to in TYPES.into_iter().filter(|ty| op.is_vector() || !ty.is_vector()) {
            for types in typings(op, to) {
                let most = if op.is_vector() { 120 } else { 700 };
                let rows = edges::combinations(&types.iter().map(|&ty| edges_of(ty)).collect::<Vec<_>>(), most);
                let call = |row: &Vec<u128>| {
                    let operands = types.iter().zip(row).map(|(ty, &bits)| Term::bits(ty.bits(), bits as i128).into());
                    let (name, args) = op_call(op, types[0], to, operands);
                    Datum::record(name, args)
                };
                let inputs: Vec<Datum> = rows.iter().map(call).collect();
                let values =
                    calls::evaluate(&mut solver, &inputs, |call| calls::perform(models, call, &mut State::default()));
                for ((row, input), value) in rows.iter().zip(&inputs).zip(values) {
                    let (value, expected) = (value?, expected_lanes(op, &types, to, row));
                    let lane = |index| {
                        value
                            .literal()
                            .map(|bits| vectors::lane(to, bits, index))
                            .filter(|&bits| !to.lane().is_float() || !is_some_nan(models, to.lane_bits(), bits.into()))
                    };
                    if !(0..to.lanes()).map(lane).eq(expected.iter().copied()) {
                        faults.push(format!("{input} is {value} in the model, and {expected:x?} in eval"));
                    }
                }
            }
        }
    }
    calls::verdict(faults)
}

fn edges_of(ty: Type) -> Vec<u128> {
    if ty.is_vector() {
        return edges::vectors(ty.lane_bits(), ty.lane().is_float(), 120);
    }
    let words = if ty.is_float() { edges::floats(ty.bits()) } else { edges::integers(ty.bits()) };
    words.into_iter().map(u128::from).collect()
}

/// The lanes of the result, of which a scalar has one. Those that Mach leaves open are `None`.
fn expected_lanes(op: Op, types: &[Type], to: Type, row: &[u128]) -> Vec<Option<u64>> {
    if !op.is_vector() {
        let operands = std::array::from_fn(|at| row.get(at).map_or(0, |&bits| types[at].normalise(bits as i64)));
        return vec![eval(op, types[types.len() - 1], to, operands).map(|bits| vectors::lane(to, bits as u128, 0))];
    }
    let Computed { bits, open_lanes } =
        vectors::compute(op, types[0], to, std::array::from_fn(|at| row.get(at).copied().unwrap_or(0)));
    // The models say nothing of a vector in which one float is out of range.
    let open = if op == Op::VintOfFloat && open_lanes != 0 { u32::MAX } else { open_lanes.into() };
    (0..to.lanes()).map(|index| (open >> index & 1 == 0).then(|| vectors::lane(to, bits, index))).collect()
}

/// Whether these are the bits with which models say that some NaN has been computed.
pub fn is_some_nan(models: &Models, width: u32, bits: u128) -> bool {
    let marker = models.call("some_nan", &[Datum::Number(width.into())], &mut State::default());
    marker.expect("the models of ops define it").literal() == Some(bits & !(1 << (width - 1)))
}
