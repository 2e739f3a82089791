//! The x86-64 rules, their helpers and the forms of the instruction table, for the tests.

use mach::{Module, Op, Symbol};

use super::encode::*;
use super::fields::*;
use super::registers::{RAX, r, xmm};
use super::rules::matcher::{self, Context};
use super::{DESCRIPTIONS, X86_64};
use crate::code::{Constraint, VReg};
use crate::emit::probe::{Sample, assembled};
use crate::emit::{Assembler, InstructionSetCode};
use crate::machine::{Class, PReg};
use crate::samples::{
    COUNTS, HelperCall, Instruction, PERMUTATIONS, RuleSet, Sampled, TYPES, VECTORS, call_text, numbers, sample_module,
    with_symbols_described,
};
use crate::select::Written;
use crate::select::probe::with_selector;

pub(crate) const RULE_SET: RuleSet = RuleSet {
    name: DESCRIPTIONS[0].name,
    sources: include!(concat!(env!("OUT_DIR"), "/sources_of_x86_64.rs")),
    rules: matcher::RULES,
    helper_calls,
    instructions,
};

/// The forms take turns with these. Division overwrites rdx, and the others are encoded in ways of their own.
const INPUTS: [[u8; 4]; 2] = [[3, 2, 6, 9], [13, 7, 5, 12]];
const RESULT: u8 = 8;

fn helper_calls() -> Vec<HelperCall> {
    let (module, one, two) = (sample_module(), VReg::new(1), VReg::new(2));
    let comparisons = Op::ALL.iter().filter(|op| op.negated_and_swapped().is_some());
    let calls = with_selector::<X86_64, _>(&module, &DESCRIPTIONS[0], |selector| {
        helper_calls! { selector:
            nothing();
            no_reg();
            width(ty in TYPES);
            size(ty in TYPES);
            precision(ty in TYPES);
            first(regs in [[one, two]]);
            second(regs in [[one, two]]);
            imm(number in numbers());
            low_half(number in numbers());
            fits_bits(number in numbers(), bits in [8, 32]);
            shift_count(count in COUNTS);
            plus(a in COUNTS, b in COUNTS);
            equality(op in Op::ALL);
            overflow_test(op in Op::ALL);
            updating(op in Op::ALL);
            commuting(op in Op::ALL);
            cond(op in comparisons);
            scale(shift in COUNTS);
            in_register(reg in [one]);
            pattern(bits in COUNTS);
            word_order(ty in VECTORS, lanes in PERMUTATIONS);
            lane_mask(ty in VECTORS, lane in COUNTS, half in [0, 1]);
            repeated(ty in VECTORS, bits in PERMUTATIONS);
            lane_number(ty in VECTORS, lane in COUNTS);
            lane_count(ty in VECTORS, count in COUNTS);
            lane_offset(ty in VECTORS, lane in COUNTS);
            gathering(ty in VECTORS, lanes in PERMUTATIONS, half in [0, 1]);
            based(base in [one], displacement in Imm::samples());
            indexed(base in [one, VReg::NONE], index in [two], scale in (0..4).filter_map(Scale::new), displacement in Imm::samples());
            near_symbol(symbol in module.symbols(), offset in [-(1 << 22) - 1, -(1 << 22), 0, (1 << 22) - 1, 1 << 22, 1 << 32]);
        }
    });
    let described = |text: &str| with_symbols_described(&module, text);
    calls.iter().map(|it| HelperCall { call: described(&it.call), result: described(&it.result) }).collect()
}

sampled! {
    Imm: number in [1, -1, 128, i32::MIN] => [Imm(number)];
    Count: count in [0, 1, 21, 42, 255] => [Count(count)];
    Mode: mode in [Mode::Register, memory(0, 0), memory(3, -129), Mode::Symbol(Symbol::default(), 16)] => [mode];
    Pattern: bits in [0, 1, 7, 14, 0x1b, 0xb1] => [bits];

// No rule can make one of these.
    Wide: => None::<Self>;
    Callee: => None::<Self>;
}

fn memory(shift: i64, displacement: i32) -> Mode {
    Mode::Memory(Scale::new(shift).expect("a small shift"), displacement)
}

