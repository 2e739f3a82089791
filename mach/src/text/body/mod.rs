//! Parses the body of a function, with a stack of open constructs in place of recursion.

mod control;
mod later;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::items::Header;
use super::lexer::{Kind, Tokens};
use super::names::Sigilled;
use super::scan::RegName;
use super::types::TypeNames;
use crate::builder::Given;
use crate::limits::MAX_LISTED_ERRORS;
use crate::{
    Arg, Builder, Chunk, Error, Label, LocationId, Module, Op, Operand, Ordering, Position, Reg, Syntax, Type,
    did_you_mean,
};

/// Few bodies have less.
const TOKENS_PER_INSTRUCTION: usize = 5;

/// What the next `}` closes.
enum Open<'t> {
    Then,
    /// A block that ends its construct.
    Last,
    /// The `else` of an `else if`, which has no brace of its own.
    ElseIf,
    Switch,
    Case,
    /// A catch, at the part that precedes handler `next`.
    Catch {
        recursive: bool,
        handlers: Vec<(&'t str, Label)>,
        next: usize,
    },
    Try,
}

/// A register to the left of `=`.
#[derive(Clone, Copy)]
struct Target {
    name: RegName,
    ty: Option<Type>,
    position: Position,
}

/// The names that a body has brought in so far.
#[derive(Default)]
struct Scope<'t> {
    /// By name.
    regs: Vec<Option<Reg>>,
    /// Until it is placed, each has the position of the statement that first names it.
    labels: HashMap<&'t str, (Label, Position)>,
    /// The handlers of each name that can be reached, innermost last.
    handlers: HashMap<&'t str, Vec<Label>>,
}

struct BodyParser<'p, 't> {
    tokens: &'p mut Tokens<'t>,
    locations: &'p HashMap<&'t str, LocationId>,
    types: &'p TypeNames<'t>,
    builder: Builder<'p>,
    scope: Scope<'t>,
    open: Vec<Open<'t>>,
    errors: &'p mut Vec<Error>,
    /// The indices of the first token of the current statement, and of the token after the body.
    statement_start: usize,
    end: usize,
    /// From the first read of a register that has not been assigned yet: the types of all such.
    later_types: Option<HashMap<RegName, Type>>,
}

/// What the items of the module have declared, beside its symbols.
#[derive(Clone, Copy)]
pub(super) struct Context<'p, 't> {
    pub locations: &'p HashMap<&'t str, LocationId>,
    pub types: &'p TypeNames<'t>,
}

type Operands = SmallVec<[Operand; 4]>;

/// Faults after which it can go on are added to `errors`.
pub(super) fn parse<'t>(
    tokens: &mut Tokens<'t>,
    module: &mut Module,
    Context { locations, types }: Context<'_, 't>,
    header: &Header<'t>,
    errors: &mut Vec<Error>,
) -> Result<(), Error> {
    tokens.load(header.text.clone())?;
    let mut builder = Builder::new(module, header.symbol)?;
    builder.set_function_location(tokens.location(locations)?);
    tokens.open_brace()?;
    header.options.iter().for_each(|&option| builder.set_option(option));
    header.result_type.into_iter().for_each(|ty| builder.set_result_type(ty));
    let params: Vec<RegName> = header.params.iter().map(|(name, _)| tokens.regs().intern(name.clone())).collect();
    builder.reserve(tokens.len() / TOKENS_PER_INSTRUCTION, tokens.regs().names.len());
    let mut scope = Scope { regs: vec![None; tokens.regs().names.len()], ..Scope::default() };
    for ((reg, id), (name, position)) in builder.function.params().zip(params).zip(&header.params) {
        builder.name_reg(reg, name);
        if scope.regs[id].replace(reg).is_some() {
            return Err(Error::syntax(*position, "two parameters have this name"));
        }
    }
    let start = tokens.at;
    let end = tokens.block_end();
    BodyParser {
        tokens,
        locations,
        types,
        builder,
        scope,
        open: Vec::new(),
        errors,
        statement_start: start,
        end,
        later_types: None,
    }
    .run()
}

