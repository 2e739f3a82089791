//! A module: the symbols, functions and data that become one object file.

use std::hash::{BuildHasher, Hash};

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::{Data, DataItem, Error, Function, Location, LocationId, Name, Position, Runtime, SymbolText, Type};

crate::index_type! {
    /// A symbol of a module.
    Symbol
}

crate::index_type! {
    /// A [`Signature`] of a module. Equal signatures have equal ids.
    SignatureId
}

/// Who can see a symbol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Linkage {
    /// If it is defined, only this module sees it. If not, it comes from any object or shared library.
    #[default]
    Local,
    /// Other objects see it, and the dynamic linker may put another definition in its place.
    Export,
    /// Other objects see it, but it is known to lie in the same executable or shared library as this module,
    /// which therefore reaches it directly.
    Direct,
}

/// How a function is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Convention {
    /// The platform's C convention.
    #[default]
    C,
    /// OCaml 5's registers, with roots, allocation and exceptions.
    Managed,
}

/// The types that a function takes and gives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Signature {
    /// How it is called.
    pub convention: Convention,
    /// Its fixed parameters.
    pub params: Vec<Type>,
    /// Whether more arguments may follow those.
    pub variadic: bool,
    /// Its results.
    pub results: Vec<Type>,
}

impl Signature {
    /// A signature of the C convention.
    pub fn new(params: &[Type], results: &[Type]) -> Self {
        Self { params: params.to_vec(), results: results.to_vec(), ..Self::default() }
    }

    /// The same, of the managed convention.
    pub fn managed(self) -> Self {
        Self { convention: Convention::Managed, ..self }
    }

    /// The same, taking further arguments as `printf` does.
    pub fn variadic(self) -> Self {
        Self { variadic: true, ..self }
    }
}

/// What a symbol names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// Nothing in the module's own functions or data.
    None,
    Function,
    /// An address that is a multiple of `align`.
    Data {
        align: u32,
    },
}

/// What a module knows of a symbol.
#[derive(Clone, Debug)]
pub struct SymbolInfo {
    pub linkage: Linkage,
    /// What a call uses, unless it states its own.
    pub signature: Option<SignatureId>,
    pub definition: Definition,
    pub position: Position,
}

/// Items in the order of their arrival, each kept once.
#[derive(Clone, Debug, Default)]
struct Interner<T> {
    items: Vec<T>,
    table: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl<T: Hash> Interner<T> {
    fn find<K: Hash + ?Sized>(&self, key: &K) -> Option<usize>
    where
        T: PartialEq<K>,
    {
        self.table.find(self.hasher.hash_one(key), |&at| self.items[at as usize] == *key).map(|&at| at as usize)
    }

    fn intern<K: Hash + ToOwned<Owned = T> + ?Sized>(&mut self, key: &K) -> usize
    where
        T: PartialEq<K>,
    {
        self.find(key).unwrap_or_else(|| {
            let Self { items, table, hasher } = self;
            table.insert_unique(hasher.hash_one(key), items.len() as u32, |&at| hasher.hash_one(&items[at as usize]));
            items.push(key.to_owned());
            items.len() - 1
        })
    }
}

/// A unit of compilation. `Display` prints it in the text format.
#[derive(Clone, Debug)]
pub struct Module {
    symbol_names: Interner<String>,
    symbols: Vec<SymbolInfo>,
    signatures: Interner<Signature>,
    names: Interner<String>,
    locations: Vec<Location>,
    functions: Vec<Function>,
    data: Vec<Data>,
    runtime: Runtime,
}

impl Default for Module {
    fn default() -> Self {
        Self::new()
    }
}

impl Module {
    /// An empty module.
    pub fn new() -> Self {
        let mut names = Interner::default();
        names.intern("");
        Self {
            symbol_names: Interner::default(),
            symbols: Vec::new(),
            signatures: Interner::default(),
            names,
            locations: vec![Location::default()],
            functions: Vec::new(),
            data: Vec::new(),
            runtime: Runtime::default(),
        }
    }

    /// The symbol of this name. Until it is defined, it stands for one of another object.
    pub fn symbol(&mut self, name: &str) -> Symbol {
        let index = self.symbol_names.intern(name);
        if index == self.symbols.len() {
            let (linkage, position) = (Linkage::Local, Position::NONE);
            self.symbols.push(SymbolInfo { linkage, signature: None, definition: Definition::None, position });
        }
        Symbol::new(index)
    }

