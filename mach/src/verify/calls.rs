//! Checks calls against their signatures.

use super::instruction::{Checked, Checker, NO_VECTORS, count, misbuilt, require};
use crate::{
    Arg, Convention, Definition, Form, Instruction, Module, Op, Reg, RuntimeSymbol, Signature, SymbolText, Type,
};

const IN_A_STRUCT: &str = "after `...`, a vector is passed in a struct that holds just it";

pub(super) fn check_signature(module: &Module, signature: &Signature) -> Checked {
    let is_plain = signature.has_only_values() && !signature.variadic && !signature.returns_twice;
    require(is_plain || signature.convention == Convention::C, || {
        "`...`, narrow integers, structs and `returns_twice` are only for C functions".into()
    })?;
    require(signature.convention == Convention::C || !is_wide(signature), || {
        "an i128 is passed and returned only by C functions".into()
    })?;
    require(signature.convention == Convention::C || !has_vectors(signature), || NO_VECTORS.into())?;
    require(!signature.params[signature.fixed_count()..].iter().any(|ty| ty.is_vector()), || IN_A_STRUCT.into())?;
    if signature.has_only_values() && signature.extra == 0 {
        return Ok(());
    }
    for form in signature.param_forms().chain(signature.result_forms()) {
        match form {
            Form::Narrow(chunk) => require(chunk.bytes() < 4, || format!("{chunk} is not a narrow integer"))?,
            Form::Struct(id) | Form::Destination(id) => {
                require(id.index() < module.structs().len(), || "a struct of another module".into())?
            }
            Form::Half { .. } => return Err("only the compiler splits an i128".into()),
            _ => {}
        }
    }
    let is_destination = |form: &Form| matches!(form, Form::Destination(_));
    let count = signature.param_forms().chain(signature.result_forms()).filter(is_destination).count();
    let is_in_place = signature.destination().is_some() && signature.fixed_count() > 0 && signature.results.is_empty();
    require(count == usize::from(is_in_place), || {
        "a destination is the first parameter, of a function that has no other result".into()
    })?;
    let is_unpromoted = |form| matches!(form, Form::Narrow(_) | Form::Value(Type::F32));
    require(!signature.param_forms().skip(signature.fixed_count()).any(is_unpromoted), || {
        "after `...`, narrow integers are promoted to i32, and f32 to f64".into()
    })?;
    match signature.result_forms().find(|form| !matches!(form, Form::Value(_))) {
        Some(Form::VaList) => Err("a `va_list` cannot be a result".into()),
        Some(_) => {
            require(signature.results.len() == 1, || "a struct or a narrow integer is a function's only result".into())
        }
        None => Ok(()),
    }
}

fn is_wide(signature: &Signature) -> bool {
    signature.params.iter().chain(&signature.results).any(|&ty| ty == Type::I128)
}

fn has_vectors(signature: &Signature) -> bool {
    signature.params.iter().chain(&signature.results).any(|ty| ty.is_vector())
}

fn same_forms(a: impl Iterator<Item = Form>, b: impl Iterator<Item = Form>) -> bool {
    let plain = |form| if let Form::Value(ty) = form { Form::Value(ty.plain()) } else { form };
    a.map(plain).eq(b.map(plain))
}

impl Checker<'_> {
    pub(super) fn check_call(
        &self,
        call: &Instruction,
        signature: &Signature,
        args: &[Arg],
        results: &[Reg],
    ) -> Checked {
        let (&callee, args) = args.split_first().ok_or_else(|| misbuilt(call.op))?;
        self.check_value(|| "the callee".into(), callee, Type::I64)?;
        self.check_callee(callee, signature)?;
        if !signature.variadic || args.len() < signature.params.len() {
            count("parameter", "the callee", signature.params.len(), args.len())?;
        }
        for (index, &arg) in args.iter().enumerate() {
            let what = || format!("argument {}", index + 1);
            match signature.params.get(index) {
                Some(&ty) => self.check_value(what, arg, ty)?,
                None if self.function.type_of(arg).is_vector() => return Err(IN_A_STRUCT.into()),
                None => require(self.function.type_of(arg) != Type::F32, || {
                    format!("{} is variadic, so it must be promoted from f32 to f64", what())
                })?,
            }
        }
        let passes_wide = || args.iter().any(|&arg| self.function.type_of(arg) == Type::I128);
        require(!self.managed || !is_wide(signature) && !passes_wide(), || {
            "managed code cannot make a call with an i128".into()
        })?;
        require(!self.managed || !has_vectors(signature), || NO_VECTORS.into())?;
        if !results.is_empty() {
            count("result", "the callee", signature.results.len(), results.len())?;
        }
        for (index, (&reg, &ty)) in results.iter().zip(&signature.results).enumerate() {
            self.check_value(|| format!("the register for result {}", index + 1), Arg::Reg(reg), ty)?;
            require(!results[..index].contains(&reg), || "one register cannot take two results".into())?;
        }
        if call.op == Op::TailCall {
            let own = self.module.signatures()[self.function.signature].destination();
            let passes_own = signature.destination() == own && (own.is_none() || args[0] == Arg::Reg(Reg::new(0)));
            require(passes_own, || "a tail call has just the destination of this function".into())?;
        }
        self.check_conventions(call.op, signature, results)
    }

    /// A call may state other word types than a function of this module does, and may drop its results.
    fn check_callee(&self, callee: Arg, stated: &Signature) -> Checked {
        let Arg::Symbol(symbol) = callee else { return Ok(()) };
        let (info, name) = (self.module.symbol_info(symbol), SymbolText(self.module, symbol));
        match (info.definition, info.signature) {
            (Definition::Data { .. }, _) => Err(format!("{name} is data, and cannot be called")),
            (Definition::Label, _) => Err(format!("{name} is a label, and cannot be called")),
            (Definition::Function | Definition::Alias, Some(id)) => {
                let own = &self.module.signatures()[id];
                let agrees = std::ptr::eq(own, stated)
                    || (own.convention, own.variadic) == (stated.convention, stated.variadic)
                        && same_forms(own.param_forms(), stated.param_forms().take(stated.fixed_count()))
                        && (stated.results.is_empty() && own.has_only_values()
                            || same_forms(own.result_forms(), stated.result_forms()));
                require(agrees, || format!("this call's signature is not that of {name}"))
            }
            _ => Ok(()),
        }
    }

    fn check_conventions(&self, op: Op, callee: &Signature, results: &[Reg]) -> Checked {
        let own = &self.module.signatures()[self.function.signature];
        let calls_managed = callee.convention == Convention::Managed;
        check_signature(self.module, callee)?;
        require(!self.managed || callee.has_only_values() && !callee.returns_twice, || {
            "managed code cannot make a call with structs, narrow integers or `returns_twice`".into()
        })?;
        require(self.managed || !calls_managed, || "a C function cannot call a managed one".into())?;
        match op {
            Op::TailCall => {
                require(results.is_empty(), || "a tail call assigns no register".into())?;
                require(callee.noreturn || !own.noreturn, || {
                    "this function is `noreturn`, and the callee is not".into()
                })?;
                require(own.convention == callee.convention, || "a tail call cannot change the convention".into())?;
                require(same_forms(own.result_forms(), callee.result_forms()), || {
                    "a tail call needs a callee with the results of this function".into()
                })
            }
            Op::CallNoalloc => require(!calls_managed, || "`call.noalloc` is for C functions".into()),
            _ if self.managed && !calls_managed => self.need_symbol(RuntimeSymbol::CCall),
            _ => Ok(()),
        }
    }
}
