//! The plain records of compiled code, which the code generator hands to whatever writes them out.
//! Offsets count bytes from the start of the function, and registers have their DWARF numbers.

use crate::collections::Span;
use crate::{Clause, Function, Instruction, LocationId, Module, Reg, Symbol};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Architecture {
    #[default]
    Arm64,
    X86_64,
}

#[derive(Clone, Debug, Default)]
pub struct CompiledFunction {
    pub architecture: Architecture,
    pub symbol: Symbol,
    pub code: Vec<u8>,
    /// The stretches of it that are not instructions.
    pub data_in_code: Vec<Span>,
    /// If it is optimised for speed: each innermost loop that is not cold, with its guessed rounds for each call.
    pub hot_loops: Vec<(Span, f32)>,
    pub relocations: Vec<Relocation>,
    /// The offset of each symbol that `label` defines in it.
    pub labels: Vec<(Symbol, u32)>,
    pub safepoints: Vec<Safepoint>,
    /// In the order of their first moments. A list for each safepoint would grow with the square of the function.
    pub roots: Vec<Root>,
    /// The blocks of all allocating safepoints.
    pub blocks: Vec<HeapBlock>,
    pub unwind: Vec<(u32, UnwindStep)>,
    /// If it has landing pads.
    pub exceptions: Option<Box<ExceptionTable>>,
    /// On request: from each offset on, the site that the code came from.
    pub origins: Vec<(u32, Option<u32>)>,
    /// With origins or a listing: what those refer to.
    pub sites: Vec<Site>,
    /// On request: the variables that are anywhere, in order.
    pub variables: Vec<Tracked>,
    pub homes: Vec<Home>,
    /// On request: the assembly text.
    pub listing: Vec<Listed>,
    /// On request: the function as it was after some stage.
    pub dump: String,
}

/// Each function of a module that has been compiled, with its code. One that nothing needs may have been left out.
pub fn with_sources<'a>(
    module: &'a Module,
    compiled: &'a [CompiledFunction],
) -> impl Iterator<Item = (&'a Function, &'a CompiledFunction)> {
    let mut rest = compiled.iter().peekable();
    module.functions().iter().filter_map(move |source| Some((source, rest.next_if(|it| it.symbol == source.symbol)?)))
}

/// One occurrence of a Mach instruction in a compiled function. Inlining and copying make several of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// Its index in its function. One past the end stands for the closing brace.
    pub instruction: u32,
    /// If it is inlined: the index of its function in the module, and the site of the call, which comes earlier.
    pub inlined: Option<(u32, u32)>,
}

impl Site {
    /// The site of the call that it is inlined at. That stands for its *frame*.
    pub fn call(self) -> Option<u32> {
        self.inlined.map(|(_, call)| call)
    }

    /// The function that it is written in, given the one that was compiled.
    pub fn function<'a>(self, module: &'a Module, compiled: &'a Function) -> &'a Function {
        self.inlined.map_or(compiled, |(index, _)| &module.functions()[index as usize])
    }

