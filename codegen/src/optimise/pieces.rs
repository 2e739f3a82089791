//! How a slot is cut into pieces, and how values are split into those and joined from them.
//! Slot promotion and store-to-load forwarding need that. Both targets are little-endian.

use mach::{Chunk, Op, Type};

use crate::ssa::{Builder, Value};

/// Each field has a bit for each byte of a slot.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    /// The bytes that are accessed.
    used: u128,
    /// Those at which an access starts, or just after which one ends.
    cuts: u128,
    /// Those at which an access of each kind starts.
    f32s: u128,
    f64s: u128,
    vectors: u128,
    signed_loads: u128,
}

/// A part of a slot that no store divides. Its value is what a load of its chunk would give.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// Among those of its slot.
    pub index: usize,
    pub offset: u32,
    pub chunk: Chunk,
}

impl Piece {
    pub const NONE: Piece = Piece { index: 0, offset: 0, chunk: Chunk::U8 };

    pub fn ty(self) -> Type {
        if self.chunk.bytes() < 4 { Type::I32 } else { self.chunk.loaded_type() }
    }

    /// Its value when each of its bytes is this one.
    pub fn filled_with(self, byte: u8) -> i64 {
        let (all, above) = (u64::from_le_bytes([byte; 8]), 64 - 8 * self.chunk.bytes().min(8));
        if self.chunk.is_signed() { all as i64 >> above } else { (all >> above) as i64 }
    }
}

#[inline]
fn bit(at: u32) -> u128 {
    1u128.unbounded_shl(at)
}

#[inline]
fn mask(offset: u32, bytes: u32) -> u128 {
    bit(offset + bytes).wrapping_sub(bit(offset))
}

impl Layout {
    pub const MAX_BYTES: u32 = u128::BITS;

    #[inline]
    pub fn add_range(&mut self, offset: u32, bytes: u32) {
        self.used |= mask(offset, bytes);
        self.cuts |= bit(offset) | bit(offset + bytes);
    }

    #[inline]
    pub fn add_scalar(&mut self, offset: u32, chunk: Chunk, is_load: bool) {
        self.add_range(offset, chunk.bytes());
        match chunk {
            Chunk::F32 => self.f32s |= bit(offset),
            Chunk::F64 => self.f64s |= bit(offset),
            Chunk::V128 => self.vectors |= bit(offset),
            Chunk::I8 | Chunk::I16 if is_load => self.signed_loads |= bit(offset),
            _ => {}
        }
    }

    /// Takes over, at `offset`, the way in which some bytes of another layout are cut.
    pub fn add_cuts(&mut self, offset: u32, other: Layout, from: u32, bytes: u32) {
        let moved = |bits: u128| (bits & mask(from, bytes)).unbounded_shr(from).unbounded_shl(offset);
        self.cuts |= moved(other.cuts);
        self.f32s |= moved(other.f32s);
        self.f64s |= moved(other.f64s);
        self.vectors |= moved(other.vectors);
        self.signed_loads |= moved(other.signed_loads);
    }

    /// Cuts further, until each piece has the size of a chunk. Returns how many there are.
    pub fn settle(&mut self) -> usize {
        self.cuts &= self.used;
        let mut rest = self.used;
        while rest != 0 {
            let offset = rest.trailing_zeros();
            self.cuts |= bit(offset);
            let most = if self.vectors & bit(offset) != 0 { 16 } else { 8 };
            rest &= !mask(offset, 1 << self.length_at(offset).min(most).ilog2());
        }
        self.cuts.count_ones() as usize
    }

    /// How far it is to the next cut, or to a byte that is not used.
    #[inline]
    fn length_at(self, offset: u32) -> u32 {
        let ends = (self.cuts | !self.used).unbounded_shr(offset + 1);
        (ends.trailing_zeros() + 1).min(Self::MAX_BYTES - offset)
    }

