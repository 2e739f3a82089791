//! Puts the module's code and data into sections.

use hashbrown::{HashMap, HashSet};
use mach::collections::Span;
use mach::compiled::{Architecture, CompiledFunction, Relocation};
use mach::{Data, DataItem, Error, ErrorKind, Linkage, RuntimeSymbol, Symbol, SymbolText};

use crate::image::{Entry, EntryId, EntryKind, Fixup, FixupKind, Image, Role, SectionId, Target};
use crate::placement::Placement;
use crate::section_name::Holds;
use crate::{Container, Contents, exceptions, loop_alignment, symbols};

/// From this macOS on, linkers chain the addresses in data together, which on arm64 needs them aligned.
const CHAINED_FIXUPS: (u16, u8, u8) = (12, 0, 0);

pub fn lay_out(contents: Contents) -> Result<Image, Error> {
    let module = contents.module;
    let image =
        Image { contents, sections: Vec::new(), entries: symbols::entries(contents)?, handling: HashMap::new() };
    let labels = contents.functions.iter().flat_map(|it| it.labels.iter().map(|&(label, at)| (label, (it.symbol, at))));
    let mut layout = Layout {
        image,
        labels: labels.collect(),
        placement: Placement::default(),
        end_labels: HashMap::new(),
        used_by_code: None,
    };
    layout.add_marker(RuntimeSymbol::CodeBegin)?;
    contents.functions.iter().try_for_each(|function| layout.add_function(function))?;
    layout.add_marker(RuntimeSymbol::CodeEnd)?;
    module.data().iter().chain(contents.generated).try_for_each(|data| layout.add_data(data))?;
    module.aliases().iter().for_each(|&(alias, target)| layout.add_alias(alias, target));
    exceptions::add(&mut layout).map_err(|(function, fault)| layout.refuse(function, fault))?;
    let Image { entries, sections, .. } = &mut layout.image;
    entries
        .iter()
        .filter(|it| it.is_retained)
        .filter_map(|it| it.place)
        .for_each(|it| sections[it.0].is_retained = true);
    if let Some(&first) = module.constructors().first() {
        let name = layout.image.container_info().constructor_section;
        let placed = layout.placement.named(&mut layout.image, name, Role::Data);
        let section = placed.map_err(|fault| layout.refuse(first, fault))?;
        for &constructor in module.constructors() {
            let target = layout.target(constructor);
            layout.image.sections[section].append_address(target);
        }
    }
    layout.check_thread_sections().map(|()| layout.image)
}

pub struct Layout<'a> {
    pub image: Image<'a>,
    /// The function of each label in code, and its offset there.
    labels: HashMap<Symbol, (Symbol, u32)>,
    pub placement: Placement,
    /// By Mach-O section: the data that it ends with, if that ends with a label.
    end_labels: HashMap<SectionId, Symbol>,
    used_by_code: Option<HashSet<Symbol>>,
}

impl<'a> Layout<'a> {
    fn refuse(&self, symbol: Symbol, message: String) -> Error {
        let module = self.image.contents.module;
        Error::at(module.symbol_info(symbol).position, format!("{} {message}", SymbolText(module, symbol)))
            .with_kind(ErrorKind::Unsupported)
    }

    pub fn target(&self, symbol: Symbol) -> Target {
        let module = self.image.contents.module;
        let symbol = symbols::resolve(module, symbol);
        let info = module.symbol_info(symbol);
        let is_direct = info.linkage == Linkage::Direct && !info.is_thread_local && module.defines(symbol);
        let is_own = is_direct && self.image.container_info().has_interposition;
        if is_own { Target::Own(symbol.into()) } else { Target::Entry(symbol.into()) }
    }

    /// Makes a reference to a label in code one into its function. With a symbol of its own, debuggers and profilers
    /// would take the label for a function.
    fn fixup(&self, fixup: Fixup, symbol: Symbol) -> Fixup {
        let Some(&(function, offset)) = self.labels.get(&symbol) else { return fixup };
        let own = if self.image.container_info().has_interposition { Target::Own } else { Target::Entry };
        Fixup { target: own(function.into()), addend: fixup.addend.wrapping_add(offset.into()), ..fixup }
    }

