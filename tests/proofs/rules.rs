//! Reaches a verdict on each rule of a set.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Mutex;
use std::thread;

use isle::proof::{Case, Datum, Listing, Models, RuleInfo, Rules, Sort, Term};

use crate::edges;
use crate::solver::{Answer, Solver};

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Proved,
    /// It is listed for this reason, and holds on edge values.
    Tested(String),
    NoValue(String),
    Failed(String),
}

/// What the cases of one rule have shown, of it and of the helper rules that it calls.
#[derive(Default)]
struct Findings {
    proved: BTreeSet<usize>,
    tested: BTreeSet<usize>,
    fault: Option<String>,
}

fn listing<'a>(models: &'a Models, rule: &RuleInfo) -> Option<&'a Listing> {
    models.listings.get(&rule.name).or(models.listings.get(&rule.term))
}

/// The verdict on each rule that `is_wanted`. A helper rule is judged by the wanted rules that call it.
pub fn verdicts<'a>(
    rules: &'a Rules,
    models: &Models,
    is_wanted: impl Fn(&RuleInfo) -> bool + Sync,
) -> Vec<(&'a RuleInfo, Verdict)> {
    let wanted = || (0..rules.all.len()).filter(|&index| is_wanted(&rules.all[index]));
    let (queue, found) = (Mutex::new(wanted()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(index) = next() {
                    let findings = examine(rules, models, index);
                    found.lock().unwrap().push((index, findings));
                }
            });
        }
    });
    let found = found.into_inner().unwrap();
    let verdict = |index: usize| {
        let fault = found.iter().find(|(root, _)| *root == index).and_then(|(_, findings)| findings.fault.clone());
        let is_proved = found.iter().any(|(_, findings)| findings.proved.contains(&index));
        let is_tested = found.iter().any(|(_, findings)| findings.tested.contains(&index));
        match (fault, listing(models, &rules.all[index])) {
            (Some(fault), _) => Verdict::Failed(fault),
            (_, Some(Listing::NoValue(reason))) => Verdict::NoValue(reason.clone()),
            (_, Some(Listing::Tested(reason))) if is_tested || is_proved => Verdict::Tested(reason.clone()),
            (_, None) if is_proved => Verdict::Proved,
            (_, None) if is_tested => Verdict::Failed("only listed rules call it, and it is not listed".into()),
            _ if models.defines(&format!("{}.wants", rules.all[index].term)) => {
                Verdict::Failed("it can never match".into())
            }
            _ => Verdict::Failed("it can never match, or no proved rule calls it and its term has no contract".into()),
        }
    };
    wanted().map(|index| (&rules.all[index], verdict(index))).collect()
}

fn examine(rules: &Rules, models: &Models, index: usize) -> Findings {
    let (mut findings, listing) = (Findings::default(), listing(models, &rules.all[index]));
    let cases = rules.cases(models, index);
    if cases.is_empty() || matches!(listing, Some(Listing::NoValue(_))) {
        return findings;
    }
    // With a solver of its own, the work that a rule takes does not depend on the rules before it.
    let mut solver = if listing.is_some() { Solver::with_known_memory() } else { Solver::new() };
    for case in cases {
        let outcome = match listing {
            Some(_) if case.fault.is_none() => test(&mut solver, &case, &mut findings.tested),
            _ => prove(&mut solver, &case, &mut findings.proved),
        };
        if let Err(fault) = outcome {
            let trail: Vec<&str> = case.rules.iter().map(|&rule| &*rules.all[rule].name).collect();
            findings.fault.get_or_insert(format!("through {}, {fault}", trail.join(", ")));
            break;
        }
    }
    findings
}

fn notes(case: &Case) -> Vec<Datum> {
    case.notes.iter().map(|(_, datum)| datum.clone()).collect()
}

fn counterexample(case: &Case, values: &[Datum]) -> String {
    described(case.fault.as_deref().unwrap_or("it is wrong"), case, values)
}

fn described(complaint: &str, case: &Case, values: &[Datum]) -> String {
    let mut text = format!("{complaint}:");
    case.notes.iter().zip(values).for_each(|((name, _), value)| _ = write!(text, "\n    {name}: {value}"));
    text
}

