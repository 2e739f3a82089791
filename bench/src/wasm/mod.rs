//! Translates a WebAssembly 1.0 command to Mach, to be linked with `stub.c`.
//!
//! Each function takes the address of the memory before its own parameters. The stub keeps 8 GiB behind that address
//! unmapped, so an access out of bounds faults. A load whose value changes nothing may be optimised away, with its
//! fault, unless it is dropped at once.

mod body;
mod control;
pub(crate) mod numeric;

use anyhow::{Context, Result, bail, ensure};
use machlift::{Builder, Data, DataItem, Linkage, Module, Op, Operand, Signature, SignatureId, Symbol, Type};
use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExternalKind, FuncType, Import, Operator, Parser, Payload, TypeRef,
    ValType, Validator, WasmFeatures,
};

/// What the stub provides of WASI: each name with its parameters, as `i` for `i32` and `I` for `i64`.
const WASI: &[(&str, &str)] = &[
    ("args_get", "ii"),
    ("args_sizes_get", "ii"),
    ("environ_get", "ii"),
    ("environ_sizes_get", "ii"),
    ("clock_time_get", "iIi"),
    ("fd_close", "i"),
    ("fd_fdstat_get", "ii"),
    ("fd_prestat_get", "ii"),
    ("fd_prestat_dir_name", "iii"),
    ("fd_read", "iiii"),
    ("fd_seek", "iIii"),
    ("fd_write", "iiii"),
    ("proc_exit", "i"),
];

/// An entry of the table is a function's address and then the number of its signature, or zeros.
const ENTRY_BYTES: i64 = 16;
const MAX_TABLE_ENTRIES: u64 = 1 << 20;
const PAGE_BYTES: u64 = 1 << 16;
const MAX_PAGES: u64 = 1 << 16;

#[derive(Clone, Copy)]
enum Global {
    Constant(Operand),
    Variable(Symbol, Type),
}

/// What function bodies refer to, by their WebAssembly indices.
struct Items {
    types: Vec<SignatureId>,
    functions: Vec<(Symbol, SignatureId)>,
    globals: Vec<Global>,
    table: Symbol,
    table_size: u64,
    grow: Symbol,
}

struct Importer<'a> {
    module: Module,
    items: Items,
    next_body: usize,
    entries: Vec<Option<u32>>,
    /// The first and the greatest size of the memory.
    pages: (u64, u64),
    segments: Vec<(u32, &'a [u8])>,
    start: Option<u32>,
    entry: Option<u32>,
}

/// Beyond 1.0 it takes sign extension and saturating conversion, which compilers use by default.
pub fn import(bytes: &[u8]) -> Result<Module> {
    let features = WasmFeatures::WASM1 | WasmFeatures::SIGN_EXTENSION | WasmFeatures::SATURATING_FLOAT_TO_INT;
    Validator::new_with_features(features).validate_all(bytes).context("this is not valid WebAssembly 1.0")?;
    let mut module = Module::new();
    let (table, grow) =
        (module.symbol("table"), declare_stub(&mut module, "wasm_grow", &[Type::I64, Type::I32], &[Type::I32]));
    let items = Items { types: Vec::new(), functions: Vec::new(), globals: Vec::new(), table, table_size: 0, grow };
    let (entries, segments) = (Vec::new(), Vec::new());
    let mut importer =
        Importer { module, items, next_body: 0, entries, pages: (0, 0), segments, start: None, entry: None };
    Parser::new(0).parse_all(bytes).try_for_each(|payload| importer.section(payload?))?;
    importer.define_table()?;
    importer.define_entry()?;
    Ok(importer.module)
}

fn declare_stub(module: &mut Module, name: &str, params: &[Type], results: &[Type]) -> Symbol {
    let symbol = module.declare_function(name, &Signature::new(params, results));
    module.set_linkage(symbol, Linkage::Direct);
    symbol
}

fn value_type(ty: ValType) -> Type {
    match ty {
        ValType::I32 => Type::I32,
        ValType::I64 => Type::I64,
        ValType::F32 => Type::F32,
        ValType::F64 => Type::F64,
        _ => unreachable!("validation admits only numbers"),
    }
}

fn signature(ty: &FuncType) -> Signature {
    let params: Vec<Type> = [Type::I64].into_iter().chain(ty.params().iter().copied().map(value_type)).collect();
    Signature::new(&params, &ty.results().iter().copied().map(value_type).collect::<Vec<_>>())
}

/// Equal signatures have equal numbers, and none has 0.
fn signature_number(id: SignatureId) -> i64 {
    id.index() as i64 + 1
}

fn literal(operator: &Operator) -> Option<(Type, i64)> {
    Some(match *operator {
        Operator::I32Const { value } => (Type::I32, value.into()),
        Operator::I64Const { value } => (Type::I64, value),
        Operator::F32Const { value } => (Type::F32, value.bits().into()),
        Operator::F64Const { value } => (Type::F64, value.bits() as i64),
        _ => return None,
    })
}

fn evaluate(expression: &ConstExpr) -> Result<(Type, i64)> {
    literal(&expression.get_operators_reader().read()?).context("an initial value is not a literal")
}

