//! Builds a function, one instruction after another. Mistakes are kept for the verifier to report.

use crate::collections::{Names, Span};
use crate::types::any_vector;
use crate::typing::{likely_vector, result_type, shared_type};
use crate::{
    Arg, Binding, Chunk, Clause, DebugTypeId, Detail, Error, Function, FunctionOption, Group, Instruction, Label,
    LocationId, Module, Name, Op, Ordering, Position, Reg, Signature, SignatureId, StructId, Symbol, SymbolText,
    Syntax, Type, Variable, wide,
};

/// What an instruction reads: a register, the address of a symbol, or a literal.
///
/// `i64` and `f64` convert to literals that take their type from where they stand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand(pub(crate) Given);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Given {
    Typed(Arg),
    Int(i64),
    /// Both roundings, since rounding a decimal twice can give another `f32`.
    Float(f64, f32),
}

impl Operand {
    /// A literal of a stated type, from the bits of the integer or float. A vector has them in every lane.
    pub fn typed(ty: Type, bits: i64) -> Self {
        Self(Given::Typed(Arg::Const(ty.plain(), ty.uniform(bits))))
    }

    /// The register, if it is one.
    #[inline]
    pub fn reg(self) -> Option<Reg> {
        if let Given::Typed(Arg::Reg(reg)) = self.0 { Some(reg) } else { None }
    }

    #[doc(hidden)]
    pub fn is_symbol(self) -> bool {
        matches!(self.0, Given::Typed(Arg::Symbol(_)))
    }

    /// The bits of a literal that states its type.
    #[doc(hidden)]
    pub fn literal_bits(self) -> Option<i64> {
        if let Given::Typed(Arg::Const(_, bits)) = self.0 { Some(bits) } else { None }
    }

    /// A literal that cannot have the wanted type keeps its own.
    #[inline]
    pub(crate) fn settle(self, wanted: Type) -> Arg {
        match (self.0, wanted) {
            (Given::Typed(arg), _) => arg,
            (_, any_vector!()) => self.in_every_lane(wanted),
            (Given::Int(n), Type::I32) if (-1 << 31..1 << 32).contains(&n) => Arg::Const(wanted, wanted.normalise(n)),
            (Given::Int(n), Type::I128) => Arg::Const(wanted, n),
            (Given::Int(n), Type::F32) => Arg::Const(wanted, (n as f32).to_bits().into()),
            (Given::Int(n), Type::F64) => Arg::Const(wanted, (n as f64).to_bits() as i64),
            (Given::Int(n), Type::I32 | Type::I64 | Type::Val | Type::Addr) => Arg::Const(Type::I64, n),
            (Given::Float(_, x), Type::F32) => Arg::Const(wanted, x.to_bits().into()),
            (Given::Float(x, _), Type::I32 | Type::I64 | Type::Val | Type::Addr | Type::F64 | Type::I128) => {
                Arg::Const(Type::F64, x.to_bits() as i64)
            }
        }
    }

    fn in_every_lane(self, vector: Type) -> Arg {
        let width = vector.lane_bits();
        match (self.0, self.settle(vector.lane())) {
            (Given::Int(n), _) if width < 32 && !(-1 << (width - 1)..1 << width).contains(&n) => {
                Arg::Const(Type::I64, n)
            }
            (_, Arg::Const(ty, bits)) if ty == vector.lane() => Arg::Const(vector, vector.uniform(bits)),
            (_, other) => other,
        }
    }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Self(Given::Typed(Arg::Reg(reg)))
    }
}

impl From<Symbol> for Operand {
    fn from(symbol: Symbol) -> Self {
        Self(Given::Typed(Arg::Symbol(symbol)))
    }
}

impl From<i64> for Operand {
    fn from(n: i64) -> Self {
        Self(Given::Int(n))
    }
}

impl From<f64> for Operand {
    fn from(x: f64) -> Self {
        Self(Given::Float(x, x as f32))
    }
}

/// Builds the body of one function. Each `begin_` call is closed by [`end`](Self::end).
///
/// To build on several threads, give each a [`Module::fork`].
pub struct Builder<'m> {
    module: &'m mut Module,
    pub(crate) function: Function,
    location: LocationId,
    pub(crate) position: Position,
    /// The type that each open construct switches on.
    open: Vec<Type>,
    /// Whether some call gives an `i128`, which no register need take.
    calls_wide: bool,
}

