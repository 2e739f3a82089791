//! Splits each `i128` of a function into two `i64`, when the function is finished. So neither the code generator nor
//! the interpreter ever sees one, but for the places of the halves in the C convention.
//!
//! The function has not been verified yet. Whatever is wrong with it may be split into nonsense, but must not panic: the
//! verifier then refuses the function as it was written.

mod arithmetic;

use crate::builder::Given;
use crate::{
    Arg, Builder, Chunk, Detail, Form, Function, Instruction, Module, Op, Operand, Reg, Signature, SignatureId,
    StructId, Syntax, Type,
};

/// The low half, and then the high one.
type Halves = [Operand; 2];

/// Whether the operands of an op can be `i128`.
pub(crate) fn takes(op: Op) -> bool {
    use Op::*;
    matches!(op, Move | Const | Select | Opaque | Add | Sub | Mul | Div | Mod | Udiv | Umod | Neg)
        || matches!(op, And | Or | Xor | Not | Lsl | Lsr | Asr | Rotl | Rotr | Clz | Ctz | Popcount | Bswap)
        || matches!(op, True | False | Odd | Even | Eq | Ne | Lt | Le | Gt | Ge | Ult | Ule | Ugt | Uge)
        || matches!(op, AddOverflows | UaddOverflows | SubOverflows)
}

pub(crate) fn is_in(module: &Module, function: &Function) -> bool {
    function.reg_types.iter().chain(&module.signatures()[function.signature].results).any(|&ty| ty == Type::I128)
        || function.args.iter().any(|arg| matches!(arg, Arg::Const(Type::I128, _)))
}

pub(crate) fn split(module: &mut Module, written: Function) -> Function {
    let signature = split_signature(module, written.signature, &[]);
    let mut builder = Builder::with_signature(module, written.symbol, signature);
    builder.function.reg_types.clear();
    let mut regs = Vec::new();
    for (reg, &ty) in (0..).map(Reg::new).zip(&written.reg_types) {
        let is_wide = ty == Type::I128;
        let first = builder.reg(if is_wide { Type::I64 } else { ty });
        regs.push([first, if is_wide { builder.reg(Type::I64) } else { first }]);
        match written.reg_name(reg) {
            Some(name) if is_wide => {
                builder.name_reg(first, &format!("{name}.low"));
                builder.name_reg(regs[reg.index()][1], &format!("{name}.high"));
            }
            name => name.into_iter().for_each(|name| builder.name_reg(first, name)),
        }
    }
    let Function { location, result_type, label_count, end, options, .. } = written;
    let label_names = written.label_names.clone();
    builder.function = Function { location, result_type, label_count, end, options, label_names, ..builder.function };
    let mut splitter = Splitter { builder, written: &written, regs };
    written.body.iter().for_each(|instruction| splitter.instruction(instruction));
    let function = splitter.builder.function;
    let declaration_count = function.body.iter().filter(|it| matches!(it.detail, Detail::Variable(_))).count();
    Function { as_written: Some(Box::new(written)), declaration_count, ..function }
}

/// `arguments` has the types in one call, of which those after the `...` may not be in the signature.
fn split_signature(module: &mut Module, id: SignatureId, arguments: &[Type]) -> SignatureId {
    let Some(whole) = module.signatures().get(id.index()) else { return id };
    if !whole.params.iter().chain(&whole.results).chain(arguments).any(|&ty| ty == Type::I128) {
        return id;
    }
    let split = |halves: [Form; 2]| {
        move |form: Form| if form == Form::Value(Type::I128) { halves.to_vec() } else { vec![form] }
    };
    let split_param = split([false, true].map(|is_high| Form::Half { is_high }));
    let further = arguments.iter().skip(whole.params.len()).map(|&ty| Form::Value(ty));
    let params: Vec<Form> = whole.param_forms().chain(further).flat_map(split_param).collect();
    let results: Vec<Form> = whole.result_forms().flat_map(split([Form::Value(Type::I64); 2])).collect();
    let extra = params.len() - whole.param_forms().take(whole.fixed_count()).flat_map(split_param).count();
    let Signature { params, results, forms, .. } = Signature::of_forms(&params, &results);
    let signature = Signature { params, results, forms, extra, ..*whole };
    module.signature(&signature)
}

struct Splitter<'a> {
    builder: Builder<'a>,
    written: &'a Function,
    /// By register as it was written: those of its halves, or twice the one that it has become.
    regs: Vec<[Reg; 2]>,
}

