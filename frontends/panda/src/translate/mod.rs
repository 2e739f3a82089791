//! Builds the module: the library, then the program's data and functions.

mod calls;
mod checks;
mod data;
mod function;
mod objects;

use hashbrown::{HashMap, HashSet};
use mach::{Builder, Location, LocationId, Module, Name, Operand, Signature, Symbol, Type};

use crate::Result;
use crate::infer::Inference;
use crate::library::{self, Native};
use crate::program::{Implementation, Method, Program};
use crate::resolve::Body;
use data::Statics;

/// What debuggers call the file of the library's code.
const LIBRARY_FILE: &str = "library.mach";

/// The builder fails only on a symbol that is undeclared or defined twice.
const DISTINCT: &str = "the translation gives each function and each piece of data a symbol of its own";

pub fn module(program: &Program, bodies: &[(Inference, Body)], text: &str, file: &str) -> Result<Module> {
    let mut module = mach::parse(library::CODE).expect("the library is well formed");
    module.set_source_name(LIBRARY_FILE);
    let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let (file, methods) = (module.add_name(file), declare_methods(&mut module, program));
    let mut unit = Unit { program, methods, statics: Statics::default(), file, line_starts };
    for (inference, body) in bodies {
        function::translate(&mut module, &mut unit, body, inference);
    }
    for (id, method) in program.methods.iter().enumerate() {
        let (exception, what) = match method.implementation {
            Implementation::Abstract => ("panda.AbstractMethodError", "abstract"),
            Implementation::Missing if method.slot.is_some() => ("panda.NoSuchMethodError", "external"),
            _ => continue,
        };
        let mut builder = Builder::new(&mut module, unit.methods[id]).expect(DISTINCT);
        unit.begin(&mut builder, method);
        unit.throw(&mut builder, exception, &format!("{what} method \"{}\"", method.name.text));
        builder.finish().expect(DISTINCT);
    }
    let main = program.main()?;
    define_main(&mut module, &program.methods[main], unit.methods[main]);
    unit.statics.define(&mut module, program, &unit.methods);
    Ok(module)
}

/// What the functions of a program share.
struct Unit<'p> {
    program: &'p Program<'p>,
    /// By method.
    methods: Vec<Symbol>,
    statics: Statics,
    file: Name,
    line_starts: Vec<usize>,
}

impl Unit<'_> {
    fn location(&self, module: &mut Module, method: &Method, offset: usize) -> LocationId {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let mut location = Location::new(self.file, line as u32, (offset - self.line_starts[line - 1] + 1) as u32);
        location.function = module.add_name(method.name.text);
        module.add_location(location)
    }

    fn begin(&self, builder: &mut Builder, method: &Method) {
        let location = self.location(builder.module(), method, method.name.offset);
        builder.set_function_location(location);
        builder.set_location(location);
    }

    /// Throws a built-in exception with a fixed message.
    fn throw(&mut self, builder: &mut Builder, exception: &str, message: &str) {
        let class = data::class_symbol(builder.module(), exception);
        let message = self.statics.string(builder, message.as_bytes());
        call_library(builder, "panda_throw_message", &[class.into(), message.into()]);
    }
}

fn call_library(builder: &mut Builder, name: &str, arguments: &[Operand]) -> Option<mach::Reg> {
    let symbol = builder.module().symbol(name);
    builder.call(symbol, arguments).pop()
}

fn signature(method: &Method) -> Signature {
    let params: Vec<Type> = method.params.iter().map(|ty| ty.held_as()).collect();
    Signature::new(&params, method.result.map(|ty| ty.held_as()).as_slice())
}

/// The program's symbols all have a dot and none starts with `machlift.`, so they keep clear of C's and the runtime's.
fn declare_methods(module: &mut Module, program: &Program) -> Vec<Symbol> {
    let (mut taken, mut overloads) = (HashSet::new(), HashMap::new());
    let declare = |method: &Method| match method.implementation {
        Implementation::Library(Native::Managed(name)) => module.symbol(name),
        Implementation::Library(Native::C(name)) => module.declare_function(name, &signature(method)),
        _ => {
            let is_plain = method.owner.is_some() && !method.name.text.starts_with("machlift.");
            let mut name = format!("{}{}", if is_plain { "" } else { "_GLOBAL." }, method.name.text);
            if !taken.insert(name.clone()) {
                let count = overloads.entry(name.clone()).and_modify(|count| *count += 1).or_insert(2);
                name = format!("{name}:{count}");
            }
            module.declare_function(&name, &signature(method).managed())
        }
    };
    program.methods.iter().map(declare).collect()
}

/// The library calls `main` through this, whatever its signature.
fn define_main(module: &mut Module, main: &Method, symbol: Symbol) {
    let adapter = module.symbol("panda_main");
    let mut builder = Builder::new(module, adapter).expect(DISTINCT);
    let arguments: Vec<Operand> = builder.params().into_iter().take(main.params.len()).map(Operand::from).collect();
    let status = builder.call(symbol, &arguments).pop();
    builder.ret(&[status.map_or(0.into(), Operand::from)]);
    builder.finish().expect(DISTINCT);
}
