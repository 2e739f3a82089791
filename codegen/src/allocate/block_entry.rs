//! Chooses which values are in which registers at the start of a block. `resolution.rs` later makes the edges agree.
//!
//! A block with one predecessor takes over its state. A join starts from the state of one hot predecessor, the
//! *leader*, and keeps a value in its register if the other hot ones have it in one too, or if it is read before any
//! call. A loop header also looks ahead: it spills the values that the loop never reads if registers are short, and
//! loads those that it does read if there is room. That keeps spills and reloads out of the loop, as in Braun and
//! Hack's spilling for SSA.

use super::Pass;
use crate::code::{BlockId, Constraint, Operand, VReg};
use crate::machine::{Class, PReg, RegSet};
use crate::ssa::LoopId;

/// How many of a value's uses in a loop are counted.
const MAX_COUNTED: usize = 32;
/// So many reads in a round earn a value its register, as long as so many others are left for what a round computes.
const OFTEN: f32 = 0.5;
const TEMPORARIES: usize = 2;

/// What the predecessors of a join say of a value.
#[derive(Clone, Copy, Default)]
pub(super) struct Vote {
    join: BlockId,
    /// How many have it in a register: of the hot ones, and of all.
    hot: u32,
    all: u32,
    is_dirty: bool,
}