impl Splitter<'_> {
    fn is_wide(&self, arg: Arg) -> bool {
        self.written.type_of(arg) == Type::I128
    }

    /// What is not an `i128` is there twice.
    fn split(&self, arg: Arg) -> [Arg; 2] {
        match arg {
            Arg::Reg(reg) => self.regs.get(reg.index()).map_or([arg; 2], |halves| halves.map(Arg::Reg)),
            Arg::Const(Type::I128, bits) => [bits, bits >> 63].map(|half| Arg::Const(Type::I64, half)),
            Arg::Const(..) | Arg::Symbol(_) => [arg; 2],
        }
    }

    fn halves(&self, arg: Arg) -> Halves {
        self.split(arg).map(|half| Operand(Given::Typed(half)))
    }

    fn flattened(&self, args: impl Iterator<Item = Arg>) -> Vec<Arg> {
        args.flat_map(|arg| self.split(arg).into_iter().take(1 + usize::from(self.is_wide(arg)))).collect()
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let (args, results) = (self.written.args(instruction), self.written.results(instruction));
        let &Instruction { op, mut detail, location, position, .. } = instruction;
        self.builder.position = position;
        self.builder.set_location(location);
        let results = results.iter().map(|&reg| Arg::Reg(reg));
        let (mut operands, targets) = (self.flattened(args.iter().copied()), self.flattened(results.clone()));
        let targets: Vec<Reg> = targets.into_iter().filter_map(|it| Operand(Given::Typed(it)).reg()).collect();
        let is_wide = args.iter().copied().chain(results).any(|arg| self.is_wide(arg));
        match &mut detail {
            Detail::Signature(id) => {
                let types: Vec<Type> = args.iter().skip(1).map(|&arg| self.written.type_of(arg)).collect();
                *id = split_signature(self.builder.module(), *id, &types);
            }
            _ if !is_wide => {}
            Detail::Test(test) | Detail::Branch(test, ..) => {
                let [x, y, _] = self.operands(args);
                let holds = self.test(std::mem::replace(test, Op::True), x, y);
                operands = vec![holds.settle(Type::I64)];
            }
            &mut Detail::Access(_, offset) => return self.access(op, offset, args, &targets),
            Detail::None if op.syntax() != Syntax::Control => return self.plain(op, args, &targets),
            _ => {}
        }
        self.builder.push(op, detail, operands, &targets);
    }

    /// Those that the instruction lacks are zeros.
    fn operands(&self, args: &[Arg]) -> [Halves; 3] {
        [0, 1, 2].map(|index| self.halves(args.get(index).copied().unwrap_or(Arg::Const(Type::I64, 0))))
    }

    /// The results are assigned last, since they may be operands too.
    fn set(&mut self, targets: &[Reg], values: Halves) {
        let copies = values.map(|value| self.op(Op::Move, &[value]));
        targets.iter().zip(copies).for_each(|(&target, value)| self.builder.assign(target, Op::Move, &[value]));
    }

    fn plain(&mut self, op: Op, args: &[Arg], targets: &[Reg]) {
        let [x, y, z] = self.operands(args);
        let values = match op {
            _ if op.syntax() == Syntax::Test => {
                let holds = self.test(op, x, y);
                return targets.iter().for_each(|&target| self.builder.assign(target, Op::True, &[holds]));
            }
            Op::Move | Op::Const | Op::Low => x,
            Op::High => [x[1]; 2],
            Op::Pair => [x[0], y[0]],
            Op::Select => self.select(x[0], y, z),
            Op::VaArgI128 => {
                let copy = self.builder.reg(Type::I64);
                self.builder.va_arg_struct(copy, StructId::I128, x[0]);
                self.load(Op::Load, copy.into(), [0, 8])
            }
            _ => self.arithmetic(op, x, y),
        };
        self.set(targets, values);
    }

    fn access(&mut self, op: Op, offset: i32, args: &[Arg], targets: &[Reg]) {
        let [[base, _], value, _] = self.operands(args);
        let (base, offsets) = match offset.checked_add(8) {
            Some(high) => (base, [offset, high]),
            None => (self.op(Op::Add, &[base, i64::from(offset).into()]), [0, 8]),
        };
        if op.syntax() == Syntax::Load {
            let loaded = self.load(op, base, offsets);
            return self.set(targets, loaded);
        }
        offsets
            .into_iter()
            .zip(value)
            .for_each(|(offset, half)| self.builder.store(op, Chunk::I64, base, offset, half));
    }

    fn load(&mut self, op: Op, base: Operand, offsets: [i32; 2]) -> Halves {
        offsets.map(|offset| {
            let half = self.builder.reg(Type::I64);
            self.builder.load(half, op, Chunk::I64, base, offset);
            half.into()
        })
    }
}
