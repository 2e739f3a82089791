//! Writes an image as text that GNU as and clang assemble to the same code.

use std::fmt::{self, Display, Formatter};

use gimli::write::CallFrameInstruction;
use mach::Error;
use mach::compiled::CompiledFunction;

use crate::architecture::Spelling;
use crate::exceptions::INDIRECT;
use crate::image::{Entry, EntryId, EntryKind, Fixup, FixupKind, Image, Role, Section, SectionId, Target};
use crate::section_name::{MACH_O_ATTRIBUTES, Stated};
use crate::symbol_text::{self, hides_suffix, quoted};
use crate::{Container, unwind};

pub fn write(image: &Image) -> Result<String, Error> {
    symbol_text::check(image).map(|()| Text::new(image).to_string())
}

struct Text<'a> {
    image: &'a Image<'a>,
    /// Starts the names that stay out of the symbol table.
    private: &'static str,
    /// By section, in the order of their offsets.
    defined: Vec<Vec<(u64, EntryId)>>,
    /// By symbol.
    functions: Vec<Option<&'a CompiledFunction>>,
    has_alias: Vec<bool>,
}

impl<'a> Text<'a> {
    fn new(image: &'a Image) -> Self {
        let mut defined = vec![Vec::new(); image.sections.len()];
        for (index, entry) in image.entries.iter().enumerate() {
            entry.place.into_iter().for_each(|(section, offset)| defined[section].push((offset, EntryId::new(index))));
        }
        // A label comes after the data that it is in, but a function's code comes after all names of its start.
        let (mut functions, mut has_alias) = (vec![None; image.entries.len()], vec![false; image.entries.len()]);
        image.contents.functions.iter().for_each(|function| functions[function.symbol] = Some(function));
        let rank = |id: EntryId| (functions[id].is_some(), image.entries[id].kind == EntryKind::Label);
        defined.iter_mut().for_each(|entries| entries.sort_by_key(|&(offset, id)| (offset, rank(id))));
        for fixup in image.sections.iter().flat_map(|section| &section.fixups) {
            if let Target::Own(entry) = fixup.target {
                has_alias[entry] = true;
            }
        }
        Self { image, private: image.container_info().private_prefix, defined, functions, has_alias }
    }

    fn target(&self, target: Target) -> String {
        match target {
            Target::Entry(entry) => quoted(&self.image.entries[entry].name),
            Target::Own(entry) => quoted(&format!("{}own.{}", self.private, self.image.entries[entry].name)),
            Target::Section(section) => format!("{}section{}", self.private, section.index()),
        }
    }

    fn operand(&self, fixup: &Fixup) -> String {
        let (name, addend) =
            (self.target(fixup.target), if fixup.addend == 0 { String::new() } else { format!("{:+}", fixup.addend) });
        let spelling = Spelling::of(fixup.kind, self.image.architecture_info());
        spelling.operand(self.image.container()).replace('?', &name) + &addend
    }

    /// The directive for an instruction at an offset that must be written as bytes, for the sake of its symbol's name.
    fn explicit_relocation(&self, fixup: &Fixup, instruction: u64) -> Option<String> {
        let spelling = Spelling::of(fixup.kind, self.image.architecture_info());
        let kind = match self.image.container() {
            Container::Elf => spelling.suffixed_name()?,
            Container::MachO { .. } => return None,
        };
        let (name, addend) = (self.target(fixup.target), fixup.addend - i64::from(spelling.to_end));
        hides_suffix(&name).then(|| format!(".reloc .+{}, {kind}, {name}{addend:+}", fixup.offset - instruction))
    }

    fn heading(&self, out: &mut Formatter, section: &Section) -> fmt::Result {
        let (flags, in_elf, in_mach_o, attribute) = match section.role {
            Role::Code => ("ax", "progbits", "regular", "pure_instructions"),
            Role::ReadOnly | Role::Unwind => ("a", "progbits", "", ""),
            Role::Relocated | Role::Data => ("aw", "progbits", "", ""),
            Role::Zero => ("aw", "nobits", "zerofill", ""),
            Role::ThreadData => ("awT", "progbits", "thread_local_regular", ""),
            Role::ThreadZero => ("awT", "nobits", "thread_local_zerofill", ""),
            Role::ThreadDescriptors => ("", "", "thread_local_variables", ""),
            Role::CompactUnwind | Role::Debug => ("", "progbits", "regular", "debug"),
        };
        let flags = [flags, if section.is_retained { "R" } else { "" }].concat();
        let Stated { ty, attributes } = section.stated;
        let ty = ty.map(|ty| ty.word);
        match (self.image.container(), section.group) {
            (Container::MachO { .. }, _) => {
                let ty = ty.unwrap_or(in_mach_o);
                let set = MACH_O_ATTRIBUTES.iter().filter(|&&(word, bit)| attributes & bit != 0 || word == attribute);
                let attributes = set.map(|it| it.0).collect::<Vec<_>>().join("+");
                writeln!(out, "\n\t.section {}", [&section.name, ty, &attributes].join(",").trim_end_matches(','))
            }
            (Container::Elf, None) => {
                writeln!(out, "\n\t.section {},\"{flags}\",%{}", quoted(&section.name), ty.unwrap_or(in_elf))
            }
            (Container::Elf, Some(group)) => writeln!(
                out,
                "\n\t.section {},\"{flags}G\",%{},{},comdat",
                quoted(&section.name),
                ty.unwrap_or(in_elf),
                self.target(Target::Entry(group))
            ),
        }?;
        writeln!(out, "\t.p2align {}", section.align.ilog2())
    }

