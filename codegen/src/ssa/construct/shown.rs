//! For debuggers: gives each variable its track, and makes a mark wherever it gets a value.

use hashbrown::HashMap;
use mach::collections::refill;
use mach::compiled::{Owner, VariablePart};
use mach::flow::Block;
use mach::{Arg, Binding, Detail, Function, Instruction, LocationId, Op, Reg, Variable};

use super::NONE;
use crate::input::Input;
use crate::ssa::debug::{Anchor, Shown, Source, Track, TrackId};
use crate::ssa::{Cell, Graph, Value};

/// How many parts of one variable are followed, and how many variables of one register.
const MAX_TRACKS: usize = 32;

#[derive(Default)]
pub(super) struct Marker {
    /// By register: the last of the tracks that follow it, as an index into `followers`.
    last_follower: Vec<u32>,
    /// Each with the instruction that it follows its register from, and the one before it.
    followers: Vec<(TrackId, u32, u32)>,
    /// By declaration: its track, unless that follows a cell.
    tracks: Vec<Option<TrackId>>,
    /// By the first declaration of a variable that is given its values one by one: the tracks of its parts.
    parts: HashMap<u32, Vec<TrackId>>,
    /// The place of the walk.
    pub block: Block,
    pub at: u32,
}

impl Marker {
    /// `cell` gives the cell that a register always has its value in.
    pub fn reset(
        &mut self,
        Input { function, options, .. }: Input,
        graph: &mut Graph,
        cell: impl Fn(Reg) -> Option<Cell>,
        crosses_blocks: impl Fn(Reg) -> bool,
    ) {
        if !options.debug {
            return;
        }
        self.followers.clear();
        refill(&mut self.last_follower, function.reg_types.len(), u32::MAX);
        self.parts.clear();
        self.tracks.clear();
        self.at = 0;
        let (mut counts, mut firsts) = (vec![0u8; function.reg_types.len()], HashMap::new());
        let follow = |this: &mut Self, graph: &mut Graph, reg: Reg, track: Track, from: u32| {
            let track = graph.debug.add_track(track);
            match cell(reg) {
                Some(cell) => graph.debug.append(Anchor::Start(Block::ENTRY), track, Shown::of(Source::Cell(cell))),
                None => {
                    let before = std::mem::replace(&mut this.last_follower[reg], this.followers.len() as u32);
                    this.followers.push((track, from, before));
                }
            }
            cell(reg).is_none().then_some(track)
        };
        for (at, instruction) in (0..).zip(if function.size() < function.body.len() { &function.body[..] } else { &[] })
        {
            let Detail::Variable(Variable { name, ty, binding }) = instruction.detail else { continue };
            if self.tracks.is_empty() {
                refill(&mut self.tracks, function.body.len(), None);
            }
            self.tracks[at as usize] = match *function.args(instruction) {
                [Arg::Reg(reg)] if usize::from(counts[reg]) < MAX_TRACKS => {
                    counts[reg] += 1;
                    let track = Track { is_address: binding != Binding::Register, ..whole(Owner::Declaration(at)) };
                    follow(self, graph, reg, track, at)
                }
                [.., Arg::Const(_, offset), Arg::Const(_, bytes)] => {
                    let first = *firsts.entry((name, ty, instruction.location)).or_insert(at);
                    self.track_of_part(graph, first, offset as u32, bytes as u32)
                }
                _ => None,
            };
        }
        // With no locations, a function describes itself, and its named registers are its variables.
        if !function.states_locations() {
            for reg in (0..counts.len()).map(Reg::new).filter(|&it| counts[it] == 0 && function.reg_name(it).is_some())
            {
                let is_local = reg.index() >= function.param_count && !crosses_blocks(reg);
                follow(self, graph, reg, Track { is_local, ..whole(Owner::Register(reg)) }, 0);
            }
        }
    }

    fn track_of_part(&mut self, graph: &mut Graph, first: u32, offset: u32, bytes: u32) -> Option<TrackId> {
        let (known, mut track) = (self.parts.entry(first).or_default(), whole(Owner::Declaration(first)));
        (track.part.offset, track.part.bytes) = (offset, bytes);
        let found = known.iter().copied().find(|&it| graph.debug.tracks[it].part == track.part);
        found.or_else(|| match known.len() < MAX_TRACKS {
            true => Some(*known.push_mut(graph.debug.add_track(track))),
            // What it would have overwritten must not be shown either.
            false => Some(known[0]),
        })
    }

    /// A register has got a value.
    pub fn assigned(&self, graph: &mut Graph, reg: Reg, value: Value) {
        let (end, mut next) = (graph.anchor_before(self.block, NONE), self.last_follower[reg]);
        while let Some(&(track, from, before)) = self.followers.get(next as usize) {
            if from <= self.at {
                graph.debug.append(end, track, Shown::value(value));
            }
            next = before;
        }
    }

    /// The walk has come to a declaration. `value_of` gives what a register holds.
    pub fn declared(&self, graph: &mut Graph, function: &Function, it: &Instruction, value_of: impl Fn(Reg) -> Value) {
        let Some(track) = self.tracks[self.at as usize] else { return };
        let end = graph.anchor_before(self.block, NONE);
        let (operand, part) = function.args(it).split_at(function.args(it).len() % 2);
        let mut shown = match *operand {
            [Arg::Reg(reg)] => Shown::value(value_of(reg)),
            [Arg::Const(_, bits)] => Shown::of(Source::Bits(bits)),
            _ => Shown::UNKNOWN,
        };
        if let (
            &[Arg::Const(_, offset), Arg::Const(_, bytes)],
            own @ VariablePart { owner: Owner::Declaration(first), .. },
        ) = (part, graph.debug.tracks[track].part)
        {
            let is_own = (offset, bytes) == (own.offset.into(), own.bytes.into());
            for &other in self.parts[&first].iter().filter(|&&other| other != track) {
                let (start, size) =
                    (i64::from(graph.debug.tracks[other].part.offset), graph.debug.tracks[other].part.bytes);
                if bytes == 0 || size == 0 || start < offset + bytes && offset < start + i64::from(size) {
                    graph.debug.append(end, other, Shown::UNKNOWN);
                }
            }
            shown = if is_own { shown } else { Shown::UNKNOWN };
        }
        graph.debug.append(end, track, shown);
    }
}

/// Whether an instruction is a jump with a location of its own, as `break` and `goto` become.
pub(super) fn is_statement(function: &Function, at: u32) -> bool {
    function.body.get(at as usize).is_some_and(|it| {
        let mut before = function.body[..at as usize].iter().rev();
        let is_located =
            |it: &&Instruction| it.location != LocationId::NONE && !matches!(it.detail, Detail::Variable(_));
        matches!(it.op, Op::Jump | Op::Exit)
            && is_located(&it)
            && before.find(is_located).is_none_or(|last| last.location != it.location)
    })
}

fn whole(owner: Owner) -> Track {
    Track { part: VariablePart { call: None, owner, offset: 0, bytes: 0 }, is_address: false, is_local: false }
}
