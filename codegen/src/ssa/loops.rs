//! Finds the natural loops of a flow graph.

use mach::collections::refill;
use mach::dominators::Dominators;
use mach::flow::Block;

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
pub(super) struct Forest {
    /// They have no places in an order yet.
    pub loops: Vec<Loop>,
    pub headers: Vec<Block>,
    /// By block.
    pub innermost: Vec<LoopId>,
    /// For each loop, one around it that has been found, or itself.
    outer: Vec<LoopId>,
    stack: Vec<Block>,
}

impl Forest {
    /// `order` is a reverse postorder of some of so many blocks.
    pub fn find<'a>(
        &mut self,
        (order, blocks): (&[Block], usize),
        predecessors: impl Fn(Block) -> &'a [Block],
        dominators: &Dominators,
    ) {
        refill(&mut self.loops, 1, Loop { end: order.len() as u32, ..Loop::default() });
        refill(&mut self.headers, 1, Block::ENTRY);
        refill(&mut self.outer, 1, LoopId::NONE);
        refill(&mut self.innermost, blocks, LoopId::NONE);
        for &header in if dominators.has_cycle { order } else { &[] }.iter().rev() {
            self.stack.extend(predecessors(header).iter().filter(|&&it| dominators.dominates(header, it)));
            if self.stack.is_empty() {
                continue;
            }
            let id = LoopId::new(self.loops.len());
            self.loops.push(Loop::default());
            self.innermost[header] = id;
            self.headers.push(header);
            self.outer.push(id);
            while let Some(mut block) = self.stack.pop() {
                match self.outermost(self.innermost[block]) {
                    LoopId::NONE => self.innermost[block] = id,
                    inner if inner == id => continue,
                    inner => {
                        (self.loops[inner].parent, self.outer[inner], self.loops[id].has_inner) = (id, id, true);
                        block = self.headers[inner];
                    }
                }
                self.stack.extend(predecessors(block).iter().filter(|&&it| dominators.is_reachable(it)));
            }
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = LoopId> + use<> {
        (1..self.loops.len()).map(LoopId::new)
    }

    fn outermost(&mut self, mut id: LoopId) -> LoopId {
        while self.outer[id] != id {
            self.outer[id] = self.outer[self.outer[id]];
            id = self.outer[id];
        }
        id
    }
}
