//! What the branches and checks that dominate a place say about integers, and so which comparisons are decided there.

use mach::{Chunk, Op, Type};

use super::range::{Outcomes, Range};
use super::{Graph, Kind, Value};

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
    /// The heap epoch that it holds in.
    epoch: u32,
    /// The height of the stack just after the fact about `value` before this one.
    previous: u32,
}

#[derive(Default)]
pub(super) struct Facts {
    stack: Vec<Fact>,
    /// By value, the height just after its latest fact. It may be short.
    latest: Vec<u32>,
}

impl Facts {
    pub fn height(&self) -> usize {
        self.stack.len()
    }

    #[inline]
    pub fn forget_above(&mut self, height: usize) {
        while self.stack.len() > height
            && let Some(fact) = self.stack.pop()
        {
            self.latest[fact.value] = fact.previous;
        }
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
                self.stack.push(Fact { value, other, outcomes, epoch, previous });
            }
        }
    }

    /// What is known in a heap epoch, from the facts below a height.
    pub fn view<'a>(&'a self, graph: &'a Graph, epoch: u32, height: usize) -> View<'a> {
        View { facts: self, graph, epoch, height: height as u32 }
    }
}

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    facts: &'a Facts,
    graph: &'a Graph,
    epoch: u32,
    height: u32,
}

impl View<'_> {
    #[inline]
    pub fn decide(self, op: Op, x: Value, y: Value) -> Option<bool> {
        let (asked, known) = (Outcomes::of(op)?, self.outcomes(x, y));
        [(asked, true), (asked.negated(), false)].into_iter().find(|it| known.implies(it.0)).map(|it| it.1)
    }

    pub fn proves(self, op: Op, x: Value, y: Value) -> bool {
        self.decide(op, x, y) == Some(true)
    }

    pub fn is_natural(self, value: Value) -> bool {
        self.range(value, DEPTH).low >= 0
    }

    /// What `asr` gives back unchanged, if it undoes an `lsl` that lost no bits.
    #[inline]
    pub fn unshifted(self, op: Op, x: Value, count: Value) -> Option<Value> {
        let (Op::Asr, Some((Op::Lsl, [inner, same, _]))) = (op, self.graph.definition(x, self.epoch)) else {
            return None;
        };
        let (bits, range) = (self.graph.nodes[x].ty.bits(), self.range(inner, DEPTH));
        let kept = Range::signed(bits - (self.graph.constant(count)? as u32 & (bits - 1)));
        (same == count && range.low >= kept.low && range.high <= kept.high).then_some(inner)
    }

    fn about(self, value: Value) -> impl Iterator<Item = Fact> {
        let at = move |height: u32| Some((height, *self.facts.stack.get((height as usize).checked_sub(1)?)?));
        let latest = self.facts.latest.get(value.index()).and_then(|&height| at(height));
        let all = std::iter::successors(latest, move |(_, fact)| at(fact.previous)).take(MAX_CONSULTED);
        all.filter(move |&(height, fact)| {
            height <= self.height && (fact.epoch == ANY_EPOCH || fact.epoch == self.epoch)
        })
        .map(|(_, fact)| fact)
    }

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
            Kind::Const => return Range::new(node.number, node.number),
            Kind::Load(_, Chunk::U8) => Range::new(0, u8::MAX.into()),
            Kind::Load(_, Chunk::U16) => Range::new(0, u16::MAX.into()),
            Kind::Load(_, Chunk::U32) if node.ty == Type::I64 => Range::new(0, u32::MAX.into()),
            Kind::Load(_, chunk @ (Chunk::I8 | Chunk::I16 | Chunk::I32)) => Range::signed(8 * chunk.bytes()),
            _ if depth == 0 => return whole,
            Kind::Pure(op) if !node.sees_heap => Range::of(op, node.ty, |at| self.range(node.args[at], depth - 1)),
            _ => whole,
        };
        let facts = self.about(value).take(if depth == 0 { 0 } else { MAX_CONSULTED });
        facts.fold(own, |range, fact| range.given(fact.outcomes, self.range(fact.other, depth - 1)))
    }
}
