//! Checks what lies outside the bodies of functions.

use crate::{
    Convention, Data, DataItem, Definition, Error, Linkage, Module, Runtime, RuntimeNumber, RuntimeSymbol, Symbol,
    SymbolText,
};

/// Checks the symbols, data, locations and runtime description of a module.
pub fn verify_declarations(module: &Module) -> Result<(), Error> {
    check_runtime(module)?;
    for symbol in module.symbols() {
        check_symbol(module, symbol)?;
    }
    let mut total = 0u64;
    for data in module.data() {
        check_data(module, data)?;
        total = total.saturating_add(data.size()).saturating_add(data.align().into());
        if total > Data::MAX_BYTES {
            return Err(about(module, data.symbol, "takes the module's data past the limit of 1 GiB"));
        }
    }
    match module.locations().find(|(id, location)| location.inlined_at >= *id) {
        Some(_) => Err(Error::new("a location is inlined at one that comes after it")),
        None => Ok(()),
    }
}

fn about(module: &Module, symbol: Symbol, message: &str) -> Error {
    Error::at(module.symbol_info(symbol).position, format!("{} {message}", SymbolText(module, symbol)))
}

fn check_symbol(module: &Module, symbol: Symbol) -> Result<(), Error> {
    let (name, info) = (module.symbol_name(symbol), module.symbol_info(symbol));
    let signature = info.signature.map(|id| &module.signatures()[id]);
    let fault = if name.is_empty() || name.contains('\0') {
        "is not a possible name: it is empty or holds a zero byte"
    } else if info.linkage == Linkage::Export && !module.defines(symbol) {
        "is exported, but not defined"
    } else if signature.is_some_and(|it| it.variadic && it.convention != Convention::C) {
        "is variadic, which only C functions can be"
    } else if signature.is_some() && matches!(info.definition, Definition::Data { .. }) {
        "is both a function and data"
    } else {
        return Ok(());
    };
    Err(about(module, symbol, fault))
}

fn check_data(module: &Module, data: &Data) -> Result<(), Error> {
    for item in &data.items {
        let fault = match *item {
            DataItem::Align(to) if !to.is_power_of_two() || to > Data::MAX_ALIGN => {
                "has an alignment that is not a power of two up to 65536"
            }
            DataItem::Address(symbol, _) if !module.has_symbol(symbol) => "holds a symbol of another module",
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
    match RuntimeNumber::ALL.iter().find(|&&key| runtime.number(key) > Some(Runtime::MAX_NUMBER)) {
        Some(key) => Err(Error::new(format!("the runtime's `{key}` is above {}", Runtime::MAX_NUMBER))),
        None => Ok(()),
    }
}