/// A letter for each register that a form names, its place last: `i` or `f` for its class. A place is `m` if it must be
/// in memory, and else `p` or `q` if its register is for integers or floats.
pub(super) fn classes(inst: Inst) -> &'static str {
    use Inst::*;
    match inst {
        load(Float32 | Float64, _) | store_float(..) | vector_load(..) | vector_store(_) => "fm",
        store(..) | lea(..) | alu_into(..) => "im",
        store_imm(Quad, ..) | alu_imm_into(..) | cmp_imm(..) | test_imm(..) | call(_) | jump_through(_) => "p",
        store_imm(..) | pop_into(_) | x87_access(..) => "m",
        extended_binary(_) | extended_widen() | extended_narrow(_) | extended_push() | extended_pop() => "fff",
        extended_compare() => "iff",
        load(..) | multiply_imm(..) | rotate_free(..) | cmp(..) | test(..) => "ip",
        alu(..) | multiply(..) | shift_free(..) | and_not(..) | combine(..) => "iip",
        exchange(..) | exchange_add(..) | atomic_add(..) => "iim",
        compare_exchange(..) | atomic_exchange(..) | atomic_update(..) => "iiim",
        float_binary(..) | float_combine(..) | vector_avx(..) => "ffq",
        vector_sse(_) | vector_either(_) | vector_shift_sse(..) | vector_shift_avx(..) | vector_unary(_)
        | vector_shuffle(..) | vector_mix(..) | vector_merge(_) | vector_compare(..) | vector_round(..)
        | vector_fused(_) | vector_gather() | vector_choose(_) => "ffff",
        fused(..) => "fffq",
        float_cmp(..) => "fq",
        float_copy() | float_logic(_) | float_mask(..) | square_root(_) | change_precision(_) | round(..)
        | float_choose(_) => "fff",
        int_into_float(..) | vector_insert(..) => "ffi",
        move_to_float(_) | int_to_float(..) | vector_from(_) => "fi",
        float_to_int(..) | move_to_int(_) | vector_signs(_) | vector_extract(..) => "if",
        _ => "iiii",
    }
}

/// The instruction with its result in a register of its own, and in that of each input where the allocator may put it.
fn with_registers(module: &Module, sample: &Sample<Inst>, numbers: [u8; 4]) -> Vec<Instruction> {
    let (mode, reads) = (sample.mode.as_deref().unwrap_or(""), sample.reads.len());
    let is_register = mode == "Register";
    // Of a place that is at a symbol, neither register is there.
    let of_place = if is_register { 1 } else { 2 * usize::from(mode.starts_with("Memory")) };
    let letters = classes(sample.inst).chars().skip(sample.written.len()).chain(['i']);
    let input = |(at, (letter, number))| match sample.reads.get(at) {
        Some(&Some(fixed)) => fixed,
        _ if letter == 'f' || letter == 'q' && is_register => xmm(number),
        _ => r(number),
    };
    let inputs: Vec<PReg> = letters.zip(numbers).enumerate().take(reads + of_place).map(input).collect();
    let name = |at: usize| if at < inputs.len() { VReg::new(at + 1) } else { VReg::NONE };
    let call = sample.call(&(0..reads + 2).map(name).collect::<Vec<_>>());
    let choices: Vec<Vec<PReg>> = match sample.written[..] {
        [(Written(_, Constraint::Tied, _), _)] => vec![vec![inputs[0]]],
        [(Written(class, ..), None)] => {
            let own = if class == Class::Float { xmm(RESULT) } else { r(RESULT) };
            inputs.iter().filter(|it| it.class() == class).chain([&own]).map(|&it| vec![it]).collect()
        }
        _ => vec![sample.written.iter().filter_map(|it| it.1).collect()],
    };
    let variant = |results: Vec<PReg>| {
        let regs = [&results[..], &inputs, &[PReg::NONE; 2]].concat();
        let put = |asm: &mut Assembler| sample.inst.assemble(asm, &regs);
        // Not every form takes a register as its place.
        Instruction {
            may_be_refused: is_register,
            ..assembled(module, &DESCRIPTIONS[2], &call, [&results, &inputs], put)
        }
    };
    choices.into_iter().map(variant).collect()
}

/// A branch, in code that gives 1 if it is taken and 0 if not.
fn branch(module: &Module, cond: Cond) -> Instruction {
    assembled(module, &DESCRIPTIONS[0], &call_text("branch_outcome", &[&cond]), [&[RAX], &[]], |asm| {
        let taken = asm.label();
        mov_long(asm, RAX, Imm(1));
        X86_64::branch(asm, cond, PReg::NONE, true, taken);
        mov_long(asm, RAX, Imm(0));
        asm.bind(taken);
    })
}

fn instructions() -> Vec<Instruction> {
    let (module, samples) = (sample_module(), Inst::samples());
    // The number of modes is even, so the turns must not simply alternate.
    let forms = samples
        .iter()
        .enumerate()
        .flat_map(|(at, it)| with_registers(&module, it, INPUTS[at.count_ones() as usize % 2]));
    forms.chain(Cond::samples().into_iter().map(|cond| branch(&module, cond))).collect()
}
