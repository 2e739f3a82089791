//! Finds the Mach signature that passes a prototype's values just where LLVM's code generator does.
//!
//! The front end that wrote the IR has applied most of the C ABI already: it has split structs, or put them in memory.
//! What is left is LLVM's own convention for its types, which each [`Passing`] states in the terms of Mach's.

use hashbrown::HashMap;
use mach::{Chunk, Field, FieldType, Form, Module, Signature, StructId, Type as PartType};

use super::Unit;
use super::code::part_type;
use crate::ast::{Param, Prototype};
use crate::types::{Scalar, Type, TypeId, Types};
use crate::{Offset, Result, invalid, refuse, unsupported};

/// How one parameter, or the result, travels.
#[derive(Clone)]
pub(super) enum Passing {
    /// In pieces, each of which takes the next register of its class. A piece is a scalar or a vector.
    Pieces(Vec<TypeId>),
    /// As Mach's `i128`. It has so many bits.
    Wide(u32),
    /// Whole, as a struct of this size and alignment would.
    Whole(u64, u64),
    /// A result of so many `x86_fp80`, on the stack of the x87.
    Extended(usize),
    /// `byval`: it is an address, and so many bytes from there are copied to the stack.
    ByValue(u64),
    /// `sret` on arm64, whose address has a register of its own. It is Mach's destination.
    Destination,
}

#[derive(Clone)]
pub(super) struct Plan {
    pub params: Vec<Passing>,
    pub result: Passing,
    pub signature: Signature,
    /// How many of the signature's parameters come before any `...`.
    pub fixed: usize,
    /// The types of the signature's results.
    pub results: Vec<PartType>,
}

/// The structs that have been added to the module, by their size, their alignment and what they are an array of.
#[derive(Default)]
pub(super) struct Abi(HashMap<(u64, u64, Option<Chunk>), StructId>);

/// On x86-64, a smaller struct cannot have the misaligned field that keeps it out of registers.
pub(super) const MIN_BY_VALUE: u64 = 3;

/// How many of Mach's vectors a piece travels as. A vector of 8 bytes takes none, since it travels as an `f64`.
pub(super) fn whole_registers(types: &Types, piece: TypeId) -> usize {
    match *types.get(piece) {
        Type::OtherFloat(_, 128) => 1,
        Type::Vector(..) if vector_bits(types, piece) != 64 => vector_bits(types, piece).div_ceil(128) as usize,
        _ => 0,
    }
}

fn vector_bits(types: &Types, vector: TypeId) -> u64 {
    let (count, lane) = types.lanes(vector);
    types.scalar(lane).map_or(0, |it| u64::from(it.bits()) * count as u64)
}

/// The forms of a piece's registers. Only a stack on Apple's arm64 shows that one is narrow, but callees rely on its being
/// extended.
fn forms_of(types: &Types, piece: TypeId, is_signed: bool) -> impl Iterator<Item = Form> + use<> {
    if let count @ 1.. = whole_registers(types, piece) {
        return std::iter::repeat_n(Form::Value(PartType::I64x2), count);
    }
    let scalar = types.scalar(piece).unwrap_or(Scalar::F64);
    let form = match scalar {
        Scalar::Int(..=8) => Form::Narrow(if is_signed { Chunk::I8 } else { Chunk::U8 }),
        Scalar::Int(..=16) => Form::Narrow(if is_signed { Chunk::I16 } else { Chunk::U16 }),
        _ => Form::Value(part_type(scalar)),
    };
    std::iter::repeat_n(form, scalar.parts())
}

