//! If-conversion: turns a branch between two short arms, which only compute values, into `select`s.
//!
//! It comes last, since jump threading and inlining learn more from a branch than from a `select`.

use mach::collections::Span;
use mach::flow::Block;
use mach::{Effects, Op};

use crate::input::Input;
use crate::ssa::{Cursor, Graph, Kind, Node, Terminator, Value};

/// The most instructions that both arms and the `select`s may take together.
const MAX_COST: usize = 4;

/// Returns whether it has converted any.
pub(crate) fn run(input: Input, graph: &mut Graph) -> bool {
    let (mut cursor, mut has_changed) = (Cursor::new(graph, input.module), false);
    // Inner ones first, since each may leave an arm of the one around it short enough.
    for position in (0..cursor.graph.order.len()).rev() {
        let block = cursor.graph.order[position];
        if let Terminator::Branch(test, arms) = cursor.graph.blocks[block].terminator
            && let Some(join) = join_of(input, cursor.graph, block, arms)
        {
            convert(&mut cursor, block, test, arms, join);
            has_changed = true;
        }
    }
    if has_changed {
        graph.recompute_analyses();
    }
    has_changed
}

/// Where both arms lead, if it pays to run both.
fn join_of(input: Input, graph: &Graph, block: Block, arms: [Block; 2]) -> Option<Block> {
    let [Terminator::Jump(join, first), Terminator::Jump(other, second)] = arms.map(|it| graph.blocks[it].terminator)
    else {
        return None;
    };
    let is_usual =
        |&arm: &Block| !graph.blocks[arm].is_self_tail_call && graph.blocks[arm].cold == graph.blocks[block].cold;
    if join != other || !arms.iter().all(is_usual) {
        return None;
    }
    let mut cost = 0;
    for (_, node) in arms.iter().flat_map(|&arm| graph.nodes_of(arm)) {
        cost += speculation_cost(node)?;
        if cost > MAX_COST {
            return None;
        }
    }
    for (&x, _) in graph.list(first).iter().zip(graph.list(second)).filter(|(x, y)| x != y) {
        let ty = graph.nodes[x].ty;
        cost += if ty.is_vector() || ty.is_float() && !input.target.isa.selects_floats { MAX_COST + 1 } else { 1 };
        // Each sets the flags anew.
        cost += usize::from(cost > 2);
    }
    (cost <= MAX_COST).then_some(join)
}

fn speculation_cost(node: &Node) -> Option<usize> {
    match node.kind {
        Kind::Pure(Op::Trunc | Op::Zext) => Some(0),
        Kind::Pure(Op::Divf | Op::Sqrtf | Op::Fma | Op::Popcount) => None,
        Kind::Pure(op) if op.is_vector() => None,
        Kind::Pure(op) if !op.effects().intersects(Effects::FAULTS) => Some(1),
        _ => None,
    }
}

fn convert(cursor: &mut Cursor, block: Block, test: Value, arms: [Block; 2], join: Block) {
    cursor.go_before_terminator(block);
    for arm in arms {
        while let value = cursor.graph.first(arm)
            && value != Value::NONE
        {
            cursor.graph.remove(value);
            cursor.graph.insert(value, block, Value::NONE);
            cursor.graph.nodes[value].origin = cursor.origin;
        }
    }
    let start = cursor.graph.lists.len();
    for index in 0..cursor.graph.phis(join).len() {
        let [x, y] = arms.map(|arm| cursor.graph.jump_arguments(arm)[index]);
        let ty = cursor.graph.nodes[cursor.graph.phis(join)[index]].ty;
        let value = if x == y { x } else { cursor.pure(Op::Select, ty, [test, x, y]) };
        cursor.graph.lists.push(value);
    }
    arms.into_iter().for_each(|arm| cursor.graph.forget_marks_of_arm(arm, block));
    cursor.graph.blocks[block].terminator = Terminator::Jump(join, Span::new(start, cursor.graph.lists.len()));
}
