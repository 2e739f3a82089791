//! How the groups of the op table turn into types. The builder infers with it, and the verifier checks.

use crate::{Group, Op, Type};

impl Group {
    /// Whether it stands for the one type that an instruction's operands share.
    #[inline]
    pub fn is_shared(self) -> bool {
        matches!(self, Group::Int | Group::Float | Group::Any)
    }

    /// The type to take when nothing else decides, in an instruction whose operands share `shared`.
    #[inline]
    pub fn default_type(self, shared: Type) -> Type {
        match self {
            Group::Int | Group::Float | Group::Any => shared,
            Group::OtherInt | Group::I64 => Type::I64,
            Group::OtherFloat | Group::F64 => Type::F64,
            Group::SameWidth => other_of_same_width(shared),
            Group::I32 => Type::I32,
            Group::I128 => Type::I128,
            Group::F32 => Type::F32,
            Group::Val => Type::Val,
        }
    }

    #[inline]
    pub fn admits(self, ty: Type, shared: Type) -> bool {
        match self {
            Group::Int if !ty.is_integer() => false,
            Group::Float if !ty.is_float() => false,
            Group::OtherInt => ty.is_integer() && ty != Type::I128,
            Group::OtherFloat => ty.is_float(),
            Group::Val => ty == Type::Val,
            _ => ty.plain() == self.default_type(shared),
        }
    }

    pub(crate) fn describe(self, shared: Type) -> &'static str {
        match self {
            Group::OtherInt => "an integer of up to 64 bits",
            Group::Int if !shared.is_integer() => "an integer",
            Group::OtherFloat => "a float",
            Group::Float if !shared.is_float() => "a float",
            _ => self.default_type(shared).name(),
        }
    }
}

fn other_of_same_width(ty: Type) -> Type {
    match ty {
        Type::I32 => Type::F32,
        Type::F32 => Type::I32,
        Type::F64 => Type::I64,
        Type::I64 | Type::Val | Type::Addr | Type::I128 => Type::F64,
    }
}

/// The plain type that the operands share, if an operand with a type or the result shows it.
#[inline(always)]
pub(crate) fn shared_type(op: Op, operands: impl Iterator<Item = Option<Type>>, result: Option<Type>) -> Option<Type> {
    let from_operand = op.operands().iter().zip(operands).find_map(|(group, ty)| ty.filter(|_| group.is_shared()));
    let from_result = || match op.result()? {
        Group::SameWidth => result.map(other_of_same_width),
        group => result.filter(|_| group.is_shared()),
    };
    from_operand.or_else(from_result).map(Type::plain)
}

/// The type of a new register that `op` assigns. A copy of a root is a root, and an offset from one is derived.
pub(crate) fn result_type(op: Op, shared: Type, operands: impl Iterator<Item = Type> + Clone) -> Type {
    let among = |ty: Type| op.operands().iter().zip(operands.clone()).any(|(group, it)| group.is_shared() && it == ty);
    match op {
        Op::Move | Op::Select | Op::Opaque if among(Type::Addr) => Type::Addr,
        Op::Move | Op::Select | Op::Opaque if among(Type::Val) => Type::Val,
        Op::Add if operands.clone().any(Type::is_managed) => Type::Addr,
        Op::Sub if operands.clone().map(Type::is_managed).eq([true, false]) => Type::Addr,
        _ => op.result().map_or(Type::I64, |group| group.default_type(shared)),
    }
}
