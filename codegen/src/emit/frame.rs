//! The layout of a frame.
//!
//! Upwards from the stack pointer lie the outgoing arguments, the handler records (innermost first), the function's own
//! slots, the cells, the spill slots, and what the target saves. Only `alloca` moves the stack pointer within the
//! frame, so each of these has one offset throughout the function.

use mach::RuntimeNumber;

use super::Target;
use crate::allocate::Allocation;
use crate::code::Code;
use crate::input::Input;
use crate::machine::{HANDLER_RECORD_BYTES, PReg, RegSet};

#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub managed: bool,
    /// The registers to save for the caller.
    pub saved: RegSet,
    /// Whether it is linked to the caller's through the frame pointer, on targets where that is a choice.
    pub is_chained: bool,
    /// Whether the stack pointer must be as aligned within it as for a call of C code.
    pub is_aligned: bool,
    /// From the stack pointer to the caller's.
    pub size: u32,
    /// Whether the runtime's check comes before it. If not, a large frame is probed.
    pub is_checked: bool,
    /// The register that it is addressed from, which holds the stack pointer as the prologue left it.
    pub base: PReg,
    /// Offsets from the base.
    handler_records_end: u32,
    cells: u32,
    slots: u32,
}

impl Frame {
    pub fn empty(managed: bool) -> Frame {
        Frame { managed, is_aligned: true, ..Frame::default() }
    }

    /// The frame of a function whose code writes the registers `written`.
    pub(super) fn lay_out<T: Target>(input: Input, code: &Code, allocation: &Allocation, written: RegSet) -> Frame {
        let number = |key| input.module.runtime().number(key);
        // Neither C code nor a slot of the program's is ever on a stack that may move and that C calls leave.
        let has_own_stack = input.switches_stacks() && input.module.stacks_may_move();
        let mut frame = Frame {
            is_chained: input.options.chains_frames,
            is_aligned: if input.managed { !has_own_stack } else { code.needs_aligned_stack },
            base: code.frame_base,
            saved: (written | code.frame_base) & code.callee_saved,
            handler_records_end: code.handler_records_end,
            cells: code.locals_end,
            ..Frame::empty(input.managed)
        };
        frame.slots = frame.cell(code.cell_count).next_multiple_of(if allocation.has_vector_slots { 16 } else { 8 });
        frame.size = T::frame_size(&frame, frame.slot(allocation.slot_count));
        // The other half is for `bound_error`, which may be a managed function that has no check either.
        let needs_check = code.calls_managed_code || frame.size >= number(RuntimeNumber::StackSlack).unwrap_or(0) / 2;
        frame.is_checked = input.managed && number(RuntimeNumber::StackBase).is_some() && needs_check;
        frame
    }

    /// The least from which a block that runs without this frame can call the runtime.
    pub(super) fn smallest<T: Target>(&self) -> Frame {
        let frame =
            Frame { is_chained: self.is_chained, is_aligned: self.is_aligned, base: self.base, ..Frame::empty(true) };
        Frame { size: T::frame_size(&frame, 0), ..frame }
    }

    /// The handler record of a region that is so deep.
    pub(super) fn handler_record(&self, depth: u32) -> u32 {
        self.handler_records_end - HANDLER_RECORD_BYTES * depth
    }

    pub(super) fn cell(&self, cell: u32) -> u32 {
        self.cells + 8 * cell
    }

    pub(super) fn slot(&self, slot: u32) -> u32 {
        self.slots + 8 * slot
    }
}
