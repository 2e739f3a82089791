//! Vectors whose lanes Mach's vectors can have.
//!
//! The parts of such a value may be *packed*: Mach vectors, of which the last may have lanes to spare. A *mask*, which is
//! a vector of `i1`, is packed as lanes of all ones or all zeros, of whatever width they were computed at. What Mach has
//! no op for is left to the other files. Those ask for a value's lanes, and get it unpacked.
//!
//! | File | What it translates |
//! |---|---|
//! | `packing` | Between lanes and packed parts, memory and other types |
//! | `arithmetic`, `shuffles` | The instructions |
//! | `intrinsics`, `native` | LLVM's own intrinsics, and those that stand for instructions of SSE2 and NEON |

mod arithmetic;
mod intrinsics;
mod native;
mod packing;
mod shuffles;

use mach::{Op, Operand as Part, Type as PartType};
use smallvec::smallvec;

use super::code::{Parts, part_type};
use super::function::{Body, Typed};
use crate::Result;
use crate::ast::{Operand, Operation, Value};
use crate::types::{Scalar, Type, TypeId};
pub(super) use packing::Origin;

/// How a vector is packed.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Shape {
    /// That of each part. A mask has it in phis, and need not elsewhere.
    pub ty: PartType,
    pub count: u32,
    pub is_mask: bool,
}

impl Shape {
    pub fn parts(self) -> usize {
        self.count.div_ceil(self.ty.lanes()) as usize
    }

    /// In memory, without padding.
    pub fn bytes(self) -> u32 {
        self.count * self.ty.lane_bits() / 8
    }
}

fn integers(width: u32) -> PartType {
    [PartType::I8x16, PartType::I16x8, PartType::I32x4, PartType::I64x2][(width / 8).ilog2() as usize]
}

fn index(number: u32) -> Part {
    Part::typed(PartType::I32, number.into())
}

/// The bits of the literal that every lane of a constant is, if there is one. `poison` may be that too.
fn uniform(operand: &Operand) -> Option<u64> {
    match &operand.value {
        Value::Zero => Some(0),
        Value::Splat(lane) => lane.literal(),
        Value::Aggregate(lanes) => {
            let mut stated = lanes.iter().filter(|it| !matches!(it.value, Value::Zero)).map(Operand::literal);
            let first = stated.next().unwrap_or(Some(0));
            let has_nulls = lanes.iter().any(|it| matches!(it.value, Value::Zero));
            // `false` and `null` are read as `poison` is.
            first.filter(|&bits| stated.all(|it| it == first) && (bits == 0 || !has_nulls))
        }
        _ => None,
    }
}

