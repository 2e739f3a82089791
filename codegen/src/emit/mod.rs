//! The emitter, which turns allocated code into bytes and the records that go with them.
//!
//! It lays out the frame (`frame.rs`), decides which blocks need it (`shrink_wrap.rs`) and orders the blocks
//! (`layout.rs`). Then it goes through them once. The target encodes each instruction that a rule chose, and the
//! emitter expands the pseudo-instructions and the allocator's moves from the small sequences in `target.rs`. Slow
//! paths, literals and jump tables come after the blocks. If a branch does not reach, that walk is made once more
//! (`relaxation.rs`).

mod assembler;
mod calls;
mod debug_locations;
mod exceptions;
mod frame;
mod layout;
mod leftovers;
mod literals;
mod managed;
mod moves;
#[cfg(any(test, feature = "probe"))]
pub(crate) mod probe;
mod relaxation;
mod roots;
mod shrink_wrap;
mod switch;
mod target;
mod unwind;

pub use assembler::{Assembler, AssemblerBuffers, Encoding, Label, Referring, Relocated, SYMBOL, Sequence};
pub(crate) use calls::call_runtime;
pub use frame::Frame;
use hashbrown::HashMap;
use mach::compiled::{CompiledFunction, SafepointKind};
use mach::flow::Region;
use mach::limits::MAX_FRAME_BYTES;
use mach::{Error, ErrorKind, LocationId, Op, Symbol, Type};
pub use relaxation::ShortJump;
pub(crate) use target::{Callee, InstructionSetCode, ManagedCode, PlatformCode, Target};

use crate::allocate::{Allocation, Move};
use crate::code::{Area, BlockId, Code, Opcode};
use crate::input::Input;
use crate::machine::{HANDLER_RECORD_BYTES, PReg};
use crate::select::Selection;

/// Tail duplication: a jump to a loop's end or to a return of at most so many instructions is replaced by a copy of
/// them.
const MAX_DUPLICATED: usize = 3;
/// The same for an indirect jump. Each copy of that is predicted by itself, which is what threads an interpreter.
const MAX_DUPLICATED_DISPATCH: usize = 8;

/// A word at an offset from a register.
#[derive(Clone, Copy)]
pub struct Memory {
    pub base: PReg,
    pub offset: u32,
}

#[derive(Default)]
pub struct EmitBuffers {
    assembler: AssemblerBuffers,
    shrink_wrap: shrink_wrap::ShrinkWrap,
    layout: layout::Layout,
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    slow_paths: Vec<managed::SlowPath>,
    bound_errors: HashMap<(LocationId, bool, Region), Label>,
    runs: Vec<switch::Run>,
    transfers: Vec<(bool, u32, PReg)>,
    /// The end of each call, with its landing pad and the index of that one's clauses.
    call_sites: Vec<(Label, Option<(Label, u32)>)>,
}

impl EmitBuffers {
    pub(crate) fn emit<T: Target>(
        &mut self,
        input: Input,
        selection: &Selection<T>,
        allocation: &Allocation,
    ) -> Result<CompiledFunction, Error> {
        let too_large = |what: &str| {
            Error::in_function(
                input.module,
                input.function,
                format!("this function's {what} is too large for {}", input.target.name),
            )
            .with_kind(ErrorKind::Limit)
        };
        let code = &selection.code;
        let written = self.shrink_wrap.find_needs(code, allocation);
        let frame = Frame::lay_out::<T>(input, code, allocation, written);
        self.shrink_wrap.place_prologues(input, code, &frame);
        if frame.size > MAX_FRAME_BYTES {
            return Err(too_large("frame"));
        }
        self.layout.plan(code, allocation, &self.shrink_wrap);
        let Self { assembler, shrink_wrap, layout, scratch } = self;
        let asm = Assembler::new(input.module, input.target, input.options, assembler);
        let mut emitter = Emitter {
            input,
            selection,
            code,
            allocation,
            frame,
            shrink_wrap,
            layout,
            scratch,
            asm,
            tracker: None,
            next: None,
        };
        if !emitter.round() {
            emitter.asm.choose_far_forms();
            if !emitter.round() {
                return Err(too_large("code"));
            }
        }
        emitter.asm.prune_listing();
        emitter.locate_labels();
        if input.options.optimise && !input.wants_small_code() {
            emitter.asm.out.hot_loops = emitter.layout.hot_loops(code, &emitter.asm);
        }
        emitter.asm.out.exceptions = emitter.exception_table();
        let roots = if emitter.asm.out.safepoints.is_empty() { Vec::new() } else { emitter.roots() };
        let sites = if input.options.debug || input.options.listing { code.sites.clone() } else { Vec::new() };
        Ok(CompiledFunction { symbol: input.function.symbol, roots, sites, ..emitter.asm.out })
    }
}

