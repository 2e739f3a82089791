//! `native` stands for the best level that the processor has in full. This program runs itself on qemu's processors.

mod support;

use std::env;

use machlift::Options;
use support::{Outcome, TARGETS, Target, ensure, succeed, trial};

/// Set for the emulated run, to the level that it must find.
const EXPECTED: &str = "MACHLIFT_EXPECTED_CPU";

/// Each level compiles it differently.
const PROGRAM: &str = "export func @f(%p: i64, %x: i64) -> i64 {
    %n = popcount %x; %n = clz %n; %old = atomic.add.i64.relaxed [%p], %n
    return %old
}";

/// qemu's name for a processor, and its level.
fn processors(target: &Target) -> Vec<(String, &'static str)> {
    if target.architecture == "aarch64" {
        return vec![("cortex-a53".into(), "armv8-a"), ("cortex-a76".into(), "armv8.1-a")];
    }
    let without = |level: &'static str| move |feature: &str| (format!("Haswell,-{feature}"), level);
    let baseline = ["popcnt", "ssse3", "sse4.1", "sse4.2"].map(without("x86-64"));
    // The C library does not start with BMI2 alone.
    let second = ["bmi1,-bmi2", "bmi2", "abm", "fma", "avx"].map(without("x86-64-v2"));
    baseline.into_iter().chain(second).chain([("Haswell".into(), "x86-64-v3")]).collect()
}

fn finds(level: &str) -> Outcome {
    let compile = |cpu: &str| machlift::compile(&machlift::parse(PROGRAM)?, &Options::for_host()?.cpu(cpu)?);
    ensure(compile("native")? == compile(level)?, || format!("`native` is not {level}"))
}

fn main() {
    if let Ok(level) = env::var(EXPECTED) {
        return finds(&level).unwrap();
    }
    let hosts = TARGETS.iter().filter(|target| target.is_host());
    let trials = hosts.flat_map(|target| {
        processors(target).into_iter().map(move |(cpu, level)| {
            trial(format!("{}::{cpu}", target.name), vec![target.qemu()], move |_| {
                succeed(target.emulate(&cpu, &env::current_exe()?).env(EXPECTED, level)).map(drop)
            })
        })
    });
    support::run_all(trials.collect())
}
