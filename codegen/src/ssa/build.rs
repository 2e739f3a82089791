//! Walks the dominator tree, and turns each Mach instruction into nodes.

use mach::collections::{Span, refill};
use mach::compiled::HeapBlock;
use mach::dominators::Dominators;
use mach::flow::{Block, Ending, Flow, Region};
use mach::{Arg, Chunk, Detail, Instruction, Op, Reg, Syntax, Type};

use super::clean::Cleaner;
use super::numbering::{Epochs, Numbering};
use super::order::Orderer;
use super::placement::Placement;
use super::{BlockInfo, Cell, Graph, Kind, Node, Terminator, Value};
use crate::pipeline::Input;

const NONE: Value = Value::NONE;

/// The offsets from a symbol that are folded into its address. Every object format has room for these.
const SYMBOL_OFFSETS: std::ops::Range<i64> = -(1 << 20)..1 << 20;

/// What a register holds.
#[derive(Clone, Copy, Default)]
struct Binding {
    value: Value,
    /// If it holds a product that may be fused: the factors.
    factors: [Value; 2],
}

impl From<Value> for Binding {
    fn from(value: Value) -> Self {
        Self { value, factors: [NONE; 2] }
    }
}

/// What the edges that have been built bring into a block.
#[derive(Clone, Copy, Default)]
struct Arrivals {
    epochs: Option<Epochs>,
    is_built: bool,
}

#[derive(Default)]
pub struct Builder {
    numbering: Numbering,
    placement: Placement,
    orderer: Orderer,
    cleaner: Cleaner,
    bindings: Vec<Binding>,
    undo: Vec<(Reg, Binding)>,
    /// The dominators of the current block, each with the length that `undo` had before it.
    path: Vec<(Block, usize)>,
    arrivals: Vec<Arrivals>,
    values: Vec<Value>,
}

impl Builder {
    pub(crate) fn build(&mut self, input: Input, flow: &Flow, dominators: &Dominators) -> &Graph {
        self.numbering.reset(input, flow.blocks.len());
        let graph = &mut self.numbering.graph;
        self.placement.place(input.function, flow, dominators, &mut graph.cells);
        refill(&mut graph.blocks, flow.blocks.len(), BlockInfo::default());
        graph.regions.clone_from(&flow.regions);
        refill(&mut self.bindings, input.function.reg_types.len(), Binding::default());
        refill(&mut self.arrivals, flow.blocks.len(), Arrivals::default());
        self.arrivals[Block::ENTRY].epochs = Some(Epochs::default());
        self.undo.clear();
        self.path.clear();
        let mut walk = Walk { input, flow, dominators, state: self, region: Region::OUTSIDE, allocation: (NONE, 0) };
        dominators.preorder.iter().for_each(|&block| walk.visit(block));
        let graph = &mut self.numbering.graph;
        self.orderer.order(graph, flow, dominators);
        self.cleaner.clean(graph, dominators);
        graph
    }
}

struct Walk<'a> {
    input: Input<'a>,
    flow: &'a Flow,
    dominators: &'a Dominators,
    state: &'a mut Builder,
    region: Region,
    /// The last `alloc`, and the bytes of the blocks that have been joined to it.
    allocation: (Value, i64),
}

