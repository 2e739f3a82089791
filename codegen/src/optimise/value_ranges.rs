//! Value range propagation: decides a comparison from the ranges of its operands, and from the tests that dominate it.
//!
//! Each branch or check that the walk passes leaves a *fact*: the ways in which two values can still compare. Facts lie
//! on a stack, and go when the walk leaves the blocks that they hold in. Ranges are not stored. They are worked out on
//! demand, from a few facts and a few levels of definitions, so each question takes constant time.

use mach::flow::Block;
use mach::{Chunk, Op, Type};

use super::induction::Counter;
use super::intervals::{Outcomes, Range};
use crate::machine::Class;
use crate::ssa::{Graph, Kind, Value};

/// How many of the latest facts about a value are consulted.
const MAX_CONSULTED: usize = 6;

/// Through how many definitions and facts a range is followed.
const DEPTH: u32 = 2;

const ANY_EPOCH: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Fact {
    value: Value,
    other: Value,
    outcomes: Outcomes,
    /// The epoch of the roots that it holds in.
    epoch: u32,
    /// The height of the stack just after the fact about `value` before this one.
    previous: u32,
    /// It holds in the blocks that this one dominates.
    block: Block,
}

#[derive(Default)]
pub(super) struct ValueRanges {
    stack: Vec<Fact>,
    /// By value: the height of the stack just after its latest fact. It may be short.
    latest: Vec<u32>,
    /// Where the walk is.
    block: Block,
}

impl ValueRanges {
    pub fn reset(&mut self) {
        self.forget_above(0);
    }

    #[inline]
    pub fn enter(&mut self, graph: &Graph, block: Block) {
        self.block = block;
        while let Some(fact) = self.stack.pop_if(|fact| !graph.dominators.dominates(fact.block, block)) {
            self.latest[fact.value] = fact.previous;
        }
    }

    pub fn height(&self) -> u32 {
        self.stack.len() as u32
    }

    pub fn forget_above(&mut self, height: u32) {
        self.stack.drain(height as usize..).rev().for_each(|fact| self.latest[fact.value] = fact.previous);
    }

    /// Notes that a value, which is 0 or 1, is `holds`.
    pub fn assume_test(&mut self, graph: &Graph, test: Value, holds: bool) {
        let node = &graph.nodes[test];
        if let Kind::Pure(op) = node.kind
            && let Some(outcomes) = Outcomes::of(op)
        {
            let outcomes = if holds { outcomes } else { outcomes.negated() };
            self.assume(graph, node.args[0], outcomes, node.args[1], node.epoch);
        }
    }

    pub fn assume(&mut self, graph: &Graph, x: Value, outcomes: Outcomes, y: Value, epoch: u32) {
        let types = [x, y].map(|it| graph.nodes[it].ty);
        let is_null_test = types[0] == Type::Val && graph.constant(y) == Some(0) && outcomes.is_equality();
        // Of all that is known of a root, only whether it is null outlasts a collection.
        let lasts = is_null_test || !types.iter().any(|ty| ty.is_managed());
        let epoch = if lasts { ANY_EPOCH } else { epoch };
        for (value, outcomes, other) in [(x, outcomes, y), (y, outcomes.swapped(), x)] {
            if graph.constant(value).is_none() {
                if self.latest.len() <= value.index() {
                    self.latest.resize(graph.nodes.len(), 0);
                }
                let previous = std::mem::replace(&mut self.latest[value], self.stack.len() as u32 + 1);
                self.stack.push(Fact { value, other, outcomes, epoch, previous, block: self.block });
            }
        }
    }

    /// What is known here, in an epoch of the roots.
    #[inline]
    pub fn known<'a>(&'a self, graph: &'a Graph, epoch: u32) -> Known<'a> {
        Known { facts: self, graph, epoch, height: self.height() }
    }

    /// What the facts below a height of the stack say, whatever the collector has done since.
    pub fn known_below<'a>(&'a self, graph: &'a Graph, height: u32) -> Known<'a> {
        Known { facts: self, graph, epoch: ANY_EPOCH, height }
    }
}

/// Answers questions about values from some of the facts.
#[derive(Clone, Copy)]
pub(super) struct Known<'a> {
    facts: &'a ValueRanges,
    graph: &'a Graph,
    epoch: u32,
    height: u32,
}

