//! The `machlift` command.

mod arguments;
mod explain;
mod failure;
mod files;
mod interpret;
mod job;
mod ocamlopt;
mod run;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arguments::{Arguments, Command, Target};
use clap::Parser;
use failure::Failure;
use files::Source;
use job::Job;

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Compile { file, output, assembly, runtime, target, tuning } => {
            compile(&file, output, runtime, &target, Job::new(&tuning).assembly(assembly))
        }
        Command::Run { files, target, tuning, args } => run::run(&files, &target, &tuning, &args),
        Command::Check { file, target } => check(&file, &target),
        Command::Interpret { file, target } => interpret::run(&file, &target),
        Command::Ocamlopt { args } => ocamlopt::run(args),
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
    files::write_whole(&output, &job.compile_file(file, target)?.bytes)?;
    runtime.as_deref().map(files::write_runtime).transpose()?;
    Ok(ExitCode::SUCCESS)
}

/// With no target named, a module is valid on a host that has no back end too.
fn check(file: &Path, target: &Target) -> Result<ExitCode, Failure> {
    let source = Source::read(file)?;
    let module = source.parse()?;
    match target.options() {
        Ok(options) => machlift::driver::check(&module, &options),
        Err(_) if target.triple.is_none() => machlift::verify(&module),
        Err(failure) => return Err(failure),
    }
    .map_err(|error| source.blame(&error))?;
    Ok(ExitCode::SUCCESS)
}
