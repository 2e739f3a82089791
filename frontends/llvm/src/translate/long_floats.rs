//! `fp128` and `x86_fp80`, which are `long double` on Linux. Their parts are their bits, as an integer's would be.
//!
//! Arithmetic on an `fp128` is calls of the compiler's library, which takes one as it would a vector. That on an
//! `x86_fp80` is Mach's `f80` ops.

use mach::{Chunk, Form, Op, Operand as Part, Reg, Signature, Type as PartType};
use smallvec::smallvec;

use super::arithmetic::mode;
use super::code::{Code, Parts, part_type, word};
use super::function::Body;
use super::integers::Int;
use super::intrinsics::IN_LIBM;
use crate::ast::{Operand, Operation};
use crate::types::{Scalar, Type, TypeId};
use crate::{Result, invalid, unsupported};

/// What a routine of a library takes or gives.
#[derive(Clone, Copy)]
enum Number<'p> {
    /// A float of so many bits.
    Long(u32, &'p [Part]),
    Other(&'p [Part]),
}

/// The C library has a function for each of these intrinsics, of the second name.
const RENAMED: &[(&str, &str)] = &[
    ("sqrt", "sqrt"),
    ("floor", "floor"),
    ("ceil", "ceil"),
    ("trunc", "trunc"),
    ("round", "round"),
    ("roundeven", "roundeven"),
    ("fma", "fma"),
    ("minnum", "fmin"),
    ("maxnum", "fmax"),
];

/// What libgcc calls such a float.
fn long_mode(bits: u32) -> &'static str {
    if bits == 80 { "xf" } else { "tf" }
}

impl Code<'_> {
    pub fn vector_of(&mut self, limbs: &[Part]) -> Part {
        self.op(Op::Vpair, PartType::I64x2, limbs)
    }

    pub fn limbs_of(&mut self, vector: Part) -> Parts {
        (0..2).map(|lane| self.op(Op::Vextract, PartType::I64, &[vector, Part::typed(PartType::I32, lane)])).collect()
    }

    fn on_f80(&mut self, op: Op, x: &[Part], y: &[Part]) -> Parts {
        let operands = [x, y].map(|it| self.vector_of(it));
        let result = self.same(op, &operands);
        self.limbs_of(result)
    }

    fn f80_of(&mut self, double: Part) -> Parts {
        let result = self.op(Op::F80OfFloat, PartType::I64x2, &[double]);
        self.limbs_of(result)
    }

    /// With the sign bit changed by `and`, `or` or `xor`.
    fn with_sign(&mut self, op: Op, x: &[Part], mask: Part) -> Parts {
        smallvec![x[0], self.same(op, &[x[1], mask])]
    }
}

fn sign_bit(bits: u32) -> i64 {
    1 << (bits - 65)
}

