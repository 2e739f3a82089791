//! The walk down the dominator tree that seven optimisations share. It also removes the phis that they make redundant.
//!
//! Each has its own file and its own state, and this one only says when it is asked. They share the walk for speed,
//! and because each gives the others more to do: a folded constant decides a branch, which leaves a phi one argument,
//! and so on. A definition is visited before its readers, so these see it in its simplest form.

use mach::flow::Block;
use mach::{Effects, Op, Type};

use super::bounds_checks::{BoundsChecks, Site};
use super::epochs::Epochs;
use super::gvn::Gvn;
use super::load_elimination::{LoadElimination, Source};
use super::value_ranges::ValueRanges;
use super::{addresses, constant_folding, pieces, redundant_phis, rewrite};
use crate::input::Input;
use crate::ssa::{Builder, Graph, Kind, Node, Terminator, Value};
use crate::switches::Optimisation;

const NONE: Value = Value::NONE;

#[derive(Default)]
pub struct Simplifier {
    epochs: Epochs,
    ranges: ValueRanges,
    gvn: Gvn,
    loads: LoadElimination,
    bounds: BoundsChecks,
    /// By block. One that stays unvisited is behind a branch that is never taken.
    is_visited: Vec<bool>,
}

impl Simplifier {
    pub(crate) fn run(&mut self, input: Input, graph: &mut Graph) {
        self.epochs.reset(graph);
        self.ranges.reset();
        self.gvn.reset(input);
        self.loads.reset(input);
        self.bounds.reset(graph);
        mach::collections::refill(&mut self.is_visited, graph.blocks.len(), false);
        let mut walk = Walk { input, graph, state: self, block: Block::ENTRY, at: NONE, has_removed_edges: false };
        for index in 0..walk.graph.dominators.preorder.len() {
            walk.block(walk.graph.dominators.preorder[index]);
        }
        if walk.has_removed_edges | self.bounds.remove_proved(graph) {
            graph.remove_unreachable_blocks();
        }
    }
}

struct Walk<'a> {
    input: Input<'a>,
    graph: &'a mut Graph,
    state: &'a mut Simplifier,
    block: Block,
    /// The node that is being visited. What replaces it is built just before it.
    at: Value,
    has_removed_edges: bool,
}

