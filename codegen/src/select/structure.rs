//! Carries the blocks, loops and regions of the graph over to the selected code.

use mach::Type;
use mach::collections::{Span, refill};
use mach::compiled::ExceptionTable;
use mach::flow::{Block, Region};

use crate::code::{BlockId, BlockInfo, Case, Code, Constant, RegionInfo, VReg, VRegInfo};
use crate::input::Input;
use crate::machine::HANDLER_RECORD_BYTES;
use crate::ssa::{Graph, Kind, Node, Terminator};

pub(super) fn start(code: &mut Code, input: Input, graph: &Graph, cell_slots: &mut Vec<u32>) {
    code.instrs.clear();
    code.operands.clear();
    code.constants.clear();
    // The two that stand for fixed registers are no more live than constants are.
    refill(&mut code.vregs, 2, VRegInfo { is_constant: true, ..VRegInfo::default() });
    code.loops.clone_from(&graph.loops.all);
    code.heap_blocks.clone_from(&graph.heap_blocks);
    code.sites.clone_from(&graph.sites);
    code.exceptions = graph.personality.map(|personality| {
        let (types, clauses) = (graph.caught_types.clone(), graph.clauses.clone());
        Box::new(ExceptionTable { personality, types, clauses, calls: Vec::new() })
    });
    (code.outgoing_bytes, code.calls_managed_code, code.has_setjmp) = (graph.frame.outgoing_bytes, false, false);
    code.handler_records_end = graph.frame.outgoing_bytes
        + HANDLER_RECORD_BYTES * graph.regions.iter().map(|region| region.depth).max().unwrap_or(0);
    code.locals_end = code.handler_records_end + graph.frame.slot_bytes.next_multiple_of(8);
    code.scanned_bytes = graph.frame.scanned_bytes;
    code.allocates_by_call = input.wants_small_code();
    code.budget = input.budget;
    code.is_quick = !input.options.optimise;
    let own = input.registers(input.signature().convention);
    (code.allocatable, code.callee_saved, code.scratch) = (own.allocatable, own.preserved, input.target.isa.scratch);
    let moves_stack = graph.frame.moves_stack_pointer;
    (code.needs_aligned_stack, code.favoured) = (moves_stack || graph.frame.slot_bytes > 0, input.target.isa.favoured);
    if input.options.chains_frames {
        code.allocatable -= input.target.isa.frame_pointer;
        code.callee_saved -= input.target.isa.frame_pointer;
    }
    code.frame_base = if moves_stack { input.target.platform.frame_base } else { input.target.isa.stack_pointer };
    code.allocatable -= code.frame_base;
    code.preserved = input.target.platform.registers.preserved & code.allocatable;
    if input.switches_stacks() {
        code.preserved -= input.target.managed.saved_stack_pointer;
    }

    let id = |block: Block| BlockId::new(graph.blocks[block].position as usize);
    refill(&mut code.regions, graph.regions.len(), RegionInfo::default());
    code.blocks.clear();
    code.cases.clear();
    code.labels.clear();
    for &block in &graph.order {
        let info = &graph.blocks[block];
        let (region, innermost, cold) = (info.region, graph.loops.innermost[block], info.cold);
        let (frequency, is_stop) = (info.frequency, info.is_stop);
        code.blocks.push(BlockInfo { region, innermost, cold, frequency, is_stop, ..BlockInfo::default() });
        if let Terminator::Try(region, _) = info.terminator {
            let it = graph.regions[region];
            code.regions[region] = RegionInfo { parent: it.parent, depth: it.depth, handler: Some(id(it.handler)) };
        }
        if let Terminator::IndirectJump(..) = info.terminator {
            code.labels.extend(graph.labels.iter().zip(graph.successors(block)).map(|(&label, &to)| (label, id(to))));
        }
        if let Terminator::Switch(_, index) = info.terminator {
            let cases = graph.switches[index as usize].cases.iter();
            code.cases.extend(cases.map(|&(value, to)| Case { from: id(block), value, to: id(to) }));
        }
    }
    let edges = graph.order.iter().flat_map(|&from| graph.successors(from).iter().map(move |&to| (id(from), id(to))));
    code.successors.fill(graph.order.len(), edges.clone().map(|(from, to)| (from.index(), to)));
    code.predecessors.fill(graph.order.len(), edges.map(|(from, to)| (to.index(), from)));

    cell_slots.clear();
    code.cell_count = 0;
    for cell in &graph.cells {
        cell_slots.push(code.cell_count);
        code.cell_count += u32::from(cell.is_used) << u32::from(input.function.reg_types[cell.reg].is_vector());
    }
    let cells = graph.cells.iter().zip(cell_slots.iter());
    let roots = cells.filter(|(cell, _)| cell.is_used && input.function.reg_types[cell.reg] == Type::Val);
    code.root_cells.fill(graph.regions.len(), roots.map(|(cell, &slot)| (Region::index(cell.region), slot)));
}

/// Puts the instructions in forward order, and replaces the registers that were aliases.
pub(super) fn finish(code: &mut Code, graph: &Graph, vregs: &mut [VReg], aliases: &[(VReg, VReg)]) {
    code.instrs.reverse();
    let count = code.instrs.len() as u32;
    for block in &mut code.blocks {
        block.instrs = Span { start: count - block.instrs.end, end: count - block.instrs.start };
    }
    if !aliases.is_empty() {
        let mut actual: Vec<VReg> = (0..code.vregs.len()).map(VReg::new).collect();
        aliases.iter().rev().for_each(|&(alias, of)| actual[alias] = actual[of]);
        code.operands.iter_mut().for_each(|operand| operand.vreg = actual[operand.vreg]);
        vregs.iter_mut().for_each(|vreg| *vreg = actual[*vreg]);
    }
    refill(&mut code.regs, if graph.debug.names.is_empty() { 0 } else { code.vregs.len() }, None);
    for (&vreg, &reg) in vregs.iter().zip(&graph.debug.names) {
        if vreg != VReg::NONE && !code.vregs[vreg].is_constant {
            code.regs[vreg] = reg;
        }
    }
}

pub(super) fn constant(code: &Code, node: &Node) -> Option<Constant> {
    Some(match node.kind {
        Kind::Const(bits) => Constant::of_bits(node.ty, bits),
        Kind::Symbol(symbol, offset) => Constant::Address(symbol, offset),
        Kind::Frame(offset) => Constant::Local(code.handler_records_end as i32 + offset),
        Kind::Incoming(offset) => Constant::Incoming(offset),
        _ => return None,
    })
}
