//! Prints a module so that it parses back unchanged: all but the bodies of its functions.

use std::fmt::{self, Display, Formatter};

use super::literal::{Quoted, write_constant};
use super::names::{Sigilled, SymbolText};
use super::print_body::InstructionText;
use crate::{
    Convention, Data, DataItem, FieldType, Form, Function, Linkage, Location, LocationId, Module, Name, Runtime,
    RuntimeNumber, RuntimeSymbol, Signature, Symbol, Type,
};

impl Display for Module {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write_runtime(out, self)?;
        write_types(out, self)?;
        // By name, since a symbol's number depends on where the text first mentions it.
        let mut externs: Vec<Symbol> = self.symbols().filter(|&symbol| !self.defines(symbol)).collect();
        // A routine that is generated may have been declared too, in order to be called.
        let entry = self.runtime().symbol(crate::RuntimeSymbol::Entry);
        let is_declared = |&it: &Symbol| Some(it) != entry && self.symbol_info(it).signature.is_some();
        externs.extend(self.runtime().generated_symbols().filter(is_declared));
        externs.sort_by_key(|&symbol| self.symbol_name(symbol));
        for symbol in externs {
            let (marks, name) = (marks(self, symbol), SymbolText(self, symbol));
            match self.symbol_info(symbol).signature.map(|id| &self.signatures()[id]) {
                Some(it) => writeln!(out, "extern {marks}{}func {name}{}", convention(it), signature(it, None))?,
                None => writeln!(out, "extern {marks}data {name}")?,
            }
        }
        for &(alias, target) in self.aliases() {
            writeln!(out, "{}alias {} = {}", marks(self, alias), SymbolText(self, alias), SymbolText(self, target))?;
        }
        self.constructors().iter().try_for_each(|&symbol| writeln!(out, "constructor {}", SymbolText(self, symbol)))?;
        self.locations().try_for_each(|(id, location)| write_location(out, self, id, location))?;
        self.data().iter().try_for_each(|data| write_data(out, self, data))?;
        let mut functions = self.functions().iter().map(Function::as_written);
        functions.try_for_each(|function| InstructionText::new(self, function).write_function(out))
    }
}

/// The words before `func`, `data` or `label`.
pub(super) fn marks(module: &Module, symbol: Symbol) -> String {
    if !module.has_symbol(symbol) {
        return String::new();
    }
    let info = module.symbol_info(symbol);
    let linkage = match info.linkage {
        Linkage::Local => "",
        Linkage::Export => "export ",
        Linkage::Direct if module.defines(symbol) => "export direct ",
        Linkage::Direct => "direct ",
        Linkage::Weak => "weak ",
        Linkage::Comdat => "comdat ",
        Linkage::Common => "common ",
    };
    let others = [
        (info.is_hidden, "hidden "),
        (info.is_protected, "protected "),
        (info.is_retained, "retained "),
        (info.is_thread_local, "thread_local "),
    ];
    [linkage].into_iter().chain(others.into_iter().filter(|it| it.0).map(|it| it.1)).collect()
}

pub(super) fn section(module: &Module, symbol: Symbol) -> String {
    module.symbol_info(symbol).section.map(|name| format!(" section {}", quoted(module, name))).unwrap_or_default()
}

pub(super) fn quoted(module: &Module, name: Name) -> impl Display {
    Quoted(module.name(name).as_bytes())
}

fn form(form: Form) -> String {
    match form {
        Form::Value(ty) => ty.to_string(),
        Form::Narrow(chunk) => chunk.to_string(),
        Form::Struct(id) => format!("$s{}", id.index()),
        Form::Destination(id) => format!("into $s{}", id.index()),
        Form::Half { .. } => Type::I64.to_string(),
        Form::VaList => "va_list".into(),
    }
}

pub(super) fn signature(signature: &Signature, names: Option<&[String]>) -> impl Display {
    fmt::from_fn(move |out| {
        let named = |(index, it): (usize, Form)| {
            names.map_or_else(|| form(it), |names| format!("{}: {}", Sigilled('%', &names[index]), form(it)))
        };
        let mut params: Vec<String> = signature.param_forms().enumerate().map(named).collect();
        if signature.variadic {
            params.insert(signature.fixed_count(), "...".into());
        }
        write!(out, "({})", params.join(", "))?;
        if !signature.results.is_empty() {
            write!(out, " -> {}", commas(signature.result_forms().map(form)))?;
        }
        write!(
            out,
            "{}{}",
            if signature.noreturn { " noreturn" } else { "" },
            if signature.returns_twice { " returns_twice" } else { "" }
        )
    })
}

