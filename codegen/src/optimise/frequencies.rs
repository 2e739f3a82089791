//! Guesses how often each block runs for one entry to its function, from the shape of the code alone.

use mach::Op;
use mach::flow::Block;

use crate::ssa::{Graph, Kind, LoopId, Terminator};

/// How many rounds a loop is taken to make.
const ROUNDS: f32 = 8.0;
/// The odds of a cold block, and of two numbers being equal, where other outcomes have 1.
const COLD: f32 = 1.0 / 256.0;
const EQUAL: f32 = 0.5;
/// So that deep nests neither overflow nor vanish.
const LIMITS: [f32; 2] = [1e-12, 1e12];

/// The blocks must be in their final order, with the cold ones marked.
pub(super) fn estimate(graph: &mut Graph) {
    graph.order.iter().for_each(|&block| graph.blocks[block].frequency = 0.0);
    graph.blocks[Block::ENTRY].frequency = 1.0;
    for position in 0..graph.order.len() {
        let block = graph.order[position];
        let rounds = if graph.loops.is_header(block) { ROUNDS } else { 1.0 };
        let own = (graph.blocks[block].frequency * rounds).clamp(LIMITS[0], LIMITS[1]);
        graph.blocks[block].frequency = own;
        let count = graph.successors(block).len();
        let total: f32 = (0..count).map(|side| odds(graph, block, side)).sum();
        for side in 0..count {
            let (to, share) = (graph.successors(block)[side], own * odds(graph, block, side) / total);
            if graph.blocks[to].position as usize > position {
                graph.blocks[to].frequency += share;
            }
        }
    }
}

/// Those of the successor with an index.
#[inline]
fn odds(graph: &Graph, block: Block, side: usize) -> f32 {
    let (info, within) = (&graph.blocks[block], graph.loops.all[graph.loops.innermost[block]]);
    let to = &graph.blocks[graph.successors(block)[side]];
    match info.terminator {
        _ if to.cold && !info.cold => COLD,
        Terminator::Branch(..) if graph.loops.innermost[block] != LoopId::NONE && to.position >= within.end => {
            1.0 / (ROUNDS - 1.0)
        }
        Terminator::Branch(test, _) => match (graph.nodes[test].kind, side) {
            (Kind::Pure(Op::Eq | Op::Feq), 0) | (Kind::Pure(Op::Ne | Op::Fne), 1) => EQUAL,
            _ => 1.0,
        },
        _ => 1.0,
    }
}
