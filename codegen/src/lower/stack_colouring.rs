//! Stack colouring: temporaries, which are struct results and copies of arguments, share their room unless they are
//! live at once. So do the slots that state their lifetimes, which `lifetimes.rs` reads.
//!
//! An address is followed through arithmetic to the accesses that use it. A phi or a `select` may hold the address of
//! one of several temporaries, which then form a *group*. If an address goes anywhere else it *escapes*, and the group
//! keeps its room for the whole function.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use mach::collections::{Lists, Span, refill};
use mach::flow::Block;
use mach::{Implicit, Op};

use super::lifetimes::{self, Mark};
use crate::input::Input;
use crate::ssa::{Graph, Kind, Node, SlotId, SlotKind, Terminator, Value};
use crate::switches::Optimisation;

/// Through how many edges any address is traced. A few may take more, and the rest count as escaping.
pub(super) const OWN_EDGES: usize = 64;
pub(super) const LONG_LIVED: usize = 16;
/// Below how many live temporaries a gap is looked for.
const MAX_GAPS: usize = 32;

pub(super) const WHOLE_FUNCTION: Span = Span { start: 0, end: u32::MAX };

/// A place in the code. The positions count through the blocks in their order.
#[derive(Clone, Copy, Default)]
struct Point {
    block: Block,
    position: u32,
}

/// A temporary, or a phi or `select` that holds the address of some. Those of the temporaries come first.
#[derive(Clone, Copy, Default)]
struct Holder {
    defined: Point,
    /// Leads to the holder that stands for its group.
    parent: usize,
    escapes: bool,
}

/// The part of the frame that slots share.
pub(super) struct Shared {
    pub bytes: u32,
    pub align: u32,
    pub offsets: Vec<(SlotId, u32)>,
}

#[derive(Default)]
pub(super) struct StackColouring {
    /// The slots that are temporaries, in order, each with the Mach instruction that made it.
    temporaries: Vec<(SlotId, u32)>,
    holders: Vec<Holder>,
    /// By block: its positions. The first is that of its phis, and the last that of its terminator.
    extents: Vec<Span>,
    /// By value: the nodes that read it. A terminator is `NONE`.
    readers: Lists<(Value, Point)>,
    /// By value: the holder that it is computed from.
    sources: Vec<Option<usize>>,
    uses: Vec<(usize, Point)>,
    marks: Vec<Mark>,
}

impl StackColouring {
    /// Gives its room to each slot that may share it, if there are any.
    pub fn run(&mut self, input: Input, graph: &mut Graph) -> Option<Shared> {
        self.temporaries.clear();
        for (index, slot) in graph.slots.iter().enumerate() {
            if let SlotKind::Temporary { origin } = slot.kind {
                self.temporaries.push((SlotId::new(index), origin));
            }
        }
        let is_mark = |node: &Node| matches!(node.kind, Kind::Impure(Op::LifetimeStart | Op::LifetimeEnd));
        if self.temporaries.is_empty() && !graph.nodes.iter().any(is_mark) {
            return None;
        }
        // A second return goes back along no edge of the graph, so the live ranges would be wrong.
        let escapes = !input.runs(Optimisation::StackColouring) || graph.returns_twice;
        self.holders.clear();
        self.holders.extend((0..self.temporaries.len()).map(|parent| Holder { parent, escapes, ..Holder::default() }));
        self.find_readers(graph).into_iter().for_each(|mark| graph.remove(mark));
        self.follow_addresses(input, graph);
        let ranges = self.live_ranges(graph);
        // Nor does a raise follow an edge.
        let is_trusted = !escapes && graph.regions.len() == 1;
        let lives = if is_trusted { lifetimes::lives(graph, &self.extents, &mut self.marks) } else { Vec::new() };
        Some(self.pack(graph, ranges, lives))
    }

    /// After a run that has shared some room: whether a value is computed from the address of a temporary.
    pub fn is_of_temporary(&self, value: Value) -> bool {
        self.sources[value].is_some()
    }

    /// The holder that a slot is, if it is a temporary.
    fn holder_of(&self, slot: SlotId) -> Option<usize> {
        self.temporaries.binary_search_by_key(&slot, |it| it.0).ok()
    }

