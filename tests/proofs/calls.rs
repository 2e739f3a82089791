//! Works out calls of models on known arguments. z3 does the arithmetic, so it is the same as in the proofs.

use std::collections::BTreeMap;

use isle::proof::{Datum, Models, Printer, State, Term};

use crate::solver::Solver;

/// The value of `model` for each input. Inputs that differ only in their numbers share one formula.
pub fn evaluate(
    solver: &mut Solver,
    inputs: &[Datum],
    model: impl Fn(&Datum) -> Result<Datum, String>,
) -> Vec<Result<Datum, String>> {
    let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, input) in inputs.iter().enumerate() {
        groups.entry(generalised(input).to_string()).or_default().push(index);
    }
    let mut values = vec![Err(String::new()); inputs.len()];
    for members in groups.into_values() {
        let general = generalised(&inputs[members[0]]);
        let rows: Vec<Vec<Term>> = members.iter().map(|&index| inputs[index].terms()).collect();
        let results =
            model(&general).map(|result| solver.evaluate(Printer::default(), &result, &general.terms(), &rows));
        for (at, index) in members.into_iter().enumerate() {
            values[index] = results.as_ref().map(|results| results[at].clone()).map_err(String::clone);
        }
    }
    values
}

fn generalised(input: &Datum) -> Datum {
    let mut count = 0;
    input.map_terms(&mut |term| {
        count += 1;
        Term::variable(format!("a{count}"), term.sort())
    })
}

/// A Rust value as models hold it. Where that differs, the models define `Name.from_rust`.
pub fn from_rust(models: &Models, datum: &Datum) -> Result<Datum, String> {
    let Datum::Record(name, fields) = datum else { return Ok(datum.clone()) };
    let fields = fields.iter().map(|field| from_rust(models, field)).collect::<Result<Vec<_>, _>>()?;
    match format!("{name}.from_rust") {
        converter if models.defines(&converter) => models.call(&converter, &fields, &mut State::default()),
        _ => Ok(Datum::record(name, fields)),
    }
}

/// Puts a register in place of each `(VReg n)`. Bit n - 1 of `floats` says that it is a float register.
pub fn with_registers(datum: &Datum, floats: usize, contents: &[u128]) -> Datum {
    let Datum::Record(name, fields) = datum else { return datum.clone() };
    let (class, bits) = match datum.fields_of("VReg").and_then(|fields| fields[0].literal()) {
        None => return Datum::record(name, fields.iter().map(|field| with_registers(field, floats, contents))),
        Some(0) => ("Zero", 0),
        Some(number) => (["Int", "Float"][floats >> (number - 1) & 1], contents[number as usize - 1]),
    };
    Datum::record(
        "Reg",
        [Datum::record(class, []), Term::bits(if class == "Float" { 128 } else { 64 }, bits as i128).into()],
    )
}

/// Runs a call that is written as a record.
pub fn perform(models: &Models, call: &Datum, state: &mut State) -> Result<Datum, String> {
    let Datum::Record(name, args) = from_rust(models, call)? else { return Err(format!("{call} is not a call")) };
    models.call(&name, &args, state)
}

pub fn name_of(call: &str) -> &str {
    call.split('(').next().unwrap_or(call)
}

/// The first few of many faults.
pub fn verdict(faults: Vec<String>) -> crate::support::Outcome {
    let shown: Vec<&str> = faults.iter().step_by(faults.len() / 20 + 1).map(String::as_str).collect();
    crate::support::ensure(faults.is_empty(), || format!("{} faults, such as\n{}", faults.len(), shown.join("\n")))
}
