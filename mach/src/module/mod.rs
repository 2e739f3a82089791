//! A module: the symbols, functions and data that become one object file.

mod edit;
mod fork;
mod renumber;

use std::hash::{BuildHasher, Hash};

use hashbrown::{DefaultHashBuilder, HashTable};

use self::edit::Edit;
use self::fork::{Identity, Origin};
use crate::debuginfo::{Descriptions, SourceUnit};
use crate::{
    Data, DataItem, DebugType, DebugTypeId, Description, Error, Field, Function, Location, LocationId, Name, Position,
    Runtime, RuntimeNumber, RuntimeSymbol, Signature, SignatureId, Struct, StructId, SymbolText,
};

crate::index_type! {
    /// A symbol of a module.
    Symbol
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
    /// If it is defined, a definition in another object takes its place. If not, it may be missing, and then is null.
    Weak,
    /// Other objects may have the same definition, and the linker keeps one.
    Comdat,
    /// Data of zeros that other objects may define too. The linker keeps the largest, unless one is not common.
    Common,
}

/// What a symbol names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Definition {
    /// Nothing in the module's own functions or data.
    #[default]
    None,
    Function,
    /// An address that is a multiple of `align`.
    Data {
        align: u32,
    },
    /// Another name for a function or data. `Module::aliases` says for which.
    Alias,
    /// A place within a function. `CompiledFunction::labels` says where.
    Label,
}

/// What a module knows of a symbol.
#[derive(Clone, Debug, Default)]
pub struct SymbolInfo {
    pub linkage: Linkage,
    pub is_hidden: bool,
    pub is_thread_local: bool,
    pub is_protected: bool,
    pub is_retained: bool,
    /// Of a function, if it states one.
    pub code_align: Option<u32>,
    pub section: Option<Name>,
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

/// So many items need no table, and a JIT's modules seldom have more.
const FEW: usize = 4;

impl<T: Hash> Interner<T> {
    fn find<K: Hash + ?Sized>(&self, key: &K) -> Option<usize>
    where
        T: PartialEq<K>,
    {
        if self.items.len() <= FEW {
            return self.items.iter().position(|item| *item == *key);
        }
        self.table.find(self.hasher.hash_one(key), |&at| self.items[at as usize] == *key).map(|&at| at as usize)
    }

