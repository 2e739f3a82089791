//! Follows the allocation through the emitted code, and reports where the values of Mach registers are.

use mach::collections::Span;
use mach::compiled::{Home, Place};

use super::Frame;
use crate::allocate::{Allocation, Location, Move};
use crate::code::{BlockId, Code, VReg};
use crate::pipeline::Input;

pub(super) struct Homes<'a> {
    pub input: Input<'a>,
    pub code: &'a Code,
    pub allocation: &'a Allocation,
    pub frame: Frame,
    /// Each value that is somewhere, and since which offset.
    pub open: Vec<(VReg, Location, u32)>,
    pub closed: Vec<Home>,
}

impl Homes<'_> {
    fn open(&mut self, vreg: VReg, location: Location, offset: u32) {
        if self.code.regs.get(vreg.index()).is_some_and(Option::is_some) {
            self.open.push((vreg, location, offset));
        }
    }

    fn close(&mut self, offset: u32, ends: impl Fn(VReg, Location) -> bool) {
        for (vreg, location, start) in self.open.extract_if(.., |&mut (vreg, location, _)| ends(vreg, location)) {
            let place = match location {
                Location::Reg(reg) => Place::Register((self.input.target.dwarf_number)(reg)),
                Location::Slot(slot) => Place::Stack(self.frame.slot(slot)),
                Location::Constant => continue,
            };
            let home = self.code.regs[vreg].map(|reg| Home { reg, code: Span { start, end: offset }, place });
            self.closed.extend(home.filter(|_| start < offset));
        }
    }

    pub fn enter(&mut self, block: BlockId, offset: u32) {
        self.leave(offset);
        self.allocation
            .places_on_entry(self.code, block)
            .into_iter()
            .for_each(|(vreg, at)| self.open(vreg, at, offset));
    }

    pub fn leave(&mut self, offset: u32) {
        self.close(offset, |_, _| true);
    }

    /// The order within a group of moves is the emitter's, so what they write is nowhere until they are all done.
    pub fn moved(&mut self, moves: &[Move], code: Span) {
        for one in moves {
            self.close(code.start, |_, location| location == one.to);
            self.open(one.vreg, one.to, code.end);
        }
    }

    pub fn executed(&mut self, at: usize, code: Span) {
        let instr = &self.code.instrs[at];
        let (results, inputs) = (self.code.operands(instr.results()), self.code.operands(instr.inputs()));
        let written = results.iter().fold(instr.clobbers, |set, result| set | result.reg);
        // What a call overwrites is gone while the caller's frame still shows this instruction.
        let end = if instr.is_call() { code.start + 1 } else { code.end };
        self.close(end, |vreg, location| {
            matches!(location, Location::Reg(reg) if written.contains(reg))
                || inputs.iter().any(|it| it.is_last && it.vreg == vreg)
        });
        results
            .iter()
            .filter(|result| !result.is_last)
            .for_each(|result| self.open(result.vreg, Location::Reg(result.reg), code.end));
    }
}
