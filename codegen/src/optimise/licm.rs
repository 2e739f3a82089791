//! Loop-invariant code motion (LICM): hoists what an inner loop computes alike in every round to its preheader.

use mach::flow::Block;
use mach::{Effects, Syntax};

use crate::ssa::{Graph, Kind, Loop, Node, Value};

/// For one loop. Each value takes a register for the whole of it.
const MAX_HOISTED: usize = 8;

/// The blocks must be in the order that `block_order.rs` gives them.
pub fn run(graph: &mut Graph) {
    for id in graph.loops.ids() {
        let it = graph.loops.all[id];
        if !it.has_inner
            && let Some(preheader) = preheader(graph, it)
            && let Some(effects) = loop_effects(graph, it)
        {
            hoist(graph, it, preheader, effects);
        }
    }
}

/// The block outside a loop that jumps to its header, if there is only one.
fn preheader(graph: &Graph, it: Loop) -> Option<Block> {
    let is_outside = |block: &&Block| !(it.start..it.end).contains(&graph.blocks[**block].position);
    let mut outside = graph.predecessors(it.header).iter().filter(is_outside);
    outside.next().copied().filter(|&only| outside.next().is_none() && graph.blocks[only].position < it.start)
}

/// It is `None` for a loop with a hot call, across which a value costs more to keep than to compute.
fn loop_effects(graph: &Graph, it: Loop) -> Option<Effects> {
    let (mut effects, mut is_self_tail_call) = (Effects::NONE, false);
    for &block in &graph.order[it.start as usize..it.end as usize] {
        let info = &graph.blocks[block];
        is_self_tail_call |= info.is_self_tail_call;
        for (_, node) in graph.nodes_of(block) {
            if matches!(node.kind, Kind::Call(..) | Kind::LoweredCall(..)) && !info.cold {
                return None;
            }
            effects |= node.kind.effects();
        }
    }
    Some(if is_self_tail_call { effects.with_self_tail_call() } else { effects })
}

fn hoist(graph: &mut Graph, it: Loop, preheader: Block, loop_effects: Effects) {
    let (last, mut hoisted) = (graph.order[it.end as usize - 1], 0);
    // Whether the loop always gets this far, and has done nothing yet that can be seen. Only then may a node that can
    // fault run before the loop.
    let mut is_at_start = true;
    for position in it.start..it.end {
        let block = graph.order[position as usize];
        // A block that only some rounds run is left alone.
        let mut next = if graph.dominators.dominates(block, last) { graph.first(block) } else { Value::NONE };
        while next != Value::NONE && hoisted < MAX_HOISTED {
            let (value, node) = (next, &graph.nodes[next]);
            next = graph.next(value);
            let effects = graph.effects(node);
            is_at_start &= !effects.intersects(Effects::ORDERED);
            if is_worth_hoisting(node)
                && !effects.intersects(Effects::ORDERED | Effects::PINNED)
                && (is_at_start || !effects.intersects(Effects::FAULTS))
                && !loop_effects.changes(effects)
                && node.args.iter().all(|&arg| graph.blocks[graph.nodes[arg].block].position < it.start)
            {
                graph.move_before(value, preheader, Value::NONE);
                hoisted += 1;
            }
        }
        is_at_start &= graph.successors(block).len() == 1;
    }
}

fn is_worth_hoisting(node: &Node) -> bool {
    match node.kind {
        // Selection computes a test where it is used, in the flags.
        Kind::Pure(op) => op.syntax() != Syntax::Test,
        Kind::Load(_) => true,
        // The rest that can move are seldom in a loop.
        _ => false,
    }
}
