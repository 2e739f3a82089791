//! The rewrites and their helpers, for the tests.

use mach::{Group, Op, Type};

use super::rewrite::Rewriter;
use super::rewrite::matcher::{self, Context};
use crate::samples::{COUNTS, HelperCall, INTEGERS, RuleSet, TYPES, VECTORS, numbers};
use crate::ssa::{Builder, Graph, Value};

pub(crate) const RULE_SET: RuleSet = RuleSet {
    name: "rewrite",
    sources: include!(concat!(env!("OUT_DIR"), "/sources_of_rewrite.rs")),
    rules: matcher::RULES,
    helper_calls,
    instructions: Vec::new,
};

impl Builder for Graph {
    fn graph(&mut self) -> &mut Graph {
        self
    }

    fn build(&mut self, _: Op, _: Type, _: [Value; 3]) -> Value {
        unreachable!("the helpers that are sampled build nothing")
    }
}

fn helper_calls() -> Vec<HelperCall> {
    let mut rewriter = Rewriter { builder: &mut Graph::default(), ty: Type::I64, epoch: 0, origin: 0 };
    let comparisons = || Op::ALL.iter().filter(|op| op.negated_and_swapped().is_some());
    let binary = Op::ALL.iter().filter(|op| op.is_pure() && op.operands() == [Group::Int; 2]);
    let constants = |ty: Type| numbers().into_iter().filter(move |&number| ty.normalise(number) == number);
    helper_calls! { rewriter:
        int_comparison(op in Op::ALL);
        float_comparison(op in Op::ALL);
        negated(op in comparisons());
        swapped(op in comparisons());
        fold(op in binary, ty in INTEGERS, a in [-1 << 31, -1, 0, 1, 77], b in [-1, 0, 1, 33, 77]);
        bits(ty in TYPES);
        vector(ty in TYPES.into_iter().chain(VECTORS));
        integers(ty in TYPES.into_iter().chain(VECTORS));
        lane_width(ty in VECTORS);
        count(ty in TYPES, count in COUNTS);
        log2(ty in TYPES, number in numbers());
        signed_magic(ty in INTEGERS, divisor in constants(ty));
        unsigned_magic(ty in INTEGERS, divisor in constants(ty));
    }
}
