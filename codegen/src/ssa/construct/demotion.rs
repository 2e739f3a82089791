//! For a function that is too tangled for its budget: chooses the registers to keep in the frame, as `reg2mem` would.
//!
//! Each register is traced back from its reads to its assignments, for a bounded number of edges. One whose trace ends
//! in time stays in SSA form, with a phi at each join that it is live into. The others are *demoted*: each has a cell,
//! which every assignment writes and every block that reads it loads. So the live ranges add up to a linear size.

use std::cmp::Reverse;

use mach::collections::{Lists, refill};
use mach::dominators::Dominators;
use mach::flow::{Block, Ending, Flow};
use mach::{Detail, Instruction, Op, Reg};

use crate::input::Input;

/// How many edges any register may be live along.
const OWN_EDGES: usize = 48;
/// How many registers may be live throughout. Those that are read most get the chance first.
const LONG_LIVED: usize = 12;

/// Where each register is mentioned.
pub(super) struct Mentions<'a> {
    /// In a block that has not assigned it before.
    pub reads: &'a [(Reg, Block)],
    pub assignments: &'a [(Reg, Block)],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Treatment {
    /// It has the phis that the trace found.
    Traced,
    Demoted,
    /// It has the usual phis, whatever they cost. Where a product fuses depends on just where those are.
    Usual,
}

#[derive(Default)]
pub(super) struct Demotion {
    /// By register. It is empty if nothing is demoted.
    pub treatments: Vec<Treatment>,
    reads: Lists<Block>,
    assigning: Lists<Block>,
    /// By block: the register that was last found assigned there, and live into it.
    assigns: Vec<Option<Reg>>,
    live_in: Vec<Option<Reg>>,
    stack: Vec<Block>,
}

impl Demotion {
    /// Adds the phis of the traced registers to `phis`.
    pub fn choose(
        &mut self,
        input: Input,
        (flow, dominators): (&Flow, &Dominators),
        Mentions { reads, assignments }: Mentions,
        phis: &mut Vec<(Block, Reg)>,
    ) {
        let count = input.function.reg_types.len();
        self.reads.fill(count, reads.iter().map(|&(reg, block)| (reg.index(), block)));
        self.assigning.fill(count, assignments.iter().map(|&(reg, block)| (reg.index(), block)));
        refill(&mut self.assigns, flow.blocks.len(), None);
        refill(&mut self.live_in, flow.blocks.len(), None);
        self.set_apart(input);
        let mut regs: Vec<Reg> =
            (0..count).map(Reg::new).filter(|&it| self.treatments[it] == Treatment::Traced).collect();
        regs.sort_by_key(|reg| Reverse(self.reads[reg.index()].len()));
        let (own, mut shared) = match input.options.always_demotes {
            true => (3, flow.blocks.len()),
            false => (OWN_EDGES, LONG_LIVED * flow.blocks.len()),
        };
        for reg in regs {
            let (mut edges, start) = (own + shared, phis.len());
            if self.trace(flow, dominators, reg, &mut edges, phis).is_none() {
                self.treatments[reg] = Treatment::Demoted;
                phis.truncate(start);
            }
            shared = shared.min(edges);
        }
    }

    /// For the quick tier, in C functions: demotes each register that would have phis, with no tracing.
    pub fn choose_quickly(&mut self, input: Input, needs_phis: impl Iterator<Item = bool>) {
        if !calls_setjmp(input) {
            self.treatments.extend(needs_phis.map(|it| if it { Treatment::Demoted } else { Treatment::Usual }));
            self.keep_products(input);
        }
    }

    fn set_apart(&mut self, input @ Input { function, .. }: Input) {
        refill(&mut self.treatments, function.reg_types.len(), Treatment::Traced);
        // Such a call copies each value that is live across it, even within a block, so as few as possible should be.
        // But its second return undoes later assignments, which it cannot do to a cell.
        if calls_setjmp(input) {
            // By register: how many such calls come before its first assignment.
            let mut firsts: Vec<Option<usize>> = vec![None; function.reg_types.len()];
            firsts[..function.param_count].fill(Some(0));
            self.treatments.fill(Treatment::Demoted);
            let mut calls = 0;
            for instruction in &function.body {
                calls += usize::from(returns_twice(input, instruction));
                for &reg in function.results(instruction) {
                    if *firsts[reg].get_or_insert(calls) != calls {
                        self.treatments[reg] = Treatment::Usual;
                    }
                }
            }
        }
        self.keep_products(input);
    }

    fn keep_products(&mut self, Input { function, target, .. }: Input) {
        if target.isa.fuses_multiply_add && function.with_op(Op::MulfContract).next().is_some() {
            let products = function.body.iter().filter(|it| matches!(it.op, Op::MulfContract | Op::Move));
            for &reg in products.flat_map(|it| function.results(it)).filter(|&&reg| function.reg_types[reg].is_float())
            {
                self.treatments[reg] = Treatment::Usual;
            }
        }
    }

    /// Fails if the edges run out, or if a handler reads the register: it would be live throughout the `try`.
    fn trace(
        &mut self,
        flow: &Flow,
        dominators: &Dominators,
        reg: Reg,
        edges: &mut usize,
        phis: &mut Vec<(Block, Reg)>,
    ) -> Option<()> {
        self.assigning[reg.index()].iter().chain(&[Block::ENTRY]).for_each(|&block| self.assigns[block] = Some(reg));
        self.stack.clear();
        self.stack.extend(&self.reads[reg.index()]);
        while let Some(block) = self.stack.pop() {
            if self.live_in[block].replace(reg) == Some(reg) {
                continue;
            }
            let predecessors = flow.predecessors(block);
            *edges = edges.checked_sub(predecessors.len())?;
            phis.extend((predecessors.len() > 1).then_some((block, reg)));
            for &before in predecessors.iter().filter(|&&it| dominators.is_reachable(it)) {
                if matches!(flow.blocks[before].ending, Ending::Try(region) if flow.regions[region].handler == block) {
                    return None;
                }
                self.stack.extend((self.assigns[before] != Some(reg)).then_some(before));
            }
        }
        Some(())
    }
}

fn returns_twice(input: Input, call: &Instruction) -> bool {
    match call.detail {
        Detail::Signature(id) => input.returns_twice(&input.module.signatures()[id], input.function.args(call)[0]),
        _ => false,
    }
}

pub(super) fn calls_setjmp(input: Input) -> bool {
    input.function.body.iter().any(|instruction| returns_twice(input, instruction))
}
