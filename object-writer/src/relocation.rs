//! The object format's number for each kind of relocation.

use mach::compiled::RelocationKind;
use object::{RelocationFlags, elf};

pub(crate) fn flags(kind: RelocationKind) -> RelocationFlags {
    let r_type = match kind {
        RelocationKind::Absolute64 => elf::R_AARCH64_ABS64,
        RelocationKind::Arm64Call => elf::R_AARCH64_CALL26,
        RelocationKind::Arm64Jump => elf::R_AARCH64_JUMP26,
        RelocationKind::Arm64Page => elf::R_AARCH64_ADR_PREL_PG_HI21,
        RelocationKind::Arm64AddLow12 => elf::R_AARCH64_ADD_ABS_LO12_NC,
        RelocationKind::Arm64AccessLow12 { scale: 0 } => elf::R_AARCH64_LDST8_ABS_LO12_NC,
        RelocationKind::Arm64AccessLow12 { scale: 1 } => elf::R_AARCH64_LDST16_ABS_LO12_NC,
        RelocationKind::Arm64AccessLow12 { scale: 2 } => elf::R_AARCH64_LDST32_ABS_LO12_NC,
        RelocationKind::Arm64AccessLow12 { .. } => elf::R_AARCH64_LDST64_ABS_LO12_NC,
        RelocationKind::Arm64GotPage => elf::R_AARCH64_ADR_GOT_PAGE,
        RelocationKind::Arm64GotLow12 => elf::R_AARCH64_LD64_GOT_LO12_NC,
    };
    RelocationFlags::Elf { r_type }
}
