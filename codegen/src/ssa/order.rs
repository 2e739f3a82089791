//! Finds the blocks that can run, their loops, their order, and those that are cold.

use mach::collections::{Lists, refill};
use mach::dominators::Dominators;
use mach::flow::{Block, Flow};

use super::loops::{Forest, LoopId};
use super::{Graph, Terminator};

#[derive(Default)]
pub(super) struct Orderer {
    reached: Vec<bool>,
    edges: Vec<(Block, Block)>,
    stack: Vec<Block>,
    forest: Forest,
    /// The blocks of each loop, with the headers of its inner loops.
    members: Lists<Block>,
    open: Vec<(LoopId, usize)>,
}

impl Orderer {
    pub fn order(&mut self, graph: &mut Graph, flow: &Flow, dominators: &Dominators) {
        self.find_edges(graph, flow);
        graph.order.clear();
        graph.order.extend(dominators.order.iter().filter(|&&block| self.reached[block]));
        self.find_loops(graph, dominators);
        if graph.loops.len() > 1 {
            self.gather_loops(graph);
        }
        for (position, &block) in graph.order.iter().enumerate() {
            graph.blocks[block].position = position as u32;
        }
        find_cold(graph);
    }

    fn find_edges(&mut self, graph: &mut Graph, flow: &Flow) {
        refill(&mut self.reached, flow.blocks.len(), false);
        self.edges.clear();
        self.stack.push(Block::ENTRY);
        self.reached[Block::ENTRY] = true;
        while let Some(block) = self.stack.pop() {
            let successors = match &graph.blocks[block].terminator {
                Terminator::Jump(target, _) => std::slice::from_ref(target),
                _ => flow.successors(block),
            };
            for &successor in successors {
                self.edges.push((block, successor));
                if !std::mem::replace(&mut self.reached[successor], true) {
                    self.stack.push(successor);
                }
            }
        }
        graph.successors.fill(flow.blocks.len(), self.edges.iter().map(|&(from, to)| (from.index(), to)));
        graph.predecessors.fill(flow.blocks.len(), self.edges.iter().map(|&(from, to)| (to.index(), from)));
    }

    fn find_loops(&mut self, graph: &mut Graph, dominators: &Dominators) {
        let predecessors = |block: Block| &graph.predecessors[block.index()];
        self.forest.find((&graph.order, graph.blocks.len()), predecessors, dominators);
        graph.loops.clone_from(&self.forest.loops);
        graph.order.iter().for_each(|&block| graph.blocks[block].innermost = self.forest.innermost[block]);
    }

    /// Pulls the blocks of each loop up behind its header.
    fn gather_loops(&mut self, graph: &mut Graph) {
        let owner = |block: Block| {
            let id = graph.blocks[block].innermost;
            if self.forest.headers[id] == block { graph.loops[id].parent } else { id }
        };
        self.members.fill(graph.loops.len(), graph.order.iter().map(|&block| (owner(block).index(), block)));
        graph.order.clear();
        self.open.push((LoopId::NONE, 0));
        while let Some((id, next)) = self.open.pop() {
            let Some(&block) = self.members[id.index()].get(next) else {
                graph.loops[id].end = graph.order.len() as u32;
                continue;
            };
            self.open.push((id, next + 1));
            let inner = graph.blocks[block].innermost;
            if inner != id {
                graph.loops[inner].start = graph.order.len() as u32;
                self.open.push((inner, 0));
            }
            graph.order.push(block);
        }
    }
}

/// A block is cold if it can only end in a raise or a trap, or only be reached through cold blocks.
fn find_cold(graph: &mut Graph) {
    for &block in &graph.order[1..] {
        let position = graph.blocks[block].position;
        let mut before = graph.predecessors[block.index()].iter().map(|&it| &graph.blocks[it]);
        if before.all(|it| it.cold || it.position >= position) {
            graph.blocks[block].cold = true;
        }
    }
    for &block in graph.order[1..].iter().rev() {
        graph.blocks[block].cold |= match graph.blocks[block].terminator {
            Terminator::Raise(..) | Terminator::Trap => true,
            Terminator::Return(_) | Terminator::TailCall(_) => false,
            _ => graph.successors[block.index()].iter().all(|&it| graph.blocks[it].cold),
        };
    }
}
