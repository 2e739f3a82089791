//! Proves the rules with z3, and checks the models that the proofs rest on. `docs/trust.md` says what that shows.
//!
//! With `RULES=name,name` in the environment, it proves just those rules.

mod arm64;
mod calls;
mod edges;
mod helpers;
mod instructions;
mod ops;
mod planted;
mod rules;
mod solver;
#[path = "../support/mod.rs"]
mod support;
mod x86_64;

use std::fmt::Write;
use std::{env, fs};

use codegen::probe::{RULE_SETS, RuleSet};
use isle::Source;
use isle::proof::{Models, Rules};
use rules::Verdict;
use support::{Outcome, TARGETS, ensure, trial};

/// How to run the instructions of each target.
const RUNNERS: &[instructions::Runner] = &[arm64::RUNNER, x86_64::RUNNER];

fn main() {
    let z3 = || vec!["z3".to_string()];
    let mut trials = vec![trial("ops", z3(), |_| ops::check(&models_of(&RULE_SETS[0])?, mach::Op::ALL))];
    for set in RULE_SETS {
        trials.push(trial(format!("{}::rules", set.name), z3(), move |_| prove(set)));
        trials.push(trial(format!("{}::helpers", set.name), z3(), move |_| helpers::check(set, &models_of(set)?)));
    }
    for target in TARGETS {
        let check = move |folder: &_| instructions::check(target, &models_of(set_named(target.name))?, "", folder);
        trials.push(trial(format!("{}::instructions", target.name), [z3(), target.tools()].concat(), check));
    }
    trials
        .extend(planted::FAULTS.iter().map(|fault| trial(format!("planted::{}", fault.name), z3(), |_| fault.check())));
    trials.extend(planted::wrong_models());
    support::run_all(trials)
}

fn set_named(name: &str) -> &'static RuleSet {
    RULE_SETS.iter().find(|set| set.name == name).expect("a set of rules")
}

fn sources_of(set: &RuleSet) -> Vec<Source> {
    set.sources.iter().map(|&(path, text)| (path.into(), text.into())).collect()
}

/// Those of the ops, of a target's instructions, and beside each file of rules those of its terms.
fn model_files(set: &RuleSet) -> Outcome<Vec<Source>> {
    let beside = set.sources.iter().filter_map(|(path, _)| Some(format!("{}.model", path.strip_suffix(".isle")?)));
    let tables = [
        "codegen/src/ssa/ops.model".into(),
        "codegen/src/ssa/vectors.model".into(),
        format!("codegen/src/{}/instructions.model", set.name.replace('-', "_")),
    ];
    let paths = tables.into_iter().chain(beside).filter(|path| support::root().join(path).exists());
    let read = |path: String| fs::read_to_string(support::root().join(&path)).map(|text| (path, text));
    Ok(paths.map(read).collect::<Result<_, _>>()?)
}

fn models_of(set: &RuleSet) -> Outcome<Models> {
    Ok(Models::parse(&model_files(set)?)?)
}

fn prove(set: &RuleSet) -> Outcome {
    let (rules, models) = (Rules::parse(sources_of(set))?, models_of(set)?);
    let only = env::var("RULES").ok();
    let verdicts = rules::verdicts(&rules, &models, |rule| {
        only.as_ref().is_none_or(|names| names.split(',').any(|name| name == rule.name))
    });
    let (mut report, mut faults, mut proved, mut tested) = (String::new(), String::new(), 0, 0);
    for (rule, verdict) in &verdicts {
        match verdict {
            Verdict::Proved => proved += 1,
            Verdict::Tested(reason) => {
                tested += 1;
                writeln!(report, "  {} is tested, not proved: {reason}", rule.name)?;
            }
            Verdict::NoValue(reason) => writeln!(report, "  {} has nothing to prove: {reason}", rule.name)?,
            Verdict::Failed(fault) => writeln!(faults, "{}: rule {}: {fault}", rule.place, rule.name)?,
        }
    }
    for name in models.listings.keys().filter(|&name| !rules.all.iter().any(|it| it.name == *name || it.term == *name))
    {
        writeln!(faults, "{name} is listed, and there is no such rule")?;
    }
    print!("\n{}: {proved} rules proved, {tested} listed\n{report}", set.name);
    ensure(faults.is_empty(), || faults)
}
