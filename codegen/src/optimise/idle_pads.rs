//! Removes the landing pads that only let the exception go on, as those of destructors that have nothing to do.

use mach::collections::Span;
use mach::flow::Block;
use mach::{Clause, Op};

use crate::ssa::{Graph, Kind, Terminator, Value};

/// How many blocks a pad is followed through.
const MAX_BLOCKS: usize = 8;

pub(crate) fn run(graph: &mut Graph) {
    let mut has_changed = false;
    for position in 0..graph.order.len() {
        let block = graph.order[position];
        if let Terminator::Invoke(clauses, [next, pad]) = graph.blocks[block].terminator
            && graph.clauses[clauses as usize].iter().all(|it| *it == Clause::Cleanup)
            && only_resumes(graph, pad)
        {
            graph.blocks[block].terminator = Terminator::Jump(next, Span::default());
            has_changed = true;
        }
    }
    if has_changed {
        graph.recompute_analyses();
    }
}

fn only_resumes(graph: &Graph, mut block: Block) -> bool {
    let mut exception = Value::NONE;
    for _ in 0..MAX_BLOCKS {
        for (value, node) in graph.nodes_of(block) {
            match node.kind {
                Kind::Landing(0) => exception = value,
                Kind::Landing(_) | Kind::Impure(Op::LifetimeEnd) => {}
                Kind::Impure(Op::Resume) => return node.args[0] == exception,
                _ => return false,
            }
        }
        let Terminator::Jump(next, arguments) = graph.blocks[block].terminator else { return false };
        let passed = graph.list(arguments).iter().zip(graph.phis(next));
        let phi =
            passed.filter(|&(&argument, &phi)| argument == exception && phi != Value::NONE).map(|it| *it.1).next();
        (block, exception) = (next, phi.unwrap_or(exception));
    }
    false
}
