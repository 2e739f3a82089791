//! LLVM's own intrinsics on vectors. Those that Mach has no op for are computed lane by lane.

use mach::{Op, Operand as Part, Type as PartType};
use smallvec::smallvec;

use super::super::code::Parts;
use super::super::function::Body;
use super::super::integers::Int;
use super::{Shape, index};
use crate::Result;
use crate::ast::Operand;
use crate::types::{Scalar, Type, TypeId};

/// The op that computes an intrinsic from its vector operands, for some lanes.
fn op_for(name: &str, ty: PartType, is_arm64: bool) -> Option<Op> {
    let is_small = ty.lane_bits() <= 16;
    Some(match (name, ty.lane().is_float()) {
        ("smin", false) | ("minimum", true) => Op::Vmin,
        ("smax", false) | ("maximum", true) => Op::Vmax,
        ("umin", false) => Op::Vumin,
        ("umax", false) => Op::Vumax,
        ("abs", false) | ("fabs", true) => Op::Vabs,
        ("sadd.sat", false) if is_small => Op::VaddSat,
        ("uadd.sat", false) if is_small => Op::VuaddSat,
        ("ssub.sat", false) if is_small => Op::VsubSat,
        ("usub.sat", false) if is_small => Op::VusubSat,
        ("ctpop", false) if ty == PartType::I8x16 => Op::Vpopcount,
        ("sqrt", true) => Op::Vsqrt,
        ("floor", true) => Op::Vfloor,
        ("ceil", true) => Op::Vceil,
        ("trunc", true) => Op::Vtrunc,
        ("roundeven", true) => Op::Vnearest,
        ("fmuladd", true) => Op::Vmuladd,
        ("fma", true) if is_arm64 => Op::Vmuladd,
        _ => return None,
    })
}

