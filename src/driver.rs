//! The steps from a module to an object. The command line takes them one at a time.
//!
//! Unstable: what is public here is for machlift's own tests and fuzzers, and may change in any release.

use std::cmp::Reverse;
use std::sync::Mutex;

use codegen::{Compiler, Job, Timings};
use mach::compiled::CompiledFunction;
use mach::{Error, ErrorKind, Module, SafepointFormat};
use object_writer::Contents;
use rayon::prelude::*;

use crate::{Options, spare, stack_maps};

/// With fewer instructions than this, starting threads takes longer than they save.
const WORTH_THREADS: usize = 4000;

/// Verifies a module, and checks that the target can make its calls.
pub fn check(module: &Module, options: &Options) -> Result<(), Error> {
    errors(module, options).next().map_or(Ok(()), Err)
}

/// What `check` finds in each function.
pub(crate) fn errors<'a>(module: &'a Module, options: &Options) -> impl Iterator<Item = Error> + use<'a> {
    let (first, mut compiler) =
        (mach::verify_declarations(module).err(), Compiler::new(options.machine, options.codegen));
    let functions = if first.is_none() { module.functions() } else { &[] };
    first.into_iter().chain(functions.iter().filter_map(move |function| compiler.check(module, function).err()))
}

/// Compiles each function, and then adds those that the runtime description asks for.
pub fn generate_code(module: &Module, options: &Options) -> Result<(Vec<CompiledFunction>, Timings), Error> {
    mach::verify_declarations(module)?;
    let (mut functions, timings) = compile_functions(module, options)?;
    functions.extend(codegen::generate_stubs(options.machine, options.codegen, module, &functions)?);
    Ok((functions, timings))
}

/// Of several errors, the first in the module is returned.
fn compile_functions(module: &Module, options: &Options) -> Result<(Vec<CompiledFunction>, Timings), Error> {
    let (functions, compiler) = (module.functions(), || Compiler::new(options.machine, options.codegen));
    let size: usize = functions.iter().map(|function| function.body.len()).sum();
    if options.threads == 1 || size < WORTH_THREADS || functions.len() == 1 {
        return spare::with_compiler(options, size < WORTH_THREADS, |compiler| {
            let run = |batch: &[usize], job: &Job| batch.iter().map(|&index| (index, job(compiler, index))).collect();
            Ok((codegen::compile_module(module, options.codegen, run)?, compiler.timings()))
        });
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(options.threads.min(functions.len())).build();
    let pool =
        pool.map_err(|error| Error::new(format!("cannot start threads: {error}")).with_kind(ErrorKind::System))?;
    let compilers: Vec<Mutex<Compiler>> = (0..pool.current_num_threads()).map(|_| Mutex::new(compiler())).collect();
    let own = |thread: usize| compilers[thread].lock().expect("no thread has panicked");
    let run = |batch: &[usize], job: &Job| {
        let one = |index: usize| (index, job(&mut own(rayon::current_thread_index().unwrap_or(0)), index));
        // The largest go first, so that no thread is left with one at the end.
        let mut order = batch.to_vec();
        order.sort_by_key(|&index| Reverse(functions[index].body.len()));
        if order.len() > 1 {
            order.into_iter().par_bridge().map(one).collect()
        } else {
            order.into_iter().map(one).collect()
        }
    };
    let compiled = pool.install(|| codegen::compile_module(module, options.codegen, run))?;
    let timings = std::array::from_fn(|stage| (0..compilers.len()).map(|thread| own(thread).timings()[stage]).sum());
    Ok((compiled, timings))
}

pub(crate) fn write_object(
    module: &Module,
    functions: &[CompiledFunction],
    options: &Options,
) -> Result<Vec<u8>, Error> {
    write(module, functions, options, object_writer::write_object)
}

/// The functions must have their listings.
pub(crate) fn write_assembly(
    module: &Module,
    functions: &[CompiledFunction],
    options: &Options,
) -> Result<String, Error> {
    write(module, functions, options, object_writer::write_assembly)
}

pub(crate) fn write<T>(
    module: &Module,
    functions: &[CompiledFunction],
    options: &Options,
    writer: fn(Contents) -> Result<T, Error>,
) -> Result<T, Error> {
    let table = match module.runtime().safepoints() {
        #[cfg(feature = "ocaml")]
        Some((SafepointFormat::Ocaml, symbol)) => Some(ocaml::frame_table(module, symbol, functions)?),
        Some((SafepointFormat::Machlift, symbol)) => Some(stack_maps::table(module, symbol, functions)?),
        Some((format, _)) => {
            let message = format!("safepoints in the format `{format}` need the Cargo feature of that name");
            return Err(Error::new(message).with_kind(ErrorKind::Unsupported));
        }
        None => None,
    };
    let (format, section_prefix) = (options.format(), options.section_prefix.as_deref());
    let codegen::Options { debug, protects_branches, .. } = options.codegen;
    writer(Contents {
        format,
        module,
        functions,
        generated: table.as_slice(),
        section_prefix,
        debug: debug.then_some(&options.dwarf),
        protects_branches,
    })
}
