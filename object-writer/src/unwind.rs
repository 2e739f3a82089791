//! The unwind tables: `.eh_frame`, and on Mach-O the compact entries that point a linker to it.

use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, FrameDescriptionEntry, FrameTable, RelocationTarget,
};
use gimli::{Encoding, Format, Register};
use mach::compiled::{CompiledFunction, UnwindStep};

use crate::Written;
use crate::architecture::ArchitectureInfo;
use crate::dwarf_section::{DwarfSection, address};
use crate::exceptions::INDIRECT;
use crate::image::{EntryId, Fixup, FixupKind, Image, Role, Target};

pub fn add(image: &mut Image) -> Written<()> {
    let (functions, container, info) = (image.contents.functions, image.container_info(), image.architecture_info());
    if functions.is_empty() {
        return Ok(());
    }
    let mut common = CommonInformationEntry::new(
        Encoding { address_size: 8, format: Format::Dwarf32, version: 1 },
        info.instruction_align,
        -8,
        info.return_address,
    );
    common.fde_address_encoding = gimli::DW_EH_PE_pcrel | container.unwind_distance;
    common.add_instruction(CallFrameInstruction::Cfa(info.stack_pointer, info.pushed_by_call));
    if info.pushed_by_call > 0 {
        common.add_instruction(CallFrameInstruction::Offset(info.return_address, -info.pushed_by_call));
    }
    let mut table = FrameTable::default();
    let mut plain = None;
    for function in functions {
        let mut entry = describe(function);
        let own = match image.handling.get(&function.symbol) {
            None => *plain.get_or_insert_with(|| table.add_cie(common.clone())),
            Some(handling) => {
                let [personality, lsda] =
                    [handling.personality, handling.table].map(|it| Address::Symbol { symbol: it.index(), addend: 0 });
                let mut common = common.clone();
                (common.personality, common.lsda_encoding) =
                    (Some((INDIRECT, personality)), Some(common.fde_address_encoding));
                entry.lsda = Some(lsda);
                table.add_cie(common)
            }
        };
        table.add_fde(own, entry);
    }
    let mut written = EhFrame(DwarfSection::default());
    table.write_eh_frame(&mut written)?;

    let id = image.add_usual_section(Role::Unwind);
    let anchor = if container.has_subtractors {
        image.add_entry("ltmp_unwind".into(), Some((id, 0)))
    } else {
        EntryId::default()
    };
    image.sections[id].append(written.0.bytes.slice(), 8);
    for relocation in written.0.relocations {
        let RelocationTarget::Symbol(function) = relocation.target else { continue };
        let target = [Target::Own, Target::Entry][usize::from(container.has_subtractors)](EntryId::new(function));
        let is_in_got = container.has_subtractors && relocation.eh_pe == Some(INDIRECT);
        let kind = if is_in_got { FixupKind::ToGot } else { FixupKind::Relative(relocation.size, anchor) };
        let offset = relocation.offset as u64;
        image.sections[id].fixups.push(Fixup { offset, kind, target, addend: 0 });
    }
    if container.has_compact_unwind {
        let id = image.add_usual_section(Role::CompactUnwind);
        for function in functions {
            image.sections[id].append_address(Target::Own(function.symbol.into()));
            // The length and the encoding; then no personality routine, and no data for one.
            image.sections[id].append(
                [function.code.len() as u32, info.see_dwarf, 0, 0, 0, 0].map(u32::to_le_bytes).as_flattened(),
                8,
            );
        }
    }
    Ok(())
}

/// The steps of a function, each with its offset, less those that change nothing.
pub fn instructions(function: &CompiledFunction) -> impl Iterator<Item = (u32, CallFrameInstruction)> {
    let info = ArchitectureInfo::of(function.architecture);
    let mut cfa = (info.stack_pointer, info.pushed_by_call);
    function.unwind.iter().filter(|(at, _)| (*at as usize) < function.code.len()).filter_map(move |&(at, step)| {
        let instruction = match step {
            UnwindStep::Cfa { register, offset } => {
                match std::mem::replace(&mut cfa, (Register(register), offset as i32)) {
                    before if before == cfa => return None,
                    before if before.0 == cfa.0 => CallFrameInstruction::CfaOffset(cfa.1),
                    _ => CallFrameInstruction::Cfa(cfa.0, cfa.1),
                }
            }
            UnwindStep::Saved { register, below_cfa } => {
                CallFrameInstruction::Offset(Register(register), -(below_cfa as i32))
            }
            UnwindStep::Restored { register } => CallFrameInstruction::Restore(Register(register)),
            UnwindStep::ToggleSigned => CallFrameInstruction::NegateRaState,
        };
        Some((at, instruction))
    })
}

fn describe(function: &CompiledFunction) -> FrameDescriptionEntry {
    let mut entry = FrameDescriptionEntry::new(address(function.symbol, 0), function.code.len() as u32);
    instructions(function).for_each(|(at, instruction)| entry.add_instruction(at, instruction));
    entry
}
