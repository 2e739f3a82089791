//! Copies blocks within a graph, and then repairs SSA form: a value of a copied block now has several definitions, so
//! the code beyond may need phis to choose between them.

use mach::collections::{Span, refill};
use mach::flow::Block;
use mach::limits::TooTangled;
use mach::{Effects, Op};

use super::debug::Shown;
use super::{Graph, Kind, Node, Terminator, Value, Variable, Variables};
use crate::input::Input;

#[derive(Default)]
pub struct Duplicator {
    variables: Variables,
    /// By value of a block that has been copied: its variable, and its latest copy. It is empty until there is one.
    copies: Vec<Option<(Variable, Value)>>,
    /// By block: whether the edge into it has been split, so that copies can lead there too.
    is_join: Vec<bool>,
}

impl Graph {
    /// How many instructions a copy of a block's nodes would take, if they can be copied and that is at most `most`.
    pub fn copying_cost(&self, block: Block, most: usize) -> Option<usize> {
        self.nodes_of(block).try_fold(0, |sum, (_, node)| {
            let cost = match node.kind {
                Kind::Impure(Op::LifetimeStart | Op::LifetimeEnd) | Kind::Pure(Op::Move | Op::Trunc | Op::Zext) => 0,
                Kind::Pure(_) | Kind::Load(_) | Kind::Store(_) | Kind::Check => 1,
                _ => return None,
            };
            debug_assert!(!node.kind.effects().intersects(Effects::PINNED | Effects::MOVES_ROOTS));
            Some(sum + cost).filter(|&sum| sum <= most)
        })
    }
}

impl Duplicator {
    /// Makes a block with the phis and nodes of another, which ends in a branch, a switch or a return. It goes on to
    /// `taken`, one of the successors of that, or else ends in the same way. Nothing leads to it yet.
    ///
    /// A successor of a copied block must not be copied itself, until [`Self::finish`] has run.
    pub(crate) fn copy(&mut self, graph: &mut Graph, block: Block, taken: Option<Block>) -> Block {
        let copy = self.copy_contents(graph, block);
        graph.blocks[copy].terminator = match (taken, graph.blocks[block].terminator) {
            (Some(target), _) => Terminator::Jump(self.join(graph, block, target), Span::default()),
            (None, Terminator::Branch(test, targets)) => {
                let edges = targets.map(|target| self.edge(graph, [block, copy], target));
                Terminator::Branch(self.within_copy(graph, block, test), edges)
            }
            (None, Terminator::Return(list)) => Terminator::Return(self.list_within_copy(graph, block, list)),
            (None, other) => unreachable!("{other:?} is not copied"),
        };
        copy
    }

    /// Puts a copy of one round of a loop between it and `entry`, the block that jumps to it. Returns the block that
    /// does so then. The header comes first among `blocks`, which end in jumps and branches, and have one back edge.
    pub(crate) fn peel(&mut self, graph: &mut Graph, blocks: &[Block], mut entry: Block) -> Block {
        let copies: Vec<Block> = blocks.iter().map(|&block| self.copy_contents(graph, block)).collect();
        let copy_of = |target: Block| Some(copies[blocks.iter().position(|&it| it == target)?]);
        graph.redirect(entry, copies[0]);
        for (&block, &copy) in blocks.iter().zip(&copies) {
            graph.blocks[copy].terminator = match graph.blocks[block].terminator {
                Terminator::Jump(target, list) => {
                    entry = if target == blocks[0] { copy } else { entry };
                    let target = copy_of(target).filter(|_| target != blocks[0]).unwrap_or(target);
                    Terminator::Jump(target, self.list_within_copy(graph, block, list))
                }
                Terminator::Branch(test, targets) => {
                    let targets = targets.map(|it| copy_of(it).unwrap_or_else(|| self.edge(graph, [block, copy], it)));
                    Terminator::Branch(self.within_copy(graph, block, test), targets)
                }
                other => unreachable!("{other:?} is not copied"),
            };
        }
        entry
    }

    pub fn has_copies(&self) -> bool {
        !self.copies.is_empty()
    }

