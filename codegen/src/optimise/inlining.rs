//! Inlining: replaces a call by a copy of its callee's graph.
//!
//! It goes bottom-up. A callee has been optimised, with its own calls inlined, before its callers are compiled, so its
//! size is what a copy will cost. `call_graph.rs` gives the order.

use std::sync::OnceLock;

use mach::collections::Span;
use mach::flow::Block;
use mach::{Effects, Form, Function, FunctionOption, Op, Type};

use super::inline_cost::{self, CALL_COST, Estimator};
use super::{block_order, inline_pads};
use crate::call_graph::{CallGraph, TOP_LEVEL, Usage};
use crate::input::Input;
use crate::machine::STACK_ALIGN;
use crate::ssa::{
    Builder, Cursor, Destination, Graph, Importer, Kind, LoopId, Node, Slot, SlotId, SlotKind, Terminator, Value,
};

// Sizes are in the estimated instructions of `inline_cost.rs`.

/// The largest callee, beyond the cost of the call itself: as a rule, within a loop, and if it has the option `inline`.
const USUAL_LIMIT: u32 = 30;
const LOOP_LIMIT: u32 = 60;
const READY_LIMIT: u32 = 90;
/// The largest callee that is then not needed any more.
const CALLED_ONCE_LIMIT: u32 = 1500;
/// The largest that has the option `alwaysinline`.
const ALWAYS_LIMIT: u32 = 20_000;
/// Constant arguments are not expected to shrink a callee by more than this factor, when thorough and as a rule.
const MAX_SHRINKING: u32 = 8;
const USUAL_SHRINKING: u32 = 2;
/// How much one function may grow, beside its own number of Mach instructions. Callees that must be inlined get more.
const MAX_GROWTH: u32 = 3000;
const MAX_FORCED_GROWTH: u32 = 100_000;
/// How many bytes of slots may be added to one frame, since a function may be recursive.
const MAX_FRAME_GROWTH: u32 = 1024;
/// How many calls may be inlined within one another.
const MAX_DEPTH: u32 = 48;

/// An optimised function, ready to be copied.
struct Body {
    graph: Graph,
    size: u32,
    slot_bytes: u32,
    depth: u32,
    writes: bool,
}

/// The functions of a module that can be inlined. Each is set once, before any function of a higher level is compiled.
pub struct Callees<'a> {
    call_graph: &'a CallGraph,
    bodies: Vec<OnceLock<Box<Body>>>,
}

impl<'a> Callees<'a> {
    pub(crate) fn new(call_graph: &'a CallGraph) -> Self {
        Self { call_graph, bodies: call_graph.usage.iter().map(|_| OnceLock::new()).collect() }
    }
}

/// A function of a module, which knows the others.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub callees: &'a Callees<'a>,
    pub index: usize,
}

impl Member<'_> {
    /// Whether any caller may want to inline it.
    pub fn is_candidate(self) -> bool {
        self.usage().level != TOP_LEVEL
    }

    fn usage(self) -> Usage {
        self.callees.call_graph.usage[self.index]
    }
}

#[derive(Default)]
pub struct Inliner {
    importer: Importer,
    estimator: Estimator,
    /// The calls to inline, each with the index of its callee.
    chosen: Vec<(Value, usize)>,
    arguments: Vec<Value>,
    /// By value: the calls that have been judged, or that a callee brought and had judged for itself.
    is_judged: Vec<bool>,
    /// These are of the function at hand, so far.
    growth: u32,
    frame_growth: u32,
    depth: u32,
}

/// The largest that a callee may be at a call that is not cold.
fn limit(callee: &Function, usage: Usage, is_in_loop: bool) -> u32 {
    match () {
        _ if callee.has(FunctionOption::AlwaysInline) => ALWAYS_LIMIT,
        _ if usage.is_called_once() => CALLED_ONCE_LIMIT,
        _ if callee.has(FunctionOption::Small) => 0,
        _ if callee.has(FunctionOption::Inline) => READY_LIMIT,
        _ if is_in_loop => LOOP_LIMIT,
        _ => USUAL_LIMIT,
    }
}

