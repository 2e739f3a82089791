//! Slot promotion, or scalar replacement of aggregates (SROA): keeps the contents of small slots in values.
//!
//! A slot is promoted if its address is only loaded from, stored to, copied or filled, at constant offsets. It is cut
//! into *pieces* wherever an access starts or ends, and copies pass those cuts on from one slot to another. Each piece
//! becomes a variable. An access that spans several pieces joins or splits them with shifts, which the rewrite rules
//! cancel where a struct only travels in a wider register.

use mach::collections::refill;
use mach::flow::Region;
use mach::limits::TooTangled;
use mach::{Chunk, Effects, Op, Type};

use super::pieces::{Layout, Piece, assemble, part_of};
use crate::input::Input;
use crate::ssa::debug::ShownSlots;
use crate::ssa::{Cursor, Graph, Kind, Node, SlotId, SlotKind, Value, Variable, Variables};

/// A slot with more pieces is better off in memory.
const MAX_PIECES: usize = 32;

/// Some bytes within a slot.
#[derive(Clone, Copy)]
struct Part {
    slot: SlotId,
    offset: u32,
    bytes: u32,
}

#[derive(Clone, Copy, Default)]
struct Candidate {
    layout: Layout,
    stays: bool,
    is_chosen: bool,
    /// Those of the other pieces follow.
    first_variable: Variable,
}

#[derive(Default)]
pub struct SlotPromotion {
    /// By slot.
    candidates: Vec<Candidate>,
    /// The nodes that access slots, block by block.
    accesses: Vec<Value>,
    /// The destination and the source of each copy between slots.
    copies: Vec<[Part; 2]>,
    variables: Variables,
    shown: ShownSlots,
    loaded: Vec<(u32, Chunk, Value)>,
}

impl SlotPromotion {
    /// Returns whether it has promoted any.
    pub(crate) fn run(&mut self, input: Input, graph: &mut Graph) -> Result<bool, TooTangled> {
        // After a second return, a slot holds what was stored last, which no edge of the graph shows.
        if graph.slots.iter().all(|slot| slot.kind == SlotKind::Promoted) || graph.returns_twice {
            return Ok(false);
        }
        self.find_accesses(graph);
        if !self.choose(graph) {
            return Ok(false);
        }
        if graph.debug.is_kept() {
            self.shown.start(graph, self.variables.count(), |slot| {
                let Candidate { layout, is_chosen, first_variable, .. } = self.candidates[slot];
                let of =
                    move |it: Piece| (it.offset, it.chunk.bytes(), Variable::new(first_variable.index() + it.index));
                is_chosen.then(|| layout.pieces(0, Layout::MAX_BYTES).map(of))
            });
        }
        let mut cursor = Cursor::new(graph, input.module);
        for index in 0..self.accesses.len() {
            self.rewrite(&mut cursor, self.accesses[index]);
        }
        self.variables.finish(graph, input.budget)?;
        if graph.debug.is_kept() {
            self.shown.finish(graph, self.variables.new_phis());
        }
        Ok(true)
    }

    fn find_accesses(&mut self, graph: &Graph) {
        refill(&mut self.candidates, graph.slots.len(), Candidate::default());
        self.accesses.clear();
        self.copies.clear();
        for &block in &graph.order {
            // A raise has no edge to take a value to the handler.
            let may_write = graph.blocks[block].region == Region::OUTSIDE;
            for (value, node) in graph.nodes_of(block) {
                let taken = self.note_access(graph, node, may_write);
                if taken > 0 || matches!(node.kind, Kind::LifetimeStart(_)) {
                    self.accesses.push(value);
                }
                graph.operands(node)[taken..].iter().for_each(|&operand| self.keep(graph, operand));
            }
            let passed = graph.terminator_operands(block).iter().chain(graph.jump_arguments(block));
            passed.for_each(|&operand| self.keep(graph, operand));
        }
    }

    /// If a value is the address of a slot, that stays in memory.
    #[inline]
    fn keep(&mut self, graph: &Graph, value: Value) {
        if let Kind::Slot(slot, _) = graph.nodes[value].kind {
            self.candidates[slot].stays = true;
        }
    }

