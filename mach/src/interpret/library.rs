//! The C functions that an interpreted program can call.

use std::io::{self, Write};

use super::control::agrees;
use super::memory::Kind;
use super::{
    BYTES_PER_STEP, Cause, Fault, Interpreter, Step, Value, numbers, printf, runtime, undefined, unsupported, unwinding,
};
use crate::Type::{F32, F64, I32, I64};
use crate::{Form, Op, Signature, Symbol};

const STANDARD_OUTPUT: i64 = 1;

fn signature_of(name: &str) -> Option<Signature> {
    Some(match name {
        "printf" => Signature::new(&[I64], &[I32]).variadic(),
        "dprintf" => Signature::new(&[I32, I64], &[I32]).variadic(),
        "snprintf" => Signature::new(&[I64, I64, I64], &[I32]).variadic(),
        "puts" | "fflush" | "atoi" => Signature::new(&[I64], &[I32]),
        "putchar" => Signature::new(&[I32], &[I32]),
        "malloc" | "strlen" | "atol" => Signature::new(&[I64], &[I64]),
        "strcmp" => Signature::new(&[I64, I64], &[I32]),
        "strtol" | "strtoll" | "strtoul" | "strtoull" => Signature::new(&[I64, I64, I32], &[I64]),
        "strtod" => Signature::new(&[I64, I64], &[F64]),
        "strtof" => Signature::new(&[I64, I64], &[F32]),
        "sin" | "cos" => Signature::new(&[F64], &[F64]),
        "sinf" | "cosf" => Signature::new(&[F32], &[F32]),
        "pow" | "fmod" => Signature::new(&[F64, F64], &[F64]),
        "powf" | "fmodf" => Signature::new(&[F32, F32], &[F32]),
        "clock_gettime" => Signature::new(&[I32, I64], &[I32]),
        "calloc" | "realloc" => Signature::new(&[I64, I64], &[I64]),
        "free" => Signature::new(&[I64], &[]),
        "memcpy" | "memmove" => Signature::new(&[I64, I64, I64], &[I64]),
        "memset" => Signature::new(&[I64, I32, I64], &[I64]),
        "exit" => Signature::new(&[I32], &[]),
        "abort" => Signature::new(&[], &[]),
        _ => return None,
    })
}

