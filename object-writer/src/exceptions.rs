//! The language-specific data area (LSDA) of each function that has landing pads, in the format of GCC's
//! `.gcc_except_table`, which the personality routines of C, C++, Objective-C and Rust all read.

use gimli::DwEhPe;
use gimli::leb128::write::{signed, unsigned};
use hashbrown::HashMap;
use mach::compiled::{CompiledFunction, ExceptionTable};
use mach::{Clause, Symbol};

use crate::image::{EntryId, Fixup, FixupKind, Image, Role, SectionId, Target};
use crate::layout::Layout;

/// The distance, in four bytes, to a word that holds an address.
pub const INDIRECT: DwEhPe = DwEhPe(gimli::DW_EH_PE_indirect.0 | gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);

/// What the unwind table says of a function that has landing pads.
#[derive(Clone, Copy)]
pub struct Handling {
    /// On ELF a word with the routine's address. On Mach-O the routine, whose word the linker makes.
    pub personality: EntryId,
    pub table: EntryId,
}

/// An LSDA, whose types are still to be filled in. The first lies just before `types_end`, and the others before that.
struct Area {
    bytes: Vec<u8>,
    types: Vec<Option<Symbol>>,
    types_end: usize,
}

fn put(bytes: &mut Vec<u8>, number: usize) {
    unsigned(bytes, number as u64).expect("a vector takes any bytes");
}

#[derive(Default)]
struct Actions<'a> {
    records: Vec<u8>,
    types: Vec<Option<Symbol>>,
    filters: Vec<u8>,
    known: HashMap<&'a [Clause], usize>,
}

impl<'a> Actions<'a> {
    fn type_id(&mut self, ty: Option<Symbol>) -> usize {
        self.types.iter().position(|&it| it == ty).map(|index| index + 1).unwrap_or_else(|| {
            self.types.push(ty);
            self.types.len()
        })
    }

    /// One more than the offset of a chain of records, or 0 for a mere cleanup.
    fn of(&mut self, clauses: &'a [Clause]) -> usize {
        if clauses.iter().all(|it| *it == Clause::Cleanup) {
            return 0;
        } else if let Some(&known) = self.known.get(clauses) {
            return known;
        }
        let mut selectors = Vec::new();
        for clause in clauses {
            match clause {
                Clause::Catch(ty) => selectors.push(self.type_id(*ty) as i64),
                Clause::Filter(types) => {
                    selectors.push(-1 - self.filters.len() as i64);
                    let ids: Vec<usize> = types.iter().map(|&ty| self.type_id(Some(ty))).chain([0]).collect();
                    ids.into_iter().for_each(|id| put(&mut self.filters, id));
                }
                _ => {}
            }
        }
        // Rust's routine reads only the first record, so a cleanup comes last.
        selectors.extend(clauses.contains(&Clause::Cleanup).then_some(0));
        let start = self.records.len() + 1;
        for (index, &selector) in selectors.iter().enumerate() {
            signed(&mut self.records, selector).expect("a vector takes any bytes");
            // The distance from this byte to the next record.
            self.records.push(u8::from(index + 1 < selectors.len()));
        }
        *self.known.entry(clauses).or_insert(start)
    }
}

fn encode(table: &ExceptionTable, size: u32) -> Area {
    let mut actions = Actions { types: table.types.clone(), ..Actions::default() };
    // An address that no range holds ends the program, so the ranges cover all the code.
    let mut ranges: Vec<(u32, u32, usize)> = Vec::new();
    let calls = table.calls.iter().map(|call| (call.end, call.pad)).chain([(size, None)]);
    for (end, pad) in calls {
        let (pad, action) = pad.map_or((0, 0), |(pad, index)| (pad, actions.of(&table.clauses[index as usize])));
        ranges.pop_if(|last| (last.1, last.2) == (pad, action));
        ranges.push((end, pad, action));
    }
    let (mut sites, mut start) = (Vec::new(), 0);
    for (end, pad, action) in ranges {
        [start as usize, (end - start) as usize, pad as usize, action].into_iter().for_each(|it| put(&mut sites, it));
        start = end;
    }
    let mut body = vec![gimli::DW_EH_PE_uleb128.0];
    put(&mut body, sites.len());
    body.extend(sites.iter().chain(&actions.records));
    // Pads count from the start of the function.
    let mut bytes = vec![gimli::DW_EH_PE_omit.0];
    if actions.records.is_empty() {
        bytes.extend([gimli::DW_EH_PE_omit.0].iter().chain(&body));
        return Area { bytes, types: Vec::new(), types_end: 0 };
    }
    body.resize(body.len() + 4 * actions.types.len(), 0);
    bytes.push(INDIRECT.0);
    put(&mut bytes, body.len());
    bytes.extend(body);
    let types_end = bytes.len();
    bytes.extend(actions.filters);
    Area { bytes, types: actions.types, types_end }
}

