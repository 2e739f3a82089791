//! Machine code with virtual registers, still in SSA form: what selection makes, and the allocator and the emitter
//! read.
//!
//! Only an [`Opcode::Machine`] is an instruction of the target. The other opcodes are pseudo-instructions that all
//! targets share, and the emitter expands them once their registers are known. No edge is critical: a join is reached
//! only by a `Jump`, so the moves of an edge can go just before that.

use mach::collections::{Lists, Span};
use mach::compiled::{Derivation, ExceptionTable, HeapBlock, Site};
use mach::flow::Region;
use mach::{Op, Reg, Symbol, Type};

use crate::budget::Budget;
use crate::lower::MAX_CLEARED_BY_STORES;
use crate::machine::{Class, PReg, RegSet};
use crate::ssa::debug::{Track, TrackId};
use crate::ssa::{Loop, LoopId};

mach::index_type! {
    /// A virtual register. It is written once.
    VReg
}

impl VReg {
    /// No register; as an operand, the one that reads as zero.
    pub const NONE: VReg = VReg::new(0);
    /// The register that the frame is addressed from.
    pub const FRAME: VReg = VReg::new(1);
}

mach::index_type! {
    /// A block, by its place in the order.
    BlockId
}

/// A value that no instruction defines. It is never spilled: the allocator rematerialises it wherever it is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// A vector has them in either half.
    Bits(Type, i64),
    /// A vector with the bits of two other constants, the low half first.
    Halves(VReg, VReg),
    Address(Symbol, i32),
    /// The high part of an address, which an access completes.
    Page(Symbol, i32),
    /// The base of the frame plus an offset.
    Local(i32),
    /// The address of the arguments on the stack plus an offset.
    Incoming(u32),
}

impl Constant {
    /// Vectors of all types share their constants.
    #[inline]
    pub fn of_bits(ty: Type, bits: i64) -> Constant {
        Constant::Bits(if ty.is_vector() { Type::I64x2 } else { ty }, bits)
    }
}

/// For debuggers: what a variable's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    Nothing,
    VReg(VReg),
    Constant(Constant),
    /// Whatever is in a cell, all the time.
    Cell(u32),
    /// A parameter that the code does not read: its register, or its offset among those on the stack.
    Arrived(PReg),
    OnStack(u32),
}

/// A mark of `ssa/debug`, which stands before the instruction `at` and its moves.
#[derive(Clone, Copy, Debug)]
pub struct PlacedMark {
    pub at: u32,
    pub block: BlockId,
    pub track: TrackId,
    pub held: Held,
    pub derivation: Derivation,
}

#[derive(Default)]
pub struct DebugMarks {
    pub tracks: Vec<Track>,
    /// In the order of the code.
    pub marks: Vec<PlacedMark>,
    /// By block: its immediate dominator.
    pub parents: Vec<BlockId>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct VRegInfo {
    pub class: Class,
    /// Whether it fills a float register. It then takes two slots, and no call preserves it.
    pub is_vector: bool,
    pub is_root: bool,
    pub is_constant: bool,
    /// Of a constant: its index in `Code::constants`.
    pub constant: u32,
}

/// What the allocator must respect in choosing the register of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    Any,
    /// One particular register, as for an argument.
    Fixed,
    /// A result in the register of the first input, as in a two-address instruction.
    Tied,
    /// A result in any register, and best in that of one of the first two inputs.
    Reusing,
    /// An early clobber: a result that is written while the inputs are still needed, and so shares no register with
    /// them.
    Early,
    /// A register that is never allocated.
    Pinned,
    /// A phi or its argument, in a register or not.
    Edge,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub vreg: VReg,
    pub constraint: Constraint,
    /// Given, if it is fixed or pinned. Otherwise the allocator fills it in.
    pub reg: PReg,
    /// Whether the value is dead after this instruction.
    pub is_last: bool,
}

impl Operand {
    pub fn new(vreg: VReg, constraint: Constraint) -> Self {
        Self { vreg, constraint, reg: PReg::NONE, is_last: false }
    }

    pub fn fixed(vreg: VReg, reg: PReg) -> Self {
        Self { reg, ..Self::new(vreg, Constraint::Fixed) }
    }
}

/// A word outside the allocator's slots.
#[derive(Clone, Copy, Debug)]
pub enum Area {
    Incoming(u32),
    Outgoing(u32),
    State(u32),
    Cell(u32),
}

/// What stands between a call and its callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Plain,
    /// To C code, on the C stack.
    SwitchingStacks,
    /// To C code, through a wrapper of the runtime that copies so many bytes of arguments.
    Wrapped {
        stack_bytes: u32,
    },
}

