//! Checks what lies outside the bodies of functions.

use crate::{
    Convention, Data, DataItem, Definition, Error, ErrorKind, Linkage, Module, Runtime, RuntimeNumber, RuntimeSymbol,
    Symbol, SymbolText,
};

/// Checks the symbols, data, locations and runtime description of a module.
pub fn verify_declarations(module: &Module) -> Result<(), Error> {
    if module.is_fork() {
        return Err(Error::new("this module is a fork: merge it into its parent, and use that"));
    }
    check_runtime(module)?;
    for symbol in module.symbols() {
        check_symbol(module, symbol)?;
    }
    let mut total = 0u64;
    for data in module.data() {
        check_data(module, data)?;
        total = total.saturating_add(data.size()).saturating_add(data.align().into());
        if total > Data::MAX_BYTES {
            let error = about(module, data.symbol, "takes the module's data past the limit of 1 GiB");
            return Err(error.with_kind(ErrorKind::Limit));
        }
    }
    module.aliases().iter().try_for_each(|&(alias, target)| check_alias(module, alias, target))?;
    for &symbol in module.constructors() {
        let signature = module
            .has_symbol(symbol)
            .then(|| module.symbol_info(symbol).signature)
            .ok_or_else(|| Error::new("a symbol of another module"))?;
        if signature.is_none_or(|id| module.signatures()[id].convention != Convention::C) {
            return Err(about(module, symbol, "is a constructor, but not a C function"));
        }
    }
    super::debug::check(module)
}

fn about(module: &Module, symbol: Symbol, message: &str) -> Error {
    Error::at(module.symbol_info(symbol).position, format!("{} {message}", SymbolText(module, symbol)))
}

fn check_symbol(module: &Module, symbol: Symbol) -> Result<(), Error> {
    let (name, info) = (module.symbol_name(symbol), module.symbol_info(symbol));
    let signature = info.signature.map(|id| &module.signatures()[id]);
    let fault = if name.is_empty() || name.contains('\0') {
        "is not a possible name: it is empty or holds a zero byte"
    } else if matches!(info.linkage, Linkage::Export | Linkage::Comdat | Linkage::Common) && !module.defines(symbol) {
        "is exported, but not defined"
    } else if info.is_thread_local
        && (signature.is_some() || module.runtime().generated_symbols().any(|it| it == symbol))
    {
        "is thread-local, so it must be data"
    } else if info.section.is_some_and(|name| module.name(name).is_empty() || module.name(name).contains('\0')) {
        "has a section whose name is empty or holds a zero byte"
    } else if signature.is_some() && matches!(info.definition, Definition::Data { .. }) {
        "is both a function and data"
    } else if info.linkage == Linkage::Common && !matches!(info.definition, Definition::Data { .. }) {
        NOT_COMMON
    } else if info.is_protected && (info.is_hidden || info.linkage == Linkage::Local && module.defines(symbol)) {
        "is protected, so it must be seen outside its executable or library"
    } else if info.code_align.is_some_and(|to| !to.is_power_of_two() || to > Data::MAX_ALIGN) {
        "has an alignment that is not a power of two up to 65536"
    } else if info.definition == Definition::Label
        && (info.linkage != Linkage::Local || info.is_hidden || info.is_thread_local || signature.is_some())
    {
        "is a label in a function, so it has no marks and no signature"
    } else {
        return Ok(());
    };
    Err(about(module, symbol, fault))
}

const NOT_COMMON: &str = "is common, so it must be writable data of `zeros`, not thread-local and in no section";

fn check_alias(module: &Module, alias: Symbol, target: Symbol) -> Result<(), Error> {
    let (own, other) = (module.symbol_info(alias), module.symbol_info(target));
    let fault = if !matches!(other.definition, Definition::Function | Definition::Data { .. }) {
        "is an alias, and what it names is not a function or data that this module defines"
    } else if own.linkage == Linkage::Comdat || other.linkage == Linkage::Common {
        "is an alias, so it cannot be comdat, nor name what is common"
    } else if own.is_thread_local != other.is_thread_local {
        "is an alias, so it is thread-local just if what it names is"
    } else if own.signature != other.signature {
        "is an alias, so it has the signature of what it names"
    } else {
        return Ok(());
    };
    Err(about(module, alias, fault))
}

