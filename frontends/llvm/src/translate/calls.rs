//! Parameters, calls and returns, by the plans that `abi.rs` makes.

use mach::{Label, Op, Operand as Part, Reg, Type as PartType};
use smallvec::smallvec;

use super::abi::{MIN_BY_VALUE, Passing, whole_registers};
use super::code::{Parts, part_type, word};
use super::function::{Body, Typed};
use super::integers::Int;
use crate::ast::{Call, GlobalKind, Name, Operand, Param, Value};
use crate::types::{Scalar, Type, TypeId, Types};
use crate::{Result, invalid, unsupported};

/// What a constraint of inline assembly is about.
enum Role<'o, 'a> {
    /// The output in a register that has this index.
    Result(usize),
    /// An input, or the address of an output in memory.
    Operand(&'o Operand<'a>),
}

impl<'a> Body<'_, 'a> {
    /// Adds what Mach passes for a value.
    fn send(&mut self, passing: &Passing, param: &Param, mut parts: &[Part], sent: &mut Vec<Part>) -> Result<()> {
        match *passing {
            Passing::Pieces(ref pieces) => {
                for &piece in pieces {
                    let own = parts
                        .split_off(..self.types.parts(piece, self.at)?)
                        .expect("a value has the parts of its type");
                    sent.extend(match self.types.scalar(piece) {
                        _ if let Some(shape) = self.shape(piece).filter(|it| !it.is_mask) => {
                            let packed = self.code.pack_lanes(shape, own, self.unit.target.is_arm64);
                            if whole_registers(self.types, piece) > 0 {
                                self.code.cast_all(PartType::I64x2, &packed)
                            } else {
                                let doubles = self.code.cast(PartType::F64x2, packed[0]);
                                smallvec![self.code.op(Op::Vextract, PartType::F64, &[doubles, 0.into()])]
                            }
                        }
                        Some(_) if whole_registers(self.types, piece) > 0 => smallvec![self.code.vector_of(own)],
                        Some(Scalar::Int(bits)) if param.is_signed => self.code.signed_limbs(&Int::new(bits, own)),
                        Some(_) => own.into(),
                        None => {
                            let bits = self.code.pack(own, self.lane(piece).1);
                            self.code.unpack(&bits, Scalar::F64, 1)
                        }
                    });
                }
            }
            Passing::Wide(bits) => {
                let halves =
                    if param.is_signed { self.code.signed_limbs(&Int::new(bits, parts)) } else { parts.into() };
                sent.push(self.code.op(Op::Pair, PartType::I128, &halves));
            }
            Passing::Whole(size, align) => {
                let room = self.code.slot(size, align);
                self.store_to(Op::Store, param.ty, room, parts)?;
                sent.push(room);
            }
            Passing::Extended(_) => {
                for limbs in parts.rchunks(2) {
                    let whole = self.code.vector_of(limbs);
                    self.code.builder.effect(Op::F80Push, &[whole]);
                }
            }
            Passing::ByValue(size @ ..MIN_BY_VALUE) => {
                let room = self.code.slot(MIN_BY_VALUE, 1);
                self.code.builder.effect(Op::Copy, &[room, parts[0], word(size as i64)]);
                sent.push(room);
            }
            Passing::ByValue(_) | Passing::Destination => sent.push(parts[0]),
        }
        Ok(())
    }

    /// The lanes of a vector that is laid out already.
    fn lane(&self, vector: TypeId) -> (u32, Scalar) {
        let (count, lane) = self.types.lanes(vector);
        (count as u32, self.types.scalar(lane).expect("the lanes of a vector are scalars"))
    }

    /// Takes a value from the registers in which Mach has received it.
    fn receive(&mut self, passing: &Passing, ty: TypeId, regs: &mut impl Iterator<Item = Reg>) -> Result<Parts> {
        let mut next = || Part::from(regs.next().expect("the signature has a form for each"));
        match *passing {
            Passing::Pieces(ref pieces) => {
                let receive_one = |&piece: &TypeId| match self.types.scalar(piece) {
                    _ if let Some(shape) = self.shape(piece).filter(|it| !it.is_mask) => {
                        let received: Parts = match whole_registers(self.types, piece) {
                            0 => smallvec![self.code.op(Op::Vsplat, PartType::F64x2, &[next()])],
                            count => (0..count).map(|_| next()).collect(),
                        };
                        let packed = self.code.cast_all(shape.ty, &received);
                        self.code.unpack_lanes(shape, &packed)
                    }
                    Some(_) if whole_registers(self.types, piece) > 0 => self.code.limbs_of(next()),
                    Some(scalar @ Scalar::Int(bits)) => {
                        self.code.wrap(bits, (0..scalar.parts()).map(|_| next()).collect()).limbs
                    }
                    Some(_) => smallvec![next()],
                    None => {
                        let ((count, lane), bits) = (self.lane(piece), self.code.pack(&[next()], Scalar::F64));
                        self.code.unpack(&bits, lane, count)
                    }
                };
                Ok(pieces.iter().flat_map(receive_one).collect())
            }
            Passing::Wide(bits) => {
                let whole = next();
                let halves = [Op::Low, Op::High].map(|op| self.code.op(op, PartType::I64, &[whole]));
                Ok(self.code.wrap(bits, halves.into()).limbs)
            }
            Passing::Whole(..) => self.load_from(Op::Load, ty, next()),
            Passing::Extended(count) => {
                let popped: Parts = (0..count).map(|_| self.code.op(Op::F80Pop, PartType::I64x2, &[])).collect();
                Ok(popped.into_iter().flat_map(|whole| self.code.limbs_of(whole)).collect())
            }
            Passing::ByValue(_) | Passing::Destination => Ok(smallvec![next()]),
        }
    }

    pub fn parameters(&mut self) -> Result<()> {
        let (function, mut regs) = (self.function, self.code.builder.params().into_iter());
        for ((param, &local), passing) in
            function.prototype.params.iter().zip(&self.definition.params).zip(self.plan.params.clone())
        {
            let parts = self.receive(&passing, param.ty, &mut regs)?;
            if param.returned_in.is_some() && !matches!(passing, Passing::Destination) {
                self.result_address = Some(parts[0]);
            }
            param.by_value.or(param.returned_in).inspect(|_| self.keep_address(parts[0]));
            self.define(local, Typed { ty: param.ty, parts })?;
        }
        Ok(())
    }

    pub fn ret(&mut self, result: Option<&Operand<'a>>) -> Result<()> {
        let (own, mut sent) = (self.function.prototype.result, Vec::from_iter(self.result_address));
        match result {
            Some(result) => {
                let parts = self.value_of(own.ty, result)?;
                self.send(&self.plan.result.clone(), &own, &parts, &mut sent)?;
            }
            None if own.ty != Types::VOID => return invalid(self.at, "this function returns a value"),
            None => {}
        }
        self.code.builder.ret(&sent);
        Ok(())
    }

    pub fn call(&mut self, call: &Call<'a>, pad: Option<Label>) -> Result<Parts> {
        let (source, prototype) = (self.unit.source, &call.prototype);
        let global = if let Value::Global(id) = call.callee.value { Some((id, &source.globals[id])) } else { None };
        let built_in = match (&call.callee.value, global.map(|it| it.1.name)) {
            (Value::Barrier(constraints), _) => Some(self.barrier(call, constraints)),
            (_, Some(Name::Text(name))) => name.strip_prefix("llvm.").map(|name| self.intrinsic(name, call)),
            _ => None,
        };
        if let Some(outcome) = built_in {
            return if call.must_tail { unsupported(self.at, "`musttail` on what is no function") } else { outcome };
        }
        let declared =
            global.and_then(|it| if let GlobalKind::Function(function) = &it.1.kind { Some(function) } else { None });
        let has = |word| declared.is_some_and(|function| source.has(&function.prototype.attributes, word));
        let plan = self.unit.plan(self.code.builder.module(), prototype, has("returns_twice"), self.at)?;
        if has("cold") || source.has(&prototype.attributes, "cold") {
            self.code.builder.effect(Op::Cold, &[]);
        }

        let mut sent = Vec::new();
        for ((passing, param), argument) in plan.params.iter().zip(&prototype.params).zip(&call.arguments) {
            let parts = self.value(argument)?;
            self.send(passing, param, &parts, &mut sent)?;
        }
        // Mach has no `f32` after `...`, but a piece of a struct may be one. Its bits go in the low half of an `f64`.
        for part in &mut sent[plan.fixed..] {
            if self.code.builder.type_of(*part) == PartType::F32 {
                let bits = self.code.pack(&[*part], Scalar::F32);
                let bits = self.code.resize(&bits, 64, false);
                *part = self.code.unpack(&bits, Scalar::F64, 1)[0];
            }
        }
        let callee = match global.and_then(|(id, _)| self.unit.symbols.body(id).zip(self.unit.symbols.signature(id))) {
            Some((body, signature)) if *signature == plan.signature => body.into(),
            // Through a register, Mach takes the call's word for the signature. It is a direct call all the same.
            found => {
                let address = found.map(|it| Part::from(it.0)).map_or_else(|| self.pointer(&call.callee), Ok)?;
                self.code.same(Op::Move, &[address])
            }
        };
        let signature = self.code.builder.module().signature(&plan.signature);
        if call.must_tail {
            self.code.builder.call_with(&[], Op::TailCall, callee, signature, &sent);
            return Ok(Parts::new());
        }
        let results: Vec<Reg> = plan.results.iter().map(|&ty| self.code.reg(ty)).collect();
        // A call that cannot throw needs no pad where it is inlined, either.
        let is_quiet =
            pad.is_none() && self.unit.unwinds && (has("nounwind") || source.has(&prototype.attributes, "nounwind"));
        pad.filter(|_| !has("nounwind")).inspect(|&pad| self.code.builder.unwind_to(pad));
        self.code.builder.call_with(
            &results,
            if is_quiet { Op::CallNoalloc } else { Op::Call },
            callee,
            signature,
            &sent,
        );
        self.receive(&plan.result, prototype.result.ty, &mut results.into_iter())
    }

    /// Inline assembly with no instructions. It keeps its inputs, and each output is the input that is tied to it.
    fn barrier(&mut self, call: &Call<'a>, constraints: &str) -> Result<Parts> {
        let result = call.prototype.result.ty;
        let mut outputs: Vec<(TypeId, Option<Parts>)> = match self.types.get(result) {
            Type::Void => Vec::new(),
            Type::Struct { fields, .. } => fields.iter().map(|&field| (field, None)).collect(),
            _ => vec![(result, None)],
        };
        let is_in_register = |it: &&str| it.starts_with('=') && !it.contains('*');
        let all = constraints.split(',').filter(|it| !it.is_empty() && !it.starts_with('~'));
        let (mut roles, mut in_registers, mut arguments) = (Vec::new(), 0.., call.arguments.iter());
        for constraint in all.clone() {
            if is_in_register(&constraint) {
                roles.push(Role::Result(in_registers.next().unwrap_or_default()));
                continue;
            }
            let Some(argument) = arguments.next() else { return invalid(self.at, "a constraint has no operand") };
            let kept: Parts = self.value(argument)?.iter().map(|&part| self.code.same(Op::Opaque, &[part])).collect();
            // Each alternative of a tied input has the number of its output.
            match constraint.split('|').find_map(|it| it.parse::<usize>().ok()).map(|tied| roles.get(tied)) {
                None => {}
                Some(Some(&Role::Operand(address))) => {
                    let address = self.pointer(address)?;
                    self.store_to(Op::Store, argument.ty, address, &kept)?;
                }
                Some(Some(&Role::Result(index))) if outputs.get(index).is_some_and(|it| it.0 == argument.ty) => {
                    outputs[index].1 = Some(kept)
                }
                Some(_) => return unsupported(argument.at, "an input that is tied to an output of another type"),
            }
            roles.push(Role::Operand(argument));
        }
        // A named register may hold something that the program means to read, such as the stack pointer.
        if all
            .filter(is_in_register)
            .zip(&outputs)
            .any(|(constraint, output)| constraint.contains('{') && output.1.is_none())
        {
            return unsupported(self.at, "inline assembly that reads a named register");
        }
        self.code.barrier();
        let mut parts = Parts::new();
        for (ty, value) in outputs {
            parts.extend(value.map_or_else(|| self.each_part(ty, |_, ty| Part::typed(ty, 0)), Ok)?);
        }
        Ok(parts)
    }

    pub fn va_arg(&mut self, ty: TypeId, list: &Operand<'a>) -> Result<Parts> {
        let list = self.pointer(list)?;
        match self.number(ty)? {
            _ if self.types.scalar(ty).is_none() => unsupported(self.at, "`va_arg` of a vector"),
            scalar @ Scalar::Int(bits @ ..=64) => {
                let argument = self.code.op(Op::VaArg, part_type(scalar), &[list]);
                Ok(self.code.wrap(bits, smallvec![argument]).limbs)
            }
            Scalar::F64 => Ok(smallvec![self.code.op(Op::VaArgF64, PartType::F64, &[list])]),
            Scalar::Int(..=128) => {
                let (layout, copy) =
                    (self.unit.wide_integer(self.code.builder.module(), self.at)?, self.code.reg(PartType::I64));
                self.code.builder.va_arg_struct(copy, layout, list);
                self.load_from(Op::Load, ty, copy.into())
            }
            _ => unsupported(self.at, format!("`va_arg` of {}", self.types.text(ty))),
        }
    }
}