impl Inliner {
    pub fn reset(&mut self) {
        self.is_judged.clear();
        (self.growth, self.frame_growth, self.depth) = (0, 0, 0);
    }

    /// Keeps a copy of an optimised function for its callers, if they may want it. Returns whether all of them may well.
    pub(crate) fn offer(&mut self, input: Input, graph: &Graph, member: Member) -> bool {
        let (size, limit) = (inline_cost::size(graph), limit(input.function, member.usage(), true));
        let shrinking = if input.options.thorough { MAX_SHRINKING } else { USUAL_SHRINKING };
        let most = if limit > READY_LIMIT { limit } else { shrinking * limit.max(CALL_COST) };
        if size > most || self.depth >= MAX_DEPTH || !inline_cost::can_be_inlined(input, graph) {
            return false;
        }
        let graph = self.importer.compact(graph);
        let slot_bytes = graph.slots.iter().fold(0, |sum: u32, slot| sum.saturating_add(slot.bytes));
        let writes = graph.order.iter().any(|&block| graph.block_effects(block).intersects(Effects::OVERWRITES));
        member.callees.bodies[member.index]
            .get_or_init(|| Box::new(Body { graph, size, slot_bytes, depth: self.depth, writes }));
        size <= limit + CALL_COST && !member.usage().is_address_taken
    }

    /// Returns whether it has inlined anything.
    pub(crate) fn run(&mut self, input: Input, graph: &mut Graph, member: Member) -> bool {
        // A callee's values would have to outlast the second return, as its own frame need not.
        if graph.returns_twice {
            return false;
        }
        self.choose(input, graph, member);
        if self.chosen.is_empty() {
            return false;
        }
        let (first_new, mut writes) = (graph.nodes.len(), false);
        let mut cursor = Cursor::new(graph, input.module);
        // Last first, so that splitting a block moves each node once.
        while let Some((call, index)) = self.chosen.pop() {
            let body = member.callees.bodies[index].get().expect("only those with a body are chosen");
            self.inline(input, &mut cursor, call, (index, body));
            (self.depth, writes) = (self.depth.max(body.depth + 1), writes || body.writes);
        }
        // The call told `load.immutable` that memory may have changed, both on the way in and on the way out.
        for node in &mut graph.nodes[if writes { 0 } else { first_new }..] {
            if let Kind::Load(access) = &mut node.kind
                && access.op == Op::LoadImmutable
            {
                access.op = Op::Load;
            }
        }
        graph.recompute_analyses();
        graph.resolve_all();
        true
    }

    fn choose(&mut self, input: Input, graph: &mut Graph, member: Member) {
        self.is_judged.resize(graph.nodes.len(), false);
        for &block in &graph.order {
            for (call, node) in graph.nodes_of(block) {
                if let Kind::Call(.., list) = node.kind
                    && let Kind::Symbol(symbol, 0) = graph.nodes[graph.list(list)[0]].kind
                    && !std::mem::replace(&mut self.is_judged[call], true)
                    && let Some(index) = member.callees.call_graph.function(symbol)
                    && member.callees.call_graph.usage[index].level < member.usage().level
                {
                    self.chosen.push((call, index));
                }
            }
        }
        if !self.chosen.is_empty() {
            block_order::find_cold_blocks(graph);
            let mut chosen = std::mem::take(&mut self.chosen);
            chosen.retain(|&(call, index)| self.admits(input, graph, call, member, index));
            self.chosen = chosen;
        }
    }

