//! The allocator of the quick tier. It keeps values in registers only along straight code, and so needs no liveness.
//!
//! A value that outlives its block is stored before the block ends, and a phi lives in its slot. So a join starts with
//! empty registers, and there is nothing to resolve. One backward scan finds the last reader of each value in the order
//! of the code. Its slot is kept until there, or to the end of any cycle that holds that reader and not the definition.
//!
//! Only the tracked values of `safepoints.rs` get real liveness, since a stack map must be exact.

use mach::collections::{Span, refill};
use mach::limits::TooTangled;

use super::{Location, Move, Pass};
use crate::code::{BlockId, Code, Constraint, Opcode, VReg};
use crate::machine::{PReg, RegSet};

/// The instructions over which a value needs its slot.
#[derive(Clone, Copy, Default)]
pub(super) struct Interval {
    start: u32,
    end: u32,
    /// The end of the block that `end` is in.
    block_end: u32,
    /// The register that some instruction wants it in.
    hint: PReg,
}

#[derive(Default)]
pub(super) struct Intervals {
    /// By value.
    all: Vec<Interval>,
    /// By block: the end of the last block that goes back to it.
    reach: Vec<u32>,
    /// The outermost cycles that start after the scan's place, last first.
    cycles: Vec<Span>,
    /// Those of the edges, until the instructions have all theirs.
    edge_moves: Vec<Move>,
}

impl Intervals {
    /// Also marks the last uses, but for those of tracked values.
    pub fn find(&mut self, code: &mut Code) {
        refill(&mut self.all, code.vregs.len(), Interval::default());
        refill(&mut self.reach, code.blocks.len(), 0);
        self.cycles.clear();
        for block in code.block_ids().rev() {
            let instrs = code.blocks[block].instrs;
            for &after in code.successors[block.index()].iter().chain(&code.handler(block)) {
                self.reach[after] = self.reach[after].max(if after <= block { instrs.end } else { 0 });
            }
            if let Opcode::Jump = code.terminator(block).opcode {
                for phi in code.operands(code.blocks[code.successors[block.index()][0]].phis) {
                    let interval = &mut self.all[phi.vreg];
                    (interval.end, interval.block_end) =
                        (interval.end.max(instrs.end), interval.block_end.max(instrs.end));
                    *interval = lasting(*interval, instrs.end - 1, &self.cycles);
                }
            }
            self.scan(code, instrs);
            for index in code.blocks[block].phis.range() {
                code.operands[index].is_last &= code.is_tracked(code.operands[index].vreg);
            }
            if self.reach[block] > 0 {
                let mut end = self.reach[block];
                while let Some(inner) = self.cycles.pop_if(|inner| inner.start < end) {
                    end = end.max(inner.end);
                }
                self.cycles.push(Span { start: instrs.start, end });
            }
        }
    }

    #[inline]
    fn scan(&mut self, Code { instrs, operands, vregs, has_setjmp, .. }: &mut Code, block: Span) {
        let (all, vregs) = (&mut self.all[..], &vregs[..]);
        for (instr, at) in instrs[block.range()].iter().zip(block.start..block.end).rev() {
            let (results, inputs) = operands[instr.operands.range()].split_at_mut(instr.result_count.into());
            for result in results {
                let interval = &mut all[result.vreg.index()];
                (interval.start, result.is_last) = (at, interval.end == 0);
                if interval.end > block.end {
                    *interval = lasting(*interval, at, &self.cycles);
                }
            }
            for input in inputs {
                let (interval, info) = (&mut all[input.vreg.index()], vregs[input.vreg.index()]);
                if info.is_constant || !(info.is_root || *has_setjmp) {
                    input.is_last = info.is_constant || interval.end == 0;
                }
                if interval.end == 0 {
                    (interval.end, interval.block_end) = (at + 1, block.end);
                }
                interval.hint = if input.constraint == Constraint::Fixed { input.reg } else { PReg::NONE };
            }
        }
    }

    #[inline]
    pub fn of(&self, vreg: VReg) -> Span {
        Span { start: self.all[vreg].start, end: self.all[vreg].end }
    }
}

/// The interval of a value that is written at `start`, and read in a later block.
#[inline]
fn lasting(interval: Interval, start: u32, cycles: &[Span]) -> Interval {
    let around = cycles.get(cycles.partition_point(|cycle| cycle.start >= interval.end));
    let end = around.map_or(0, |cycle| cycle.end).max(interval.block_end);
    Interval { start, end, block_end: end, ..interval }
}

