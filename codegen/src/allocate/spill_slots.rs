//! Assigns spill slots, so that the frame is small and edges copy little between slots.
//!
//! First a phi is coalesced with those of its arguments that are never live at the same time, so that they share a
//! slot. Then a linear scan over the resulting groups lets those whose intervals lie apart share slots too.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use mach::collections::{Span, refill};

use super::liveness::Liveness;
use crate::code::{Code, VReg};

const NONE: u32 = u32::MAX;

/// Values with one slot. An instruction reads at twice its index, and writes just after that.
struct Group {
    interval: Span,
    /// Ends by starts. It is filled only for groups that a phi may merge.
    ranges: BTreeMap<u32, u32>,
    merged_into: u32,
    slot: u32,
    is_vector: bool,
}

#[derive(Default)]
pub(super) struct SlotAssigner {
    groups: Vec<Group>,
    /// The last value that was found live out of each block.
    live_out: Vec<VReg>,
    /// By group of the live sets: the spilled values whose intervals may yet grow.
    open: Vec<u64>,
    ranges: Vec<Span>,
    order: Vec<(u32, u32)>,
    busy: BinaryHeap<Reverse<(u32, u32, bool)>>,
    /// Single slots, and the pairs of vectors.
    free: [BinaryHeap<Reverse<u32>>; 2],
}

/// A phi is written on the edges, before its block's first instruction reads.
fn definition(code: &Code, liveness: &Liveness, vreg: VReg) -> u32 {
    let at = liveness.values[vreg].at;
    2 * at + u32::from(code.operands(code.instrs[at as usize].results()).iter().any(|result| result.vreg == vreg))
}

impl SlotAssigner {
    /// Fills in `slots`, by value, and returns how many there are, and whether any is a vector's.
    pub fn assign(
        &mut self,
        code: &Code,
        liveness: &Liveness,
        spilled: impl Iterator<Item = VReg>,
        slots: &mut Vec<u32>,
    ) -> (u32, bool) {
        // `slots` holds the groups until the end.
        refill(slots, code.vregs.len(), NONE);
        refill(&mut self.live_out, code.blocks.len(), VReg::NONE);
        self.groups.clear();
        refill(&mut self.open, liveness.sets.groups.len(), 0);
        for vreg in spilled {
            let (start, bit) = (definition(code, liveness, vreg), liveness.values[vreg].bit);
            let end = liveness.uses[vreg.index()].last().map_or(0, |at| 2 * at + 1).max(start + 1);
            self.add_group(code, vreg, Span { start, end }, slots);
            self.open[bit.group()] |= bit.mask();
        }
        if self.groups.is_empty() {
            return (0, false);
        }
        self.extend_intervals(code, liveness, slots);
        for block in code.block_ids().filter(|&block| !code.blocks[block].phis.is_empty()) {
            for &before in &code.predecessors[block.index()] {
                for (phi, argument) in
                    code.operands(code.blocks[block].phis).iter().zip(code.operands(code.terminator(before).inputs()))
                {
                    if slots[phi.vreg] != NONE && slots[argument.vreg] != NONE {
                        let pair = [phi.vreg, argument.vreg]
                            .map(|vreg| self.group_with_ranges(code, liveness, vreg, slots[vreg]));
                        self.merge(pair);
                    }
                }
            }
        }
        self.number(slots)
    }

    /// The same with no coalescing, for values whose intervals are known.
    pub fn assign_apart(
        &mut self,
        code: &Code,
        spilled: impl Iterator<Item = (VReg, Span)>,
        slots: &mut Vec<u32>,
    ) -> (u32, bool) {
        refill(slots, code.vregs.len(), NONE);
        self.groups.clear();
        spilled.for_each(|(vreg, interval)| self.add_group(code, vreg, interval, slots));
        if self.groups.is_empty() { (0, false) } else { self.number(slots) }
    }

    fn add_group(&mut self, code: &Code, vreg: VReg, interval: Span, slots: &mut [u32]) {
        slots[vreg.index()] = self.groups.len() as u32;
        self.groups.push(Group {
            interval,
            ranges: BTreeMap::new(),
            merged_into: slots[vreg.index()],
            slot: NONE,
            is_vector: code.vregs[vreg].is_vector,
        });
    }

    /// Replaces the groups in `slots` by their slots.
    fn number(&mut self, slots: &mut [u32]) -> (u32, bool) {
        let count = self.pack();
        for slot in slots.iter_mut().filter(|slot| **slot != NONE) {
            let group = self.find(*slot);
            *slot = self.groups[group].slot;
        }
        count
    }

