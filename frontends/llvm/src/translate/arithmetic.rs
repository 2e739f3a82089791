//! Arithmetic, comparisons, conversions and `select`. A vector is computed lane by lane.

use mach::{Op, Operand as Part, Type as PartType};
use smallvec::smallvec;

use super::code::{Code, Parts, part_type};
use super::function::Body;
use super::integers::Int;
use crate::ast::Operand;
use crate::types::{MAX_INTEGER_BITS, Scalar, Type, TypeId, Types};
use crate::{Result, invalid, unsupported};

impl<'a> Body<'_, 'a> {
    /// What the lanes of a type are, if arithmetic can be done on them.
    pub fn number(&self, ty: TypeId) -> Result<Scalar> {
        let lane = self.types.lanes(ty).1;
        match (self.types.get(lane), self.types.scalar(lane)) {
            (Type::OtherFloat(name, _), _) => unsupported(self.at, format!("arithmetic on `{name}`")),
            (_, Some(scalar)) => Ok(scalar),
            _ => self.mismatch(self.at, ty, "a number"),
        }
    }

    /// Computes each lane from those of some operands of one type.
    fn lanes<const N: usize>(
        &mut self,
        operands: [&Operand<'a>; N],
        mut compute: impl FnMut(&mut Code, [&[Part]; N]) -> Option<Parts>,
    ) -> Result<Parts> {
        let (ty, mut values) = (operands[0].ty, [const { Parts::new_const() }; N]);
        for (value, operand) in values.iter_mut().zip(operands) {
            *value = self.value_of(ty, operand)?;
        }
        let (count, mut result) = (self.types.lanes(ty).0, Parts::new());
        for lane in 0..count {
            let size = values[0].len() / count;
            match compute(&mut self.code, values.each_ref().map(|value| &value[lane * size..][..size])) {
                Some(parts) => result.extend(parts),
                None => return invalid(self.at, format!("this does not apply to the type {}", self.types.text(ty))),
            }
            self.check_size()?;
        }
        Ok(result)
    }

    pub fn binary(&mut self, ty: TypeId, word: &str, [x, y]: &[Operand<'a>; 2]) -> Result<Parts> {
        let (scalar, literal) = (self.number(ty)?, y.literal());
        self.lanes([x, y], |code, [x, y]| {
            let Scalar::Int(bits) = scalar else { return float_binary(code, word, x[0], y[0]) };
            let (x, y) = (&Int::new(bits, x), &Int::new(bits, y));
            // A count that is too large gives poison, which may be anything.
            let mut shift = |op| match literal {
                Some(count) => code.shift_by(op, x, (count % u64::from(bits)) as u32),
                None => code.shift(op, x, y),
            };
            let result = match word {
                "shl" => shift(Op::Lsl),
                "lshr" => shift(Op::Lsr),
                "ashr" => shift(Op::Asr),
                "add" | "sub" | "mul" => code.ring(Op::from_name(word)?, x, y),
                "add nsw" => code.without_overflow(Op::Add, x, y, literal),
                "sub nsw" => code.without_overflow(Op::Sub, x, y, literal),
                "and" | "or" | "xor" => code.bitwise(Op::from_name(word)?, x, y),
                "sdiv" => code.divide(Op::Div, x, y),
                "sdiv exact" => code.without_remainder(x, y, literal),
                "srem" => code.divide(Op::Mod, x, y),
                "udiv" => code.divide(Op::Udiv, x, y),
                "urem" => code.divide(Op::Umod, x, y),
                _ => return None,
            };
            Some(result.limbs)
        })
    }

    pub fn negate(&mut self, x: &Operand<'a>) -> Result<Parts> {
        let is_float = part_type(self.number(x.ty)?).is_float();
        self.lanes([x], |code, [x]| is_float.then(|| smallvec![code.same(Op::Negf, x)]))
    }

    pub fn compare(&mut self, predicate: &str, [x, y]: &[Operand<'a>; 2]) -> Result<Parts> {
        let scalar = self.number(x.ty)?;
        self.lanes([x, y], |code, [x, y]| {
            let Scalar::Int(bits) = scalar else { return Some(smallvec![float_compare(code, predicate, x[0], y[0])?]) };
            let op = match predicate {
                "eq" | "ne" | "ult" | "ule" | "ugt" | "uge" => Op::from_name(predicate)?,
                "slt" | "sle" | "sgt" | "sge" => Op::from_name(&predicate[1..])?,
                _ => return None,
            };
            Some(smallvec![code.compare(op, &Int::new(bits, x), &Int::new(bits, y))])
        })
    }

    pub fn select(&mut self, [condition, yes, no]: &[Operand<'a>; 3]) -> Result<Parts> {
        let (count, lane) = self.types.lanes(condition.ty);
        if lane != Types::BOOL || count > 1 && count != self.types.lanes(yes.ty).0 {
            return self.mismatch(condition.at, condition.ty, "an i1, or one for each lane");
        }
        let (conditions, no, yes) = (self.value(condition)?, self.value_of(yes.ty, no)?, self.value(yes)?);
        let size = yes.len() / count;
        let choose = |index: usize| self.code.same(Op::Select, &[conditions[index / size], yes[index], no[index]]);
        Ok((0..yes.len()).map(choose).collect())
    }

    pub fn cast(&mut self, to: TypeId, word: &str, operand: &Operand<'a>) -> Result<Parts> {
        if word == "bitcast" {
            let parts = self.value(operand)?;
            return self.reinterpret(&parts, operand.ty, to);
        }
        let (source, target) = (self.number(operand.ty)?, self.number(to)?);
        let is_with_float = part_type(source).is_float() || part_type(target).is_float();
        if is_with_float && source.bits().max(target.bits()) > 128 {
            return unsupported(self.at, "a conversion between a float and an integer of more than 128 bits");
        }
        if self.types.lanes(to).0 != self.types.lanes(operand.ty).0 {
            return invalid(self.at, "a conversion keeps the number of lanes");
        }
        self.types.parts(to, self.at)?;
        self.lanes([operand], |code, [x]| match (word, source, target) {
            ("trunc" | "zext" | "sext" | "ptrtoint" | "ptrtoaddr" | "inttoptr", Scalar::Int(from), Scalar::Int(to)) => {
                Some(code.resize(&Int::new(from, x), to, word == "sext").limbs)
            }
            ("fpext", Scalar::F32, Scalar::F64) => Some(smallvec![code.op(Op::Promote, PartType::F64, x)]),
            ("fptrunc", Scalar::F64, Scalar::F32) => Some(smallvec![code.op(Op::Demote, PartType::F32, x)]),
            ("sitofp" | "uitofp", Scalar::Int(bits), Scalar::F32 | Scalar::F64) => {
                Some(float_of_int(code, &Int::new(bits, x), word == "sitofp", part_type(target)))
            }
            ("fptosi" | "fptoui", Scalar::F32 | Scalar::F64, Scalar::Int(bits)) => {
                Some(int_of_float(code, x[0], word == "fptosi", bits).limbs)
            }
            _ => None,
        })
    }

    /// The same bits as another type. Each of the two is a scalar or a vector.
    pub fn reinterpret(&mut self, parts: &[Part], from: TypeId, to: TypeId) -> Result<Parts> {
        let shape = |ty| Some((self.types.lanes(ty).0 as u64, self.types.scalar(self.types.lanes(ty).1)?));
        let bits = |(count, lane): (u64, Scalar)| count * u64::from(lane.bits());
        self.types.parts(to, self.at)?;
        match shape(from).zip(shape(to)).filter(|&(from, to)| bits(from) == bits(to)) {
            Some((from, _)) if bits(from) > MAX_INTEGER_BITS.into() => unsupported(self.at, "so wide a `bitcast`"),
            Some((from, (count, lane))) => {
                let whole = self.code.pack(parts, from.1);
                Ok(self.code.unpack(&whole, lane, count as u32))
            }
            None => invalid(self.at, "a `bitcast` is between scalars or vectors of one size"),
        }
    }
}

impl Code<'_> {
    /// The bits of some lanes side by side, the first lowest.
    pub fn pack(&mut self, parts: &[Part], lane: Scalar) -> Int {
        let (bits, lanes) = (lane.bits(), parts.chunks(lane.parts()));
        let (total, mut whole) = (bits * lanes.len() as u32, None);
        for (index, parts) in (0..).zip(lanes) {
            let own = match lane {
                Scalar::Int(_) => Int::new(bits, parts),
                _ => Int::new(bits, &[self.op(Op::BitsOfFloat, part_type(Scalar::Int(bits)), parts)]),
            };
            let own = self.resize(&own, total, false);
            whole = Some(match whole {
                Some(lower) => {
                    let placed = self.shift_by(Op::Lsl, &own, index * bits);
                    self.bitwise(Op::Or, &lower, &placed)
                }
                None => own,
            });
        }
        whole.expect("there is a lane")
    }

    pub fn unpack(&mut self, whole: &Int, lane: Scalar, count: u32) -> Parts {
        let unpack_one = |index: u32| {
            let lowered = self.shift_by(Op::Lsr, whole, index * lane.bits());
            let own = self.resize(&lowered, lane.bits(), false).limbs;
            if let Scalar::Int(_) = lane { own } else { smallvec![self.op(Op::FloatOfBits, part_type(lane), &own)] }
        };
        (0..count).flat_map(unpack_one).collect()
    }

    /// Calls a function of the C library that has a variant for `float`, whose name ends in `f`.
    pub fn call_math(&mut self, name: &str, arguments: &[Part], results: &[PartType]) -> Parts {
        let suffix = if self.builder.type_of(arguments[0]) == PartType::F32 { "f" } else { "" };
        self.call_library(&format!("{name}{suffix}"), arguments, results)
    }
}

fn float_binary(code: &mut Code, word: &str, x: Part, y: Part) -> Option<Parts> {
    let op = match word {
        "fadd" => Op::Addf,
        "fsub" => Op::Subf,
        "fmul" => Op::Mulf,
        "fdiv" => Op::Divf,
        "frem" => return Some(code.call_math("fmod", &[x, y], &[code.builder.type_of(x)])),
        _ => return None,
    };
    Some(smallvec![code.same(op, &[x, y])])
}

fn float_compare(code: &mut Code, predicate: &str, x: Part, y: Part) -> Option<Part> {
    let (tests, joined): (&[Op], _) = match predicate {
        "oeq" => (&[Op::Feq], Op::Or),
        "une" => (&[Op::Fne], Op::Or),
        "olt" => (&[Op::Flt], Op::Or),
        "ole" => (&[Op::Fle], Op::Or),
        "ogt" => (&[Op::Fgt], Op::Or),
        "oge" => (&[Op::Fge], Op::Or),
        "uge" => (&[Op::Fnlt], Op::Or),
        "ugt" => (&[Op::Fnle], Op::Or),
        "ule" => (&[Op::Fngt], Op::Or),
        "ult" => (&[Op::Fnge], Op::Or),
        "one" => (&[Op::Flt, Op::Fgt], Op::Or),
        "ord" => (&[Op::Flt, Op::Fge], Op::Or),
        "ueq" => (&[Op::Fnlt, Op::Fngt], Op::And),
        "uno" => (&[Op::Fnlt, Op::Fnge], Op::And),
        "true" | "false" => return Some(Part::typed(PartType::I32, (predicate == "true").into())),
        _ => return None,
    };
    let outcomes: Parts = tests.iter().map(|&test| code.test(test, x, y)).collect();
    Some(if let [only] = outcomes[..] { only } else { code.same(joined, &outcomes) })
}

/// What libgcc calls a float in the names of its functions.
pub(super) fn mode(float: PartType) -> &'static str {
    if float == PartType::F32 { "sf" } else { "df" }
}

fn float_of_int(code: &mut Code, x: &Int, is_signed: bool, float: PartType) -> Parts {
    let limbs = if is_signed { code.signed_limbs(x) } else { x.limbs.clone() };
    if x.bits > 64 {
        return code.call_library(
            &format!("__float{}ti{}", if is_signed { "" } else { "un" }, mode(float)),
            &limbs,
            &[float],
        );
    }
    smallvec![code.op(if is_signed || x.spare_bits() > 0 { Op::FloatOfInt } else { Op::FloatOfUint }, float, &limbs)]
}

fn int_of_float(code: &mut Code, x: Part, is_signed: bool, bits: u32) -> Int {
    let limbs = if bits > 64 {
        let name = format!("__fix{}{}ti", if is_signed { "" } else { "uns" }, mode(code.builder.type_of(x)));
        code.call_library(&name, &[x], &[PartType::I64; 2])
    } else {
        let op = if is_signed || !matches!(bits, 32 | 64) { Op::IntOfFloat } else { Op::UintOfFloat };
        smallvec![code.op(op, part_type(Scalar::Int(bits)), &[x])]
    };
    code.wrap(bits, limbs)
}
