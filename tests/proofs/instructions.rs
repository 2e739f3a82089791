//! Checks the models of instructions against what the encoder's bytes do when they run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use codegen::probe::{Instruction, SYMBOL_ADDRESS};
use isle::proof::{Datum, Models, Printer, Sort, State, Term, parse_debug};

use crate::solver::{Solver, byte_at};
use crate::support::{self, Outcome, Target};
use crate::{calls, edges, ops};

pub struct Runner {
    /// With every extension that the rules use.
    pub target: &'static Target,
    /// The code of a function that runs the instruction, with its relocations applied, given where it will lie.
    pub function: fn(&Instruction, i64) -> Vec<u8>,
    /// By class, a bit for each register that any instruction may change.
    pub reserved: [u16; 2],
}

/// About so many runs of each form for each combination of its choices.
const RUNS: usize = 60;
/// `run.c` maps so many bytes on either side of the symbols, and shows this many of them after each run.
const REACH: u64 = 1 << 16;
const WINDOW: u64 = 32;
const CODE_ADDRESS: i64 = SYMBOL_ADDRESS + (1 << 24);
/// In `struct machine`, whose words have 128 bits: the registers by class and number, and then the flags.
const FLAGS: usize = 32;

/// For each kind of lane.
static VECTORS: LazyLock<[Vec<u128>; 6]> = LazyLock::new(|| {
    [(8, false), (16, false), (32, false), (64, false), (32, true), (64, true)]
        .map(|(width, has_floats)| edges::vectors(width, has_floats, 200))
});
/// The inputs of one run.
struct Run<'a> {
    instruction: &'a Instruction,
    /// Bit n says that input n is a float register.
    floats: usize,
    contents: Vec<u128>,
    /// As the target packs them.
    flags: u64,
}

impl Run<'_> {
    fn input(&self) -> Datum {
        let call = calls::with_registers(&parse_debug(&self.instruction.call), self.floats, &self.contents);
        Datum::record("Tuple", [call, Term::bits(64, self.flags.into()).into()])
    }

    /// Other registers are mostly ones, which show whether a narrow result clears the rest.
    fn machine(&self) -> Vec<u128> {
        let mut machine: Vec<u128> = (0..FLAGS as u128).map(|at| !(at << 4)).chain([self.flags.into()]).collect();
        for (index, (&number, &bits)) in self.instruction.inputs.iter().zip(&self.contents).enumerate() {
            machine[place(number, self.floats >> index & 1 != 0)] = bits;
        }
        machine[..place(0, true)].iter_mut().for_each(|bits| *bits &= u128::from(u64::MAX));
        machine
    }
}

fn place(number: u32, is_float: bool) -> usize {
    16 * usize::from(is_float) + number as usize
}

/// What the model says: whether the run is allowed, the accesses, and twice the result and the flags. The second time
/// what is unknown is ones, not zeros, so the bits that differ are those that the model leaves open.
fn predict(models: &Models, input: &Datum) -> Result<Datum, String> {
    let Some([call, flags]) = input.fields_of("Tuple") else { unreachable!() };
    let outcome = |filler| {
        let mut state = State::default();
        state.filler = Some(filler);
        state.flags = Some(models.call("unpacked_flags", std::slice::from_ref(flags), &mut State::default())?);
        let result = calls::perform(models, call, &mut state)?;
        let flags = models.call("packed_flags", state.flags.as_slice(), &mut State::default())?;
        Ok::<_, String>((Datum::record("Tuple", [result, flags]), state))
    };
    let ((with_zeros, state), (with_ones, _)) = (outcome(0)?, outcome(-1)?);
    // The host has every level of processor.
    let is_about_operands = |term: &Term| !Printer::default().text(term).contains("Level");
    let is_allowed = Term::all(state.requirements.into_iter().filter(is_about_operands)).into();
    Ok(Datum::record("Tuple", [is_allowed, Datum::record("Tuple", state.accesses), with_zeros, with_ones]))
}

fn part(prediction: &Datum, index: usize) -> &Datum {
    &prediction.fields_of("Tuple").unwrap()[index]
}

