//! From what was read to a Mach module.
//!
//! A value of LLVM's becomes a list of *parts*, each a Mach operand. An aggregate or a vector has those of its members,
//! one after another, and an integer has one for each 64 bits.
//!
//! | File | What it translates |
//! |---|---|
//! | `symbols`, `data` | Globals: their names and linkage, and their contents |
//! | `function`, `control`, `labels` | A function's values and blocks; its terminators and phis; the addresses of blocks |
//! | `arithmetic`, `aggregates`, `exceptions`, `memory`, `atomics` | The other instructions |
//! | `vectors`, `long_floats` | The instructions on vectors that Mach's can hold, and on `long double` |
//! | `abi`, `calls`, `intrinsics` | Signatures, and the calls of functions and of `llvm.*` |
//! | `variables` | Debug records, and the locations of instructions |
//! | `code`, `integers`, `bits` | Nothing of LLVM's: they write Mach, and its arithmetic on integers of any width |

mod abi;
mod aggregates;
mod arithmetic;
mod atomics;
mod bits;
mod calls;
mod code;
mod control;
mod data;
mod exceptions;
mod function;
mod integers;
mod intrinsics;
mod labels;
mod long_floats;
mod memory;
mod symbols;
mod variables;
mod vectors;

use std::cell::OnceCell;
use std::rc::Rc;

use mach::Module;
use target_lexicon::{Architecture, BinaryFormat, Triple};

use self::abi::Abi;
use self::labels::Labels;
use self::symbols::Symbols;
use crate::Result;
use crate::ast::{Definition, Function, GlobalKind, Source};
use crate::metadata::Locations;
use crate::parser::Bodies;
use crate::types::Types;

/// What the translation depends on of the target.
#[derive(Clone, Copy)]
struct Target {
    /// If not, it is x86-64.
    is_arm64: bool,
    is_apple: bool,
}

/// What is shared by the functions and data of a module.
struct Unit<'a> {
    source: &'a Source<'a>,
    /// A function's translation shares them, and reading the next adds to them.
    types: Rc<Types<'a>>,
    bodies: Bodies<'a>,
    target: Target,
    symbols: Symbols,
    abi: Abi,
    labels: Labels<'a>,
    locations: Locations<'a>,
    /// Whether some function has landing pads.
    unwinds: bool,
    /// Whether some function may use AVX, which passes wide vectors in another way.
    has_avx: OnceCell<bool>,
}

impl<'a> Unit<'a> {
    fn read(&mut self, function: &Function<'a>) -> Result<Definition<'a>> {
        self.bodies.read(function, Rc::get_mut(&mut self.types).expect("no function is being translated"))
    }
}

pub fn module<'a>(
    source: &'a Source<'a>,
    types: Types<'a>,
    bodies: Bodies<'a>,
    file: &str,
    triple: &Triple,
) -> Result<Module> {
    let is_arm64 = match triple.architecture {
        Architecture::Aarch64(_) => true,
        Architecture::X86_64 => false,
        _ => return crate::unsupported(source.triple.map_or(0, |it| it.1), format!("the target {triple}")),
    };
    let (target, mut module) =
        (Target { is_arm64, is_apple: triple.binary_format == BinaryFormat::Macho }, Module::new());
    module.set_source_name(file);
    let locations = Locations::new(source, &mut module, file);
    let mut unit = Unit {
        source,
        types: Rc::new(types),
        bodies,
        target,
        symbols: Symbols::new(source),
        abi: Abi::default(),
        labels: Labels::default(),
        locations,
        has_avx: OnceCell::new(),
        unwinds: source
            .globals
            .iter()
            .any(|it| matches!(&it.kind, GlobalKind::Function(it) if it.personality.is_some())),
    };
    unit.find_labels()?;
    unit.declare_definitions(&mut module)?;
    for &id in &source.order {
        match &source.globals[id].kind {
            GlobalKind::Function(function) if unit.symbols.body(id).is_some() => {
                unit.function(&mut module, id, function)?
            }
            GlobalKind::Variable { is_constant, initial: Some(initial) } => {
                unit.variable(&mut module, id, *is_constant, initial)?
            }
            _ => {}
        }
    }
    unit.locations.finish(&mut module);
    Ok(module)
}