    /// Numbers the positions, and finds where each value is read and each lifetime starts. Returns the marks of those.
    fn find_readers(&mut self, graph: &Graph) -> Vec<Value> {
        let (mut reads, mut marks, mut position) = (Vec::new(), Vec::new(), 0);
        self.marks.clear();
        refill(&mut self.extents, graph.blocks.len(), Span::default());
        for &block in &graph.order {
            let start = position;
            for (value, node) in graph.nodes_of(block) {
                position += 1;
                let point = Point { block, position };
                if let Kind::LifetimeStart(slot) = node.kind {
                    let holder = self.holder_of(slot).expect("only a temporary has a lifetime");
                    self.holders[holder].defined = point;
                    marks.push(value);
                } else if let Kind::Impure(op @ (Op::LifetimeStart | Op::LifetimeEnd)) = node.kind {
                    let Kind::Slot(slot, 0) = graph.nodes[node.args[0]].kind else {
                        unreachable!("a lifetime is that of a slot")
                    };
                    self.marks.push(Mark { slot, position, block, op });
                    marks.push(value);
                }
                reads.extend(graph.operands(node).iter().map(|operand| (operand.index(), (value, point))));
            }
            position += 2;
            self.extents[block] = Span { start, end: position };
            let end = Point { block, position: position - 1 };
            if let Terminator::Jump(target, arguments) = graph.blocks[block].terminator {
                let passed = graph.phis(target).iter().zip(graph.list(arguments));
                reads.extend(passed.map(|(&phi, argument)| (argument.index(), (phi, end))));
            }
            reads.extend(graph.terminator_operands(block).iter().map(|operand| (operand.index(), (Value::NONE, end))));
        }
        self.readers.fill(graph.nodes.len(), reads.iter().copied());
        marks
    }

    fn follow_addresses(&mut self, input: Input, graph: &Graph) {
        let own = |node: &Node| if let Kind::Slot(slot, _) = node.kind { self.holder_of(slot) } else { None };
        self.sources = graph.nodes.iter().map(own).collect();
        self.uses.clear();
        let mut stack: Vec<(Value, usize)> =
            self.sources.iter().enumerate().filter_map(|(index, &source)| Some((Value::new(index), source?))).collect();
        while let Some((address, holder)) = stack.pop() {
            for index in 0..self.readers[address.index()].len() {
                let (reader, point) = self.readers[address.index()][index];
                let node = &graph.nodes[reader];
                let [_, second, third] = node.args;
                let is_first_only = second != address && third != address;
                let stays = match node.kind {
                    _ if reader == Value::NONE => false,
                    Kind::Load(..) | Kind::Store(..) | Kind::Atomic(..) => is_first_only,
                    // The callee of a temporary's own call gets a struct, and may not keep its address.
                    Kind::LoweredCall(..) => {
                        let calls =
                            |it| graph.nodes[graph.operands(node)[0]].kind == Kind::Symbol(input.implicit(it), 0);
                        calls(Implicit::Memmove)
                            || calls(Implicit::Memset) && graph.operands(node)[2] != address
                            || self.temporaries.get(holder).is_some_and(|&(_, origin)| origin == node.origin)
                    }
                    Kind::Phi(_) | Kind::Pure(Op::Select) => {
                        let merged = *self.sources[reader].get_or_insert_with(|| {
                            let start = Point { block: node.block, position: self.extents[node.block].start };
                            let (defined, new) =
                                (if matches!(node.kind, Kind::Phi(_)) { start } else { point }, self.holders.len());
                            self.holders.push(Holder { defined, parent: new, escapes: false });
                            stack.push((reader, new));
                            new
                        });
                        let [first, second] = [holder, merged].map(|it| self.group(it));
                        self.holders[first].parent = second;
                        true
                    }
                    Kind::Pure(op @ (Op::Add | Op::Move | Op::Sub | Op::And)) if is_first_only || op == Op::Add => {
                        match self.sources[reader].replace(holder) {
                            // The sum of two addresses points into neither.
                            Some(other) => self.holders[other].escapes = true,
                            None => {
                                stack.push((reader, holder));
                                continue;
                            }
                        }
                        false
                    }
                    _ => false,
                };
                self.holders[holder].escapes |= !stays;
                self.uses.push((holder, point));
            }
        }
    }

    fn group(&mut self, mut holder: usize) -> usize {
        while self.holders[holder].parent != holder {
            self.holders[holder].parent = self.holders[self.holders[holder].parent].parent;
            holder = self.holders[holder].parent;
        }
        holder
    }

