//! Makes the entries of the symbol table: for the module's symbols, and for those that its code uses implicitly.

use std::borrow::Cow;
use std::collections::BTreeSet;

use mach::compiled::Architecture;
use mach::{
    Arg, Convention, Detail, Error, ErrorKind, Implicit, Linkage, Module, RuntimeSymbol, SignatureId, Symbol,
    SymbolInfo, SymbolText, Type,
};

use crate::container::ContainerInfo;
use crate::image::{Entry, EntryKind};
use crate::{Container, Contents};

/// By the numbers of the symbols.
pub fn entries(contents: Contents) -> Result<Vec<Entry>, Error> {
    let (module, container) = (contents.module, ContainerInfo::of(contents.format.container));
    let entry = |symbol: Symbol| {
        let (name, info) = (module.symbol_name(symbol), module.symbol_info(symbol));
        let name = Cow::Borrowed(container.symbol_prefix) + name;
        let kind = if info.is_thread_local { EntryKind::ThreadLocal } else { EntryKind::Label };
        let &SymbolInfo { linkage, is_hidden, is_protected, is_retained, .. } = info;
        Entry { name, kind, linkage, is_hidden, is_protected, is_retained, ..Entry::default() }
    };
    let called = contents.functions.iter().flat_map(|function| &function.relocations).map(|it| it.symbol);
    let has_descriptors = container.has_thread_descriptors
        && module.data().iter().any(|data| module.symbol_info(data.symbol).is_thread_local);
    let called = called.chain(has_descriptors.then(|| tlv_bootstrap(module)));
    let called: BTreeSet<Symbol> = called.filter(|&symbol| !module.has_symbol(symbol)).collect();
    // A JIT's small module would spend more on these than on its own symbols.
    let implicit = Implicit::ALL.iter().take_while(|_| !called.is_empty());
    let implicit = implicit.filter_map(|&(implicit, _)| module.implicit_symbol(implicit));
    let mut entries: Vec<Entry> = module.symbols().chain(implicit).map(entry).collect();
    for symbol in called {
        settle_namesake(module, symbol, &mut entries)?;
    }
    match contents.format.container {
        Container::Elf if contents.format.architecture == Architecture::Arm64 => {
            managed_symbols(module).for_each(|symbol| entries[symbol].is_variant_pcs = true);
        }
        Container::Elf | Container::MachO { .. } => {}
    }
    Ok(entries)
}

/// The symbol that code really refers to. A function of the C library is the module's global one of that name, if it
/// has one: a linker would make it so anyway.
pub fn resolve(module: &Module, symbol: Symbol) -> Symbol {
    match module.as_implicit(symbol) {
        None | Some((Implicit::Veneer(_), _)) => symbol,
        Some((_, name)) => module.find_symbol(name).filter(|&own| !is_private(module, own)).unwrap_or(symbol),
    }
}

pub fn tlv_bootstrap(module: &Module) -> Symbol {
    module.implicit_symbol(Implicit::TlvBootstrap).expect("each of the C library's functions has a symbol")
}

fn is_private(module: &Module, symbol: Symbol) -> bool {
    let info = module.symbol_info(symbol);
    module.defines(symbol) && info.linkage == Linkage::Local && !info.is_hidden
}

/// Keeps an implicit symbol apart from the module's of the same name, or checks that the two can be one.
fn settle_namesake(module: &Module, symbol: Symbol, entries: &mut [Entry]) -> Result<(), Error> {
    let Some((implicit, name)) = module.as_implicit(symbol) else { return Ok(()) };
    let Some(own) = module.find_symbol(name) else { return Ok(()) };
    if resolve(module, symbol) == symbol {
        // One of the two is private, and so its name is free to change.
        let private = if matches!(implicit, Implicit::Veneer(_)) { symbol } else { own };
        let number = (1..).find(|number| module.find_symbol(&format!("{name}.{number}")).is_none()).unwrap_or(0);
        entries[private.index()].name.to_mut().push_str(&format!(".{number}"));
        return Ok(());
    }
    let info = module.symbol_info(own);
    // `memset` has an `int` in the middle.
    let is_like_memmove = info.signature.map(|id| &module.signatures()[id]).is_some_and(|it| {
        it.convention == Convention::C
            && it.has_only_values()
            && matches!(it.params[..], [Type::I64, Type::I64 | Type::I32, Type::I64])
            && (implicit == Implicit::Memset || it.params[1] == Type::I64)
            && !it.is_noreturn()
    });
    if info.is_thread_local || module.defines(own) && !is_like_memmove {
        let fault = "would take the place of the C library's function, which this module's code calls: make it private";
        let message = format!("{} {fault}", SymbolText(module, own));
        return Err(Error::at(info.position, message).with_kind(ErrorKind::Unsupported));
    }
    if !module.defines(own) && info.linkage == Linkage::Weak {
        // A static link would leave it null.
        entries[own.index()].linkage = Linkage::Local;
    }
    Ok(())
}

/// Those that are defined or called with the managed convention, or as routines of the runtime.
fn managed_symbols(module: &Module) -> impl Iterator<Item = Symbol> {
    use RuntimeSymbol::{CodeBegin, CodeEnd, Collector, Entry};
    let routines = RuntimeSymbol::ALL.iter().filter(|key| !matches!(key, CodeBegin | CodeEnd | Entry | Collector));
    let is_managed = |id: SignatureId| module.signatures()[id].convention == Convention::Managed;
    let functions = module.functions().iter().filter(move |function| is_managed(function.signature));
    let named = functions.flat_map(move |function| {
        let callees = function.body.iter().filter_map(move |call| match (call.detail, function.args(call)) {
            (Detail::Signature(id), &[Arg::Symbol(callee), ..]) if is_managed(id) => Some(callee),
            _ => None,
        });
        callees.chain([function.symbol])
    });
    routines.filter_map(|&key| module.runtime().symbol(key)).chain(named)
}
