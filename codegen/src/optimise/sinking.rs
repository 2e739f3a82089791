//! Code sinking: moves what only one side of a branch needs to that side.

use mach::Effects;
use mach::collections::refill;
use mach::flow::Block;

use crate::ssa::{Graph, Kind, Terminator, Value};

/// Who reads a value.
#[derive(Clone, Copy)]
struct Readers {
    /// How many do in its own block.
    local: u32,
    /// The least and the greatest position, in the dominator tree's preorder, of the other blocks that do.
    others: [u32; 2],
}

impl Readers {
    const NONE: Self = Self { local: 0, others: [u32::MAX, 0] };

    #[inline]
    fn add_other(&mut self, position: u32) {
        self.others = [self.others[0].min(position), self.others[1].max(position)];
    }
}

#[derive(Default)]
pub struct Sinking {
    /// By value.
    readers: Vec<Readers>,
}

impl Sinking {
    pub fn run(&mut self, graph: &mut Graph) {
        let has_candidate = |&block: &Block| {
            matches!(graph.blocks[block].terminator, Terminator::Branch(test, _)
                if graph.nodes_of(block).any(|(value, node)| value != test && matches!(node.kind, Kind::Pure(_) | Kind::Load(_))))
        };
        if !graph.order.iter().any(has_candidate) {
            return;
        }
        refill(&mut self.readers, graph.nodes.len(), Readers::NONE);
        for &block in &graph.order {
            let position = graph.dominators.position(block);
            let mut note = |&value: &Value| match graph.nodes[value].block == block {
                true => self.readers[value].local += 1,
                false => self.readers[value].add_other(position),
            };
            graph.nodes_of(block).for_each(|(_, node)| graph.operands(node).iter().for_each(&mut note));
            graph.terminator_operands(block).iter().chain(graph.jump_arguments(block)).for_each(note);
        }
        for position in 0..graph.order.len() {
            let block = graph.order[position];
            if let Terminator::Branch(_, sides) = graph.blocks[block].terminator {
                self.sink(graph, block, sides);
            }
        }
    }

    fn sink(&mut self, graph: &mut Graph, block: Block, sides: [Block; 2]) {
        let (mut next, mut passed) = (graph.last(block), Effects::NONE);
        // Two operands would cost more to keep across a call than their one result.
        while next != Value::NONE && !passed.intersects(Effects::CALLS | Effects::MOVES_ROOTS) {
            let (value, node) = (next, graph.nodes[next]);
            let (effects, readers) = (node.kind.effects(), self.readers[value]);
            next = graph.previous(value);
            let can_move = readers.local == 0
                && matches!(node.kind, Kind::Pure(_) | Kind::Load(_))
                && !effects.intersects(Effects::ORDERED)
                && !passed.changes(effects)
                && !graph.touches_roots(&node);
            passed |= effects;
            let Some(side) = sides.into_iter().find(|&side| can_move && has_all(graph, side, readers)) else {
                continue;
            };
            graph.move_before(value, side, graph.first(side));
            for &operand in graph.operands(&node) {
                let readers = &mut self.readers[operand];
                readers.local -= u32::from(graph.nodes[operand].block == block && readers.local > 0);
                readers.add_other(graph.dominators.position(side));
            }
        }
    }
}

/// Whether all the readers lie behind one side, which has more to do than to jump.
fn has_all(graph: &Graph, side: Block, readers: Readers) -> bool {
    let (dominators, [least, greatest]) = (&graph.dominators, readers.others);
    let is_edge = graph.first(side) == Value::NONE && matches!(graph.blocks[side].terminator, Terminator::Jump(..));
    let is_behind = |position: u32| dominators.dominates(side, dominators.preorder[position as usize]);
    least <= greatest && !(is_edge && least == dominators.position(side)) && is_behind(least) && is_behind(greatest)
}
