//! Tidies the control-flow graph: joins a block to the only one that jumps to it, and sends jumps past empty joins.
//!
//! That gives the other passes, and selection, long blocks and simple shapes to look at.

use mach::collections::Span;
use mach::flow::Block;

use crate::ssa::debug::Anchor;
use crate::ssa::{Graph, Kind, Terminator, Value};

/// An empty join is bypassed only if that makes no more than so many arguments.
const MAX_ARGUMENTS: usize = 256;

/// `uses` counts the readers of each value, and is kept up to date.
pub fn run(graph: &mut Graph, uses: &mut [u32]) {
    let mut has_changed = false;
    for position in 0..graph.order.len() {
        has_changed |= absorb_successors(graph, graph.order[position], uses);
    }
    if has_changed {
        graph.resolve_all();
    }
    // Last first, so that each jump is sent past a whole chain of joins at once.
    for position in (0..graph.order.len()).rev() {
        has_changed |= bypass(graph, graph.order[position], uses);
    }
    if has_changed {
        graph.recompute_analyses();
    }
}

/// The jump that ends a block, if it is nothing more.
fn plain_jump(graph: &Graph, block: Block) -> Option<(Block, Span)> {
    let info = &graph.blocks[block];
    let Terminator::Jump(target, arguments) = info.terminator else { return None };
    (!info.is_self_tail_call && info.region == graph.blocks[target].region).then_some((target, arguments))
}

fn absorb_successors(graph: &mut Graph, block: Block, uses: &mut [u32]) -> bool {
    let mut has_changed = false;
    while let Some((next, arguments)) = plain_jump(graph, block)
        && graph.predecessors(next).len() == 1
    {
        for (at, argument) in graph.blocks[next].phis.range().zip(arguments.range()) {
            let (phi, argument) = (graph.lists[at], graph.resolve(graph.lists[argument]));
            uses[argument.index()] += uses[phi.index()] - 1;
            graph.replace(phi, argument);
        }
        graph.debug.pass_on(Anchor::Start(next), graph.anchor_before(block, Value::NONE));
        graph.move_nodes(graph.first(next), block);
        let absorbed = graph.blocks[next];
        graph.blocks[next].terminator = Terminator::Trap;
        let info = &mut graph.blocks[block];
        (info.terminator, info.origin, info.epoch) = (absorbed.terminator, absorbed.origin, absorbed.epoch);
        (info.is_self_tail_call, info.cold) = (absorbed.is_self_tail_call, info.cold || absorbed.cold);
        has_changed = true;
    }
    has_changed
}

/// Sends the jump that ends a block past an empty join, whose phis serve only its own jump.
fn bypass(graph: &mut Graph, block: Block, uses: &mut [u32]) -> bool {
    let Some((join, given)) = plain_jump(graph, block) else { return false };
    let Some((target, passed)) = plain_jump(graph, join) else { return false };
    // A loop keeps its one way in, and its ways round.
    let is_forward = |from: Block, to: Block| graph.blocks[from].position < graph.blocks[to].position;
    if graph.first(join) != Value::NONE
        || !is_forward(block, join)
        || !is_forward(join, target)
        || graph.loops.is_header(join)
        || graph.loops.is_header(target)
        || graph.predecessors(join).len() * passed.len().max(1) > MAX_ARGUMENTS
    {
        return false;
    }
    let own_phi = |graph: &Graph, value: Value| match graph.nodes[value].kind {
        Kind::Phi(index) if graph.nodes[value].block == join => Some(index as usize),
        _ => None,
    };
    let reads = graph.list(passed).iter().filter(|&&it| own_phi(graph, it).is_some()).count();
    if graph.phis(join).iter().map(|&phi| uses[phi.index()] as usize).sum::<usize>() != reads {
        return false;
    }
    graph.copy_marks_of_join(join, block, given);
    let start = graph.lists.len();
    for at in passed.range() {
        let value = graph.lists[at];
        let value = own_phi(graph, value).map_or(value, |index| graph.list(given)[index]);
        graph.lists.push(value);
        uses[value.index()] += 1;
    }
    graph.list(given).iter().for_each(|value| uses[value.index()] -= 1);
    graph.blocks[block].terminator = Terminator::Jump(target, Span::new(start, graph.lists.len()));
    graph.blocks[block].cold |= graph.blocks[join].cold;
    true
}
