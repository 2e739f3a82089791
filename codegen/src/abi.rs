//! Where arguments and results travel, and what a target cannot do.

use mach::{
    Arg, Chunk, Convention, Detail, Error, Form, Op, RuntimeNumber, RuntimeSymbol, Signature, SymbolText, Type,
};

use crate::pipeline::Input;
use crate::registers::{Class, PReg};
use crate::target::ConventionRegisters;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Register(PReg),
    /// An offset into the runtime's state block.
    State(u32),
    /// An offset from the stack pointer at the call, and the bytes that may be written there.
    Stack(u32, u8),
}

/// The places that one call's arguments, or its results, have yet to take.
pub struct Places {
    /// By class.
    pub registers: [&'static [PReg]; 2],
    pub stack: u32,
    state: std::ops::Range<u32>,
}

impl Places {
    /// Takes stack, and returns its offset.
    pub fn push(&mut self, bytes: u32, align: u32) -> u32 {
        self.stack = self.stack.next_multiple_of(align) + bytes;
        self.stack - bytes
    }

    pub fn register(&mut self, class: Class) -> Option<Passing> {
        self.registers[class as usize].split_off_first().map(|&reg| Passing::Register(reg))
    }

    /// A register, or else a whole word of memory.
    pub fn word(&mut self, ty: Type) -> Passing {
        self.register(Class::of(ty)).unwrap_or_else(|| match self.state.is_empty() {
            true => Passing::Stack(self.push(8, 8), 8),
            false => {
                self.state.start += 8;
                Passing::State(self.state.start - 8)
            }
        })
    }

    /// The stack that the places so far take, in whole units of its alignment.
    pub fn stack_bytes(&self) -> u32 {
        self.stack.next_multiple_of(16)
    }
}

#[derive(Clone, Copy)]
pub struct Aggregate<'a> {
    pub size: u32,
    pub align: u32,
    pub scalars: &'a [(u32, Chunk)],
}

/// Some bytes of an aggregate, which travel as one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub offset: u32,
    pub bytes: u32,
    pub ty: Type,
    pub passing: Passing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placed {
    /// The argument's own register.
    Value(Passing),
    Parts(Vec<Part>),
    /// The address of a copy.
    Indirect(Passing),
}

/// Where a variadic function keeps the argument registers of one class, as its `va_list` records it.
#[derive(Clone, Copy)]
pub struct SaveArea {
    /// The offset in the list of the address of the area's end.
    pub end: i32,
    /// The offset in the list of an `i32`: from that end to the next argument, if it is negative.
    pub next: i32,
    pub stride: u32,
}

/// How a platform's C code passes what is not simply a word.
pub struct CRules {
    /// From a type, its bytes in C, and whether it comes after `...`.
    pub scalar: fn(&mut Places, Type, u32, bool) -> Passing,
    pub aggregate: fn(&mut Places, Aggregate, bool) -> Placed,
    /// Why an aggregate cannot come after `...`, if it cannot.
    pub variadic_obstacle: fn(Aggregate) -> Option<&'static str>,
    /// Holds the address for a result that is returned in memory.
    pub result_address: PReg,
    /// A `va_list` starts with the address of the next argument on the stack.
    pub va_list_bytes: u32,
    /// By class, unless all variadic arguments are on the stack.
    pub save_areas: Option<[SaveArea; 2]>,
}

impl<'a> Input<'a> {
    pub fn signature(&self) -> &'a Signature {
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

