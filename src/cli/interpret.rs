//! `machlift interpret`: runs `@main` in the checked interpreter.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use mach::interpret::{Cause, Interpreter, Stop};
use machlift::Limits;

use crate::arguments::Target;
use crate::failure::Failure;
use crate::files::Source;

pub fn run(file: &Path, target: &Target) -> Result<ExitCode, Failure> {
    let source = Source::read(file)?;
    let module = source.parse()?;
    if module.needs_builtin_runtime() {
        let advice = "needs the built-in runtime, which the interpreter does not have; `machlift run` links it";
        return Err(Failure::Plain(format!("{} {advice}", source.name)));
    }
    let fuses = match target.options() {
        Ok(options) => options.machine.fuses_multiply_add(),
        // On a host that has no back end, nothing is fused.
        Err(_) if target.triple.is_none() => false,
        Err(failure) => return Err(failure),
    };
    let mut output = BufWriter::new(io::stdout().lock());
    let interpreter = Interpreter::new(&module, Limits::default(), fuses).map_err(|error| source.blame(&error))?;
    let mut interpreter = interpreter.with_output(&mut output);
    let outcome = interpreter.construct().and_then(|()| interpreter.run("main", &[]));
    let flushed = output.flush();
    let status = match outcome {
        Ok(results) => results.first().copied().unwrap_or(0) as u8,
        Err(Stop { cause: Cause::Exit(status), .. }) => status as u8,
        Err(stop) => return Err(report(&source, &stop)),
    };
    flushed.map_err(Failure::cannot("write to standard output"))?;
    Ok(ExitCode::from(status))
}

/// The fault in its line, and then a line for each caller.
fn report(source: &Source, stop: &Stop) -> Failure {
    let mut stack = String::new();
    for caller in &stop.callers {
        let before = &source.text[..caller.offset().unwrap_or(0)];
        let line = before.rsplit('\n').next().unwrap_or_default();
        let (line, column) = (before.matches('\n').count() + 1, line.chars().count() + 1);
        stack += &format!("\n  {} at {}:{line}:{column}", caller.message(), source.name);
    }
    if stop.omitted > 0 {
        stack += &format!("\n  and from {} more", stop.omitted);
    }
    match source.blame(&stop.error) {
        Failure::Rendered(text, status) => Failure::Rendered(text + &stack, status),
        other => other,
    }
}