/// What a direct call can bear on its way to a symbol that the dynamic linker binds at its first use.
///
/// That resolver is C code: it keeps only C's argument registers and the callee-saved ones, and needs a deep stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linking {
    /// A C call bears it.
    C,
    /// A managed call has its arguments in registers that are kept, but its stack may be small.
    Managed,
    /// A managed call would lose an argument.
    LosesArguments,
}

/// Without a symbol, the first input is the callee.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub symbol: Option<Symbol>,
    pub route: Route,
    pub linking: Linking,
    pub returns_twice: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Opcode {
    /// An index into the target's instructions.
    Machine(u32),
    Copy,
    /// Defines the parameters that come in registers.
    Entry,
    /// Starts the handler of a region, and defines the exception.
    Land(Region),
    /// Starts a landing pad, and defines what the unwinder has put in registers. Those that calls preserve are as they
    /// were at the call.
    Landing,
    Load(Area),
    /// So many bytes.
    Store(Area, u8),
    ThreadLocal(Symbol),
    /// `alloca`, `stack_save` or `stack_restore`.
    Stack(Op),
    ReturnAddr,
    State,
    /// Reads its input, and emits nothing.
    KeepAlive,
    /// With whether it is for a write.
    Prefetch(bool),
    Call(Call),
    /// Reserves these of `Code::heap_blocks`. With none, it polls.
    Alloc(Span),
    /// A bound check. Like a branch, it has an index into the target's tests.
    Guard(u32),
    /// Its inputs are the arguments of the successor's phis.
    Jump,
    Branch(u32),
    /// If it has a result, that is a register for its own use.
    Switch(Type),
    /// To the address in its input, which is that of a successor.
    IndirectJump,
    Try(Region),
    /// It comes straight after a call, and no move may come between: its second successor, the landing pad, is entered
    /// from within that. It has the index of the pad's clauses.
    Invoke(u32),
    Return,
    TailCall(Call),
    Raise(Op),
    Trap,
}

