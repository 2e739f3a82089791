//! A small, quick code generator. Build a [`Module`] of Mach, or [`parse`] one, and [`compile`] it to an object file.
//!
//! ```
//! use machlift::{Builder, Linkage, Module, Op, Options, Signature, Type};
//!
//! let mut module = Module::new();
//! let double = module.declare_function("double", &Signature::new(&[Type::I64], &[Type::I64]));
//! module.set_linkage(double, Linkage::Export);
//!
//! let mut body = Builder::new(&mut module, double)?;
//! let x = body.params()[0];
//! let twice = body.op(Op::Mul, &[x.into(), 2.into()]);
//! body.ret(&[twice.into()]);
//! body.finish()?;
//!
//! let object = machlift::compile(&module, &Options::for_target("aarch64-unknown-linux-gnu")?)?;
//! assert!(object.starts_with(b"\x7fELF"));
//! # Ok::<(), machlift::Error>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

#[cfg(feature = "cli")]
mod cli;
#[doc(hidden)]
pub mod driver;
mod evaluate;
mod options;
mod spare;
mod stack_maps;

#[cfg(feature = "cli")]
pub use cli::run_command_line;
pub use evaluate::evaluate;
#[cfg(feature = "jit")]
pub use jit::{Jit, ModuleId};
pub use mach::interpret::Limits;
pub use mach::{
    Builder, Chunk, Clause, Convention, Data, DataItem, DebugType, DebugTypeId, Description, Encoding, Error,
    ErrorKind, Extent, Field, FieldType, Form, FunctionOption, Label, Linkage, Location, LocationId, Member, Modifier,
    Module, Name, Op, Operand, Ordering, RecordKind, Reg, Runtime, RuntimeNumber, RuntimeSymbol, SafepointFormat,
    Signature, SignatureId, StructId, Symbol, Type, parse, verify,
};
pub use options::Options;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/front-ends.md")]
#[doc = include_str!("../docs/interpreter.md")]
#[cfg_attr(feature = "jit", doc = include_str!("../docs/jit.md"))]
struct Manual;

/// The names and contents of the C files of the runtime that [`Module::use_builtin_runtime`] describes.
///
/// Write them into one folder, and link the program with the one whose name ends in `.c`.
pub const RUNTIME_FILES: &[(&str, &str)] = &[
    ("machlift_runtime.c", include_str!("../runtime/machlift_runtime.c")),
    ("machlift_runtime.h", include_str!("../runtime/machlift_runtime.h")),
    ("machlift_stack_maps.h", include_str!("../runtime/machlift_stack_maps.h")),
];

/// Translates the text of LLVM IR. It needs the Cargo feature `llvm`.
///
/// It also returns the options for the target, since the IR holds for that alone. The target is `triple`, or else the one
/// that the text states, or else this machine. If the first two clash, that is an error.
///
/// ```
/// let text = "define i32 @twice(i32 %x) {
///     %sum = add nsw i32 %x, %x
///     ret i32 %sum
/// }";
/// let (module, options) = machlift::translate_llvm(text, Some("aarch64-unknown-linux-gnu"))?;
/// assert!(machlift::compile(&module, &options)?.starts_with(b"\x7fELF"));
/// # Ok::<(), machlift::Error>(())
/// ```
#[cfg(feature = "llvm")]
pub fn translate_llvm(text: &str, triple: Option<&str>) -> Result<(Module, Options), Error> {
    let given = triple.map(Options::for_target).transpose()?;
    let (module, triple) =
        llvm::translate(text, "<LLVM IR>", given.as_ref().map(|it| &it.triple), options::has_back_end)?;
    Ok((module, given.map_or_else(|| Options::for_target(&triple.to_string()), Ok)?))
}

/// Verifies a module, and returns the bytes of its object file.
pub fn compile(module: &Module, options: &Options) -> Result<Vec<u8>, Error> {
    let (functions, _) = driver::generate_code(module, options)?;
    driver::write_object(module, &functions, options)
}

/// Verifies a module, and returns text from which GNU as or clang makes the same code.
pub fn compile_to_assembly(module: &Module, options: &Options) -> Result<String, Error> {
    let mut options = options.clone();
    options.codegen.listing = true;
    let (functions, _) = driver::generate_code(module, &options)?;
    driver::write_assembly(module, &functions, &options)
}

#[cfg(feature = "jit")]
impl jit::Compile for Options {
    fn compile(&self, module: &Module) -> Result<jit::Unit, Error> {
        jit::Unit::reaching_far(module, |module| {
            let (functions, _) = driver::generate_code(module, &Options { keeps_compiler: true, ..self.clone() })?;
            driver::write(module, &functions, self, jit::Unit::new)
        })
    }
}