fn accesses(prediction: &Datum) -> &[Datum] {
    part(prediction, 1).fields_of("Tuple").unwrap()
}

/// The address, the size in bytes, and what is written.
fn parts_of(access: &Datum) -> (u64, u64, Option<u128>) {
    let Datum::Record(_, fields) = access else { unreachable!() };
    (
        fields[0].literal().unwrap() as u64,
        fields[1].literal().unwrap() as u64 / 8,
        fields.get(2).and_then(Datum::literal),
    )
}

/// The inputs that make up the address of a run's access: the base, and then any index. `None` if the model takes no
/// such registers.
fn addressing(models: &Models, run: &Run) -> Option<Vec<usize>> {
    let named = |term: &Term| match run.contents.iter().position(|&bits| term.literal() == Some(bits)) {
        Some(index) => Term::variable(index.to_string(), term.sort()),
        None => term.clone(),
    };
    let (prediction, mut printer) = (predict(models, &run.input().map_terms(&mut { named })).ok()?, Printer::default());
    accesses(&prediction).iter().take(1).for_each(|access| _ = printer.text(&access.terms()[0]));
    Some(printer.variables.keys().filter_map(|name| name.parse().ok()).collect())
}

/// The runs of an instruction. There are none if its model takes no such registers.
fn runs<'a>(models: &Models, instruction: &'a Instruction, count: usize, seed: &mut u64) -> Vec<Run<'a>> {
    let mut random = |below: usize| {
        *seed += 1;
        edges::scrambled(*seed) as usize % below
    };
    let (inputs, mut all) = (instruction.inputs.len(), Vec::new());
    let reads = |index: usize| instruction.call.contains(&format!("VReg({})", index + 1));
    for floats in (0..1 << inputs).filter(|floats| (0..inputs).all(|index| reads(index) || floats >> index & 1 == 0)) {
        let distinct = (0..inputs as u64).map(|seed| edges::scrambled(seed).into()).collect();
        let Some(address) = addressing(models, &Run { instruction, floats, contents: distinct, flags: 0 }) else {
            continue;
        };
        let there = u64::from_le_bytes(std::array::from_fn(|at| byte_at(SYMBOL_ADDRESS as u64 + at as u64)));
        for run in 0..count {
            let (width, junk) = if run % 2 == 0 { (64, 0) } else { (32, 0xdead_beef << 32) };
            let mut contents: Vec<u128> = Vec::new();
            for index in 0..inputs {
                let is_float = floats >> index & 1 != 0;
                if is_float && instruction.call.starts_with("vector_") {
                    let pool = &VECTORS[run % VECTORS.len()];
                    // Some lanes are to be equal, and some counts small.
                    let mixed = |other: u128| other << 64 >> 64 | pool[run] >> 64 << 64;
                    contents.push(match random(8) {
                        0 if index > 0 => mixed(contents[index - 1]),
                        1 => mixed(random(70) as u128),
                        _ => pool[random(pool.len())],
                    });
                    continue;
                }
                let pool = if is_float { edges::floats(width) } else { edges::integers(width) };
                let above = if is_float { 0xfeed_f00d << 80 } else { 0 };
                contents.push(
                    above
                        | u128::from(match address.iter().position(|&it| it == index) {
                            Some(0) => SYMBOL_ADDRESS as u64,
                            // The model shows which of these stay within reach.
                            Some(_) => [5, -24i64 as u64, 0xffff_fff0, 0xdead_beef_0000_0008][run % 4],
                            // An exchange needs what is in memory, at some size.
                            None if !address.is_empty() && random(3) == 0 => {
                                there & u64::MAX >> [0, 32, 48, 56][random(4)]
                            }
                            None if index > 0 && random(6) == 0 => contents[index - 1] as u64,
                            None => pool[random(pool.len())] | junk,
                        }),
                );
            }
            all.push(Run { instruction, floats, contents, flags: random(1 << 32) as u64 });
        }
    }
    all
}

