//! Emits what managed code does with its runtime: allocation, stack checks, raises, and the records of safepoints.

use mach::collections::Span;
use mach::compiled::{Place, Safepoint, SafepointKind};
use mach::flow::Region;
use mach::{LocationId, Op, RuntimeNumber, RuntimeSymbol, Symbol};

use super::{Emitter, Label};
use crate::allocate::Location;
use crate::code::{BlockId, Opcode, Route};
use crate::registers::PReg;
use crate::target::Target;

/// Code for a rare event, which goes after the blocks.
#[derive(Clone, Copy)]
pub(super) struct SlowPath {
    pub start: Label,
    /// The block and the instruction that it is for.
    pub block: BlockId,
    pub at: usize,
    pub event: Event,
}

#[derive(Clone, Copy)]
pub(super) enum Event {
    Collect { resume: Label },
    GrowStack { resume: Label },
    OutOfBounds,
}

impl<T: Target> Emitter<'_, T> {
    fn runtime_symbol(&self, key: RuntimeSymbol) -> Symbol {
        self.input.module.runtime().symbol(key).expect("the verifier checks the runtime description")
    }

    fn runtime_number(&self, key: RuntimeNumber) -> u32 {
        self.input.module.runtime().number(key).unwrap_or(0)
    }

    fn location(&self, at: usize) -> LocationId {
        self.input.function.body.get(self.code.instrs[at].origin as usize).map_or(LocationId::NONE, |it| it.location)
    }

    fn slow_path(&mut self, block: BlockId, at: usize, event: Event) -> Label {
        let start = self.asm.label();
        self.scratch.slow_paths.push(SlowPath { start, block, at, event });
        start
    }

    /// Records the call that was just emitted for the instruction `at`.
    pub(super) fn safepoint(&mut self, block: BlockId, at: usize, kind: SafepointKind, frame_size: u32) {
        let (code, location, offset) = (self.code, self.location(at), self.asm.offset());
        let out = &mut self.asm.out;
        let start = out.roots.len();
        if code.instrs[at].is_safepoint {
            out.roots.extend(self.allocation.roots(at).iter().map(|root| match *root {
                Location::Reg(reg) => Place::Register((self.input.target.dwarf_number)(reg)),
                Location::Slot(slot) => Place::Stack(self.frame.slot(slot)),
                Location::Constant => unreachable!("a constant is no root"),
            }));
            out.roots.extend((0..code.scanned_bytes).step_by(8).map(|offset| Place::Stack(code.traps_end + offset)));
            let outer = |&region: &Region| (region != Region::OUTSIDE).then(|| code.regions[region].parent);
            for region in std::iter::successors((code.cell_count > 0).then_some(code.blocks[block].region), outer) {
                out.roots
                    .extend(code.root_cells[region.index()].iter().map(|&cell| Place::Stack(self.frame.cell(cell))));
            }
        }
        let blocks = if let Opcode::Alloc(blocks) = code.instrs[at].opcode { blocks } else { Span::default() };
        let blocks = Span::append(&mut out.blocks, code.heap_blocks[blocks.range()].iter().copied());
        out.safepoints.push(Safepoint {
            offset,
            kind,
            frame_size,
            location,
            roots: Span::new(start, out.roots.len()),
            blocks,
        });
    }

    /// Calls the runtime, from the smallest of frames if the block has none.
    fn call_runtime(&mut self, block: BlockId, at: usize, symbol: Symbol, kind: SafepointKind) {
        let own = (!self.framing.is_framed[block]).then(|| self.frame.smallest::<T>());
        own.iter().for_each(|frame| T::prologue(&mut self.asm, frame));
        T::call_runtime(&mut self.asm, symbol);
        self.safepoint(block, at, kind, own.unwrap_or(self.frame).size);
        own.iter().filter(|_| kind == SafepointKind::Alloc).for_each(|frame| T::epilogue(&mut self.asm, frame));
    }

    /// With no blocks, and then no result, it polls.
    pub(super) fn allocate(&mut self, block: BlockId, at: usize, blocks: Span, result: PReg) {
        let blocks = &self.code.heap_blocks[blocks.range()];
        let bytes = blocks.iter().map(|block| block.bytes).sum();
        let helper = match bytes {
            16 => Some(RuntimeSymbol::Alloc16),
            24 => Some(RuntimeSymbol::Alloc24),
            32 => Some(RuntimeSymbol::Alloc32),
            _ => None,
        };
        match helper.filter(|_| self.code.allocates_by_call).and_then(|key| self.input.module.runtime().symbol(key)) {
            Some(helper) => self.call_runtime(block, at, helper, SafepointKind::Alloc),
            // The jump back is the poll's own branch, and the call lies in line.
            None if let Some(target) = self.plain_jump_after(block, at).filter(|_| bytes == 0) => {
                T::reserve(&mut self.asm, 0, false, target);
                self.call_runtime(block, at, self.runtime_symbol(RuntimeSymbol::Collect), SafepointKind::Alloc);
            }
            None => {
                let resume = self.asm.label();
                let slow = self.slow_path(block, at, Event::Collect { resume });
                T::reserve(&mut self.asm, bytes, true, slow);
                self.asm.bind(resume);
            }
        }
        if let Some(first) = blocks.first() {
            let offset = bytes - first.bytes + self.runtime_number(RuntimeNumber::Header);
            T::heap_address(&mut self.asm, result, offset);
        }
    }

    /// Whether an earlier call of C in the block has left the stack pointer in the register that keeps it.
    pub(super) fn has_saved_stack_pointer(&self, block: BlockId, at: usize) -> bool {
        let (code, kept) = (self.code, self.input.target.saved_stack_pointer);
        for earlier in (code.blocks[block].instrs.start as usize..at).rev() {
            let instr = &code.instrs[earlier];
            let is_written = code.operands(instr.results()).iter().any(|result| result.reg == kept)
                || self.allocation.moves_before(earlier + 1).iter().any(|it| it.to == Location::Reg(kept));
            match instr.opcode {
                _ if is_written => break,
                Opcode::Call(call) => return call.route == Route::SwitchingStacks,
                Opcode::Machine(_) | Opcode::Copy => {}
                _ => break,
            }
        }
        false
    }

    /// Checks with the same location share one slow path.
    pub(super) fn out_of_bounds(&mut self, block: BlockId, at: usize) -> Label {
        let key = (self.location(at), self.framing.is_framed[block]);
        self.scratch.bound_errors.get(&key).copied().unwrap_or_else(|| {
            let start = self.slow_path(block, at, Event::OutOfBounds);
            self.scratch.bound_errors.insert(key, start);
            start
        })
    }

    pub(super) fn check_stack(&mut self, block: BlockId) {
        let reserved = self.runtime_number(RuntimeNumber::StackHeader) + self.runtime_number(RuntimeNumber::StackSlack);
        let resume = self.asm.label();
        let slow = self.slow_path(block, self.code.blocks[block].instrs.start as usize, Event::GrowStack { resume });
        T::check_stack(&mut self.asm, self.frame.size + reserved, slow);
        self.asm.bind(resume);
    }

    pub(super) fn raise(&mut self, block: BlockId, at: usize, op: Op) {
        let runtime = self.input.module.runtime();
        let tracing = match op {
            Op::Raise => runtime.symbol(RuntimeSymbol::Raise),
            Op::Reraise => runtime.symbol(RuntimeSymbol::Reraise),
            _ => None,
        };
        match tracing {
            Some(symbol) => self.call_runtime(block, at, symbol, SafepointKind::Raise),
            None => T::jump_to_handler(&mut self.asm),
        }
    }

    /// Pops the traps between the region of `block` and one around it.
    pub(super) fn leave_regions(&mut self, block: BlockId, outer: Region) {
        if self.code.blocks[block].region != outer {
            self.asm.reason = "try";
            T::leave_try(&mut self.asm, self.frame.trap(self.code.regions[outer].depth + 1));
        }
    }

    pub(super) fn slow_paths(&mut self) {
        for index in 0..self.scratch.slow_paths.len() {
            let SlowPath { start, block, at, event } = self.scratch.slow_paths[index];
            let is_framed = self.framing.is_framed[block] && !matches!(event, Event::GrowStack { .. });
            self.set_origin(if matches!(event, Event::GrowStack { .. }) {
                u32::MAX
            } else {
                self.code.instrs[at].origin
            });
            self.asm.reason = "slow path";
            self.asm.bind(start);
            T::describe_frame(&mut self.asm, is_framed.then_some(&self.frame));
            match event {
                Event::Collect { resume } => {
                    self.call_runtime(block, at, self.runtime_symbol(RuntimeSymbol::Collect), SafepointKind::Alloc);
                    T::jump(&mut self.asm, resume);
                }
                Event::GrowStack { resume } => {
                    let words = (self.frame.size + self.runtime_number(RuntimeNumber::StackSlack)) / 8;
                    let symbol = self.runtime_symbol(RuntimeSymbol::GrowStack);
                    T::grow_stack(&mut self.asm, words, symbol);
                    T::jump(&mut self.asm, resume);
                }
                Event::OutOfBounds if self.input.managed => {
                    self.call_runtime(block, at, self.runtime_symbol(RuntimeSymbol::BoundError), SafepointKind::Call)
                }
                Event::OutOfBounds => T::trap(&mut self.asm),
            }
        }
    }
}
