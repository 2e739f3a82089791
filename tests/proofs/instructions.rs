//! Checks the models of instructions against what the encoder's bytes do when they run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use codegen::probe::{Instruction, SYMBOL_ADDRESS};
use isle::proof::{Datum, Models, State, Term, parse_debug};

use crate::solver::Solver;
use crate::support::{self, Outcome, Target};
use crate::{calls, edges, ops};

pub struct Runner {
    pub target: &'static str,
    /// The code of a function that runs the instruction, with its relocations applied.
    pub function: fn(&Instruction) -> Vec<u8>,
}

/// About so many runs of each form for each combination of its choices.
const RUNS: usize = 60;
/// `run.c` maps so many bytes on either side of the symbols, and shows this many of them after each run.
const REACH: u64 = 1 << 16;
const WINDOW: u64 = 16;

/// The inputs of one run: registers 1 to 3 of both classes, and the flags as the target packs them.
struct Run<'a> {
    instruction: &'a Instruction,
    registers: [u64; 3],
    flags: u64,
    /// The call with those inputs, and the flags.
    input: Datum,
}

fn byte_at(address: u64) -> u8 {
    (address as u8).wrapping_mul(73) ^ (address >> 8) as u8
}

/// `byte_at`, for z3.
fn memory() -> String {
    let bytes: String = (0..8).rev().map(|at| format!("(byte (bvadd a (_ bv{at} 64)))")).collect();
    format!(
        "(define-fun byte ((a (_ BitVec 64))) (_ BitVec 8) (bvxor (bvmul ((_ extract 7 0) a) #x49) ((_ extract 15 8) a)))
         (define-fun memory ((a (_ BitVec 64))) (_ BitVec 64) (concat {bytes}))"
    )
}

/// Puts a register in place of each `(VReg n)`. Bit n - 1 of `floats` says that it is a float register.
fn with_registers(datum: &Datum, floats: usize, registers: [u64; 3]) -> Datum {
    let Datum::Record(name, fields) = datum else { return datum.clone() };
    let (class, bits) = match datum.fields_of("VReg").and_then(|fields| fields[0].literal()) {
        None => return Datum::record(name, fields.iter().map(|field| with_registers(field, floats, registers))),
        Some(0) => ("Zero", 0),
        Some(number) => (["Int", "Float"][floats >> (number - 1) & 1], registers[number as usize - 1]),
    };
    Datum::record("Reg", [Datum::record(class, []), Datum::word(bits.into())])
}

/// What the model says: the result, the flags after it, and the accesses.
fn predict(models: &Models, input: &Datum) -> Result<Datum, String> {
    let Some([call, flags]) = input.fields_of("Tuple") else { unreachable!() };
    let mut state = State::default();
    state.flags = Some(models.call("unpacked_flags", std::slice::from_ref(flags), &mut State::default())?);
    let result = calls::perform(models, call, &mut state)?;
    let flags = models.call("packed_flags", state.flags.as_slice(), &mut State::default())?;
    Ok(Datum::record("Tuple", [result, flags, Datum::record("Tuple", state.accesses)]))
}

fn accesses(prediction: &Datum) -> &[Datum] {
    prediction.fields_of("Tuple").unwrap()[2].fields_of("Tuple").unwrap()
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

/// The runs of an instruction. There are none if its model takes no such registers.
fn runs<'a>(models: &Models, instruction: &'a Instruction, count: usize, seed: &mut u64) -> Vec<Run<'a>> {
    let call = parse_debug(&instruction.call);
    let input = |floats, registers, flags: u64| {
        Datum::record("Tuple", [with_registers(&call, floats, registers), Term::bits(64, flags.into()).into()])
    };
    let mut all = Vec::new();
    let reads = |number: usize| instruction.call.contains(&format!("VReg({number})"));
    for floats in (0..8).filter(|floats| (1..=3).all(|number| reads(number) || floats >> (number - 1) & 1 == 0)) {
        let Ok(prediction) = predict(models, &input(floats, [0; 3], 0)) else { continue };
        let numbers = if floats == 0 {
            [edges::integers(64), edges::integers(32)]
        } else {
            [edges::floats(64), edges::floats(32)]
        };
        let mut random = |below: usize| {
            *seed += 1;
            edges::scrambled(*seed) as usize % below
        };
        let is_access = !accesses(&prediction).is_empty();
        for run in 0..if is_access { count.max(48) } else { count } {
            let (pool, junk) = (&numbers[run % 2], if run % 2 == 0 { 0 } else { 0xdead_beef << 32 });
            let mut registers = [(); 3].map(|()| pool[random(pool.len())] | junk);
            if is_access {
                // One register is the base and the next an index. The model shows which choices stay within reach.
                let base = run / 2 % 3;
                registers[base] = SYMBOL_ADDRESS as u64;
                let there = u64::from_le_bytes(std::array::from_fn(|at| byte_at(registers[base] + at as u64)));
                let indices = [5, -24i64 as u64, 0xffff_fff0, 0xdead_beef_0000_0008];
                // An exchange needs what is in memory, at some size.
                let expected = [8, 16, 32, 64].map(|bits| there & u64::MAX >> (64 - bits));
                registers[(base + 1) % 3] = [indices, expected][run / 6 % 2][run / 12 % 4];
            } else if random(6) == 0 {
                registers[1] = registers[0];
            }
            let flags = random(1 << 32) as u64;
            all.push(Run { instruction, registers, flags, input: input(floats, registers, flags) });
        }
    }
    all
}