fn check_data(module: &Module, data: &Data) -> Result<(), Error> {
    let own = module.symbol_info(data.symbol);
    if own.linkage == Linkage::Common {
        let is_blank = data.items.iter().all(|item| matches!(item, DataItem::Zeros(_) | DataItem::Align(_)));
        if !is_blank || data.read_only || own.is_thread_local || own.section.is_some() {
            return Err(about(module, data.symbol, NOT_COMMON));
        }
    }
    for item in &data.items {
        let fault = match *item {
            DataItem::Align(to) if !to.is_power_of_two() || to > Data::MAX_ALIGN => {
                "has an alignment that is not a power of two up to 65536"
            }
            DataItem::Address(symbol, _) | DataItem::Relative(symbol, _) if !module.has_symbol(symbol) => {
                "holds a symbol of another module"
            }
            DataItem::Address(symbol, _) | DataItem::Relative(symbol, _)
                if module.symbol_info(symbol).is_thread_local =>
            {
                "holds the address of thread-local data, which differs between threads"
            }
            DataItem::Relative(symbol, _) if !module.binds_locally(symbol) => {
                "holds the distance to a symbol that may lie in another image; a local, hidden or direct one does not"
            }
            DataItem::Label(_) if own.is_thread_local || own.linkage == Linkage::Comdat => {
                "is thread-local or comdat, and so has no labels"
            }
            DataItem::Label(label) if module.symbol_info(label).linkage == Linkage::Common => {
                "has a label that is common, which only whole data can be"
            }
            DataItem::Label(label)
                if module.symbol_info(label).is_thread_local
                    || module.symbol_info(label).linkage == Linkage::Comdat =>
            {
                "has a label that is thread-local or comdat, which only whole data can be"
            }
            _ => continue,
        };
        return Err(about(module, data.symbol, fault));
    }
    Ok(())
}

fn check_runtime(module: &Module) -> Result<(), Error> {
    let runtime = module.runtime();
    let symbols = RuntimeSymbol::ALL.iter().filter_map(|&key| runtime.symbol(key));
    if !symbols.chain(runtime.generated_symbols()).all(|symbol| module.has_symbol(symbol)) {
        return Err(Error::new("the runtime description holds a symbol of another module"));
    }
    for (index, symbol) in runtime.generated_symbols().enumerate() {
        let repeated = runtime.generated_symbols().take(index).any(|earlier| earlier == symbol);
        if repeated || module.symbol_info(symbol).definition != Definition::None {
            return Err(about(module, symbol, "is defined twice, once by the runtime description"));
        }
    }
    if let Some(symbol) = module.shadowed_builtin() {
        return Err(about(module, symbol, "is a function of the built-in runtime, so it needs another name"));
    }
    check_c_link(module).map_err(|fault| Error::new(format!("in the runtime description, {fault}")))?;
    match RuntimeNumber::ALL.iter().find(|&&key| runtime.number(key) > Some(Runtime::MAX_NUMBER)) {
        Some(key) => Err(Error::new(format!("the runtime's `{key}` is above {}", Runtime::MAX_NUMBER))),
        None => Ok(()),
    }
}

/// What the generated code between C and managed code relies on.
fn check_c_link(module: &Module) -> Result<(), &'static str> {
    let (has, names) = (|key| module.runtime().number(key).is_some(), |key| module.runtime().symbol(key).is_some());
    let declared = |key| module.runtime().symbol(key).and_then(|symbol| module.symbol_info(symbol).signature);
    let declared = |key| declared(key).map(|id| &module.signatures()[id]);
    if !has(RuntimeNumber::CLink) {
        let is_needed = names(RuntimeSymbol::Entry) || names(RuntimeSymbol::Collector);
        return if is_needed { Err("`entry` and `collector` need `c_link`") } else { Ok(()) };
    }
    Err(if !has(RuntimeNumber::Handler) {
        "`c_link` needs `handler`"
    } else if has(RuntimeNumber::CStack) {
        "`c_link` is for code on the C stack, so it excludes `c_stack`"
    } else if module.stacks_may_move() {
        "`c_link` is for stacks that stay in place, so `grow_stack` must be declared `noreturn`"
    } else if declared(RuntimeSymbol::Collector).is_some_and(|it| it.convention != Convention::C) {
        "`collector` is a C function"
    } else if declared(RuntimeSymbol::Entry).is_some_and(|it| *it != Runtime::entry_signature()) {
        "`entry` is a C function from six i64 to one"
    } else {
        return Ok(());
    })
}
