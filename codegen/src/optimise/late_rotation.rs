//! Loop rotation for the loops that have a short test at their top only once slots are promoted and calls inlined, as
//! one over an iterator has. `loop_rotation.rs` has done the others, more cheaply.
//!
//! The way into the loop gets a copy of the header, which leaves the original as the last block of each round.

use mach::Op;
use mach::flow::Block;

use crate::ssa::{Duplicator, Graph, Kind, LoopId, Terminator, Value};

/// The most instructions in a header that is copied.
const MAX_ROTATED: usize = 12;

/// The cold blocks must be marked. It leaves the copies for the duplicator to finish.
pub(crate) fn run(graph: &mut Graph, duplicator: &mut Duplicator) {
    let chosen: Vec<(LoopId, Block)> = graph.loops.ids().filter_map(|id| Some((id, way_in(graph, id)?))).collect();
    for (id, from) in chosen {
        let copy = duplicator.copy(graph, graph.loops.all[id].header, None);
        graph.redirect(from, copy);
    }
}

/// The way into a loop that tests at its top and not at its bottom.
fn way_in(graph: &Graph, id: LoopId) -> Option<Block> {
    let header = graph.loops.all[id].header;
    let is_within = |block: Block| graph.loops.contains(id, block);
    let can_leave = |block: Block| {
        let is_exit = |&to: &Block| !is_within(to) && !graph.blocks[to].cold;
        matches!(graph.blocks[block].terminator, Terminator::Branch(..)) && graph.successors(block).iter().any(is_exit)
    };
    let is_closed = |&latch: &Block| {
        let is_tested = graph.first(latch) == Value::NONE && graph.predecessors(latch).iter().all(|&it| can_leave(it));
        // A poll's own branch closes the loop, and `loop_rotation.rs` has dealt with tail calls.
        let ends_in_poll = graph.nodes[graph.last(latch)].kind == Kind::Impure(Op::Poll);
        is_within(latch) && (is_tested || ends_in_poll || graph.blocks[latch].is_self_tail_call)
    };
    let mut entries = graph.predecessors(header).iter().filter(|&&from| !is_within(from));
    let from = entries.next().copied().filter(|_| entries.next().is_none())?;
    let is_worthwhile = !graph.blocks[header].cold
        && can_leave(header)
        && !graph.predecessors(header).iter().any(is_closed)
        && graph.copying_cost(header, MAX_ROTATED).is_some();
    is_worthwhile.then_some(from)
}
