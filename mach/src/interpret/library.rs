//! The C functions that an interpreted program can call.

use super::control::agrees;
use super::memory::Kind;
use super::{BYTES_PER_STEP, Cause, Fault, Interpreter, Step, Value, printf, undefined, unsupported};
use crate::Type::{I32, I64};
use crate::{Signature, Symbol, Type};

fn signature_of(name: &str) -> Option<Signature> {
    Some(match name {
        "printf" => Signature::new(&[I64], &[I32]).variadic(),
        "puts" => Signature::new(&[I64], &[I32]),
        "putchar" => Signature::new(&[I32], &[I32]),
        "malloc" | "strlen" => Signature::new(&[I64], &[I64]),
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
    pub(super) fn call_library(
        &mut self,
        symbol: Symbol,
        stated: &Signature,
        arguments: impl Iterator<Item = (Type, Value)>,
    ) -> Step<Vec<Value>> {
        let name = self.module.symbol_name(symbol);
        let Some(own) = signature_of(name) else {
            return unsupported(format!("{} is not defined, and the interpreter does not have it", self.name(symbol)));
        };
        if !agrees(&own, stated) {
            return undefined(format!("this call's signature is not that of C's `{name}`"));
        }
        let mut typed = Vec::new();
        for (ty, value) in arguments {
            self.require_fresh(value)?;
            typed.push((ty, self.observe(value)));
        }
        let [a, b, c] = std::array::from_fn(|index| typed.get(index).map_or(0, |it| it.1));
        let (result, bytes) = match name {
            "printf" => self.print(&printf::format(&self.memory, a, &typed[1..])?)?,
            "puts" => self.print(&[self.memory.string(a, u64::MAX)?, b"\n"].concat())?,
            "putchar" => self.print(&[a as u8]).map(|_| (a & 0xff, 1))?,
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
            "memset" => self.memory.write(a, c as u64).map(|place| place.fill(b as u8)).map(|()| (a, c as u64))?,
            "exit" => return Err(Fault(Cause::Exit(a as i32), format!("the program exited with status {a}"))),
            _ => return Err(Fault(Cause::Trap, "the program aborted".into())),
        };
        self.spend(bytes / BYTES_PER_STEP)?;
        Ok(own.results.iter().map(|ty| self.fresh(ty.normalise(result))).collect())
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
    fn print(&mut self, text: &[u8]) -> Step<(i64, u64)> {
        let Some(output) = &mut self.output else { return unsupported("an evaluation cannot print") };
        match output.write_all(text) {
            Ok(()) => Ok((text.len() as i64, text.len() as u64)),
            Err(error) => unsupported(format!("cannot write the program's output: {error}")),
        }
    }
}
