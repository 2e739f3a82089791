//! Builds the body of a function.

use machlift::{Builder, Chunk, Clause, Error, FunctionOption, Label, Op, Operand, Ordering, Reg, Type};

use crate::boundary::{Array, Count, Text, word};
use crate::error::{Failure, Outcome, bad_argument};
use crate::handles::{Handle, Id, Items};
use crate::module::{Draft, Known};

#[derive(Clone, Copy)]
enum Local {
    Operand(Operand),
    Label(Label),
}

pub struct Function {
    pub body: Builder<'static>,
    locals: Items<Local>,
    params: Vec<Id>,
    has_location: bool,
    first_failure: Option<Failure>,
}

impl Function {
    pub fn new(body: Builder<'static>) -> Self {
        let mut locals = Items::default();
        let params = body.params().into_iter().map(|reg| locals.add(Local::Operand(reg.into()))).collect();
        Self { body, locals, params, has_location: false, first_failure: None }
    }
}

/// What ids mean within a function.
#[derive(Clone, Copy)]
struct Scope<'a> {
    locals: &'a Items<Local>,
    known: &'a Known,
}

impl Scope<'_> {
    fn operand(self, id: Id) -> Outcome<Operand> {
        match self.locals.get(id) {
            Some(Local::Operand(operand)) => Ok(operand),
            _ => self.known.symbol(id).map(Operand::from).map_err(|_| foreign("an operand")),
        }
    }

    fn operands(self, ids: Array<Id>, count: Count) -> Outcome<Vec<Operand>> {
        ids.get(count)?.iter().map(|&id| self.operand(id)).collect()
    }

    fn reg(self, id: Id) -> Outcome<Reg> {
        self.operand(id).ok().and_then(Operand::reg).ok_or_else(|| foreign("a register"))
    }

    fn label(self, id: Id) -> Outcome<Label> {
        if let Some(Local::Label(label)) = self.locals.get(id) { Ok(label) } else { Err(foreign("a label")) }
    }
}

fn foreign(kind: &str) -> Failure {
    bad_argument(format!("an id is not {kind} of this function"))
}

fn no_function() -> Failure {
    Error::new("the module has no function that is begun").into()
}

impl Text {
    fn op(self) -> Outcome<Op> {
        self.word("an op", Op::from_name)
    }

    fn chunk(self) -> Outcome<Chunk> {
        self.word("a chunk", Chunk::from_name)
    }
}

impl Handle<Draft> {
    fn in_function<T>(&self, work: impl FnOnce(&mut Function, &Known) -> Outcome<T>) -> Outcome<T> {
        self.with(|Draft { function, known, .. }| {
            let function = function.as_mut().ok_or_else(no_function)?;
            work(function, known)
                .inspect_err(|failure| _ = function.first_failure.get_or_insert_with(|| failure.clone()))
        })
    }

    fn make(&self, work: impl FnOnce(&mut Builder, Scope) -> Outcome<Local>) -> Outcome<Id> {
        self.in_function(|Function { body, locals, .. }, known| {
            work(body, Scope { locals, known }).map(|it| locals.add(it))
        })
    }

    fn build(&self, work: impl FnOnce(&mut Builder, Scope) -> Outcome) -> Outcome<bool> {
        self.in_function(|Function { body, locals, .. }, known| work(body, Scope { locals, known })).map(|()| true)
    }

    fn build_plain(&self, work: impl FnOnce(&mut Builder)) -> Outcome<bool> {
        self.build(|body, _| {
            work(body);
            Ok(())
        })
    }
}

structs! {
    ClauseInC = "machlift_clause" {
        kind: Text,
        types: Array<Id>,
        count: Count,
    }
}

fn clause(known: &Known, stated: &ClauseInC) -> Outcome<Clause> {
    let types = stated.types.get(stated.count)?.iter().map(|&id| known.symbol(id)).collect::<Outcome<Vec<_>>>()?;
    match (stated.kind.get()?, types.len()) {
        ("cleanup", 0) => Ok(Clause::Cleanup),
        ("catch", 0 | 1) => Ok(Clause::Catch(types.first().copied())),
        ("filter", _) => Ok(Clause::Filter(types)),
        (kind, count) => Err(bad_argument(format!("`{kind}` with {count} types is not a clause"))),
    }
}

in_c! { Array<i64> = "const int64_t *", Array<ClauseInC> = "const machlift_clause *", }

