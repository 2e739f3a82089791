//! Loads and stores of static data, in every shape of address.

use mach::{Chunk, Op, Ordering, Syntax, Type};

use super::{Generator, I64, Kind, NUMBERS, Variable};

/// How many numbers of each type the read-only inputs hold.
const INPUTS: usize = 8;
/// Accesses start in the first so many bytes of `@memory`, few enough that they often overlap.
const WINDOW: usize = 48;
/// The room after that for an index and for a run of accesses.
const REACH: usize = 96;
/// Where `@memory` keeps the hash.
const HASH: usize = WINDOW + REACH;

pub(super) const MEMORY_BYTES: usize = HASH + 8;

/// The offsets around which an address changes its encoding.
const EDGES: &[i64] = &[0, 0, -256, -512, 232, 256, 488, 4072, 8168, 16360, 32744, 1 << 24, -1 << 31, (1 << 31) - 256];

pub(super) const INTEGER_CHUNKS: &[Chunk] =
    &[Chunk::U8, Chunk::I8, Chunk::U16, Chunk::I16, Chunk::U32, Chunk::I32, Chunk::I64];

pub(super) fn place(base: &str, offset: i64) -> String {
    format!("[{base} {} {}]", if offset < 0 { '-' } else { '+' }, offset.abs())
}

