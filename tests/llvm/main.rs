//! The LLVM front end and `machlift cc`. gcc, or LLVM's own back end, says what each program must print.

mod driver;
#[path = "../../fuzz/src/lib.rs"]
#[allow(dead_code, reason = "only the part for damaged text is used")]
mod fuzz;
#[path = "../../fuzz/src/llvm.rs"]
mod llvm_text;
mod operations;
#[path = "../support/mod.rs"]
mod support;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use fuzz::checks::{self, Verdict};
use fuzz::choices::Choices;
use libtest_mimic::Trial;
use support::{Outcome, TARGETS, Target, ensure, files, machlift, output, root, same, stem, succeed, text, trial};

const CLANG: &str = "clang-19";

/// Each way from C to an object: `machlift cc` at either level, and IR that LLVM has optimised.
#[derive(Clone, Copy, Debug)]
enum Way {
    Plain,
    Optimised,
    FromOptimisedIr,
}

const WAYS: [Way; 3] = [Way::Plain, Way::Optimised, Way::FromOptimisedIr];

fn main() {
    let tools = |target: &Target| [target.tools(), vec![CLANG.into()]].concat();
    let mut trials = vec![trial("damaged_text", vec![CLANG.into()], damaged_text)];
    trials.extend(include_str!("errors.txt").split("\n\n").enumerate().map(error));
    trials.extend(driver::trials());
    trials.push(trial("hints", vec![], |_| hints()));
    for level in ["0", "3"] {
        trials.push(trial(format!("rust::opt_level_{level}"), vec!["rustc".into()], move |it| rust(it, level)));
    }
    for target in TARGETS {
        let name = |test: &str| format!("{}::{test}", target.name);
        for path in programs() {
            let for_apple = path.clone();
            trials.push(trial(name(&format!("{}::apple", stem(&path))), tools(target), move |it| {
                compiles_for_apple(it, target, &for_apple)
            }));
            trials.push(trial(name(&stem(&path)), tools(target), move |it| program(it, target, &path)));
        }
        trials.push(trial(name("abi"), tools(target), move |it| abi(it, target)));
        trials.push(trial(name("operations"), TARGETS.iter().flat_map(tools).collect(), move |it| {
            operations::check(it, target)
        }));
    }
    trials.push(trial("targets_without_a_back_end", vec![], |_| targets_without_a_back_end()));
    for seed in csmith_seeds() {
        let tools = TARGETS.iter().flat_map(tools).chain(["csmith".into()]).collect();
        trials.push(trial(format!("csmith::{seed}"), tools, move |it| csmith(it, seed)));
    }
    support::run_all(trials)
}

fn programs() -> Vec<PathBuf> {
    ["c", "cpp"].iter().flat_map(|extension| files("tests/llvm/programs", extension)).collect()
}

fn clang(triple: &str) -> Command {
    let mut command = Command::new(CLANG);
    command.arg(format!("--target={triple}"));
    command
}

fn compile(folder: &Path, triple: &str, way: Way, source: &Path, flags: &[&str]) -> Outcome<PathBuf> {
    let (ir, object) = (folder.join("ours.ll"), folder.join("ours.o"));
    let mut ours = machlift();
    match way {
        Way::Plain | Way::Optimised => {
            ours.env("MACHLIFT_CLANG", CLANG).args(["cc", "-c", &format!("--target={triple}")]).arg(source).args(flags);
            ours.arg(if let Way::Plain = way { "-O0" } else { "-O2" })
        }
        Way::FromOptimisedIr => {
            succeed(
                clang(triple)
                    .args(["-O2", "-S", "-emit-llvm", "-fno-stack-protector"])
                    .args(flags)
                    .arg(source)
                    .arg("-o")
                    .arg(&ir),
            )?;
            ours.arg("compile").arg(&ir)
        }
    };
    succeed(ours.arg("-o").arg(&object))?;
    Ok(object)
}

/// Links with gcc, and returns what the program prints.
fn link_and_run(folder: &Path, target: &Target, inputs: &[&Path]) -> Outcome<String> {
    let program = folder.join("program");
    succeed(Command::new(target.gnu("gcc")).args(inputs).args(["-lstdc++", "-lm", "-pthread", "-o"]).arg(&program))?;
    succeed(&mut target.launch(&program))
}