/// Adds the tables, which must come before the unwind table refers to them.
pub fn add(layout: &mut Layout) -> Result<(), (Symbol, String)> {
    let mut tables = Tables { layout, section: None, words: HashMap::new() };
    let functions = tables.layout.image.contents.functions;
    functions.iter().try_for_each(|function| tables.add(function).map_err(|fault| (function.symbol, fault)))
}

struct Tables<'l, 'a> {
    layout: &'l mut Layout<'a>,
    section: Option<SectionId>,
    words: HashMap<(Symbol, Purpose), EntryId>,
}

/// What the address in a word is of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    Type,
    Personality,
}

impl Tables<'_, '_> {
    /// A private word that holds the address of a symbol, which may lie in another image.
    fn word(&mut self, symbol: Symbol, purpose: Purpose) -> Result<EntryId, String> {
        if let Some(&known) = self.words.get(&(symbol, purpose)) {
            return Ok(known);
        }
        let (target, Layout { image, placement, .. }) = (self.layout.target(symbol), &mut *self.layout);
        let section = match purpose {
            Purpose::Type => placement.usual(image, Role::Relocated)?,
            // GNU ld and lld merge unwind records whose routines' words lie in one section, whatever their offsets. A
            // partial link joins sections by name, so that name is the routine's.
            Purpose::Personality => {
                let (usual, routine) =
                    (Role::Relocated.usual_name(image.contents.format), image.contents.module.symbol_name(symbol));
                placement.named(image, &format!("{usual}.DW.own.{routine}"), Role::Relocated)?
            }
        };
        let offset = image.sections[section].append_address(target);
        let word = private_entry(image, format!("DW.own.{}", self.words.len()), (section, offset));
        Ok(*self.words.entry((symbol, purpose)).or_insert(word))
    }

    fn add(&mut self, function: &CompiledFunction) -> Result<(), String> {
        let Some(table) = &function.exceptions else { return Ok(()) };
        let Area { bytes, types, types_end } = encode(table, function.code.len() as u32);
        let Layout { image, placement, .. } = &mut *self.layout;
        let section = match self.section {
            Some(section) => section,
            None => *self.section.insert(placement.named(
                image,
                image.container_info().exception_section,
                Role::ReadOnly,
            )?),
        };
        let start = image.sections[section].append(&bytes, 4);
        let own = private_entry(image, format!("GCC_except_table{}", image.handling.len()), (section, start));
        for (index, ty) in types.into_iter().enumerate().rev() {
            if let Some(word) = ty.map(|ty| self.word(ty, Purpose::Type)).transpose()? {
                let (offset, kind) = (start + (types_end - 4 * (index + 1)) as u64, FixupKind::Relative(4, own));
                self.layout.image.sections[section].fixups.push(Fixup {
                    offset,
                    kind,
                    target: Target::Entry(word),
                    addend: 0,
                });
            }
        }
        let personality = match self.layout.image.container_info().has_subtractors {
            true => table.personality.into(),
            false => self.word(table.personality, Purpose::Personality)?,
        };
        self.layout.image.handling.insert(function.symbol, Handling { personality, table: own });
        Ok(())
    }
}

fn private_entry(image: &mut Image, mut name: String, place: (SectionId, u64)) -> EntryId {
    while image.contents.module.find_symbol(&name).is_some() {
        name.push('_');
    }
    image.add_entry(name.into(), Some(place))
}