functions! {
    fn machlift_begin_function(module: Handle<Draft>, symbol: Id) -> bool {
        module.with(|draft| draft.begin_function(draft.known.symbol(symbol)?)).map(|()| true)
    }

    fn machlift_end_function(module: Handle<Draft>) -> bool {
        module.with(|draft| {
            let Function { body, first_failure, .. } = draft.function.take().ok_or_else(no_function)?;
            first_failure.map_or_else(|| Ok(body.finish().map(|()| true)?), Err)
        })
    }

    fn machlift_set_function_options(module: Handle<Draft>, options: Text) -> bool {
        let option = |name| word(name, "an option of a function", FunctionOption::from_name);
        module.build(|body, _| options.words()?.try_for_each(|name| option(name).map(|it| body.set_option(it))))
    }

    fn machlift_set_location(module: Handle<Draft>, location: Id) -> bool {
        module.in_function(|function, known| {
            let location = known.location(location)?;
            if !std::mem::replace(&mut function.has_location, true) {
                function.body.set_function_location(location);
            }
            function.body.set_location(location);
            Ok(true)
        })
    }

    fn machlift_param(module: Handle<Draft>, index: u32) -> Id {
        let missing = || bad_argument(format!("the function has no parameter {index}"));
        module.in_function(|function, _| function.params.get(index as usize).copied().ok_or_else(missing))
    }

    fn machlift_reg(module: Handle<Draft>, ty: Text) -> Id {
        module.make(|body, _| Ok(Local::Operand(body.reg(ty.word("a type", Type::from_name)?).into())))
    }

    fn machlift_label(module: Handle<Draft>) -> Id {
        module.make(|body, _| Ok(Local::Label(body.label())))
    }

    fn machlift_int(module: Handle<Draft>, value: i64) -> Id {
        module.make(|_, _| Ok(Local::Operand(value.into())))
    }

    fn machlift_float(module: Handle<Draft>, value: f64) -> Id {
        module.make(|_, _| Ok(Local::Operand(value.into())))
    }

    fn machlift_op(module: Handle<Draft>, op: Text, operands: Array<Id>, count: Count) -> Id {
        module.make(|body, scope| Ok(Local::Operand(body.op(op.op()?, &scope.operands(operands, count)?).into())))
    }

    fn machlift_assign(module: Handle<Draft>, result: Id, op: Text, operands: Array<Id>, count: Count) -> bool {
        module.build(|body, scope| {
            body.assign(scope.reg(result)?, op.op()?, &scope.operands(operands, count)?);
            Ok(())
        })
    }

    fn machlift_effect(module: Handle<Draft>, op: Text, operands: Array<Id>, count: Count) -> bool {
        module.build(|body, scope| {
            body.effect(op.op()?, &scope.operands(operands, count)?);
            Ok(())
        })
    }

    fn machlift_load(module: Handle<Draft>, result: Id, op: Text, chunk: Text, base: Id, offset: i32) -> bool {
        module.build(|body, scope| {
            body.load(scope.reg(result)?, op.op()?, chunk.chunk()?, scope.operand(base)?, offset);
            Ok(())
        })
    }

    fn machlift_store(module: Handle<Draft>, op: Text, chunk: Text, base: Id, offset: i32, value: Id) -> bool {
        module.build(|body, scope| {
            body.store(op.op()?, chunk.chunk()?, scope.operand(base)?, offset, scope.operand(value)?);
            Ok(())
        })
    }

    fn machlift_atomic(
        module: Handle<Draft>, result: Id, op: Text, chunk: Text, ordering: Text, base: Id, offset: i32,
        values: Array<Id>, count: Count,
    ) -> bool {
        module.build(|body, scope| {
            let result = (result != Id::NULL).then(|| scope.reg(result)).transpose()?;
            let (ordering, address) = (ordering.word("an ordering", Ordering::from_name)?, (scope.operand(base)?, offset));
            body.atomic(result, op.op()?, chunk.chunk()?, ordering, address, &scope.operands(values, count)?);
            Ok(())
        })
    }

    fn machlift_va_arg_struct(module: Handle<Draft>, result: Id, name: Text, list: Id) -> bool {
        module.build(|body, scope| {
            body.va_arg_struct(scope.reg(result)?, name.word("a struct", |it| scope.known.layout(it))?, scope.operand(list)?);
            Ok(())
        })
    }

    fn machlift_call(
        module: Handle<Draft>, results: Array<Id>, result_count: Count, op: Text, callee: Id, signature: Id,
        arguments: Array<Id>, count: Count,
    ) -> bool {
        module.build(|body, scope| {
            let results = results.get(result_count)?.iter().map(|&id| scope.reg(id)).collect::<Outcome<Vec<_>>>()?;
            let (callee, signature) = (scope.operand(callee)?, scope.known.signature(signature)?);
            body.call_with(&results, op.op()?, callee, signature, &scope.operands(arguments, count)?);
            Ok(())
        })
    }

    fn machlift_return(module: Handle<Draft>, results: Array<Id>, count: Count) -> bool {
        module.build(|body, scope| scope.operands(results, count).map(|results| body.ret(&results)))
    }

    fn machlift_begin_if(module: Handle<Draft>, test: Text, operands: Array<Id>, count: Count) -> bool {
        module.build(|body, scope| {
            body.begin_if(test.op()?, &scope.operands(operands, count)?);
            Ok(())
        })
    }

    fn machlift_else(module: Handle<Draft>) -> bool {
        module.build_plain(|body| body.otherwise())
    }

    fn machlift_begin_switch(module: Handle<Draft>, index: Id) -> bool {
        module.build(|body, scope| scope.operand(index).map(|index| body.begin_switch(index)))
    }

    fn machlift_case(module: Handle<Draft>, values: Array<i64>, count: Count) -> bool {
        module.build(|body, _| values.get(count).map(|values| body.case(values)))
    }

    fn machlift_default(module: Handle<Draft>) -> bool {
        module.build_plain(|body| body.default_case())
    }

    fn machlift_begin_catch(module: Handle<Draft>, recursive: bool) -> bool {
        module.build_plain(|body| body.begin_catch(recursive))
    }

    fn machlift_handler(module: Handle<Draft>, label: Id) -> bool {
        module.build(|body, scope| scope.label(label).map(|label| body.handler(label)))
    }

    fn machlift_exit(module: Handle<Draft>, label: Id) -> bool {
        module.build(|body, scope| scope.label(label).map(|label| body.exit(label)))
    }

    fn machlift_begin_try(module: Handle<Draft>) -> bool {
        module.build_plain(|body| body.begin_try())
    }

    fn machlift_try_handler(module: Handle<Draft>, exception: Id) -> bool {
        module.build(|body, scope| scope.reg(exception).map(|exception| body.try_handler(exception)))
    }

    fn machlift_end(module: Handle<Draft>) -> bool {
        module.build_plain(|body| body.end())
    }

    fn machlift_place(module: Handle<Draft>, label: Id) -> bool {
        module.build(|body, scope| scope.label(label).map(|label| body.place(label)))
    }

    fn machlift_jump(module: Handle<Draft>, label: Id) -> bool {
        module.build(|body, scope| scope.label(label).map(|label| body.jump(label)))
    }

    fn machlift_place_symbol(module: Handle<Draft>, symbol: Id) -> bool {
        module.build(|body, scope| scope.known.symbol(symbol).map(|symbol| body.place_symbol(symbol)))
    }

    fn machlift_jump_indirect(module: Handle<Draft>, address: Id) -> bool {
        module.build(|body, scope| scope.operand(address).map(|address| body.jump_indirect(address)))
    }

    fn machlift_unwind_to(module: Handle<Draft>, pad: Id) -> bool {
        module.build(|body, scope| scope.label(pad).map(|pad| body.unwind_to(pad)))
    }

    fn machlift_landing(
        module: Handle<Draft>, pad: Id, exception: Id, selector: Id, personality: Id, clauses: Array<ClauseInC>,
        count: Count,
    ) -> bool {
        module.build(|body, scope| {
            let clauses = clauses.get(count)?.iter().map(|it| clause(scope.known, it)).collect::<Outcome<Vec<_>>>()?;
            let received = [scope.reg(exception)?, scope.reg(selector)?];
            body.landing(scope.label(pad)?, received, scope.known.symbol(personality)?, &clauses);
            Ok(())
        })
    }

    fn machlift_branch(module: Handle<Draft>, test: Text, operands: Array<Id>, count: Count, yes: Id, no: Id) -> bool {
        module.build(|body, scope| {
            body.branch(test.op()?, &scope.operands(operands, count)?, scope.label(yes)?, scope.label(no)?);
            Ok(())
        })
    }
}