/// Checks each form that has a model, and whose name starts with `prefix`.
pub fn check(target: &Target, models: &Models, prefix: &str, folder: &Path) -> Outcome {
    let runner = crate::RUNNERS.iter().find(|runner| runner.target == target.name).ok_or("it has no runner")?;
    let set = crate::set_named(target.name);
    let mut instructions = (set.instructions)();
    instructions.retain(|it| it.call.starts_with(prefix) && models.defines(calls::name_of(&it.call)));
    let mut alike: BTreeMap<String, Vec<&Instruction>> = BTreeMap::new();
    for instruction in &instructions {
        alike
            .entry(instruction.call.replace(|it: char| it.is_ascii_digit() || it == '-', ""))
            .or_default()
            .push(instruction);
    }
    let (mut planned, mut seed) = (Vec::new(), 0);
    for group in alike.values() {
        planned.extend(group.iter().flat_map(|it| runs(models, it, (RUNS / group.len()).max(6), &mut seed)));
    }
    let inputs: Vec<Datum> = planned.iter().map(|run| run.input.clone()).collect();
    let predictions = calls::evaluate(&mut Solver::with_memory(&memory()), &inputs, |input| predict(models, input));
    let predictions = predictions.into_iter().collect::<Result<Vec<_>, _>>()?;
    let is_mapped = |access| parts_of(access).0.abs_diff(SYMBOL_ADDRESS as u64) < REACH - WINDOW;
    let runs: Vec<(&Run, &Datum)> =
        planned.iter().zip(&predictions).filter(|(_, it)| accesses(it).iter().all(is_mapped)).collect();

    let outputs = execute(target, runner, folder, &runs)?;
    let mut faults: Vec<String> = (runs.iter().zip(&outputs))
        .filter(|&(&(run, prediction), output)| !agrees(models, run.instruction, prediction, output))
        .map(|((run, prediction), output)| {
            format!("{} is {prediction} in the model, but leaves {output:x?}", run.input)
        })
        .collect();
    let has_run: BTreeSet<&str> = runs.iter().map(|(run, _)| &*run.instruction.call).collect();
    let idle = instructions.iter().filter(|it| !it.call.contains("VReg(0)") && !has_run.contains(&*it.call));
    faults.extend(idle.map(|it| format!("{} has not run: its model does not cover it", it.call)));
    faults.extend(runs.is_empty().then(|| "nothing has run".into()));
    calls::verdict(faults)
}

fn window_of(prediction: &Datum) -> u64 {
    accesses(prediction).first().map_or(SYMBOL_ADDRESS as u64, |access| parts_of(access).0)
}

/// After each run: integer registers 1 to 5, float registers 1 to 5, the flags, and the window as two words.
fn execute(target: &Target, runner: &Runner, folder: &Path, runs: &[(&Run, &Datum)]) -> Outcome<Vec<Vec<u64>>> {
    let (mut code, mut table, mut starts) = (Vec::new(), Vec::new(), BTreeMap::new());
    for (run, prediction) in runs {
        let start = *starts.entry(&run.instruction.call).or_insert_with(|| {
            let start = code.len() as u64;
            code.extend((runner.function)(run.instruction));
            start
        });
        let words = [start, window_of(prediction), run.flags].into_iter().chain(run.registers);
        table.extend(words.flat_map(u64::to_le_bytes));
    }
    fs::write(folder.join("code"), code)?;
    fs::write(folder.join("runs"), table)?;
    let (sources, program) = (support::root().join("tests/proofs"), folder.join("run"));
    let defines = [format!("-DMIDDLE={SYMBOL_ADDRESS}"), format!("-DREACH={REACH}"), format!("-DWINDOW={WINDOW}")];
    let files = [sources.join("run.c"), sources.join(format!("{}.S", target.name))];
    support::succeed(target.cc().args(defines).args(files).arg("-o").arg(&program))?;
    support::succeed(target.launch(&program).current_dir(folder))?;
    let bytes = fs::read(folder.join("results"))?;
    let words: Vec<u64> = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    support::same(words.len(), 13 * runs.len())?;
    Ok(words.chunks(13).map(<[u64]>::to_vec).collect())
}

fn agrees(models: &Models, instruction: &Instruction, prediction: &Datum, output: &[u64]) -> bool {
    let Some([result, flags, _]) = prediction.fields_of("Tuple") else { unreachable!() };
    let results = result.fields_of("Regs").unwrap_or(std::slice::from_ref(result));
    let results: Vec<&[Datum]> = results.iter().filter_map(|result| result.fields_of("Reg")).collect();
    let register_agrees = |(&(number, is_float), fields): (&(u32, bool), &&[Datum])| {
        let (found, bits) = (output[5 * usize::from(is_float) + number as usize - 1], fields[1].literal().unwrap());
        let both_are_nans = ops::is_some_nan(models, 64, bits) && f64::from_bits(found).is_nan()
            || ops::is_some_nan(models, 32, bits) && u32::try_from(found).is_ok_and(|it| f32::from_bits(it).is_nan());
        fields[0].fields_of("Float").is_some() == is_float && (bits == found.into() || both_are_nans)
    };
    let start = window_of(prediction);
    let mut window: Vec<u8> = (start..start + WINDOW).map(byte_at).collect();
    for (address, size, written) in accesses(prediction).iter().map(parts_of) {
        if let Some(bits) = written {
            window[(address - start) as usize..][..size as usize].copy_from_slice(&bits.to_le_bytes()[..size as usize]);
        }
    }
    results.len() == instruction.results.len()
        && instruction.results.iter().zip(&results).all(register_agrees)
        && flags.literal().is_none_or(|flags| flags == output[10].into())
        && window == [output[11].to_le_bytes(), output[12].to_le_bytes()].concat()
}
