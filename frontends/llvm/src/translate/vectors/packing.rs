//! Moves the bits of vectors between packed parts, lanes, memory and other types.

use mach::{Chunk, Op, Operand as Part, Type as PartType};
use smallvec::smallvec;

use super::super::code::{Code, Parts, word};
use super::super::function::Body;
use super::super::integers::Int;
use super::{Shape, index, integers};
use crate::Result;
use crate::ast::Operand;
use crate::types::{Scalar, TypeId};

/// What is known of how a register came to be.
pub(in crate::translate) enum Origin {
    /// A vector with this in its first lane.
    First(Part),
    /// A vector with this in every lane.
    Splat(Part),
    /// The first of these lanes, which were taken from these packed parts.
    Unpacked(Parts, Parts),
    /// An integer with a bit for each lane of a mask. It is zero just if this vector is.
    Bits(Part),
    /// A vector of integers, each of which has at most 15 bits.
    Small,
}

/// The chunks that cover fewer than 16 bytes, each with the vector whose lane it is, and its offset.
fn pieces(bytes: u32) -> impl Iterator<Item = (Chunk, PartType, u32)> {
    let chunks = [Chunk::I64, Chunk::I32, Chunk::U16, Chunk::U8].into_iter().filter(move |it| bytes & it.bytes() != 0);
    chunks.map(move |chunk| (chunk, integers(8 * chunk.bytes()), bytes & !(2 * chunk.bytes() - 1)))
}

