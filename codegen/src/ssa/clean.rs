//! Removes phis that choose between one value and themselves, or as another does, and counts the uses of live values.

use mach::collections::refill;
use mach::dominators::Dominators;
use mach::flow::Block;

use super::hoist::Hoister;
use super::replace::Replacements;
use super::{Graph, Kind, Terminator, Value};

/// How many phis before it each is compared with.
const MAX_TWINS: usize = 8;

#[derive(Default)]
pub(super) struct Cleaner {
    replacements: Replacements,
    hoister: Hoister,
    stack: Vec<Value>,
}

impl Graph {
    /// The arguments of phi number `index` of a block.
    fn phi_arguments(&self, block: Block, index: usize) -> impl Iterator<Item = Value> {
        self.predecessors[block.index()].iter().map(move |&from| match self.blocks[from].terminator {
            Terminator::Jump(_, arguments) => self.list(arguments)[index],
            _ => unreachable!("there are no critical edges"),
        })
    }
}

impl Cleaner {
    pub fn clean(&mut self, graph: &mut Graph, dominators: &Dominators, moves_code: bool) {
        let has_loops = graph.loops.len() > 1;
        if has_loops {
            self.remove_trivial_phis(graph, dominators);
            self.replacements.apply(graph);
        }
        self.count_uses(graph);
        if has_loops && moves_code {
            self.hoister.hoist(graph, dominators, &mut self.replacements);
        }
        if self.replacements.apply(graph) {
            self.count_uses(graph);
        }
    }

    fn remove_trivial_phis(&mut self, graph: &mut Graph, dominators: &Dominators) {
        for &block in &graph.order {
            let phis = graph.blocks[block].phis;
            for (index, at) in phis.range().enumerate() {
                let phi = graph.lists[at];
                if phi == Value::NONE {
                    continue;
                }
                let mut others =
                    graph.phi_arguments(block, index).map(|it| self.replacements.resolve(it)).filter(|&it| it != phi);
                let only = others.next().filter(|&first| others.all(|other| other == first));
                drop(others);
                let is_twin = |&other: &usize| {
                    let arguments = |index| graph.phi_arguments(block, index).map(|it| self.replacements.resolve(it));
                    let twin = graph.list(phis)[other];
                    twin != Value::NONE
                        && graph.nodes[twin].ty == graph.nodes[phi].ty
                        && arguments(other).eq(arguments(index))
                };
                let Some(only) = only else {
                    if let Some(other) = (index.saturating_sub(MAX_TWINS)..index).find(is_twin) {
                        self.replacements.replace(phi, graph.list(phis)[other]);
                        graph.lists[at] = Value::NONE;
                    }
                    continue;
                };
                let node = &graph.nodes[only];
                if node.is_constant() || node.block != block && dominators.dominates(node.block, block) {
                    self.replacements.replace(phi, only);
                    graph.lists[at] = Value::NONE;
                }
            }
        }
    }

    fn count_uses(&mut self, graph: &mut Graph) {
        let mut uses = std::mem::take(&mut graph.uses);
        refill(&mut uses, graph.nodes.len(), 0);
        // The nodes with effects are read from the start, so no use puts them on the stack again.
        let mut read = |stack: &mut Vec<Value>, value: Value| {
            uses[value] += 1;
            if uses[value] == 1 && value != Value::NONE && !graph.has_effect(value) {
                stack.push(value);
            }
        };
        let stack = &mut self.stack;
        for &block in &graph.order {
            let info = &graph.blocks[block];
            stack.extend(info.nodes.range().map(Value::new).filter(|&value| graph.has_effect(value)));
            match info.terminator {
                Terminator::Branch(value) | Terminator::Switch(value) | Terminator::Raise(_, value) => {
                    read(stack, value)
                }
                Terminator::Return(list) | Terminator::TailCall(list) => {
                    graph.list(list).iter().for_each(|&it| read(stack, it))
                }
                _ => {}
            }
            while let Some(value) = stack.pop() {
                let node = &graph.nodes[value];
                match node.kind {
                    Kind::Phi => graph.phi_arguments(node.block, node.number as usize).for_each(|it| read(stack, it)),
                    Kind::Call(_) => graph.list(node.list()).iter().for_each(|&it| read(stack, it)),
                    Kind::CellLoad(cell) => read(stack, graph.cells[cell].last_store),
                    Kind::CellStore(_) => {
                        [node.args[0], Value::new(node.number as usize)].into_iter().for_each(|it| read(stack, it))
                    }
                    _ => node.args.iter().take_while(|&&it| it != Value::NONE).for_each(|&it| read(stack, it)),
                }
            }
        }
        uses[Value::NONE] = 0;
        graph.uses = uses;
    }
}
