//! The edges of the control-flow graph, and what follows from them: predecessors, block order, dominators and loops.

use std::slice;

use mach::dominators::{Dominators, Edges};
use mach::flow::Block;

use super::{Graph, Terminator};

impl Edges for Graph {
    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    fn successors(&self, block: Block) -> &[Block] {
        self.successors(block)
    }

    #[inline]
    fn predecessors(&self, block: Block) -> &[Block] {
        self.predecessors(block)
    }
}

impl Graph {
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        match &self.blocks[block].terminator {
            Terminator::Jump(target, _) => slice::from_ref(target),
            Terminator::Branch(_, targets) | Terminator::Try(_, targets) | Terminator::Invoke(_, targets) => targets,
            &(Terminator::Switch(_, index) | Terminator::IndirectJump(_, index)) => {
                &self.switches[index as usize].targets
            }
            Terminator::Return(_) | Terminator::TailCall(..) | Terminator::Raise(..) | Terminator::Trap => &[],
            Terminator::LoweredReturn(_) | Terminator::LoweredTailCall(_) => &[],
        }
    }

    /// Only those that can be reached.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        block == Block::ENTRY || !self.predecessors(block).is_empty()
    }

    /// Without any, it has no joins and no loops.
    pub fn has_jumps(&self) -> bool {
        self.order.iter().any(|&block| matches!(self.blocks[block].terminator, Terminator::Jump(..)))
    }

    /// Works out the analyses, given the dominator tree.
    pub(super) fn analyse_edges(&mut self, dominators: &Dominators) {
        self.dominators.copy_from(dominators);
        self.order.clone_from(&dominators.order);
        self.analyse_order();
    }

    /// Brings the analyses up to date after edges have been removed, and none added.
    ///
    /// The dominator tree stays, which saves time, since all that it says is still true. But a block may have gained
    /// dominators that the tree does not show. So no pass may conclude anything from "does not dominate".
    pub fn remove_unreachable_blocks(&mut self) {
        let (mut is_reached, mut stack) = (vec![false; self.blocks.len()], vec![Block::ENTRY]);
        while let Some(block) = stack.pop() {
            if !std::mem::replace(&mut is_reached[block], true) {
                stack.extend(self.successors(block));
            }
        }
        self.order.retain(|&block| is_reached[block]);
        self.analyse_order();
    }

    fn analyse_order(&mut self) {
        self.find_predecessors();
        self.find_loops();
    }

    pub(super) fn find_loops(&mut self) {
        self.number_blocks();
        let mut loops = std::mem::take(&mut self.loops);
        loops.find(self, &self.order, &self.dominators);
        self.loops = loops;
    }

    /// From the edges that leave the blocks of `order`.
    pub(super) fn find_predecessors(&mut self) {
        let mut predecessors = std::mem::take(&mut self.predecessors);
        let edges = self.order.iter().flat_map(|&from| self.successors(from).iter().map(move |to| (to.index(), from)));
        predecessors.fill(self.blocks.len(), edges);
        self.predecessors = predecessors;
    }

    /// Gives each block its position, after `order` has changed.
    pub fn number_blocks(&mut self) {
        for (position, &block) in self.order.iter().enumerate() {
            self.blocks[block].position = position as u32;
        }
    }
}
