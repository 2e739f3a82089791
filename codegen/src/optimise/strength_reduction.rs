//! Strength reduction: a loop whose counter only indexes arrays steps a pointer through each instead, and ends when the
//! first of those gets to its end. That saves an instruction a round where the accesses cannot do the indexing.
//!
//! Addresses wrap, so the pointer might meet its end before the counter has met its own. But the loop would then have
//! gone on all the way round the address space, which is undefined. For that to hold it must have no other way out, and
//! access memory in every round, in steps that skip no page.

use mach::flow::Block;
use mach::{Op, Type};

use super::induction::Counter;
use crate::input::Input;
use crate::ssa::{Access, Builder, Cursor, Graph, Kind, Node, Terminator, Value};

const MAX_STRIDE: u64 = 4096;
const MAX_ARRAYS: usize = 4;

/// An address that is `base + counter * scale`.
#[derive(Clone, Copy)]
struct Element {
    address: Value,
    base: Value,
    /// The counter, or its product with the scale.
    scaled: Value,
    scale: i64,
}

/// A loop of one block, which goes on until its counter's next value is `end`.
struct Sweep {
    counter: Counter,
    end: Value,
    elements: Vec<Element>,
    /// Where the block goes when it is at the end, and when it is not.
    targets: [Block; 2],
}

/// It needs the counts of uses. Returns whether it has changed anything, and so left dead code and stale counts.
pub(crate) fn run(input: Input, graph: &mut Graph) -> bool {
    let sweeps: Vec<Sweep> =
        graph.loops.ids().filter_map(|id| find(input, graph, graph.loops.all[id].header)).collect();
    if sweeps.is_empty() {
        return false;
    }
    sweeps.iter().for_each(|sweep| step_pointers(&mut Cursor::new(graph, input.module), sweep));
    graph.resolve_all();
    true
}

fn find(input: Input, graph: &Graph, header: Block) -> Option<Sweep> {
    let Terminator::Branch(test, [yes, no]) = graph.blocks[header].terminator else { return None };
    let (Kind::Pure(op @ (Op::Eq | Op::Ne)), [x, y, _]) = (graph.nodes[test].kind, graph.nodes[test].args) else {
        return None;
    };
    let targets = if op == Op::Eq { [yes, no] } else { [no, yes] };
    let (next, end) = if is_fixed(graph, header, y) { (x, y) } else { (y, x) };
    let phi = Some(graph.nodes[next].args[0]).filter(|&it| it != Value::NONE && graph.nodes[it].block == header)?;
    let counter = Counter::of(graph, phi).filter(|it| it.next == next)?;
    let is_plain = |(_, node): (Value, &Node)| matches!(node.kind, Kind::Pure(_) | Kind::Load(_) | Kind::Store(_));
    let only_goes_back = targets[1] == counter.latch && graph.first(counter.latch) == Value::NONE;
    if !only_goes_back || !is_fixed(graph, header, end) || !graph.nodes_of(header).all(is_plain) {
        return None;
    }
    let elements = elements_without_index(input, graph, phi);
    let has_short_steps =
        |it: &Element| (1..=MAX_STRIDE).contains(&it.scale.saturating_mul(counter.step).unsigned_abs());
    let is_worthwhile = (1..=MAX_ARRAYS).contains(&elements.len()) && elements.iter().all(has_short_steps);
    let is_private = graph.uses[test] == 1 && graph.uses[counter.next] == 2;
    (is_worthwhile && is_private && only_indexes(graph, phi, &elements)).then_some(Sweep {
        counter,
        end,
        elements,
        targets,
    })
}

/// Whether a value is a plain word that is the same in every round.
fn is_fixed(graph: &Graph, header: Block, value: Value) -> bool {
    graph.nodes[value].block != header && graph.nodes[value].ty == Type::I64
}