impl<'m> Builder<'m> {
    /// Starts the body of a symbol from [`Module::declare_function`].
    pub fn new(module: &'m mut Module, symbol: Symbol) -> Result<Self, Error> {
        let signature = module.has_symbol(symbol).then(|| module.symbol_info(symbol).signature).flatten();
        let Some(signature) = signature else {
            return Err(Error::new(match module.has_symbol(symbol) {
                true => format!("{} is not declared as a function", SymbolText(module, symbol)),
                false => "a symbol of another module".into(),
            }));
        };
        Ok(Self::with_signature(module, symbol, signature))
    }

    pub(crate) fn with_signature(module: &'m mut Module, symbol: Symbol, signature: SignatureId) -> Self {
        let own = &module.signatures()[signature];
        // A JIT's modules often have one small function, and growing its lists would be much of the work of building it.
        let room = if module.functions().is_empty() { 32 } else { 0 };
        let (mut reg_types, can_restart) = (Vec::with_capacity(room), own.has_only_values() && !own.variadic);
        reg_types.extend(&own.params);
        let function = Function {
            symbol,
            signature,
            location: LocationId::NONE,
            body: Vec::with_capacity(room),
            param_count: reg_types.len(),
            reg_types,
            label_count: 0,
            declaration_count: 0,
            end: Position::NONE,
            options: 0,
            ops: Default::default(),
            can_restart,
            result_type: None,
            args: Vec::with_capacity(2 * room),
            results: Vec::with_capacity(room),
            reg_names: Names::default(),
            label_names: Names::default(),
            as_written: None,
        };
        Self {
            module,
            function,
            location: LocationId::NONE,
            position: Position::NONE,
            open: Vec::new(),
            calls_wide: false,
        }
    }

    /// Makes room for about so many more instructions and registers.
    #[doc(hidden)]
    pub fn reserve(&mut self, instructions: usize, regs: usize) {
        let Function { body, args, results, reg_types, reg_names, .. } = &mut self.function;
        body.reserve(instructions);
        args.reserve(2 * instructions);
        results.reserve(instructions);
        reg_types.reserve(regs);
        reg_names.reserve(regs);
    }

    /// Adds the function to its module.
    pub fn finish(self) -> Result<(), Error> {
        let is_wide = self.calls_wide || wide::is_in(self.module, &self.function);
        let function = if is_wide { wide::split(self.module, self.function) } else { self.function };
        self.module.define_function(function)
    }

    /// The module, for the symbols, signatures and locations that the body needs.
    pub fn module(&mut self) -> &mut Module {
        self.module
    }

    /// The registers of the parameters.
    pub fn params(&self) -> Vec<Reg> {
        self.function.params().collect()
    }

    /// Turns on an option of the function.
    pub fn set_option(&mut self, option: FunctionOption) {
        self.function.options |= 1 << option as u8;
    }

    /// Sets the location of the function itself.
    pub fn set_function_location(&mut self, location: LocationId) {
        self.function.location = location;
    }

    /// Tells debuggers the type of the function's result.
    pub fn set_result_type(&mut self, ty: DebugTypeId) {
        self.function.result_type = Some(ty);
    }

    /// [`Op::Variable`] or [`Op::Parameter`], for the value of a register or, if `in_memory`, for what it points to.
    pub fn declare(&mut self, op: Op, name: Name, ty: DebugTypeId, reg: Reg, in_memory: bool) {
        let binding = if in_memory { Binding::Memory } else { Binding::Register };
        self.push_declaration(op, Variable { name, ty, binding }, [Arg::Reg(reg)]);
    }

    /// The same, for a variable whose address lies where the register points.
    pub fn declare_indirect(&mut self, op: Op, name: Name, ty: DebugTypeId, reg: Reg) {
        self.push_declaration(op, Variable { name, ty, binding: Binding::Indirect }, [Arg::Reg(reg)]);
    }

