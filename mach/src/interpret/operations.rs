//! The instructions that go on to the next one.

use super::memory::Kind;
use super::{Interpreter, Step, Value, undefined, unsupported};
use crate::eval::eval;
use crate::{Arg, Chunk, Detail, Instruction, Op, RuntimeNumber, Type};

/// What `dls_get` reads, with no runtime to set it: an integer, to a collector that tags them.
const LOCAL_STORAGE: i64 = 1;

impl Interpreter<'_> {
    pub(super) fn operation(&mut self, instruction: &Instruction) -> Step {
        let (function, op) = (self.function(), instruction.op);
        let (args, result) = (function.args(instruction), function.results(instruction).first());
        let ty = result.map_or(Type::I64, |&reg| function.reg_types[reg].plain());
        let value = match (op, instruction.detail) {
            _ if op.is_pure() => self.pure(op, ty, args)?,
            (Op::Load | Op::LoadImmutable | Op::LoadAtomic, Detail::Access(chunk, offset)) => {
                let address = self.address(args[0], offset)?;
                if op == Op::LoadAtomic && address % i64::from(chunk.bytes()) != 0 {
                    return undefined("this atomic access is not aligned");
                }
                self.load(chunk, ty, address)?
            }
            (Op::Store | Op::StoreInit | Op::StoreAssign, Detail::Access(chunk, offset)) => {
                return self.store(chunk, self.address(args[0], offset)?, self.read(args[1]));
            }
            (Op::Opaque, _) => self.read(args[0]),
            (Op::Alloc | Op::AllocJoined, _) => {
                self.pass_safepoint(op);
                let start = self.memory.allocate(Kind::Managed, self.read(args[0]).bits as u64)?;
                self.fresh(start + i64::from(self.module.runtime().number(RuntimeNumber::Header).unwrap_or(0)))
            }
            (Op::Poll, _) => {
                self.pass_safepoint(op);
                return Ok(());
            }
            (Op::DlsGet, _) => LOCAL_STORAGE.into(),
            (Op::ReturnAddr, _) => {
                self.note_target_choice("the return address");
                let caller = self.callers.last().unwrap_or(&self.frame);
                (self.memory.address_of(self.bodies[caller.body].function.symbol) + 4 * (caller.at as i64 + 1)).into()
            }
            (Op::Cold | Op::Case | Op::Default | Op::Catch | Op::CatchRec | Op::End, _) => return Ok(()),
            _ => return unsupported(format!("the interpreter does not know `{op}`")),
        };
        result.map_or(Ok(()), |&reg| self.write(reg, value))
    }

    fn address(&self, base: Arg, offset: i32) -> Step<i64> {
        Ok(self.require_fresh(self.read(base))?.wrapping_add(offset.into()))
    }

    fn load(&self, chunk: Chunk, ty: Type, address: i64) -> Step<Value> {
        let (bytes, mut word) = (self.memory.read(address, chunk.bytes().into())?, [0; 8]);
        word[..bytes.len()].copy_from_slice(bytes);
        let (bits, spare) = (i64::from_le_bytes(word), 64 - 8 * chunk.bytes());
        let is_signed = matches!(chunk, Chunk::I8 | Chunk::I16 | Chunk::I32);
        Ok(self.fresh(ty.normalise(if is_signed { bits << spare >> spare } else { bits })))
    }

    fn store(&mut self, chunk: Chunk, address: i64, value: Value) -> Step {
        if chunk == Chunk::Val {
            self.require_fresh(value)?;
        }
        let bytes = self.observe(value).to_le_bytes();
        let place = self.memory.write(address, chunk.bytes().into())?;
        place.copy_from_slice(&bytes[..place.len()]);
        Ok(())
    }

    fn pure(&mut self, op: Op, ty: Type, args: &[Arg]) -> Step<Value> {
        let values: [Value; 3] = std::array::from_fn(|at| args.get(at).map_or(0.into(), |&arg| self.read(arg)));
        let [x, y, z] = values;
        match op {
            Op::Move | Op::Const | Op::Symbol => return Ok(x),
            Op::Select => return Ok(if x.bits != 0 { y } else { z }),
            Op::BitsOfFloat => _ = self.observe(x),
            Op::Copysignf => _ = self.observe(y),
            _ => {}
        }
        let from = args.last().map_or(ty, |&arg| self.function().type_of(arg).plain());
        let (computed, operands) = match self.fused(op, ty, args, [x, y]) {
            Some(operands) => (Op::Fma, operands),
            None => (op, values.map(|value| value.bits)),
        };
        let value = match eval(computed, from, ty, operands) {
            Some(bits) => Value {
                // Of an offset from a pointer, the pointer's age counts.
                derived_at: values.iter().filter_map(|it| it.derived_at).min().filter(|_| self.memory.is_managed(bits)),
                is_any_nan: x.is_any_nan && matches!(op, Op::Negf | Op::Absf | Op::Copysignf),
                ..bits.into()
            },
            None => self.unsettled(op, from, ty, operands)?,
        };
        Ok(Value { factors: [x.bits, y.bits], ..value })
    }

    /// The result of an op for which `eval` has none.
    fn unsettled(&mut self, op: Op, from: Type, to: Type, operands: [i64; 3]) -> Step<Value> {
        let saturating = match op {
            Op::Div | Op::Mod | Op::Udiv | Op::Umod => return undefined("division by zero"),
            Op::IntOfFloat => Op::IntOfFloatSat,
            Op::UintOfFloat => Op::UintOfFloatSat,
            _ if to == Type::F32 => return Ok(Value { is_any_nan: true, ..0x7fc0_0000.into() }),
            _ if to == Type::F64 => return Ok(Value { is_any_nan: true, ..(0x7ff8 << 48).into() }),
            _ => return unsupported(format!("the interpreter does not know `{op}`")),
        };
        self.note_target_choice("the integer for a float that is out of range");
        Ok(eval(saturating, from, to, operands).expect("a saturating conversion is always defined").into())
    }

    /// The operands of the `fma` that a sum or difference stands for.
    fn fused(&mut self, op: Op, ty: Type, args: &[Arg], [x, y]: [Value; 2]) -> Option<[i64; 3]> {
        if !self.fuses || !matches!(op, Op::Addf | Op::Subf) {
            return None;
        }
        let (frame, sign) = (self.frame, i64::from(op == Op::Subf) << (ty.bits() - 1));
        let body = &mut self.bodies[frame.body];
        let mut is_product = |arg| body.fusion.is_product(body.function, &body.graph, frame.block, frame.at, arg);
        if is_product(args[1]) {
            Some([y.factors[0] ^ sign, y.factors[1], x.bits])
        } else {
            is_product(args[0]).then_some([x.factors[0], x.factors[1], y.bits ^ sign])
        }
    }
}
