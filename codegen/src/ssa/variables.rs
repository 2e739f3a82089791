//! Brings variables into SSA form within a finished graph: the contents of slots, or values that have been duplicated.
//!
//! A pass reports the reads and writes of each variable, one block at a time. A read that no write of its block comes
//! before gets a placeholder. [`Variables::finish`] then places phis, *pruned* to where the variable is live, and makes
//! each placeholder stand for the value that reaches it. A variable that has not been written is 0.

use mach::Type;
use mach::collections::{Lists, refill};
use mach::flow::Block;
use mach::limits::TooTangled;

use super::edit_blocks::extended;
use super::frontiers::Frontiers;
use super::{Graph, Kind, Node, Terminator, Value};
use crate::budget::Budget;

mach::index_type! {
    /// Something that is written in several places, and is to become values.
    Variable
}

#[derive(Clone, Copy)]
struct Current {
    ty: Type,
    /// Where it was last read or written, and the value that it had then.
    block: Option<Block>,
    value: Value,
}

/// What is known of a block, for the variable at hand. Each mark is the number of that variable, plus one.
#[derive(Clone, Copy, Default)]
struct Marks {
    live: u32,
    has_first: u32,
    has_last: u32,
    /// The values at its start, and of its last write.
    first: Value,
    last: Value,
}

#[derive(Default)]
pub struct Variables {
    current: Vec<Current>,
    reads: Vec<(usize, (Block, Value))>,
    writes: Vec<(usize, (Block, Value))>,
    reads_of: Lists<(Block, Value)>,
    writes_of: Lists<(Block, Value)>,
    frontiers: Frontiers,
    marks: Vec<Marks>,
    stack: Vec<Block>,
    /// The new phis with their blocks, and their arguments with the blocks that give them.
    phis: Vec<(usize, Value)>,
    arguments: Vec<(usize, Value)>,
    by_block: Lists<Value>,
    /// By phi: its variable.
    owners: Vec<Variable>,
    /// Counts the blocks that variables are live into, and the arguments.
    steps: usize,
}

impl Variables {
    pub fn reset(&mut self) {
        self.current.clear();
        self.reads.clear();
        self.writes.clear();
        self.phis.clear();
        self.owners.clear();
    }

    pub fn count(&self) -> usize {
        self.current.len()
    }

    pub fn add(&mut self, ty: Type) -> Variable {
        self.current.push(Current { ty, block: None, value: Value::NONE });
        Variable::new(self.current.len() - 1)
    }

    #[inline]
    pub fn read(&mut self, graph: &mut Graph, variable: Variable, block: Block) -> Value {
        let current = &mut self.current[variable];
        if current.block.replace(block) != Some(block) {
            current.value = graph.new_node(Node::new(Kind::Phi(u32::MAX), current.ty, [Value::NONE; 3]));
            self.reads.push((variable.index(), (block, current.value)));
        }
        current.value
    }

    #[inline]
    pub fn write(&mut self, variable: Variable, block: Block, value: Value) {
        (self.current[variable].block, self.current[variable].value) = (Some(block), value);
        self.writes.push((variable.index(), (block, value)));
    }

    /// The graph's analyses must be up to date.
    pub(crate) fn finish(&mut self, graph: &mut Graph, budget: Budget) -> Result<(), TooTangled> {
        if !self.reads.is_empty() {
            self.reads_of.fill(self.current.len(), self.reads.iter().copied());
            self.writes_of.fill(self.current.len(), self.writes.iter().copied());
            self.marks.clear();
            self.arguments.clear();
            self.steps = 0;
            for variable in 0..self.current.len() {
                if !self.resolve_without_phis(graph, variable) {
                    if self.marks.is_empty() {
                        self.frontiers.find(graph, &graph.dominators, budget.live)?;
                        refill(&mut self.marks, graph.blocks.len(), Marks::default());
                    }
                    self.resolve(graph, variable);
                    self.owners.resize(self.phis.len(), Variable::new(variable));
                    TooTangled::check(self.steps, budget.live)?;
                    TooTangled::check(self.phis.len(), budget.merges)?;
                }
            }
            self.attach_phis(graph);
            // Keeps chains short, where one variable is copied to another in block after block.
            for &(_, (_, read)) in &self.reads {
                graph.nodes[read].kind = Kind::Replaced(graph.resolve(read));
            }
        }
        graph.resolve_all();
        Ok(())
    }

    /// Those that [`finish`](Self::finish) has made.
    pub fn new_phis(&self) -> impl Iterator<Item = (Variable, Block, Value)> {
        self.owners.iter().zip(&self.phis).map(|(&variable, &(block, phi))| (variable, Block::new(block), phi))
    }