/// The elements that take an instruction to address, because an access of theirs cannot add the index itself.
fn elements_without_index(input: Input, graph: &Graph, phi: Value) -> Vec<Element> {
    let can_index = |access: Access, scale: i64| match input.target.isa.has_indexed_offsets {
        true => matches!(scale, 1 | 2 | 4 | 8),
        false => access.offset == 0 && [1, access.chunk.bytes().into()].contains(&scale),
    };
    let mut elements: Vec<Element> = Vec::new();
    for (_, node) in graph.nodes_of(graph.nodes[phi].block) {
        if let Kind::Load(access) | Kind::Store(access) = node.kind
            && elements.len() <= MAX_ARRAYS
            && elements.iter().all(|it| it.address != node.args[0])
        {
            elements.extend(element(graph, phi, node.args[0]).filter(|it| !can_index(access, it.scale)));
        }
    }
    elements
}

fn element(graph: &Graph, phi: Value, address: Value) -> Option<Element> {
    let node = Some(&graph.nodes[address]).filter(|it| it.kind == Kind::Pure(Op::Add) && it.ty == Type::I64)?;
    let [x, y, _] = node.args;
    let (base, scaled) = [(x, y), (y, x)].into_iter().find(|it| is_fixed(graph, graph.nodes[phi].block, it.0))?;
    let [index, by, _] = graph.nodes[scaled].args;
    let scale = match graph.nodes[scaled].kind {
        _ if scaled == phi => 1,
        Kind::Pure(Op::Mul) if index == phi => graph.constant(by)?,
        Kind::Pure(Op::Lsl) if index == phi => 1 << (graph.constant(by)? & 63),
        _ => return None,
    };
    Some(Element { address, base, scaled, scale })
}

/// Whether the counter is read just by its own step and on the way to these elements.
fn only_indexes(graph: &Graph, phi: Value, elements: &[Element]) -> bool {
    let readers = |scaled: Value| elements.iter().filter(|it| it.scaled == scaled).count() as u32;
    let mut products: Vec<Value> = elements.iter().map(|it| it.scaled).filter(|&it| it != phi).collect();
    products.sort_unstable();
    products.dedup();
    products.iter().all(|&it| graph.uses[it] == readers(it))
        && graph.uses[phi] == 1 + readers(phi) + products.len() as u32
}

fn step_pointers(cursor: &mut Cursor, Sweep { counter, end, elements, targets }: &Sweep) {
    let Counter { first, step, entry, header, latch, .. } = *counter;
    for (number, element) in elements.iter().enumerate() {
        cursor.go_before_terminator(entry);
        let start = address_at(cursor, element, first);
        let limit = (number == 0).then(|| address_at(cursor, element, *end));
        cursor.go_before_terminator(header);
        // The step and the phi read one another.
        let stride = cursor.graph.number(Type::I64, element.scale * step);
        let next = cursor.push(Kind::Pure(Op::Add), Type::I64, [start, stride, Value::NONE]);
        let pointer = cursor.graph.add_phi(header, Type::I64, &[(entry, start), (latch, next)]);
        cursor.graph.nodes[next].args[0] = pointer;
        cursor.graph.replace(element.address, pointer);
        if let Some(limit) = limit {
            let is_at_end = cursor.binary(Op::Eq, Type::I32, next, limit);
            cursor.graph.blocks[header].terminator = Terminator::Branch(is_at_end, *targets);
        }
    }
}

fn address_at(cursor: &mut Cursor, &Element { base, scale, .. }: &Element, index: Value) -> Value {
    let offset = match cursor.graph.constant(index) {
        Some(0) => return base,
        Some(index) => cursor.graph.number(Type::I64, index.wrapping_mul(scale)),
        None if scale == 1 => index,
        None if scale.count_ones() == 1 => {
            cursor.with_constant(Op::Lsl, Type::I64, index, scale.trailing_zeros().into())
        }
        None => cursor.with_constant(Op::Mul, Type::I64, index, scale),
    };
    cursor.binary(Op::Add, Type::I64, base, offset)
}
