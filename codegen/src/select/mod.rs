//! Instruction selection. It goes backwards, so that a value is only computed if a later instruction asked for it.

mod calls;
mod dump;
mod folding;
mod pairs;
pub(crate) mod probe;
mod structure;

use hashbrown::HashMap;
use mach::collections::{Span, refill};
use mach::flow::Block;
use mach::{Convention, Error, Op, RuntimeNumber, Type};

use crate::code::{Area, Code, Constant, Constraint, Instr, Opcode, Operand, VReg, VRegInfo};
use crate::pipeline::Input;
use crate::registers::{Class, PReg, RegSet};
use crate::ssa::{Graph, Kind, LoopId, Node, Terminator, Value};
use crate::target::{Access, Rules};

/// The methods of `Rules` that go straight to the terms of `terms.isle`.
macro_rules! entry_methods {
    () => {
        fn lower(selector: &mut Selector<Self>, ty: Type, value: Value) -> Option<VReg> {
            matcher::constructor_lower(selector, ty, value)
        }

        fn lower_load(selector: &mut Selector<Self>, ty: Type, at: Access) -> Option<VReg> {
            matcher::constructor_lower_load(selector, &at.op, ty, &at.chunk, at.base, at.offset.into())
        }

        fn lower_store(selector: &mut Selector<Self>, at: Access, value: Value) -> Option<()> {
            matcher::constructor_lower_store(selector, &at.op, &at.chunk, at.base, at.offset.into(), value)
        }

        fn lower_atomic(
            selector: &mut Selector<Self>,
            at: Access,
            ordering: Ordering,
            [x, y]: [Value; 2],
        ) -> Option<VReg> {
            matcher::constructor_lower_atomic(selector, &at.op, &at.chunk, &ordering, at.base, at.offset.into(), x, y)
        }

        fn lower_fence(selector: &mut Selector<Self>, op: Op) -> Option<()> {
            matcher::constructor_lower_fence(selector, &op)
        }
    };
}

/// The methods of a matcher's context that `patterns.isle` and `terms.isle` declare.
macro_rules! selection_methods {
    () => {
        pattern_methods!();

        #[inline]
        fn fired(&mut self, rule: u16) {
            self.credit(rule)
        }

        #[inline]
        fn reg(&mut self, value: Value) -> Reg {
            self.vreg(value)
        }

        fn constant(&mut self, ty: Type, bits: i64) -> Reg {
            self.constant_vreg(Constant::Bits(ty, ty.normalise(bits)))
        }

        #[inline]
        fn single(&mut self, value: Value) -> Option<Value> {
            self.is_single(value).then_some(value)
        }

        #[inline]
        fn sunk(&mut self, value: Value) -> Option<(mach::Chunk, Value, i64)> {
            self.sinkable(value)
        }

        fn upper_clear(&mut self, value: Value) -> Option<()> {
            self.has_clear_upper_half(value).then_some(())
        }

        fn in_frame(&mut self, value: Value) -> Option<i64> {
            self.frame_offset(value)
        }

        fn frame_reg(&mut self) -> Reg {
            VReg::FRAME
        }

        fn symbol_plus(&mut self, value: Value) -> Option<(Symbol, i64)> {
            let node = &self.graph().nodes[value];
            if let $crate::ssa::Kind::Symbol(symbol) = node.kind { Some((symbol, node.number)) } else { None }
        }
    };
}

/// A register that a machine instruction writes.
#[derive(Clone, Copy)]
pub struct Written(pub Class, pub Constraint);

pub const INT: Written = Written(Class::Int, Constraint::Any);
pub const FLOAT: Written = Written(Class::Float, Constraint::Any);
pub const EARLY_INT: Written = Written(Class::Int, Constraint::Early);
/// In the register of the first input.
pub const TIED_INT: Written = Written(Class::Int, Constraint::Tied);
pub const TIED_FLOAT: Written = Written(Class::Float, Constraint::Tied);
pub const REUSING_INT: Written = Written(Class::Int, Constraint::Reusing);
pub const REUSING_FLOAT: Written = Written(Class::Float, Constraint::Reusing);

