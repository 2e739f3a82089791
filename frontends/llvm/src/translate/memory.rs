//! `alloca`, `getelementptr`, loads and stores, and copying and filling memory.

use mach::{Chunk, Op, Operand as Part, Type as PartType};
use smallvec::smallvec;

use super::code::{Code, Parts, part_type, word};
use super::function::Body;
use super::integers::Int;
use super::vectors::Shape;
use crate::ast::{Access, Definition, Name, Operand, Operation, Source, Value};
use crate::types::{Scalar, Type, TypeId, Types};
use crate::{Offset, Result, invalid, unsupported};

/// For a longer `copy` or `fill`, Mach calls the C library.
const MAX_INLINE_BYTES: u64 = 64;

/// The chunks that cover so many bytes, the largest first, each with its offset.
fn pieces(bytes: u32) -> impl Iterator<Item = (Chunk, u32)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let chunk =
            [Chunk::I64, Chunk::U32, Chunk::U16, Chunk::U8].into_iter().find(|it| it.bytes() <= bytes - done)?;
        done += chunk.bytes();
        Some((chunk, done - chunk.bytes()))
    })
}

/// Whether each `llvm.lifetime` of a function names an `alloca` itself, as it must from LLVM 22 on.
pub(super) fn has_plain_lifetimes(source: &Source, function: &Definition) -> bool {
    let instructions = || function.blocks.iter().flat_map(|block| &block.instructions);
    let mut is_alloca = vec![false; function.locals.count()];
    let allocas = instructions().filter(|it| matches!(it.operation, Operation::Alloca(..)));
    allocas.filter_map(|it| it.result).for_each(|local| is_alloca[local] = true);
    instructions().all(|instruction| match &instruction.operation {
        Operation::Call(call)
            if let Value::Global(id) = call.callee.value
                && matches!(source.globals[id].name, Name::Text(name) if name.starts_with("llvm.lifetime.")) =>
        {
            matches!(call.arguments.last().map(|it| &it.value), Some(&Value::Local(local)) if is_alloca[local])
        }
        _ => true,
    })
}

/// One step of a `getelementptr`.
pub(super) enum Step {
    /// To a field, at this offset.
    Field(u64),
    /// To an element, so many bytes for each of the index.
    Element(u64),
}

/// Where each index of a `getelementptr` leads.
pub(super) fn steps(types: &Types, mut ty: TypeId, indices: &[Operand], at: Offset) -> Result<Vec<Step>> {
    let step = |(position, index): (usize, &Operand)| {
        match *types.get(ty) {
            _ if position == 0 => {}
            Type::Array(_, element) | Type::Vector(_, element) => ty = element,
            Type::Struct { .. } => {
                let member = types.members(ty, at)?.nth(index.literal().map_or(usize::MAX, |it| it as usize));
                let Some((field, offset)) = member else { return invalid(index.at, "the struct has no such field") };
                ty = field;
                return Ok(Step::Field(offset));
            }
            _ => return invalid(index.at, format!("{} has no members", types.text(ty))),
        }
        Ok(Step::Element(types.layout(ty, at)?.size))
    };
    indices.iter().enumerate().map(step).collect()
}

/// The number that a literal index is. It is signed.
pub(super) fn signed_literal(types: &Types, index: &Operand) -> Option<i64> {
    let Type::Int(bits @ ..=64) = *types.get(index.ty) else { return None };
    Some((index.literal()? as i64) << (64 - bits) >> (64 - bits))
}

impl<'u, 'a> Body<'u, 'a> {
    pub fn alloca(&mut self, ty: TypeId, count: Option<&Operand<'a>>) -> Result<Parts> {
        let layout = self.types.layout(ty, self.at)?;
        let (align, literal) = (self.align.unwrap_or(layout.align), count.map_or(Some(1), Operand::literal));
        // Anywhere but in the entry, it gives new room each time that it runs.
        if let Some(bytes) = literal.and_then(|count| layout.size.checked_mul(count)).filter(|_| self.block == 0) {
            let slot = self.code.slot(bytes, align);
            self.slots.extend(slot.reg());
            (align > 16).then(|| self.keep_address(slot));
            return Ok(smallvec![slot]);
        }
        let count = count.map_or(Ok(Int::constant(64, 1)), |count| self.integer(count))?;
        let count = self.code.resize(&count, 64, false).limbs[0];
        let bytes = self.code.same(Op::Mul, &[count, word(layout.size as i64)]);
        let address = self.code.op(Op::Alloca, PartType::I64, &[bytes, word(align as i64)]);
        self.keep_address(address);
        Ok(smallvec![address])
    }