    fn add_alias(&mut self, alias: Symbol, target: Symbol) {
        let Entry { kind, place, size, is_variant_pcs, is_alt_entry, .. } = self.image.entries[EntryId::from(target)];
        let entry = &mut self.image.entries[EntryId::from(alias)];
        *entry = Entry { kind, place, size, is_variant_pcs, is_alt_entry, ..std::mem::take(entry) };
    }

    fn code_section(&mut self, symbol: Symbol) -> Result<SectionId, Error> {
        self.placement.of_code(&mut self.image, symbol).map_err(|fault| self.refuse(symbol, fault))
    }

    fn define(&mut self, symbol: Symbol, kind: EntryKind, place: (SectionId, u64), size: u64) {
        let entry = &mut self.image.entries[EntryId::from(symbol)];
        (entry.kind, entry.place, entry.size) = (kind, Some(place), size);
    }

    fn align_code(&mut self, section: SectionId, symbol: Symbol, loops: &[(Span, f32)]) -> u64 {
        let stated = self.image.contents.module.symbol_info(symbol).code_align.map_or(1, u64::from);
        let (info, section) = (self.image.architecture_info(), &mut self.image.sections[section]);
        let align = info.code_align.max(stated);
        let mut start = section.size.next_multiple_of(align);
        if let Some(line) = info.fetch_line
            && let Some(best) = loop_alignment::best_start(loops, start, align, line)
            // Linker scripts and `__start_NAME` count on a section to begin with its first function.
            && (start > 0 || best == 0)
        {
            (start, section.align) = (best, section.align.max(line));
        }
        section.bytes.resize(start as usize, info.padding);
        section.size = start;
        section.reserve(0, align)
    }

    fn add_marker(&mut self, key: RuntimeSymbol) -> Result<(), Error> {
        if let Some(symbol) = self.image.contents.module.runtime().symbol(key) {
            let section = self.code_section(symbol)?;
            let offset = self.align_code(section, symbol, &[]);
            self.define(symbol, EntryKind::Label, (section, offset), 0);
        }
        Ok(())
    }

    fn add_function(&mut self, function: &CompiledFunction) -> Result<(), Error> {
        let section = self.code_section(function.symbol)?;
        let start = self.align_code(section, function.symbol, &function.hot_loops);
        self.image.sections[section].append(&function.code, 1);
        self.define(function.symbol, EntryKind::Function, (section, start), function.code.len() as u64);
        for &Relocation { offset, kind, symbol, addend } in &function.relocations {
            let fixup = Fixup {
                offset: start + u64::from(offset),
                kind: FixupKind::Code(kind),
                target: self.target(symbol),
                addend,
            };
            let fixup = self.fixup(fixup, symbol);
            self.image.sections[section].fixups.push(fixup);
        }
        Ok(())
    }

