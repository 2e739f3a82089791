//! Finds the values that are live into each block, as sparse bit sets.
//!
//! The code is in SSA form, so values can be followed back from their uses to their definitions, which is known as path
//! exploration. Those that cross blocks go in *groups* of 64, a word at a time. So dense sets cost little, and a group
//! costs nothing where none of it is live.

use std::collections::BinaryHeap;

use mach::collections::{Lists, Span, refill};
use mach::limits::TooTangled;

use super::liveness::{LiveIn, LiveRange};
use crate::code::{BlockId, Code, VReg};
use crate::machine::Class;

/// The place of a value in the sets. One that crosses no blocks has the default, which no set holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Bit(u32);

impl Bit {
    #[inline]
    pub fn group(self) -> usize {
        self.0 as usize / 64
    }

    #[inline]
    pub fn mask(self) -> u64 {
        1 << (self.0 % 64)
    }
}

/// The values of one group that are live into a block.
#[derive(Clone, Copy, Default)]
pub(super) struct Word {
    pub group: u32,
    pub live: u64,
    /// Those that some path reads before any call.
    pub early: u64,
}

impl Word {
    #[inline]
    pub fn get(self, bit: Bit) -> Option<LiveIn> {
        (self.live & bit.mask() != 0).then_some(LiveIn { is_read_before_call: self.early & bit.mask() != 0 })
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    pub floats: u64,
    pub tracked: u64,
    /// In `LiveSets::found`.
    blocks: Span,
}

/// What is known in a block, of the group that is being followed.
#[derive(Clone, Copy, Default)]
struct Progress {
    live: u64,
    early: u64,
    defined: u64,
    is_queued: bool,
}

/// What the search needs of the code.
#[derive(Clone, Copy)]
pub(super) struct Paths<'a> {
    pub uses: &'a Lists<u32>,
    pub before: &'a Lists<BlockId>,
    pub block_of: &'a [BlockId],
    pub first_call: &'a [u32],
}

#[derive(Default)]
pub(super) struct LiveSets {
    /// By block, in the order of the groups. Its own phis are not among them.
    pub words: Lists<Word>,
    pub groups: Vec<Group>,
    /// By bit.
    members: Vec<VReg>,
    /// The same words, group by group.
    found: Vec<(BlockId, Word)>,
    progress: Vec<Progress>,
    /// The last block comes first, so most are met once.
    queue: BinaryHeap<BlockId>,
}

impl LiveSets {
    pub fn clear(&mut self, code: &Code) {
        self.words.fill(code.blocks.len(), std::iter::empty());
    }

    pub fn find(&mut self, code: &Code, values: &mut [LiveRange], paths: Paths) -> Result<(), TooTangled> {
        refill(&mut self.members, 1, VReg::NONE);
        for (index, value) in values.iter_mut().enumerate().take_while(|_| code.blocks.len() > 1) {
            let (vreg, uses) = (VReg::new(index), &paths.uses[index]);
            if code.vregs[vreg].is_constant || code.is_quick && !code.is_tracked(vreg) {
                continue;
            }
            // Those in its own block come first.
            let end = code.blocks[value.block].instrs.end;
            value.is_read_before_call =
                uses.first().is_some_and(|&at| at < end && at <= paths.first_call[value.block.index()]);
            if uses.last().is_some_and(|&at| at >= end) {
                value.bit = Bit(self.members.len() as u32);
                self.members.push(vreg);
            }
        }
        self.groups.clear();
        self.found.clear();
        refill(&mut self.progress, code.blocks.len(), Progress::default());
        let mut size = 0;
        for group in 0..self.members.len().div_ceil(64) {
            size += self.follow(code, values, paths, group);
            TooTangled::check(size, code.budget.live)?;
        }
        self.words.fill(code.blocks.len(), self.found.iter().map(|&(block, word)| (block.index(), word)));
        Ok(())
    }

