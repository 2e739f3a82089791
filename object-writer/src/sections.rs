//! Lays out code and data in sections, and gives them their symbols.

use mach::compiled::{CompiledFunction, Relocation, RelocationKind};
use mach::{Data, DataItem, Linkage, RuntimeSymbol, Symbol};
use object::write::{self, Object, SectionId, StandardSection, SymbolId, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope};

use crate::{Contents, Written, relocation};

const CODE_ALIGN: u64 = 4;

pub(crate) struct Writer<'a> {
    pub contents: Contents<'a>,
    pub object: Object<'a>,
    /// By the module's symbols.
    ids: Vec<Option<SymbolId>>,
    places: Vec<Option<(SectionId, u64)>>,
    /// Each with the section and the offset that its own offset counts from.
    relocations: Vec<(SectionId, u64, Relocation)>,
}

impl<'a> Writer<'a> {
    pub fn new(contents: Contents<'a>) -> Self {
        let count = contents.module.symbols().len();
        let object = Object::new(BinaryFormat::Elf, Architecture::Aarch64, Endianness::Little);
        Self { contents, object, ids: vec![None; count], places: vec![None; count], relocations: Vec::new() }
    }

    pub fn finish(&mut self) -> Written<Vec<u8>> {
        // Without this note the linker makes the stack executable.
        self.object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
        Ok(self.object.write()?)
    }

    fn add_symbol(
        &mut self,
        name: &str,
        kind: SymbolKind,
        scope: SymbolScope,
        place: Option<(SectionId, u64)>,
        size: u64,
    ) -> SymbolId {
        let (section, value) =
            place.map_or((SymbolSection::Undefined, 0), |(section, at)| (SymbolSection::Section(section), at));
        self.object.add_symbol(write::Symbol {
            name: name.into(),
            value,
            size,
            kind,
            scope,
            weak: false,
            section,
            flags: SymbolFlags::None,
        })
    }

    fn define(&mut self, symbol: Symbol, kind: SymbolKind, place: (SectionId, u64), size: u64) {
        let module = self.contents.module;
        let scope = if module.symbol_info(symbol).linkage == Linkage::Local {
            SymbolScope::Compilation
        } else {
            SymbolScope::Dynamic
        };
        self.ids[symbol] = Some(self.add_symbol(module.symbol_name(symbol), kind, scope, Some(place), size));
        self.places[symbol] = Some(place);
    }

    /// The start of a symbol's section, and the symbol's offset in it.
    pub fn in_section(&mut self, symbol: Symbol) -> Option<(SymbolId, i64)> {
        self.places[symbol].map(|(section, offset)| (self.object.section_symbol(section), offset as i64))
    }

    fn code_section(&mut self, symbol: Symbol) -> SectionId {
        match self.contents.section_prefix {
            Some(prefix) => {
                let name = format!("{prefix}{}", self.contents.module.symbol_name(symbol));
                self.object.add_section(Vec::new(), name.into(), SectionKind::Text)
            }
            None => self.object.section_id(StandardSection::Text),
        }
    }

    pub fn add_code(&mut self) {
        self.add_marker(RuntimeSymbol::CodeBegin);
        let mut is_in_code = false;
        for function in self.contents.functions {
            let section = self.code_section(function.symbol);
            let start = self.object.append_section_data(section, &function.code, CODE_ALIGN);
            self.define(function.symbol, SymbolKind::Text, (section, start), function.code.len() as u64);
            self.relocations.extend(function.relocations.iter().map(|&relocation| (section, start, relocation)));
            is_in_code = self.map_code(function, (section, start), is_in_code && start > 0);
        }
        self.add_marker(RuntimeSymbol::CodeEnd);
    }

    fn add_marker(&mut self, key: RuntimeSymbol) {
        if let Some(symbol) = self.contents.module.runtime().symbol(key) {
            let section = self.code_section(symbol);
            let offset = self.object.append_section_data(section, &[], CODE_ALIGN);
            self.define(symbol, SymbolKind::Label, (section, offset), 0);
        }
    }

