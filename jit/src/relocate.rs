//! Copies a unit into its memory, and fills in its addresses.
//!
//! Code reaches what may lie far off through a *link*, which does the work of a linker's PLT and GOT: a jump through a
//! word, and then that word. Thread-local data has a descriptor in its place.

use mach::compiled::RelocationKind;
use mach::{Error, ErrorKind};
use object_writer::image::{Fixup, FixupKind, SectionId, Target};

use crate::memory::Block;
use crate::names::Place;
use crate::thread_local::Descriptor;
use crate::thunks::{JUMP_BYTES, jump_through};
use crate::unit::{Segment, Unit};

pub const LINK_BYTES: usize = JUMP_BYTES + 8;
/// With a word before it that holds its address, since Apple's code loads that.
pub const DESCRIPTOR_BYTES: usize = 8 + size_of::<Descriptor>();

/// How a relocation gets to its symbol.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Direct,
    /// Directly if that is near enough, or else through the link's jump.
    Call,
    /// Through the link's word.
    Table,
    Descriptor,
}

/// A unit, with its memory.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub unit: &'a Unit,
    pub block: &'a Block,
}

impl Placed<'_> {
    /// For thread-local data, that of its first values.
    pub fn section_address(self, section: usize) -> usize {
        match self.unit.places[section] {
            (Segment::Code, offset) => self.block.code.start + offset,
            (Segment::Data, offset) => self.block.data.start + offset,
            (Segment::Thread, offset) => self.block.code.start + self.unit.thread_values.start + offset,
        }
    }

    pub fn address(self, (section, offset): (SectionId, usize)) -> usize {
        self.section_address(section.index()) + offset
    }

    /// `bound` has the place that each symbol stands for.
    ///
    /// # Safety
    ///
    /// The block was allocated for this unit, and is still writable and unused.
    pub unsafe fn write(self, bound: &[Place]) -> Result<(), Error> {
        for (symbol, place) in self.unit.symbols.iter().zip(bound) {
            let Some(link) = symbol.link.map(|offset| self.block.code.start + offset) else { continue };
            // SAFETY: the unit has made aligned room for a descriptor if the symbol is thread-local, and else for a link.
            unsafe {
                match *place {
                    Place::Fixed(address) => {
                        (link as *mut [u8; JUMP_BYTES]).write(jump_through(JUMP_BYTES));
                        ((link + JUMP_BYTES) as *mut usize).write(address);
                    }
                    Place::PerThread(variable) => {
                        (link as *mut usize).write(link + 8);
                        ((link + 8) as *mut Descriptor).write(Descriptor::new(variable));
                    }
                }
            }
        }
        for (index, section) in self.unit.sections.iter().enumerate().filter(|(_, it)| !it.bytes.is_empty()) {
            let start = self.section_address(index);
            // SAFETY: the unit has made room for each section that has bytes.
            let bytes = unsafe { std::slice::from_raw_parts_mut(start as *mut u8, section.bytes.len()) };
            bytes.copy_from_slice(&section.bytes);
            for fixup in &section.fixups {
                self.apply(fixup, &mut bytes[fixup.offset as usize..], bound)?;
            }
        }
        Ok(())
    }

    fn apply(self, fixup: &Fixup, field: &mut [u8], bound: &[Place]) -> Result<(), Error> {
        let (Target::Entry(entry) | Target::Own(entry)) = fixup.target else {
            return Err(Error::new("only debug information refers to a section").with_kind(ErrorKind::Internal));
        };
        let symbol = &self.unit.symbols[entry.index()];
        let link = symbol.link.map(|offset| self.block.code.start + offset);
        let address = match (fixup.target, symbol.place, bound[entry.index()]) {
            (Target::Own(_), Some(place), _) => Some(self.address(place)),
            (_, _, Place::Fixed(address)) => Some(address),
            (_, _, Place::PerThread(_)) => None,
        };
        let mut put = |address: Option<usize>| patch(fixup.kind, field, (address? as i64).wrapping_add(fixup.addend));
        let done = match fixup.kind {
            FixupKind::Code(kind) => match Reach::of(kind) {
                Reach::Direct => put(address),
                Reach::Call => put(address).or_else(|| put(link)),
                Reach::Table => put(link.map(|link| link + JUMP_BYTES)),
                Reach::Descriptor => put(link.map(|link| if cfg!(target_vendor = "apple") { link } else { link + 8 })),
            },
            FixupKind::Absolute(_) | FixupKind::Relative(..) | FixupKind::ToGot | FixupKind::ThreadOffset => {
                put(address)
            }
        };
        let fault = "is out of reach of a distance that the module holds to it";
        done.ok_or_else(|| self.unit.error(symbol, fault).with_kind(ErrorKind::Limit))
    }
}

/// Has the field at the start of `bytes`, which lie where they will run, refer to an address. Fails if it cannot.
fn patch(kind: FixupKind, bytes: &mut [u8], address: i64) -> Option<()> {
    use RelocationKind::*;
    let place = bytes.as_ptr() as i64;
    let distance = address.wrapping_sub(place);
    let from = |end: i64| i32::try_from(distance.wrapping_sub(end)).ok().map(i64::from);
    let signed = |number: i64, bits: u32| (number >> (bits - 1) == number >> 63).then_some(number & ((1 << bits) - 1));
    let low = |scale: u8| (address.trailing_zeros() >= scale.into()).then_some((address & 0xfff) >> scale << 10);
    let field = match kind {
        FixupKind::Absolute(8) => return bytes.first_chunk_mut().map(|word| *word = address.to_le_bytes()),
        FixupKind::Relative(4, _) => from(0)?,
        FixupKind::Absolute(_) | FixupKind::Relative(..) | FixupKind::ToGot | FixupKind::ThreadOffset => return None,
        FixupKind::Code(kind) => match kind {
            X86Call | X86GotLoad | X86GotCall | X86TlsDescriptor => from(4)?,
            X86Relative { trailing } => from(4 + i64::from(trailing))?,
            Arm64Call | Arm64Jump => signed(distance >> 2, 26)?,
            Arm64Page | Arm64GotPage | Arm64TlsPage => {
                signed((address >> 12) - (place >> 12), 21).map(|pages| (pages & 3) << 29 | pages >> 2 << 5)?
            }
            Arm64AddLow12 | Arm64TlsAdd => low(0)?,
            Arm64AccessLow12 { scale } => low(scale)?,
            Arm64GotLow12 | Arm64TlsLoad => low(3)?,
            Arm64TlsCall | X86TlsCall => return Some(()),
        },
    };
    bytes.first_chunk_mut().map(|word| *word = (u32::from_le_bytes(*word) | field as u32).to_le_bytes())
}