impl Opcode {
    /// What a listing says of code that no rule chose.
    pub fn reason(self) -> &'static str {
        match self {
            Opcode::Machine(_) | Opcode::Copy | Opcode::Entry | Opcode::KeepAlive => "move",
            Opcode::Load(Area::Cell(_)) | Opcode::Store(Area::Cell(_), _) | Opcode::Land(_) | Opcode::Try(_) => "try",
            Opcode::ThreadLocal(_) => "thread-local",
            Opcode::Stack(_) => "stack",
            Opcode::Load(_) | Opcode::Store(..) | Opcode::ReturnAddr | Opcode::State => "convention",
            Opcode::Call(_) | Opcode::TailCall(_) => "call",
            Opcode::Alloc(blocks) if blocks.is_empty() => "poll",
            Opcode::Alloc(_) => "alloc",
            Opcode::Guard(_) | Opcode::Jump | Opcode::IndirectJump | Opcode::Branch(_) => "jump",
            Opcode::Prefetch(_) => "prefetch",
            Opcode::Switch(_) => "switch",
            Opcode::Return => "return",
            Opcode::Raise(_) => "raise",
            Opcode::Landing | Opcode::Invoke(_) => "unwind",
            Opcode::Trap => "trap",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Instr {
    pub opcode: Opcode,
    /// The results come first.
    pub operands: Span,
    pub result_count: u8,
    pub has_fixed: bool,
    pub is_safepoint: bool,
    pub rule: Option<u16>,
    pub clobbers: RegSet,
    /// The index of its Mach instruction.
    pub origin: u32,
}

impl Instr {
    pub fn results(&self) -> Span {
        Span { start: self.operands.start, end: self.operands.start + u32::from(self.result_count) }
    }

    pub fn inputs(&self) -> Span {
        Span { start: self.results().end, end: self.operands.end }
    }

    pub fn is_call(&self) -> bool {
        matches!(self.opcode, Opcode::Call(_))
    }

    pub fn returns_twice(&self) -> bool {
        matches!(self.opcode, Opcode::Call(Call { returns_twice: true, .. }))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockInfo {
    /// The last is the terminator.
    pub instrs: Span,
    /// In `Code::operands`.
    pub phis: Span,
    pub region: Region,
    pub innermost: LoopId,
    pub cold: bool,
    pub frequency: f32,
    /// Whether its jump takes an instruction even to the next block, for a debugger to stop at.
    pub is_stop: bool,
}

/// One way out of the `Switch` that ends the block `from`.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub from: BlockId,
    /// None for the default.
    pub value: Option<i64>,
    pub to: BlockId,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RegionInfo {
    pub parent: Region,
    pub depth: u32,
    /// None outside every `try`, and for one that cannot be reached.
    pub handler: Option<BlockId>,
}

#[derive(Default)]
pub struct Code {
    pub instrs: Vec<Instr>,
    pub operands: Vec<Operand>,
    pub vregs: Vec<VRegInfo>,
    pub constants: Vec<Constant>,
    pub blocks: Vec<BlockInfo>,
    pub successors: Lists<BlockId>,
    pub predecessors: Lists<BlockId>,
    /// Of all the switches, in the order of their blocks.
    pub cases: Vec<Case>,
    /// The symbols of the successors of the `IndirectJump`.
    pub labels: Vec<(Symbol, BlockId)>,
    pub loops: Vec<Loop>,
    pub regions: Vec<RegionInfo>,
    pub heap_blocks: Vec<HeapBlock>,
    /// If it may have landing pads. The emitter adds the calls.
    pub exceptions: Option<Box<ExceptionTable>>,
    /// What the origins of instructions refer to.
    pub sites: Vec<Site>,
    pub cell_count: u32,
    /// The cells that hold roots, by region.
    pub root_cells: Lists<u32>,
    /// Upwards from the base of the frame: the end of the outgoing arguments, of the handler records, and of the
    /// function's slots.
    pub outgoing_bytes: u32,
    pub handler_records_end: u32,
    pub locals_end: u32,
    pub frame_base: PReg,
    /// Whether it makes a call that returns twice. Only C functions do, which have no roots.
    pub has_setjmp: bool,
    /// On request.
    pub debug: DebugMarks,
    pub calls_managed_code: bool,
    /// Whether it calls anything, or has slots of its own.
    pub needs_aligned_stack: bool,
    pub allocates_by_call: bool,
    /// The bytes after the handler records that are roots at every safepoint.
    pub scanned_bytes: u32,
    /// Whether it is of the quick tier.
    pub is_quick: bool,
    pub budget: Budget,
    pub allocatable: RegSet,
    /// The registers that the function must save before it writes them.
    pub callee_saved: RegSet,
    /// The registers that calls of C code leave alone.
    pub preserved: RegSet,
    /// The registers with shorter encodings.
    pub favoured: RegSet,
    pub scratch: PReg,
    /// On request: the Mach register that each virtual one holds a value of.
    pub regs: Vec<Option<Reg>>,
}

impl Code {
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + Clone + use<> {
        (0..self.blocks.len()).map(BlockId::new)
    }

    pub fn operands(&self, span: Span) -> &[Operand] {
        &self.operands[span.range()]
    }

    /// Whether the allocator reports where a value is: at safepoints if it is a root, or else at calls that return
    /// twice.
    #[inline]
    pub fn is_tracked(&self, vreg: VReg) -> bool {
        self.vregs[vreg].is_root || self.has_setjmp && !self.vregs[vreg].is_constant
    }

    pub fn terminator(&self, block: BlockId) -> &Instr {
        &self.instrs[self.blocks[block].instrs.end as usize - 1]
    }

    /// Those of the switch that ends a block.
    pub fn cases(&self, block: BlockId) -> impl Iterator<Item = &Case> {
        self.cases[self.cases.partition_point(|case| case.from < block)..]
            .iter()
            .take_while(move |case| case.from == block)
    }

    pub fn constant(&self, vreg: VReg) -> Constant {
        self.constants[self.vregs[vreg].constant as usize]
    }

    /// The halves of a constant that is a vector.
    pub fn halves(&self, vreg: VReg) -> [i64; 2] {
        match self.constant(vreg) {
            Constant::Bits(_, bits) => [bits; 2],
            Constant::Halves(low, high) => [self.halves(low)[0], self.halves(high)[0]],
            other => unreachable!("{other:?} is no vector"),
        }
    }

    /// Where an exception in a block goes.
    pub fn handler(&self, block: BlockId) -> Option<BlockId> {
        self.regions[self.blocks[block].region].handler
    }

    #[inline]
    pub fn is_handler(&self, block: BlockId) -> bool {
        self.regions.len() > 1
            && matches!(self.instrs[self.blocks[block].instrs.start as usize].opcode, Opcode::Land(_))
    }

    /// The scanned bytes that no instruction clears.
    pub fn cleared_by_prologue(&self) -> Option<u32> {
        Some(self.scanned_bytes).filter(|&bytes| bytes > MAX_CLEARED_BY_STORES)
    }

    /// The instructions of a loop.
    pub fn loop_span(&self, id: LoopId) -> Span {
        let Loop { start, end, .. } = self.loops[id];
        Span { start: self.blocks[start as usize].instrs.start, end: self.blocks[end as usize - 1].instrs.end }
    }
}
