//! Where arguments and results travel, and which calls a target cannot make.

use mach::{Arg, Convention, Detail, Error, Op, RuntimeNumber, RuntimeSymbol, Signature, Type};

use crate::pipeline::Input;
use crate::registers::{Class, PReg};
use crate::target::ConventionRegisters;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Register(PReg),
    /// An offset into the runtime's state block.
    State(u32),
    /// An offset from the stack pointer at the call.
    Stack(u32),
}

/// Hands out the places for one call's arguments, or for its results.
pub struct Places {
    registers: [&'static [PReg]; 2],
    state: std::ops::Range<u32>,
    stack: u32,
}

impl Places {
    pub fn next(&mut self, ty: Type) -> Passing {
        if let Some(&reg) = self.registers[Class::of(ty) as usize].split_off_first() {
            Passing::Register(reg)
        } else if !self.state.is_empty() {
            self.state.start += 8;
            Passing::State(self.state.start - 8)
        } else {
            self.stack += 8;
            Passing::Stack(self.stack - 8)
        }
    }

    /// The stack that the places so far take, in whole units of its alignment.
    pub fn stack_bytes(&self) -> u32 {
        self.stack.next_multiple_of(16)
    }

    fn stack_bytes_for(mut self, types: impl Iterator<Item = Type>) -> u32 {
        types.for_each(|ty| _ = self.next(ty));
        self.stack_bytes()
    }
}

impl Input<'_> {
    pub fn signature(&self) -> &Signature {
        &self.module.signatures()[self.function.signature]
    }

    pub fn registers(&self, convention: Convention) -> &'static ConventionRegisters {
        if convention == Convention::Managed { &self.target.managed } else { &self.target.c }
    }

    pub fn argument_places(&self, convention: Convention) -> Places {
        let number = |key| self.module.runtime().number(key).filter(|_| convention == Convention::Managed);
        let extra = number(RuntimeNumber::ExtraArguments).zip(number(RuntimeNumber::ExtraArgumentCount));
        let state = extra.map_or(0..0, |(offset, count)| offset..offset + 8 * count);
        Places { registers: self.registers(convention).arguments, state, stack: 0 }
    }

    pub fn result_places(&self, convention: Convention) -> Places {
        Places { registers: self.registers(convention).results, state: 0..0, stack: 0 }
    }

    /// Whether a call of C code goes through one of the runtime's wrappers.
    pub fn is_wrapped(&self, op: Op, callee: Convention, stack_bytes: u32) -> bool {
        let switches = self.module.runtime().number(RuntimeNumber::CStack).is_some();
        self.managed && callee == Convention::C && (op == Op::Call || switches && stack_bytes > 0)
    }

    fn check_results(&self, signature: &Signature) -> Result<(), String> {
        if self.result_places(signature.convention).stack_bytes_for(signature.results.iter().copied()) == 0 {
            return Ok(());
        }
        let [ints, floats] = self.registers(signature.convention).results.map(<[PReg]>::len);
        Err(format!("on {} a function has at most {ints} integer and {floats} float results", self.target.name))
    }

    fn check_call(&self, op: Op, callee: &Signature, arguments: &[Arg]) -> Result<(), String> {
        self.check_results(callee)?;
        let types = arguments.iter().map(|&arg| self.function.type_of(arg));
        let needed = self.argument_places(callee.convention).stack_bytes_for(types);
        if needed == 0 {
            return Ok(());
        }
        let own = self.argument_places(callee.convention).stack_bytes_for(self.signature().params.iter().copied());
        if op == Op::TailCall && needed > own {
            return Err(format!(
                "this cannot be a jump on {}: its arguments take {needed} bytes of stack, and this function's take {own}",
                self.target.name
            ));
        }
        let wrapper = RuntimeSymbol::CCallStackArguments;
        if self.is_wrapped(op, callee.convention, needed) && self.module.runtime().symbol(wrapper).is_none() {
            return Err(format!(
                "this call has arguments on the stack, and needs `{wrapper}` in the runtime description"
            ));
        }
        Ok(())
    }
}

/// Checks what the verifier cannot, since it depends on the target's registers.
pub fn check(input: Input) -> Result<(), Error> {
    let Input { module, function, .. } = input;
    input.check_results(input.signature()).map_err(|message| Error::in_function(module, function, message))?;
    for instruction in &function.body {
        if let Detail::Signature(id) = instruction.detail {
            let checked = input.check_call(instruction.op, &module.signatures()[id], &function.args(instruction)[1..]);
            checked.map_err(|message| Error::in_instruction(module, function, instruction, message))?;
        }
    }
    Ok(())
}
