//! For debuggers: which value each variable has, through all the passes.
//!
//! A *mark* says that from its place on, a variable has some value. Marks are no nodes, so no pass sees them, and they
//! cannot change the code. They hang in lists from the starts of blocks and from the nodes that they follow. When a
//! node goes, its marks pass to the one before it. So only a pass that copies or drops whole blocks has to mind them.
//!
//! | File | What it does |
//! |---|---|
//! | `salvage` | Restates a value that has died in terms of one that lives |
//! | `copies` | Takes marks along when blocks are copied, inlined, bypassed or run ahead of their branch |
//! | `slots` | Follows variables out of the slots that are promoted, and into the frame |
//! | `joins` | Adds the marks that are needed where paths meet, once the graph is final |
//!
//! `emit/debug_locations.rs` then finds out where those values are.

mod copies;
mod joins;
mod salvage;
mod slots;

pub use joins::Joins;
use mach::compiled::{Derivation, VariablePart};
use mach::flow::Block;
use mach::{Reg, Symbol};
pub use slots::ShownSlots;

use super::{Cell, Graph, SlotId, Value};
use crate::machine::Passing;

mach::index_type! {
    /// A [`Track`].
    TrackId
}

/// What marks are about: a variable, or a part of one.
#[derive(Clone, Copy, Debug)]
pub struct Track {
    pub part: VariablePart,
    /// Whether its value is the address of the variable.
    pub is_address: bool,
    /// Whether a value lasts only to the end of its block.
    pub is_local: bool,
}

/// What a variable's value comes from. Constants are spelt out, since a node made for one would renumber the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Unknown,
    /// Read it through `Graph::resolve`.
    Node(Value),
    Bits(i64),
    Symbol(Symbol, i32),
    /// These three are addresses, as the nodes of the same names are.
    Slot(SlotId, i32),
    Frame(i32),
    Incoming(u32),
    /// Whatever is in a cell, all the time.
    Cell(Cell),
    /// A parameter that the code does not read, by its index; and once it is lowered, by where it arrives.
    Param(u32),
    Arrived(Passing),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shown {
    pub source: Source,
    pub derivation: Derivation,
}

impl Shown {
    pub const UNKNOWN: Shown = Shown::of(Source::Unknown);

    pub const fn of(source: Source) -> Self {
        Self { source, derivation: Derivation::SAME }
    }

    pub fn value(value: Value) -> Self {
        Self::of(if value == Value::NONE { Source::Unknown } else { Source::Node(value) })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub track: TrackId,
    pub shown: Shown,
    next: u32,
}

/// The ends of a list of marks, each as its index plus one.
#[derive(Clone, Copy, Default)]
struct List {
    first: u32,
    last: u32,
}

/// Where marks hang.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    Start(Block),
    After(Value),
}

#[derive(Default)]
pub struct DebugValues {
    /// It is empty unless debug information is wanted, and then all else here is too.
    pub tracks: Vec<Track>,
    marks: Vec<Mark>,
    /// By block, and by value. They may be short.
    at_start: Vec<List>,
    after: Vec<List>,
    /// Copies of blocks could make far more marks than there is code. Past this, no variable is shown.
    most_marks: usize,
    /// Only for dumps. By value: the first register that it was assigned to.
    pub names: Vec<Option<Reg>>,
}

impl DebugValues {
    pub(super) fn reset(&mut self, instructions: usize) {
        self.forget_all();
        self.names.clear();
        self.most_marks = 1_000_000 + 32 * instructions;
    }

    fn forget_all(&mut self) {
        self.tracks.clear();
        self.marks.clear();
        self.at_start.clear();
        self.after.clear();
    }

    #[inline]
    pub fn is_kept(&self) -> bool {
        !self.tracks.is_empty()
    }

    pub fn add_track(&mut self, track: Track) -> TrackId {
        self.tracks.push(track);
        TrackId::new(self.tracks.len() - 1)
    }

