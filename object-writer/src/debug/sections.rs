//! Joins the parts into sections, with their headers, and fills in what each part has left open.

use gimli::constants as dw;
use hashbrown::HashMap;
use mach::LocationId;

use super::part::{Bytes, Inlined, Part, Patch, SectionKind, Shape};
use super::{Subject, Unit};
use crate::image::{EntryId, Fixup, FixupKind, Image, Role, SectionId, Target};

/// The bytes of DWARF 5's headers: of the addresses, and of the ranges or the location lists.
pub(super) const ADDRESSES_HEADER: u32 = 8;
const LISTS_HEADER: u32 = 12;

/// The code of the first abbreviation. From here on each takes two bytes, so there is room for it before it is known.
const FIRST_CODE: usize = 0x80;

/// By [`SectionKind`].
pub(super) type Sections = [Bytes; 6];

const NAMES: [[&str; 2]; 6] = [
    ["abbrev", "abbrev"],
    ["info", "info"],
    ["line", "line"],
    ["ranges", "rnglists"],
    ["loc", "loclists"],
    ["addr", "addr"],
];

/// The entries that come after all functions.
struct Tail {
    part: Part,
    origins: HashMap<Inlined, u32>,
    /// A variable that is nowhere, for the extent of an array whose own has gone.
    nowhere: u32,
}

fn tail(unit: &Unit, parts: &[Part]) -> Tail {
    let mut tail = Tail { part: Part::default(), origins: HashMap::new(), nowhere: 0 };
    for &(_, patch) in parts.iter().flat_map(|part| &part.info.patches) {
        if let Patch::Origin(inlined) = patch {
            tail.origins.entry(inlined).or_insert_with(|| unit.inlined_function(&mut tail.part, inlined));
        }
    }
    if !unit.extents.is_empty() {
        let ty = super::types::register_type(&mut tail.part, mach::Type::I64);
        let start: u32 = parts.iter().map(|part| part.info.offset()).sum();
        tail.nowhere = tail.part.begin(dw::DW_TAG_variable).reference(dw::DW_AT_type, start + ty).leaf();
    }
    tail.part.info.u8(0);
    tail
}

pub(super) fn join(unit: &Unit, subjects: &[Subject], mut parts: Vec<Part>) -> Sections {
    let Tail { part, origins, nowhere } = tail(unit, &parts);
    let (mut extents, mut tail_start) = (HashMap::<LocationId, u32>::new(), 0);
    for part in &parts {
        part.extents.iter().for_each(|&(location, entry)| _ = extents.entry(location).or_insert(tail_start + entry));
        tail_start += part.info.offset();
    }
    parts.push(part);

    let mut sections = Sections::default();
    let [abbreviations, _, _, ranges, locations, addresses] = &mut sections;
    let mut with_headers = vec![SectionKind::Info, SectionKind::Lines];
    if unit.version == 5 && !parts[0].ranges.bytes.is_empty() {
        ranges.put([0, 0, 0, 0, 5, 0, 8, 0, 0, 0, 0, 0]);
        with_headers.push(SectionKind::Ranges);
    }
    if unit.has_list_table {
        list_table(locations, &parts);
        addresses.put([0, 0, 0, 0, 5, 0, 8, 0]);
        subjects.iter().for_each(|(_, (function, _))| addresses.patch::<8>(Patch::Own(function.symbol, 0)));
        with_headers.extend([SectionKind::Locations, SectionKind::Addresses]);
    } else if unit.version == 5 && parts.iter().any(|part| !part.locations.bytes.is_empty()) {
        list_table(locations, &[]);
        with_headers.push(SectionKind::Locations);
    }
    let mut codes: HashMap<Shape, usize> = HashMap::new();
    let mut code_of = |&shape: &Shape| {
        let next = FIRST_CODE + codes.len();
        *codes.entry(shape).or_insert_with(|| abbreviation(abbreviations, next, shape))
    };
    let part_codes: Vec<Vec<usize>> = parts.iter().map(|part| part.shapes.iter().map(&mut code_of).collect()).collect();
    abbreviations.u8(0);

    let mut lists = 0;
    for (part, codes) in parts.into_iter().zip(part_codes) {
        let mut starts = sections.each_ref().map(Bytes::offset);
        (starts[SectionKind::Abbreviations as usize], starts[SectionKind::Addresses as usize]) = (0, 0);
        let shares = [part.info, part.lines, part.ranges, part.locations];
        for (section, share) in sections[SectionKind::Info as usize..].iter_mut().zip(shares) {
            let start = section.offset();
            section.bytes.extend_from_slice(&share.bytes);
            for (offset, patch) in share.patches {
                let at = start + offset;
                match patch {
                    Patch::Shape(number) => section.set(at, padded::<2>(codes[usize::from(number)] as u32)),
                    Patch::ListIndex(index) => section.set(at, padded::<4>(lists + index)),
                    Patch::Type(ty) => section.set(at, unit.types[ty].to_le_bytes()),
                    Patch::Origin(inlined) => section.set(at, (tail_start + origins[&inlined]).to_le_bytes()),
                    Patch::Variable(location) => {
                        section.set(at, extents.get(&location).unwrap_or(&(tail_start + nowhere)).to_le_bytes())
                    }
                    Patch::FirstList => section.patches.push((at, Patch::Offset(SectionKind::Locations, LISTS_HEADER))),
                    Patch::Offset(kind, by) => {
                        section.patches.push((at, Patch::Offset(kind, starts[kind as usize] + by)))
                    }
                    Patch::Own(..) | Patch::Address(_) | Patch::ThreadOffset(_) => section.patches.push((at, patch)),
                }
            }
        }
        lists += part.lists.len() as u32;
    }
    for kind in with_headers {
        let section = &mut sections[kind as usize];
        section.set(0, (section.offset() - 4).to_le_bytes());
    }
    sections
}