fn same_lines(found: &str, expected: &str, context: impl std::fmt::Debug) -> Outcome {
    let mut differing = found.lines().zip(expected.lines()).filter(|(found, expected)| found != expected).take(10);
    let shown: String =
        differing.by_ref().map(|(found, expected)| format!("\nfound    {found}\nexpected {expected}")).collect();
    ensure(found == expected && !found.is_empty(), || format!("{context:?} prints something else:{shown}"))
}

const STRICT: [&str; 5] = ["-g", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off"];

fn program(folder: &Path, target: &Target, source: &Path) -> Outcome {
    let theirs = folder.join("theirs.o");
    succeed(clang(target.triple).args(STRICT).arg("-c").arg(source).arg("-o").arg(&theirs))?;
    let expected = link_and_run(folder, target, &[&theirs])?;
    WAYS.into_iter().try_for_each(|way| {
        let ours = compile(folder, target.triple, way, source, &STRICT)?;
        same_lines(&link_and_run(folder, target, &[&ours])?, &expected, way)
    })
}

/// The programs include no header but the compiler's own, so that this needs no SDK.
fn compiles_for_apple(folder: &Path, target: &Target, source: &Path) -> Outcome {
    WAYS.into_iter().try_for_each(|way| {
        let object = compile(folder, &format!("{}-apple-macos12", target.apple), way, source, &STRICT)?;
        ensure(fs::read(object)?.starts_with(b"\xcf\xfa\xed\xfe"), || "it is not Mach-O".into())
    })
}

/// rustc has the standard library only for this machine.
fn rust(folder: &Path, level: &str) -> Outcome {
    let rustc = ["--edition=2024", "-g", "-Ccodegen-units=1", "--emit=llvm-ir,link", &format!("-Copt-level={level}")];
    succeed(
        Command::new("rustc").args(rustc).arg(root().join("tests/llvm/rust/library.rs")).arg("--out-dir").arg(folder),
    )?;
    let expected = succeed(&mut Command::new(folder.join("library")))?;
    let link = r#"libs=$(rustc --print target-libdir); cc library.o "$libs"/libstd-*.so -lm -Wl,-rpath,"$libs" -o ours && ./ours"#;
    ["-O0", "-O2"].into_iter().try_for_each(|ours| {
        succeed(machlift().current_dir(folder).args(["compile", "library.ll", "-g", ours, "-o", "library.o"]))?;
        same_lines(&succeed(Command::new("sh").current_dir(folder).args(["-c", link]))?, &expected, ours)
    })
}

/// Each side of the calls is compiled by gcc in turn, and the other by machlift.
fn abi(folder: &Path, target: &Target) -> Outcome {
    let source = root().join("tests/llvm/abi.c");
    let sides = ["-DCALLER", "-DCALLEE"];
    let theirs = sides.map(|side| folder.join(format!("{}.o", &side[2..])));
    for (side, object) in sides.iter().zip(&theirs) {
        succeed(target.cc().args([side, "-Wno-psabi", "-c"]).arg(&source).arg("-o").arg(object))?;
    }
    let expected = link_and_run(folder, target, &[&theirs[0], &theirs[1]])?;
    for (way, side) in WAYS.into_iter().flat_map(|way| [(way, 0), (way, 1)]) {
        let flags = [&STRICT[..], &[sides[side]]].concat();
        let ours = compile(folder, target.triple, way, &source, &flags)?;
        same_lines(&link_and_run(folder, target, &[&ours, &theirs[1 - side]])?, &expected, (way, sides[side]))?;
    }
    Ok(())
}

/// `MACHLIFT_CSMITH_SEEDS=FIRST..END` runs others.
fn csmith_seeds() -> Range<u32> {
    let Ok(range) = env::var("MACHLIFT_CSMITH_SEEDS") else { return 0..24 };
    let (first, end) = range.split_once("..").expect("MACHLIFT_CSMITH_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

fn csmith(folder: &Path, seed: u32) -> Outcome {
    let (source, flags) = (folder.join("random.c"), ["-w", "-I/usr/include/csmith"]);
    // Some of Csmith's programs run for hours, so a seed stands for the first of its own series that does not.
    for attempt in 0.. {
        let own_seed = (u64::from(seed) + (attempt << 20)).to_string();
        succeed(Command::new("csmith").current_dir(folder).args(["--seed", &own_seed, "-o"]).arg(&source))?;
        succeed(
            Command::new("gcc").current_dir(folder).args(flags).args(["-funsigned-char", "-o", "theirs"]).arg(&source),
        )?;
        let done = output(Command::new("sh").current_dir(folder).args(["-c", "ulimit -t 1; exec ./theirs"]))?;
        if done.status.success() {
            let flags = [&flags[..], &["-funsigned-char"]].concat();
            return TARGETS.iter().flat_map(|target| WAYS.map(|way| (target, way))).try_for_each(|(target, way)| {
                let ours = compile(folder, target.triple, way, &source, &flags)?;
                same_lines(&link_and_run(folder, target, &[&ours])?, &text(&done.stdout), (target.name, way, &own_seed))
            });
        }
    }
    unreachable!("the series has no end")
}

fn targets_without_a_back_end() -> Outcome {
    for triple in ["x86_64-pc-windows-msvc", "arm64-apple-ios", "x86_64-linux-gnux32", "riscv64-linux-gnu", "none"] {
        let text = format!("target triple = \"{triple}\"");
        let error = machlift::translate_llvm(&text, None).err().ok_or("it is accepted")?;
        same((error.kind(), error.offset()), (machlift::ErrorKind::Unsupported, text.find('"')))?;
    }
    Ok(())
}

/// A paragraph of `errors.txt` ends in a comment, whose `^` points at the fault in the line above it.
fn error((index, paragraph): (usize, &'static str)) -> Trial {
    trial(format!("errors::{index}"), vec![], move |_| {
        let (before, rest) = paragraph.split_once("\n;").ok_or("there is no comment")?;
        let (indent, message) = rest.lines().next().and_then(|it| it.split_once("^ ")).ok_or("there is no `^`")?;
        let offset = before.rfind('\n').map_or(0, |at| at + 1) + 1 + indent.len();
        let error = machlift::translate_llvm(paragraph, Some("x86_64-linux-gnu")).err().ok_or("it is accepted")?;
        ensure(error.message().contains(message), || format!("`{message}` is not in: {error}"))?;
        same(error.offset(), Some(offset))
    })
}

/// What the optimiser can use is carried over. Each comment in `hints.ll` is a line, or the end of one, of the Mach.
fn hints() -> Outcome {
    let source = include_str!("hints.ll");
    let printed = machlift::translate_llvm(source, Some("x86_64-linux-gnu"))?.0.to_string();
    let mut lines = printed.lines().filter_map(|line| line.split(" !").next());
    source.lines().filter_map(|line| line.strip_prefix("; ")).try_for_each(|expected| {
        ensure(lines.any(|line| line.ends_with(expected)), || {
            format!("`{expected}` is not in its place in:\n{printed}")
        })
    })
}

/// Fixed seeds of the fuzz target `llvm`, on what clang writes for the programs.
fn damaged_text(folder: &Path) -> Outcome {
    let mut samples: Vec<String> = include_str!("errors.txt").split("\n\n").map(String::from).collect();
    let refusals = samples.len();
    for (path, target) in programs().iter().zip(TARGETS.iter().cycle()) {
        compile(folder, target.triple, Way::FromOptimisedIr, path, &[])?;
        samples.push(fs::read_to_string(folder.join("ours.ll"))?);
    }
    let mut passed = 0;
    for seed in 0u64..1500 {
        let bytes = seed.to_le_bytes();
        let mut choices = Choices::new(&bytes);
        let sample = choices.pick(if seed % 4 == 0 { &samples[..refusals] } else { &samples[refusals..] });
        let damaged = fuzz::mutate::mutate(&sample, &mut choices);
        match llvm_text::survives(&damaged) {
            Verdict::Passed => passed += 1,
            Verdict::Discarded(_) => {}
            failure => return Err(format!("seed {seed}: {failure}").into()),
        }
    }
    ensure(passed > 30, || format!("only {passed} texts were compiled"))
}
