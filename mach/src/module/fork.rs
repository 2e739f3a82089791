//! Forks of a module, in which other threads build functions.
//!
//! A fork is an ordinary module, so the one builder serves it. It starts with a copy of its parent's tables, and so
//! the handles that the two share need no translation. Merging appends what the fork has added to each table, in the
//! fork's order. That gives each item the number that it would have had if it had been added to the parent directly.

use std::sync::Arc;

use super::edit::Edit;
use super::renumber::{Renumbering, TableMap};
use crate::{Data, DataItem, Error, Module, Runtime, RuntimeNumber, RuntimeSymbol, Symbol};

/// Tells one module from all others. A clone has its own, since its tables may grow apart from the original's.
#[derive(Debug, Default)]
pub(super) struct Identity(Arc<()>);

impl Clone for Identity {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// What a fork knows of its parent, as that was when the fork was made.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    parent: Arc<()>,
    /// The lengths of the parent's tables.
    symbols: usize,
    signatures: usize,
    names: usize,
    locations: usize,
    structs: usize,
    debug_types: usize,
    runtime: Runtime,
    pub edits: Vec<Edit>,
}

impl Module {
    /// A module in which to build a part of this one, on any thread. [`merge`](Self::merge) brings the part back.
    ///
    /// The handles that this module has given out so far hold in the fork too. Those that either gives out later hold
    /// only there, but a symbol is the same wherever it has the same name. A fork cannot be compiled by itself.
    ///
    /// It copies the module's declarations and locations, though no bodies or data. So make one for each batch of
    /// functions, and not for each function.
    ///
    /// ```
    /// # use machlift_mach as machlift;
    /// use machlift::{Builder, Error, Module, Signature, Symbol, Type};
    ///
    /// fn build(module: &Module, batch: &[(Symbol, i64)]) -> Result<Module, Error> {
    ///     let mut fork = module.fork();
    ///     for &(function, result) in batch {
    ///         let mut body = Builder::new(&mut fork, function)?;
    ///         body.ret(&[result.into()]);
    ///         body.finish()?;
    ///     }
    ///     Ok(fork)
    /// }
    ///
    /// let (mut module, signature) = (Module::new(), Signature::new(&[], &[Type::I64]));
    /// let functions: Vec<_> = (0..100).map(|n| (module.declare_function(&format!("f{n}"), &signature), n)).collect();
    /// let forks: Vec<_> = std::thread::scope(|scope| {
    ///     let threads: Vec<_> = functions.chunks(25).map(|batch| scope.spawn(|| build(&module, batch))).collect();
    ///     threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    /// });
    /// for fork in forks {
    ///     module.merge(fork?)?;
    /// }
    /// assert!(module.to_string().ends_with("func @f99() -> i64 {\n    return 99\n}\n"));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn fork(&self) -> Module {
        let origin = Origin {
            parent: self.identity.0.clone(),
            symbols: self.symbols.len(),
            signatures: self.signatures.items.len(),
            names: self.names.items.len(),
            locations: self.locations.len(),
            structs: self.structs.len(),
            debug_types: self.debug_types.len(),
            runtime: self.runtime.clone(),
            edits: Vec::new(),
        };
        Module {
            symbol_names: self.symbol_names.clone(),
            symbols: self.symbols.clone(),
            signatures: self.signatures.clone(),
            names: self.names.clone(),
            locations: self.locations.clone(),
            structs: self.structs.clone(),
            debug_types: self.debug_types.clone(),
            runtime: self.runtime.clone(),
            source_name: self.source_name,
            descriptions: Default::default(),
            functions: Vec::new(),
            data: Vec::new(),
            constructors: Vec::new(),
            aliases: Vec::new(),
            line_starts: Vec::new(),
            identity: Identity::default(),
            origin: Some(Box::new(origin)),
        }
    }

    /// Adds what was built or changed in a [`fork`](Self::fork) of this module, as if that were done here and now.
    ///
    /// So the output depends on the order of the merges, and not on threads or on how the work was divided.
    ///
    /// The [`Runtime`] is the exception. This takes only the keys that the fork set to a value other than the one it
    /// began with, and never removes one. So a fork that sets a key to the value it began with does not undo a change
    /// made here in the meantime.
    ///
    /// It is an error if the fork is of another module, even of a clone of this one, or if it defines a symbol that
    /// this module has come to define. The module is then unchanged.
    ///
    /// A clone of a fork is a fork of the same module, and holds all that the fork had done by then. If that defined a
    /// symbol, merging the second of the two is an error. Otherwise that work is done twice: its constructors, structs,
    /// locations and debug types are added again, and its changes are made again.
    pub fn merge(&mut self, mut fork: Module) -> Result<(), Error> {
        let origin = fork.origin.take().filter(|origin| Arc::ptr_eq(&origin.parent, &self.identity.0));
        let origin = origin.ok_or_else(|| Error::new("only a fork of this module can be merged into it"))?;
        let functions = fork.functions.iter().flat_map(|it| [it.symbol].into_iter().chain(it.label_symbols()));
        let aliases = fork.aliases.iter().map(|&(alias, _)| alias);
        let defined: Vec<Symbol> = functions.chain(fork.data.iter().flat_map(symbols_of)).chain(aliases).collect();
        for own in defined.iter().filter_map(|&symbol| self.find_symbol(fork.symbol_name(symbol))) {
            self.require_undefined(own)?;
        }

        let new = self.append_tables(&fork, &origin);
        for symbol in defined {
            self.symbols[new.symbol(symbol)].definition = fork.symbols[symbol].definition;
        }
        origin.edits.into_iter().for_each(|edit| self.edit(new.edit(edit)));
        self.merge_runtime(&origin.runtime, &fork.runtime, &new);
        self.functions.extend(fork.functions.into_iter().map(|function| new.function(function)));
        self.data.extend(fork.data.into_iter().map(|data| new.data(data)));
        self.aliases.extend(fork.aliases.into_iter().map(|(alias, target)| (new.symbol(alias), new.symbol(target))));
        self.constructors.extend(fork.constructors.into_iter().map(|symbol| new.symbol(symbol)));
        Ok(())
    }

    pub(crate) fn is_fork(&self) -> bool {
        self.origin.is_some()
    }

    /// Adds the items that are new in the fork. Each table comes after those that its items refer to.
    fn append_tables(&mut self, fork: &Module, origin: &Origin) -> Renumbering {
        let symbols = fork.symbol_names.items[origin.symbols..].iter().map(|name| self.symbol(name).index());
        let symbols = TableMap::new(origin.symbols, symbols);
        let names = fork.names.items[origin.names..].iter().map(|name| self.add_name(name).index());
        let names = TableMap::new(origin.names, names);
        // Items of these tables are never shared, so their numbers are known before they are added.
        let appended =
            |shared: usize, in_fork: usize, here: usize| TableMap::new(shared, here..here + in_fork - shared);
        let mut new = Renumbering {
            symbols,
            names,
            locations: appended(origin.locations, fork.locations.len(), self.locations.len()),
            structs: appended(origin.structs, fork.structs.len(), self.structs.len()),
            debug_types: appended(origin.debug_types, fork.debug_types.len(), self.debug_types.len()),
            signatures: TableMap::default(),
        };
        self.locations.extend(fork.locations[origin.locations..].iter().map(|&it| new.location(it)));
        self.structs.extend(fork.structs[origin.structs..].iter().map(|it| new.layout(it.clone())));
        self.debug_types.extend(fork.debug_types[origin.debug_types..].iter().map(|it| new.debug_type(it.clone())));
        let signatures = fork.signatures.items[origin.signatures..].iter();
        let signatures = signatures.map(|it| self.signature(&new.signature(it.clone())).index());
        new.signatures = TableMap::new(origin.signatures, signatures);
        new
    }

    /// `runtime_mut` leaves no log, so this takes the parts that differ from what the fork began with.
    fn merge_runtime(&mut self, before: &Runtime, after: &Runtime, new: &Renumbering) {
        for &key in RuntimeNumber::ALL {
            if let Some(number) = after.number(key).filter(|&it| Some(it) != before.number(key)) {
                self.runtime.set_number(key, number);
            }
        }
        for &key in RuntimeSymbol::ALL {
            if let Some(symbol) = after.symbol(key).filter(|&it| Some(it) != before.symbol(key)) {
                self.runtime.set_symbol(key, new.symbol(symbol));
            }
        }
        if let Some((format, table)) = after.safepoints().filter(|&it| Some(it) != before.safepoints()) {
            self.runtime.set_safepoints(format, new.symbol(table));
        }
    }
}

/// The symbols that some data defines.
fn symbols_of(data: &Data) -> impl Iterator<Item = Symbol> {
    let labels = data.items.iter().filter_map(|item| if let &DataItem::Label(it) = item { Some(it) } else { None });
    [data.symbol].into_iter().chain(labels)
}
