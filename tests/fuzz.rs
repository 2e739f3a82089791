//! A seeded run of each fuzz target, the programs in `tests/fuzz`, and tests of the fuzzer itself.
//! `MACHLIFT_FUZZ_SEEDS=FIRST..END` runs other seeds than the usual ones.

#[path = "../fuzz/src/lib.rs"]
#[allow(dead_code, reason = "a part is for libFuzzer alone")]
mod fuzz;
#[path = "support/fuzz_host.rs"]
mod fuzz_host;
mod support;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::{env, fs};

use codegen::Optimisation;
use codegen::probe::rules_fired_by;
use fuzz::blame::{blame, without};
use fuzz::checks::{Verdict, agrees_with_interpreter, allocates_soundly, survives_text};
use fuzz::choices::Choices;
use fuzz::generate::generate;
use fuzz::mutate::mutate;
use fuzz::reduce::reduce;
use fuzz::runner::{Mode, Request, Runner, tools};
use fuzz::target::{TARGETS, Target};
use mach::Op;
use support::{Outcome, ensure, files, same, trial};

type OnTarget = fn(&'static Target) -> Outcome;

fn main() {
    fuzz_host::serve_if_asked();
    let mut trials = vec![
        trial("allocator", vec![], |_| allocator()),
        trial("text", vec![], |_| text()),
        trial("threads_change_nothing", vec![], |_| threads_change_nothing()),
        trial("generator_has_every_op", vec![], |_| generator_has_every_op()),
        trial("reducer_keeps_only_the_cause", vec![], |_| reducer_keeps_only_the_cause()),
    ];
    for target in TARGETS {
        let tests: [(&str, OnTarget); _] = [
            ("differential", |target| differential(target, "differential", false)),
            ("managed", |target| differential(target, "managed", true)),
            ("kept_programs", kept_programs),
            ("branches_at_their_limits", branches_at_their_limits),
            ("runner_moves_blocks", runner_moves_blocks),
            ("each_optimisation_can_be_off", each_optimisation_can_be_off),
            ("the_guilty_optimisation_is_named", the_guilty_optimisation_is_named),
        ];
        let (compiler, emulator) = tools(target);
        let tools: Vec<String> = [compiler].into_iter().chain(emulator).collect();
        for (name, test) in tests.into_iter().take(if target.is_variant() { 2 } else { usize::MAX }) {
            trials.push(trial(format!("{}::{name}", target.name), tools.clone(), move |_| test(target)));
        }
    }
    if let Some(target) = TARGETS.iter().find(|target| tools(target).1.is_none()) {
        trials.push(trial(format!("{}::jit", target.name), vec![tools(target).0], move |_| in_jit(target)));
    }
    support::run_all(trials)
}

/// One JIT takes each program, and frees it again.
fn in_jit(target: &'static Target) -> Outcome {
    let host = || {
        let mut command = support::own(env::current_exe().expect("the tests are in a file"));
        command.arg(fuzz_host::FLAG);
        command
    };
    let mut runner = Runner::build_for(target, Some(host))?;
    let program = |seed: &[u8]| generate(&[&seed[..7], &[99]].concat(), seed[0].is_multiple_of(2));
    campaign(&format!("jit-{}", target.name), 400, 95, program, |text| agrees_with_interpreter(text, &mut runner))
}

fn differential(target: &'static Target, name: &str, managed: bool) -> Outcome {
    let (mut runner, name) = (Runner::build(target)?, format!("{name}-{}", target.name));
    // Each target gets programs of its own, since most of the compiler is the same for all.
    let own = TARGETS.iter().position(|it| it.name == target.name).expect("it is listed") as u8;
    let program = |seed: &[u8]| generate(&[&seed[..7], &[own]].concat(), managed);
    let count = if target.is_variant() { 300 } else { 1500 };
    campaign(&name, count, 95, program, |text| agrees_with_interpreter(text, &mut runner))
}

/// Blaming an optimisation means something only if the code is right without it.
fn each_optimisation_can_be_off(target: &'static Target) -> Outcome {
    let mut runner = Runner::build(target)?;
    for (own, &optimisation) in (100..).zip(Optimisation::ALL) {
        let program = |seed: &[u8]| generate(&[&seed[..7], &[own]].concat(), seed[0].is_multiple_of(2));
        let check = |text: &str| without(optimisation, || agrees_with_interpreter(text, &mut runner));
        campaign(&format!("without-{optimisation:?}-{}", target.name), 20, 75, program, check)?;
    }
    Ok(())
}

/// The compiler is told that the word is immutable and the interpreter is not, so reusing the first load shows.
fn the_guilty_optimisation_is_named(target: &'static Target) -> Outcome {
    let text = "data @word { i64 1 }
        export func @run() -> i64 {
            %old = load.i64.immutable [@word] // interpreted as: %old = load.i64 [@word]
            store.i64 [@word], 5
            %new = load.i64.immutable [@word] // interpreted as: %new = load.i64 [@word]
            %sum = add %old, %new
            return %sum
        }";
    let mut runner = Runner::build(target)?;
    same(blame(|| agrees_with_interpreter(text, &mut runner)).as_str(), "it passes without: load_elimination")
}

fn allocator() -> Outcome {
    // Reversed, the seeds give other programs than those that are run.
    let program = |seed: &[u8]| generate(&seed.iter().rev().copied().collect::<Vec<_>>(), !seed[0].is_multiple_of(3));
    campaign("allocator", 1000, 100, program, allocates_soundly)
}

fn text() -> Outcome {
    let paths = ["tests/mach", "tests/interpret"].into_iter().flat_map(|folder| files(folder, "mach"));
    let samples = paths.map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let damaged = |seed: &[u8]| {
        let mut choices = Choices::new(seed);
        let text = if choices.one_in(2) { choices.pick(&samples) } else { generate(seed, choices.one_in(2)) };
        if choices.one_in(20) { text } else { mutate(&text, &mut choices) }
    };
    campaign("text", 5000, 5, damaged, survives_text)
}

fn seeds(count: u64) -> Outcome<Range<u64>> {
    let Ok(range) = env::var("MACHLIFT_FUZZ_SEEDS") else { return Ok(0..count) };
    let (first, end) = range.split_once("..").ok_or("MACHLIFT_FUZZ_SEEDS is FIRST..END")?;
    Ok(first.parse()?..end.parse()?)
}

/// Checks the program of each seed. So that the run means something, `percent` of them must not be discarded.
fn campaign(
    name: &str,
    count: u64,
    percent: usize,
    program: impl Fn(&[u8]) -> String,
    mut check: impl FnMut(&str) -> Verdict,
) -> Outcome {
    let (mut passed, mut discarded) = (0, BTreeMap::<String, Vec<u64>>::new());
    for seed in seeds(count)? {
        let text = program(&seed.to_le_bytes());
        match check(&text) {
            Verdict::Passed => passed += 1,
            Verdict::Discarded(reason) => discarded.entry(reason).or_default().push(seed),
            failure => {
                let kind = failure.to_string();
                eprintln!("{name}: seed {seed} fails ({}), reducing it", kind.lines().next().unwrap_or_default());
                let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{seed}.mach"));
                fs::write(&path, reduce(&text, &mut check).unwrap_or(text))?;
                return Err(format!("seed {seed}: {failure}\nreduced to {}", path.display()).into());
            }
        }
    }
    let total = seeds(count)?.count();
    ensure(100 * passed >= percent * total, || {
        let reasons: String = discarded.iter().map(|(reason, seeds)| format!("\n{reason}: seeds {seeds:?}")).collect();
        format!("only {passed} of {total} programs were checked in full{reasons}")
    })
}

fn kept_programs(target: &'static Target) -> Outcome {
    let (mut runner, paths) = (Runner::build(target)?, files("tests/fuzz", "mach"));
    ensure(!paths.is_empty(), || "there are none".into())?;
    for path in paths {
        let text = fs::read_to_string(&path)?;
        let mut verdicts = vec![survives_text(&text)];
        verdicts.extend(text.contains("func @run()").then(|| agrees_with_interpreter(&text, &mut runner)));
        for verdict in verdicts {
            ensure(matches!(verdict, Verdict::Passed), || format!("{}: {verdict}", path.display()))?;
        }
    }
    Ok(())
}

/// Every distance near the reach of a short branch: 128 bytes on x86-64, and 8,192 instructions on arm64.
fn branches_at_their_limits(target: &'static Target) -> Outcome {
    let mut runner = Runner::build(target)?;
    // On x86-64 the two lines differ in size by one byte.
    let mixes = (20..48).flat_map(|count| (0..4).map(move |longer| (count, longer)));
    for (count, longer) in mixes.chain((8182..8196).map(|count| (count, 0))) {
        let filler = "%x = add %x, %one\n".repeat(count) + &"%x = rotr %x, 3\n".repeat(longer);
        let text = format!(
            "export func @run() -> i64 {{
                %one = opaque 1; %x = opaque 0; %round = opaque 0
                label again
                if odd %round {{ {filler} }}
                %round = add %round, 1
                %done = and %round, 4
                if false %done {{ jump again }}
                return %x
            }}"
        );
        let verdict = agrees_with_interpreter(&text, &mut runner);
        ensure(matches!(verdict, Verdict::Passed), || format!("over {count} and {longer} lines: {verdict}"))?;
    }
    Ok(())
}

