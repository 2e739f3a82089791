//! Adds blocks and edges. A pass that does so comes before `block_order`, and ends with `recompute_analyses`.
//!
//! Edges are changed by writing a block's terminator. Keep them from being critical: the targets of a branch have no
//! other predecessor, so a join is reached by way of a new, empty block.

use mach::Type;
use mach::collections::Span;
use mach::flow::Block;

use super::debug::Anchor;
use super::graph::BlockInfo;
use super::{Graph, Kind, Node, Terminator, Value};

impl Graph {
    /// An empty block that continues another: it is in the same `try`, and at the same place for debuggers.
    pub fn new_block(&mut self, like: Block, terminator: Terminator) -> Block {
        let (phis, first, last) = Default::default();
        self.blocks.push(BlockInfo { phis, first, last, terminator, is_self_tail_call: false, ..self.blocks[like] });
        Block::new(self.blocks.len() - 1)
    }

    /// Moves what follows a node, and the terminator, to a new block. The old block is left with a jump to that.
    pub fn split_block_after(&mut self, at: Value) -> Block {
        let old = self.nodes[at].block;
        let new = self.new_block(old, self.blocks[old].terminator);
        self.blocks[new].is_self_tail_call = std::mem::take(&mut self.blocks[old].is_self_tail_call);
        let (node, info) = (&self.nodes[at], &mut self.blocks[old]);
        (info.terminator, info.origin) = (Terminator::Jump(new, Span::default()), node.origin);
        self.move_nodes(self.next(at), new);
        self.debug.pass_on(Anchor::After(at), Anchor::Start(new));
        new
    }

    /// Moves a node, and those after it in its block, to the end of another block. Their marks go with them.
    pub fn move_nodes(&mut self, mut value: Value, to: Block) {
        while value != Value::NONE {
            let next = self.next(value);
            self.unlink(value);
            self.insert(value, to, Value::NONE);
            value = next;
        }
    }

    /// Makes the jump that ends a block go to another with the same phis.
    pub fn redirect(&mut self, from: Block, to: Block) {
        let Terminator::Jump(target, _) = &mut self.blocks[from].terminator else { unreachable!("it ends in a jump") };
        *target = to;
    }

    /// Puts an empty block on the edge from a branch or a switch to one of its targets, which may then become a join.
    pub fn split_edge(&mut self, from: Block, to: Block) {
        let edge = self.new_block(from, Terminator::Jump(to, Span::default()));
        self.blocks[edge].cold |= self.blocks[to].cold;
        let redirect = |target: &mut Block| *target = if *target == to { edge } else { *target };
        match &mut self.blocks[from].terminator {
            Terminator::Branch(_, targets) => targets.iter_mut().for_each(redirect),
            &mut Terminator::Switch(_, index) => {
                let switch = &mut self.switches[index as usize];
                switch.targets.iter_mut().chain(switch.cases.iter_mut().map(|it| &mut it.1)).for_each(redirect);
            }
            other => unreachable!("{other:?} has no edge to split"),
        }
    }

    /// Adds a phi to a block, given every block that jumps to it, each with its argument.
    pub fn add_phi(&mut self, block: Block, ty: Type, arguments: &[(Block, Value)]) -> Value {
        let phis = self.blocks[block].phis;
        let phi = self.new_node(Node { block, ..Node::new(Kind::Phi(phis.len() as u32), ty, [Value::NONE; 3]) });
        self.blocks[block].phis = extended(&mut self.lists, phis, &[phi]);
        for &(from, argument) in arguments {
            let Terminator::Jump(_, list) = &mut self.blocks[from].terminator else {
                unreachable!("only a jump has arguments")
            };
            *list = extended(&mut self.lists, *list, &[argument]);
        }
        phi
    }

    /// Works out the order, the predecessors, the dominators and the loops afresh, after any change to the edges.
    pub fn recompute_analyses(&mut self) {
        self.find_reachable_blocks();
        self.find_predecessors();
        let mut dominators = std::mem::take(&mut self.dominators);
        dominators.build(self);
        self.order.clone_from(&dominators.order);
        self.dominators = dominators;
        self.find_loops();
    }

    /// Leaves them in `order`, in no particular one.
    fn find_reachable_blocks(&mut self) {
        let (mut order, mut is_reached) = (std::mem::take(&mut self.order), vec![false; self.blocks.len()]);
        order.clear();
        order.push(Block::ENTRY);
        let mut done = 0;
        while let Some(&block) = order.get(done) {
            order.extend(self.successors(block).iter().filter(|&&to| !std::mem::replace(&mut is_reached[to], true)));
            done += 1;
        }
        self.order = order;
    }
}

/// A copy of a list, with some more values.
pub(super) fn extended(lists: &mut Vec<Value>, old: Span, more: &[Value]) -> Span {
    let start = lists.len();
    lists.extend_from_within(old.range());
    lists.extend_from_slice(more);
    Span::new(start, lists.len())
}
