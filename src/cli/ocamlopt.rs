//! `machlift ocamlopt`: compiles the OCaml sources on a command line, and leaves the rest to the stock compiler.

use std::ffi::OsString;
use std::fs;
use std::process::ExitCode;

use clap::Parser;
use machlift::Options;
use ocaml::{Installation, Step, Unit};

use crate::arguments::Tuning;
use crate::failure::{Failure, pass_on};
use crate::files;
use crate::job::Job;

/// The options of `ocamlopt` whose value may look like one of ours.
const TAKE_ANY_TEXT: &[&str] = &["-cc", "-cclib", "-ccopt", "-pp", "-ppx", "-o", "-I", "-H", "-impl", "-intf", "-"];

pub fn run(args: Vec<OsString>) -> Result<ExitCode, Failure> {
    let (ours, args) = split(args);
    let tuning = Tuning::parse_from(ours);
    let installation = Installation::find()?;
    if !Installation::may_compile(&args) {
        return stock(&installation, &args);
    }
    let options =
        Options::for_target(&installation.triple()?.to_string()).map_err(|error| Failure::Plain(error.to_string()))?;
    let options = options.frame_pointers(installation.has_frame_pointers());
    let mut front_end = Job::new(&tuning);
    let compiled = installation.run_front_end(&args)?;
    front_end.step_done("source to Cmm");
    front_end.finish("OCaml's front end");
    let (mut steps, mut failure) = (compiled.steps(), None);
    loop {
        let mut job = Job::new(&tuning);
        match steps.next().transpose()? {
            Some(Step::Compile(unit)) => {
                job.step_done("Cmm to Mach");
                // The front end has written the unit's .cmx, which must not stay beside a stale object or none.
                let object = unit.object.clone();
                if let Err(error) = failure.take().map_or_else(|| compile(*unit, job, options.clone()), Err) {
                    _ = (fs::remove_file(object.with_extension("cmx")), fs::remove_file(object));
                    failure = Some(error);
                }
            }
            Some(Step::Stock(args)) if failure.is_none() => return stock(&installation, &args),
            _ => return failure.map_or(Ok(pass_on(compiled.status)), Err),
        }
    }
}

fn compile(unit: Unit, mut job: Job, mut options: Options) -> Result<(), Failure> {
    let name = unit.source.display().to_string();
    options = options.debug(unit.debug);
    if let Some(prefix) = unit.section_prefix {
        options = options.function_sections(prefix);
    }
    let object = job.compile(&unit.module?, options, None, |error| Failure::Plain(format!("{name}: {error}")))?;
    files::write_whole(&unit.object, &object)?;
    job.step_done("write file");
    job.finish(&name);
    Ok(())
}

fn stock(installation: &Installation, args: &[OsString]) -> Result<ExitCode, Failure> {
    Ok(pass_on(installation.command().args(args).status().map_err(Failure::cannot("run ocamlopt"))?))
}

/// Our own options, and those of `ocamlopt`.
fn split(args: Vec<OsString>) -> (Vec<OsString>, Vec<OsString>) {
    let (mut ours, mut theirs, mut args) = (Vec::new(), Vec::new(), args.into_iter());
    while let Some(arg) = args.next() {
        let text = arg.to_str().unwrap_or("");
        let has_value = matches!(text, "-j" | "--dump") || TAKE_ANY_TEXT.contains(&text);
        let is_ours = matches!(text, "-O0" | "--explain" | "--timings")
            || text.starts_with("--dump")
            || text.strip_prefix("-j").is_some_and(|n| n.bytes().all(|it| it.is_ascii_digit()));
        if is_ours { &mut ours } else { &mut theirs }
            .extend([arg].into_iter().chain(args.by_ref().take(has_value.into())));
    }
    (ours, theirs)
}
