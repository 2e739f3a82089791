//! Checks the encoder against LLVM's assembler.

use std::collections::HashSet;

use mach::Symbol;

use super::DESCRIPTIONS;
use super::encode::*;
use super::fields::*;
use crate::llvm_check::agree_with_llvm;
use crate::machine::PReg;
use crate::table::Edges;

/// Each rotation of each run of ones in each size of element, as the architecture defines them.
fn all_masks(width: Width) -> HashSet<u64> {
    let mut masks = HashSet::new();
    for period in [2, 4, 8, 16, 32, 64].into_iter().filter(|&period| period <= width.size()) {
        for (ones, rotation) in (1..period).flat_map(|ones| (0..period).map(move |rotation| (ones, rotation))) {
            masks.insert(
                (0..width.size()).filter(|bit| (bit + rotation) % period < ones).fold(0, |mask, bit| mask | 1 << bit),
            );
        }
    }
    masks
}

fn each<A: Edges + Copy, T>(numbers: &[i64], make: impl Fn(A, i64) -> Option<T>) -> Vec<T> {
    A::edges()
        .into_iter()
        .flat_map(|choice| numbers.iter().filter_map(|&number| make(choice, number)).collect::<Vec<T>>())
        .collect()
}

const BITS: &[i64] = &[0, 1, 2, 15, 16, 30, 31, 32, 33, 62, 63, 64];
const OFFSETS: &[i64] = &[
    -513, -512, -260, -257, -256, -255, -8, -1, 0, 1, 2, 4, 8, 252, 255, 256, 257, 504, 512, 4095, 4096, 8190, 8192,
    16380, 16384, 32760, 32767, 32768,
];

edges! {
    Imm12: [0, 1, 4095, 4096, 4097, 0xff_f000, 0x100_0000].into_iter().filter_map(Imm12::new).collect();
    Mask: [W, X].into_iter().flat_map(|w| all_masks(w).into_iter().map(move |mask| Mask::new(w, mask as i64).unwrap())).collect();
    Shift: ShiftKind::edges().into_iter().flat_map(|kind| each(BITS, |w, count| Some(Shift::new(w, kind, count)))).collect();
    Extension: each(&[0, 1, 4, 5], Extension::new);
    Bit: each(BITS, |w, number| Some(Bit::new(w, number)));
    Field: BITS.iter().flat_map(|&low| each(BITS, |w, length| Field::new(w, low, length))).collect();
    Part: [W, X].into_iter().flat_map(|w| [0, -1, 0x8000_0001_1234_7fff_u64 as i64].into_iter().flat_map(move |n| Part::all_of(w, n))).collect();
    FloatImm: (0..1 << 16).flat_map(|top: i64| [FloatImm::new(D, top << 48), FloatImm::new(S, top << 16)]).flatten().collect();
    Offset: each(OFFSETS, Offset::new);
    Index: ExtendKind::edges().into_iter().flat_map(|kind| each(&[0, 1, 2, 3, 4], |what, shift| Index::new(what, kind, shift))).collect();
    PairOffset: [each(OFFSETS, PairOffset::new), [true, false].into_iter().flat_map(|it| [PairOffset::push(it), PairOffset::pop(it)]).collect()].concat();
    Address: vec![Address(Symbol::new(0), 0), Address(Symbol::new(0), -16)];
    Element: each(BITS, |lanes, number| Some(Element::new(lanes, number)));
    Amount: each(BITS, Amount::new);
    Filler: [0, 1, 31, 32, 255].map(Filler).into();
    Whole: vec![Symbol::new(0).into()];
}

#[test]
fn logical_immediates_are_exactly_the_architectures() {
    for (width, count) in [(X, 5334), (W, 1302)] {
        let masks = all_masks(width);
        assert_eq!(masks.len(), count);
        // A mask, a mask with one or two bits flipped, or two masks side by side: what is nearly a mask.
        let flipped = masks
            .iter()
            .flat_map(|&mask| (0..width.size()).flat_map(move |bit| [mask ^ 1 << bit, mask ^ 3 << bit >> 1]));
        let halves =
            masks.iter().zip(masks.iter().skip(1)).map(|(low, high)| low & 0xffff_0000_ffff | high & !0xffff_0000_ffff);
        for number in
            masks.iter().copied().chain(flipped).chain(halves).chain([0, u64::MAX]).map(|it| width.truncate(it as i64))
        {
            let shown = Mask::new(width, number as i64).map(|mask| mask.to_string());
            assert_eq!(shown, masks.contains(&number).then(|| format!("#{number:#x}")), "{number:#x}");
        }
    }
    assert_eq!(FloatImm::edges().len(), 2 * 256);
}

#[test]
fn every_form_agrees_with_llvm() {
    let forms = Inst::edges();
    let with = |regs: [u8; 4]| forms.iter().map(move |&inst| (inst, regs.map(PReg::int)));
    let cases: Vec<_> = with([0, 30, 1, 29]).chain(with([30, 0, 21, 10])).collect();
    agree_with_llvm("aarch64", &DESCRIPTIONS[0], &cases, |asm, (inst, regs)| inst.assemble(asm, regs));
}
