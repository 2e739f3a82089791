//! Branch relaxation: every branch starts in its short form, and gets a longer one only if its label is out of reach.
//!
//! A target chooses between two ways, by how it emits a branch.
//!
//! - Where long forms are rare, it asks [`Assembler::is_far`] which form to emit. If a short one turns out not to
//!   reach, the whole function is emitted a second time, so a long form can be any sequence of instructions.
//! - Where most functions need some, it emits a [`ShortJump`]. Those that do not reach are widened in place, and the
//!   code after them is moved along. Widening one can push its neighbours out of reach, so a worklist runs until none
//!   changes. That gives the shortest code, just as an assembler would.

use mach::collections::Span;
use mach::compiled::CompiledFunction;

use super::{Assembler, Encoding, Label};
use crate::machine::ShortJumps;

/// A reference that has asked whether to take its far form.
struct FarSite {
    offset: u32,
    label: Label,
    reach: u32,
    growth: u32,
}

/// A jump of so many bytes, which the target's [`ShortJumps`] writes once its form and its distance are known.
pub struct ShortJump<const BYTES: usize> {
    /// Tells the target which jump it is.
    pub kind: u8,
    /// How many bytes longer its long form is.
    pub growth: u8,
    pub to: Label,
}

impl<const BYTES: usize> Encoding for ShortJump<BYTES> {
    #[inline]
    fn put(self, asm: &mut Assembler) {
        let (Self { kind, growth, to }, offset) = (self, asm.offset());
        asm.buffers.relaxation.jumps.push(Jump { offset, to, kind, growth, is_long: false });
        asm.out.code.extend_from_slice(&[0; BYTES]);
    }
}

/// A [`ShortJump`], at the offset that it has while all are short.
#[derive(Clone, Copy)]
struct Jump {
    offset: u32,
    to: Label,
    kind: u8,
    growth: u8,
    is_long: bool,
}

impl Jump {
    fn added_bytes(&self) -> u32 {
        if self.is_long { self.growth.into() } else { 0 }
    }
}

#[derive(Default)]
pub(super) struct Relaxation {
    sites: Vec<FarSite>,
    /// By site: whether it takes its far form. This is all that the second round knows of the first.
    is_far: Vec<bool>,
    jumps: Vec<Jump>,
    /// The jumps that must be looked at again.
    worklist: Vec<usize>,
    /// The offset of each long jump, and the bytes that it and those before it add.
    widened: Vec<(u32, u32)>,
    /// For the listing: where the jumps that have been written go.
    pub jump_targets: Vec<Label>,
}

impl Relaxation {
    pub fn start_function(&mut self) {
        self.is_far.clear();
    }

    pub fn start_round(&mut self) {
        self.sites.clear();
        self.jumps.clear();
        self.jump_targets.clear();
    }

    /// Whether a jump reaches in its short form, over those that are long so far.
    fn reaches(&self, index: usize, labels: &[u32], forms: ShortJumps) -> bool {
        let (offset, target) = (self.jumps[index].offset, labels[self.jumps[index].to.index()]);
        if target > offset {
            let between = self.jumps[index + 1..].iter().take_while(|it| it.offset < target);
            target - offset + between.map(Jump::added_bytes).sum::<u32>() <= forms.reach_ahead
        } else {
            let between = self.jumps[..index].iter().rev().take_while(|it| it.offset >= target);
            offset - target + between.map(Jump::added_bytes).sum::<u32>() <= forms.reach_back
        }
    }

    /// Makes as few jumps long as possible.
    fn choose_long_jumps(&mut self, labels: &[u32], forms: ShortJumps) {
        let reach = -i64::from(forms.reach_back)..=forms.reach_ahead.into();
        for (index, jump) in self.jumps.iter_mut().enumerate() {
            jump.is_long = !reach.contains(&(i64::from(labels[jump.to.index()]) - i64::from(jump.offset)));
            if !jump.is_long {
                self.worklist.push(index);
            }
        }
        if self.worklist.len() == self.jumps.len() {
            return self.worklist.clear();
        }
        let farthest = forms.reach_back.max(forms.reach_ahead);
        while let Some(index) = self.worklist.pop() {
            if !self.jumps[index].is_long && !self.reaches(index, labels, forms) {
                self.jumps[index].is_long = true;
                let is_near = |&other: &usize| self.jumps[other].offset.abs_diff(self.jumps[index].offset) <= farthest;
                let near = (0..index).rev().take_while(is_near).chain((index..self.jumps.len()).take_while(is_near));
                self.worklist.extend(near);
            }
        }
    }

    /// Where an offset lies once the long jumps have their room.
    fn moved(&self, offset: u32) -> u32 {
        offset + self.widened[..self.widened.partition_point(|&(at, _)| at < offset)].last().map_or(0, |it| it.1)
    }

