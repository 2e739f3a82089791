//! What the code between C and managed code needs of arm64.

use super::Arm64;
use super::encode::{Sub, X, alu, blr};
use super::fields::Shift;
use super::registers::{HEAP, STACK_ARGUMENTS};
use crate::emit::Assembler;
use crate::registers::PReg;
use crate::stubs::Stubs;

impl Stubs for Arm64 {
    const ALLOCATION_POINTER: PReg = HEAP;

    fn measure_stack_arguments(asm: &mut Assembler) -> PReg {
        let [start, end] = STACK_ARGUMENTS;
        alu(asm, Sub, end, end, start, Shift::none(X));
        end
    }

    fn call_register(asm: &mut Assembler, callee: PReg) {
        blr(asm, callee);
    }

    fn call_wrapped(asm: &mut Assembler) {
        blr(asm, asm.target.wrapped_callee);
    }
}
