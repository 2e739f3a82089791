//! Liveness analysis, and what else the allocator wants to know ahead: uses, hints and register pressure.
//!
//! `live_sets.rs` finds what is live into each block. A backward scan of each block then marks last uses, and finds the
//! hints and the pressure.

use mach::collections::{Lists, Span, refill};
use mach::limits::TooTangled;

use super::live_sets::{Bit, LiveSets, Paths};
use crate::code::{BlockId, Code, Constraint, Opcode, VReg};
use crate::machine::{PReg, RegSet};
use crate::ssa::LoopId;

#[derive(Clone, Copy, Default)]
pub(super) struct LiveIn {
    /// Whether some path from here reads it before any call.
    pub is_read_before_call: bool,
}

/// Where a value is defined and live, and which register would suit it.
#[derive(Clone, Copy, Default)]
pub(super) struct LiveRange {
    pub block: BlockId,
    /// The instruction that defines it. A phi has the first of its block.
    pub at: u32,
    pub bit: Bit,
    /// The register that would save a move.
    pub hint: PReg,
    /// The instruction that wants it there, if one does.
    pub hinted_at: u32,
    /// The phi or copy that it goes into.
    pub flows_to: VReg,
    /// Whether it is live across a hot call that preserves some registers.
    pub crosses_call: bool,
    /// Whether some path from its definition reads it before any call.
    pub is_read_before_call: bool,
    /// During the scan: the block that it is live in, plus one, and the calls that had been met when it came alive.
    live_in_scan: u32,
    calls_met: u32,
    /// The same for the points that report where values are.
    points_met: u32,
}

impl LiveRange {
    /// Returns false if the scan of this block has found it live already.
    #[inline]
    fn come_alive(&mut self, stamp: u32, calls_met: u32, points_met: u32) -> bool {
        if self.live_in_scan == stamp {
            return false;
        }
        (self.live_in_scan, self.calls_met, self.points_met) = (stamp, calls_met, points_met);
        true
    }
}

/// The register pressure of a loop, with the loops inside it.
#[derive(Clone, Copy, Default)]
pub(super) struct LoopPressure {
    /// The registers that its hot calls overwrite.
    pub clobbers: RegSet,
    /// By class: the most values live at once, and the most that are live across a hot call.
    pub pressure: [u32; 2],
    pub call_pressure: [u32; 2],
}

impl LoopPressure {
    fn include(&mut self, other: LoopPressure) {
        self.clobbers |= other.clobbers;
        for class in 0..2 {
            self.pressure[class] = self.pressure[class].max(other.pressure[class]);
            self.call_pressure[class] = self.call_pressure[class].max(other.call_pressure[class]);
        }
    }
}

#[derive(Default)]
pub(super) struct Liveness {
    /// By value.
    pub values: Vec<LiveRange>,
    /// The instructions that read each value, in order.
    pub uses: Lists<u32>,
    pub sets: LiveSets,
    /// A block's predecessors; for a handler, also the blocks whose exceptions go to it.
    pub before: Lists<BlockId>,
    pub block_of: Vec<BlockId>,
    pub loops: Vec<LoopPressure>,
    /// The instructions that each tracked value lives across, block by block and last block first. A range ends just
    /// after a point that reports where values are.
    pub tracked: Vec<(VReg, Span)>,
    /// Those points, last first: safepoints, the starts of handlers, and calls that return twice.
    pub points: Vec<u32>,
    reads: Vec<(VReg, u32)>,
    first_call: Vec<u32>,
    /// By group: the values that are live at the end of the block that is being scanned, and those that are live across
    /// a hot call from the start of a block to its end.
    live_out: Vec<u64>,
    crossing: Vec<u64>,
    out_groups: Vec<u32>,
    points_before: u32,
    live_count: [u32; 2],
    calls_met: u32,
}

impl Liveness {
    /// In the quick tier, what it finds is true only of the tracked values.
    pub fn analyse(&mut self, code: &mut Code) -> Result<(), TooTangled> {
        self.tracked.clear();
        self.points.clear();
        if code.is_quick && !code.has_setjmp && !code.vregs.iter().any(|it| it.is_root) {
            self.sets.clear(code);
            return Ok(());
        }
        self.index(code);
        let Self { uses, before, block_of, first_call, sets, values, .. } = self;
        sets.find(code, values, Paths { uses, before, block_of, first_call })?;
        refill(&mut self.live_out, self.sets.groups.len(), 0);
        refill(&mut self.crossing, self.sets.groups.len(), 0);
        self.out_groups.clear();
        refill(&mut self.loops, code.loops.len(), LoopPressure::default());
        code.block_ids().rev().for_each(|block| self.scan(code, block));
        for (group, &bits) in self.crossing.iter().enumerate() {
            self.sets.members(group, bits).for_each(|vreg| self.values[vreg].crosses_call = true);
        }
        for id in (1..code.loops.len()).map(LoopId::new) {
            let inner = self.loops[id];
            self.loops[code.loops[id].parent].include(inner);
        }
        Ok(())
    }

