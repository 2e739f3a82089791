//! DWARF for the module: one unit, with lines, functions, inlined frames, variables and their types.
//!
//! The unit's own entry and the types come first. Then each thread writes some of the functions, and last come the
//! entries that those turn out to refer to. The output does not depend on how the functions are divided.
//!
//! | File | What it writes |
//! |---|---|
//! | `part`, `sections` | The bytes of entries; the sections, from the parts |
//! | `types`, `symbols` | Types and namespaces; what is said of functions and of data |
//! | `lines` | The line table |
//! | `outline`, `scopes` | The scopes of a Mach function; those of compiled code, with their ranges |
//! | `variables` | Variables, and where they are |

mod lines;
mod outline;
mod part;
mod scopes;
mod sections;
mod symbols;
mod types;
mod variables;

use std::borrow::Cow;

use gimli::constants as dw;
use hashbrown::{HashMap, HashSet};
use mach::compiled::{CompiledFunction, Owner, with_sources};
use mach::{Description, Function, LocationId, Module, Name, Symbol, Type};

use self::part::{Part, Patch, SectionKind};
use crate::image::Image;
use crate::{Container, Debug};

/// With less code than this for each, more threads do not pay.
const BYTES_PER_THREAD: usize = 32 << 10;

/// A large text that is shown as itself has so many variables that two relocations for each would take much of the time.
/// A table of their lists needs none. But Valgrind 3.19 cannot read that, so nothing else gets one.
const MANY_REGISTERS: usize = 10_000;

/// What all parts are written from.
struct Unit<'a> {
    image: &'a Image<'a>,
    module: &'a Module,
    options: &'a Debug,
    /// 5, or for Apple's tools 4.
    version: u16,
    /// Whether entries name their location lists by an index.
    has_list_table: bool,
    /// The files of the line table, and the number of each.
    files: Vec<Name>,
    file_numbers: HashMap<Name, u32>,
    descriptions: HashMap<Symbol, Description>,
    /// By the location of a function: the data that is described within it.
    statics: HashMap<LocationId, Vec<Symbol>>,
    /// The locations of the variables that give the extents of arrays.
    extents: HashSet<LocationId>,
    /// Offsets of entries: by debug type; of the types of registers; and of declarations within namespaces and records.
    types: Vec<u32>,
    register_types: Vec<(Type, u32)>,
    declarations: HashMap<Symbol, u32>,
}

/// A compiled function, with its index among them.
type Subject<'a> = (usize, (&'a Function, &'a CompiledFunction));

fn version(image: &Image) -> u16 {
    if image.container() == Container::Elf { 5 } else { 4 }
}

pub fn add(image: &mut Image) {
    let (module, functions) = (image.contents.module, image.contents.functions);
    let Some(options) = image.contents.debug else { return };
    if functions.is_empty() && module.descriptions().symbols.is_empty() {
        return;
    }
    let mut unit = Unit::new(image, options);
    let subjects: Vec<Subject> = with_sources(module, functions).enumerate().collect();
    let mut parts = vec![unit.head()];
    parts.extend(unit.functions(&subjects));
    let sections = sections::join(&unit, &subjects, parts);
    sections::add(image, sections);
}

impl<'a> Unit<'a> {
    fn new(image: &'a Image<'a>, options: &'a Debug) -> Self {
        let module = image.contents.module;
        let variables = image.contents.functions.iter().flat_map(|function| &function.variables);
        let registers = variables.filter(|it| matches!(it.part.owner, Owner::Register(_)));
        let mut unit = Self {
            image,
            module,
            options,
            version: version(image),
            has_list_table: version(image) == 5 && registers.take(MANY_REGISTERS).count() == MANY_REGISTERS,
            files: Vec::new(),
            file_numbers: HashMap::new(),
            descriptions: module.descriptions().symbols.iter().copied().collect(),
            statics: HashMap::new(),
            extents: HashSet::new(),
            types: Vec::new(),
            register_types: Vec::new(),
            declarations: HashMap::new(),
        };
        unit.number_files();
        unit.find_statics();
        unit
    }