    /// The same, for offsets that are in ascending order.
    fn move_in_order<'a>(&self, offsets: impl Iterator<Item = &'a mut u32>) {
        let (mut rest, mut growth) = (&self.widened[..], 0);
        for offset in offsets {
            while let [(at, total), later @ ..] = rest
                && at < offset
            {
                (rest, growth) = (later, *total);
            }
            *offset += growth;
        }
    }

    fn move_records(&self, out: &mut CompiledFunction) {
        self.move_in_order(out.relocations.iter_mut().map(|it| &mut it.offset));
        self.move_in_order(out.safepoints.iter_mut().map(|it| &mut it.offset));
        self.move_in_order(out.unwind.iter_mut().map(|it| &mut it.0));
        self.move_in_order(out.origins.iter_mut().map(|it| &mut it.0));
        self.move_in_order(out.listing.iter_mut().map(|it| &mut it.offset));
        // Most are near the one before them, so a search is seldom needed.
        let (widened, mut near) = (&self.widened, 0);
        let homes = out.homes.iter_mut().map(|it| &mut it.code).chain(&mut out.data_in_code);
        for offset in homes.flat_map(|Span { start, end }| [start, end]) {
            let is_before = |index: usize| widened.get(index).is_some_and(|it| it.0 < *offset);
            near += usize::from(is_before(near));
            if is_before(near) || near > 0 && !is_before(near - 1) {
                near = widened.partition_point(|it| it.0 < *offset);
            }
            *offset += widened[..near].last().map_or(0, |it| it.1);
        }
    }

    /// Makes room for the long jumps, from the last to the first, so that each byte moves once.
    fn move_code(&self, code: &mut Vec<u8>) {
        let mut end = code.len();
        code.resize(end + self.widened.last().map_or(0, |it| it.1) as usize, 0);
        for &(offset, shift) in self.widened.iter().rev() {
            code.copy_within(offset as usize..end, (offset + shift) as usize);
            end = offset as usize;
        }
    }
}

impl Assembler<'_> {
    /// Whether the reference that comes next must take its far form, which is `growth` bytes longer. The short one
    /// spans less than `reach` either way.
    #[inline]
    pub fn is_far(&mut self, label: Label, reach: u32, growth: u32) -> bool {
        let (offset, Relaxation { sites, is_far, .. }) = (self.offset(), &mut self.buffers.relaxation);
        sites.push(FarSite { offset, label, reach, growth });
        is_far.get(sites.len() - 1) == Some(&true)
    }

    /// Chooses the far form, for the next round, wherever the short one would not reach if every other grew. With that
    /// pessimism there is no need of a third round.
    pub(super) fn choose_far_forms(&mut self) {
        let (labels, Relaxation { sites, is_far, .. }) = (&self.buffers.labels, &mut self.buffers.relaxation);
        let mut growth_before = vec![0u64];
        for site in sites.iter() {
            growth_before.push(growth_before[growth_before.len() - 1] + u64::from(site.growth));
        }
        let grown = |offset: u32| u64::from(offset) + growth_before[sites.partition_point(|site| site.offset < offset)];
        *is_far = sites
            .iter()
            .map(|site| grown(site.offset).abs_diff(grown(labels[site.label])) >= site.reach.into())
            .collect();
    }

    /// Writes the short jumps so far, whose labels must be bound, and moves all that refers to the code after a long
    /// one.
    pub(super) fn relax_jumps(&mut self) {
        let (buffers, out) = (&mut *self.buffers, &mut self.out);
        let relaxation = &mut buffers.relaxation;
        if relaxation.jumps.is_empty() {
            return;
        }
        let forms = self.target.isa.short_jumps.expect("a target that emits short jumps describes them");
        relaxation.choose_long_jumps(&buffers.labels, forms);
        relaxation.widened.clear();
        for jump in relaxation.jumps.iter().filter(|jump| jump.is_long) {
            relaxation.widened.push((jump.offset, relaxation.widened.last().map_or(0, |it| it.1) + jump.added_bytes()));
        }
        if !relaxation.widened.is_empty() {
            buffers.labels.iter_mut().filter(|offset| **offset != u32::MAX).for_each(|it| *it = relaxation.moved(*it));
            relaxation.move_in_order(buffers.references.iter_mut().map(|it| &mut it.0));
            relaxation.move_records(out);
            relaxation.move_code(&mut out.code);
        }
        let mut shift = 0;
        for jump in &relaxation.jumps {
            let start = jump.offset + shift;
            let distance = buffers.labels[jump.to].wrapping_sub(start) as i32;
            (forms.write)(&mut out.code[start as usize..], jump.kind, jump.is_long, distance);
            shift += jump.added_bytes();
        }
        if self.is_listing {
            relaxation.jump_targets.extend(relaxation.jumps.iter().map(|jump| jump.to));
        }
        relaxation.jumps.clear();
    }
}
