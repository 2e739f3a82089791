//! The functions whose names start with `llvm.`.

use mach::{Chunk, Op, Operand as Part, Type as PartType};
use smallvec::smallvec;

use super::arithmetic::mode;
use super::code::{Code, Parts, part_type, word};
use super::function::Body;
use super::integers::Int;
use crate::ast::{Call, Operand};
use crate::types::{Scalar, Type, TypeId};
use crate::{Result, invalid, unsupported};

/// These only tell an optimiser something.
const HINTS: &[&str] = &[
    "assume",
    "aarch64.hint",
    "aarch64.isb",
    "donothing",
    "experimental.noalias.scope.decl",
    "fake.use",
    "invariant.end",
    "sideeffect",
    "va_end",
    "var.annotation",
    "x86.sse2.pause",
];

/// These give their first operand.
const IDENTITIES: &[&str] = &[
    "annotation",
    "arithmetic.fence",
    "expect",
    "expect.with.probability",
    "launder.invariant.group",
    "ptr.annotation",
    "ssa.copy",
    "strip.invariant.group",
    "threadlocal.address",
];

/// The C library has each of these under the same name.
pub(super) const IN_LIBM: &[&str] = &[
    "__exp10",
    "acos",
    "asin",
    "atan",
    "atan2",
    "cos",
    "cosh",
    "exp",
    "exp10",
    "exp2",
    "ldexp",
    "llrint",
    "llround",
    "log",
    "log10",
    "log2",
    "lrint",
    "lround",
    "nearbyint",
    "pow",
    "rint",
    "sin",
    "sinh",
    "tan",
    "tanh",
];

/// Without the types that an overloaded name ends in, such as `.p0.i64`.
fn base_name(mut name: &str) -> &str {
    let is_type =
        |it: &str| it.starts_with(['i', 'f', 'p', 'v']) && it[1..].starts_with(|it: char| it.is_ascii_digit());
    while let Some((base, _)) =
        name.rsplit_once('.').filter(|it| is_type(it.1) || it.1 == "bf16" || it.1.starts_with("sl_"))
    {
        name = base;
    }
    name
}

