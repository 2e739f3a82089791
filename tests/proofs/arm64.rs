//! How to run an arm64 instruction. `arm64.S` sets and saves the registers around it.

use codegen::probe::{Instruction, SYMBOL_ADDRESS};
use mach::compiled::RelocationKind;

use crate::instructions::Runner;
use crate::support::ARM64;

pub const RUNNER: Runner = Runner { target: &ARM64, function, reserved: [0, 0] };

const RET: u32 = 0xd65f_03c0;

fn function(instruction: &Instruction, _: i64) -> Vec<u8> {
    let mut words: Vec<u32> = instruction.code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    for relocation in &instruction.relocations {
        let RelocationKind::Arm64AccessLow12 { scale } = relocation.kind else {
            panic!("{} needs {:?}, which is not applied here", instruction.call, relocation.kind)
        };
        words[relocation.offset as usize / 4] |= ((SYMBOL_ADDRESS + relocation.addend) as u32 & 0xfff) >> scale << 10;
    }
    words.into_iter().chain([RET]).flat_map(u32::to_le_bytes).collect()
}
