//! `machlift cc` and `machlift c++`: stand in for a C or C++ compiler, with clang's front end and machlift's back end.
//!
//! clang's driver is asked which jobs it would run. Those that generate code are made to stop at LLVM IR, which is
//! compiled here, and the others run as they are. So options, file names and dependency files are just clang's.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use super::arguments::{Target, Tuning};
use super::failure::{Failure, pass_on};
use super::files::{self, Source};
use super::job::Job;
use super::scratch;

/// Debian names clang by its version. The front end is tested with the first of these.
const CLANGS: &[&str] =
    &["clang-19", "clang", "clang-22", "clang-21", "clang-20", "clang-18", "clang-17", "clang-16", "clang-15"];

/// How the options of a job start that LLVM's passes, or its back end, would have to carry out.
const REFUSED: &[&str] = &[
    "-flto",
    "-coverage-notes-file",
    "-fprofile-instrument=llvm",
    "-fsanitize=",
    "-fsanitize-coverage",
    "-stack-protector",
    "-stack-usage-file",
    "-split-dwarf-output",
    "+retpoline",
    "+lvi-",
    "+harden-sls",
];

pub fn run(args: &[OsString]) -> Result<ExitCode, Failure> {
    let found = env::var_os("MACHLIFT_CLANG")
        .or_else(|| CLANGS.iter().find_map(|name| which::which(name).ok()).map(Into::into));
    let clang = found.ok_or(Failure::Plain("there is no clang on PATH; MACHLIFT_CLANG can name one".into()))?;
    let cannot_run = || Failure::cannot(format!("run {} (MACHLIFT_CLANG can name another clang)", clang.display()));
    let folder = scratch::make(tempfile::tempdir).map_err(Failure::cannot("make a temporary folder"))?;
    // Some systems turn the stack protector on unasked. Asking for it is an error.
    let unprotected = ["--start-no-unused-arguments", "-fno-stack-protector", "--end-no-unused-arguments"];
    let plan = Command::new(&clang).arg("-###").args(unprotected).args(args).env("TMPDIR", folder.path()).output();
    let plan = plan.map_err(cannot_run())?;
    let (jobs, remarks) = read_plan(&plan.stderr);
    if !jobs.iter().any(|job| action(job).is_some()) {
        if let Some(job) = jobs.iter().find(|job| has(job, "-cc1")) {
            refuse(job, &REFUSED[..1])?;
        }
        drop(folder);
        return Err(cannot_run()(Command::new(&clang).args(args).exec()));
    }
    let is_verbose = args.iter().any(|arg| arg == "-v" || arg == "-###");
    let shown = if is_verbose { plan.stderr.clone() } else { remarks };
    _ = std::io::Write::write_all(&mut std::io::stderr(), &shown);
    // Some versions of the driver list jobs, and succeed, even after an error.
    if !plan.status.success() || String::from_utf8_lossy(&shown).lines().any(|line| line.contains(": error: ")) {
        return Ok(ExitCode::FAILURE);
    }
    for mut job in jobs.into_iter().filter(|_| !args.iter().any(|arg| arg == "-###")) {
        let ir = folder.path().join("module.ll");
        let unit = action(&job).map(|action| stop_at_ir(&mut job, action, &ir)).transpose()?;
        let status = scratch::run(Command::new(&job[0]).args(&job[1..]));
        let status = status.map_err(Failure::cannot(format!("run {}", job[0].display())))?;
        if !status.success() {
            return Ok(pass_on(status));
        }
        unit.map(|unit| compile(&job, &ir, unit)).transpose()?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The jobs that `clang -###` has printed, and its warnings and errors.
///
/// A job starts with a space and a quote. Each of its words is in quotes, with a backslash before `"`, `\` and `$`.
fn read_plan(mut text: &[u8]) -> (Vec<Vec<OsString>>, Vec<u8>) {
    let (mut jobs, mut remarks) = (Vec::new(), Vec::new());
    while !text.is_empty() {
        let mut job = Vec::new();
        while let Some(mut rest) = text.strip_prefix(b" \"") {
            let mut word = Vec::new();
            while let [b'\\', byte, after @ ..] | [byte @ (..=b'!' | b'#'..), after @ ..] = rest {
                word.push(*byte);
                rest = after;
            }
            job.push(OsString::from_vec(word));
            text = rest.get(1..).unwrap_or_default();
        }
        let (line, rest) = text.split_at(text.iter().position(|&byte| byte == b'\n').map_or(text.len(), |at| at + 1));
        let is_remark =
            [": warning: ", ": error: ", ": note: "].iter().any(|it| String::from_utf8_lossy(line).contains(it));
        remarks.extend(if is_remark { line } else { &[] });
        jobs.extend((!job.is_empty()).then_some(job));
        text = rest;
    }
    (jobs, remarks)
}

fn has(job: &[OsString], option: &str) -> bool {
    job.iter().any(|word| word == option)
}

/// The rest of the last word that starts so.
fn joined_value<'a>(job: &'a [OsString], prefix: &str) -> Option<&'a str> {
    job.iter().rev().find_map(|word| word.to_str()?.strip_prefix(prefix))
}