    fn add_data(&mut self, data: &Data) -> Result<(), Error> {
        let (info, container) = (self.image.contents.module.symbol_info(data.symbol), self.image.container_info());
        if info.linkage == Linkage::Common {
            let entry = &mut self.image.entries[EntryId::from(data.symbol)];
            (entry.kind, entry.size, entry.common_align) =
                (EntryKind::Data, data.size().max(1), Some(data.align().into()));
            return self.check_common(data);
        }
        self.check_addresses(data)?;
        let id = self.placement.of_data(&mut self.image, data).map_err(|fault| self.refuse(data.symbol, fault))?;
        let (role, size, align) = (self.image.sections[id].role, data.size(), self.alignment(data, id));
        // A Mach-O linker cuts most sections at symbols, and cannot tell empty data from what follows it.
        let holds = self.image.sections[id].stated.holds();
        let is_cut =
            container.has_subsections && !matches!(holds, Holds::Pointers | Holds::Literals(_) | Holds::Strings);
        let taken = if is_cut { size.max(1) } else { size };
        let is_joined = is_cut && self.keep_end_label(data, id, align);
        let start = self.image.sections[id].reserve(taken, align);
        self.image.entries[EntryId::from(data.symbol)].is_alt_entry = is_joined;
        self.define(
            data.symbol,
            if info.is_thread_local { EntryKind::ThreadLocal } else { EntryKind::Data },
            (id, start),
            size,
        );
        let mut offset = 0;
        for item in &data.items {
            match *item {
                // An executable may copy what a library exports, and needs the size for that.
                DataItem::Label(label) if container.has_symbol_types && !info.is_thread_local => {
                    self.define(label, EntryKind::Data, (id, start + offset), size - offset)
                }
                DataItem::Label(label) => {
                    self.define(label, EntryKind::Label, (id, start + offset), 0);
                    // One at the start is another name for the data.
                    self.image.entries[EntryId::from(label)].is_alt_entry = is_joined || (is_cut && offset > 0);
                    self.end_labels.extend((is_cut && offset == taken).then_some((id, data.symbol)));
                }
                DataItem::Address(symbol, addend) => {
                    self.fix(id, start + offset, FixupKind::Absolute(8), symbol, addend)
                }
                DataItem::Relative(symbol, addend) => {
                    self.fix(id, start + offset, FixupKind::Relative(4, data.symbol.into()), symbol, addend.into())
                }
                _ => {}
            }
            offset = item.end(offset);
            if !role.is_blank() {
                put(item, &mut self.image.sections[id].bytes, (start + offset) as usize);
            }
        }
        if !role.is_blank() {
            self.image.sections[id].bytes.resize((start + taken) as usize, 0);
        }
        if info.is_thread_local && container.has_thread_descriptors {
            self.add_descriptor(data.symbol)?;
        }
        Ok(())
    }

    /// Readers of ELF notes take their padding from the section's alignment, which is 4 for most. Code relies on 8.
    fn alignment(&mut self, data: &Data, section: SectionId) -> u64 {
        if self.image.sections[section].stated.holds() != Holds::Notes {
            return data.align().into();
        }
        let relocations = self.image.contents.functions.iter().flat_map(|function| &function.relocations);
        let used = self.used_by_code.get_or_insert_with(|| relocations.map(|it| it.symbol).collect());
        let needs = |item: &DataItem| match *item {
            DataItem::Align(to) => to,
            DataItem::Label(label) if used.contains(&label) => 8,
            _ => 4,
        };
        data.items.iter().chain([&DataItem::Label(data.symbol)]).map(needs).fold(4, u32::max).into()
    }

    /// A Mach-O linker would take a label at the end of the last data for a name of this. A byte between them prevents
    /// that. A named section may be read as an array, so there this is joined to the last, and the result is true.
    fn keep_end_label(&mut self, data: &Data, id: SectionId, align: u64) -> bool {
        let (module, section) = (self.image.contents.module, &mut self.image.sections[id]);
        let Some(last) = self.end_labels.remove(&id).filter(|_| section.size.is_multiple_of(align)) else {
            return false;
        };
        let can_join = [last, data.symbol].into_iter().all(|symbol| {
            let info = module.symbol_info(symbol);
            info.section.is_some() && !info.is_thread_local && !matches!(info.linkage, Linkage::Weak | Linkage::Comdat)
        });
        if !can_join {
            section.reserve(1, 1);
        }
        can_join
    }

    fn check_common(&self, data: &Data) -> Result<(), Error> {
        match self.image.container() {
            Container::MachO { .. } if data.align() > 1 << 15 => {
                Err(self.refuse(data.symbol, "is common, and Mach-O can align that to at most 32768".into()))
            }
            Container::Elf | Container::MachO { .. } => Ok(()),
        }
    }