impl<'t> BodyParser<'_, 't> {
    fn run(mut self) -> Result<(), Error> {
        loop {
            self.tokens.skip_lines();
            self.builder.position = self.tokens.position();
            self.builder.set_location(LocationId::NONE);
            if !self.tokens.eat("}") {
                let start = self.tokens.at;
                self.statement_start = start;
                self.statement().or_else(|error| self.recover(start, error))?;
            } else if let Some(open) = self.open.pop() {
                self.close(open)?;
            } else {
                self.builder.function.end = self.builder.position;
                self.check_labels();
                return self.builder.finish();
            }
        }
    }

    /// Notes an error, and goes on as if the statement had assigned its registers.
    fn recover(&mut self, start: usize, error: Error) -> Result<(), Error> {
        self.assume_assigned(start);
        if self.errors.len() + 1 >= MAX_LISTED_ERRORS || !self.tokens.skip_statement() || self.tokens.at == start {
            return Err(error);
        }
        self.errors.push(error);
        Ok(())
    }

    /// Brings in the registers that the statement at a token assigns.
    fn assume_assigned(&mut self, start: usize) {
        self.tokens.at = start;
        let targets = if self.tokens.kind() == Kind::Reg { self.tokens.list(read_target).ok() } else { None };
        targets.into_iter().flatten().for_each(|target| _ = self.assigned(target, Type::I64));
    }

    /// Reads the location that may follow an instruction, before the instruction is built.
    #[inline(always)]
    fn locate(&mut self) -> Result<(), Error> {
        self.builder.set_location(self.tokens.location(self.locations)?);
        Ok(())
    }

    fn statement(&mut self) -> Result<(), Error> {
        if matches!(self.open.last(), Some(Open::Switch)) {
            return self.case();
        }
        let (mut target, mut others) = (None, Vec::new());
        if self.tokens.kind() == Kind::Reg {
            target = Some(self.target()?);
            if self.tokens.eat(",") {
                self.tokens.skip_lines();
                others = self.tokens.list(read_target)?;
            }
            self.tokens.expect("=")?;
        }
        let targets = usize::from(target.is_some()) + others.len();
        let position = self.tokens.position();
        let (word, (op, chunk, ordering)) = self.tokens.op()?;
        if op == Op::Landing {
            return self.landing(target.into_iter().chain(others).collect(), position);
        }
        let results = match op.syntax() {
            Syntax::Plain | Syntax::Test | Syntax::Atomic => usize::from(op.result().is_some()),
            Syntax::Load => 1,
            Syntax::Call => targets,
            Syntax::Store | Syntax::Control | Syntax::Variable => 0,
        };
        if targets != results {
            let gives = if results == 0 { "no result" } else { "one result, which needs a register" };
            return Err(Error::syntax(position, format!("`{word}` gives {gives}")));
        }
        match (op.syntax(), chunk) {
            (Syntax::Control, _) => return self.control(op, position),
            (Syntax::Call, _) => self.call(op, target.into_iter().chain(others))?,
            (Syntax::Variable, _) => self.variable(op)?,
            (_, Some(chunk)) => self.access(op, chunk, ordering, target)?,
            _ => self.plain(op, target)?,
        }
        self.tokens.end_line()
    }

    #[inline(always)]
    fn target(&mut self) -> Result<Target, Error> {
        read_target(self.tokens)
    }

    /// The register of a target. A new one has its stated type, or else `ty`.
    #[inline(always)]
    fn assigned(&mut self, target: Target, ty: Type) -> Result<Reg, Error> {
        let Some(reg) = self.scope.regs[target.name] else {
            let reg = self.builder.reg(target.ty.unwrap_or(ty));
            self.name(target.name, reg);
            return Ok(reg);
        };
        match self.builder.type_of(reg.into()) {
            own if target.ty.is_none_or(|stated| stated == own) => Ok(reg),
            own => Err(self.retyped(target, own)),
        }
    }

    #[cold]
    fn retyped(&self, target: Target, own: Type) -> Error {
        let name = Sigilled('%', self.tokens.reg_name(target.name));
        Error::syntax(target.position, format!("{name} is already {own}"))
    }

    #[inline]
    fn name(&mut self, name: RegName, reg: Reg) {
        self.builder.name_reg(reg, self.tokens.reg_name(name));
        self.scope.regs[name] = Some(reg);
    }

    #[inline(always)]
    fn operand(&mut self) -> Result<Operand, Error> {
        match self.tokens.kind() {
            Kind::Reg => {
                let name = self.tokens.reg()?;
                self.scope.regs[name].map_or_else(|| self.assigned_later(name), Ok).map(Operand::from)
            }
            Kind::Symbol => Ok(self.tokens.symbol(self.builder.module())?.into()),
            _ => self.tokens.plain_integer().map_or_else(|| self.tokens.literal(), |number| Ok(number.into())),
        }
    }

    /// The register that has just been read, before the text has assigned it.
    #[cold]
    fn assigned_later(&mut self, name: RegName) -> Result<Reg, Error> {
        self.tokens.at -= 1;
        let (position, text) = (self.tokens.position(), self.tokens.peek());
        self.tokens.at += 1;
        if self.later_types.is_none() {
            // Looking ahead reads operands too, and must not start again.
            self.later_types = Some(HashMap::new());
            self.later_types = Some(self.later_types());
        }
        let Some(&ty) = self.later_types.as_ref().and_then(|types| types.get(&name)) else {
            let known = self.tokens.regs().names.iter().zip(&self.scope.regs).filter(|(_, reg)| reg.is_some());
            let guess = did_you_mean(text, known.map(|(it, _)| Sigilled('%', it).to_string()));
            return Err(Error::syntax(position, format!("{text} is read before it is assigned{guess}")));
        };
        self.assigned(Target { name, ty: None, position }, ty)
    }

    /// Reads operands up to whatever cannot start one.
    #[inline(always)]
    fn operands(&mut self, operands: &mut Operands) -> Result<(), Error> {
        let tokens = &self.tokens;
        if tokens.at_line_end() || tokens.kind() == Kind::Location || tokens.is(")") || tokens.is("{") {
            return Ok(());
        }
        loop {
            operands.push(self.operand()?);
            if !self.tokens.eat(",") {
                return Ok(());
            }
            self.tokens.skip_lines();
        }
    }

    fn plain(&mut self, op: Op, mut target: Option<Target>) -> Result<(), Error> {
        if let Some(target) = target.take_if(|_| op == Op::VaArgStruct) {
            let layout = self.tokens.struct_name(self.types)?;
            let list = self.tokens.expect(",").and_then(|()| self.operand())?;
            let result = self.locate().and_then(|()| self.assigned(target, Type::I64))?;
            self.builder.va_arg_struct(result, layout, list);
            return Ok(());
        }
        let mut operands = Operands::new();
        self.operands(&mut operands)?;
        self.locate()?;
        match target {
            None => self.builder.effect(op, &operands),
            Some(Target { name, ty: None, .. }) if self.scope.regs[name].is_none() => {
                let reg = self.builder.op(op, &operands);
                self.name(name, reg);
            }
            Some(target) => {
                let reg = self.assigned(target, Type::I64)?;
                self.builder.assign(reg, op, &operands);
            }
        }
        Ok(())
    }

    fn variable(&mut self, op: Op) -> Result<(), Error> {
        let name = self.tokens.source_name(self.builder.module())?;
        let ty = self.tokens.expect(":").and_then(|()| self.tokens.debug_type(self.types))?;
        self.tokens.expect("=")?;
        if self.tokens.eat("value") {
            let value = (!self.tokens.eat("none")).then(|| self.operand()).transpose()?;
            let bytes = self.tokens.eat("bytes").then(|| self.tokens.byte_range()).transpose()?;
            return self.locate().map(|()| self.builder.declare_value(op, name, ty, value, bytes));
        }
        let (depth, position) = ((0..2).take_while(|_| self.tokens.eat("[")).count(), self.tokens.position());
        let reg = self.operand()?.reg().ok_or_else(|| Error::syntax(position, "a variable is bound to a register"))?;
        (0..depth).try_for_each(|_| self.tokens.expect("]"))?;
        self.locate().map(|()| match depth {
            2 => self.builder.declare_indirect(op, name, ty, reg),
            _ => self.builder.declare(op, name, ty, reg, depth == 1),
        })
    }

    fn access(
        &mut self,
        op: Op,
        chunk: Chunk,
        ordering: Option<Ordering>,
        target: Option<Target>,
    ) -> Result<(), Error> {
        self.tokens.expect("[")?;
        let base = self.operand()?;
        let position = self.tokens.position();
        let offset = i32::try_from(self.tokens.offset()?);
        let offset =
            offset.map_err(|_| Error::syntax(position, "an offset has 32 bits; `add` a larger one to the base"))?;
        self.tokens.expect("]")?;
        if let Some(ordering) = ordering {
            let mut values = Operands::new();
            if self.tokens.eat(",") {
                self.operands(&mut values)?;
            }
            self.locate()?;
            let result = target.map(|target| self.assigned(target, chunk.loaded_type())).transpose()?;
            self.builder.atomic(result, op, chunk, ordering, (base, offset), &values);
        } else if let Some(target) = target {
            self.locate()?;
            let result = self.assigned(target, chunk.loaded_type())?;
            self.builder.load(result, op, chunk, base, offset);
        } else {
            self.tokens.expect(",")?;
            let value = self.operand()?;
            self.locate()?;
            self.builder.store(op, chunk, base, offset, value);
        }
        Ok(())
    }

    fn call(&mut self, op: Op, targets: impl Iterator<Item = Target>) -> Result<(), Error> {
        let callee = self.operand()?;
        self.tokens.expect("(")?;
        self.tokens.skip_lines();
        let mut arguments = Operands::new();
        self.operands(&mut arguments)?;
        self.tokens.skip_lines();
        self.tokens.expect(")")?;
        let module = self.builder.module();
        let signature = if self.tokens.eat(":") {
            let convention = self.tokens.convention();
            Some(module.signature(&self.tokens.signature(convention, self.types, &mut Vec::new())?))
        } else if let Given::Typed(Arg::Symbol(symbol)) = callee.0 {
            module.symbol_info(symbol).signature
        } else {
            None
        };
        let signature =
            signature.ok_or_else(|| self.tokens.expected("the callee's signature, as in `: (i64) -> i64`"))?;
        self.locate()?;
        let mut results = SmallVec::<[Reg; 4]>::new();
        for (index, target) in targets.enumerate() {
            let ty = self.builder.module().signatures()[signature].results.get(index).copied();
            results.push(self.assigned(target, ty.unwrap_or(Type::I64))?);
        }
        self.builder.call_with(&results, op, callee, signature, &arguments);
        Ok(())
    }
}

#[inline(always)]
fn read_target(tokens: &mut Tokens) -> Result<Target, Error> {
    let position = tokens.position();
    let name = tokens.reg()?;
    let ty = if tokens.eat(":") { Some(tokens.ty()?) } else { None };
    Ok(Target { name, ty, position })
}
