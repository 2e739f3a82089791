//! Finds the natural loops of a control-flow graph, and how they nest. A cycle with two ways in is not one.

use mach::collections::refill;
use mach::dominators::{Dominators, Edges};
use mach::flow::Block;

mach::index_type! {
    /// A natural loop. The default stands for the whole function.
    LoopId
}

impl LoopId {
    pub const NONE: LoopId = LoopId::new(0);
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Loop {
    /// The block that every way into the loop goes through.
    pub header: Block,
    pub parent: LoopId,
    pub has_inner: bool,
    /// Once `optimise/block_order.rs` has put its blocks together: the position of the header, and the one past its
    /// last block.
    pub start: u32,
    pub end: u32,
}

#[derive(Default)]
pub struct LoopForest {
    /// Inner loops come before outer ones.
    pub all: Vec<Loop>,
    /// By block.
    pub innermost: Vec<LoopId>,
    /// A union-find forest: for each loop, one around it that has been found, or itself.
    outer: Vec<LoopId>,
    stack: Vec<Block>,
}

impl LoopForest {
    /// `order` holds the blocks that can be reached, each after its dominators.
    pub fn find(&mut self, edges: &impl Edges, order: &[Block], dominators: &Dominators) {
        refill(&mut self.all, 1, Loop { end: order.len() as u32, ..Loop::default() });
        refill(&mut self.outer, 1, LoopId::NONE);
        refill(&mut self.innermost, edges.block_count(), LoopId::NONE);
        for &header in if dominators.has_cycle { order } else { &[] }.iter().rev() {
            // A loop is what reaches a back edge without passing the header.
            self.stack.extend(edges.predecessors(header).iter().filter(|&&it| dominators.dominates(header, it)));
            if self.stack.is_empty() {
                continue;
            }
            let id = LoopId::new(self.all.len());
            self.all.push(Loop { header, ..Loop::default() });
            self.innermost[header] = id;
            self.outer.push(id);
            while let Some(mut block) = self.stack.pop() {
                match self.outermost(self.innermost[block]) {
                    LoopId::NONE => self.innermost[block] = id,
                    inner if inner == id => continue,
                    inner => {
                        (self.all[inner].parent, self.outer[inner], self.all[id].has_inner) = (id, id, true);
                        block = self.all[inner].header;
                    }
                }
                self.stack.extend(edges.predecessors(block).iter().filter(|&&it| dominators.is_reachable(it)));
            }
        }
    }

    /// Those of the real loops.
    pub fn ids(&self) -> impl Iterator<Item = LoopId> + use<> {
        (1..self.all.len()).map(LoopId::new)
    }

    /// Whether a block lies in a loop, or in one within that.
    #[inline]
    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        // A loop comes after those within it.
        let mut inner = self.innermost[block];
        while inner != LoopId::NONE && inner < id {
            inner = self.all[inner].parent;
        }
        inner == id
    }

    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.innermost[block] != LoopId::NONE && self.all[self.innermost[block]].header == block
    }

    pub fn is_empty(&self) -> bool {
        self.all.len() == 1
    }

    fn outermost(&mut self, mut id: LoopId) -> LoopId {
        while self.outer[id] != id {
            self.outer[id] = self.outer[self.outer[id]];
            id = self.outer[id];
        }
        id
    }
}