    pub fn find(&self, block: BlockId, vreg: VReg) -> Option<LiveIn> {
        self.sets.get(block, self.values[vreg].bit)
    }

    /// Finds the definition and the uses of each value.
    fn index(&mut self, code: &Code) {
        refill(&mut self.values, code.vregs.len(), LiveRange::default());
        refill(&mut self.first_call, code.blocks.len(), u32::MAX);
        self.reads.clear();
        self.block_of.clear();
        for block in code.block_ids() {
            let info = &code.blocks[block];
            self.block_of.resize(info.instrs.end as usize, block);
            for phi in code.operands(info.phis) {
                (self.values[phi.vreg].block, self.values[phi.vreg].at) = (block, info.instrs.start);
            }
            for at in info.instrs.start..info.instrs.end {
                let instr = &code.instrs[at as usize];
                self.reads.extend(code.operands(instr.inputs()).iter().map(|input| (input.vreg, at)));
                for result in code.operands(instr.results()) {
                    (self.values[result.vreg].block, self.values[result.vreg].at) = (block, at);
                }
                if instr.is_call() {
                    self.first_call[block] = self.first_call[block].min(at);
                }
            }
        }
        self.uses.fill(code.vregs.len(), self.reads.iter().map(|&(vreg, at)| (vreg.index(), at)));
        let normal =
            code.block_ids().flat_map(|to| code.predecessors[to.index()].iter().map(move |&from| (to.index(), from)));
        let raising = code.block_ids().filter_map(|from| Some((code.handler(from)?.index(), from)));
        self.before.fill(code.blocks.len(), normal.chain(raising));
    }

    /// Starts the scan of a block with the values that are live at its end.
    fn start_scan(&mut self, code: &Code, block: BlockId) {
        (self.live_count, self.calls_met, self.points_before) = ([0; 2], 0, self.points.len() as u32);
        self.out_groups.drain(..).for_each(|group| self.live_out[group as usize] = 0);
        for &after in code.successors[block.index()].iter().chain(&code.handler(block)) {
            for word in &self.sets.words[after.index()] {
                let live_out = &mut self.live_out[word.group as usize];
                if std::mem::replace(live_out, *live_out | word.live) == 0 {
                    self.out_groups.push(word.group);
                }
            }
        }
        for &group in &self.out_groups {
            let (live, floats) = (self.live_out[group as usize], self.sets.groups[group as usize].floats);
            self.live_count[0] += (live & !floats).count_ones();
            self.live_count[1] += if live & floats == 0 { 0 } else { (live & floats).count_ones() };
        }
    }

    /// A value that is live at the end of the block comes alive only when the scan first has to do with it.
    #[inline(always)]
    fn meet(&mut self, vreg: VReg, stamp: u32) -> &mut LiveRange {
        let value = &mut self.values[vreg];
        if value.live_in_scan != stamp && self.live_out[value.bit.group()] & value.bit.mask() != 0 {
            value.come_alive(stamp, 0, self.points_before);
        }
        value
    }

    /// Returns whether the value was dead until the scan met this use, which is then its last.
    #[inline]
    fn reach_use(&mut self, code: &Code, vreg: VReg, stamp: u32) -> bool {
        let (calls_met, points_met) = (self.calls_met, self.points.len() as u32);
        let is_last = self.meet(vreg, stamp).come_alive(stamp, calls_met, points_met);
        self.live_count[code.vregs[vreg].class as usize] += u32::from(is_last);
        is_last
    }

    /// Notes the range of a live value in the block, if it has met a point since it came alive.
    #[inline]
    fn track(&mut self, code: &Code, vreg: VReg, start: u32) {
        if let Some(&last) = self.points.get(self.values[vreg].points_met as usize).filter(|_| code.is_tracked(vreg)) {
            self.tracked.push((vreg, Span { start, end: last + 1 }));
        }
    }

    /// Returns whether the value was live. It is defined just before `start`.
    #[inline]
    fn reach_definition(&mut self, code: &Code, vreg: VReg, start: u32, stamp: u32) -> bool {
        let (calls_met, value, info) = (self.calls_met, self.meet(vreg, stamp), code.vregs[vreg]);
        if value.live_in_scan != stamp {
            return false;
        }
        value.live_in_scan = 0;
        value.crosses_call |= value.calls_met != calls_met;
        self.live_count[info.class as usize] -= 1;
        self.track(code, vreg, start);
        true
    }

