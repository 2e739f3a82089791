//! Finds the blocks that can run, their loops, their order, and those that are cold.

use mach::collections::{Lists, refill};
use mach::dominators::Dominators;
use mach::flow::{Block, Flow};

use super::{Graph, Terminator};

mach::index_type! {
    /// A natural loop. The default stands for the whole function.
    LoopId
}

impl LoopId {
    pub const NONE: LoopId = LoopId::new(0);
}

/// A loop's blocks are those from `start`, its header, up to `end` in the order. Inner loops come before outer ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct Loop {
    pub start: u32,
    pub end: u32,
    pub parent: LoopId,
    pub has_inner: bool,
}

#[derive(Default)]
pub(super) struct Orderer {
    reached: Vec<bool>,
    edges: Vec<(Block, Block)>,
    stack: Vec<Block>,
    headers: Vec<Block>,
    /// For each loop, one around it that has been found, or itself.
    outer: Vec<LoopId>,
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
        refill(&mut graph.loops, 1, Loop { end: graph.order.len() as u32, ..Loop::default() });
        refill(&mut self.headers, 1, Block::ENTRY);
        refill(&mut self.outer, 1, LoopId::NONE);
        for &header in graph.order.iter().rev() {
            self.stack
                .extend(graph.predecessors[header.index()].iter().filter(|&&it| dominators.dominates(header, it)));
            if self.stack.is_empty() {
                continue;
            }
            let id = LoopId::new(graph.loops.len());
            graph.loops.push(Loop::default());
            graph.blocks[header].innermost = id;
            self.headers.push(header);
            self.outer.push(id);
            while let Some(mut block) = self.stack.pop() {
                match self.outermost(graph.blocks[block].innermost) {
                    LoopId::NONE => graph.blocks[block].innermost = id,
                    inner if inner == id => continue,
                    inner => {
                        (graph.loops[inner].parent, self.outer[inner], graph.loops[id].has_inner) = (id, id, true);
                        block = self.headers[inner];
                    }
                }
                self.stack.extend(&graph.predecessors[block.index()]);
            }
        }
    }

    fn outermost(&mut self, mut id: LoopId) -> LoopId {
        while self.outer[id] != id {
            self.outer[id] = self.outer[self.outer[id]];
            id = self.outer[id];
        }
        id
    }

    /// Pulls the blocks of each loop up behind its header.
    fn gather_loops(&mut self, graph: &mut Graph) {
        let owner = |block: Block| {
            let id = graph.blocks[block].innermost;
            if self.headers[id] == block { graph.loops[id].parent } else { id }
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
