//! Checks that a register is assigned on every path to a read, and that no `addr` is kept across a safepoint.

use crate::collections::refill;
use crate::dominators::Dominators;
use crate::flow::{Block, Ending, Flow};
use crate::{Arg, Effects, Error, Function, Instruction, InstructionText, Module, Reg, Type};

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
    /// Of those registers: the register, the block's position in preorder, and the instruction.
    assignments: Vec<(Reg, u32, u32)>,
    /// By block: a dominator to skip to, and its depth in the tree. Any dominator is a logarithmic number of skips away.
    skips: Vec<(Block, u32)>,
    /// By position: that of the last block before it with a safepoint, or that heads a loop with one.
    last_risk: Vec<Option<u32>>,
    /// The register for which each block has been searched.
    searched: Vec<Option<Reg>>,
    stack: Vec<Block>,
}

fn moves_heap(instruction: &Instruction) -> bool {
    instruction.op.effects().intersects(Effects::MOVES_ROOTS)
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
        self.list_assignments(function, flow, dominators);
        refill(&mut self.searched, flow.blocks.len(), None);
        self.find_skips(flow, dominators);
        if managed {
            self.find_last_risks(flow, dominators);
        }
        for index in 0..self.doubtful.len() {
            let (reg, block, at) = self.doubtful[index];
            let searched = match function.reg_types[reg] {
                Type::Addr if self.is_plainly_fresh(dominators, reg, block) => Ok(()),
                Type::Addr => self.search_derived(function, flow, dominators, reg, block),
                _ => self.search(flow, dominators, reg, block),
            };
            searched.map_err(|fault| fail(reg, at, fault))?;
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
        function.params().for_each(|param| self.assigned[param].dominator = Some(Block::ENTRY));
        let all = &mut self.assigned[..];
        for &block in &dominators.preorder {
            let info = flow.blocks[block];
            let code = &function.body
                [info.code.start as usize..info.code.end as usize + usize::from(info.ending.has_instruction())];
            for (at, instruction) in (info.code.start..).zip(code) {
                for &arg in function.args(instruction) {
                    let Arg::Reg(reg) = arg else { continue };
                    let assigned = &all[reg.index()];
                    let (is_local, is_derived) =
                        (assigned.block == Some(block), managed && function.reg_types[reg] == Type::Addr);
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
                    let assigned = &mut all[reg.index()];
                    if !assigned.dominator.is_some_and(|it| dominators.dominates(it, block)) {
                        assigned.dominator = Some(block);
                    }
                    (assigned.block, assigned.at) = (Some(block), at);
                }
            }
        }
        Ok(())
    }

    fn list_assignments(&mut self, function: &Function, flow: &Flow, dominators: &Dominators) {
        let mut is_doubtful = vec![false; function.reg_types.len()];
        self.doubtful.iter().for_each(|&(reg, ..)| is_doubtful[reg] = true);
        self.assignments.clear();
        for (position, &block) in (0..).zip(&dominators.preorder) {
            let info = flow.blocks[block];
            for at in info.code.start..info.code.end + u32::from(info.ending.has_instruction()) {
                let regs = function.results(&function.body[at as usize]).iter().filter(|&&reg| is_doubtful[reg]);
                self.assignments.extend(regs.map(|&reg| (reg, position, at)));
            }
        }
        self.assignments.sort_unstable();
    }

    /// Myers's jump pointers: where a parent's skip is as long as the one after it, the child's covers both.
    fn find_skips(&mut self, flow: &Flow, dominators: &Dominators) {
        refill(&mut self.skips, flow.blocks.len(), (Block::ENTRY, 0));
        for &block in &dominators.preorder[1..] {
            let parent = dominators.parent(block);
            let (first, depth) = self.skips[parent];
            let (second, first_depth) = self.skips[first];
            let are_equal = depth - first_depth == first_depth - self.skips[second].1;
            self.skips[block] = (if are_equal { second } else { parent }, depth + 1);
        }
    }

    /// The highest dominator of a block that comes after a position in preorder.
    fn dominator_after(&self, dominators: &Dominators, mut block: Block, position: u32) -> Block {
        let higher = |block: Block| [self.skips[block].0, dominators.parent(block)];
        while let Some(next) = higher(block).into_iter().find(|&it| dominators.position(it) > position) {
            block = next;
        }
        block
    }

    /// The position and the instruction of the last assignment of `reg` in the blocks before a position.
    fn assignment_before(&self, reg: Reg, position: u32) -> Option<(u32, u32)> {
        let later = self.assignments.partition_point(|&(it, within, _)| (it, within) < (reg, position));
        self.assignments[..later].last().filter(|it| it.0 == reg).map(|&(_, within, at)| (within, at))
    }

    /// The last instruction of a block that assigns `reg`.
    fn assignment_in(&self, dominators: &Dominators, reg: Reg, block: Block) -> Option<u32> {
        let position = dominators.position(block);
        self.assignment_before(reg, position + 1).filter(|it| it.0 == position).map(|it| it.1)
    }

    /// Follows every path back from the start of `block` to an assignment of `reg`.
    ///
    /// A path leads from each dominator to a block through only the blocks between them in preorder. So the search can
    /// skip up to the first dominator after the last assignment, however much code lies between.
    fn search(&mut self, flow: &Flow, dominators: &Dominators, reg: Reg, block: Block) -> Result<(), &'static str> {
        refill(&mut self.stack, 1, block);
        while let Some(block) = self.stack.pop() {
            let (last, _) = self.assignment_before(reg, dominators.position(block)).ok_or(UNASSIGNED)?;
            if dominators.dominates(dominators.preorder[last as usize], block) {
                continue;
            }
            let top = self.dominator_after(dominators, block, last);
            if self.searched[top].replace(reg) == Some(reg) {
                continue;
            }
            for &before in flow.predecessors(top) {
                let is_way_in = dominators.is_reachable(before) && !dominators.dominates(top, before);
                if is_way_in && self.assignment_in(dominators, reg, before).is_none() {
                    self.stack.push(before);
                }
            }
        }
        Ok(())
    }

    /// Only a back edge leads to a block from a later one in preorder. So a safepoint can come before a block if it is
    /// earlier, or lies in a loop whose header is: before the end of that loop, or of those that start within it.
    fn find_last_risks(&mut self, flow: &Flow, dominators: &Dominators) {
        refill(&mut self.last_risk, dominators.preorder.len(), None);
        let (mut next_safepoint, mut loops) = (u32::MAX, Vec::<(u32, u32)>::new());
        for &block in dominators.preorder.iter().rev() {
            let position = dominators.position(block);
            next_safepoint = self.last_safepoint[block].map_or(next_safepoint, |_| position);
            let before = flow.predecessors(block).iter().filter(|&&it| dominators.is_reachable(it));
            if let Some(mut end) = before.map(|&it| dominators.position(it)).max().filter(|&last| last >= position) {
                while let Some((_, inner_end)) = loops.pop_if(|(start, _)| *start <= end) {
                    end = end.max(inner_end);
                }
                loops.push((position, end));
                self.last_risk[position as usize] = (next_safepoint <= end).then_some(position);
            }
        }
        let mut latest = None;
        for (risk, &block) in self.last_risk.iter_mut().zip(&dominators.preorder) {
            *risk = latest.max(*risk);
            latest = self.last_safepoint[block].map(|_| dominators.position(block)).or(*risk);
        }
    }

    /// Whether an assignment of an `addr` dominates a block, and no safepoint can come between. A loop that starts
    /// before the assignment leads to the block only through it.
    fn is_plainly_fresh(&self, dominators: &Dominators, reg: Reg, block: Block) -> bool {
        self.assignment_before(reg, dominators.position(block)).is_some_and(|(position, at)| {
            let assigning = dominators.preorder[position as usize];
            dominators.dominates(assigning, block)
                && self.last_safepoint[assigning] <= Some(at)
                && self.last_risk[dominators.position(block) as usize] <= Some(position)
        })
    }

    /// Like `search`, for an `addr`, which must also meet no safepoint on the way, and so can skip nothing.
    fn search_derived(
        &mut self,
        function: &Function,
        flow: &Flow,
        dominators: &Dominators,
        reg: Reg,
        block: Block,
    ) -> Result<(), &'static str> {
        let is_param = reg.index() < function.param_count;
        refill(&mut self.stack, 1, block);
        while let Some(block) = self.stack.pop() {
            if block == Block::ENTRY && !is_param {
                return Err(UNASSIGNED);
            }
            for &before in flow.predecessors(block) {
                let restarts = is_param && flow.blocks[before].ending == Ending::Restart;
                if restarts || !dominators.is_reachable(before) || self.searched[before].replace(reg) == Some(reg) {
                    continue;
                }
                let last = self.assignment_in(dominators, reg, before);
                if self.last_safepoint[before] > last {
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

const UNASSIGNED: &str = "may be read before it is assigned";
const STALE: &str = "is an `addr` from before a safepoint, where its block may have moved: derive it again";