    /// The same, for a front end that has SSA form already: from here on the variable, or some bytes of it, have the
    /// value of a register or a literal, or none. All such calls with one name, type and location are of one variable.
    pub fn declare_value(
        &mut self,
        op: Op,
        name: Name,
        ty: DebugTypeId,
        value: Option<Operand>,
        bytes: Option<std::ops::Range<u32>>,
    ) {
        let part = bytes.map_or([0, 0], |it| [it.start, it.len() as u32]).map(|it| Arg::Const(Type::I64, it.into()));
        let args = value.map(|it| it.settle(Type::I64)).into_iter().chain(part);
        self.push_declaration(op, Variable { name, ty, binding: Binding::Value }, args);
    }

    fn push_declaration(&mut self, op: Op, variable: Variable, args: impl IntoIterator<Item = Arg>) {
        self.function.declaration_count += 1;
        self.push(op, Detail::Variable(variable), args, &[]);
    }

    /// Sets the location of the instructions that follow.
    #[inline]
    pub fn set_location(&mut self, location: LocationId) {
        self.location = location;
    }

    /// A new register.
    pub fn reg(&mut self, ty: Type) -> Reg {
        self.function.reg_types.push(ty);
        Reg::new(self.function.reg_types.len() - 1)
    }

    /// Names a register, for dumps and debuggers.
    #[inline]
    pub fn name_reg(&mut self, reg: Reg, name: &str) {
        if reg.index() < self.function.reg_types.len() {
            self.function.reg_names.set(reg.index(), name);
        }
    }

    /// A new label.
    pub fn label(&mut self) -> Label {
        self.function.label_count += 1;
        Label::new(self.function.label_count - 1)
    }

    pub(crate) fn named_label(&mut self, name: &str) -> Label {
        self.function.label_names.set(self.function.label_count, name);
        self.label()
    }

    /// The type of an operand; for a literal, the one that it has with nothing to go by.
    #[inline]
    pub fn type_of(&self, operand: Operand) -> Type {
        self.function.type_of(operand.settle(Type::I64))
    }

    /// Computes `op` into a new register.
    pub fn op(&mut self, op: Op, operands: &[Operand]) -> Reg {
        let shared = self.shared_type(op, operands, None);
        let result = self.reg(result_type(op, shared, operands.iter().map(|&operand| self.type_of(operand))));
        self.assign(result, op, operands);
        result
    }

    /// Computes `op` into `result`.
    pub fn assign(&mut self, result: Reg, op: Op, operands: &[Operand]) {
        self.push_plain(op, Detail::None, op, operands, &[result]);
    }

    /// An op with no result, such as `checkbound`, `poll` or `raise`.
    pub fn effect(&mut self, op: Op, operands: &[Operand]) {
        self.push_plain(op, Detail::None, op, operands, &[]);
    }

    /// One of the loads, from `base + offset` into `result`.
    pub fn load(&mut self, result: Reg, op: Op, chunk: Chunk, base: Operand, offset: i32) {
        self.push(op, Detail::Access(chunk, offset), [base.settle(Type::I64)], &[result]);
    }

    /// One of the stores, to `base + offset`.
    pub fn store(&mut self, op: Op, chunk: Chunk, base: Operand, offset: i32, value: Operand) {
        self.push(op, Detail::Access(chunk, offset), [base.settle(Type::I64), value.settle(chunk.loaded_type())], &[]);
    }

    /// One of the atomic accesses, at `base` plus an offset. `result` gets what was there, extended as by a load.
    pub fn atomic(
        &mut self,
        result: Option<Reg>,
        op: Op,
        chunk: Chunk,
        ordering: Ordering,
        (base, offset): (Operand, i32),
        values: &[Operand],
    ) {
        let values = values.iter().map(|value| value.settle(chunk.loaded_type()));
        self.push(
            op,
            Detail::Atomic(chunk, ordering, offset),
            [base.settle(Type::I64)].into_iter().chain(values),
            result.as_slice(),
        );
    }

    /// Takes a struct from a list of arguments, and puts the address of its copy in `result`.
    pub fn va_arg_struct(&mut self, result: Reg, layout: StructId, list: Operand) {
        self.push(Op::VaArgStruct, Detail::Struct(layout), [list.settle(Type::I64)], &[result]);
    }

