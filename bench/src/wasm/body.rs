//! Turns the operand stack into registers, and translates variables, memory and calls.

use std::iter::Peekable;
use std::vec;

use anyhow::{Result, bail};
use machlift::{Builder, Chunk, Module, Op, Operand, Reg, SignatureId, Symbol, Type};
use wasmparser::{FunctionBody, MemArg, Operator};

use super::control::Frame;
use super::{ENTRY_BYTES, Global, Items, literal, signature_number, value_type};

/// The stub keeps the number of pages this far from the memory.
const PAGE_COUNT_OFFSET: i32 = -4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Value {
    Reg(Reg),
    Literal(Type, i64),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        match value {
            Value::Reg(reg) => reg.into(),
            Value::Literal(ty, bits) => Operand::typed(ty, bits),
        }
    }
}

pub(super) struct Body<'a> {
    pub builder: Builder<'a>,
    pub operators: Peekable<vec::IntoIter<Operator<'a>>>,
    /// A local stands here for its value, until it is assigned or a block begins.
    pub stack: Vec<Value>,
    pub frames: Vec<Frame>,
    pub is_reachable: bool,
    items: &'a Items,
    memory: Reg,
    locals: Vec<Reg>,
}

pub(super) fn translate(
    module: &mut Module,
    items: &Items,
    (symbol, id): (Symbol, SignatureId),
    code: &FunctionBody,
) -> Result<()> {
    let result = module.signatures()[id].results.first().copied();
    let mut builder = Builder::new(module, symbol)?;
    let mut locals = builder.params();
    let memory = locals.remove(0);
    for group in code.get_locals_reader()? {
        let (count, ty) = group?;
        locals.extend((0..count).map(|_| builder.op(Op::Const, &[Operand::typed(value_type(ty), 0)])));
    }
    let operators = code.get_operators_reader()?.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().peekable();
    let (stack, frames) = (Vec::new(), vec![Frame::function(result)]);
    let mut body = Body { builder, operators, stack, frames, is_reachable: true, items, memory, locals };
    while let Some(operator) = body.operators.next() {
        if !body.control(&operator)? && !body.numeric(&operator) {
            body.other(&operator)?;
        }
    }
    Ok(body.builder.finish()?)
}

fn whole(ty: Type) -> Chunk {
    match ty {
        Type::I32 => Chunk::I32,
        Type::F32 => Chunk::F32,
        Type::F64 => Chunk::F64,
        _ => Chunk::I64,
    }
}