impl Walk<'_> {
    fn nodes(&mut self) -> &mut Numbering {
        &mut self.state.numbering
    }

    fn graph(&mut self) -> &mut Graph {
        &mut self.state.numbering.graph
    }

    fn visit(&mut self, block: Block) {
        let (flow, dominators) = (self.flow, self.dominators);
        let parent = dominators.parent(block);
        let later = flow
            .predecessors(block)
            .iter()
            .filter(|&&it| dominators.is_reachable(it) && dominators.rank(it) >= dominators.rank(block));
        let is_dead = match self.state.arrivals[block].epochs {
            Some(_) => false,
            // A loop with a second way in may yet be entered there.
            None => !self.state.arrivals[parent].is_built || later.clone().all(|&it| dominators.dominates(block, it)),
        };
        if is_dead {
            return;
        }
        self.unwind_to(parent);
        self.state.path.push((block, self.state.undo.len()));
        self.state.arrivals[block].is_built = true;
        let (info, epochs) = (flow.blocks[block], self.state.arrivals[block].epochs);
        self.region = info.region;
        let nodes = self.nodes();
        nodes.in_scope[block] = true;
        (nodes.block, nodes.origin, nodes.epochs) = (block, u32::MAX, epochs.unwrap_or_default());
        let has_later_edges = later.count() > 0;
        if has_later_edges {
            nodes.called();
            nodes.collected();
        }
        let start = nodes.graph.nodes.len();
        self.enter(block, has_later_edges);
        for at in info.code.range() {
            self.nodes().origin = at as u32;
            self.instruction(&self.input.function.body[at]);
        }
        self.nodes().origin = info.code.end;
        let terminator = self.terminator(block);
        let Numbering { graph, epochs, .. } = self.nodes();
        let built = &mut graph.blocks[block];
        (built.nodes, built.terminator) = (Span::new(start, graph.nodes.len()), terminator);
        (built.start, built.origin, built.region, built.last_epoch) =
            (info.code.start, info.code.end, info.region, epochs.heap);
    }

    /// Gives the registers the values that they had at the end of `parent`.
    fn unwind_to(&mut self, parent: Block) {
        let state = &mut *self.state;
        while let Some((block, length)) = state.path.pop_if(|&mut (block, _)| block != parent) {
            state.numbering.in_scope[block] = false;
            state.undo.drain(length..).rev().for_each(|(reg, binding)| state.bindings[reg] = binding);
        }
    }

    fn enter(&mut self, block: Block, has_later_edges: bool) {
        let function = self.input.function;
        if block == Block::ENTRY {
            for param in function.params() {
                let value = self.nodes().push(Kind::Param, function.reg_types[param], [NONE; 3], 0);
                self.bind(param, value.into());
            }
        }
        let start = self.graph().lists.len();
        for index in 0..self.state.placement.phis[block.index()].len() {
            let reg = self.state.placement.phis[block.index()][index];
            let only = if has_later_edges { None } else { self.only_argument(block, index) };
            let phi = if only.is_some() {
                NONE
            } else {
                self.nodes().push(Kind::Phi, function.reg_types[reg], [NONE; 3], index as i64)
            };
            self.graph().lists.push(phi);
            self.bind(reg, only.unwrap_or(phi).into());
        }
        let graph = self.graph();
        graph.blocks[block].phis = Span::new(start, graph.lists.len());
    }

    /// The value that every edge into `block` gives a phi, if they agree.
    fn only_argument(&self, block: Block, phi: usize) -> Option<Value> {
        let graph = &self.state.numbering.graph;
        let mut arguments =
            self.flow.predecessors(block).iter().filter_map(|&from| match graph.blocks[from].terminator {
                Terminator::Jump(_, arguments) => Some(graph.list(arguments)[phi]),
                _ => None,
            });
        let first = arguments.next()?;
        arguments.all(|other| other == first).then_some(first)
    }

    #[inline]
    fn bind(&mut self, reg: Reg, binding: Binding) {
        let state = &mut *self.state;
        state.undo.push((reg, std::mem::replace(&mut state.bindings[reg], binding)));
        if self.input.options.debug || self.input.options.dump.is_some() {
            let graph = &mut state.numbering.graph;
            graph.regs.resize(graph.nodes.len(), None);
            graph.regs[binding.value].get_or_insert(reg);
        }
    }

    /// Binds a register, and lets the handlers around this code see it.
    #[inline]
    fn assign(&mut self, reg: Reg, binding: impl Into<Binding>) {
        let binding = binding.into();
        self.bind(reg, binding);
        let mut region = self.region;
        while region != Region::OUTSIDE
            && let Some(&cell) = self.state.placement.cell_for.get(&(region, reg))
        {
            self.store_cell(cell, binding.value);
            region = self.flow.regions[region].parent;
        }
    }

    fn store_cell(&mut self, cell: Cell, value: Value) {
        let previous = self.graph().cells[cell].last_store.index() as i64;
        self.graph().cells[cell].last_store =
            self.nodes().push(Kind::CellStore(cell), Type::I64, [value, NONE, NONE], previous);
    }

    /// A register that not every path assigns is never read, but a dead phi or cell may still ask for it.
    fn current(&mut self, reg: Reg) -> Value {
        match self.state.bindings[reg].value {
            NONE => self.state.numbering.constant(self.input.function.reg_types[reg], 0),
            value => value,
        }
    }

    #[inline]
    fn value(&mut self, arg: Arg) -> Value {
        match arg {
            Arg::Reg(reg) => self.current(reg),
            Arg::Const(ty, bits) => self.nodes().constant(ty, bits),
            Arg::Symbol(symbol) => self.nodes().symbol(symbol, 0),
        }
    }

    #[inline]
    fn values(&mut self, args: &[Arg]) -> [Value; 3] {
        let mut values = [NONE; 3];
        values.iter_mut().zip(args).for_each(|(value, &arg)| *value = self.value(arg));
        values
    }

    fn list(&mut self, args: &[Arg]) -> Span {
        let start = self.graph().lists.len();
        for &arg in args {
            let value = self.value(arg);
            self.graph().lists.push(value);
        }
        Span::new(start, self.graph().lists.len())
    }

    fn factors(&self, arg: Arg) -> Option<[Value; 2]> {
        let Arg::Reg(reg) = arg else { return None };
        Some(self.state.bindings[reg].factors).filter(|factors| factors[0] != NONE)
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let function = self.input.function;
        let (op, args, results) = (instruction.op, function.args(instruction), function.results(instruction));
        let ty = results.first().map_or(Type::I64, |&reg| function.reg_types[reg]);
        let binding = match (op, instruction.detail) {
            _ if op.is_pure() => self.pure(op, ty, args),
            (_, Detail::Access(chunk, offset)) => self.access(op, ty, chunk, args, offset).into(),
            (Op::Call | Op::CallNoalloc, _) => return self.call(op, args, results),
            (Op::Alloc | Op::AllocJoined, _) => self.allocate(instruction, args).into(),
            (Op::TryHandler, _) => self.handler(ty).into(),
            _ => self.other(op, ty, args).into(),
        };
        if let Some(&result) = results.first() {
            self.assign(result, binding);
        }
    }

    fn pure(&mut self, op: Op, ty: Type, args: &[Arg]) -> Binding {
        let [x, y, z] = self.values(args);
        let value = match op {
            Op::Move | Op::Const | Op::Symbol => {
                return Binding { value: self.nodes().cast(x, ty), factors: self.factors(args[0]).unwrap_or_default() };
            }
            Op::MulfContract => {
                let factors = if self.input.target.fuses_multiply_add { [x, y] } else { [NONE; 2] };
                return Binding { value: self.nodes().binary(Op::Mulf, ty, x, y), factors };
            }
            Op::Addf | Op::Subf => {
                let negate = |nodes: &mut Numbering, value| {
                    if op == Op::Subf { nodes.binary(Op::Negf, ty, value, NONE) } else { value }
                };
                let (left, right, nodes) = (self.factors(args[0]), self.factors(args[1]), self.nodes());
                let (op, operands) = match (left, right) {
                    (_, Some([a, b])) => (Op::Fma, [negate(nodes, a), b, x]),
                    (Some([a, b]), _) => (Op::Fma, [a, b, negate(nodes, y)]),
                    _ => (op, [x, y, NONE]),
                };
                nodes.pure(op, ty, operands)
            }
            Op::Add => self.offset_symbol(x, y).unwrap_or_else(|| self.nodes().binary(op, ty, x, y)),
            Op::Select => {
                let condition = self.test(Op::True, Type::I32, [x, NONE]);
                self.nodes().pure(op, ty, [condition, y, z])
            }
            _ if op.syntax() == Syntax::Test => self.test(op, ty, [x, y]),
            _ => self.nodes().pure(op, ty, [x, y, z]),
        };
        value.into()
    }

    fn offset_symbol(&mut self, x: Value, y: Value) -> Option<Value> {
        let Node { kind: Kind::Symbol(symbol), number, .. } = self.graph().nodes[x] else { return None };
        let offset = number.checked_add(self.graph().constant(y)?).filter(|sum| SYMBOL_OFFSETS.contains(sum))?;
        self.input.module.binds_locally(symbol).then(|| self.nodes().symbol(symbol, offset))
    }

    /// Tests of one operand become comparisons with zero.
    fn test(&mut self, op: Op, ty: Type, [x, y]: [Value; 2]) -> Value {
        let nodes = self.nodes();
        let x = match op {
            Op::Odd | Op::Even => nodes.with_constant(Op::And, nodes.graph.nodes[x].ty.plain(), x, 1),
            _ => x,
        };
        match op {
            Op::True | Op::Odd => nodes.with_constant(Op::Ne, ty, x, 0),
            Op::False | Op::Even => nodes.with_constant(Op::Eq, ty, x, 0),
            _ => nodes.binary(op, ty, x, y),
        }
    }

    fn access(&mut self, op: Op, ty: Type, chunk: Chunk, args: &[Arg], offset: i32) -> Value {
        let [base, value, _] = self.values(args);
        let nodes = self.nodes();
        let (base, offset) = nodes.address(base, offset);
        let (load, args) = (Kind::Load(op, chunk), [base, value, NONE]);
        match op {
            Op::Load => nodes.computed(load, ty, args, offset, nodes.epochs.memory),
            Op::LoadImmutable => nodes.computed(load, ty, args, offset, nodes.epochs.calls),
            Op::LoadAtomic => {
                nodes.memory_changed();
                nodes.push(load, ty, args, offset)
            }
            _ => {
                if op != Op::StoreInit || nodes.graph.nodes[base].kind != Kind::Alloc {
                    nodes.memory_changed();
                    nodes.stored(chunk, base, offset, value);
                }
                nodes.push(Kind::Store(op, chunk), ty, args, offset)
            }
        }
    }

    fn call(&mut self, op: Op, args: &[Arg], results: &[Reg]) {
        let (list, function) = (self.list(args), self.input.function);
        let nodes = self.nodes();
        let call = nodes.push(Kind::Call, Type::I64, [NONE; 3], Node::number_for(list));
        nodes.called();
        if op.can_collect() {
            nodes.collected();
        }
        results.iter().for_each(|&reg| _ = nodes.push(Kind::Result, function.reg_types[reg], [NONE; 3], 0));
        for (index, &reg) in results.iter().enumerate() {
            self.assign(reg, Value::new(call.index() + 1 + index));
        }
    }

    fn allocate(&mut self, instruction: &Instruction, args: &[Arg]) -> Value {
        let &[Arg::Const(_, bytes)] = args else { unreachable!("the verifier checks the size") };
        let blocks = &mut self.graph().heap_blocks;
        let list = Span::append(blocks, [HeapBlock { bytes: bytes as u32, location: instruction.location }]);
        if instruction.op == Op::Alloc {
            self.nodes().collected();
            self.allocation = (self.nodes().push(Kind::Alloc, Type::Val, [NONE; 3], Node::number_for(list)), 0);
            return self.allocation.0;
        }
        self.allocation.1 += bytes;
        let (first, below) = self.allocation;
        let node = &mut self.graph().nodes[first];
        node.number = Node::number_for(Span { start: node.list().start, end: list.end });
        self.nodes().with_constant(Op::Add, Type::Val, first, -below)
    }

    fn handler(&mut self, ty: Type) -> Value {
        let (flow, function, nodes) = (self.flow, self.input.function, self.nodes());
        nodes.called();
        nodes.collected();
        let block = nodes.block;
        nodes.graph.blocks[block].cold = true;
        let Ending::Try(region) = flow.blocks[flow.predecessors(block)[0]].ending else {
            unreachable!("a handler follows its try")
        };
        let exception = nodes.push(Kind::Exception(region), ty, [NONE; 3], 0);
        for index in 0..self.state.placement.cells_of[region.index()].len() {
            let cell = self.state.placement.cells_of[region.index()][index];
            let reg = self.graph().cells[cell].reg;
            let value = self.nodes().push(Kind::CellLoad(cell), function.reg_types[reg], [NONE; 3], 0);
            self.bind(reg, value.into());
        }
        exception
    }

    fn other(&mut self, op: Op, ty: Type, args: &[Arg]) -> Value {
        let [x, y, _] = if op == Op::Case { [NONE; 3] } else { self.values(args) };
        let nodes = self.nodes();
        match op {
            Op::Checkbound => {
                let holds = nodes.binary(Op::Ult, Type::I32, y, x);
                if nodes.graph.constant(holds) == Some(1) {
                    NONE
                } else {
                    nodes.computed(Kind::Check, ty, [holds, NONE, NONE], 0, 0)
                }
            }
            Op::Opaque => {
                nodes.called();
                nodes.push(Kind::Opaque, ty, [x, NONE, NONE], 0)
            }
            Op::Poll => {
                nodes.collected();
                nodes.push(Kind::Poll, ty, [NONE; 3], 0)
            }
            Op::DlsGet => nodes.computed(Kind::DlsGet, ty, [NONE; 3], 0, nodes.epochs.memory),
            Op::ReturnAddr => nodes.push(Kind::ReturnAddr, ty, [NONE; 3], 0),
            _ => {
                nodes.graph.blocks[nodes.block].cold |= op == Op::Cold;
                NONE
            }
        }
    }

    fn terminator(&mut self, block: Block) -> Terminator {
        let (function, info, successors) = (self.input.function, self.flow.blocks[block], self.flow.successors(block));
        let last = || &function.body[info.code.end as usize];
        let terminator = match info.ending {
            Ending::Jump => return self.jump(successors[0]),
            Ending::Restart => {
                self.restart(&function.args(last())[1..]);
                return self.jump(successors[0]);
            }
            Ending::Test => {
                let (Detail::Test(test) | Detail::Branch(test, ..)) = last().detail else {
                    unreachable!("a test ends the block")
                };
                let [x, y, _] = self.values(function.args(last()));
                let holds = self.test(test, Type::I32, [x, y]);
                match self.graph().constant(holds) {
                    Some(known) => return self.jump(successors[usize::from(known == 0)]),
                    None => Terminator::Branch(holds),
                }
            }
            Ending::Switch => {
                let index = self.value(function.args(last())[0]);
                match self.known_case(index, successors) {
                    Some(case) => return self.jump(case),
                    None => Terminator::Switch(index),
                }
            }
            Ending::Try(region) => {
                for index in 0..self.state.placement.cells_of[region.index()].len() {
                    let cell = self.state.placement.cells_of[region.index()][index];
                    let reg = self.graph().cells[cell].reg;
                    let value = self.current(reg);
                    self.store_cell(cell, value);
                }
                Terminator::Try(region)
            }
            Ending::FallOff => Terminator::Return(Span::default()),
            Ending::Leave => match (last().op, function.args(last())) {
                (Op::Return, results) => Terminator::Return(self.list(results)),
                (Op::TailCall, args) => Terminator::TailCall(self.list(args)),
                (raise, &[exception]) => Terminator::Raise(raise, self.value(exception)),
                _ => Terminator::Trap,
            },
        };
        successors.iter().for_each(|&successor| self.arrive(successor));
        terminator
    }

    fn known_case(&mut self, index: Value, cases: &[Block]) -> Option<Block> {
        let (flow, function) = (self.flow, self.input.function);
        let known = Arg::Const(self.graph().nodes[index].ty, self.graph().constant(index)?);
        cases.iter().copied().find(|&case| {
            let marker = &function.body[flow.blocks[case].code.start as usize];
            marker.op == Op::Default || function.args(marker).contains(&known)
        })
    }

    fn restart(&mut self, arguments: &[Arg]) {
        let function = self.input.function;
        self.state.values.clear();
        for (param, &argument) in function.params().zip(arguments) {
            let value = self.value(argument);
            let value = self.nodes().cast(value, function.reg_types[param]);
            self.state.values.push(value);
        }
        function.params().for_each(|param| self.bind(param, self.state.values[param].into()));
    }

    fn jump(&mut self, target: Block) -> Terminator {
        let start = self.graph().lists.len();
        for index in 0..self.state.placement.phis[target.index()].len() {
            let value = self.current(self.state.placement.phis[target.index()][index]);
            self.graph().lists.push(value);
        }
        self.arrive(target);
        Terminator::Jump(target, Span::new(start, self.graph().lists.len()))
    }

    fn arrive(&mut self, target: Block) {
        let nodes = &mut self.state.numbering;
        let mine = nodes.epochs;
        let theirs = self.state.arrivals[target].epochs.get_or_insert(mine);
        for (their, my) in
            [(&mut theirs.heap, mine.heap), (&mut theirs.memory, mine.memory), (&mut theirs.calls, mine.calls)]
        {
            if *their != my {
                *their = nodes.new_epoch();
            }
        }
    }
}
