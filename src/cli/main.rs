//! The `machlift` command.

mod arguments;
mod explain;
mod failure;
mod files;
mod job;
mod ocamlopt;
mod run;

use std::process::ExitCode;

use arguments::{Arguments, Command, Target};
use clap::Parser;
use failure::Failure;
use files::Source;
use job::Job;

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Compile { file, output, target, tuning } => compile(&file, output, &target, &tuning),
        Command::Run { files, target, tuning, args } => run::run(&files, &target, &tuning, &args),
        Command::Check { file, target } => check(&file, &target),
        Command::Ocamlopt { args } => ocamlopt::run(args),
    };
    outcome.unwrap_or_else(Failure::report)
}

fn compile(
    file: &std::path::Path,
    output: Option<std::path::PathBuf>,
    target: &Target,
    tuning: &arguments::Tuning,
) -> Result<ExitCode, Failure> {
    let output = output.unwrap_or_else(|| files::default_output(file, "o"));
    files::refuse_to_overwrite(file, &output)?;
    let object = Job::new(tuning).compile_file(file, target)?;
    files::write_whole(&output, &object)?;
    Ok(ExitCode::SUCCESS)
}

/// With no target named, a module is valid on a host that has no back end too.
fn check(file: &std::path::Path, target: &Target) -> Result<ExitCode, Failure> {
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