    /// The symbol of this name, with the signature that its definition and direct calls use.
    pub fn declare_function(&mut self, name: &str, signature: &Signature) -> Symbol {
        let symbol = self.symbol(name);
        self.symbols[symbol].signature = Some(self.signature(signature));
        symbol
    }

    /// Says who can see a symbol.
    pub fn set_linkage(&mut self, symbol: Symbol, linkage: Linkage) {
        if let Some(info) = self.symbols.get_mut(symbol.index()) {
            info.linkage = linkage;
        }
    }

    /// The id of a signature.
    pub fn signature(&mut self, signature: &Signature) -> SignatureId {
        SignatureId::new(self.signatures.intern(signature))
    }

    /// The id of a file or function name.
    pub fn add_name(&mut self, name: &str) -> Name {
        Name::new(self.names.intern(name))
    }

    /// Adds a location. One that it is inlined at must have been added before it.
    pub fn add_location(&mut self, location: Location) -> LocationId {
        self.locations.push(location);
        LocationId::new(self.locations.len() - 1)
    }

    /// Defines data, and the labels in it.
    pub fn define_data(&mut self, data: Data) -> Result<(), Error> {
        let align = data.align();
        self.define(data.symbol, Definition::Data { align })?;
        let mut offset = 0;
        for item in &data.items {
            if let DataItem::Label(label) = item {
                self.define(*label, Definition::Data { align: 1 << (offset | u64::from(align)).trailing_zeros() })?;
            }
            offset = item.end(offset);
        }
        self.data.push(data);
        Ok(())
    }

    /// The description of the runtime, for managed code.
    pub fn runtime_mut(&mut self) -> &mut Runtime {
        &mut self.runtime
    }

    pub(crate) fn define_function(&mut self, function: Function) -> Result<(), Error> {
        self.define(function.symbol, Definition::Function)?;
        self.functions.push(function);
        Ok(())
    }

    fn define(&mut self, symbol: Symbol, definition: Definition) -> Result<(), Error> {
        let info = self.symbols.get_mut(symbol.index()).ok_or_else(|| Error::new("a symbol of another module"))?;
        if info.definition != Definition::None {
            return Err(Error::at(info.position, format!("{} is defined twice", SymbolText(self, symbol))));
        }
        info.definition = definition;
        Ok(())
    }

    pub(crate) fn set_position(&mut self, symbol: Symbol, position: Position) {
        self.symbols[symbol].position = position;
    }
}

/// For the stages of the compiler.
#[doc(hidden)]
impl Module {
    pub fn symbols(&self) -> impl ExactSizeIterator<Item = Symbol> + use<> {
        (0..self.symbols.len()).map(Symbol::new)
    }

    pub fn find_symbol(&self, name: &str) -> Option<Symbol> {
        self.symbol_names.find(name).map(Symbol::new)
    }

    pub fn symbol_name(&self, symbol: Symbol) -> &str {
        self.symbol_names.items.get(symbol.index()).map_or("?", String::as_str)
    }

    #[inline]
    pub fn symbol_info(&self, symbol: Symbol) -> &SymbolInfo {
        &self.symbols[symbol]
    }

    pub fn has_symbol(&self, symbol: Symbol) -> bool {
        symbol.index() < self.symbols.len()
    }

    /// Whether the object that this module becomes defines the symbol.
    pub fn defines(&self, symbol: Symbol) -> bool {
        self.symbols[symbol].definition != Definition::None || self.runtime.generated_symbols().any(|own| own == symbol)
    }

    /// Whether the symbol is sure to lie in the same executable or shared library as the module's code.
    pub fn binds_locally(&self, symbol: Symbol) -> bool {
        match self.symbols[symbol].linkage {
            Linkage::Local => self.defines(symbol),
            Linkage::Export => false,
            Linkage::Direct => true,
        }
    }

    #[inline]
    pub fn signatures(&self) -> &Vec<Signature> {
        &self.signatures.items
    }

    pub fn name(&self, name: Name) -> &str {
        self.names.items.get(name.index()).map_or("", String::as_str)
    }

    pub fn location(&self, id: LocationId) -> Option<&Location> {
        self.locations.get(id.index()).filter(|_| id != LocationId::NONE)
    }

    pub fn locations(&self) -> impl Iterator<Item = (LocationId, &Location)> {
        self.locations.iter().enumerate().skip(1).map(|(index, location)| (LocationId::new(index), location))
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn data(&self) -> &[Data] {
        &self.data
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }
}
