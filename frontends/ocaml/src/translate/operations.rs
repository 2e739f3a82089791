//! Cmm's operations, and the order in which their operands are evaluated.
//!
//! Operands go right to left in two passes. The second takes those that are simple and can wait; an allocation
//! comes between the two.

use mach::collections::Span;
use mach::compiled::Architecture;
use mach::{Chunk, Convention, LocationId, Op, Operand, Reg, Type};

use super::polls::{POLLED, PollingPoint};
use super::{Translator, Value};
use crate::cmm::{Effects, Expr, Kind, Machtype, Operation};
use crate::unit::EXTRA_ARGUMENTS;

/// The most that the runtime allocates in its minor heap at once.
const MAX_YOUNG_BYTES: i64 = 257 * 8;

impl Translator<'_> {
    fn is_for_arm64(&self) -> bool {
        self.context.architecture == Architecture::Arm64
    }

    /// The arguments of a call that need no stack: in registers, and in the domain state.
    fn max_tail_arguments(&self) -> usize {
        EXTRA_ARGUMENTS as usize + if self.is_for_arm64() { 16 } else { 10 }
    }

    /// Evaluates the operands that cannot wait, and returns where they start in the buffer.
    fn first_pass(&mut self, args: &[Expr]) -> Option<usize> {
        let (nodes, start) = (&self.context.function.nodes, self.buffers.operands.len());
        let mut left = Effects::NONE;
        for &arg in args {
            self.buffers.operands.push((!nodes[arg].effects.can_wait_for(left)).then_some(Value::Void));
            left = left.and(nodes[arg].effects);
        }
        for (index, &arg) in args.iter().enumerate().rev() {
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
        let start = self.first_pass(function.list(args))?;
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
                self.external(callee.into(), allocates, narrow, result, location)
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
            (Operation::Plain(Op::Poll), ..) => self.poll(location),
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

    fn allocate(&mut self, args: Span, location: LocationId) -> Option<Value> {
        let function = self.context.function;
        let (fields, start) = (function.list(args), self.first_pass(function.list(args))?);
        let bytes = 8 * fields.iter().filter(|&&field| function.nodes[field].ty != Machtype::Void).count() as i64;
        let joined = self.reserved.map(|reserved| reserved + bytes).filter(|&total| total <= MAX_YOUNG_BYTES);
        (self.reserved, self.unpolled) = (joined.or(Some(bytes)), POLLED);
        self.note(PollingPoint::Allocation, location);
        self.builder.set_location(location);
        let block = self.builder.op(if joined.is_some() { Op::AllocJoined } else { Op::Alloc }, &[bytes.into()]);
        // Two at a time, so that nothing comes between stores that can be one instruction.
        let mut offsets = (-8..).step_by(8);
        for (pair, fields) in fields.chunks(2).enumerate() {
            let mut values = [Value::Void; 2];
            for (index, &field) in fields.iter().enumerate() {
                values[index] = self.buffers.operands[start + 2 * pair + index].or_else(|| self.value(field))?;
            }
            self.builder.set_location(location);
            for (value, offset) in values.into_iter().filter(|&value| value != Value::Void).zip(&mut offsets) {
                let chunk = if self.builder.type_of(value.operand()).is_float() { Chunk::F64 } else { Chunk::Val };
                self.builder.store(Op::StoreInit, chunk, block.into(), offset, value.operand());
            }
        }
        self.buffers.operands.truncate(start);
        Some(Value::Fixed(block.into()))
    }

    /// Calls `callee` with the buffered arguments from `first` on.
    fn emit_call(&mut self, op: Op, convention: Convention, callee: Operand, first: usize, result: Option<Reg>) {
        let (signature, arguments) = (&mut self.buffers.signature, &self.buffers.arguments[first..]);
        let declared =
            |ty: Type| if convention == Convention::Managed && !ty.is_float() { Type::Val } else { ty.plain() };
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
        self.note(PollingPoint::Call, location);
        self.builder.set_location(location);
        self.emit_call(op, Convention::Managed, self.buffers.arguments[0], 1, result);
    }

    fn external(&mut self, callee: Operand, allocates: bool, narrow: Span, result: Option<Reg>, location: LocationId) {
        let narrow = &self.context.function.numbers[narrow.range()];
        for (argument, _) in self.buffers.arguments.iter_mut().zip(narrow).filter(|(_, is_narrow)| **is_narrow != 0) {
            *argument = self.builder.op(Op::Trunc, &[*argument]).into();
        }
        if allocates {
            self.note(PollingPoint::ExternalCall, location);
        }
        self.emit_call(if allocates { Op::Call } else { Op::CallNoalloc }, Convention::C, callee, 0, result);
    }

    pub(super) fn tail_call(&mut self, args: Span, location: LocationId) -> Option<()> {
        let function = self.context.function;
        let (callee, arguments) = function.list(args).split_first()?;
        let (may_loop, has_derived) =
            (self.may_loop(*callee), arguments.iter().any(|&arg| function.nodes[arg].ty == Machtype::Addr));
        if may_loop && has_derived && self.unpolled == 0 {
            self.poll(LocationId::NONE);
        }
        self.evaluate(args, None)?;
        if arguments.len() > self.max_tail_arguments() && self.buffers.arguments[0] != self.context.symbol.into() {
            let result = self.builder.reg(Type::Val);
            self.call(Op::Call, Some(result), location);
            self.builder.ret(&[result.into()]);
            return None;
        }
        if may_loop && self.unpolled == 0 {
            self.poll(LocationId::NONE);
        }
        self.call(Op::TailCall, None, location);
        None
    }
}