    /// Returns how many times a value of the group is live into a block.
    fn follow(&mut self, code: &Code, values: &mut [LiveRange], paths: Paths, index: usize) -> usize {
        let Self { groups, members, found, progress, queue, .. } = self;
        let (progress, first, mut group) = (&mut progress[..], found.len(), Group::default());
        let members = &members[(64 * index).max(1)..members.len().min(64 * index + 64)];
        let mut add = |queue: &mut BinaryHeap<BlockId>, it: &mut Progress, block: BlockId, live: u64, early: u64| {
            let (live, early) = (live & !it.defined, early & !it.defined);
            if live & !it.live | early & !it.early != 0 {
                if it.live == 0 {
                    found.push((block, Word::default()));
                }
                if !it.is_queued {
                    queue.push(block);
                }
                (it.live, it.early, it.is_queued) = (it.live | live, it.early | early, true);
            }
        };
        for &vreg in members {
            let LiveRange { block, bit, .. } = values[vreg.index()];
            progress[block.index()].defined |= bit.mask();
            group.floats |= if code.vregs[vreg].class == Class::Float { bit.mask() } else { 0 };
            group.tracked |= if code.is_tracked(vreg) { bit.mask() } else { 0 };
            for &at in &paths.uses[vreg.index()] {
                let block = paths.block_of[at as usize];
                let early = if at <= paths.first_call[block.index()] { bit.mask() } else { 0 };
                add(queue, &mut progress[block.index()], block, bit.mask(), early);
            }
        }
        let mut read_early = 0;
        while let Some(block) = queue.pop() {
            progress[block.index()].is_queued = false;
            let Progress { live, early, .. } = progress[block.index()];
            let early = if code.is_handler(block) { 0 } else { early };
            for &before in &paths.before[block.index()] {
                let early = if paths.first_call[before.index()] == u32::MAX { early } else { 0 };
                read_early |= early & progress[before.index()].defined;
                add(queue, &mut progress[before.index()], before, live, early);
            }
        }
        let mut size = 0;
        for (block, word) in &mut found[first..] {
            let Progress { live, early, .. } = std::mem::take(&mut progress[block.index()]);
            (*word, size) = (Word { group: index as u32, live, early }, size + live.count_ones() as usize);
        }
        for vreg in members {
            let value = &mut values[vreg.index()];
            value.is_read_before_call |= read_early & value.bit.mask() != 0;
            progress[value.block.index()].defined = 0;
        }
        groups.push(Group { blocks: Span::new(first, found.len()), ..group });
        size
    }

    /// The values that some bits of a group stand for.
    #[inline]
    pub fn members(&self, group: usize, mut bits: u64) -> impl Iterator<Item = VReg> + Clone {
        std::iter::from_fn(move || {
            let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(self.members[64 * group + lowest])
        })
    }

    /// The values that are live into a block, in their order.
    #[inline]
    pub fn live_in(&self, block: BlockId) -> impl Iterator<Item = VReg> + Clone {
        self.words[block.index()].iter().flat_map(|word| self.members(word.group as usize, word.live))
    }

    /// Those of one class.
    #[inline]
    pub fn live_in_class(&self, block: BlockId, class: Class) -> impl Iterator<Item = VReg> {
        self.words[block.index()].iter().flat_map(move |word| {
            let floats = self.groups[word.group as usize].floats;
            self.members(word.group as usize, word.live & if class == Class::Float { floats } else { !floats })
        })
    }

    #[inline]
    pub fn get(&self, block: BlockId, bit: Bit) -> Option<LiveIn> {
        let words = &self.words[block.index()];
        words[words.binary_search_by_key(&bit.group(), |word| word.group as usize).ok()?].get(bit)
    }

    /// The blocks that a value is live into.
    pub fn blocks(&self, bit: Bit) -> impl Iterator<Item = BlockId> + Clone {
        let words = if bit.0 == 0 { &[] } else { &self.found[self.groups[bit.group()].blocks.range()] };
        words.iter().filter(move |(_, word)| word.live & bit.mask() != 0).map(|&(block, _)| block)
    }
}
