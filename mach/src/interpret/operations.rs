//! The instructions that go on to the next one.

use super::definedness::{select, undefined_bits};
use super::{BYTES_PER_STEP, Interpreter, Step, Value, undefined, unsupported};
use crate::eval::eval;
use crate::{Arg, Chunk, Detail, Instruction, Op, RuntimeNumber, Type};

/// What `dls_get` reads, with no state block: an integer, to a collector that tags them.
const LOCAL_STORAGE: i64 = 1;

impl Interpreter<'_> {
    pub(super) fn operation(&mut self, instruction: &Instruction) -> Step {
        let (function, op) = (self.function(), instruction.op);
        let (args, result) = (function.args(instruction), function.results(instruction).first());
        let ty = result.map_or(Type::I64, |&reg| function.reg_types[reg].plain());
        let value = match (op, instruction.detail) {
            _ if op.is_pure() => self.pure(op, ty, args)?,
            _ if op.is_extended() => self.on_extended(op, ty, args)?,
            (Op::Load | Op::LoadImmutable | Op::LoadAtomic | Op::LoadVolatile, Detail::Access(chunk, offset)) => {
                let address = self.address(args[0], offset)?;
                if op == Op::LoadAtomic {
                    require_aligned(chunk, address)?;
                }
                self.load(chunk, ty, address)?
            }
            (Op::Store | Op::StoreInit | Op::StoreAssign | Op::StoreVolatile, Detail::Access(chunk, offset)) => {
                return self.store(chunk, self.address(args[0], offset)?, self.read(args[1]));
            }
            (_, Detail::Atomic(chunk, _, offset)) => self.atomic(op, chunk, ty, args, offset)?,
            (Op::Copy, _) => {
                let (to, from) = (self.address(args[0], 0)?, self.address(args[1], 0)?);
                let size = self.read(args[2]).defined("this size")? as u64;
                return self.memory.copy(to, from, size).and_then(|()| self.spend(size / BYTES_PER_STEP));
            }
            (Op::Fill, _) => {
                let (to, size) = (self.address(args[0], 0)?, self.read(args[2]).defined("this size")? as u64);
                return self.memory.fill(to, size, self.read(args[1])).and_then(|()| self.spend(size / BYTES_PER_STEP));
            }
            (Op::LifetimeStart | Op::LifetimeEnd, _) => {
                let size = self.memory.set_alive(self.read(args[0]).bits, op == Op::LifetimeStart);
                return self.spend(size / BYTES_PER_STEP);
            }
            (Op::Slot | Op::SlotScanned | Op::Alloca | Op::StackSave | Op::StackRestore, _)
            | (Op::VaStart | Op::VaCopy | Op::VaArg | Op::VaArgF64 | Op::VaArgStruct, _) => {
                let operand = |at: usize| args.get(at).map_or(Ok(0), |&arg| self.read(arg).defined("this operand"));
                self.on_stack(instruction, ty, [operand(0)?, operand(1)?])?
            }
            // There is one thread, and no debugger.
            (
                Op::FenceAcquire | Op::FenceRelease | Op::FenceAcqRel | Op::FenceSeqCst | Op::Variable | Op::Parameter,
                _,
            ) => {
                return Ok(());
            }
            (Op::Opaque, _) => self.read(args[0]),
            (Op::TypeId, _) => self.type_id(self.read(args[0]).bits).into(),
            (Op::KeepAlive | Op::Prefetch | Op::PrefetchWrite, _) => return Ok(()),
            (Op::State, _) => match self.state {
                Some(state) => state.into(),
                None => return unsupported("the interpreter has no state block for this runtime"),
            },
            (Op::Poll, _) => {
                self.pass_safepoint(op);
                return Ok(());
            }
            (Op::DlsGet, _) => match self.in_state(RuntimeNumber::LocalStorage) {
                Some(root) => self.load(Chunk::Val, ty, root)?,
                None => LOCAL_STORAGE.into(),
            },
            (Op::ReturnAddr, _) => {
                self.note_target_choice("the return address");
                let caller = self.callers.last().unwrap_or(&self.frame);
                (self.memory.address_of(self.bodies[caller.body].function.symbol) + 4 * (caller.at as i64 + 1)).into()
            }
            (Op::Cold | Op::Case | Op::Default | Op::Catch | Op::CatchRec | Op::End | Op::LabelSymbol, _) => {
                return Ok(());
            }
            _ => return unsupported(format!("the interpreter does not know `{op}`")),
        };
        result.map_or(Ok(()), |&reg| self.write(reg, value))
    }

    /// Gives the exception to raise if there is no room.
    pub(super) fn allocate(&mut self, instruction: &Instruction) -> Step<Option<i64>> {
        let function = self.function();
        let bytes = self.read(function.args(instruction)[0]).defined("this size")?;
        let header = i64::from(self.module.runtime().number(RuntimeNumber::Header).unwrap_or(0));
        if bytes <= header || bytes % 8 != 0 {
            return undefined("the size of a block is a multiple of 8, above the header's");
        }
        self.pass_safepoint(instruction.op);
        if instruction.op.can_collect()
            && let Some(exception) = self.make_room(bytes as u64)?
        {
            return Ok(Some(exception));
        }
        let block = self.new_block(bytes as u64)? + header;
        function.results(instruction).iter().try_for_each(|&reg| self.write(reg, self.fresh(block))).map(|()| None)
    }

    fn address(&self, base: Arg, offset: i32) -> Step<i64> {
        Ok(self.require_fresh(self.read(base))?.defined("this address")?.wrapping_add(offset.into()))
    }

    fn load(&self, chunk: Chunk, ty: Type, address: i64) -> Step<Value> {
        if chunk == Chunk::V128 {
            return self.load_vector(address);
        }
        let value = self.memory.load(address, chunk.bytes().into())?.map(|bits| ty.normalise(extended(chunk, bits)));
        Ok(Value { undefined: value.undefined, ..self.fresh(value.bits) })
    }

    fn atomic(&mut self, op: Op, chunk: Chunk, ty: Type, args: &[Arg], offset: i32) -> Step<Value> {
        let address = self.address(args[0], offset)?;
        require_aligned(chunk, address)?;
        let [first, second] = [1, 2].map(|at| args.get(at).map_or(0.into(), |&arg| self.read(arg)));
        if op == Op::AtomicStore {
            return self.store(chunk, address, first).map(|()| first);
        }
        let old = self.load(chunk, ty, address)?;
        // At the top of a word, numbers of any size compare as words do.
        let spare = 64 - 8 * chunk.bytes();
        let (was, given) = (old.map(|bits| bits << spare), first.map(|bits| bits << spare));
        let apply = |op| binary(op, Type::I64, was, given);
        let keep_if = |test| select([apply(test), old, first]);
        let new = match op {
            Op::AtomicLoad => return Ok(old),
            Op::AtomicCas if apply(Op::Ne).defined("this comparison")? != 0 => return Ok(old),
            Op::AtomicCas => second,
            Op::AtomicSwap => first,
            Op::AtomicAdd => apply(Op::Add).map(|bits| bits >> spare),
            Op::AtomicSub => apply(Op::Sub).map(|bits| bits >> spare),
            Op::AtomicAnd => apply(Op::And).map(|bits| bits >> spare),
            Op::AtomicOr => apply(Op::Or).map(|bits| bits >> spare),
            Op::AtomicXor => apply(Op::Xor).map(|bits| bits >> spare),
            Op::AtomicMin => keep_if(Op::Lt),
            Op::AtomicMax => keep_if(Op::Gt),
            Op::AtomicUmin => keep_if(Op::Ult),
            Op::AtomicUmax => keep_if(Op::Ugt),
            _ => return unsupported(format!("the interpreter does not know `{op}`")),
        };
        self.store(chunk, address, new).map(|()| old)
    }

    fn store(&mut self, chunk: Chunk, address: i64, value: Value) -> Step {
        if chunk == Chunk::Val {
            self.require_fresh(value)?.defined("this root")?;
        }
        let value = self.observe(value);
        if chunk == Chunk::V128 {
            return self.store_vector(address, value);
        }
        self.memory.store(address, chunk.bytes().into(), value)
    }

    fn pure(&mut self, op: Op, ty: Type, args: &[Arg]) -> Step<Value> {
        let mut values = [Value::default(); 3];
        for (value, &arg) in values.iter_mut().zip(args) {
            *value = self.read(arg);
        }
        let [x, y, z] = values;
        match op {
            Op::Move | Op::Const | Op::Symbol => return Ok(x),
            Op::Select => return Ok(select(values)),
            _ if op.is_vector() => return Ok(self.on_vectors(op, ty, args, values)),
            Op::Div | Op::Mod | Op::Udiv | Op::Umod => _ = y.defined("the divisor")?,
            // Whatever a register holds, this clears it.
            Op::Xor | Op::Sub if args[0] == args[1] => return Ok(0.into()),
            Op::BitsOfFloat => _ = self.observe(x),
            Op::Copysignf => _ = self.observe(y),
            _ => {}
        }
        let from = args.last().map_or(ty, |&arg| self.function().type_of(arg).plain());
        let (computed, operands) = match self.fused(op, ty, args, [x, y]) {
            Some(operands) => (Op::Fma, operands),
            None => (op, [x.bits, y.bits, z.bits]),
        };
        let value = match eval(computed, from, ty, operands) {
            Some(bits) => Value {
                // Of an offset from a pointer, the pointer's age counts.
                derived_at: values.iter().filter_map(|it| it.derived_at).min().filter(|_| self.memory.is_managed(bits)),
                nan_lanes: if matches!(op, Op::Negf | Op::Absf | Op::Copysignf) { x.nan_lanes } else { 0 },
                ..bits.into()
            },
            None => self.unsettled(op, from, ty, operands)?,
        };
        Ok(Value { further: [x.bits, y.bits], undefined: undefined_bits(op, from, ty, &values), ..value })
    }

    /// The result of an op for which `eval` has none.
    fn unsettled(&mut self, op: Op, from: Type, to: Type, operands: [i64; 3]) -> Step<Value> {
        let saturating = match op {
            Op::Div | Op::Mod | Op::Udiv | Op::Umod => return undefined("division by zero"),
            Op::IntOfFloat => Op::IntOfFloatSat,
            Op::UintOfFloat => Op::UintOfFloatSat,
            _ if to == Type::F32 => return Ok(Value { nan_lanes: 1, ..0x7fc0_0000.into() }),
            _ if to == Type::F64 => return Ok(Value { nan_lanes: 1, ..(0x7ff8 << 48).into() }),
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
            Some([y.further[0] ^ sign, y.further[1], x.bits])
        } else {
            is_product(args[0]).then_some([x.further[0], x.further[1], y.bits ^ sign])
        }
    }
}

/// A test of two values of a type, or for `i64` any op that has a result for all operands.
#[inline(always)]
pub(super) fn binary(op: Op, ty: Type, x: Value, y: Value) -> Value {
    let undefined = undefined_bits(op, ty, Type::I64, &[x, y, Value::default()]);
    Value { undefined, ..eval(op, ty, Type::I64, [x.bits, y.bits, 0]).unwrap_or(0).into() }
}

/// What a store and then a load of `chunk` make of `bits`.
pub(super) fn extended(chunk: Chunk, bits: i64) -> i64 {
    let spare = 64 - 8 * chunk.bytes();
    if chunk.is_signed() { bits << spare >> spare } else { ((bits as u64) << spare >> spare) as i64 }
}

fn require_aligned(chunk: Chunk, address: i64) -> Step {
    if address % i64::from(chunk.bytes()) == 0 { Ok(()) } else { undefined("this atomic access is not aligned") }
}
