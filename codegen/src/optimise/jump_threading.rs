//! Jump threading: where the way into a join decides the test that ends it, that edge goes straight to the outcome,
//! through a copy of the join.
//!
//! A front end makes such joins of `&&` and `||` as values, and inlining makes them of flags and options that are
//! returned.

use mach::eval::eval;
use mach::flow::Block;
use mach::{Op, Syntax};

use super::constant_folding;
use super::value_ranges::ValueRanges;
use crate::input::Input;
use crate::ssa::{Duplicator, Graph, Kind, Terminator, Value};

/// The most instructions in a join that is copied, with its test.
const MAX_THREADED: usize = 7;
/// Each edge into a switch looks through its cases.
const MAX_CASES: usize = 512;
/// Through how many definitions a test is followed.
const DEPTH: u32 = 3;

/// An edge into `join` that is to go through a copy of it. `taken` is where that goes on, if it is known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Thread {
    join: Block,
    taken: Option<Block>,
    from: Block,
}

#[derive(Default)]
pub struct JumpThreading {
    ranges: ValueRanges,
    threads: Vec<Thread>,
}

impl JumpThreading {
    /// It comes straight after `simplify`, whose epochs it reads. It leaves the copies for the duplicator to finish.
    pub(crate) fn run(&mut self, input: Input, graph: &mut Graph, duplicator: &mut Duplicator) {
        self.threads.clear();
        self.find_threads(input, graph);
        self.threads.sort_unstable();
        for same in self.threads.chunk_by(|a, b| (a.join, a.taken) == (b.join, b.taken) && a.taken.is_some()) {
            let copy = duplicator.copy(graph, same[0].join, same[0].taken);
            same.iter().for_each(|thread| graph.redirect(thread.from, copy));
        }
    }

    fn find_threads(&mut self, input: Input, graph: &Graph) {
        self.ranges.reset();
        for &block in graph.dominators.preorder.iter().filter(|&&block| graph.is_reachable(block)) {
            self.ranges.enter(graph, block);
            if let &[from] = graph.predecessors(block)
                && let Terminator::Branch(test, [taken, _]) = graph.blocks[from].terminator
            {
                self.ranges.assume_test(graph, test, block == taken);
            }
            let Terminator::Jump(join, _) = graph.blocks[block].terminator else { continue };
            let test = match graph.blocks[join].terminator {
                Terminator::Branch(test, _) => test,
                Terminator::Switch(test, index) if graph.switches[index as usize].cases.len() <= MAX_CASES => test,
                _ => continue,
            };
            let most = if input.wants_small_code() || graph.blocks[block].cold { 1 } else { MAX_THREADED };
            // A way into the middle of a loop would make it no loop.
            let is_header = graph.loops.is_header(join);
            let Some(cost) =
                graph.copying_cost(join, most).filter(|_| !is_header && graph.predecessors(join).len() > 1)
            else {
                continue;
            };
            let edge = Edge { graph, ranges: &self.ranges, from: block, join };
            let taken = edge.number(test, DEPTH).and_then(|number| constant_folding::taken(graph, join, number));
            if taken.is_some() || cost == 1 && edge.brings_test(test) {
                self.threads.push(Thread { join, taken, from: block });
            }
        }
    }
}

/// What is known of a join's values, on one edge into it.
struct Edge<'a> {
    graph: &'a Graph,
    ranges: &'a ValueRanges,
    from: Block,
    join: Block,
}

impl Edge<'_> {
    /// The value that this one is at the end of the edge's source, unless the join computes it.
    fn before_join(&self, value: Value) -> Option<Value> {
        match self.graph.nodes[value] {
            node if node.is_constant() || node.block != self.join => Some(value),
            node if let Kind::Phi(index) = node.kind => Some(self.graph.jump_arguments(self.from)[index as usize]),
            _ => None,
        }
    }

    fn number(&self, value: Value, depth: u32) -> Option<i64> {
        let (graph, epoch) = (self.graph, self.graph.blocks[self.from].epoch);
        let known = self.ranges.known(graph, epoch);
        if let Some(earlier) = self.before_join(value) {
            let decided = || graph.definition(earlier, epoch).and_then(|(op, [x, y, _])| known.decide(op, x, y));
            return known.number(earlier).or_else(|| decided().map(i64::from));
        }
        let node = &graph.nodes[value];
        let (Kind::Pure(op), operands, 1..) = (node.kind, graph.operands(node), depth) else { return None };
        if let (Syntax::Test, &[x, y]) = (op.syntax(), operands)
            && let (Some(x), Some(y)) = (self.before_join(x), self.before_join(y))
            && let Some(holds) = known.decide(op, x, y)
        {
            return Some(holds.into());
        }
        let mut bits = [0; 3];
        for (bits, &operand) in bits.iter_mut().zip(operands) {
            *bits = self.number(operand, depth - 1)?;
        }
        eval(op, graph.nodes[*operands.last()?].ty.plain(), node.ty.plain(), bits)
    }

    /// Whether the join tests the outcome of a test that the edge's source has made, which could branch on that itself.
    fn brings_test(&self, test: Value) -> bool {
        let (graph, node) = (self.graph, &self.graph.nodes[test]);
        let is_test = |value: Value| {
            let node = &graph.nodes[value];
            matches!(node.kind, Kind::Pure(op) if op.syntax() == Syntax::Test) && node.block == self.from
        };
        matches!(graph.blocks[self.join].terminator, Terminator::Branch(..))
            && matches!(node.kind, Kind::Pure(Op::Eq | Op::Ne))
            && node.block == self.join
            && graph.constant(node.args[1]) == Some(0)
            && self.before_join(node.args[0]).is_some_and(is_test)
    }
}
