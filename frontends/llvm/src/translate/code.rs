//! A thin layer over Mach's builder, whose operations give operands.

use mach::{Builder, Op, Operand, Reg, Signature, Type};
use smallvec::SmallVec;

use crate::types::Scalar;

/// The operands that hold a value.
pub(super) type Parts = SmallVec<[Operand; 2]>;

pub(super) struct Code<'m> {
    pub builder: Builder<'m>,
    /// How many registers it has made. One instruction on wide integers can stand for very many.
    pub registers: usize,
    /// The registers that hold the sum or difference of an `i32` and a literal, which has not overflowed.
    pub exact_sums: hashbrown::HashMap<mach::Reg, (Op, Operand, i64)>,
    pub origins: hashbrown::HashMap<mach::Reg, super::vectors::Origin>,
}

/// The type of each part of a scalar.
pub(super) fn part_type(scalar: Scalar) -> Type {
    match scalar {
        Scalar::Int(..=32) => Type::I32,
        Scalar::Int(_) => Type::I64,
        Scalar::F32 => Type::F32,
        Scalar::F64 => Type::F64,
    }
}

pub(super) fn word(number: i64) -> Operand {
    Operand::typed(Type::I64, number)
}

impl Code<'_> {
    pub fn reg(&mut self, ty: Type) -> Reg {
        self.registers += 1;
        self.builder.reg(ty)
    }

    pub fn op(&mut self, op: Op, ty: Type, operands: &[Operand]) -> Operand {
        let result = self.reg(ty);
        self.builder.assign(result, op, operands);
        result.into()
    }

    /// An op whose result has the type of its first operand, or for `select` of its second.
    pub fn same(&mut self, op: Op, operands: &[Operand]) -> Operand {
        let typed = operands[usize::from(op == Op::Select)];
        self.op(op, self.builder.type_of(typed), operands)
    }

    pub fn test(&mut self, op: Op, x: Operand, y: Operand) -> Operand {
        self.op(op, Type::I32, &[x, y])
    }

    pub fn select(&mut self, condition: Operand, yes: &[Operand], no: &[Operand]) -> Parts {
        yes.iter().zip(no).map(|(&yes, &no)| self.same(Op::Select, &[condition, yes, no])).collect()
    }

    /// New registers that hold the same.
    pub fn copy(&mut self, parts: &[Operand]) -> Parts {
        parts.iter().map(|&part| self.same(Op::Move, &[part])).collect()
    }

    /// Assigns the registers that `to` consists of.
    pub fn set(&mut self, to: &[Operand], from: &[Operand]) {
        for (to, &from) in to.iter().zip(from) {
            self.builder.assign(to.reg().expect("only registers are assigned"), Op::Move, &[from]);
        }
    }

    pub fn offset(&mut self, address: Operand, bytes: i64) -> Operand {
        if bytes == 0 { address } else { self.op(Op::Add, Type::I64, &[address, word(bytes)]) }
    }

    pub fn slot(&mut self, bytes: u64, align: u64) -> Operand {
        self.op(Op::Slot, Type::I64, &[word(bytes.max(1) as i64), word(align as i64)])
    }

    /// No access to memory moves across it.
    pub fn barrier(&mut self) {
        self.op(Op::Opaque, Type::I64, &[word(0)]);
    }

    /// Calls a function of the C library, or of the compiler's: libgcc or compiler-rt.
    pub fn call_library(&mut self, name: &str, arguments: &[Operand], results: &[Type]) -> Parts {
        let params: Vec<Type> = arguments.iter().map(|&it| self.builder.type_of(it)).collect();
        let module = self.builder.module();
        let (symbol, signature) = (module.symbol(name), module.signature(&Signature::new(&params, results)));
        // Through a register, since the module may define the function too, with other types.
        let callee = self.op(Op::Symbol, Type::I64, &[symbol.into()]);
        let results: Vec<Reg> = results.iter().map(|&ty| self.reg(ty)).collect();
        self.builder.call_with(&results, Op::Call, callee, signature, arguments);
        results.into_iter().map(Operand::from).collect()
    }
}