impl Generator<'_> {
    pub(super) fn data(&mut self) {
        let export = self.choices.pick(&["", "export ", "export direct "]);
        let thread_local = if !self.switches_stacks && self.choices.one_in(6) { "thread_local " } else { "" };
        emit!(self, "{export}{thread_local}data @memory {{");
        let bytes: String = (0..MEMORY_BYTES).map(|_| format!("\\x{:02x}", self.choices.below(256))).collect();
        emit!(self, "string \"{bytes}\"");
        emit!(self, "}}");
        for ty in NUMBERS {
            // The compiler knows what is in data that is both private and read-only.
            let (export, readonly) =
                self.choices.weighted(&[(3, ("", "")), (4, ("export ", " readonly")), (1, ("", " readonly"))]);
            emit!(self, "{export}data @{ty}s{readonly} {{");
            for _ in 0..INPUTS {
                let bits = self.number(ty);
                emit!(self, "i{} {bits}", ty.bits());
            }
            emit!(self, "}}");
        }
    }

    /// A number that the compiler can seldom know.
    pub(super) fn input(&mut self, ty: Type) -> String {
        if ty.is_vector() {
            return self.vector_input(ty);
        }
        let (offset, mark) =
            (self.choices.below(INPUTS) * ty.bits() as usize / 8, self.choices.pick(&["", ".immutable"]));
        self.temporary(ty, format!("load.{ty}{mark} [@{ty}s + {offset}]"))
    }

    /// Adds the function's hash to the program's, and returns that.
    pub(super) fn publish_hash(&mut self) -> String {
        let old = self.temporary(Type::I64, format!("load.i64 [@memory + {HASH}]"));
        let spread = self.temporary(Type::I64, format!("mul {old}, 1000003"));
        let new = self.temporary(Type::I64, format!("add {spread}, %hash"));
        emit!(self, "store.i64 [@memory + {HASH}], {new}");
        new
    }

    /// A base, and how far it is from `@memory`.
    fn pointer(&mut self) -> (String, i64) {
        let known = self.variables.iter().filter_map(|it| match it.kind {
            Kind::Pointer(bias) => Some((it.name.clone(), bias)),
            _ => None,
        });
        match (self.choices.pick_any(known), self.choices.below(4)) {
            (_, 0) => ("@memory".into(), 0),
            (Some(pointer), 1 | 2) => pointer,
            _ => {
                let bias = -self.choices.pick(EDGES);
                let mut name = self.temporary(Type::I64, format!("add @memory, {bias}"));
                if !self.choices.one_in(4) {
                    name = self.temporary(Type::I64, format!("opaque {name}"));
                }
                self.variables.push(Variable { name: name.clone(), kind: Kind::Pointer(bias) });
                (name, bias)
            }
        }
    }

    /// A base and an offset that add up to a place in `@memory`, which is a multiple of `align`.
    pub(super) fn address(&mut self, align: usize) -> (String, i64) {
        let place = (self.choices.below(WINDOW / align) * align) as i64;
        if !self.choices.one_in(3) {
            let (base, bias) = self.pointer();
            return (base, place - bias);
        }
        let shift =
            if align > 1 && !self.choices.one_in(4) { align.ilog2().max(self.choices.below(2) as u32) } else { 3 };
        let shift = if align == 1 { self.choices.below(4) as u32 } else { shift };
        let (index, least) = match self.choices.below(3) {
            0 => (self.masked(Type::I64, 7), 0),
            widening => {
                let (low, least) = (self.masked(Type::I32, 7), self.choices.pick(&[0, -8]));
                let narrow = self.temporary(Type::I32, format!("or {low}, {least}"));
                let (widen, least) = if widening == 1 { ("sext", least) } else { ("zext", least & 0xffff_ffff) };
                (self.temporary(Type::I64, format!("{widen} {narrow}")), least)
            }
        };
        let scaled = self.temporary(Type::I64, format!("lsl {index}, {shift}"));
        let offset = self.choices.pick(&[0, 0, 0, 8, -8]);
        let base = self.temporary(Type::I64, format!("add @memory, {}", place - (least << shift) - offset));
        let operands = if self.choices.one_in(2) { format!("{base}, {scaled}") } else { format!("{scaled}, {base}") };
        (self.temporary(Type::I64, format!("add {operands}")), offset)
    }

    pub(super) fn atomic(&mut self) {
        let chunk = self.choices.pick(INTEGER_CHUNKS);
        let (base, offset) = self.address(chunk.bytes() as usize);
        self.atomic_at(chunk, place(&base, offset));
    }

    fn atomic_at(&mut self, chunk: Chunk, place: String) {
        let ops = Op::ALL.iter().filter(|op| op.syntax() == Syntax::Atomic || op.name().starts_with("fence."));
        let op = *self.choices.pick_any(ops).expect("there are atomics");
        if op.syntax() != Syntax::Atomic {
            return emit!(self, "{op}");
        }
        let ty = if chunk == Chunk::I64 { Type::I64 } else { self.choices.pick(&[Type::I32, Type::I64]) };
        let ordering = match (op, self.choices.pick(Ordering::ALL)) {
            (Op::AtomicLoad, Ordering::Release | Ordering::AcqRel) => Ordering::Acquire,
            (Op::AtomicStore, Ordering::Acquire | Ordering::AcqRel) => Ordering::Release,
            (_, ordering) => ordering,
        };
        let mut operands = vec![place];
        if op == Op::AtomicCas && self.choices.one_in(2) {
            operands.push(self.temporary(ty, format!("load.{chunk} {}", operands[0])));
        }
        while operands.len() <= op.operands().len() {
            operands.push(self.expression(Kind::Number(ty), 1));
        }
        let instruction = format!("{op}.{chunk}.{ordering} {}", operands.join(", "));
        if op.result().is_none() {
            return self.line(&instruction);
        }
        let old = self.temporary(ty, instruction);
        if !self.choices.one_in(4) {
            self.keep(Kind::Number(ty), &old);
        }
    }

    /// Reads and changes two neighbours in every way, and uses what was read only later. Whatever reuses, pairs, sinks
    /// or forwards an access across another shows here.
    pub(super) fn interleaved_accesses(&mut self) {
        let chunk = if self.choices.one_in(2) { Chunk::I64 } else { self.choices.pick(INTEGER_CHUNKS) };
        let ty = if chunk == Chunk::I64 { Type::I64 } else { self.choices.pick(&[Type::I32, Type::I32, Type::I64]) };
        let (kind, size) = (Kind::Number(ty), i64::from(chunk.bytes()));
        let (base, start) = self.address(size as usize);
        let (operand, mut loaded) = (self.expression(kind, 0), Vec::<String>::new());
        for _ in 0..3 + self.choices.below(5) {
            let offset = start + size * self.choices.below(2) as i64;
            let (place, op) = (place(&base, offset), self.choices.pick(&["add", "sub", "and", "or", "xor"]));
            match self.choices.below(12) {
                0..5 => loaded.push(self.temporary(ty, format!("load.{chunk} {place}"))),
                5..8 => {
                    let value = if self.choices.one_in(3) { self.literal(ty) } else { operand.clone() };
                    emit!(self, "store.{chunk} {place}, {value}")
                }
                8 | 9 => {
                    let earlier = if self.choices.one_in(2) { loaded.pop() } else { None };
                    let old = earlier.unwrap_or_else(|| self.temporary(ty, format!("load.{chunk} {place}")));
                    let by = if self.choices.one_in(2) { self.literal(ty) } else { operand.clone() };
                    let (left, right) = if self.choices.one_in(4) { (&by, &old) } else { (&old, &by) };
                    let new = self.temporary(ty, format!("{op} {left}, {right}"));
                    emit!(self, "store.{chunk} {place}, {new}");
                    loaded.extend(self.choices.weighted(&[(6, None), (1, Some(&old)), (1, Some(&new))]).cloned());
                }
                10 => self.atomic_at(chunk, place),
                _ => {
                    let other = self.temporary(Type::I64, format!("opaque {base}"));
                    loaded.push(self.temporary(ty, format!("load.{chunk} {place}")));
                    emit!(self, "store.u8 {}, %hash", self::place(&other, offset + size - 1));
                }
            }
        }
        for value in loaded {
            let op = self.choices.pick(&["move", "move", "add", "sub", "mul", "xor", "lt", "uge", "eq"]);
            let other = if op == "move" { String::new() } else { format!("{operand}, ") };
            let used = self.temporary(ty, format!("{op} {other}{value}"));
            self.observe(kind, &used);
        }
    }

    /// Any address will do.
    pub(super) fn prefetch(&mut self) {
        let address = self.expression(I64, 0);
        emit!(self, "{} {address}", self.choices.pick(&["prefetch", "prefetch.write"]));
    }

    pub(super) fn block_copy(&mut self) {
        let [to, from] = [0; 2].map(|_| {
            let ((base, bias), place) = (self.pointer(), self.choices.below(WINDOW) as i64);
            self.temporary(Type::I64, format!("add {base}, {}", place - bias))
        });
        let size = if self.choices.one_in(4) { self.masked(Type::I64, 31) } else { self.choices.below(80).to_string() };
        if self.choices.one_in(3) {
            let ty = self.choices.pick(&[Type::I32, Type::I64]);
            let value = self.expression(Kind::Number(ty), 0);
            return emit!(self, "fill {to}, {value}, {size}");
        }
        emit!(self, "copy {to}, {from}, {size}");
    }

    /// A run of loads and stores of one size, mostly side by side so that they may pair.
    pub(super) fn accesses(&mut self) {
        let chunk = self
            .choices
            .pick_any(Chunk::ALL.iter().copied().filter(|it| !matches!(it, Chunk::Val | Chunk::I128 | Chunk::V128)));
        let chunk = chunk.filter(|_| !self.choices.one_in(4)).unwrap_or(Chunk::I64);
        let (size, is_aligned) = (i64::from(chunk.bytes()), !self.choices.one_in(6));
        let (base, start) = self.address(if is_aligned { size as usize } else { 1 });
        let (count, descends, mut stores) =
            (1 + self.choices.below(3) as i64, self.choices.one_in(3), self.choices.one_in(2));
        let mut values = Vec::new();
        for _ in 0..count {
            let ty = self.choices.pick_any(NUMBERS.into_iter().filter(|&ty| chunk.suits(ty))).expect("a type suits it");
            let depth = self.choices.below(2);
            let value = self.expression(Kind::Number(ty), depth);
            values.push((ty, if ty.is_float() { self.without_nan(ty, &value) } else { value }));
        }
        let mut loaded = Vec::new();
        for (index, (ty, value)) in (0..).zip(values) {
            let step = if self.choices.one_in(6) {
                0
            } else if descends {
                count - 1 - index
            } else {
                index
            };
            let place = place(&base, start + size * step);
            stores ^= self.choices.one_in(5);
            if stores {
                let mark = self.choices.pick(&["", "", "", "", "", ".assign", ".volatile"]);
                emit!(self, "store.{chunk}{mark} {place}, {value}");
            } else {
                let is_atomic = Kind::Number(ty) == I64 && chunk == Chunk::I64 && is_aligned && self.choices.one_in(6);
                let mark = if is_atomic { ".atomic" } else { self.choices.weighted(&[(7, ""), (1, ".volatile")]) };
                loaded.push((ty, self.remembered(ty, format!("load.{chunk}{mark} {place}"))));
            }
        }
        loaded.into_iter().for_each(|(ty, value)| self.keep(Kind::Number(ty), &value));
    }
}
