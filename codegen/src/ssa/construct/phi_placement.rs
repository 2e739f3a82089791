//! Decides which registers get a phi in which blocks, and which get a cell for the handler of a `try`.
//!
//! A register gets a phi on the iterated dominance frontier of the blocks that assign it. The form is *semi-pruned*: a
//! register that no block reads before assigning it gets none. Other dead phis are left to dead code elimination.

use hashbrown::HashMap;
use mach::collections::{Lists, refill};
use mach::dominators::Dominators;
use mach::flow::{Block, Ending, Flow, Region};
use mach::limits::TooTangled;
use mach::{Arg, Function, Reg, Type};

use super::demotion::{Demotion, Mentions, Treatment};
use crate::budget::Budget;
use crate::input::Input;
use crate::ssa::Cell;
use crate::ssa::frontiers::Frontiers;
use crate::ssa::graph::CellInfo;

#[derive(Clone, Copy, Default)]
struct Usage {
    /// The block that assigned it last in the walk.
    block: Option<Block>,
    /// The instruction that assigned it first. A parameter has none.
    first: Option<u32>,
    is_reassigned: bool,
    /// Whether some block reads it before assigning it.
    crosses_blocks: bool,
}

#[derive(Default)]
pub(super) struct Placement {
    /// The registers with a phi, by block.
    pub phis: Lists<Reg>,
    /// By region.
    pub cells_of: Lists<Cell>,
    pub cell_for: HashMap<(Region, Reg), Cell>,
    usage: Vec<Usage>,
    demotion: Demotion,
    /// Only for demotion.
    reads: Vec<(Reg, Block)>,
    assignments: Vec<(Reg, Block)>,
    assigning: Lists<Block>,
    frontiers: Frontiers,
    /// The register that each block got a phi for last.
    last_phi: Vec<Option<Reg>>,
    placed: Vec<(Block, Reg)>,
    stack: Vec<Block>,
}

impl Placement {
    pub fn place(
        &mut self,
        input @ Input { function, budget, .. }: Input,
        flow: &Flow,
        dominators: &Dominators,
        cells: &mut Vec<CellInfo>,
    ) -> Result<(), TooTangled> {
        self.scan(function, flow, dominators, budget.demotes);
        function.declared().for_each(|(reg, _)| self.usage[reg].crosses_blocks = true);
        self.placed.clear();
        self.demotion.treatments.clear();
        if budget.demotes {
            self.demote(input, flow, dominators);
        } else if !input.options.optimise && !input.managed {
            self.demotion.choose_quickly(input, self.usage.iter().map(|it| it.is_reassigned && it.crosses_blocks));
        }
        // Only those that need the usual phis and cells count as crossing blocks.
        for (usage, &treatment) in self.usage.iter_mut().zip(&self.demotion.treatments) {
            usage.crosses_blocks &= treatment == Treatment::Usual;
        }
        let usage = &self.usage;
        self.assignments.retain(|&(reg, _)| usage[reg].is_reassigned && usage[reg].crosses_blocks);
        self.place_cells(flow, cells, budget)?;
        let roots = cells.iter().filter(|cell| function.reg_types[cell.reg] == Type::Val);
        TooTangled::check(roots.map(|cell| flow.regions[cell.region].code.len()).sum(), budget.live)?;
        if !self.assignments.is_empty() {
            self.frontiers.find(flow, dominators, budget.live)?;
            self.place_phis(flow, budget)?;
        }
        self.phis.fill(flow.blocks.len(), self.placed.iter().map(|&(block, reg)| (block.index(), reg)));
        Ok(())
    }

    fn demote(&mut self, input: Input, flow: &Flow, dominators: &Dominators) {
        let once = self.usage.iter().enumerate().filter(|(_, it)| !it.is_reassigned && it.first.is_some());
        self.assignments.extend(once.filter_map(|(index, it)| Some((Reg::new(index), it.block?))));
        let mentions = Mentions { reads: &self.reads, assignments: &self.assignments };
        self.demotion.choose(input, (flow, dominators), mentions, &mut self.placed);
        self.placed.retain(|&(_, reg)| self.usage[reg].is_reassigned);
    }

    /// Whether a register lives in a cell of its own, in place of having phis.
    #[inline]
    pub fn is_demoted(&self, reg: Reg) -> bool {
        self.demotion.treatments.get(reg.index()) == Some(&Treatment::Demoted)
    }

