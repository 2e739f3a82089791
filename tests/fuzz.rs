//! A seeded run of each fuzz target. `MACHLIFT_FUZZ_SEEDS=FIRST..END` runs other seeds than the usual ones.

#[path = "../fuzz/src/lib.rs"]
#[allow(dead_code, reason = "a part is for libFuzzer alone")]
mod fuzz;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;

use fuzz::checks::{self, Verdict};
use fuzz::choices::Choices;
use fuzz::generate::generate;
use fuzz::mutate::mutate;
use fuzz::reduce::reduce;
use fuzz::runner::Runner;
use fuzz::target::TARGETS;
use libtest_mimic::{Arguments, Failed, Trial};

fn main() -> ExitCode {
    let mut trials = vec![Trial::test("allocator", allocator), Trial::test("text", text)];
    for target in TARGETS {
        let missing = Runner::missing_tool(target).filter(|_| !std::env::var("CI").is_ok_and(|ci| ci == "true"));
        for (name, managed) in [("differential", false), ("managed", true)] {
            let name = format!("{name}::{}", target.architecture);
            missing.iter().for_each(|tool| eprintln!("skipping {name}: it needs {tool}"));
            let trial = Trial::test(name.clone(), move || {
                let mut runner = Runner::build(target)?;
                let check = |text: &str| checks::agrees_with_interpreter(text, &mut runner);
                campaign(&name, 1500, 80, |seed| generate(seed, managed), check)
            });
            trials.push(trial.with_ignored_flag(missing.is_some()));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn allocator() -> Result<(), Failed> {
    // The seeds differ from those of the programs that are run.
    let program = |seed: &[u8]| generate(&[seed, &[0]].concat(), !seed[0].is_multiple_of(3));
    campaign("allocator", 1500, 100, program, checks::allocates_soundly)
}

fn text() -> Result<(), Failed> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mach");
    let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|it| it == "mach"));
    paths.sort();
    let samples = paths.iter().map(std::fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let damaged = |seed: &[u8]| {
        let mut choices = Choices::new(seed);
        let text = if choices.one_in(2) { choices.pick(&samples) } else { generate(seed, choices.one_in(2)) };
        if choices.one_in(20) { text } else { mutate(&text, &mut choices) }
    };
    campaign("text", 4000, 5, damaged, checks::survives_text)
}

fn seeds(count: u64) -> Result<Range<u64>, Failed> {
    let Ok(range) = std::env::var("MACHLIFT_FUZZ_SEEDS") else { return Ok(0..count) };
    let (first, end) = range.split_once("..").ok_or("MACHLIFT_FUZZ_SEEDS is FIRST..END")?;
    Ok(first.parse()?..end.parse()?)
}

/// Checks the program of each seed. So that the run means something, `percent` of them must not be discarded.
fn campaign(
    name: &str,
    count: u64,
    percent: u64,
    program: impl Fn(&[u8]) -> String,
    mut check: impl FnMut(&str) -> Verdict,
) -> Result<(), Failed> {
    let (mut passed, mut discarded) = (0, BTreeMap::<String, Vec<u64>>::new());
    for seed in seeds(count)? {
        let text = program(&seed.to_le_bytes());
        match check(&text) {
            Verdict::Passed => passed += 1,
            Verdict::Discarded(reason) => discarded.entry(reason).or_default().push(seed),
            failure => {
                let path =
                    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{seed}.mach", name.replace("::", "-")));
                std::fs::write(&path, reduce(&text, &mut check).unwrap_or(text))?;
                return Err(format!("seed {seed}: {failure}\nreduced to {}", path.display()).into());
            }
        }
    }
    let total = seeds(count)?.count() as u64;
    if 100 * passed < percent * total {
        let reasons: String = discarded.iter().map(|(reason, seeds)| format!("\n{reason}: seeds {seeds:?}")).collect();
        return Err(format!("only {passed} of {total} programs were checked{reasons}").into());
    }
    eprintln!("{name}: {passed} of {total} programs were checked in full");
    Ok(())
}
