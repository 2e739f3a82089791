//! Prints the body of a function.

use std::fmt::{self, Display, Formatter};

use super::literal::write_constant;
use super::names::{LocalNames, Sigilled, SymbolText};
use super::print_items::{commas, convention, located, marks, offset, quoted, section, signature};
use crate::{
    Arg, Binding, Clause, Detail, Function, FunctionOption, Instruction, Label, Module, Op, Reg, Syntax, Type,
};

/// Deeper code is indented no further, so that the text stays in proportion to it.
const MAX_INDENT: usize = 32;

/// Prints the instructions of one function.
pub struct InstructionText<'a> {
    module: &'a Module,
    function: &'a Function,
    names: LocalNames,
    /// The first instruction that assigns each register that is not a parameter.
    first_assignment: Vec<Option<usize>>,
}

impl<'a> InstructionText<'a> {
    pub fn new(module: &'a Module, function: &'a Function) -> Self {
        let mut first_assignment = vec![None; function.reg_types.len()];
        for (at, instruction) in function.body.iter().enumerate().rev() {
            for reg in function.results(instruction).iter().filter(|reg| reg.index() >= function.param_count) {
                if let Some(first) = first_assignment.get_mut(reg.index()) {
                    *first = Some(at);
                }
            }
        }
        Self { module, function, names: LocalNames::new(function), first_assignment }
    }

    /// A register by itself, as a message names it.
    pub fn reg(function: &Function, reg: Reg) -> String {
        function.reg_name(reg).map_or_else(|| format!("%{}", reg.index()), |name| Sigilled('%', name).to_string())
    }

    /// The instruction at an index of the body, without braces.
    pub fn at(&self, at: usize) -> impl Display {
        fmt::from_fn(move |out| self.write_instruction(out, at))
    }

    pub(super) fn write_function(&self, out: &mut Formatter) -> fmt::Result {
        let Self { module, function, .. } = *self;
        let (own, name) = (&module.signatures()[function.signature], SymbolText(module, function.symbol));
        let params = signature(own, Some(&self.names.regs));
        write!(out, "\n{}{}func {name}{params}", marks(module, function.symbol), convention(own))?;
        FunctionOption::ALL.iter().filter(|&&it| function.has(it)).try_for_each(|option| write!(out, " {option}"))?;
        module.symbol_info(function.symbol).code_align.iter().try_for_each(|to| write!(out, " align {to}"))?;
        function.result_type.iter().try_for_each(|ty| write!(out, " gives $t{}", ty.index()))?;
        writeln!(out, "{}{} {{", section(module, function.symbol), located(function.location))?;
        self.write_early_types(out)?;
        let mut parts: Vec<Op> = Vec::new();
        for (at, &Instruction { op, .. }) in function.body.iter().enumerate() {
            let mut line =
                |depth: usize, text: fmt::Arguments| writeln!(out, "{:1$}{text}", "", 4 * (depth + 1).min(MAX_INDENT));
            if matches!(op, Op::Case | Op::Default | Op::End)
                && parts.pop_if(|it| matches!(it, Op::Case | Op::Default)).is_some()
            {
                line(parts.len(), format_args!("}}"))?;
            }
            match op {
                Op::If | Op::Switch | Op::Catch | Op::CatchRec | Op::Try | Op::Case | Op::Default => {
                    line(parts.len(), format_args!("{} {{", self.at(at)))?;
                    parts.push(op);
                }
                Op::Else | Op::Handler | Op::TryHandler => {
                    line(parts.len().saturating_sub(1), format_args!("}} {} {{", self.at(at)))?
                }
                Op::End => {
                    parts.pop();
                    line(parts.len(), format_args!("}}"))?;
                }
                _ => line(parts.len(), format_args!("{}", self.at(at)))?,
            }
        }
        writeln!(out, "}}")
    }

    /// Code that cannot be reached may read a register that nothing assigns. Text needs an assignment, for its type.
    fn write_early_types(&self, out: &mut Formatter) -> fmt::Result {
        let mut written = vec![false; self.first_assignment.len()];
        for instruction in &self.function.body {
            for &arg in self.function.args(instruction) {
                if let Arg::Reg(reg) = arg
                    && reg.index() >= self.function.param_count
                    && self.first_assignment.get(reg.index()) == Some(&None)
                    && !std::mem::replace(&mut written[reg], true)
                {
                    writeln!(out, "    {}: {} = const 0", self.arg(arg, false), self.function.type_of(arg))?;
                }
            }
        }
        Ok(())
    }

    fn arg(&self, arg: Arg, typed: bool) -> impl Display {
        fmt::from_fn(move |out| match arg {
            Arg::Reg(reg) => Sigilled('%', self.names.regs.get(reg.index()).map_or("?", String::as_str)).fmt(out),
            Arg::Const(ty, bits) => write_constant(out, ty, bits, typed && ty.bits() != 64),
            Arg::Symbol(symbol) => SymbolText(self.module, symbol).fmt(out),
        })
    }

    fn label(&self, label: Label) -> &str {
        self.names.labels.get(label.index()).map_or("?", String::as_str)
    }

