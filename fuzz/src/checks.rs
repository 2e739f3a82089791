//! What must hold of a program.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use mach::interpret::{Cause, Interpreter, Limits};
use mach::{Convention, Module};
use machlift::Options;

use super::blame;
use super::generate::AS_INTERPRETED;
use super::runner::{Mode, Request, Runner, describe};
use super::target::{MACH_O, TARGETS, Target};

const MAX_STEPS: u64 = 1_000_000;
/// What the generator writes and Apple's arm64 refuses. It packs arguments on the stack, so a caller may be given less.
const REFUSED_BY_APPLE: [&str; 2] = ["cannot be a variadic argument on Apple", "cannot be a jump on Apple"];

pub enum Verdict {
    Passed,
    /// The program proves nothing, for this reason.
    Discarded(String),
    /// The reducer keeps `kind` the same.
    Failed {
        kind: String,
        detail: String,
    },
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Verdict::Passed => write!(out, "passed"),
            Verdict::Discarded(reason) => write!(out, "discarded: {reason}"),
            Verdict::Failed { kind, detail } => write!(out, "{kind}\n{detail}"),
        }
    }
}

pub fn failed(kind: impl fmt::Display, detail: impl fmt::Display) -> Verdict {
    Verdict::Failed { kind: kind.to_string(), detail: detail.to_string() }
}

pub fn discarded(reason: impl fmt::Display) -> Verdict {
    Verdict::Discarded(reason.to_string())
}

/// A panic is a failure like any other.
pub fn judge(check: impl FnOnce() -> Result<(), Verdict>) -> Verdict {
    match catch_unwind(AssertUnwindSafe(check)) {
        Ok(outcome) => outcome.err().unwrap_or(Verdict::Passed),
        Err(panic) => {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            failed("a panic", message.unwrap_or_default())
        }
    }
}

/// A way to compile.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Plain,
    Optimised,
    /// As a large function is by default, in one round.
    Hurried,
    /// As a function is that is too tangled for its budget.
    Demoted,
}

const LEVELS: [Level; 4] = [Level::Plain, Level::Optimised, Level::Hurried, Level::Demoted];

fn options(target: &Target, level: Level) -> Options {
    let mut options = target.options().optimise(level != Level::Plain).thorough(level == Level::Optimised);
    options.codegen.always_hurries = level == Level::Hurried;
    (options.codegen.always_demotes, options.codegen.disabled) = (level == Level::Demoted, blame::disabled());
    options
}

fn plain_targets() -> impl Iterator<Item = &'static Target> {
    TARGETS.iter().filter(|target| !target.is_variant())
}

fn describe_level(target: &Target, level: Level) -> String {
    format!("{} {}", target.name, ["at -O0", "at -O2", "in one round", "with demoted registers"][level as usize])
}

fn valid(text: &str, target: &Target) -> Result<Module, Verdict> {
    let module = mach::parse(text).map_err(discarded)?;
    machlift::driver::check(&module, &options(target, Level::Plain)).map_err(discarded)?;
    Ok(module)
}

/// A failure, unless the target refuses the program before it generates any code.
fn not_compiled(module: &Module, options: &Options, level: &str, error: mach::Error) -> Verdict {
    machlift::driver::check(module, options)
        .map_or_else(discarded, |()| failed(format!("{level}: not compiled"), error))
}

fn interpreter<'a>(module: &'a Module, target: &Target) -> Result<Interpreter<'a>, Verdict> {
    let mut limits = Limits::default();
    (limits.steps, limits.bytes, limits.depth) = (MAX_STEPS, 1 << 20, 200);
    Interpreter::new(module, limits, options(target, Level::Plain).machine.fuses_multiply_add()).map_err(discarded)
}

fn as_interpreted(text: &str) -> String {
    text.lines().flat_map(|line| [line.split_once(AS_INTERPRETED).map_or(line, |parts| parts.1), "\n"]).collect()
}