    pub fn aggregate(&self, form: Form) -> Aggregate<'a> {
        match form {
            Form::Struct(id) => {
                let layout = &self.module.structs()[id];
                Aggregate { size: layout.size, align: layout.align, scalars: &layout.scalars }
            }
            _ => Aggregate { size: self.target.c_rules.va_list_bytes, align: 8, scalars: &[(0, Chunk::I64)] },
        }
    }

    #[inline]
    pub fn place(&self, places: &mut Places, convention: Convention, form: Form, is_variadic: bool) -> Placed {
        let rules = &self.target.c_rules;
        match form {
            Form::Value(ty) if convention == Convention::Managed => Placed::Value(places.word(ty)),
            Form::Value(ty) => Placed::Value((rules.scalar)(places, ty, ty.bits() / 8, is_variadic)),
            Form::Narrow(chunk) => Placed::Value((rules.scalar)(places, Type::I32, chunk.bytes(), is_variadic)),
            _ => (rules.aggregate)(places, self.aggregate(form), is_variadic),
        }
    }

    /// The form of each argument of a call, and whether it comes after `...`.
    pub fn argument_forms(
        &self,
        callee: &'a Signature,
        arguments: &'a [Arg],
    ) -> impl Iterator<Item = (Form, bool)> + use<'a> {
        let function = self.function;
        let form = move |(index, &arg)| callee.param_form(index).unwrap_or_else(|| Form::Value(function.type_of(arg)));
        arguments.iter().enumerate().map(move |it| (form(it), it.0 >= callee.fixed_count()))
    }

    fn check_variadic(&self, form: Form) -> Result<(), String> {
        let obstacle = match form {
            Form::Struct(_) => (self.target.c_rules.variadic_obstacle)(self.aggregate(form)),
            _ => None,
        };
        obstacle.map_or(Ok(()), |what| Err(format!("{what} cannot be a variadic argument on {}", self.target.name)))
    }

    pub fn switches_stacks(&self) -> bool {
        self.managed && self.module.runtime().number(RuntimeNumber::CStack).is_some()
    }

    /// Whether a call of C code goes through one of the runtime's wrappers.
    pub fn is_wrapped(&self, op: Op, callee: Convention, stack_bytes: u32) -> bool {
        self.managed && callee == Convention::C && (op == Op::Call || self.switches_stacks() && stack_bytes > 0)
    }

    /// The stack that arguments take, and whether any is the address of a copy.
    fn measure(&self, convention: Convention, forms: impl Iterator<Item = (Form, bool)>) -> (u32, bool) {
        let mut places = self.argument_places(convention);
        let copies = forms.filter(|&(form, is_variadic)| {
            matches!(self.place(&mut places, convention, form, is_variadic), Placed::Indirect(_))
        });
        let has_copies = copies.count() > 0;
        (places.stack_bytes(), has_copies)
    }

    fn check_results(&self, signature: &Signature) -> Result<(), String> {
        let [ints, floats] = self.registers(signature.convention).results.map(<[PReg]>::len);
        let float_count = signature.results.iter().filter(|ty| ty.is_float()).count();
        if float_count <= floats && signature.results.len() - float_count <= ints {
            return Ok(());
        }
        Err(format!("on {} a function has at most {ints} integer and {floats} float results", self.target.name))
    }

    fn check_call(&self, op: Op, callee: &'a Signature, arguments: &'a [Arg]) -> Result<(), String> {
        self.check_results(callee)?;
        let (needed, has_copies) = self.measure(callee.convention, self.argument_forms(callee, arguments));
        let no_jump = |why: String| Err(format!("this cannot be a jump on {}: {why}", self.target.name));
        if op == Op::TailCall && has_copies {
            return no_jump("it passes the address of a copy in this function's frame".into());
        }
        if op == Op::TailCall && needed > 0 {
            let (own, _) = self.measure(callee.convention, self.signature().param_forms().map(|form| (form, false)));
            if needed > own {
                return no_jump(format!("its arguments take {needed} bytes of stack, and this function's take {own}"));
            }
        }
        let wrapper = RuntimeSymbol::CCallStackArguments;
        if needed > 0
            && self.is_wrapped(op, callee.convention, needed)
            && self.module.runtime().symbol(wrapper).is_none()
        {
            return Err(format!(
                "this call has arguments on the stack, and needs `{wrapper}` in the runtime description"
            ));
        }
        Ok(())
    }

    /// Finding a thread's data may run C code of any depth.
    fn check_thread_locals(&self, args: &[Arg]) -> Result<(), String> {
        let symbols = args.iter().filter_map(|arg| if let Arg::Symbol(symbol) = arg { Some(*symbol) } else { None });
        match symbols.into_iter().find(|&symbol| self.module.symbol_info(symbol).is_thread_local) {
            Some(symbol) => Err(format!(
                "{} is thread-local, which code on a stack of the runtime's cannot reach",
                SymbolText(self.module, symbol)
            )),
            None => Ok(()),
        }
    }
}

/// Checks what the verifier cannot, since it depends on the target.
pub fn check(input: Input) -> Result<(), Error> {
    let (Input { module, function, .. }, switches_stacks) = (input, input.switches_stacks());
    let in_function = |message| Error::in_function(module, function, message);
    input.check_results(input.signature()).map_err(in_function)?;
    if input.options.protects_branches && !input.target.can_protect_branches {
        return Err(in_function(format!("there is no branch protection on {}", input.target.name)));
    }
    for instruction in &function.body {
        let (args, located) =
            (function.args(instruction), |message| Error::in_instruction(module, function, instruction, message));
        match instruction.detail {
            Detail::Signature(id) => {
                let callee = &module.signatures()[id];
                input.check_call(instruction.op, callee, &args[1..]).map_err(located)?;
                let mut further = input.argument_forms(callee, &args[1..]).skip(callee.fixed_count());
                further.try_for_each(|(form, _)| input.check_variadic(form)).map_err(located)?;
            }
            Detail::Struct(id) => input.check_variadic(Form::Struct(id)).map_err(located)?,
            _ => {}
        }
        if switches_stacks {
            input.check_thread_locals(args).map_err(located)?;
        }
    }
    Ok(())
}
