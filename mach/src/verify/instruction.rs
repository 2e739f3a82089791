//! Checks each instruction by itself: its shape, its types, and what it needs of the runtime.

use super::shapes::Accepted;
use crate::typing::shared_type;
use crate::{
    Arg, Binding, DebugTypeId, Detail, Error, ErrorKind, Function, FunctionOption, Group, Instruction, Label,
    LocationId, Module, Op, Reg, RuntimeNumber, RuntimeSymbol, Syntax, Type, wide,
};

pub(super) type Checked = Result<(), String>;

/// A runtime saves only the low halves of the registers that would hold them.
pub(super) const NO_VECTORS: &str = "vectors are only for C functions";

#[inline(always)]
pub(super) fn require(holds: bool, message: impl FnOnce() -> String) -> Checked {
    if holds {
        return Ok(());
    }
    std::hint::cold_path();
    Err(message())
}

#[inline(always)]
pub(super) fn count(what: &str, of: impl std::fmt::Display, wanted: usize, found: usize) -> Checked {
    require(wanted == found, move || {
        format!("{of} has {wanted} {what}{}, not {found}", if wanted == 1 { "" } else { "s" })
    })
}

/// An op, as messages show it.
struct Quoted(Op);

impl std::fmt::Display for Quoted {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "`{}`", self.0)
    }
}

pub(super) struct Checker<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub managed: bool,
}

