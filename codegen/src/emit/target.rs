//! The code that the emitter asks a target for, which is all the code that no rule selects.
//!
//! There is one trait for each part of a [`Description`](crate::machine::Description). A target implements them in its
//! `sequences.rs`, `platforms.rs` and `managed.rs`. What can be composed from these methods, such as a call from
//! managed code to C, is written once in the emitter and not here.

use mach::{Op, Symbol, Type};

use super::{Assembler, Frame, Label, Memory};
use crate::machine::PReg;
use crate::select::Rules;

/// All that the pipeline needs of a target.
pub(crate) trait Target: InstructionSetCode + PlatformCode + ManagedCode {}

impl<T: InstructionSetCode + PlatformCode + ManagedCode> Target for T {}

/// Moves and branches, which are the same on every platform. The allocator may put a move between a comparison and
/// its reader, so moves must leave the flags alone while `Assembler::flags_are_live`.
pub(crate) trait InstructionSetCode: Rules {
    /// Encodes an instruction that a rule chose. `regs` holds the registers that it writes, then those that it reads.
    fn instruction(asm: &mut Assembler, inst: Self::Inst, regs: &[PReg]);
    /// Only for a target that would use the flags in its moves if it could.
    fn reads_flags(_: Self::Inst) -> bool {
        true
    }

    /// Between float registers it copies a whole vector.
    fn copy(asm: &mut Assembler, to: PReg, from: PReg);
    /// Materialises an integer, or the bits of a float.
    fn number(asm: &mut Assembler, to: PReg, ty: Type, bits: i64);
    /// Materialises a vector, from its low half and its high one.
    fn vector(asm: &mut Assembler, to: PReg, halves: [i64; 2]);
    fn reload_vector(asm: &mut Assembler, to: PReg, from: Memory);
    fn spill_vector(asm: &mut Assembler, to: Memory, from: PReg);
    /// Adds an offset to a register. Either register may be the stack pointer.
    fn address(asm: &mut Assembler, to: PReg, base: PReg, offset: i64);
    /// Loads consecutive words, one or two.
    fn reload(asm: &mut Assembler, to: &[PReg], from: Memory);
    /// Stores consecutive words, one or two.
    fn spill(asm: &mut Assembler, to: Memory, from: &[PReg]);
    /// Stores the low bytes of a register: 1, 2 or 4.
    fn store_part(asm: &mut Assembler, to: Memory, from: PReg, bytes: u8);
    fn copy_word(asm: &mut Assembler, to: Memory, from: Memory);
    /// Writes zeros to some words, in a loop that uses no allocatable register.
    fn clear(asm: &mut Assembler, start: Memory, bytes: u32);

    fn jump(asm: &mut Assembler, label: Label);
    fn jump_indirect(asm: &mut Assembler, address: PReg);
    /// Goes to `label` if the outcome of the test is `when`.
    fn branch(asm: &mut Assembler, test: Self::Test, reg: PReg, when: bool, label: Label);
    /// Goes to `label` if `reg` compares so with a constant.
    fn branch_on_constant(asm: &mut Assembler, ty: Type, reg: PReg, comparison: Op, constant: i64, label: Label);
    /// Subtracts a switch's lowest case from `reg`, which it leaves alone. Returns the register with the result.
    fn rebase(asm: &mut Assembler, ty: Type, reg: PReg, low: i64) -> PReg;
    fn jump_table(asm: &mut Assembler, ty: Type, index: PReg, spare: PReg, labels: &[Label]);
    /// The distance from a jump table to a label, in four bytes.
    fn table_entry(asm: &mut Assembler, label: Label, table: Label);
    /// Comes before the literals and tables that follow the code.
    fn align_data(_: &mut Assembler) {}
    /// For branch protection: marks a place that an indirect call, or else an indirect jump, may reach.
    fn mark_branch_target(asm: &mut Assembler, is_call: bool);
    fn prefetch(asm: &mut Assembler, address: PReg, is_write: bool);
    fn ret(asm: &mut Assembler);
    fn trap(asm: &mut Assembler);
}

/// How a call reaches its function.
#[derive(Clone, Copy)]
pub(crate) enum Callee {
    /// By a relocation in the instruction. The linker may put a stub in between, which may be bound lazily.
    Direct(Symbol),
    /// By its address in the global offset table (GOT), which is filled in at load time.
    ThroughGot(Symbol),
    Register(PReg),
}

/// What linkers, loaders and unwinders have a say in: how symbols are reached, and the shape of a frame.
pub(crate) trait PlatformCode {
    /// Materialises the address of a symbol. The offset is 0 unless the symbol binds locally.
    fn symbol_address(asm: &mut Assembler, to: PReg, symbol: Symbol, offset: i32);
    /// Materialises the high part of that address. It is only for a target whose rules ask for a `Constant::Page`.
    fn symbol_page(_: &mut Assembler, _: PReg, _: Symbol, _: i32) {
        unreachable!("no rule asks for a page")
    }
    /// Leaves the address of thread-local data in the first register for results.
    fn thread_local(asm: &mut Assembler, symbol: Symbol);
    /// It ends with the instruction that calls, since a safepoint is known by its return address.
    fn call(asm: &mut Assembler, callee: Callee);
    fn tail_call(asm: &mut Assembler, callee: Callee);

    /// The size of a frame with so many bytes of locals, its saved registers and its return address.
    fn frame_size(frame: &Frame, locals: u32) -> u32;
    fn prologue(asm: &mut Assembler, frame: &Frame);
    fn epilogue(asm: &mut Assembler, frame: &Frame);
    /// Tells unwinders that the code from here on runs within the frame, or with none.
    fn describe_frame(asm: &mut Assembler, frame: Option<&Frame>);
    fn return_address(asm: &mut Assembler, to: PReg, frame: &Frame);
    /// Lowers the stack pointer by a multiple of its alignment, and probes each page on the way.
    fn alloca(asm: &mut Assembler, bytes: PReg);
}

/// What managed code does with its runtime's registers. A `record` is the offset of a handler record from the stack
/// pointer.
pub(crate) trait ManagedCode {
    /// Goes to `slow` unless `bytes` are left on the stack.
    fn check_stack(asm: &mut Assembler, bytes: u32, slow: Label);
    /// Makes the frame of two words from which the runtime's `grow_stack` is called: that number, and the return
    /// address.
    fn push_stack_request(asm: &mut Assembler, words: u32);
    fn pop_stack_request(asm: &mut Assembler);
    /// Loads the stack pointer, to run C code on a stack of its own.
    fn switch_stack(asm: &mut Assembler, from: Memory);
    /// In the wrapper of a call of C: returns a register with the bytes of stack that the arguments take.
    fn measure_stack_arguments(asm: &mut Assembler) -> PReg;

    /// Lowers the allocation pointer, and goes to `label` if its meeting the heap limit is `when`. With no bytes it
    /// polls.
    fn bump_allocate(asm: &mut Assembler, bytes: u32, when: bool, label: Label);

    /// Fills in a handler record, and makes it the innermost.
    fn enter_try(asm: &mut Assembler, record: u32, handler: Label);
    /// Makes the record outside that one the innermost again.
    fn leave_try(asm: &mut Assembler, record: u32);
    /// Starts a handler. The raise has left the stack pointer just above the record, and this puts it back.
    fn enter_handler(asm: &mut Assembler, record: u32, frame: &Frame);
    /// Pops the innermost record and goes to its handler, which it describes to unwinders as its caller.
    fn jump_to_handler(asm: &mut Assembler);
}