/// LEB128, in just so many bytes.
#[inline]
fn padded<const N: usize>(number: u32) -> [u8; N] {
    std::array::from_fn(|index| (number >> (7 * index)) as u8 & 0x7f | if index + 1 < N { 0x80 } else { 0 })
}

fn abbreviation(out: &mut Bytes, code: usize, shape: Shape) -> usize {
    out.unsigned(code as u64);
    out.unsigned(shape.tag);
    out.u8(shape.has_children.into());
    for (attribute, form) in shape.attributes.into_iter().zip(shape.forms).take(shape.count.into()) {
        out.unsigned(attribute);
        out.unsigned(form);
    }
    out.put([0, 0]);
    code
}

/// The header of the location lists, with the offset of each that these parts have.
fn list_table(out: &mut Bytes, parts: &[Part]) {
    let count: u32 = parts.iter().map(|part| part.lists.len() as u32).sum();
    out.put([0, 0, 0, 0, 5, 0, 8, 0]);
    out.put(count.to_le_bytes());
    let mut start = 4 * count;
    for part in parts {
        part.lists.iter().for_each(|offset| out.put((start + offset).to_le_bytes()));
        start += part.locations.offset();
    }
}

pub(super) fn add(image: &mut Image, sections: Sections) {
    let (prefix, links_dwarf) = (Role::Debug.usual_name(image.contents.format), image.container_info().links_dwarf);
    let ids: [Option<SectionId>; 6] = std::array::from_fn(|index| {
        let name = format!("{prefix}_{}", NAMES[index][usize::from(super::version(image) == 5)]);
        (!sections[index].bytes.is_empty()).then(|| image.add_section(name, Role::Debug, None))
    });
    for (id, mut section) in ids.into_iter().zip(sections) {
        let Some(id) = id else { continue };
        let mut fixups = Vec::with_capacity(section.patches.len());
        for (offset, patch) in std::mem::take(&mut section.patches) {
            let (kind, target, addend) = match patch {
                Patch::Offset(kind, by) if let Some(other) = ids[kind as usize].filter(|_| links_dwarf) => {
                    (FixupKind::Absolute(4), Target::Section(other), by.into())
                }
                // Mach-O linkers leave DWARF in the object, so offsets into it are final.
                Patch::Offset(_, by) => {
                    section.set(offset, by.to_le_bytes());
                    continue;
                }
                Patch::Own(symbol, by) => (FixupKind::Absolute(8), Target::Own(EntryId::from(symbol)), by.into()),
                Patch::Address(symbol) => (FixupKind::Absolute(8), Target::Entry(symbol.into()), 0),
                Patch::ThreadOffset(symbol) => (FixupKind::ThreadOffset, Target::Entry(symbol.into()), 0),
                _ => unreachable!("joining has filled it in"),
            };
            fixups.push(Fixup { offset: offset.into(), kind, target, addend });
        }
        let own = &mut image.sections[id];
        (own.size, own.bytes, own.fixups) = (section.bytes.len() as u64, section.bytes, fixups);
    }
}
