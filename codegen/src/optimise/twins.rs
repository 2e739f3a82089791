//! Brings together two operations that one piece of work serves: a quotient and its remainder; and a sum, difference or
//! product and the test of its overflow.

use hashbrown::HashMap;
use mach::flow::Block;
use mach::{Module, Op};

use crate::ssa::{Builder, Cursor, Graph, Kind, Node, Terminator, Value};

/// How many nodes an operation is moved past.
const MAX_DISTANCE: usize = 32;

/// The op whose overflow a test is of.
pub fn checked_op(test: Op) -> Option<Op> {
    match test {
        Op::AddOverflows | Op::UaddOverflows => Some(Op::Add),
        Op::SubOverflows => Some(Op::Sub),
        Op::MulOverflows | Op::UmulOverflows => Some(Op::Mul),
        _ => None,
    }
}

/// The test of overflow that a branch is on, and whether the first successor is that for an overflow.
pub fn overflow_test(graph: &Graph, mut test: Value) -> Option<(&Node, bool)> {
    let (node, mut holds) = (&graph.nodes[test], true);
    if let (Kind::Pure(op @ (Op::Eq | Op::Ne)), Some(0)) = (node.kind, graph.constant(node.args[1])) {
        (test, holds) = (node.args[0], op == Op::Ne);
    }
    let node = &graph.nodes[test];
    let is_plain = matches!(node.kind, Kind::Pure(op) if checked_op(op).is_some()) && !graph.touches_roots(node);
    is_plain.then_some((node, holds))
}

/// By op and operands, in either order: the first node that computes it.
type Twins = HashMap<(Op, Value, Value), Value>;

pub fn run(module: &Module, graph: &mut Graph) {
    let is_wanted = |op| matches!(op, Op::Mod | Op::Umod) || checked_op(op).is_some();
    if !graph.nodes.iter().any(|node| matches!(node.kind, Kind::Pure(op) if is_wanted(op))) {
        return;
    }
    let (mut twins, mut remainders) = (Twins::new(), Vec::new());
    for (value, node) in graph.order.iter().flat_map(|&block| graph.nodes_of(block)) {
        let [x, y, _] = node.args;
        match node.kind {
            _ if graph.touches_roots(node) => {}
            Kind::Pure(op @ (Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Udiv)) => {
                twins.entry((op, x, y)).or_insert(value);
            }
            Kind::Pure(Op::Mod) => remainders.push((value, Op::Div)),
            Kind::Pure(Op::Umod) => remainders.push((value, Op::Udiv)),
            _ => {}
        }
    }
    for position in 0..graph.order.len() {
        place_before_branch(graph, &twins, graph.order[position]);
    }
    let (mut cursor, mut has_replaced) = (Cursor::new(graph, module), false);
    for (remainder, op) in remainders {
        let [x, y, _] = cursor.graph.nodes[remainder].args;
        has_replaced |= twins.get(&(op, x, y)).is_some_and(|&quotient| derive(&mut cursor, remainder, quotient));
    }
    if has_replaced {
        graph.resolve_all();
    }
}

/// Makes the operation that a branch checks the last of its block, where selection takes the two as one.
fn place_before_branch(graph: &mut Graph, twins: &Twins, block: Block) {
    let Terminator::Branch(test, _) = graph.blocks[block].terminator else { return };
    let Some((&Node { kind: Kind::Pure(op), args: [x, y, _], .. }, _)) = overflow_test(graph, test) else { return };
    let Some(op) = checked_op(op) else { return };
    let Some(&twin) = twins.get(&(op, x, y)).or(twins.get(&(op, y, x)).filter(|_| op.commutes())) else { return };
    let home = graph.nodes[twin].block;
    let can_move = match home == block {
        true => {
            let mut later = graph.nodes_from(twin).enumerate();
            later.all(|(distance, (_, node))| distance < MAX_DISTANCE && !graph.operands(node).contains(&twin))
        }
        false => graph.dominators.dominates(block, home),
    };
    if can_move {
        graph.move_before(twin, block, Value::NONE);
    }
}

/// Computes a remainder from its quotient, if that is at hand or can be. The two fault alike.
fn derive(cursor: &mut Cursor, remainder: Value, quotient: Value) -> bool {
    let graph = &mut *cursor.graph;
    let Node { block, ty, args: [x, y, _], .. } = graph.nodes[remainder];
    let home = graph.nodes[quotient].block;
    let is_near = |from: Value, to: Value| graph.nodes_from(from).take(MAX_DISTANCE).any(|(value, _)| value == to);
    if is_near(remainder, quotient) || home != block && graph.dominators.dominates(block, home) {
        graph.move_before(quotient, block, remainder);
    } else if !(is_near(quotient, remainder) || home != block && graph.dominators.dominates(home, block)) {
        return false;
    }
    cursor.go_before(remainder);
    let product = cursor.binary(Op::Mul, ty, quotient, y);
    let difference = cursor.binary(Op::Sub, ty, x, product);
    cursor.graph.replace(remainder, difference);
    true
}
