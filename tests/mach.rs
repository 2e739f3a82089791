//! Runs the cases in `tests/mach`, and some that are too large to keep as files.

#[path = "support/case.rs"]
mod case;
#[path = "support/case_host.rs"]
mod case_host;
#[path = "support/formats.rs"]
mod formats;
#[path = "support/large.rs"]
mod large;
mod support;

use std::fs;
use std::path::Path;

use case::Case;
use libtest_mimic::Trial;
use support::{Outcome, TARGETS, Target, VARIANTS, ensure, files, same, stem, trial};

fn main() {
    case_host::serve_if_asked();
    let cases: Vec<(String, Case)> =
        files("tests/mach", "mach").iter().map(|path| (stem(path), Case::read(path))).collect();
    let large = large::cases();
    let mut trials: Vec<Trial> =
        files("tests/mach/errors", "mach").into_iter().flat_map(|path| errors(&path)).collect();
    for target in TARGETS {
        trials.extend(cases.iter().chain(&large).flat_map(|(name, case)| behaviour(target, name, case)));
        // Of the large cases, only the smaller ones show anything new in another format.
        let written = cases.iter().chain(large.iter().filter(|(_, case)| case.text.len() < 1 << 20));
        trials.extend(written.flat_map(|(name, case)| formats(target, name, case)));
        trials.extend(
            cases
                .iter()
                .filter(|(_, case)| case.is_program())
                .map(|(name, case)| protected(target, name, case.clone())),
        );
    }
    for target in TARGETS {
        let programs = cases.iter().filter(|(_, case)| case.is_program());
        trials.extend(
            programs.map(|(name, case)| check(target, name, case, ("run_demoted", target.tools(), run_demoted))),
        );
    }
    for target in VARIANTS {
        trials.extend(cases.iter().flat_map(|(name, case)| behaviour(target, name, case)));
    }
    for (name, case) in cases.iter().filter(|(_, case)| case.text.contains("atomic.")) {
        trials.extend(behaviour(&support::LSE, name, case).into_iter().chain(formats(&support::LSE, name, case)));
    }
    for target in TARGETS.iter().filter(|target| target.is_host()) {
        let programs = cases.iter().chain(&large).filter(|(_, case)| case.is_program());
        trials.extend(programs.flat_map(|(name, case)| in_jit(target, name, case)));
    }
    support::run_all(trials)
}

type Test = fn(&Case, &Target, &Path) -> Outcome;

fn check(target: &'static Target, name: &str, case: &Case, (what, tools, test): (&str, Vec<String>, Test)) -> Trial {
    let case = case.clone();
    trial(format!("{}::{name}::{what}", target.name), tools, move |folder| test(&case, target, folder))
}

fn behaviour(target: &'static Target, name: &str, case: &Case) -> Vec<Trial> {
    let mut tests: Vec<(&str, Vec<String>, Test)> = Vec::new();
    if !case.directives(target.name).is_empty() {
        tests.push(("instructions", vec![], |case, target, _| case.check_instructions(target)));
    }
    if case.is_program() {
        tests.push(("run", target.tools(), |case, target, folder| run(case, target, folder, true)));
        tests.push(("run_apart", [target.tools(), vec![target.qemu()]].concat(), run_apart));
        tests.push(("run_O0", target.tools(), |case, target, folder| run(case, target, folder, false)));
    }
    tests.into_iter().map(|test| check(target, name, case, test)).collect()
}

fn in_jit(target: &'static Target, name: &str, case: &Case) -> [Trial; 2] {
    let tests: [(&str, Vec<String>, Test); _] = [
        ("jit", target.tools(), |case, target, folder| case_host::check_run(case, target, folder, "-O1")),
        ("jit_O0", target.tools(), |case, target, folder| case_host::check_run(case, target, folder, "-O0")),
    ];
    tests.map(|test| check(target, name, case, test))
}

