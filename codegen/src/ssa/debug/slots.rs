//! Variables in slots. When a slot is promoted, each of its pieces gets a track, and each write to one a mark.

use mach::collections::{Lists, refill};
use mach::compiled::{Derivation, VariablePart};
use mach::flow::Block;

use super::{Shown, Source, Track, TrackId};
use crate::ssa::{Cursor, Graph, Kind, SlotId, Value, Variable};

/// How many variables one slot is followed for.
const MAX_SHARING: u8 = 8;

#[derive(Default)]
pub struct ShownSlots {
    /// By track: the address that all its marks give.
    addresses: Vec<Option<Source>>,
    sharing: Vec<u8>,
    pairs: Vec<(usize, TrackId)>,
    /// By the variable of a piece.
    tracks: Lists<TrackId>,
}

impl ShownSlots {
    /// `pieces` gives the offset, the size and the variable of each piece of a slot, if that is being promoted.
    pub fn start<I>(&mut self, graph: &mut Graph, variables: usize, pieces: impl Fn(SlotId) -> Option<I>)
    where
        I: Iterator<Item = (u32, u32, Variable)>,
    {
        refill(&mut self.addresses, graph.debug.tracks.len(), None);
        refill(&mut self.sharing, graph.slots.len(), 0);
        self.pairs.clear();
        for mark in graph.debug.marks.iter().filter(|mark| graph.debug.tracks[mark.track].is_address) {
            let Shown { source, derivation } = graph.salvaged(mark.shown, |_| true);
            let is_same = derivation == Derivation::SAME && self.addresses[mark.track].is_none_or(|it| it == source);
            self.addresses[mark.track] = Some(if is_same { source } else { Source::Unknown });
        }
        for (index, &address) in self.addresses.iter().enumerate() {
            let Some(Source::Slot(slot, start @ 0..)) = address else { continue };
            let Some(pieces) = pieces(slot).filter(|_| self.sharing[slot] < MAX_SHARING) else { continue };
            self.sharing[slot] += 1;
            for (offset, bytes, variable) in pieces {
                let Some(offset) = offset.checked_sub(start as u32) else { continue };
                let part = VariablePart { offset, bytes, ..graph.debug.tracks[index].part };
                let track = graph.debug.add_track(Track { part, is_address: false, is_local: false });
                self.pairs.push((variable.index(), track));
            }
        }
        self.tracks.fill(variables, self.pairs.iter().copied());
    }

    /// Notes a write to a piece, at the cursor.
    #[inline]
    pub fn write(&self, cursor: &mut Cursor, variable: Variable, value: Value) {
        if cursor.graph.debug.is_kept() {
            let anchor = cursor.graph.anchor_before(cursor.block, cursor.before);
            for &track in &self.tracks[variable.index()] {
                cursor.graph.debug.append(anchor, track, Shown::value(value));
            }
        }
    }

    /// Notes the phis that the pieces have got.
    pub fn finish(&self, graph: &mut Graph, phis: impl Iterator<Item = (Variable, Block, Value)>) {
        for (variable, block, phi) in phis {
            self.tracks[variable.index()].iter().for_each(|&it| graph.debug.prepend(block, it, Shown::value(phi)));
        }
    }
}

impl Graph {
    /// Gives the marks the addresses in the frame, of the slots that have one which can be trusted. Nor can an
    /// address that the code computes be, if it `may_dangle`.
    pub fn place_marks_in_frame(
        &mut self,
        offset_of: impl Fn(SlotId) -> Option<u32>,
        may_dangle: impl Fn(Value) -> bool,
    ) {
        for index in 0..self.debug.marks.len() {
            let mut source = self.debug.marks[index].shown.source;
            if let Source::Node(value) = source
                && let Kind::Slot(slot, offset) = self.nodes[self.resolve(value)].kind
            {
                source = Source::Slot(slot, offset);
            }
            if matches!(source, Source::Node(value) if may_dangle(self.resolve(value)))
                && self.debug.tracks[self.debug.marks[index].track].is_address
            {
                self.debug.marks[index].shown = Shown::UNKNOWN;
            } else if let Source::Slot(slot, offset) = source {
                let address = offset_of(slot).and_then(|start| offset.checked_add_unsigned(start));
                self.debug.marks[index].shown.source = address.map_or(Source::Unknown, Source::Frame);
            }
        }
    }
}
