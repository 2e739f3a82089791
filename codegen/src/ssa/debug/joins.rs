//! Adds a mark to each join at which a variable has come by different assignments.
//!
//! After that, a variable's value is that of the nearest mark up the dominator tree. The joins are those of SSA
//! construction, the iterated dominance frontiers of the marks. A new mark shows the value that all edges bring, or the
//! phi that has just those values as its arguments, or else nothing.

use mach::collections::{Lists, Span, refill};
use mach::flow::Block;
use mach::limits::TooTangled;

use super::{Anchor, Mark, Shown, Source, TrackId};
use crate::ssa::frontiers::Frontiers;
use crate::ssa::{Graph, Value};

/// The steps that any function may take, and that each node and mark adds. With more, no variable that needs
/// a new mark is shown.
const OWN_STEPS: usize = 2_000_000;
const STEPS_EACH: usize = 64;
/// How many of a join's phis are tried.
const MAX_PHIS: usize = 64;

/// A new mark.
#[derive(Clone, Copy, Default)]
struct Merge {
    track: TrackId,
    mark: u32,
    /// Where the marks that its edges bring start in `Joins::brought`. Each is its index plus one, or 0 for none.
    first: u32,
}

#[derive(Default)]
pub struct Joins {
    frontiers: Frontiers,
    pairs: Vec<(usize, Block)>,
    marked: Lists<Block>,
    /// The marks of the tracks that have several, each as its index plus one; and by block, which of those it has.
    repeated: Vec<(TrackId, u32)>,
    repeated_in: Vec<Span>,
    /// By block: the last track that was found to have a mark at its start, and to need one there.
    has_mark: Vec<Option<TrackId>>,
    needs_mark: Vec<Option<TrackId>>,
    starts: Vec<(usize, Block)>,
    marked_at_start: Lists<Block>,
    stack: Vec<Block>,
    new: Vec<(usize, Merge)>,
    merges: Lists<Merge>,
    brought: Vec<u32>,
    /// By block: its place among the predecessors of the block that it jumps to.
    edge_index: Vec<u32>,
    /// By track: its latest mark on the way down the tree. `undo` has what those have replaced.
    current: Vec<u32>,
    undo: Vec<(TrackId, u32)>,
    path: Vec<(Block, usize)>,
}

/// With marks in one block alone, a track has no value at any join that the block does not dominate.
fn is_spread(blocks: &[Block]) -> bool {
    blocks.first() != blocks.last()
}

impl Joins {
    #[inline]
    pub fn run(&mut self, graph: &mut Graph) {
        if graph.debug.is_kept() && self.add_marks(graph).is_err() {
            let marks = graph.debug.marks.iter_mut().filter(|mark| is_spread(&self.marked[mark.track.index()]));
            marks.for_each(|mark| mark.shown = Shown::UNKNOWN);
        }
        if graph.debug.is_overfull() {
            graph.debug.forget_all();
        }
    }

    fn add_marks(&mut self, graph: &mut Graph) -> Result<(), TooTangled> {
        if graph.order.len() > 1 && self.place(graph)? {
            self.find_what_edges_bring(graph);
            for position in 0..graph.dominators.preorder.len() {
                let join = graph.dominators.preorder[position];
                for merge in &self.merges[join.index()] {
                    graph.debug.marks[merge.mark as usize].shown = self.merged(graph, join, merge);
                }
            }
        }
        Ok(())
    }

