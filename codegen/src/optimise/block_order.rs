//! Orders the blocks so that those of each loop lie together, behind its header, and finds the blocks that are cold.
//!
//! Selection and allocation go by this order. `emit/` then moves the cold blocks to the end.

use mach::collections::Lists;
use mach::flow::Block;

use super::frequencies;
use crate::input::Input;
use crate::ssa::{Graph, LoopId, Terminator};

#[derive(Default)]
pub struct BlockOrder {
    /// By loop: its own blocks, and the headers of the loops just within it.
    members: Lists<Block>,
    /// The loops that are being laid out, each with how many of its members are done.
    open: Vec<(LoopId, usize)>,
}

impl BlockOrder {
    pub(crate) fn run(&mut self, input: Input, graph: &mut Graph) {
        if !graph.loops.is_empty() {
            self.gather_loops(graph);
            graph.number_blocks();
        }
        find_cold_blocks(graph);
        if input.options.optimise {
            frequencies::estimate(graph);
        }
    }

    fn gather_loops(&mut self, Graph { order, loops, .. }: &mut Graph) {
        let owner = |block: Block| {
            let id = loops.innermost[block];
            if loops.is_header(block) { loops.all[id].parent } else { id }
        };
        self.members.fill(loops.all.len(), order.iter().map(|&block| (owner(block).index(), block)));
        order.clear();
        self.open.push((LoopId::NONE, 0));
        while let Some((id, next)) = self.open.pop() {
            let Some(&block) = self.members[id.index()].get(next) else {
                loops.all[id].end = order.len() as u32;
                continue;
            };
            self.open.push((id, next + 1));
            let inner = loops.innermost[block];
            if inner != id {
                loops.all[inner].start = order.len() as u32;
                self.open.push((inner, 0));
            }
            order.push(block);
        }
    }
}

/// A block is cold if it can be reached only through cold blocks, or can end only in them, in a raise or in a trap.
pub fn find_cold_blocks(graph: &mut Graph) {
    for (position, &block) in (0..).zip(&graph.order).skip(1) {
        let mut before = graph.predecessors(block).iter().map(|&it| &graph.blocks[it]);
        if before.all(|it| it.cold || it.position >= position) {
            graph.blocks[block].cold = true;
        }
    }
    for &block in graph.order[1..].iter().rev() {
        graph.blocks[block].cold |= match (graph.blocks[block].terminator, graph.successors(block)) {
            (Terminator::Raise(..) | Terminator::Trap, _) => true,
            (_, []) => false,
            (_, successors) => successors.iter().all(|&it| graph.blocks[it].cold),
        };
    }
}