    /// Calls a declared function, and returns new registers with its results.
    pub fn call(&mut self, callee: Symbol, arguments: &[Operand]) -> Vec<Reg> {
        let Some(signature) =
            self.module.has_symbol(callee).then(|| self.module.symbol_info(callee).signature).flatten()
        else {
            self.push(Op::Call, Detail::None, [Arg::Symbol(callee)], &[]);
            return Vec::new();
        };
        let types = self.module.signatures()[signature].results.clone();
        let results: Vec<Reg> = types.into_iter().map(|ty| self.reg(ty)).collect();
        self.call_with(&results, Op::Call, callee.into(), signature, arguments);
        results
    }

    /// Any of the calls, direct or indirect. `results` may be empty, to drop them.
    pub fn call_with(
        &mut self,
        results: &[Reg],
        op: Op,
        callee: Operand,
        signature: SignatureId,
        arguments: &[Operand],
    ) {
        let stated = self.module.signatures().get(signature.index());
        self.calls_wide |= stated.is_some_and(|it| it.results.contains(&Type::I128));
        let params = stated.map_or(&[][..], |it| &it.params);
        let args = std::iter::once(callee.settle(Type::I64)).chain(settle_each(arguments, params));
        let args = Span::append(&mut self.function.args, args);
        self.push_settled(op, Detail::Signature(signature), args, results);
    }

    /// Returns from the function.
    pub fn ret(&mut self, results: &[Operand]) {
        let Signature { results: types, .. } = &self.module.signatures()[self.function.signature];
        let args = Span::append(&mut self.function.args, settle_each(results, types));
        self.push_settled(Op::Return, Detail::None, args, &[]);
    }

    /// Opens the block that runs if `test` holds.
    pub fn begin_if(&mut self, test: Op, operands: &[Operand]) {
        self.open.push(Type::I64);
        self.push_plain(Op::If, Detail::Test(test), test, operands, &[]);
    }

    /// Goes on with the block that runs if the test does not hold.
    pub fn otherwise(&mut self) {
        self.push(Op::Else, Detail::None, [], &[]);
    }

    /// Opens a switch. Its cases follow.
    pub fn begin_switch(&mut self, index: Operand) {
        self.open.push(self.type_of(index));
        self.push(Op::Switch, Detail::None, [index.settle(Type::I64)], &[]);
    }

    /// Goes on with the block for these values.
    pub fn case(&mut self, values: &[i64]) {
        let ty = self.open.last().copied().unwrap_or(Type::I64);
        self.push(Op::Case, Detail::None, values.iter().map(|&value| Operand::from(value).settle(ty)), &[]);
    }

    /// Goes on with the block for all other values.
    pub fn default_case(&mut self) {
        self.push(Op::Default, Detail::None, [], &[]);
    }

    /// Opens a block that can exit to its handlers. If `recursive`, so can they.
    pub fn begin_catch(&mut self, recursive: bool) {
        self.open.push(Type::I64);
        self.push(if recursive { Op::CatchRec } else { Op::Catch }, Detail::None, [], &[]);
    }

    /// Goes on with a handler of the open catch.
    pub fn handler(&mut self, label: Label) {
        self.push(Op::Handler, Detail::Label(label), [], &[]);
    }

    /// Goes to a handler of an enclosing catch.
    pub fn exit(&mut self, label: Label) {
        self.push(Op::Exit, Detail::Label(label), [], &[]);
    }

    /// Opens a block whose exceptions are caught.
    pub fn begin_try(&mut self) {
        self.open.push(Type::I64);
        self.push(Op::Try, Detail::None, [], &[]);
    }

    /// Goes on with the handler of the open try, which finds the exception in `exception`.
    pub fn try_handler(&mut self, exception: Reg) {
        self.push(Op::TryHandler, Detail::None, [], &[exception]);
    }

    /// Closes the innermost if, switch, catch or try.
    pub fn end(&mut self) {
        self.open.pop();
        self.push(Op::End, Detail::None, [], &[]);
    }

    /// Puts a label here, for [`jump`](Self::jump) and [`branch`](Self::branch).
    pub fn place(&mut self, label: Label) {
        self.push(Op::Label, Detail::Label(label), [], &[]);
    }

    /// Goes to a label.
    pub fn jump(&mut self, label: Label) {
        self.push(Op::Jump, Detail::Label(label), [], &[]);
    }

    /// Goes to `yes` if `test` holds, else to `no`.
    pub fn branch(&mut self, test: Op, operands: &[Operand], yes: Label, no: Label) {
        self.push_plain(Op::Branch, Detail::Branch(test, yes, no), test, operands, &[]);
    }

