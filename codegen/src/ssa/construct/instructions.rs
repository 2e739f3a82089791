//! Turns the instructions within a block into nodes.

use mach::collections::Span;
use mach::compiled::HeapBlock;
use mach::flow::Ending;
use mach::{Arg, Detail, Instruction, Op, Reg, Syntax, Type};

use super::registers::Binding;
use super::{NONE, Renamer};
use crate::machine::STACK_ALIGN;
use crate::ssa::{Access, Builder, Kind, Slot, SlotKind, Value};

impl Renamer<'_> {
    pub(super) fn instruction(&mut self, instruction: &Instruction) {
        let function = self.input.function;
        let (op, args, results) = (instruction.op, function.args(instruction), function.results(instruction));
        let ty = results.first().map_or(Type::I64, |&reg| function.reg_types[reg]);
        let binding: Binding = match (op, instruction.detail) {
            _ if op.is_pure() => self.pure(op, ty, args),
            (_, Detail::Access(chunk, offset)) => {
                let kind = if op.syntax() == Syntax::Load { Kind::Load } else { Kind::Store };
                self.node(kind(Access { op, chunk, offset }), ty, args).into()
            }
            (_, Detail::Atomic(chunk, ordering, offset)) => {
                self.node(Kind::Atomic(Access { op, chunk, offset }, ordering), ty, args).into()
            }
            (_, Detail::Signature(id)) => return self.call(op, id, args, results),
            (_, Detail::Struct(id)) => self.node(Kind::VaArgStruct(id), ty, args).into(),
            (Op::Alloc | Op::AllocJoined, _) => self.allocation(instruction, args).into(),
            (Op::Slot | Op::SlotScanned, _) => self.slot(op, args, results[0]).into(),
            (Op::LifetimeStart | Op::LifetimeEnd, _) => return self.lifetime(op, args[0]),
            (Op::TryHandler, _) => self.handler(ty).into(),
            (Op::Landing, _) => return self.landing(results),
            (Op::Checkbound, _) => {
                let [bound, index, _] = self.values(args);
                let holds = self.cursor.binary(Op::Ult, Type::I32, index, bound);
                self.cursor.effect(Kind::Check, [holds, NONE, NONE]).into()
            }
            (Op::Cold, _) => return self.cursor.graph.blocks[self.cursor.block].cold = true,
            (_, Detail::Variable(_)) => return self.registers.declare(self.cursor.graph, function, instruction),
            // The flow graph has all that these say.
            _ if op.syntax() == Syntax::Control => return,
            _ => self.node(Kind::Impure(op), ty, args).into(),
        };
        if let Some(&result) = results.first() {
            let value = self.cursor.cast(binding.value, ty);
            self.registers.assign(self.input, &mut self.cursor, result, Binding { value, ..binding });
        }
    }

    fn node(&mut self, kind: Kind, ty: Type, args: &[Arg]) -> Value {
        let args = self.values(args);
        self.cursor.push(kind, ty, args)
    }

    fn factors(&self, arg: Arg) -> Option<[Value; 2]> {
        if let Arg::Reg(reg) = arg { self.registers.factors(reg) } else { None }
    }

    #[inline]
    fn pure(&mut self, op: Op, ty: Type, args: &[Arg]) -> Binding {
        let [x, y, z] = self.values(args);
        let value = match op {
            Op::Move | Op::Const | Op::Symbol => {
                return Binding { value: x, factors: self.factors(args[0]).unwrap_or_default() };
            }
            Op::MulfContract => {
                let factors = if self.input.target.isa.fuses_multiply_add { [x, y] } else { [NONE; 2] };
                return Binding { value: self.cursor.binary(Op::Mulf, ty, x, y), factors };
            }
            Op::Addf | Op::Subf => self.float_sum(op, ty, args, [x, y]),
            Op::Vmuladd if !self.input.target.isa.fuses_multiply_add => {
                let product = self.cursor.binary(Op::Vmul, ty, x, y);
                self.cursor.binary(Op::Vadd, ty, product, z)
            }
            Op::Select => {
                let condition = self.test(Op::True, Type::I32, [x, NONE]);
                self.cursor.pure(op, ty, [condition, y, z])
            }
            Op::True | Op::False | Op::Odd | Op::Even => self.test(op, ty, [x, y]),
            _ => self.cursor.pure(op, ty, [x, y, z]),
        };
        value.into()
    }

    /// Fusing a product into a sum changes the result, so Mach says just where it happens. It is no optimisation.
    fn float_sum(&mut self, op: Op, ty: Type, args: &[Arg], [x, y]: [Value; 2]) -> Value {
        let (left, right, cursor) = (self.factors(args[0]), self.factors(args[1]), &mut self.cursor);
        let mut signed = |value| if op == Op::Subf { cursor.unary(Op::Negf, ty, value) } else { value };
        let (op, operands) = match (left, right) {
            (_, Some([a, b])) => (Op::Fma, [signed(a), b, x]),
            (Some([a, b]), _) => (Op::Fma, [a, b, signed(y)]),
            _ => (op, [x, y, NONE]),
        };
        cursor.pure(op, ty, operands)
    }

    /// Tests of one operand become comparisons with zero.
    pub(super) fn test(&mut self, op: Op, ty: Type, [x, y]: [Value; 2]) -> Value {
        let cursor = &mut self.cursor;
        let x = match op {
            Op::Odd | Op::Even => cursor.with_constant(Op::And, cursor.graph.nodes[x].ty.plain(), x, 1),
            _ => x,
        };
        match op {
            Op::True | Op::Odd => cursor.with_constant(Op::Ne, ty, x, 0),
            Op::False | Op::Even => cursor.with_constant(Op::Eq, ty, x, 0),
            _ => cursor.binary(op, ty, x, y),
        }
    }

    /// An `alloc.joined` adds its block to the node of the `alloc` before it. The heap grows downwards.
    fn allocation(&mut self, instruction: &Instruction, args: &[Arg]) -> Value {
        let &[Arg::Const(_, bytes)] = args else { unreachable!("the verifier checks the size") };
        let block = HeapBlock { bytes: bytes as u32, location: instruction.location };
        let added = Span::append(&mut self.cursor.graph.heap_blocks, [block]);
        if instruction.op == Op::Alloc {
            self.allocation = (self.cursor.push(Kind::Alloc(added), Type::Val, [NONE; 3]), 0);
            return self.allocation.0;
        }
        self.allocation.1 += bytes;
        let (first, below) = self.allocation;
        if let Kind::Alloc(blocks) = &mut self.cursor.graph.nodes[first].kind {
            blocks.end = added.end;
        }
        self.cursor.with_constant(Op::Add, Type::Val, first, -below)
    }

    fn slot(&mut self, op: Op, args: &[Arg], result: Reg) -> Value {
        let (bytes, align, kind) = match *args {
            [Arg::Const(_, bytes), Arg::Const(_, align)] => (bytes, align as u32, SlotKind::Own(self.cursor.block)),
            [Arg::Const(_, bytes)] => (bytes, 8, SlotKind::Scanned),
            _ => unreachable!("the verifier checks the size"),
        };
        if align > STACK_ALIGN {
            // Its address is computed at run time, so it is not a constant.
            return self.node(Kind::Impure(op), Type::I64, args);
        }
        let slot = self.cursor.graph.new_slot(Slot { bytes: bytes as u32, align, kind });
        let address = self.cursor.graph.address(Kind::Slot(slot, 0));
        self.slots.insert(result, address);
        address
    }

    /// The operand of such a node is always the constant address of its slot. A pass may copy it with its block, and
    /// may drop all those of a slot, which then lasts throughout. An over-aligned slot gets none.
    fn lifetime(&mut self, op: Op, slot: Arg) {
        if let Arg::Reg(reg) = slot
            && let Some(&address) = self.slots.get(&reg)
        {
            self.cursor.effect(Kind::Impure(op), [address, NONE, NONE]);
        }
    }

    /// Starts the handler of a `try`, which gets the registers that the body assigns from their cells.
    fn handler(&mut self, ty: Type) -> Value {
        let (flow, function, block) = (self.flow, self.input.function, self.cursor.block);
        self.cursor.graph.blocks[block].cold = true;
        let Ending::Try(region) = flow.blocks[flow.predecessors(block)[0]].ending else {
            unreachable!("a handler follows its try")
        };
        let exception = self.cursor.push(Kind::Exception(region), ty, [NONE; 3]);
        for index in 0..self.registers.placement.cells_of[region.index()].len() {
            let cell = self.registers.placement.cells_of[region.index()][index];
            let reg = self.cursor.graph.cells[cell].reg;
            let value = self.cursor.push(Kind::CellLoad(cell), function.reg_types[reg], [NONE; 3]);
            self.registers.bind(self.cursor.graph, reg, value.into());
        }
        exception
    }
}
