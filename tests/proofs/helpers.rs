//! Checks the models of Rust helpers against the helpers.

use std::collections::BTreeSet;

use codegen::probe::{RULE_SETS, RuleSet};
use isle::proof::{Datum, Models, Rules, State, parse_debug};

use crate::calls;
use crate::solver::Solver;
use crate::support::Outcome;

/// These read the graph or the target, or make registers, and compute nothing that could be compared.
const STRUCTURAL: &[&str] = &[
    "has_type",
    "no_value",
    "reg",
    "constant",
    "single",
    "only_address",
    "symbol_plus",
    "zero_reg",
    "page",
    "in_frame",
    "frame_reg",
    "sunk",
    "whole_load",
    "upper_clear",
    "at_level",
    "vector_constant",
    "packed",
    "packed_shift",
];

pub fn check(set: &RuleSet, models: &Models) -> Outcome {
    let (made, mut solver, mut faults) = ((set.helper_calls)(), Solver::new(), Vec::new());
    let parse = |text: &str| calls::with_registers(&parse_debug(text), 0, &[1, 2]);
    let inputs: Vec<Datum> = made.iter().map(|it| parse(&it.call)).collect();
    let results: Vec<Datum> = made.iter().map(|it| parse(&it.result)).collect();
    let found = calls::evaluate(&mut solver, &inputs, |call| calls::perform(models, call, &mut State::default()));
    let expected = calls::evaluate(&mut solver, &results, |result| calls::from_rust(models, result));
    for ((made, found), expected) in made.iter().zip(found).zip(expected) {
        let found = match found? {
            Datum::Number(number) => Datum::word(number),
            found => found,
        };
        if found != expected? {
            faults.push(format!("{} is {found} in the model, and {} in Rust", made.call, made.result));
        }
    }

    // The helpers of patterns are the same in every set, and are called with those of the first.
    let helpers = made.into_iter().chain((RULE_SETS[0].helper_calls)()).map(|it| it.call);
    let all = helpers.chain((set.instructions)().into_iter().map(|it| it.call));
    let checked: BTreeSet<String> = all.map(|call| calls::name_of(&call).into()).collect();
    for term in Rules::parse(crate::sources_of(set))?.external_terms() {
        if models.defines(term) && !checked.contains(term) && !STRUCTURAL.contains(&term) {
            faults.push(format!("nothing checks the model of `{term}`: add it to `probe.rs`, beside its rules"));
        }
    }
    calls::verdict(faults)
}