/// Checks each form that has a model, and whose name starts with `prefix`.
pub fn check(target: &Target, models: &Models, prefix: &str, folder: &Path) -> Outcome {
    let runner =
        crate::RUNNERS.iter().find(|runner| runner.target.triple == target.triple).ok_or("it has no runner")?;
    let set = crate::set_named(target.name);
    let mut instructions = (set.instructions)();
    instructions.retain(|it| it.call.starts_with(prefix) && models.defines(calls::name_of(&it.call)));
    let mut alike: BTreeMap<String, Vec<&Instruction>> = BTreeMap::new();
    for instruction in &instructions {
        let is_number = |word: &&str| word.chars().all(|it| it.is_ascii_digit());
        let words = instruction.call.split(|it: char| !it.is_alphanumeric() && it != '_');
        alike.entry(words.filter(|word| !is_number(word)).collect()).or_default().push(instruction);
    }
    let (mut planned, mut seed) = (Vec::new(), 0);
    for group in alike.values() {
        planned.extend(group.iter().flat_map(|it| runs(models, it, (RUNS / group.len()).max(6), &mut seed)));
    }
    let inputs: Vec<Datum> = planned.iter().map(Run::input).collect();
    let predictions = calls::evaluate(&mut Solver::with_known_memory(), &inputs, |input| predict(models, input));
    let predictions = predictions.into_iter().collect::<Result<Vec<_>, _>>()?;
    let is_mapped = |access| parts_of(access).0.abs_diff(SYMBOL_ADDRESS as u64) < REACH - WINDOW;
    let can_run = |prediction| part(prediction, 0).literal() == Some(1) && accesses(prediction).iter().all(is_mapped);
    let runs: Vec<(&Run, &Datum)> = planned.iter().zip(&predictions).filter(|(_, it)| can_run(it)).collect();

    let outputs = execute(target, runner, folder, &runs)?;
    let fault = |(&(run, prediction), output): (&(&Run, &Datum), &Vec<u128>)| {
        let Instruction { inputs, results, .. } = run.instruction;
        let (input, outcome) = (|| run.input(), part(prediction, 2));
        disagreement(models, runner, run, prediction, output)
            .map(|found| format!("{} from {inputs:?} to {results:?} is {outcome} in the model, but {found}", input()))
    };
    let mut faults: Vec<String> = runs.iter().zip(&outputs).filter_map(fault).collect();
    let has_run: BTreeSet<&str> = runs.iter().map(|(run, _)| &*run.instruction.call).collect();
    let idle = instructions.iter().filter(|it| !it.may_be_refused && !has_run.contains(&*it.call));
    faults.extend(idle.map(|it| format!("{} has not run: its model does not cover it", it.call)));
    faults.extend(runs.is_empty().then(|| "nothing has run".into()));
    calls::verdict(faults)
}

fn window_of(prediction: &Datum) -> u64 {
    accesses(prediction).first().map_or(SYMBOL_ADDRESS as u64, |access| parts_of(access).0)
}

/// After each run: the machine, and the window as two words.
fn execute(target: &Target, runner: &Runner, folder: &Path, runs: &[(&Run, &Datum)]) -> Outcome<Vec<Vec<u128>>> {
    let (mut code, mut table) = (Vec::new(), Vec::new());
    for same_code in runs.chunk_by(|a, b| std::ptr::eq(a.0.instruction, b.0.instruction)) {
        for (run, prediction) in same_code {
            let words = [code.len() as u128, window_of(prediction).into()].into_iter().chain(run.machine());
            table.extend(words.flat_map(u128::to_le_bytes));
        }
        code.extend((runner.function)(same_code[0].0.instruction, CODE_ADDRESS + code.len() as i64));
    }
    fs::write(folder.join("code"), code)?;
    fs::write(folder.join("runs"), table)?;
    let (sources, program) = (support::root().join("tests/proofs"), folder.join("run"));
    let defines =
        [("MIDDLE", SYMBOL_ADDRESS), ("CODE", CODE_ADDRESS), ("REACH", REACH as i64), ("WINDOW", WINDOW as i64)];
    let files = [sources.join("run.c"), sources.join(format!("{}.S", target.name.replace('-', "_")))];
    let defines = defines.map(|(name, number)| format!("-D{name}={number}"));
    support::succeed(target.cc().args(defines).args(files).arg("-o").arg(&program))?;
    support::succeed(runner.target.launch(&program).current_dir(folder))?;
    let bytes = fs::read(folder.join("results"))?;
    let words: Vec<u128> = bytes.as_chunks().0.iter().map(|&word| u128::from_le_bytes(word)).collect();
    support::same(words.len(), (FLAGS + 3) * runs.len())?;
    Ok(words.chunks(FLAGS + 3).map(<[u128]>::to_vec).collect())
}