impl Code<'_> {
    #[inline]
    pub fn is_packed(&self, parts: &[Part]) -> bool {
        parts.first().is_some_and(|&it| self.builder.type_of(it).is_vector())
    }

    pub(super) fn note(&mut self, part: Part, origin: Origin) {
        self.origins.extend(part.reg().map(|reg| (reg, origin)));
    }

    pub(super) fn origin(&self, part: Part) -> Option<&Origin> {
        self.origins.get(&part.reg()?)
    }

    pub fn cast(&mut self, ty: PartType, part: Part) -> Part {
        if self.builder.type_of(part) == ty { part } else { self.op(Op::Vcast, ty, &[part]) }
    }

    pub fn cast_all(&mut self, ty: PartType, parts: &[Part]) -> Parts {
        parts.iter().map(|&part| self.cast(ty, part)).collect()
    }

    /// An op on each part of some operands, with the type that the op table gives it.
    pub(super) fn each<const N: usize>(&mut self, op: Op, operands: [&[Part]; N]) -> Parts {
        self.registers += operands[0].len();
        (0..operands[0].len()).map(|at| self.builder.op(op, &operands.map(|it| it[at])).into()).collect()
    }

    /// The same, with one second operand for all.
    pub(super) fn each_with(&mut self, op: Op, parts: &[Part], second: Part) -> Parts {
        self.each(op, [parts, &vec![second; parts.len()]])
    }

    /// The vector with these bits.
    pub(super) fn vector(&mut self, ty: PartType, bits: u128) -> Part {
        match mach::vectors::halves(bits) {
            [low, high] if low == high && ty.uniform(low) == low => Part::typed(ty, low),
            halves => self.op(Op::Vpair, ty, &halves.map(word)),
        }
    }

    pub(super) fn lane(&mut self, shape: Shape, parts: &[Part], lane: u32) -> Part {
        let ty = self.builder.type_of(parts[0]);
        let found = self.op(Op::Vextract, ty.lane(), &[parts[(lane / ty.lanes()) as usize], index(lane % ty.lanes())]);
        if shape.is_mask { self.op(Op::Odd, PartType::I32, &[found]) } else { found }
    }

    /// The lanes of packed parts. Packing just those again gives the parts back.
    pub fn unpack_lanes(&mut self, shape: Shape, parts: &[Part]) -> Parts {
        let lanes: Parts = (0..shape.count).map(|lane| self.lane(shape, parts, lane)).collect();
        if !shape.is_mask {
            self.note(lanes[0], Origin::Unpacked(lanes.clone(), parts.into()));
        }
        lanes
    }

    /// Unless `inserts_bytes`, those go in two at a time.
    pub fn pack_lanes(&mut self, shape: Shape, lanes: &[Part], inserts_bytes: bool) -> Parts {
        if let Some(Origin::Unpacked(same, parts)) = self.origin(lanes[0]).filter(|_| !shape.is_mask)
            && same[..] == *lanes
            // A lane that is widened with zeros keeps its register.
            && self.builder.type_of(parts[0]) == shape.ty
        {
            return parts.clone();
        }
        let ty = shape.ty;
        let pack = |lanes: &[Part]| {
            let literal = |lane: &Part| lane.literal_bits().map(|bits| if shape.is_mask { -bits } else { bits });
            if let Some(known) = lanes.iter().map(literal).collect::<Option<Vec<i64>>>() {
                return self.vector(ty, mach::vectors::of_lanes(ty, |at| known[at as usize % known.len()].into()));
            }
            let packed = match ty {
                PartType::I8x16 if !inserts_bytes => {
                    let words: Parts = lanes.chunks(2).map(|pair| self.pack(pair, Scalar::Int(8)).limbs[0]).collect();
                    self.of_lanes(PartType::I16x8, &words)
                }
                PartType::I64x2 if shape.is_mask => {
                    let words: Parts = lanes.iter().map(|&bit| self.op(Op::Zext, PartType::I64, &[bit])).collect();
                    self.of_lanes(ty, &words)
                }
                _ => self.of_lanes(ty, lanes),
            };
            let packed = self.cast(ty, packed);
            if shape.is_mask { self.same(Op::Vneg, &[packed]) } else { packed }
        };
        lanes.chunks(ty.lanes() as usize).map(pack).collect()
    }

    fn of_lanes(&mut self, ty: PartType, lanes: &[Part]) -> Part {
        let first = self.op(Op::Vsplat, ty, &lanes[..1]);
        let others = (0..).zip(lanes).filter(|it| *it.1 != lanes[0]);
        others.fold(first, |vector, (at, &lane)| self.same(Op::Vinsert, &[vector, lane, index(at)]))
    }

    /// Extends or truncates so many integer lanes.
    pub(super) fn resize_lanes(&mut self, parts: &[Part], count: u32, width: u32, is_signed: bool) -> Parts {
        let mut parts = Parts::from(parts);
        loop {
            let now = self.builder.type_of(parts[0]).lane_bits();
            parts = match now.cmp(&width) {
                std::cmp::Ordering::Equal => return parts,
                std::cmp::Ordering::Less => {
                    let ops = if is_signed { [Op::VsextLow, Op::VsextHigh] } else { [Op::VzextLow, Op::VzextHigh] };
                    let needed = 0..count.div_ceil(64 / now) as usize;
                    needed.map(|at| self.op(ops[at % 2], integers(2 * now), &[parts[at / 2]])).collect()
                }
                std::cmp::Ordering::Greater => {
                    let halves = self.cast_all(integers(now / 2), &parts);
                    self.by_pairs(Op::VunzipEven, &halves)
                }
            }
        }
    }

    /// An op that makes one part of each two. A last one that is alone stands for both.
    pub(super) fn by_pairs(&mut self, op: Op, parts: &[Part]) -> Parts {
        parts.chunks(2).map(|pair| self.each(op, [&pair[..1], &pair[pair.len() - 1..]])[0]).collect()
    }

    /// It reads no byte beyond the last lane.
    pub fn load_packed(&mut self, op: Op, shape: Shape, address: Part) -> Parts {
        let load = |this: &mut Self, ty, chunk, offset: u32| {
            let result = this.reg(ty);
            this.builder.load(result, op, chunk, address, offset as i32);
            Part::from(result)
        };
        let part = |start: u32| match shape.bytes() - start {
            16.. => load(self, shape.ty, Chunk::V128, start),
            rest => {
                let whole = pieces(rest).fold(None, |vector, (chunk, ty, at)| {
                    let vector = vector.map_or(Part::typed(ty, 0), |it| self.cast(ty, it));
                    let lane = load(self, ty.lane(), chunk, start + at);
                    Some(self.same(Op::Vinsert, &[vector, lane, index(at / chunk.bytes())]))
                });
                self.cast(shape.ty, whole.expect("a lane has a byte"))
            }
        };
        (0..shape.bytes()).step_by(16).map(part).collect()
    }

    pub fn store_packed(&mut self, op: Op, shape: Shape, address: Part, parts: &[Part]) {
        for (start, &part) in (0..).step_by(16).zip(parts) {
            let rest = shape.bytes() - start;
            if rest >= 16 {
                self.builder.store(op, Chunk::V128, address, start as i32, part);
                continue;
            }
            for (chunk, ty, at) in pieces(rest) {
                let vector = self.cast(ty, part);
                let lane = self.op(Op::Vextract, ty.lane(), &[vector, index(at / chunk.bytes())]);
                self.builder.store(op, chunk, address, (start + at) as i32, lane);
            }
        }
    }

    /// An integer with a bit for each lane of a mask.
    pub fn bits_of_mask(&mut self, parts: &[Part], count: u32) -> Int {
        let width = self.builder.type_of(parts[0]).lane_bits();
        let narrow = self.resize_lanes(parts, count, width.min((128 / count.next_power_of_two()).max(8)), true);
        let (lanes, each) = (self.builder.type_of(narrow[0]).lanes(), self.each(Op::Vbitmask, [&narrow]));
        let all = self.pack(&each, Scalar::Int(lanes));
        let bits = self.resize(&all, count, false);
        if count.is_multiple_of(128 / width) && bits.limbs.len() == 1 {
            let any = parts[1..].iter().fold(parts[0], |all, &part| self.same(Op::Vor, &[all, part]));
            self.note(bits.limbs[0], Origin::Bits(any));
        }
        bits
    }
}