    /// A literal that is not of 64 bits states its type, unless a register or the table gives it one.
    fn operands(&self, op: Op, args: &[Arg], results: &[Reg]) -> impl Display {
        let groups = op.operands();
        let has_reg = groups.iter().zip(args).any(|(group, arg)| group.is_shared() && matches!(arg, Arg::Reg(_)));
        let is_settled = has_reg || !results.is_empty() && op.result().is_some_and(|group| group.is_shared());
        commas(args.iter().enumerate().map(move |(index, &arg)| {
            let is_implied = groups.get(index).is_some_and(|group| match group.is_shared() {
                true => is_settled,
                false => group.default_type(Type::I64).bits() != 64,
            });
            self.arg(arg, !is_implied)
        }))
    }

    fn write_instruction(&self, out: &mut Formatter, at: usize) -> fmt::Result {
        let instruction = &self.function.body[at];
        let (op, args, results) = (instruction.op, self.function.args(instruction), self.function.results(instruction));
        let targets = commas(results.iter().map(|&reg| {
            let (name, ty) = (self.arg(Arg::Reg(reg), false), self.function.type_of(Arg::Reg(reg)));
            let is_first = self.first_assignment.get(reg.index()) == Some(&Some(at));
            if is_first { format!("{name}: {ty}") } else { name.to_string() }
        }));
        if op == Op::TryHandler {
            return write!(out, "with {targets}");
        }
        if !results.is_empty() {
            write!(out, "{targets} = ")?;
        }
        let space = if args.is_empty() { "" } else { " " };
        match (instruction.detail, args) {
            (Detail::Access(chunk, by), [base, value @ ..]) => {
                let (stem, mark) = op.name().split_at(op.name().find('.').unwrap_or(op.name().len()));
                write!(out, "{stem}.{chunk}{mark} [{}{}]", self.arg(*base, true), offset(by.into()))?;
                value.iter().try_for_each(|&it| write!(out, ", {}", self.arg(it, chunk.loaded_type().bits() != 32)))?;
            }
            (Detail::Atomic(chunk, ordering, by), [base, values @ ..]) => {
                write!(out, "{op}.{chunk}.{ordering} [{}{}]", self.arg(*base, true), offset(by.into()))?;
                values
                    .iter()
                    .try_for_each(|&it| write!(out, ", {}", self.arg(it, chunk.loaded_type().bits() != 32)))?;
            }
            (Detail::Struct(id), [list]) => write!(out, "{op} $s{}, {}", id.index(), self.arg(*list, true))?,
            (Detail::Variable(variable), [first, ..]) => {
                write!(out, "{op} {}: $t{} = ", quoted(self.module, variable.name), variable.ty.index())?;
                let first = self.arg(*first, true);
                match variable.binding {
                    Binding::Register => write!(out, "{first}"),
                    Binding::Memory => write!(out, "[{first}]"),
                    Binding::Indirect => write!(out, "[[{first}]]"),
                    Binding::Value if args.len() == 2 => write!(out, "value none"),
                    Binding::Value => write!(out, "value {first}"),
                }?;
                if let [.., Arg::Const(_, start), Arg::Const(_, bytes @ 1..)] = args {
                    write!(out, " bytes {start} to {}", start + bytes)?;
                }
            }
            (Detail::Signature(id), [callee, arguments @ ..]) => {
                let stated = self.module.signatures().get(id.index());
                let fixed = stated.map_or(0, |it| it.params.len());
                let arguments = commas(arguments.iter().enumerate().map(|(index, &it)| self.arg(it, index >= fixed)));
                write!(out, "{op} {}({arguments})", self.arg(*callee, false))?;
                let is_declared = matches!(*callee, Arg::Symbol(it)
                    if self.module.has_symbol(it) && self.module.symbol_info(it).signature == Some(id));
                if let (false, Some(stated)) = (is_declared, stated) {
                    write!(out, ": {}{}", convention(stated), signature(stated, None))?;
                }
            }
            (Detail::Test(test), _) => write!(out, "{op} {test} {}", self.operands(test, args, &[]))?,
            (Detail::Branch(test, yes, no), _) => {
                write!(out, "{op} {test} {}, {}, {}", self.operands(test, args, &[]), self.label(yes), self.label(no))?
            }
            (Detail::Label(label), _) if let Some((personality, clauses)) = self.function.landing(instruction) => {
                let name = |symbol| SymbolText(self.module, symbol);
                write!(out, "{op} {}, personality {}", self.label(label), name(personality))?;
                clauses.into_iter().try_for_each(|clause| match clause {
                    Clause::Cleanup => write!(out, ", cleanup"),
                    Clause::Catch(None) => write!(out, ", catch 0"),
                    Clause::Catch(Some(ty)) => write!(out, ", catch {}", name(ty)),
                    Clause::Filter(types) => write!(out, ", filter({})", commas(types.iter().map(|&it| name(it)))),
                })?
            }
            (Detail::Label(label), _) => write!(out, "{op} {}", self.label(label))?,
            (_, &[symbol]) if op == Op::LabelSymbol => return write!(out, "label {}", self.arg(symbol, false)),
            (_, &[address]) if op == Op::JumpIndirect => write!(out, "jump {}", self.arg(address, true))?,
            _ if op.syntax() == Syntax::Control => {
                write!(out, "{op}{space}{}", commas(args.iter().map(|&it| self.arg(it, op == Op::Switch))))?
            }
            _ => write!(out, "{op}{space}{}", self.operands(op, args, results))?,
        }
        let only_marks =
            matches!(op, Op::Else | Op::Case | Op::Default | Op::Catch | Op::CatchRec | Op::Handler | Op::Label);
        if only_marks { Ok(()) } else { located(instruction.location).fmt(out) }
    }
}
