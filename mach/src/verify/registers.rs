//! Checks that a register is assigned on every path to a read, and that no `addr` is kept across a safepoint.

use crate::collections::refill;
use crate::dominators::Dominators;
use crate::flow::{Block, Ending, Flow};
use crate::{Arg, Error, Function, Instruction, InstructionText, Module, Op, Reg, Type};

/// The last assignment of a register that the walk has met.
#[derive(Clone, Copy, Default)]
struct Assigned {
    /// A block that assigns it. It is kept for as long as it dominates the walk.
    dominator: Option<Block>,
    block: Option<Block>,
    at: u32,
}

#[derive(Default)]
pub(super) struct RegisterCheck {
    assigned: Vec<Assigned>,
    /// The last instruction of each block at which the collector may have run.
    last_safepoint: Vec<Option<u32>>,
    /// Reads that dominance does not settle: the register, the block and the instruction.
    doubtful: Vec<(Reg, Block, u32)>,
    assignments: Vec<(Reg, Block, u32)>,
    /// The register for which the end of each block has been searched.
    searched: Vec<Option<Reg>>,
    stack: Vec<Block>,
}

fn moves_heap(instruction: &Instruction) -> bool {
    instruction.op.can_collect() || instruction.op == Op::TryHandler
}

impl RegisterCheck {
    pub fn check(
        &mut self,
        module: &Module,
        function: &Function,
        flow: &Flow,
        dominators: &Dominators,
        managed: bool,
    ) -> Result<(), Error> {
        let fail = |reg: Reg, at: u32, fault: &str| {
            let message = format!("{} {fault}", InstructionText::reg(function, reg));
            Error::in_instruction(module, function, &function.body[at as usize], message)
        };
        self.walk(function, flow, dominators, managed).map_err(|(reg, at)| fail(reg, at, STALE))?;
        if self.doubtful.is_empty() {
            return Ok(());
        }
        self.doubtful.sort_unstable();
        self.assignments.sort_unstable();
        refill(&mut self.searched, flow.blocks.len(), None);
        for index in 0..self.doubtful.len() {
            let (reg, block, at) = self.doubtful[index];
            self.search(function, flow, dominators, reg, block).map_err(|fault| fail(reg, at, fault))?;
        }
        Ok(())
    }

    /// Settles the reads that follow an assignment in the same block, or in a dominator.
    fn walk(
        &mut self,
        function: &Function,
        flow: &Flow,
        dominators: &Dominators,
        managed: bool,
    ) -> Result<(), (Reg, u32)> {
        refill(&mut self.assigned, function.reg_types.len(), Assigned::default());
        refill(&mut self.last_safepoint, flow.blocks.len(), None);
        self.doubtful.clear();
        self.assignments.clear();
        function.params().for_each(|param| self.assigned[param].dominator = Some(Block::ENTRY));
        for &block in &dominators.preorder {
            let info = flow.blocks[block];
            for at in info.code.start..info.code.end + u32::from(info.ending.has_instruction()) {
                let instruction = &function.body[at as usize];
                for &arg in function.args(instruction) {
                    let Arg::Reg(reg) = arg else { continue };
                    let assigned = self.assigned[reg];
                    let (is_local, is_derived) = (assigned.block == Some(block), function.reg_types[reg] == Type::Addr);
                    if is_derived && self.last_safepoint[block] > is_local.then_some(assigned.at) {
                        return Err((reg, at));
                    }
                    if !is_local
                        && (is_derived || !assigned.dominator.is_some_and(|it| dominators.dominates(it, block)))
                    {
                        self.doubtful.push((reg, block, at));
                    }
                }
                if managed && moves_heap(instruction) {
                    self.last_safepoint[block] = Some(at);
                }
                for &reg in function.results(instruction) {
                    let assigned = &mut self.assigned[reg];
                    if !assigned.dominator.is_some_and(|it| dominators.dominates(it, block)) {
                        assigned.dominator = Some(block);
                    }
                    (assigned.block, assigned.at) = (Some(block), at);
                    self.assignments.push((reg, block, at));
                }
            }
        }
        Ok(())
    }

    /// Follows every path back from the start of `block` to an assignment of `reg`.
    fn search(
        &mut self,
        function: &Function,
        flow: &Flow,
        dominators: &Dominators,
        reg: Reg,
        block: Block,
    ) -> Result<(), &'static str> {
        let (is_param, is_derived) = (reg.index() < function.param_count, function.reg_types[reg] == Type::Addr);
        refill(&mut self.stack, 1, block);
        while let Some(block) = self.stack.pop() {
            if block == Block::ENTRY && !is_param {
                return Err("may be read before it is assigned");
            }
            for &before in flow.predecessors(block) {
                let restarts = is_param && flow.blocks[before].ending == Ending::Restart;
                if restarts || !dominators.is_reachable(before) || self.searched[before].replace(reg) == Some(reg) {
                    continue;
                }
                let later = self.assignments.partition_point(|&(it, within, _)| (it, within) <= (reg, before));
                let last = self.assignments[..later].last().filter(|&&(it, within, _)| (it, within) == (reg, before));
                if is_derived && self.last_safepoint[before] > last.map(|&(_, _, at)| at) {
                    return Err(STALE);
                }
                if last.is_none() {
                    self.stack.push(before);
                }
            }
        }
        Ok(())
    }
}

const STALE: &str = "is an `addr` from before a safepoint, where its block may have moved: derive it again";
