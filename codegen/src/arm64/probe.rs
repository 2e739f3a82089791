//! The arm64 rules, their helpers and the forms of the instruction table, for the tests.

use mach::{Module, Op, Symbol};

use super::encode::*;
use super::fields::*;
use super::registers::{ZR, v, x};
use super::rules::Test;
use super::rules::matcher::{self, Context};
use super::{Arm64, DESCRIPTIONS};
use crate::code::{Constraint, VReg};
use crate::emit::probe::{Sample, assembled};
use crate::emit::{Assembler, InstructionSetCode};
use crate::machine::{Class, PReg};
use crate::samples::{
    COUNTS, HelperCall, INTEGERS, Instruction, PERMUTATIONS, RuleSet, Sampled, TYPES, VECTORS, call_text, numbers,
    sample_module, with_symbols_described,
};
use crate::select::Written;
use crate::select::probe::with_selector;

pub(crate) const RULE_SET: RuleSet = RuleSet {
    name: DESCRIPTIONS[0].name,
    sources: include!(concat!(env!("OUT_DIR"), "/sources_of_arm64.rs")),
    rules: matcher::RULES,
    helper_calls,
    instructions,
};

const INPUTS: [PReg; 3] = [x(1), x(2), x(3)];
const OFFSETS: [i64; 14] = [-512, -257, -256, -8, -1, 0, 1, 8, 252, 255, 504, 4095, 0xfff << 2, 0xfff << 3];

/// Runs of ones at each period, the same with a bit changed, and other edge values.
fn masks() -> Vec<i64> {
    let repeated =
        |period: u32, ones: u32| (0..64).step_by(period as usize).fold(0, |all, at| all | !(!0 << ones) << at);
    let runs = [2, 4, 8, 16, 32, 64]
        .into_iter()
        .flat_map(|period| [1, period / 2, period - 1].map(|ones| repeated(period, ones)));
    let turned = runs.flat_map(|run: i64| [0, 1, 7, 31, 63].map(|by| run.rotate_right(by)));
    turned.flat_map(|mask| [mask, mask ^ 1 << 9, mask ^ 1 << 40]).chain(numbers()).collect()
}

fn helper_calls() -> Vec<HelperCall> {
    let module = sample_module();
    let comparisons = Op::ALL.iter().filter(|op| op.negated_and_swapped().is_some());
    let offsets = || numbers().into_iter().filter(|offset| offset.unsigned_abs() < 1 << 18).chain(OFFSETS);
    let symbol_offsets = [-(1 << 22) - 8, -(1 << 22), 0, 1, 2, 4, (1 << 22) - 8];
    let calls = with_selector::<Arm64, _>(&module, &DESCRIPTIONS[0], |selector| {
        helper_calls! { selector:
            nothing();
            width(ty in TYPES);
            precision(ty in TYPES);
            imm12(number in numbers());
            minus_imm12(number in numbers());
            mask(ty in INTEGERS, number in masks());
            low_ones(ty in INTEGERS, number in numbers());
            shift(ty in INTEGERS, kind in ShiftKind::samples(), count in COUNTS);
            bit(ty in INTEGERS, number in COUNTS);
            extend(kind in ExtendKind::samples(), count in COUNTS);
            field(ty in TYPES, low in COUNTS, length in COUNTS);
            plus(a in COUNTS, b in COUNTS);
            overflow_test(op in Op::ALL);
            minus(a in COUNTS, b in COUNTS);
            cond(op in comparisons);
            equality(op in Op::ALL);
            offset(what in Transfer::samples(), offset in offsets());
            pair_offset(what in Transfer::samples(), offset in offsets());
            index(what in Transfer::samples(), kind in ExtendKind::samples(), count in COUNTS);
            whole_index(what in Transfer::samples());
            element(lanes in Lanes::samples(), number in COUNTS);
            amount(lanes in Lanes::samples(), count in COUNTS);
            repeated(ty in VECTORS, bits in PERMUTATIONS);
            lane_number(ty in VECTORS, lane in COUNTS);
            lane_count(ty in VECTORS, count in COUNTS);
            lane_offset(ty in VECTORS, lane in COUNTS);
            gathering(ty in VECTORS, lanes in PERMUTATIONS, half in [0, 1]);
            near_address(what in Transfer::samples(), symbol in module.symbols(), first in symbol_offsets, second in [0, 1, 8]);
        }
    });
    let described = |text: &str| with_symbols_described(&module, text);
    calls.iter().map(|it| HelperCall { call: described(&it.call), result: described(&it.result) }).collect()
}

