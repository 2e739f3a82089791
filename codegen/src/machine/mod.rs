//! What a target must say about itself, as plain data. This is the bottom layer: it knows no pass and no target.
//!
//! A [`Description`] has three parts. The [`InstructionSet`] is what the processor is, the
//! [`Platform`] is what C code on an operating system has agreed on, and the [`ManagedConvention`] is what managed
//! code has agreed on with its runtime.

mod arguments;
mod registers;

pub use arguments::{Aggregate, CRules, Part, Passing, Placed, Places, SaveArea};
use mach::compiled::Architecture;
pub use registers::{Class, PReg, RegSet};

/// One processor on one platform.
pub struct Description {
    /// What messages call it.
    pub name: &'static str,
    pub isa: InstructionSet,
    pub platform: Platform,
    pub managed: ManagedConvention,
}

/// The registers of a processor, and what its instructions can encode.
#[derive(Clone, Copy)]
pub struct InstructionSet {
    pub architecture: Architecture,
    /// The name by which `--cpu` asks for it.
    pub cpu: &'static str,
    /// The optional extensions that code may use. Only the target's own rules know what the number means.
    pub extensions: u32,
    /// The registers with shorter encodings, which the allocator tries first, lowest first.
    pub favoured: RegSet,
    pub stack_pointer: PReg,
    /// It is not allocated where frames are chained.
    pub frame_pointer: PReg,
    /// Reads as zero, if there is such a register.
    pub zero: PReg,
    /// Never allocated. It can hold a value of either class while the target loads, stores and moves others.
    pub scratch: PReg,
    /// The same for a vector. `copy_word` overwrites it.
    pub vector_scratch: PReg,
    /// Whether a jump table takes one more register than that.
    pub switch_needs_register: bool,
    /// The bytes that a call pushes. It is 0 where the return address goes to a link register.
    pub pushed_by_call: u32,
    pub fuses_multiply_add: bool,
    /// Whether it has the `f80` ops.
    pub has_extended_floats: bool,
    /// Whether a `select` of floats takes no branch.
    pub selects_floats: bool,
    /// Whether an access can add a constant to the sum of two registers.
    pub has_indexed_offsets: bool,
    /// Whether two accesses of a size, the lower at an offset, can be one instruction.
    pub can_pair: fn(u32, i32) -> bool,
    pub register_name: fn(PReg) -> String,
    /// Fills in a reference of some kind, given the distance to its label. Returns whether it reaches.
    pub patch: fn(&mut [u8], u8, i64) -> bool,
    /// If it has jumps that branch relaxation widens in place.
    pub short_jumps: Option<ShortJumps>,
}

/// Jumps that come in a short form and a long one. Distances count from the first byte of the jump.
#[derive(Clone, Copy)]
pub struct ShortJumps {
    /// The greatest distances that the short form spans.
    pub reach_back: u32,
    pub reach_ahead: u32,
    /// Writes a jump, given its kind, whether it is long, and its distance.
    pub write: fn(&mut [u8], u8, bool, i32),
}

/// The C ABI of an operating system: how functions are called, how symbols are reached and how frames are unwound.
#[derive(Clone, Copy)]
pub struct Platform {
    /// It decides which relocations there are, and so the code that reaches thread-local data.
    pub format: ObjectFormat,
    pub registers: ConventionRegisters,
    pub c_rules: CRules,
    pub managed_binding: ManagedBinding,
    /// A preserved register that addresses the frame of a function that moves the stack pointer.
    pub frame_base: PReg,
    /// Holds the callee of an indirect tail call. It is neither preserved nor an argument.
    pub tail_callee: PReg,
    /// The registers that are lost in finding the address of thread-local data.
    pub thread_local_clobbers: RegSet,
    pub can_protect_branches: bool,
    /// The number by which unwind tables, debuggers and stack maps know a register.
    pub dwarf_number: fn(PReg) -> u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectFormat {
    Elf,
    MachO,
}

/// How managed code calls a symbol that may be in another image.
///
/// A direct call may go through a stub that is *bound lazily*: on first use it runs the dynamic linker, which is C
/// code. That overwrites registers in which managed code has values, and needs a deep stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ManagedBinding {
    /// Always through the GOT. That takes one instruction, which the linker makes a direct call if the callee is near.
    ThroughGot,
    /// Directly, since the GOT takes several instructions, and ELF can mark a callee to be bound at load time. Not
    /// every linker heeds that mark, so a call that would lose an argument still goes through the GOT. So do the
    /// runtime's routines that keep all registers, by way of one shared *veneer* each.
    DirectWhereSafe,
}

/// The registers that managed code shares with its runtime. They are OCaml's.
#[derive(Clone, Copy)]
pub struct ManagedConvention {
    pub registers: ConventionRegisters,
    /// Points to the runtime's state block.
    pub state: PReg,
    /// Points to the last block that was allocated, and moves down.
    pub allocation_pointer: PReg,
    /// Points to the innermost handler record. Without one, that address is kept in the state block.
    pub handler_register: Option<PReg>,
    /// Tells the runtime's wrappers which C function to call.
    pub wrapped_callee: PReg,
    /// Tell a wrapper where the arguments on the stack start, and where they end.
    pub stack_arguments: [PReg; 2],
    /// Keeps the managed stack pointer while C code runs on its own stack.
    pub saved_stack_pointer: PReg,
}

/// The stack pointer is a multiple of this at every call, on every platform.
pub const STACK_ALIGN: u32 = 16;

/// A *handler record* is two words on the stack: the address of the next record out, and that of a handler's code.
pub const HANDLER_RECORD_BYTES: u32 = 16;

/// The registers of one calling convention. Pairs hold the integer ones and then the float ones.
#[derive(Clone, Copy)]
pub struct ConventionRegisters {
    pub allocatable: RegSet,
    /// Those that a call leaves alone.
    pub preserved: RegSet,
    pub arguments: [&'static [PReg]; 2],
    pub results: [&'static [PReg]; 2],
}
