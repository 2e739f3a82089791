//! What the file formats say of each architecture, and of its relocations.

use gimli::{AArch64, Register, X86_64};
use mach::Convention;
use mach::compiled::{Architecture, RelocationKind};
use object::{RelocationFlags, elf, macho};

use crate::Container;
use crate::image::{FixupKind, Image};

pub struct ArchitectureInfo {
    pub machine: object::Architecture,
    /// Functions start on a multiple of this, and the gaps hold `padding`.
    pub code_align: u64,
    pub padding: u8,
    /// A loop is slower if it crosses a multiple of this, where that has been measured.
    pub fetch_line: Option<u64>,
    pub instruction_align: u8,
    /// Whether ELF has symbols that mark data among instructions.
    pub maps_code: bool,
    pub stack_pointer: Register,
    pub return_address: Register,
    pub pushed_by_call: i32,
    /// A compact encoding that says to read the DWARF. No other can describe a frame that only some paths set up.
    pub see_dwarf: u32,
    /// The note of the protections that a linker turns on if every object has them. Then its bits, for C code alone
    /// and with managed code.
    protection: (elf::GnuPropertyType, [u32; 2]),
    /// For an address of 4 bytes and of 8, and for a distance.
    elf_data: [elf::RelocationType; 3],
    mach_o_data: macho::RelocationType,
    /// For `FixupKind::ToGot`.
    mach_o_got: macho::RelocationType,
}

const ARM64: ArchitectureInfo = ArchitectureInfo {
    machine: object::Architecture::Aarch64,
    code_align: 4,
    padding: 0,
    fetch_line: None,
    instruction_align: 4,
    maps_code: true,
    stack_pointer: AArch64::SP,
    return_address: AArch64::X30,
    pushed_by_call: 0,
    see_dwarf: 0x0300_0000,
    // Landing pads, and signed return addresses.
    protection: (elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND, [3, 3]),
    elf_data: [elf::R_AARCH64_ABS32, elf::R_AARCH64_ABS64, elf::R_AARCH64_PREL32],
    mach_o_data: macho::ARM64_RELOC_UNSIGNED,
    mach_o_got: macho::ARM64_RELOC_POINTER_TO_GOT,
};

const X86: ArchitectureInfo = ArchitectureInfo {
    machine: object::Architecture::X86_64,
    code_align: 16,
    padding: 0xcc,
    fetch_line: Some(64),
    instruction_align: 1,
    maps_code: false,
    stack_pointer: X86_64::RSP,
    return_address: X86_64::RA,
    pushed_by_call: 8,
    see_dwarf: 0x0400_0000,
    // Landing pads, and a shadow stack, which a raise would not unwind.
    protection: (elf::GNU_PROPERTY_X86_FEATURE_1_AND, [3, 1]),
    elf_data: [elf::R_X86_64_32, elf::R_X86_64_64, elf::R_X86_64_PC32],
    mach_o_data: macho::X86_64_RELOC_UNSIGNED,
    mach_o_got: macho::X86_64_RELOC_GOT,
};

impl ArchitectureInfo {
    pub fn of(architecture: Architecture) -> &'static ArchitectureInfo {
        match architecture {
            Architecture::Arm64 => &ARM64,
            Architecture::X86_64 => &X86,
        }
    }
}

impl Image<'_> {
    /// The property to note, and its bits, if branches are protected.
    pub fn protection(&self) -> Option<(elf::GnuPropertyType, u32)> {
        let (module, (property, bits)) = (self.contents.module, self.architecture_info().protection);
        let is_managed = module.signatures().iter().any(|signature| signature.convention == Convention::Managed);
        self.contents.protects_branches.then_some((property, bits[usize::from(is_managed)]))
    }
}

/// A relocation in each format.
pub struct Spelling {
    elf: elf::RelocationType,
    mach_o: macho::RelocationType,
    is_relative: bool,
    bytes: u8,
    /// From its place to the one that the processor counts from.
    pub to_end: u8,
    /// In assembly text, with `?` for the symbol.
    in_elf: &'static str,
    in_mach_o: &'static str,
}

impl Spelling {
    pub fn of(kind: FixupKind, info: &ArchitectureInfo) -> Spelling {
        let (index, bytes) = match kind {
            FixupKind::Code(kind) => return Self::in_code(kind),
            FixupKind::Absolute(bytes) => (usize::from(bytes == 8), bytes),
            FixupKind::Relative(bytes, _) => (2, bytes),
            FixupKind::ThreadOffset => {
                return Spelling {
                    elf: elf::R_X86_64_DTPOFF64,
                    in_elf: "?@dtpoff",
                    ..Self::of(FixupKind::Absolute(8), info)
                };
            }
            FixupKind::ToGot => {
                return Spelling {
                    mach_o: info.mach_o_got,
                    is_relative: true,
                    ..Self::of(FixupKind::Absolute(4), info)
                };
            }
        };
        let (elf, mach_o) = (info.elf_data[index], info.mach_o_data);
        Spelling { elf, mach_o, is_relative: false, bytes, to_end: 0, in_elf: "?", in_mach_o: "?" }
    }

