//! Recognises the counter of a loop: a phi of its header that each round adds a constant to.

use mach::Op;
use mach::flow::Block;

use crate::ssa::{Graph, Kind, Terminator, Value};

/// Through how many dominators of the latch a test is looked for.
const MAX_GUARDS: usize = 6;

#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub first: Value,
    /// The phi plus `step`, which the one back edge brings.
    pub next: Value,
    pub step: i64,
    /// The blocks that jump to the header: from outside, and from within.
    pub entry: Block,
    pub latch: Block,
    pub header: Block,
}

impl Counter {
    /// The walk of `simplify` may ask too: it resolves what it reads.
    #[inline]
    pub fn of(graph: &Graph, phi: Value) -> Option<Self> {
        let (Kind::Phi(index), header) = (graph.nodes[phi].kind, graph.nodes[phi].block) else { return None };
        let &[one, other] = graph.predecessors(header) else { return None };
        let (entry, latch) = match [one, other].map(|it| graph.dominators.dominates(header, it)) {
            [false, true] => (one, other),
            [true, false] => (other, one),
            _ => return None,
        };
        let [first, next] = [entry, latch].map(|it| graph.resolve(graph.jump_arguments(it)[index as usize]));
        let node = &graph.nodes[next];
        let is_sum =
            node.kind == Kind::Pure(Op::Add) && graph.resolve(node.args[0]) == phi && !graph.touches_roots(node);
        let step = graph.constant(graph.resolve(node.args[1])).filter(|_| is_sum)?;
        Some(Self { first, next, step, entry, latch, header })
    }

    /// Some tests that each full round makes, with their outcomes then.
    pub fn guards(self, graph: &Graph) -> impl Iterator<Item = (Value, bool)> {
        let above = move |&block: &Block| Some(graph.dominators.parent(block));
        let path = std::iter::successors(Some(self.latch), above).take_while(move |&it| it != self.header);
        path.take(MAX_GUARDS).filter_map(move |block| match *graph.predecessors(block) {
            [from] if let Terminator::Branch(test, [taken, _]) = graph.blocks[from].terminator => {
                Some((graph.resolve(test), block == taken))
            }
            _ => None,
        })
    }
}