impl Body<'_> {
    pub fn pop(&mut self) -> Value {
        self.stack.pop().expect("validation checks the stack")
    }

    pub fn pop_operands(&mut self, count: usize) -> Vec<Operand> {
        self.stack.drain(self.stack.len() - count..).map(Operand::from).collect()
    }

    /// Copies the locals on the stack that are about to change.
    pub fn preserve(&mut self, only: Option<Reg>) {
        let last_local = self.locals.last().copied();
        for value in &mut self.stack {
            match *value {
                Value::Reg(reg) if only.map_or(Some(reg) <= last_local, |only| only == reg) => {
                    *value = Value::Reg(self.builder.op(Op::Move, &[reg.into()]))
                }
                _ => {}
            }
        }
    }

    /// The register for the result of the instruction that is built next: the local that takes it, if one does.
    pub fn result(&mut self, ty: Type) -> Reg {
        let (reg, stays) = match self.operators.peek() {
            Some(&Operator::LocalSet { local_index }) => (self.locals[local_index as usize], false),
            Some(&Operator::LocalTee { local_index }) => (self.locals[local_index as usize], true),
            _ => {
                let reg = self.builder.reg(ty);
                self.stack.push(Value::Reg(reg));
                return reg;
            }
        };
        self.operators.next();
        self.preserve(Some(reg));
        self.stack.extend(stays.then_some(Value::Reg(reg)));
        reg
    }

    pub fn trap_if(&mut self, test: Op, operands: &[Operand]) {
        self.builder.begin_if(test, operands);
        self.builder.effect(Op::Trap, &[]);
        self.builder.end();
    }

    fn other(&mut self, operator: &Operator) -> Result<()> {
        use Chunk::{I8, I16, U8, U16, U32};
        use Operator::*;
        use Type::{F32, F64, I32, I64};
        match *operator {
            Nop => {}
            Drop => _ = self.pop(),
            Select => {
                let (condition, mut operands) = (self.pop(), self.pop_operands(2));
                let result = self.result(self.builder.type_of(operands[0]));
                operands.insert(0, condition.into());
                self.builder.assign(result, Op::Select, &operands);
            }
            LocalGet { local_index } => self.stack.push(Value::Reg(self.locals[local_index as usize])),
            LocalSet { local_index } | LocalTee { local_index } => {
                let (local, value) = (self.locals[local_index as usize], self.pop());
                self.preserve(Some(local));
                self.assign(local, value);
                self.stack.extend(matches!(operator, LocalTee { .. }).then_some(value));
            }
            GlobalGet { global_index } => match self.items.globals[global_index as usize] {
                Global::Constant(value) => {
                    let result = self.result(self.builder.type_of(value));
                    self.builder.assign(result, Op::Const, &[value]);
                }
                Global::Variable(symbol, ty) => {
                    let result = self.result(ty);
                    self.builder.load(result, Op::Load, whole(ty), symbol.into(), 0);
                }
            },
            GlobalSet { global_index } => {
                let Global::Variable(symbol, ty) = self.items.globals[global_index as usize] else {
                    unreachable!("validation checks that it is mutable")
                };
                let value = self.pop().into();
                self.builder.store(Op::Store, whole(ty), symbol.into(), 0, value);
            }
            Call { function_index } => {
                let (symbol, id) = self.items.functions[function_index as usize];
                self.call(symbol.into(), id);
            }
            CallIndirect { type_index, .. } => self.call_indirect(self.items.types[type_index as usize]),
            MemorySize { .. } => {
                let result = self.result(I32);
                self.builder.load(result, Op::Load, Chunk::I32, self.memory.into(), PAGE_COUNT_OFFSET);
            }
            MemoryGrow { .. } => {
                let pages = self.pop().into();
                self.stack.push(Value::Reg(self.builder.call(self.items.grow, &[self.memory.into(), pages])[0]));
            }
            I32Load { memarg } => self.load(I32, Chunk::I32, memarg),
            I64Load { memarg } => self.load(I64, Chunk::I64, memarg),
            F32Load { memarg } => self.load(F32, Chunk::F32, memarg),
            F64Load { memarg } => self.load(F64, Chunk::F64, memarg),
            I32Load8S { memarg } => self.load(I32, I8, memarg),
            I32Load8U { memarg } => self.load(I32, U8, memarg),
            I32Load16S { memarg } => self.load(I32, I16, memarg),
            I32Load16U { memarg } => self.load(I32, U16, memarg),
            I64Load8S { memarg } => self.load(I64, I8, memarg),
            I64Load8U { memarg } => self.load(I64, U8, memarg),
            I64Load16S { memarg } => self.load(I64, I16, memarg),
            I64Load16U { memarg } => self.load(I64, U16, memarg),
            I64Load32S { memarg } => self.load(I64, Chunk::I32, memarg),
            I64Load32U { memarg } => self.load(I64, U32, memarg),
            I32Store8 { memarg } | I64Store8 { memarg } => self.store(U8, memarg),
            I32Store16 { memarg } | I64Store16 { memarg } => self.store(U16, memarg),
            I32Store { memarg } | I64Store32 { memarg } => self.store(Chunk::I32, memarg),
            I64Store { memarg } => self.store(Chunk::I64, memarg),
            F32Store { memarg } => self.store(Chunk::F32, memarg),
            F64Store { memarg } => self.store(Chunk::F64, memarg),
            _ => match literal(operator) {
                Some((ty, bits)) => self.stack.push(Value::Literal(ty, bits)),
                None => bail!("{operator:?} is not WebAssembly 1.0"),
            },
        }
        Ok(())
    }

    pub fn assign(&mut self, reg: Reg, value: Value) {
        self.builder.assign(reg, if let Value::Reg(_) = value { Op::Move } else { Op::Const }, &[value.into()]);
    }

    fn address(&mut self, MemArg { mut offset, .. }: MemArg) -> (Operand, i32) {
        let base = match self.pop() {
            Value::Literal(_, address) => {
                offset += u64::from(address as u32);
                self.memory
            }
            Value::Reg(address) => {
                let wide = self.builder.op(Op::Zext, &[address.into()]);
                self.builder.op(Op::Add, &[self.memory.into(), wide.into()])
            }
        };
        match i32::try_from(offset) {
            Ok(offset) => (base.into(), offset),
            Err(_) => (self.builder.op(Op::Add, &[base.into(), (offset as i64).into()]).into(), 0),
        }
    }

    fn load(&mut self, ty: Type, chunk: Chunk, memarg: MemArg) {
        let (base, offset) = self.address(memarg);
        let op = if let Some(Operator::Drop) = self.operators.peek() { Op::LoadVolatile } else { Op::Load };
        let result = self.result(ty);
        self.builder.load(result, op, chunk, base, offset);
    }

    fn store(&mut self, chunk: Chunk, memarg: MemArg) {
        let value = self.pop().into();
        let (base, offset) = self.address(memarg);
        self.builder.store(Op::Store, chunk, base, offset, value);
    }

    fn call(&mut self, callee: Operand, id: SignatureId) {
        let signature = &self.builder.module().signatures()[id];
        let (count, result) = (signature.params.len() - 1, signature.results.first().copied());
        let mut arguments = self.pop_operands(count);
        arguments.insert(0, self.memory.into());
        let result = result.map(|ty| self.result(ty));
        self.builder.call_with(result.as_slice(), Op::Call, callee, id, &arguments);
    }

    fn call_indirect(&mut self, id: SignatureId) {
        let (index, builder) = (self.pop().into(), &mut self.builder);
        builder.effect(Op::Checkbound, &[Operand::typed(Type::I32, self.items.table_size as i64), index]);
        let wide = builder.op(Op::Zext, &[index]);
        let offset = builder.op(Op::Mul, &[wide.into(), ENTRY_BYTES.into()]);
        let entry = builder.op(Op::Add, &[self.items.table.into(), offset.into()]).into();
        let (callee, number) = (builder.reg(Type::I64), builder.reg(Type::I32));
        builder.load(number, Op::Load, Chunk::I32, entry, 8);
        self.trap_if(Op::Ne, &[number.into(), signature_number(id).into()]);
        self.builder.load(callee, Op::Load, Chunk::I64, entry, 0);
        self.call(callee.into(), id);
    }
}
