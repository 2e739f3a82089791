//! Load sinking, or folding: decides which loads the instruction that reads them may perform itself, as an operand.

use mach::{Chunk, Effects};

use super::{Rules, Selector};
use crate::ssa::{Access, Kind, Value};
use crate::switches::Optimisation;

/// How many nodes a load may sink past, and how many levels of a pattern it may lie below.
const MAX_SUNK_NODES: usize = 24;
const MAX_SUNK_DEPTH: u32 = 3;

/// The instruction that is being selected.
#[derive(Clone, Copy, Default)]
pub(super) struct Reader {
    pub operands: [Value; 3],
    /// The node just before it in its block, or `NONE`.
    pub previous: Value,
}

impl<T: Rules> Selector<'_, T> {
    /// Whether only the instruction at hand reads `load`, through values that nothing else needs.
    fn leads_to(&self, value: Value, load: Value, depth: u32) -> bool {
        let node = &self.graph.nodes[value];
        value == load
            || depth > 0
                && self.graph.uses[value] == 1
                && matches!(node.kind, Kind::Pure(_))
                && node.args.iter().any(|&arg| self.leads_to(arg, load, depth - 1))
    }

    /// The chunk and address of a plain load that the instruction at hand may perform itself, once.
    #[inline]
    pub fn sinkable(&self, load: Value) -> Option<(Chunk, Value, i64)> {
        let Kind::Load(access) = self.graph.nodes[load].kind else { return None };
        self.input.runs(Optimisation::LoadSinking).then(|| self.sink(load, access))?
    }

    #[inline(never)]
    fn sink(&self, load: Value, access: Access) -> Option<(Chunk, Value, i64)> {
        let (graph, node) = (self.graph, &self.graph.nodes[load]);
        let Reader { operands, previous } = self.out.buffers.reader;
        let earlier = std::iter::successors(Some(previous), |&it| Some(graph.previous(it)));
        let mut passable = (earlier.take(MAX_SUNK_NODES))
            .take_while(|&it| it != Value::NONE && !graph.nodes[it].kind.effects().intersects(Effects::WRITES));
        let can_sink = graph.uses[load] == 1
            && !access.op.effects().intersects(Effects::ORDERED)
            && operands.iter().any(|&operand| self.leads_to(operand, load, MAX_SUNK_DEPTH))
            && passable.any(|it| it == load);
        can_sink.then_some((access.chunk, node.args[0], access.offset.into()))
    }
}