/// Describes the frame as a handler finds it, from one instruction before the handler.
///
/// At its end a raise looks like a call that returns to the handler, and unwinders look just before a return address.
pub(crate) fn before_handler<T: Target>(asm: &mut Assembler, record: u32, frame: &Frame) {
    T::describe_frame(asm, Some(frame));
    asm.set_cfa(asm.target.isa.stack_pointer, frame.size - record - HANDLER_RECORD_BYTES);
    T::trap(asm);
}

struct Emitter<'a, T: Target> {
    input: Input<'a>,
    selection: &'a Selection<T>,
    code: &'a Code,
    allocation: &'a Allocation,
    frame: Frame,
    shrink_wrap: &'a shrink_wrap::ShrinkWrap,
    layout: &'a layout::Layout,
    scratch: &'a mut Scratch,
    asm: Assembler<'a>,
    tracker: Option<debug_locations::LocationTracker<'a>>,
    /// The label of the block that comes next in the code.
    next: Option<Label>,
}

impl<T: Target> Emitter<'_, T> {
    /// Emits the whole function, and returns whether every reference reaches.
    fn round(&mut self) -> bool {
        self.asm.restart(self.code.blocks.len(), 6 * self.code.instrs.len() + 32);
        self.scratch.slow_paths.clear();
        self.scratch.call_sites.clear();
        if !self.scratch.bound_errors.is_empty() {
            self.scratch.bound_errors = HashMap::new();
        }
        self.tracker = (!self.code.debug.marks.is_empty())
            .then(|| debug_locations::LocationTracker::new(self.input, self.code, self.allocation, self.frame));
        for (index, &block) in self.layout.order.iter().enumerate() {
            self.next = self.layout.order.get(index + 1).map(|&next| self.label(next));
            if let Opcode::Land(region) = self.code.instrs[self.code.blocks[block].instrs.start as usize].opcode {
                let record = self.frame.handler_record(self.code.regions[region].depth);
                self.asm.reason = "try";
                before_handler::<T>(&mut self.asm, record, &self.frame);
            }
            self.asm.bind(self.label(block));
            self.block(block);
        }
        if let Some(tracker) = self.tracker.take() {
            (self.asm.out.variables, self.asm.out.homes) = tracker.finish(self.asm.offset());
        }
        self.slow_paths();
        self.set_origin(u32::MAX);
        self.asm.reason = "constant";
        self.asm.finish_code::<T>();
        self.asm.patch()
    }

    fn label(&self, block: BlockId) -> Label {
        Label::new(self.layout.destinations[block].index())
    }

    /// A label that no jump can reach needs only some address.
    fn locate_labels(&mut self) {
        let blocks: HashMap<Symbol, BlockId> = self.code.labels.iter().copied().collect();
        let offset = |symbol| blocks.get(&symbol).map_or(0, |&block| self.asm.offset_of(self.label(block)));
        self.asm.out.labels = self.input.function.label_symbols().map(|symbol| (symbol, offset(symbol))).collect();
    }

    #[inline]
    fn set_origin(&mut self, origin: u32) {
        if !self.input.options.debug && !self.input.options.listing {
            return;
        }
        let origin = self.input.source(&self.code.sites, origin).map(|_| origin);
        self.asm.origin = origin;
        if self.input.options.debug {
            let (offset, origins) = (self.asm.offset(), &mut self.asm.out.origins);
            origins.pop_if(|last| last.0 == offset);
            if origins.last().is_none_or(|last| last.1 != origin) {
                origins.push((offset, origin));
            }
        }
    }

    fn block(&mut self, block: BlockId) {
        let has_prologue = self.shrink_wrap.has_prologue(self.code, block);
        self.tracker.iter_mut().for_each(|tracker| tracker.enter(block, self.asm.offset()));
        if !self.code.is_handler(block) {
            T::describe_frame(
                &mut self.asm,
                (self.shrink_wrap.is_framed[block] && !has_prologue).then_some(&self.frame),
            );
        }
        if block.index() == 0 || self.layout.is_indirect_target[block] {
            self.set_origin(self.code.instrs[self.code.blocks[block].instrs.start as usize].origin);
            self.mark_branch_target(block.index() == 0);
        }
        let mut instrs = self.code.blocks[block].instrs.range();
        if block.index() == 0 {
            self.instruction(block, instrs.next().expect("the entry defines the parameters"));
        }
        if has_prologue {
            self.set_origin(u32::MAX);
            if self.frame.is_checked {
                self.asm.reason = "stack check";
                self.check_stack(block);
            }
            self.asm.reason = "prologue";
            T::prologue(&mut self.asm, &self.frame);
            if let Some(bytes) = self.code.cleared_by_prologue() {
                T::clear(&mut self.asm, Memory { base: self.frame.base, offset: self.code.handler_records_end }, bytes);
            }
        }
        instrs.for_each(|at| self.instruction(block, at));
    }

    #[inline(always)]
    fn tracked_moves(&mut self, moves: &[Move]) {
        if !moves.is_empty() {
            let start = self.asm.here();
            self.moves(moves);
            self.tracker
                .iter_mut()
                .for_each(|tracker| tracker.moved(moves, self.asm.written(start), self.asm.offset()));
        }
    }

    fn memory(&self, block: BlockId, area: Area) -> Memory {
        let target = self.input.target;
        let (base, offset) = match area {
            Area::State(offset) => (target.managed.state, offset),
            Area::Incoming(offset) if self.shrink_wrap.is_framed[block] => (self.frame.base, self.frame.size + offset),
            Area::Incoming(offset) => (target.isa.stack_pointer, target.isa.pushed_by_call + offset),
            Area::Outgoing(offset) => (target.isa.stack_pointer, offset),
            Area::Cell(cell) => (self.frame.base, self.frame.cell(cell)),
        };
        Memory { base, offset }
    }

    /// What `alloca` gives lies above the room for outgoing arguments, which moves down with the stack pointer.
    fn stack(&mut self, op: Op, first: PReg, second: PReg) {
        let (asm, stack_pointer) = (&mut self.asm, self.input.target.isa.stack_pointer);
        match op {
            Op::Alloca => {
                T::alloca(asm, second);
                T::address(asm, first, stack_pointer, self.code.outgoing_bytes.into());
            }
            Op::StackSave => T::address(asm, first, stack_pointer, 0),
            _ => T::address(asm, stack_pointer, first, 0),
        }
    }

    fn mark_branch_target(&mut self, is_call: bool) {
        if self.input.options.protects_branches {
            self.asm.reason = "landing";
            T::mark_branch_target(&mut self.asm, is_call);
        }
    }

    #[inline]
    fn instruction(&mut self, block: BlockId, at: usize) {
        let instr = &self.code.instrs[at];
        if self.input.options.debug | self.input.options.listing {
            self.set_origin(instr.origin);
        }
        self.asm.flags_are_live = match instr.opcode {
            Opcode::Machine(inst) => T::reads_flags(self.selection.insts[inst as usize]),
            opcode => matches!(opcode, Opcode::Branch(_) | Opcode::Guard(_)),
        };
        self.tracked_moves(self.allocation.moves_before(at));
        let operands = self.code.operands(instr.operands);
        let regs: [PReg; 5] = std::array::from_fn(|index| operands.get(index).map_or(PReg::NONE, |it| it.reg));
        if self.asm.is_listing() {
            self.asm.reason = instr.rule.map_or(instr.opcode.reason(), |rule| T::RULE_NAMES[usize::from(rule)]);
        }
        let start = self.asm.here();
        let (first, second, asm) = (regs[0], regs[1], &mut self.asm);
        match instr.opcode {
            Opcode::Machine(inst) => T::instruction(asm, self.selection.insts[inst as usize], &regs),
            Opcode::Copy if first != second => T::copy(asm, first, second),
            Opcode::Copy | Opcode::Entry | Opcode::Landing => {}
            Opcode::Land(region) => {
                T::enter_handler(asm, self.frame.handler_record(self.code.regions[region].depth), &self.frame)
            }
            Opcode::Load(area) => {
                let from = self.memory(block, area);
                match self.code.vregs[self.code.operands(instr.results())[0].vreg].is_vector {
                    true => T::reload_vector(&mut self.asm, first, from),
                    false => T::reload(&mut self.asm, &[first], from),
                }
            }
            Opcode::Store(area, bytes) => {
                let to = self.memory(block, area);
                match bytes {
                    16 => T::spill_vector(&mut self.asm, to, first),
                    8 => T::spill(&mut self.asm, to, &[first]),
                    _ => T::store_part(&mut self.asm, to, first, bytes),
                }
            }
            Opcode::ThreadLocal(symbol) => T::thread_local(asm, symbol),
            Opcode::Stack(op) => self.stack(op, first, second),
            Opcode::State => T::address(asm, first, self.input.target.managed.state, 0),
            Opcode::KeepAlive => {}
            Opcode::Prefetch(is_write) => T::prefetch(asm, first, is_write),
            Opcode::ReturnAddr => T::return_address(asm, first, &self.frame),
            Opcode::Call(call) => {
                self.copy_backups(at, |backup| (backup.copy, backup.slot));
                self.call(block, at, call);
                if self.code.exceptions.is_some() {
                    self.note_call_site(block, at);
                }
                if instr.is_safepoint {
                    self.safepoint(block, at, SafepointKind::Call, self.frame.size);
                }
                if call.returns_twice {
                    self.mark_branch_target(false);
                    self.copy_backups(at, |backup| (backup.slot, backup.copy));
                }
            }
            Opcode::Alloc(blocks) => self.allocate(block, at, blocks, first),
            Opcode::Guard(test) => {
                let failed = self.out_of_bounds(block, at);
                T::branch(&mut self.asm, self.selection.tests[test as usize], first, false, failed);
            }
            Opcode::Switch(ty) if instr.result_count > 0 => {
                self.tracker.iter_mut().for_each(|tracker| tracker.executed(at, start.0 + 1, start.0 + 1));
                return self.switch(block, ty, second, first);
            }
            _ => return self.terminator(block, at, first),
        }
        if let Some(tracker) = &mut self.tracker {
            // A caller's frame shows the last byte of its call, and must not read what the call overwrites.
            let written = if instr.clobbers.is_empty() { self.asm.written(start) } else { start.0 + 1 };
            tracker.executed(at, written, self.asm.offset());
        }
    }

    fn terminator(&mut self, block: BlockId, at: usize, first: PReg) {
        let successors = &self.code.successors[block.index()];
        match self.code.instrs[at].opcode {
            Opcode::Jump => {
                self.leave_regions(block, self.code.blocks[successors[0]].region);
                self.tracked_moves(self.allocation.edge_moves(block));
                let target = self.layout.destinations[successors[0]];
                if self.is_worth_duplicating(block, target) {
                    self.block(target)
                } else if self.code.blocks[block].is_stop {
                    self.asm.reason = "jump";
                    let label = self.label(target);
                    T::jump(&mut self.asm, label)
                } else {
                    self.go_to(self.label(target))
                }
            }
            Opcode::Branch(test) => {
                let (test, [yes, no]) =
                    (self.selection.tests[test as usize], [0, 1].map(|side| self.label(successors[side])));
                // If neither comes next, the conditional branch goes to the likelier.
                let is_likely = |side: usize| {
                    !self.code.blocks[successors[side]].cold && self.stays_in_loop(block, successors[side])
                };
                let when = Some(yes) != self.next && (Some(no) == self.next || is_likely(0) || !is_likely(1));
                T::branch(&mut self.asm, test, first, when, if when { yes } else { no });
                self.go_to(if when { no } else { yes });
            }
            Opcode::Switch(ty) => self.switch(block, ty, first, PReg::NONE),
            Opcode::IndirectJump => T::jump_indirect(&mut self.asm, first),
            Opcode::Invoke(_) => {
                assert!(self.allocation.moves_before(at).is_empty(), "the landing pad would miss these moves");
                self.go_to(self.label(successors[0]))
            }
            Opcode::Try(region) => {
                let handler = self.label(successors[1]);
                T::enter_try(&mut self.asm, self.frame.handler_record(self.code.regions[region].depth), handler);
                self.go_to(self.label(successors[0]));
            }
            Opcode::Return => {
                self.leave_function(block);
                T::ret(&mut self.asm);
            }
            Opcode::TailCall(call) => {
                self.leave_function(block);
                let callee = calls::callee(&self.asm, call, first);
                T::tail_call(&mut self.asm, callee);
            }
            Opcode::Raise(op) => self.raise(block, at, op),
            _ => T::trap(&mut self.asm),
        }
    }

    /// Where the code goes after an instruction, if all that follows is one jump instruction.
    fn plain_jump_after(&self, block: BlockId, at: usize) -> Option<Label> {
        let successor = *self.code.successors[block.index()].first()?;
        let target = self.layout.destinations[successor];
        let is_plain = matches!(self.code.instrs[at + 1].opcode, Opcode::Jump)
            && self.allocation.moves_before(at + 1).is_empty()
            && self.allocation.edge_moves(block).is_empty()
            && !self.code.blocks[block].is_stop
            && self.code.blocks[successor].region == self.code.blocks[block].region
            && !self.is_worth_duplicating(block, target);
        Some(self.label(target)).filter(|&label| is_plain && Some(label) != self.next)
    }

    fn stays_in_loop(&self, from: BlockId, to: BlockId) -> bool {
        let innermost = self.code.loops[self.code.blocks[from].innermost];
        (innermost.start..innermost.end).contains(&(to.index() as u32))
    }

    fn go_to(&mut self, label: Label) {
        if Some(label) != self.next {
            self.asm.reason = "jump";
            T::jump(&mut self.asm, label);
        }
    }

    fn is_worth_duplicating(&self, from: BlockId, target: BlockId) -> bool {
        let (instrs, is_framed) = (self.code.blocks[target].instrs.range(), self.shrink_wrap.is_framed[target]);
        if !self.input.options.optimise
            || self.input.wants_small_code()
            || self.code.blocks[from].cold
            || Some(self.label(target)) == self.next
        {
            return false;
        }
        let size = instrs.len() + self.allocation.moves_in(instrs.clone()).len();
        let (last, body) = self.code.instrs[instrs].split_last().expect("a block has a terminator");
        let is_short = match last.opcode {
            // A copy of a whole loop would run in its place, where a debugger sets no breakpoint.
            Opcode::Branch(_) if self.code.successors[target.index()].contains(&from) => false,
            Opcode::Branch(_) => target <= from && size <= MAX_DUPLICATED,
            Opcode::IndirectJump => size <= MAX_DUPLICATED_DISPATCH,
            // The end of a round; or a block of its own that a front end has sent all its indirect jumps through.
            Opcode::Jump => {
                let next = self.layout.destinations[self.code.successors[target.index()][0]];
                let goes_round = match self.code.terminator(next).opcode {
                    Opcode::IndirectJump => true,
                    Opcode::Jump => false,
                    _ => next < target,
                };
                goes_round && size + self.allocation.edge_moves(target).len() <= MAX_DUPLICATED
            }
            Opcode::Return => size + if is_framed { 2 + self.frame.saved.len() } else { 0 } <= MAX_DUPLICATED,
            _ => false,
        };
        is_short && body.iter().all(|instr| matches!(instr.opcode, Opcode::Machine(_) | Opcode::Copy))
    }

    fn leave_function(&mut self, block: BlockId) {
        let reason = self.asm.reason;
        self.leave_regions(block, Region::OUTSIDE);
        if self.shrink_wrap.is_framed[block] {
            self.tracker.iter_mut().for_each(|tracker| tracker.leave(self.asm.offset()));
            self.asm.reason = "epilogue";
            T::epilogue(&mut self.asm, &self.frame);
        }
        self.asm.reason = reason;
    }

    fn switch(&mut self, block: BlockId, ty: Type, index: PReg, spare: PReg) {
        let mut default = None;
        self.scratch.runs.clear();
        for case in self.code.cases(block) {
            let label = self.label(case.to);
            match case.value {
                Some(value) => self.scratch.runs.push(switch::Run { low: value, high: value, label }),
                None => default = Some(label),
            }
        }
        if let Some(last) =
            (switch::Switch { ty, index, spare, default }).emit::<T>(&mut self.asm, &mut self.scratch.runs)
        {
            self.go_to(last);
        }
    }
}
