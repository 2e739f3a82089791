//! A part of each of DWARF's sections, as bytes. Threads write parts by themselves, and `sections.rs` joins them.
//!
//! `gimli` would keep a tree of all entries and intern each list, which takes longer than compiling the code does.

use gimli::{DwAt, DwForm, DwTag, constants as dw};
use hashbrown::HashMap;
use mach::{DebugTypeId, LocationId, Name, Symbol};

/// A function that has been inlined.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Inlined {
    /// By the optimiser: its index in the module.
    Callee(u32),
    /// By the front end.
    Named(Name),
}

/// What is filled in when the parts are joined.
#[derive(Clone, Copy)]
pub(super) enum Patch {
    /// The code of a shape, in two bytes.
    Shape(u16),
    /// The index of one of the part's location lists, in four bytes of LEB128.
    ListIndex(u32),
    /// An offset into the part's share of a section.
    Offset(SectionKind, u32),
    /// Where the table of all location lists starts.
    FirstList,
    /// These three refer to entries.
    Type(DebugTypeId),
    Origin(Inlined),
    Variable(LocationId),
    /// An address in this object's definition of a symbol.
    Own(Symbol, i32),
    /// The address of whichever definition the linker takes.
    Address(Symbol),
    /// The offset of thread-local data in its block.
    ThreadOffset(Symbol),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SectionKind {
    Abbreviations,
    Info,
    Lines,
    Ranges,
    Locations,
    Addresses,
}

#[derive(Default)]
pub(super) struct Bytes {
    pub bytes: Vec<u8>,
    /// In the order of their offsets.
    pub patches: Vec<(u32, Patch)>,
}

impl Bytes {
    #[inline]
    pub fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    #[inline]
    pub fn u8(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    #[inline]
    pub fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.bytes.extend_from_slice(&bytes);
    }

    #[inline(always)]
    pub fn unsigned(&mut self, number: impl Into<u64>) {
        let mut number: u64 = number.into();
        let more = |shift: u32| (number >> shift) as u8 | 0x80;
        match number {
            ..0x80 => self.u8(number as u8),
            0x80..0x4000 => self.put([more(0), (number >> 7) as u8]),
            _ => {
                while number >= 0x80 {
                    self.u8(number as u8 | 0x80);
                    number >>= 7;
                }
                self.u8(number as u8);
            }
        }
    }

    #[inline]
    pub fn signed(&mut self, mut number: i64) {
        while !(-0x40..0x40).contains(&number) {
            self.u8(number as u8 | 0x80);
            number >>= 7;
        }
        self.u8(number as u8 & 0x7f);
    }

    /// DWARF's strings end at a zero byte.
    #[inline]
    pub fn string(&mut self, text: &str) {
        self.bytes.extend(text.bytes().map(|byte| if byte == 0 { b'?' } else { byte }));
        self.u8(0);
    }

    /// Leaves `N` bytes to be filled in.
    #[inline]
    pub fn patch<const N: usize>(&mut self, patch: Patch) {
        self.patches.push((self.offset(), patch));
        self.put([0; N]);
    }

    /// Writes an expression after its length, which has one byte of LEB128 unless it needs more.
    #[inline]
    pub fn counted(&mut self, write: impl FnOnce(&mut Self)) {
        let (start, first_patch) = (self.bytes.len(), self.patches.len());
        self.u8(0);
        write(self);
        match self.bytes.len() - start - 1 {
            length @ ..0x80 => self.bytes[start] = length as u8,
            length => {
                let mut count = Bytes::default();
                count.unsigned(length as u64);
                self.patches[first_patch..].iter_mut().for_each(|patch| patch.0 += count.offset() - 1);
                self.bytes.splice(start..=start, count.bytes);
            }
        }
    }

    pub fn set<const N: usize>(&mut self, offset: u32, bytes: [u8; N]) {
        self.bytes[offset as usize..][..N].copy_from_slice(&bytes);
    }
}

/// What an abbreviation says of an entry. The standard tags and forms each fit in a byte.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub tag: u8,
    pub has_children: bool,
    pub count: u8,
    pub attributes: [u16; 12],
    pub forms: [u8; 12],
}