impl Checker<'_> {
    pub fn check_all(&self, accepted: &mut Accepted) -> Result<(), Error> {
        let Self { module, function, managed } = *self;
        let whole = || {
            self.check_location(function.location)?;
            function.result_type.iter().try_for_each(|&ty| self.check_debug_type(ty))?;
            super::calls::check_signature(module, &module.signatures()[function.signature])?;
            require(module.signatures()[function.signature].extra == 0, || {
                "in a definition nothing follows `...`".into()
            })?;
            let wants_inlining = function.has(FunctionOption::Inline) || function.has(FunctionOption::AlwaysInline);
            require(!wants_inlining || !function.has(FunctionOption::NoInline), || {
                "a `noinline` function cannot be `inline` or `alwaysinline` too".into()
            })?;
            let results = &module.signatures()[function.signature].results;
            let has_roots = function.reg_types[..function.param_count].iter().chain(results).any(|ty| ty.is_managed());
            require(managed || !has_roots, || "`val` and `addr` are only for managed functions".into())?;
            if managed && module.runtime().number(RuntimeNumber::StackBase).is_some() {
                self.need_symbol(RuntimeSymbol::GrowStack)?;
            }
            Ok(())
        };
        whole().map_err(|message: String| Error::in_function(module, function, message))?;
        if managed {
            self.check_no_vectors()?;
        }
        let (mut reserved, mut personality) = (None, None);
        for (at, instruction) in function.body.iter().enumerate() {
            let shape = self.shape(instruction);
            if reserved.is_none() && shape.is_some_and(|shape| accepted.contains(shape)) {
                debug_assert!(self.check(instruction).is_ok(), "its shape does not say all that matters");
                continue;
            }
            self.check(instruction)
                .and_then(|()| self.check_unwinding(at, &mut personality))
                .map_err(|message| (ErrorKind::Invalid, message))
                .and_then(|()| self.check_size(instruction, &mut reserved).map_err(|(kind, it)| (kind, it.into())))
                .map_err(|(kind, message)| {
                    Error::in_instruction(module, function, instruction, message).with_kind(kind)
                })?;
            shape.into_iter().for_each(|shape| accepted.insert(shape));
        }
        Ok(())
    }

    fn check_no_vectors(&self) -> Result<(), Error> {
        let function = self.function;
        let is_literal = |arg: &Arg| matches!(arg, Arg::Const(ty, _) if ty.is_vector());
        if !function.reg_types.iter().any(|ty| ty.is_vector()) && !function.args.iter().any(is_literal) {
            return Ok(());
        }
        let has_vector = |it: &&Instruction| {
            let results = function.results(it).iter().map(|&reg| Arg::Reg(reg));
            results.chain(function.args(it).iter().copied()).any(|arg| function.type_of(arg).is_vector())
        };
        function
            .body
            .iter()
            .find(has_vector)
            .map_or(Ok(()), |it| Err(Error::in_instruction(self.module, function, it, NO_VECTORS)))
    }

    /// `personality` is that of the pads so far.
    #[inline]
    fn check_unwinding(&self, at: usize, personality: &mut Option<Arg>) -> Checked {
        let (body, signatures) = (&self.function.body, self.module.signatures());
        match body[at].op {
            Op::Landing => {
                let own = self.function.args(&body[at])[0];
                require(*personality.get_or_insert(own) == own, || "the pads of a function have one personality".into())
            }
            Op::Unwind if let Some(call @ &Instruction { detail: Detail::Signature(id), .. }) = body.get(at + 1) => {
                let declared = match self.function.args(call) {
                    &[Arg::Symbol(callee), ..] => self.module.symbol_info(callee).signature,
                    _ => None,
                };
                let mut both = declared.into_iter().chain([id]).filter_map(|it| signatures.get(it.index()));
                require(!both.any(|it| it.returns_twice), || "a `returns_twice` call has no landing pad".into())
            }
            _ => Ok(()),
        }
    }

    fn check(&self, instruction: &Instruction) -> Checked {
        let (op, args, results) = (instruction.op, self.function.args(instruction), self.function.results(instruction));
        self.check_ownership(args, results)?;
        self.check_location(instruction.location)?;
        if self.managed {
            require(!op.is_unmanaged(), || format!("`{op}` is only for C functions"))?;
            self.check_runtime_needs(op)?;
        } else {
            require(!op.is_managed(), || format!("`{op}` is only for managed functions"))?;
        }
        match (op.syntax(), instruction.detail) {
            (Syntax::Plain | Syntax::Test, Detail::None) if op != Op::VaArgStruct => {
                self.check_plain(op, args, results)
            }
            (_, Detail::Struct(id)) => {
                require(id.index() < self.module.structs().len(), || "a struct of another module".into())?;
                self.check_plain(op, args, results)
            }
            (Syntax::Atomic, Detail::Atomic(chunk, ordering, _)) => {
                self.check_atomic(op, chunk, ordering, args, results)
            }
            (Syntax::Variable, Detail::Variable(variable)) => {
                self.check_debug_type(variable.ty)?;
                require(self.function.type_of(args[0]) != Type::I128, || {
                    "an i128 cannot be shown as a variable".into()
                })?;
                require(!matches!(args[0], Arg::Symbol(_)), || "a variable's value is a register or a literal".into())?;
                match variable.binding {
                    Binding::Memory | Binding::Indirect => self.check_value(|| "an address".into(), args[0], Type::I64),
                    Binding::Register | Binding::Value => Ok(()),
                }
            }
            (Syntax::Load | Syntax::Store, Detail::Access(chunk, _)) => self.check_access(op, chunk, args, results),
            (Syntax::Call, Detail::Signature(id)) => match self.module.signatures().get(id.index()) {
                Some(signature) => self.check_call(instruction, signature, args, results),
                None => Err("a signature of another module".into()),
            },
            (Syntax::Call, Detail::None) => Err("this call has no signature, and its callee declares none".into()),
            (Syntax::Control, detail) => self.check_control(op, detail, args, results),
            _ => Err(misbuilt(op)),
        }
    }

    #[inline]
    fn check_ownership(&self, args: &[Arg], results: &[Reg]) -> Checked {
        let types = &self.function.reg_types;
        let is_own = |arg: &Arg| match *arg {
            Arg::Reg(reg) => reg.index() < types.len(),
            Arg::Symbol(symbol) => self.module.has_symbol(symbol),
            Arg::Const(..) => true,
        };
        let foreign = || "a register of another function, or a symbol of another module".into();
        require(args.iter().all(is_own), foreign)?;
        for &reg in results {
            let ty = types.get(reg.index()).ok_or_else(foreign)?;
            let has_destination = || self.module.signatures()[self.function.signature].destination().is_some();
            require(reg.index() > 0 || !has_destination(), || {
                "the register of a destination cannot be assigned".into()
            })?;
            require(self.managed || !ty.is_managed(), || "`val` and `addr` are only for managed functions".into())?;
        }
        Ok(())
    }

    fn check_debug_type(&self, id: DebugTypeId) -> Checked {
        require(id.index() < self.module.debug_types().len(), || "a type of another module".into())
    }

    #[inline]
    fn check_location(&self, id: LocationId) -> Checked {
        require(id == LocationId::NONE || self.module.location(id).is_some(), || "a location of another module".into())
    }

    pub(super) fn need_symbol(&self, key: RuntimeSymbol) -> Checked {
        require(self.module.runtime().symbol(key).is_some(), || {
            format!("this needs `{key}` in the runtime description")
        })
    }

    fn need_number(&self, key: RuntimeNumber) -> Checked {
        require(self.module.runtime().number(key).is_some(), || {
            format!("this needs `{key}` in the runtime description")
        })
    }

    fn check_runtime_needs(&self, op: Op) -> Checked {
        if self.function.has(FunctionOption::NoPoll) && (op.can_collect() || op == Op::TailCall) {
            return Err(format!("`{op}` may run the collector, and this function is `nopoll`"));
        }
        match op {
            Op::Alloc | Op::Poll => {
                self.need_symbol(RuntimeSymbol::Collect).and(self.need_number(RuntimeNumber::HeapLimit))
            }
            Op::AllocDynamic => self.need_symbol(RuntimeSymbol::AllocDynamic),
            Op::DlsGet => self.need_number(RuntimeNumber::LocalStorage),
            Op::Checkbound => self.need_symbol(RuntimeSymbol::BoundError),
            _ => Ok(()),
        }
    }

    fn mismatch(&self, what: String, wanted: &str, arg: Arg) -> String {
        match arg {
            Arg::Const(Type::I64, n) if wanted == "i32" => format!("{what} must be i32, and {n} does not fit"),
            _ => format!("{what} must be {wanted}, but is {}", self.function.type_of(arg)),
        }
    }

    #[inline]
    fn check_operands(&self, op: Op, args: &[Arg], result: Option<Type>) -> Result<Type, String> {
        count("operand", Quoted(op), op.operands().len(), args.len())?;
        // Registers decide before literals do, so that the message blames the literal.
        let of_regs = args.iter().map(|&arg| matches!(arg, Arg::Reg(_)).then(|| self.function.type_of(arg)));
        let shared = shared_type(op, of_regs, result)
            .or_else(|| shared_type(op, args.iter().map(|&arg| Some(self.function.type_of(arg))), None))
            .unwrap_or(Type::I64);
        for (index, (group, &arg)) in op.operands().iter().zip(args).enumerate() {
            require(group.admits(self.function.type_of(arg), shared), move || {
                self.mismatch(format!("operand {} of `{op}`", index + 1), group.describe(shared), arg)
            })?;
        }
        require(shared != Type::I128 || wide::takes(op), || format!("`{op}` does not take i128"))?;
        Ok(shared)
    }

    #[inline]
    fn check_plain(&self, op: Op, args: &[Arg], results: &[Reg]) -> Checked {
        count("result", Quoted(op), usize::from(op.result().is_some()), results.len())?;
        let result = results.first().map(|&reg| self.function.reg_types[reg]);
        let shared = self.check_operands(op, args, result)?;
        if let (Some(group), Some(ty)) = (op.result(), result) {
            require(group.admits(ty, shared), || {
                format!("`{op}` gives {} here, but its register is {ty}", group.describe(shared))
            })?;
        }
        match (op, args) {
            (Op::Const, [Arg::Const(..)]) | (Op::Symbol, [Arg::Symbol(_)]) => Ok(()),
            (Op::Const, _) => Err("`const` takes a literal".into()),
            (Op::Symbol, _) => Err("`symbol` takes a symbol".into()),
            (Op::TypeId, &[ty]) => require(ty == Arg::Const(Type::I64, 0) || self.is_global(ty), || {
                "`type_id` takes 0, or a symbol that is not thread-local or a label".into()
            }),
            _ if let Some(index) = op.literal_operand() => check_lanes(op, shared, args[index]),
            _ if op.is_pure() => Ok(()),
            _ => self.check_stack_use(op, args),
        }
    }

    /// Whether it is a symbol whose address data can hold by name.
    fn is_global(&self, arg: Arg) -> bool {
        let Arg::Symbol(symbol) = arg else { return false };
        let info = self.module.symbol_info(symbol);
        !info.is_thread_local && info.definition != crate::Definition::Label
    }

    #[inline(always)]
    pub(super) fn check_value(&self, what: impl FnOnce() -> String, arg: Arg, wanted: Type) -> Checked {
        require(self.function.type_of(arg).plain() == wanted.plain(), || self.mismatch(what(), wanted.name(), arg))
    }

    fn check_control(&self, op: Op, detail: Detail, args: &[Arg], results: &[Reg]) -> Checked {
        let is_own =
            |label: Label| require(label.index() < self.function.label_count, || "a label of another function".into());
        let check_test = |test: Op| {
            require(test.syntax() == Syntax::Test, || format!("`{test}` is not a test"))?;
            self.check_operands(test, args, None).map(drop)
        };
        match (op, detail, args, results) {
            (Op::If, Detail::Test(test), _, []) => check_test(test),
            (Op::Branch, Detail::Branch(test, yes, no), _, []) => is_own(yes).and(is_own(no)).and(check_test(test)),
            (Op::Handler | Op::Exit | Op::Label | Op::Jump | Op::Unwind, Detail::Label(label), [], []) => is_own(label),
            (Op::Landing, Detail::Label(label), _, &[exception, selector]) => {
                require(args.len() > 1, || "a landing pad needs a clause".into())?;
                require(args.iter().all(|&arg| matches!(arg, Arg::Const(..)) || self.is_global(arg)), || {
                    "a type or a personality is not thread-local or a label".into()
                })?;
                self.check_value(|| "the register for an exception".into(), Arg::Reg(exception), Type::I64)?;
                self.check_value(|| "the register for a selector".into(), Arg::Reg(selector), Type::I32)?;
                is_own(label)
            }
            (Op::Else | Op::Default | Op::Catch | Op::CatchRec | Op::Try | Op::End, Detail::None, [], []) => Ok(()),
            (Op::Switch, Detail::None, &[index], []) => {
                require(Group::OtherInt.admits(self.function.type_of(index), Type::I64), || {
                    self.mismatch("the index of a switch".into(), Group::OtherInt.describe(Type::I64), index)
                })
            }
            (Op::LabelSymbol, Detail::None, [Arg::Symbol(_)], []) => Ok(()),
            (Op::JumpIndirect, Detail::None, &[address], []) => {
                self.check_value(|| "an address".into(), address, Type::I64)
            }
            (Op::Case, Detail::None, _, []) => require(!args.is_empty(), || "a case needs a value".into()),
            (Op::TryHandler, Detail::None, [], &[exception]) => {
                self.check_value(|| "the register for an exception".into(), Arg::Reg(exception), Type::Val)
            }
            (Op::Return, Detail::None, _, []) => {
                let own = &self.module.signatures()[self.function.signature];
                let types = &own.results;
                require(!own.noreturn, || "this function is `noreturn`".into())?;
                count("result", "this function", types.len(), args.len())?;
                let mut returned = args.iter().zip(types).enumerate();
                returned
                    .try_for_each(|(index, (&arg, &ty))| self.check_value(|| format!("result {}", index + 1), arg, ty))
            }
            _ => Err(misbuilt(op)),
        }
    }
}

/// Checks the operand with which a vector op names lanes.
fn check_lanes(op: Op, vector: Type, lanes: Arg) -> Checked {
    let (count, digits) = (vector.lanes(), if op == Op::Vpermute { vector.lanes() } else { 1 });
    let allowed = (0..digits).fold(0, |all, digit| all | i64::from(count - 1) << (4 * digit));
    require(matches!(lanes, Arg::Const(_, bits) if bits & !allowed == 0), || match op {
        Op::Vpermute => {
            format!("the lanes of {vector} are named by a literal of {count} hex digits, each below {count}")
        }
        _ => format!("a lane of {vector} is named by a literal from 0 to {}", count - 1),
    })
}

pub(super) fn misbuilt(op: Op) -> String {
    format!("`{op}` does not have this form")
}
