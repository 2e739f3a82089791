//! The intrinsics that stand for instructions of SSE2, SSSE3 and NEON. Most of `<emmintrin.h>`, `<arm_neon.h>` and
//! `core::arch` is written in plain IR, and needs none.

use mach::{Op, Operand as Part, Type as PartType};
use smallvec::smallvec;

use super::super::code::{Code, Parts};
use super::super::function::Body;
use super::{Shape, index, integers};
use crate::Result;
use crate::ast::Operand;
use crate::types::TypeId;

/// Those that are one op, if their lanes suit it.
const OPS: &[(&str, Op)] = &[
    ("x86.sse2.pmadd.wd", Op::Vdot),
    ("x86.sse2.packsswb.128", Op::VnarrowSat),
    ("x86.sse2.packssdw.128", Op::VnarrowSat),
    ("x86.sse2.packuswb.128", Op::VnarrowUsat),
    ("x86.sse41.packusdw", Op::VnarrowUsat),
    ("x86.sse2.pavg.b", Op::Vuavg),
    ("x86.sse2.pavg.w", Op::Vuavg),
    ("x86.sse2.cvtpd2ps", Op::Vdemote),
    ("aarch64.neon.urhadd", Op::Vuavg),
    ("aarch64.neon.saddlp", Op::VaddPairs),
    ("aarch64.neon.uaddlp", Op::VuaddPairs),
    ("aarch64.neon.sqrdmulh", Op::VmulQ15),
];

/// Those of NEON that are one of LLVM's own.
const GENERIC: &[(&str, &str)] = &[
    ("smin", "smin"),
    ("smax", "smax"),
    ("umin", "umin"),
    ("umax", "umax"),
    ("fmin", "minimum"),
    ("fmax", "maximum"),
    ("sqadd", "sadd.sat"),
    ("uqadd", "uadd.sat"),
    ("sqsub", "ssub.sat"),
    ("uqsub", "usub.sat"),
];

fn pairwise(name: &str) -> Option<Op> {
    Some(match name.strip_suffix('p')? {
        "add" | "fadd" => Op::Vadd,
        "smin" | "fmin" => Op::Vmin,
        "smax" | "fmax" => Op::Vmax,
        "umin" => Op::Vumin,
        "umax" => Op::Vumax,
        _ => return None,
    })
}

impl<'a> Body<'_, 'a> {
    pub(super) fn native(&mut self, name: &str, result: TypeId, arguments: &[Operand<'a>]) -> Result<Option<Parts>> {
        let Some(shape) =
            arguments.first().and_then(|it| self.shape(it.ty)).filter(|it| !it.is_mask && it.bytes() <= 16)
        else {
            return Ok(None);
        };
        if let Some(&(_, op)) = OPS.iter().find(|it| it.0 == name && it.1.operands()[0].admits(shape.ty, shape.ty)) {
            return self.apply(op, shape.ty, arguments);
        }
        let neon = name.strip_prefix("aarch64.neon.");
        if let Some(&(_, generic)) = GENERIC.iter().find(|it| Some(it.0) == neon) {
            return self.vector_intrinsic(generic, result, arguments);
        }
        // These give a narrow lane in an `i32`.
        if let Some(how @ ("sadd" | "uadd" | "smin" | "smax" | "umin" | "umax")) =
            neon.and_then(|it| it.strip_suffix('v'))
        {
            let (lane, is_signed) = (self.types.lanes(arguments[0].ty).1, how.starts_with('s'));
            let total = self.reduce(if how.ends_with("add") { "add" } else { how }, lane, arguments)?;
            let total = total.map(|it| super::super::integers::Int::new(shape.ty.lane_bits(), &it));
            return Ok(total.map(|it| if is_signed { self.code.signed_limbs(&it) } else { it.limbs }));
        }
        let operand = |this: &mut Self, it: &Operand<'a>| match this.shape(it.ty) {
            Some(_) => this.packed(it).map(|parts| parts[0]),
            None => this.value(it).map(|parts| parts.first().copied().unwrap_or(0.into())),
        };
        let operands = arguments.iter().map(|it| operand(self, it)).collect::<Result<Parts>>()?;
        let found = match neon {
            Some(name) => self.code.neon(name, shape, &operands),
            None => self.code.sse(name.rsplit_once("sse").map_or(name, |it| it.1), shape.ty, &operands),
        };
        Ok(found.map(|it| smallvec![it]))
    }
}

