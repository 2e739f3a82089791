//! The buffer that instructions go into, with its labels, relocations, literals and the optional listing.
//!
//! An instruction may refer to a label that is not bound yet. Such a reference is a fixup: it is noted here, and
//! patched when the function is complete. `relaxation.rs` and `unwind.rs` have the rest of the assembler's methods.

use std::fmt;

use mach::collections::Span;
use mach::compiled::{CompiledFunction, Listed, Relocation, RelocationKind};
use mach::{Module, RuntimeNumber, RuntimeSymbol, Symbol};

use super::literals::Pool;
use super::relaxation::Relaxation;
use super::unwind::Unwinding;
use super::{Memory, Target};
use crate::input::Options;
use crate::machine::{Description, PReg};

mach::index_type! {
    /// A place in the function's code.
    Label
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, ".L{}", self.index())
    }
}

/// What a form of the instruction table assembles to.
pub trait Encoding {
    fn put(self, asm: &mut Assembler);
}

impl Encoding for u32 {
    #[inline]
    fn put(self, asm: &mut Assembler) {
        asm.out.code.extend_from_slice(&self.to_le_bytes());
    }
}

/// No bytes: a directive.
impl Encoding for () {
    fn put(self, _: &mut Assembler) {}
}

/// A form that stands for several others.
pub struct Sequence<F: FnOnce(&mut Assembler)>(pub F);

impl<F: FnOnce(&mut Assembler)> Encoding for Sequence<F> {
    fn put(self, asm: &mut Assembler) {
        self.0(asm);
    }
}

/// Stands for the symbol in the text of a relocated instruction.
pub const SYMBOL: &str = "<symbol>";

/// Bytes that the linker completes with an address.
pub struct Relocated<E>(pub E, pub RelocationKind, pub Symbol, pub i64);

impl<E: Encoding> Encoding for Relocated<E> {
    fn put(self, asm: &mut Assembler) {
        let Self(bytes, kind, symbol, addend) = self;
        if let Some(line) = asm.out.listing.last_mut() {
            // It starts with any `:modifier:`, and runs to the end of the text or to a bracket.
            let start = line.text.find([':', '<']).expect("the text names the symbol");
            let after = line.text[start..].find(['(', ']']).map_or(0, |length| line.text.len() - start - length);
            line.text = line.text.replace(SYMBOL, &assembly_name(asm.module.symbol_name(symbol)));
            line.symbol_at = Some(Span::new(start, line.text.len() - after));
        }
        asm.out.relocations.push(Relocation { offset: asm.offset(), kind, symbol, addend });
        bytes.put(asm);
    }
}

fn assembly_name(name: &str) -> String {
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "_.$".contains(it));
    if is_plain && !name.starts_with(|it: char| it.is_ascii_digit() || it == '$') {
        name.into()
    } else {
        format!("{name:?}")
    }
}

/// Bytes that the target's `patch` completes with the distance to a label.
pub struct Referring<E> {
    pub bytes: E,
    pub kind: u8,
    pub to: Label,
    /// What the distance is measured from, if not these bytes.
    pub from: Option<Label>,
}

impl<E: Encoding> Encoding for Referring<E> {
    fn put(self, asm: &mut Assembler) {
        let Self { bytes, kind, to, from } = self;
        asm.buffers.references.push((asm.offset(), Referring { bytes: (), kind, to, from }));
        bytes.put(asm);
    }
}

/// At the offset `end`, the flags tell how `reg`, at a width that the target names, compare with zero.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Compared {
    end: u32,
    reg: PReg,
    width: u32,
}

#[derive(Default)]
pub struct AssemblerBuffers {
    pub(super) labels: Vec<u32>,
    pub(super) references: Vec<(u32, Referring<()>)>,
    pub(super) relaxation: Relaxation,
    literals: Pool<1>,
    vectors: Pool<2>,
    /// The entries of the jump tables that come after the code, each with its table.
    tables: Vec<(Label, Label)>,
    pub(super) unwinding: Unwinding,
}

fn new_label(labels: &mut Vec<u32>) -> Label {
    labels.push(u32::MAX);
    Label::new(labels.len() - 1)
}

pub struct Assembler<'a> {
    pub module: &'a Module,
    pub(crate) target: &'static Description,
    pub protects_branches: bool,
    pub chains_frames: bool,
    pub out: CompiledFunction,
    /// Whether an instruction will read the flags as they are now.
    pub flags_are_live: bool,
    /// Counts the machine instructions.
    pub forms: u32,
    /// The last instruction since a label that compared its own result with zero.
    compared: Option<Compared>,
    pub(super) buffers: &'a mut AssemblerBuffers,
    pub(super) is_listing: bool,
    /// What the listing says of the instructions that follow.
    pub(super) origin: Option<u32>,
    pub(super) reason: &'static str,
}

impl<'a> Assembler<'a> {
    pub(crate) fn new(
        module: &'a Module,
        target: &'static Description,
        options: Options,
        buffers: &'a mut AssemblerBuffers,
    ) -> Self {
        buffers.relaxation.start_function();
        let out = CompiledFunction { architecture: target.isa.architecture, ..CompiledFunction::default() };
        let Options { protects_branches, chains_frames, listing: is_listing, .. } = options;
        Self {
            module,
            target,
            protects_branches,
            chains_frames,
            out,
            flags_are_live: true,
            forms: 0,
            compared: None,
            buffers,
            is_listing,
            origin: None,
            reason: "",
        }
    }