    /// Tells disassemblers and linkers where instructions and data start. Returns whether it ends in instructions.
    fn map_code(&mut self, function: &CompiledFunction, (section, start): (SectionId, u64), is_in_code: bool) -> bool {
        let end = function.code.len() as u32;
        let changes = function.data_in_code.iter().flat_map(|data| [("$d", data.start), ("$x", data.end)]);
        for (name, offset) in
            (!is_in_code).then_some(("$x", 0)).into_iter().chain(changes).filter(|&(_, offset)| offset < end)
        {
            self.add_symbol(
                name,
                SymbolKind::Label,
                SymbolScope::Compilation,
                Some((section, start + u64::from(offset))),
                0,
            );
        }
        function.data_in_code.last().is_none_or(|data| data.end < end)
    }

    pub fn add_data(&mut self) {
        let mut bytes = Vec::new();
        for data in self.contents.module.data().iter().chain(self.contents.generated) {
            let section = self.object.section_id(section_for(data));
            let (size, align) = (data.size(), data.align().into());
            let start = if self.object.section(section).is_bss() {
                self.object.append_section_bss(section, size, align)
            } else {
                bytes.clear();
                data.items.iter().for_each(|item| put(item, &mut bytes));
                self.object.append_section_data(section, &bytes, align)
            };
            self.define(data.symbol, SymbolKind::Data, (section, start), size);
            let mut offset = 0;
            for item in &data.items {
                match *item {
                    DataItem::Label(label) => self.define(label, SymbolKind::Label, (section, start + offset), 0),
                    DataItem::Address(symbol, addend) => self.relocations.push((
                        section,
                        start + offset,
                        Relocation { offset: 0, kind: RelocationKind::Absolute64, symbol, addend },
                    )),
                    _ => {}
                }
                offset = item.end(offset);
            }
        }
    }

    pub fn add_relocations(&mut self) -> Written<()> {
        let module = self.contents.module;
        for (section, start, Relocation { offset, kind, symbol, addend }) in std::mem::take(&mut self.relocations) {
            // The linker would let another definition take the place of a global symbol, but not of a section.
            let own =
                (module.symbol_info(symbol).linkage == Linkage::Direct).then(|| self.in_section(symbol)).flatten();
            let (symbol, within) = own.unwrap_or_else(|| (self.id(symbol), 0));
            let (offset, addend) = (start + u64::from(offset), addend.wrapping_add(within));
            self.object.add_relocation(
                section,
                write::Relocation { offset, symbol, addend, flags: relocation::flags(kind) },
            )?;
        }
        Ok(())
    }

    fn id(&mut self, symbol: Symbol) -> SymbolId {
        let name = self.contents.module.symbol_name(symbol);
        let id = self.ids[symbol]
            .unwrap_or_else(|| self.add_symbol(name, SymbolKind::Unknown, SymbolScope::Dynamic, None, 0));
        *self.ids[symbol].insert(id)
    }
}

fn section_for(data: &Data) -> StandardSection {
    let is_blank = |item: &DataItem| matches!(item, DataItem::Zeros(_) | DataItem::Align(_) | DataItem::Label(_));
    match data.read_only {
        true if data.items.iter().any(|item| matches!(item, DataItem::Address(..))) => {
            StandardSection::ReadOnlyDataWithRel
        }
        true => StandardSection::ReadOnlyData,
        false if data.items.iter().all(is_blank) => StandardSection::UninitializedData,
        false => StandardSection::Data,
    }
}

fn put(item: &DataItem, bytes: &mut Vec<u8>) {
    match item {
        DataItem::I8(n) => bytes.extend(n.to_le_bytes()),
        DataItem::I16(n) => bytes.extend(n.to_le_bytes()),
        DataItem::I32(n) => bytes.extend(n.to_le_bytes()),
        DataItem::I64(n) => bytes.extend(n.to_le_bytes()),
        DataItem::F32(x) => bytes.extend(x.to_le_bytes()),
        DataItem::F64(x) => bytes.extend(x.to_le_bytes()),
        DataItem::String(string) => bytes.extend(string),
        blank => bytes.resize(blank.end(bytes.len() as u64) as usize, 0),
    }
}
