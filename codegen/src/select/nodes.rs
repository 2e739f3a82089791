//! Goes backwards through a block, and hands each node to the rules or to an opcode that all targets share.

use mach::collections::Span;
use mach::flow::Block;
use mach::{Convention, Effects, Op, RuntimeNumber, Type};

use super::access_pairing::Role;
use super::load_sinking::Reader;
use super::{Access, Rules, Selector};
use crate::code::{Area, Constraint, Opcode, Operand, VReg, VRegInfo};
use crate::machine::Class;
use crate::optimise::twins;
use crate::ssa::debug::Anchor;
use crate::ssa::{self, Kind, Node, Terminator, Value};
use crate::switches::Optimisation;

fn at(ssa::Access { op, chunk, offset }: ssa::Access, base: Value) -> Access {
    Access { op, chunk, base, offset }
}

impl<T: Rules> Selector<'_, T> {
    /// Runs `select`, and leaves its instructions in reverse like all others so far.
    #[inline]
    fn in_reverse(&mut self, select: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let start = self.out.code.instrs.len();
        self.uncredited = start;
        select(self)?;
        self.out.code.instrs[start..].reverse();
        Some(())
    }

    pub(super) fn block(&mut self, block: Block) -> Option<()> {
        let (graph, info) = (self.graph, &self.graph.blocks[block]);
        let start = self.out.code.instrs.len();
        (self.innermost, self.origin, self.epoch) = (graph.loops.innermost[block], info.origin, info.epoch);
        let mut value = graph.last(block);
        if self.in_reverse(|this| this.checked_branch(block)).is_some() {
            self.pass_marks(Anchor::After(value), block);
            value = graph.previous(value);
        } else {
            self.in_reverse(|this| this.terminator(block))?;
        }
        while value != Value::NONE {
            let (node, previous) = (&graph.nodes[value], graph.previous(value));
            (self.origin, self.epoch) = (node.origin, node.epoch);
            self.out.buffers.reader = Reader { operands: node.args, previous };
            self.pass_marks(Anchor::After(value), block);
            self.in_reverse(|this| this.node(value, node))?;
            value = previous;
        }
        if block == Block::ENTRY {
            self.origin = u32::MAX;
            self.in_reverse(|this| {
                this.parameters();
                Some(())
            })?;
        }
        if graph.personality.is_some() {
            self.landing(block);
        }
        self.pass_marks(Anchor::Start(block), block);
        let first_phi = self.out.code.operands.len();
        for &phi in graph.phis(block) {
            let operand = Operand::new(self.vreg(phi), Constraint::Edge);
            self.out.code.operands.push(operand);
        }
        let code = &mut self.out.code;
        let selected = &mut code.blocks[info.position as usize];
        (selected.instrs, selected.phis) =
            (Span::new(start, code.instrs.len()), Span::new(first_phi, code.operands.len()));
        Some(())
    }

    fn node(&mut self, value: Value, node: &Node) -> Option<()> {
        let [x, y, z] = node.args;
        let first_operand = self.out.code.operands.len();
        // Its readers have all covered it.
        let is_covered = !self.is_wanted(value);
        match node.kind {
            Kind::Load(access) | Kind::Store(access) => return self.access(value, node.ty, at(access, x), y),
            Kind::LoweredCall(callee, passed) => self.call(value, callee, passed),
            Kind::Atomic(access, ordering) => {
                let result = T::lower_atomic(self, at(access, x), ordering, [y, z])?;
                if access.op != Op::AtomicStore {
                    self.define(value, result, first_operand);
                }
            }
            Kind::Impure(op) if is_covered && !op.effects().intersects(Effects::ORDERED) => {}
            Kind::Impure(op) if op.is_extended() => {
                let result = T::lower_extended(self, op, node.ty, node.args)?;
                op.result().inspect(|_| self.define(value, result, first_operand));
            }
            Kind::Impure(op) => self.impure(value, op, node.args)?,
            Kind::LoweredAlloca => self.stack(value, Op::Alloca, x),
            Kind::Check => self.test(x, Opcode::Guard)?,
            Kind::Alloc(blocks) => {
                let result = self.any(value);
                self.push(Opcode::Alloc(blocks), &[result], &[]).is_safepoint = true;
            }
            Kind::CellStore(cell) | Kind::CellStoreAlways(cell) => {
                let bytes = if self.graph.nodes[x].ty.is_vector() { 16 } else { 8 };
                self.store(Area::Cell(self.out.buffers.cell_slots[cell]), bytes, x)
            }
            Kind::Exception(region) => {
                let exception = self.exception(value);
                self.push(Opcode::Land(region), &[exception], &[]);
            }
            Kind::Pure(_) | Kind::CellLoad(_) | Kind::ThreadLocal(_) if is_covered => {}
            Kind::Pure(Op::Move) => self.copy(value, x),
            Kind::Pure(Op::Fma) if !self.input.target.isa.fuses_multiply_add => self.call_fma(value, node)?,
            Kind::Pure(_) => {
                let result = T::lower(self, node.ty.plain(), value)?;
                self.define(value, result, first_operand);
            }
            Kind::CellLoad(cell) => self.load(value, Area::Cell(self.out.buffers.cell_slots[cell])),
            Kind::ThreadLocal(symbol) => {
                let result = Operand::fixed(
                    self.vreg(value),
                    self.input.target.platform.registers.results[Class::Int as usize][0],
                );
                self.out.code.needs_aligned_stack = true;
                self.push(Opcode::ThreadLocal(symbol), &[result], &[]).clobbers =
                    self.input.target.platform.thread_local_clobbers;
            }
            // The entry, the call and the pad define these.
            Kind::LoweredParam(_) | Kind::LoweredResult(_) | Kind::Landing(_) => {}
            Kind::Const(_)
            | Kind::Symbol(..)
            | Kind::Slot(..)
            | Kind::Frame(_)
            | Kind::Incoming(_)
            | Kind::Phi(_)
            | Kind::Replaced(_) => {
                unreachable!("{:?} is on no block's list", node.kind)
            }
            Kind::Param(_) | Kind::Call(..) | Kind::Result(_) | Kind::VaArgStruct(_) | Kind::LifetimeStart(_) => {
                unreachable!("lowering has left {:?}", node.kind)
            }
        }
        Some(())
    }

    /// It is `None` for an op that only lowering knows.
    fn impure(&mut self, value: Value, op: Op, [operand, ..]: [Value; 3]) -> Option<()> {
        match op {
            Op::FenceAcquire | Op::FenceRelease | Op::FenceAcqRel | Op::FenceSeqCst => T::lower_fence(self, op)?,
            Op::StackSave | Op::StackRestore => self.stack(value, op, operand),
            Op::Poll => _ = self.push(Opcode::Alloc(Span::default()), &[], &[]),
            Op::Opaque => self.copy(value, operand),
            Op::KeepAlive | Op::Prefetch | Op::PrefetchWrite => {
                let input = self.any(operand);
                let opcode =
                    if op == Op::KeepAlive { Opcode::KeepAlive } else { Opcode::Prefetch(op == Op::PrefetchWrite) };
                self.push(opcode, &[], &[input]);
            }
            Op::DlsGet => {
                self.load(value, Area::State(self.input.module.runtime().number(RuntimeNumber::LocalStorage)?))
            }
            Op::ReturnAddr | Op::State => {
                let result = self.any(value);
                self.push(if op == Op::State { Opcode::State } else { Opcode::ReturnAddr }, &[result], &[]);
            }
            _ => return None,
        }
        if op.can_collect() {
            self.out.code.instrs.last_mut()?.is_safepoint = true;
        }
        Some(())
    }

    fn stack(&mut self, value: Value, op: Op, operand: Value) {
        let (result, input) = (op.result().map(|_| self.any(value)), op.operands().first().map(|_| self.any(operand)));
        self.push(Opcode::Stack(op), result.as_slice(), input.as_slice());
    }

    fn access(&mut self, value: Value, ty: Type, access: Access, stored: Value) -> Option<()> {
        let first_operand = self.out.code.operands.len();
        match (self.out.buffers.pairs.role(value), stored) {
            (Role::Covered, _) => {}
            // Its reader has performed it.
            (Role::Alone, Value::NONE)
                if !self.is_wanted(value) && !access.op.effects().intersects(Effects::ORDERED) => {}
            (Role::Alone, Value::NONE) => {
                let result = T::lower_load(self, ty.plain(), access)?;
                self.define(value, result, first_operand);
            }
            (Role::Alone, _) => T::lower_store(self, access, stored)?,
            (Role::Both([low, high]), _) => {
                let (Kind::Load(lower) | Kind::Store(lower)) = self.graph.nodes[low].kind else { return None };
                let access = Access { offset: lower.offset, ..access };
                if stored != Value::NONE {
                    return T::lower_store_pair(self, access, [low, high].map(|store| self.graph.nodes[store].args[1]));
                }
                let results = T::lower_load_pair(self, access)?;
                self.define(low, results[0], first_operand);
                self.define(high, results[1], first_operand);
            }
        }
        Some(())
    }

    /// Makes `result`, which the rules gave, the register that later code reads `value` from.
    pub(super) fn define(&mut self, value: Value, result: VReg, first_operand: usize) {
        let wanted = self.vreg(value);
        let code = &mut self.out.code;
        let mut is_new = false;
        for operand in code.operands[first_operand..].iter_mut().filter(|operand| operand.vreg == result) {
            (operand.vreg, is_new) = (wanted, true);
        }
        if is_new {
            return;
        }
        // A slot has the size of its value, so a lane cannot go by the name of its vector.
        if code.vregs[wanted].is_vector != code.vregs[result].is_vector
            || self.graph.touches_roots(&self.graph.nodes[value])
        {
            self.push(Opcode::Copy, &[Operand::new(wanted, Constraint::Any)], &[Operand::new(result, Constraint::Any)]);
        } else {
            self.out.buffers.aliases.push((wanted, result));
        }
    }

    fn test(&mut self, value: Value, opcode: fn(u32) -> Opcode) -> Option<()> {
        let (test, tested) = T::lower_test(self, value)?;
        self.out.tests.push(test);
        let (tested, rule) = (tested.map(|vreg| self.read(vreg)), self.last_rule);
        self.push(opcode(self.out.tests.len() as u32 - 1), &[], tested.as_slice()).rule = rule;
        Some(())
    }

    /// Selects a branch on overflow together with the last node of its block, if that is the op which it checks.
    #[inline]
    fn checked_branch(&mut self, block: Block) -> Option<()> {
        let (graph, last) = (self.graph, self.graph.last(block));
        let Terminator::Branch(test, _) = graph.blocks[block].terminator else { return None };
        let (&Node { kind: Kind::Pure(test), args: [x, y, _], .. }, holds) = twins::overflow_test(graph, test)? else {
            return None;
        };
        let (op, node) = (twins::checked_op(test)?, &graph.nodes[last]);
        let is_twin = node.args[..2] == [x, y] || op.commutes() && node.args[..2] == [y, x];
        if node.kind != Kind::Pure(op) || !is_twin || graph.touches_roots(node) || !self.input.runs(Optimisation::Twins)
        {
            return None;
        }
        let first_operand = self.out.code.operands.len();
        let (result, test) = T::lower_checked(self, test, [x, y], holds)?;
        self.define(last, result, first_operand);
        self.out.tests.push(test);
        self.push(Opcode::Branch(self.out.tests.len() as u32 - 1), &[], &[]).rule = self.last_rule;
        Some(())
    }

    fn exception(&mut self, value: Value) -> Operand {
        Operand::fixed(self.vreg(value), self.input.registers(Convention::Managed).results[Class::Int as usize][0])
    }

    fn terminator(&mut self, block: Block) -> Option<()> {
        let graph = self.graph;
        match graph.blocks[block].terminator {
            Terminator::Jump(_, arguments) => {
                let start = self.out.code.operands.len();
                for &argument in graph.list(arguments) {
                    let operand = Operand::new(self.vreg(argument), Constraint::Edge);
                    self.out.code.operands.push(operand);
                }
                self.close(Opcode::Jump, start, 0);
            }
            Terminator::Branch(value, _) => {
                self.out.buffers.reader =
                    Reader { operands: [value, Value::NONE, Value::NONE], previous: graph.last(block) };
                self.test(value, Opcode::Branch)?
            }
            Terminator::Switch(value, _) => {
                let index = self.any(value);
                let spare = self
                    .input
                    .target
                    .isa
                    .switch_needs_register
                    .then(|| Operand::new(self.new_vreg(VRegInfo::default()), Constraint::Early));
                self.push(Opcode::Switch(graph.nodes[value].ty.plain()), spare.as_slice(), &[index]);
            }
            Terminator::IndirectJump(address, _) => {
                let address = self.any(address);
                self.push(Opcode::IndirectJump, &[], &[address]);
            }
            Terminator::Try(region, _) => _ = self.push(Opcode::Try(region), &[], &[]),
            Terminator::Invoke(clauses, _) => {
                let last = graph.nodes[graph.last(block)].kind;
                matches!(last, Kind::LoweredCall(..) | Kind::LoweredResult(_)).then_some(())?;
                self.push(Opcode::Invoke(clauses), &[], &[]);
            }
            Terminator::LoweredReturn(results) => self.ret(results),
            Terminator::LoweredTailCall(passed) => self.tail_call(passed),
            abstract_exit @ (Terminator::Return(_) | Terminator::TailCall(..)) => {
                unreachable!("lowering has left {abstract_exit:?}")
            }
            Terminator::Raise(op, value) => {
                let exception = self.exception(value);
                self.push(Opcode::Raise(op), &[], &[exception]);
            }
            Terminator::Trap => _ = self.push(Opcode::Trap, &[], &[]),
        }
        Some(())
    }
}