    pub fn source<'a>(self, module: &'a Module, compiled: &'a Function) -> Option<&'a Instruction> {
        self.function(module, compiled).body.get(self.instruction as usize)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u32,
    pub kind: RelocationKind,
    pub symbol: Symbol,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    Arm64Call,
    Arm64Jump,
    Arm64Page,
    Arm64AddLow12,
    /// In a load or store of `1 << scale` bytes.
    Arm64AccessLow12 {
        scale: u8,
    },
    Arm64GotPage,
    Arm64GotLow12,
    /// The steps of a call through a thread-local symbol's descriptor.
    Arm64TlsPage,
    Arm64TlsLoad,
    Arm64TlsAdd,
    Arm64TlsCall,
    /// These count from the end of their instruction, which the addend does not allow for. A jump is a call.
    X86Call,
    /// So many bytes of an immediate follow it.
    X86Relative {
        trailing: u8,
    },
    X86GotLoad,
    X86GotCall,
    X86TlsDescriptor,
    X86TlsCall,
}

/// A call during which the runtime may walk the stack.
#[derive(Clone, Copy, Debug)]
pub struct Safepoint {
    /// The return address.
    pub offset: u32,
    pub kind: SafepointKind,
    /// The distance from the stack pointer to the caller's. The return address is the highest word.
    pub frame_size: u32,
    pub location: LocationId,
    /// Which of the function's roots it has. Moments count through the function, though not in the order of the code.
    pub moment: u32,
    /// The blocks that an allocation reserves, highest address first.
    pub blocks: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SafepointKind {
    Call,
    /// With no blocks, a poll.
    Alloc,
    Raise,
}

#[derive(Clone, Copy, Debug)]
pub struct HeapBlock {
    pub bytes: u32,
    pub location: LocationId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Register(u16),
    /// An offset from the stack pointer.
    Stack(u32),
}

/// So many words from a place on, which hold roots at the safepoints of some moments.
#[derive(Clone, Copy, Debug)]
pub struct Root {
    pub place: Place,
    pub words: u32,
    pub moments: Span,
}

/// Where native exceptions land in a function.
#[derive(Clone, Debug)]
pub struct ExceptionTable {
    pub personality: Symbol,
    /// Those whose selectors the code knows, from 1 on.
    pub types: Vec<Option<Symbol>>,
    pub clauses: Vec<Vec<Clause>>,
    /// All of them, in the order of the code.
    pub calls: Vec<CallSite>,
}

impl ExceptionTable {
    /// All that it names.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        let named = self.clauses.iter().flatten().flat_map(|clause| match clause {
            Clause::Cleanup => &[][..],
            Clause::Catch(ty) => ty.as_slice(),
            Clause::Filter(types) => types,
        });
        named.chain(self.types.iter().flatten()).copied().chain([self.personality])
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    /// The return address.
    pub end: u32,
    /// The offset of its landing pad, and the index of that one's clauses.
    pub pad: Option<(u32, u32)>,
}

/// A change in how to find the caller's frame. The CFA is the stack pointer before the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnwindStep {
    Cfa {
        register: u16,
        offset: u32,
    },
    Saved {
        register: u16,
        below_cfa: u32,
    },
    Restored {
        register: u16,
    },
    /// The return address becomes signed, or stops being so.
    ToggleSigned,
}

/// Where a debugger finds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueLocation {
    Register(u16),
    /// In memory, at an offset from the CFA.
    InFrame(i32),
    /// It is the CFA plus this.
    FrameAddress(i32),
    Constant(i64),
    Address(Symbol, i32),
}

/// How a value that the code does not compute follows from one that it does. The steps are in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Derivation {
    /// A logical shift to the right.
    pub shift: u8,
    /// So many low bits are kept, and extended.
    pub bits: u8,
    pub is_signed: bool,
    pub factor: i32,
    pub addend: i32,
}

impl Derivation {
    pub const SAME: Self = Self { shift: 0, bits: 64, is_signed: false, factor: 1, addend: 0 };

    pub fn apply(self, value: i64) -> i64 {
        let top = (value as u64 >> self.shift) << (64 - self.bits);
        let kept = if self.is_signed { top as i64 >> (64 - self.bits) } else { (top >> (64 - self.bits)) as i64 };
        kept.wrapping_mul(self.factor.into()).wrapping_add(self.addend.into())
    }
}

/// What a debugger knows a variable by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    /// The index of the first `variable` or `parameter` that shows it.
    Declaration(u32),
    /// A named register of a function that states no locations.
    Register(Reg),
}

/// A variable, or some bytes of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VariablePart {
    /// If it is of an inlined function: the site of the call.
    pub call: Option<u32>,
    pub owner: Owner,
    /// With no bytes, it is the operand of the declaration. Otherwise it is a part of the value, or, if the operand is
    /// an address, of what that would point to.
    pub offset: u32,
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Tracked {
    pub part: VariablePart,
    /// In `CompiledFunction::homes`. They are in order, and do not overlap.
    pub homes: Span,
}

/// A stretch of code over which a value can be read in one place. An empty stretch stands for all the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Home {
    pub code: Span,
    pub place: ValueLocation,
    pub derivation: Derivation,
}

/// A line of assembly text: an instruction, a directive or a label.
#[derive(Clone, Debug)]
pub struct Listed {
    pub offset: u32,
    pub text: String,
    /// If it has a relocation: the part of the text that names the symbol, in the syntax of ELF.
    pub symbol_at: Option<Span>,
    /// The site that it came from.
    pub origin: Option<u32>,
    /// The rule that chose it, or the pass that added it.
    pub reason: &'static str,
}
