//! Cmm's operations, and the order in which their operands are evaluated.
//!
//! Operands go right to left in two passes. The second takes those that are simple and can wait; an allocation
//! comes between the two.

use mach::collections::Span;
use mach::compiled::Architecture;
use mach::{Chunk, Convention, LocationId, Op, Operand, Reg, Representation, Type};

use super::{Translator, Value};
use crate::cmm::{Expr, Kind, Machtype, Operation};

/// The most that the runtime allocates in its minor heap at once.
const MAX_YOUNG_BYTES: i64 = 257 * 8;

impl Translator<'_> {
    fn is_for_arm64(&self) -> bool {
        self.context.architecture == Architecture::Arm64
    }

    /// Evaluates the operands that cannot wait, and returns where they start in the buffer.
    fn first_pass(&mut self, args: Span) -> Option<usize> {
        let (function, start) = (self.context.function, self.buffers.operands.len());
        self.buffers.operands.extend(function.can_wait(args).map(|waits| (!waits).then_some(Value::Void)));
        for (index, &arg) in function.list(args).iter().enumerate().rev() {
            if self.buffers.operands[start + index].is_some() {
                let Some(value) = self.fixed_value(arg) else {
                    self.buffers.operands.truncate(start);
                    return None;
                };
                self.buffers.operands[start + index] = Some(value);
            }
        }
        Some(start)
    }

    /// Leaves the values of `args` in the buffer of arguments. `reader` is the op that they are for.
    pub(super) fn evaluate(&mut self, args: Span, reader: Option<Op>) -> Option<()> {
        let function = self.context.function;
        let start = self.first_pass(args)?;
        for (index, &arg) in function.list(args).iter().enumerate().rev() {
            if self.buffers.operands[start + index].is_none() {
                self.buffers.operands[start + index] = match (reader, function.nodes[arg].kind) {
                    // Just where `ocamlopt` fuses, so that results agree to the last bit.
                    (Some(Op::Addf | Op::Subf), Kind::Op(Operation::Plain(Op::Mulf), factors, location))
                        if self.is_for_arm64() =>
                    {
                        self.operation(Operation::Plain(Op::MulfContract), Some(Type::F64), factors, location)
                    }
                    _ => self.value(arg),
                };
            }
        }
        let values = self.buffers.operands.drain(start..).flatten().filter(|&value| value != Value::Void);
        self.buffers.arguments.clear();
        self.buffers.arguments.extend(values.map(Value::operand));
        Some(())
    }

    pub(super) fn operation(
        &mut self,
        operation: Operation,
        ty: Option<Type>,
        args: Span,
        location: LocationId,
    ) -> Option<Value> {
        if operation == Operation::Alloc {
            return self.allocate(args, location);
        }
        self.evaluate(args, if let Operation::Plain(op) = operation { Some(op) } else { None })?;
        let result = ty.map(|ty| self.builder.reg(ty));
        self.builder.set_location(location);
        let after_swap = if self.is_for_arm64() { Op::Zext } else { Op::Sext };
        let (builder, arguments) = (&mut self.builder, &self.buffers.arguments[..]);
        match (operation, result, arguments) {
            (Operation::Apply, ..) => self.call(Op::Call, result, location),
            (Operation::External { callee, allocates, narrow }, ..) => {
                self.external(callee.into(), allocates, narrow, result)
            }
            (Operation::Load(op, Chunk::F32), Some(result), &[address]) => {
                let single = builder.reg(Type::F32);
                builder.load(single, op, Chunk::F32, address, 0);
                builder.assign(result, Op::Promote, &[single.into()]);
            }
            (Operation::Load(op, chunk), Some(result), &[address]) => builder.load(result, op, chunk, address, 0),
            (Operation::Store(op, chunk), _, &[address, value]) => {
                let value = if chunk == Chunk::F32 { builder.op(Op::Demote, &[value]).into() } else { value };
                builder.store(op, chunk, address, 0, value);
            }
            (Operation::Bswap32, Some(result), _) => {
                let low = builder.op(Op::Trunc, arguments);
                let swapped = builder.op(Op::Bswap, &[low.into()]);
                builder.assign(result, after_swap, &[swapped.into()]);
            }
            (Operation::Plain(Op::Poll), ..) => self.poll(),
            (Operation::Plain(Op::Opaque), None, _) => _ = builder.op(Op::Opaque, &[Value::Void.operand()]),
            (Operation::Plain(Op::DlsGet), Some(result), _) => builder.assign(result, Op::DlsGet, &[]),
            (Operation::Plain(op), Some(result), _) => builder.assign(result, op, arguments),
            (Operation::Plain(op), None, _) => {
                builder.effect(op, arguments);
                if op.leaves() {
                    return None;
                }
            }
            // An instruction with no operands, which the verifier refuses.
            _ => builder.effect(Op::Load, &[]),
        }
        Some(result.map_or(Value::Void, |reg| Value::Fixed(reg.into())))
    }

    pub(super) fn poll(&mut self) {
        self.builder.effect(Op::Poll, &[]);
        self.reserved = None;
    }

    fn block_bytes(&self, fields: Span) -> i64 {
        let function = self.context.function;
        8 * function.list(fields).iter().filter(|&&field| function.nodes[field].ty != Machtype::Void).count() as i64
    }

    /// Adds a block to the last allocation, if it can take one more.
    fn join_block(&mut self, fields: Span, location: LocationId) -> Option<Reg> {
        let bytes = self.block_bytes(fields);
        self.reserved = Some(self.reserved? + bytes).filter(|&total| total <= MAX_YOUNG_BYTES);
        self.reserved?;
        self.builder.set_location(location);
        Some(self.builder.op(Op::AllocJoined, &[bytes.into()]))
    }

    /// `ocamlopt` goes on joining allocations in the body of a catch or a `try`. Mach joins none across such a start,
    /// so those blocks are taken before it.
    pub(super) fn join_ahead(&mut self, construct: Expr) {
        let mut last = construct;
        while let Some(next) = self.buffers.polls.allocation_after(last)
            && let Kind::Op(_, fields, location) = self.context.function.nodes[next].kind
            && let Some(block) = self.join_block(fields, location)
        {
            self.buffers.joined_ahead.push_back(block);
            last = next;
        }
    }

    fn allocate(&mut self, args: Span, location: LocationId) -> Option<Value> {
        let function = self.context.function;
        let (fields, start) = (function.list(args), self.first_pass(args)?);
        let block = self.buffers.joined_ahead.pop_front().or_else(|| self.join_block(args, location));
        let block = block.unwrap_or_else(|| {
            let bytes = self.block_bytes(args);
            self.reserved = Some(bytes);
            self.builder.set_location(location);
            self.builder.op(Op::Alloc, &[bytes.into()])
        });
        // Two at a time, so that nothing comes between stores that can be one instruction.
        let mut offsets = (-8..).step_by(8);
        for (pair, fields) in fields.chunks(2).enumerate() {
            let mut values = [Value::Void; 2];
            for (index, &field) in fields.iter().enumerate() {
                values[index] = self.buffers.operands[start + 2 * pair + index].or_else(|| self.value(field))?;
            }
            self.builder.set_location(location);
            for (value, offset) in values.into_iter().filter(|&value| value != Value::Void).zip(&mut offsets) {
                let chunk = match self.builder.type_of(value.operand()).representation() {
                    Representation::I32 | Representation::I64 => Chunk::Val,
                    Representation::F32 | Representation::F64 => Chunk::F64,
                    Representation::V128 => Chunk::V128,
                };
                self.builder.store(Op::StoreInit, chunk, block.into(), offset, value.operand());
            }
        }
        self.buffers.operands.truncate(start);
        Some(Value::Fixed(block.into()))
    }

    /// Calls `callee` with the buffered arguments from `first` on.
    fn emit_call(&mut self, op: Op, convention: Convention, callee: Operand, first: usize, result: Option<Reg>) {
        let (signature, arguments) = (&mut self.buffers.signature, &self.buffers.arguments[first..]);
        let declared = |ty: Type| match ty.representation() {
            Representation::I32 | Representation::I64 if convention == Convention::Managed => Type::Val,
            Representation::I32
            | Representation::I64
            | Representation::F32
            | Representation::F64
            | Representation::V128 => ty.plain(),
        };
        signature.convention = convention;
        signature.params.clear();
        signature.params.extend(arguments.iter().map(|&argument| declared(self.builder.type_of(argument))));
        signature.results.clear();
        signature.results.extend(if op == Op::TailCall {
            Some(Type::Val)
        } else {
            result.map(|reg| declared(self.builder.type_of(reg.into())))
        });
        let signature = self.builder.module().signature(signature);
        self.builder.call_with(result.as_slice(), op, callee, signature, arguments);
        self.reserved = None;
    }

    fn call(&mut self, op: Op, result: Option<Reg>, location: LocationId) {
        self.builder.set_location(location);
        self.emit_call(op, Convention::Managed, self.buffers.arguments[0], 1, result);
    }

    fn external(&mut self, callee: Operand, allocates: bool, narrow: Span, result: Option<Reg>) {
        let narrow = &self.context.function.numbers[narrow.range()];
        for (argument, _) in self.buffers.arguments.iter_mut().zip(narrow).filter(|(_, is_narrow)| **is_narrow != 0) {
            *argument = self.builder.op(Op::Trunc, &[*argument]).into();
        }
        self.emit_call(if allocates { Op::Call } else { Op::CallNoalloc }, Convention::C, callee, 0, result);
    }

    pub(super) fn tail_call(&mut self, args: Span, location: LocationId) -> Option<()> {
        self.evaluate(args, None)?;
        self.call(Op::TailCall, None, location);
        None
    }
}
