//! `machlift ocamlopt`: compiles the OCaml sources on a command line, and leaves the rest to the stock compiler.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use ocaml::{Installation, Step, Unit};

use super::arguments::Tuning;
use super::failure::{Failure, pass_on};
use super::job::Job;
use super::{files, scratch};
use crate::Options;

/// The options of `ocamlopt` whose value may look like one of ours.
const TAKE_ANY_TEXT: &[&str] = &["-cc", "-cclib", "-ccopt", "-pp", "-ppx", "-o", "-I", "-H", "-impl", "-intf", "-"];

/// Each option that `split` acts on starts with one of these.
pub const OWN_PREFIXES: [&str; 4] = ["-O0", "-j", "--", "-help"];

pub fn run(args: Vec<OsString>) -> Result<ExitCode, Failure> {
    let Split { ours, theirs, asks_for_help } = split(args);
    let tuning = Tuning::parse_from(ours);
    let status = if Installation::may_compile(&theirs) {
        compile_sources(&theirs, &tuning)?
    } else if asks_for_help {
        stock(&Installation::find()?, &theirs)?
    } else {
        return Err(Installation::exec_stock(&theirs).into());
    };
    if asks_for_help && status == ExitCode::SUCCESS {
        files::print(own_help().as_bytes())?;
    }
    Ok(status)
}

/// Every level but `-O0` is an option of `ocamlopt`.
fn own_help() -> String {
    let command = Tuning::command().disable_help_flag(true).mut_arg("level", |level| level.hide(true));
    let options = command.help_template("{options}").render_help();
    format!("\nmachlift's own options are:\n  -O0                 Turn machlift's optimiser off\n{options}")
}

fn compile_sources(args: &[OsString], tuning: &Tuning) -> Result<ExitCode, Failure> {
    let installation = Installation::find()?;
    let options =
        Options::for_target(&installation.triple()?.to_string()).map_err(|error| Failure::Plain(error.to_string()))?;
    let options = options
        .frame_pointers(installation.has_frame_pointers())
        .optimise(tuning.level > 0)
        .thorough(tuning.level > 1)
        .threads(tuning.threads.map_or(0, usize::from));
    let mut front_end = Job::new(tuning);
    let file = scratch::make(tempfile::NamedTempFile::new).map_err(Failure::cannot("make a temporary file"))?;
    let compiled = installation.run_front_end(args, file.path(), scratch::run)?;
    front_end.step_done("source to Cmm");
    front_end.finish("OCaml's front end");
    let (mut steps, mut failure) = (compiled.steps(), None);
    loop {
        let mut job = Job::new(tuning);
        match steps.next().transpose()? {
            Some(Step::Compile(unit)) => {
                job.step_done("Cmm to Mach");
                // The front end has written the unit's .cmx, which must not stay beside a stale object or none.
                let (object, assembly) = (unit.object.clone(), assembly_file(&unit));
                if let Err(error) = failure.take().map_or_else(|| compile(*unit, job, options.clone()), Err) {
                    _ = (
                        fs::remove_file(object.with_extension("cmx")),
                        fs::remove_file(object),
                        assembly.map(fs::remove_file),
                    );
                    failure = Some(error);
                }
            }
            Some(Step::Stock(args)) if failure.is_none() => return stock(&installation, &args),
            _ => return failure.map_or(Ok(pass_on(compiled.status)), Err),
        }
    }
}

/// Where `-S` leaves the text.
fn assembly_file(unit: &Unit) -> Option<PathBuf> {
    unit.keeps_assembly.then(|| unit.object.with_extension("s"))
}

fn compile(unit: Unit, mut job: Job, mut options: Options) -> Result<(), Failure> {
    let (name, assembly) = (unit.source.display().to_string(), assembly_file(&unit));
    options = options.debug(unit.debug);
    if let Some(prefix) = unit.section_prefix {
        options = options.function_sections(prefix);
    }
    let (module, blame) = (unit.module?, |error| Failure::Plain(format!("{name}: {error}")));
    let object = job.compile(&module, options.clone(), None, blame)?;
    if let Some(path) = assembly {
        let text = crate::compile_to_assembly(&module, &options).map_err(blame)?;
        files::write_whole(&path, text.as_bytes())?;
        job.step_done("write assembly");
    }
    files::write_whole(&unit.object, &object)?;
    job.step_done("write file");
    job.finish(&name);
    Ok(())
}

fn stock(installation: &Installation, args: &[OsString]) -> Result<ExitCode, Failure> {
    Ok(pass_on(installation.command().args(args).status().map_err(Failure::cannot("run ocamlopt"))?))
}

/// Our own options, and those of `ocamlopt`.
struct Split {
    ours: Vec<OsString>,
    theirs: Vec<OsString>,
    asks_for_help: bool,
}

fn split(args: Vec<OsString>) -> Split {
    let (is_for_dependencies, mut asks_for_help) = (args.first().is_some_and(|first| first == "-depend"), false);
    let (mut ours, mut theirs, mut args) = (Vec::new(), Vec::new(), args.into_iter());
    while let Some(arg) = args.next() {
        let text = arg.to_str().unwrap_or("");
        asks_for_help |= matches!(text, "-help" | "--help") && !is_for_dependencies;
        let has_value = matches!(text, "-j" | "--dump") || TAKE_ANY_TEXT.contains(&text);
        let is_ours = matches!(text, "-O0" | "--explain" | "--timings")
            || text.starts_with("--dump")
            || text.strip_prefix("-j").is_some_and(|n| n.bytes().all(|it| it.is_ascii_digit()));
        if is_ours { &mut ours } else { &mut theirs }
            .extend([arg].into_iter().chain(args.by_ref().take(has_value.into())));
    }
    Split { ours, theirs, asks_for_help }
}