#[derive(Default)]
pub(super) struct Part {
    pub info: Bytes,
    pub lines: Bytes,
    pub ranges: Bytes,
    pub locations: Bytes,
    /// The offset of each location list.
    pub lists: Vec<u32>,
    pub shapes: Vec<Shape>,
    shape_numbers: HashMap<Shape, u16>,
    /// The entry that is being written: its offset, its patch, and its shape so far.
    open: (u32, usize, Shape),
    /// The last shapes, with their numbers, by their count of attributes.
    recent: [(Shape, u16); 8],
    /// The entries of the variables that give the extents of arrays.
    pub extents: Vec<(LocationId, u32)>,
}

#[cold]
fn number_of(shape: Shape, shapes: &mut Vec<Shape>, numbers: &mut HashMap<Shape, u16>) -> u16 {
    *numbers.entry(shape).or_insert_with(|| {
        shapes.push(shape);
        shapes.len() as u16 - 1
    })
}

/// An entry is [`begin`](Self::begin), its attributes, and then [`leaf`](Self::leaf), or [`parent`](Self::parent), its
/// children and [`close`](Self::close).
impl Part {
    #[inline]
    pub fn begin(&mut self, tag: DwTag) -> &mut Self {
        self.open = (self.info.offset(), self.info.patches.len(), Shape { tag: tag.0 as u8, ..Shape::default() });
        self.info.patch::<2>(Patch::Shape(0));
        self
    }

    /// Returns the offset of the entry.
    #[inline(always)]
    pub fn leaf(&mut self) -> u32 {
        let (offset, patch, shape) = self.open;
        let recent = &mut self.recent[usize::from(shape.count) % 8];
        if shape != recent.0 {
            *recent = (shape, number_of(shape, &mut self.shapes, &mut self.shape_numbers));
        }
        self.info.patches[patch].1 = Patch::Shape(recent.1);
        offset
    }

    pub fn parent(&mut self) -> u32 {
        self.open.2.has_children = true;
        self.leaf()
    }

    /// Ends the children of the entry at an offset. One that has got none becomes a leaf, as verifiers want.
    pub fn close(&mut self, entry: u32) {
        if self.open.0 == entry {
            self.open.2.has_children = false;
            self.leaf();
        } else {
            self.info.u8(0);
        }
    }

    /// The caller writes its value.
    #[inline]
    pub fn attribute(&mut self, attribute: DwAt, form: DwForm) -> &mut Bytes {
        let shape = &mut self.open.2;
        let index = usize::from(shape.count);
        (shape.attributes[index], shape.forms[index]) = (attribute.0, form.0 as u8);
        shape.count += 1;
        &mut self.info
    }

    /// An empty one is left out.
    #[inline]
    pub fn text(&mut self, attribute: DwAt, text: &str) -> &mut Self {
        if !text.is_empty() {
            self.attribute(attribute, dw::DW_FORM_string).string(text);
        }
        self
    }

    #[inline]
    pub fn name(&mut self, name: &str) -> &mut Self {
        self.text(dw::DW_AT_name, name)
    }

    #[inline]
    pub fn number(&mut self, attribute: DwAt, number: impl Into<u64>) -> &mut Self {
        self.attribute(attribute, dw::DW_FORM_udata).unsigned(number);
        self
    }

    pub fn flag(&mut self, attribute: DwAt, holds: bool) -> &mut Self {
        if holds {
            self.attribute(attribute, dw::DW_FORM_flag_present);
        }
        self
    }

    /// To the entry at an offset in the unit.
    #[inline]
    pub fn reference(&mut self, attribute: DwAt, entry: u32) -> &mut Self {
        self.attribute(attribute, dw::DW_FORM_ref4).put(entry.to_le_bytes());
        self
    }

    /// To an entry whose offset is not known yet.
    pub fn later_reference(&mut self, attribute: DwAt, patch: Patch) -> &mut Self {
        self.attribute(attribute, dw::DW_FORM_ref4).patch::<4>(patch);
        self
    }

    /// None stands for `void`.
    pub fn ty(&mut self, ty: impl Into<Option<DebugTypeId>>) -> &mut Self {
        match ty.into() {
            Some(ty) => self.later_reference(dw::DW_AT_type, Patch::Type(ty)),
            None => self,
        }
    }

    pub fn expression(&mut self, attribute: DwAt, write: impl FnOnce(&mut Bytes)) -> &mut Self {
        self.attribute(attribute, dw::DW_FORM_exprloc).counted(write);
        self
    }

    /// For the list that the caller writes next.
    pub fn section_offset(&mut self, attribute: DwAt, section: SectionKind, offset: u32) -> &mut Self {
        self.attribute(attribute, dw::DW_FORM_sec_offset).patch::<4>(Patch::Offset(section, offset));
        self
    }
}
