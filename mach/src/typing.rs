//! How the groups of the op table turn into types. The builder infers with it, and the verifier checks.

use crate::types::any_vector;
use crate::{Group, Op, Type};

/// From the narrowest lanes to the widest.
const INT_VECTORS: [Type; 4] = [Type::I8x16, Type::I16x8, Type::I32x4, Type::I64x2];

impl Group {
    /// Whether it stands for the one type that an instruction's operands share.
    #[inline]
    pub fn is_shared(self) -> bool {
        matches!(self, Group::Int | Group::Float | Group::Any) || !self.vectors().is_empty()
    }

    /// The types that a shared group of vectors may stand for.
    #[inline]
    fn vectors(self) -> &'static [Type] {
        use Type::*;
        match self {
            Group::Vector => &[I8x16, I16x8, I32x4, F32x4, F64x2, I64x2],
            Group::IntVector => &INT_VECTORS,
            Group::FloatVector => &[F32x4, F64x2],
            Group::SmallVector => &[I8x16, I16x8],
            Group::ShortVector => &[I8x16, I16x8, I32x4],
            Group::MiddleVector => &[I16x8, I32x4],
            _ => &[],
        }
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
            Group::Vector | Group::IntVector | Group::FloatVector => shared,
            Group::SmallVector | Group::ShortVector | Group::MiddleVector => shared,
            Group::OtherVector | Group::I64x2 => Type::I64x2,
            Group::Lane => shared.lane(),
            Group::Mask => integer_lanes(shared, 0),
            Group::Wider => integer_lanes(shared, 1),
            Group::Narrower => integer_lanes(shared, -1),
            Group::I8x16 => Type::I8x16,
            Group::I16x8 => Type::I16x8,
            Group::I32x4 => Type::I32x4,
            Group::F32x4 | Group::OtherFloatVector => Type::F32x4,
            Group::F64x2 => Type::F64x2,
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
            Group::Int | Group::Float | Group::Any => ty.plain() == shared,
            Group::OtherVector => ty.is_vector(),
            Group::OtherFloatVector => ty.is_vector() && ty.lane().is_float(),
            _ if self.is_shared() && !self.vectors().contains(&ty) => false,
            _ => ty.plain() == self.default_type(shared),
        }
    }

    pub(crate) fn describe(self, shared: Type) -> &'static str {
        match self {
            Group::OtherInt => "an integer of up to 64 bits",
            Group::Int if !shared.is_integer() => "an integer",
            Group::OtherFloat => "a float",
            Group::Float if !shared.is_float() => "a float",
            _ if self.vectors().contains(&shared) => shared.name(),
            Group::Vector | Group::OtherVector => "a vector",
            Group::IntVector => "a vector of integers",
            Group::FloatVector | Group::OtherFloatVector => "f32x4 or f64x2",
            Group::SmallVector => "i8x16 or i16x8",
            Group::ShortVector => "i8x16, i16x8 or i32x4",
            Group::MiddleVector => "i16x8 or i32x4",
            _ => self.default_type(shared).name(),
        }
    }
}

/// The vector of integers whose lanes are so many steps wider than those of a vector, if there is one.
fn integer_lanes(ty: Type, steps: i32) -> Type {
    let index = (ty.lane_bits() / 8).ilog2().checked_add_signed(steps).filter(|_| ty.is_vector());
    index.and_then(|index| INT_VECTORS.get(index as usize).copied()).unwrap_or(ty)
}

/// The type that the operands of a vector op share, when only a lane or nothing at all shows it.
pub(crate) fn likely_vector(op: Op, first: Type) -> Type {
    let all = op.operands().iter().chain(&op.result()).map(|it| it.vectors()).find(|it| !it.is_empty()).unwrap_or(&[]);
    all.iter().rfind(|it| it.lane() == first.lane()).or(all.last()).copied().unwrap_or(Type::I64)
}

impl Op {
    /// The type of the result, from those of the operands. Where those leave it open, it is `otherwise`.
    #[doc(hidden)]
    #[inline]
    pub fn result_for(self, operand: impl FnOnce(usize) -> Type, otherwise: Type) -> Type {
        match self.result() {
            Some(Group::OtherInt | Group::OtherFloat | Group::OtherVector | Group::OtherFloatVector) | None => {
                otherwise
            }
            Some(group) => {
                group.default_type(self.operands().iter().position(|it| it.is_shared()).map_or(otherwise, operand))
            }
        }
    }
}

fn other_of_same_width(ty: Type) -> Type {
    match ty {
        Type::I32 => Type::F32,
        Type::F32 => Type::I32,
        Type::F64 => Type::I64,
        Type::I64 | Type::Val | Type::Addr | Type::I128 | any_vector!() => Type::F64,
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
