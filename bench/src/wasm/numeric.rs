//! Arithmetic, comparisons and conversions, with the traps that Mach's ops lack.

use machlift::Type::{F32, F64, I32, I64};
use machlift::{Op, Operand, Type};
use wasmparser::Operator;

use super::body::{Body, Value};

/// The op, and the type of its result if that is not the type of its operands.
fn translation(operator: &Operator) -> Option<(Op, Option<Type>)> {
    use Operator::*;
    macro_rules! table {
        ($($($operator:ident)|+ => $op:ident $($ty:ident)?,)*) => {
            match operator {
                $($($operator)|+ => Some((Op::$op, None$(.or(Some($ty)))?)),)*
                _ => None,
            }
        };
    }
    table! {
        I32Eqz | I64Eqz => False I32,
        I32Eq | I64Eq => Eq I32, I32Ne | I64Ne => Ne I32,
        I32LtS | I64LtS => Lt I32, I32LtU | I64LtU => Ult I32, I32GtS | I64GtS => Gt I32, I32GtU | I64GtU => Ugt I32,
        I32LeS | I64LeS => Le I32, I32LeU | I64LeU => Ule I32, I32GeS | I64GeS => Ge I32, I32GeU | I64GeU => Uge I32,
        F32Eq | F64Eq => Feq I32, F32Ne | F64Ne => Fne I32, F32Lt | F64Lt => Flt I32, F32Gt | F64Gt => Fgt I32,
        F32Le | F64Le => Fle I32, F32Ge | F64Ge => Fge I32,

        I32Clz | I64Clz => Clz, I32Ctz | I64Ctz => Ctz, I32Popcnt | I64Popcnt => Popcount,
        I32Add | I64Add => Add, I32Sub | I64Sub => Sub, I32Mul | I64Mul => Mul,
        I32DivS | I64DivS => Div, I32DivU | I64DivU => Udiv, I32RemS | I64RemS => Mod, I32RemU | I64RemU => Umod,
        I32And | I64And => And, I32Or | I64Or => Or, I32Xor | I64Xor => Xor,
        I32Shl | I64Shl => Lsl, I32ShrS | I64ShrS => Asr, I32ShrU | I64ShrU => Lsr,
        I32Rotl | I64Rotl => Rotl, I32Rotr | I64Rotr => Rotr,
        I32Extend8S | I64Extend8S => Sext8, I32Extend16S | I64Extend16S => Sext16,

        F32Abs | F64Abs => Absf, F32Neg | F64Neg => Negf, F32Sqrt | F64Sqrt => Sqrtf,
        F32Ceil | F64Ceil => Ceilf, F32Floor | F64Floor => Floorf,
        F32Trunc | F64Trunc => Truncf, F32Nearest | F64Nearest => Nearestf,
        F32Add | F64Add => Addf, F32Sub | F64Sub => Subf, F32Mul | F64Mul => Mulf, F32Div | F64Div => Divf,
        F32Min | F64Min => Minf, F32Max | F64Max => Maxf, F32Copysign | F64Copysign => Copysignf,

        I32WrapI64 => Trunc I32, I64ExtendI32S | I64Extend32S => Sext I64, I64ExtendI32U => Zext I64,
        F32DemoteF64 => Demote F32, F64PromoteF32 => Promote F64,
        I32TruncF32S | I32TruncF64S => IntOfFloat I32, I32TruncF32U | I32TruncF64U => UintOfFloat I32,
        I64TruncF32S | I64TruncF64S => IntOfFloat I64, I64TruncF32U | I64TruncF64U => UintOfFloat I64,
        I32TruncSatF32S | I32TruncSatF64S => IntOfFloatSat I32, I32TruncSatF32U | I32TruncSatF64U => UintOfFloatSat I32,
        I64TruncSatF32S | I64TruncSatF64S => IntOfFloatSat I64, I64TruncSatF32U | I64TruncSatF64U => UintOfFloatSat I64,
        F32ConvertI32S | F32ConvertI64S => FloatOfInt F32, F32ConvertI32U | F32ConvertI64U => FloatOfUint F32,
        F64ConvertI32S | F64ConvertI64S => FloatOfInt F64, F64ConvertI32U | F64ConvertI64U => FloatOfUint F64,
        I32ReinterpretF32 => BitsOfFloat I32, I64ReinterpretF64 => BitsOfFloat I64,
        F32ReinterpretI32 => FloatOfBits F32, F64ReinterpretI64 => FloatOfBits F64,
    }
}

/// The nearest floats, below and above, whose whole parts do not fit.
pub fn conversion_limits(op: Op, from: Type, to: Type) -> [f64; 2] {
    let half = 2f64.powi(to.bits() as i32 - 1);
    match (op, from) {
        (Op::UintOfFloat, _) => [-1.0, 2.0 * half],
        (_, F32) => [(-half as f32).next_down().into(), half],
        _ => [(-half - 1.0).min((-half).next_down()), half],
    }
}

impl Body<'_> {
    /// Returns whether it has dealt with the operator.
    pub fn numeric(&mut self, operator: &Operator) -> bool {
        let Some((op, ty)) = translation(operator) else { return false };
        let last = self.stack[self.stack.len() - 1];
        let mut operands = self.pop_operands(op.operands().len());
        let from = self.builder.type_of(operands[0]);
        let ty = ty.unwrap_or(from);
        let is_conditional = |next: &Operator| matches!(next, Operator::If { .. } | Operator::BrIf { .. });
        match op {
            Op::Div | Op::Mod | Op::Udiv | Op::Umod => self.guard_division(op, ty, operands[0], last),
            Op::IntOfFloat | Op::UintOfFloat => {
                let [below, above] = conversion_limits(op, from, ty).map(|limit| match from {
                    F32 => Operand::typed(from, (limit as f32).to_bits().into()),
                    _ => Operand::typed(from, limit.to_bits() as i64),
                });
                self.trap_if(Op::Fngt, &[operands[0], below]);
                self.trap_if(Op::Fnlt, &[operands[0], above]);
            }
            Op::Sext if from == I64 => operands[0] = self.builder.op(Op::Trunc, &operands).into(),
            _ if op.syntax() == mach::Syntax::Test => {
                if let Some(next) = self.operators.next_if(is_conditional) {
                    self.conditional(&next, op, &operands);
                    return true;
                }
            }
            _ => {}
        }
        let result = self.result(ty);
        self.builder.assign(result, op, &operands);
        true
    }

    fn guard_division(&mut self, op: Op, ty: Type, dividend: Operand, divisor: Value) {
        if matches!(divisor, Value::Literal(_, known) if known != 0 && known != -1) {
            return;
        }
        self.trap_if(Op::Eq, &[divisor.into(), Operand::typed(ty, 0)]);
        if op == Op::Div {
            self.builder.begin_if(Op::Eq, &[divisor.into(), Operand::typed(ty, -1)]);
            self.trap_if(Op::Eq, &[dividend, Operand::typed(ty, -1 << (ty.bits() - 1))]);
            self.builder.end();
        }
    }
}
