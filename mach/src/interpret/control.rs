//! Goes from block to block and from function to function.

use super::operations::binary;
use super::{Cause, Fault, Frame, Interpreter, Step, Value, undefined, unsupported};
use crate::flow::{Block, Ending, Region};
use crate::{Arg, Convention, Detail, Form, Instruction, Op, Runtime, RuntimeSymbol, Signature, Type};

const REGISTER_BYTES: u64 = 8;
/// How many calls past the limit are left for the runtime to report a stack overflow in.
const SPARE_DEPTH: usize = 16;

/// The results, if the current function returns.
type Returned = Option<Vec<Value>>;

impl<'a> Interpreter<'a> {
    /// Runs until the outermost function returns.
    pub(super) fn execute(&mut self) -> Step<Vec<Value>> {
        loop {
            self.spend(1)?;
            let info = self.bodies[self.frame.body].graph.flow.blocks[self.frame.block];
            let mut returned = match self.frame.at < info.code.end as usize {
                true => self.straight_line(&self.function().body[self.frame.at])?,
                false => self.end_block(info.ending)?,
            };
            while let Some(mut results) = returned {
                let (signature, mut copies) = (&self.module.signatures()[self.function().signature], Vec::new());
                for (form, value) in signature.result_forms().zip(&mut results) {
                    *value = self.passed(form, *value, &mut copies)?;
                }
                let Some(caller) = self.callers.pop() else { return Ok(results) };
                self.release_frames(self.frame);
                self.frame = caller;
                copies.iter().for_each(|copy| self.adopt(copy.address));
                if caller.has_entered {
                    let first = signature.results.iter().zip(results).find(|(ty, _)| ty.is_integer());
                    results = vec![first.map_or(Value::UNDEFINED, |(&ty, value)| whole_register(ty, value))];
                }
                returned = self.resume(results)?;
            }
        }
    }

    fn straight_line(&mut self, instruction: &'a Instruction) -> Step<Returned> {
        let args = self.function().args(instruction);
        match instruction.op {
            Op::Call | Op::CallNoalloc => return self.call(instruction),
            Op::Checkbound if !self.holds(Op::Ugt, args)? => return self.bound_error().map(|()| None),
            Op::Checkbound => {}
            Op::AllocDynamic if let Some(body) = self.allocator() => {
                self.count_safepoint();
                return self.call_body(body, vec![(Form::Value(Type::I64), self.read(args[0]))]).map(|()| None);
            }
            Op::Alloc | Op::AllocJoined | Op::AllocDynamic => {
                if let Some(exception) = self.allocate(instruction)? {
                    return self.raise(exception);
                }
            }
            _ => self.operation(instruction)?,
        }
        self.frame.at += 1;
        Ok(None)
    }

    fn holds(&self, test: Op, args: &[Arg]) -> Step<bool> {
        let (x, y) = (self.read(args[0]), args.get(1).map_or(0.into(), |&arg| self.read(arg)));
        Ok(binary(test, self.function().type_of(args[0]).plain(), x, y).defined("this test")? == 1)
    }

    /// A function of the runtime description, if the module itself defines it with so many parameters.
    fn runtime_part(&self, key: RuntimeSymbol, param_count: usize) -> Option<usize> {
        let body = self.body_of[self.module.runtime().symbol(key)?]?;
        (self.bodies[body].function.param_count == param_count).then_some(body)
    }

    /// A runtime's own allocator needs its state block.
    fn allocator(&self) -> Option<usize> {
        let body = self.state.and(self.runtime_part(RuntimeSymbol::AllocDynamic, 1))?;
        let signature = &self.module.signatures()[self.bodies[body].function.signature];
        agrees(signature, &Signature::new(&[Type::I64], &[Type::Val]).managed()).then_some(body)
    }

    pub(super) fn go_to(&mut self, block: Block) {
        self.frame.block = block;
        self.frame.at = self.bodies[self.frame.body].graph.flow.blocks[block].code.start as usize;
    }

