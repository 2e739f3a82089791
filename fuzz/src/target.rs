//! All that the fuzzer knows of a target, beside the header of the same name in `runner/`.

use machlift::Options;
use object::elf;

pub struct Target {
    pub name: &'static str,
    /// The value of `--cpu`.
    pub cpu: Option<&'static str>,
    pub frame_pointers: bool,
    pub protects_branches: bool,
    /// Whether the code follows Apple's conventions. It still comes in an ELF object.
    pub is_apple: bool,
    pub triple: &'static str,
    /// As Debian's cross compilers and qemu name it.
    pub architecture: &'static str,
    /// The runner's `machine.h`.
    pub header: &'static str,
    /// Fills in the field at the start of `code`, which lies at `place`. Returns `None` if it cannot.
    pub relocate: fn(kind: u32, code: &mut [u8], place: i64, address: i64) -> Option<()>,
    /// The relocations whose address is that of a word that holds the symbol's.
    pub through_table: &'static [u32],
    /// Those whose address is that of a thread-local symbol's descriptor.
    pub through_descriptor: &'static [u32],
}

pub const TARGETS: &[Target] = &[
    ARM64,
    X86_64,
    Target { name: "x86-64-v3", cpu: Some("x86-64-v3"), frame_pointers: true, ..X86_64 },
    Target { name: "arm64-protected", protects_branches: true, ..ARM64 },
    Target { name: "x86-64-v2-protected", cpu: Some("x86-64-v2"), protects_branches: true, ..X86_64 },
    Target { name: "arm64-apple", is_apple: true, frame_pointers: true, ..ARM64 },
    Target { name: "x86-64-apple", is_apple: true, frame_pointers: true, ..X86_64 },
];

const ARM64: Target = Target {
    name: "arm64",
    cpu: None,
    frame_pointers: false,
    protects_branches: false,
    is_apple: false,
    triple: "aarch64-unknown-linux-gnu",
    architecture: "aarch64",
    header: include_str!("../runner/aarch64.h"),
    relocate: relocate_arm64,
    through_table: &[elf::R_AARCH64_ADR_GOT_PAGE.0, elf::R_AARCH64_LD64_GOT_LO12_NC.0],
    through_descriptor: &[
        elf::R_AARCH64_TLSDESC_ADR_PAGE21.0,
        elf::R_AARCH64_TLSDESC_LD64_LO12.0,
        elf::R_AARCH64_TLSDESC_ADD_LO12.0,
    ],
};

const X86_64: Target = Target {
    name: "x86-64",
    cpu: None,
    frame_pointers: false,
    protects_branches: false,
    is_apple: false,
    triple: "x86_64-unknown-linux-gnu",
    architecture: "x86_64",
    header: include_str!("../runner/x86_64.h"),
    relocate: relocate_x86_64,
    through_table: &[elf::R_X86_64_GOTPCRELX.0, elf::R_X86_64_REX_GOTPCRELX.0],
    through_descriptor: &[elf::R_X86_64_GOTPC32_TLSDESC.0],
};

impl Target {
    pub fn options(&self) -> Options {
        let for_target = |triple: &str| Options::for_target(triple).expect("it has a back end");
        let mut options =
            for_target(self.triple).frame_pointers(self.frame_pointers).protect_branches(self.protects_branches);
        if self.is_apple {
            options.machine = for_target(&format!("{}-apple-darwin", self.architecture)).machine;
        }
        self.cpu.iter().fold(options, |options, cpu| options.cpu(cpu).expect("the back end knows it"))
    }

    /// Whether most of its code is that of another target, so that fewer programs will do.
    pub fn is_variant(&self) -> bool {
        self.is_apple || self.protects_branches
    }
}

/// Targets whose objects the runner cannot link.
pub const MACH_O: &[&str] = &["aarch64-apple-darwin", "x86_64-apple-darwin"];

/// Every target passes so many integers in registers, and so many floats.
pub const ARGUMENT_REGISTERS: usize = 6;
/// Every target can return so many values.
pub const MAX_RESULTS: usize = 4;
/// Where the runner has its heap: above the first gigabyte, anywhere in which Linux may start that of `malloc`.
pub const HEAP: i64 = 0x6000_0000;

fn relocate_x86_64(kind: u32, code: &mut [u8], place: i64, address: i64) -> Option<()> {
    match elf::RelocationType(kind) {
        elf::R_X86_64_64 => *code.first_chunk_mut()? = address.to_le_bytes(),
        elf::R_X86_64_PC32
        | elf::R_X86_64_PLT32
        | elf::R_X86_64_GOTPCRELX
        | elf::R_X86_64_REX_GOTPCRELX
        | elf::R_X86_64_GOTPC32_TLSDESC => {
            *code.first_chunk_mut()? = i32::try_from(address - place).ok()?.to_le_bytes()
        }
        elf::R_X86_64_TLSDESC_CALL => {}
        _ => return None,
    }
    Some(())
}

fn relocate_arm64(kind: u32, code: &mut [u8], place: i64, address: i64) -> Option<()> {
    let signed = |number: i64, bits: u32| (number >> (bits - 1) == number >> 63).then_some(number & ((1 << bits) - 1));
    let low = |scale: u32| (address.trailing_zeros() >= scale).then_some((address & 0xfff) >> scale << 10);
    let field = match elf::RelocationType(kind) {
        elf::R_AARCH64_PREL32 => i32::try_from(address - place).ok()?.into(),
        elf::R_AARCH64_ABS64 => return code.first_chunk_mut().map(|word| *word = address.to_le_bytes()),
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => signed((address - place) >> 2, 26)?,
        elf::R_AARCH64_ADR_PREL_PG_HI21 | elf::R_AARCH64_ADR_GOT_PAGE | elf::R_AARCH64_TLSDESC_ADR_PAGE21 => {
            signed((address >> 12) - (place >> 12), 21).map(|pages| (pages & 3) << 29 | pages >> 2 << 5)?
        }
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC | elf::R_AARCH64_TLSDESC_ADD_LO12 => low(0)?,
        elf::R_AARCH64_LDST16_ABS_LO12_NC => low(1)?,
        elf::R_AARCH64_LDST32_ABS_LO12_NC => low(2)?,
        elf::R_AARCH64_LDST64_ABS_LO12_NC | elf::R_AARCH64_LD64_GOT_LO12_NC | elf::R_AARCH64_TLSDESC_LD64_LO12 => {
            low(3)?
        }
        elf::R_AARCH64_TLSDESC_CALL => 0,
        _ => return None,
    };
    code.first_chunk_mut().map(|word| *word = (u32::from_le_bytes(*word) | field as u32).to_le_bytes())
}
