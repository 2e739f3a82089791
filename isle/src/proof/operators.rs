//! The operators of the model language. Those that start with `bv` or `fp.` are SMT-LIB's.

use super::datum::Datum;
use super::model::{Split, State};
use super::term::{Sort, Term, float_format};

pub(super) fn known(datum: &Datum) -> Result<i128, String> {
    if let Datum::Number(number) = datum { Ok(*number) } else { Err(format!("{datum} is not a known number")) }
}

fn size(datum: &Datum) -> Result<u32, String> {
    match datum.sort() {
        Some(Sort::Bits(width) | Sort::Float(width)) => Ok(width),
        _ => Err(format!("{datum} has no width")),
    }
}

fn bits(datum: &Datum) -> Result<Term, String> {
    datum.to_term(Sort::Bits(size(datum)?))
}

fn all_as(args: &[Datum], sort: Sort) -> Result<Vec<Term>, String> {
    args.iter().map(|arg| arg.to_term(sort)).collect()
}

/// The low bits of `datum`, or all of them with an extension.
fn resize(extension: &str, width: u32, datum: &Datum) -> Result<Term, String> {
    let Some(Sort::Bits(old)) = datum.sort() else { return datum.to_term(Sort::Bits(width)) };
    let head = match width.checked_sub(old) {
        Some(0) => return bits(datum),
        Some(more) => format!("(_ {extension} {more})"),
        None => format!("(_ extract {} 0)", width - 1),
    };
    Ok(Term::apply(&head, vec![bits(datum)?], Sort::Bits(width)))
}

/// An operator of SMT-LIB whose operands have one sort, after a rounding mode if it takes one.
fn uniform(name: &str, args: &[Datum]) -> Result<Term, String> {
    const TESTS: &[&str] = &["bvult", "bvule", "bvslt", "bvsle", "fp.eq", "fp.lt", "fp.leq", "fp.isNaN"];
    let (head, args) = match args {
        [Datum::Record(rounding, _), rest @ ..] if name.starts_with("fp.") => (format!("{name} {rounding}"), rest),
        _ => (name.to_string(), args),
    };
    let sort = args.iter().find_map(Datum::sort).ok_or_else(|| format!("no operand of `{name}` has a width"))?;
    Ok(Term::apply(&head, all_as(args, sort)?, if TESTS.contains(&name) { Sort::Bool } else { sort }))
}

pub(super) fn apply(name: &str, args: &[Datum], state: &mut State) -> Result<Datum, String> {
    let width = |datum| known(datum).map(|number| number as u32);
    let convert = |head: String, from: &Datum, to: Sort| {
        from.to_term(from.sort().unwrap_or(Sort::Bits(64))).map(|from| Term::apply(&head, vec![from], to))
    };
    Ok(Datum::Term(match (name, args) {
        ("+", [a, b]) => return Ok(Datum::Number(known(a)? + known(b)?)),
        ("-", [a, b]) => return Ok(Datum::Number(known(a)? - known(b)?)),
        ("*", [a, b]) => return Ok(Datum::Number(known(a)? * known(b)?)),
        ("/", [a, b]) => return Ok(Datum::Number(known(a)? / known(b)?)),
        ("2^", [power]) => return Ok(Datum::Number(1 << known(power)?)),
        ("size", [datum]) => return Ok(Datum::Number(size(datum)?.into())),

        ("=", [a, b]) => a.equals(b)?,
        ("not", [test]) => test.to_term(Sort::Bool)?.negated(),
        ("and", _) => Term::all(all_as(args, Sort::Bool)?),
        ("or", _) => Term::all(all_as(args, Sort::Bool)?.iter().map(Term::negated)).negated(),

        ("low" | "zext", [to, datum]) => resize("zero_extend", width(to)?, datum)?,
        ("sext", [to, datum]) => resize("sign_extend", width(to)?, datum)?,
        ("slice", [low, length, datum]) => {
            let (low, length) = (width(low)?, width(length)?);
            Term::apply(&format!("(_ extract {} {low})", low + length - 1), vec![bits(datum)?], Sort::Bits(length))
        }
        ("concat", [high, low]) => {
            Term::apply(name, vec![bits(high)?, bits(low)?], Sort::Bits(size(high)? + size(low)?))
        }

        ("float", [datum]) => {
            convert(format!("(_ to_fp {})", float_format(size(datum)?)), datum, Sort::Float(size(datum)?))?
        }
        ("fp.to_ieee_bv", [datum]) => convert(name.into(), datum, Sort::Bits(size(datum)?))?,
        ("to_fp" | "to_fp_unsigned", [to, datum]) => {
            convert(format!("(_ {name} {}) RNE", float_format(width(to)?)), datum, Sort::Float(width(to)?))?
        }
        ("fp.to_sbv" | "fp.to_ubv", [to, datum]) => {
            convert(format!("(_ {name} {}) RTZ", width(to)?), datum, Sort::Bits(width(to)?))?
        }
        _ if name.starts_with("bv") || name.starts_with("fp.") => uniform(name, args)?,

        // A number that nothing is known of.
        ("any", [to]) => state.fresh(Sort::Bits(width(to)?)),
        // The same, but one number wherever it has this name.
        ("unknown", [name]) => Term::variable(name.to_string().replace(['(', ' ', ')'], ""), Sort::Bits(64)),
        ("op_of", [identity]) => {
            return Ok(state.ops.get(&(known(identity)? as usize)).cloned().unwrap_or(Datum::record("Unknown", [])));
        }
        // The number itself, with a hint that it is below a small bound.
        ("split", [bound, datum]) => {
            let number = datum.to_term(Sort::Bits(64))?;
            let stand_in = Term::apply("bvor", vec![number.clone(), Term::bits(64, 0)], number.sort());
            state.splits.push(Split { number, stand_in: stand_in.clone(), bound: width(bound)? });
            stand_in
        }
        // Something that the rule must be shown to ensure.
        ("require", [test]) => state.requirements.push_mut(test.to_term(Sort::Bool)?).clone(),
        // The eight bytes at an address.
        ("memory", [address]) => convert(name.into(), address, Sort::Bits(64))?,
        ("accesses", []) => return Ok(Datum::record("Accesses", state.accesses.clone())),
        ("sink", [read]) => return Ok(state.sunk.insert(read.clone()).clone()),
        ("access", [access]) if let Some(sunk) = state.sunk.take_if(|_| access.fields_of("Read").is_some()) => {
            state.requirements.push_mut(sunk.equals(access)?).clone()
        }
        ("access", [access]) => return Ok(state.accesses.push_mut(access.clone()).clone()),
        ("get_flags", []) => return state.flags.clone().ok_or("nothing has set the flags".into()),
        ("set_flags", [flags]) => {
            state.flags = Some(flags.clone());
            return Ok(Datum::record("Unit", []));
        }
        _ => return Err(format!("there is no model of `{name}` with {} arguments", args.len())),
    }))
}
