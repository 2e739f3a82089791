//! Complete unrolling: a short inner loop whose number of rounds is known becomes that many copies of its body.
//!
//! The copies go in front of the loop. `simplify` then folds their counters and tests, and finds that the loop itself
//! is never reached. An array that it has indexed may then be promoted.

use mach::eval::eval;
use mach::flow::Block;

use super::induction::Counter;
use crate::ssa::{Duplicator, Graph, Kind, LoopId, Terminator, Value};

const MAX_ROUNDS: usize = 16;
/// The most instructions in all the copies of one loop, and of all a function's loops at one go.
const MAX_UNROLLED: usize = 256;
const MAX_GROWTH: usize = 2048;
/// What a round takes for its counter, which the copies do without.
const COUNTING: usize = 3;

/// The cold blocks must be marked. It leaves the copies for the duplicator to finish.
pub(crate) fn run(graph: &mut Graph, duplicator: &mut Duplicator) {
    let is_wanted = |id: LoopId| !graph.loops.all[id].has_inner && !graph.blocks[graph.loops.all[id].header].cold;
    let counted: Vec<_> =
        graph.loops.ids().filter(|&id| is_wanted(id)).filter_map(|id| Some((id, rounds(graph, id)?))).collect();
    if counted.is_empty() {
        return;
    }
    let mut members = mach::collections::Lists::default();
    members.fill(graph.loops.all.len(), graph.order.iter().map(|&block| (graph.loops.innermost[block].index(), block)));
    let mut growth = 0;
    for (id, rounds) in counted {
        let (blocks, header) = (&members[id.index()], graph.loops.all[id].header);
        let Some(size) = size(graph, blocks).map(|size| rounds * size.saturating_sub(COUNTING)) else { continue };
        let entry = graph.predecessors(header).iter().copied().find(|&from| graph.loops.innermost[from] != id);
        if let Some(mut entry) = entry.filter(|_| size <= MAX_UNROLLED && growth + size <= MAX_GROWTH) {
            growth += size.max(rounds);
            (0..rounds).for_each(|_| entry = duplicator.peel(graph, blocks, entry));
        }
    }
}

fn size(graph: &Graph, blocks: &[Block]) -> Option<usize> {
    let region = graph.blocks[blocks[0]].region;
    let of_block = |&block: &Block| {
        let info = Some(&graph.blocks[block]).filter(|info| info.region == region && !info.is_self_tail_call)?;
        let branches = match info.terminator {
            Terminator::Jump(target, _) if blocks.len() <= MAX_UNROLLED && blocks.contains(&target) => 0,
            Terminator::Branch(..) => 1,
            _ => return None,
        };
        Some(branches + graph.copying_cost(block, MAX_UNROLLED)?)
    };
    blocks.iter().map(of_block).sum()
}

/// How often the header runs at most, if a counter that starts at a constant shows that.
fn rounds(graph: &Graph, id: LoopId) -> Option<usize> {
    let by_counter = |&phi: &Value| {
        let counter = Counter::of(graph, phi)?;
        let (first, ty) = (graph.constant(counter.first)?, graph.nodes[phi].ty);
        let by_guard = |(test, holds): (Value, bool)| {
            let node = &graph.nodes[test];
            let (Kind::Pure(op), &[tested, limit]) = (node.kind, graph.operands(node)) else { return None };
            let (ahead, limit) = ([phi, counter.next].iter().position(|&it| it == tested)?, graph.constant(limit)?);
            let ends = |&round: &usize| {
                let value = ty.normalise(first.wrapping_add(counter.step.wrapping_mul((round - 1 + ahead) as i64)));
                eval(op, ty, node.ty.plain(), [value, limit, 0]).is_some_and(|outcome| (outcome != 0) != holds)
            };
            (1..=MAX_ROUNDS).find(ends)
        };
        counter.guards(graph).filter_map(by_guard).min()
    };
    graph.phis(graph.loops.all[id].header).iter().filter_map(by_counter).min()
}