/// The index of the word after an option.
fn value_index(job: &[OsString], option: &str) -> Option<usize> {
    job.iter().rposition(|word| word == option).map(|at| at + 1).filter(|&at| at < job.len())
}

/// The index of the option that has a job generate code, if it does.
fn action(job: &[OsString]) -> Option<usize> {
    job.iter()
        .position(|word| word == "-emit-obj" || word == "-S")
        .filter(|_| job.get(1).is_some_and(|it| it == "-cc1"))
}

fn refuse(job: &[OsString], options: &[&str]) -> Result<(), Failure> {
    let is_refused = |word: &&str| options.iter().any(|it| word.starts_with(it)) && !word.contains("buffer-size");
    match job.iter().filter_map(|word| word.to_str()).find(is_refused) {
        Some(option) => Err(Failure::Usage(format!("clang's `{option}` needs LLVM's back end, and is not supported"))),
        None => Ok(()),
    }
}

/// What a job was to write.
struct Unit {
    output: PathBuf,
    is_assembly: bool,
}

fn stop_at_ir(job: &mut Vec<OsString>, action: usize, ir: &Path) -> Result<Unit, Failure> {
    refuse(job, REFUSED)?;
    let output = value_index(job, "-o").ok_or(Failure::Plain("clang has named no output".into()))?;
    let is_assembly = std::mem::replace(&mut job[action], "-emit-llvm".into()) == "-S";
    let output = std::mem::replace(&mut job[output], ir.into()).into();
    job.push("-disable-llvm-passes".into());
    Ok(Unit { output, is_assembly })
}

fn compile(job: &[OsString], ir: &Path, Unit { output, is_assembly }: Unit) -> Result<(), Failure> {
    let value = |option| value_index(job, option).and_then(|at| job[at].to_str());
    // Of any other processor, only what all of its architecture have is used.
    let cpu = value("-target-cpu").filter(|cpu| ["x86-64-v2", "x86-64-v3"].contains(cpu));
    let cpu = cpu.or(job.iter().any(|argument| argument == "+lse").then_some("armv8.1-a"));
    let target = Target {
        triple: None,
        cpu: cpu.map(Into::into),
        debug: joined_value(job, "-debug-info-kind=").is_some(),
        // clang has applied its own to the IR.
        debug_prefix_map: Vec::new(),
        function_sections: has(job, "-ffunction-sections"),
        frame_pointers: joined_value(job, "-mframe-pointer=").is_some_and(|it| it != "none"),
        branch_protection: joined_value(job, "-fcf-protection=").is_some_and(|it| it != "none")
            || has(job, "-mbranch-target-enforce")
            || joined_value(job, "-msign-return-address=").is_some_and(|it| it != "none"),
    };
    let level = match joined_value(job, "-O") {
        None => 0,
        Some("0") => 0,
        Some("" | "1" | "g") => 1,
        Some(_) => 2,
    };
    // A build system runs as many compilers at once as it wants threads.
    let tuning = Tuning { level, threads: Some(1), dump: None, explain: false, timings: false };
    let text = fs::read(ir).map_err(Failure::cannot("read what clang has written"))?;
    let source = Source::new(format!("the LLVM IR of {}", value("-main-file-name").unwrap_or("-")), ir, text)?;
    files::write_whole(&output, &Job::new(&tuning).assembly(is_assembly).compile_source(&source, &target)?.output)
}
