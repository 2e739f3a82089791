//! Makes the location lists of debug information, which tell a debugger where each variable is at each offset.
//!
//! It follows two things through the code as that is emitted: which virtual register each place holds, from the
//! allocator; and which value each variable has, from the marks of `ssa/debug`. Whenever either changes for a variable,
//! its *home* ends and the next begins. `--dump homes` shows the result.
//!
//! A variable's value is that of the nearest mark up the dominator tree. So on the way from one block to the next, the
//! marks of the dominators that are left are undone, and those of the new ones are applied.

use mach::collections::Span;
use mach::compiled::{Derivation, Home, Tracked, ValueLocation};

use super::leftovers::{Lasting, Leftovers, arrived};
use super::{Assembler, Frame};
use crate::allocate::{Allocation, Location, Move};
use crate::code::{BlockId, Code, Constant, Held, Opcode, VReg};
use crate::input::Input;
use crate::machine::{PReg, RegSet};
use crate::ssa::debug::TrackId;

/// The steps that any function may take, and that each instruction and mark adds. Later code then shows less.
const OWN_STEPS: usize = 2_000_000;
const STEPS_EACH: usize = 64;

const NONE: u32 = u32::MAX;
/// The end of a home that has none yet.
const OPEN: u32 = u32::MAX;

/// Where a virtual register is.
#[derive(Clone, Copy)]
struct Places {
    regs: RegSet,
    slot: u32,
    /// The first of the tracks that have it now, and whether any ever does.
    watcher: u32,
    is_shown: bool,
}

#[derive(Clone, Copy)]
struct TrackState {
    /// The mark that holds now, and the virtual register that it shows.
    mark: u32,
    vreg: VReg,
    /// Its neighbours among the tracks that have that.
    before: u32,
    after: u32,
    /// Where its open home is, if that is a place of the allocator's.
    place: Option<Location>,
    last_home: u32,
    /// Whether all its marks show the same constant, which then is its one home.
    is_fixed: bool,
}

pub(super) struct LocationTracker<'a> {
    input: Input<'a>,
    code: &'a Code,
    allocation: &'a Allocation,
    frame: Frame,
    leftovers: Option<Leftovers>,
    lasting: Lasting,

    /// By virtual register.
    places: Vec<Places>,
    /// What each register and slot holds, if some track may want that.
    in_regs: [VReg; 64],
    held_regs: RegSet,
    in_slots: Vec<VReg>,
    /// It may list more than those that hold something.
    held_slots: Vec<u32>,
    /// By slot: the count of `steps` at the last start of a block that has confirmed it.
    confirmed: Vec<usize>,

    tracks: Vec<TrackState>,
    /// Each with the one of its track before it.
    homes: Vec<(Home, u32)>,
    /// By block.
    marks_of: Vec<Span>,
    is_on_path: Vec<bool>,
    /// The current block and its dominators, each with the length that `undo` had before it.
    path: Vec<(BlockId, usize)>,
    undo: Vec<(TrackId, u32)>,
    chain: Vec<BlockId>,
    /// The marks of the current block that are still to come, and the tracks whose values end with it.
    ahead: Span,
    locals: Vec<TrackId>,
    /// The block whose end the places are those of, unless the frame has been left.
    previous: Option<BlockId>,
    steps: usize,
    most_steps: usize,
}

impl Assembler<'_> {
    /// The offset, and the count of instructions.
    #[inline]
    pub(super) fn here(&self) -> (u32, u32) {
        (self.offset(), self.forms)
    }

    /// The first offset at which a debugger may see what the code since [`here`](Self::here) writes.
    #[inline]
    pub(super) fn written(&self, (offset, forms): (u32, u32)) -> u32 {
        if self.forms - forms <= 1 { self.offset() } else { offset + 1 }
    }
}

/// The virtual register that a mark shows, or `NONE`.
fn vreg_of(code: &Code, held: Held) -> VReg {
    match held {
        Held::VReg(vreg) => vreg,
        Held::Arrived(reg) => arrived(code, reg),
        _ => VReg::NONE,
    }
}

