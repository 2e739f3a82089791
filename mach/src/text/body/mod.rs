//! Parses the body of a function, with a stack of open constructs in place of recursion.

mod control;
mod later;

use std::borrow::Cow;

use hashbrown::HashMap;

use super::items::{Header, Parser};
use super::lexer::{Kind, Tokens};
use super::names::Sigilled;
use super::types::TypeNames;
use crate::builder::Given;
use crate::limits::MAX_LISTED_ERRORS;
use crate::{
    Arg, Builder, Chunk, Error, Label, LocationId, Op, Operand, Ordering, Position, Reg, Syntax, Type, did_you_mean,
};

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
struct Target<'t> {
    name: Cow<'t, str>,
    ty: Option<Type>,
    position: Position,
}

/// The names that a body has brought in so far.
#[derive(Default)]
struct Scope<'t> {
    regs: HashMap<Cow<'t, str>, Reg>,
    labels: HashMap<&'t str, Label>,
    /// With the statement that first names each.
    unplaced: HashMap<&'t str, Position>,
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
    later_types: Option<HashMap<Cow<'t, str>, Type>>,
}

pub(super) fn parse<'t>(parser: &mut Parser<'t>, header: Header<'t>) -> Result<(), Error> {
    let Parser { tokens, module, locations, types, errors, .. } = parser;
    let mut builder = Builder::new(module, header.symbol)?;
    let start = std::mem::replace(&mut tokens.at, header.location);
    builder.set_function_location(tokens.location(locations)?);
    tokens.at = start;
    header.options.into_iter().for_each(|option| builder.set_option(option));
    header.result_type.into_iter().for_each(|ty| builder.set_result_type(ty));
    let mut scope = Scope::default();
    for (reg, (name, position)) in builder.params().into_iter().zip(header.params) {
        builder.name_reg(reg, &name);
        if scope.regs.insert(name, reg).is_some() {
            return Err(Error::syntax(position, "two parameters have this name"));
        }
    }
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
    fn locate(&mut self) -> Result<(), Error> {
        self.builder.set_location(self.tokens.location(self.locations)?);
        Ok(())
    }

    fn statement(&mut self) -> Result<(), Error> {
        if matches!(self.open.last(), Some(Open::Switch)) {
            return self.case();
        }
        let mut targets = Vec::new();
        if self.tokens.kind() == Kind::Reg {
            targets = self.tokens.list(read_target)?;
            self.tokens.expect("=")?;
        }
        let position = self.tokens.position();
        let word = self.tokens.take(Kind::Word, "an instruction")?;
        let (op, chunk, ordering) = find_op(word).map_err(|message| Error::syntax(position, message))?;
        if op == Op::Landing {
            return self.landing(targets, position);
        }
        let results = match op.syntax() {
            Syntax::Plain | Syntax::Test | Syntax::Atomic => usize::from(op.result().is_some()),
            Syntax::Load => 1,
            Syntax::Call => targets.len(),
            Syntax::Store | Syntax::Control | Syntax::Variable => 0,
        };
        if targets.len() != results {
            let gives = if results == 0 { "no result" } else { "one result, which needs a register" };
            return Err(Error::syntax(position, format!("`{word}` gives {gives}")));
        }
        match (op.syntax(), chunk) {
            (Syntax::Control, _) => return self.control(op, position),
            (Syntax::Call, _) => self.call(op, targets)?,
            (Syntax::Variable, _) => self.variable(op)?,
            (_, Some(chunk)) => self.access(op, chunk, ordering, targets.pop())?,
            _ => self.plain(op, targets.pop())?,
        }
        self.tokens.end_line()
    }

    fn target(&mut self) -> Result<Target<'t>, Error> {
        read_target(self.tokens)
    }

    /// The register of a target. A new one has its stated type, or else `ty`.
    fn assigned(&mut self, target: Target<'t>, ty: Type) -> Result<Reg, Error> {
        let Some(&reg) = self.scope.regs.get(&target.name) else {
            let reg = self.builder.reg(target.ty.unwrap_or(ty));
            self.name(target.name, reg);
            return Ok(reg);
        };
        match self.builder.type_of(reg.into()) {
            own if target.ty.is_none_or(|stated| stated == own) => Ok(reg),
            own => Err(Error::syntax(target.position, format!("{} is already {own}", Sigilled('%', &target.name)))),
        }
    }

    fn name(&mut self, name: Cow<'t, str>, reg: Reg) {
        self.builder.name_reg(reg, &name);
        self.scope.regs.insert(name, reg);
    }

    fn operand(&mut self) -> Result<Operand, Error> {
        let (position, text) = (self.tokens.position(), self.tokens.peek());
        match self.tokens.kind() {
            Kind::Symbol => Ok(self.tokens.symbol(self.builder.module())?.into()),
            Kind::Reg => {
                let name = self.tokens.name(Kind::Reg, "a register")?;
                if let Some(&reg) = self.scope.regs.get(&name) {
                    return Ok(reg.into());
                }
                if self.later_types.is_none() {
                    // Looking ahead reads operands too, and must not start again.
                    self.later_types = Some(HashMap::new());
                    self.later_types = Some(self.later_types());
                }
                let Some(&ty) = self.later_types.as_ref().and_then(|types| types.get(&name)) else {
                    let guess = did_you_mean(text, self.scope.regs.keys().map(|it| Sigilled('%', it).to_string()));
                    return Err(Error::syntax(position, format!("{text} is read before it is assigned{guess}")));
                };
                self.assigned(Target { name, ty: None, position }, ty).map(Operand::from)
            }
            _ => self.tokens.literal(),
        }
    }

    /// Reads operands up to whatever cannot start one.
    fn operands(&mut self) -> Result<Vec<Operand>, Error> {
        let mut operands = Vec::new();
        if self.tokens.at_line_end() || self.tokens.kind() == Kind::Location || matches!(self.tokens.peek(), ")" | "{")
        {
            return Ok(operands);
        }
        loop {
            operands.push(self.operand()?);
            if !self.tokens.eat(",") {
                return Ok(operands);
            }
            self.tokens.skip_lines();
        }
    }

    fn plain(&mut self, op: Op, mut target: Option<Target<'t>>) -> Result<(), Error> {
        if let Some(target) = target.take_if(|_| op == Op::VaArgStruct) {
            let layout = self.tokens.struct_name(self.types)?;
            let list = self.tokens.expect(",").and_then(|()| self.operand())?;
            let result = self.locate().and_then(|()| self.assigned(target, Type::I64))?;
            self.builder.va_arg_struct(result, layout, list);
            return Ok(());
        }
        let operands = self.operands()?;
        self.locate()?;
        match target {
            None => self.builder.effect(op, &operands),
            Some(Target { name, ty: None, .. }) if !self.scope.regs.contains_key(&name) => {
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
        let (in_memory, position) = (self.tokens.eat("["), self.tokens.position());
        let reg = self.operand()?.reg().ok_or_else(|| Error::syntax(position, "a variable is bound to a register"))?;
        if in_memory {
            self.tokens.expect("]")?;
        }
        self.locate().map(|()| self.builder.declare(op, name, ty, reg, in_memory))
    }

    fn access(
        &mut self,
        op: Op,
        chunk: Chunk,
        ordering: Option<Ordering>,
        target: Option<Target<'t>>,
    ) -> Result<(), Error> {
        self.tokens.expect("[")?;
        let base = self.operand()?;
        let position = self.tokens.position();
        let offset = i32::try_from(self.tokens.offset()?);
        let offset =
            offset.map_err(|_| Error::syntax(position, "an offset has 32 bits; `add` a larger one to the base"))?;
        self.tokens.expect("]")?;
        if let Some(ordering) = ordering {
            let values = if self.tokens.eat(",") { self.operands()? } else { Vec::new() };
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

    fn call(&mut self, op: Op, targets: Vec<Target<'t>>) -> Result<(), Error> {
        let callee = self.operand()?;
        self.tokens.expect("(")?;
        self.tokens.skip_lines();
        let arguments = self.operands()?;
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
        let types = module.signatures()[signature].results.clone();
        self.locate()?;
        let mut results = Vec::new();
        for (index, target) in targets.into_iter().enumerate() {
            results.push(self.assigned(target, types.get(index).copied().unwrap_or(Type::I64))?);
        }
        self.builder.call_with(&results, op, callee, signature, &arguments);
        Ok(())
    }
}

fn read_target<'t>(tokens: &mut Tokens<'t>) -> Result<Target<'t>, Error> {
    let position = tokens.position();
    let name = tokens.name(Kind::Reg, "a register")?;
    let ty = if tokens.eat(":") { Some(tokens.ty()?) } else { None };
    Ok(Target { name, ty, position })
}

/// The chunk stands after the op and before its mark or ordering: `load.i64.immutable`, `atomic.add.u8.relaxed`.
fn find_op(word: &str) -> Result<(Op, Option<Chunk>, Option<Ordering>), String> {
    let unknown =
        |name: &str| format!("unknown instruction `{word}`{}", did_you_mean(name, Op::ALL.iter().map(|op| op.name())));
    let named = |name: &str| Op::from_name(name).ok_or_else(|| unknown(name));
    let mut parts = word.splitn(3, '.');
    match parts.next() {
        Some(stem @ ("load" | "store")) => {
            let chunk = parts.next().and_then(Chunk::from_name);
            let chunk = chunk.ok_or_else(|| format!("`{stem}` needs a size, as in `{stem}.i64` or `{stem}.u8`"))?;
            let op = parts.next().map_or_else(|| named(stem), |mark| named(&format!("{stem}.{mark}")))?;
            Ok((op, Some(chunk), None))
        }
        Some("atomic") => {
            let op = named(&format!("atomic.{}", parts.next().unwrap_or("")))?;
            let rest = parts.next().and_then(|rest| rest.split_once('.'));
            let rest = rest.and_then(|(chunk, ordering)| Chunk::from_name(chunk).zip(Ordering::from_name(ordering)));
            let (chunk, ordering) =
                rest.ok_or_else(|| format!("`{op}` needs a size and an ordering, as in `{op}.i32.seq_cst`"))?;
            Ok((op, Some(chunk), Some(ordering)))
        }
        _ => Ok((named(word)?, None, None)),
    }
}