    fn end_block(&mut self, ending: Ending) -> Step<Returned> {
        let (function, flow) = (self.function(), &self.bodies[self.frame.body].graph.flow);
        let (successors, at) = (flow.successors(self.frame.block), self.frame.at);
        let next = match ending {
            Ending::Jump | Ending::Try(_) | Ending::Unwind => successors[0],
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
                successors[usize::from(!self.holds(test, function.args(&function.body[at]))?)]
            }
            Ending::Indirect => {
                let address = self.read(function.args(&function.body[at])[0]).defined("this address")?;
                let is_there = |landing: &&Block| {
                    let label = &function.body[flow.blocks[**landing].code.start as usize];
                    self.read(function.args(label)[0]).bits == address
                };
                match flow.successors(successors[0]).iter().find(is_there) {
                    Some(&landing) => landing,
                    None => return undefined("this is not the address of a label of this function"),
                }
            }
            Ending::Dispatch => unreachable!("an indirect jump goes straight to its label"),
            Ending::Switch => {
                let index = self.read(function.args(&function.body[at])[0]).defined("this switch")?;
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

    fn leave(&mut self, instruction: &'a Instruction) -> Step<Returned> {
        let args = self.function().args(instruction);
        match instruction.op {
            Op::Return => Ok(Some(args.iter().map(|&arg| self.read(arg)).collect())),
            Op::TailCall => self.call(instruction),
            Op::Raise | Op::Reraise | Op::RaiseNotrace => {
                self.raise(self.require_fresh(self.read(args[0]))?.defined("this exception")?)
            }
            Op::Resume => self.unwind(self.read(args[0]).defined("this exception")?).map(|()| None),
            Op::Unreachable => undefined("this is `unreachable`, and has been reached"),
            Op::Trap => Err(Fault(Cause::Trap, "the program trapped".into())),
            op => unsupported(format!("the interpreter does not know `{op}`")),
        }
    }

    fn call(&mut self, call: &'a Instruction) -> Step<Returned> {
        let (function, Detail::Signature(id)) = (self.function(), call.detail) else {
            unreachable!("a call has a signature")
        };
        let (args, stated) = (function.args(call), &self.module.signatures()[id]);
        let symbol = self.memory.callee(self.read(args[0]).defined("the callee")?)?;
        if !self.extended.is_empty() {
            return undefined("this call comes between an `f80.push` and its `f80.pop`");
        }
        let form = |index, arg| stated.param_form(index).unwrap_or(Form::Value(function.type_of(arg)));
        let mut arguments: Vec<_> =
            args[1..].iter().enumerate().map(|(at, &arg)| (form(at, arg), self.read(arg))).collect();
        let Some(body) = self.body_of[symbol] else {
            if self.module.runtime().stubs().any(|stub| stub == (RuntimeSymbol::Entry, symbol)) {
                return self.enter_managed(stated, &arguments).map(|()| None);
            }
            let results = self.call_library(symbol, stated, call.op, &arguments)?;
            return results.map_or(Ok(None), |results| self.resume(results));
        };
        if !agrees(&self.module.signatures()[self.bodies[body].function.signature], stated) {
            return undefined(format!("this call's signature is not that of {}", self.name(symbol)));
        }
        if call.op == Op::TailCall {
            return self.enter(body, arguments, true).map(|()| None);
        }
        // The callee gets its arguments before any collection.
        let before = Some(self.safepoints);
        self.pass_safepoint(call.op);
        let current = arguments.iter_mut().map(|it| &mut it.1).filter(|it| it.derived_at == before);
        current.for_each(|it| it.derived_at = Some(self.safepoints));
        self.call_body(body, arguments).map(|()| None)
    }

    /// Does what the generated `entry` does: calls a managed function with a state block and four integers.
    fn enter_managed(&mut self, stated: &Signature, given: &[(Form, Value)]) -> Step {
        if !agrees(&Runtime::entry_signature(), stated) {
            return undefined("this call's signature is not that of the runtime's `entry`");
        }
        let state = given[0].1.defined("the state block")?;
        if self.has_builtin_runtime && self.state != Some(state) {
            return undefined("the state block must be the one that `machlift_state` gives");
        }
        let symbol = self.memory.callee(given[1].1.defined("the callee")?)?;
        let Some(body) = self.body_of[symbol].filter(|&it| self.bodies[it].managed) else {
            return undefined(format!("{} is not a managed function of this module", self.name(symbol)));
        };
        let mut integers = given[2..].iter().map(|it| it.1);
        let argument = |form: Form| {
            let value = if form.ty().is_integer() { integers.next() } else { None };
            (form, value.unwrap_or(Value::UNDEFINED).map(|bits| form.ty().normalise(bits)))
        };
        let signature = &self.module.signatures()[self.bodies[body].function.signature];
        let arguments = signature.param_forms().map(argument).collect();
        self.require_collectable()?;
        (self.state, self.frame.has_entered) = (Some(state), true);
        self.call_body(body, arguments)
    }

    pub(super) fn pass_safepoint(&mut self, op: Op) {
        if op.can_collect() && self.bodies[self.frame.body].managed {
            self.count_safepoint();
        }
    }

    /// To a runtime whose stack cannot grow, the limit of nested calls is a stack overflow.
    fn call_body(&mut self, mut body: usize, mut arguments: Vec<(Form, Value)>) -> Step {
        let depth = self.callers.len() + 1;
        if depth >= self.limits.depth {
            let overflow = self.state.and(self.runtime_part(RuntimeSymbol::GrowStack, 0));
            let Some(overflow) =
                overflow.filter(|_| depth - self.limits.depth < SPARE_DEPTH && !self.module.stacks_may_move())
            else {
                return Err(Fault(Cause::Limit, format!("the limit of {} nested calls is reached", self.limits.depth)));
            };
            let mut innermost = self.callers.iter().rev().take(SPARE_DEPTH).chain([&self.frame]);
            if self.bodies[body].managed && !innermost.any(|it| it.body == overflow) {
                (body, arguments) = (overflow, Vec::new());
            }
        }
        self.callers.push(self.frame);
        self.enter(body, arguments, false)
    }

    /// If it `replaces` the current frame, that goes once the arguments have been copied.
    pub(super) fn enter(&mut self, body: usize, mut arguments: Vec<(Form, Value)>, replaces: bool) -> Step {
        let (function, mut copies) = (self.bodies[body].function, Vec::new());
        // A destination comes last, since the others may be read from it.
        for (form, value) in arguments.iter_mut().rev() {
            *value = self.passed(*form, *value, &mut copies)?;
        }
        if self.module.signatures()[function.signature].variadic {
            copies.push(self.further_arguments(&arguments[function.param_count..])?);
        }
        if replaces {
            self.release_frames(self.frame);
        }
        let (base, locals) = (self.registers.len(), self.locals.len());
        self.frame = Frame { body, block: Block::ENTRY, at: 0, base, locals, has_entered: false };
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
    fn resume(&mut self, results: Vec<Value>) -> Step<Returned> {
        let function = self.function();
        let call = &function.body[self.frame.at];
        self.frame.has_entered = false;
        match (call.op, call.detail) {
            (Op::TailCall, _) => return Ok(Some(results)),
            (Op::Checkbound, _) => return Err(Fault(Cause::Trap, "the runtime's `bound_error` returned".into())),
            (Op::Call, Detail::Signature(id))
                if self.bodies[self.frame.body].managed && self.module.signatures()[id].convention == Convention::C =>
            {
                if let Some(exception) = self.take_exception()? {
                    return self.raise(exception);
                }
            }
            _ => {}
        }
        function.results(call).iter().zip(results).try_for_each(|(&reg, value)| self.write(reg, value))?;
        self.frame.at += 1;
        Ok(None)
    }

    /// Calls the runtime's `bound_error`, if the module itself defines it.
    fn bound_error(&mut self) -> Step {
        match self.runtime_part(RuntimeSymbol::BoundError, 0).filter(|_| self.bodies[self.frame.body].managed) {
            Some(body) => self.call_body(body, Vec::new()),
            None => {
                let function = self.function();
                let [length, index] = [0, 1].map(|it| self.read(function.args(&function.body[self.frame.at])[it]).bits);
                Err(Fault(Cause::Trap, format!("the index {index} is not below the bound {length}")))
            }
        }
    }

    /// Goes to the innermost handler, or back to C if that is nearer.
    fn raise(&mut self, exception: i64) -> Step<Returned> {
        let region_of = |frame: &Frame| self.bodies[frame.body].graph.flow.blocks[frame.block].region;
        let frames = self.callers.iter().enumerate().chain([(self.callers.len(), &self.frame)]);
        let Some((depth, &frame)) = frames.rev().find(|(_, it)| it.has_entered || region_of(it) != Region::OUTSIDE)
        else {
            return Err(Fault(Cause::Uncaught(exception), "no `try` catches this exception".into()));
        };
        let region = region_of(&frame);
        if depth < self.callers.len() {
            self.release_frames(self.callers.get(depth + 1).copied().unwrap_or(self.frame));
        }
        self.callers.truncate(depth);
        self.frame = frame;
        if frame.has_entered {
            self.leave_exception(exception)?;
            return self.resume(vec![0.into()]);
        }
        let function = self.function();
        self.go_to(self.bodies[frame.body].graph.flow.regions[region].handler);
        self.count_safepoint();
        self.write(function.results(&function.body[self.frame.at])[0], self.fresh(exception))?;
        self.frame.at += 1;
        Ok(None)
    }
}

/// The upper half of a register that holds an `i32` is undefined.
fn whole_register(ty: Type, value: Value) -> Value {
    Value { undefined: value.undefined | (-1i64).unbounded_shl(ty.bits()), ..value }
}

/// A call may state other word types than its callee does, and may drop the results.
pub(super) fn agrees(own: &Signature, stated: &Signature) -> bool {
    let plain = |form| if let Form::Value(ty) = form { Form::Value(ty.plain()) } else { form };
    let drops_results = stated.results.is_empty() && own.has_only_values();
    (own.convention, own.variadic) == (stated.convention, stated.variadic)
        && own.param_forms().map(plain).eq(stated.param_forms().take(stated.fixed_count()).map(plain))
        && (drops_results || own.result_forms().map(plain).eq(stated.result_forms().map(plain)))
}