    /// A value that is live into a block is so at the end of all those before it. The furthest ends are taken first.
    fn extend_intervals(&mut self, code: &Code, liveness: &Liveness, groups: &[u32]) {
        self.order.clear();
        self.order.extend(code.block_ids().map(|block| {
            let ends = liveness.before[block.index()].iter().map(|&before| 2 * code.blocks[before].instrs.end);
            (ends.fold(2 * code.blocks[block].instrs.start + 1, u32::max), block.index() as u32)
        }));
        self.order.sort();
        for &(end, block) in self.order.iter().rev() {
            for word in &liveness.sets.words[block as usize] {
                let open = &mut self.open[word.group as usize];
                for vreg in liveness.sets.members(word.group as usize, *open & word.live) {
                    let interval = &mut self.groups[groups[vreg.index()] as usize].interval;
                    interval.end = interval.end.max(end);
                }
                *open &= !word.live;
            }
        }
    }

    fn find_ranges(&mut self, code: &Code, liveness: &Liveness, vreg: VReg) {
        let (value, uses) = (liveness.values[vreg], &liveness.uses[vreg.index()]);
        let live_in = liveness.sets.blocks(value.bit);
        live_in
            .clone()
            .flat_map(|block| &liveness.before[block.index()])
            .for_each(|&before| self.live_out[before] = vreg);
        let starts = live_in.map(|block| (block, 2 * code.blocks[block].instrs.start));
        self.ranges.clear();
        for (block, start) in starts.chain([(value.block, definition(code, liveness, vreg))]) {
            let block_end = code.blocks[block].instrs.end;
            let last_use = uses[..uses.partition_point(|&at| at < block_end)].last().map_or(0, |at| 2 * at + 1);
            self.ranges.push(Span {
                start,
                end: if self.live_out[block] == vreg { 2 * block_end } else { last_use.max(start + 1) },
            });
        }
    }

    /// The representative of a group, by union-find with path halving.
    fn find(&mut self, group: u32) -> usize {
        let mut group = group as usize;
        while self.groups[group].merged_into as usize != group {
            self.groups[group].merged_into = self.groups[self.groups[group].merged_into as usize].merged_into;
            group = self.groups[group].merged_into as usize;
        }
        group
    }

    fn group_with_ranges(&mut self, code: &Code, liveness: &Liveness, vreg: VReg, group: u32) -> usize {
        let group = self.find(group);
        if self.groups[group].ranges.is_empty() {
            self.find_ranges(code, liveness, vreg);
            self.groups[group].ranges = self.ranges.iter().map(|range| (range.start, range.end)).collect();
        }
        group
    }

    /// Coalesces two groups, unless their live ranges overlap.
    fn merge(&mut self, mut pair: [usize; 2]) {
        pair.sort_by_key(|&group| self.groups[group].ranges.len());
        let leader = pair[1] as u32;
        let Ok([small, large]) = self.groups.get_disjoint_mut(pair) else { return };
        let overlaps = |(&start, &end): (&u32, &u32)| {
            large.ranges.range(..end).next_back().is_some_and(|(_, &other)| other > start)
        };
        if !small.ranges.iter().any(overlaps) {
            large.ranges.extend(std::mem::take(&mut small.ranges));
            large.interval = Span {
                start: large.interval.start.min(small.interval.start),
                end: large.interval.end.max(small.interval.end),
            };
            small.merged_into = leader;
        }
    }

    /// Numbers the slots, by linear scan over the intervals of the groups, and returns how many there are.
    fn pack(&mut self) -> (u32, bool) {
        self.order.clear();
        let leaders = (0..).zip(&self.groups).filter(|(index, group)| group.merged_into == *index);
        self.order.extend(leaders.map(|(index, group)| (group.interval.start, index)));
        self.order.sort_unstable();
        self.busy.clear();
        self.free.iter_mut().for_each(BinaryHeap::clear);
        let (mut count, mut has_vectors) = (0u32, false);
        for &(start, index) in &self.order {
            while let Some(&Reverse((end, slot, is_vector))) = self.busy.peek()
                && end <= start
            {
                self.busy.pop();
                self.free[usize::from(is_vector)].push(Reverse(slot));
            }
            let group = &mut self.groups[index as usize];
            let size = 1 + u32::from(group.is_vector);
            group.slot =
                self.free[usize::from(group.is_vector)].pop().map_or(count + count % size, |Reverse(slot)| slot);
            (count, has_vectors) = (count.max(group.slot + size), has_vectors || group.is_vector);
            self.busy.push(Reverse((group.interval.end, group.slot, group.is_vector)));
        }
        (count, has_vectors)
    }
}