impl Code<'_> {
    fn typed(&mut self, op: Op, operands: &[Part]) -> Part {
        self.builder.op(op, operands).into()
    }

    /// The differences of unsigned or signed lanes, without their signs.
    fn distance(&mut self, [least, most]: [Op; 2], x: Part, y: Part) -> Part {
        let ends = [self.typed(most, &[x, y]), self.typed(least, &[x, y])];
        self.typed(Op::Vsub, &ends)
    }

    /// `name` starts with the version of SSE.
    fn sse(&mut self, name: &str, ty: PartType, operands: &[Part]) -> Option<Part> {
        let mut words = name.split('.').skip(1);
        Some(match (words.next()?, words.next()?, operands) {
            (way @ ("min" | "max"), "ps" | "pd", &[x, y]) => {
                let is_first = self.typed(Op::Vgt, &if way == "min" { [y, x] } else { [x, y] });
                self.typed(Op::Vselect, &[is_first, x, y])
            }
            (way @ ("pmulh" | "pmulhu"), "w", &[x, y]) => {
                let ops = if way == "pmulh" { [Op::VsextLow, Op::VsextHigh] } else { [Op::VzextLow, Op::VzextHigh] };
                let products = ops.map(|op| {
                    let factors = [x, y].map(|it| self.typed(op, &[it]));
                    let product = self.typed(Op::Vmul, &factors);
                    self.cast(PartType::I16x8, product)
                });
                self.typed(Op::VunzipOdd, &products)
            }
            ("psad", "bw", &[x, y]) => {
                let bytes = self.distance([Op::Vumin, Op::Vumax], x, y);
                let words = self.typed(Op::VuaddPairs, &[bytes]);
                let longs = self.typed(Op::VuaddPairs, &[words]);
                let both = self.cast(PartType::I64x2, longs);
                let halves =
                    [self.typed(Op::Vlsr, &[both, index(32)]), self.typed(Op::Vand, &[both, 0xffff_ffff.into()])];
                self.typed(Op::Vadd, &halves)
            }
            // A count that is not below the width shifts everything out.
            (way @ ("pslli" | "psrli" | "psrai" | "psll" | "psrl" | "psra"), _, &[x, count]) => {
                let count = match way.ends_with('i') {
                    true => self.op(Op::Zext, PartType::I64, &[count]),
                    false => {
                        let counts = self.cast(PartType::I64x2, count);
                        self.op(Op::Vextract, PartType::I64, &[counts, index(0)])
                    }
                };
                let (fits, count) = (
                    self.test(Op::Ult, count, i64::from(ty.lane_bits()).into()),
                    self.op(Op::Trunc, PartType::I32, &[count]),
                );
                if way.starts_with("psra") {
                    let count = self.same(Op::Select, &[fits, count, (-1).into()]);
                    return Some(self.typed(Op::Vasr, &[x, count]));
                }
                let shifted = self.typed(if way.starts_with("psll") { Op::Vlsl } else { Op::Vlsr }, &[x, count]);
                self.same(Op::Select, &[fits, shifted, 0.into()])
            }
            ("pshuf", "b", &[x, numbers]) => {
                let numbers = self.typed(Op::Vand, &[numbers, 0x8f.into()]);
                self.typed(Op::Vswizzle, &[x, numbers])
            }
            ("pmovmskb", _, &[x]) | ("movmsk", _, &[x]) => {
                let lanes = self.cast(integers(ty.lane_bits()), x);
                self.typed(Op::Vbitmask, &[lanes])
            }
            _ => return None,
        })
    }

    /// A vector of 8 bytes lies in the low half.
    fn neon(&mut self, name: &str, shape: Shape, operands: &[Part]) -> Option<Part> {
        let ty = shape.ty;
        Some(match (name, operands) {
            (_, &[x, y]) if let Some(op) = pairwise(name) => {
                let both = match shape.bytes() {
                    8 => {
                        let halves = self.cast_all(PartType::I64x2, &[x, y]);
                        let joined = self.typed(Op::VzipLow, &halves);
                        [self.cast(ty, joined); 2]
                    }
                    _ => [x, y],
                };
                let sides = [Op::VunzipEven, Op::VunzipOdd].map(|op| self.typed(op, &both));
                self.typed(op, &sides)
            }
            ("abs", &[x]) => self.typed(Op::Vabs, &[x]),
            ("uabd", &[x, y]) => self.distance([Op::Vumin, Op::Vumax], x, y),
            ("sabd", &[x, y]) => self.distance([Op::Vmin, Op::Vmax], x, y),
            ("smull" | "umull", &[x, y]) => {
                let factors =
                    [x, y].map(|it| self.typed(if name == "smull" { Op::VsextLow } else { Op::VzextLow }, &[it]));
                self.typed(Op::Vmul, &factors)
            }
            ("sqxtn" | "sqxtun", &[x]) if ty != PartType::I64x2 => {
                self.typed(if name == "sqxtn" { Op::VnarrowSat } else { Op::VnarrowUsat }, &[x, x])
            }
            ("tbl1", &[x, numbers]) => self.typed(Op::Vswizzle, &[x, numbers]),
            _ => return None,
        })
    }
}
