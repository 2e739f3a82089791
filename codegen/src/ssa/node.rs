//! The operations of the graph: the nodes within a block, and the terminator that ends it.
//!
//! Calls, parameters and slots start out *abstract*: they say what Mach says, and nothing of registers or frames.
//! `lower/` replaces them by their *lowered* forms, and selection sees only those.

use mach::collections::Span;
use mach::flow::{Block, Region};
use mach::{Chunk, Convention, Op, Ordering, SignatureId, StructId, Symbol, Type};

use crate::machine::Passing;

mach::index_type! {
    /// A node, and the value that it gives.
    Value
}

impl Value {
    /// An operand that is absent, or the end of a list.
    pub const NONE: Value = Value::new(0);
}

mach::index_type! {
    /// A stack slot: some bytes of the frame, which the code reaches by their address.
    SlotId
}

mach::index_type! {
    /// A word of the frame that holds the latest value of one Mach register. Unlike a slot it has no address, so no
    /// load or store can touch it.
    ///
    /// A register has one if a `try` assigns it and the handler reads it, since a raise has no edge to carry a phi's
    /// argument. So has a variable in unoptimised code, and a register that is demoted.
    Cell
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub kind: Kind,
    /// That of its value. A node that gives none has `i64`.
    pub ty: Type,
    /// Those that it lacks are `NONE`, and come last. A call has a list instead, and a phi has the jumps to its block.
    pub args: [Value; 3],
    pub block: Block,
    /// The index in `Graph::sites` of the Mach instruction that it comes from, for debug information and errors.
    pub origin: u32,
    /// Its epoch of the roots: two nodes have the same number here only if the collector cannot run between them.
    /// Patterns trust it, so a pass that adds or moves a node after `simplify`, which works it out, must set it. Until
    /// then it is 0. So it stays in unoptimised code, where no pattern reaches beyond one Mach instruction.
    pub epoch: u32,
    /// Its neighbours in its block.
    pub(super) previous: Value,
    pub(super) next: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    // Constants. They belong to no block. Each exists once, until frame layout gives several slots the same room.
    /// A number, or the bits of a float.
    Const(i64),
    /// The address of a symbol, plus an offset.
    Symbol(Symbol, i32),
    /// Abstract: the address of a slot, plus an offset.
    Slot(SlotId, i32),
    /// Lowered: an offset from the address of the first slot.
    Frame(i32),
    /// Lowered: an offset from the address of the parameters that came on the stack.
    Incoming(u32),

    /// The phi with this index in its block. Each jump to the block gives its argument.
    Phi(u32),
    /// An op whose result depends on its operands alone. A `move` changes the type that the collector sees.
    Pure(Op),
    /// Any other Mach op that needs nothing beyond its operands, such as `poll`, `opaque` or `copy`.
    Impure(Op),
    /// From the address in the first operand.
    Load(Access),
    /// The second operand goes to the address in the first.
    Store(Access),
    Atomic(Access, Ordering),
    /// A bounds check. It raises unless its operand, a comparison, holds.
    Check,
    /// The address of a thread-local symbol.
    ThreadLocal(Symbol),
    /// Reserves these of `Graph::heap_blocks` at once, and gives the first.
    Alloc(Span),
    /// The exception that has left a `try`. It is the first node of the handler.
    Exception(Region),
    /// What a landing pad receives: the exception, or with the index 1 the selector.
    Landing(u32),
    CellLoad(Cell),
    /// A store for a handler. It is dead if nothing loads the cell.
    CellStore(Cell),
    /// A store to the cell of a variable or of a demoted register. It is never dead.
    CellStoreAlways(Cell),

    /// Abstract: the parameter with this index. That of a struct is its address. Parameters start the entry block.
    Param(u32),
    /// Abstract: a call. Its list holds the callee, and then the arguments.
    Call(Callee, SignatureId, Span),
    /// Abstract: the result with this index of the call just before it.
    Result(u32),
    /// Abstract: `va_arg.struct`.
    VaArgStruct(StructId),

    /// A parameter, or a part of one, and where it arrives.
    LoweredParam(Passing),
    /// The first of its values is the callee, whose place means nothing.
    LoweredCall(Callee, Passed),
    /// A result of the call just before it, or a part of one, and where it arrives.
    LoweredResult(Passing),
    /// Lowered `alloca`: moves the stack pointer down by its operand, which keeps it aligned, and gives the new room.
    LoweredAlloca,
    /// The contents of a temporary slot start here. Stack colouring reads these marks, and removes them.
    LifetimeStart(SlotId),

    /// It has left the graph, and this value stands for it. See `Graph::replace`.
    Replaced(Value),
}

/// What a load, store or atomic op does at its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub op: Op,
    pub chunk: Chunk,
    /// It is added to the address.
    pub offset: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Callee {
    /// `call` or `call.noalloc`.
    pub op: Op,
    pub convention: Convention,
    pub returns_twice: bool,
}

/// Values that leave the function, each with the register or the memory that it travels in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passed {
    /// In `Graph::lists`.
    pub values: Span,
    /// Where their places start in `Graph::places`.
    pub first_place: u32,
}

impl Kind {
    /// Whether other nodes may read it. The results of a call are nodes of their own.
    pub fn gives_value(self) -> bool {
        match self {
            Kind::Impure(op) | Kind::Atomic(Access { op, .. }, _) => op.result().is_some(),
            Kind::Store(_) | Kind::Check | Kind::CellStore(_) | Kind::CellStoreAlways(_) | Kind::LifetimeStart(_) => {
                false
            }
            Kind::Call(..) | Kind::LoweredCall(..) | Kind::Replaced(_) => false,
            _ => true,
        }
    }
}

impl Node {
    #[inline]
    pub fn is_constant(&self) -> bool {
        matches!(self.kind, Kind::Const(_) | Kind::Symbol(..) | Kind::Slot(..) | Kind::Frame(_) | Kind::Incoming(_))
    }
}

/// How a block ends. Each `Span` of values is in `Graph::lists`.
///
/// There are no critical edges: only a `Jump` leads to a block with several predecessors, or with phis.
#[derive(Clone, Copy, Debug, Default)]
pub enum Terminator {
    /// With an argument for each phi of the target.
    Jump(Block, Span),
    /// To the first block if the value is not zero, and else to the second.
    Branch(Value, [Block; 2]),
    /// The index of its entry in `Graph::switches`.
    Switch(Value, u32),
    /// To the address in the value, which is that of one of the targets in this entry of `Graph::switches`. Those have
    /// the symbols of `Graph::labels`, and the entry has no cases. A graph has at most one, so it is never copied.
    IndirectJump(Value, u32),
    /// To the body, the first block. The second is the handler, which any raise within the region reaches.
    Try(Region, [Block; 2]),
    /// To the first block if the call that ends this one returns, and to the second, its landing pad, if it throws. Only
    /// its results follow that call. The number is an index into `Graph::clauses`.
    Invoke(u32, [Block; 2]),
    /// Abstract.
    Return(Span),
    /// Abstract: the callee, and then the arguments.
    TailCall(SignatureId, Span),
    LoweredReturn(Passed),
    LoweredTailCall(Passed),
    Raise(Op, Value),
    #[default]
    Trap,
}