    /// Starts a round of emitting, with so many labels.
    pub fn restart(&mut self, labels: usize, expected_bytes: usize) {
        let (architecture, code) = (self.target.isa.architecture, Vec::with_capacity(expected_bytes));
        self.out = CompiledFunction { architecture, code, ..CompiledFunction::default() };
        self.buffers.relaxation.start_round();
        mach::collections::refill(&mut self.buffers.labels, labels, u32::MAX);
        self.buffers.references.clear();
        self.buffers.unwinding.clear();
    }

    #[inline]
    pub fn offset(&self) -> u32 {
        self.out.code.len() as u32
    }

    #[inline]
    pub fn is_listing(&self) -> bool {
        self.is_listing
    }

    pub fn list(&mut self, text: String) {
        self.out.listing.push(Listed {
            offset: self.offset(),
            text,
            symbol_at: None,
            origin: self.origin,
            reason: self.reason,
        });
    }

    /// Notes that what `put` adds is not instructions.
    pub fn data(&mut self, put: impl FnOnce(&mut Self)) {
        let start = self.offset();
        put(self);
        let end = self.offset();
        let start = self.out.data_in_code.pop_if(|last| last.end == start).map_or(start, |last| last.start);
        self.out.data_in_code.push(Span { start, end });
    }

    pub fn label(&mut self) -> Label {
        new_label(&mut self.buffers.labels)
    }

    #[inline]
    pub fn bind(&mut self, label: Label) {
        (self.buffers.labels[label], self.compared) = (self.offset(), None);
        if self.is_listing {
            self.list(format!("{label}:"));
        }
    }

    /// A label for this place that no instruction refers to.
    pub(super) fn silent_label(&mut self) -> Label {
        self.buffers.labels.push(self.offset());
        Label::new(self.buffers.labels.len() - 1)
    }

    /// Where a label is, once the code is finished.
    pub(super) fn offset_of(&self, label: Label) -> u32 {
        self.buffers.labels[label]
    }

    /// Notes that the last instruction has also compared its result with zero, as arithmetic that sets the flags does.
    #[inline]
    pub fn note_compared(&mut self, reg: PReg, width: u32) {
        self.compared = Some(Compared { end: self.offset(), reg, width });
    }

    /// Whether a comparison of `reg` with zero would be redundant here, since the last instruction has made it.
    #[inline]
    pub fn is_compared(&self, reg: PReg, width: u32) -> bool {
        self.compared == Some(Compared { end: self.offset(), reg, width })
    }

    /// The label of eight bytes that come after the function's code.
    pub fn literal(&mut self, bits: i64) -> Label {
        self.buffers.literals.label([bits], || new_label(&mut self.buffers.labels))
    }

    /// The same for the two halves of a vector.
    pub fn vector_literal(&mut self, halves: [i64; 2]) -> Label {
        self.buffers.vectors.label(halves, || new_label(&mut self.buffers.labels))
    }

    fn write_literals<const WORDS: usize>(&mut self, literals: Vec<([i64; WORDS], Label)>) {
        for (words, label) in literals {
            self.bind(label);
            for bits in words {
                if self.is_listing {
                    self.list(format!(".quad {bits:#x}"));
                }
                self.data(|asm| asm.out.code.extend(bits.to_le_bytes()));
            }
        }
    }

    /// The label of a jump table that comes after the function's code.
    pub fn table(&mut self, labels: &[Label]) -> Label {
        let table = self.label();
        self.buffers.tables.extend(labels.iter().map(|&label| (label, table)));
        table
    }

    /// Ends the code, and adds the literals and the tables.
    pub(crate) fn finish_code<T: Target>(&mut self) {
        self.relax_jumps();
        if self.buffers.literals.is_empty() && self.buffers.vectors.is_empty() && self.buffers.tables.is_empty() {
            return;
        }
        T::align_data(self);
        let (vectors, literals) = (self.buffers.vectors.take(), self.buffers.literals.take());
        self.write_literals(vectors);
        self.write_literals(literals);
        for entries in std::mem::take(&mut self.buffers.tables).chunk_by(|a, b| a.1 == b.1) {
            self.bind(entries[0].1);
            self.data(|asm| entries.iter().for_each(|&(label, table)| T::table_entry(asm, label, table)));
        }
    }

    /// Fills in the references, and returns whether they all reach.
    pub fn patch(&mut self) -> bool {
        self.relax_jumps();
        let AssemblerBuffers { labels, references, .. } = &*self.buffers;
        references.iter().all(|&(offset, Referring { kind, to, from, .. })| {
            let distance = i64::from(labels[to]) - i64::from(from.map_or(offset, |from| labels[from]));
            (self.target.isa.patch)(&mut self.out.code[offset as usize..], kind, distance)
        })
    }

    /// Drops the labels that nothing refers to from the listing.
    pub(super) fn prune_listing(&mut self) {
        if self.is_listing {
            let references = self.buffers.references.iter().flat_map(|(_, it)| [Some(it.to), it.from]).flatten();
            let references = references.chain(self.buffers.relaxation.jump_targets.iter().copied());
            let used: hashbrown::HashSet<String> = references.map(|label| format!("{label}:")).collect();
            self.out.listing.retain(|line| !line.text.ends_with(':') || used.contains(&line.text));
        }
    }

    pub fn runtime_symbol(&self, key: RuntimeSymbol) -> Symbol {
        self.module.runtime().symbol(key).expect("the verifier checks the runtime description")
    }

    /// A word of the runtime's state block.
    pub fn in_state(&self, key: RuntimeNumber) -> Memory {
        let offset = self.module.runtime().number(key).expect("the verifier checks the runtime description");
        Memory { base: self.target.managed.state, offset }
    }
}
