//! Gives each slot its offset, and turns its addresses into addresses in the frame.
//!
//! The scanned slots come first, then those with room of their own, and then those that share it. `emit/frame.rs`
//! puts all this among the other parts of the frame.

use mach::collections::refill;

use super::stack_colouring::StackColouring;
use crate::input::Input;
use crate::ssa::{Graph, Kind, Slot, SlotKind};

/// Past this the frame is too large anyway, and is refused for that. So offsets never overflow.
const MAX_SLOT_BYTES: u32 = 1 << 30;

pub(super) fn grown(bytes: u32, by: u32) -> u32 {
    MAX_SLOT_BYTES.min(bytes.saturating_add(by))
}

#[derive(Default)]
pub struct FrameLayout {
    /// All three are by slot.
    offsets: Vec<u32>,
    is_used: Vec<bool>,
    is_shared: Vec<bool>,
    colouring: StackColouring,
}

impl FrameLayout {
    /// Dead code must have been eliminated.
    pub(crate) fn run(&mut self, input: Input, graph: &mut Graph) {
        if graph.slots.is_empty() {
            return;
        }
        refill(&mut self.offsets, graph.slots.len(), 0);
        let (mut scanned_end, mut end) = (0, graph.frame.scanned_bytes);
        refill(&mut self.is_used, graph.slots.len(), false);
        for (node, &uses) in graph.nodes.iter().zip(&graph.uses) {
            if let Kind::Slot(slot, _) = node.kind {
                self.is_used[slot] |= uses > 0;
            }
        }
        let shared = self.colouring.run(input, graph);
        refill(&mut self.is_shared, graph.slots.len(), false);
        shared.iter().flat_map(|it| &it.offsets).for_each(|&(slot, _)| self.is_shared[slot] = true);
        for (index, (slot, offset)) in graph.slots.iter().zip(&mut self.offsets).enumerate() {
            let is_used = self.is_used[index];
            match slot.kind {
                _ if self.is_shared[index] => {}
                SlotKind::Scanned => (*offset, scanned_end) = (scanned_end, grown(scanned_end, slot.bytes)),
                // A debugger may show a slot that the code does not use.
                SlotKind::Own(block) if is_used || graph.is_reachable(block) => {
                    *offset = end.next_multiple_of(slot.align);
                    // Even an empty slot has an address of its own.
                    end = grown(*offset, slot.bytes.max(1));
                }
                SlotKind::Own(_) | SlotKind::Temporary { .. } | SlotKind::Promoted => {}
            }
        }
        if let Some(shared) = shared {
            let start = end.next_multiple_of(shared.align);
            shared.offsets.into_iter().for_each(|(slot, offset)| self.offsets[slot] = start + offset);
            end = grown(start, shared.bytes);
        }
        graph.frame.slot_bytes = end;
        if graph.debug.is_kept() {
            self.place_marks(graph);
        }
        for node in &mut graph.nodes {
            if let Kind::Slot(slot, offset) = node.kind
                && graph.slots[slot].kind != SlotKind::Promoted
            {
                node.kind = Kind::Frame(self.offsets[slot] as i32 + offset);
            }
        }
    }

    /// A temporary gives up its room at its last use, and a debugger may look later. So one that shares it is not shown.
    fn place_marks(&self, graph: &mut Graph) {
        let room =
            |index: usize| (self.offsets[index], self.offsets[index].saturating_add(graph.slots[index].bytes), index);
        let mut rooms: Vec<_> = (0..graph.slots.len()).filter(|&index| self.is_shared[index]).map(room).collect();
        rooms.sort_unstable();
        let is_placed = |(slot, &is_used): (&Slot, &bool)| match slot.kind {
            SlotKind::Own(block) => is_used || graph.is_reachable(block),
            kind => kind != SlotKind::Promoted,
        };
        let (mut is_shown, mut end): (Vec<bool>, _) =
            (graph.slots.iter().zip(&self.is_used).map(is_placed).collect(), 0);
        for (at, &(start, own_end, index)) in rooms.iter().enumerate() {
            let is_alone = end <= start && rooms.get(at + 1).is_none_or(|next| next.0 >= own_end);
            is_shown[index] &= is_alone || !matches!(graph.slots[index].kind, SlotKind::Temporary { .. });
            end = end.max(own_end);
        }
        let may_dangle = |value| rooms.len() > 1 && self.colouring.is_of_temporary(value);
        graph.place_marks_in_frame(|slot| is_shown[slot].then(|| self.offsets[slot]), may_dangle);
    }
}