    /// Of a settled layout: those that have any of these bytes.
    #[inline]
    pub fn pieces(self, offset: u32, bytes: u32) -> impl Iterator<Item = Piece> + use<> {
        let mut starts = self.cuts & mask(offset, bytes);
        if bytes > 0 && (self.used & !self.cuts) & bit(offset) != 0 {
            starts |= bit((self.cuts & mask(0, offset)).ilog2());
        }
        std::iter::from_fn(move || {
            let offset = (starts != 0).then(|| starts.trailing_zeros())?;
            starts &= starts - 1;
            let has = |bits: u128| bits & bit(offset) != 0;
            let chunk = match (self.length_at(offset), has(self.signed_loads)) {
                (1, false) => Chunk::U8,
                (1, true) => Chunk::I8,
                (2, false) => Chunk::U16,
                (2, true) => Chunk::I16,
                (4, _) if has(self.f32s) => Chunk::F32,
                (4, _) => Chunk::I32,
                (16, _) => Chunk::V128,
                _ if has(self.f64s) => Chunk::F64,
                _ => Chunk::I64,
            };
            Some(Piece { index: (self.cuts & mask(0, offset)).count_ones() as usize, offset, chunk })
        })
    }
}

fn type_of(to: &mut impl Builder, value: Value) -> Type {
    to.graph().nodes[value].ty
}

/// The bits of a value, as an integer that means nothing to the collector.
fn bits_of(to: &mut impl Builder, value: Value) -> Value {
    match type_of(to, value) {
        Type::F32 => to.unary(Op::BitsOfFloat, Type::I32, value),
        Type::F64 => to.unary(Op::BitsOfFloat, Type::I64, value),
        ty => to.cast(value, ty.plain()),
    }
}

fn low_half(to: &mut impl Builder, value: Value) -> Value {
    if type_of(to, value) == Type::I64 { to.unary(Op::Trunc, Type::I32, value) } else { value }
}

/// What a load of a chunk into a register of type `ty` gives, where memory holds the low bytes of an integer.
fn as_loaded(to: &mut impl Builder, mut bits: Value, chunk: Chunk, ty: Type, is_extended: bool) -> Value {
    if chunk.bytes() < 8 {
        bits = low_half(to, bits);
        bits = if is_extended { bits } else { to.extend(chunk, bits) };
    }
    let value = match chunk {
        Chunk::F32 | Chunk::F64 => to.unary(Op::FloatOfBits, ty, bits),
        _ if type_of(to, bits) == ty.plain() => bits,
        Chunk::I8 | Chunk::I16 | Chunk::I32 => to.unary(Op::Sext, Type::I64, bits),
        _ => to.unary(Op::Zext, Type::I64, bits),
    };
    to.cast(value, ty)
}

/// What a load of a chunk gives, at an offset from where a value has been stored.
#[inline]
pub(super) fn part_of(to: &mut impl Builder, value: Value, offset: u32, chunk: Chunk, ty: Type) -> Value {
    let stored = type_of(to, value);
    if stored.plain() == ty.plain() && offset == 0 && 8 * chunk.bytes() == ty.bits() {
        return to.cast(value, ty);
    }
    if stored.is_vector() {
        return part_of_vector(to, value, offset, chunk, ty);
    }
    let mut bits = bits_of(to, value);
    if offset > 0 {
        let wide = type_of(to, bits);
        bits = to.with_constant(Op::Lsr, wide, bits, (8 * offset).into());
    }
    as_loaded(to, bits, chunk, ty, false)
}

fn lane_of(to: &mut impl Builder, vector: Value, ty: Type, index: u32) -> Value {
    let vector = if type_of(to, vector) == ty { vector } else { to.unary(Op::Vcast, ty, vector) };
    let index = to.graph().number(Type::I32, index.into());
    to.binary(Op::Vextract, ty.lane(), vector, index)
}

/// The halves of a vector that lies at an offset, as pieces.
fn halves_of(to: &mut impl Builder, vector: Value, offset: u32) -> [(Piece, Value); 2] {
    [0, 1].map(|half| {
        (Piece { index: 0, offset: offset + 8 * half, chunk: Chunk::I64 }, lane_of(to, vector, Type::I64x2, half))
    })
}

