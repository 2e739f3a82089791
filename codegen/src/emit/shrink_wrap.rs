//! Shrink-wrapping: a frame is set up only on the way to the blocks that need one, so an early return pays for none.
//!
//! A block needs the frame if it calls, reaches into the frame or writes a callee-saved register. A worklist spreads
//! that need over the flow graph, and a prologue goes wherever a framed block follows one that is not. Epilogues stay
//! at the exits.

use mach::collections::refill;

use super::Frame;
use crate::allocate::{Allocation, Location, Move};
use crate::code::{Area, BlockId, Code, Constant, Opcode, VReg};
use crate::input::Input;
use crate::machine::RegSet;

/// With more places than this that would set up the frame, the entry does it.
const MAX_PROLOGUES: usize = 3;

#[derive(Default)]
pub(super) struct ShrinkWrap {
    /// By block: whether it runs within the frame.
    pub is_framed: Vec<bool>,
    worklist: Vec<BlockId>,
}

impl ShrinkWrap {
    /// Finds the blocks that need the frame themselves, and returns the callee-saved registers that they write.
    pub fn find_needs(&mut self, code: &Code, allocation: &Allocation) -> RegSet {
        let mut all_written = RegSet::EMPTY;
        // The quick tier sets up any frame on entry, and seldom writes such a register.
        if code.is_quick
            && allocation.slot_count + code.cell_count > 0
            && (allocation.touched & code.callee_saved).is_empty()
        {
            self.worklist.push(BlockId::new(0));
            return all_written;
        }
        for block in code.block_ids() {
            let (touches_frame, written) = needs(code, allocation, block);
            all_written |= written;
            if touches_frame || !(written & code.callee_saved).is_empty() {
                self.worklist.push(block);
            }
        }
        self.worklist.extend(code.cleared_by_prologue().map(|_| BlockId::new(0)));
        all_written & code.callee_saved
    }

    /// Decides from those needs which blocks run within the frame.
    pub fn place_prologues(&mut self, input: Input, code: &Code, frame: &Frame) {
        if code.is_quick && !self.worklist.is_empty() {
            self.worklist.clear();
            return refill(&mut self.is_framed, code.blocks.len(), true);
        }
        refill(&mut self.is_framed, code.blocks.len(), false);
        self.spread(code);
        let prologues = code.block_ids().filter(|&block| self.has_prologue(code, block)).count();
        // A stack check makes each prologue three times as long.
        let most = MAX_PROLOGUES - usize::from(frame.is_checked);
        // With no link register, a profiler that follows the chain would miss the caller of code without a frame.
        let always_links = frame.is_chained && input.target.isa.pushed_by_call > 0;
        if always_links || prologues > if input.wants_small_code() { 0 } else { most } {
            self.is_framed.fill(true);
        }
    }

    pub fn has_prologue(&self, code: &Code, block: BlockId) -> bool {
        self.is_framed[block] && code.predecessors[block.index()].first().is_none_or(|&before| !self.is_framed[before])
    }

    /// A frame lasts until the function is left, and all the ways into a join agree on it.
    fn spread(&mut self, code: &Code) {
        while let Some(block) = self.worklist.pop() {
            if std::mem::replace(&mut self.is_framed[block], true) {
                continue;
            }
            self.worklist.extend(&code.successors[block.index()]);
            let has_no_other_way = |before: &&BlockId| {
                code.successors[before.index()].len() <= 2
                    && code.successors[before.index()].iter().all(|&it| self.is_framed[it])
            };
            self.worklist.extend(code.predecessors[block.index()].iter().filter(has_no_other_way));
        }
    }
}

/// Whether a block reaches into the frame or calls, and the registers that it writes.
fn needs(code: &Code, allocation: &Allocation, block: BlockId) -> (bool, RegSet) {
    let (mut touches_frame, mut written) = (false, RegSet::EMPTY);
    let instrs = code.blocks[block].instrs.range();
    for &Move { to, from, vreg } in allocation.moves_in(instrs.clone()).iter().chain(allocation.edge_moves(block)) {
        touches_frame |= matches!(to, Location::Slot(_)) || matches!(from, Location::Slot(_));
        touches_frame |=
            from == Location::Constant && matches!(code.constant(vreg), Constant::Local(_) | Constant::Incoming(_));
        if let Location::Reg(reg) = to {
            written |= reg;
        }
    }
    for instr in &code.instrs[instrs] {
        touches_frame |= match instr.opcode {
            Opcode::Call(_)
            | Opcode::Try(_)
            | Opcode::ReturnAddr
            | Opcode::Store(Area::Outgoing(_) | Area::Cell(_), _)
            | Opcode::ThreadLocal(_)
            | Opcode::Stack(_) => true,
            Opcode::Alloc(_) => code.allocates_by_call,
            _ => {
                code.locals_end > code.handler_records_end
                    && code.operands(instr.inputs()).iter().any(|input| input.vreg == VReg::FRAME)
            }
        };
        if !code.callee_saved.is_empty() {
            code.operands(instr.results()).iter().for_each(|result| written |= result.reg);
        }
    }
    (touches_frame, written)
}