impl Pass<'_> {
    pub(super) fn run_quickly(&mut self, slots: &mut super::spill_slots::SlotAssigner) -> Result<(), TooTangled> {
        self.code.block_ids().for_each(|block| self.quick_block(block));
        self.mark_start();
        let Self { code, out, buffers, .. } = self;
        let first = out.moves.len() as u32;
        out.moves.append(&mut out.intervals.edge_moves);
        for Span { start, end } in out.blocks.iter_mut().map(|block| &mut block.edge_moves) {
            (*start, *end) = (*start + first, *end + first);
        }
        let spilled =
            buffers.values.iter().enumerate().filter(|(_, it)| it.has_slot).map(|(index, _)| VReg::new(index));
        (out.slot_count, out.has_vector_slots) =
            slots.assign_apart(code, spilled.map(|vreg| (vreg, out.intervals.of(vreg))), &mut out.slots);
        self.name_slots();
        self.report_slots()
    }

    fn quick_block(&mut self, block: BlockId) {
        let instrs = self.code.blocks[block].instrs;
        self.block = block;
        let before = self.only_predecessor(block);
        let is_return = |&it: &BlockId| {
            matches!(self.code.terminator(it).opcode, Opcode::Invoke(_)) && self.code.successors[it.index()][0] == block
        };
        if let Some(invoking) = before.filter(|it| self.code.exceptions.is_some() && is_return(it)) {
            self.restore(self.out.blocks[invoking].exit);
        } else {
            let goes_on = before.is_some_and(|it| it.index() + 1 == block.index()) && !self.code.is_handler(block);
            for reg in self.occupied.iter() {
                if !goes_on || self.code.is_tracked(self.holder(reg)) {
                    self.release(reg);
                }
            }
        }
        self.open_ranges();
        if !self.code.debug.marks.is_empty() {
            self.out.blocks[block].entry = self.snapshot();
        }
        // A landing pad reads slots, so even what the call leaves in its register is stored first.
        let invokes = matches!(self.code.terminator(block).opcode, Opcode::Invoke(_));
        for at in instrs.start..instrs.end {
            self.at = at;
            self.mark_start();
            if at + 1 == instrs.end {
                self.leave_block(instrs.end);
            } else if at == instrs.start {
                self.dirty.iter().for_each(|reg| self.spill(reg));
            } else if invokes && at + 2 == instrs.end {
                self.spill_outliving(instrs.end);
            }
            self.instruction::<true>();
        }
    }

    #[inline]
    fn spill_outliving(&mut self, end: u32) {
        for reg in self.dirty.iter() {
            if self.out.intervals.all[self.holder(reg)].end > end {
                self.spill(reg);
            }
        }
    }

    /// Stores what later blocks read, and the arguments of phis.
    fn leave_block(&mut self, end: u32) {
        let (terminator, first) = (self.code.instrs[end as usize - 1], self.out.moves.len());
        // No move may follow such a call, so the block that it returns to stores the results.
        if let Opcode::Invoke(_) = terminator.opcode {
            self.out.blocks[self.block].exit = self.snapshot();
            return self.occupied.iter().for_each(|reg| self.release(reg));
        }
        self.spill_outliving(end);
        if !matches!(terminator.opcode, Opcode::Jump) {
            return;
        }
        let phis = self.code.blocks[self.code.successors[self.block.index()][0]].phis;
        if !phis.is_empty() {
            for (phi, argument) in self.code.operands(phis).iter().zip(self.code.operands(terminator.inputs())) {
                let (to, from) = (Location::Slot(phi.vreg.index() as u32), self.source(argument.vreg));
                if !phi.is_last && phi.vreg != argument.vreg {
                    self.buffers.values[phi.vreg].has_slot = true;
                    self.buffers.parallel.add(Move { to, from, vreg: argument.vreg });
                }
            }
            self.buffers.parallel.resolve(self.code.scratch, &mut self.out.moves);
        }
        self.dirty.iter().for_each(|reg| self.release(reg));
        self.out.blocks[self.block].edge_moves =
            Span::append(&mut self.out.intervals.edge_moves, self.out.moves.drain(first..));
    }

    /// Finds an empty register for a value, outside `locked`. It takes none that the function would have to save.
    #[inline]
    pub(super) fn take_quickly(&mut self, vreg: VReg, spare: [PReg; 2], locked: RegSet) -> PReg {
        let candidates = self.registers_for(vreg) - self.code.callee_saved - locked;
        let free = candidates - self.occupied;
        let wanted = [spare[0], spare[1], self.out.intervals.all[vreg].hint].into_iter().find(|&it| free.contains(it));
        wanted.or((free & self.code.favoured).lowest()).or(free.highest()).unwrap_or_else(|| self.make_room(candidates))
    }

    /// Evicts a value that needs no store if it can, and of those the one that lives longest.
    fn make_room(&mut self, candidates: RegSet) -> PReg {
        let cost = |&reg: &PReg| (!self.dirty.contains(reg), self.out.intervals.all[self.holder(reg)].end);
        let reg =
            candidates.iter().max_by_key(cost).expect("an instruction has fewer operands than there are registers");
        self.evict(reg);
        reg
    }
}