impl<'a> Body<'_, 'a> {
    pub fn intrinsic(&mut self, full_name: &str, call: &Call<'a>) -> Result<Parts> {
        let (name, result) = (base_name(full_name), call.prototype.result.ty);
        let name = if name == "exp10" && self.unit.target.is_apple { "__exp10" } else { name };
        let is_vector = |it: &Operand| matches!(self.types.get(it.ty), Type::Vector(..));
        let has_vectors = self.types.has_vectors && call.arguments.iter().any(is_vector);
        let parts = match self.special(name, result, &call.arguments)? {
            Some(parts) => Some(parts),
            None if has_vectors => self.vector_intrinsic(name, result, &call.arguments)?,
            None if call.arguments.first().is_some_and(|it| self.types.scalar(it.ty).is_some()) => {
                let operands =
                    call.arguments.iter().map(|it| Ok((it.ty, self.value(it)?))).collect::<Result<Vec<_>>>()?;
                self.on_numbers(name, &operands, call.arguments.get(1).and_then(Operand::literal), result)?
            }
            None => None,
        };
        let Some(parts) = parts else { return unsupported(self.at, format!("the intrinsic `llvm.{full_name}`")) };
        let is_void = *self.types.get(result) == Type::Void;
        let expected = match self.shape(result).filter(|_| self.code.is_packed(&parts)) {
            Some(shape) => smallvec![Part::typed(shape.ty, 0); shape.parts()],
            None if is_void => Parts::new(),
            None => self.each_part(result, |_, ty| Part::typed(ty, 0))?,
        };
        let type_of = |&part: &Part| self.code.builder.type_of(part);
        match parts.iter().map(type_of).eq(expected.iter().map(type_of)) {
            true => Ok(parts),
            false => invalid(self.at, format!("`llvm.{full_name}` does not give {}", self.types.text(result))),
        }
    }

    /// Arithmetic on scalars. `literal` is the second operand, if that is one.
    pub(super) fn on_numbers(
        &mut self,
        name: &str,
        operands: &[(TypeId, Parts)],
        literal: Option<u64>,
        result: TypeId,
    ) -> Result<Option<Parts>> {
        let types = self.types;
        Ok(match types.get(operands[0].0) {
            Type::Int(_) => {
                let int = |(ty, limbs): &(TypeId, Parts)| {
                    if let Type::Int(bits) = *types.get(*ty) { Some(Int::new(bits, limbs)) } else { None }
                };
                let operands: Option<Vec<Int>> = operands.iter().map(int).collect();
                operands.and_then(|operands| on_integers(&mut self.code, name, &operands, types.scalar(result)))
            }
            Type::F32 | Type::F64 => {
                let operands: Parts = operands.iter().flat_map(|it| it.1.iter().copied()).collect();
                on_floats(&mut self.code, name, &operands, literal, types.scalar(result))
            }
            _ => self.long_intrinsic(name, operands, literal, result)?,
        })
    }

    /// Those that are not arithmetic.
    fn special(&mut self, name: &str, result: TypeId, arguments: &[Operand<'a>]) -> Result<Option<Parts>> {
        let effect = |this: &mut Self, op: Op| {
            let pointers = arguments.iter().map(|it| this.pointer(it)).collect::<Result<Vec<_>>>()?;
            this.code.builder.effect(op, &pointers);
            Ok(Parts::new())
        };
        let parts = match (name, arguments) {
            _ if HINTS.contains(&name) => Parts::new(),
            (_, [first, ..]) if IDENTITIES.contains(&name) => self.value_of(result, first)?,
            ("memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline", _)
                if let Ok(all) = arguments.try_into() =>
            {
                self.block_operation(name, all).map(|()| Parts::new())?
            }
            // Before LLVM 22 a size comes first.
            ("lifetime.start" | "lifetime.end", [.., object]) => {
                self.lifetime(if name == "lifetime.start" { Op::LifetimeStart } else { Op::LifetimeEnd }, object)?;
                Parts::new()
            }
            // How long the data will be of use is left to the processor, and so is fetching instructions.
            ("prefetch", [address, is_write, _, is_data]) => {
                let address = self.pointer(address)?;
                if is_data.literal() != Some(0) {
                    let op = if is_write.literal() == Some(0) { Op::Prefetch } else { Op::PrefetchWrite };
                    self.code.builder.effect(op, &[address]);
                }
                Parts::new()
            }
            ("va_start", [_]) => effect(self, Op::VaStart)?,
            ("va_copy", [_, _]) => effect(self, Op::VaCopy)?,
            ("stackrestore", [_]) => effect(self, Op::StackRestore)?,
            ("stacksave", []) => smallvec![self.code.op(Op::StackSave, PartType::I64, &[])],
            ("trap" | "ubsantrap", _) => {
                self.code.builder.effect(Op::Trap, &[]);
                Parts::new()
            }
            ("returnaddress", [level]) if level.literal() == Some(0) => {
                smallvec![self.code.op(Op::ReturnAddr, PartType::I64, &[])]
            }
            // With no optimiser to ask, only a literal is known to be constant, and no object's size is known.
            ("is.constant", [value]) => Int::constant(1, value.literal().is_some().into()).limbs,
            ("objectsize", [_, is_least, ..]) if let Some(Scalar::Int(bits)) = self.types.scalar(result) => {
                Int::constant(bits, -i64::from(is_least.literal() == Some(0))).limbs
            }
            ("x86.sse.sfence" | "x86.sse2.lfence" | "x86.sse2.mfence", []) => effect(self, Op::FenceSeqCst)?,
            ("eh.typeid.for", [ty]) => self.type_id(ty)?,
            ("invariant.start", _) => smallvec![word(0)],
            ("ptrmask", [pointer, mask]) if *self.types.get(mask.ty) == Type::Int(64) => {
                let operands = [self.pointer(pointer)?, self.value(mask)?[0]];
                smallvec![self.code.same(Op::And, &operands)]
            }
            ("load.relative", [table, offset]) => {
                let (table, offset) = (self.pointer(table)?, self.integer(offset)?);
                let (offset, distance) = (self.code.resize(&offset, 64, true).limbs[0], self.code.reg(PartType::I64));
                let entry = self.code.same(Op::Add, &[table, offset]);
                self.code.builder.load(distance, Op::Load, Chunk::I32, entry, 0);
                smallvec![self.code.same(Op::Add, &[table, distance.into()])]
            }
            ("clear_cache", [start, end]) => {
                let range = [self.pointer(start)?, self.pointer(end)?];
                self.code.call_library("__clear_cache", &range, &[])
            }
            _ => return Ok(None),
        };
        Ok(Some(parts))
    }
}