impl<'a> Importer<'a> {
    fn section(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => {
                for ty in types.into_iter_err_on_gc_types() {
                    self.items.types.push(self.module.signature(&signature(&ty?)));
                }
            }
            Payload::ImportSection(imports) => imports.into_imports().try_for_each(|import| self.import(import?))?,
            Payload::FunctionSection(types) => {
                self.next_body = self.items.functions.len();
                for ty in types {
                    let id = self.items.types[ty? as usize];
                    let (name, signature) =
                        (format!("f{}", self.items.functions.len()), self.module.signatures()[id].clone());
                    self.items.functions.push((self.module.declare_function(&name, &signature), id));
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    self.items.table_size = table?.ty.initial;
                    ensure!(self.items.table_size <= MAX_TABLE_ENTRIES, "the table is over {MAX_TABLE_ENTRIES} long");
                    self.entries = vec![None; self.items.table_size as usize];
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    self.pages = memory.map(|it| (it.initial, it.maximum.unwrap_or(MAX_PAGES)))?;
                }
            }
            Payload::GlobalSection(globals) => globals.into_iter().try_for_each(|global| self.global(global?))?,
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    if (export.name, export.kind) == ("_start", ExternalKind::Func) {
                        self.entry = Some(export.index);
                    }
                }
            }
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(elements) => elements.into_iter().try_for_each(|it| self.elements(it?))?,
            Payload::DataSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    let DataKind::Active { offset_expr, .. } = &segment.kind else { bail!("data is passive") };
                    let offset = evaluate(offset_expr)?.1 as u32;
                    let end = u64::from(offset) + segment.data.len() as u64;
                    ensure!(end <= self.pages.0 * PAGE_BYTES, "data at {offset} does not fit in the memory");
                    self.segments.push((offset, segment.data));
                }
            }
            Payload::CodeSectionEntry(code) => {
                body::translate(&mut self.module, &self.items, self.items.functions[self.next_body], &code)?;
                self.next_body += 1;
            }
            _ => {}
        }
        Ok(())
    }

    fn import(&mut self, Import { module, name, ty }: Import) -> Result<()> {
        let known = WASI.iter().find(|it| it.0 == name && module == "wasi_snapshot_preview1");
        let (Some((_, letters)), TypeRef::Func(ty)) = (known, ty) else {
            let names: Vec<&str> = WASI.iter().map(|it| it.0).collect();
            bail!("it imports `{module}.{name}`, but the stub has only these functions of WASI: {}", names.join(", "));
        };
        let own = letters.chars().map(|letter| if letter == 'i' { Type::I32 } else { Type::I64 });
        let params: Vec<Type> = [Type::I64].into_iter().chain(own).collect();
        let results = if name == "proc_exit" { &[][..] } else { &[Type::I32] };
        let id = self.module.signature(&Signature::new(&params, results));
        ensure!(id == self.items.types[ty as usize], "it imports `{name}` with another type than WASI's");
        self.items.functions.push((declare_stub(&mut self.module, &format!("wasi_{name}"), &params, results), id));
        Ok(())
    }

    fn global(&mut self, global: wasmparser::Global) -> Result<()> {
        let (ty, bits) = evaluate(&global.init_expr)?;
        if !global.ty.mutable {
            self.items.globals.push(Global::Constant(Operand::typed(ty, bits)));
            return Ok(());
        }
        let symbol = self.module.symbol(&format!("global{}", self.items.globals.len()));
        self.items.globals.push(Global::Variable(symbol, ty));
        Ok(self.module.define_data(Data::new(symbol, vec![DataItem::I64(bits)]))?)
    }

    fn elements(&mut self, element: wasmparser::Element) -> Result<()> {
        let (ElementKind::Active { offset_expr, .. }, ElementItems::Functions(functions)) =
            (element.kind, element.items)
        else {
            bail!("elements are not an active list of functions")
        };
        let first = evaluate(&offset_expr)?.1 as u32 as usize;
        let entries = self.entries.get_mut(first..first + functions.count() as usize);
        for (entry, function) in entries.context("elements do not fit in the table")?.iter_mut().zip(functions) {
            *entry = Some(function?);
        }
        Ok(())
    }

    fn define_table(&mut self) -> Result<()> {
        let entry = |entry: &Option<u32>| match entry.map(|index| self.items.functions[index as usize]) {
            Some((symbol, id)) => [DataItem::Address(symbol, 0), DataItem::I64(signature_number(id))],
            None => [DataItem::I64(0), DataItem::I64(0)],
        };
        let items = self.entries.iter().flat_map(entry).collect();
        Ok(self.module.define_data(Data::read_only(self.items.table, items))?)
    }

    /// `wasm_start` has the stub make the memory, fills it, and runs the program.
    fn define_entry(&mut self) -> Result<()> {
        let module = &mut self.module;
        let (entry, id) = self.items.functions[self.entry.context("it exports no function `_start`")? as usize];
        ensure!(module.signatures()[id].params.len() == 1, "`_start` has parameters");
        let make = declare_stub(module, "wasm_memory", &[Type::I64; 2], &[Type::I64]);
        let symbol = module.declare_function("wasm_start", &Signature::new(&[], &[]));
        module.set_linkage(symbol, Linkage::Export);
        let mut body = Builder::new(module, symbol)?;
        let memory = body.call(make, &[self.pages.0, self.pages.1].map(|pages| (pages as i64).into()))[0];
        for (index, &(offset, bytes)) in self.segments.iter().enumerate() {
            let data = body.module().symbol(&format!("data{index}"));
            body.module().define_data(Data::read_only(data, vec![DataItem::String(bytes.into())]))?;
            let to = body.op(Op::Add, &[memory.into(), i64::from(offset).into()]);
            body.effect(Op::Copy, &[to.into(), data.into(), (bytes.len() as i64).into()]);
        }
        for function in self.start.map(|index| self.items.functions[index as usize].0).into_iter().chain([entry]) {
            body.call(function, &[memory.into()]);
        }
        body.ret(&[]);
        Ok(body.finish()?)
    }
}
