//! Checks the models of ops against `mach::eval`, through which the interpreter computes.

use isle::proof::{Datum, Models, State, Term, typings};
use mach::eval::eval;
use mach::{Op, Type};

use crate::solver::Solver;
use crate::support::Outcome;
use crate::{calls, edges};

pub fn check(models: &Models, ops: &[Op]) -> Outcome {
    let (mut solver, mut faults) = (Solver::new(), Vec::new());
    // A symbol's address is the linker's to choose.
    for &op in ops.iter().filter(|&&op| op.is_pure() && op != Op::Symbol) {
        for to in [Type::I32, Type::I64, Type::F32, Type::F64] {
            for types in typings(op, to) {
                let edges =
                    |ty: &Type| if ty.is_float() { edges::floats(ty.bits()) } else { edges::integers(ty.bits()) };
                let rows = edges::combinations(&types.iter().map(edges).collect::<Vec<_>>(), 700);
                let call = |row: &Vec<u64>| {
                    let operands = types.iter().zip(row).map(|(ty, &bits)| Term::bits(ty.bits(), bits.into()).into());
                    Datum::record("op", [Datum::named(op), Datum::Number(to.bits().into())].into_iter().chain(operands))
                };
                let inputs: Vec<Datum> = rows.iter().map(call).collect();
                let values =
                    calls::evaluate(&mut solver, &inputs, |call| calls::perform(models, call, &mut State::default()));
                for ((row, input), value) in rows.iter().zip(&inputs).zip(values) {
                    let operands =
                        std::array::from_fn(|at| row.get(at).map_or(0, |&bits| types[at].normalise(bits as i64)));
                    let expected = eval(op, types[types.len() - 1], to, operands);
                    let value = value?;
                    let found = value.literal().filter(|&bits| !is_some_nan(models, to.bits(), bits));
                    if found.map(|bits| to.normalise(bits as i64)) != expected {
                        faults.push(format!("{input} is {value} in the model, and {expected:x?} in eval"));
                    }
                }
            }
        }
    }
    calls::verdict(faults)
}

/// Whether these are the bits with which models say that some NaN has been computed.
pub fn is_some_nan(models: &Models, width: u32, bits: u128) -> bool {
    let marker = models.call("some_nan", &[Datum::Number(width.into())], &mut State::default());
    marker.expect("the models of ops define it").literal() == Some(bits & !(1 << (width - 1)))
}
