//! Checks the encoder against LLVM's assembler.

use mach::Symbol;

use super::DESCRIPTIONS;
use super::encode::*;
use super::fields::*;
use super::probe::classes;
use super::registers::{RSP, r, xmm};
use crate::emit::Label;
use crate::llvm_check::agree_with_llvm;
use crate::machine::PReg;
use crate::table::Edges;

edges! {
    Imm: [0, 1, -1, 127, 128, -128, -129, 255, 0x7fff, 0x8000, 0xffff, i32::MAX, i32::MIN].map(Imm).into();
    Wide: vec![Wide(1 << 32), Wide(i64::MIN)];
    Count: [0, 1, 2, 31, 32, 33, 63, 64].map(Count).into();
    Pattern: vec![0, 1, 127, 128, 255];
    Callee: vec![Callee(Symbol::new(0))];
    Mode: [(0, 0), (1, 127), (2, 128), (3, -128), (0, -129)]
        .map(|(shift, displacement)| Mode::Memory(Scale::new(shift).unwrap(), displacement))
        .into_iter()
        .chain([Mode::Register, Mode::Symbol(Symbol::new(0), -16), Mode::Code(Label::new(0))])
        .collect();
}

/// The form on registers with these numbers, if it has the mode of its place.
fn with_registers(inst: Inst, numbers: [u8; 3], [base, index]: [PReg; 2]) -> Option<(Inst, Vec<PReg>)> {
    let (shown, mut regs) = (format!("{inst:?}"), Vec::new());
    let is_register = shown.contains("Register");
    for (class, number) in classes(inst).chars().zip(numbers.into_iter().cycle()) {
        match class {
            'i' => regs.push(r(number)),
            'f' => regs.push(xmm(number)),
            'm' if is_register => return None,
            _ if is_register => regs.extend([if class == 'q' { xmm(number) } else { r(number) }, PReg::NONE]),
            _ if shown.contains("Memory") => regs.extend([base, index]),
            _ => regs.extend([PReg::NONE; 2]),
        }
    }
    Some((inst, regs))
}

#[test]
fn every_form_agrees_with_llvm() {
    let none = PReg::NONE;
    // Each of these is encoded in a way of its own: rax, rsp, rbp, their namesakes r12 and r13, and bytes from 4 up.
    let choices = [
        ([0, 1, 2], [r(0), none]),
        ([6, 0, 7], [RSP, none]),
        ([1, 15, 0], [r(5), none]),
        ([8, 3, 13], [r(12), r(12)]),
        ([13, 13, 5], [r(13), r(5)]),
        ([3, 7, 3], [none, r(9)]),
        ([12, 6, 8], [RSP, r(0)]),
    ];
    let forms = Inst::edges();
    let with = |(numbers, address)| forms.iter().filter_map(move |&inst| with_registers(inst, numbers, address));
    let cases: Vec<_> = choices.into_iter().flat_map(with).collect();
    agree_with_llvm("x86_64", &DESCRIPTIONS[0], &cases, |asm, (inst, regs)| inst.assemble(asm, regs));
}

/// Around the reach of a short jump, one that grows pushes others out of theirs.
#[test]
fn jumps_grow_just_as_an_assemblers_do() {
    let gaps: Vec<(u32, u32)> = (108..130).flat_map(|first| (0..12).map(move |second| (first, second))).collect();
    agree_with_llvm("x86_64", &DESCRIPTIONS[0], &gaps, |asm, &(first, second)| {
        let [start, middle, end] = [(); 3].map(|()| asm.label());
        asm.bind(start);
        jump(asm, middle);
        jump_if(asm, E, end);
        (0..first).for_each(|_| padding(asm));
        jump_if(asm, Ne, start);
        jump(asm, Label::new(0));
        asm.bind(middle);
        (0..second).for_each(|_| padding(asm));
        jump(asm, start);
        asm.bind(end);
    });
}