    /// Mach knows only the lifetimes of whole slots. A mark on any other pointer leaves the slot's marks incomplete, so
    /// `has_plain_lifetimes` must hold.
    pub fn lifetime(&mut self, op: Op, object: &Operand<'a>) -> Result<()> {
        let address = self.pointer(object)?;
        if self.has_plain_lifetimes && address.reg().is_some_and(|reg| self.slots.contains(&reg)) {
            self.code.builder.effect(op, &[address]);
        }
        Ok(())
    }

    pub fn element_pointer(&mut self, ty: TypeId, operands: &[Operand<'a>]) -> Result<Parts> {
        let (mut address, mut constant) = (self.pointer(&operands[0])?, 0i64);
        for (step, index) in steps(self.types, ty, &operands[1..], self.at)?.into_iter().zip(&operands[1..]) {
            match (step, signed_literal(self.types, index)) {
                (Step::Field(offset), _) => constant = constant.wrapping_add(offset as i64),
                (Step::Element(size), Some(index)) => constant = constant.wrapping_add(index.wrapping_mul(size as i64)),
                (Step::Element(size), None) => {
                    let index = self.integer(index)?;
                    let index = self.code.resize(&index, 64, true).limbs[0];
                    let bytes = if size == 1 { index } else { self.code.same(Op::Mul, &[index, word(size as i64)]) };
                    address = self.code.same(Op::Add, &[address, bytes]);
                }
            }
        }
        Ok(smallvec![self.code.offset(address, constant)])
    }

    /// The scalars of a value in memory, each with its offset.
    fn stored_scalars(&self, ty: TypeId) -> Result<impl Iterator<Item = (Scalar, i32)> + use<'u, 'a>> {
        let has_odd_lanes = |&(ty, _): &(TypeId, u64)| match *self.types.get(ty) {
            Type::Vector(_, lane) => self.types.scalar(lane).is_some_and(|it| !it.bits().is_multiple_of(8)),
            _ => false,
        };
        if self.types.scalar(ty).is_none() {
            if self.types.flatten(ty, true, self.at)?.iter().any(has_odd_lanes) {
                return unsupported(self.at, "a vector in memory whose lanes are not whole bytes");
            } else if self.types.layout(ty, self.at)?.size > 1 << 30 {
                return unsupported(self.at, "a value of more than 1 GiB");
            }
        }
        Ok(self.scalars(ty)?.map(|(scalar, offset)| (scalar, offset as i32)))
    }

    pub fn load_from(&mut self, op: Op, ty: TypeId, address: Part) -> Result<Parts> {
        Ok(self.stored_scalars(ty)?.flat_map(|(scalar, offset)| self.code.load(op, scalar, address, offset)).collect())
    }

    pub fn store_to(&mut self, op: Op, ty: TypeId, address: Part, mut parts: &[Part]) -> Result<()> {
        for (scalar, offset) in self.stored_scalars(ty)? {
            let own = parts.split_off(..scalar.parts()).expect("a value has the parts of its type");
            self.code.store(op, scalar, address, offset, own);
        }
        Ok(())
    }

    pub fn load(&mut self, ty: TypeId, access: Access, address: &Operand<'a>) -> Result<Parts> {
        let address = self.pointer(address)?;
        match access.ordering {
            Some(ordering) => self.atomic(Op::AtomicLoad, ty, ordering, address, &[]),
            None => {
                let op = if access.is_volatile { Op::LoadVolatile } else { Op::Load };
                match self.shape(ty) {
                    Some(Shape { is_mask: true, count, .. }) => {
                        let bits = Int { bits: count, limbs: self.code.load(op, Scalar::Int(count), address, 0) };
                        Ok(self.code.unpack(&bits, Scalar::Int(1), count))
                    }
                    Some(shape) => Ok(self.code.load_packed(op, shape, address)),
                    None => self.load_from(op, ty, address),
                }
            }
        }
    }

    pub fn store(&mut self, access: Access, [value, address]: &[Operand<'a>; 2]) -> Result<()> {
        if let Some(shape) = self.shape(value.ty).filter(|_| access.ordering.is_none()) {
            let (parts, address) = (self.packed(value)?, self.pointer(address)?);
            let op = if access.is_volatile { Op::StoreVolatile } else { Op::Store };
            if shape.is_mask {
                let bits = self.code.bits_of_mask(&parts, shape.count);
                self.code.store(op, Scalar::Int(shape.count), address, 0, &bits.limbs);
            } else {
                self.code.store_packed(op, shape, address, &parts);
            }
            return Ok(());
        }
        let (parts, address) = (self.value(value)?, self.pointer(address)?);
        match access.ordering {
            Some(ordering) => self.atomic(Op::AtomicStore, value.ty, ordering, address, &[&parts]).map(drop),
            None => {
                self.store_to(if access.is_volatile { Op::StoreVolatile } else { Op::Store }, value.ty, address, &parts)
            }
        }
    }

    /// `llvm.memcpy`, `llvm.memmove` or `llvm.memset`. A name that ends in `.inline` must call no function.
    pub fn block_operation(&mut self, name: &str, [to, source, bytes, is_volatile]: &[Operand<'a>; 4]) -> Result<()> {
        let (to, count, is_volatile) = (self.pointer(to)?, self.integer(bytes)?, is_volatile.literal() != Some(0));
        let fills = name.starts_with("memset");
        let source = if fills { self.integer(source)? } else { Int::new(64, &[self.pointer(source)?]) };
        if is_volatile {
            self.code.barrier();
        }
        let (op, routine) = if fills { (Op::Fill, "memset") } else { (Op::Copy, "memmove") };
        let source = self.code.resize(&source, if fills { 32 } else { 64 }, false).limbs[0];
        let count = self.code.resize(&count, 64, false).limbs[0];
        match bytes.literal() {
            // With no bytes, the pointers need not point anywhere.
            Some(0) => {}
            Some(bytes) if name.ends_with(".inline") => {
                for start in (0..bytes).step_by(MAX_INLINE_BYTES as usize) {
                    self.check_size()?;
                    let (to, length) = (self.code.offset(to, start as i64), MAX_INLINE_BYTES.min(bytes - start));
                    let source = if fills { source } else { self.code.offset(source, start as i64) };
                    self.code.builder.effect(op, &[to, source, word(length as i64)]);
                }
            }
            bytes if bytes.is_some_and(|it| it <= MAX_INLINE_BYTES) || !self.unit.symbols.defines_routine(routine) => {
                self.code.builder.effect(op, &[to, source, count])
            }
            // Mach's `copy` calls `memmove`, and a program's own `memmove` may be built on `memcpy`.
            _ => _ = self.code.call_library(name.trim_end_matches(".inline"), &[to, source, count], &[]),
        }
        if is_volatile {
            self.code.barrier();
        }
        Ok(())
    }
}

impl Code<'_> {
    /// It touches no byte beyond those that the scalar's bits lie in.
    fn load(&mut self, op: Op, scalar: Scalar, address: Part, offset: i32) -> Parts {
        let ty = part_type(scalar);
        let load = |this: &mut Self, chunk, at: u32| {
            let result = this.reg(ty);
            this.builder.load(result, op, chunk, address, offset + at as i32);
            Part::from(result)
        };
        let bits = match scalar {
            Scalar::F32 => return smallvec![load(self, Chunk::F32, 0)],
            Scalar::F64 => return smallvec![load(self, Chunk::F64, 0)],
            Scalar::Int(32) => return smallvec![load(self, Chunk::I32, 0)],
            Scalar::Int(bits) => bits,
        };
        let mut limbs = Parts::new();
        for (chunk, at) in pieces(bits.div_ceil(8)) {
            let piece = load(self, chunk, at);
            match limbs.get(at as usize / 8) {
                Some(&lower) => {
                    let placed = self.same(Op::Lsl, &[piece, i64::from(at % 8 * 8).into()]);
                    limbs[at as usize / 8] = self.same(Op::Or, &[lower, placed]);
                }
                None => limbs.push(piece),
            }
        }
        if bits.is_multiple_of(8) { limbs } else { self.wrap(bits, limbs).limbs }
    }

    fn store(&mut self, op: Op, scalar: Scalar, address: Part, offset: i32, parts: &[Part]) {
        let bits = match scalar {
            Scalar::F32 => return self.builder.store(op, Chunk::F32, address, offset, parts[0]),
            Scalar::F64 => return self.builder.store(op, Chunk::F64, address, offset, parts[0]),
            Scalar::Int(32) => return self.builder.store(op, Chunk::I32, address, offset, parts[0]),
            Scalar::Int(bits) => bits,
        };
        for (chunk, at) in pieces(bits.div_ceil(8)) {
            let limb = parts[at as usize / 8];
            let piece = if at % 8 == 0 { limb } else { self.same(Op::Lsr, &[limb, i64::from(at % 8 * 8).into()]) };
            self.builder.store(op, chunk, address, offset + at as i32, piece);
        }
    }
}
