//! Constant folding of vector ops. A constant whose halves differ is a `vpair` of two numbers.

use mach::vectors::{Computed, compute, halves, join};
use mach::{Op, Type};

use crate::ssa::{Builder, Graph, Kind, Value};

fn bits_of(graph: &Graph, value: Value) -> Option<u128> {
    match graph.nodes[value].kind {
        Kind::Const(bits) => Some(join(bits, bits)),
        Kind::Pure(Op::Vpair) => {
            let [low, high, _] = graph.nodes[value].args.map(|half| graph.constant(graph.resolve(half)));
            Some(join(low?, high?))
        }
        _ => None,
    }
}

/// The constant that a vector op gives, if its operands are constants and the target has no say in it.
pub(super) fn fold(builder: &mut impl Builder, op: Op, ty: Type, args: [Value; 3]) -> Option<Value> {
    let (graph, mut operands) = (builder.graph(), [0; 3]);
    for (bits, &arg) in operands.iter_mut().zip(&args[..op.operands().len()]) {
        *bits = bits_of(graph, arg)?;
    }
    // The interpreter computes with the same function.
    let Computed { bits, open_lanes: 0 } = compute(op, graph.nodes[args[0]].ty, ty, operands) else { return None };
    let [low, high] = halves(bits);
    if low == high || !ty.is_vector() {
        return Some(graph.number(ty, ty.normalise(low)));
    }
    let [low, high] = [low, high].map(|half| graph.number(Type::I64, half));
    (op != Op::Vpair).then(|| builder.binary(Op::Vpair, ty, low, high))
}
