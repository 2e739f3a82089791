//! What the shared passes ask of a target.

use std::fmt::Debug;

use mach::{Chunk, Error, Op, Ordering, Symbol, Type};
use target_lexicon::{Aarch64Architecture, Architecture, BinaryFormat, OperatingSystem, PointerWidth, Triple};

use crate::abi::CRules;
use crate::arm64;
use crate::code::{Call, Constant, VReg};
use crate::emit::{Assembler, Frame, Label, Memory};
use crate::registers::{PReg, RegSet};
use crate::select::Selector;
use crate::ssa::Value;

/// A target that code can be generated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    Arm64,
    Arm64Apple,
}

impl Machine {
    pub fn for_triple(triple: &Triple) -> Result<Machine, Error> {
        let is_arm64 = triple.architecture == Architecture::Aarch64(Aarch64Architecture::Aarch64)
            && triple.pointer_width() == Ok(PointerWidth::U64);
        match (triple.binary_format, triple.operating_system) {
            (BinaryFormat::Elf, _) if is_arm64 => Ok(Machine::Arm64),
            (BinaryFormat::Macho, OperatingSystem::Darwin(_) | OperatingSystem::MacOSX(_)) if is_arm64 => {
                Ok(Machine::Arm64Apple)
            }
            _ => Err(Error::new(format!(
                "there is no back end for {triple}; there are for aarch64-linux-gnu and aarch64-apple-darwin"
            ))),
        }
    }

    pub fn fuses_multiply_add(self) -> bool {
        self.description().fuses_multiply_add
    }

    pub(crate) fn description(self) -> &'static Description {
        match self {
            Machine::Arm64 => &arm64::STANDARD,
            Machine::Arm64Apple => &arm64::APPLE,
        }
    }
}

/// The registers of one calling convention. Pairs hold the integer ones and then the float ones.
pub(crate) struct ConventionRegisters {
    pub allocatable: RegSet,
    /// Those that a call leaves alone.
    pub preserved: RegSet,
    pub arguments: [&'static [PReg]; 2],
    pub results: [&'static [PReg]; 2],
}

pub(crate) struct Description {
    pub name: &'static str,
    pub c: ConventionRegisters,
    pub managed: ConventionRegisters,
    pub c_rules: CRules,
    pub stack_pointer: PReg,
    /// A preserved register that addresses the frame of a function that moves the stack pointer.
    pub frame_base: PReg,
    /// Whether a thread-local symbol's descriptor gives its address, and not its offset from the thread pointer.
    pub has_thread_local_getters: bool,
    pub thread_local_clobbers: RegSet,
    pub can_protect_branches: bool,
    /// Points to the runtime's state block, in managed code.
    pub state: PReg,
    /// Reads as zero, if the target has such a register.
    pub zero: PReg,
    /// Never allocated. It can hold a value of either class while the target loads, stores and moves others.
    pub scratch: PReg,
    /// Holds the callee of an indirect tail call in C code. It is neither preserved nor an argument.
    pub tail_callee: PReg,
    /// Tells the runtime's wrappers which C function to call.
    pub wrapped_callee: PReg,
    /// Keeps the managed stack pointer while C code runs on its own stack.
    pub saved_stack_pointer: PReg,
    /// The bytes that a call pushes.
    pub pushed_by_call: u32,
    pub fuses_multiply_add: bool,
    /// Whether two accesses of a size, the lower at an offset, can be one instruction.
    pub can_pair: fn(u32, i32) -> bool,
    pub dwarf_number: fn(PReg) -> u16,
    pub register_name: fn(PReg) -> String,
    /// Fills in a reference of some kind, given the distance to its label. Returns whether it reaches.
    pub patch: fn(&mut [u8], u8, i64) -> bool,
}

/// A load or store for the rules to select.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub op: Op,
    pub chunk: Chunk,
    pub base: Value,
    pub offset: i32,
}

/// The rules of a target. Each returns `None` if no rule applies.
pub(crate) trait Rules: Sized {
    /// A machine instruction without its registers.
    type Inst: Copy + Debug;
    /// What a conditional branch tests.
    type Test: Copy + Debug;
    const RULE_NAMES: &[&str];

