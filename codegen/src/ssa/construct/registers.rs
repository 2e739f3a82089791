//! Keeps track of the value that each Mach register holds during the walk, and of the cells that some have.

use mach::collections::{Span, refill};
use mach::dominators::Dominators;
use mach::flow::{Block, Flow, Region};
use mach::limits::TooTangled;
use mach::{Arg, Function, Instruction, Op, Reg, Type};

use super::NONE;
use super::demotion::calls_setjmp;
use super::phi_placement::Placement;
use super::shown::Marker;
use crate::input::Input;
use crate::machine::STACK_ALIGN;
use crate::ssa::graph::CellInfo;
use crate::ssa::{Cell, Cursor, Graph, Kind, Value};

/// What a register holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Binding {
    pub value: Value,
    /// If it is the product of a `mulf.contract`, which a sum may fuse with: the factors.
    pub factors: [Value; 2],
}

impl From<Value> for Binding {
    fn from(value: Value) -> Self {
        Self { value, factors: [NONE; 2] }
    }
}

#[derive(Default)]
pub(super) struct Registers {
    pub placement: Placement,
    pub marker: Marker,
    /// By register.
    bindings: Vec<Binding>,
    /// What each assignment on the way down the dominator tree has overwritten.
    undo: Vec<(Reg, Binding)>,
    /// The dominators of the current block, each with the length that `undo` had before it.
    path: Vec<(Block, usize)>,
    /// By register: the cell of one that is demoted, or that unoptimised code declares as a variable. It may be empty.
    own_cells: Vec<Option<Cell>>,
    /// By register: whether each read loads it from that cell, where a debugger may have changed it. It may be empty.
    is_settable: Vec<bool>,
    /// Counts the blocks and the calls. A demoted register is loaded again after either.
    generation: u32,
    /// By demoted register: the generation that last assigned or loaded it.
    bound_in: Vec<u32>,
    /// How many stores there are for handlers. Past the budget no more are made, and the graph is not used.
    handler_stores: usize,
    records_names: bool,
}

impl Registers {
    pub fn reset(
        &mut self,
        input @ Input { function, options, budget, .. }: Input,
        flow: &Flow,
        dominators: &Dominators,
        graph: &mut Graph,
    ) -> Result<(), TooTangled> {
        self.placement.place(input, flow, dominators, &mut graph.cells)?;
        let count = function.reg_types.len();
        refill(&mut self.bindings, count, Binding::default());
        self.undo.clear();
        self.path.clear();
        self.is_settable.clear();
        refill(&mut self.own_cells, if options.optimise && !budget.demotes { 0 } else { count }, None);
        refill(&mut self.bound_in, self.own_cells.len(), 0);
        (self.generation, self.handler_stores, self.records_names) = (0, 0, options.dump.is_some());

        let variables = if options.optimise { Vec::new() } else { self.find_variables(input) };
        let demoted = (0..self.bound_in.len()).map(Reg::new).filter(|&reg| self.placement.is_demoted(reg));
        for reg in variables.into_iter().chain(demoted) {
            if self.own_cells[reg].is_none() {
                self.own_cells[reg] = Some(Cell::new(graph.cells.len()));
                graph.cells.push(CellInfo { reg, region: Region::OUTSIDE, is_used: false });
            }
        }
        let cell = |reg: Reg| self.own_cells.get(reg.index()).copied().flatten();
        self.marker.reset(input, graph, cell, |reg| self.placement.crosses_blocks(reg));
        Ok(())
    }

    /// The registers that unoptimised code gives one home for debuggers. The address of a slot has no need of one.
    fn find_variables(&mut self, input @ Input { function, .. }: Input) -> Vec<Reg> {
        let is_slot = |at: u32| {
            let it = &function.body[at as usize];
            it.op == Op::Slot && matches!(function.args(it), &[_, Arg::Const(_, align)] if align <= STACK_ALIGN.into())
        };
        let needs_home = |&(reg, binding): &(Reg, mach::Binding)| {
            let is_known =
                binding != mach::Binding::Register && self.placement.only_assignment(reg).is_some_and(is_slot);
            function.reg_types[reg] != Type::Addr && !is_known
        };
        let variables: Vec<_> = function.declared().filter(needs_home).collect();
        // A second return undoes later assignments to registers, and not those to cells.
        if !variables.is_empty() && !calls_setjmp(input) {
            refill(&mut self.is_settable, function.reg_types.len(), false);
            variables.iter().for_each(|&(reg, binding)| self.is_settable[reg] |= binding == mach::Binding::Register);
        }
        variables.into_iter().map(|it| it.0).collect()
    }

    /// Gives the registers the values that they had at the end of `parent`, the block's immediate dominator.
    pub fn enter_block(&mut self, block: Block, parent: Block, code: Span) {
        while let Some((_, length)) = self.path.pop_if(|&mut (above, _)| above != parent) {
            self.undo.drain(length..).rev().for_each(|(reg, binding)| self.bindings[reg] = binding);
        }
        self.path.push((block, self.undo.len()));
        self.generation += 1;
        (self.marker.block, self.marker.at) = (block, code.start);
    }