/// Each thread keeps its buffers from one function to the next, so anything that is left in them shows here.
fn threads_change_nothing() -> Outcome {
    let programs = (0u64..).map(|seed| generate(&seed.to_le_bytes(), seed.is_multiple_of(2)));
    let large = programs.filter(|text| text.lines().count() > 5000);
    for (text, target) in large.zip(TARGETS.iter().take(3).cycle()).take(9) {
        let (module, options) = (mach::parse(&text)?, target.options().debug(true));
        let compile = |threads| rules_fired_by(|| machlift::compile(&module, &options.clone().threads(threads)));
        let (alone, fired) = compile(1);
        ensure(alone.is_ok() && !fired.is_empty(), || "it is not compiled on the calling thread".into())?;
        for threads in [2, 3, 8] {
            // Where threads are started they do all the work, and no rule fires on this one.
            let (shared, fired) = compile(threads);
            ensure(fired.is_empty(), || "the module is too small for threads".into())?;
            ensure(shared.ok().as_ref() == alone.as_ref().ok(), || format!("{threads} threads give another object"))?;
        }
    }
    Ok(())
}

fn generator_has_every_op() -> Outcome {
    let mut seen = Vec::new();
    for seed in 0..5000u64 {
        if seen.len() == Op::ALL.len() {
            break;
        }
        for function in mach::parse(&generate(&seed.to_le_bytes(), seed.is_multiple_of(2)))?.functions() {
            for instruction in &function.as_written().body {
                seen.extend((!seen.contains(&instruction.op)).then_some(instruction.op));
            }
        }
    }
    same(Op::ALL.iter().filter(|op| !seen.contains(op)).collect(), Vec::new())
}