impl<'a> LocationTracker<'a> {
    pub fn new(input: Input<'a>, code: &'a Code, allocation: &'a Allocation, frame: Frame) -> Self {
        let (marks, vregs, slots) = (&code.debug.marks, code.vregs.len() + 64, allocation.slot_count as usize);
        let unseen = TrackState {
            mark: NONE,
            vreg: VReg::NONE,
            before: NONE,
            after: NONE,
            place: None,
            last_home: NONE,
            is_fixed: false,
        };
        let (mut tracks, mut marks_of) =
            (vec![unseen; code.debug.tracks.len()], vec![Span::default(); code.blocks.len()]);
        let mut places = vec![Places { regs: RegSet::EMPTY, slot: NONE, watcher: NONE, is_shown: false }; vregs];
        for (index, mark) in (0..).zip(marks) {
            let (own, track, vreg) = (&mut marks_of[mark.block], &mut tracks[mark.track], vreg_of(code, mark.held));
            *own = Span { start: if own.is_empty() { index } else { own.start }, end: index + 1 };
            track.is_fixed = match marks.get(track.mark as usize) {
                Some(last) => track.is_fixed && (last.held, last.derivation) == (mark.held, mark.derivation),
                None => vreg == VReg::NONE,
            };
            (track.mark, places[vreg].is_shown) = (index, vreg != VReg::NONE);
        }
        // The collector does not update a dead root. And a function's own registers are too many to be worth the time.
        let has_leftovers = input.options.optimise && !input.managed && input.function.states_locations();
        let mut tracker = Self {
            input,
            code,
            allocation,
            frame,
            leftovers: has_leftovers.then(|| Leftovers::find(code, allocation)),
            lasting: Lasting::new(code, allocation, |vreg| places[vreg].is_shown),
            places,
            in_regs: [VReg::NONE; 64],
            held_regs: RegSet::EMPTY,
            in_slots: vec![VReg::NONE; slots],
            held_slots: Vec::new(),
            confirmed: vec![0; slots],
            tracks,
            homes: Vec::with_capacity(2 * marks.len()),
            marks_of,
            is_on_path: vec![false; code.blocks.len()],
            path: Vec::new(),
            undo: Vec::new(),
            chain: Vec::new(),
            ahead: Span::default(),
            locals: Vec::new(),
            previous: None,
            steps: 0,
            most_steps: OWN_STEPS + STEPS_EACH * (code.instrs.len() + marks.len()),
        };
        for track in (0..tracker.tracks.len()).map(TrackId::new) {
            if tracker.tracks[track].is_fixed {
                tracker.show(track, tracker.tracks[track].mark, 0);
            }
            tracker.tracks[track].mark = NONE;
        }
        tracker
    }

    fn below_cfa(&self, offset: u32) -> i32 {
        offset as i32 - self.frame.size as i32
    }

    /// Ends a track's home at an offset, and starts another there.
    #[inline(always)]
    fn settle(&mut self, track: TrackId, new: Option<(ValueLocation, Derivation)>, offset: u32) {
        let state = &mut self.tracks[track];
        if let Some((last, before)) = self.homes.get_mut(state.last_home as usize)
            && last.code.end == OPEN
        {
            last.code.end = offset;
            if last.code.start >= offset {
                state.last_home = *before;
            }
        }
        let Some((place, derivation)) = new else { return };
        match self.homes.get_mut(state.last_home as usize) {
            Some((last, _)) if last.code.end >= offset && (last.place, last.derivation) == (place, derivation) => {
                last.code.end = OPEN
            }
            last => {
                let code = Span { start: last.map_or(offset, |it| offset.max(it.0.code.end)), end: OPEN };
                let before = std::mem::replace(&mut state.last_home, self.homes.len() as u32);
                self.homes.push((Home { code, place, derivation }, before));
            }
        }
    }

    /// Finds a home for a track whose value is a virtual register. It stays where it is, if it can.
    #[inline]
    fn rehouse(&mut self, track: TrackId, offset: u32) {
        let state = &mut self.tracks[track];
        let Places { regs, slot, .. } = self.places[state.vreg];
        state.place = match state.place {
            Some(Location::Reg(reg)) if regs.contains(reg) => state.place,
            Some(Location::Slot(own)) if own == slot => state.place,
            _ => regs.lowest().map(Location::Reg).or((slot != NONE).then_some(Location::Slot(slot))),
        };
        let (place, derivation) = (state.place, self.code.debug.marks[state.mark as usize].derivation);
        let place = place.map(|place| match place {
            Location::Reg(reg) => ValueLocation::Register((self.input.target.platform.dwarf_number)(reg)),
            _ => ValueLocation::InFrame(self.below_cfa(self.frame.slot(slot))),
        });
        self.settle(track, place.map(|place| (place, derivation)), offset);
    }