    /// A path as the object shows it. Of the prefixes that it has, the last to be given counts.
    fn mapped<'p>(&self, path: &'p str) -> Cow<'p, str> {
        let replace = |(old, new): &(String, String)| Some(format!("{new}{}", path.strip_prefix(old.as_str())?));
        self.options.prefix_map.iter().rev().find_map(replace).map_or(path.into(), Cow::Owned)
    }

    fn directory(&self) -> Cow<'a, str> {
        let stated = self.module.descriptions().unit.map_or("", |unit| self.module.name(unit.directory));
        let known = [stated, &self.options.directory].into_iter().find(|it| !it.is_empty());
        known.map(|it| self.mapped(it)).filter(|it| !it.is_empty()).unwrap_or(".".into())
    }

    /// The unit's entry, its types and its global variables.
    fn head(&mut self) -> Part {
        let mut part = Part::default();
        part.info.put([0; 4]);
        part.info.put(self.version.to_le_bytes());
        if self.version == 5 {
            part.info.put([dw::DW_UT_compile.0, 8]);
        }
        part.info.patch::<4>(Patch::Offset(SectionKind::Abbreviations, 0));
        if self.version == 4 {
            part.info.u8(8);
        }
        let stated = self.module.descriptions().unit.map(|unit| unit.language).filter(|&it| it != 0);
        part.begin(dw::DW_TAG_compile_unit).text(dw::DW_AT_producer, "machlift");
        part.attribute(dw::DW_AT_language, dw::DW_FORM_data2).put(stated.unwrap_or(dw::DW_LANG_C99.0).to_le_bytes());
        part.name(&self.file_name(self.files[0])).text(dw::DW_AT_comp_dir, &self.directory());
        part.section_offset(dw::DW_AT_stmt_list, SectionKind::Lines, 0);
        if !self.image.contents.functions.is_empty() {
            self.unit_ranges(&mut part);
        }
        if self.has_list_table {
            part.section_offset(dw::DW_AT_addr_base, SectionKind::Addresses, sections::ADDRESSES_HEADER);
            part.attribute(dw::DW_AT_loclists_base, dw::DW_FORM_sec_offset).patch::<4>(Patch::FirstList);
        }
        part.parent();
        self.line_header(&mut part.lines);
        self.write_types(&mut part);
        if self.module.functions().iter().any(|function| !function.states_locations()) {
            let is_used =
                |ty: &&Type| ty.is_vector() && self.module.functions().iter().any(|it| it.reg_types.contains(ty));
            let types =
                [Type::I32, Type::I64, Type::F32, Type::F64, Type::Val].iter().chain(Type::ALL.iter().filter(is_used));
            self.register_types = types.map(|&ty| (ty, types::register_type(&mut part, ty))).collect();
        }
        self.global_variables(&mut part);
        part
    }

    fn register_type(&self, ty: Type) -> u32 {
        let shown = if ty.is_managed() { Type::Val } else { ty };
        self.register_types.iter().find(|it| it.0 == shown).or(self.register_types.get(1)).map_or(0, |it| it.1)
    }

    fn functions(&self, subjects: &[Subject]) -> Vec<Part> {
        let write = |subjects: &[Subject]| {
            let mut writer = scopes::FunctionWriter::new(self);
            subjects.iter().for_each(|&subject| writer.function(subject));
            writer.part
        };
        let size = |subject: &Subject| subject.1.1.code.len();
        let total: usize = subjects.iter().map(size).sum();
        let threads = match self.options.threads {
            _ if total < 2 * BYTES_PER_THREAD => 1,
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            threads => threads,
        };
        let (share, mut sum) = (total.div_ceil(threads).max(BYTES_PER_THREAD), 0);
        let mut shares = subjects.split_inclusive(|subject| {
            sum = if sum > share { 0 } else { sum } + size(subject);
            sum > share
        });
        let own = shares.next().unwrap_or_default();
        std::thread::scope(|scope| {
            let start = |share| (share, std::thread::Builder::new().spawn_scoped(scope, move || write(share)));
            let others: Vec<_> = shares.map(start).collect();
            let finish = |(share, thread): (_, std::io::Result<std::thread::ScopedJoinHandle<Part>>)| match thread {
                Ok(thread) => thread.join().expect("no thread has panicked"),
                Err(_) => write(share),
            };
            [write(own)].into_iter().chain(others.into_iter().map(finish)).collect()
        })
    }
}
