//! Algebraic simplification, or peephole optimisation: the Rust side of the rules in `rewrite.isle`.

use mach::{Op, Type};

use super::division::{self, Magic};
use crate::ssa::{Builder, Graph, Kind, Node, Value};

matcher!("rewrite.rs");

/// A simpler value with the same bits as a pure node.
#[inline]
pub(super) fn simplify(builder: &mut impl Builder, value: Value) -> Option<Value> {
    let Node { kind, ty, args, epoch, origin, .. } = builder.graph().nodes[value];
    if kind == Kind::Pure(Op::Move) {
        // The rules see no difference between `i64`, `val` and `addr`, which is all that a `move` changes.
        return match builder.graph().definition(args[0], epoch) {
            Some((Op::Move, [source, ..])) => Some(source),
            _ => (builder.graph().nodes[args[0]].ty == ty).then_some(args[0]),
        };
    }
    matcher::constructor_simplify(&mut Rewriter { builder, ty: ty.plain(), epoch, origin }, ty.plain(), value)
}

/// The context of the rules.
pub(super) struct Rewriter<'a, B> {
    pub builder: &'a mut B,
    /// These three are of the node that is being rewritten.
    pub ty: Type,
    pub epoch: u32,
    pub origin: u32,
}

impl<B: Builder> Rewriter<'_, B> {
    #[inline]
    fn graph(&mut self) -> &Graph {
        self.builder.graph()
    }

    #[inline]
    fn definition(&mut self, value: Value) -> Option<(Op, [Value; 3])> {
        self.builder.graph().definition(value, self.epoch)
    }
}

impl<B: Builder> matcher::Context for Rewriter<'_, B> {
    pattern_methods!();

    fn fired(&mut self, rule: u16) {
        crate::matchers::fired("rewrite", matcher::RULES, rule, self.builder.graph().instruction_at(self.origin))
    }

    fn build(&mut self, op: &Op, x: Value, y: Value, z: Value) -> Value {
        let nodes = &self.builder.graph().nodes;
        let ty = op.result_for(|index| nodes[[x, y, z][index]].ty.plain(), self.ty);
        self.builder.build(*op, ty, [x, y, z])
    }

    fn no_value(&mut self) -> Value {
        Value::NONE
    }

    fn constant(&mut self, ty: Type, bits: i64) -> Value {
        self.builder.graph().number(ty, ty.normalise(bits))
    }

    fn signed_magic(&mut self, ty: Type, divisor: i64) -> Option<Magic> {
        division::signed(ty.bits(), divisor)
    }

    fn unsigned_magic(&mut self, ty: Type, divisor: i64) -> Option<Magic> {
        division::unsigned(ty.bits(), divisor)
    }
}