    /// Judges a direct call, and counts its cost if it is to be inlined.
    fn admits(&mut self, input: Input, graph: &mut Graph, value: Value, member: Member, index: usize) -> bool {
        let call = &graph.nodes[value];
        let (callee, usage) = (&input.module.functions()[index], member.callees.call_graph.usage[index]);
        let (Kind::Call(_, id, _), Some(body)) = (call.kind, member.callees.bodies[index].get()) else { return false };
        let signature = &input.module.signatures()[id];
        let is_overaligned = |form| matches!(form, Form::Struct(_)) && input.aggregate(form).align > STACK_ALIGN;
        if id != callee.signature
            || signature.convention != input.signature().convention
            || signature.param_forms().chain(signature.result_forms()).any(is_overaligned)
            || !inline_pads::can_merge(graph, value, &body.graph)
        {
            return false;
        }
        let (arguments, is_forced) = (&graph.operands(call)[1..], callee.has(FunctionOption::AlwaysInline));
        let is_cold = graph.blocks[call.block].cold || body.graph.blocks[Block::ENTRY].cold;
        let saved = CALL_COST + arguments.len() as u32;
        let limit = saved
            + match is_forced || !is_cold && (!input.wants_small_code() || usage.is_called_once()) {
                true => limit(callee, usage, graph.loops.innermost[call.block] != LoopId::NONE),
                false => 0,
            };
        let (growth, frame_growth) =
            (self.growth + body.size.saturating_sub(saved), self.frame_growth.saturating_add(body.slot_bytes));
        let has_room = match is_forced {
            true => growth <= MAX_FORCED_GROWTH && frame_growth <= 64 * MAX_FRAME_GROWTH,
            false => growth <= MAX_GROWTH + input.function.size() as u32 && frame_growth <= MAX_FRAME_GROWTH,
        };
        let pays = |estimator: &mut Estimator| {
            body.size <= limit
                || body.size <= MAX_SHRINKING * limit && estimator.fits(graph, arguments, &body.graph, limit)
        };
        let is_admitted = has_room && pays(&mut self.estimator);
        if is_admitted {
            (self.growth, self.frame_growth) = (growth, frame_growth);
            graph.personality = graph.personality.or(body.graph.personality);
        }
        is_admitted
    }

    fn inline(&mut self, input: Input, cursor: &mut Cursor, call: Value, (index, body): (usize, &Body)) {
        let Node { kind: Kind::Call(_, id, list), block, origin, .. } = cursor.graph.nodes[call] else {
            unreachable!("it is a call")
        };
        let (signature, callee) = (&input.module.signatures()[id], &input.module.functions()[index]);
        cursor.go_before(call);
        self.arguments.clear();
        for ((at, form), &ty) in list.range().skip(1).zip(signature.param_forms()).zip(&callee.reg_types) {
            let mut argument = cursor.graph.lists[at];
            if let Some(own) = temporary(input, cursor, form) {
                copy_struct(input, cursor, form, own, argument);
                argument = own;
            }
            self.arguments.push(cursor.cast(argument, ty));
        }
        let returned = signature.result_forms().next().and_then(|form| Some((form, temporary(input, cursor, form)?)));

        let graph = &mut *cursor.graph;
        let (pad, after) = (inline_pads::pad_of(graph, call), graph.split_block_after(call));
        if pad.is_some() {
            graph.blocks[after].terminator = Terminator::Jump(graph.successors(after)[0], Span::default());
        }
        graph.remove(call);
        let phis = take_results(graph, after, returned.map(|it| it.1));
        let (arguments, inlined) = (Some(&*self.arguments), Some((index as u32, origin)));
        let (first_new, first_slot) = (graph.nodes.len(), graph.slots.len());
        let entry = self.importer.import(graph, &body.graph, Destination { block, arguments, inlined });
        graph.blocks[block].terminator = Terminator::Jump(entry, Span::default());
        self.pass_over_judged_calls(graph, first_new, body);
        let copied = entry.index()..graph.blocks.len();
        pad.inspect(|&pad| inline_pads::lead_to_pad(cursor, copied, pad));

        for exit in (entry.index()..cursor.graph.blocks.len()).map(Block::new) {
            let Terminator::Return(results) = cursor.graph.blocks[exit].terminator else { continue };
            cursor.go_before_terminator(exit);
            if let Some((form, own)) = returned {
                copy_struct(input, cursor, form, own, cursor.graph.list(results)[0]);
            }
            for (at, phi) in results.range().zip(phis.range()) {
                if cursor.graph.lists[phi] != Value::NONE {
                    let ty = cursor.graph.nodes[cursor.graph.lists[phi]].ty;
                    cursor.graph.lists[at] = cursor.cast(cursor.graph.lists[at], ty);
                }
            }
            let arguments = Span { end: results.start + phis.len() as u32, ..results };
            cursor.graph.blocks[exit].terminator = Terminator::Jump(after, arguments);
        }
        bound_lifetimes(cursor, first_slot, block, [Some(after), pad.map(|it| it.1)]);
    }