    pub fn finish(&mut self, input: Input) -> Result<(), TooTangled> {
        TooTangled::check(self.handler_stores, input.budget.merges)
    }

    /// For a `variable` or `parameter`.
    pub fn declare(&self, graph: &mut Graph, function: &Function, instruction: &Instruction) {
        let is_stale = |reg: Reg| self.placement.is_demoted(reg) && self.bound_in[reg] != self.generation;
        if graph.debug.is_kept() {
            self.marker.declared(graph, function, instruction, |reg| {
                if is_stale(reg) { NONE } else { self.bindings[reg].value }
            });
        }
    }

    #[inline]
    pub fn has_cell(&self, reg: Reg) -> bool {
        matches!(self.own_cells.get(reg.index()), Some(Some(_)))
    }

    /// The factors of the product that a register holds, if a sum may fuse with it.
    pub fn factors(&self, reg: Reg) -> Option<[Value; 2]> {
        Some(self.bindings[reg].factors).filter(|factors| factors[0] != NONE)
    }

    /// What an instruction reads.
    #[inline(always)]
    pub fn read_operand(&mut self, input: Input, cursor: &mut Cursor, reg: Reg) -> Value {
        match self.is_settable.get(reg.index()) {
            Some(true) => self.load_settable(cursor, reg, input.function.reg_types[reg]),
            _ => self.read(input, cursor, reg),
        }
    }

    #[cold]
    fn load_settable(&self, cursor: &mut Cursor, reg: Reg, ty: Type) -> Value {
        cursor.push(Kind::CellLoad(self.own_cells[reg].expect("a variable has a cell")), ty, [NONE; 3])
    }

    #[inline(always)]
    pub fn read(&mut self, input: Input, cursor: &mut Cursor, reg: Reg) -> Value {
        if self.placement.is_demoted(reg) {
            self.load_demoted(cursor, reg, input.function.reg_types[reg]);
        }
        match self.bindings[reg].value {
            // The program never reads a register that some path leaves unassigned, but a dead phi or cell may.
            NONE => cursor.graph.number(input.function.reg_types[reg], 0),
            value => value,
        }
    }

    /// A block loads a demoted register once, unless it has assigned it.
    fn load_demoted(&mut self, cursor: &mut Cursor, reg: Reg, ty: Type) {
        if let Some(cell) = self.own_cells[reg]
            && std::mem::replace(&mut self.bound_in[reg], self.generation) != self.generation
        {
            let value = cursor.push(Kind::CellLoad(cell), ty, [NONE; 3]);
            self.bind(cursor.graph, reg, value.into());
        }
    }

    /// A value would only be spilled for the call. And if that returns twice, the cells hold later values than it did.
    pub fn pass_call(&mut self) {
        self.generation += 1;
    }

    /// Makes a register stand for a value, with no store to its cells.
    #[inline(always)]
    pub fn bind(&mut self, graph: &mut Graph, reg: Reg, binding: Binding) {
        let old = std::mem::replace(&mut self.bindings[reg], binding);
        self.undo.push((reg, old));
        if graph.debug.is_kept() {
            self.marker.assigned(graph, reg, binding.value);
        }
        if self.records_names {
            graph.debug.names.resize(graph.nodes.len(), None);
            graph.debug.names[binding.value].get_or_insert(reg);
        }
    }

    /// Binds a register, and stores the value to its own cell and to those of the handlers around the cursor.
    #[inline(always)]
    pub fn assign(&mut self, input: Input, cursor: &mut Cursor, reg: Reg, binding: Binding) {
        self.bind(cursor.graph, reg, binding);
        if !self.placement.cell_for.is_empty() || self.has_cell(reg) {
            self.store_to_cells(cursor, reg, binding.value, input.budget.merges);
        }
    }

    fn store_to_cells(&mut self, cursor: &mut Cursor, reg: Reg, value: Value, most_stores: usize) {
        if let Some(&Some(cell)) = self.own_cells.get(reg.index()) {
            cursor.effect(Kind::CellStoreAlways(cell), [value, NONE, NONE]);
        }
        if self.placement.is_demoted(reg) {
            self.bound_in[reg] = self.generation;
        }
        let mut region = cursor.graph.blocks[cursor.block].region;
        while region != Region::OUTSIDE
            && self.handler_stores <= most_stores
            && let Some(&cell) = self.placement.cell_for.get(&(region, reg))
        {
            cursor.effect(Kind::CellStore(cell), [value, NONE, NONE]);
            self.handler_stores += 1;
            region = cursor.graph.regions[region].parent;
        }
    }

    /// The collector reads the cell of a root from the function's entry on, so it starts as an odd word.
    pub fn initialise_root_cells(&self, Input { function, .. }: Input, cursor: &mut Cursor) {
        for (cell, &ty) in self.own_cells.iter().zip(&function.reg_types).skip(function.param_count) {
            if let (&Some(cell), Type::Val) = (cell, ty) {
                let odd = cursor.graph.number(Type::I64, 1);
                cursor.effect(Kind::CellStoreAlways(cell), [odd, NONE, NONE]);
            }
        }
    }
}
