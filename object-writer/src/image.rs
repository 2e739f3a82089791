//! Sections, symbols and relocations, before they are an object file or assembly text.

use std::borrow::Cow;

use mach::compiled::RelocationKind;
use mach::{Linkage, Symbol};

use crate::architecture::ArchitectureInfo;
use crate::container::ContainerInfo;
use crate::section_name::Stated;
use crate::{Container, Contents, Format};

mach::index_type! {
    SectionId
}

mach::index_type! {
    /// The module's symbols come first, with their own numbers.
    EntryId
}

impl From<Symbol> for EntryId {
    fn from(symbol: Symbol) -> Self {
        EntryId::new(symbol.index())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Code,
    ReadOnly,
    /// Read-only once it is relocated.
    Relocated,
    Data,
    Zero,
    ThreadData,
    ThreadZero,
    ThreadDescriptors,
    Unwind,
    CompactUnwind,
    Debug,
}

impl Role {
    /// The section that takes what names none. On Mach-O a name starts with its segment.
    pub fn usual_name(self, format: Format) -> &'static str {
        let (elf, mach_o) = match self {
            Role::Code => (".text", "__TEXT,__text"),
            Role::ReadOnly => (".rodata", "__TEXT,__const"),
            Role::Relocated => (".data.rel.ro", "__DATA,__const"),
            Role::Data => (".data", "__DATA,__data"),
            Role::Zero => (".bss", "__DATA,__bss"),
            Role::ThreadData => (".tdata", "__DATA,__thread_data"),
            Role::ThreadZero => (".tbss", "__DATA,__thread_bss"),
            Role::ThreadDescriptors => ("", "__DATA,__thread_vars"),
            Role::Unwind => (".eh_frame", "__TEXT,__eh_frame"),
            Role::CompactUnwind => ("", "__LD,__compact_unwind"),
            Role::Debug => (".debug", "__DWARF,__debug"),
        };
        match format.container {
            Container::Elf => elf,
            Container::MachO { .. } => mach_o,
        }
    }

    /// Whether it takes no room in the file.
    pub fn is_blank(self) -> bool {
        matches!(self, Role::Zero | Role::ThreadZero)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Entry(EntryId),
    /// This object's definition, even if the linker prefers another.
    Own(EntryId),
    Section(SectionId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixupKind {
    Code(RelocationKind),
    /// On x86-64 ELF: where thread-local data lies in its block, in 8 bytes.
    ThreadOffset,
    /// An address, or an offset into a section, of so many bytes.
    Absolute(u8),
    /// From the place itself, which lies at or after the given symbol and moves with it.
    Relative(u8, EntryId),
    /// On Mach-O: the distance, in four bytes, to the linker's word that holds the address.
    ToGot,
}

#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    pub offset: u64,
    pub kind: FixupKind,
    pub target: Target,
    pub addend: i64,
}

pub struct Section {
    pub name: String,
    pub role: Role,
    pub stated: Stated,
    /// The symbol of its COMDAT group.
    pub group: Option<EntryId>,
    /// Whether an ELF linker must keep it, though nothing refers to it.
    pub is_retained: bool,
    pub align: u64,
    pub size: u64,
    /// Empty, if the role is blank.
    pub bytes: Vec<u8>,
    /// In the order of their offsets.
    pub fixups: Vec<Fixup>,
}

impl Section {
    /// Makes room for `size` bytes, and returns their offset. The caller appends them, unless the role is blank.
    pub fn reserve(&mut self, size: u64, align: u64) -> u64 {
        let start = self.size.next_multiple_of(align);
        (self.size, self.align) = (start + size, self.align.max(align));
        if !self.role.is_blank() {
            self.bytes.resize(start as usize, 0);
        }
        start
    }

    pub fn append(&mut self, bytes: &[u8], align: u64) -> u64 {
        let start = self.reserve(bytes.len() as u64, align);
        self.bytes.extend_from_slice(bytes);
        start
    }

    /// Appends the address of a symbol.
    pub fn append_address(&mut self, target: Target) -> u64 {
        let offset = self.append(&[0; 8], 8);
        self.fixups.push(Fixup { offset, kind: FixupKind::Absolute(8), target, addend: 0 });
        offset
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EntryKind {
    Function,
    Data,
    ThreadLocal,
    /// A place within something else, or a symbol of another object.
    #[default]
    Label,
}

/// A symbol of the object.
#[derive(Clone, Default)]
pub struct Entry<'a> {
    pub name: Cow<'a, str>,
    pub kind: EntryKind,
    pub place: Option<(SectionId, u64)>,
    pub size: u64,
    pub linkage: Linkage,
    pub is_hidden: bool,
    pub is_protected: bool,
    pub is_retained: bool,
    /// Of common data, which is defined though it has no place.
    pub common_align: Option<u64>,
    /// Whether it takes registers that arm64's C convention does not, so that ELF's loader must not bind it lazily.
    pub is_variant_pcs: bool,
    /// Whether a Mach-O linker must keep it with the bytes before it, and not cut the section here.
    pub is_alt_entry: bool,
}

impl Entry<'_> {
    pub fn is_global(&self) -> bool {
        self.linkage != Linkage::Local || self.is_hidden || self.place.is_none()
    }

    pub fn is_defined(&self) -> bool {
        self.place.is_some() || self.common_align.is_some()
    }

    pub fn is_weak(&self) -> bool {
        matches!(self.linkage, Linkage::Weak | Linkage::Comdat)
    }
}

pub struct Image<'a> {
    pub contents: Contents<'a>,
    pub sections: Vec<Section>,
    pub entries: Vec<Entry<'a>>,
    /// By the functions that have landing pads.
    pub(crate) handling: hashbrown::HashMap<Symbol, crate::exceptions::Handling>,
}

impl<'a> Image<'a> {
    pub fn container(&self) -> Container {
        self.contents.format.container
    }

    pub fn container_info(&self) -> &'static ContainerInfo {
        ContainerInfo::of(self.container())
    }

    pub fn architecture_info(&self) -> &'static ArchitectureInfo {
        ArchitectureInfo::of(self.contents.format.architecture)
    }

    pub fn add_section(&mut self, name: String, role: Role, group: Option<EntryId>) -> SectionId {
        self.sections.push(Section {
            name,
            role,
            stated: Stated::default(),
            group,
            is_retained: false,
            align: 1,
            size: 0,
            bytes: Vec::new(),
            fixups: Vec::new(),
        });
        SectionId::new(self.sections.len() - 1)
    }

    pub fn add_usual_section(&mut self, role: Role) -> SectionId {
        self.add_section(role.usual_name(self.contents.format).into(), role, None)
    }

    /// Adds a symbol that the module does not have.
    pub fn add_entry(&mut self, name: Cow<'a, str>, place: Option<(SectionId, u64)>) -> EntryId {
        self.entries.push(Entry { name, kind: EntryKind::Data, place, ..Entry::default() });
        EntryId::new(self.entries.len() - 1)
    }

    /// Whether each symbol is defined or referred to.
    pub fn needed_entries(&self) -> Vec<bool> {
        let mut is_needed: Vec<bool> = self.entries.iter().map(Entry::is_defined).collect();
        self.handling.values().for_each(|it| is_needed[it.personality] = true);
        for fixup in self.sections.iter().flat_map(|section| &section.fixups) {
            if let Target::Entry(entry) = fixup.target {
                is_needed[entry] = true;
            }
        }
        is_needed
    }
}
