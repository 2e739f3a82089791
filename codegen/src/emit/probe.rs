//! Assembles a few instructions outside any function, for the tests.

use mach::Module;

use super::Label;
use super::assembler::{Assembler, AssemblerBuffers};
use crate::pipeline::Options;
use crate::probe::{Instruction, with_symbols_described};
use crate::registers::{Class, PReg};
use crate::target::Description;

pub(crate) fn assembled(
    module: &Module,
    target: &'static Description,
    call: &str,
    [results, inputs]: [&[PReg]; 2],
    put: impl FnOnce(&mut Assembler),
) -> Instruction {
    let mut buffers = AssemblerBuffers::default();
    let mut asm = Assembler::new(module, target, Options::default(), &mut buffers);
    put(&mut asm);
    assert!(asm.patch(target.patch), "a few instructions reach one another");
    Instruction {
        call: with_symbols_described(module, call),
        inputs: inputs.iter().map(|reg| reg.number()).collect(),
        may_be_refused: false,
        code: asm.out.code,
        relocations: asm.out.relocations,
        results: results.iter().map(|reg| (reg.number(), reg.class() == Class::Float)).collect(),
    }
}

sampled! {
    // No rule can make one.
    Label: => None::<Self>;
}
