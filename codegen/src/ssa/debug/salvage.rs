//! Salvaging: a variable whose value the code no longer computes is often a simple function of one that it does.

use mach::compiled::Derivation;
use mach::{Op, Type};

use super::{Shown, Source};
use crate::ssa::{Graph, Kind, Node, Value};

/// Through how many nodes a value is followed.
const MAX_STEPS: usize = 8;

impl Graph {
    /// Dead code elimination calls it, when it has counted the uses.
    pub fn salvage_marks(&mut self) {
        let mut marks = std::mem::take(&mut self.debug.marks);
        for mark in &mut marks {
            if let Source::Node(value) = mark.shown.source
                && (self.uses[value] == 0 || self.nodes[value].is_constant())
            {
                mark.shown = self.salvaged(mark.shown, |value| self.uses[value] > 0);
            }
        }
        self.debug.marks = marks;
    }

    /// The same value in terms of a constant, or of a node that `exists`.
    #[inline]
    pub fn salvaged(&self, shown: Shown, exists: impl Fn(Value) -> bool) -> Shown {
        let Shown { source: Source::Node(mut value), mut derivation } = shown else { return shown };
        for _ in 0..MAX_STEPS {
            value = self.resolve(value);
            let node = &self.nodes[value];
            let source = match node.kind {
                Kind::Const(bits) => return Shown::of(Source::Bits(derivation.apply(bits))),
                Kind::Symbol(symbol, offset) => Source::Symbol(symbol, offset),
                Kind::Slot(slot, offset) => Source::Slot(slot, offset),
                Kind::Frame(offset) => Source::Frame(offset),
                Kind::Incoming(offset) => Source::Incoming(offset),
                _ if exists(value) => Source::Node(value),
                Kind::Param(index) => Source::Param(index),
                Kind::LoweredParam(place) => Source::Arrived(place),
                Kind::Pure(op) if let Some(longer) = self.derivation_through(op, node, derivation) => {
                    (value, derivation) = (node.args[0], longer);
                    continue;
                }
                _ => break,
            };
            return Shown { source, derivation };
        }
        Shown::UNKNOWN
    }

    /// What a derivation from a node becomes, as one from its first operand.
    fn derivation_through(&self, op: Op, node: &Node, outer: Derivation) -> Option<Derivation> {
        let constant = || self.constant(self.resolve(node.args[1]));
        // Only the low half of an `i32` counts, and sums and products keep that right. A later step may read more.
        let is_outermost = (outer.shift, outer.bits) == (0, 64);
        let add = |number: i64| {
            let addend = number.checked_mul(outer.factor.into())?.checked_add(outer.addend.into())?;
            Some(Derivation { addend: addend.try_into().ok()?, ..outer }).filter(|_| is_outermost)
        };
        let multiply = |number: i64| {
            let factor = number.checked_mul(outer.factor.into())?.try_into().ok()?;
            Some(Derivation { factor, ..outer }).filter(|_| is_outermost)
        };
        let extend = |bits: u8, is_signed: bool| match outer {
            _ if is_outermost => Some(Derivation { bits, is_signed, ..outer }),
            _ => Some(outer).filter(|_| outer.shift + outer.bits <= bits),
        };
        match op {
            Op::Move | Op::Trunc => Some(outer),
            Op::BitsOfFloat | Op::FloatOfBits => Some(outer).filter(|&it| it == Derivation::SAME),
            Op::Add => add(constant()?),
            Op::Sub => add(constant()?.checked_neg()?),
            Op::Mul => multiply(constant()?),
            Op::Neg => multiply(-1),
            Op::Lsl => multiply(1 << constant().filter(|it| (0..31).contains(it))?),
            Op::Sext8 => extend(8, true),
            Op::Sext16 => extend(16, true),
            Op::Sext => extend(32, true),
            Op::Zext => extend(32, false),
            Op::And => {
                let mask = constant().filter(|&it| it > 0 && it & it.wrapping_add(1) == 0)?;
                extend(mask.count_ones() as u8, false)
            }
            Op::Lsr if node.ty == Type::I64 && outer.shift == 0 => {
                Some(Derivation { shift: constant().filter(|it| (0..64).contains(it))? as u8, ..outer })
            }
            _ => None,
        }
    }
}