impl Known<'_> {
    #[inline]
    pub fn decide(self, op: Op, x: Value, y: Value) -> Option<bool> {
        let (asked, known) = (Outcomes::of(op)?, self.outcomes(x, y));
        [(asked, true), (asked.negated(), false)].into_iter().find(|it| known.implies(it.0)).map(|it| it.1)
    }

    pub fn proves(self, op: Op, x: Value, y: Value) -> bool {
        self.decide(op, x, y) == Some(true)
    }

    /// The one number that a value can be, if there is only one.
    pub fn number(self, value: Value) -> Option<i64> {
        let is_integer = Class::of(self.graph.nodes[value].ty) == Class::Int;
        let only = || is_integer.then(|| self.range(value, DEPTH)).filter(|it| it.low == it.high).map(|it| it.low);
        self.graph.constant(value).or_else(only)
    }

    /// Whether it is at least 0.
    pub fn is_natural(self, value: Value) -> bool {
        self.range(value, DEPTH).low >= 0
    }

    /// The unsigned form of a signed op, where that takes fewer instructions and no operand is negative.
    #[inline]
    pub fn cheaper(self, op: Op, x: Value, y: Value) -> Op {
        let unsigned = match op {
            Op::Sext => Op::Zext,
            Op::Div if self.graph.constant(y) > Some(0) => Op::Udiv,
            Op::Mod if self.graph.constant(y) > Some(0) => Op::Umod,
            _ => return op,
        };
        if self.is_natural(x) { unsigned } else { op }
    }

    /// The value that an op gives back as it is, because that is small enough.
    #[inline]
    pub fn unchanged(self, op: Op, x: Value, y: Value) -> Option<Value> {
        let (inner, kept) = match op {
            Op::Asr => return self.unshifted(x, y),
            Op::And => {
                (x, Range::new(0, self.graph.constant(y).filter(|&mask| mask > 0 && mask & mask.wrapping_add(1) == 0)?))
            }
            Op::Sext8 => (x, Range::signed(8)),
            Op::Sext16 => (x, Range::signed(16)),
            Op::Sext if let Some((Op::Trunc, [wide, ..])) = self.graph.definition(x, self.epoch) => {
                (wide, Range::signed(32))
            }
            _ => return None,
        };
        let range = self.range(inner, DEPTH);
        (range.low >= kept.low && range.high <= kept.high).then_some(inner)
    }

    /// What an `asr` gives, if it undoes an `lsl` that lost no bits.
    fn unshifted(self, x: Value, count: Value) -> Option<Value> {
        let (Op::Lsl, [inner, same, _]) = self.graph.definition(x, self.epoch)? else { return None };
        let (bits, range) = (self.graph.nodes[x].ty.bits(), self.range(inner, DEPTH));
        let kept = Range::signed(bits - (self.graph.constant(count)? as u32 & (bits - 1)));
        (same == count && range.low >= kept.low && range.high <= kept.high).then_some(inner)
    }

    /// The latest facts about a value.
    fn about(self, value: Value) -> impl Iterator<Item = Fact> {
        let at = move |height: u32| Some((height, *self.facts.stack.get((height as usize).checked_sub(1)?)?));
        let latest = self.facts.latest.get(value.index()).and_then(|&height| at(height));
        let all = std::iter::successors(latest, move |(_, fact)| at(fact.previous)).take(MAX_CONSULTED);
        all.filter(move |&(height, fact)| {
            height <= self.height && (fact.epoch == ANY_EPOCH || fact.epoch == self.epoch)
        })
        .map(|(_, fact)| fact)
    }

    /// The ways in which two values can compare.
    fn outcomes(self, x: Value, y: Value) -> Outcomes {
        let mut known = self.range(x, DEPTH).outcomes(self.range(y, DEPTH)).and(self.related(x, y));
        // What is less than x without wrapping compares with y as x would, or lower.
        if let Some((Op::Add, [base, added, _])) = self.graph.definition(x, self.epoch)
            && let Some(added @ ..0) = self.graph.constant(added)
            && let Some(less) = Outcomes::of(Op::Lt)
            && self.range(base, DEPTH).low >= Range::signed(self.graph.nodes[x].ty.bits()).low - added
        {
            known = known.and(if base == y { less } else { less.then(self.related(base, y)) });
        }
        known
    }

    /// From the facts about the two, and about each with a third.
    fn related(self, x: Value, y: Value) -> Outcomes {
        self.about(x).fold(Outcomes::ALL, |known, first| match [first.other, y].map(|it| self.graph.constant(it)) {
            _ if first.other == y => known.and(first.outcomes),
            // A range cannot say that a number is above another unsigned, since it may then be negative.
            [Some(a), Some(b)] => known.and(first.outcomes.then(Range::new(a, a).outcomes(Range::new(b, b)))),
            _ => (self.about(first.other).filter(|second| second.other == y))
                .fold(known, |known, second| known.and(first.outcomes.then(second.outcomes))),
        })
    }

    fn range(self, value: Value, depth: u32) -> Range {
        let node = &self.graph.nodes[value];
        let whole = Range::signed(node.ty.bits());
        let own = match node.kind {
            Kind::Const(number) => return Range::new(number, number),
            // No object lies at address 0, or in the upper half.
            Kind::Slot(_, 0..) => return Range::new(1, i64::MAX),
            Kind::Load(access) => match access.chunk {
                Chunk::U8 => Range::new(0, u8::MAX.into()),
                Chunk::U16 => Range::new(0, u16::MAX.into()),
                Chunk::U32 if node.ty == Type::I64 => Range::new(0, u32::MAX.into()),
                Chunk::I8 | Chunk::I16 | Chunk::I32 => Range::signed(8 * access.chunk.bytes()),
                _ => whole,
            },
            _ if depth == 0 => return whole,
            Kind::Pure(op) if !self.graph.touches_roots(node) => {
                Range::of(op, node.ty, |at| self.range(self.graph.resolve(node.args[at]), depth - 1))
            }
            Kind::Phi(_) if let Some(counter) = Counter::of(self.graph, value) => self.counted(value, counter, depth),
            Kind::Phi(index) if !node.ty.is_managed() => self.joined(node.block, index as usize, whole),
            _ => whole,
        };
        let facts = self.about(value).take(if depth == 0 { 0 } else { MAX_CONSULTED });
        facts.fold(own, |range, fact| range.given(fact.outcomes, self.range(fact.other, depth - 1)))
    }

    /// That of a phi, from its arguments. They belong to earlier blocks and rounds, so no fact tells of them.
    fn joined(self, block: Block, index: usize, whole: Range) -> Range {
        let (graph, mut range) = (self.graph, Range::EMPTY);
        if graph.predecessors(block).len() > MAX_CONSULTED {
            return whole;
        }
        for &from in graph.predecessors(block) {
            // The walk may have folded away the jump.
            let Some(&argument) = graph.jump_arguments(from).get(index) else { return whole };
            let (argument, without_facts) = (graph.resolve(argument), Known { height: 0, ..self });
            let is_join = matches!(graph.nodes[argument].kind, Kind::Phi(_));
            range = range.or(without_facts.range(argument, u32::from(!is_join)));
            if range == whole {
                break;
            }
        }
        range
    }

    /// That of a loop's counter, from where it starts and from the tests that let the loop go on.
    fn counted(self, phi: Value, counter: Counter, depth: u32) -> Range {
        let (graph, whole) = (self.graph, Range::signed(self.graph.nodes[phi].ty.bits()));
        // Of the phi and of its next value, on the back edge.
        let mut guarded = [whole; 2];
        for (test, holds) in counter.guards(graph) {
            let Kind::Pure(op) = graph.nodes[test].kind else { continue };
            let Some(outcomes) = Outcomes::of(op).map(|it| if holds { it } else { it.negated() }) else { continue };
            let [x, y, _] = graph.nodes[test].args.map(|it| graph.resolve(it));
            for (x, outcomes, y) in [(x, outcomes, y), (y, outcomes.swapped(), x)] {
                if let Some(which) = [phi, counter.next].iter().position(|&it| it == x) {
                    guarded[which] = guarded[which].given(outcomes, self.range(y, 0));
                }
            }
        }
        self.range(counter.first, depth - 1).counted(counter.step, guarded, whole)
    }
}
