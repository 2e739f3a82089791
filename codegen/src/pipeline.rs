//! The passes, in their order. `docs/architecture.md` shows what each does to a small function.

use mach::compiled::CompiledFunction;
use mach::dominators::Dominators;
use mach::flow::Flow;
use mach::{Error, ErrorKind};

use crate::allocate::{self, Allocator};
use crate::budget::Failure;
use crate::emit::{EmitBuffers, Target};
use crate::input::{Input, Stage};
use crate::log::Log;
use crate::lower::{FrameLayout, Lowering};
use crate::optimise::*;
use crate::select::Selection;
use crate::ssa::debug::Joins;
use crate::ssa::{Construction, Duplicator, Graph};
use crate::switches::Optimisation;

/// Each round of optimisation gives the next more to do, but soon not enough to pay for it.
const MAX_ROUNDS: usize = 6;
/// A function of more Mach instructions than this is *hurried*, unless it has slots to promote or the options ask for
/// more: it gets one round. Code that keeps its locals in registers has little to gain from the others.
const MAX_UNHURRIED: usize = 400;

/// From verified Mach to a lowered graph. Each field holds the buffers of a pass.
#[derive(Default)]
pub(crate) struct MiddleEnd {
    graph: Graph,
    is_hurried: bool,
    /// Whether dead code has been removed since the last `simplify`.
    is_swept: bool,
    loop_rotation: LoopRotation,
    construction: Construction,
    slot_promotion: SlotPromotion,
    inliner: Inliner,
    simplifier: Simplifier,
    jump_threading: JumpThreading,
    duplicator: Duplicator,
    lowering: Lowering,
    block_order: BlockOrder,
    dead_code: DeadCode,
    sinking: Sinking,
    increments: Increments,
    frame_layout: FrameLayout,
    joins: Joins,
}

impl MiddleEnd {
    /// Builds the graph, and optimises it while it is abstract. Returns whether its callers may well all inline it.
    pub fn optimise(
        &mut self,
        input: Input,
        flow: (&Flow, &Dominators),
        member: Option<Member>,
        log: &mut Log,
    ) -> Result<bool, Failure> {
        let flow =
            if input.runs(Optimisation::LoopRotation) { self.loop_rotation.run(input.function, flow) } else { flow };
        self.construction.run(input, flow, &mut self.graph)?;
        log.pass_done("construct", input, &self.graph)?;
        self.is_hurried = false;
        if !input.options.optimise {
            return Ok(false);
        }
        // A function that is too tangled gets nothing that would give it more phis, or longer live ranges.
        if input.budget.demotes {
            return self.simplify(input, log).map(|()| false);
        }
        let member = member.filter(|_| input.runs(Optimisation::Inlining));
        self.inliner.reset();
        let has_promoted =
            self.promote_slots(input, log)? | (self.inline(input, member, log)? && self.promote_slots(input, log)?);
        let is_large = !input.options.thorough && input.function.size() > MAX_UNHURRIED;
        self.is_hurried = is_large && !has_promoted || input.options.always_hurries;
        for round in 1.. {
            self.simplify(input, log)?;
            if round == MAX_ROUNDS
                || self.is_hurried
                || !(self.copy_blocks(input, log)?
                    | self.promote_slots(input, log)?
                    | self.inline(input, member, log)?)
            {
                break;
            }
        }
        let Some(member) = member.filter(|member| member.is_candidate()) else { return Ok(false) };
        if !self.is_swept {
            self.dead_code.sweep(input, &mut self.graph);
        }
        Ok(self.inliner.offer(input, &self.graph, member))
    }

    fn promote_slots(&mut self, input: Input, log: &mut Log) -> Result<bool, Failure> {
        let has_changed = input.runs(Optimisation::SlotPromotion) && self.slot_promotion.run(input, &mut self.graph)?;
        if has_changed {
            log.pass_done("slot_promotion", input, &self.graph)?;
        }
        Ok(has_changed)
    }

    fn inline(&mut self, input: Input, member: Option<Member>, log: &mut Log) -> Result<bool, Failure> {
        let has_changed = member.is_some_and(|member| self.inliner.run(input, &mut self.graph, member));
        if has_changed {
            log.pass_done("inlining", input, &self.graph)?;
        }
        Ok(has_changed)
    }

    /// Threading may move a loop's test, so the passes over loops wait until it finds nothing more to do.
    fn copy_blocks(&mut self, input: Input, log: &mut Log) -> Result<bool, Failure> {
        let (graph, duplicator) = (&mut self.graph, &mut self.duplicator);
        if input.runs(Optimisation::JumpThreading) && graph.has_jumps() {
            self.jump_threading.run(input, graph, duplicator);
        }
        if !duplicator.has_copies() && !graph.loops.is_empty() {
            find_cold_blocks(graph);
            if input.runs(Optimisation::Unrolling) {
                unrolling::run(graph, duplicator);
            }
            if input.runs(Optimisation::LoopRotation) && !duplicator.has_copies() {
                late_rotation::run(graph, duplicator);
            }
        }
        let has_changed = duplicator.finish(input, graph)?;
        if has_changed {
            log.pass_done("copy_blocks", input, &self.graph)?;
        }
        Ok(has_changed)
    }