/// The class and the bits of each result, and then the flags. Above a float's word lies the filler.
fn predicted_words(outcome: &Datum, filler: u128) -> Vec<(bool, u128)> {
    let (result, bits) = (part(outcome, 0), |datum: &Datum| datum.literal().unwrap());
    let results = result.fields_of("Regs").unwrap_or(std::slice::from_ref(result));
    let registers = results.iter().filter_map(|result| result.fields_of("Reg")).map(|fields| {
        let is_float = fields[0].fields_of("Float").is_some();
        let is_word = is_float && fields[1].terms()[0].sort() == Sort::Bits(64);
        (is_float, bits(&fields[1]) | if is_word { filler << 64 } else { 0 })
    });
    registers.chain([(false, bits(part(outcome, 1)))]).collect()
}

/// Where the model says that some NaN is computed, the one that is found.
fn with_nan_found(models: &Models, mut predicted: u128, found: u128) -> u128 {
    for (width, at) in [(64, 0), (64, 64), (32, 0), (32, 32), (32, 64), (32, 96)] {
        let (mask, lane) = (u128::MAX >> (128 - width), found >> at);
        let is_nan =
            if width == 64 { f64::from_bits(lane as u64).is_nan() } else { f32::from_bits(lane as u32).is_nan() };
        if is_nan && ops::is_some_nan(models, width, predicted >> at & mask) {
            predicted = predicted & !(mask << at) | found & mask << at;
        }
    }
    predicted
}

/// What the run has left that the model does not allow. No register may change but the results.
fn disagreement(models: &Models, runner: &Runner, run: &Run, prediction: &Datum, output: &[u128]) -> Option<String> {
    let (mut expected, mut open) = (run.machine(), vec![0; FLAGS + 3]);
    (0..FLAGS).filter(|at| runner.reserved[at / 16] >> (at % 16) & 1 != 0).for_each(|at| open[at] = u128::MAX);
    let [zeros, ones] =
        [(2, 0), (3, u128::MAX)].map(|(index, filler)| predicted_words(part(prediction, index), filler));
    let results = &run.instruction.results;
    if !results.iter().map(|it| it.1).chain([false]).eq(zeros.iter().map(|it| it.0)) {
        return Some("its results are of other classes".into());
    }
    let places = results.iter().map(|&(number, is_float)| place(number, is_float)).chain([FLAGS]);
    for (at, (&(is_float, bits), &(_, other))) in places.zip(zeros.iter().zip(&ones)) {
        expected[at] = if is_float { with_nan_found(models, bits, output[at]) } else { bits };
        open[at] = bits ^ other;
    }
    let start = window_of(prediction);
    let mut window: Vec<u8> = (start..start + WINDOW).map(byte_at).collect();
    for (address, size, written) in accesses(prediction).iter().map(parts_of) {
        if let Some(bits) = written {
            window[(address - start) as usize..][..size as usize].copy_from_slice(&bits.to_le_bytes()[..size as usize]);
        }
    }
    expected.extend(window.as_chunks().0.iter().map(|&word| u128::from_le_bytes(word)));
    let at = (0..expected.len()).find(|&at| (expected[at] ^ output[at]) & !open[at] != 0)?;
    let name = match at {
        ..FLAGS => format!("{} register {}", ["integer", "float"][at / 16], at % 16),
        FLAGS => "the flags".into(),
        _ => "memory".into(),
    };
    Some(format!("it leaves {:#x} in {name}, not {:#x}", output[at], expected[at]))
}