    /// The callee has left its direct calls as they are, and so does its caller. That also ends any recursion.
    fn pass_over_judged_calls(&mut self, graph: &Graph, first_new: usize, body: &Body) {
        self.is_judged.resize(graph.nodes.len(), false);
        let is_call = |node: &&Node| matches!(node.kind, Kind::Call(..));
        let copies = (first_new..graph.nodes.len()).filter(|&at| is_call(&&graph.nodes[at]));
        for (copy, call) in copies.zip(body.graph.nodes.iter().filter(is_call)) {
            self.is_judged[copy] = body.graph.nodes[body.graph.operands(call)[0]].is_constant();
        }
    }
}

/// Says that the callee's slots, from an index on, live from the end of one block to the start of others. So those of
/// different calls can share their room.
fn bound_lifetimes(cursor: &mut Cursor, first_slot: usize, before: Block, after: [Option<Block>; 2]) {
    for slot in (first_slot..cursor.graph.slots.len()).map(SlotId::new) {
        if let SlotKind::Own(_) = cursor.graph.slots[slot].kind {
            let operands = [cursor.graph.address(Kind::Slot(slot, 0)), Value::NONE, Value::NONE];
            cursor.go_before_terminator(before);
            cursor.effect(Kind::Impure(Op::LifetimeStart), operands);
            for block in after.into_iter().flatten() {
                (cursor.block, cursor.before) = (block, cursor.graph.first(block));
                cursor.effect(Kind::Impure(Op::LifetimeEnd), operands);
            }
        }
    }
}

/// Turns the results of a call, which start a block, into its phis. A struct's is the address that it is copied to.
fn take_results(graph: &mut Graph, block: Block, returned: Option<Value>) -> Span {
    let start = graph.lists.len();
    while let result = graph.first(block)
        && let Kind::Result(index) = graph.nodes[result].kind
    {
        if let Some(address) = returned {
            graph.replace(result, address);
        } else {
            // A result that nothing reads may have gone.
            graph.lists.resize(start + index as usize, Value::NONE);
            graph.remove(result);
            graph.nodes[result].kind = Kind::Phi(index);
            graph.lists.push(result);
        }
    }
    graph.blocks[block].phis = Span::new(start, graph.lists.len());
    graph.blocks[block].phis
}

/// The address of room for a copy, if the form is that of a struct.
fn temporary(input: Input, cursor: &mut Cursor, form: Form) -> Option<Value> {
    let aggregate = matches!(form, Form::Struct(_)).then(|| input.aggregate(form))?;
    let kind = SlotKind::Temporary { origin: u32::MAX };
    let slot = cursor.graph.new_slot(Slot { bytes: aggregate.size.max(1), align: aggregate.align, kind });
    cursor.effect(Kind::LifetimeStart(slot), [Value::NONE; 3]);
    Some(cursor.graph.address(Kind::Slot(slot, 0)))
}

fn copy_struct(input: Input, cursor: &mut Cursor, form: Form, to: Value, from: Value) {
    let bytes = cursor.graph.number(Type::I64, input.aggregate(form).size.into());
    cursor.effect(Kind::Impure(Op::Copy), [to, from, bytes]);
}