    /// Simplifies the nodes, and then clears away what that leaves behind.
    fn simplify(&mut self, input: Input, log: &mut Log) -> Result<(), Failure> {
        let graph = &mut self.graph;
        // Constant folding, rewrites, value ranges, GVN, load elimination and bounds checks, in one walk.
        self.simplifier.run(input, graph);
        log.pass_done("simplify", input, graph)?;
        self.is_swept = false;
        // With no jumps there is nothing to merge, and dead code can wait unless it keeps a slot in memory.
        if !graph.has_jumps() && graph.slots.is_empty() {
            return Ok(());
        }
        if input.runs(Optimisation::RedundantPhis) {
            redundant_phis::run(graph);
        }
        if self.is_hurried {
            return Ok(log.pass_done("redundant_phis", input, graph)?);
        }
        self.is_swept = true;
        let uses = self.dead_code.sweep(input, graph);
        if input.runs(Optimisation::BlockMerging) {
            block_merging::run(graph, uses);
        }
        if input.runs(Optimisation::IdlePads) && graph.personality.is_some() {
            idle_pads::run(graph);
        }
        Ok(log.pass_done("block_merging", input, graph)?)
    }

    /// What would only hinder the passes above, or a caller that inlines this. Returns whether it has changed anything.
    fn reshape(&mut self, input: Input, log: &mut Log) -> Result<bool, Failure> {
        let (graph, mut has_changed) = (&mut self.graph, false);
        if input.runs(Optimisation::DeadStores) {
            dead_stores::run(input, graph);
        }
        if input.runs(Optimisation::IfConversion) {
            has_changed |= if_conversion::run(input, graph);
        }
        if input.runs(Optimisation::EarlyReturns) {
            has_changed |= early_returns::run(input, graph, &mut self.duplicator)?;
        }
        if input.runs(Optimisation::Failures) {
            failures::run(input, graph);
        }
        log.pass_done("reshape", input, graph)?;
        Ok(has_changed)
    }

    pub fn lower(&mut self, input: Input, log: &mut Log) -> Result<&Graph, Failure> {
        let has_time = input.options.optimise && !input.budget.demotes && !self.is_hurried;
        let has_changed = has_time && self.reshape(input, log)?;
        let has_expanded = self.lowering.run(input, &mut self.graph);
        log.pass_done("lower", input, &self.graph)?;
        if has_time && has_expanded {
            self.promote_slots(input, log)?;
        }
        if input.options.optimise && (has_expanded || has_changed) {
            self.simplify(input, log)?;
        }
        let graph = &mut self.graph;
        let mut done = |pass: &str, graph: &Graph| log.pass_done(pass, input, graph);
        self.block_order.run(input, graph);
        done("block_order", graph)?;
        if !input.options.optimise && input.runs(Optimisation::RedundantPhis) {
            redundant_phis::run(graph);
            done("redundant_phis", graph)?;
        }
        if has_time && input.runs(Optimisation::Sinking) {
            self.sinking.run(graph);
            done("sinking", graph)?;
        }
        if input.runs(Optimisation::Twins) {
            twins::run(input.module, graph);
            done("twins", graph)?;
        }
        self.dead_code.run(input, graph);
        done("dead_code", graph)?;
        if input.runs(Optimisation::ExtendingLoads) {
            extending_loads::run(graph);
            done("extending_loads", graph)?;
        }
        if input.runs(Optimisation::Licm) {
            licm::run(graph);
            done("licm", graph)?;
        }
        if input.runs(Optimisation::StrengthReduction) && strength_reduction::run(input, graph) {
            self.dead_code.run(input, graph);
            done("strength_reduction", graph)?;
        }
        if input.runs(Optimisation::Increments) {
            self.increments.run(graph);
            done("increments", graph)?;
        }
        self.frame_layout.run(input, graph);
        done("frame_layout", graph)?;
        self.joins.run(graph);

        log.graph_done(input, graph);
        Ok(graph)
    }
}

/// From a lowered graph to the bytes of one target.
pub(crate) struct BackEnd<T: Target> {
    selection: Selection<T>,
    allocator: Allocator,
    emitter: EmitBuffers,
}

impl<T: Target> BackEnd<T> {
    pub fn run(&mut self, input: Input, graph: &Graph, log: &mut Log) -> Result<CompiledFunction, Failure> {
        let selection = &mut self.selection;
        selection.select(input, graph)?;
        log.stage_done(Stage::Select, |dump| *dump = selection.display(input, None).to_string());

        let wanted = input.options.checks_allocation.then(|| selection.code.operands.clone());
        let allocation = self.allocator.allocate(&mut selection.code)?;
        if let Some(Err(fault)) = wanted.map(|wanted| allocate::check::check(&selection.code, &wanted, allocation)) {
            let message = format!("the allocation is wrong: {fault}");
            return Err(Error::in_function(input.module, input.function, message)
                .with_kind(ErrorKind::Internal)
                .into());
        }
        log.stage_done(Stage::Allocate, |dump| *dump = selection.display(input, Some(allocation)).to_string());

        let compiled = self.emitter.emit(input, selection, allocation)?;
        log.stage_done(Stage::Emit, |_| {});
        Ok(compiled)
    }
}

impl<T: Target> Default for BackEnd<T> {
    fn default() -> Self {
        Self { selection: Selection::default(), allocator: Allocator::default(), emitter: EmitBuffers::default() }
    }
}