impl<'a> Body<'_, 'a> {
    #[inline]
    pub fn shape(&self, ty: TypeId) -> Option<Shape> {
        let Type::Vector(count @ 2..=1024, lane) = *self.types.get(ty) else { return None };
        let ty = match *self.types.get(lane) {
            Type::Int(1) => {
                return Some(Shape { ty: integers((128 / count.next_power_of_two()).max(8)), count, is_mask: true });
            }
            Type::Int(bits @ (8 | 16 | 32 | 64)) => integers(bits),
            Type::Pointer => PartType::I64x2,
            Type::F32 => PartType::F32x4,
            Type::F64 => PartType::F64x2,
            _ => return None,
        };
        Some(Shape { ty, count, is_mask: false })
    }

    /// The packed parts of a value that has a shape.
    pub fn packed(&mut self, operand: &Operand<'a>) -> Result<Parts> {
        let Some(shape) = self.shape(operand.ty) else { return self.mismatch(operand.at, operand.ty, "a vector") };
        if let Value::Local(local) = operand.value
            && let Some(known) = self.values[local].as_ref().filter(|it| it.ty == operand.ty)
            && self.code.is_packed(&known.parts)
        {
            return Ok(known.parts.clone());
        }
        let lanes = self.value(operand)?;
        Ok(self.code.pack_lanes(shape, &lanes, self.unit.target.is_arm64))
    }

    /// The same, with the lanes of a mask as wide as those of `like`.
    fn packed_as(&mut self, like: PartType, operand: &Operand<'a>) -> Result<Parts> {
        match self.shape(operand.ty).filter(|it| it.is_mask) {
            Some(shape) if !matches!(operand.value, Value::Local(_)) => {
                let lanes = self.value(operand)?;
                Ok(self.code.pack_lanes(Shape { ty: integers(like.lane_bits()), ..shape }, &lanes, true))
            }
            Some(shape) => {
                self.packed(operand).map(|it| self.code.resize_lanes(&it, shape.count, like.lane_bits(), true))
            }
            None => self.packed(operand),
        }
    }

    /// Two operands of one type, packed alike.
    fn packed_pair(&mut self, x: &Operand<'a>, y: &Operand<'a>) -> Result<[Parts; 2]> {
        if x.ty != y.ty {
            return self.mismatch(y.at, y.ty, self.types.text(x.ty));
        }
        let first = self.packed(x)?;
        let second = self.packed_as(self.code.builder.type_of(first[0]), y)?;
        Ok([first, second])
    }

    /// The registers of a phi.
    pub fn phi_parts(&mut self, ty: TypeId) -> Result<Parts> {
        match self.shape(ty) {
            Some(shape) => Ok((0..shape.parts()).map(|_| self.code.reg(shape.ty).into()).collect()),
            None => self.each_part(ty, |code, ty| code.reg(ty).into()),
        }
    }

    /// What is assigned to those.
    pub fn phi_argument(&mut self, argument: &Operand<'a>) -> Result<Parts> {
        match self.shape(argument.ty) {
            Some(shape) => self.packed_as(shape.ty, argument),
            None => self.value(argument),
        }
    }

    /// Translates an operation with Mach's vectors, if they can do it.
    pub fn on_vectors(&mut self, operation: &Operation<'a>) -> Result<Option<Typed>> {
        let (ty, parts) = match *operation {
            Operation::Binary(ty, word, ref pair) => (ty, self.vector_binary(word, pair)?),
            Operation::Negate(ty, ref x) if self.shape(ty).is_some_and(|it| it.ty.lane().is_float()) => {
                (ty, Some(self.packed(x).map(|x| self.code.each(Op::Vneg, [&x]))?))
            }
            Operation::Compare(ty, predicate, ref pair) => (ty, self.vector_compare(predicate, pair)?),
            Operation::Cast(ty, "bitcast", ref x) => (ty, self.vector_bitcast(ty, x)?),
            Operation::Cast(ty, word, ref x) => (ty, self.vector_cast(ty, word, x)?),
            Operation::Select(ty, ref operands) => (ty, self.vector_select(operands)?),
            Operation::Freeze(ty, ref x) if self.shape(ty).is_some() => (ty, Some(self.packed(x)?)),
            Operation::ExtractElement([ref vector, ref lane]) => {
                (self.types.lanes(vector.ty).1, self.extract(vector, lane)?)
            }
            Operation::InsertElement(ref operands) => (operands[0].ty, self.insert(operands)?),
            Operation::Shuffle(ty, ref operands) => (ty, self.vector_shuffle(ty, operands)?),
            Operation::ElementPointer(ty, ref operands) => return self.element_pointers(ty, operands),
            _ => return Ok(None),
        };
        Ok(parts.map(|parts| Typed { ty, parts }))
    }

    /// The lane that a literal names, unless it is beyond the vector.
    fn lane_named(&self, vector: &Operand, lane: &Operand) -> Option<(Shape, u32)> {
        let shape = self.shape(vector.ty)?;
        lane.literal().filter(|&it| it < shape.count.into()).map(|lane| (shape, lane as u32))
    }

    fn extract(&mut self, vector: &Operand<'a>, lane: &Operand<'a>) -> Result<Option<Parts>> {
        let is_packed = matches!(vector.value, Value::Local(local)
            if self.values[local].as_ref().is_some_and(|it| self.code.is_packed(&it.parts)));
        let Some((shape, lane)) = self.lane_named(vector, lane).filter(|_| is_packed) else { return Ok(None) };
        let parts = self.packed(vector)?;
        Ok(Some(smallvec![self.code.lane(shape, &parts, lane)]))
    }

    fn insert(&mut self, [vector, value, lane]: &[Operand<'a>; 3]) -> Result<Option<Parts>> {
        let Some((shape, lane)) = self.lane_named(vector, lane).filter(|it| !it.0.is_mask) else { return Ok(None) };
        let (mut parts, value) = (self.packed(vector)?, self.value_of(self.types.lanes(vector.ty).1, value)?[0]);
        let (part, within) = ((lane / shape.ty.lanes()) as usize, lane % shape.ty.lanes());
        parts[part] = self.code.same(Op::Vinsert, &[parts[part], value, index(within)]);
        if lane == 0 {
            self.code.note(parts[0], Origin::First(value));
        }
        Ok(Some(parts))
    }

    /// `getelementptr` with a vector among its operands, lane by lane.
    fn element_pointers(&mut self, ty: TypeId, operands: &[Operand<'a>]) -> Result<Option<Typed>> {
        let is_vector = |it: &&Operand| matches!(self.types.get(it.ty), Type::Vector(..));
        let Some(count) = operands.iter().find(is_vector).map(|it| self.types.lanes(it.ty).0) else { return Ok(None) };
        let Some(result) = self.types.find(&Type::Vector(count as u32, crate::types::Types::POINTER)) else {
            return crate::invalid(self.at, "nothing reads this vector of pointers");
        };
        let mut columns = Vec::new();
        for operand in operands {
            let ((lanes, lane), parts) = (self.types.lanes(operand.ty), self.value(operand)?);
            let (Some(Scalar::Int(bits)), true) = (self.types.scalar(lane), lanes == count || lanes == 1) else {
                return self.mismatch(operand.at, operand.ty, "a pointer or an index, or one for each lane");
            };
            let words = parts
                .chunks(parts.len() / lanes)
                .map(|limbs| self.code.resize(&super::integers::Int::new(bits, limbs), 64, true).limbs[0]);
            columns.push(words.collect::<Parts>().repeat(count / lanes));
        }
        // A field is named by a literal, which may be repeated in a vector.
        let named = |it: &Operand| Operand {
            ty: it.ty,
            at: it.at,
            value: uniform(it).map_or(Value::Metadata, |bits| Value::Bits(smallvec![bits])),
        };
        let indices: Vec<Operand> = operands[1..]
            .iter()
            .map(|it| match it.literal() {
                Some(bits) => Operand { ty: it.ty, at: it.at, value: Value::Bits(smallvec![bits]) },
                None => named(it),
            })
            .collect();
        let mut parts = Parts::from(&columns[0][..]);
        for (step, column) in super::memory::steps(self.types, ty, &indices, self.at)?.into_iter().zip(&columns[1..]) {
            for (address, &lane) in parts.iter_mut().zip(column) {
                let bytes = match step {
                    super::memory::Step::Field(offset) => Part::from(offset as i64),
                    super::memory::Step::Element(size) => {
                        self.code.op(Op::Mul, part_type(Scalar::Int(64)), &[lane, (size as i64).into()])
                    }
                };
                *address = self.code.op(Op::Add, PartType::I64, &[*address, bytes]);
            }
        }
        Ok(Some(Typed { ty: result, parts }))
    }
}
