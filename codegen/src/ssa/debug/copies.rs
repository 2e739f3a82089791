//! Takes marks along when a pass copies blocks, or takes paths past them.

use mach::collections::Span;
use mach::flow::Block;

use super::{Anchor, DebugValues, Mark, Shown, Source, Track, TrackId};
use crate::ssa::{Graph, Kind, Value};

impl DebugValues {
    /// Adds copies of another graph's tracks, and returns the first. `call` gives the frame that each is now in.
    pub fn import_tracks(&mut self, from: &Self, mut call: impl FnMut(Option<u32>) -> Option<u32>) -> TrackId {
        let first = TrackId::new(self.tracks.len());
        // With some of its marks missing, the rest would mislead.
        if !from.is_overfull() {
            let copy = |track: &Track| {
                let mut copy = *track;
                copy.part.call = call(track.part.call);
                copy
            };
            self.tracks.extend(from.tracks.iter().map(copy));
        }
        first
    }

    /// Adds copies of the marks of a place in another graph. Their sources are still that graph's.
    #[inline]
    pub fn import_marks(&mut self, to: Anchor, from: &Self, place: Anchor, first_track: TrackId) {
        for mark in from.marks_at(place).filter(|_| !from.is_overfull()) {
            self.append(to, TrackId::new(first_track.index() + mark.track.index()), mark.shown);
        }
    }

    pub fn mark_count(&self) -> usize {
        self.marks.len()
    }

    /// What a mark shows, by its place among all.
    pub fn shown_mut(&mut self, index: usize) -> &mut Shown {
        &mut self.marks[index].shown
    }
}

impl Graph {
    /// Adds copies of the marks of one place to another, with the values that `new` gives for theirs.
    fn copy_marks(&mut self, from: Anchor, to: Anchor, new: impl Fn(&Graph, Value) -> Value) {
        let mut number = self.debug.list(from).first as usize;
        while number != 0 {
            let Mark { track, mut shown, next } = self.debug.marks[number - 1];
            if let Source::Node(value) = &mut shown.source {
                *value = new(self, self.resolve(*value));
            }
            self.debug.append(to, track, shown);
            number = next as usize;
        }
    }

    /// For a block and its copy, node for node.
    pub fn copy_marks_of_block(&mut self, block: Block, copy: Block, new: impl Fn(&Graph, Value) -> Value) {
        self.copy_marks(Anchor::Start(block), Anchor::Start(copy), &new);
        let (mut from, mut to) = (self.first(block), self.first(copy));
        while from != Value::NONE {
            self.copy_marks(Anchor::After(from), Anchor::After(to), &new);
            (from, to) = (self.next(from), self.next(to));
        }
    }

    /// For a block whose jump is to go past an empty join, to whose phis it has given these arguments.
    #[inline]
    pub fn copy_marks_of_join(&mut self, join: Block, block: Block, given: Span) {
        if self.debug.is_kept() {
            let end = self.anchor_before(block, Value::NONE);
            self.copy_marks(Anchor::Start(join), end, |graph, value| match graph.nodes[value].kind {
                Kind::Phi(index) if graph.nodes[value].block == join => graph.list(given)[index as usize],
                _ => value,
            });
        }
    }

    /// For an emptied arm of a branch that has gone. What the arm assigns may or may not have happened.
    pub fn forget_marks_of_arm(&mut self, arm: Block, block: Block) {
        self.debug.update(Anchor::Start(arm), |_, mark| mark.shown = Shown::UNKNOWN);
        let end = self.anchor_before(block, Value::NONE);
        self.debug.pass_on(Anchor::Start(arm), end);
    }

    /// Each mark that shows a value of another block than its own: its index, its block and that value.
    pub fn marks_of_foreign_values(&mut self, mut found: impl FnMut(usize, Block, Value)) {
        let mut debug = std::mem::take(&mut self.debug);
        for &block in &self.order {
            for anchor in self.anchors(block) {
                debug.update(anchor, |index, mark| {
                    if let Source::Node(value) = mark.shown.source
                        && let value = self.resolve(value)
                        && self.nodes[value].block != block
                    {
                        found(index, block, value);
                    }
                });
            }
        }
        self.debug = debug;
    }
}