    fn check_addresses(&self, data: &Data) -> Result<(), Error> {
        let Contents { module, format, .. } = self.image.contents;
        let is_chained = match format.container {
            Container::Elf => false,
            Container::MachO { version } => version >= CHAINED_FIXUPS,
        };
        if !is_chained || format.architecture != Architecture::Arm64 {
            return Ok(());
        }
        let mut offset = 0u64;
        for (index, item) in data.items.iter().enumerate() {
            if matches!(item, DataItem::Address(..)) && !(offset | u64::from(data.align())).is_multiple_of(8) {
                let name = SymbolText(module, data.symbol);
                let rule = "from macOS 12 on, the linker for arm64 needs a multiple of 8";
                let position = data.positions.get(index).copied().unwrap_or(module.symbol_info(data.symbol).position);
                let message = format!("{name} has an address at offset {offset}; {rule}");
                return Err(Error::at(position, message).with_kind(ErrorKind::Unsupported));
            }
            offset = item.end(offset);
        }
        Ok(())
    }

    /// ELF makes all that lies in a thread-local section thread-local, so it has no plain address.
    fn check_thread_sections(&self) -> Result<(), Error> {
        let Image { sections, entries, contents, .. } = &self.image;
        let has_thread_flag = self.image.container_info().has_thread_flag;
        for fixup in sections.iter().flat_map(|section| &section.fixups).filter(|_| has_thread_flag) {
            if let Target::Entry(entry) | Target::Own(entry) = fixup.target
                && let Entry { kind: EntryKind::Data, place: Some((section, _)), .. } = entries[entry]
                && matches!(sections[section].role, Role::ThreadData | Role::ThreadZero)
                && let Some(symbol) = contents.module.symbols().nth(entry.index())
            {
                let message = format!("is in the section {:?}, so it must be `thread_local`", sections[section].name);
                return Err(self.refuse(symbol, message));
            }
        }
        Ok(())
    }

    fn fix(&mut self, section: SectionId, offset: u64, kind: FixupKind, symbol: Symbol, addend: i64) {
        // A distance is to this object's definition, which is the only one that a linker can measure.
        let is_own = matches!(kind, FixupKind::Relative(..))
            && self.image.container_info().has_interposition
            && !self.image.contents.module.binds_locally(symbol);
        let target = if is_own { Target::Own(symbol.into()) } else { self.target(symbol) };
        let fixup = self.fixup(Fixup { offset, kind, target, addend }, symbol);
        self.image.sections[section].fixups.push(fixup);
    }

    /// On Mach-O a thread-local symbol names a descriptor: a function, a key for the loader, and the first value.
    fn add_descriptor(&mut self, symbol: Symbol) -> Result<(), Error> {
        let Entry { name, place, .. } = &self.image.entries[EntryId::from(symbol)];
        let first_value = self.image.add_entry(format!("{name}$tlv$init").into(), *place);
        let bootstrap = self.target(symbols::tlv_bootstrap(self.image.contents.module));
        let id =
            self.placement.usual(&mut self.image, Role::ThreadDescriptors).map_err(|it| self.refuse(symbol, it))?;
        let section = &mut self.image.sections[id];
        let start = section.append_address(bootstrap);
        section.append(&[0; 8], 8);
        section.append_address(Target::Entry(first_value));
        self.define(symbol, EntryKind::Data, (id, start), 24);
        Ok(())
    }
}

/// Appends an item, which ends at `end`.
fn put(item: &DataItem, bytes: &mut Vec<u8>, end: usize) {
    match item {
        DataItem::I8(n) => bytes.extend(n.to_le_bytes()),
        DataItem::I16(n) => bytes.extend(n.to_le_bytes()),
        DataItem::I32(n) => bytes.extend(n.to_le_bytes()),
        DataItem::I64(n) => bytes.extend(n.to_le_bytes()),
        DataItem::F32(x) => bytes.extend(x.to_le_bytes()),
        DataItem::F64(x) => bytes.extend(x.to_le_bytes()),
        DataItem::String(string) => bytes.extend(string),
        _ => bytes.resize(end, 0),
    }
}
