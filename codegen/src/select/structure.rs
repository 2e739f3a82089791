//! Carries the blocks, loops and regions of the graph over to the selected code.

use mach::Type;
use mach::collections::{Span, refill};
use mach::flow::{Block, Region};

use crate::code::{BlockId, BlockInfo, Code, RegionInfo, VReg, VRegInfo};
use crate::pipeline::Input;
use crate::ssa::{Graph, Terminator};

pub(super) fn start(code: &mut Code, input: Input, graph: &Graph, cell_slots: &mut Vec<u32>) {
    code.instrs.clear();
    code.operands.clear();
    code.constants.clear();
    refill(&mut code.vregs, 1, VRegInfo::default());
    code.loops.clone_from(&graph.loops);
    code.heap_blocks.clone_from(&graph.heap_blocks);
    (code.outgoing_bytes, code.calls_managed_code) = (0, false);
    code.allocates_by_call = input.wants_small_code();
    code.hoists_constants = input.options.optimise;
    let own = input.registers(input.signature().convention);
    (code.allocatable, code.callee_saved, code.scratch) = (own.allocatable, own.preserved, input.target.scratch);
    code.preserved = input.preserved_by_c();

    let id = |block: Block| BlockId::new(graph.blocks[block].position as usize);
    refill(&mut code.regions, graph.regions.len(), RegionInfo::default());
    code.blocks.clear();
    for info in graph.order.iter().map(|&block| &graph.blocks[block]) {
        let (region, innermost, cold) = (info.region, info.innermost, info.cold);
        code.blocks.push(BlockInfo { region, innermost, cold, case: info.start, ..BlockInfo::default() });
        if let Terminator::Try(region) = info.terminator {
            let it = graph.regions[region];
            code.regions[region] = RegionInfo { parent: it.parent, depth: it.depth, handler: Some(id(it.handler)) };
        }
    }
    let edges =
        graph.order.iter().flat_map(|&from| graph.successors[from.index()].iter().map(move |&to| (id(from), id(to))));
    code.successors.fill(graph.order.len(), edges.clone().map(|(from, to)| (from.index(), to)));
    code.predecessors.fill(graph.order.len(), edges.map(|(from, to)| (to.index(), from)));

    cell_slots.clear();
    code.cell_count = 0;
    for cell in &graph.cells {
        cell_slots.push(code.cell_count);
        code.cell_count += u32::from(graph.is_live(cell.last_store));
    }
    let cells = graph.cells.iter().zip(cell_slots.iter());
    let roots =
        cells.filter(|(cell, _)| graph.is_live(cell.last_store) && input.function.reg_types[cell.reg] == Type::Val);
    code.root_cells.fill(graph.regions.len(), roots.map(|(cell, &slot)| (Region::index(cell.region), slot)));
}

/// Puts the instructions in forward order, and replaces the registers that were aliases.
pub(super) fn finish(code: &mut Code, graph: &Graph, vregs: &[VReg], aliases: &[(VReg, VReg)]) {
    code.instrs.reverse();
    let count = code.instrs.len() as u32;
    for block in &mut code.blocks {
        block.instrs = Span { start: count - block.instrs.end, end: count - block.instrs.start };
    }
    if !aliases.is_empty() {
        let mut actual: Vec<VReg> = (0..code.vregs.len()).map(VReg::new).collect();
        aliases.iter().rev().for_each(|&(alias, of)| actual[alias] = actual[of]);
        code.operands.iter_mut().for_each(|operand| operand.vreg = actual[operand.vreg]);
    }
    refill(&mut code.regs, if graph.regs.is_empty() { 0 } else { code.vregs.len() }, None);
    for (&vreg, &reg) in vregs.iter().zip(&graph.regs) {
        if vreg != VReg::NONE && !code.vregs[vreg].is_constant {
            code.regs[vreg] = reg;
        }
    }
}
