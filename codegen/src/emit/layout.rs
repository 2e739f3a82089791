//! Block layout: the order of the blocks in the code.
//!
//! The blocks keep the order that they came in, except that cold ones move to the end. A block that only jumps, as one
//! on a split edge does if it got no moves, is left out, and jumps to it are forwarded to where it leads.

use mach::collections::{Span, refill};

use super::shrink_wrap::ShrinkWrap;
use super::{Assembler, Label};
use crate::allocate::Allocation;
use crate::code::{BlockId, Code, Opcode};
use crate::ssa::LoopId;

#[derive(Default)]
pub(super) struct Layout {
    pub order: Vec<BlockId>,
    /// Where a jump to each block really goes.
    pub destinations: Vec<BlockId>,
    /// Whether an empty block that comes later leads back to it. It stays, so that an empty loop does.
    is_pinned: Vec<bool>,
    /// Whether a jump table, an indirect jump, a raise or the unwinder may go to each block.
    pub is_indirect_target: Vec<bool>,
}

impl Layout {
    pub fn plan(&mut self, code: &Code, allocation: &Allocation, shrink_wrap: &ShrinkWrap) {
        self.destinations.clear();
        self.destinations.extend(code.block_ids());
        refill(&mut self.is_pinned, code.blocks.len(), false);
        self.is_pinned[0] = true;
        for block in code.block_ids().rev() {
            let info = &code.blocks[block];
            // A landing pad has no code of its own if the registers that it receives are those that its join wants.
            let is_pad = matches!(code.instrs[info.instrs.start as usize].opcode, Opcode::Landing)
                && allocation.moves_in(info.instrs.range()).is_empty();
            if info.instrs.len() > 1 + usize::from(is_pad) || !matches!(code.terminator(block).opcode, Opcode::Jump) {
                continue;
            }
            let target = code.successors[block.index()][0];
            let is_empty =
                !info.is_stop && allocation.edge_moves(block).is_empty() && info.region == code.blocks[target].region;
            if is_empty && !shrink_wrap.has_prologue(code, block) && !self.is_pinned[block] {
                self.is_pinned[target] |= target <= block;
                self.destinations[block] = self.destinations[target];
            }
        }
        refill(&mut self.is_indirect_target, code.blocks.len(), false);
        for block in code.block_ids() {
            let indirect = match code.terminator(block).opcode {
                Opcode::Switch(_) | Opcode::IndirectJump => &code.successors[block.index()],
                Opcode::Try(_) | Opcode::Invoke(_) => &code.successors[block.index()][1..],
                _ => &[],
            };
            indirect.iter().for_each(|&target| self.is_indirect_target[self.destinations[target]] = true);
        }
        self.order.clear();
        for cold in [false, true] {
            self.order.extend(
                code.block_ids().filter(|&block| code.blocks[block].cold == cold && self.destinations[block] == block),
            );
        }
        // The entry comes first, however cold it is.
        let entry = self.order.iter().position(|block| block.index() == 0).unwrap_or(0);
        self.order[..=entry].rotate_right(1);
    }

    /// Where the innermost loops lie in the finished code, without their cold blocks, and how often each runs.
    pub fn hot_loops(&self, code: &Code, asm: &Assembler) -> Vec<(Span, f32)> {
        let hot_loop = |block: BlockId| {
            let id = code.blocks[block].innermost;
            (id != LoopId::NONE && !code.loops[id].has_inner && !code.blocks[block].cold).then_some(id)
        };
        let (mut loops, mut end) = (Vec::new(), asm.offset());
        for run in self.order.chunk_by(|&a, &b| hot_loop(a) == hot_loop(b)).rev() {
            let start = asm.offset_of(Label::new(run[0].index()));
            loops.extend(hot_loop(run[0]).map(|_| (Span { start, end }, code.blocks[run[0]].frequency)));
            end = start;
        }
        loops
    }
}
