//! Parses the statements of control, and their labels.

use super::{BodyParser, Open, Operands, Target};
use crate::limits::MAX_LISTED_ERRORS;
use crate::text::lexer::Kind;
use crate::{Clause, Error, Label, Op, Position, Syntax, Type, did_you_mean};

impl<'t> BodyParser<'_, 't> {
    /// The verifier would find these too, but could not guess what was meant.
    pub(super) fn check_labels(&mut self) {
        let labels = self.scope.labels.iter().map(|(&name, &(_, position))| (name, position));
        let mut missing: Vec<(&str, Position)> = labels.clone().filter(|it| it.1 != Position::NONE).collect();
        missing.sort_by_key(|(_, position)| position.offset());
        for (name, position) in missing.into_iter().take(MAX_LISTED_ERRORS.saturating_sub(self.errors.len())) {
            let guess = did_you_mean(name, labels.clone().filter(|it| it.1 == Position::NONE).map(|it| it.0));
            self.errors.push(Error::syntax(position, format!("this label is never placed{guess}")));
        }
    }

    pub(super) fn close(&mut self, open: Open<'t>) -> Result<(), Error> {
        match open {
            Open::Case => return Ok(()),
            Open::Then if self.tokens.eat_ahead("else") => {
                self.builder.otherwise();
                if self.tokens.peek() == "if" {
                    self.open.push(Open::ElseIf);
                    return Ok(());
                }
                return self.enter(Open::Last);
            }
            Open::Try => {
                if !self.tokens.eat_ahead("with") {
                    return Err(self.tokens.expected("`with` and a handler"));
                }
                let target = self.target()?;
                let exception = self.assigned(target, Type::Val)?;
                self.builder.try_handler(exception);
                return self.enter(Open::Last);
            }
            Open::Catch { recursive, handlers, next } => {
                if next == if recursive { handlers.len() } else { 0 } {
                    handlers.iter().for_each(|(name, _)| _ = self.scope.handlers.get_mut(name).and_then(Vec::pop));
                }
                if let Some(&(_, label)) = handlers.get(next) {
                    self.tokens.eat_ahead("with");
                    self.tokens.take(Kind::Word, "a label")?;
                    self.builder.handler(label);
                    return self.enter(Open::Catch { recursive, handlers, next: next + 1 });
                }
            }
            _ => {}
        }
        self.builder.end();
        while self.open.pop_if(|open| matches!(open, Open::ElseIf)).is_some() {
            self.builder.end();
        }
        Ok(())
    }

    fn enter(&mut self, open: Open<'t>) -> Result<(), Error> {
        self.open.push(open);
        self.tokens.open_brace()
    }

    /// Reads a test and just as many operands as it has. A lone operand is tested for `true`.
    fn test(&mut self) -> Result<(Op, Operands), Error> {
        let test = match self.tokens.kind() {
            Kind::Word => {
                let tests = || Op::ALL.iter().copied().filter(|op| op.syntax() == Syntax::Test);
                let found =
                    self.tokens.keyword("a test", |it| Op::from_name(it).filter(|op| op.syntax() == Syntax::Test));
                found.map_err(|error| self.tokens.with_guess(&error, tests().map(Op::name)))?
            }
            _ => Op::True,
        };
        let mut operands = Operands::from_elem(self.operand()?, 1);
        while operands.len() < test.operands().len() {
            self.tokens.expect(",")?;
            operands.push(self.operand()?);
        }
        Ok((test, operands))
    }

    fn label(&mut self) -> Result<Label, Error> {
        self.mention_label(false)
    }

    fn mention_label(&mut self, places: bool) -> Result<Label, Error> {
        let name = self.tokens.take(Kind::Word, "a label")?;
        let new = || (self.builder.named_label(name), self.builder.position);
        let (label, unplaced) = self.scope.labels.entry(name).or_insert_with(new);
        if places {
            *unplaced = Position::NONE;
        }
        Ok(*label)
    }

    pub(super) fn control(&mut self, op: Op, position: Position) -> Result<(), Error> {
        match op {
            Op::If => {
                let (test, operands) = self.test()?;
                self.locate()?;
                self.builder.begin_if(test, &operands);
                return self.enter(Open::Then);
            }
            Op::Switch => {
                let index = self.operand()?;
                self.locate()?;
                self.builder.begin_switch(index);
                return self.enter(Open::Switch);
            }
            Op::Try => {
                self.locate()?;
                self.builder.begin_try();
                return self.enter(Open::Try);
            }
            Op::Catch => return self.catch(),
            Op::Return => {
                let mut results = Operands::new();
                self.operands(&mut results)?;
                self.locate()?;
                self.builder.ret(&results);
            }
            Op::Exit => {
                let handlers = &self.scope.handlers;
                let label =
                    self.tokens.keyword("a handler of a catch around this", |it| handlers.get(it)?.last().copied());
                let visible = handlers.iter().filter(|(_, labels)| !labels.is_empty()).map(|(&name, _)| name);
                let label = label.map_err(|error| self.tokens.with_guess(&error, visible))?;
                self.locate()?;
                self.builder.exit(label);
            }
            Op::Label if self.tokens.kind() == Kind::Symbol => {
                let symbol = self.tokens.symbol(self.builder.module())?;
                self.builder.place_symbol(symbol);
            }
            Op::Jump if matches!(self.tokens.kind(), Kind::Reg | Kind::Symbol | Kind::Number) => {
                let address = self.operand()?;
                self.locate()?;
                self.builder.jump_indirect(address);
            }
            Op::Label => {
                let label = self.mention_label(true)?;
                self.builder.place(label);
            }
            Op::Jump => {
                let label = self.label()?;
                self.locate()?;
                self.builder.jump(label);
            }
            Op::Unwind => {
                let label = self.label()?;
                self.locate()?;
                self.builder.unwind_to(label);
            }
            Op::Branch => {
                let (test, operands) = self.test()?;
                let yes = self.tokens.expect(",").and_then(|()| self.label())?;
                let no = self.tokens.expect(",").and_then(|()| self.label())?;
                self.locate()?;
                self.builder.branch(test, &operands, yes, no);
            }
            _ => return Err(Error::syntax(position, format!("`{op}` does not continue the construct that is open"))),
        }
        self.tokens.end_line()
    }

    pub(super) fn landing(&mut self, targets: Vec<Target>, position: Position) -> Result<(), Error> {
        let Ok([exception, selector]) = <[Target; 2]>::try_from(targets) else {
            return Err(Error::syntax(position, "`landing` gives two results, the exception and the selector"));
        };
        let received = [self.assigned(exception, Type::I64)?, self.assigned(selector, Type::I32)?];
        let label = self.mention_label(true)?;
        self.tokens.expect(",").and_then(|()| self.tokens.expect("personality"))?;
        let (tokens, module) = (&mut *self.tokens, self.builder.module());
        let (personality, mut clauses) = (tokens.symbol(module)?, Vec::new());
        while tokens.eat(",") {
            tokens.skip_lines();
            clauses.push(if tokens.eat("cleanup") {
                Clause::Cleanup
            } else if tokens.eat("catch") {
                Clause::Catch(if tokens.eat("0") { None } else { Some(tokens.symbol(module)?) })
            } else if tokens.eat("filter") {
                Clause::Filter(tokens.tuple(|it| it.symbol(module))?)
            } else {
                return Err(tokens.expected("`cleanup`, `catch` or `filter`"));
            });
        }
        self.locate()?;
        self.builder.landing(label, received, personality, &clauses);
        self.tokens.end_line()
    }

    /// The handlers come after the exits to them, so their names are read ahead.
    fn catch(&mut self) -> Result<(), Error> {
        let recursive = self.tokens.eat("rec");
        self.builder.begin_catch(recursive);
        self.tokens.open_brace()?;
        let (body, first) = (self.tokens.at, Label::new(self.builder.function.label_count));
        let mut handlers = Vec::new();
        self.tokens.skip_block();
        while self.tokens.eat_ahead("with") {
            let position = self.tokens.position();
            let name = self.tokens.take(Kind::Word, "a label")?;
            let visible = self.scope.handlers.entry(name).or_default();
            if visible.last() >= Some(&first) {
                return Err(Error::syntax(position, "this catch has two handlers of that name"));
            }
            let label = self.builder.named_label(name);
            visible.push(label);
            handlers.push((name, label));
            self.tokens.open_brace()?;
            self.tokens.skip_block();
        }
        self.tokens.at = body;
        self.open.push(Open::Catch { recursive, handlers, next: 0 });
        Ok(())
    }

    pub(super) fn case(&mut self) -> Result<(), Error> {
        if self.tokens.eat("default") {
            self.builder.default_case();
        } else if self.tokens.eat("case") {
            self.builder.case(&self.tokens.list(|tokens| tokens.integer(64))?);
        } else {
            return Err(self.tokens.expected("`case` or `default`"));
        }
        self.enter(Open::Case)
    }
}
