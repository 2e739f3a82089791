//! Constant folding: of operations, of loads from read-only data, and of branches.

use mach::collections::Span;
use mach::eval::eval;
use mach::flow::Block;
use mach::{Chunk, Effects, Module, Op, Type};

use crate::call_graph::is_final;
use crate::input::Input;
use crate::ssa::{Graph, Kind, Node, Terminator, Value};
use crate::static_data::Contents;

/// The constant that a pure op gives, if its operands are constants and it is defined for them.
#[inline]
pub(super) fn fold(graph: &mut Graph, module: &Module, op: Op, ty: Type, args: [Value; 3]) -> Option<Value> {
    if !graph.nodes[args[0]].is_constant() {
        return None;
    }
    let [x, y, _] = args;
    match op {
        Op::Move => return Some(x),
        Op::Add
            if let Some(sum) = graph.offset_address(module, x, y).or_else(|| graph.offset_address(module, y, x)) =>
        {
            return Some(sum);
        }
        Op::Eq | Op::Ne if graph.constant(y) == Some(0) && is_never_null(module, graph.nodes[x].kind) => {
            return Some(graph.number(ty, (op == Op::Ne).into()));
        }
        _ => {}
    }
    let (args, mut bits) = (&args[..op.operands().len()], [0; 3]);
    for (bits, &arg) in bits.iter_mut().zip(args) {
        *bits = graph.constant(arg)?;
    }
    if op.is_vector() {
        return None;
    }
    // The interpreter computes with the same function.
    let result = eval(op, graph.nodes[*args.last()?].ty, ty.plain(), bits)?;
    Some(graph.number(ty, result))
}

fn is_never_null(module: &Module, address: Kind) -> bool {
    matches!(address, Kind::Symbol(symbol, 0) if module.defines(symbol) && is_final(module, symbol))
}

/// Turns a branch or a switch on a constant into a jump. Returns whether it did.
#[inline]
pub(super) fn fold_branch(graph: &mut Graph, block: Block) -> bool {
    let (Terminator::Branch(value, _) | Terminator::Switch(value, _)) = graph.blocks[block].terminator else {
        return false;
    };
    let taken = graph.constant(value).and_then(|known| taken(graph, block, known));
    taken.inspect(|&target| graph.blocks[block].terminator = Terminator::Jump(target, Span::default())).is_some()
}

/// Where the branch or switch that ends a block goes, if it finds this number.
pub(super) fn taken(graph: &Graph, block: Block, number: i64) -> Option<Block> {
    match graph.blocks[block].terminator {
        Terminator::Branch(_, targets) => Some(targets[usize::from(number == 0)]),
        Terminator::Switch(_, index) => {
            let mut cases = graph.switches[index as usize].cases.iter();
            cases.find(|(case, _)| case.is_none_or(|case| case == number)).map(|&(_, target)| target)
        }
        _ => None,
    }
}

/// The constant that a load from read-only data gives.
#[inline]
pub(super) fn fold_load(input: Input, graph: &mut Graph, load: Value) -> Option<Value> {
    let Node { kind: Kind::Load(access), args: [base, ..], ty, .. } = graph.nodes[load] else { return None };
    let Kind::Symbol(symbol, offset) = graph.nodes[base].kind else { return None };
    if access.op.effects().intersects(Effects::ORDERED) || access.chunk == Chunk::V128 {
        return None;
    }
    match input.data.load(input.module, symbol, i64::from(offset) + i64::from(access.offset), access.chunk)? {
        Contents::Bits(bits) => {
            let above = if access.chunk.is_signed() { 64 - 8 * access.chunk.bytes() } else { 0 };
            Some(graph.number(ty, ty.normalise((bits as i64) << above >> above)))
        }
        // Code reaches any other symbol through a table, which is no better.
        Contents::Address(symbol, offset) if input.module.binds_locally(symbol) => {
            let (start, offset) = (graph.address(Kind::Symbol(symbol, 0)), graph.number(Type::I64, offset));
            graph.offset_address(input.module, start, offset)
        }
        Contents::Address(..) => None,
    }
}