impl<'a> Body<'_, 'a> {
    pub(super) fn vector_bitcast(&mut self, to: TypeId, operand: &Operand<'a>) -> Result<Option<Parts>> {
        // A scalar counts as lanes of at most 64 bits.
        let as_lanes = |ty: TypeId| match self.types.scalar(ty)? {
            Scalar::Int(bits @ (8 | 16 | 32 | 64)) => Some(Shape { ty: integers(bits), count: 1, is_mask: false }),
            Scalar::Int(bits) => {
                bits.is_multiple_of(64).then_some(Shape { ty: PartType::I64x2, count: bits / 64, is_mask: false })
            }
            Scalar::F32 => Some(Shape { ty: PartType::F32x4, count: 1, is_mask: false }),
            Scalar::F64 => Some(Shape { ty: PartType::F64x2, count: 1, is_mask: false }),
        };
        let fits = |one: Shape, other: Shape| one.bytes() == other.bytes() && !one.is_mask && !other.is_mask;
        Ok(Some(match (self.shape(operand.ty), self.shape(to)) {
            (Some(from), None) if from.is_mask && self.types.scalar(to) == Some(Scalar::Int(from.count)) => {
                self.packed(operand).map(|mask| self.code.bits_of_mask(&mask, from.count).limbs)?
            }
            (Some(from), Some(to)) if fits(from, to) => {
                self.packed(operand).map(|it| self.code.cast_all(to.ty, &it))?
            }
            (Some(from), None) if let Some(to) = as_lanes(to).filter(|&to| fits(from, to)) => {
                let parts = self.packed(operand).map(|it| self.code.cast_all(to.ty, &it))?;
                (0..to.count).map(|lane| self.code.lane(to, &parts, lane)).collect()
            }
            (None, Some(to)) if let Some(from) = as_lanes(operand.ty).filter(|&from| fits(from, to)) => {
                let parts = match self.value(operand)?[..] {
                    [only] if !from.ty.lane().is_float() => {
                        smallvec![self.code.op(Op::Vinsert, from.ty, &[Part::typed(from.ty, 0), only, index(0)])]
                    }
                    ref words => self.code.pack_lanes(from, words, true),
                };
                self.code.cast_all(to.ty, &parts)
            }
            _ => return Ok(None),
        }))
    }
}