impl<'a> Body<'_, 'a> {
    /// The bits of a type, if it is one of the two.
    pub fn long_bits(&self, ty: TypeId) -> Option<u32> {
        if let Type::OtherFloat(_, bits @ (80 | 128)) = *self.types.get(ty) { Some(bits) } else { None }
    }

    /// `results` has the types of a result that is no such float, and is else empty.
    fn call_long(&mut self, name: &str, bits: u32, arguments: &[Number], results: &[PartType]) -> Result<Parts> {
        let (mut forms, mut sent) = (Vec::new(), Vec::new());
        for &argument in arguments {
            match argument {
                Number::Long(80, limbs) => {
                    let (room, whole) = (self.code.slot(16, 16), self.code.vector_of(limbs));
                    self.code.builder.store(Op::Store, Chunk::V128, room, 0, whole);
                    forms.push(Form::Struct(self.unit.in_memory(self.code.builder.module(), 16, 16, self.at)?));
                    sent.push(room);
                    continue;
                }
                Number::Long(_, limbs) => sent.push(self.code.vector_of(limbs)),
                Number::Other(parts) => sent.extend(parts),
            }
            forms.extend(sent[forms.len()..].iter().map(|&it| Form::Value(self.code.builder.type_of(it))));
        }
        let types = if results.is_empty() && bits == 128 { &[PartType::I64x2] } else { results };
        let module = self.code.builder.module();
        let signature = Signature::of_forms(&forms, &types.iter().map(|&ty| Form::Value(ty)).collect::<Vec<_>>());
        let (symbol, signature) = (module.symbol(name), module.signature(&signature));
        let callee = self.code.op(Op::Symbol, PartType::I64, &[symbol.into()]);
        let regs: Vec<Reg> = types.iter().map(|&ty| self.code.reg(ty)).collect();
        self.code.builder.call_with(&regs, Op::Call, callee, signature, &sent);
        if !results.is_empty() {
            return Ok(regs.into_iter().map(Part::from).collect());
        }
        let whole = regs.first().map_or_else(|| self.code.op(Op::F80Pop, PartType::I64x2, &[]), |&reg| reg.into());
        Ok(self.code.limbs_of(whole))
    }

    /// A function of the C library, in its variant for such a float.
    fn call_long_math(&mut self, name: &str, bits: u32, arguments: &[Number], results: &[PartType]) -> Result<Parts> {
        let suffix = if bits == 128 && !self.unit.target.is_arm64 { "f128" } else { "l" };
        self.call_long(&format!("{name}{suffix}"), bits, arguments, results)
    }

    /// Translates an operation, if it computes with such floats.
    pub fn on_long_floats(&mut self, operation: &Operation<'a>) -> Result<Option<super::function::Typed>> {
        let (ty, parts) = match *operation {
            Operation::Binary(ty, word, [ref x, ref y]) if let Some(bits) = self.long_bits(ty) => {
                let (x, y) = (self.value_of(ty, x)?, self.value_of(ty, y)?);
                (ty, self.long_binary(word, bits, &x, &y)?)
            }
            Operation::Negate(ty, ref x) if let Some(bits) = self.long_bits(ty) => {
                (ty, self.value(x).map(|x| self.code.with_sign(Op::Xor, &x, word(sign_bit(bits))))?)
            }
            Operation::Compare(ty, predicate, [ref x, ref y]) if let Some(bits) = self.long_bits(x.ty) => {
                let (y, x) = (self.value_of(x.ty, y)?, self.value(x)?);
                (ty, smallvec![self.long_compare(predicate, bits, &x, &y)?])
            }
            Operation::Cast(ty, word, ref x)
                if word != "bitcast" && self.long_bits(ty).or(self.long_bits(x.ty)).is_some() =>
            {
                (ty, self.long_cast(ty, word, x)?)
            }
            _ => return Ok(None),
        };
        Ok(Some(super::function::Typed { ty, parts }))
    }

    fn long_binary(&mut self, name: &str, bits: u32, x: &[Part], y: &[Part]) -> Result<Parts> {
        let both = [Number::Long(bits, x), Number::Long(bits, y)];
        Ok(match (name, bits) {
            ("frem", _) => self.call_long_math("fmod", bits, &both, &[])?,
            ("fadd" | "fsub" | "fmul" | "fdiv", 128) => {
                self.call_long(&format!("__{}tf3", &name[1..]), bits, &both, &[])?
            }
            ("fadd", _) => self.code.on_f80(Op::F80Add, x, y),
            ("fsub", _) => self.code.on_f80(Op::F80Sub, x, y),
            ("fmul", _) => self.code.on_f80(Op::F80Mul, x, y),
            ("fdiv", _) => self.code.on_f80(Op::F80Div, x, y),
            _ => return invalid(self.at, "this does not apply to a float"),
        })
    }

    fn long_compare(&mut self, predicate: &str, bits: u32, x: &[Part], y: &[Part]) -> Result<Part> {
        // The position of each has a bit for each outcome that it holds for: greater, less, equal and unordered.
        const PREDICATES: [&str; 16] = [
            "false", "ogt", "olt", "one", "oeq", "oge", "ole", "ord", "uno", "ugt", "ult", "une", "ueq", "uge", "ule",
            "true",
        ];
        let Some(outcomes) = PREDICATES.iter().position(|&it| it == predicate) else {
            return invalid(self.at, "this does not apply to a float");
        };
        let outcome = if bits == 80 {
            let operands = [x, y].map(|it| self.code.vector_of(it));
            self.code.op(Op::F80Compare, PartType::I32, &operands)
        } else {
            // With a NaN, the first gives a number above zero, and the second one below.
            let both = [Number::Long(bits, x), Number::Long(bits, y)];
            let [low, high] = [
                self.call_long("__letf2", bits, &both, &[PartType::I32])?[0],
                self.call_long("__getf2", bits, &both, &[PartType::I32])?[0],
            ];
            let [is_less, is_at_most] = [self.code.test(Op::Lt, high, 0.into()), self.code.test(Op::Le, low, 0.into())];
            let differ = self.code.same(Op::Xor, &[is_less, is_at_most]);
            let doubled = self.code.same(Op::Add, &[differ, differ]);
            self.code.same(Op::Or, &[doubled, is_less])
        };
        let shifted = self.code.same(Op::Lsr, &[Part::typed(PartType::I32, outcomes as i64), outcome]);
        Ok(self.code.same(Op::And, &[shifted, 1.into()]))
    }

    fn long_cast(&mut self, to: TypeId, word: &str, operand: &Operand<'a>) -> Result<Parts> {
        let (parts, is_signed) = (self.value(operand)?, word.contains("si"));
        let (from, target) = (self.types.get(operand.ty), self.types.get(to));
        let float = |ty: &Type| if *ty == Type::F32 { PartType::F32 } else { PartType::F64 };
        Ok(match (word, from, target) {
            ("fpext", Type::F32 | Type::F64, &Type::OtherFloat(_, 80)) => {
                let double =
                    if *from == Type::F32 { self.code.op(Op::Promote, PartType::F64, &parts) } else { parts[0] };
                self.code.f80_of(double)
            }
            ("fptrunc", &Type::OtherFloat(_, 80), Type::F32 | Type::F64) => {
                let whole = self.code.vector_of(&parts);
                smallvec![self.code.op(Op::F80ToFloat, float(target), &[whole])]
            }
            ("fpext", Type::F32 | Type::F64, _) => {
                self.call_long(&format!("__extend{}tf2", mode(float(from))), 128, &[Number::Other(&parts)], &[])?
            }
            ("fptrunc", _, Type::F32 | Type::F64) => self.call_long(
                &format!("__trunctf{}2", mode(float(target))),
                128,
                &[Number::Long(128, &parts)],
                &[float(target)],
            )?,
            ("fpext", Type::OtherFloat(_, 80), Type::OtherFloat(_, 128)) => {
                self.call_long("__extendxftf2", 128, &[Number::Long(80, &parts)], &[])?
            }
            ("fptrunc", Type::OtherFloat(_, 128), Type::OtherFloat(_, 80)) => {
                self.call_long("__trunctfxf2", 80, &[Number::Long(128, &parts)], &[])?
            }
            // Every integer goes by way of 128 bits, which rounds just once.
            ("sitofp" | "uitofp", &Type::Int(width @ ..=128), &Type::OtherFloat(_, bits)) => {
                let wide = self.code.resize(&Int::new(width, &parts), 128, is_signed);
                let name = format!("__float{}ti{}", if is_signed { "" } else { "un" }, long_mode(bits));
                self.call_long(&name, bits, &[Number::Other(&wide.limbs)], &[])?
            }
            ("fptosi" | "fptoui", &Type::OtherFloat(_, bits), &Type::Int(width @ ..=128)) => {
                let name = format!("__fix{}{}ti", if is_signed { "" } else { "uns" }, long_mode(bits));
                let limbs = self.call_long(&name, bits, &[Number::Long(bits, &parts)], &[PartType::I64; 2])?;
                self.code.resize(&Int { bits: 128, limbs }, width, false).limbs
            }
            _ => {
                return unsupported(
                    self.at,
                    format!("`{word}` from {} to {}", self.types.text(operand.ty), self.types.text(to)),
                );
            }
        })
    }

    /// An intrinsic whose first operand is such a float. `literal` is the second, if that is one.
    pub fn long_intrinsic(
        &mut self,
        name: &str,
        operands: &[(TypeId, Parts)],
        literal: Option<u64>,
        result: TypeId,
    ) -> Result<Option<Parts>> {
        let (ty, x) = (operands[0].0, &operands[0].1);
        let Some(bits) = self.long_bits(ty) else { return Ok(None) };
        let numbers: Vec<Number> = operands
            .iter()
            .map(|it| if it.0 == ty { Number::Long(bits, &it.1) } else { Number::Other(&it.1) })
            .collect();
        let results: Vec<PartType> =
            self.types.scalar(result).filter(|_| result != ty).map(part_type).into_iter().collect();
        Ok(Some(match (name, &numbers[..]) {
            ("fabs", _) => self.code.with_sign(Op::And, x, word(!sign_bit(bits))),
            ("copysign", &[_, Number::Long(_, y)]) => {
                let (size, sign) = (
                    self.code.with_sign(Op::And, x, word(!sign_bit(bits))),
                    self.code.same(Op::And, &[y[1], word(sign_bit(bits))]),
                );
                self.code.with_sign(Op::Or, &size, sign)
            }
            ("fmuladd", &[_, Number::Long(_, y), Number::Long(_, z)]) => {
                self.long_binary("fmul", bits, x, y).and_then(|product| self.long_binary("fadd", bits, &product, z))?
            }
            ("powi", _) => self.call_long(&format!("__powi{}2", long_mode(bits)), bits, &numbers, &[])?,
            ("frexp", &[x]) => {
                let (room, power) = (self.code.slot(4, 4), self.code.reg(PartType::I32));
                let mut parts = self.call_long_math(name, bits, &[x, Number::Other(&[room])], &[])?;
                self.code.builder.load(power, Op::Load, Chunk::I32, room, 0);
                parts.push(power.into());
                parts
            }
            ("is.fpclass", _) if let Some(classes) = literal => {
                smallvec![self.code.is_long_in_classes(&Int::new(bits, x), classes)]
            }
            _ if let Some(&(_, name)) = RENAMED.iter().find(|it| it.0 == name) => {
                self.call_long_math(name, bits, &numbers, &[])?
            }
            _ if IN_LIBM.contains(&name)
                && !matches!(self.types.scalar(result), Some(Scalar::Int(65..)) if result != ty) =>
            {
                self.call_long_math(name, bits, &numbers, &results)?
            }
            _ => return Ok(None),
        }))
    }
}

impl Code<'_> {
    /// As for other floats, each class is a range of the bits. An `x86_fp80` states the bit before its fraction.
    fn is_long_in_classes(&mut self, x: &Int, classes: u64) -> Part {
        let (sign, step) = (1u128 << (x.bits - 1), 1u128 << (x.bits - 16));
        let whole = if x.bits == 80 { step / 2 } else { 0 };
        let (infinity, quiet) = (sign - step + whole, if x.bits == 80 { step / 4 } else { step / 2 });
        let starts = [0, 1, step, infinity, infinity + 1, infinity + quiet, sign];
        let mut found = Part::typed(PartType::I32, 0);
        for (base, members) in [(0, [6, 7, 8, 9, 0, 1]), (sign, [5, 4, 3, 2, 0, 1])] {
            for (range, _) in starts.windows(2).zip(members).filter(|(_, member)| classes >> member & 1 != 0) {
                let [start, length] = [base + range[0], range[1] - range[0]]
                    .map(|it| Int::of_words(x.bits, [it as u64, (it >> 64) as u64]));
                let above = self.sum(Op::Sub, x, &start);
                let is_within = self.compare(Op::Ult, &above, &length);
                found = self.same(Op::Or, &[found, is_within]);
            }
        }
        found
    }
}