    #[inline]
    fn list(&self, anchor: Anchor) -> List {
        let (lists, index) = match anchor {
            Anchor::Start(block) => (&self.at_start, block.index()),
            Anchor::After(value) => (&self.after, value.index()),
        };
        lists.get(index).copied().unwrap_or_default()
    }

    #[inline]
    fn list_mut(&mut self, anchor: Anchor) -> &mut List {
        let (lists, index) = match anchor {
            Anchor::Start(block) => (&mut self.at_start, block.index()),
            Anchor::After(value) => (&mut self.after, value.index()),
        };
        if index >= lists.len() {
            lists.resize(2 * index + 16, List::default());
        }
        &mut lists[index]
    }

    #[inline]
    fn join(&mut self, front: List, back: List) -> List {
        match (front.first, back.first) {
            (0, _) => back,
            (_, 0) => front,
            _ => {
                self.marks[front.last as usize - 1].next = back.first;
                List { first: front.first, last: back.last }
            }
        }
    }

    #[inline]
    fn new_mark(&mut self, track: TrackId, shown: Shown) -> List {
        if self.is_overfull() {
            return List::default();
        }
        self.marks.push(Mark { track, shown, next: 0 });
        List { first: self.marks.len() as u32, last: self.marks.len() as u32 }
    }

    fn is_overfull(&self) -> bool {
        self.marks.len() > self.most_marks
    }

    /// Adds a mark after those that are there.
    #[inline(always)]
    pub fn append(&mut self, anchor: Anchor, track: TrackId, shown: Shown) {
        let new = self.new_mark(track, shown);
        match self.list_mut(anchor) {
            list @ List { first: 0, .. } => *list = new,
            &mut list => *self.list_mut(anchor) = self.join(list, new),
        }
    }

    /// Adds a mark before all others of a block.
    fn prepend(&mut self, block: Block, track: TrackId, shown: Shown) {
        let new = self.new_mark(track, shown);
        *self.list_mut(Anchor::Start(block)) = self.join(new, self.list(Anchor::Start(block)));
    }

    /// Puts the marks of one place after those of another.
    #[inline]
    pub fn pass_on(&mut self, from: Anchor, to: Anchor) {
        if self.list(from).first != 0 {
            let moved = std::mem::take(self.list_mut(from));
            *self.list_mut(to) = self.join(self.list(to), moved);
        }
    }

    /// The marks of a place, in their order.
    #[inline]
    pub fn marks_at(&self, anchor: Anchor) -> impl Iterator<Item = &Mark> {
        let mark = |number: u32| self.marks.get((number as usize).wrapping_sub(1));
        std::iter::successors(mark(self.list(anchor).first), move |it| mark(it.next))
    }

    /// Changes each mark of a place.
    fn update(&mut self, anchor: Anchor, mut change: impl FnMut(usize, &mut Mark)) {
        let mut number = self.list(anchor).first as usize;
        while number != 0 {
            change(number - 1, &mut self.marks[number - 1]);
            number = self.marks[number - 1].next as usize;
        }
    }

    /// Says where a parameter that the code does not read arrives.
    pub fn place_parameters(&mut self, places: &[(u32, Source)]) {
        for mark in &mut self.marks {
            if let Source::Param(index) = mark.shown.source {
                let found = places.binary_search_by_key(&index, |it| it.0);
                mark.shown.source = found.map_or(Source::Unknown, |at| places[at].1);
            }
        }
    }
}

impl Graph {
    /// The place just before a node, or if that is `NONE`, the end of the block.
    #[inline]
    pub fn anchor_before(&self, block: Block, before: Value) -> Anchor {
        match if before == Value::NONE { self.last(block) } else { self.previous(before) } {
            Value::NONE => Anchor::Start(block),
            previous => Anchor::After(previous),
        }
    }

    /// The places of a block, in their order.
    #[inline]
    pub fn anchors(&self, block: Block) -> impl Iterator<Item = Anchor> {
        let mut next = Some((Anchor::Start(block), self.first(block)));
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let (anchor, value) = next?;
                next = (value != Value::NONE).then(|| (Anchor::After(value), self.next(value)));
                Some(anchor)
            },
        )
    }
}
