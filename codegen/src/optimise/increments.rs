//! Lets a loop's counter or pointer be stepped in its own register.
//!
//! If the old value is read after the new one is computed, as for `*p++`, both are live at once, and the back edge
//! needs a move. So the step goes as late as its block allows, and what still reads the old value after it is made to
//! read the new one, with another constant.

use mach::collections::refill;
use mach::{Op, Type};

use super::induction::Counter;
use super::twins;
use crate::ssa::{Graph, Kind, Terminator, Value};

#[derive(Default)]
pub struct Increments {
    /// By phi: the value that its next round has, and the step to that.
    steps: Vec<Option<(Value, i64)>>,
}

/// How many nodes a step is moved past.
const MAX_DISTANCE: usize = 100;

impl Increments {
    /// It keeps the counts of uses.
    pub fn run(&mut self, graph: &mut Graph) {
        self.steps.clear();
        if graph.loops.is_empty() {
            return;
        }
        for position in 0..graph.order.len() {
            let mut next = graph.last(graph.order[position]);
            while next != Value::NONE {
                let (value, node) = (next, &graph.nodes[next]);
                next = graph.previous(value);
                let [old, step, _] = node.args;
                if node.kind == Kind::Pure(Op::Add)
                    && matches!(graph.nodes[old].kind, Kind::Phi(_))
                    && graph.uses[old] > 1
                    && graph.constant(step).is_some()
                    && !graph.touches_roots(node)
                {
                    delay(graph, value);
                }
            }
        }
        for id in graph.loops.ids() {
            for at in graph.blocks[graph.loops.all[id].header].phis.range() {
                if let Some(Counter { next, step, .. }) = Counter::of(graph, graph.lists[at]) {
                    if self.steps.is_empty() {
                        refill(&mut self.steps, graph.nodes.len(), None);
                    }
                    self.steps[graph.lists[at]] = Some((next, step));
                }
            }
        }
        let mut is_passed = vec![false; self.steps.len()];
        for position in 0..if self.steps.is_empty() { 0 } else { graph.order.len() } {
            let block = graph.order[position];
            let mut value = graph.first(block);
            while value != Value::NONE {
                if let Some(&Some((next, step))) = self.steps.get(graph.nodes[value].args[0].index())
                    && is_passed[next]
                    && graph.dominators.dominates(graph.nodes[next].block, block)
                {
                    rebase(graph, value, next, step);
                }
                is_passed[value] = true;
                value = graph.next(value);
            }
        }
    }
}

/// Moves a step down to just before the first node that reads it.
fn delay(graph: &mut Graph, step: Value) {
    let (block, old) = (graph.nodes[step].block, graph.nodes[step].args[0]);
    let later = graph.nodes_from(graph.next(step)).take(MAX_DISTANCE);
    let passable = later.take_while(|(_, node)| !graph.operands(node).contains(&step));
    let Some((mut last, _)) = passable.filter(|(_, node)| graph.operands(node).contains(&old)).last() else { return };
    // An instruction may cover the pure nodes that lead to it, and then reads the old value in their place.
    for (value, node) in graph.nodes_from(graph.next(last)).take(MAX_DISTANCE) {
        if graph.operands(node).contains(&step) {
            break;
        }
        last = value;
    }
    // A call's results stay next to it.
    while matches!(graph.nodes[graph.next(last)].kind, Kind::LoweredResult(_)) {
        last = graph.next(last);
    }
    let mut before = graph.next(last);
    if let (Value::NONE, Terminator::Invoke(..)) = (before, graph.blocks[block].terminator) {
        return;
    }
    // So does an operation to the branch that checks it.
    if let (Value::NONE, Terminator::Branch(test, _)) = (before, graph.blocks[block].terminator)
        && twins::overflow_test(graph, test).is_some()
        && matches!(graph.nodes[last].kind, Kind::Pure(_))
    {
        before = last;
    }
    graph.move_before(step, block, before);
}

/// Makes a node read `next` in place of its first operand, which is less by `step`, if a constant can make up for that.
fn rebase(graph: &mut Graph, value: Value, next: Value, step: i64) {
    let (mut node, ty): (_, Type) = (graph.nodes[value], graph.nodes[next].ty);
    match (&mut node.kind, graph.constant(node.args[1])) {
        (Kind::Load(access) | Kind::Store(access), _) => {
            let Some(offset) = i32::try_from(step).ok().and_then(|it| access.offset.checked_sub(it)) else { return };
            access.offset = offset;
        }
        (Kind::Pure(op @ (Op::Add | Op::Eq | Op::Ne)), Some(number)) => {
            let number = if *op == Op::Add { number.wrapping_sub(step) } else { number.wrapping_add(step) };
            node.args[1] = graph.number(ty, ty.normalise(number));
            graph.uses.resize(graph.nodes.len(), 1);
        }
        _ => return,
    }
    graph.uses[node.args[0]] -= 1;
    graph.uses[next] += 1;
    (graph.nodes[value].kind, graph.nodes[value].args) = (node.kind, [next, node.args[1], node.args[2]]);
}
