//! The unwind tables: `.eh_frame`, and on Mach-O the compact entries that point a linker to it.

use gimli::write::CallFrameInstruction;
use gimli::{DwEhPe, Register, constants as dw};
use mach::compiled::{CompiledFunction, UnwindStep};

use crate::Written;
use crate::architecture::ArchitectureInfo;
use crate::exceptions::INDIRECT;
use crate::image::{EntryId, Fixup, FixupKind, Image, Role, Target};

/// Saved registers lie at multiples of this below the canonical frame address.
const WORD: i32 = 8;

/// The bytes of `.eh_frame`. gimli's tables would take a twentieth of the time that a JIT needs for a small function.
struct Table {
    bytes: Vec<u8>,
    fixups: Vec<Fixup>,
    info: &'static ArchitectureInfo,
    /// The encoding of distances, and its bytes.
    distance: (DwEhPe, u8),
    /// On Mach-O: the symbol at the start, which distances are taken from.
    anchor: Option<EntryId>,
}

impl Table {
    fn number(&mut self, number: u32) {
        gimli::leb128::write::unsigned(&mut self.bytes, number.into()).expect("a vector has room");
    }

    fn address(&mut self, entry: EntryId, bytes: u8, is_indirect: bool) {
        let (target, kind) = match self.anchor {
            Some(_) if is_indirect => (Target::Entry(entry), FixupKind::ToGot),
            Some(anchor) => (Target::Entry(entry), FixupKind::Relative(bytes, anchor)),
            None => (Target::Own(entry), FixupKind::Relative(bytes, EntryId::default())),
        };
        self.fixups.push(Fixup { offset: self.bytes.len() as u64, kind, target, addend: 0 });
        self.bytes.extend(std::iter::repeat_n(0, bytes.into()));
    }

    /// A record starts with its length, and is padded with instructions that do nothing. Returns its offset.
    fn record(&mut self, id: u32, write: impl FnOnce(&mut Self)) -> usize {
        let start = self.bytes.len();
        self.bytes.extend_from_slice([0, id].map(u32::to_le_bytes).as_flattened());
        write(self);
        self.bytes.resize(self.bytes.len().next_multiple_of(8), dw::DW_CFA_nop.0);
        let length = (self.bytes.len() - start - 4) as u32;
        self.bytes[start..start + 4].copy_from_slice(&length.to_le_bytes());
        start
    }

    /// The record that functions with one personality routine, or with none, have in common.
    fn common(&mut self, personality: Option<EntryId>) -> usize {
        let (info, (DwEhPe(distance), _)) = (self.info, self.distance);
        self.record(0, |table| {
            table.bytes.extend_from_slice(if personality.is_some() { b"\x01zLPR\0" } else { b"\x01zR\0" });
            // The second is -8, as a signed LEB128.
            table.bytes.extend([info.instruction_align, -WORD as u8 & 0x7f, info.return_address.0 as u8]);
            if let Some(personality) = personality {
                table.bytes.extend([7, distance, INDIRECT.0]);
                table.address(personality, 4, true);
            } else {
                table.bytes.push(1);
            }
            table.bytes.push(distance);
            table.step(CallFrameInstruction::Cfa(info.stack_pointer, info.pushed_by_call));
            if info.pushed_by_call > 0 {
                table.step(CallFrameInstruction::Offset(info.return_address, -info.pushed_by_call));
            }
        })
    }

    fn function(&mut self, function: &CompiledFunction, common: usize, landing_pads: Option<EntryId>) {
        let (bytes, mut done) = (self.distance.1, 0);
        self.record((self.bytes.len() + 4 - common) as u32, |table| {
            table.address(function.symbol.into(), bytes, false);
            table.bytes.extend_from_slice(&(function.code.len() as u64).to_le_bytes()[..bytes.into()]);
            table.bytes.push(landing_pads.map_or(0, |_| bytes));
            landing_pads.inspect(|&pads| table.address(pads, bytes, false));
            for (at, instruction) in instructions(function) {
                table.advance((at - std::mem::replace(&mut done, at)) / u32::from(table.info.instruction_align));
                table.step(instruction);
            }
        });
    }

    fn advance(&mut self, units: u32) {
        let (code, bytes) = match units {
            0 => return,
            1..0x40 => (dw::DW_CFA_advance_loc.0 | units as u8, 0),
            0x40..0x100 => (dw::DW_CFA_advance_loc1.0, 1),
            0x100..0x1_0000 => (dw::DW_CFA_advance_loc2.0, 2),
            _ => (dw::DW_CFA_advance_loc4.0, 4),
        };
        self.bytes.push(code);
        self.bytes.extend_from_slice(&units.to_le_bytes()[..bytes]);
    }

    fn step(&mut self, instruction: CallFrameInstruction) {
        use CallFrameInstruction::{Cfa, CfaOffset, NegateRaState, Offset, Restore};
        let (code, register, number) = match instruction {
            Cfa(register, offset) => (dw::DW_CFA_def_cfa.0, Some(register), Some(offset)),
            CfaOffset(offset) => (dw::DW_CFA_def_cfa_offset.0, None, Some(offset)),
            Offset(Register(low @ ..0x40), offset) => (dw::DW_CFA_offset.0 | low as u8, None, Some(offset / -WORD)),
            Offset(register, offset) => (dw::DW_CFA_offset_extended.0, Some(register), Some(offset / -WORD)),
            Restore(Register(low @ ..0x40)) => (dw::DW_CFA_restore.0 | low as u8, None, None),
            Restore(register) => (dw::DW_CFA_restore_extended.0, Some(register), None),
            NegateRaState => (dw::DW_CFA_AARCH64_negate_ra_state.0, None, None),
            other => unreachable!("no step becomes {other:?}"),
        };
        self.bytes.push(code);
        register.inspect(|it| self.number(it.0.into()));
        number.inspect(|&it| self.number(it as u32));
    }
}

pub fn add(image: &mut Image) -> Written<()> {
    let (functions, container, info) = (image.contents.functions, image.container_info(), image.architecture_info());
    if functions.is_empty() {
        return Ok(());
    }
    let is_misaligned = |step| matches!(step, UnwindStep::Saved { below_cfa, .. } if below_cfa as i32 % WORD != 0);
    if functions.iter().flat_map(|function| &function.unwind).any(|&(_, step)| is_misaligned(step)) {
        return Err("a register is saved where an unwind table cannot say".into());
    }
    let id = image.add_usual_section(Role::Unwind);
    let mut table = Table {
        bytes: Vec::with_capacity(64 * (1 + functions.len())),
        fixups: Vec::with_capacity(functions.len()),
        info,
        distance: (
            dw::DW_EH_PE_pcrel | container.unwind_distance,
            if container.unwind_distance == dw::DW_EH_PE_sdata4 { 4 } else { 8 },
        ),
        anchor: container.has_subtractors.then(|| image.add_entry("ltmp_unwind".into(), Some((id, 0)))),
    };
    let (mut plain, mut by_personality) = (None, hashbrown::HashMap::new());
    for function in functions {
        let handling = image.handling.get(&function.symbol);
        let common = match handling.map(|it| it.personality) {
            None => *plain.get_or_insert_with(|| table.common(None)),
            Some(routine) => *by_personality.entry(routine).or_insert_with(|| table.common(Some(routine))),
        };
        table.function(function, common, handling.map(|it| it.table));
    }
    let section = &mut image.sections[id];
    (section.size, section.align, section.bytes, section.fixups) =
        (table.bytes.len() as u64, 8, table.bytes, table.fixups);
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
