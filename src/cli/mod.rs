//! The `machlift` command.

mod arguments;
#[cfg(feature = "llvm")]
mod cc;
mod explain;
mod failure;
mod files;
mod interpret;
mod job;
#[cfg(feature = "ocaml")]
mod ocaml_exec;
#[cfg(feature = "ocaml")]
mod ocamlopt;
mod run;
#[cfg(feature = "jit")]
mod run_jit;
mod scratch;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arguments::{Arguments, Command, Target};
use clap::{CommandFactory, Parser};
use failure::Failure;
use files::Source;
use job::Job;

/// Runs the `machlift` command on the arguments of this process, and returns its exit status.
///
/// It is meant to be the whole of a program's `main`: it may exit, handle signals, or replace the process.
/// It needs the Cargo feature `cli`.
pub fn run_command_line() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Compile { file, output, assembly, runtime, target, tuning } => {
            compile(&file, output, runtime, &target, Job::new(&tuning).assembly(assembly))
        }
        #[cfg(feature = "jit")]
        Command::Run { jit: true, perf_map, files, target, tuning, args } => {
            run_jit::run(&files, &target, &tuning, perf_map, args)
        }
        Command::Run { files, target, tuning, args, .. } => run::run(&files, &target, &tuning, &args),
        Command::Check { file, target } => check(&file, &target),
        Command::Interpret { file, target, args } => interpret::run(&file, &target, &args),
        #[cfg(feature = "llvm")]
        Command::Cc { args } => cc::run(&args),
        #[cfg(feature = "llvm")]
        Command::Cxx { args } => cc::run(&[&["--driver-mode=g++".into()], &args[..]].concat()),
        #[cfg(feature = "ocaml")]
        Command::Ocamlopt { args } => ocamlopt::run(args),
        #[cfg(feature = "ocaml")]
        Command::OcamlExec { command } => ocaml_exec::run(&command[0], &command[1..]),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "machlift", &mut script);
            files::print(&script).map(|()| ExitCode::SUCCESS)
        }
    };
    outcome.unwrap_or_else(Failure::report)
}

fn compile(
    file: &Path,
    output: Option<PathBuf>,
    runtime: Option<PathBuf>,
    target: &Target,
    job: Job,
) -> Result<ExitCode, Failure> {
    let output = output.unwrap_or_else(|| files::default_output(file, if job.writes_assembly { "s" } else { "o" }));
    files::refuse_to_overwrite(file, &output)?;
    files::write_whole(&output, &job.compile_file(file, target)?.output)?;
    runtime.as_deref().map(files::write_runtime).transpose()?;
    Ok(ExitCode::SUCCESS)
}

/// With no target named, a module is valid on a host that has no back end too.
fn check(file: &Path, target: &Target) -> Result<ExitCode, Failure> {
    let source = Source::read(file)?;
    let (module, target) = source.parse(target, 1)?;
    match target.options() {
        Ok(options) => crate::driver::check(&module, &options).map_err(|it| source.blame_all(&it, &module, &options)),
        Err(_) if target.triple.is_none() && target.cpu.is_none() => {
            crate::verify(&module).map_err(|it| source.blame(&it))
        }
        Err(failure) => Err(failure),
    }?;
    Ok(ExitCode::SUCCESS)
}