    /// Moves a track to the list of another virtual register, or of none.
    #[inline]
    fn watch(&mut self, track: TrackId, new: VReg) {
        let TrackState { vreg, before, after, .. } = self.tracks[track];
        if vreg != VReg::NONE {
            *self.tracks.get_mut(before as usize).map_or(&mut self.places[vreg].watcher, |it| &mut it.after) = after;
            self.tracks.get_mut(after as usize).into_iter().for_each(|it| it.before = before);
        }
        self.tracks[track].vreg = new;
        if new != VReg::NONE {
            let first = std::mem::replace(&mut self.places[new].watcher, track.index() as u32);
            (self.tracks[track].before, self.tracks[track].after) = (NONE, first);
            self.tracks.get_mut(first as usize).into_iter().for_each(|it| it.before = track.index() as u32);
        }
    }

    /// Makes a mark, or none, the one that holds for a track.
    #[inline]
    fn show(&mut self, track: TrackId, index: u32, offset: u32) {
        let mark = self.code.debug.marks.get(index as usize);
        let held = mark.map_or(Held::Nothing, |it| it.held);
        self.tracks[track].mark = index;
        self.watch(track, vreg_of(self.code, held));
        let place = match held {
            Held::VReg(_) | Held::Arrived(_) => return self.rehouse(track, offset),
            Held::Cell(cell) => Some(ValueLocation::InFrame(self.below_cfa(self.frame.cell(cell)))),
            Held::OnStack(offset) => Some(ValueLocation::InFrame(offset as i32)),
            Held::Constant(Constant::Bits(ty, bits)) => (!ty.is_vector()).then_some(ValueLocation::Constant(bits)),
            Held::Constant(Constant::Local(at)) => Some(ValueLocation::FrameAddress(self.below_cfa(at as u32))),
            Held::Constant(Constant::Incoming(at)) => Some(ValueLocation::FrameAddress(at as i32)),
            Held::Constant(Constant::Address(symbol, by)) => Some(ValueLocation::Address(symbol, by)),
            Held::Constant(Constant::Page(..) | Constant::Halves(..)) | Held::Nothing => None,
        };
        self.tracks[track].place = None;
        self.settle(track, place.zip(mark.map(|it| it.derivation)), offset);
    }

    #[inline]
    fn apply(&mut self, index: u32, offset: u32) {
        let track = self.code.debug.marks[index as usize].track;
        if !self.tracks[track].is_fixed {
            match self.code.debug.tracks[track].is_local {
                true => self.locals.push(track),
                false => self.undo.push((track, self.tracks[track].mark)),
            }
            self.show(track, index, offset);
        }
    }

    /// Applies the marks that come before an instruction of the current block.
    #[inline(always)]
    fn reach(&mut self, at: u32, offset: u32) {
        while !self.ahead.is_empty() && self.code.debug.marks[self.ahead.start as usize].at <= at {
            self.apply(self.ahead.start, offset);
            self.ahead.start += 1;
        }
    }

    /// Tells the tracks that have a virtual register, and are at some place or at none, to look again.
    #[inline(always)]
    fn notify(&mut self, vreg: VReg, place: Option<Location>, offset: u32) {
        let mut next = self.places[vreg].watcher;
        while let Some(&TrackState { place: own, after, .. }) = self.tracks.get(next as usize) {
            if own == place {
                self.rehouse(TrackId::new(next as usize), offset);
            }
            (next, self.steps) = (after, self.steps + 1);
        }
    }

