//! Applies a target's calling conventions to the signatures of a module, and refuses what the target cannot do.

use mach::limits::MAX_FRAME_BYTES;
use mach::{
    Arg, Chunk, Convention, Detail, Error, ErrorKind, Form, Implicit, Linkage, Op, Representation, RuntimeNumber,
    RuntimeSymbol, Signature, Struct, StructId, Symbol, SymbolText, Type,
};

use crate::input::Input;
use crate::machine::{Aggregate, Class, ConventionRegisters, PReg, Part, Passing, Placed, Places, STACK_ALIGN};

/// With the largest frame below them, a function's parameters stay within reach of a signed 32-bit offset.
const MAX_INCOMING_BYTES: u32 = (1 << 31) - MAX_FRAME_BYTES;

impl<'a> Input<'a> {
    pub fn signature(&self) -> &'a Signature {
        &self.module.signatures()[self.function.signature]
    }

    pub fn registers(&self, convention: Convention) -> &'static ConventionRegisters {
        if convention == Convention::Managed { &self.target.managed.registers } else { &self.target.platform.registers }
    }

    pub fn argument_places(&self, convention: Convention) -> Places {
        let number = |key| self.module.runtime().number(key).filter(|_| convention == Convention::Managed);
        let extra = number(RuntimeNumber::ExtraArguments).zip(number(RuntimeNumber::ExtraArgumentCount));
        let state = extra.map_or(0..0, |(offset, count)| offset..offset + 8 * count);
        Places { registers: self.registers(convention).arguments, state, stack: 0 }
    }

    /// The places for a signature's arguments, of which the address for its result may take the first.
    pub fn places_for(&self, signature: &Signature) -> Places {
        let mut places = self.argument_places(signature.convention);
        let takes_first = places.registers[Class::Int as usize][0] == self.target.platform.c_rules.result_address;
        if takes_first && matches!(self.struct_result(signature), Some((_, None))) {
            places.register(Class::Int);
        }
        places
    }

    /// If a signature's result or destination is a struct: that, and its parts unless it comes back in memory.
    pub fn struct_result(&self, signature: &Signature) -> Option<(Aggregate<'a>, Option<Vec<Part>>)> {
        let result = signature.result_forms().next().filter(|form| matches!(form, Form::Struct(_)));
        let form = result.or_else(|| signature.destination().map(Form::Struct))?;
        let parts = match self.place(&mut self.result_places(Convention::C), Convention::C, form, false) {
            Placed::Parts(parts) if parts.iter().all(|part| matches!(part.passing, Passing::Register(_))) => {
                Some(parts)
            }
            _ => None,
        };
        Some((self.aggregate(form), parts))
    }

    /// The alignment that a call needs of the stack pointer, if an argument needs more than it always has.
    pub fn extra_alignment(&self, callee: &Signature) -> Option<u32> {
        let structs = callee.param_forms().enumerate().filter(|(_, form)| matches!(form, Form::Struct(_)));
        let aligns = structs.filter(|&(_, form)| self.aggregate(form).align > STACK_ALIGN).map(|(index, form)| {
            // After one word, and with no register left, its place shows its alignment.
            let mut places = Places { registers: [&[]; 2], stack: 8, state: 0..0 };
            self.place(&mut places, Convention::C, form, index >= callee.fixed_count()).stack_offset().unwrap_or(0)
        });
        aligns.max().filter(|&align| align > STACK_ALIGN)
    }

    pub fn result_places(&self, convention: Convention) -> Places {
        Places { registers: self.registers(convention).results, state: 0..0, stack: 0 }
    }

    pub fn aggregate(&self, form: Form) -> Aggregate<'a> {
        match form {
            Form::Half { .. } | Form::Struct(StructId::I128) => Aggregate {
                size: 16,
                align: 16,
                member_align: 16,
                has_padding: false,
                scalars: &[(0, Chunk::I64), (8, Chunk::I64)],
            },
            Form::Struct(id) => {
                let &Struct { size, align, member_align, ref scalars, has_padding, .. } = &self.module.structs()[id];
                Aggregate { size, align, member_align, scalars, has_padding }
            }
            _ => Aggregate {
                size: self.target.platform.c_rules.va_list_bytes,
                align: 8,
                member_align: 8,
                has_padding: false,
                scalars: &[(0, Chunk::I64)],
            },
        }
    }

    #[inline]
    pub fn place(&self, places: &mut Places, convention: Convention, form: Form, is_variadic: bool) -> Placed {
        let rules = &self.target.platform.c_rules;
        match form {
            Form::Value(ty) if convention == Convention::Managed => Placed::Value(places.word(ty)),
            Form::Value(ty) => Placed::Value((rules.scalar)(places, ty, ty.bits() / 8, is_variadic)),
            Form::Narrow(chunk) => Placed::Value((rules.scalar)(places, Type::I32, chunk.bytes(), is_variadic)),
            // An `i128` travels as a struct of its halves would. The places are taken when the second half comes.
            Form::Half { is_high } => {
                let places = if is_high { places } else { &mut places.clone() };
                let Placed::Parts(parts) = (rules.aggregate)(places, self.aggregate(form), is_variadic) else {
                    unreachable!("two words travel one by one")
                };
                Placed::Value(parts[usize::from(is_high)].passing)
            }
            // It travels as a result does.
            Form::Destination(_) => Placed::Parts(Vec::new()),
            Form::VaList if rules.va_list_is_array => Placed::Indirect(places.word(Type::I64)),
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
            Form::Struct(_) => (self.target.platform.c_rules.variadic_obstacle)(self.aggregate(form)),
            _ => None,
        };
        obstacle.map_or(Ok(()), |what| Err(format!("{what} cannot be a variadic argument on {}", self.target.name)))
    }

    /// A signature that a call states does not undo its callee's declaration.
    pub fn returns_twice(&self, stated: &Signature, callee: Arg) -> bool {
        let declared = if let Arg::Symbol(symbol) = callee { self.module.symbol_info(symbol).signature } else { None };
        stated.may_return_twice()
            || !self.managed && declared.is_some_and(|id| self.module.signatures()[id].may_return_twice())
    }

    pub fn switches_stacks(&self) -> bool {
        self.managed && self.module.runtime().number(RuntimeNumber::CStack).is_some()
    }

    /// Whether a call of C code goes through one of the runtime's wrappers.
    pub fn is_wrapped(&self, op: Op, callee: Convention, stack_bytes: u32) -> bool {
        self.managed && callee == Convention::C && (op == Op::Call || self.switches_stacks() && stack_bytes > 0)
    }

    /// The C library's function for `fma`, for a target that has no instruction.
    #[deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]
    pub fn fma_function(&self, ty: Type) -> Result<Symbol, String> {
        let symbol = self.implicit(match ty.representation() {
            Representation::F32 => Implicit::Fmaf,
            Representation::F64 => Implicit::Fma,
            Representation::I32 | Representation::I64 | Representation::V128 => return Err("`fma` takes floats".into()),
        });
        let (module, name) = (self.module, self.module.symbol_name(symbol));
        // The linker would take that for the library's, and it may well be the function that asks.
        let is_global =
            |it: Symbol| module.symbol_info(it).linkage != Linkage::Local || module.symbol_info(it).is_hidden;
        match module.find_symbol(name).filter(|&own| module.defines(own) && is_global(own)) {
            Some(_) => Err(format!(
                "for this processor `fma` calls the C library's @{name}, which this module must not export"
            )),
            None => Ok(symbol),
        }
    }

    pub fn implicit(&self, function: Implicit) -> Symbol {
        self.module.implicit_symbol(function).expect("each of the C library's functions has a symbol")
    }

    /// The stack that arguments take, and whether any needs a copy in memory.
    fn measure(&self, signature: &Signature, forms: impl Iterator<Item = (Form, bool)>) -> (u32, bool) {
        let (mut places, convention) = (self.places_for(signature), signature.convention);
        let copies = forms.filter(|&(form, is_variadic)| {
            matches!(self.place(&mut places, convention, form, is_variadic), Placed::Indirect(_) | Placed::OnStack(_))
        });
        let has_copies = copies.count() > 0;
        (places.stack_bytes(), has_copies)
    }

    fn incoming_bytes(&self) -> u32 {
        self.measure(self.signature(), self.signature().param_forms().map(|form| (form, false))).0
    }

    fn check_results(&self, signature: &Signature) -> Result<(), String> {
        let [ints, floats] = self.registers(signature.convention).results.map(<[PReg]>::len);
        let float_count = signature.results.iter().filter(|&&ty| Class::of(ty) == Class::Float).count();
        if float_count <= floats && signature.results.len() - float_count <= ints {
            return Ok(());
        }
        Err(format!("on {} a function has at most {ints} integer and {floats} float results", self.target.name))
    }

    fn check_call(&self, op: Op, callee: &'a Signature, (needed, has_copies): (u32, bool)) -> Result<(), String> {
        self.check_results(callee)?;
        let no_jump = |why: String| Err(format!("this cannot be a jump on {}: {why}", self.target.name));
        if op == Op::TailCall && has_copies {
            return no_jump("it passes a copy that needs this function's frame".into());
        }
        if (self.managed || op == Op::TailCall) && self.extra_alignment(callee).is_some() {
            return Err(format!(
                "on {} only a `call` in C code can pass a struct that is aligned to more than 16 bytes",
                self.target.name
            ));
        }
        if op == Op::TailCall && needed > 0 {
            let own = self.incoming_bytes();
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
    let in_function = |message| Error::in_function(module, function, message).with_kind(ErrorKind::Unsupported);
    input.check_results(input.signature()).map_err(in_function)?;
    if !input.signature().has_only_values() && input.incoming_bytes() > MAX_INCOMING_BYTES {
        let message = format!("its parameters take more than 1,792 MiB of stack on {}", input.target.name);
        return Err(in_function(message).with_kind(ErrorKind::Limit));
    }
    if input.options.protects_branches && !input.target.platform.can_protect_branches {
        return Err(in_function(format!("there is no branch protection on {}", input.target.name)));
    }
    let lacks_handler =
        input.target.managed.handler_register.is_none() && module.runtime().number(RuntimeNumber::Handler).is_none();
    let is_plain = |op: Op| op.is_pure() && !op.is_extended() && op != Op::Fma && !switches_stacks;
    for instruction in function.body.iter().filter(|it| !is_plain(it.op)) {
        let args = function.args(instruction);
        let located =
            |message| Error::in_instruction(module, function, instruction, message).with_kind(ErrorKind::Unsupported);
        match instruction.detail {
            Detail::Signature(id) => {
                let callee = &module.signatures()[id];
                let stack @ (needed, _) = input.measure(callee, input.argument_forms(callee, &args[1..]));
                if instruction.op != Op::TailCall && needed > MAX_FRAME_BYTES {
                    let message =
                        format!("this call's arguments take more than 256 MiB of stack on {}", input.target.name);
                    return Err(located(message).with_kind(ErrorKind::Limit));
                }
                input.check_call(instruction.op, callee, stack).map_err(located)?;
                let mut further = input.argument_forms(callee, &args[1..]).skip(callee.fixed_count());
                further.try_for_each(|(form, _)| input.check_variadic(form)).map_err(located)?;
            }
            Detail::Struct(id) => input.check_variadic(Form::Struct(id)).map_err(located)?,
            _ if instruction.op.is_extended() && !input.target.isa.has_extended_floats => {
                return Err(located(format!("{} has no 80-bit floats", input.target.name)));
            }
            _ if instruction.op == Op::Fma && !input.target.isa.fuses_multiply_add => {
                input.fma_function(function.type_of(args[0])).map_err(located)?;
            }
            _ if lacks_handler && matches!(instruction.op, Op::Try | Op::Raise | Op::Reraise | Op::RaiseNotrace) => {
                return Err(located(format!(
                    "on {} this needs `handler` in the runtime description",
                    input.target.name
                )));
            }
            _ => {}
        }
        if switches_stacks {
            input.check_thread_locals(args).map_err(located)?;
        }
    }
    Ok(())
}
