//! How to run an x86-64 instruction. `x86_64.S` sets and saves the registers around it.

use codegen::probe::{Instruction, SYMBOL_ADDRESS};
use mach::compiled::RelocationKind;

use crate::instructions::Runner;
use crate::support::VARIANTS;

/// rsp, and the scratch registers r11 and xmm15.
pub const RUNNER: Runner = Runner { target: &VARIANTS[1], function, reserved: [1 << 4 | 1 << 11, 1 << 15] };

const RET: u8 = 0xc3;

fn function(instruction: &Instruction, address: i64) -> Vec<u8> {
    let mut code = instruction.code.clone();
    for relocation in &instruction.relocations {
        let RelocationKind::X86Relative { trailing } = relocation.kind else {
            panic!("{} needs {:?}, which is not applied here", instruction.call, relocation.kind)
        };
        let end = address + i64::from(relocation.offset) + 4 + i64::from(trailing);
        let distance = (SYMBOL_ADDRESS + relocation.addend - end) as i32;
        code[relocation.offset as usize..][..4].copy_from_slice(&distance.to_le_bytes());
    }
    code.push(RET);
    code
}
