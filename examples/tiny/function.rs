//! Translates the body of a function as it reads it.

use machlift::{Builder, Chunk, Location, LocationId, Name, Op, Operand, Reg, Type};

use crate::syntax::{Result, Token, Tokens};
use crate::{CELL_BYTES, HEAD, HEADER, INT, LIST, Program, TAIL};

/// From those that bind least.
const OPERATORS: [&[(&str, Op)]; 3] =
    [&[("<", Op::Lt), (">", Op::Gt)], &[("+", Op::Add), ("-", Op::Sub)], &[("*", Op::Mul)]];

struct Function<'f, 'a> {
    body: Builder<'f>,
    program: &'f Program<'a>,
    tokens: &'f mut Tokens<'a>,
    name: Name,
    /// Innermost last. A variable is just a register, since Mach's may be assigned many times.
    variables: Vec<(&'a str, Reg)>,
}

pub fn translate<'f, 'a>(
    mut body: Builder<'f>,
    program: &'f Program<'a>,
    tokens: &'f mut Tokens<'a>,
    name: Token,
    params: &[(Token<'a>, Type)],
) -> Result<()> {
    let mut function =
        Function { name: body.module().add_name(name.text), body, program, tokens, variables: Vec::new() };
    let start = function.locate(name);
    function.body.set_function_location(start);
    for (&(name, _), reg) in params.iter().zip(function.body.params()) {
        function.declare(Op::Parameter, name, reg);
    }
    function.block()?;
    Ok(function.body.finish()?)
}

impl<'a> Function<'_, 'a> {
    /// Says where the instructions that follow come from.
    fn locate(&mut self, token: Token) -> LocationId {
        let mut location = Location::new(self.program.file, token.line, token.column);
        location.function = self.name;
        let location = self.body.module().add_location(location);
        self.body.set_location(location);
        location
    }

    fn declare(&mut self, op: Op, name: Token<'a>, reg: Reg) {
        let (shown, ty) = (self.body.module().add_name(name.text), self.body.type_of(reg.into()));
        self.body.declare(op, shown, self.program.debug_types[&ty], reg, false);
        self.variables.push((name.text, reg));
    }

    fn variable(&self, name: Token) -> Result<Reg> {
        let found = self.variables.iter().rfind(|(own, _)| *own == name.text);
        found.map_or_else(|| name.fault("there is no such variable"), |&(_, reg)| Ok(reg))
    }

    fn block(&mut self) -> Result<()> {
        let outer = self.variables.len();
        self.tokens.expect("{")?;
        while !self.tokens.eat("}") {
            self.statement()?;
        }
        self.variables.truncate(outer);
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        let first = self.tokens.name()?;
        self.locate(first);
        match first.text {
            "var" => {
                let name = self.tokens.name()?;
                let value = self.tokens.expect("=").and_then(|()| self.expression(0))?;
                let reg = self.body.op(Op::Move, &[value.into()]);
                self.declare(Op::Variable, name, reg);
            }
            "if" => {
                let test = self.expression(0)?;
                self.body.begin_if(Op::True, &[test.into()]);
                self.block()?;
                if self.tokens.eat("else") {
                    self.body.otherwise();
                    self.block()?;
                }
                self.body.end();
            }
            "while" => {
                let again = self.body.label();
                self.body.place(again);
                let test = self.expression(0)?;
                self.body.begin_if(Op::True, &[test.into()]);
                self.block()?;
                self.body.jump(again);
                self.body.end();
            }
            "return" => {
                let value = self.expression(0)?;
                self.body.ret(&[value.into()]);
            }
            _ if self.tokens.eat("=") => {
                let variable = self.variable(first)?;
                let value = self.expression_of(self.body.type_of(variable.into()))?;
                self.body.assign(variable, Op::Move, &[value]);
            }
            _ => _ = self.call(first)?,
        }
        Ok(())
    }

    fn expression_of(&mut self, ty: Type) -> Result<Operand> {
        let (start, value) = (self.tokens.peek(), self.expression(0)?);
        self.typed(start, value, ty)
    }

    fn typed(&self, at: Token, value: Reg, ty: Type) -> Result<Operand> {
        let wanted = if ty == INT { "expected an int" } else { "expected a list" };
        if self.body.type_of(value.into()) == ty { Ok(value.into()) } else { at.fault(wanted) }
    }

    fn expression(&mut self, level: usize) -> Result<Reg> {
        let Some(operators) = OPERATORS.get(level) else { return self.atom() };
        let mut left = self.expression(level + 1)?;
        while let Some(&(_, op)) = operators.iter().find(|(sign, _)| *sign == self.tokens.peek().text) {
            let (sign, right) = (self.tokens.take(), self.expression(level + 1)?);
            let operands = [self.typed(sign, left, INT)?, self.typed(sign, right, INT)?];
            left = self.body.reg(INT);
            self.body.assign(left, op, &operands);
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<Reg> {
        let token = self.tokens.take();
        match (token.text, token.text.parse::<i64>()) {
            (_, Ok(number)) => Ok(self.constant(INT, number)),
            ("nil", _) => Ok(self.constant(LIST, 0)),
            ("(", _) => self.expression(0).and_then(|inner| self.tokens.expect(")").map(|()| inner)),
            _ if self.tokens.peek().text == "(" => self.call(token),
            _ => self.variable(token),
        }
    }

    fn constant(&mut self, ty: Type, number: i64) -> Reg {
        let reg = self.body.reg(ty);
        self.body.assign(reg, Op::Const, &[number.into()]);
        reg
    }

    fn arguments(&mut self, types: &[Type]) -> Result<Vec<Operand>> {
        let mut arguments = Vec::new();
        for &ty in types {
            self.tokens.expect(if arguments.is_empty() { "(" } else { "," })?;
            arguments.push(self.expression_of(ty)?);
        }
        if types.is_empty() {
            self.tokens.expect("(")?;
        }
        self.tokens.expect(")").map(|()| arguments)
    }

    fn call(&mut self, name: Token) -> Result<Reg> {
        match (name.text, self.program.functions.get(name.text)) {
            ("cons", _) => {
                // `alloc` may collect. The tail is a root, so it is stored as it is afterwards.
                let fields = self.arguments(&[INT, LIST])?;
                let cell = self.body.op(Op::Alloc, &[i64::from(CELL_BYTES).into()]);
                self.body.store(Op::StoreInit, Chunk::I64, cell.into(), HEADER, self.program.cell_layout.into());
                self.body.store(Op::StoreInit, Chunk::I64, cell.into(), HEAD, fields[0]);
                self.body.store(Op::StoreInit, Chunk::Val, cell.into(), TAIL, fields[1]);
                Ok(cell)
            }
            ("head", _) => self.field(INT, Chunk::I64, HEAD),
            ("tail", _) => self.field(LIST, Chunk::Val, TAIL),
            (_, Some((symbol, types))) => self.arguments(types).map(|arguments| self.body.call(*symbol, &arguments)[0]),
            _ => name.fault("there is no such function"),
        }
    }

    /// An empty list has no cell, so the check stops the program.
    fn field(&mut self, ty: Type, chunk: Chunk, offset: i32) -> Result<Reg> {
        let (list, result) = (self.arguments(&[LIST])?[0], self.body.reg(ty));
        self.body.effect(Op::Checkbound, &[list, 0.into()]);
        self.body.load(result, Op::LoadImmutable, chunk, list, offset);
        Ok(result)
    }
}