#[cold]
fn part_of_vector(to: &mut impl Builder, vector: Value, offset: u32, chunk: Chunk, ty: Type) -> Value {
    let lanes = match chunk {
        Chunk::V128 => return to.unary(Op::Vcast, ty, vector),
        _ if !offset.is_multiple_of(chunk.bytes()) => {
            let halves = halves_of(to, vector, 0);
            return assemble(to, &within(&halves, offset, chunk), offset, chunk, ty);
        }
        Chunk::F32 | Chunk::F64 => {
            return lane_of(
                to,
                vector,
                if ty == Type::F32 { Type::F32x4 } else { Type::F64x2 },
                offset / chunk.bytes(),
            );
        }
        _ => [Type::I8x16, Type::I16x8, Type::I32x4, Type::I64x2][chunk.bytes().ilog2() as usize],
    };
    let lane = lane_of(to, vector, lanes, offset / chunk.bytes());
    as_loaded(to, lane, chunk, ty, !matches!(chunk, Chunk::I8 | Chunk::I16))
}

/// Those of the pieces that a load overlaps.
fn within(pieces: &[(Piece, Value)], offset: u32, chunk: Chunk) -> Vec<(Piece, Value)> {
    let overlaps = |piece: Piece| piece.offset < offset + chunk.bytes() && offset < piece.offset + piece.chunk.bytes();
    pieces.iter().copied().filter(|it| overlaps(it.0)).collect()
}

/// `assemble`, where the load or a piece is a vector.
#[cold]
fn assemble_vectors(to: &mut impl Builder, pieces: &[(Piece, Value)], offset: u32, chunk: Chunk, ty: Type) -> Value {
    if let &[(piece, vector)] = pieces {
        return part_of(to, vector, offset - piece.offset, chunk, ty);
    }
    let mut scalars = Vec::new();
    for &(piece, value) in pieces {
        match piece.chunk {
            Chunk::V128 => scalars.extend(halves_of(to, value, piece.offset)),
            _ => scalars.push((piece, value)),
        }
    }
    let mut scalar = |offset, chunk, ty| assemble(to, &within(&scalars, offset, chunk), offset, chunk, ty);
    if chunk != Chunk::V128 {
        return scalar(offset, chunk, ty);
    }
    let [low, high] = [offset, offset + 8].map(|at| scalar(at, Chunk::I64, Type::I64));
    to.binary(Op::Vpair, ty, low, high)
}

/// What a load at an offset gives, from the contents of the pieces that it overlaps.
#[inline]
pub(super) fn assemble(to: &mut impl Builder, pieces: &[(Piece, Value)], offset: u32, chunk: Chunk, ty: Type) -> Value {
    if chunk == Chunk::V128 || pieces.iter().any(|(piece, _)| piece.chunk == Chunk::V128) {
        return assemble_vectors(to, pieces, offset, chunk, ty);
    }
    if let &[(piece, value)] = pieces
        && (piece.offset, piece.chunk) == (offset, chunk)
    {
        return if piece.ty() == ty { value } else { as_loaded(to, value, chunk, ty, true) };
    }
    let is_wide = chunk.bytes() == 8 || pieces.iter().any(|(piece, _)| piece.chunk.bytes() == 8);
    let (wide, mut whole) = (if is_wide { Type::I64 } else { Type::I32 }, Value::NONE);
    for &(piece, value) in pieces {
        let mut bits = bits_of(to, value);
        bits = match piece.chunk {
            Chunk::I8 => to.extend(Chunk::U8, bits),
            Chunk::I16 => to.extend(Chunk::U16, bits),
            _ => bits,
        };
        if type_of(to, bits) != wide {
            bits = to.unary(Op::Zext, wide, bits);
        }
        if piece.offset != offset {
            let op = if piece.offset > offset { Op::Lsl } else { Op::Lsr };
            bits = to.with_constant(op, wide, bits, (8 * piece.offset.abs_diff(offset)).into());
        }
        whole = if whole == Value::NONE { bits } else { to.binary(Op::Or, wide, whole, bits) };
    }
    as_loaded(to, whole, chunk, ty, false)
}
