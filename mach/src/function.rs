//! A function's body: one flat array, in which ops such as `if` and `end` mark the structure.

use crate::collections::{Names, Span, keywords};
use crate::{Binding, Chunk, DebugTypeId, LocationId, Op, Ordering, SignatureId, StructId, Symbol, Type, Variable};

crate::index_type! {
    /// A register of one function. It has one type, and may be assigned many times.
    Reg
}

crate::index_type! {
    /// A handler of a `catch`, or a place to jump to, in one function.
    Label
}

keywords! {
    /// A wish about how one function is compiled.
    #[non_exhaustive]
    FunctionOption {
        /// Prefer small code to fast code.
        Small = "small",
        /// Compute an expression each time that it is written.
        NoCse = "nocse",
        /// Refuse the function if the collector could run in it.
        NoPoll = "nopoll",
        /// Inline it more readily than its size alone suggests.
        Inline = "inline",
        /// Inline it wherever that can be done.
        AlwaysInline = "alwaysinline",
        /// Never inline it.
        NoInline = "noinline",
        /// Any other module that needs it has a copy of its own. So it gets no code unless this module needs that.
        Discardable = "discardable",
    }
}

/// A byte offset in the text that a module was parsed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position(pub(crate) u32);

impl Default for Position {
    fn default() -> Self {
        Self::NONE
    }
}

impl Position {
    pub const NONE: Self = Self(u32::MAX);

    /// For a front end, whose own text the offset is in.
    pub fn at(offset: u32) -> Self {
        Self(offset)
    }

    pub fn offset(self) -> Option<usize> {
        (self != Self::NONE).then_some(self.0 as usize)
    }
}

/// An operand whose type is settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    Reg(Reg),
    /// Its bits are normalised, and its type is plain.
    Const(Type, i64),
    Symbol(Symbol),
}

/// What an instruction carries beside its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    None,
    /// Of a load or store, whose first operand is the base.
    Access(Chunk, i32),
    Atomic(Chunk, Ordering, i32),
    /// Of `va_arg.struct`.
    Struct(StructId),
    Variable(Variable),
    /// Of a call, whose first operand is the callee.
    Signature(SignatureId),
    /// Of an `if`.
    Test(Op),
    /// Of a handler, `exit`, label or `jump`.
    Label(Label),
    Branch(Op, Label, Label),
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub op: Op,
    pub detail: Detail,
    pub location: LocationId,
    pub position: Position,
    pub(crate) args: Span,
    pub(crate) results: Span,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub symbol: Symbol,
    pub signature: SignatureId,
    pub location: LocationId,
    pub result_type: Option<DebugTypeId>,
    pub body: Vec<Instruction>,
    /// The parameters come first.
    pub reg_types: Vec<Type>,
    pub param_count: usize,
    pub label_count: usize,
    /// How many instructions are a `variable` or a `parameter`.
    pub(crate) declaration_count: usize,
    /// The position of the closing brace.
    pub(crate) end: Position,
    pub(crate) options: u8,
    /// A bit for each op that the body may have.
    pub(crate) ops: [u64; Op::ALL.len().div_ceil(64)],
    /// Whether a tail call of itself can be a loop: all that an entry does is to assign the parameters' registers.
    pub(crate) can_restart: bool,
    pub(crate) args: Vec<Arg>,
    pub(crate) results: Vec<Reg>,
    pub(crate) reg_names: Names,
    pub(crate) label_names: Names,
    /// If it had `i128`s, which have been split in two: the function before that, for the verifier and the printer.
    pub(crate) as_written: Option<Box<Function>>,
}

impl Function {
    #[inline]
    pub fn args(&self, instruction: &Instruction) -> &[Arg] {
        &self.args[instruction.args.range()]
    }

    #[inline]
    pub fn results(&self, instruction: &Instruction) -> &[Reg] {
        &self.results[instruction.results.range()]
    }

    pub fn params(&self) -> impl ExactSizeIterator<Item = Reg> + Clone + use<> {
        (0..self.param_count).map(Reg::new)
    }

    /// A register that the function does not have counts as `i64` here; the verifier refuses it.
    #[inline]
    pub fn type_of(&self, arg: Arg) -> Type {
        match arg {
            Arg::Reg(reg) => self.reg_types.get(reg.index()).copied().unwrap_or(Type::I64),
            Arg::Const(ty, _) => ty,
            Arg::Symbol(_) => Type::I64,
        }
    }

    /// With its `i128`s whole.
    pub fn as_written(&self) -> &Function {
        self.as_written.as_deref().unwrap_or(self)
    }

    pub fn has(&self, option: FunctionOption) -> bool {
        self.options & 1 << option as u8 != 0
    }

    /// The instructions with an op. Most functions lack a rare one, and then this takes no time.
    #[inline]
    pub fn with_op(&self, op: Op) -> impl Iterator<Item = &Instruction> {
        let may_have = self.ops[op as usize / 64] >> (op as usize % 64) & 1 != 0;
        if may_have { &self.body[..] } else { &[] }.iter().filter(move |it| it.op == op)
    }

    /// How many instructions it has, less those that are only for debuggers.
    pub fn size(&self) -> usize {
        self.body.len() - self.declaration_count
    }

    /// The registers that `variable` and `parameter` follow.
    pub fn declared(&self) -> impl Iterator<Item = (Reg, Binding)> {
        let body = if self.declaration_count == 0 { &[][..] } else { &self.body };
        body.iter().filter_map(|instruction| match (instruction.detail, self.args(instruction)) {
            (Detail::Variable(variable), &[Arg::Reg(reg)]) => Some((reg, variable.binding)),
            _ => None,
        })
    }

    /// The symbols that `label` defines in it. A copy of its body would define them twice, so it cannot be inlined if
    /// there are any.
    pub fn label_symbols(&self) -> impl Iterator<Item = Symbol> {
        let labels = self.with_op(Op::LabelSymbol).filter(|it| it.detail == Detail::None);
        labels.filter_map(|label| if let &[Arg::Symbol(symbol)] = self.args(label) { Some(symbol) } else { None })
    }

    /// If not, debuggers are shown the Mach text itself.
    pub fn states_locations(&self) -> bool {
        self.location != LocationId::NONE
            || self.body.iter().any(|instruction| instruction.location != LocationId::NONE)
    }

    pub fn reg_name(&self, reg: Reg) -> Option<&str> {
        self.reg_names.get(reg.index())
    }

    /// Whether a register has no name, or a number for one, as the printer would give it.
    #[inline]
    pub fn is_anonymous(&self, reg: Reg) -> bool {
        self.reg_names.is_number(reg.index())
    }

    /// Whether it is a tail call of this very function, and so a loop.
    pub fn restarts(&self, instruction: &Instruction) -> bool {
        instruction.op == Op::TailCall
            && self.can_restart
            && self.args(instruction).first() == Some(&Arg::Symbol(self.symbol))
    }
}