    #[rustfmt::skip]
    fn in_code(kind: RelocationKind) -> Spelling {
        use RelocationKind::*;
        use elf::*;
        use macho::*;
        const ACCESSES: [elf::RelocationType; 4] =
            [R_AARCH64_LDST8_ABS_LO12_NC, R_AARCH64_LDST16_ABS_LO12_NC, R_AARCH64_LDST32_ABS_LO12_NC, R_AARCH64_LDST64_ABS_LO12_NC];
        let (elf, in_elf, mach_o, in_mach_o, is_relative, to_end) = match kind {
            Arm64Call => (R_AARCH64_CALL26, "?", ARM64_RELOC_BRANCH26, "?", true, 0),
            Arm64Jump => (R_AARCH64_JUMP26, "?", ARM64_RELOC_BRANCH26, "?", true, 0),
            Arm64Page => (R_AARCH64_ADR_PREL_PG_HI21, "?", ARM64_RELOC_PAGE21, "?@PAGE", true, 0),
            Arm64AddLow12 => (R_AARCH64_ADD_ABS_LO12_NC, ":lo12:?", ARM64_RELOC_PAGEOFF12, "?@PAGEOFF", false, 0),
            Arm64AccessLow12 { scale } => (ACCESSES[usize::from(scale)], ":lo12:?", ARM64_RELOC_PAGEOFF12, "?@PAGEOFF", false, 0),
            Arm64GotPage => (R_AARCH64_ADR_GOT_PAGE, ":got:?", ARM64_RELOC_GOT_LOAD_PAGE21, "?@GOTPAGE", true, 0),
            Arm64GotLow12 => (R_AARCH64_LD64_GOT_LO12_NC, ":got_lo12:?", ARM64_RELOC_GOT_LOAD_PAGEOFF12, "?@GOTPAGEOFF", false, 0),
            Arm64TlsPage => (R_AARCH64_TLSDESC_ADR_PAGE21, ":tlsdesc:?", ARM64_RELOC_TLVP_LOAD_PAGE21, "?@TLVPPAGE", true, 0),
            Arm64TlsLoad => (R_AARCH64_TLSDESC_LD64_LO12, ":tlsdesc_lo12:?", ARM64_RELOC_TLVP_LOAD_PAGEOFF12, "?@TLVPPAGEOFF", false, 0),
            Arm64TlsAdd => (R_AARCH64_TLSDESC_ADD_LO12, ":tlsdesc_lo12:?", ARM64_RELOC_TLVP_LOAD_PAGEOFF12, "?@TLVPPAGEOFF", false, 0),
            Arm64TlsCall => (R_AARCH64_TLSDESC_CALL, "?", ARM64_RELOC_TLVP_LOAD_PAGEOFF12, "?", false, 0),
            X86Call => (R_X86_64_PLT32, "?@PLT", X86_64_RELOC_BRANCH, "?", true, 4),
            X86Relative { trailing } => (R_X86_64_PC32, "?", X86_64_RELOC_SIGNED, "?", true, 4 + trailing),
            X86GotLoad => (R_X86_64_REX_GOTPCRELX, "?@GOTPCREL", X86_64_RELOC_GOT_LOAD, "?@GOTPCREL", true, 4),
            X86GotCall => (R_X86_64_GOTPCRELX, "?@GOTPCREL", X86_64_RELOC_GOT, "?@GOTPCREL", true, 4),
            X86TlsDescriptor => (R_X86_64_GOTPC32_TLSDESC, "?@tlsdesc", X86_64_RELOC_TLV, "?@TLVP", true, 4),
            X86TlsCall => (R_X86_64_TLSDESC_CALL, "?@tlscall", X86_64_RELOC_TLV, "?", false, 0),
        };
        Spelling { elf, mach_o, is_relative, bytes: 4, to_end, in_elf, in_mach_o }
    }

    /// The operand in assembly text, with `?` for the symbol.
    pub fn operand(&self, container: Container) -> &'static str {
        match container {
            Container::Elf => self.in_elf,
            Container::MachO { .. } => self.in_mach_o,
        }
    }

    /// For the directive `.reloc`, if ELF's text has a suffix after the symbol.
    pub fn suffixed_name(&self) -> Option<&'static str> {
        Some(match self.elf {
            _ if !self.in_elf.contains('@') => return None,
            elf::R_X86_64_PLT32 => "R_X86_64_PLT32",
            elf::R_X86_64_REX_GOTPCRELX => "R_X86_64_REX_GOTPCRELX",
            elf::R_X86_64_GOTPCRELX => "R_X86_64_GOTPCRELX",
            elf::R_X86_64_GOTPC32_TLSDESC => "R_X86_64_GOTPC32_TLSDESC",
            elf::R_X86_64_TLSDESC_CALL => "R_X86_64_TLSDESC_CALL",
            _ => return None,
        })
    }

    pub fn flags(&self, container: Container) -> RelocationFlags {
        match container {
            Container::Elf => RelocationFlags::Elf { r_type: self.elf },
            Container::MachO { .. } => RelocationFlags::MachO {
                r_type: self.mach_o,
                r_pcrel: self.is_relative,
                r_length: self.bytes.ilog2() as u8,
            },
        }
    }
}
