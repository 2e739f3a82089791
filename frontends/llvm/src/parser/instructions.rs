//! Reads instructions, and the constant expressions that are written like them.

use mach::Ordering;

use super::Parser;
use crate::ast::{Access, Attributes, Call, Instruction, Landing, LocalId, Operand, Operation, Param, Prototype};
use crate::lexer::Token;
use crate::types::{Type, TypeId, Types};
use crate::{Offset, Result, invalid, unsupported};

impl<'a> Parser<'a> {
    pub(super) fn instruction(&mut self) -> Result<Instruction<'a>> {
        let result = (self.token == Token::Local).then(|| self.local()).transpose()?;
        if result.is_some() {
            self.expect("=")?;
        }
        let (at, word) = (self.at, self.take(Token::Word, "an instruction")?);
        let operation = match self.computation(word, false)? {
            Some(operation) => operation,
            None => self.action(word, at)?,
        };
        let (mut align, mut location, mut profile) = (None, None, None);
        while self.eat(",") {
            match self.text {
                "addrspace" => self.address_space()?,
                "align" => {
                    self.advance();
                    align = Some(self.alignment()?);
                }
                _ => match (self.take(Token::Metadata, "metadata")?, self.metadata()?) {
                    ("!dbg", node) => location = node,
                    ("!prof", node) => profile = node,
                    _ => {}
                },
            }
        }
        Ok(Instruction { at, result, operation, align, location, profile })
    }

    /// The rest of an operation that only computes, if the word starts one. As a constant expression it has its operands
    /// in parentheses, each with its type.
    pub(super) fn computation(&mut self, word: &'a str, is_constant: bool) -> Result<Option<Operation<'a>>> {
        let read: fn(&mut Self, &'a str, bool) -> Result<Operation<'a>> = match word {
            "add" | "sub" | "mul" | "udiv" | "sdiv" | "urem" | "srem" | "shl" | "lshr" | "ashr" | "and" | "or"
            | "xor" | "fadd" | "fsub" | "fmul" | "fdiv" | "frem" => {
                |this, word, is_constant| this.pair(is_constant).map(|pair| Operation::Binary(pair[0].ty, word, pair))
            }
            "icmp" | "fcmp" => |this, predicate, is_constant| {
                let pair = this.pair(is_constant)?;
                Ok(Operation::Compare(this.with_lanes_of(pair[0].ty, Types::BOOL), predicate, pair))
            },
            "trunc" | "zext" | "sext" | "fptrunc" | "fpext" | "fptoui" | "fptosi" | "uitofp" | "sitofp"
            | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" => |this, word, _| {
                let operand = this.operand()?;
                this.expect("to")?;
                Ok(Operation::Cast(this.ty()?, word, operand))
            },
            "getelementptr" => |this, _, _| {
                let (ty, mut operands) = (this.ty()?, Vec::new());
                while operands.is_empty() && this.expect(",").map(|()| true)? || this.eat_operand_comma() {
                    this.skip_flags()?;
                    operands.push(this.operand()?);
                }
                Ok(Operation::ElementPointer(ty, operands))
            },
            "fneg" => |this, _, _| this.operand().map(|it| Operation::Negate(it.ty, it)),
            "freeze" => |this, _, _| this.operand().map(|it| Operation::Freeze(it.ty, it)),
            "select" => |this, _, _| this.operands::<3>().map(|all| Operation::Select(all[1].ty, Box::new(all))),
            "extractvalue" => |this, _, _| Ok(Operation::ExtractValue(this.operand()?, this.indices()?)),
            "insertvalue" => |this, _, _| Ok(Operation::InsertValue(this.operands()?, this.indices()?)),
            "extractelement" => |this, _, _| Ok(Operation::ExtractElement(this.operands()?)),
            "insertelement" => |this, _, _| Ok(Operation::InsertElement(Box::new(this.operands()?))),
            "shufflevector" => |this, _, _| {
                let all = this.operands::<3>()?;
                let lane = this.types.lanes(all[0].ty).1;
                Ok(Operation::Shuffle(this.with_lanes_of(all[2].ty, lane), Box::new(all)))
            },
            _ => return Ok(None),
        };
        let word = match (word, self.skip_flags()?.filter(|_| !is_constant)) {
            ("icmp" | "fcmp", _) => self.take(Token::Word, "a predicate")?,
            ("add", Some("nsw")) => "add nsw",
            ("sub", Some("nsw")) => "sub nsw",
            ("sdiv", Some("exact")) => "sdiv exact",
            _ => word,
        };
        if is_constant { self.in_parentheses(|this| read(this, word, true)) } else { read(self, word, false) }.map(Some)
    }

    fn pair(&mut self, both_have_types: bool) -> Result<[Operand<'a>; 2]> {
        let first = self.operand()?;
        self.expect(",")?;
        let second = if both_have_types { self.operand() } else { self.operand_of(first.ty) }?;
        Ok([first, second])
    }

    /// `lane`, or a vector of it if `shape` is a vector.
    fn with_lanes_of(&mut self, shape: TypeId, lane: TypeId) -> TypeId {
        let types = &mut self.types;
        if let Type::Vector(count, _) = *types.get(shape) { types.intern(Type::Vector(count, lane)) } else { lane }
    }

    fn indices(&mut self) -> Result<Vec<u32>> {
        let mut indices = Vec::new();
        while self.eat_operand_comma() {
            indices.push(self.number(Token::Integer)?);
        }
        Ok(indices)
    }

    fn label(&mut self) -> Result<LocalId> {
        self.expect("label")?;
        self.local()
    }

    fn comma_then<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(",")?;
        read(self)
    }

    /// The rest of an instruction that is never a constant.
    fn action(&mut self, word: &'a str, at: Offset) -> Result<Operation<'a>> {
        Ok(match word {
            "call" => Operation::Call(self.call(false)?),
            "invoke" => {
                let call = self.call(false)?;
                let next = self.expect("to").and_then(|()| self.label())?;
                Operation::Invoke(call, [next, self.expect("unwind").and_then(|()| self.label())?])
            }
            "landingpad" => {
                let mut landing = Landing { ty: self.ty()?, is_cleanup: self.eat("cleanup"), clauses: Vec::new() };
                while matches!(self.text, "catch" | "filter") {
                    landing.clauses.push((self.advance() == "filter", self.operand()?));
                }
                Operation::Landing(Box::new(landing))
            }
            "resume" => Operation::Resume(self.operand()?),
            "tail" | "notail" | "musttail" => {
                Operation::Call(self.expect("call").and_then(|()| self.call(word == "musttail"))?)
            }
            "phi" => self.phi()?,
            "alloca" => {
                let ty = self.ty()?;
                let has_count = !self.lexer.remainder().trim_start().starts_with('a') && self.eat_operand_comma();
                Operation::Alloca(ty, has_count.then(|| self.operand()).transpose()?)
            }
            "load" => {
                let (is_atomic, is_volatile) = (self.eat("atomic"), self.eat("volatile"));
                let (ty, address) = (self.ty()?, self.comma_then(Self::operand)?);
                Operation::Load(
                    ty,
                    Access { is_volatile, ordering: is_atomic.then(|| self.ordering()).transpose()? },
                    address,
                )
            }
            "store" => {
                let (is_atomic, is_volatile, operands) = (self.eat("atomic"), self.eat("volatile"), self.operands()?);
                Operation::Store(
                    Access { is_volatile, ordering: is_atomic.then(|| self.ordering()).transpose()? },
                    operands,
                )
            }
            "atomicrmw" => {
                self.eat("volatile");
                let (operation, operands) = (self.take(Token::Word, "an operation")?, self.operands()?);
                Operation::Modify(operation, self.ordering()?, operands)
            }
            "cmpxchg" => self.compare_exchange()?,
            "fence" => {
                let is_for_signals = self.lexer.remainder().starts_with("(\"singlethread\")");
                Operation::Fence(Some(self.ordering()?).filter(|_| !is_for_signals))
            }
            "va_arg" => {
                let list = self.operand()?;
                Operation::VaArg(self.comma_then(Self::ty)?, list)
            }
            "ret" => match self.ty()? {
                Types::VOID => Operation::Return(None),
                ty => Operation::Return(Some(self.operand_of(ty)?)),
            },
            "br" if self.text == "label" => Operation::Jump(self.label()?),
            "br" => Operation::Branch(self.operand()?, [self.comma_then(Self::label)?, self.comma_then(Self::label)?]),
            "switch" => {
                let (value, default, mut cases) = (self.operand()?, self.comma_then(Self::label)?, Vec::new());
                self.expect("[")?;
                while !self.eat("]") {
                    cases.push((self.operand()?, self.comma_then(Self::label)?));
                }
                Operation::Switch(value, default, cases)
            }
            "indirectbr" => {
                let address = self.operand()?;
                self.comma_then(|this| this.expect("["))?;
                Operation::IndirectBranch(address, self.list("]", Self::label)?)
            }
            "unreachable" => Operation::Unreachable,
            "callbr" => return unsupported(at, "`callbr`, or `asm goto`,"),
            "catchswitch" | "catchret" | "cleanupret" | "catchpad" | "cleanuppad" => {
                return unsupported(at, format!("Windows's exception handling, as by `{word}`,"));
            }
            "addrspacecast" => return unsupported(at, "`addrspacecast`"),
            _ => return invalid(at, format!("`{word}` is not an instruction")),
        })
    }

    fn phi(&mut self) -> Result<Operation<'a>> {
        self.skip_flags()?;
        let (ty, mut incoming) = (self.ty()?, Vec::new());
        while if incoming.is_empty() { self.text == "[" } else { self.eat_operand_comma() } {
            self.expect("[")?;
            incoming.push((self.operand_of(ty)?, self.comma_then(Self::local)?));
            self.expect("]")?;
        }
        Ok(Operation::Phi(ty, incoming))
    }

    /// What orders accesses among all threads does so within any narrower scope too.
    fn ordering(&mut self) -> Result<Ordering> {
        if self.eat("syncscope") {
            self.skip_brackets()?;
        }
        let ordering = match self.text {
            "unordered" | "monotonic" => Some(Ordering::Relaxed),
            word => Ordering::from_name(word),
        };
        ordering.inspect(|_| _ = self.advance()).map_or_else(|| self.expected("an ordering"), Ok)
    }

    fn compare_exchange(&mut self) -> Result<Operation<'a>> {
        _ = (self.eat("weak"), self.eat("volatile"));
        let operands = self.operands::<3>()?;
        // Mach has one ordering for both outcomes, which must be as strong as either.
        let ordering = match (self.ordering()?, self.ordering()?) {
            (_, Ordering::SeqCst) => Ordering::SeqCst,
            (Ordering::Relaxed, failure) => failure,
            (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
            (success, _) => success,
        };
        let ty = self.types.intern(Type::Struct { fields: vec![operands[1].ty, Types::BOOL], is_packed: false });
        Ok(Operation::CompareExchange(ty, ordering, Box::new(operands)))
    }

    fn call(&mut self, must_tail: bool) -> Result<Box<Call<'a>>> {
        self.skip_flags()?;
        self.convention()?;
        let mut result = self.param_attributes()?;
        self.address_space()?;
        let (ty, callee) = (self.ty()?, self.operand_of(Types::POINTER)?);
        let fixed;
        (result.ty, fixed) = match *self.types.get(ty) {
            Type::Function { result, ref params, is_variadic } => (result, is_variadic.then_some(params.len())),
            _ => (ty, None),
        };
        self.expect("(")?;
        let passed = self.list(")", |this| {
            if this.text == "..." {
                return unsupported(this.at, "passing on `...` in a tail call");
            }
            let param = Param { ty: this.ty()?, ..this.param_attributes()? };
            Ok((param, this.operand_of(param.ty)?))
        })?;
        let ((params, arguments), mut attributes) = (passed.into_iter().unzip(), Attributes::default());
        while self.is_on_same_line() && self.text != "to" && self.function_attribute(&mut attributes)? {}
        // The bundles of `llvm.assume` are hints, and any others ask for something.
        if self.text == "[" {
            let is_assumption = self.source.text[callee.at as usize..].starts_with("@llvm.assume(");
            if is_assumption { self.skip_brackets() } else { unsupported(self.at, "an operand bundle") }?;
        }
        let prototype = Prototype { result, params, fixed, attributes };
        Ok(Box::new(Call { callee, prototype, arguments, must_tail }))
    }
}