    fn lower(selector: &mut Selector<Self>, ty: Type, value: Value) -> Option<VReg>;
    fn lower_load(selector: &mut Selector<Self>, ty: Type, access: Access) -> Option<VReg>;
    fn lower_store(selector: &mut Selector<Self>, access: Access, value: Value) -> Option<()>;
    fn lower_load_pair(selector: &mut Selector<Self>, access: Access) -> Option<[VReg; 2]>;
    fn lower_store_pair(selector: &mut Selector<Self>, access: Access, values: [Value; 2]) -> Option<()>;
    fn lower_atomic(
        selector: &mut Selector<Self>,
        access: Access,
        ordering: Ordering,
        values: [Value; 2],
    ) -> Option<VReg>;
    fn lower_fence(selector: &mut Selector<Self>, op: Op) -> Option<()>;
    /// The test for `value` not being zero, and the register that the branch itself reads.
    fn lower_test(selector: &mut Selector<Self>, value: Value) -> Option<(Self::Test, Option<VReg>)>;
}

/// The code sequences of a target. Those that stand for moves must leave the flags alone.
pub(crate) trait Target: Rules {
    /// `regs` holds the registers that it writes, then those that it reads.
    fn instruction(asm: &mut Assembler, inst: Self::Inst, regs: &[PReg]);

    fn copy(asm: &mut Assembler, to: PReg, from: PReg);
    fn constant(asm: &mut Assembler, to: PReg, constant: Constant);
    /// Loads consecutive words, one or two.
    fn reload(asm: &mut Assembler, to: &[PReg], from: Memory);
    /// Stores consecutive words, one or two.
    fn spill(asm: &mut Assembler, to: Memory, from: &[PReg]);
    /// Stores the low bytes of a register: 1, 2 or 4.
    fn store_part(asm: &mut Assembler, to: Memory, from: PReg, bytes: u8);
    fn address(asm: &mut Assembler, to: PReg, base: PReg, offset: i64);
    /// Leaves the address in the first register for results.
    fn thread_local(asm: &mut Assembler, symbol: Symbol);
    /// Lowers the stack pointer by a multiple of its alignment, and touches each page on the way.
    fn grow_frame(asm: &mut Assembler, bytes: PReg);
    fn copy_word(asm: &mut Assembler, to: Memory, from: Memory);
    fn literal(asm: &mut Assembler, bits: i64);

    fn jump(asm: &mut Assembler, label: Label);
    /// Goes to `label` if the outcome of the test is `when`.
    fn branch(asm: &mut Assembler, test: Self::Test, reg: PReg, when: bool, label: Label);
    /// Goes to `label` if `reg` compares so with a constant.
    fn branch_on_constant(asm: &mut Assembler, ty: Type, reg: PReg, comparison: Op, constant: i64, label: Label);
    /// Subtracts `low` from `reg`, and returns the register with the result.
    fn rebase(asm: &mut Assembler, ty: Type, reg: PReg, low: i64) -> PReg;
    fn jump_table(asm: &mut Assembler, ty: Type, index: PReg, labels: &[Label]);
    /// Marks a place that an indirect call, or else an indirect jump, may reach.
    fn landing(asm: &mut Assembler, is_call: bool);
    fn trap(asm: &mut Assembler);

    /// The size of a frame with so many bytes of locals, its saved registers and its return address.
    fn frame_size(frame: &Frame, locals: u32) -> u32;
    fn prologue(asm: &mut Assembler, frame: &Frame);
    fn epilogue(asm: &mut Assembler, frame: &Frame);
    /// Describes for unwinders code that runs within the frame, or with none.
    fn describe_frame(asm: &mut Assembler, frame: Option<&Frame>);
    fn return_address(asm: &mut Assembler, to: PReg, frame: &Frame);
    fn ret(asm: &mut Assembler);
    /// If the call is a safepoint, it ends with the instruction that calls.
    fn call(asm: &mut Assembler, call: Call, callee: PReg, frame: &Frame);
    fn tail_call(asm: &mut Assembler, call: Call, callee: PReg);

    /// Sets up the smallest frame from which managed code can call the runtime, and returns its size.
    fn push_return_address(asm: &mut Assembler) -> u32;
    fn pop_return_address(asm: &mut Assembler);
    fn call_runtime(asm: &mut Assembler, symbol: Symbol);
    /// Goes to `slow` unless `bytes` are left on the stack.
    fn check_stack(asm: &mut Assembler, bytes: u32, slow: Label);
    fn grow_stack(asm: &mut Assembler, words: u32, symbol: Symbol);
    /// Lowers the allocation pointer, and goes to `slow` at the heap limit. With no bytes it polls.
    fn reserve(asm: &mut Assembler, bytes: u32, slow: Label);
    fn heap_address(asm: &mut Assembler, to: PReg, offset: u32);
    /// `trap` is the offset from the stack pointer of the two words that record the handler.
    fn enter_try(asm: &mut Assembler, trap: u32, handler: Label);
    fn leave_try(asm: &mut Assembler, trap: u32);
    /// At the start of a handler, the stack pointer is just above the trap.
    fn describe_landing(asm: &mut Assembler, trap: u32, frame: &Frame);
    fn land(asm: &mut Assembler, trap: u32, frame: &Frame);
    fn jump_to_handler(asm: &mut Assembler);
}
