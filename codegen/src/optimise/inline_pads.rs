//! For `inlining.rs`: inlines at a call that has a landing pad.
//!
//! Each call of the callee that may throw gets the pad's clauses, after any of its own. What leaves the callee, by such
//! a call or by `resume`, then goes on at the caller's pad.

use mach::collections::Span;
use mach::flow::Block;
use mach::{Clause, Op, Type};

use crate::ssa::{Cursor, Graph, Kind, Terminator, Value};

/// The index of the clauses, and the block, of the pad that a call has.
pub(super) fn pad_of(graph: &Graph, call: Value) -> Option<(u32, Block)> {
    let block = graph.nodes[call].block;
    let Terminator::Invoke(clauses, [_, pad]) = graph.blocks[block].terminator else { return None };
    (graph.invoked(block) == call).then_some((clauses, pad))
}

/// Whether the pads of a callee would still be entered as they expect.
pub(super) fn can_merge(caller: &Graph, call: Value, callee: &Graph) -> bool {
    // The selectors of filters are told only by their sign.
    let is_filter = |clause: &Clause| matches!(clause, Clause::Filter(_));
    let has_filter =
        pad_of(caller, call).is_some_and(|(index, _)| caller.clauses[index as usize].iter().any(is_filter));
    let lets_through = |clause: &Clause| is_filter(clause) && !clause.takes_all();
    caller.personality.zip(callee.personality).is_none_or(|(own, other)| own == other)
        && !(has_filter && callee.clauses.iter().flatten().any(lets_through))
}

/// `blocks` are those of the callee's copy. The pad becomes a join, whose phis are the exception and the selector.
pub(super) fn lead_to_pad(cursor: &mut Cursor, blocks: std::ops::Range<usize>, (outer, pad): (u32, Block)) {
    let graph = &mut *cursor.graph;
    let mut phis = [Value::NONE; 2];
    for (value, node) in graph.nodes_of(pad) {
        if let Kind::Landing(index) = node.kind {
            phis[index as usize] = value;
        }
    }
    for (index, &phi) in (0..).zip(&phis).filter(|it| *it.1 != Value::NONE) {
        graph.remove(phi);
        graph.nodes[phi].kind = Kind::Phi(index);
    }
    graph.blocks[pad].phis = Span::append(&mut graph.lists, phis);
    for block in blocks.map(Block::new) {
        let own = match cursor.graph.blocks[block].terminator {
            Terminator::Invoke(inner, _) => {
                add_clauses(cursor.graph, inner, outer);
                cursor.graph.invoked(block)
            }
            _ => Value::NONE,
        };
        let throws =
            |kind| matches!(kind, Kind::Call(callee, ..) if callee.op == Op::Call) || kind == Kind::Impure(Op::Resume);
        let leaving: Vec<Value> =
            cursor.graph.nodes_of(block).filter(|&(it, node)| it != own && throws(node.kind)).map(|it| it.0).collect();
        // Last first, so that splitting a block moves each node once.
        for value in leaving.into_iter().rev() {
            match cursor.graph.nodes[value].kind {
                Kind::Call(..) => invoke(cursor, value, outer, pad),
                _ => {
                    let graph = &mut *cursor.graph;
                    let [exception, selector, _] = graph.nodes[value].args;
                    graph.remove(value);
                    graph.blocks[block].terminator =
                        Terminator::Jump(pad, Span::append(&mut graph.lists, [exception, selector]));
                }
            }
        }
    }
}

fn add_clauses(graph: &mut Graph, inner: u32, outer: u32) {
    for clause in graph.clauses[outer as usize].clone() {
        let own = &mut graph.clauses[inner as usize];
        if !own.contains(&clause) && !own.iter().any(Clause::takes_all) {
            own.push(clause);
        }
    }
}

/// Ends a call's block with it, and gives it a pad of its own that leads to a join.
fn invoke(cursor: &mut Cursor, call: Value, clauses: u32, join: Block) {
    let graph = &mut *cursor.graph;
    let results = graph.nodes_from(graph.next(call)).take_while(|(_, node)| matches!(node.kind, Kind::Result(_)));
    let (block, last) = (graph.nodes[call].block, results.last().map_or(call, |it| it.0));
    let (after, pad) = (graph.split_block_after(last), graph.new_block(block, Terminator::Trap));
    (graph.blocks[block].terminator, graph.blocks[pad].cold) = (Terminator::Invoke(clauses, [after, pad]), true);
    cursor.go_before_terminator(pad);
    let received =
        [(0, Type::I64), (1, Type::I32)].map(|(index, ty)| cursor.push(Kind::Landing(index), ty, [Value::NONE; 3]));
    cursor.graph.blocks[pad].terminator = Terminator::Jump(join, Span::append(&mut cursor.graph.lists, received));
}
