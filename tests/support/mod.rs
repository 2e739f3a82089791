//! What the test programs share.

#![allow(dead_code, reason = "each test program uses a part")]

pub mod apple;
mod target;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use libtest_mimic::{Arguments, Completion, Failed, Trial};
#[allow(unused_imports, reason = "each test program uses a part")]
pub use target::{ARM64, LSE, TARGETS, Target, VARIANTS, X86_64, host_has};

pub type Outcome<T = ()> = Result<T, Failed>;
pub type Test = fn(&Path) -> Outcome;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn machlift() -> Command {
    own(option_env!("CARGO_BIN_EXE_machlift").unwrap_or("the command, which only its own package's tests have"))
}

/// A program that was built for the same machine as the tests. If they are emulated, `MACHLIFT_EMULATOR` says by what.
pub fn own(program: impl AsRef<OsStr>) -> Command {
    let Some(emulator) = env::var_os("MACHLIFT_EMULATOR") else { return Command::new(program) };
    let mut command = Command::new(emulator);
    command.arg(program);
    command
}

/// The stock OCaml compiler for an architecture. If there is none, this names what to install.
pub fn ocamlopt(architecture: &str) -> String {
    env::var(format!("OCAMLOPT_{}", architecture.to_uppercase())).unwrap_or("the OCaml of scripts/toolchain.sh".into())
}

pub fn host_ocamlopt() -> String {
    ocamlopt(env::consts::ARCH)
}

/// The files with an extension in a folder of the repository, in order.
pub fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<PathBuf> = paths.filter(|path| path.extension() == Some(OsStr::new(extension))).collect();
    paths.sort();
    paths
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap().to_string_lossy().into_owned()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn output(command: &mut Command) -> Outcome<Output> {
    command.output().map_err(|error| format!("{command:?}: {error}").into())
}

/// Runs a command that must succeed, and returns what it printed.
pub fn succeed(command: &mut Command) -> Outcome<String> {
    let Output { status, stdout, stderr } = output(command)?;
    if status.success() {
        Ok(text(&stdout))
    } else {
        Err(format!("{command:?}: {status}\n{}{}", text(&stdout), text(&stderr)).into())
    }
}

pub fn ensure(holds: bool, message: impl FnOnce() -> String) -> Outcome {
    if holds { Ok(()) } else { Err(message().into()) }
}

pub fn same<T: PartialEq + std::fmt::Debug>(found: T, expected: T) -> Outcome {
    ensure(found == expected, || format!("found    {found:?}\nexpected {expected:?}"))
}

fn is_installed(tool: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(tool).exists())
}

/// A test that gets an empty folder. Without one of its tools it is skipped, or under CI it fails.
pub fn trial(
    name: impl Into<String>,
    tools: Vec<String>,
    test: impl FnOnce(&Path) -> Outcome + Send + 'static,
) -> Trial {
    Trial::ignorable_test(name, move || match tools.iter().find(|tool| !is_installed(tool)) {
        Some(tool) if env::var_os("CI").is_some() => Err(format!("{tool} is not installed").into()),
        Some(tool) => Ok(Completion::ignored_with(format!("{tool} is not installed"))),
        None => test(tempfile::tempdir()?.path()).map(|()| Completion::Completed),
    })
}

pub fn run_all(trials: Vec<Trial>) -> ! {
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