    /// For debuggers, after [`finish`](Self::finish): the values that some variables have at the starts of blocks. Each
    /// is `NONE` if it would take a phi that the code has no need of. They must be sorted.
    pub(crate) fn peek(&mut self, graph: &Graph, wanted: &[(Variable, Block, usize)], budget: Budget) -> Vec<Value> {
        let mut values = Vec::with_capacity(wanted.len());
        self.writes_of.fill(self.current.len(), self.writes.iter().copied());
        refill(&mut self.marks, graph.blocks.len(), Marks::default());
        self.steps = if self.frontiers.find(graph, &graph.dominators, budget.live).is_ok() { 0 } else { usize::MAX };
        for same in wanted.chunk_by(|a, b| a.0 == b.0) {
            if self.steps > budget.live {
                break;
            }
            let (variable, mark) = (same[0].0, same[0].0.index() as u32 + 1);
            let Self { marks, stack, .. } = self;
            (marks[Block::ENTRY].has_first, marks[Block::ENTRY].first) = (mark, Value::NONE);
            for &(block, value) in &self.writes_of[variable.index()] {
                (marks[block].has_last, marks[block].last) = (mark, value);
                stack.push(block);
            }
            while let Some(block) = self.stack.pop() {
                self.steps += self.frontiers.of(block).len();
                for &join in self.frontiers.of(block) {
                    if std::mem::replace(&mut self.marks[join].has_first, mark) != mark {
                        self.marks[join].first = Value::NONE;
                        self.stack.push(join);
                    }
                }
            }
            let own =
                self.owners.partition_point(|&it| it < variable)..self.owners.partition_point(|&it| it <= variable);
            self.phis[own].iter().for_each(|&(block, phi)| self.marks[block].first = phi);
            values.extend(same.iter().map(|&(_, block, _)| self.at_start(graph, block, mark)));
        }
        values.resize(wanted.len(), Value::NONE);
        values
    }

    /// Most variables are written in one block, which dominates the others that read them.
    fn resolve_without_phis(&self, graph: &mut Graph, variable: usize) -> bool {
        let (reads, writes) = (&self.reads_of[variable], &self.writes_of[variable]);
        let value = match (writes.first(), writes.last()) {
            _ if reads.is_empty() => return true,
            (Some(&(first, _)), Some(&(last, value))) => {
                let is_below = |&(block, _): &(Block, Value)| block != last && graph.dominators.dominates(last, block);
                if first != last || !reads.iter().all(is_below) {
                    return false;
                }
                value
            }
            _ => graph.number(self.current[variable].ty, 0),
        };
        reads.iter().for_each(|&(_, read)| graph.nodes[read].kind = Kind::Replaced(value));
        true
    }

    fn resolve(&mut self, graph: &mut Graph, variable: usize) {
        let (mark, ty, first_phi) = (variable as u32 + 1, self.current[variable].ty, self.phis.len());
        let Self { marks, stack, .. } = self;
        for &(block, value) in &self.writes_of[variable] {
            (marks[block].has_last, marks[block].last) = (mark, value);
        }
        (marks[Block::ENTRY].has_first, marks[Block::ENTRY].first) = (mark, graph.number(ty, 0));

        stack.extend(self.reads_of[variable].iter().map(|&(block, _)| block));
        while let Some(block) = stack.pop() {
            if std::mem::replace(&mut marks[block].live, mark) != mark {
                self.steps += graph.predecessors(block).len();
                stack.extend(graph.predecessors(block).iter().filter(|&&from| marks[from].has_last != mark));
            }
        }

        stack.extend(self.writes_of[variable].iter().map(|&(block, _)| block));
        stack.dedup();
        while let Some(block) = stack.pop() {
            self.steps += self.frontiers.of(block).len() / 8;
            for &join in self.frontiers.of(block) {
                let it = &mut marks[join];
                if it.live == mark && std::mem::replace(&mut it.has_first, mark) != mark {
                    it.first = graph.new_node(Node { block: join, ..Node::new(Kind::Phi(0), ty, [Value::NONE; 3]) });
                    self.phis.push((join.index(), it.first));
                    stack.push(join);
                }
            }
        }

        for index in 0..self.reads_of[variable].len() {
            let (block, read) = self.reads_of[variable][index];
            graph.nodes[read].kind = Kind::Replaced(self.at_start(graph, block, mark));
        }
        for index in first_phi..self.phis.len() {
            for &from in graph.predecessors(Block::new(self.phis[index].0)) {
                let Marks { has_last, last, .. } = self.marks[from];
                let value = if has_last == mark { last } else { self.at_start(graph, from, mark) };
                self.arguments.push((from.index(), value));
            }
        }
    }

    /// Goes up the dominator tree to a phi or a write, and notes the answer along the way.
    fn at_start(&mut self, graph: &Graph, mut block: Block, mark: u32) -> Value {
        let value = loop {
            if self.marks[block].has_first == mark {
                break self.marks[block].first;
            }
            self.stack.push(block);
            block = graph.dominators.parent(block);
            if self.marks[block].has_last == mark {
                break self.marks[block].last;
            }
        };
        for block in self.stack.drain(..) {
            (self.marks[block].has_first, self.marks[block].first) = (mark, value);
        }
        value
    }

    /// Puts the new phis and arguments after those that are there, with one new list for each block and each jump.
    fn attach_phis(&mut self, graph: &mut Graph) {
        if self.phis.is_empty() {
            return;
        }
        self.by_block.fill(graph.blocks.len(), self.phis.iter().copied());
        for &block in &graph.order {
            let (phis, new) = (&mut graph.blocks[block].phis, &self.by_block[block.index()]);
            if !new.is_empty() {
                (phis.len() as u32..).zip(new).for_each(|(index, &phi)| graph.nodes[phi].kind = Kind::Phi(index));
                *phis = extended(&mut graph.lists, *phis, new);
            }
        }
        self.by_block.fill(graph.blocks.len(), self.arguments.iter().copied());
        for &block in &graph.order {
            if let (Terminator::Jump(_, list), new @ [_, ..]) =
                (&mut graph.blocks[block].terminator, &self.by_block[block.index()])
            {
                *list = extended(&mut graph.lists, *list, new);
            }
        }
    }
}