    #[inline(always)]
    fn overwrite(&mut self, place: Location, offset: u32) {
        let vreg = match place {
            Location::Reg(reg) if self.held_regs.contains(reg) => {
                self.held_regs -= reg;
                self.places[self.in_regs[reg.index()]].regs -= reg;
                self.in_regs[reg.index()]
            }
            Location::Slot(slot) if self.in_slots[slot as usize] != VReg::NONE => {
                let vreg = std::mem::take(&mut self.in_slots[slot as usize]);
                self.places[vreg].slot = NONE;
                vreg
            }
            _ => return,
        };
        self.notify(vreg, Some(place), offset);
    }

    #[inline(always)]
    fn put(&mut self, vreg: VReg, place: Location, offset: u32) {
        let Places { regs, slot: own, is_shown, .. } = self.places[vreg];
        match place {
            Location::Reg(reg) if regs.contains(reg) => return,
            Location::Slot(slot) if slot == own => return,
            _ => self.overwrite(place, offset),
        }
        match place {
            _ if !is_shown => return,
            Location::Reg(reg) if reg != self.code.scratch && reg.index() < 64 => {
                self.in_regs[reg.index()] = vreg;
                self.held_regs |= reg;
                self.places[vreg].regs |= reg;
            }
            Location::Slot(slot) if own == NONE => {
                (self.in_slots[slot as usize], self.places[vreg].slot) = (vreg, slot);
                self.held_slots.push(slot);
            }
            _ => return,
        }
        if regs.is_empty() && own == NONE {
            self.notify(vreg, None, offset);
        }
    }

    pub fn enter(&mut self, block: BlockId, offset: u32) {
        if self.steps > self.most_steps {
            return self.give_up(offset);
        }
        self.follow_dominators(block, offset);
        let (code, previous) = (self.code, self.previous.replace(block));
        let goes_straight_on = matches!(code.predecessors[block.index()], [only] if Some(only) == previous)
            && code.blocks[block].phis.is_empty()
            && !code.is_handler(block)
            && !self.input.managed;
        if !goes_straight_on {
            self.take_places(block, offset);
        }
        self.ahead = self.marks_of[block];
        self.reach(code.blocks[block].instrs.start, offset);
    }

    #[cold]
    fn give_up(&mut self, offset: u32) {
        self.leave(offset);
        if !self.path.is_empty() {
            for track in (0..self.tracks.len()).map(TrackId::new) {
                if !self.tracks[track].is_fixed {
                    self.show(track, NONE, offset);
                }
            }
            (self.path, self.ahead) = Default::default();
        }
    }

    /// Gives the tracks the marks that hold at the end of a block's immediate dominator.
    fn follow_dominators(&mut self, block: BlockId, offset: u32) {
        let debug = &self.code.debug;
        while let Some(track) = self.locals.pop() {
            self.watch(track, VReg::NONE);
            self.settle(track, None, offset);
        }
        let mut above = debug.parents[block];
        while block.index() != 0 && !self.is_on_path[above] {
            self.chain.push(above);
            above = debug.parents[above];
        }
        while let Some((left, length)) = self.path.pop_if(|it| it.0 != above) {
            self.is_on_path[left] = false;
            while self.undo.len() > length
                && let Some((track, mark)) = self.undo.pop()
            {
                self.show(track, mark, offset);
            }
        }
        while let Some(dominator) = self.chain.pop() {
            self.descend(dominator);
            let Span { start, end } = self.marks_of[dominator];
            for index in (start..end).filter(|&it| !debug.tracks[debug.marks[it as usize].track].is_local) {
                self.apply(index, offset);
            }
        }
        self.descend(block);
    }

    fn descend(&mut self, block: BlockId) {
        self.path.push((block, self.undo.len()));
        self.is_on_path[block] = true;
        self.steps += 1 + self.marks_of[block].len();
    }

    /// Takes over the places at the start of a block. Most values stay where the code before it has left them.
    fn take_places(&mut self, block: BlockId, offset: u32) {
        let (mut kept, stamp) = (RegSet::EMPTY, self.steps);
        let mut places = self.allocation.places_on_entry(self.code, block);
        if block.index() == 0 {
            places.extend(self.code.allocatable.iter().map(|reg| (arrived(self.code, reg), Location::Reg(reg))));
        } else if let Some(leftovers) = &self.leftovers {
            leftovers.add_to(&mut places, block);
        }
        places.extend(
            self.lasting.at(self.code.blocks[block].instrs.start).map(|vreg| (vreg, self.allocation.slot(vreg))),
        );
        self.steps += places.len();
        for (vreg, place) in places {
            if self.places[vreg].is_shown {
                self.put(vreg, place, offset);
                match place {
                    Location::Reg(reg) => kept |= reg,
                    Location::Slot(slot) => self.confirmed[slot as usize] = stamp,
                    Location::Constant => {}
                }
            }
        }
        self.overwrite_all_but(kept, Some(stamp), offset);
    }