impl Walk<'_> {
    fn block(&mut self, block: Block) {
        let (graph, state) = (&*self.graph, &mut *self.state);
        let (dominators, predecessors) = (&graph.dominators, graph.predecessors(block));
        // The walk has not met these edges yet. In a natural loop they are the back edges.
        let mut retreating = predecessors.iter().filter(|&&from| dominators.rank(from) >= dominators.rank(block));
        let has_retreating = retreating.clone().next().is_some();
        let is_irreducible = has_retreating && retreating.any(|&from| !dominators.dominates(block, from));
        if !(state.epochs.has_arrived(block) || is_irreducible && state.is_visited[dominators.parent(block)]) {
            return;
        }
        (self.block, state.is_visited[block]) = (block, true);
        state.epochs.enter(block);
        if is_irreducible {
            state.epochs.pass(Effects::ALL);
        } else if has_retreating {
            state.epochs.pass_loop(graph, block);
        }
        state.ranges.enter(graph, block);
        state.bounds.enter(block, &state.ranges);
        if let &[from] = predecessors
            && let Terminator::Branch(test, [taken, _]) = graph.blocks[from].terminator
        {
            self.assume(test, block == taken);
        }
        if !has_retreating && self.input.runs(Optimisation::RedundantPhis) {
            redundant_phis::remove_at_join(self.graph, block, |from| self.state.is_visited[from]);
        }

        self.at = self.graph.first(block);
        while self.at != NONE && !self.graph.is_overfull() {
            let (value, next) = (self.at, self.graph.next(self.at));
            if let Some(same) = self.node(value) {
                self.graph.replace(value, same);
            }
            self.at = next;
        }
        self.terminator(block);
    }

    /// Notes the outcome of a test, for the code that this place dominates.
    fn assume(&mut self, test: Value, holds: bool) {
        if self.input.runs(Optimisation::ValueRanges) || self.input.runs(Optimisation::BoundsChecks) {
            self.state.ranges.assume_test(self.graph, test, holds);
        }
    }

    /// Returns a value to replace the node with, if there is a better one.
    #[inline]
    fn node(&mut self, value: Value) -> Option<Value> {
        self.graph.resolve_operands(value);
        let node = &mut self.graph.nodes[value];
        node.epoch = self.state.epochs.now.roots;
        match node.kind {
            Kind::Pure(op) => {
                let (ty, args) = (node.ty, node.args);
                let folds = self.input.runs(Optimisation::ConstantFolding);
                let folded =
                    if folds { constant_folding::fold(self.graph, self.input.module, op, ty, args) } else { None };
                folded.or_else(|| self.pure(value, op, ty, args))
            }
            Kind::Load(_) => self.load(value),
            Kind::Store(_) => {
                self.fold_offset(value);
                self.state.loads.store(self.graph, &mut self.state.epochs, value);
                None
            }
            Kind::Check => {
                self.check(value);
                None
            }
            kind if !kind.effects().intersects(Effects::ORDERED | Effects::PINNED) => self.value_number(value),
            kind => {
                self.state.epochs.pass(kind.effects());
                None
            }
        }
    }

    /// Simplifies a pure node that constant folding has left.
    fn pure(&mut self, value: Value, op: Op, ty: Type, args: [Value; 3]) -> Option<Value> {
        if op.is_vector()
            && self.input.runs(Optimisation::ConstantFolding)
            && let Some(constant) = super::vector_folding::fold(self, op, ty, args)
        {
            return Some(constant);
        }
        let (mut op, args) = self.graph.canonical(op, args);
        if self.input.runs(Optimisation::ValueRanges) {
            op = self.state.ranges.known(self.graph, self.state.epochs.now.roots).cheaper(op, args[0], args[1]);
        }
        let node = &mut self.graph.nodes[value];
        (node.kind, node.args) = (Kind::Pure(op), args);
        if self.input.runs(Optimisation::Rewrite)
            && let Some(simpler) = rewrite::simplify(self, value)
        {
            return Some(self.cast(simpler, ty));
        }
        if self.input.runs(Optimisation::ValueRanges) {
            let known = self.state.ranges.known(self.graph, self.state.epochs.now.roots);
            if let Some(holds) = known.decide(op, args[0], args[1]) {
                return Some(self.graph.number(ty, holds.into()));
            }
            if let Some(same) = known.unchanged(op, args[0], args[1]) {
                return Some(self.cast(same, ty));
            }
        }
        self.value_number(value)
    }

    #[inline]
    fn value_number(&mut self, value: Value) -> Option<Value> {
        self.state.gvn.find_or_record(self.graph, &self.state.epochs, value)
    }

    fn fold_offset(&mut self, access: Value) {
        if self.input.runs(Optimisation::Addresses) {
            addresses::fold_offset(self.input, self, access);
            addresses::narrow_stored(self.graph, access);
        }
    }

    fn load(&mut self, value: Value) -> Option<Value> {
        self.fold_offset(value);
        if self.input.runs(Optimisation::ConstantFolding)
            && let Some(constant) = constant_folding::fold_load(self.input, self.graph, value)
        {
            return Some(constant);
        }
        if self.graph.nodes[self.graph.nodes[value].args[0]].kind == Kind::Pure(Op::Select)
            && let Some(chosen) = self.load_of_either(value)
        {
            return Some(chosen);
        }
        let source = self.state.loads.load(self.input, self.graph, &mut self.state.epochs, value)?;
        Some(self.loaded(value, source))
    }

    fn loaded(&mut self, load: Value, source: Source) -> Value {
        match (source, self.graph.nodes[load]) {
            (Source::Load(earlier), _) => earlier,
            (Source::Stored(stored, offset), Node { kind: Kind::Load(access), ty, .. }) => {
                pieces::part_of(self, stored, offset, access.chunk, ty)
            }
            _ => unreachable!("it is a load"),
        }
    }

    /// A load from one of two places whose contents are both known is a choice between those, as in a sorting network.
    #[cold]
    fn load_of_either(&mut self, load: Value) -> Option<Value> {
        let node = self.graph.nodes[load];
        let is_plain = matches!(node.kind, Kind::Load(access) if access.op == Op::Load) && !self.input.managed;
        if !is_plain || !matches!(node.ty, Type::I32 | Type::I64) || !self.input.runs(Optimisation::LoadElimination) {
            return None;
        }
        let [test, yes, no] = self.graph.nodes[node.args[0]].args;
        let [yes, no] = [yes, no].map(|address| {
            let trial = self.graph.new_node(Node::new(node.kind, node.ty, [address, NONE, NONE]));
            self.graph.insert(trial, self.block, load);
            self.fold_offset(trial);
            let source = self.state.loads.peek(self.input, self.graph, &self.state.epochs, trial);
            self.graph.remove(trial);
            source
        });
        let [yes, no] = [yes?, no?].map(|source| self.loaded(load, source));
        Some(self.build(Op::Select, node.ty, [test, yes, no]))
    }

    fn check(&mut self, check: Value) {
        let test = self.graph.nodes[check].args[0];
        let holds = self.input.runs(Optimisation::ConstantFolding) && self.graph.constant(test) == Some(1);
        if holds || self.value_number(check).is_some() {
            return self.graph.remove(check);
        }
        self.propose(test, Site::Check(check));
        self.assume(test, true);
    }

    fn propose(&mut self, test: Value, site: Site) {
        if self.input.runs(Optimisation::BoundsChecks) {
            let state = &mut *self.state;
            state.bounds.propose(self.graph, &state.ranges, state.epochs.now.roots, test, site);
        }
    }

    fn terminator(&mut self, block: Block) {
        self.graph.resolve_terminator(block);
        self.graph.blocks[block].epoch = self.state.epochs.now.roots;
        if self.input.runs(Optimisation::ConstantFolding) {
            self.has_removed_edges |= constant_folding::fold_branch(self.graph, block);
        }
        match self.graph.blocks[block].terminator {
            Terminator::Branch(test, _) => self.propose(test, Site::Branch(block)),
            Terminator::Jump(target, arguments) if !arguments.is_empty() => {
                self.state.bounds.jump(self.graph, &mut self.state.ranges, block, target)
            }
            _ => {}
        }
        if self.graph.blocks[block].is_self_tail_call {
            self.state.epochs.pass_self_tail_call(self.graph, block);
        }
        self.graph.successors(block).iter().for_each(|&successor| self.state.epochs.arrive(successor));
    }
}

impl Builder for Walk<'_> {
    #[inline]
    fn graph(&mut self) -> &mut Graph {
        self.graph
    }

    /// The rules leave arithmetic on constants to this, so it folds even where constant folding is switched off.
    fn build(&mut self, op: Op, ty: Type, args: [Value; 3]) -> Value {
        if let Some(constant) = constant_folding::fold(self.graph, self.input.module, op, ty, args) {
            return constant;
        }
        let mut node = Node::new(Kind::Pure(op), ty, args);
        (node.origin, node.epoch) = (self.graph.nodes[self.at].origin, self.state.epochs.now.roots);
        let value = self.graph.new_node(node);
        self.graph.insert(value, self.block, self.at);
        let Some(simpler) = self.pure(value, op, ty, args) else { return value };
        self.graph.remove(value);
        simpler
    }
}
