//! Dead code elimination (DCE), by mark and sweep. Marking counts the uses of each value, which selection needs.
//!
//! A node is live if it has to run, or if a terminator or a live node reads it. So a cycle of phis that feed only one
//! another is dead. One backward walk meets most readers before what they read. Only what a back edge or a cell revives
//! needs a worklist.

use mach::Effects;
use mach::collections::{Lists, refill};
use mach::flow::Block;

use crate::input::Input;
use crate::ssa::{CellInfo, Graph, Kind, Node, Terminator, Value};
use crate::switches::Optimisation;

#[derive(Default)]
pub struct DeadCode {
    uses: Vec<u32>,
    /// By value: whether the walk has found it unread. Those in `unread` are nodes.
    is_passed: Vec<bool>,
    unread: Vec<Value>,
    /// Values that have come alive since the walk passed them, and whose operands are not yet marked.
    worklist: Vec<Value>,
    /// The stores for handlers, by cell.
    stores_of: Lists<Value>,
}

impl DeadCode {
    pub(crate) fn run(&mut self, input: Input, graph: &mut Graph) {
        refill(&mut self.uses, graph.nodes.len(), 0);
        refill(&mut self.is_passed, graph.nodes.len(), false);
        if graph.regions.len() > 1 {
            let nodes = graph.order.iter().flat_map(|&block| graph.nodes_of(block));
            let store = |(value, node): (Value, &Node)| match node.kind {
                Kind::CellStore(cell) => Some((cell.index(), value)),
                _ => None,
            };
            self.stores_of.fill(graph.cells.len(), nodes.filter_map(store));
        }
        let (mut cells, keeps_all) = (std::mem::take(&mut graph.cells), !input.runs(Optimisation::DeadCode));
        graph.order.iter().rev().for_each(|&block| self.walk(graph, &mut cells, block, keeps_all));
        graph.cells = cells;
        std::mem::swap(&mut graph.uses, &mut self.uses);
        for value in self.unread.drain(..).rev() {
            if graph.uses[value] == 0 {
                graph.remove(value);
            }
        }
        for position in 0..graph.order.len() {
            let block = graph.order[position];
            if graph.phis(block).iter().any(|&phi| graph.uses[phi] == 0) {
                sweep_phis(graph, block);
            }
        }
        graph.salvage_marks();
    }

    /// The same, for a graph that other passes will change. It keeps no counts, and returns them instead.
    pub(crate) fn sweep(&mut self, input: Input, graph: &mut Graph) -> &mut [u32] {
        self.run(input, graph);
        std::mem::swap(&mut graph.uses, &mut self.uses);
        graph.cells.iter_mut().for_each(|cell| cell.is_used = false);
        &mut self.uses
    }

    #[inline]
    fn walk(&mut self, graph: &Graph, cells: &mut [CellInfo], block: Block, keeps_all: bool) {
        graph.terminator_operands(block).iter().for_each(|&value| self.uses[value] += 1);
        let mut value = graph.last(block);
        while value != Value::NONE {
            let (node, uses) = (&graph.nodes[value], &mut self.uses[..]);
            let is_required = node.kind.effects().intersects(Effects::ORDERED)
                || keeps_all && !matches!(node.kind, Kind::CellStore(_));
            uses[value.index()] += u32::from(is_required);
            match node.kind {
                _ if uses[value.index()] == 0 => {
                    self.is_passed[value] = true;
                    self.unread.push(value);
                }
                Kind::Pure(_) | Kind::Load(_) | Kind::Store(_) => node.args.iter().for_each(|it| uses[it.index()] += 1),
                _ => self.revive_operands(graph, cells, value),
            }
            value = graph.previous(value);
        }
        // Absent operands have counted, and a removed phi must not.
        self.uses[Value::NONE] = 0;
        for &phi in graph.phis(block) {
            self.is_passed[phi] = true;
            self.worklist.extend((self.uses[phi] > 0).then_some(phi));
        }
        while let Some(value) = self.worklist.pop() {
            self.revive_operands(graph, cells, value);
        }
    }

    fn revive_operands(&mut self, graph: &Graph, cells: &mut [CellInfo], value: Value) {
        let node = &graph.nodes[value];
        let mut mark = |value: Value| {
            self.uses[value] += 1;
            if self.uses[value] == 1 && self.is_passed[value] {
                self.worklist.push(value);
            }
        };
        match node.kind {
            Kind::Phi(index) => graph.phi_arguments(node.block, index as usize).for_each(mark),
            // A handler loads its cell once, and that load may see any of the stores.
            Kind::CellLoad(cell) if graph.regions.len() > 1 => {
                self.stores_of[cell.index()].iter().copied().for_each(mark)
            }
            Kind::CellStore(cell) | Kind::CellStoreAlways(cell) => {
                mark(node.args[0]);
                cells[cell.index()].is_used = true;
            }
            _ => graph.operands(node).iter().copied().for_each(mark),
        }
    }
}

/// Closes the gaps that dead and removed phis leave, among the phis and among the arguments of each jump.
fn sweep_phis(graph: &mut Graph, block: Block) {
    let phis = graph.blocks[block].phis;
    // Packs the values of a list that belong to live phis at its start, and returns where they end.
    let pack = |graph: &mut Graph, start: u32| {
        let mut end = start;
        for (phi, at) in phis.range().zip(start as usize..) {
            if graph.uses[graph.lists[phi]] > 0 {
                graph.lists[end as usize] = graph.lists[at];
                end += 1;
            }
        }
        end
    };
    for index in 0..graph.predecessors(block).len() {
        let from = graph.predecessors(block)[index];
        if let Terminator::Jump(target, mut arguments) = graph.blocks[from].terminator {
            arguments.end = pack(graph, arguments.start);
            graph.blocks[from].terminator = Terminator::Jump(target, arguments);
        }
    }
    graph.blocks[block].phis.end = pack(graph, phis.start);
    for (index, at) in graph.blocks[block].phis.range().enumerate() {
        graph.nodes[graph.lists[at]].kind = Kind::Phi(index as u32);
    }
}