    /// Each group with each range of positions over which one of its holders is live, in order.
    fn live_ranges(&mut self, graph: &Graph) -> Vec<(usize, Span)> {
        let mut uses: Lists<Point> = Lists::default();
        uses.fill(self.holders.len(), self.uses.iter().copied());
        let (mut ranges, mut shared) = (Vec::new(), LONG_LIVED * graph.order.len());
        let (mut live_in, mut stack) = (vec![usize::MAX; graph.blocks.len()], Vec::new());
        for holder in 0..self.holders.len() {
            let (Holder { defined, mut escapes, .. }, group) = (self.holders[holder], self.group(holder));
            let mut edges = OWN_EDGES + shared;
            stack.clear();
            stack.extend(&uses[holder]);
            stack.push(defined);
            while let Some(Point { block, position }) = stack.pop().filter(|_| !escapes) {
                let is_at_home = block == defined.block && position >= defined.position;
                let start = if is_at_home { defined.position } else { self.extents[block].start };
                ranges.push((group, Span { start, end: position + 1 }));
                if !is_at_home && std::mem::replace(&mut live_in[block], holder) != holder {
                    let predecessors = graph.predecessors(block);
                    escapes = predecessors.len() > edges;
                    edges = edges.saturating_sub(predecessors.len());
                    let ends = predecessors.iter().map(|&block| Point { block, position: self.extents[block].end - 1 });
                    stack.extend(ends.take(if escapes { 0 } else { usize::MAX }));
                }
            }
            shared = shared.min(edges);
            ranges.extend(escapes.then_some((group, WHOLE_FUNCTION)));
        }
        ranges.sort_unstable_by_key(|&(group, range)| (group, range.start));
        ranges
    }

    fn pack(&mut self, graph: &Graph, mut ranges: Vec<(usize, Span)>, lives: Vec<(SlotId, Span)>) -> Shared {
        // From here on, a range ends where the last of its group's so far does.
        for index in 1..ranges.len() {
            if ranges[index - 1].0 == ranges[index].0 {
                ranges[index].1.end = ranges[index].1.end.max(ranges[index - 1].1.end);
            }
        }
        let (mut rooms, mut common) = (Vec::<Room>::new(), vec![None; self.holders.len()]);
        let mut room_of = Vec::new();
        for holder in 0..self.temporaries.len() {
            let temporary = graph.slots[self.temporaries[holder].0];
            let (group, filled) = (self.group(holder), self.holders[holder].defined.position);
            let own = &ranges[ranges.partition_point(|it| it.0 < group)..ranges.partition_point(|it| it.0 <= group)];
            let life = Span { start: own[0].1.start, end: own[own.len() - 1].1.end };
            // Those that are filled while nothing else of their group is live can all have one room.
            let earlier = own[..own.partition_point(|it| it.1.start < filled)].last();
            let is_alone = life != WHOLE_FUNCTION && earlier.is_none_or(|it| it.1.end <= filled);
            let index = if is_alone { *common[group].get_or_insert(rooms.len()) } else { rooms.len() };
            if index == rooms.len() {
                rooms.push(Room { life, bytes: 0, align: 1, offset: 0 });
            }
            let room = &mut rooms[index];
            (room.bytes, room.align) = (room.bytes.max(temporary.bytes), room.align.max(temporary.align));
            room_of.push((self.temporaries[holder].0, index));
        }
        for (slot, life) in lives {
            room_of.push((slot, rooms.len()));
            rooms.push(Room { life, bytes: graph.slots[slot].bytes.max(1), align: graph.slots[slot].align, offset: 0 });
        }
        let (bytes, align) = (first_fit(&mut rooms), rooms.iter().fold(1, |most, room| room.align.max(most)));
        let offsets = room_of.into_iter().map(|(slot, index)| (slot, rooms[index].offset));
        Shared { bytes, align, offsets: offsets.collect() }
    }
}

struct Room {
    life: Span,
    bytes: u32,
    align: u32,
    offset: u32,
}

/// Gives each room the lowest offset that is free throughout its life, and returns the bytes that they all take.
fn first_fit(rooms: &mut [Room]) -> u32 {
    // A frame is refused long before this, and so offsets do not overflow.
    const LAST_OFFSET: u32 = 1 << 29;
    let mut order: Vec<&mut Room> = rooms.iter_mut().collect();
    order.sort_by_key(|room| room.life.start);
    // The ends of the live rooms by their offsets, and their offsets by the ends of their lives.
    let (mut taken, mut deaths, mut total) = (BTreeMap::<u32, u32>::new(), BinaryHeap::new(), 0);
    for room in order {
        while let Some(&Reverse((_, offset))) = deaths.peek().filter(|Reverse((end, _))| *end <= room.life.start) {
            deaths.pop();
            taken.remove(&offset);
        }
        let ends = [0].into_iter().chain(taken.values().copied()).map(|end| end.next_multiple_of(room.align));
        let gap = ends.zip(taken.keys()).take(MAX_GAPS).find(|&(start, &next)| start + room.bytes <= next);
        let top = taken.values().next_back().map_or(0, |end| end.next_multiple_of(room.align));
        room.offset = gap.map_or(top, |(start, _)| start).min(LAST_OFFSET);
        taken.insert(room.offset, room.offset + room.bytes);
        deaths.push(Reverse((room.life.end, room.offset)));
        total = total.max(room.offset + room.bytes);
    }
    total
}
