//! Runs the cases in `tests/mach`, and some that are too large to keep as files.

#[path = "support/case.rs"]
mod case;
#[path = "support/formats.rs"]
mod formats;
#[path = "support/large.rs"]
mod large;
mod support;

use std::fs;
use std::path::Path;

use case::Case;
use libtest_mimic::Trial;
use support::{Outcome, TARGETS, Target, apple, ensure, files, same, stem, trial};

fn main() {
    let cases: Vec<(String, Case)> =
        files("tests/mach", "mach").iter().map(|path| (stem(path), Case::read(path))).collect();
    let large = large::cases();
    let mut trials: Vec<Trial> =
        files("tests/mach/errors", "mach").into_iter().flat_map(|path| errors(&path)).collect();
    for target in TARGETS {
        trials.extend(cases.iter().chain(&large).flat_map(|(name, case)| checks(target, name, case)));
        trials.extend(
            cases
                .iter()
                .filter(|(_, case)| case.is_program())
                .map(|(name, case)| protected(target, name, case.clone())),
        );
    }
    trials.extend(cases.iter().chain(&large).flat_map(|(name, case)| apple_checks(name, case)));
    support::run_all(trials)
}

fn checks(target: &'static Target, name: &str, case: &Case) -> Vec<Trial> {
    let check = |what: &str, tools: Vec<String>, test: fn(&Case, &Target, &Path) -> Outcome| {
        let case = case.clone();
        trial(format!("{}::{name}::{what}", target.name), tools, move |folder| test(&case, target, folder))
    };
    let mut trials = vec![check("text", vec![], |case, target, _| case.check_text(target))];
    trials.push(check("dwarf", llvm(&["llvm-dwarfdump"]), |case, target, folder| {
        formats::check_dwarf(case, target.options(), folder)
    }));
    trials.push(check(
        "assembly",
        [llvm(&["clang", "ld.lld", "llvm-dwarfdump"]), vec![target.gnu("as")]].concat(),
        formats::check_elf_assembly,
    ));
    if !case.directives(target.name).is_empty() {
        trials.push(check("instructions", vec![], |case, target, _| case.check_instructions(target)));
    }
    if case.is_program() {
        trials.push(check("run", target.tools(), |case, target, folder| run(case, target, folder, true)));
        trials.push(check("run_O0", target.tools(), |case, target, folder| run(case, target, folder, false)));
    }
    trials
}

fn llvm(tools: &[&str]) -> Vec<String> {
    tools.iter().map(|tool| format!("{tool}-19")).collect()
}

fn apple_checks(name: &str, case: &Case) -> [Trial; 2] {
    let (first, second, options) = (case.clone(), case.clone(), machlift::Options::for_target(apple::TRIPLE).unwrap());
    [
        trial(format!("apple::{name}::dwarf"), llvm(&["llvm-dwarfdump"]), move |folder| {
            formats::check_dwarf(&first, options, folder)
        }),
        trial(format!("apple::{name}::assembly"), llvm(&["clang", "ld64.lld", "llvm-dwarfdump"]), move |folder| {
            formats::check_mach_o_assembly(&second, folder)
        }),
    ]
}

fn protected(target: &'static Target, name: &str, case: Case) -> Trial {
    trial(format!("{}::{name}::run_protected", target.name), target.tools(), move |folder| {
        case.check_run(target, &formats::protected_library(&case, target, folder)?, &[])
    })
}

fn run(case: &Case, target: &Target, folder: &Path, optimise: bool) -> Outcome {
    let (options, object) = (target.options().optimise(optimise), folder.join("case.o"));
    let bytes = case.compile(&options)?;
    ensure(case.compile(&options.threads(3))? == bytes, || "the object depends on the threads".into())?;
    fs::write(&object, bytes)?;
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
            let arguments = ["compile", "bad.mach", "--target", TARGETS[0].triple];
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
