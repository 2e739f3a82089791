//! Follows the allocation through the emitted code, and reports where debuggers find the Mach registers.

use hashbrown::HashMap;
use mach::collections::Span;
use mach::compiled::{Home, Whereabouts};

use super::Frame;
use crate::allocate::{Allocation, Location, Move};
use crate::code::{BlockId, Code, Constant, Held, VReg};
use crate::pipeline::Input;

pub(super) struct Homes<'a> {
    input: Input<'a>,
    code: &'a Code,
    allocation: &'a Allocation,
    frame: Frame,
    /// By virtual register: whether some Mach register holds it.
    is_followed: Vec<bool>,
    /// What each place holds, and since which offset.
    open: HashMap<Location, (VReg, u32)>,
    closed: Vec<(VReg, Span, Location)>,
    /// From each offset on, the moment of the function's history that the code is at.
    moments: Vec<(u32, u32)>,
}

impl<'a> Homes<'a> {
    pub fn new(input: Input<'a>, code: &'a Code, allocation: &'a Allocation, frame: Frame) -> Self {
        let mut is_followed = vec![false; code.vregs.len()];
        for (_, held, _) in &code.holdings {
            if let &Held::VReg(vreg) = held {
                is_followed[vreg] = true;
            }
        }
        Self {
            input,
            code,
            allocation,
            frame,
            is_followed,
            open: HashMap::new(),
            closed: Vec::new(),
            moments: Vec::new(),
        }
    }

    fn open(&mut self, vreg: VReg, location: Location, offset: u32) {
        if self.is_followed[vreg] {
            self.open.insert(location, (vreg, offset));
        }
    }

    fn close(&mut self, location: Location, end: u32) {
        let closed = self.open.remove(&location).filter(|&(_, start)| start < end);
        self.closed.extend(closed.map(|(vreg, start)| (vreg, Span { start, end }, location)));
    }

    pub fn enter(&mut self, block: BlockId, offset: u32) {
        self.leave(offset);
        self.allocation
            .places_on_entry(self.code, block)
            .into_iter()
            .for_each(|(vreg, at)| self.open(vreg, at, offset));
    }

    pub fn leave(&mut self, offset: u32) {
        let open: Vec<Location> = self.open.keys().copied().collect();
        open.into_iter().for_each(|location| self.close(location, offset));
    }

    pub fn reach(&mut self, block: BlockId, origin: Option<u32>, offset: u32) {
        let info = &self.code.blocks[block];
        self.moments.pop_if(|last| last.0 == offset);
        self.moments.push((offset, info.time + origin.map_or(0, |origin| origin + 1 - info.start)));
    }

    /// The order within a group of moves is the emitter's, so what they write is nowhere until they are all done.
    pub fn moved(&mut self, moves: &[Move], code: Span) {
        for one in moves {
            self.close(one.to, code.start + 1);
            if one.to != Location::Reg(self.code.scratch) {
                self.open(one.vreg, one.to, code.end);
            }
        }
    }

    pub fn executed(&mut self, at: usize, code: Span) {
        let instr = &self.code.instrs[at];
        let (results, inputs) = (self.code.operands(instr.results()), self.code.operands(instr.inputs()));
        // One byte in: a caller's frame, which shows the end of its call, must not read what the call overwrites.
        let written = results.iter().fold(instr.clobbers, |set, result| set | result.reg);
        written.iter().for_each(|reg| self.close(Location::Reg(reg), code.end.min(code.start + 1)));
        // A dead value stays where it was, but the collector no longer updates a dead root.
        for input in inputs.iter().filter(|input| input.is_last && self.code.vregs[input.vreg].is_root) {
            let places = self.code.allocatable.iter().map(Location::Reg).chain([self.allocation.slot(input.vreg)]);
            for location in places {
                if self.open.get(&location).is_some_and(|&(vreg, _)| vreg == input.vreg) {
                    self.close(location, code.start + 1);
                }
            }
        }
        results
            .iter()
            .filter(|result| !result.is_last)
            .for_each(|result| self.open(result.vreg, Location::Reg(result.reg), code.end));
    }

    fn below_cfa(&self, offset: u32) -> i32 {
        offset as i32 - self.frame.size as i32
    }

    /// Crosses where values were with when registers held them. The blocks lie in `body`, after the prologue.
    pub fn finish(mut self, body: Span) -> Vec<Home> {
        self.moments.push((body.end, u32::MAX));
        self.closed.sort_by_key(|&(vreg, code, location)| (vreg, code.start, location));
        let mut by_time: Vec<(u32, Span)> =
            self.moments.windows(2).map(|pair| (pair[0].1, Span { start: pair[0].0, end: pair[1].0 })).collect();
        by_time.sort_by_key(|&(time, code)| (time, code.start));
        let mut homes = Vec::new();
        for &(reg, held, time) in &self.code.holdings {
            let mut add = |code: Span, place: Whereabouts| match homes.last_mut() {
                Some(Home { reg: last, code: before, place: there })
                    if (*last, before.end, *there) == (reg, code.start, place) =>
                {
                    before.end = code.end
                }
                _ => homes.push(Home { reg, code, place }),
            };
            let place = match held {
                Held::VReg(vreg) => {
                    self.places_during(vreg, time, &mut add);
                    continue;
                }
                Held::Cell(cell) => {
                    add(body, Whereabouts::InFrame(self.below_cfa(self.frame.cell(cell))));
                    continue;
                }
                Held::Constant(Constant::Bits(_, bits)) => Whereabouts::Constant(bits),
                Held::Constant(Constant::Local(offset)) => Whereabouts::FrameAddress(self.below_cfa(offset as u32)),
                Held::Constant(Constant::Address(symbol, offset)) if self.input.module.defines(symbol) => {
                    Whereabouts::Address(symbol, offset)
                }
                Held::Constant(_) => continue,
            };
            let from = by_time.partition_point(|&(at, _)| at < time.start);
            by_time[from..].iter().take_while(|&&(at, _)| at < time.end).for_each(|&(_, code)| add(code, place));
        }
        without_overlaps(homes)
    }

    fn places_during(&self, vreg: VReg, time: Span, add: &mut impl FnMut(Span, Whereabouts)) {
        let first = self.closed.partition_point(|&(other, ..)| other < vreg);
        for &(_, code, location) in self.closed[first..].iter().take_while(|&&(other, ..)| other == vreg) {
            let place = match location {
                Location::Reg(reg) => Whereabouts::Register((self.input.target.dwarf_number)(reg)),
                Location::Slot(slot) => Whereabouts::InFrame(self.below_cfa(self.frame.slot(slot))),
                Location::Constant => continue,
            };
            let from = self.moments.partition_point(|&(offset, _)| offset <= code.start).saturating_sub(1);
            for pair in self.moments[from..].windows(2).take_while(|pair| pair[0].0 < code.end) {
                if (time.start..time.end).contains(&pair[0].1) {
                    add(Span { start: pair[0].0.max(code.start), end: pair[1].0.min(code.end) }, place);
                }
            }
        }
    }
}

fn without_overlaps(mut homes: Vec<Home>) -> Vec<Home> {
    homes.retain(|home| home.code.start < home.code.end);
    homes.sort_by_key(|home| (home.reg, home.code.start));
    homes.dedup_by(|next, kept| {
        if next.reg != kept.reg || next.code.start > kept.code.end {
            return false;
        }
        if next.place == kept.place {
            kept.code.end = kept.code.end.max(next.code.end);
        }
        next.code.start = kept.code.end;
        next.code.end <= kept.code.end
    });
    homes
}