fn reducer_keeps_only_the_cause() -> Outcome {
    let check = |text: &str| match mach::parse(text).and_then(|module| mach::verify(&module)) {
        Ok(()) if text.contains("popcount") => Verdict::Failed { kind: "it counts".into(), detail: String::new() },
        _ => Verdict::Passed,
    };
    let mut programs = (0u64..).map(|seed| generate(&seed.to_le_bytes(), false));
    let large = programs.find(|text| text.contains("popcount") && text.lines().count() > 400).expect("they never end");
    let small = reduce(&large, check).ok_or("it does not fail")?;
    let is_reduced = small.starts_with("// it counts\n") && small.lines().count() < 10;
    ensure(is_reduced && matches!(check(&small), Verdict::Failed { .. }), || small)
}

/// A pointer that is hidden from the collector goes stale at a poll: the interpreter says so, and the runner shows it.
fn runner_moves_blocks(target: &'static Target) -> Outcome {
    let text = "runtime { heap_limit 0; header 8; collect @collect; safepoints ocaml @safepoints }
        export managed func @run() -> i64 {
            %block = alloc 16; store.i64.init [%block - 8], 16; store.i64.init [%block], 7
            %hidden: i64 = opaque %block
            poll
            %old = load.u8 [%hidden]; %new = load.u8 [%block]; %both = mul %old, %new
            return %both
        }";
    let (mut runner, object) = (Runner::build(target)?, machlift::compile(&mach::parse(text)?, &target.options())?);
    let request = |mode| Request { mode, memory_bytes: 0 };
    same(runner.run(&object, request(Mode::SeldomCollecting))?, format!("result {} memory", 7 * 7))?;
    same(runner.run(&object, request(Mode::AlwaysCollecting))?, format!("result {} memory", 0xde * 7))?;
    let verdict = agrees_with_interpreter(text, &mut runner).to_string();
    ensure(verdict.contains("across a safepoint"), || verdict)
}