fn write_types(out: &mut Formatter, module: &Module) -> fmt::Result {
    for (index, layout) in module.structs().iter().enumerate() {
        let fields = layout.fields.iter().map(|field| {
            let ty = match field.ty {
                FieldType::Scalar(chunk) => chunk.to_string(),
                FieldType::Struct(id) => form(Form::Struct(id)),
            };
            if field.count == 1 {
                format!("{ty} at {}", field.offset)
            } else {
                format!("{ty} * {} at {}", field.count, field.offset)
            }
        });
        write!(out, "struct $s{index} size {} align {}", layout.size, layout.align)?;
        if layout.member_align != layout.align {
            write!(out, " member_align {}", layout.member_align)?;
        }
        writeln!(out, " {{ {} }}", commas(fields))?;
    }
    super::debug::write(out, module)
}

pub(super) fn convention(signature: &Signature) -> &'static str {
    if signature.convention == Convention::Managed { "managed " } else { "" }
}

pub(super) fn commas<T: Display>(items: impl Iterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |out| {
        items
            .clone()
            .enumerate()
            .try_for_each(|(index, item)| write!(out, "{}{item}", if index > 0 { ", " } else { "" }))
    })
}

pub(super) fn offset(offset: i64) -> impl Display {
    fmt::from_fn(move |out| match offset {
        0 => Ok(()),
        ..0 => write!(out, " - {}", offset.unsigned_abs()),
        _ => write!(out, " + {offset}"),
    })
}

pub(super) fn located(id: LocationId) -> impl Display {
    fmt::from_fn(move |out| if id == LocationId::NONE { Ok(()) } else { write!(out, " !{}", id.index()) })
}

fn constant(ty: Type, bits: i64, typed: bool) -> impl Display {
    fmt::from_fn(move |out| write_constant(out, ty, bits, typed))
}

fn write_runtime(out: &mut Formatter, module: &Module) -> fmt::Result {
    let runtime = module.runtime();
    if *runtime == Runtime::default() {
        return Ok(());
    }
    writeln!(out, "runtime {{")?;
    for (key, number) in RuntimeNumber::ALL.iter().filter_map(|&key| Some((key, runtime.number(key)?))) {
        writeln!(out, "    {key} {number}")?;
    }
    for (key, symbol) in RuntimeSymbol::ALL.iter().filter_map(|&key| Some((key, runtime.symbol(key)?))) {
        let marks =
            if runtime.generated_symbols().any(|it| it == symbol) { marks(module, symbol) } else { String::new() };
        writeln!(out, "    {marks}{key} {}", SymbolText(module, symbol))?;
    }
    if let Some((format, table)) = runtime.safepoints() {
        writeln!(out, "    {}safepoints {format} {}", marks(module, table), SymbolText(module, table))?;
    }
    writeln!(out, "}}")
}

fn write_location(out: &mut Formatter, module: &Module, id: LocationId, location: &Location) -> fmt::Result {
    let Location { file, line, column, end_line, end_column, length, function, inlined_at, within } = *location;
    write!(out, "location{} = {} {line}:{column}", located(id), Quoted(module.name(file).as_bytes()))?;
    if (end_line, end_column) != (line, column) {
        write!(out, " to {end_line}:{end_column}")?;
    }
    if length != 0 {
        write!(out, " length {length}")?;
    }
    if function != Name::default() {
        write!(out, " in {}", Quoted(module.name(function).as_bytes()))?;
    }
    if within != LocationId::NONE {
        write!(out, " within{}", located(within))?;
    }
    writeln!(out, "{}{}", if inlined_at == LocationId::NONE { "" } else { " inlined" }, located(inlined_at))
}

fn write_data(out: &mut Formatter, module: &Module, data: &Data) -> fmt::Result {
    let options = [
        if data.read_only { " readonly" } else { "" },
        if data.packed { " packed" } else { "" },
        &section(module, data.symbol),
    ]
    .concat();
    writeln!(out, "\n{}data {}{options} {{", marks(module, data.symbol), SymbolText(module, data.symbol))?;
    for item in &data.items {
        match *item {
            DataItem::I8(n) => writeln!(out, "    i8 {n}"),
            DataItem::I16(n) => writeln!(out, "    i16 {n}"),
            DataItem::I32(n) => writeln!(out, "    i32 {n}"),
            DataItem::I64(n) => writeln!(out, "    i64 {}", constant(Type::I64, n, false)),
            DataItem::F32(x) => writeln!(out, "    f32 {}", constant(Type::F32, x.to_bits().into(), false)),
            DataItem::F64(x) => writeln!(out, "    f64 {}", constant(Type::F64, x.to_bits() as i64, false)),
            DataItem::String(ref bytes) => writeln!(out, "    string {}", Quoted(bytes)),
            DataItem::Zeros(count) => writeln!(out, "    zeros {count}"),
            DataItem::Align(to) => writeln!(out, "    align {to}"),
            DataItem::Label(symbol) => {
                writeln!(out, "    {}label {}", marks(module, symbol), SymbolText(module, symbol))
            }
            DataItem::Relative(symbol, by) => {
                writeln!(out, "    relative {}{}", SymbolText(module, symbol), offset(by.into()))
            }
            DataItem::Address(symbol, by) => writeln!(out, "    address {}{}", SymbolText(module, symbol), offset(by)),
        }?;
    }
    writeln!(out, "}}")
}