/// The selected code of one function.
pub(crate) struct Selection<T: Rules> {
    pub code: Code,
    pub insts: Vec<T::Inst>,
    pub tests: Vec<T::Test>,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    vregs: Vec<VReg>,
    constants: HashMap<Constant, VReg>,
    /// Registers that turned out to be another's, without any code.
    aliases: Vec<(VReg, VReg)>,
    pairs: pairs::Pairs,
    /// The place in the frame of each cell that is read.
    cell_slots: Vec<u32>,
    operands: Vec<Operand>,
    reader: folding::Reader,
    /// By value, once it is asked for.
    clear_phis: Vec<bool>,
}

impl<T: Rules> Default for Selection<T> {
    fn default() -> Self {
        Self { code: Code::default(), insts: Vec::new(), tests: Vec::new(), buffers: Buffers::default() }
    }
}

impl<T: Rules> Selection<T> {
    pub fn select(&mut self, input: Input, graph: &Graph) -> Result<(), Error> {
        self.insts.clear();
        self.tests.clear();
        let buffers = &mut self.buffers;
        structure::start(&mut self.code, input, graph, &mut buffers.cell_slots);
        refill(&mut buffers.vregs, graph.nodes.len(), VReg::NONE);
        if buffers.constants.capacity() > 4 * graph.nodes.len() + 64 {
            buffers.constants = HashMap::new();
        }
        buffers.constants.clear();
        buffers.aliases.clear();
        buffers.clear_phis.clear();
        buffers.pairs.find(input, graph);
        let mut selector = Selector {
            input,
            graph,
            out: self,
            epoch: 0,
            origin: 0,
            innermost: LoopId::NONE,
            uncredited: 0,
            last_rule: None,
        };
        for &block in graph.order.iter().rev() {
            if selector.block(block).is_none() {
                let message = format!("no rule selects this for {}", input.target.name);
                return Err(Error::in_instruction(
                    input.module,
                    input.function,
                    &input.function.body[selector.origin as usize],
                    message,
                ));
            }
        }
        structure::finish(
            &mut self.code,
            graph,
            &mut self.buffers.vregs,
            &self.buffers.cell_slots,
            &self.buffers.aliases,
        );
        Ok(())
    }
}

/// The context of a target's rules.
pub(crate) struct Selector<'a, T: Rules> {
    pub input: Input<'a>,
    graph: &'a Graph,
    out: &'a mut Selection<T>,
    /// These three are of the node that is being selected.
    epoch: u32,
    origin: u32,
    innermost: LoopId,
    /// The first instruction that no rule has been credited with.
    uncredited: usize,
    last_rule: Option<u16>,
}

