//! Jumps with a distance of one byte, and the lengthening of those that do not reach.
//!
//! Most functions have some, so the code is moved apart in place and not emitted again.

use mach::collections::Span;
use mach::compiled::CompiledFunction;

use super::{Assembler, Encoding, Label};

const SHORT_BYTES: u32 = 2;

/// An opcode and a byte of distance; or, if that is too little, a longer opcode and four.
#[derive(Clone, Copy)]
pub struct ShortJump {
    pub short: u8,
    pub long: [Option<u8>; 2],
    pub to: Label,
}

impl Encoding for ShortJump {
    #[inline]
    fn put(self, asm: &mut Assembler) {
        let offset = asm.offset();
        asm.buffers.jumps.sites.push(Site { offset, jump: self, growth: 0 });
        asm.out.code.extend([self.short, 0]);
    }
}

#[derive(Clone, Copy)]
struct Site {
    offset: u32,
    jump: ShortJump,
    growth: u32,
}

#[derive(Default)]
pub(super) struct Jumps {
    sites: Vec<Site>,
    pending: Vec<usize>,
    /// The offset of each site that has grown, and the growth up to its end.
    grown: Vec<(u32, u32)>,
}

impl Jumps {
    pub fn clear(&mut self) {
        self.sites.clear();
    }

    /// Whether a short jump reaches, with the sites that have grown so far.
    fn reaches(&self, index: usize, labels: &[u32]) -> bool {
        let Site { offset, jump, .. } = self.sites[index];
        let (end, target, growth) = (offset + SHORT_BYTES, labels[jump.to.index()], |site: &Site| site.growth);
        match target.checked_sub(end) {
            Some(ahead @ ..128) => {
                ahead + self.sites[index + 1..].iter().take_while(|it| it.offset < target).map(growth).sum::<u32>()
                    < 128
            }
            None if end - target <= 128 => {
                let between = self.sites[..index].iter().rev().take_while(|it| it.offset >= target);
                end - target + between.map(growth).sum::<u32>() <= 128
            }
            _ => false,
        }
    }

    fn grow(&mut self, index: usize) {
        let site = &mut self.sites[index];
        site.growth = site.jump.long.iter().flatten().count() as u32 + 4 - SHORT_BYTES;
    }

    /// Grows as few jumps as possible, which are the ones that an assembler would.
    fn choose(&mut self, labels: &[u32]) {
        for index in 0..self.sites.len() {
            let Site { offset, jump, .. } = self.sites[index];
            match i8::try_from(i64::from(labels[jump.to.index()]) - i64::from(offset + SHORT_BYTES)) {
                Ok(_) => self.pending.push(index),
                Err(_) => self.grow(index),
            }
        }
        if self.pending.len() == self.sites.len() {
            return self.pending.clear();
        }
        while let Some(index) = self.pending.pop() {
            if self.sites[index].growth == 0 && !self.reaches(index, labels) {
                self.grow(index);
                let is_near = |&other: &usize| self.sites[other].offset.abs_diff(self.sites[index].offset) <= 128;
                let near = (0..index).rev().take_while(is_near).chain((index..self.sites.len()).take_while(is_near));
                self.pending.extend(near);
            }
        }
    }

    fn moved(&self, offset: u32) -> u32 {
        offset + self.grown[..self.grown.partition_point(|&(at, _)| at < offset)].last().map_or(0, |it| it.1)
    }

    /// Moves offsets that are in ascending order.
    fn move_in_order<'a>(&self, offsets: impl Iterator<Item = &'a mut u32>) {
        let (mut rest, mut growth) = (&self.grown[..], 0);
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
        for span in out.homes.iter_mut().map(|it| &mut it.code).chain(&mut out.data_in_code) {
            *span = Span { start: self.moved(span.start), end: self.moved(span.end) };
        }
        out.prologue_end = self.moved(out.prologue_end);
    }

    /// From the last jump to the first, makes room for each and writes it.
    fn write(&self, code: &mut Vec<u8>, labels: &[u32]) {
        let (mut end, mut shift) = (code.len(), self.grown.last().map_or(0, |it| it.1) as usize);
        code.resize(end + shift, 0);
        for &Site { offset, jump, growth } in self.sites.iter().rev() {
            let after = (offset + SHORT_BYTES) as usize;
            if shift > 0 {
                code.copy_within(after..end, after + shift);
            }
            let distance = labels[jump.to.index()].wrapping_sub((after + shift) as u32).to_le_bytes();
            (end, shift) = (offset as usize, shift - growth as usize);
            let room = &mut code[end + shift..];
            match jump.long {
                _ if growth == 0 => room[..2].copy_from_slice(&[jump.short, distance[0]]),
                long => {
                    room.iter_mut().zip(long.into_iter().flatten().chain(distance)).for_each(|(to, byte)| *to = byte)
                }
            }
        }
    }
}

impl Assembler<'_> {
    /// Completes the short jumps so far, whose labels must be bound, and moves all that refers to the code.
    pub(super) fn stretch(&mut self) {
        let buffers = &mut *self.buffers;
        let jumps = &mut buffers.jumps;
        if jumps.sites.is_empty() {
            return;
        }
        jumps.choose(&buffers.labels);
        jumps.grown.clear();
        for site in jumps.sites.iter().filter(|site| site.growth > 0) {
            jumps.grown.push((site.offset, jumps.grown.last().map_or(0, |it| it.1) + site.growth));
        }
        if !jumps.grown.is_empty() {
            buffers.labels.iter_mut().filter(|offset| **offset != u32::MAX).for_each(|it| *it = jumps.moved(*it));
            jumps.move_in_order(buffers.references.iter_mut().map(|it| &mut it.0));
            jumps.move_records(&mut self.out);
        }
        jumps.write(&mut self.out.code, &buffers.labels);
        buffers.jump_targets.extend(jumps.sites.drain(..).filter(|_| self.is_listing).map(|site| site.jump.to));
    }
}
