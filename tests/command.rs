//! The command line.

mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use support::{Outcome, Target, ensure, output, same, succeed, text, trial};

const TARGET: &Target = &support::ARM64;
const GCD: &str = include_str!("../examples/gcd.mach");

fn main() {
    let tests: [(&str, support::Test); 6] = [
        ("dumps", dumps),
        ("explain", explain),
        ("statuses", statuses),
        ("whole_or_not_at_all", whole_or_not_at_all),
        ("streams", streams),
        ("saved_differently", saved_differently),
    ];
    let mut trials = Vec::from(tests.map(|(name, test)| trial(name, vec![], test)));
    trials.push(trial("run", TARGET.tools(), run));
    support::run_all(trials)
}

/// A command, in a folder that holds `gcd.mach`.
fn machlift(folder: &Path, command: &str) -> Command {
    fs::write(folder.join("gcd.mach"), GCD).unwrap();
    let mut machlift = support::machlift();
    machlift.current_dir(folder).args([command, "--target", TARGET.triple]);
    machlift
}

fn has(printed: &str, part: &str) -> Outcome {
    ensure(printed.contains(part), || format!("`{part}` is not in:\n{printed}"))
}

fn dumps(folder: &Path) -> Outcome {
    for (stage, part) in [
        ("mach", "%r: i64 = mod %a, %b"),
        ("ssa", "// %r"),
        ("select", "binary(Sdiv, X)"),
        ("allocate", "x0 <- constant (1071)"),
        ("emit", "    bl printf"),
        ("homes", "%b from 0x0 to "),
    ] {
        has(&succeed(machlift(folder, "compile").args(["gcd.mach", "--dump", stage]))?, part)?;
    }
    let timings = text(&output(machlift(folder, "compile").args(["gcd.mach", "--timings", "-O0", "-j2"]))?.stderr);
    ["parse", "ssa", "select", "allocate", "emit", "total"]
        .iter()
        .try_for_each(|stage| has(&timings, &format!(" {stage}\n")))
}

fn explain(folder: &Path) -> Outcome {
    let printed = succeed(machlift(folder, "compile").args(["gcd.mach", "--explain"]))?;
    let line = printed.lines().find(|line| line.contains("sdiv")).ok_or("no division")?;
    let source_line = GCD.lines().position(|line| line.contains("= mod")).unwrap() + 1;
    has(&line.split_whitespace().collect::<Vec<_>>().join(" "), &format!(" mod gcd.mach:{source_line} %r = mod %a, %b"))
}

fn statuses(folder: &Path) -> Outcome {
    fs::write(folder.join("latin1.mach"), b"// caf\xe9\n")?;
    fs::write(folder.join("bad.mach"), "func @f() -> i64 {}")?;
    for (command, args, status, part) in [
        ("check", &["gcd.mach"][..], 0, ""),
        ("check", &["bad.mach"], 1, "bad.mach:1:19"),
        ("check", &["latin1.mach"], 1, "not UTF-8"),
        ("compile", &["absent.mach"], 1, "cannot read absent.mach"),
        ("compile", &["gcd.mach", "-o", "absent/gcd.o"], 1, "cannot write absent/gcd.o"),
        ("compile", &["gcd.mach", "-o", "./gcd.mach"], 2, "overwrite the input"),
        ("compile", &["gcd.mach", "--dump", "nothing"], 2, "possible values"),
    ] {
        let done = output(machlift(folder, command).args(args))?;
        has(&text(&done.stderr), part).and(same(done.status.code(), Some(status)))?;
    }
    let done =
        output(support::machlift().current_dir(folder).args(["compile", "gcd.mach", "--target", "riscv64-linux-gnu"]))?;
    has(&text(&done.stderr), "no back end for riscv64").and(same(done.status.code(), Some(2)))
}

fn whole_or_not_at_all(folder: &Path) -> Outcome {
    fs::write(folder.join("bad.mach"), format!("{GCD}func @f() -> i64 {{}}"))?;
    fs::write(folder.join("bad.o"), "earlier")?;
    same(output(machlift(folder, "compile").arg("bad.mach"))?.status.code(), Some(1))?;
    same((fs::read_to_string(folder.join("bad.o"))?.as_str(), fs::read_dir(folder)?.count()), ("earlier", 3))
}

fn streams(folder: &Path) -> Outcome {
    succeed(machlift(folder, "compile").arg("gcd.mach"))?;
    let piped =
        output(machlift(folder, "compile").args(["-", "-o", "-"]).stdin(fs::File::open(folder.join("gcd.mach"))?))?;
    ensure(piped.stdout == fs::read(folder.join("gcd.o"))?, || "the piped object differs".into())
}

fn saved_differently(folder: &Path) -> Outcome {
    fs::write(
        folder.join("other.mach"),
        format!("\u{feff}{}", GCD.trim_end().replace('\n', "\r\n").replace("    ", "\t")),
    )?;
    ["gcd.mach", "other.mach"].iter().try_for_each(|file| succeed(machlift(folder, "compile").arg(file)).map(drop))?;
    ensure(fs::read(folder.join("other.o"))? == fs::read(folder.join("gcd.o"))?, || "the objects differ".into())
}

fn run(folder: &Path) -> Outcome {
    same(succeed(machlift(folder, "run").arg("gcd.mach"))?.as_str(), "gcd(1071, 462) = 21\n")?;
    fs::write(folder.join("twice.mach"), "export func @twice(%x: i32) -> i32 { %x = add %x, %x; return %x }")?;
    fs::write(
        folder.join("main.c"),
        "int twice(int);\nint main(int count, char **args) { return twice(count) + *args[2]; }",
    )?;
    same(output(machlift(folder, "run").args(["twice.mach", "main.c", "--", "-a", "0"]))?.status.code(), Some(54))
}
