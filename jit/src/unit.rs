//! A compiled module that is laid out for memory, but has no address yet.

use std::alloc::Layout;
use std::hash::{BuildHasher, Hash, Hasher};
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::LazyLock;

use mach::compiled::{Architecture, RelocationKind};
use mach::{DataItem, Error, ErrorKind, Form, Linkage, Module, Position, Signature, StructId, Symbol};
use object_writer::image::{Entry, EntryId, EntryKind, FixupKind, Image, Role, Section, SectionId, Target};
use object_writer::{Container, Contents, Format};

use crate::names::Nature;
use crate::relocate::{DESCRIPTOR_BYTES, LINK_BYTES, Reach};

/// Where a section goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Segment {
    /// With all that is read-only.
    Code,
    Data,
    /// Each thread gets a copy. Its first values are kept with the code.
    Thread,
}

/// A symbol of the unit: one of the module's, by its number, or one that the code uses implicitly.
#[derive(Default)]
pub(crate) struct UnitSymbol {
    name: Range<usize>,
    pub position: Position,
    pub place: Option<(SectionId, usize)>,
    pub function_size: Option<usize>,
    pub nature: Nature,
    pub is_global: bool,
    pub is_comdat: bool,
    pub is_thread_local: bool,
    /// Whether it is one that a linker would define, at the start or the end of a section.
    pub is_bound: bool,
    /// Whether some relocation needs the definition that its name stands for.
    pub is_used: bool,
    /// The offset in the code segment of its link or descriptor, if the code needs one.
    pub link: Option<usize>,
}

pub struct Unit {
    pub(crate) sections: Vec<Section>,
    /// Of each section.
    pub(crate) places: Vec<(Segment, usize)>,
    pub(crate) symbols: Vec<UnitSymbol>,
    names: String,
    pub(crate) code: Layout,
    pub(crate) data: Layout,
    pub(crate) thread: Layout,
    /// Where the code segment has the first values of thread-local data. Zeros follow them.
    pub(crate) thread_values: Range<usize>,
    /// The table that a constructor hands to the built-in runtime.
    pub(crate) stack_maps: Option<EntryId>,
    /// The ELF object, for debuggers.
    pub(crate) object: Option<Vec<u8>>,
}

impl Unit {
    /// Has `compile` compile the module so that it reaches any distance: an `extern` that is `direct` or `hidden` promises
    /// to lie near, which in memory nothing can.
    pub fn reaching_far<E>(module: &Module, compile: impl FnOnce(&Module) -> Result<Unit, E>) -> Result<Unit, E> {
        let mut near = Vec::from_iter(module.symbols().filter(|&it| module.binds_locally(it) && !module.defines(it)));
        if near.is_empty() {
            return compile(module);
        }
        // A distance in data has no other form.
        for item in module.data().iter().flat_map(|data| &data.items) {
            if let DataItem::Relative(symbol, _) = item
                && let Ok(index) = near.binary_search(symbol)
            {
                near.remove(index);
            }
        }
        let mut loosened = module.clone();
        near.iter().for_each(|&symbol| loosened.set_linkage(symbol, Linkage::Weak));
        let mut unit = compile(&loosened)?;
        near.iter().for_each(|&symbol| unit.symbols[symbol.index()].nature.is_weak = false);
        Ok(unit)
    }

    pub fn new(contents: Contents) -> Result<Unit, Error> {
        if !is_host(contents.format) {
            let message = "the JIT runs only code for the machine and the system that it runs on";
            return Err(Error::new(message).with_kind(ErrorKind::Unsupported));
        }
        // The code keeps its platform's conventions. ELF's layout serves everywhere, and debuggers read it everywhere.
        let format = Format { container: Container::Elf, ..contents.format };
        let (contents, module) = (Contents { format, section_prefix: None, ..contents }, contents.module);
        let mut image = object_writer::image_for_memory(contents)?;
        place_common_data(&mut image);
        let Image { sections, entries, .. } = image;
        let mut names = String::with_capacity(entries.iter().map(|entry| entry.name.len()).sum());
        let symbols =
            entries.iter().enumerate().map(|(index, it)| describe(module, Symbol::new(index), it, &mut names));
        let table = module.runtime().safepoints().filter(|_| module.needs_builtin_runtime());
        let mut unit = Unit {
            places: vec![(Segment::Code, 0); sections.len()],
            sections,
            symbols: symbols.collect(),
            names,
            code: Layout::new::<()>(),
            data: Layout::new::<()>(),
            thread: Layout::new::<()>(),
            thread_values: 0..0,
            stack_maps: table.map(|(_, symbol)| symbol.into()),
            object: contents.debug.map(|_| object_writer::write_object(contents)).transpose()?,
        };
        // The names of one function must have one address, which thunks of their own would not give them.
        for symbol in module.aliases().iter().flat_map(|&(alias, target)| [alias, target]) {
            unit.symbols[symbol.index()].nature.is_replaceable = false;
        }
        unit.define_bounds();
        unit.place(Segment::Code, |role| role == Role::Code);
        unit.add_links();
        unit.place(Segment::Code, |role| role == Role::Unwind);
        // A word of zeros ends the unwind table.
        reserve(&mut unit.code, 4, 1);
        unit.place(Segment::Code, |role| matches!(role, Role::ReadOnly | Role::Relocated));
        unit.place(Segment::Data, |role| matches!(role, Role::Data | Role::Zero));
        unit.place(Segment::Thread, |role| role == Role::ThreadData);
        unit.thread_values = reserve(&mut unit.code, unit.thread.size(), 1)..unit.code.size();
        unit.place(Segment::Thread, |role| role == Role::ThreadZero);
        Ok(unit)
    }

