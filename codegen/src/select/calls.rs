//! Parameters, calls and returns, whose values lowering has given their places.

use mach::collections::Span;
use mach::flow::Block;
use mach::{Convention, Symbol};

use super::{Rules, Selector};
use crate::code::{Area, Call, Linking, Opcode, Operand, Route};
use crate::machine::{Class, PReg, Passing};
use crate::ssa::{Callee, Graph, Kind, Node, Passed, Value};

/// The parameters or results that lie together from a node on, each with where it arrives.
fn received(graph: &Graph, first: Value) -> impl Iterator<Item = (Value, Passing)> {
    graph.nodes_from(first).map_while(|(value, node)| match node.kind {
        Kind::LoweredParam(place) | Kind::LoweredResult(place) => Some((value, place)),
        _ => None,
    })
}

impl<T: Rules> Selector<'_, T> {
    /// Pushes the operands that define those of the values from `first` on that come in registers, and returns how many.
    fn receive(&mut self, first: Value) -> usize {
        let start = self.out.code.operands.len();
        for (value, place) in received(self.graph, first) {
            if let (Passing::Register(reg), true) = (place, self.is_wanted(value)) {
                let operand = Operand::fixed(self.vreg(value), reg);
                self.out.code.operands.push(operand);
            }
        }
        self.out.code.operands.len() - start
    }

    pub(super) fn parameters(&mut self) {
        let first = self.graph.first(Block::ENTRY);
        let (start, count) = (self.out.code.operands.len(), self.receive(first));
        self.close(Opcode::Entry, start, count);
        for (param, place) in received(self.graph, first) {
            match place {
                Passing::State(offset) if self.is_wanted(param) => self.load(param, Area::State(offset)),
                Passing::Stack(offset, _) if self.is_wanted(param) => self.load(param, Area::Incoming(offset)),
                _ => {}
            }
        }
    }

    /// Starts a block with what it receives as a landing pad, if it is one and reads any of that.
    pub(super) fn landing(&mut self, block: Block) {
        let start = self.out.code.operands.len();
        for (value, node) in self.graph.nodes_of(block) {
            if let (Kind::Landing(index), true) = (node.kind, self.is_wanted(value)) {
                let reg = self.input.target.platform.registers.results[Class::Int as usize][index as usize];
                let operand = Operand::fixed(self.vreg(value), reg);
                self.out.code.operands.push(operand);
                self.origin = node.origin;
            }
        }
        if self.out.code.operands.len() > start {
            self.close(Opcode::Landing, start, self.out.code.operands.len() - start);
        }
    }

    /// Stores the values that go in memory, and leaves the others in the buffer. Returns the stack that they take.
    fn pass(&mut self, passed: impl Iterator<Item = (Value, Passing)>, on_stack: fn(u32) -> Area) -> u32 {
        self.out.buffers.operands.clear();
        let mut stack_end = 0;
        for (value, passing) in passed {
            match passing {
                Passing::Register(reg) => {
                    let operand = Operand::fixed(self.vreg(value), reg);
                    self.out.buffers.operands.push(operand);
                }
                Passing::State(offset) => self.store(Area::State(offset), 8, value),
                Passing::Stack(offset, bytes) => {
                    self.store(on_stack(offset), bytes, value);
                    stack_end = offset + u32::from(bytes);
                }
            }
        }
        stack_end.next_multiple_of(16)
    }

    fn direct(&self, callee: Value) -> Option<Symbol> {
        if let Kind::Symbol(symbol, 0) = self.graph.nodes[callee].kind { Some(symbol) } else { None }
    }

    /// Of a call whose arguments are in the buffer.
    fn linking(&self, convention: Convention) -> Linking {
        let c = &self.input.target.platform.registers;
        let is_kept = |reg: PReg| c.preserved.contains(reg) || c.arguments[reg.class() as usize].contains(&reg);
        match convention {
            Convention::C => Linking::C,
            _ if self.out.buffers.operands.iter().all(|argument| is_kept(argument.reg)) => Linking::Managed,
            _ => Linking::LosesArguments,
        }
    }

    pub(super) fn call(&mut self, call: Value, Callee { op, convention, returns_twice }: Callee, passed: Passed) {
        let (input, graph) = (self.input, self.graph);
        let (callee, stack_bytes) =
            (graph.list(passed.values)[0], self.pass(graph.passed(passed).skip(1), Area::Outgoing));
        let calls_c = convention == Convention::C;
        let route = match input.is_wrapped(op, convention, stack_bytes) {
            true => Route::Wrapped { stack_bytes },
            false if calls_c && input.switches_stacks() => Route::SwitchingStacks,
            false => Route::Plain,
        };
        let (symbol, through) = match (route, self.direct(callee)) {
            (Route::Wrapped { .. }, _) => {
                (None, Some(Operand::fixed(self.vreg(callee), input.target.managed.wrapped_callee)))
            }
            (Route::SwitchingStacks, None) => {
                (None, Some(Operand::fixed(self.vreg(callee), input.target.platform.tail_callee)))
            }
            (_, None) => (None, Some(self.any(callee))),
            (_, symbol) => (symbol, None),
        };
        let (start, count) = (self.out.code.operands.len(), self.receive(graph.next(call)));
        let code = &mut self.out.code;
        code.operands.extend(through.iter().chain(&self.out.buffers.operands));
        code.calls_managed_code |= !calls_c;
        code.has_setjmp |= returns_twice;
        let is_safepoint = !calls_c || matches!(route, Route::Wrapped { .. });
        self.close_call(
            Call { symbol, route, linking: self.linking(convention), returns_twice },
            is_safepoint,
            start,
            count,
        );
    }

    fn close_call(&mut self, call: Call, is_safepoint: bool, start: usize, results: usize) {
        let code = &mut self.out.code;
        code.needs_aligned_stack = true;
        let clobbers = if is_safepoint { code.allocatable } else { code.allocatable - code.preserved };
        let instr = self.close(Opcode::Call(call), start, results);
        (instr.clobbers, instr.is_safepoint) = (clobbers, is_safepoint);
    }

    /// Where the target has no instruction for it, the C library does the work.
    pub(super) fn call_fma(&mut self, value: Value, node: &Node) -> Option<()> {
        let (symbol, start) = (self.input.fma_function(node.ty).ok()?, self.out.code.operands.len());
        let registers = self.input.target.platform.registers.arguments[Class::Float as usize];
        for (value, reg) in
            [(value, registers[0])].into_iter().chain(node.args.into_iter().zip(registers.iter().copied()))
        {
            let operand = Operand::fixed(self.vreg(value), reg);
            self.out.code.operands.push(operand);
        }
        let route = if self.input.switches_stacks() { Route::SwitchingStacks } else { Route::Plain };
        self.close_call(
            Call { symbol: Some(symbol), route, linking: Linking::C, returns_twice: false },
            false,
            start,
            1,
        );
        Some(())
    }

    /// Arguments on the stack overwrite this function's own, which were loaded on entry.
    pub(super) fn tail_call(&mut self, passed: Passed) {
        let callee = self.graph.list(passed.values)[0];
        self.pass(self.graph.passed(passed).skip(1), Area::Incoming);
        let symbol = self.direct(callee);
        let through = symbol.is_none().then(|| match self.input.managed {
            true => self.any(callee),
            false => Operand::fixed(self.vreg(callee), self.input.target.platform.tail_callee),
        });
        let start = self.out.code.operands.len();
        self.out.code.operands.extend(through.iter().chain(&self.out.buffers.operands));
        let linking = self.linking(self.input.signature().convention);
        self.close(Opcode::TailCall(Call { symbol, route: Route::Plain, linking, returns_twice: false }), start, 0);
    }

    pub(super) fn ret(&mut self, results: Passed) {
        self.pass(self.graph.passed(results), Area::Outgoing);
        let start = Span::append(&mut self.out.code.operands, self.out.buffers.operands.iter().copied()).start;
        self.close(Opcode::Return, start as usize, 0);
    }
}