    fn attributes(&self, out: &mut Formatter, entry: &Entry) -> fmt::Result {
        let (name, container, is_defined) = (quoted(&entry.name), self.image.container_info(), entry.is_defined());
        let (weak, weak_is_global, hidden) = match self.image.container() {
            Container::Elf => ("weak", true, "hidden"),
            Container::MachO { .. } if is_defined => ("weak_definition", false, "private_extern"),
            Container::MachO { .. } => ("weak_reference", false, "private_extern"),
        };
        let directives = [
            (is_defined && entry.is_global() && !(weak_is_global && entry.is_weak()), "globl"),
            (entry.is_weak(), weak),
            (entry.is_hidden && (container.hides_undefined || is_defined), hidden),
            (entry.is_variant_pcs && entry.is_global(), "variant_pcs"),
            (entry.is_alt_entry, "alt_entry"),
            (entry.is_protected && container.has_interposition, "protected"),
            (entry.is_retained && is_defined && container.has_subsections, "no_dead_strip"),
        ];
        directives
            .iter()
            .filter(|(applies, _)| *applies)
            .try_for_each(|(_, directive)| writeln!(out, "\t.{directive} {name}"))?;
        if let Some(align) = entry.common_align {
            let align = match self.image.container() {
                Container::Elf => align,
                Container::MachO { .. } => align.ilog2().into(),
            };
            writeln!(out, "\t.comm {name}, {}, {align}", entry.size)?;
        } else if container.has_symbol_types && !is_defined && entry.kind == EntryKind::ThreadLocal {
            writeln!(out, "\t.type {name}, %tls_object")?;
        } else if container.has_symbol_types && is_defined && entry.kind != EntryKind::Label {
            writeln!(
                out,
                "\t.type {name}, %{}",
                if entry.kind == EntryKind::Function { "function" } else { "object" }
            )?;
            writeln!(out, "\t.size {name}, {}", entry.size)?;
        }
        Ok(())
    }

    fn section(&self, out: &mut Formatter, id: SectionId) -> fmt::Result {
        let section = &self.image.sections[id];
        self.heading(out, section)?;
        if section.role == Role::Debug {
            writeln!(out, "{}:", self.target(Target::Section(id)))?;
        }
        let (mut done, mut fixups) = (0, &section.fixups[..]);
        for &(offset, entry) in &self.defined[id] {
            self.data(out, section, done..offset, &mut fixups)?;
            self.attributes(out, &self.image.entries[entry])?;
            writeln!(out, "{}:", self.target(Target::Entry(entry)))?;
            if self.has_alias[entry] {
                writeln!(out, "{}:", self.target(Target::Own(entry)))?;
            }
            done = offset;
            if let Some(function) = self.functions[entry] {
                self.function(out, function, offset, &mut fixups)?;
                done += function.code.len() as u64;
            }
        }
        self.data(out, section, done..section.size, &mut fixups)
    }