fn on_integers(code: &mut Code, name: &str, operands: &[Int], result: Option<Scalar>) -> Option<Parts> {
    let is_signed = name.starts_with('s');
    let [less, greater] = if is_signed { [Op::Lt, Op::Gt] } else { [Op::Ult, Op::Ugt] };
    let int = match (name, operands) {
        ("ctlz", [x, _]) => code.count_bits(Op::Clz, x),
        ("cttz", [x, _]) => code.count_bits(Op::Ctz, x),
        ("ctpop", [x]) => code.count_bits(Op::Popcount, x),
        ("bswap" | "bitreverse", [x]) => code.reverse(x, name == "bitreverse"),
        ("abs", [x, _]) => {
            let is_negative = code.is_negative(x);
            code.negate_if(is_negative, x)
        }
        _ if operands.iter().any(|it| it.bits != operands[0].bits) => return None,
        ("fshl" | "fshr", [high, low, count]) => code.funnel(name == "fshl", high, low, count),
        ("smin" | "umin" | "smax" | "umax", [x, y]) => {
            let is_first = code.compare(if name.ends_with("min") { less } else { greater }, x, y);
            code.choose(is_first, x, y)
        }
        ("scmp" | "ucmp", [x, y]) if let Some(Scalar::Int(bits)) = result => {
            let outcomes = [code.compare(greater, x, y), code.compare(less, x, y)];
            let sign = Int::new(32, &[code.same(Op::Sub, &outcomes)]);
            code.resize(&sign, bits, true)
        }
        (_, [x, y]) => match name.strip_prefix(['s', 'u'])?.split_once('.')? {
            (op @ ("add" | "sub"), "sat") => code.saturating(Op::from_name(op)?, is_signed, x, y),
            (op @ ("add" | "sub" | "mul"), "with.overflow") => {
                let (mut wrapped, overflows) = code.with_overflow(Op::from_name(op)?, is_signed, x, y);
                wrapped.limbs.push(overflows);
                return Some(wrapped.limbs);
            }
            _ => return None,
        },
        _ => return None,
    };
    Some(int.limbs)
}

/// `literal` is the second operand, if that is one.
fn on_floats(
    code: &mut Code,
    name: &str,
    operands: &[Part],
    literal: Option<u64>,
    result: Option<Scalar>,
) -> Option<Parts> {
    let float = code.builder.type_of(operands[0]);
    let op = match (name, operands, result) {
        ("fabs", ..) => Op::Absf,
        ("sqrt", ..) => Op::Sqrtf,
        ("floor", ..) => Op::Floorf,
        ("ceil", ..) => Op::Ceilf,
        ("trunc", ..) => Op::Truncf,
        ("roundeven", ..) => Op::Nearestf,
        ("copysign", ..) => Op::Copysignf,
        ("minimum", ..) => Op::Minf,
        ("maximum", ..) => Op::Maxf,
        ("fma", ..) => Op::Fma,
        ("fmuladd", &[x, y, z], _) => {
            let product = code.same(Op::MulfContract, &[x, y]);
            return Some(smallvec![code.same(Op::Addf, &[product, z])]);
        }
        // These two give the other operand if one is a NaN.
        ("minnum" | "maxnum", &[x, y], _) => {
            let reasons = [code.test(if name == "minnum" { Op::Flt } else { Op::Fgt }, x, y), code.test(Op::Fne, y, y)];
            let is_first = code.same(Op::Or, &reasons);
            return Some(code.select(is_first, &[x], &[y]));
        }
        // Adding a whole half would round the number just below a half up.
        ("round", &[x], _) => {
            let nearly_half = if float == PartType::F32 { 0.5f32.next_down().into() } else { 0.5f64.next_down() };
            let signed = code.op(Op::Copysignf, float, &[nearly_half.into(), x]);
            let sum = code.same(Op::Addf, &[x, signed]);
            return Some(smallvec![code.same(Op::Truncf, &[sum])]);
        }
        ("powi", ..) => return Some(code.call_library(&format!("__powi{}2", mode(float)), operands, &[float])),
        // These two give a second result through a pointer.
        ("frexp" | "modf", &[x], _) => {
            let second = if name == "frexp" {
                Chunk::I32
            } else if float == PartType::F32 {
                Chunk::F32
            } else {
                Chunk::F64
            };
            let (room, loaded) = (code.slot(8, 8), code.reg(second.loaded_type()));
            let first = code.call_math(name, &[x, room], &[float])[0];
            code.builder.load(loaded, Op::Load, second, room, 0);
            return Some(smallvec![first, loaded.into()]);
        }
        ("is.fpclass", &[x, _], _) => return Some(smallvec![is_in_classes(code, x, literal?)]),
        ("fptosi.sat" | "fptoui.sat", &[x], Some(Scalar::Int(128))) => {
            return Some(saturated_wide(code, x, name == "fptosi.sat").limbs);
        }
        ("fptosi.sat" | "fptoui.sat", &[x], Some(Scalar::Int(bits @ ..=64))) => {
            return Some(saturated(code, x, name == "fptosi.sat", bits).limbs);
        }
        (_, _, Some(result)) if IN_LIBM.contains(&name) => {
            return Some(code.call_math(name, operands, &[part_type(result)]));
        }
        _ => return None,
    };
    Some(smallvec![code.same(op, operands)])
}

