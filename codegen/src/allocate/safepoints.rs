//! Reports where the roots are at safepoints, and which slots a call that returns twice must get back.
//!
//! Such a value is *tracked*, and liveness gives it a range of instructions in each block. A root in a register is
//! reported at each safepoint. A slot is reported once for each block: a value that has been spilled stays so until the
//! block ends, so its slot holds it from the last point that found it unspilled to the end of its range.

use mach::collections::Span;
use mach::limits::TooTangled;

use super::{Allocation, Location, Pass};
use crate::code::Instr;
use crate::machine::RegSet;

/// A slot that is live across a call like `setjmp`.
///
/// By the second return, later code may have put another value there, or this one anew in a loop. So the slot is
/// copied to one that only this call writes, and back after each return. `longjmp` restores the registers itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Backup {
    call: u32,
    pub slot: u32,
    pub copy: u32,
}

impl Allocation {
    /// Every place that holds a root at a safepoint, or at the start of a handler. It searches all ranges.
    pub fn roots_at(&self, at: usize) -> impl Iterator<Item = Location> {
        self.roots.iter().filter(move |(_, range)| range.range().contains(&at)).map(|&(place, _)| place)
    }

    pub fn backups(&self, call: usize) -> &[Backup] {
        let from = &self.backups[self.backups.partition_point(|it| (it.call as usize) < call)..];
        &from[..from.partition_point(|it| it.call as usize == call)]
    }
}

impl Pass<'_> {
    /// Points each tracked value at its range in the current block.
    #[inline]
    pub(super) fn open_ranges(&mut self) {
        let end = self.code.blocks[self.block].instrs.end;
        while let Some(&(vreg, _)) = self.out.liveness.tracked[..self.later_ranges].last().filter(|it| it.1.end <= end)
        {
            self.later_ranges -= 1;
            self.buffers.values[vreg].range = self.later_ranges as u32;
        }
    }

    /// Once an instruction has its results, all else in the registers lives across it.
    pub(super) fn report_registers(&mut self, instr: &Instr) {
        let results = self.code.operands(instr.results()).iter().fold(RegSet::EMPTY, |set, result| set | result.reg);
        for reg in (self.occupied - results).iter() {
            let vreg = self.holder(reg);
            if self.code.vregs[vreg].is_root {
                self.out.roots.push((Location::Reg(reg), Span { start: self.at, end: self.at + 1 }));
            }
            if self.dirty.contains(reg) && self.code.is_tracked(vreg) {
                self.out.liveness.tracked[self.buffers.values[vreg].range as usize].1.start = self.at + 1;
            }
        }
    }

    /// The slots must have their numbers.
    pub(super) fn report_slots(&mut self) -> Result<(), TooTangled> {
        let Allocation { roots, backups, slots, slot_count, liveness, .. } = &mut *self.out;
        let stored = liveness.tracked.iter().filter(|(_, range)| !range.is_empty());
        backups.clear();
        if !self.code.has_setjmp {
            roots.extend(stored.map(|&(vreg, range)| (Location::Slot(slots[vreg]), range)));
            return Ok(());
        }
        for &(vreg, range) in stored {
            let from_last = &liveness.points[liveness.points.partition_point(|&call| call >= range.end)..];
            for &call in from_last.iter().take_while(|&&call| call >= range.start) {
                for word in 0..=u32::from(self.code.vregs[vreg].is_vector) {
                    backups.push(Backup { call, slot: slots[vreg] + word, copy: *slot_count });
                    *slot_count += 1;
                }
            }
            TooTangled::check(backups.len(), self.code.budget.merges)?;
        }
        backups.sort_unstable();
        Ok(())
    }
}