    fn intern<K: Hash + ToOwned<Owned = T> + ?Sized>(&mut self, key: &K) -> usize
    where
        T: PartialEq<K>,
    {
        self.find(key).unwrap_or_else(|| {
            let Self { items, table, hasher } = self;
            items.push(key.to_owned());
            let hash = |&at: &u32| hasher.hash_one(&items[at as usize]);
            for at in if items.len() > FEW { table.len() as u32..items.len() as u32 } else { 0..0 } {
                table.insert_unique(hash(&at), at, hash);
            }
            items.len() - 1
        })
    }
}

/// A unit of compilation. `Display` prints it in the text format.
///
/// A handle, such as a [`Symbol`], is an index into the module that gave it out, and does not know which that was.
/// Another module takes it for its own item of that number. Only if there is none can [`verify`](crate::verify) tell.
#[derive(Clone, Debug)]
pub struct Module {
    symbol_names: Interner<String>,
    symbols: Vec<SymbolInfo>,
    signatures: Interner<Signature>,
    names: Interner<String>,
    locations: Vec<Location>,
    functions: Vec<Function>,
    data: Vec<Data>,
    structs: Vec<Struct>,
    debug_types: Vec<DebugType>,
    descriptions: Descriptions,
    constructors: Vec<Symbol>,
    aliases: Vec<(Symbol, Symbol)>,
    runtime: Runtime,
    /// Of the text that it was parsed from.
    source_name: Name,
    pub(crate) line_starts: Vec<u32>,
    identity: Identity,
    /// Only a fork has one.
    origin: Option<Box<Origin>>,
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
            structs: Vec::new(),
            debug_types: Vec::new(),
            descriptions: Descriptions::default(),
            constructors: Vec::new(),
            aliases: Vec::new(),
            runtime: Runtime::default(),
            source_name: Name::default(),
            line_starts: Vec::new(),
            identity: Identity::default(),
            origin: None,
        }
    }

    /// The symbol of this name. Until it is defined, it stands for one of another object.
    pub fn symbol(&mut self, name: &str) -> Symbol {
        let index = self.symbol_names.intern(name);
        if index == self.symbols.len() {
            self.symbols.push(SymbolInfo::default());
        }
        Symbol::new(index)
    }

    /// The symbol of this name, with the signature that its definition and direct calls use.
    pub fn declare_function(&mut self, name: &str, signature: &Signature) -> Symbol {
        let (symbol, signature) = (self.symbol(name), self.signature(signature));
        self.edit(Edit::Signature(symbol, signature));
        symbol
    }

    /// Says who can see a symbol.
    pub fn set_linkage(&mut self, symbol: Symbol, linkage: Linkage) {
        self.edit(Edit::Linkage(symbol, linkage));
    }

    /// Keeps a symbol within the executable or shared library that this module is linked into.
    pub fn set_hidden(&mut self, symbol: Symbol) {
        self.edit(Edit::Hidden(symbol));
    }

    /// Lets other executables and libraries see a symbol, but not put their own in its place. Only ELF can say so.
    pub fn set_protected(&mut self, symbol: Symbol) {
        self.edit(Edit::Protected(symbol));
    }

    /// Keeps a definition, even if nothing refers to it and the linker is told to drop what is unused.
    pub fn set_retained(&mut self, symbol: Symbol) {
        self.edit(Edit::Retained(symbol));
    }

    /// Starts a function at a multiple of a power of two, up to 65536.
    pub fn set_function_align(&mut self, symbol: Symbol, align: u32) {
        self.edit(Edit::CodeAlign(symbol, align));
    }

    /// Gives each thread its own copy of some data. The symbol then stands for the address of this thread's.
    pub fn set_thread_local(&mut self, symbol: Symbol) {
        self.edit(Edit::ThreadLocal(symbol));
    }

    /// Puts a function or data in a section of its own choosing. On Mach-O the name is `SEGMENT,section`.
    pub fn set_section(&mut self, symbol: Symbol, section: &str) {
        let name = self.add_name(section);
        self.edit(Edit::Section(symbol, name));
    }

    /// Has a C function run when the program or library is loaded, after those that were added before it.
    pub fn add_constructor(&mut self, function: Symbol) {
        self.constructors.push(function);
    }

    /// Adds the layout of a struct, for signatures.
    pub fn add_struct(&mut self, size: u32, align: u32, fields: &[Field]) -> Result<StructId, Error> {
        self.structs.push(Struct::new(size, align, fields, &self.structs)?);
        Ok(StructId::new(self.structs.len() - 1))
    }

    /// Says that a struct's members are aligned to at most so many bytes, and that the rest of its alignment comes from
    /// an attribute on the type itself. On arm64 Linux that changes how it is passed.
    pub fn set_member_align(&mut self, id: StructId, align: u32) -> Result<(), Error> {
        let layout = self.structs.get(id.index()).ok_or_else(|| Error::new("a struct of another module"))?;
        if !align.is_power_of_two() || align > layout.align {
            return Err(Error::new("the alignment of a struct's members is a power of two, up to the struct's own"));
        }
        self.edit(Edit::MemberAlign(id, align));
        Ok(())
    }

    /// Adds a type for debuggers.
    pub fn add_debug_type(&mut self, ty: DebugType) -> DebugTypeId {
        self.debug_types.push(ty);
        DebugTypeId::new(self.debug_types.len() - 1)
    }

    /// Changes a type for debuggers, so that one can refer to itself.
    pub fn replace_debug_type(&mut self, id: DebugTypeId, ty: DebugType) {
        self.edit(Edit::DebugType(id, ty));
    }

    /// Tells debuggers what a function or data that this module defines is in the source.
    pub fn describe(&mut self, symbol: Symbol, description: Description) {
        self.edit(Edit::Description(symbol, description));
    }

    /// Tells debuggers the main source file, the folder that relative paths start from, and DWARF's number for the
    /// language, such as 0x1d for C11. What is empty or 0 keeps its default.
    pub fn describe_unit(&mut self, file: &str, directory: &str, language: u16) {
        let (file, directory) = (self.add_name(file), self.add_name(directory));
        self.edit(Edit::Unit(SourceUnit { file, directory, language }));
    }

    /// The id of a signature.
    pub fn signature(&mut self, signature: &Signature) -> SignatureId {
        SignatureId::new(self.signatures.intern(signature))
    }

    /// The id of a file or function name.
    pub fn add_name(&mut self, name: &str) -> Name {
        Name::new(self.names.intern(name))
    }

    /// Names the file that the module was parsed from. Debuggers show it for functions that have no locations.
    pub fn set_source_name(&mut self, name: &str) {
        let name = self.add_name(name);
        self.edit(Edit::SourceName(name));
    }

    /// Adds a location. Those that it is inlined at and lies within must have been added before it.
    pub fn add_location(&mut self, location: Location) -> LocationId {
        self.locations.push(location);
        LocationId::new(self.locations.len() - 1)
    }

    /// Defines data, and the labels in it. After an error, none of them is defined.
    pub fn define_data(&mut self, data: Data) -> Result<(), Error> {
        let (align, mut offset, mut defined) = (data.align(), 0, Vec::new());
        for item in [&DataItem::Label(data.symbol)].into_iter().chain(&data.items) {
            if let &DataItem::Label(label) = item {
                let align = 1 << (offset | u64::from(align)).trailing_zeros();
                self.define(label, Definition::Data { align }).inspect_err(|_| self.undefine(&defined))?;
                defined.push(label);
            }
            offset = item.end(offset);
        }
        self.data.push(data);
        Ok(())
    }

    /// Defines `alias` as another name for a function or data that this module defines, now or later. It has its own
    /// linkage, and takes the signature that `target` is declared with.
    pub fn define_alias(&mut self, alias: Symbol, target: Symbol) -> Result<(), Error> {
        let info = self.symbols.get(target.index()).ok_or_else(|| Error::new("a symbol of another module"))?;
        let signature = info.signature;
        self.define(alias, Definition::Alias)?;
        signature.into_iter().for_each(|id| self.edit(Edit::Signature(alias, id)));
        self.aliases.push((alias, target));
        Ok(())
    }

    /// The description of the runtime, for managed code.
    pub fn runtime_mut(&mut self) -> &mut Runtime {
        &mut self.runtime
    }

    pub(crate) fn define_function(&mut self, function: Function) -> Result<(), Error> {
        let mut defined = Vec::new();
        let labels = function.label_symbols().map(|label| (label, Definition::Label));
        for (symbol, definition) in [(function.symbol, Definition::Function)].into_iter().chain(labels) {
            self.define(symbol, definition).inspect_err(|_| self.undefine(&defined))?;
            defined.push(symbol);
        }
        self.functions.push(function);
        Ok(())
    }

    fn define(&mut self, symbol: Symbol, definition: Definition) -> Result<(), Error> {
        self.require_undefined(symbol)?;
        self.symbols[symbol].definition = definition;
        Ok(())
    }

    fn undefine(&mut self, symbols: &[Symbol]) {
        symbols.iter().for_each(|&it| self.symbols[it].definition = Definition::None);
    }

    fn require_undefined(&self, symbol: Symbol) -> Result<(), Error> {
        let info = self.symbols.get(symbol.index()).ok_or_else(|| Error::new("a symbol of another module"))?;
        if info.definition != Definition::None {
            return Err(Error::at(info.position, format!("{} is defined twice", SymbolText(self, symbol))));
        }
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
        let own = self.symbol_names.items.get(symbol.index()).map(String::as_str);
        own.or_else(|| Some(self.as_implicit(symbol)?.1)).unwrap_or("?")
    }

    #[inline]
    pub fn symbol_info(&self, symbol: Symbol) -> &SymbolInfo {
        self.symbols.get(symbol.index()).unwrap_or(&crate::implicit::INFO)
    }

    pub fn has_symbol(&self, symbol: Symbol) -> bool {
        symbol.index() < self.symbols.len()
    }

    /// Whether the object that this module becomes defines the symbol.
    pub fn defines(&self, symbol: Symbol) -> bool {
        self.symbol_info(symbol).definition != Definition::None
            || self.runtime.generated_symbols().any(|own| own == symbol)
    }

    /// Whether the symbol is sure to lie in the same executable or shared library as the module's code.
    pub fn binds_locally(&self, symbol: Symbol) -> bool {
        let SymbolInfo { linkage, is_hidden, .. } = *self.symbol_info(symbol);
        match linkage {
            Linkage::Local => is_hidden || self.defines(symbol),
            Linkage::Direct => true,
            _ => is_hidden && self.defines(symbol),
        }
    }

    /// Whether a linker may send calls of the symbol through a stub, which on first use runs the dynamic linker.
    pub fn may_bind_lazily(&self, symbol: Symbol) -> bool {
        !(self.binds_locally(symbol) && (self.symbol_info(symbol).is_hidden || self.defines(symbol)))
    }

    /// Whether the symbol is declared as a function that never returns.
    pub fn is_noreturn(&self, symbol: Symbol) -> bool {
        self.symbol_info(symbol).signature.is_some_and(|id| self.signatures()[id].noreturn)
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

    pub fn source_name(&self) -> Name {
        self.source_name
    }

    /// The column counts bytes.
    pub fn location_in_text(&self, position: Position) -> Option<Location> {
        self.line_and_column(position, 0).map(|(line, column)| Location::new(self.source_name, line, column))
    }

    /// It is quickest for a position on the line `near`, or a few lines after it.
    #[inline]
    pub fn line_and_column(&self, position: Position, near: u32) -> Option<(u32, u32)> {
        let (offset, starts) = (position.offset()? as u32, &self.line_starts);
        let following = starts.get(near as usize..).filter(|_| near > 0 && starts[near as usize - 1] <= offset);
        let line = match following.and_then(|starts| starts.iter().take(8).position(|&start| start > offset)) {
            Some(further) => near as usize + further,
            None => starts.partition_point(|&start| start <= offset),
        };
        Some((line as u32, offset - starts.get(line.checked_sub(1)?)? + 1))
    }

    pub fn descriptions(&self) -> &Descriptions {
        &self.descriptions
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

    pub fn structs(&self) -> &Vec<Struct> {
        &self.structs
    }

    pub fn debug_types(&self) -> &Vec<DebugType> {
        &self.debug_types
    }

    pub fn constructors(&self) -> &[Symbol] {
        &self.constructors
    }

    /// Each alias, with what it is another name for. That is no alias.
    pub fn aliases(&self) -> &[(Symbol, Symbol)] {
        &self.aliases
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// A stack that is checked may move, unless a failed check never comes back.
    pub fn stacks_may_move(&self) -> bool {
        self.runtime.number(RuntimeNumber::StackBase).is_some()
            && !self.runtime.symbol(RuntimeSymbol::GrowStack).is_some_and(|grow| self.is_noreturn(grow))
    }
}
