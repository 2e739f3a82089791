//! Builds parameters, calls and returns, in their abstract form.
//!
//! A narrow integer is extended on both sides of a call, since C's conventions differ in which side must do so.

use mach::collections::Span;
use mach::flow::{Block, Ending};
use mach::{Arg, Detail, Form, Op, Reg, SignatureId, Type};

use super::{NONE, Renamer};
use crate::ssa::{Builder, Callee, Kind, Terminator, Value};

impl Renamer<'_> {
    fn extended(&mut self, form: Option<Form>, value: Value) -> Value {
        if let Some(Form::Narrow(chunk)) = form { self.cursor.extend(chunk, value) } else { value }
    }

    /// Assigns the nodes from `first` on, which are parameters or results, to their registers.
    fn assign_received(&mut self, first: usize, received: impl Iterator<Item = (Reg, Form)>) {
        for ((reg, form), value) in received.zip((first..).map(Value::new)) {
            let value = self.extended(Some(form), value);
            self.registers.assign(self.input, &mut self.cursor, reg, value.into());
        }
    }

    pub(super) fn parameters(&mut self) {
        let (function, first) = (self.input.function, self.cursor.graph.nodes.len());
        for (index, param) in function.params().enumerate() {
            self.cursor.push(Kind::Param(index as u32), function.reg_types[param], [NONE; 3]);
        }
        self.assign_received(first, function.params().zip(self.input.signature().param_forms()));
    }

    /// The callee, and then the arguments.
    fn call_operands(&mut self, id: SignatureId, args: &[Arg]) -> Span {
        let signature = &self.input.module.signatures()[id];
        let has_narrow_forms = !signature.has_only_values();
        for (index, &arg) in args.iter().enumerate() {
            let form = if has_narrow_forms && index > 0 { signature.param_form(index - 1) } else { None };
            let value = self.value(arg);
            let value = self.extended(form, value);
            self.operands.push(value);
        }
        self.take_operands()
    }

    pub(super) fn call(&mut self, op: Op, id: SignatureId, args: &[Arg], results: &[Reg]) {
        let (signature, flow) = (&self.input.module.signatures()[id], self.flow);
        // A call with a landing pad has been made at the end of the block before.
        let first = match *flow.predecessors(self.cursor.block) {
            [head] if flow.blocks[head].ending == Ending::Unwind && self.is_at_start() => {
                self.cursor.graph.invoked(head).index() + 1
            }
            _ => self.make_call(op, id, args, results),
        };
        self.assign_received(first, results.iter().copied().zip(signature.result_forms()));
    }

    fn is_at_start(&self) -> bool {
        self.cursor.graph.instruction_at(self.cursor.origin) == self.flow.blocks[self.cursor.block].code.start
    }

    /// Ends a block with the call that starts its first successor.
    pub(super) fn invoke(&mut self, successors: [Block; 2]) -> Terminator {
        let function = self.input.function;
        let [at, landing] = successors.map(|it| self.flow.blocks[it].code.start);
        let (call, graph) = (&function.body[at as usize], &mut *self.cursor.graph);
        let (Detail::Signature(id), Some((personality, clauses))) =
            (call.detail, function.landing(&function.body[landing as usize]))
        else {
            unreachable!("the one starts with a call, and the other is a pad")
        };
        graph.sites[self.cursor.origin as usize].instruction = at;
        graph.personality = Some(personality);
        graph.clauses.push(clauses);
        self.make_call(call.op, id, function.args(call), function.results(call));
        Terminator::Invoke(self.cursor.graph.clauses.len() as u32 - 1, successors)
    }

    pub(super) fn landing(&mut self, results: &[Reg]) {
        let first = self.cursor.graph.nodes.len();
        self.cursor.graph.blocks[self.cursor.block].cold = true;
        self.cursor.push(Kind::Landing(0), Type::I64, [NONE; 3]);
        self.cursor.push(Kind::Landing(1), Type::I32, [NONE; 3]);
        self.assign_received(first, results.iter().copied().zip([Type::I64, Type::I32].map(Form::Value)));
    }

    /// Returns the index of the node of its first result.
    fn make_call(&mut self, op: Op, id: SignatureId, args: &[Arg], results: &[Reg]) -> usize {
        let (signature, operands) = (&self.input.module.signatures()[id], self.call_operands(id, args));
        let returns_twice = self.input.returns_twice(signature, args[0]);
        let callee = Callee { op, convention: signature.convention, returns_twice };
        self.cursor.effect(Kind::Call(callee, id, operands), [NONE; 3]);
        self.cursor.graph.returns_twice |= returns_twice;
        self.registers.pass_call();
        let first = self.cursor.graph.nodes.len();
        for (index, &reg) in results.iter().enumerate() {
            self.cursor.push(Kind::Result(index as u32), self.input.function.reg_types[reg], [NONE; 3]);
        }
        first
    }

    pub(super) fn tail_call(&mut self, id: SignatureId, args: &[Arg]) -> Terminator {
        Terminator::TailCall(id, self.call_operands(id, args))
    }

    /// Assigns the parameters for a tail call of the function itself, which then is a jump to its top.
    pub(super) fn pass_to_self(&mut self, arguments: &[Arg]) {
        let function = self.input.function;
        // All are read before any is assigned.
        for (param, &argument) in function.params().zip(arguments) {
            let value = self.value(argument);
            self.operands.push(self.cursor.cast(value, function.reg_types[param]));
        }
        for (param, value) in function.params().zip(self.operands.drain(..)) {
            self.registers.assign(self.input, &mut self.cursor, param, value.into());
        }
    }

    pub(super) fn ret(&mut self, results: &[Arg]) -> Terminator {
        for (&result, form) in results.iter().zip(self.input.signature().result_forms()) {
            let value = self.value(result);
            let value = self.extended(Some(form), value);
            self.operands.push(value);
        }
        Terminator::Return(self.take_operands())
    }
}
