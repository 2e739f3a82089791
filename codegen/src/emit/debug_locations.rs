//! Makes the location lists of debug information, which tell a debugger where each Mach register is at each offset.
//!
//! The allocator knows where virtual registers are, and `Code::holdings` knows which of them each Mach register stands
//! for at each moment of the source. This follows the first through the code as it is emitted, opening a range when a
//! value comes to a place and closing it when the place is overwritten. At the end it intersects those ranges with the
//! second. `--dump homes` shows the result.

use hashbrown::HashMap;
use mach::collections::Span;
use mach::compiled::{Home, Site, ValueLocation};
use mach::runs::RunFinder;
use mach::{Definition, Symbol};

use super::Frame;
use crate::allocate::{Allocation, Location, Move};
use crate::code::{BlockId, Code, Constant, Held, VReg};
use crate::input::Input;
use crate::machine::PReg;

/// A value that has been in a place since some offset, and still is.
#[derive(Clone, Copy)]
struct OpenRange {
    vreg: VReg,
    location: Location,
    since: u32,
    /// The last block whose start has confirmed it, by the count of the blocks so far.
    confirmed: u32,
}

/// A virtual register or a Mach register, and where it is over some code.
type Found<R> = (R, Span, ValueLocation);

fn index(location: Location) -> usize {
    match location {
        Location::Reg(reg) => reg.index(),
        Location::Slot(slot) => PReg::COUNT + slot as usize,
        Location::Constant => unreachable!("no value stays there"),
    }
}

pub(super) struct LocationTracker<'a> {
    input: Input<'a>,
    code: &'a Code,
    allocation: &'a Allocation,
    frame: Frame,
    /// By virtual register: whether some Mach register holds it.
    is_followed: Vec<bool>,
    /// By place: the registers, and then the slots.
    open: Vec<Option<OpenRange>>,
    /// The places that may hold something.
    occupied: Vec<Location>,
    blocks_entered: u32,
    closed: Vec<Found<VReg>>,
    /// From each offset on, the site that the code comes from.
    origins: Vec<(u32, u32)>,
    /// The first instruction of each block so far, and its offset.
    starts: Vec<(u32, u32)>,
}