/// Machine code gives the interpreter's result, or traps where that does, and leaves the same bytes in `@memory`, optimised or not.
pub fn agrees_with_interpreter(text: &str, runner: &mut Runner) -> Verdict {
    let target = runner.target;
    judge(|| {
        let module = mach::parse(text).map_err(discarded)?;
        let model = text.contains(AS_INTERPRETED).then(|| mach::parse(&as_interpreted(text)));
        let model = model.transpose().map_err(discarded)?;
        let mut interpreter = interpreter(model.as_ref().unwrap_or(&module), target)?;
        let start = if module.find_symbol("start").is_some() { "start" } else { "run" };
        let results = match interpreter.run(start, &[]) {
            Err(stop) if stop.cause == Cause::Trap => Vec::new(),
            outcome => outcome.map_err(|stop| discarded(format!("{:?}: {}", stop.cause, stop.error)))?,
        };
        if let Some(choice) = interpreter.target_choice() {
            return Err(discarded(choice));
        }
        let signature = module.find_symbol("run").and_then(|run| module.symbol_info(run).signature);
        let signature = &module.signatures()[signature.ok_or_else(|| discarded("there is no @run"))?];
        if signature.results != [mach::Type::I64] {
            return Err(discarded("@run does not return one i64"));
        }
        let memory = match module.find_symbol("memory") {
            Some(_) => interpreter.data("memory").ok_or_else(|| discarded("@memory has undefined bits"))?,
            None => &[],
        };
        let expected = describe(results.first().copied(), memory);
        let modes: &[Mode] = match signature.convention {
            Convention::Managed => &[Mode::AlwaysCollecting, Mode::SeldomCollecting],
            _ => &[Mode::C],
        };
        // Hurrying and demotion know no target, so half of the targets are enough for each.
        let third = if target.is_variant() { Level::Demoted } else { Level::Hurried };
        for level in [Level::Plain, Level::Optimised, third] {
            let (options, level) = (options(target, level), describe_level(target, level));
            let object = match runner.jit_host {
                Some(_) => machlift::driver::check(&module, &options)
                    .map(|()| format!("-O{}\n{text}", u8::from(options.codegen.optimise)).into_bytes()),
                None => machlift::compile(&module, &options),
            };
            let object = object.map_err(|error| not_compiled(&module, &options, &level, error))?;
            for &mode in modes {
                match runner.run(&object, Request { mode, memory_bytes: memory.len() }) {
                    Ok(outcome) if outcome == expected => {}
                    Ok(outcome) => {
                        let detail = format!("interpreter:  {expected}\nmachine code: {outcome}");
                        return Err(failed(format!("{level}, {mode:?}: a wrong result"), detail));
                    }
                    Err(fault) => {
                        return Err(failed(format!("{level}, {mode:?}: {fault}"), format!("interpreter: {expected}")));
                    }
                }
            }
        }
        Ok(())
    })
}

/// The symbolic checker accepts each allocation, and each kind of object can be written, with debug information.
pub fn allocates_soundly(text: &str) -> Verdict {
    judge(|| {
        let has_ops = |triple: &str| triple.starts_with("x86_64") || !text.contains("f80.");
        let module = valid(text, plain_targets().find(|it| has_ops(it.triple)).expect("x86-64 has all ops"))?;
        plain_targets().filter(|it| has_ops(it.triple)).try_for_each(|target| compile_checked(&module, target))?;
        for triple in plain_targets().map(|target| &target.triple).chain(MACH_O).filter(|it| has_ops(it)) {
            let mut options = Options::for_target(triple).expect("the target has a back end").debug(true);
            (options.codegen.checks_allocation, options.codegen.disabled) = (true, blame::disabled());
            match machlift::compile(&module, &options) {
                Err(error) if REFUSED_BY_APPLE.iter().any(|it| error.message().contains(it)) => {}
                compiled => _ = compiled.map_err(|error| failed(format!("{triple}: not compiled"), error))?,
            }
        }
        Ok(())
    })
}

fn compile_checked(module: &Module, target: &Target) -> Result<(), Verdict> {
    for level in LEVELS {
        let (mut options, optimise) = (options(target, level), level != Level::Plain);
        options.codegen.checks_allocation = true;
        (options.codegen.debug, options.codegen.listing) = (true, optimise);
        let compiled = machlift::driver::generate_code(module, &options);
        compiled.map_err(|error| failed(format!("{}: not compiled", describe_level(target, level)), error))?;
    }
    Ok(())
}

/// Nothing panics, an error points into the text, and what verifies prints, parses back, compiles and interprets.
pub fn survives_text(text: &str) -> Verdict {
    judge(|| {
        let refused = |error: mach::Error| match error.offset() {
            Some(offset) if !text.is_char_boundary(offset) => failed("an error outside the text", error),
            _ => discarded(error),
        };
        let module = mach::parse(text).map_err(refused)?;
        mach::verify(&module).map_err(refused)?;
        let printed = module.to_string();
        let again = mach::parse(&printed).and_then(|again| mach::verify(&again).map(|()| again));
        let reprinted = again.map_err(|error| failed("printed text is refused", error))?.to_string();
        if let Some((first, second)) =
            printed.split('\n').zip(reprinted.split('\n')).find(|(first, second)| first != second)
        {
            return Err(failed("printed text reads back as another module", format!("{first}\n{second}")));
        }
        for target in plain_targets() {
            machlift::driver::check(&module, &options(target, Level::Plain)).map_err(refused)?;
            compile_checked(&module, target)?;
            // This also refuses a module with much data, whose object would take long to write.
            let mut interpreter = interpreter(&module, target)?;
            for function in module.functions() {
                _ = interpreter.run(module.symbol_name(function.symbol), &vec![1; function.param_count]);
            }
            // A format of safepoints has limits of its own.
            machlift::compile(&module, &options(target, Level::Optimised).debug(true)).map_err(refused)?;
        }
        Ok(())
    })
}
