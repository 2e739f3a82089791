//! Reports the named rules that no file in `tests/mach` fires, and fails if there are any.

#[allow(dead_code, reason = "the cases are only compiled here")]
#[path = "support/case.rs"]
mod case;
mod support;

use codegen::probe::{RULE_SETS, RuleSet, rules_fired_by};
use support::{Outcome, TARGETS, VARIANTS, ensure, files, trial};

fn main() {
    support::run_all(RULE_SETS.iter().map(|set| trial(set.name, vec![], |_| check(set))).collect())
}

/// Only programs count, since they are run and their results checked.
fn check(set: &RuleSet) -> Outcome {
    let mut unfired = set.rules.to_vec();
    for case in files("tests/mach", "mach").iter().map(|path| case::Case::read(path)).filter(case::Case::is_program) {
        for (target, optimise) in TARGETS.iter().chain(VARIANTS).flat_map(|target| [(target, true), (target, false)]) {
            let mut compiled = Ok(Vec::new());
            let fired = rules_fired_by(|| compiled = case.compile(&target.options().optimise(optimise)));
            compiled?;
            unfired.retain(|rule| !fired.contains(&(set.name, rule)));
        }
    }
    ensure(unfired.is_empty(), || {
        format!("no test fires {} of {} rules: {}", unfired.len(), set.rules.len(), unfired.join(" "))
    })
}