    fn overwrite_all_but(&mut self, regs: RegSet, confirmed: Option<usize>, offset: u32) {
        (self.held_regs - regs).iter().for_each(|reg| self.overwrite(Location::Reg(reg), offset));
        let mut slots = std::mem::take(&mut self.held_slots);
        slots.retain(|&slot| {
            let stays = Some(self.confirmed[slot as usize]) == confirmed;
            if !stays {
                self.overwrite(Location::Slot(slot), offset);
            }
            stays
        });
        self.held_slots = slots;
    }

    pub fn leave(&mut self, offset: u32) {
        self.overwrite_all_but(RegSet::EMPTY, None, offset);
        self.previous = None;
    }

    /// The order within a group of moves is the emitter's, so what they write is nowhere until they are all done.
    /// `written` is the first offset at which they may have written anything.
    pub fn moved(&mut self, moves: &[Move], written: u32, end: u32) {
        moves.iter().for_each(|one| self.overwrite(one.to, written));
        moves.iter().for_each(|one| self.put(one.vreg, one.to, end));
    }

    #[inline]
    pub fn executed(&mut self, at: usize, written: u32, end: u32) {
        let (code, instr) = (self.code, &self.code.instrs[at]);
        let results = code.operands(instr.results());
        let overwritten = results.iter().fold(instr.clobbers, |set, result| set | result.reg);
        (overwritten & self.held_regs).iter().for_each(|reg| self.overwrite(Location::Reg(reg), written));
        if self.input.managed {
            self.forget_dead_roots(at, written);
        }
        for result in results.iter().filter(|result| !(result.is_last && code.vregs[result.vreg].is_root)) {
            self.put(result.vreg, Location::Reg(result.reg), end);
        }
        self.reach(at as u32 + 1, end);
    }

    /// A dead value stays where it was, but the collector no longer updates a dead root.
    fn forget_dead_roots(&mut self, at: usize, offset: u32) {
        let (code, instr) = (self.code, &self.code.instrs[at]);
        for input in code.operands(instr.inputs()).iter().filter(|it| it.is_last && code.vregs[it.vreg].is_root) {
            let Places { regs, slot, .. } = self.places[input.vreg];
            let places = regs.iter().map(Location::Reg).chain((slot != NONE).then_some(Location::Slot(slot)));
            places.for_each(|place| self.overwrite(place, offset));
        }
        if matches!(instr.opcode, Opcode::Alloc(_) | Opcode::Call(_)) {
            let is_unread = |this: &Self, reg: PReg| this.in_regs[reg.index()] == arrived(code, reg);
            let unread =
                self.held_regs.iter().filter(|&reg| is_unread(self, reg)).fold(RegSet::EMPTY, |set, it| set | it);
            unread.iter().for_each(|reg| self.overwrite(Location::Reg(reg), offset));
        }
    }

    /// The blocks end at an offset.
    pub fn finish(self, end: u32) -> (Vec<Tracked>, Vec<Home>) {
        let (mut variables, mut homes) = (Vec::with_capacity(self.tracks.len()), Vec::with_capacity(self.homes.len()));
        for (state, track) in self.tracks.iter().zip(&self.code.debug.tracks) {
            let (start, mut next) = (homes.len(), state.last_home);
            while let Some(&(mut home, before)) = self.homes.get(next as usize) {
                home.code.end = if state.is_fixed { 0 } else { home.code.end.min(end) };
                homes.extend((state.is_fixed || home.code.start < home.code.end).then_some(home));
                next = before;
            }
            homes[start..].reverse();
            variables.extend(
                (homes.len() > start).then(|| Tracked { part: track.part, homes: Span::new(start, homes.len()) }),
            );
        }
        variables.sort_by_key(|it| it.part);
        (variables, homes)
    }
}