impl Pass<'_> {
    /// The registers are as the block `last` has left them.
    pub(super) fn enter_block(&mut self, last: BlockId) {
        let block = self.block;
        if let Some(before) = self.only_predecessor(block) {
            if before != last {
                self.restore(self.out.blocks[before].exit);
            }
            let is_handler = self.code.is_handler(block);
            for reg in self.occupied.iter() {
                let vreg = self.holder(reg);
                let is_live = match self.is_constant(vreg) {
                    true => self.is_kept(vreg) || self.out.liveness.uses[vreg.index()].last() >= Some(&self.at),
                    false => self.live_in(vreg).is_some(),
                };
                if is_handler || !is_live {
                    self.release(reg);
                }
            }
        } else if block.index() > 0 {
            self.enter_join();
        }
    }

    /// The block whose last state this one simply takes over.
    pub(super) fn only_predecessor(&self, block: BlockId) -> Option<BlockId> {
        match self.code.predecessors[block.index()] {
            [before] if before < block && self.code.blocks[block].phis.is_empty() => Some(before),
            _ => None,
        }
    }

    fn is_kept(&self, constant: VReg) -> bool {
        self.buffers.values[constant].kept_until > self.at
    }

    /// Takes a value out of the block's first state. The edges store it.
    fn spill_on_edges(&mut self, reg: PReg) {
        self.mark_spilled(reg);
        self.release(reg);
    }

    fn enter_join(&mut self) {
        let (block, innermost) = (self.block, self.code.blocks[self.block].innermost);
        let header_of =
            Some(innermost).filter(|&id| id != LoopId::NONE && self.code.loops[id].start as usize == block.index());
        let (leader, hot, all) = self.count_votes();
        self.restore(leader.map(|leader| self.out.blocks[leader].exit).unwrap_or_default());
        if leader.is_none() {
            self.out.liveness.sets.live_in(block).for_each(|vreg| self.buffers.values[vreg].has_slot = true);
        }
        // Until the phis are placed, each holds the register that its argument has in the leader.
        let arguments = leader.map(|leader| self.code.terminator(leader).inputs()).unwrap_or_default();
        for (phi, argument) in self.code.blocks[block].phis.range().zip(arguments.range()) {
            self.code.operands[phi].reg = self.buffers.values[self.code.operands[argument].vreg].reg;
        }
        for reg in self.occupied.iter() {
            let (vreg, vote) = (self.holder(reg), self.buffers.votes[self.holder(reg)]);
            if self.is_constant(vreg) {
                if !self.is_kept(vreg) && (vote.all < all || self.has_later_predecessor()) {
                    self.release(reg);
                }
                continue;
            }
            match self.live_in(vreg) {
                None => self.release(reg),
                Some(live) if vote.hot < hot && !live.is_read_before_call => self.spill_on_edges(reg),
                Some(_) if vote.is_dirty => self.dirty |= reg,
                Some(_) => {}
            }
        }
        let Some(id) = header_of else { return self.place_phis(self.code.allocatable) };
        let safe = self.code.allocatable - self.out.liveness.loops[id].clobbers;
        let excess = Class::ALL.map(|class| self.spill_unused_in_loop(id, class, safe));
        self.place_phis(safe);
        Class::ALL.into_iter().for_each(|class| self.place_invariants(id, class, safe, excess[class as usize]));
        self.buffers.loop_registers[id] = self.occupied;
        // A value that has to leave its register within the loop had best come back to the same.
        for reg in self.occupied.iter() {
            self.out.liveness.values[self.holders[reg.index()]].hint = reg;
        }
    }

    fn has_later_predecessor(&self) -> bool {
        self.code.predecessors[self.block.index()].last() >= Some(&self.block)
    }

    /// Returns the hot predecessor that runs most and has most values in registers, and how many hot ones and others there are.
    fn count_votes(&mut self) -> (Option<BlockId>, u32, u32) {
        let (code, join) = (&*self.code, self.block);
        let earlier = code.predecessors[join.index()].iter().copied().filter(|&before| before < join);
        let all_cold = earlier.clone().all(|before| code.blocks[before].cold);
        let (mut leader, mut hot, mut all) = (None, 0, 0);
        for before in earlier {
            let (is_hot, held) =
                (all_cold || !code.blocks[before].cold, &self.out.held[self.out.blocks[before].exit.range()]);
            for held in held {
                let vote = &mut self.buffers.votes[held.vreg];
                if vote.join != join {
                    *vote = Vote { join, ..Vote::default() };
                }
                (vote.hot, vote.all) = (vote.hot + u32::from(is_hot), vote.all + 1);
                vote.is_dirty |= is_hot && held.is_dirty;
            }
            (hot, all) = (hot + u32::from(is_hot), all + 1);
            let values = held.iter().filter(|it| !code.vregs[it.vreg].is_constant).count();
            // The bits of positive floats are in their order.
            let merit = (code.blocks[before].frequency * (values + 1) as f32).to_bits();
            leader = leader.max(is_hot.then_some((merit, before)));
        }
        (leader.map(|(_, before)| before), hot, all)
    }

    /// `safe` holds the registers that no hot call of the block's loop takes.
    fn place_phis(&mut self, safe: RegSet) {
        let phis = self.code.blocks[self.block].phis;
        for index in phis.range() {
            let Operand { vreg, reg, is_last, .. } = self.code.operands[index];
            let free = self.registers_for(vreg) - self.occupied;
            let has_better = !safe.contains(reg) && self.crosses_call(vreg) && !(free & safe).is_empty();
            if free.contains(reg) && !is_last && !has_better && !self.stays_in_slot(index, safe) {
                self.hold(vreg, reg, true);
            }
        }
        for index in phis.range() {
            let Operand { vreg, reg: argument, is_last, .. } = self.code.operands[index];
            let deserves_register =
                argument != PReg::NONE || self.out.liveness.values[vreg].is_read_before_call || self.crosses_call(vreg);
            if self.reg_of(vreg).is_none()
                && !is_last
                && deserves_register
                && !self.stays_in_slot(index, safe)
                && let Some(reg) = self.room_for_phi(vreg)
            {
                self.hold(vreg, reg, true);
            }
            let reg = self.buffers.values[vreg].reg;
            self.code.operands[index].reg = reg;
            self.out.liveness.values[vreg].hint = reg;
            self.buffers.values[vreg].has_slot |= reg == PReg::NONE && !is_last;
            if reg != PReg::NONE {
                self.pass_on_hint(vreg, reg);
            }
        }
    }

    /// Whether a phi, by its index among the operands, would be reloaded at the end of each round of a loop only to be
    /// spilled for the next round's first call.
    fn stays_in_slot(&self, index: usize, safe: RegSet) -> bool {
        let (code, values, phi) = (&*self.code, &self.out.liveness.values, self.code.operands[index].vreg);
        let is_spilled = |&latch: &BlockId| {
            let arguments = code.operands(code.terminator(latch).inputs());
            values[arguments[index - code.blocks[self.block].phis.start as usize].vreg].crosses_call
        };
        (self.registers_for(phi) & safe).is_empty()
            && !values[phi].is_read_before_call
            && code.predecessors[self.block.index()].last().is_some_and(is_spilled)
    }

    /// A free register, or that of an older value that is needed later than the phi.
    fn room_for_phi(&mut self, phi: VReg) -> Option<PReg> {
        let registers = self.registers_for(phi);
        self.best_free(phi, registers - self.occupied).or_else(|| {
            let is_older = |&reg: &PReg| {
                self.is_constant(self.holder(reg)) || self.out.liveness.values[self.holder(reg)].block != self.block
            };
            let older = registers.iter().filter(is_older).fold(RegSet::EMPTY, |set, reg| set | reg);
            let reg = self
                .victim(older)
                .filter(|&reg| self.next_use_distance(self.holder(reg)) > self.next_use_distance(phi))?;
            self.spill_on_edges(reg);
            Some(reg)
        })
    }

    fn is_used_in(&self, id: LoopId, vreg: VReg) -> bool {
        let (uses, span) = (&self.out.liveness.uses[vreg.index()], self.code.loop_span(id));
        uses.get(uses.partition_point(|&at| at < span.start)).is_some_and(|&at| at < span.end)
    }

    /// Sends values that a loop never reads to their slots, if it would do so itself. Returns by how many registers
    /// the loop is still short.
    fn spill_unused_in_loop(&mut self, id: LoopId, class: Class, safe: RegSet) -> i64 {
        let (demand, registers) = (self.out.liveness.loops[id], self.code.allocatable & class.registers());
        let mut excess = i64::from(demand.pressure[class as usize]) - registers.len() as i64;
        if !demand.clobbers.is_empty() {
            excess = excess.max(i64::from(demand.call_pressure[class as usize]) - (registers & safe).len() as i64);
        }
        let absent = self.out.liveness.sets.live_in_class(self.block, class).filter(|&it| self.reg_of(it).is_none());
        excess -= absent.filter(|&vreg| !self.is_used_in(id, vreg)).count() as i64;
        let held = self.occupied & registers;
        for reg in (held - safe).iter().chain((held & safe).iter()) {
            if !self.is_used_in(id, self.holder(reg)) && (excess > 0 || !safe.contains(reg)) {
                excess -= i64::from(!self.is_constant(self.holder(reg)));
                self.spill_on_edges(reg);
            }
        }
        excess
    }

    /// Arranges the values that a loop reads but does not define, so that it need not store them, nor load them
    /// if there is room.
    fn place_invariants(&mut self, id: LoopId, class: Class, safe: RegSet, excess: i64) {
        let registers = safe & class.registers();
        for reg in (self.occupied & class.registers()).iter() {
            let (vreg, is_dirty) = (self.holder(reg), self.dirty.contains(reg));
            let Some(live) = self.live_in(vreg) else { continue };
            if safe.contains(reg) {
                if excess > 0 {
                    self.mark_spilled(reg);
                }
            } else if let Some(refuge) = self.best_free(vreg, registers - self.occupied) {
                self.release(reg);
                self.hold(vreg, refuge, is_dirty);
            } else if live.is_read_before_call {
                self.mark_spilled(reg);
            } else {
                self.spill_on_edges(reg);
            }
        }
        if excess > 0 {
            self.ration_invariants(id, class, registers, excess);
        }
        let mut live = std::mem::take(&mut self.buffers.vregs);
        if excess <= 0 {
            live.extend(self.out.liveness.sets.live_in_class(self.block, class));
        }
        for vreg in live.drain(..) {
            if self.reg_of(vreg).is_none()
                && self.is_used_in(id, vreg)
                && let Some(reg) = self.best_free(vreg, registers - self.occupied)
            {
                self.hold(vreg, reg, false);
            }
        }
        self.buffers.vregs = live;
        if !self.code.loops[id].has_inner {
            self.place_constants(id, registers, -excess - 1);
        }
    }

    /// How many times a round of a loop reads a value, by a guess.
    fn reads_per_round(&self, id: LoopId, vreg: VReg) -> f32 {
        let (uses, span) = (&self.out.liveness.uses[vreg.index()], self.code.loop_span(id));
        let within = uses[uses.partition_point(|&at| at < span.start)..].iter().take_while(|&&at| at < span.end);
        within.take(MAX_COUNTED).map(|&at| self.frequency_at(at)).sum::<f32>() / self.code.blocks[self.block].frequency
    }

    /// In a loop that is short of registers, those of its invariants go to the values that it reads most.
    fn ration_invariants(&mut self, id: LoopId, class: Class, registers: RegSet, mut excess: i64) {
        let wanted = self.out.liveness.sets.live_in_class(self.block, class).filter(|&it| self.is_used_in(id, it));
        let mut ranked: Vec<(f32, VReg)> = wanted.map(|vreg| (self.reads_per_round(id, vreg), vreg)).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut most_read = ranked.len();
        for (index, &(reads, vreg)) in ranked.iter().enumerate() {
            if excess <= 0 || reads >= OFTEN && (self.registers_for(vreg) - self.occupied).len() >= TEMPORARIES {
                most_read = index;
                break;
            }
            self.reg_of(vreg).into_iter().for_each(|reg| self.spill_on_edges(reg));
            excess -= 1;
        }
        for &(_, vreg) in ranked[most_read..].iter().rev() {
            if self.reg_of(vreg).is_none()
                && (self.registers_for(vreg) - self.occupied).len() > TEMPORARIES
                && let Some(reg) = self.best_free(vreg, registers - self.occupied)
            {
                self.hold(vreg, reg, false);
            }
        }
    }

    /// Loads constants that an inner loop reads before it starts, while registers are to spare, so that it need not
    /// rematerialise them in each round.
    fn place_constants(&mut self, id: LoopId, registers: RegSet, mut room: i64) {
        let (span, is_cold) = (self.code.loop_span(id), self.code.blocks[self.block].cold);
        for at in span.range() {
            if self.code.blocks[self.out.liveness.block_of[at]].cold && !is_cold {
                continue;
            }
            for index in self.code.instrs[at].inputs().range() {
                let Operand { vreg, constraint, .. } = self.code.operands[index];
                if room > 0
                    && constraint == Constraint::Any
                    && self.is_constant(vreg)
                    && self.reg_of(vreg).is_none()
                    && let Some(reg) = self.best_free(vreg, (registers & self.registers_for(vreg)) - self.occupied)
                {
                    self.hold(vreg, reg, false);
                    self.buffers.values[vreg].kept_until = span.end;
                    room -= 1;
                }
            }
        }
    }
}