impl<'a> LocationTracker<'a> {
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
            open: vec![None; PReg::COUNT + allocation.slot_count as usize],
            occupied: Vec::new(),
            blocks_entered: 0,
            closed: Vec::new(),
            origins: Vec::new(),
            starts: Vec::new(),
        }
    }

    fn open(&mut self, vreg: VReg, location: Location, since: u32) {
        if self.is_followed[vreg] {
            self.open[index(location)] = Some(OpenRange { vreg, location, since, confirmed: self.blocks_entered });
            self.occupied.push(location);
        }
    }

    fn close(&mut self, location: Location, end: u32) {
        let Some(OpenRange { vreg, location, since, .. }) = self.open[index(location)].take() else { return };
        let place = match location {
            Location::Reg(reg) => ValueLocation::Register((self.input.target.platform.dwarf_number)(reg)),
            Location::Slot(slot) => ValueLocation::InFrame(self.below_cfa(self.frame.slot(slot))),
            Location::Constant => return,
        };
        self.closed.push((vreg, Span { start: since, end }, place));
    }

    /// Most values stay where the code before the block has left them.
    pub fn enter(&mut self, block: BlockId, offset: u32) {
        self.blocks_entered += 1;
        self.starts.push((self.code.blocks[block].instrs.start, offset));
        let before = std::mem::take(&mut self.occupied);
        for (vreg, location) in self.allocation.places_on_entry(self.code, block) {
            match &mut self.open[index(location)] {
                Some(range) if range.vreg == vreg => {
                    range.confirmed = self.blocks_entered;
                    self.occupied.push(location);
                }
                _ => {
                    self.close(location, offset);
                    self.open(vreg, location, offset);
                }
            }
        }
        for location in before {
            if self.open[index(location)].is_some_and(|range| range.confirmed != self.blocks_entered) {
                self.close(location, offset);
            }
        }
    }

    pub fn leave(&mut self, offset: u32) {
        std::mem::take(&mut self.occupied).into_iter().for_each(|location| self.close(location, offset));
    }

    pub fn reach(&mut self, origin: u32, offset: u32) {
        self.origins.pop_if(|last| last.0 == offset);
        self.origins.push((offset, origin));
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
                if self.open.get(index(location)).copied().flatten().is_some_and(|range| range.vreg == input.vreg) {
                    self.close(location, code.start + 1);
                }
            }
        }
        results
            .iter()
            .filter(|result| !result.is_last)
            .for_each(|result| self.open(result.vreg, Location::Reg(result.reg), code.end));
    }

    /// Whether the object defines it by name. A label in code has no entry.
    fn is_in_symbol_table(&self, symbol: Symbol) -> bool {
        self.input.module.defines(symbol) && self.input.module.symbol_info(symbol).definition != Definition::Label
    }

    fn below_cfa(&self, offset: u32) -> i32 {
        offset as i32 - self.frame.size as i32
    }

    /// For the function and for each inlined call: from each offset on, the moment of its history that the code is at.
    /// The last entry of each only ends the one before it.
    fn moments(&self, end: u32) -> HashMap<Option<u32>, Vec<(u32, u32)>> {
        let (sites, mut frames) = (&self.code.sites, HashMap::<_, Vec<(u32, u32)>>::new());
        let ends = self.origins.iter().skip(1).map(|&(offset, _)| offset).chain([end]);
        for (&(start, origin), end) in self.origins.iter().zip(ends) {
            let own = sites.get(origin as usize).copied().unwrap_or(Site { instruction: 0, inlined: None, moment: 0 });
            for site in std::iter::successors(Some(own), |site| Some(sites[site.call()? as usize])) {
                let moments = frames.entry(site.call()).or_default();
                moments.pop_if(|last| last.0 == start);
                let moment = if own.moment == Site::NO_MOMENT { own.moment } else { site.moment };
                moments.extend([(start, moment), (end, Site::NO_MOMENT)]);
            }
        }
        frames
    }

    /// Adds the slots in which the quick tier keeps values from block to block.
    fn close_lasting_slots(&mut self, end: u32) {
        self.starts.push((0, end));
        // Those of the hot blocks rise, and so do those of the cold ones.
        let lengths: Vec<usize> = self.starts.chunk_by(|one, next| one.0 < next.0).map(<[_]>::len).collect();
        for vreg in (0..self.is_followed.len()).map(VReg::new).filter(|&vreg| self.is_followed[vreg]) {
            let (Some(instrs), Location::Slot(slot)) =
                (self.allocation.lasting_in_slot(self.code, vreg), self.allocation.slot(vreg))
            else {
                continue;
            };
            let (place, mut rest) = (ValueLocation::InFrame(self.below_cfa(self.frame.slot(slot))), &self.starts[..]);
            for &length in &lengths[..lengths.len() - 1] {
                let offset = |at: u32| rest[rest[..length].partition_point(|it| it.0 < at)].1;
                self.closed.push((vreg, Span { start: offset(instrs.start + 1), end: offset(instrs.end) }, place));
                rest = &rest[length..];
            }
        }
    }

    /// Intersects where values were with when Mach registers held them. The blocks lie in `body`, after the prologue.
    pub fn finish(mut self, body: Span) -> Vec<Home> {
        if self.code.is_quick {
            self.close_lasting_slots(body.end);
        }
        let ranges = without_overlaps(std::mem::take(&mut self.closed));
        let with_finder = |(call, moments): (Option<u32>, Vec<(u32, u32)>)| {
            (call, (RunFinder::new(moments[..moments.len() - 1].iter().map(|&(_, time)| (time, time))), moments))
        };
        let mut frames: HashMap<_, _> = self.moments(body.end).into_iter().map(with_finder).collect();
        let mut locations = Vec::new();
        for &(reg, held, time) in &self.code.holdings {
            let Some((finder, moments)) = frames.get_mut(&reg.0) else { continue };
            let everywhere = |place| [(VReg::NONE, Span { start: 0, end: body.end }, place)];
            let places: &[Found<VReg>] = match held {
                Held::VReg(vreg) => {
                    &ranges[ranges.partition_point(|it| it.0 < vreg)..ranges.partition_point(|it| it.0 <= vreg)]
                }
                Held::Cell(cell) => {
                    locations.push((reg, body, ValueLocation::InFrame(self.below_cfa(self.frame.cell(cell)))));
                    continue;
                }
                Held::Constant(Constant::Bits(_, bits)) => &everywhere(ValueLocation::Constant(bits)),
                Held::Constant(Constant::Local(offset)) => {
                    &everywhere(ValueLocation::FrameAddress(self.below_cfa(offset as u32)))
                }
                Held::Constant(Constant::Address(symbol, offset)) if self.is_in_symbol_table(symbol) => {
                    &everywhere(ValueLocation::Address(symbol, offset))
                }
                Held::Constant(_) => continue,
            };
            let (Some(first), Some(last)) = (places.first(), places.last()) else { continue };
            let from = moments.partition_point(|&(offset, _)| offset <= first.1.start).saturating_sub(1);
            let to = moments.partition_point(|&(offset, _)| offset < last.1.end).min(moments.len() - 1);
            for run in finder.find(from..to, time) {
                let (start, end) = (moments[run.start].0, moments[run.end].0);
                let overlapping = places[places.partition_point(|it| it.1.end <= start)..].iter();
                for &(_, code, place) in overlapping.take_while(|it| it.1.start < end && finder.step()) {
                    locations.push((reg, Span { start: code.start.max(start), end: code.end.min(end) }, place));
                }
            }
        }
        without_overlaps(locations)
            .into_iter()
            .map(|((call, reg), code, place)| Home { call, reg, code, place })
            .collect()
    }
}

/// Sorts by register and then by offset. Where a register is in two places, the one that it came to first is kept.
fn without_overlaps<R: Copy + Ord>(mut found: Vec<Found<R>>) -> Vec<Found<R>> {
    found.retain(|(_, code, _)| code.start < code.end);
    found.sort_by_key(|&(reg, code, place)| (reg, code.start, !matches!(place, ValueLocation::Register(_))));
    found.dedup_by(|(reg, code, place), (kept_reg, kept, kept_place)| {
        if reg != kept_reg || code.start > kept.end {
            return false;
        }
        if place == kept_place {
            kept.end = kept.end.max(code.end);
        }
        code.start = kept.end;
        code.end <= kept.end
    });
    found
}
