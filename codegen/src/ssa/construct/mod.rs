//! SSA construction, after Cytron and others: from a Mach function and its flow graph to the graph.
//!
//! `phi_placement` first decides which registers need a phi in which blocks. Then one walk down the dominator tree
//! *renames*: it keeps track of the value that each register holds, and turns each instruction into nodes that read
//! those values. A `move` needs no node, so copies are propagated as a side effect.

mod calls;
mod demotion;
mod instructions;
mod phi_placement;
mod registers;
mod shown;
mod terminators;

use hashbrown::HashMap;
use mach::collections::Span;
use mach::compiled::Site;
use mach::dominators::Dominators;
use mach::flow::{Block, BlockInfo, Ending, Flow};
use mach::limits::TooTangled;
use mach::{Arg, Effects, Reg, Type};

use self::registers::Registers;
use super::{Cursor, Graph, Kind, Node, Value};
use crate::input::Input;

const NONE: Value = Value::NONE;

/// The buffers of the pass.
#[derive(Default)]
pub struct Construction {
    registers: Registers,
    /// The operands of one call or jump.
    operands: Vec<Value>,
    /// The address of the slot that each `slot` has put in its register. A demoted register would not show that.
    slots: HashMap<Reg, Value>,
}

impl Construction {
    /// Fills `graph` anew. If that ends up overfull, it lacks some of the function.
    pub(crate) fn run(
        &mut self,
        input: Input,
        (flow, dominators): (&Flow, &Dominators),
        graph: &mut Graph,
    ) -> Result<(), TooTangled> {
        graph.reset(flow.blocks.len(), input.function.body.len(), input.managed);
        graph.regions.clone_from(&flow.regions);
        self.registers.reset(input, flow, dominators, graph)?;
        if !self.slots.is_empty() {
            self.slots = HashMap::new();
        }
        let mut renamer = Renamer {
            input,
            flow,
            dominators,
            cursor: Cursor::new(graph, input.module),
            registers: &mut self.registers,
            operands: &mut self.operands,
            slots: &mut self.slots,
            allocation: (NONE, 0),
            indirect_jumps: Vec::new(),
        };
        dominators.preorder.iter().for_each(|&block| renamer.block(block));
        renamer.finish_dispatch();
        self.registers.finish(input)?;
        graph.analyse_edges(dominators);
        Ok(())
    }
}

/// The walk that renames.
struct Renamer<'a> {
    input: Input<'a>,
    flow: &'a Flow,
    dominators: &'a Dominators,
    /// At the end of the block that is being built.
    cursor: Cursor<'a>,
    registers: &'a mut Registers,
    operands: &'a mut Vec<Value>,
    slots: &'a mut HashMap<Reg, Value>,
    /// The last `alloc`, and the bytes of the blocks that have been joined to it.
    allocation: (Value, i64),
    /// Each block that ends in one, with its address.
    indirect_jumps: Vec<(Block, Value)>,
}

impl Renamer<'_> {
    fn block(&mut self, block: Block) {
        let source = self.flow.blocks[block];
        self.registers.enter_block(block, self.dominators.parent(block), source.code);
        // The block's start has a site too, and so has its terminator.
        let (time, instructions) = (
            self.cursor.graph.sites.len() as u32,
            [source.code.start].into_iter().chain(source.code.start..=source.code.end),
        );
        self.cursor.graph.sites.extend(instructions.map(|instruction| Site { instruction, inlined: None }));
        let (info, end) = (&mut self.cursor.graph.blocks[block], time + source.code.len() as u32 + 1);
        (info.region, info.origin) = (source.region, end);
        (self.cursor.block, self.cursor.origin) = (block, u32::MAX);
        if block == Block::ENTRY {
            self.parameters();
            self.registers.initialise_root_cells(self.input, &mut self.cursor);
        }
        self.phis(block);
        let mut last = 0;
        for at in source.code.range() {
            if self.cursor.graph.is_overfull() {
                break;
            }
            if at > last || at == source.code.start as usize {
                last = if self.input.options.optimise { at } else { self.end_of_expression(at, source) };
            }
            self.cursor.origin = time + last as u32 - source.code.start + 1;
            self.registers.marker.at = at as u32;
            self.instruction(&self.input.function.body[at]);
        }
        self.cursor.origin = end;
        self.registers.marker.at = source.code.end;
        self.cursor.graph.blocks[block].terminator = self.terminator(block);
    }

    /// In unoptimised code a rule covers only nodes of one origin. So the temporaries of an expression, which no debugger
    /// asks for, get that of the instruction which they lead up to.
    #[inline]
    fn end_of_expression(&self, mut at: usize, block: BlockInfo) -> usize {
        let function = self.input.function;
        let end = block.code.end as usize - usize::from(block.ending != Ending::Test);
        while at < end
            && let [instruction, next, ..] = &function.body[at..]
            && instruction.op.is_pure()
            && !instruction.op.effects().intersects(Effects::FAULTS)
            && instruction.location == next.location
            && function.results(instruction).iter().all(|&it| !self.registers.has_cell(it) && function.is_anonymous(it))
        {
            at += 1;
        }
        at
    }

    fn phis(&mut self, block: Block) {
        let count = self.registers.placement.phis[block.index()].len();
        if count == 0 {
            return;
        }
        let rank = |block: Block| self.dominators.rank(block);
        let mut predecessors = self.flow.predecessors(block).iter().filter(|&&it| self.dominators.is_reachable(it));
        let knows_arguments = predecessors.all(|&from| rank(from) < rank(block));
        let start = self.cursor.graph.lists.len();
        for index in 0..count {
            let reg = self.registers.placement.phis[block.index()][index];
            let only = if knows_arguments { self.only_argument(block, index) } else { None };
            let (graph, ty) = (&mut *self.cursor.graph, self.input.function.reg_types[reg]);
            let phi = match only {
                Some(_) => NONE,
                None => graph.new_node(Node { block, ..Node::new(Kind::Phi(index as u32), ty, [NONE; 3]) }),
            };
            graph.lists.push(phi);
            self.registers.bind(graph, reg, only.unwrap_or(phi).into());
        }
        self.cursor.graph.blocks[block].phis = Span::new(start, start + count);
    }

    /// The value that every edge into a block gives to a phi, if they agree. The phi is then not needed.
    fn only_argument(&self, block: Block, index: usize) -> Option<Value> {
        let graph = &*self.cursor.graph;
        let mut arguments = self.flow.predecessors(block).iter().filter_map(|&it| graph.jump_arguments(it).get(index));
        let first = arguments.next()?;
        arguments.all(|other| other == first).then_some(*first)
    }

    #[inline]
    fn value(&mut self, arg: Arg) -> Value {
        match arg {
            Arg::Reg(reg) => self.registers.read_operand(self.input, &mut self.cursor, reg),
            Arg::Const(ty, bits) => self.cursor.graph.number(ty, bits),
            Arg::Symbol(symbol) if self.input.module.symbol_info(symbol).is_thread_local => {
                self.cursor.push(Kind::ThreadLocal(symbol), Type::I64, [NONE; 3])
            }
            Arg::Symbol(symbol) => self.cursor.graph.address(Kind::Symbol(symbol, 0)),
        }
    }

    #[inline]
    fn values(&mut self, args: &[Arg]) -> [Value; 3] {
        let mut values = [NONE; 3];
        values.iter_mut().zip(args).for_each(|(value, &arg)| *value = self.value(arg));
        values
    }

    /// Moves `operands` to the graph's lists.
    fn take_operands(&mut self) -> Span {
        Span::append(&mut self.cursor.graph.lists, self.operands.drain(..))
    }
}
