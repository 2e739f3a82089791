//! Parameters, calls and returns, for any target's conventions.

use mach::collections::Span;
use mach::{Convention, Detail, Op, RuntimeNumber, Signature};

use super::Selector;
use crate::abi::Passing;
use crate::code::{Area, Call, Opcode, Operand, Route};
use crate::pipeline::Input;
use crate::registers::RegSet;
use crate::ssa::{Kind, Value};
use crate::target::Rules;

impl Input<'_> {
    fn switches_stacks(&self) -> bool {
        self.managed && self.module.runtime().number(RuntimeNumber::CStack).is_some()
    }

    /// The registers that this function can keep across a call that goes straight to C code.
    pub(super) fn preserved_by_c(&self) -> RegSet {
        let preserved = self.target.c.preserved & self.registers(self.signature().convention).allocatable;
        if self.switches_stacks() { preserved - self.target.saved_stack_pointer } else { preserved }
    }
}

impl<'a, T: Rules> Selector<'a, T> {
    pub(super) fn parameters(&mut self) {
        let params = (1..=self.input.function.param_count).map(Value::new);
        let graph = self.graph;
        let places = |input: Input| {
            let mut places = input.argument_places(input.signature().convention);
            params.clone().map(move |param| (param, places.next(graph.nodes[param].ty)))
        };
        let start = self.out.code.operands.len();
        for (param, place) in places(self.input) {
            if let (Passing::Register(reg), true) = (place, self.is_wanted(param)) {
                let operand = Operand::fixed(self.vreg(param), reg);
                self.out.code.operands.push(operand);
            }
        }
        self.close(Opcode::Entry, start, self.out.code.operands.len() - start);
        for (param, place) in places(self.input) {
            match place {
                Passing::State(offset) if self.is_wanted(param) => self.load(param, Area::State(offset)),
                Passing::Stack(offset) if self.is_wanted(param) => self.load(param, Area::Incoming(offset)),
                _ => {}
            }
        }
    }

    /// The op and the signature of the Mach call that is being selected.
    fn callee(&self) -> (Op, &'a Signature) {
        let instruction = &self.input.function.body[self.origin as usize];
        let Detail::Signature(id) = instruction.detail else { unreachable!("a call has a signature") };
        (instruction.op, &self.input.module.signatures()[id])
    }

    /// Stores the arguments that go in memory, and leaves the others in the buffer. Returns the stack that they take.
    fn pass(&mut self, convention: Convention, arguments: &[Value], on_stack: fn(u32) -> Area) -> u32 {
        self.out.buffers.operands.clear();
        let mut places = self.input.argument_places(convention);
        for &argument in arguments {
            match places.next(self.graph.nodes[argument].ty) {
                Passing::Register(reg) => {
                    let operand = Operand::fixed(self.vreg(argument), reg);
                    self.out.buffers.operands.push(operand);
                }
                Passing::State(offset) => self.store(Area::State(offset), argument),
                Passing::Stack(offset) => self.store(on_stack(offset), argument),
            }
        }
        places.stack_bytes()
    }

    fn direct(&self, callee: Value) -> Option<mach::Symbol> {
        let node = &self.graph.nodes[callee];
        if let (Kind::Symbol(symbol), 0) = (node.kind, node.number) { Some(symbol) } else { None }
    }

    /// Pushes the operands that put `values` in the registers for results.
    fn results(&mut self, convention: Convention, values: impl Iterator<Item = Value>) {
        let mut places = self.input.result_places(convention);
        for value in values {
            let Passing::Register(reg) = places.next(self.graph.nodes[value].ty) else {
                unreachable!("the results were counted")
            };
            let operand = Operand::fixed(self.vreg(value), reg);
            self.out.code.operands.push(operand);
        }
    }

    pub(super) fn call(&mut self, call: Value, list: Span) {
        let (input, (op, signature)) = (self.input, self.callee());
        let (callee, arguments) = (self.graph.list(list)[0], &self.graph.list(list)[1..]);
        let stack_bytes = self.pass(signature.convention, arguments, Area::Outgoing);
        let calls_c = signature.convention == Convention::C;
        let route = match input.is_wrapped(op, signature.convention, stack_bytes) {
            true => Route::Wrapped { stack_bytes },
            false if calls_c && input.switches_stacks() => Route::SwitchingStacks,
            false => Route::Plain,
        };
        let (symbol, through) = match (route, self.direct(callee)) {
            (Route::Wrapped { .. }, _) => (None, Some(Operand::fixed(self.vreg(callee), input.target.wrapped_callee))),
            (Route::SwitchingStacks, None) => (None, Some(Operand::fixed(self.vreg(callee), input.target.tail_callee))),
            (_, None) => (None, Some(self.any(callee))),
            (_, symbol) => (symbol, None),
        };
        let start = self.out.code.operands.len();
        let count = input.function.results(&input.function.body[self.origin as usize]).len();
        self.results(signature.convention, (1..=count).map(|index| Value::new(call.index() + index)));
        let code = &mut self.out.code;
        code.operands.extend(through.iter().chain(&self.out.buffers.operands));
        code.outgoing_bytes = code.outgoing_bytes.max(stack_bytes);
        code.calls_managed_code |= !calls_c;
        let is_safepoint = !calls_c || matches!(route, Route::Wrapped { .. });
        let clobbers = if is_safepoint { code.allocatable } else { code.allocatable - code.preserved };
        let instr = self.close(Opcode::Call(Call { symbol, route }), start, count);
        (instr.clobbers, instr.is_safepoint) = (clobbers, is_safepoint);
    }

    /// Arguments on the stack overwrite this function's own, which were loaded on entry.
    pub(super) fn tail_call(&mut self, list: Span) {
        let (callee, arguments) = (self.graph.list(list)[0], &self.graph.list(list)[1..]);
        self.pass(self.callee().1.convention, arguments, Area::Incoming);
        let symbol = self.direct(callee);
        let through = symbol.is_none().then(|| match self.input.managed {
            true => self.any(callee),
            false => Operand::fixed(self.vreg(callee), self.input.target.tail_callee),
        });
        let start = self.out.code.operands.len();
        self.out.code.operands.extend(through.iter().chain(&self.out.buffers.operands));
        self.close(Opcode::TailCall(Call { symbol, route: Route::Plain }), start, 0);
    }

    pub(super) fn ret(&mut self, results: Span) {
        let (start, graph) = (self.out.code.operands.len(), self.graph);
        self.results(self.input.signature().convention, graph.list(results).iter().copied());
        self.close(Opcode::Return, start, 0);
    }
}