sampled! {
    Imm12: number in [0, 1, 0x555, 0xfff, 0x1000, 0xfff000] => Imm12::new(number);
    Mask: w in [W, X], number in masks().into_iter().step_by(4) => Mask::new(w, number);
    Shift: w in [W, X], kind in ShiftKind::samples(), count in [0, 1, 21, 42, -1] => [Shift::new(w, kind, count)];
    Extension: kind in ExtendKind::samples(), count in 0..5 => Extension::new(kind, count);
    Bit: w in [W, X], number in [0, 1, 21, 42, -1] => [Bit::new(w, number)];
    Field: w in [W, X], low in COUNTS, length in COUNTS => Field::new(w, low, length);
    Offset: what in Transfer::samples(), offset in OFFSETS => Offset::new(what, offset);
    PairOffset: what in Transfer::samples(), offset in OFFSETS => PairOffset::new(what, offset);
    Index: what in Transfer::samples(), kind in ExtendKind::samples(), count in 0..5 => Index::new(what, kind, count);
    Address: offset in [0, 16, 0xff0, 0x1550] => [Address(Symbol::default(), offset)];
    Element: lanes in Lanes::samples(), number in [0, 1, 6, -1] => [Element::new(lanes, number)];
    Amount: lanes in Lanes::samples(), count in [1, 5, -1] => Amount::new(lanes, count);
    // No rule can make one of these.
    Part: => None::<Self>;
    FloatImm: => None::<Self>;
    Filler: => None::<Self>;
    Whole: => None::<Self>;
}

/// The instruction on registers 1 to 3, and with the zero register in place of each.
fn with_registers(module: &Module, sample: &Sample<Inst>) -> Vec<Instruction> {
    let result = |(number, &(Written(class, constraint, _), _))| {
        let number = if constraint == Constraint::Tied { 1 } else { number };
        if class == Class::Float { v(number) } else { x(number) }
    };
    let (results, reads) = ((4..).zip(&sample.written).map(result).collect::<Vec<_>>(), sample.reads.len());
    let variant = |(zero, results): (usize, Vec<PReg>)| {
        let inputs: Vec<VReg> = (1..=reads).map(|at| if at == zero { VReg::NONE } else { VReg::new(at) }).collect();
        let named = if sample.name == "vector_choose" { v } else { x };
        let given = inputs.iter().map(|&input| if input == VReg::NONE { ZR } else { named(input.index() as u8) });
        let regs: Vec<PReg> = results.iter().copied().chain(given).collect();
        let put = |asm: &mut Assembler| sample.inst.assemble(asm, &regs);
        let code = assembled(module, &DESCRIPTIONS[0], &sample.call(&inputs), [&results, &INPUTS[..reads]], put);
        Instruction { may_be_refused: zero > 0, ..code }
    };
    // A result that may share a register is also put in that of each input.
    let is_reusing = matches!(sample.written[..], [(Written(_, Constraint::Reusing, _), _)]);
    let shared = (1..=reads as u8).filter(|_| is_reusing).map(|number| (0, vec![v(number)]));
    (0..=reads).map(|zero| (zero, results.clone())).chain(shared).map(variant).collect()
}

/// A branch, in code that gives 1 if it is taken and 0 if not.
fn branch(module: &Module, test: Test) -> Instruction {
    assembled(module, &DESCRIPTIONS[0], &call_text("branch_outcome", &[&test]), [&[x(4)], &[x(1)]], |asm| {
        let taken = asm.label();
        logic_imm(asm, Orri, x(4), ZR, Mask::new(X, 1).expect("one bit is a mask"));
        Arm64::branch(asm, test, x(1), true, taken);
        mov(asm, X, x(4), ZR);
        asm.bind(taken);
    })
}

fn instructions() -> Vec<Instruction> {
    let (module, reg) = (sample_module(), VReg::new(1));
    let mut tests: Vec<Test> = Cond::samples().into_iter().map(|cond| Test::Flags { cond }).collect();
    for when in Zeroness::samples() {
        tests.extend([W, X].map(|w| Test::Whole { when, w, reg }));
        tests.extend(Bit::samples().into_iter().map(|bit| Test::OneBit { when, bit, reg }));
    }
    let forms = Inst::samples().into_iter().flat_map(|sample| with_registers(&module, &sample));
    forms.chain(tests.into_iter().map(|test| branch(&module, test))).collect()
}
