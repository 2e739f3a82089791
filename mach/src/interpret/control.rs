//! Goes from block to block and from function to function.

use super::{Cause, Fault, Frame, Interpreter, Step, Value, undefined, unsupported};
use crate::eval::eval;
use crate::flow::{Block, Ending, Region};
use crate::{Arg, Detail, Form, Instruction, Op, RuntimeSymbol, Signature, Type};

const REGISTER_BYTES: u64 = 8;

impl<'a> Interpreter<'a> {
    /// Runs until the outermost function returns.
    pub(super) fn execute(&mut self) -> Step<Vec<i64>> {
        loop {
            self.spend(1)?;
            let info = self.bodies[self.frame.body].graph.flow.blocks[self.frame.block];
            let returned = match self.frame.at < info.code.end as usize {
                true => self.straight_line(&self.function().body[self.frame.at]).map(|()| None)?,
                false => self.end_block(info.ending)?,
            };
            let Some(mut results) = returned else { continue };
            let mut copies = Vec::new();
            for (form, value) in self.module.signatures()[self.function().signature].result_forms().zip(&mut results) {
                *value = self.passed(form, *value, &mut copies)?;
            }
            let Some(caller) = self.callers.pop() else {
                return Ok(results.into_iter().map(|value| self.observe(value)).collect());
            };
            self.release_frames(self.frame);
            self.frame = caller;
            copies.iter().for_each(|copy| self.adopt(copy.address));
            self.resume(&results)?;
        }
    }

    fn straight_line(&mut self, instruction: &'a Instruction) -> Step {
        let args = self.function().args(instruction);
        match instruction.op {
            Op::Call | Op::CallNoalloc => {
                return self.call(instruction).and_then(|it| it.map_or(Ok(()), |it| self.resume(&it)));
            }
            Op::Checkbound if !self.holds(Op::Ugt, args) => return self.bound_error(),
            Op::Checkbound => {}
            _ => self.operation(instruction)?,
        }
        self.frame.at += 1;
        Ok(())
    }

    fn holds(&self, test: Op, args: &[Arg]) -> bool {
        let bits = std::array::from_fn(|index| args.get(index).map_or(0, |&arg| self.read(arg).bits));
        eval(test, self.function().type_of(args[0]).plain(), Type::I64, bits) == Some(1)
    }

    fn go_to(&mut self, block: Block) {
        self.frame.block = block;
        self.frame.at = self.bodies[self.frame.body].graph.flow.blocks[block].code.start as usize;
    }

    /// Gives the results, if the function returns.
    fn end_block(&mut self, ending: Ending) -> Step<Option<Vec<Value>>> {
        let (function, flow) = (self.function(), &self.bodies[self.frame.body].graph.flow);
        let (successors, at) = (flow.successors(self.frame.block), self.frame.at);
        let next = match ending {
            Ending::Jump | Ending::Try(_) => successors[0],
            Ending::FallOff => return Ok(Some(Vec::new())),
            Ending::Unreachable => {
                self.frame.at -= 1;
                return undefined("this call is `noreturn`, and has returned");
            }
            Ending::Leave | Ending::Restart => return self.leave(&function.body[at]),
            Ending::Test => {
                let (Detail::Test(test) | Detail::Branch(test, ..)) = function.body[at].detail else {
                    unreachable!("a test ends the block")
                };
                successors[usize::from(!self.holds(test, function.args(&function.body[at])))]
            }
            Ending::Switch => {
                let index = self.read(function.args(&function.body[at])[0]).bits;
                let matches = |case: &&Block| {
                    let marker = &function.body[flow.blocks[**case].code.start as usize];
                    marker.op == Op::Default || function.args(marker).iter().any(|&it| self.read(it).bits == index)
                };
                match successors.iter().find(matches) {
                    Some(&case) => case,
                    None => return undefined(format!("this switch has no case for {index}, and no default")),
                }
            }
        };
        self.go_to(next);
        Ok(None)
    }

    fn leave(&mut self, instruction: &'a Instruction) -> Step<Option<Vec<Value>>> {
        let args = self.function().args(instruction);
        match instruction.op {
            Op::Return => Ok(Some(args.iter().map(|&arg| self.read(arg)).collect())),
            Op::TailCall => self.call(instruction),
            Op::Raise | Op::Reraise | Op::RaiseNotrace => self.raise(self.read(args[0])).map(|()| None),
            Op::Trap => Err(Fault(Cause::Trap, "the program trapped".into())),
            op => unsupported(format!("the interpreter does not know `{op}`")),
        }
    }

    /// Enters a function of the module, or gives the results of one of the library.
    fn call(&mut self, call: &'a Instruction) -> Step<Option<Vec<Value>>> {
        let (function, Detail::Signature(id)) = (self.function(), call.detail) else {
            unreachable!("a call has a signature")
        };
        let (args, stated) = (function.args(call), &self.module.signatures()[id]);
        let symbol = self.memory.callee(self.read(args[0]).bits)?;
        let form = |index, arg| stated.param_form(index).unwrap_or(Form::Value(function.type_of(arg)));
        let mut arguments: Vec<_> =
            args[1..].iter().enumerate().map(|(at, &arg)| (form(at, arg), self.read(arg))).collect();
        let Some(body) = self.body_of[symbol] else {
            let results =
                self.call_library(symbol, stated, arguments.into_iter().map(|(form, it)| (form.ty().plain(), it)))?;
            self.pass_safepoint(call.op);
            return Ok(Some(results));
        };
        if !agrees(&self.module.signatures()[self.bodies[body].function.signature], stated) {
            return undefined(format!("this call's signature is not that of {}", self.name(symbol)));
        }
        if call.op != Op::TailCall {
            self.push_frame()?;
            // The callee gets its arguments before any collection.
            let before = Some(self.safepoints);
            self.pass_safepoint(call.op);
            let current = arguments.iter_mut().map(|it| &mut it.1).filter(|it| it.derived_at == before);
            current.for_each(|it| it.derived_at = Some(self.safepoints));
        }
        self.enter(body, arguments, call.op == Op::TailCall).map(|()| None)
    }