    /// Defines a symbol here, in a C function. Code and data can hold its address, for
    /// [`jump_indirect`](Self::jump_indirect).
    pub fn place_symbol(&mut self, symbol: Symbol) {
        self.push(Op::LabelSymbol, Detail::None, [Arg::Symbol(symbol)], &[]);
    }

    /// Goes to the address of a symbol that [`place_symbol`](Self::place_symbol) has put in this function.
    pub fn jump_indirect(&mut self, address: Operand) {
        self.push(Op::JumpIndirect, Detail::None, [address.settle(Type::I64)], &[]);
    }

    /// Has a native exception that leaves the next instruction, a call, go to a [`landing`](Self::landing).
    pub fn unwind_to(&mut self, pad: Label) {
        self.push(Op::Unwind, Detail::Label(pad), [], &[]);
    }

    /// Starts a landing pad here, in a C function. It receives the exception, an `i64`, and the selector, an `i32`.
    pub fn landing(&mut self, pad: Label, received: [Reg; 2], personality: Symbol, clauses: &[Clause]) {
        let args = [Arg::Symbol(personality)].into_iter().chain(clauses.iter().flat_map(Clause::operands));
        self.push(Op::Landing, Detail::Label(pad), args, &received);
    }

    #[inline(always)]
    fn shared_type(&self, op: Op, operands: &[Operand], result: Option<Type>) -> Type {
        let stated = |it: &Operand| if let Given::Typed(arg) = it.0 { Some(self.function.type_of(arg)) } else { None };
        shared_type(op, operands.iter().map(stated), result).unwrap_or_else(|| {
            if op.is_vector() {
                return likely_vector(op, operands.first().map_or(Type::I64, |&first| self.type_of(first)));
            }
            let is_float = |(group, operand): (&Group, &Operand)| match group {
                Group::Any => matches!(operand.0, Given::Float(..)),
                _ => *group == Group::Float,
            };
            if op.operands().iter().zip(operands).any(is_float) { Type::F64 } else { Type::I64 }
        })
    }

    /// Adds an instruction whose operands are those of `typed_as`.
    #[inline(always)]
    fn push_plain(&mut self, op: Op, detail: Detail, typed_as: Op, operands: &[Operand], results: &[Reg]) {
        let result = results.first().map(|&reg| self.function.type_of(Arg::Reg(reg)));
        // An op with a syntax of its own would break the structure, so it is left with no meaning.
        let misused = op.syntax() == Syntax::Control && detail == Detail::None;
        let detail = if misused { Detail::Test(op) } else { detail };
        // A plain `settle` is inlined, and few instructions need more.
        if operands.iter().all(|it| matches!(it.0, Given::Typed(_))) {
            return self.push(op, detail, operands.iter().map(|it| it.settle(Type::I64)), results);
        }
        let shared = self.shared_type(typed_as, operands, result);
        let wanted = |index: usize| typed_as.operands().get(index).map_or(shared, |group| group.default_type(shared));
        self.push(op, detail, operands.iter().enumerate().map(|(index, it)| it.settle(wanted(index))), results);
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, op: Op, detail: Detail, args: impl IntoIterator<Item = Arg>, results: &[Reg]) {
        let start = self.function.args.len();
        // For so few, this is quicker than `extend`.
        for arg in args {
            self.function.args.push(arg);
        }
        self.push_settled(op, detail, Span::new(start, self.function.args.len()), results);
    }

    #[inline(always)]
    fn push_settled(&mut self, op: Op, detail: Detail, args: Span, results: &[Reg]) {
        self.function.ops[op as usize / 64] |= 1 << (op as usize % 64);
        // A jump to the top would neither free the stack nor clear the slots, as a fresh entry does.
        self.function.can_restart &= !matches!(op, Op::Alloca | Op::StackRestore | Op::SlotScanned);
        let results = Span::append(&mut self.function.results, results.iter().copied());
        let (location, position) = (self.location, self.position);
        self.function.body.push(Instruction { op, detail, location, position, args, results });
    }
}

fn settle_each(operands: &[Operand], types: &[Type]) -> impl Iterator<Item = Arg> {
    operands.iter().enumerate().map(|(index, operand)| operand.settle(types.get(index).copied().unwrap_or(Type::I64)))
}
