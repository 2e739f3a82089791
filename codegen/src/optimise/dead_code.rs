//! Dead code elimination (DCE), by mark and sweep. Marking counts the uses of each value, which selection needs.
//!
//! A node is live if it has to run, or if a terminator or a live node reads it. So a cycle of phis that feed only one
//! another is dead.

use mach::Effects;
use mach::collections::{Lists, refill};
use mach::flow::Block;

use crate::input::Input;
use crate::ssa::{Cell, Graph, Kind, Terminator, Value};
use crate::switches::Optimisation;

#[derive(Default)]
pub struct DeadCode {
    marks: Marks,
    /// The stores for handlers, as a list and then by cell.
    cell_stores: Vec<(Cell, Value)>,
    stores_of: Lists<Value>,
}

#[derive(Default)]
struct Marks {
    uses: Vec<u32>,
    /// Live nodes whose operands are not yet marked.
    worklist: Vec<Value>,
}

impl Marks {
    #[inline]
    fn mark(&mut self, value: Value) {
        self.uses[value] += 1;
        if self.uses[value] == 1 {
            self.worklist.push(value);
        }
    }
}

impl DeadCode {
    pub(crate) fn run(&mut self, input: Input, graph: &mut Graph) {
        refill(&mut self.marks.uses, graph.nodes.len(), 0);
        self.mark_required(graph, !input.runs(Optimisation::DeadCode));
        self.propagate(graph);
        std::mem::swap(&mut graph.uses, &mut self.marks.uses);
        for position in 0..graph.order.len() {
            sweep(graph, graph.order[position]);
        }
        graph.salvage_marks();
    }

    /// The same, for a graph that other passes will change. It keeps no counts, and returns them instead.
    pub(crate) fn sweep(&mut self, input: Input, graph: &mut Graph) -> &mut [u32] {
        self.run(input, graph);
        std::mem::swap(&mut graph.uses, &mut self.marks.uses);
        graph.cells.iter_mut().for_each(|cell| cell.is_used = false);
        &mut self.marks.uses
    }

    fn mark_required(&mut self, graph: &mut Graph, keeps_all: bool) {
        self.cell_stores.clear();
        for &block in &graph.order {
            for (value, node) in graph.nodes_of(block) {
                if node.kind.effects().intersects(Effects::ORDERED)
                    || keeps_all && !matches!(node.kind, Kind::CellStore(_))
                {
                    self.marks.mark(value);
                } else if let Kind::CellStore(cell) = node.kind {
                    self.cell_stores.push((cell, value));
                }
            }
            graph.terminator_operands(block).iter().for_each(|&value| self.marks.mark(value));
        }
        if !graph.cells.is_empty() {
            self.stores_of.fill(graph.cells.len(), self.cell_stores.iter().map(|&(cell, store)| (cell.index(), store)));
        }
    }

    fn propagate(&mut self, graph: &mut Graph) {
        let marks = &mut self.marks;
        while let Some(value) = marks.worklist.pop() {
            let node = &graph.nodes[value];
            match node.kind {
                Kind::Phi(index) => graph.phi_arguments(node.block, index as usize).for_each(|it| marks.mark(it)),
                // A handler loads its cell once, and that load may see any of the stores.
                Kind::CellLoad(cell) => self.stores_of[cell.index()].iter().for_each(|&store| marks.mark(store)),
                Kind::CellStore(cell) | Kind::CellStoreAlways(cell) => {
                    marks.mark(node.args[0]);
                    graph.cells[cell].is_used = true;
                }
                Kind::Pure(_) | Kind::Load(_) | Kind::Store(_) => {
                    node.args.into_iter().filter(|&it| it != Value::NONE).for_each(|it| marks.mark(it))
                }
                _ => graph.operands(node).iter().for_each(|&operand| marks.mark(operand)),
            }
        }
    }
}

fn sweep(graph: &mut Graph, block: Block) {
    let mut value = graph.first(block);
    while value != Value::NONE {
        if graph.uses[value] == 0 {
            graph.remove(value);
        }
        value = graph.next(value);
    }
    if graph.phis(block).iter().any(|&phi| graph.uses[phi] == 0) {
        sweep_phis(graph, block);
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
