//! Cranelift's divisions and conversions trap by themselves. So that it does not check twice, the adapter leaves out
//! the same checks where the Mach spells them out.

use mach::{Arg, Detail, Function, Op, Type};

use crate::wasm::numeric::conversion_limits;

fn opens(function: &Function, at: usize) -> Option<(Op, &[Arg])> {
    let instruction = function.body.get(at).filter(|it| it.op == Op::If)?;
    if let Detail::Test(test) = instruction.detail { Some((test, function.args(instruction))) } else { None }
}

/// The test and the operands of `if TEST { trap }`, which is three instructions.
pub(super) fn trap_if(function: &Function, at: usize) -> Option<(Op, &[Arg])> {
    opens(function, at).filter(|_| function.body[at + 1].op == Op::Trap && function.body[at + 2].op == Op::End)
}

/// The division or conversion whose checks start at an instruction.
pub(super) fn guarded(function: &Function, at: usize) -> Option<usize> {
    let computes = |at: usize| function.body.get(at).map(|it| (it.op, function.args(it)));
    match trap_if(function, at)? {
        (Op::Eq, &[divisor, Arg::Const(ty, 0)]) => match computes(at + 3)? {
            (Op::Mod | Op::Udiv | Op::Umod, &[_, same]) => (same == divisor).then_some(at + 3),
            _ => {
                let (Op::Div, &[dividend, same]) = computes(at + 8)? else { return None };
                let least = Arg::Const(ty, -1 << (ty.bits() - 1));
                let is_checked = opens(function, at + 3)? == (Op::Eq, &[divisor, Arg::Const(ty, -1)])
                    && trap_if(function, at + 4)? == (Op::Eq, &[dividend, least])
                    && function.body[at + 7].op == Op::End;
                (is_checked && same == divisor).then_some(at + 8)
            }
        },
        (Op::Fngt, &[x, Arg::Const(from, below)]) => {
            let (Op::Fnlt, &[second, Arg::Const(_, above)]) = trap_if(function, at + 3)? else { return None };
            let (op @ (Op::IntOfFloat | Op::UintOfFloat), &[third]) = computes(at + 6)? else { return None };
            let to = function.reg_types[function.results(&function.body[at + 6])[0]];
            let limits = [below, above].map(|bits| match from {
                Type::F32 => f32::from_bits(bits as u32).into(),
                _ => f64::from_bits(bits as u64),
            });
            ([second, third] == [x; 2] && limits == conversion_limits(op, from, to)).then_some(at + 6)
        }
        _ => None,
    }
}