    /// Adds the new marks, which show nothing yet. Returns whether there are any.
    fn place(&mut self, graph: &mut Graph) -> Result<bool, TooTangled> {
        let (debug, mut is_any) = (&graph.debug, false);
        refill(&mut self.current, debug.tracks.len(), 0);
        for mark in debug.marks.iter().filter(|it| !debug.tracks[it.track].is_local) {
            self.current[mark.track] += 1;
            is_any |= self.current[mark.track] > 1;
        }
        if !is_any {
            return Ok(false);
        }
        self.pairs.clear();
        self.starts.clear();
        self.repeated.clear();
        refill(&mut self.repeated_in, graph.blocks.len(), Span::default());
        for &block in &graph.order {
            let start = self.repeated.len();
            for anchor in graph.anchors(block) {
                let mut number = debug.list(anchor).first;
                while let Some(&Mark { track, next, .. }) = debug.marks.get((number as usize).wrapping_sub(1)) {
                    if self.current[track] > 1 {
                        self.pairs.push((track.index(), block));
                        self.starts.extend((anchor == Anchor::Start(block)).then_some((track.index(), block)));
                        self.repeated.push((track, number));
                    }
                    number = next;
                }
            }
            self.repeated_in[block] = Span::new(start, self.repeated.len());
        }
        let (tracks, most) =
            (graph.debug.tracks.len(), OWN_STEPS + STEPS_EACH * (graph.nodes.len() + graph.debug.marks.len()));
        self.marked.fill(tracks, self.pairs.iter().copied());
        if !(0..tracks).any(|track| is_spread(&self.marked[track])) {
            return Ok(false);
        }
        self.marked_at_start.fill(tracks, self.starts.iter().copied());
        self.frontiers.find(graph, &graph.dominators, most)?;
        refill(&mut self.has_mark, graph.blocks.len(), None);
        refill(&mut self.needs_mark, graph.blocks.len(), None);
        self.new.clear();
        let (mut steps, mut edges) = (0, 0);
        for track in (0..tracks).map(TrackId::new) {
            let blocks = &self.marked[track.index()];
            if !is_spread(blocks) {
                continue;
            }
            self.marked_at_start[track.index()].iter().for_each(|&block| self.has_mark[block] = Some(track));
            self.stack.clear();
            self.stack.extend(blocks);
            self.stack.dedup();
            while let Some(block) = self.stack.pop() {
                steps += self.frontiers.of(block).len();
                for &join in self.frontiers.of(block) {
                    if self.needs_mark[join].replace(track) != Some(track) && self.has_mark[join] != Some(track) {
                        let merge = Merge { track, mark: graph.debug.marks.len() as u32, first: edges as u32 };
                        graph.debug.prepend(join, track, Shown::UNKNOWN);
                        edges += graph.predecessors(join).len();
                        self.new.push((join.index(), merge));
                        self.stack.push(join);
                    }
                }
            }
            TooTangled::check(steps + edges, most)?;
            TooTangled::check(graph.debug.marks.len() + graph.blocks.len(), graph.debug.most_marks)?;
        }
        self.merges.fill(graph.blocks.len(), self.new.iter().copied());
        refill(&mut self.brought, edges, 0);
        Ok(!self.new.is_empty() && !graph.debug.is_overfull())
    }

    fn find_what_edges_bring(&mut self, graph: &Graph) {
        refill(&mut self.edge_index, graph.blocks.len(), 0);
        for &join in graph.order.iter().filter(|&&it| graph.predecessors(it).len() > 1) {
            (0..).zip(graph.predecessors(join)).for_each(|(index, &from)| self.edge_index[from] = index);
        }
        refill(&mut self.current, graph.debug.tracks.len(), 0);
        self.undo.clear();
        self.path.clear();
        for &block in graph.dominators.preorder.iter().filter(|&&it| graph.is_reachable(it)) {
            while let Some((_, length)) = self.path.pop_if(|it| it.0 != graph.dominators.parent(block)) {
                self.undo.drain(length..).rev().for_each(|(track, mark)| self.current[track] = mark);
            }
            self.path.push((block, self.undo.len()));
            let new = self.merges[block.index()].iter().map(|merge| (merge.track, merge.mark + 1));
            for (track, number) in new.chain(self.repeated[self.repeated_in[block].range()].iter().copied()) {
                self.undo.push((track, std::mem::replace(&mut self.current[track], number)));
            }
            for merge in graph.successors(block).iter().flat_map(|join| &self.merges[join.index()]) {
                self.brought[(merge.first + self.edge_index[block]) as usize] = self.current[merge.track];
            }
        }
    }

    /// A new mark that has not had its turn shows nothing so far, which is never wrong.
    fn merged(&self, graph: &Graph, join: Block, merge: &Merge) -> Shown {
        let brought = &self.brought[merge.first as usize..][..graph.predecessors(join).len()];
        if brought.contains(&0) {
            return Shown::UNKNOWN;
        }
        let shown = |number: u32| graph.salvaged(graph.debug.marks[number as usize - 1].shown, |_| true);
        let is_other = |number: &u32| *number != merge.mark + 1;
        let mut others = brought.iter().copied().filter(is_other).map(shown);
        let Some(first) = others.next().filter(|it| it.source != Source::Unknown) else { return Shown::UNKNOWN };
        if others.all(|it| it == first) {
            return first;
        }
        let is_it = |&(index, &phi): &(usize, &Value)| {
            graph.phi_arguments(join, index).zip(brought).all(|(argument, number)| match is_other(number) {
                true => graph.salvaged(Shown::value(argument), |_| true) == shown(*number),
                false => argument == phi,
            })
        };
        graph.phis(join).iter().enumerate().take(MAX_PHIS).find(is_it).map_or(Shown::UNKNOWN, |it| Shown::value(*it.1))
    }
}