impl<T: Rules> Selector<'_, T> {
    pub fn graph(&self) -> &Graph {
        self.graph
    }

    /// Unoptimised code computes each Mach instruction by itself, so that a debugger finds its result.
    #[inline]
    pub fn definition(&self, value: Value) -> Option<(Op, [Value; 3])> {
        self.graph
            .definition(value, self.epoch)
            .filter(|_| self.input.options.optimise || self.graph.nodes[value].origin == self.origin)
    }

    /// The offset from the base of the frame, of an address in it.
    pub fn frame_offset(&self, value: Value) -> Option<i64> {
        let node = &self.graph.nodes[value];
        (node.kind == Kind::Local).then_some(i64::from(self.out.code.traps_end) + node.number)
    }

    pub fn is_single(&self, value: Value) -> bool {
        self.graph.uses[value] == 1 && self.graph.blocks[self.graph.nodes[value].block].innermost == self.innermost
    }

    #[inline]
    pub fn credit(&mut self, rule: u16) {
        crate::probe::fired(self.input.target.name, T::RULE_NAMES, rule);
        if self.input.options.listing {
            self.out.code.instrs[self.uncredited..].iter_mut().for_each(|instr| instr.rule = Some(rule));
            (self.uncredited, self.last_rule) = (self.out.code.instrs.len(), Some(rule));
        }
    }

    fn new_vreg(&mut self, info: VRegInfo) -> VReg {
        self.out.code.vregs.push(info);
        VReg::new(self.out.code.vregs.len() - 1)
    }

    #[inline]
    pub fn vreg(&mut self, value: Value) -> VReg {
        if self.out.buffers.vregs[value] == VReg::NONE {
            let node @ Node { ty, .. } = &self.graph.nodes[value];
            self.out.buffers.vregs[value] = match structure::constant(&self.out.code, node) {
                Some(constant) => self.constant_vreg(constant),
                None => {
                    self.new_vreg(VRegInfo { class: Class::of(*ty), is_root: *ty == Type::Val, ..VRegInfo::default() })
                }
            };
        }
        self.out.buffers.vregs[value]
    }

    pub fn constant_vreg(&mut self, constant: Constant) -> VReg {
        let Selection { code, buffers, .. } = self.out;
        *buffers.constants.entry(constant).or_insert_with(|| {
            let class = if let Constant::Bits(ty, _) = constant { Class::of(ty) } else { Class::Int };
            code.vregs.push(VRegInfo {
                class,
                is_root: false,
                is_constant: true,
                constant: code.constants.len() as u32,
            });
            code.constants.push(constant);
            VReg::new(code.vregs.len() - 1)
        })
    }

    fn is_wanted(&self, value: Value) -> bool {
        self.out.buffers.vregs[value] != VReg::NONE
    }

    #[inline]
    fn read(&self, vreg: VReg) -> Operand {
        match vreg {
            VReg::NONE => Operand { reg: self.input.target.zero, ..Operand::new(vreg, Constraint::Pinned) },
            VReg::FRAME => Operand { reg: self.out.code.frame_base, ..Operand::new(vreg, Constraint::Pinned) },
            _ => Operand::new(vreg, Constraint::Any),
        }
    }

    fn any(&mut self, value: Value) -> Operand {
        Operand::new(self.vreg(value), Constraint::Any)
    }

    /// Adds an instruction whose operands have been pushed from `start` on.
    #[inline]
    fn close(&mut self, opcode: Opcode, start: usize, results: usize) -> &mut Instr {
        let code = &mut self.out.code;
        let operands = Span::new(start, code.operands.len());
        let has_fixed = code.operands(operands).iter().any(|operand| operand.constraint == Constraint::Fixed);
        let (result_count, origin) = (results as u8, self.origin);
        code.instrs.push_mut(Instr {
            opcode,
            operands,
            result_count,
            has_fixed,
            is_safepoint: false,
            rule: None,
            clobbers: RegSet::EMPTY,
            origin,
        })
    }

    fn push(&mut self, opcode: Opcode, results: &[Operand], inputs: &[Operand]) -> &mut Instr {
        let start = self.out.code.operands.len();
        self.out.code.operands.extend_from_slice(results);
        self.out.code.operands.extend_from_slice(inputs);
        self.close(opcode, start, results.len())
    }

    /// Adds an instruction of the target, and returns the new registers that it writes.
    #[inline]
    pub fn machine<const N: usize, const M: usize>(
        &mut self,
        inst: T::Inst,
        written: [(Written, Option<PReg>); N],
        inputs: [(VReg, Option<PReg>); M],
    ) -> [VReg; N] {
        let start = self.out.code.operands.len();
        let results = written.map(|(Written(class, constraint), fixed)| {
            let vreg = self.new_vreg(VRegInfo { class, ..VRegInfo::default() });
            self.out.code.operands.push(fixed.map_or(Operand::new(vreg, constraint), |reg| Operand::fixed(vreg, reg)));
            vreg
        });
        // Registers that are absent at the end need no operand.
        let is_absent = |input: &&(VReg, _)| input.0 == VReg::NONE && self.input.target.zero == PReg::NONE;
        for &(input, fixed) in &inputs[..M - inputs.iter().rev().take_while(is_absent).count()] {
            let operand = fixed.map_or(self.read(input), |reg| Operand::fixed(input, reg));
            self.out.code.operands.push(operand);
        }
        self.out.insts.push(inst);
        self.close(Opcode::Machine(self.out.insts.len() as u32 - 1), start, N);
        results
    }

    /// Runs `select`, and leaves its instructions in reverse like all others so far.
    #[inline]
    fn in_reverse(&mut self, select: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let start = self.out.code.instrs.len();
        self.uncredited = start;
        select(self)?;
        self.out.code.instrs[start..].reverse();
        Some(())
    }

    fn block(&mut self, block: Block) -> Option<()> {
        let (graph, info) = (self.graph, &self.graph.blocks[block]);
        let start = self.out.code.instrs.len();
        (self.innermost, self.origin, self.epoch) = (info.innermost, info.origin, info.last_epoch);
        (self.out.buffers.reader.first_in_block, self.out.buffers.reader.before) =
            (info.nodes.start as usize, info.nodes.end as usize);
        self.in_reverse(|this| this.terminator(block))?;
        for value in info.nodes.range().rev().map(Value::new) {
            let node = &graph.nodes[value];
            if graph.is_live(value) && !node.is_constant() {
                (self.origin, self.epoch) = (node.origin, node.epoch);
                (self.out.buffers.reader.operands, self.out.buffers.reader.before) = (node.args, value.index());
                self.in_reverse(|this| this.node(value, node))?;
            }
        }
        if block == Block::ENTRY {
            self.origin = u32::MAX;
            self.in_reverse(|this| {
                this.parameters(info.nodes);
                Some(())
            })?;
        }
        let first_phi = self.out.code.operands.len();
        for &phi in graph.list(info.phis).iter().filter(|&&phi| graph.is_live(phi)) {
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
        match node.kind {
            Kind::Load(op, chunk) | Kind::Store(op, chunk) => {
                let access = Access { op, chunk, base: x, offset: node.number as i32 };
                return self.access(value, node.ty, access, y);
            }
            Kind::Call(callee) => self.call(value, callee),
            Kind::Atomic(op, chunk, ordering) => {
                let result =
                    T::lower_atomic(self, Access { op, chunk, base: x, offset: node.number as i32 }, ordering, [y, z])?;
                if op != Op::AtomicStore {
                    self.define(value, result, first_operand);
                }
            }
            Kind::Fence(op) => T::lower_fence(self, op)?,
            Kind::Stack(op) => {
                let (result, input) =
                    (op.result().map(|_| self.any(value)), op.operands().first().map(|_| self.any(x)));
                self.push(Opcode::Stack(op), result.as_slice(), input.as_slice());
            }
            Kind::Check => self.test(x, Opcode::Guard)?,
            Kind::Poll => self.push(Opcode::Alloc(Span::default()), &[], &[]).is_safepoint = true,
            Kind::Alloc => {
                let result = self.any(value);
                self.push(Opcode::Alloc(node.list()), &[result], &[]).is_safepoint = true;
            }
            Kind::CellStore(cell) | Kind::Keep(cell) => self.store(Area::Cell(self.out.buffers.cell_slots[cell]), 8, x),
            Kind::Opaque => self.copy(value, x),
            Kind::KeepAlive => {
                let input = self.any(x);
                self.push(Opcode::KeepAlive, &[], &[input]);
            }
            Kind::Exception(region) => {
                let exception = self.exception(value);
                self.push(Opcode::Land(region), &[exception], &[]);
            }
            _ if !self.is_wanted(value) => {}
            Kind::Pure(Op::Move) => self.copy(value, x),
            Kind::Pure(Op::Fma) if !self.input.target.fuses_multiply_add => self.call_fma(value, node)?,
            Kind::Pure(_) => {
                let result = T::lower(self, node.ty.plain(), value)?;
                self.define(value, result, first_operand);
            }
            Kind::CellLoad(cell) => self.load(value, Area::Cell(self.out.buffers.cell_slots[cell])),
            Kind::DlsGet => {
                self.load(value, Area::State(self.input.module.runtime().number(RuntimeNumber::LocalStorage)?))
            }
            Kind::ReturnAddr | Kind::State => {
                let result = self.any(value);
                self.push(if node.kind == Kind::State { Opcode::State } else { Opcode::ReturnAddr }, &[result], &[]);
            }
            Kind::ThreadLocal(symbol) => {
                let result = Operand::fixed(self.vreg(value), self.input.target.c.results[Class::Int as usize][0]);
                self.out.code.needs_aligned_stack = true;
                self.push(Opcode::ThreadLocal(symbol), &[result], &[]).clobbers =
                    self.input.target.thread_local_clobbers;
            }
            Kind::Const | Kind::Symbol(_) | Kind::Local | Kind::Incoming | Kind::Phi | Kind::Param | Kind::Result => {}
        }
        Some(())
    }

    fn access(&mut self, value: Value, ty: Type, access: Access, stored: Value) -> Option<()> {
        let first_operand = self.out.code.operands.len();
        match (self.out.buffers.pairs.role(value), stored) {
            (pairs::Role::Covered, _) => {}
            // Its reader has performed it.
            (pairs::Role::Alone, Value::NONE) if !self.is_wanted(value) && !self.graph.has_effect(value) => {}
            (pairs::Role::Alone, Value::NONE) => {
                let result = T::lower_load(self, ty.plain(), access)?;
                self.define(value, result, first_operand);
            }
            (pairs::Role::Alone, _) => T::lower_store(self, access, stored)?,
            (pairs::Role::Both([low, high]), _) => {
                let access = Access { offset: self.graph.nodes[low].number as i32, ..access };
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
    fn define(&mut self, value: Value, result: VReg, first_operand: usize) {
        let wanted = self.vreg(value);
        let code = &mut self.out.code;
        let mut is_new = false;
        for operand in code.operands[first_operand..].iter_mut().filter(|operand| operand.vreg == result) {
            (operand.vreg, is_new) = (wanted, true);
        }
        if is_new {
            return;
        }
        if self.graph.nodes[value].sees_heap {
            self.push(Opcode::Copy, &[Operand::new(wanted, Constraint::Any)], &[Operand::new(result, Constraint::Any)]);
        } else {
            self.out.buffers.aliases.push((wanted, result));
        }
    }

    fn copy(&mut self, to: Value, from: Value) {
        let (to, from) = (self.any(to), self.any(from));
        self.push(Opcode::Copy, &[to], &[from]);
    }

    fn load(&mut self, value: Value, area: Area) {
        let result = self.any(value);
        self.push(Opcode::Load(area), &[result], &[]);
    }

    fn store(&mut self, area: Area, bytes: u8, value: Value) {
        let input = self.any(value);
        self.push(Opcode::Store(area, bytes), &[], &[input]);
    }

    fn test(&mut self, value: Value, opcode: fn(u32) -> Opcode) -> Option<()> {
        let (test, tested) = T::lower_test(self, value)?;
        self.out.tests.push(test);
        let (tested, rule) = (tested.map(|vreg| self.read(vreg)), self.last_rule);
        self.push(opcode(self.out.tests.len() as u32 - 1), &[], tested.as_slice()).rule = rule;
        Some(())
    }

    fn exception(&mut self, value: Value) -> Operand {
        Operand::fixed(self.vreg(value), self.input.registers(Convention::Managed).results[Class::Int as usize][0])
    }

    fn terminator(&mut self, block: Block) -> Option<()> {
        let graph = self.graph;
        match graph.blocks[block].terminator {
            Terminator::Jump(target, arguments) => {
                let start = self.out.code.operands.len();
                let passed = graph.list(graph.blocks[target].phis).iter().zip(graph.list(arguments));
                for (_, &argument) in passed.filter(|(phi, _)| graph.is_live(**phi)) {
                    let operand = Operand::new(self.vreg(argument), Constraint::Edge);
                    self.out.code.operands.push(operand);
                }
                self.close(Opcode::Jump, start, 0);
            }
            Terminator::Branch(value) => {
                self.out.buffers.reader.operands = [value, Value::NONE, Value::NONE];
                self.test(value, Opcode::Branch)?
            }
            Terminator::Switch(value) => {
                let index = self.any(value);
                let spare = self
                    .input
                    .target
                    .switch_needs_register
                    .then(|| Operand::new(self.new_vreg(VRegInfo::default()), Constraint::Early));
                self.push(Opcode::Switch(graph.nodes[value].ty.plain()), spare.as_slice(), &[index]);
            }
            Terminator::Try(region) => _ = self.push(Opcode::Try(region), &[], &[]),
            Terminator::Return(results) => self.ret(results),
            Terminator::TailCall(list) => self.tail_call(list),
            Terminator::Raise(op, value) => {
                let exception = self.exception(value);
                self.push(Opcode::Raise(op), &[], &[exception]);
            }
            Terminator::Trap => _ = self.push(Opcode::Trap, &[], &[]),
        }
        Some(())
    }
}