    /// Returns how many of a node's operands it has dealt with. They come first.
    #[inline]
    fn note_access(&mut self, graph: &Graph, node: &Node, may_write: bool) -> usize {
        let [to, from, bytes] = node.args;
        match node.kind {
            Kind::Load(access) | Kind::Store(access) => {
                let effects = access.op.effects();
                let is_plain = !effects.intersects(Effects::WRITES) || may_write && !effects.intersects(Effects::READS);
                let Some(it) = part(graph, to, access.offset, access.chunk.bytes().into()).filter(|_| is_plain) else {
                    return 0;
                };
                self.candidates[it.slot].layout.add_scalar(it.offset, access.chunk, matches!(node.kind, Kind::Load(_)));
                1
            }
            Kind::Impure(Op::Copy) if let Some(bytes) = graph.constant(bytes) => {
                let parts = [part(graph, to, 0, bytes).filter(|_| may_write), part(graph, from, 0, bytes)];
                for (part, address) in parts.into_iter().zip([to, from]) {
                    let Some(Part { slot, offset, bytes }) = part else {
                        self.keep(graph, address);
                        continue;
                    };
                    self.candidates[slot].layout.add_range(offset, bytes);
                }
                if let [Some(to), Some(from)] = parts {
                    self.copies.push([to, from]);
                }
                2
            }
            Kind::Impure(Op::Fill) if let (Some(_), Some(bytes)) = (graph.constant(from), graph.constant(bytes)) => {
                let Some(Part { slot, offset, bytes }) = part(graph, to, 0, bytes).filter(|_| may_write) else {
                    return 0;
                };
                self.candidates[slot].layout.add_range(offset, bytes);
                1
            }
            Kind::Impure(Op::LifetimeStart | Op::LifetimeEnd) => 1,
            _ => 0,
        }
    }

    /// Marks the slots that are promoted, and gives them their variables. Returns whether there are any.
    fn choose(&mut self, graph: &mut Graph) -> bool {
        // Forwards and then backwards, so that cuts travel both ways along a chain of copies.
        for &[to, from] in self.copies.iter().chain(self.copies.iter().rev()) {
            for (one, other) in [(to, from), (from, to)] {
                let known = self.candidates[other.slot].layout;
                self.candidates[one.slot].layout.add_cuts(one.offset, known, other.offset, other.bytes);
            }
        }
        self.variables.reset();
        let mut is_any = false;
        for (slot, candidate) in graph.slots.iter_mut().zip(&mut self.candidates) {
            // The collector sees a scanned slot's words until the function returns.
            if candidate.stays || matches!(slot.kind, SlotKind::Scanned | SlotKind::Promoted) {
                continue;
            }
            if candidate.layout.settle() <= MAX_PIECES {
                for (index, piece) in candidate.layout.pieces(0, Layout::MAX_BYTES).enumerate() {
                    let variable = self.variables.add(piece.ty());
                    candidate.first_variable = if index == 0 { variable } else { candidate.first_variable };
                }
                (slot.kind, candidate.is_chosen, is_any) = (SlotKind::Promoted, true, true);
            }
        }
        is_any
    }

    fn rewrite(&mut self, cursor: &mut Cursor, value: Value) {
        let Node { kind, ty, args: [to, from, bytes], .. } = cursor.graph.nodes[value];
        let promoted = |graph: &Graph, address, offset, bytes| {
            part(graph, address, offset, bytes).filter(|it| graph.slots[it.slot].kind == SlotKind::Promoted)
        };
        cursor.go_before(value);
        match kind {
            Kind::Load(access) => {
                let Some(part) = promoted(cursor.graph, to, access.offset, access.chunk.bytes().into()) else { return };
                let loaded = self.load(cursor, part, access.chunk, ty);
                return cursor.graph.replace(value, loaded);
            }
            Kind::Store(access) => {
                let Some(part) = promoted(cursor.graph, to, access.offset, access.chunk.bytes().into()) else { return };
                self.store(cursor, part, cursor.graph.resolve(from));
            }
            Kind::Impure(Op::Copy) => {
                let bytes = cursor.graph.constant(bytes).expect("only such copies are listed");
                let parts = [to, from].map(|address| promoted(cursor.graph, address, 0, bytes));
                if !self.copy(cursor, [to, from], parts) {
                    return;
                }
            }
            Kind::Impure(Op::Fill) => {
                let [byte, bytes] =
                    [from, bytes].map(|it| cursor.graph.constant(it).expect("only such fills are listed"));
                let Some(part) = promoted(cursor.graph, to, 0, bytes) else { return };
                self.fill(cursor, part, Some(byte as u8));
            }
            Kind::Impure(op) => {
                let Some(part) = promoted(cursor.graph, to, 0, 0) else { return };
                // What it held before is then not live here, and needs no phis round a loop.
                if op == Op::LifetimeStart {
                    self.fill(cursor, Part { bytes: Layout::MAX_BYTES, ..part }, None);
                }
            }
            Kind::LifetimeStart(slot) if cursor.graph.slots[slot].kind == SlotKind::Promoted => {}
            _ => return,
        }
        cursor.graph.remove(value);
    }

