//! `machlift interpret`: runs `@main` in the checked interpreter.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use mach::interpret::{Cause, Interpreter, Stop};

use super::arguments::Target;
use super::failure::Failure;
use super::files::{Language, Source};
use crate::Limits;

pub fn run(file: &Path, target: &Target, args: &[OsString]) -> Result<ExitCode, Failure> {
    let source = Source::read(file)?;
    let (module, target) = source.parse(target, 1)?;
    let heap_limit = if module.needs_builtin_runtime() { heap_limit()? } else { None };
    let fuses = match target.options() {
        Ok(options) => options.machine.fuses_multiply_add(),
        // On a host that has no back end, nothing is fused.
        Err(_) if target.triple.is_none() => false,
        Err(failure) => return Err(failure),
    };
    let (mut output, mut errors) = (BufWriter::new(io::stdout().lock()), io::stderr());
    let interpreter = Interpreter::new(&module, Limits::default(), fuses).map_err(|error| source.blame(&error))?;
    let mut interpreter = interpreter.with_streams(&mut output, &mut errors).with_heap_limit(heap_limit);
    let words = [file.as_os_str()].into_iter().chain(args.iter().map(OsString::as_os_str));
    let words: Vec<&[u8]> = words.map(|word| word.as_encoded_bytes()).collect();
    let outcome = interpreter.construct().and_then(|()| interpreter.run_main(&words));
    let flushed = output.flush();
    let status = match outcome {
        Ok(status) => status,
        Err(Stop { cause: Cause::Fatal, error, .. }) => return Err(fatal(error.message())),
        Err(Stop { cause: Cause::Exit(status), .. }) => status as u8,
        Err(stop) => return Err(report(&source, &stop)),
    };
    flushed.map_err(Failure::cannot("write to standard output"))?;
    Ok(ExitCode::from(status))
}

/// As the built-in runtime words it.
fn fatal(message: &str) -> Failure {
    Failure::Rendered(format!("fatal error: {message}"), 1)
}

fn heap_limit() -> Result<Option<u64>, Failure> {
    let Some(text) = env::var("MACHLIFT_HEAP_LIMIT").ok().filter(|it| !it.is_empty()) else { return Ok(None) };
    let in_unit = |(unit, shift): (&str, u32)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(1 << shift);
    match [("", 0), ("K", 10), ("M", 20), ("G", 30)].into_iter().find_map(in_unit) {
        Some(bytes @ 1..) => Ok(Some(bytes)),
        _ => Err(fatal("MACHLIFT_HEAP_LIMIT is a number of bytes, which K, M or G may follow")),
    }
}

/// The fault in its line, and then a line for each caller.
fn report(source: &Source, stop: &Stop) -> Failure {
    let mut stack = String::new();
    for caller in &stop.callers {
        // Panda's library, and what `runtime builtin` defines, have no place in the text.
        let Some(offset) = caller.offset().filter(|_| source.language == Language::Mach) else {
            stack += &format!("\n  {}", caller.message());
            continue;
        };
        let before = &source.text[..offset];
        let line = before.rsplit('\n').next().unwrap_or_default();
        let (line, column) = (before.matches('\n').count() + 1, line.chars().count() + 1);
        stack += &format!("\n  {} at {}:{line}:{column}", caller.message(), source.name);
    }
    if stop.omitted > 0 {
        stack += &format!("\n  and from {} more", stop.omitted);
    }
    match source.blame(&stop.error) {
        Failure::Rendered(text, status) => Failure::Rendered(text + &stack, status),
        Failure::Plain(text) => Failure::Plain(text + &stack),
        other => other,
    }
}
