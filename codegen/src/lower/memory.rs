//! Lowers block copies and fills to loads and stores, or to a call, and atomics to the forms that the rules expect.

use mach::{Chunk, Implicit, Op, Ordering, Representation, Type};

use super::{Lowerer, NONE};
use crate::machine::Aggregate;
use crate::ssa::{Access, Builder, Kind, Node, Value};

/// A longer copy or fill calls the C library.
const MAX_INLINE_COPY: u32 = 64;

/// The chunk that holds all of a value.
fn whole(ty: Type) -> Chunk {
    match ty.representation() {
        Representation::I32 => Chunk::I32,
        Representation::I64 => Chunk::I64,
        Representation::F32 => Chunk::F32,
        Representation::F64 => Chunk::F64,
        Representation::V128 => Chunk::V128,
    }
}

/// The chunk and the offsets of the accesses that cover so many bytes. The last may go back over the one before it.
fn pieces(bytes: u32) -> (Chunk, impl Iterator<Item = i32>) {
    let chunk = [Chunk::I64, Chunk::U32, Chunk::U16].into_iter().find(|it| it.bytes() <= bytes).unwrap_or(Chunk::U8);
    (chunk, (0..bytes).step_by(chunk.bytes() as usize).map(move |offset| offset.min(bytes - chunk.bytes()) as i32))
}

impl Lowerer<'_> {
    pub(super) fn load_whole(&mut self, base: Value, offset: i32, ty: Type) -> Value {
        self.cursor.load(whole(ty), ty, base, offset)
    }

    pub(super) fn store_whole(&mut self, base: Value, offset: i32, ty: Type, value: Value) {
        self.cursor.store(whole(ty), base, offset, value);
    }

    pub(super) fn copy(&mut self, to: Value, from: Value, bytes: Value) {
        match self.cursor.graph.constant(bytes).and_then(|bytes| u32::try_from(bytes).ok()) {
            Some(bytes) => self.copy_bytes(to, from, bytes),
            None => self.call_library(Implicit::Memmove, [to, from, bytes]),
        }
    }

    /// All is read before any is written, so the two may overlap.
    pub(super) fn copy_bytes(&mut self, to: Value, from: Value, bytes: u32) {
        if bytes > MAX_INLINE_COPY {
            let bytes = self.cursor.graph.number(Type::I64, bytes.into());
            return self.call_library(Implicit::Memmove, [to, from, bytes]);
        }
        let (chunk, offsets) = pieces(bytes);
        let pieces: Vec<(i32, Value)> = offsets.map(|at| (at, self.cursor.load(chunk, Type::I64, from, at))).collect();
        pieces.into_iter().for_each(|(offset, piece)| self.cursor.store(chunk, to, offset, piece));
    }

    pub(super) fn fill(&mut self, to: Value, value: Value, bytes: Value) {
        let cursor = &mut self.cursor;
        let Some(count) = cursor.graph.constant(bytes).filter(|it| (0..=MAX_INLINE_COPY.into()).contains(it)) else {
            return self.call_library(Implicit::Memset, [to, value, bytes]);
        };
        const EACH_BYTE: i64 = 0x0101_0101_0101_0101;
        let pattern = match cursor.graph.constant(value) {
            Some(byte) => cursor.graph.number(Type::I64, EACH_BYTE.wrapping_mul(byte & 0xff)),
            None => {
                let is_narrow = cursor.graph.nodes[value].ty == Type::I32;
                let wide = if is_narrow { cursor.unary(Op::Zext, Type::I64, value) } else { value };
                let byte = cursor.extend(Chunk::U8, wide);
                cursor.with_constant(Op::Mul, Type::I64, byte, EACH_BYTE)
            }
        };
        let (chunk, offsets) = pieces(count as u32);
        offsets.for_each(|offset| cursor.store(chunk, to, offset, pattern));
    }

    /// The address of a new temporary with a copy of a struct.
    pub(super) fn copy_of(&mut self, aggregate: Aggregate, original: Value) -> Value {
        let (slot, address) = self.temporary(aggregate.size, aggregate.align);
        self.start_lifetime(slot);
        self.copy_bytes(address, original, aggregate.size);
        address
    }

    /// The rules expect a narrow operand that is compared to come extended, and they extend a result with zeros.
    pub(super) fn atomic(&mut self, value: Value, access @ Access { op, chunk, .. }: Access, ordering: Ordering) {
        let Node { ty, args: [base, first, second], .. } = self.cursor.graph.nodes[value];
        // A relaxed load or store needs only to be one access, as a volatile one is.
        let volatile = match (op, ordering) {
            (Op::AtomicLoad, Ordering::Relaxed) => Some(Kind::Load(Access { op: Op::LoadVolatile, ..access })),
            (Op::AtomicStore, Ordering::Relaxed) => Some(Kind::Store(Access { op: Op::StoreVolatile, ..access })),
            _ => None,
        };
        if let Some(kind) = volatile {
            let lowered = self.cursor.push(kind, ty, [base, first, NONE]);
            return self.replace(value, lowered);
        }
        let first = match (op, chunk.bytes()) {
            (Op::AtomicMin | Op::AtomicMax, 1) => self.cursor.extend(Chunk::I8, first),
            (Op::AtomicMin | Op::AtomicMax, 2) => self.cursor.extend(Chunk::I16, first),
            (Op::AtomicUmin | Op::AtomicUmax | Op::AtomicCas, 1) => self.cursor.extend(Chunk::U8, first),
            (Op::AtomicUmin | Op::AtomicUmax | Op::AtomicCas, 2) => self.cursor.extend(Chunk::U16, first),
            _ => first,
        };
        self.cursor.graph.nodes[value].args[1] = first;
        if chunk.is_signed() && op.result().is_some() && chunk.bytes() * 8 < ty.bits() {
            let unsigned = self.cursor.push(Kind::Atomic(access, ordering), ty.plain(), [base, first, second]);
            let signed = self.cursor.extend(chunk, unsigned);
            self.replace(value, signed);
        }
    }
}
