//! The records from which a function's table of landing pads is made.

use mach::compiled::{CallSite, ExceptionTable};

use super::{Emitter, Target};
use crate::code::{BlockId, Opcode};

impl<T: Target> Emitter<'_, T> {
    /// Notes the call that was just emitted for the instruction `at`.
    pub(super) fn note_call_site(&mut self, block: BlockId, at: usize) {
        let pad = match self.code.instrs[at + 1].opcode {
            Opcode::Invoke(clauses) => Some((self.label(self.code.successors[block.index()][1]), clauses)),
            _ => None,
        };
        let end = self.asm.silent_label();
        self.scratch.call_sites.push((end, pad));
    }

    /// The code must be finished.
    pub(super) fn exception_table(&self) -> Option<Box<ExceptionTable>> {
        let mut table =
            self.code.exceptions.clone().filter(|_| self.scratch.call_sites.iter().any(|it| it.1.is_some()))?;
        table.calls.extend(self.scratch.call_sites.iter().map(|&(end, pad)| CallSite {
            end: self.asm.offset_of(end),
            pad: pad.map(|(label, clauses)| (self.asm.offset_of(label), clauses)),
        }));
        Some(table)
    }
}
