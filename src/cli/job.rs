//! Compiles one module, with the dumps and timings that were asked for.

use std::fmt::Write;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use codegen::{Optimisation, Optimisations, Stage};
use mach::compiled::CompiledFunction;

use super::arguments::{Dump, Target, Tuning};
use super::explain;
use super::failure::Failure;
use super::files::{self, Language, Source};
use crate::{Error, Linkage, Module, Options, driver};

pub struct Compiled<T = Vec<u8>> {
    pub output: T,
    /// The one that was given, or that the source states.
    pub target: Target,
    pub needs_runtime: bool,
    /// If it defines `@main`: whether a linker can see that, or why not.
    pub main: Option<Result<(), Failure>>,
}

pub struct Job<'a> {
    tuning: &'a Tuning,
    pub writes_assembly: bool,
    last: Instant,
    timings: Vec<(String, Duration)>,
}

impl<'a> Job<'a> {
    pub fn new(tuning: &'a Tuning) -> Self {
        Self { tuning, writes_assembly: false, last: Instant::now(), timings: Vec::new() }
    }

    pub fn assembly(self, writes_assembly: bool) -> Self {
        Self { writes_assembly, ..self }
    }

    /// Counts the time since the last step toward one of this name.
    pub fn step_done(&mut self, name: &str) {
        let now = Instant::now();
        self.timings.push((name.into(), now - std::mem::replace(&mut self.last, now)));
    }

    pub fn compile_file(self, file: &Path, target: &Target) -> Result<Compiled, Failure> {
        self.compile_source(&Source::read(file)?, target)
    }

    pub fn compile_source(self, source: &Source, target: &Target) -> Result<Compiled, Failure> {
        self.compile_source_with(source, target, |job, module, options, text, blame| {
            job.compile(module, options, text, blame)
        })
    }

    #[cfg(feature = "jit")]
    pub fn compile_for_memory(self, source: &Source, target: &Target) -> Result<Compiled<jit::Unit>, Failure> {
        self.compile_source_with(source, target, |job, module, options, text, blame| {
            jit::Unit::reaching_far(module, |module| {
                job.compile_with(module, options, text, blame, |functions, options| {
                    driver::write(module, functions, options, jit::Unit::new)
                })
            })
        })
    }

    fn compile_source_with<T>(
        mut self,
        source: &Source,
        target: &Target,
        compile: impl FnOnce(&mut Self, &Module, Options, Option<&Source>, &dyn Fn(Error) -> Failure) -> Result<T, Failure>,
    ) -> Result<Compiled<T>, Failure> {
        let threads = self.tuning.threads.map(usize::from).filter(|&threads| threads > 0);
        let threads = threads.or_else(|| Some(std::thread::available_parallelism().ok()?.get()));
        let (module, target) = source.parse(target, threads.unwrap_or(1))?;
        self.step_done("parse");
        let options = match target.options() {
            Ok(options) => options,
            // A fault in the input is worth hearing of even where it could not be compiled.
            Err(failure) => {
                return Err(crate::verify(&module).map_or_else(|error| source.blame(&error), |()| failure));
            }
        };
        let mach_text = Some(source).filter(|source| source.language == Language::Mach);
        let blame = |error| source.blame_all(&error, &module, &options);
        let output = compile(&mut self, &module, options.clone(), mach_text, &blame)?;
        self.finish(&source.name);
        let main = module.find_symbol("main").filter(|&it| module.defines(it)).map(|symbol| {
            let info = module.symbol_info(symbol);
            match info.linkage == Linkage::Local && !info.is_hidden {
                true => {
                    Err(source.blame(&Error::at(info.position, "@main must be `export` for a program to start there")))
                }
                false => Ok(()),
            }
        });
        Ok(Compiled { output, target, needs_runtime: module.needs_builtin_runtime(), main })
    }

    pub fn compile(
        &mut self,
        module: &Module,
        options: Options,
        source: Option<&Source>,
        blame: impl Fn(Error) -> Failure,
    ) -> Result<Vec<u8>, Failure> {
        let writes_assembly = self.writes_assembly;
        self.compile_with(module, options, source, blame, |functions, options| match writes_assembly {
            true => driver::write_assembly(module, functions, options).map(String::into_bytes),
            false => driver::write_object(module, functions, options),
        })
    }

    fn compile_with<T>(
        &mut self,
        module: &Module,
        options: Options,
        source: Option<&Source>,
        blame: impl Fn(Error) -> Failure,
        write: impl FnOnce(&[CompiledFunction], &Options) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let Tuning { level, threads, dump, explain, timings } = *self.tuning;
        let mut options = options.optimise(level > 0).thorough(level > 1).threads(threads.map_or(0, usize::from));
        options.codegen.timed = timings;
        let has_dwarf = options.codegen.debug;
        options.codegen.debug |= dump == Some(Dump::Homes);
        options.codegen.listing = self.writes_assembly || explain || dump == Some(Dump::Emit);
        options.codegen.dump = match dump {
            Some(Dump::Ssa | Dump::Graph | Dump::Passes) => Some(Stage::Ssa),
            Some(Dump::Select) => Some(Stage::Select),
            Some(Dump::Allocate) => Some(Stage::Allocate),
            _ => None,
        };
        if explain || dump.is_some() {
            options.codegen.disabled = Optimisations::of(&[Optimisation::UnusedFunctions]);
        }
        options.codegen.draws_graph = dump == Some(Dump::Graph);
        options.codegen.dumps_passes = dump == Some(Dump::Passes);
        if dump == Some(Dump::Mach) {
            files::print(module.to_string().as_bytes())?;
        }
        let (functions, stages) = driver::generate_code(module, &options).map_err(&blame)?;
        self.step_done("generate code");
        self.timings
            .extend(Stage::ALL.iter().zip(stages).map(|(stage, time)| (format!("  {stage:?}").to_lowercase(), time)));
        options.codegen.debug = has_dwarf;
        let object = write(&functions, &options).map_err(blame)?;
        self.step_done("make object");
        let mut text = match dump {
            Some(Dump::Emit) => explain::instructions(module, &functions),
            Some(Dump::Homes) => explain::homes(module, &functions),
            _ => functions.iter().map(|function| function.dump.as_str()).collect(),
        };
        if explain {
            text += &explain::choices(module, &functions, source);
        }
        files::print(text.as_bytes())?;
        Ok(object)
    }

    /// The indented stages add up the time of all threads.
    pub fn finish(self, name: &str) {
        if self.tuning.timings {
            let total = self.timings.iter().filter(|(step, _)| !step.starts_with(' ')).map(|&(_, time)| time).sum();
            let mut text = format!("{name}\n");
            for (step, time) in self.timings.into_iter().chain([("total".into(), total)]) {
                _ = writeln!(text, "{:10.3} ms  {step}", time.as_secs_f64() * 1e3);
            }
            // With standard error gone, there is nowhere to say so.
            _ = io::Write::write_all(&mut io::stderr(), text.as_bytes());
        }
    }
}