    pub(crate) fn name(&self, symbol: &UnitSymbol) -> &str {
        &self.names[symbol.name.clone()]
    }

    pub(crate) fn error(&self, symbol: &UnitSymbol, fault: &str) -> Error {
        Error::at(symbol.position, format!("@{} {fault}", self.name(symbol)))
    }

    /// As in a shared library, the bounds of a section are those of the module's own.
    fn define_bounds(&mut self) {
        for symbol in self.symbols.iter_mut().filter(|it| it.place.is_none() && !it.is_thread_local) {
            let Some((name, is_end)) = bounded_section(&self.names[symbol.name.clone()]) else { continue };
            symbol.is_bound = true;
            if let Some(index) = self.sections.iter().position(|it| it.name == name) {
                let offset = if is_end { self.sections[index].size as usize } else { 0 };
                (symbol.place, symbol.is_global) = (Some((SectionId::new(index), offset)), false);
            }
        }
    }

    /// Fails if the unit asks for the bounds of a section that a linker would join from parts of all these.
    pub(crate) fn check_bounds<'a>(&self, all: impl Iterator<Item = &'a Unit> + Clone) -> Result<(), Error> {
        for symbol in self.symbols.iter().filter(|it| it.is_bound) {
            let name = bounded_section(self.name(symbol)).map(|(name, _)| name);
            let parts = all.clone().flat_map(|unit| &unit.sections).filter(|it| Some(it.name.as_str()) == name);
            if parts.count() > usize::from(symbol.place.is_some()) {
                let fault = "bounds a section that has parts elsewhere, and the JIT does not join them";
                return Err(self.error(symbol, fault).with_kind(ErrorKind::Unsupported));
            }
        }
        Ok(())
    }

    fn place(&mut self, segment: Segment, is_wanted: impl Fn(Role) -> bool) {
        let layout = match segment {
            Segment::Code => &mut self.code,
            Segment::Data => &mut self.data,
            Segment::Thread => &mut self.thread,
        };
        for (section, place) in self.sections.iter().zip(&mut self.places).filter(|(it, _)| is_wanted(it.role)) {
            // Empty data has an address too.
            *place = (segment, reserve(layout, section.size.max(1) as usize, section.align as usize));
        }
    }

    /// Notes which symbols are used, and makes room for the way to each that may lie far off.
    fn add_links(&mut self) {
        for fixup in self.sections.iter_mut().flat_map(|section| &mut section.fixups) {
            let (Target::Entry(entry) | Target::Own(entry)) = fixup.target else { continue };
            let symbol = &mut self.symbols[entry.index()];
            let reach = if let FixupKind::Code(kind) = fixup.kind { Reach::of(kind) } else { Reach::Direct };
            // Every copy of a `comdat` is the same, and one that calls its own keeps no other module from being freed.
            let is_own_copy = symbol.is_comdat && reach == Reach::Call;
            // A place within a function, such as a return address in a frame table, does not lie in its thunk.
            if is_own_copy || symbol.function_size.is_some() && reach == Reach::Direct && fixup.addend != 0 {
                fixup.target = Target::Own(entry);
            }
            let is_by_name = symbol.is_global && fixup.target == Target::Entry(entry);
            symbol.is_used |= is_by_name;
            let bytes = match reach {
                Reach::Call if is_by_name => LINK_BYTES,
                Reach::Table => LINK_BYTES,
                Reach::Descriptor => DESCRIPTOR_BYTES,
                Reach::Call | Reach::Direct => continue,
            };
            symbol.link.get_or_insert_with(|| reserve(&mut self.code, bytes, LINK_BYTES));
        }
    }
}