    /// A new block with copies of the phis and the nodes of another. What it reads from other blocks is left to repair.
    fn copy_contents(&mut self, graph: &mut Graph, block: Block) -> Block {
        if self.copies.is_empty() {
            self.variables.reset();
            refill(&mut self.copies, graph.nodes.len(), None);
            refill(&mut self.is_join, graph.blocks.len(), false);
        }
        let (copy, start) = (graph.new_block(block, Terminator::Trap), graph.lists.len());
        for at in graph.blocks[block].phis.range() {
            let phi = self.copy_node(graph, graph.lists[at], copy);
            graph.lists.push(phi);
        }
        graph.blocks[copy].phis = Span::new(start, graph.lists.len());
        let mut value = graph.first(block);
        while value != Value::NONE {
            let node = self.copy_node(graph, value, copy);
            graph.insert(node, copy, Value::NONE);
            value = graph.next(value);
        }
        if graph.debug.is_kept() {
            graph.copy_marks_of_block(block, copy, |graph, value| self.within_copy(graph, block, value));
        }
        copy
    }

    /// A block that a copy's branch can go to, to get to a successor of its original.
    fn edge(&mut self, graph: &mut Graph, [block, copy]: [Block; 2], target: Block) -> Block {
        let join = self.join(graph, block, target);
        let edge = graph.new_block(copy, Terminator::Jump(join, Span::default()));
        graph.blocks[edge].cold |= graph.blocks[join].cold;
        edge
    }

    /// The block that both a block and its copies can jump to, for one of its successors.
    fn join(&mut self, graph: &mut Graph, from: Block, target: Block) -> Block {
        match self.is_join.get_mut(target.index()) {
            Some(is_join) => {
                if !std::mem::replace(is_join, true) {
                    graph.split_edge(from, target);
                }
                target
            }
            // It is the block that has split the edge.
            None => graph.successors(target)[0],
        }
    }

    fn within_copy(&self, graph: &Graph, block: Block, value: Value) -> Value {
        self.copies[value].filter(|_| graph.nodes[value].block == block).map_or(value, |(_, copy)| copy)
    }

    fn list_within_copy(&self, graph: &mut Graph, block: Block, list: Span) -> Span {
        let values: Vec<Value> = graph.list(list).iter().map(|&it| self.within_copy(graph, block, it)).collect();
        Span::append(&mut graph.lists, values)
    }

    fn copy_node(&mut self, graph: &mut Graph, value: Value, block: Block) -> Value {
        let node = graph.nodes[value];
        let args = node.args.map(|arg| self.within_copy(graph, node.block, arg));
        let copy = graph.new_node(Node { args, block, ..node });
        let variable = self.copies[value].map(|it| it.0).unwrap_or_else(|| {
            let variable = self.variables.add(node.ty);
            self.variables.write(variable, node.block, value);
            variable
        });
        self.variables.write(variable, block, copy);
        self.copies[value] = Some((variable, copy));
        copy
    }

    /// Returns whether anything was copied.
    pub(crate) fn finish(&mut self, input: Input, graph: &mut Graph) -> Result<bool, TooTangled> {
        if self.copies.is_empty() {
            return Ok(false);
        }
        graph.recompute_analyses();
        for position in 0..graph.order.len() {
            let block = graph.order[position];
            graph.rewrite_operands(block, |graph, value| match self.copies.get(value.index()) {
                Some(&Some((variable, _))) if graph.nodes[value].block != block => {
                    self.variables.read(graph, variable, block)
                }
                _ => value,
            });
        }
        let mut shown = Vec::new();
        if graph.debug.is_kept() {
            graph.marks_of_foreign_values(|mark, block, value| {
                shown.extend(self.copies.get(value.index()).copied().flatten().map(|it| (it.0, block, mark)))
            });
        }
        self.copies.clear();
        self.variables.finish(graph, input.budget)?;
        if !shown.is_empty() {
            shown.sort_unstable();
            for (&(.., mark), value) in shown.iter().zip(self.variables.peek(graph, &shown, input.budget)) {
                graph.debug.shown_mut(mark).source = Shown::value(value).source;
            }
        }
        Ok(true)
    }
}
