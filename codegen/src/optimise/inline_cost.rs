//! For `inlining.rs`: which functions can be inlined, and about how many instructions a copy of one would take.

use mach::collections::refill;
use mach::eval::eval;
use mach::flow::Block;
use mach::{Effects, Form, Op, SafepointFormat};

use super::constant_folding;
use crate::input::Input;
use crate::ssa::{Graph, Kind, Node, SlotKind, Terminator, Value};

/// What a call takes beside its arguments, with the values that it makes its caller save.
pub(super) const CALL_COST: u32 = 4;

/// Whether a function would mean the same as a part of another.
pub(super) fn can_be_inlined(input: Input, graph: &Graph) -> bool {
    // OCaml's backtraces have an entry for each frame, which its frame table makes from the locations alone.
    let shows_frames =
        matches!(input.module.runtime().safepoints(), Some((SafepointFormat::Ocaml, _))) && input.managed;
    let needs_own_frame = |node: &Node| match node.kind {
        Kind::Impure(Op::Alloca | Op::StackSave | Op::StackRestore | Op::VaStart | Op::ReturnAddr | Op::Slot) => true,
        kind => shows_frames && kind.effects().intersects(Effects::RAISES | Effects::CALLS),
    };
    let is_plain = |&block: &Block| {
        let ends_plainly = match graph.blocks[block].terminator {
            Terminator::Jump(..) => !graph.blocks[block].is_self_tail_call,
            Terminator::Branch(..) | Terminator::Switch(..) | Terminator::Return(_) | Terminator::Trap => true,
            Terminator::Raise(..) => !shows_frames,
            Terminator::Invoke(..) => true,
            _ => false,
        };
        ends_plainly && !graph.nodes_of(block).any(|(_, node)| needs_own_frame(node))
    };
    !input.signature().variadic
        && input.signature().param_forms().chain(input.signature().result_forms()).all(|form| form != Form::VaList)
        && !graph.returns_twice
        && !input.signature().may_return_twice()
        && graph.cells.is_empty()
        && graph.slots.iter().all(|slot| slot.kind != SlotKind::Scanned)
        && graph.order.iter().all(is_plain)
}

fn node_cost(graph: &Graph, node: &Node) -> u32 {
    match node.kind {
        Kind::Param(_) | Kind::Result(_) | Kind::LifetimeStart(_) | Kind::Pure(Op::Move | Op::Trunc | Op::Zext) => 0,
        Kind::Impure(Op::LifetimeStart | Op::LifetimeEnd | Op::TypeId) | Kind::Landing(_) => 0,
        Kind::Call(..) => CALL_COST + graph.operands(node).len() as u32,
        Kind::Impure(Op::Copy | Op::Fill) | Kind::Alloc(_) => CALL_COST,
        _ => 1,
    }
}

fn terminator_cost(graph: &Graph, block: Block) -> u32 {
    graph.successors(block).len().saturating_sub(1) as u32
}

pub(super) fn size(graph: &Graph) -> u32 {
    let of_block = |&block: &Block| {
        graph.nodes_of(block).map(|(_, node)| node_cost(graph, node)).sum::<u32>() + terminator_cost(graph, block)
    };
    graph.order.iter().map(of_block).sum()
}

/// What a call's arguments tell of a value of the callee.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Known {
    Nothing,
    Number(i64),
    /// An address in one of the caller's slots, which may be promoted once the call has gone.
    Slot,
    /// The address of a symbol, which may make a call direct.
    Symbol,
}

#[derive(Default)]
pub(super) struct Estimator {
    known: Vec<Known>,
    is_reached: Vec<bool>,
}

impl Estimator {
    /// Whether what is left of a callee, given its arguments in a caller, costs at most `limit`.
    pub fn fits(&mut self, caller: &Graph, arguments: &[Value], callee: &Graph, mut limit: u32) -> bool {
        let of = |node: &Node| match node.kind {
            Kind::Const(bits) => Known::Number(bits),
            Kind::Slot(..) => Known::Slot,
            Kind::Symbol(..) => Known::Symbol,
            _ => Known::Nothing,
        };
        if arguments.iter().all(|&it| of(&caller.nodes[it]) == Known::Nothing) {
            return false;
        }
        self.known.clear();
        self.known.extend(callee.nodes.iter().map(|it| it.kind).map(|kind| match kind {
            Kind::Const(bits) => Known::Number(bits),
            Kind::Param(index) => of(&caller.nodes[arguments[index as usize]]),
            _ => Known::Nothing,
        }));
        refill(&mut self.is_reached, callee.blocks.len(), false);
        self.is_reached[Block::ENTRY] = true;
        let mut cost = 0;
        for &block in &callee.order {
            if !self.is_reached[block] {
                continue;
            }
            for (value, node) in callee.nodes_of(block) {
                let first = callee.operands(node).first().map_or(Known::Nothing, |&it| self.known[it]);
                match (node.kind, first) {
                    (Kind::Pure(op), _) if let Some(known) = self.fold(callee, op, node) => self.known[value] = known,
                    (Kind::Load(_) | Kind::Store(_), Known::Slot) => {}
                    (Kind::Call(..), Known::Symbol) => limit += 5 * CALL_COST,
                    _ => cost += node_cost(callee, node),
                }
            }
            let chosen = callee.terminator_operands(block).first().and_then(|&it| self.number(it));
            match chosen.and_then(|it| constant_folding::taken(callee, block, it)) {
                Some(target) => self.is_reached[target] = true,
                None => {
                    cost += terminator_cost(callee, block);
                    callee.successors(block).iter().for_each(|&target| self.is_reached[target] = true);
                }
            }
            if cost > limit {
                return false;
            }
        }
        true
    }

    fn number(&self, value: Value) -> Option<i64> {
        if let Known::Number(bits) = self.known[value] { Some(bits) } else { None }
    }

    fn fold(&self, callee: &Graph, op: Op, node: &Node) -> Option<Known> {
        let (operands, mut bits) = (callee.operands(node), [0; 3]);
        if op == Op::Add && self.known[operands[0]] == Known::Slot {
            return self.number(operands[1]).map(|_| Known::Slot);
        }
        for (bits, &operand) in bits.iter_mut().zip(operands) {
            *bits = self.number(operand)?;
        }
        eval(op, callee.nodes[*operands.last()?].ty.plain(), node.ty.plain(), bits).map(Known::Number)
    }
}
