//! Redundant load elimination and store-to-load forwarding: a load gives way to the value that is known to be there.
//!
//! A load goes back through the epochs of memory, past the stores that `alias.rs` shows to be elsewhere, to the last
//! change that may concern it. If that is a store to the same place, it has the value. If not, two loads of one place
//! that come to the same change give the same value.

use mach::{Effects, Op};

use super::alias::Extent;
use super::epochs::{Change, Epochs};
use super::scoped_table::{Key, ScopedTable};
use crate::input::Input;
use crate::ssa::{Graph, Kind, Node, Value};
use crate::switches::Optimisation;

/// How many changes one load looks at.
const MAX_STEPS: u32 = 48;

#[derive(Default)]
pub(super) struct LoadElimination {
    table: ScopedTable,
    is_on: bool,
}

/// Where the bytes that a load would read are.
pub(super) enum Source {
    /// An earlier load has given the same.
    Load(Value),
    /// They lie at an offset within the value that a store has written.
    Stored(Value, u32),
}

impl LoadElimination {
    pub fn reset(&mut self, input: Input) {
        self.table.reset(input);
        self.is_on = input.runs(Optimisation::LoadElimination);
    }

    #[inline]
    pub fn load(&mut self, input: Input, graph: &Graph, epochs: &mut Epochs, load: Value) -> Option<Source> {
        let effects = graph.effects(&graph.nodes[load]);
        if effects.intersects(Effects::ORDERED) || !self.is_on {
            epochs.pass(effects);
            return None;
        }
        match self.search(input, graph, epochs, load) {
            Ok(source) => Some(source),
            Err(key) => self.table.find_or_record(graph, graph.nodes[load].block, key, load).map(Source::Load),
        }
    }

    /// The same for a plain load that is only being considered, and so gives later ones nothing.
    pub fn peek(&self, input: Input, graph: &Graph, epochs: &Epochs, load: Value) -> Option<Source> {
        match self.search(input, graph, epochs, load) {
            Ok(source) => Some(source),
            Err(key) => self.table.find(graph, graph.nodes[load].block, key).map(Source::Load),
        }
    }

    /// Gives what a store has written, or else the key that an earlier load of the same would have.
    #[inline]
    fn search(&self, input: Input, graph: &Graph, epochs: &Epochs, load: Value) -> Result<Source, Key> {
        let node = &graph.nodes[load];
        let (Kind::Load(access), effects) = (node.kind, graph.effects(node)) else { unreachable!("it is a load") };
        let (extent, mut epoch) = (Extent::of(input, graph, load), epochs.of_reader(effects));
        if effects.intersects(Effects::READS) {
            let mut search = Search { input, graph, epochs, extent, steps: MAX_STEPS };
            while let Some(earlier) = search.skip(epoch) {
                epoch = earlier;
            }
            if let Change::Store(store, _) = epochs.change(epoch)
                && let Some(offset) = Extent::of(input, graph, store).offset_of(extent)
                && self.table.reaches(graph, graph.nodes[store].block, node.block)
            {
                return Ok(Source::Stored(graph.nodes[store].args[1], offset));
            }
        }
        Err(Key::new(access.op, node.ty, Some(access.chunk), extent.key(), epoch))
    }

    #[inline]
    pub fn store(&mut self, graph: &Graph, epochs: &mut Epochs, store: Value) {
        let Node { kind, args: [base, ..], .. } = graph.nodes[store];
        // If nothing has been written since the last safepoint, nothing is known of a new block's contents. Filling it
        // in then changes nothing that is known.
        let is_new = matches!(graph.nodes[base].kind, Kind::Alloc(_)) && epochs.now.memory == epochs.now.roots;
        if is_plain_store(kind) {
            if !is_new || kind.effects().intersects(Effects::OVERWRITES) {
                epochs.pass_store(store);
            }
        } else {
            epochs.pass(kind.effects());
        }
    }
}

/// A volatile store counts as a read too, and what it writes must be loaded again.
#[inline]
pub(super) fn is_plain_store(kind: Kind) -> bool {
    matches!(kind, Kind::Store(access) if access.op != Op::StoreVolatile)
}

/// Goes back from one load.
struct Search<'a> {
    input: Input<'a>,
    graph: &'a Graph,
    epochs: &'a Epochs,
    extent: Extent,
    steps: u32,
}

impl Search<'_> {
    #[inline]
    fn is_apart(&mut self, store: Value) -> bool {
        self.steps = self.steps.saturating_sub(1);
        self.steps > 0 && !Extent::of(self.input, self.graph, store).may_overlap(self.extent)
    }

    /// An earlier epoch in which the extent had the same contents as in this one.
    fn skip(&mut self, epoch: u32) -> Option<u32> {
        match self.epochs.change(epoch) {
            Change::Unknown => None,
            Change::Store(store, before) => self.is_apart(store).then_some(before),
            Change::Loop(id, before) => self.epochs.stores_in(id).iter().all(|&it| self.is_apart(it)).then_some(before),
            Change::Join(mut one, mut other) => {
                // Numbers grow along a path, so the greater is the one to follow until the two meet.
                while one != other {
                    self.steps = self.steps.checked_sub(1)?;
                    (one, other) = (self.skip(one.max(other))?, one.min(other));
                }
                Some(one)
            }
        }
    }
}