    /// The instruction that assigns a register, if only one block does.
    pub fn only_assignment(&self, reg: Reg) -> Option<u32> {
        self.usage[reg].first.filter(|_| !self.usage[reg].is_reassigned)
    }

    pub fn crosses_blocks(&self, reg: Reg) -> bool {
        self.usage[reg].crosses_blocks || self.demotion.treatments.get(reg.index()) == Some(&Treatment::Traced)
    }

    fn scan(&mut self, function: &Function, flow: &Flow, dominators: &Dominators, lists_reads: bool) {
        self.reads.clear();
        refill(&mut self.usage, function.reg_types.len(), Usage::default());
        self.assignments.clear();
        function.params().for_each(|param| self.usage[param].block = Some(Block::ENTRY));
        for &block in &dominators.preorder {
            let info = flow.blocks[block];
            let end = info.code.end as usize + usize::from(info.ending.has_instruction());
            for (at, instruction) in (info.code.start..).zip(&function.body[info.code.start as usize..end]) {
                for arg in function.args(instruction) {
                    if let &Arg::Reg(reg) = arg
                        && self.usage[reg].block != Some(block)
                    {
                        self.usage[reg].crosses_blocks = true;
                        if lists_reads {
                            self.reads.push((reg, block));
                        }
                    }
                }
                function.results(instruction).iter().for_each(|&reg| self.assign(reg, block, at));
            }
            if info.ending == Ending::Restart {
                let arguments = &function.args(&function.body[info.code.end as usize])[1..];
                let changed = function.params().zip(arguments).filter(|&(param, &arg)| arg != Arg::Reg(param));
                changed.for_each(|(param, _)| self.assign(param, block, info.code.end));
            }
        }
    }

    #[inline]
    fn assign(&mut self, reg: Reg, block: Block, at: u32) {
        let usage = &mut self.usage[reg];
        match usage.block.replace(block) {
            // Most are assigned once, and need no entry.
            None => return usage.first = Some(at),
            Some(last) if last == block => return,
            Some(last) if !usage.is_reassigned && usage.first.is_some() => self.assignments.push((reg, last)),
            Some(_) => {}
        }
        usage.is_reassigned = true;
        self.assignments.push((reg, block));
    }

    /// A handler sees only registers that were assigned before its `try`. It assigns those that have a cell.
    fn place_cells(&mut self, flow: &Flow, cells: &mut Vec<CellInfo>, budget: Budget) -> Result<(), TooTangled> {
        if !self.cell_for.is_empty() {
            self.cell_for = HashMap::new();
        }
        for index in 0..if flow.regions.len() > 1 { self.assignments.len() } else { 0 } {
            let (reg, block) = self.assignments[index];
            let mut region = flow.blocks[block].region;
            while region != Region::OUTSIDE && !self.cell_for.contains_key(&(region, reg)) {
                let info = flow.regions[region];
                if self.usage[reg].first.is_some_and(|at| info.code.range().contains(&(at as usize))) {
                    break;
                }
                self.cell_for.insert((region, reg), Cell::new(cells.len()));
                cells.push(CellInfo { region, reg, is_used: false });
                self.assignments.push((reg, info.handler));
                region = info.parent;
            }
            TooTangled::check(cells.len(), budget.merges)?;
        }
        let by_region = cells.iter().enumerate().map(|(index, cell)| (cell.region.index(), Cell::new(index)));
        self.cells_of.fill(flow.regions.len(), by_region);
        Ok(())
    }

    fn place_phis(&mut self, flow: &Flow, budget: Budget) -> Result<(), TooTangled> {
        let (mut arguments, mut steps) = (0, 0);
        self.assigning.fill(self.usage.len(), self.assignments.iter().map(|&(reg, block)| (reg.index(), block)));
        refill(&mut self.last_phi, flow.blocks.len(), None);
        for reg in (0..self.usage.len()).map(Reg::new) {
            self.stack.extend(&self.assigning[reg.index()]);
            while let Some(block) = self.stack.pop() {
                steps += self.frontiers.of(block).len();
                for &join in self.frontiers.of(block) {
                    if self.last_phi[join].replace(reg) != Some(reg) {
                        self.placed.push((join, reg));
                        self.stack.push(join);
                        arguments += flow.predecessors(join).len();
                    }
                }
            }
            TooTangled::check(self.placed.len(), budget.merges)?;
            // A step is much cheaper than an argument.
            TooTangled::check(arguments.max(steps / 8), budget.live)?;
        }
        Ok(())
    }
}
