//! Carries the marks of variables over to the selected code.

use mach::flow::Block;

use super::{Rules, Selector};
use crate::code::{BlockId, Code, Constant, Held, PlacedMark, VReg};
use crate::machine::Passing;
use crate::ssa::debug::{Anchor, Source};
use crate::ssa::{Graph, Value};

/// The places that have marks, last first, each with its block and how many instructions follow it.
pub(super) type Anchors = Vec<(Anchor, Block, u32)>;

impl<T: Rules> Selector<'_, T> {
    /// Selection has come back to a place.
    #[inline]
    pub(super) fn pass_marks(&mut self, anchor: Anchor, block: Block) {
        if self.graph.debug.is_kept() && self.graph.debug.marks_at(anchor).next().is_some() {
            self.out.buffers.anchors.push((anchor, block, self.out.code.instrs.len() as u32));
        }
    }
}

pub(super) fn carry(code: &mut Code, graph: &Graph, vregs: &[VReg], cell_slots: &[u32], anchors: &Anchors) {
    code.debug.tracks.clone_from(&graph.debug.tracks);
    code.debug.marks.clear();
    if !graph.debug.is_kept() {
        return;
    }
    let id = |block: Block| BlockId::new(graph.blocks[block].position as usize);
    code.debug.parents.clear();
    code.debug.parents.extend(graph.order.iter().map(|&block| id(graph.dominators.parent(block))));
    // A node that its readers have covered has no register.
    let exists = |value: Value| !code.vregs[vregs[value.index()]].is_constant;
    for &(anchor, block, later) in anchors.iter().rev() {
        for mark in graph.debug.marks_at(anchor) {
            let shown = graph.salvaged(mark.shown, exists);
            let held = match shown.source {
                Source::Node(value) => Held::VReg(vregs[value.index()]),
                Source::Bits(bits) => Held::Constant(Constant::Bits(mach::Type::I64, bits)),
                Source::Symbol(symbol, offset) => Held::Constant(Constant::Address(symbol, offset)),
                Source::Frame(offset) => Held::Constant(Constant::Local(code.handler_records_end as i32 + offset)),
                Source::Incoming(offset) => Held::Constant(Constant::Incoming(offset)),
                Source::Cell(cell) if graph.cells[cell].is_used => Held::Cell(cell_slots[cell.index()]),
                Source::Arrived(Passing::Register(reg)) => Held::Arrived(reg),
                Source::Arrived(Passing::Stack(offset, _)) => Held::OnStack(offset),
                _ => Held::Nothing,
            };
            let (at, track) = (code.instrs.len() as u32 - later, mark.track);
            code.debug.marks.push(PlacedMark { at, block: id(block), track, held, derivation: shown.derivation });
        }
    }
}