impl Reach {
    pub fn of(kind: RelocationKind) -> Reach {
        use RelocationKind::*;
        match kind {
            Arm64Call | Arm64Jump | X86Call => Reach::Call,
            Arm64Page | Arm64AddLow12 | Arm64AccessLow12 { .. } | X86Relative { .. } => Reach::Direct,
            Arm64GotPage | Arm64GotLow12 | X86GotLoad | X86GotCall => Reach::Table,
            Arm64TlsPage | Arm64TlsLoad | Arm64TlsAdd | Arm64TlsCall | X86TlsDescriptor | X86TlsCall => {
                Reach::Descriptor
            }
        }
    }
}

/// The section whose start or end a name stands for, and whether it is the end.
fn bounded_section(name: &str) -> Option<(&str, bool)> {
    name.strip_prefix("__start_").map(|it| (it, false)).or_else(|| Some((name.strip_prefix("__stop_")?, true)))
}

/// An object leaves that to the linker.
fn place_common_data(image: &mut Image) {
    let mut section = None;
    for index in 0..image.entries.len() {
        if let Entry { common_align: Some(align), size, .. } = image.entries[index] {
            let section = *section.get_or_insert_with(|| image.add_usual_section(Role::Zero));
            image.entries[index].place = Some((section, image.sections[section].reserve(size, align)));
        }
    }
}

fn is_host(Format { architecture, container }: Format) -> bool {
    let is_own = match architecture {
        Architecture::Arm64 => cfg!(target_arch = "aarch64"),
        Architecture::X86_64 => cfg!(target_arch = "x86_64"),
    };
    is_own && (container == Container::Elf) != cfg!(target_vendor = "apple")
}

fn reserve(segment: &mut Layout, size: usize, align: usize) -> usize {
    let extended = Layout::from_size_align(size, align).and_then(|more| segment.extend(more));
    let offset;
    (*segment, offset) = extended.expect("a module's size is limited, and alignments are powers of two");
    offset
}

fn describe(module: &Module, symbol: Symbol, entry: &Entry, names: &mut String) -> UnitSymbol {
    let (start, info) = (names.len(), module.symbol_info(symbol));
    names.push_str(&entry.name);
    let is_function = entry.kind == EntryKind::Function;
    let is_open = matches!(entry.linkage, Linkage::Export | Linkage::Weak) && !entry.is_hidden && !entry.is_protected;
    let signature = || fingerprint(module, info.signature.map(|id| &module.signatures()[id]));
    UnitSymbol {
        name: start..names.len(),
        position: info.position,
        place: entry.place.map(|(section, offset)| (section, offset as usize)),
        function_size: is_function.then_some(entry.size as usize),
        nature: Nature {
            signature: (is_function && entry.is_global()).then(signature),
            size: entry.size as u32,
            is_weak: entry.is_weak() || entry.linkage == Linkage::Common,
            is_common: entry.linkage == Linkage::Common,
            is_replaceable: is_function && is_open,
        },
        is_global: entry.is_global(),
        is_comdat: entry.linkage == Linkage::Comdat,
        is_thread_local: info.is_thread_local,
        ..UnitSymbol::default()
    }
}

/// A hash of all that callers rely on. A struct counts by its layout, since each module has its own numbers for them.
fn fingerprint(module: &Module, signature: Option<&Signature>) -> NonZeroU64 {
    let layout =
        |id: StructId| module.structs().get(id.index()).map(|it| (it.size, it.align, it.member_align, &it.scalars));
    let form = |form: Form| match form {
        Form::Struct(id) => (Form::Struct(StructId::default()), layout(id)),
        Form::Destination(id) => (Form::Destination(StructId::default()), layout(id)),
        other => (other, None),
    };
    static SEED: LazyLock<hashbrown::DefaultHashBuilder> = LazyLock::new(Default::default);
    let mut hasher = SEED.build_hasher();
    if let Some(it) = signature {
        (it.convention, it.variadic, it.is_noreturn(), it.may_return_twice(), it.params.len()).hash(&mut hasher);
        it.param_forms().chain(it.result_forms()).for_each(|it| form(it).hash(&mut hasher));
    }
    NonZeroU64::MIN | hasher.finish()
}
