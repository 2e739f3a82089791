//! The heuristics that choose a free register for a value, and a value to evict when none is free.
//!
//! A *hint* is the register that would save a move: that of the call, phi or copy that the value goes into. Following
//! hints is all the coalescing of registers that there is. A value that is live across a call prefers a callee-saved
//! register. The value to evict is the one whose next use is furthest away.

use super::Pass;
use crate::code::VReg;
use crate::machine::{PReg, RegSet};
use crate::ssa::LoopId;

/// Added to the distance of a use that lies outside the current loop.
const BEYOND_LOOP: u64 = 1 << 32;

/// How many of a value's next uses are weighed, and the most that one is discounted for being unlikely.
const MAX_USES: usize = 6;
const MAX_RARITY: f32 = 1000.0;
/// Across blocks, the order of the code says little of distances beyond this.
const FAR: u32 = 64;

/// How many phis and copies a hint is followed through.
const HINT_STEPS: usize = 4;

impl Pass<'_> {
    #[inline]
    pub(super) fn registers_for(&self, vreg: VReg) -> RegSet {
        let info = self.code.vregs[vreg];
        let all = self.code.allocatable & info.class.registers();
        if info.is_vector { all - self.code.preserved } else { all }
    }

    /// How far off the next use of a value is, along the order of the code and around the current loop. A use that is
    /// less likely than this instruction counts as so much further.
    pub(super) fn next_use_distance(&self, vreg: VReg) -> u64 {
        let (uses, here) = (&self.out.liveness.uses[vreg.index()], &self.code.blocks[self.block]);
        let (earlier, later) = uses.split_at(uses.partition_point(|&at| at < self.at));
        let span = self.code.loop_span(here.innermost);
        if let Some(&next) = later.first().filter(|&&next| next < here.instrs.end) {
            return u64::from(next - self.at);
        }
        let is_invariant = self.is_constant(vreg) || self.out.liveness.values[vreg].at < span.start;
        let in_next_round = match here.innermost != LoopId::NONE && is_invariant {
            true => &earlier[earlier.partition_point(|&at| at < span.start)..],
            false => &[],
        };
        let ahead = later.iter().take_while(|&&at| at < span.end).map(|&at| (at, at - self.at));
        let around = in_next_round.iter().map(|&at| (at, span.end - self.at + at - span.start));
        let weighed = |(at, distance): (u32, u32)| {
            let rarity = (here.frequency / self.frequency_at(at)).clamp(1.0, MAX_RARITY);
            let within = here.instrs.end - self.at;
            u64::from(within) + ((distance - within).min(FAR) as f32 * rarity + FAR as f32 * (rarity - 1.0)) as u64
        };
        let nearest = ahead.take(MAX_USES).chain(around.take(MAX_USES)).map(weighed).min();
        nearest.or(later.first().map(|&next| BEYOND_LOOP + u64::from(next - self.at))).unwrap_or(2 * BEYOND_LOOP)
    }

    #[inline]
    pub(super) fn frequency_at(&self, at: u32) -> f32 {
        self.code.blocks[self.out.liveness.block_of[at as usize]].frequency
    }

    /// The register among `candidates` whose value is next needed furthest away, which is Belady's rule.
    pub(super) fn victim(&self, candidates: RegSet) -> Option<PReg> {
        // A value that needs no store counts as twice as far.
        candidates
            .iter()
            .max_by_key(|&reg| self.next_use_distance(self.holder(reg)) << u32::from(!self.dirty.contains(reg)))
    }

    #[inline]
    fn hint(&self, mut vreg: VReg, free: RegSet) -> Option<PReg> {
        for _ in 0..HINT_STEPS {
            let value = &self.out.liveness.values[vreg];
            if free.contains(value.hint) {
                return Some(value.hint);
            }
            vreg = Some(value.flows_to).filter(|&it| it != VReg::NONE && !self.is_constant(vreg))?;
        }
        None
    }

    #[inline]
    pub(super) fn crosses_call(&self, vreg: VReg) -> bool {
        let values = &self.out.liveness.values;
        values[vreg].crosses_call || !self.is_constant(vreg) && values[values[vreg].flows_to].crosses_call
    }

    /// The best of the `free` registers for a value.
    #[inline]
    pub(super) fn best_free(&self, vreg: VReg, free: RegSet) -> Option<PReg> {
        let preserved = free & self.code.preserved;
        if !preserved.is_empty() && self.crosses_call(vreg) {
            return self.hint(vreg, preserved).or(preserved.lowest());
        }
        // From the top, away from the argument registers, and from those that the loop's next round starts with.
        let (cheap, promised) = (free - preserved, self.buffers.loop_registers[self.code.blocks[self.block].innermost]);
        let pick = |regs: RegSet| (regs & self.code.favoured).lowest().or(regs.highest());
        self.hint(vreg, free).or_else(|| pick(cheap - promised).or(pick(cheap)).or(preserved.lowest()))
    }

    /// Like `take`, for a result that costs a move unless it gets one of the `spare` registers.
    #[inline]
    pub(super) fn reuse(&mut self, vreg: VReg, spare: [PReg; 2], locked: RegSet) -> PReg {
        let mut free = self.registers_for(vreg) - locked - self.occupied;
        if !(free & self.code.preserved).is_empty() && self.crosses_call(vreg) {
            free = free & self.code.preserved;
        }
        let found = self.hint(vreg, free).or(spare.into_iter().find(|&reg| free.contains(reg)));
        found.unwrap_or_else(|| self.take(vreg, locked))
    }

    /// Finds an empty register for a value, outside `locked`.
    #[inline]
    pub(super) fn take(&mut self, vreg: VReg, locked: RegSet) -> PReg {
        let candidates = self.registers_for(vreg) - locked;
        let free = self.best_free(vreg, candidates - self.occupied);
        if let Some(reg) = free.filter(|&reg| !self.code.callee_saved.contains(reg) || self.crosses_call(vreg)) {
            return reg;
        }
        // A constant is cheaper to rematerialise than one more register is to save.
        let is_spare = |&reg: &PReg| {
            self.is_constant(self.holder(reg)) && self.buffers.values[self.holder(reg)].kept_until <= self.at
        };
        let reg = match free {
            Some(free) => (candidates & self.occupied).iter().find(is_spare).unwrap_or(free),
            None => self.victim(candidates).expect("an instruction has fewer operands than there are registers"),
        };
        if self.occupied.contains(reg) {
            self.evict(reg);
        }
        reg
    }

    /// Suggests the register of a new value to the phi that it goes into.
    #[inline]
    pub(super) fn pass_on_hint(&mut self, vreg: VReg, reg: PReg) {
        let values = &mut self.out.liveness.values;
        let next = values[vreg].flows_to;
        // What goes round a loop had better have the register of its phi.
        let further = &values[values[next].flows_to];
        let goes_round = further.hint != PReg::NONE && further.at <= self.at;
        if next != VReg::NONE && values[next].hint == PReg::NONE && !goes_round {
            values[next].hint = reg;
        }
    }
}