impl<'a> Body<'_, 'a> {
    /// An intrinsic with a vector among its operands, or as its result.
    pub fn vector_intrinsic(&mut self, name: &str, result: TypeId, arguments: &[Operand<'a>]) -> Result<Option<Parts>> {
        if let Some(how) = name.strip_prefix("vector.reduce.") {
            return self.reduce(how, result, arguments);
        }
        if let Some(how) = name.strip_prefix("masked.") {
            return self.masked(how, result, arguments);
        }
        if name.starts_with("x86.") || name.starts_with("aarch64.") {
            return self.native(name, result, arguments);
        }
        let Some(first) = arguments.first() else { return Ok(None) };
        if let Some(shape) = self.shape(first.ty).filter(|it| !it.is_mask && first.ty == result) {
            if let Some(op) = op_for(name, shape.ty, self.unit.target.is_arm64) {
                return self.apply(op, shape.ty, arguments);
            }
            if let ("fshl" | "fshr", [high, low, counts]) = (name, arguments)
                && let Some(count) = super::uniform(counts).filter(|_| !shape.ty.lane().is_float())
            {
                let ([high, low], width) = (self.packed_pair(high, low)?, shape.ty.lane_bits());
                let left = if name == "fshl" { count as u32 % width } else { width - count as u32 % width };
                if left.is_multiple_of(width) {
                    return Ok(Some(if left == 0 { high } else { low }));
                }
                let halves = [
                    self.code.each_with(Op::Vlsl, &high, index(left)),
                    self.code.each_with(Op::Vlsr, &low, index(width - left)),
                ];
                return Ok(Some(self.code.each(Op::Vor, [&halves[0], &halves[1]])));
            }
        }
        self.lane_by_lane(name, result, arguments)
    }

    /// An op on the first arguments, which must be packed as this type.
    pub(super) fn apply(&mut self, op: Op, ty: PartType, arguments: &[Operand<'a>]) -> Result<Option<Parts>> {
        let suits =
            |it: &Operand| it.ty == arguments[0].ty && self.shape(it.ty).is_some_and(|it| it.ty == ty && !it.is_mask);
        let Some(operands) = arguments.get(..op.operands().len()).filter(|it| it.iter().all(suits)) else {
            return Ok(None);
        };
        let operands = operands.iter().map(|it| self.packed(it)).collect::<Result<Vec<Parts>>>()?;
        let one = |at: usize| self.code.builder.op(op, &operands.iter().map(|it| it[at]).collect::<Parts>()).into();
        Ok(Some((0..operands[0].len()).map(one).collect()))
    }

    /// An operand that is no vector goes to each lane. A result that is a struct has a vector for each field.
    fn lane_by_lane(&mut self, name: &str, result: TypeId, arguments: &[Operand<'a>]) -> Result<Option<Parts>> {
        let (types, count) = (self.types, self.types.lanes(arguments[0].ty).0);
        let fields = if let Type::Struct { fields, .. } = types.get(result) { fields.clone() } else { vec![result] };
        let values = arguments.iter().map(|it| self.value(it)).collect::<Result<Vec<Parts>>>()?;
        let is_uneven = |ty: TypeId| ![1, count].contains(&types.lanes(ty).0);
        if fields.is_empty() || arguments.iter().map(|it| it.ty).chain(fields.iter().copied()).any(is_uneven) {
            return Ok(None);
        }
        let mut columns = vec![Parts::new(); fields.len()];
        for lane in 0..count {
            let of_lane = |(argument, parts): (&Operand, &Parts)| {
                let (lanes, ty) = types.lanes(argument.ty);
                (ty, Parts::from(&parts[lane % lanes * (parts.len() / lanes)..][..parts.len() / lanes]))
            };
            let operands: Vec<(TypeId, Parts)> = arguments.iter().zip(&values).map(of_lane).collect();
            let literal = arguments.get(1).and_then(Operand::literal);
            let Some(parts) = self.on_numbers(name, &operands, literal, types.lanes(fields[0]).1)? else {
                return Ok(None);
            };
            let mut rest = &parts[..];
            for (column, &field) in columns.iter_mut().zip(&fields) {
                column.extend_from_slice(rest.split_off(..types.parts(types.lanes(field).1, self.at)?).unwrap_or(&[]));
            }
            self.check_size()?;
        }
        Ok(Some(columns.concat().into()))
    }

    /// Floats are taken in order, which every flag allows.
    pub(super) fn reduce(&mut self, how: &str, result: TypeId, arguments: &[Operand<'a>]) -> Result<Option<Parts>> {
        let Some((vector, start)) = arguments.split_last().filter(|it| self.types.lanes(it.0.ty).1 == result) else {
            return Ok(None);
        };
        if let Some(shape) = self.shape(vector.ty).filter(|it| !it.ty.lane().is_float())
            && let Some(reduced) = self.reduce_packed(how, shape, vector)?
        {
            return Ok(Some(smallvec![reduced]));
        }
        let (scalar, mut lanes) = (self.number(result)?, Parts::new());
        for operand in start {
            lanes.extend(self.value_of(result, operand)?);
        }
        lanes.extend(self.value(vector)?);
        let mut lanes = lanes.chunks(scalar.parts());
        let mut total = Parts::from(lanes.next().expect("a vector has a lane"));
        for lane in lanes {
            let name = match how {
                "fmin" | "fmax" => &format!("{}num", &how[1..]),
                _ => how.strip_prefix('f').filter(|it| it.ends_with("mum")).unwrap_or(how),
            };
            total = match (how, scalar) {
                ("add" | "mul", Scalar::Int(bits)) => {
                    self.code
                        .ring(
                            if how == "add" { Op::Add } else { Op::Mul },
                            &Int::new(bits, &total),
                            &Int::new(bits, lane),
                        )
                        .limbs
                }
                ("and" | "or" | "xor", Scalar::Int(bits)) if let Some(op) = Op::from_name(how) => {
                    self.code.bitwise(op, &Int::new(bits, &total), &Int::new(bits, lane)).limbs
                }
                ("fadd" | "fmul", Scalar::F32 | Scalar::F64) => {
                    smallvec![self.code.same(if how == "fadd" { Op::Addf } else { Op::Mulf }, &[total[0], lane[0]])]
                }
                _ => match self.on_numbers(name, &[(result, total), (result, lane.into())], None, result)? {
                    Some(parts) => parts,
                    None => return Ok(None),
                },
            };
        }
        Ok(Some(total))
    }

    /// Folds the parts into one, and then that in halves.
    fn reduce_packed(&mut self, how: &str, shape: Shape, vector: &Operand<'a>) -> Result<Option<Part>> {
        if shape.is_mask {
            let "or" = how else { return Ok(None) };
            let mask = self.packed(vector)?;
            let bits = self.code.bits_of_mask(&mask, shape.count);
            return Ok(Some(match self.code.origin(bits.limbs[0]).filter(|_| self.unit.target.is_arm64) {
                Some(&super::Origin::Bits(any)) => self.code.op(Op::Vany, PartType::I32, &[any]),
                _ => self.code.compare(Op::Ne, &bits, &Int::constant(shape.count, 0)),
            }));
        }
        let op = op_for(how, shape.ty, false).or_else(|| Op::from_name(&format!("v{how}")).filter(|it| it.commutes()));
        let Some(op) = op.filter(|op| shape.count.is_power_of_two() && op.operands().len() == 2) else {
            return Ok(None);
        };
        let parts = self.packed(vector)?;
        let mut total = parts[1..].iter().fold(parts[0], |total, &part| self.code.same(op, &[total, part]));
        for step in (0..shape.count.min(shape.ty.lanes()).ilog2()).rev() {
            let other = self.code.same(Op::Vslide, &[total, 0.into(), index(1 << step)]);
            total = self.code.same(op, &[total, other]);
        }
        Ok(Some(self.code.lane(shape, &[total], 0)))
    }

    /// Each lane is read or written by itself, if its bit of the mask is set.
    fn masked(&mut self, how: &str, result: TypeId, arguments: &[Operand<'a>]) -> Result<Option<Parts>> {
        // Before LLVM 22 an alignment follows the address.
        let (values, address, mask) = match (how, arguments) {
            ("load" | "gather", [address, .., mask, otherwise]) if otherwise.ty == result => (otherwise, address, mask),
            ("store" | "scatter", [values, address, .., mask]) => (values, address, mask),
            _ => return Ok(None),
        };
        let (count, lane) = self.types.lanes(values.ty);
        let (size, is_load) = (self.types.layout(lane, self.at)?.size, values.ty == result);
        let (values, addresses, mask) = (self.value(values)?, self.value(address)?, self.value(mask)?);
        let has_padding = self.types.scalar(lane).is_none_or(|it| u64::from(it.bits()) != 8 * size);
        if mask.len() != count || ![1, count].contains(&addresses.len()) || has_padding {
            return Ok(None);
        }
        let values = if is_load { self.code.copy(&values) } else { values };
        for (at, own) in values.chunks(values.len() / count).enumerate() {
            self.code.builder.begin_if(Op::True, &[mask[at]]);
            let address = if let [first] = addresses[..] {
                self.code.offset(first, (at as u64 * size) as i64)
            } else {
                addresses[at]
            };
            if is_load {
                self.load_from(Op::Load, lane, address).map(|loaded| self.code.set(own, &loaded))?;
            } else {
                self.store_to(Op::Store, lane, address, own)?;
            }
            self.code.builder.end();
        }
        Ok(Some(if is_load { values } else { Parts::new() }))
    }
}