impl Unit<'_> {
    /// A struct that is an array of `element`, or with none, one that no target passes in registers.
    fn layout(&mut self, module: &mut Module, key: (u64, u64, Option<Chunk>), at: Offset) -> Result<StructId> {
        if let Some(&known) = self.abi.0.get(&key) {
            return Ok(known);
        }
        let [size, align] = [key.0, key.1].map(|it| u32::try_from(it).unwrap_or(u32::MAX));
        let field = match key.2 {
            Some(element) => Field::new(0, FieldType::Scalar(element), size / element.bytes()),
            None => Field::new(1, FieldType::Scalar(Chunk::U16), 1),
        };
        let id = module.add_struct(size, align, &[field]).or_else(|error| refuse(error.kind(), at, error.message()))?;
        self.abi.0.insert(key, id);
        Ok(id)
    }

    /// The struct that travels as an `i128` does, also where that is aligned only to 8, as on x86-64 before LLVM 18.
    pub(super) fn wide_integer(&mut self, module: &mut Module, at: Offset) -> Result<StructId> {
        self.layout(module, (16, self.types.wide_align, Some(Chunk::I64)), at)
    }

    /// Whether LLVM passes a vector with its lanes side by side, in registers of 128 bits.
    fn passes_vector(&self, vector: TypeId) -> bool {
        let (types, is_arm64) = (&self.types.clone(), self.target.is_arm64);
        let (count, lane) = types.lanes(vector);
        let is_packed = (2..=1024).contains(&count)
            && matches!(types.get(lane), Type::Int(8 | 16 | 32 | 64) | Type::Pointer | Type::F32 | Type::F64);
        let has_avx = || *self.has_avx.get_or_init(|| self.source.text.contains("+avx"));
        match vector_bits(types, vector) {
            64 => true,
            ..64 => is_packed && !is_arm64,
            65..=128 => is_packed,
            bits => is_packed && bits.is_power_of_two() && (is_arm64 || !has_avx()),
        }
    }

    fn pieces(&self, ty: TypeId, at: Offset) -> Result<Vec<TypeId>> {
        let types = &self.types.clone();
        let check = |(piece, _)| match *types.get(piece) {
            Type::OtherFloat(name, ..128) => unsupported(at, format!("passing or returning `{name}`")),
            Type::Vector(..) if !self.passes_vector(piece) => {
                unsupported(at, format!("passing or returning {}", types.text(piece)))
            }
            _ => Ok(piece),
        };
        types.flatten(ty, true, at)?.into_iter().map(check).collect()
    }

    /// What a parameter is an array of, if its pieces take registers only when all of them can.
    fn block_element(&self, ty: TypeId, pieces: &[TypeId]) -> Option<Chunk> {
        let types = &self.types.clone();
        let is_uniform = matches!(types.get(ty), Type::Array(..)) && pieces.iter().all(|&it| it == pieces[0]);
        match (types.scalar(*pieces.first()?), pieces.len()) {
            (_, count) if let 1.. = whole_registers(types, pieces[0]) => {
                (self.target.is_arm64 && is_uniform && count <= 4 && whole_registers(types, pieces[0]) == 1)
                    .then_some(Chunk::V128)
            }
            (Some(Scalar::Int(65..=128)), 1) => Some(Chunk::I64),
            _ if !self.target.is_arm64 || !is_uniform => None,
            (Some(Scalar::Int(64)), ..=2) => Some(Chunk::I64),
            (Some(Scalar::F32), ..=4) => Some(Chunk::F32),
            (Some(Scalar::F64) | None, ..=4) => Some(Chunk::F64),
            _ => None,
        }
    }

    fn param(
        &mut self,
        module: &mut Module,
        param: &Param,
        is_further: bool,
        forms: &mut Vec<Form>,
        at: Offset,
    ) -> Result<Passing> {
        let (types, is_arm64) = (&self.types.clone(), self.target.is_arm64);
        if param.by_value.or(param.returned_in).is_some() && param.ty != Types::POINTER {
            return invalid(at, "`byval` and `sret` are for pointers");
        }
        if let Some(ty) = param.by_value {
            let layout = types.layout(ty, at)?;
            // The stack is aligned to 8 in any case.
            let align = Some(param.align.unwrap_or(layout.align)).filter(|&align| align > 8).unwrap_or(1);
            if is_arm64 || layout.size == 0 || !layout.size.is_multiple_of(align) {
                return unsupported(at, format!("`byval` of {} on this target", types.text(ty)));
            }
            forms.push(Form::Struct(self.layout(module, (layout.size.max(MIN_BY_VALUE), align, None), at)?));
            return Ok(Passing::ByValue(layout.size));
        }
        if let Some(ty) = param.returned_in.filter(|_| is_arm64) {
            let layout = types.layout(ty, at)?;
            if !forms.is_empty() {
                return unsupported(at, "`sret` after another parameter");
            }
            // C++ returns some small classes in memory too. Only the address travels, so a larger struct stands for them.
            forms.push(Form::Destination(self.in_memory(module, layout.size.max(17), layout.align, at)?));
            return Ok(Passing::Destination);
        }
        if let (&Type::Int(bits @ 65..=128), 16) = (types.get(param.ty), types.wide_align) {
            forms.push(PartType::I128.into());
            return Ok(Passing::Wide(bits));
        }
        if let (Type::OtherFloat(_, 80), false) = (types.get(param.ty), is_arm64) {
            forms.push(Form::Struct(self.in_memory(module, 16, 16, at)?));
            return Ok(Passing::Whole(16, 16));
        }
        let pieces = self.pieces(param.ty, at)?;
        // After `...` Mach passes a vector in a struct.
        let is_boxed = is_further
            && pieces == [param.ty]
            && whole_registers(types, param.ty) == 1
            && types.layout(param.ty, at)?.size == 16;
        let Some(element) = self.block_element(param.ty, &pieces).or(is_boxed.then_some(Chunk::V128)) else {
            forms.extend(pieces.iter().flat_map(|&piece| forms_of(types, piece, param.is_signed)));
            return Ok(Passing::Pieces(pieces));
        };
        let layout = types.layout(param.ty, at)?;
        let align = param.stack_align.filter(|&align| align > 8).unwrap_or(layout.align);
        forms.push(Form::Struct(self.layout(module, (layout.size, align, Some(element)), at)?));
        Ok(Passing::Whole(layout.size, align))
    }

    /// A result in memory, through an address that the caller gives.
    pub(super) fn in_memory(&mut self, module: &mut Module, size: u64, align: u64, at: Offset) -> Result<StructId> {
        if size < if self.target.is_arm64 { 17 } else { MIN_BY_VALUE } {
            return unsupported(at, "so small a result in memory");
        }
        self.layout(module, (size, if size.is_multiple_of(align) { align } else { 1 }, None), at)
    }

    /// `returns_twice` is what the callee's own declaration says.
    pub(super) fn plan(
        &mut self,
        module: &mut Module,
        prototype: &Prototype,
        returns_twice: bool,
        at: Offset,
    ) -> Result<Plan> {
        let (types, result) = (&self.types.clone(), prototype.result);
        let (mut params, mut forms, mut fixed_forms) = (Vec::new(), Vec::new(), 0);
        for (index, param) in prototype.params.iter().enumerate() {
            params.push(self.param(
                module,
                param,
                prototype.fixed.is_some_and(|fixed| index >= fixed),
                &mut forms,
                at,
            )?);
            if prototype.fixed.is_none_or(|fixed| index < fixed) {
                fixed_forms = forms.len();
            }
        }
        // After `...` each takes a whole register or word anyway.
        for form in &mut forms[fixed_forms..] {
            *form = match *form {
                Form::Narrow(_) => PartType::I32.into(),
                Form::Value(PartType::F32) => PartType::F64.into(),
                other => other,
            };
        }

        let is_extended = |ty: &TypeId| matches!(types.get(*ty), Type::OtherFloat(_, 80)) && !self.target.is_arm64;
        let extended = match types.get(result.ty) {
            Type::Struct { fields, .. } if fields.len() <= 2 && fields.iter().all(is_extended) => fields.len(),
            _ => is_extended(&result.ty).into(),
        };
        let pieces = if result.ty == Types::VOID || extended > 0 { Vec::new() } else { self.pieces(result.ty, at)? };
        let mut results: Vec<Form> =
            pieces.iter().flat_map(|&piece| forms_of(types, piece, result.is_signed)).collect();
        let floats = results.iter().filter(|form| form.ty().is_float() || form.ty().is_vector()).count();
        // LLVM has two more registers for such results than the ABI has, and Mach.
        if !self.target.is_arm64 && (3..=4).contains(&floats) && results.iter().any(|form| form.ty().is_vector()) {
            return unsupported(at, format!("returning {}", types.text(result.ty)));
        }
        let (most_integers, most_floats) = if self.target.is_arm64 { (8, 8) } else { (3, 2) };
        let mut passing = if extended > 0 { Passing::Extended(extended) } else { Passing::Pieces(pieces) };
        if let Some(index) = prototype.params.iter().position(|param| param.returned_in.is_some()) {
            if result.ty != Types::VOID || prototype.params[index + 1..].iter().any(|it| it.returned_in.is_some()) {
                return invalid(at, "a function has one `sret` at most, and then returns void");
            }
            results = match params[index] {
                Passing::Destination => Vec::new(),
                // x86-64 gives the address back.
                _ => vec![PartType::I64.into()],
            };
        } else if floats > most_floats || results.len() - floats > most_integers {
            let layout = types.layout(result.ty, at)?;
            (results, passing) = (
                vec![Form::Struct(self.in_memory(module, layout.size, layout.align, at)?)],
                Passing::Whole(layout.size, layout.align),
            );
        } else if results.len() > 1 {
            results.iter_mut().for_each(|form| *form = form.ty().into());
        }

        let mut signature = Signature::of_forms(&forms, &results);
        if prototype.fixed.is_some() {
            signature = signature.variadic_after(fixed_forms);
        }
        if returns_twice || self.source.has(&prototype.attributes, "returns_twice") {
            signature = signature.returns_twice();
        }
        Ok(Plan {
            params,
            result: passing,
            signature,
            fixed: fixed_forms,
            results: results.into_iter().map(Form::ty).collect(),
        })
    }
}