    /// Goes backwards through a block, and marks last uses, roots, hints and pressure.
    fn scan(&mut self, code: &mut Code, block: BlockId) {
        let (info, stamp) = (code.blocks[block], block.index() as u32 + 1);
        // A third of all blocks only lie on an edge, and have no operand to mark.
        let first = &code.instrs[info.instrs.start as usize];
        if matches!(first.opcode, Opcode::Jump) && first.operands.is_empty() && info.phis.is_empty() {
            return;
        }
        self.start_scan(code, block);
        let is_hot = !info.cold || code.blocks[code.loops[info.innermost].start as usize].cold;
        let mut demand = LoopPressure::default();
        for at in (info.instrs.start..info.instrs.end).rev() {
            let instr = code.instrs[at as usize];
            for index in instr.results().range() {
                code.operands[index].is_last = !self.reach_definition(code, code.operands[index].vreg, at + 1, stamp);
            }
            if instr.is_safepoint || instr.returns_twice() || matches!(instr.opcode, Opcode::Land(_)) {
                self.points.push(at);
            }
            if instr.is_call() && is_hot {
                demand.include(LoopPressure {
                    clobbers: instr.clobbers,
                    pressure: [0; 2],
                    call_pressure: self.live_count,
                });
                self.calls_met += u32::from(instr.clobbers != code.allocatable);
            }
            for index in instr.inputs().range() {
                let operand = code.operands[index];
                if operand.constraint == Constraint::Pinned || code.vregs[operand.vreg].is_constant {
                    continue;
                }
                code.operands[index].is_last = self.reach_use(code, operand.vreg, stamp);
                if operand.constraint == Constraint::Fixed
                    && (at <= self.first_call[block] || self.values[operand.vreg].block == block)
                {
                    (self.values[operand.vreg].hint, self.values[operand.vreg].hinted_at) = (operand.reg, at);
                }
            }
            self.note_flow(code, block, at);
            demand.pressure = [0, 1].map(|class| demand.pressure[class].max(self.live_count[class]));
        }
        for index in info.phis.range() {
            code.operands[index].is_last =
                !self.reach_definition(code, code.operands[index].vreg, info.instrs.start, stamp);
        }
        if self.calls_met > 0 || self.points.len() as u32 > self.points_before {
            self.finish_scan(code, block, stamp);
        }
        if is_hot {
            self.loops[info.innermost].include(demand);
        }
    }

    /// Notes the calls and the points that the values which are live into a block have met in it.
    fn finish_scan(&mut self, code: &Code, block: BlockId, stamp: u32) {
        let Self { sets, values, live_out, crossing, tracked, points, .. } = self;
        let start = code.blocks[block].instrs.start;
        for word in &sets.words[block.index()] {
            let group = word.group as usize;
            for vreg in sets.members(group, word.live & sets.groups[group].tracked) {
                let met = if values[vreg].live_in_scan == stamp { values[vreg].points_met } else { self.points_before };
                tracked.extend(points.get(met as usize).map(|&last| (vreg, Span { start, end: last + 1 })));
            }
            if self.calls_met > 0 {
                crossing[group] |= word.live & live_out[group];
                for vreg in sets.members(group, word.live & !live_out[group]) {
                    values[vreg].crosses_call |= values[vreg].calls_met != self.calls_met;
                }
            }
        }
    }

    #[inline]
    fn note_flow(&mut self, code: &Code, block: BlockId, at: u32) {
        let instr = &code.instrs[at as usize];
        let mut inputs = code.operands(instr.inputs());
        let destinations = match instr.opcode {
            Opcode::Jump => code.blocks[code.successors[block.index()][0]].phis,
            Opcode::Copy => instr.results(),
            Opcode::Machine(_) if instr.result_count == 1 => {
                let choices = match code.operands(instr.results())[0].constraint {
                    Constraint::Tied => 1,
                    Constraint::Reusing => 2,
                    _ => return,
                };
                let Some(dying) = inputs.iter().take(choices).position(|input| input.is_last) else { return };
                inputs = &inputs[dying..];
                instr.results()
            }
            _ => return,
        };
        let is_back_edge = matches!(instr.opcode, Opcode::Jump) && code.successors[block.index()][0] <= block;
        for (input, destination) in inputs.iter().zip(code.operands(destinations)) {
            // Of several, one in the loop that the value is defined in matters most.
            let value = &mut self.values[input.vreg];
            if value.flows_to == VReg::NONE || code.blocks[value.block].innermost == code.blocks[block].innermost {
                value.flows_to = destination.vreg;
            }
            // A move on the way round the loop would cost more than one after it.
            if is_back_edge && value.hinted_at >= code.loop_span(code.blocks[block].innermost).end {
                value.hint = PReg::NONE;
            }
        }
    }
}