    fn function(
        &self,
        out: &mut Formatter,
        function: &CompiledFunction,
        start: u64,
        fixups: &mut &[Fixup],
    ) -> fmt::Result {
        let (mut steps, labels) =
            (unwind::instructions(function).peekable(), format!("{}{}_", self.private, function.symbol.index()));
        writeln!(out, "\t.cfi_startproc")?;
        if let Some(handling) = self.image.handling.get(&function.symbol) {
            let [personality, table] = [handling.personality, handling.table].map(|it| self.target(Target::Entry(it)));
            let distance = gimli::DW_EH_PE_pcrel | self.image.container_info().unwind_distance;
            writeln!(out, "\t.cfi_personality {}, {personality}\n\t.cfi_lsda {}, {table}", INDIRECT.0, distance.0)?;
        }
        for (index, line) in function.listing.iter().enumerate() {
            while let Some((_, step)) = steps.next_if(|(at, _)| *at <= line.offset) {
                match step {
                    CallFrameInstruction::Cfa(register, offset) => {
                        writeln!(out, "\t.cfi_def_cfa {}, {offset}", register.0)
                    }
                    CallFrameInstruction::CfaOffset(offset) => writeln!(out, "\t.cfi_def_cfa_offset {offset}"),
                    CallFrameInstruction::Offset(register, offset) => {
                        writeln!(out, "\t.cfi_offset {}, {offset}", register.0)
                    }
                    CallFrameInstruction::Restore(register) => writeln!(out, "\t.cfi_restore {}", register.0),
                    _ => writeln!(out, "\t.cfi_negate_ra_state"),
                }?;
            }
            match line.symbol_at.and_then(|at| Some((at, fixups.split_off_first()?))) {
                Some((at, fixup)) => {
                    let (before, after) = (&line.text[..at.start as usize], &line.text[at.end as usize..]);
                    if let Some(relocation) = self.explicit_relocation(fixup, start + u64::from(line.offset)) {
                        let end = function.listing.get(index + 1).map_or(function.code.len(), |it| it.offset as usize);
                        let bytes: Vec<_> =
                            function.code[line.offset as usize..end].iter().map(u8::to_string).collect();
                        write!(out, "\t{relocation}\n\t.byte {} #", bytes.join(", "))?;
                    }
                    writeln!(out, "\t{before}{}{after}", self.operand(fixup))
                }
                None => writeln!(
                    out,
                    "{}{}",
                    if line.text.ends_with(':') { "" } else { "\t" },
                    line.text.replace(".L", &labels)
                ),
            }?;
        }
        writeln!(out, "\t.cfi_endproc")
    }

    fn data(
        &self,
        out: &mut Formatter,
        section: &Section,
        mut range: std::ops::Range<u64>,
        fixups: &mut &[Fixup],
    ) -> fmt::Result {
        if section.role.is_blank() {
            return if range.is_empty() { Ok(()) } else { writeln!(out, "\t.space {}", range.end - range.start) };
        }
        while let Some(fixup) = fixups.first().filter(|fixup| fixup.offset < range.end) {
            bytes(out, &section.bytes[range.start as usize..fixup.offset as usize])?;
            let (size, from) = match fixup.kind {
                FixupKind::Relative(size, _) => (size, " - ."),
                FixupKind::Absolute(size) => (size, ""),
                FixupKind::ThreadOffset => (8, ""),
                FixupKind::Code(_) => unreachable!("code is written from its listing"),
                FixupKind::ToGot => unreachable!("the assembler makes the unwind table"),
            };
            writeln!(out, "\t.{} {}{from}", if size == 8 { "quad" } else { "long" }, self.operand(fixup))?;
            (range.start, *fixups) = (fixup.offset + u64::from(size), &fixups[1..]);
        }
        bytes(out, &section.bytes[range.start as usize..range.end as usize])
    }
}

fn bytes(out: &mut Formatter, mut rest: &[u8]) -> fmt::Result {
    while !rest.is_empty() {
        let zeros = rest.iter().take_while(|&&byte| byte == 0).count();
        let length = if zeros >= 8 { zeros } else { rest.len().min(32) };
        if zeros >= length {
            writeln!(out, "\t.space {length}")?;
        } else {
            let spell = |&byte: &u8| {
                if (b' '..=b'~').contains(&byte) && !b"\"\\".contains(&byte) {
                    char::from(byte).into()
                } else {
                    format!("\\{byte:03o}")
                }
            };
            writeln!(out, "\t.ascii \"{}\"", rest[..length].iter().map(spell).collect::<String>())?;
        }
        rest = &rest[length..];
    }
    Ok(())
}

impl Display for Text<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let image = self.image;
        let undefined = image
            .entries
            .iter()
            .zip(image.needed_entries())
            .filter(|(entry, is_needed)| *is_needed && entry.place.is_none());
        undefined.into_iter().try_for_each(|(entry, _)| self.attributes(out, entry))?;
        (0..image.sections.len()).try_for_each(|index| self.section(out, SectionId::new(index)))?;
        match image.container() {
            Container::Elf => {
                if let Some((property, features)) = image.protection() {
                    writeln!(out, "\n\t.section .note.gnu.property,\"a\",%note\n\t.p2align 3")?;
                    writeln!(out, "\t.long 4, 16, 5\n\t.asciz \"GNU\"")?;
                    writeln!(out, "\t.long {:#x}, 4, {features}, 0", property.0)?;
                }
                writeln!(out, "\n\t.section .note.GNU-stack,\"\",%progbits")
            }
            Container::MachO { version: (major, minor, patch) } => {
                writeln!(out, "\n\t.build_version macos, {major}, {minor}, {patch}\n\t.subsections_via_symbols")
            }
        }
    }
}