    fn variable(&self, slot: SlotId, piece: Piece) -> Variable {
        Variable::new(self.candidates[slot].first_variable.index() + piece.index)
    }

    fn load(&mut self, cursor: &mut Cursor, Part { slot, offset, bytes }: Part, chunk: Chunk, ty: Type) -> Value {
        let (mut pieces, mut count) = ([(Piece::NONE, Value::NONE); 16], 0);
        for piece in self.candidates[slot].layout.pieces(offset, bytes) {
            pieces[count] = (piece, self.variables.read(cursor.graph, self.variable(slot, piece), cursor.block));
            count += 1;
        }
        assemble(cursor, &pieces[..count], offset, chunk, ty)
    }

    fn store(&mut self, cursor: &mut Cursor, Part { slot, offset, bytes }: Part, value: Value) {
        for piece in self.candidates[slot].layout.pieces(offset, bytes) {
            let contents = part_of(cursor, value, piece.offset - offset, piece.chunk, piece.ty());
            self.variables.write(self.variable(slot, piece), cursor.block, contents);
            self.shown.write(cursor, self.variable(slot, piece), contents);
        }
    }

    /// With no byte, any contents will do.
    fn fill(&mut self, cursor: &mut Cursor, Part { slot, offset, bytes }: Part, byte: Option<u8>) {
        for piece in self.candidates[slot].layout.pieces(offset, bytes) {
            let contents = cursor.graph.number(piece.ty(), piece.filled_with(byte.unwrap_or(0)));
            self.variables.write(self.variable(slot, piece), cursor.block, contents);
            byte.inspect(|_| self.shown.write(cursor, self.variable(slot, piece), contents));
        }
    }

    /// Copies piece by piece, unless neither side is promoted. All is read first, since the two may overlap.
    fn copy(&mut self, cursor: &mut Cursor, [to, from]: [Value; 2], parts: [Option<Part>; 2]) -> bool {
        let Some(model) = parts[0].or(parts[1]) else { return false };
        let within =
            |whole: Part, at: u32, chunk: Chunk| Part { offset: whole.offset + at, bytes: chunk.bytes(), ..whole };
        for piece in self.candidates[model.slot].layout.pieces(model.offset, model.bytes) {
            let (at, chunk) = (piece.offset - model.offset, piece.chunk);
            let value = match parts[1] {
                Some(source) => self.load(cursor, within(source, at, chunk), chunk, piece.ty()),
                None => cursor.load(chunk, piece.ty(), from, at as i32),
            };
            self.loaded.push((at, chunk, value));
        }
        for index in 0..self.loaded.len() {
            let (at, chunk, value) = self.loaded[index];
            match parts[0] {
                Some(destination) => self.store(cursor, within(destination, at, chunk), value),
                None => cursor.store(chunk, to, at as i32, value),
            }
        }
        self.loaded.clear();
        true
    }
}

/// The bytes at an offset from an address, if they lie within a slot that is small enough.
#[inline]
fn part(graph: &Graph, address: Value, offset: i32, bytes: i64) -> Option<Part> {
    let Kind::Slot(slot, start) = graph.nodes[address].kind else { return None };
    let (offset, bytes) = (u32::try_from(start.checked_add(offset)?).ok()?, u32::try_from(bytes).ok()?);
    (offset.checked_add(bytes)? <= graph.slots[slot].bytes.min(Layout::MAX_BYTES)).then_some(Part {
        slot,
        offset,
        bytes,
    })
}