    pub(super) fn pass_safepoint(&mut self, op: Op) {
        self.safepoints += u64::from(op.can_collect() && self.bodies[self.frame.body].managed);
    }

    fn push_frame(&mut self) -> Step {
        if self.callers.len() + 1 >= self.limits.depth {
            return Err(Fault(Cause::Limit, format!("the limit of {} nested calls is reached", self.limits.depth)));
        }
        self.callers.push(self.frame);
        Ok(())
    }

    /// If it `replaces` the current frame, that goes once the arguments have been copied.
    pub(super) fn enter(&mut self, body: usize, mut arguments: Vec<(Form, Value)>, replaces: bool) -> Step {
        let (function, mut copies) = (self.bodies[body].function, Vec::new());
        for (form, value) in &mut arguments {
            *value = self.passed(*form, *value, &mut copies)?;
        }
        if self.module.signatures()[function.signature].variadic {
            copies.push(self.further_arguments(&arguments[function.param_count..])?);
        }
        if replaces {
            self.release_frames(self.frame);
        }
        let (base, locals) = (self.registers.len(), self.locals.len());
        self.frame = Frame { body, block: Block::ENTRY, at: 0, base, locals };
        self.locals.extend(copies);
        self.memory.charge(REGISTER_BYTES * function.reg_types.len() as u64)?;
        self.registers.resize(base + function.reg_types.len(), Value::default());
        function.params().zip(arguments).try_for_each(|(param, (_, value))| self.write(param, value))
    }

    /// Frees what belongs to a frame and to those within it.
    pub(super) fn release_frames(&mut self, outermost: Frame) {
        self.memory.refund(REGISTER_BYTES * (self.registers.len() - outermost.base) as u64);
        self.registers.truncate(outermost.base);
        self.release_locals(outermost.locals, |_| true);
    }

    /// Goes on after a call.
    fn resume(&mut self, results: &[Value]) -> Step {
        let function = self.function();
        let call = &function.body[self.frame.at];
        if call.op == Op::Checkbound {
            return undefined("the runtime's `bound_error` returned");
        }
        function.results(call).iter().zip(results).try_for_each(|(&reg, &value)| self.write(reg, value))?;
        self.frame.at += 1;
        Ok(())
    }

    /// Calls the runtime's `bound_error`, if the module itself defines it.
    fn bound_error(&mut self) -> Step {
        let handler = self.module.runtime().symbol(RuntimeSymbol::BoundError).and_then(|symbol| self.body_of[symbol]);
        match handler.filter(|&it| self.bodies[self.frame.body].managed && self.bodies[it].function.param_count == 0) {
            Some(body) => self.push_frame().and_then(|()| self.enter(body, Vec::new(), false)),
            None => {
                let function = self.function();
                let [length, index] = [0, 1].map(|it| self.read(function.args(&function.body[self.frame.at])[it]).bits);
                Err(Fault(Cause::Trap, format!("the index {index} is not below the bound {length}")))
            }
        }
    }

    fn raise(&mut self, exception: Value) -> Step {
        let bits = self.require_fresh(exception)?;
        let handler_of = |frame: &Frame| {
            let flow = &self.bodies[frame.body].graph.flow;
            Some(flow.blocks[frame.block].region).filter(|&it| it != Region::OUTSIDE).map(|it| flow.regions[it].handler)
        };
        let frames = self.callers.iter().enumerate().chain([(self.callers.len(), &self.frame)]);
        let Some((depth, frame, handler)) = frames.rev().find_map(|(depth, it)| Some((depth, *it, handler_of(it)?)))
        else {
            return Err(Fault(Cause::Uncaught(bits), "no `try` catches this exception".into()));
        };
        if depth < self.callers.len() {
            self.release_frames(self.callers.get(depth + 1).copied().unwrap_or(self.frame));
        }
        self.callers.truncate(depth);
        self.frame = frame;
        let function = self.function();
        self.go_to(handler);
        self.safepoints += 1;
        self.write(function.results(&function.body[self.frame.at])[0], self.fresh(bits))?;
        self.frame.at += 1;
        Ok(())
    }
}

/// A call may state other word types than its callee does, and may drop the results.
pub(super) fn agrees(own: &Signature, stated: &Signature) -> bool {
    let plain = |form| if let Form::Value(ty) = form { Form::Value(ty.plain()) } else { form };
    let drops_results = stated.results.is_empty() && own.has_only_values();
    (own.convention, own.variadic) == (stated.convention, stated.variadic)
        && own.param_forms().map(plain).eq(stated.param_forms().take(stated.fixed_count()).map(plain))
        && (drops_results || own.result_forms().map(plain).eq(stated.result_forms().map(plain)))
}