fn formats(target: &'static Target, name: &str, case: &Case) -> [Trial; 5] {
    let llvm = |tools: &[&str]| tools.iter().map(|tool| format!("{tool}-19")).collect::<Vec<_>>();
    let assemblers = [llvm(&["clang", "ld.lld", "llvm-dwarfdump"]), vec![target.gnu("as")]].concat();
    let tests: [(&str, Vec<String>, Test); _] = [
        ("text", vec![], |case, target, _| case.check_text(target)),
        ("dwarf", llvm(&["llvm-dwarfdump"]), |case, target, folder| {
            formats::check_dwarf(case, target.options(), folder)
        }),
        ("assembly", assemblers, formats::check_elf_assembly),
        ("apple_dwarf", llvm(&["llvm-dwarfdump"]), |case, target, folder| {
            formats::check_dwarf(case, target.apple_options(), folder)
        }),
        (
            "apple_assembly",
            [support::apple::tools(target), llvm(&["llvm-dwarfdump"])].concat(),
            formats::check_mach_o_assembly,
        ),
    ];
    tests.map(|test| check(target, name, case, test))
}

fn protected(target: &'static Target, name: &str, case: Case) -> Trial {
    trial(format!("{}::{name}::run_protected", target.name), target.tools(), move |folder| {
        case.check_run(target, &formats::protected_library(&case, target, folder)?, &[])
    })
}

fn run(case: &Case, target: &Target, folder: &Path, optimise: bool) -> Outcome {
    let (options, object) = (target.options().optimise(optimise), folder.join("case.o"));
    fs::write(&object, case.compile(&options)?)?;
    case.check_run(target, &object, &[])
}

/// With inlining, much of a test is folded into its caller, and never gets to selection.
/// This also runs on the oldest processor that the code is for, which has none of the instructions that it must avoid.
fn run_apart(case: &Case, target: &Target, folder: &Path) -> Outcome {
    let (mut options, object) = (target.options(), folder.join("case.o"));
    options.codegen.disabled = codegen::Optimisations::of(&[codegen::Optimisation::Inlining]);
    fs::write(&object, case.compile(&options)?)?;
    let program = case.link(target, &object, &[])?;
    if target.is_host() {
        case.check_outcome(&mut target.launch(&program))?;
    }
    case.check_outcome(&mut target.emulate(target.oldest, &program))
}

/// As if each function were too tangled for its registers to stay in SSA form.
fn run_demoted(case: &Case, target: &Target, folder: &Path) -> Outcome {
    let (mut options, object) = (target.options(), folder.join("case.o"));
    options.codegen.always_demotes = true;
    fs::write(&object, case.compile(&options)?)?;
    case.check_run(target, &object, &[])
}

/// Each paragraph is a module, in which a comment `^ message` points up at the fault.
fn errors(path: &Path) -> Vec<Trial> {
    let text = fs::read_to_string(path).unwrap();
    let check = |(index, paragraph): (usize, &str)| {
        let paragraph = paragraph.to_owned();
        trial(format!("errors::{}::{}", stem(path), index + 1), vec![], move |folder| {
            let mut pointers = paragraph
                .lines()
                .enumerate()
                .filter_map(|(line, it)| Some((line, it.strip_prefix("//")?.split_once("^ ")?)));
            let (line, (indent, message)) = pointers.next().ok_or("no expectation")?;
            fs::write(folder.join("bad.mach"), &paragraph)?;
            let arguments = ["compile", "bad.mach", "--target", support::ARM64.triple];
            let done = support::output(support::machlift().current_dir(folder).args(arguments))?;
            let (report, place) = (support::text(&done.stderr), format!("bad.mach:{line}:{}\n", indent.len() + 3));
            let excerpt = paragraph.lines().nth(line - 1).unwrap().trim();
            ensure([message, &place, excerpt].iter().all(|part| report.contains(part)), || {
                format!("expected {place}{message}\nfound {report}")
            })?;
            same((done.status.code(), folder.join("bad.o").exists()), (Some(1), false))
        })
    };
    text.split("\n\n").enumerate().map(check).collect()
}
