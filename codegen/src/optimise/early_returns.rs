//! Gives the paths that make no call their own copy of a return that they share with others. They then need no frame.

use mach::flow::Block;
use mach::limits::TooTangled;

use crate::input::Input;
use crate::ssa::{Duplicator, Graph, Kind, Terminator};

/// The most instructions in a returning block that is copied.
const MAX_COPIED: usize = 2;

/// Returns whether it has copied any.
pub(crate) fn run(input: Input, graph: &mut Graph, duplicator: &mut Duplicator) -> Result<bool, TooTangled> {
    let is_shared = |graph: &Graph, block: Block| {
        matches!(graph.blocks[block].terminator, Terminator::Return(_))
            && graph.predecessors(block).len() > 1
            && graph.copying_cost(block, MAX_COPIED).is_some()
    };
    if !graph.order.iter().any(|&block| is_shared(graph, block)) {
        return Ok(false);
    }
    // By block: whether a call may have been made by its end. What a loop does is not looked at.
    let mut has_called = vec![true; graph.blocks.len()];
    for position in 0..graph.order.len() {
        let block = graph.order[position];
        let early: Vec<Block> = graph.predecessors(block).iter().copied().filter(|&from| !has_called[from]).collect();
        let is_early = early.len() == graph.predecessors(block).len();
        has_called[block] = !is_early || graph.nodes_of(block).any(|(_, node)| matches!(node.kind, Kind::Call(..)));
        if !is_early && !early.is_empty() && is_shared(graph, block) {
            let copy = duplicator.copy(graph, block, None);
            early.into_iter().for_each(|from| graph.redirect(from, copy));
        }
    }
    duplicator.finish(input, graph)
}