/// Equal operands give equal quotients, which z3 sees at once only if it does not know how to divide.
fn refutation(solver: &mut Solver, case: &Case) -> Answer {
    let mut printer = case.printer();
    printer.hides_division = true;
    let is_easy = printer.text(&case.goes_wrong()).contains("divide")
        && matches!(solver.solve(printer, &case.goes_wrong(), &[]), Answer::Impossible);
    if is_easy { Answer::Impossible } else { solver.solve(case.printer(), &case.goes_wrong(), &notes(case)) }
}

/// Adds the rules of the case to `matching` if it holds, and is not vacuous.
fn prove(solver: &mut Solver, case: &Case, matching: &mut BTreeSet<usize>) -> Result<(), String> {
    for part in case.parts() {
        match refutation(solver, &part) {
            Answer::Impossible => {}
            Answer::Possible(values) => return Err(counterexample(case, &values)),
            Answer::Unknown => return Err(described("z3 gives up", case, &notes(case))),
        }
        let is_news = !case.rules.iter().all(|rule| matching.contains(rule));
        if is_news && matches!(solver.solve(part.printer(), &part.arises(), &[]), Answer::Possible(_)) {
            matching.extend(&case.rules);
        }
    }
    Ok(())
}

/// The same, for edge values of its variables alone.
fn test(solver: &mut Solver, case: &Case, matching: &mut BTreeSet<usize>) -> Result<(), String> {
    let outcome = [case.arises().into(), case.goes_wrong().into()].into_iter().chain(notes(case));
    let (outcome, mut printer) = (Datum::record("Tuple", outcome), case.printer());
    outcome.terms().iter().for_each(|term| _ = printer.text(term));
    let variables: Vec<Term> = printer.variables.values().cloned().collect();
    let width = |variable: &Term| if let Sort::Bits(width) = variable.sort() { width } else { 1 };
    let has_floats = printer.text(&case.goes_wrong()).contains("fp.");
    let widened = |words: Vec<u64>| words.into_iter().map(u128::from).collect::<Vec<_>>();
    let edges = |variable: &Term| match width(variable) {
        128 => [(32, false), (64, false), (32, has_floats), (64, has_floats)]
            .into_iter()
            .flat_map(|(width, floats)| edges::vectors(width, floats, 60))
            .collect(),
        width @ (32 | 64) if has_floats => {
            widened([edges::floats(width), edges::integers(width), edges::ties(width)].concat())
        }
        width => widened(edges::integers(width)),
    };
    // A row of vectors tries several lanes.
    let most = if variables.iter().any(|it| width(it) == 128) { 250 } else { 1000 };
    let mut rows = edges::combinations(&variables.iter().map(edges).collect::<Vec<_>>(), most);
    if let ([first, _], false) = (&variables[..], has_floats)
        && width(first) <= 64
    {
        rows.extend(around_last_multiples(width(first)).into_iter().map(widened));
    }
    let literals =
        |row: &Vec<u128>| variables.iter().zip(row).map(|(it, &bits)| Term::bits(width(it), bits as i128)).collect();
    for value in solver.evaluate(printer, &outcome, &variables, &rows.iter().map(literals).collect::<Vec<_>>()) {
        let [arises, goes_wrong, values @ ..] = value.fields_of("Tuple").unwrap() else { unreachable!() };
        if goes_wrong.literal() == Some(1) {
            return Err(counterexample(case, values));
        }
        matching.extend(case.rules.iter().filter(|_| arises.literal() == Some(1)));
    }
    Ok(())
}

/// Pairs of a dividend and a divisor. A reciprocal that is not exact goes wrong first beside the largest multiple.
fn around_last_multiples(width: u32) -> Vec<Vec<u64>> {
    let all_ones = u64::MAX >> (64 - width);
    let divisors = (3..40).chain(edges::integers(width)).filter(|&divisor| divisor != 0);
    let pairs = divisors.flat_map(|divisor| {
        let multiples = [all_ones, all_ones / 2].map(|top| top - top % divisor);
        let near = multiples.into_iter().flat_map(|multiple| [multiple, multiple.wrapping_sub(1)]);
        near.flat_map(move |x| [vec![x, divisor], vec![x.wrapping_neg(), divisor]])
    });
    pairs.collect()
}