impl Interpreter<'_> {
    /// It has no results if it has thrown.
    pub(super) fn call_library(
        &mut self,
        symbol: Symbol,
        stated: &Signature,
        op: Op,
        arguments: &[(Form, Value)],
    ) -> Step<Option<Vec<Value>>> {
        let name = self.module.symbol_name(symbol);
        let of_runtime = runtime::signature_of(name).filter(|_| self.has_builtin_runtime);
        let is_of_runtime = of_runtime.is_some();
        let Some(own) = of_runtime.or_else(|| signature_of(name)).or_else(|| unwinding::signature_of(name)) else {
            return unsupported(format!("{} is not defined, and the interpreter does not have it", self.name(symbol)));
        };
        // C's `bool` may be declared at its own size.
        let gives_bool = name == "machlift_catch" && stated.result_forms().all(|it| matches!(it, Form::Narrow(_)));
        let own =
            if gives_bool { Signature::of_forms(&[I64.into()], &Vec::from_iter(stated.result_forms())) } else { own };
        if !agrees(&own, stated) {
            return undefined(format!("this call's signature is not that of C's `{name}`"));
        }
        let mut fixed = [0; 3];
        for (index, &(_, value)) in arguments.iter().enumerate() {
            let value = self.observe(self.require_fresh(value)?);
            if index < own.params.len() {
                fixed[index] = match (name, index) {
                    ("exit", _) => value.map(|bits| bits & 0xff).defined("the exit status").map(|_| value.bits)?,
                    ("putchar", _) => value.map(|bits| bits & 0xff).defined("what this prints")?,
                    ("memset", 1) => value.bits,
                    _ => value.defined("an argument of this call")?,
                };
            }
        }
        self.pass_safepoint(op);
        let result = match is_of_runtime {
            true => self.call_runtime(name, [fixed[0], fixed[1]])?,
            false if name.starts_with("__cxa_") => match self.call_cxx(name, fixed)? {
                Some(result) => result,
                None => return Ok(None),
            },
            false => self.call_c(name, fixed, arguments)?,
        };
        let is_any_nan = |ty| match ty {
            F32 => f32::from_bits(result as u32).is_nan(),
            F64 => f64::from_bits(result as u64).is_nan(),
            _ => false,
        };
        Ok(Some(
            own.results
                .iter()
                .map(|&ty| Value { nan_lanes: is_any_nan(ty).into(), ..self.fresh(ty.normalise(result)) })
                .collect(),
        ))
    }

    fn call_c(&mut self, name: &str, [a, b, c]: [i64; 3], arguments: &[(Form, Value)]) -> Step<i64> {
        let (result, bytes) = match name {
            "printf" => self.print(STANDARD_OUTPUT, &printf::format(&self.memory, a, &arguments[1..])?)?,
            "dprintf" => self.print(a, &printf::format(&self.memory, b, &arguments[2..])?)?,
            "snprintf" => {
                let text = printf::format(&self.memory, c, &arguments[3..])?;
                if let Some(room) = (b as usize).checked_sub(1) {
                    let kept = [&text[..text.len().min(room)], b"\0"].concat();
                    self.memory.write(a, kept.len() as u64)?.copy_from_slice(&kept);
                }
                (text.len() as i64, text.len() as u64)
            }
            "puts" => self.print(STANDARD_OUTPUT, &[self.memory.string(a, u64::MAX)?, b"\n"].concat())?,
            "putchar" => self.print(STANDARD_OUTPUT, &[a as u8]).map(|_| (a, 1))?,
            "fflush" if a == 0 => self.on_stream(STANDARD_OUTPUT, |stream| stream.flush()).map(|()| (0, 0))?,
            "fflush" => return unsupported("the interpreter's `fflush` takes only null"),
            "strcmp" => {
                let (one, other) = (self.memory.string(a, u64::MAX)?, self.memory.string(b, u64::MAX)?);
                (one.cmp(other) as i64, (one.len() + other.len()) as u64)
            }
            "atoi" | "atol" => self.read_number(a, 0, |text| numbers::integer(text, 10, true))?,
            "strtol" | "strtoll" => self.read_number(a, b, |text| numbers::integer(text, c, true))?,
            "strtoul" | "strtoull" => self.read_number(a, b, |text| numbers::integer(text, c, false))?,
            "strtod" => {
                self.read_number(a, b, |text| numbers::float(text).map(|(x, at)| (f64::to_bits(x) as i64, at)))?
            }
            "strtof" => {
                self.read_number(a, b, |text| numbers::float(text).map(|(x, at)| (f32::to_bits(x).into(), at)))?
            }
            "sin" | "cos" | "pow" | "fmod" | "sinf" | "cosf" | "powf" | "fmodf" => (self.mathematics(name, a, b), 0),
            "clock_gettime" => {
                self.note_target_choice("the time");
                // A step takes a nanosecond, so that each run is the same.
                let time = [self.steps / 1_000_000_000, self.steps % 1_000_000_000].map(u64::to_le_bytes);
                self.memory.write(b, 16).map(|place| place.copy_from_slice(time.as_flattened())).map(|()| (0, 0))?
            }
            "strlen" => self.memory.string(a, u64::MAX).map(|it| (it.len() as i64, it.len() as u64))?,
            "malloc" => (self.memory.allocate(Kind::Malloc, a as u64)?, a as u64),
            "calloc" => {
                let size = (a as u64).saturating_mul(b as u64);
                let block = self.memory.allocate(Kind::Malloc, size)?;
                self.memory.write(block, size).map(|_| (block, size))?
            }
            "realloc" => (self.reallocate(a, b as u64)?, b as u64),
            "free" if a == 0 => (0, 0),
            "free" => self.memory.free(a).map(|()| (0, 0))?,
            "memcpy" if a.abs_diff(b) < c as u64 => return undefined("the source and destination of `memcpy` overlap"),
            "memcpy" | "memmove" => self.memory.copy(a, b, c as u64).map(|()| (a, c as u64))?,
            "memset" => self.memory.fill(a, c as u64, arguments[1].1).map(|()| (a, c as u64))?,
            "exit" => return Err(Fault(Cause::Exit(a as i32), format!("the program exited with status {a}"))),
            _ => return Err(Fault(Cause::Trap, "the program aborted".into())),
        };
        self.spend(bytes / BYTES_PER_STEP)?;
        Ok(result)
    }

    /// Where the number ends is written to `end`, unless that is null.
    fn read_number(&mut self, text: i64, end: i64, read: impl Fn(&[u8]) -> Step<(i64, usize)>) -> Step<(i64, u64)> {
        let bytes = self.memory.string(text, u64::MAX)?;
        let ((number, taken), length) = (read(bytes)?, bytes.len() as u64);
        if end != 0 {
            self.memory.store(end, 8, (text + taken as i64).into())?;
        }
        Ok((number, length))
    }

    fn mathematics(&mut self, name: &str, a: i64, b: i64) -> i64 {
        if !name.starts_with("fmod") {
            self.note_target_choice(&format!("how `{name}` rounds"));
        }
        let ([x, y], [narrow_x, narrow_y]) =
            ([a, b].map(|it| f64::from_bits(it as u64)), [a, b].map(|it| f32::from_bits(it as u32)));
        match name {
            "sin" => x.sin().to_bits() as i64,
            "cos" => x.cos().to_bits() as i64,
            "pow" => x.powf(y).to_bits() as i64,
            "fmod" => (x % y).to_bits() as i64,
            "sinf" => narrow_x.sin().to_bits().into(),
            "cosf" => narrow_x.cos().to_bits().into(),
            "powf" => narrow_x.powf(narrow_y).to_bits().into(),
            _ => (narrow_x % narrow_y).to_bits().into(),
        }
    }

    fn reallocate(&mut self, old: i64, size: u64) -> Step<i64> {
        let new = self.memory.allocate(Kind::Malloc, size)?;
        if old != 0 {
            self.memory.copy(new, old, self.memory.allocated_size(old)?.min(size))?;
            self.memory.free(old)?;
        }
        Ok(new)
    }

    /// Returns the length, as a result and as the bytes written.
    fn print(&mut self, descriptor: i64, text: &[u8]) -> Step<(i64, u64)> {
        self.on_stream(descriptor, |stream| stream.write_all(text)).map(|()| (text.len() as i64, text.len() as u64))
    }

    fn on_stream(&mut self, descriptor: i64, act: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Step {
        let Some(streams) = &mut self.streams else { return unsupported("an evaluation cannot print") };
        let Some(stream) = streams.get_mut((descriptor - STANDARD_OUTPUT) as usize) else {
            return unsupported("the interpreter writes only to standard output and standard error");
        };
        act(stream).or_else(|error| unsupported(format!("cannot write the program's output: {error}")))
    }
}
