//! The `.eh_frame` section.

use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, FrameDescriptionEntry, FrameTable, RelocationTarget,
};
use gimli::{AArch64, Encoding, Format, Register};
use mach::Symbol;
use mach::compiled::{CompiledFunction, UnwindStep};
use object::{RelocationEncoding, RelocationFlags, RelocationKind, SectionKind};

use crate::Written;
use crate::dwarf_section::DwarfSection;
use crate::sections::Writer;

const ON_ENTRY: (Register, i32) = (AArch64::SP, 0);

pub(crate) fn add(writer: &mut Writer) -> Written<()> {
    if writer.contents.functions.is_empty() {
        return Ok(());
    }
    let mut common = CommonInformationEntry::new(
        Encoding { address_size: 8, format: Format::Dwarf32, version: 1 },
        4,
        -8,
        AArch64::X30,
    );
    common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    common.add_instruction(CallFrameInstruction::Cfa(ON_ENTRY.0, ON_ENTRY.1));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    writer.contents.functions.iter().for_each(|function| table.add_fde(common, describe(function)));
    let mut written = EhFrame(DwarfSection::default());
    table.write_eh_frame(&mut written)?;

    let section = writer.object.add_section(Vec::new(), b".eh_frame".into(), SectionKind::ReadOnlyData);
    writer.object.set_section_data(section, written.0.bytes.into_vec(), 8);
    for relocation in written.0.relocations {
        let RelocationTarget::Symbol(function) = relocation.target else { continue };
        let (symbol, addend) = writer.in_section(Symbol::new(function)).ok_or("a function with no code")?;
        let flags = RelocationFlags::Generic {
            kind: RelocationKind::Relative,
            encoding: RelocationEncoding::Generic,
            size: 32,
        };
        writer.object.add_relocation(
            section,
            object::write::Relocation { offset: relocation.offset as u64, symbol, addend, flags },
        )?;
    }
    Ok(())
}

fn describe(function: &CompiledFunction) -> FrameDescriptionEntry {
    let mut entry = FrameDescriptionEntry::new(
        Address::Symbol { symbol: function.symbol.index(), addend: 0 },
        function.code.len() as u32,
    );
    let mut cfa = ON_ENTRY;
    for &(at, step) in function.unwind.iter().filter(|(at, _)| (*at as usize) < function.code.len()) {
        entry.add_instruction(
            at,
            match step {
                UnwindStep::Cfa { register, offset } => {
                    let now = (Register(register), offset as i32);
                    match std::mem::replace(&mut cfa, now) {
                        before if before == now => continue,
                        before if before.0 == now.0 => CallFrameInstruction::CfaOffset(now.1),
                        _ => CallFrameInstruction::Cfa(now.0, now.1),
                    }
                }
                UnwindStep::Saved { register, below_cfa } => {
                    CallFrameInstruction::Offset(Register(register), -(below_cfa as i32))
                }
                UnwindStep::Restored { register } => CallFrameInstruction::Restore(Register(register)),
            },
        );
    }
    entry
}