fn saturated(code: &mut Code, x: Part, is_signed: bool, bits: u32) -> Int {
    let mut wide = code.op(if is_signed { Op::IntOfFloatSat } else { Op::UintOfFloatSat }, PartType::I64, &[x]);
    let ends = match is_signed {
        true => [(Op::Lt, -1 << (bits - 1)), (Op::Gt, !(-1 << (bits - 1)))],
        false => [(Op::Ult, 0), (Op::Ugt, (u64::MAX >> (64 - bits)) as i64)],
    };
    for (is_beyond, end) in ends.into_iter().filter(|_| bits < 64) {
        let is_beyond = code.test(is_beyond, wide, word(end));
        wide = code.same(Op::Select, &[is_beyond, word(end), wide]);
    }
    code.resize(&Int::new(64, &[wide]), bits, false)
}

/// To 128 bits. The library's routines are right only within the range.
fn saturated_wide(code: &mut Code, x: Part, is_signed: bool) -> Int {
    let x = if code.builder.type_of(x) == PartType::F32 { code.op(Op::Promote, PartType::F64, &[x]) } else { x };
    let name = if is_signed { "__fixdfti" } else { "__fixunsdfti" };
    let mut found = Int { bits: 128, limbs: code.call_library(name, &[x], &[PartType::I64; 2]) };
    let (least, most) = if is_signed { (1 << 127, u128::MAX >> 1) } else { (0, u128::MAX) };
    let ends =
        [(Op::Fle, Part::from(-(least as f64)), least), (Op::Fge, Part::from(most as f64), most), (Op::Fne, x, 0)];
    for (test, limit, end) in ends {
        let is_beyond = code.test(test, x, limit);
        found = code.choose(is_beyond, &Int::of_words(128, [end as u64, (end >> 64) as u64]), &found);
    }
    found
}

/// The bits of `classes` are: signalling and quiet NaN; negative infinity, normal, subnormal and zero; and then the
/// positive ones, from zero to infinity.
fn is_in_classes(code: &mut Code, x: Part, classes: u64) -> Part {
    let (scalar, fraction) =
        if code.builder.type_of(x) == PartType::F32 { (Scalar::F32, 23) } else { (Scalar::F64, 52) };
    let (bits, sign) = (code.pack(&[x], scalar), 1u64 << (scalar.bits() - 1));
    let (normal, infinity) = (1 << fraction, sign - (1 << fraction));
    // Each class is a range of the bits, as an unsigned number.
    let starts = [0, 1, normal, infinity, infinity + 1, infinity + normal / 2, sign];
    let mut found = Part::typed(PartType::I32, 0);
    for (base, members) in [(0, [6, 7, 8, 9, 0, 1]), (sign, [5, 4, 3, 2, 0, 1])] {
        for (range, _) in starts.windows(2).zip(members).filter(|(_, member)| classes >> member & 1 != 0) {
            let [start, length] = [base + range[0], range[1] - range[0]].map(|it| Part::typed(bits.ty(), it as i64));
            let above = code.same(Op::Sub, &[bits.limbs[0], start]);
            let is_within = code.test(Op::Ult, above, length);
            found = code.same(Op::Or, &[found, is_within]);
        }
    }
    found
}
