//! Loops out of which it is nearly right to move something.

use mach::Type;

use super::terms::Term;
use super::{Generator, I32, I64, Kind};

/// What the body of a loop may name.
pub(super) struct Round {
    /// It counts up from zero.
    pub counter: String,
    pub next: String,
    pub out: String,
}

impl Generator<'_> {
    /// A few rounds, with the test at the top or at the bottom.
    pub(super) fn rounds(&mut self, ty: Type, count: usize, body: impl FnOnce(&mut Self, &Round)) {
        let limit = self.choices.pick(&["const", "const", "opaque"]);
        let limit = self.temporary(ty, format!("{limit} {count}"));
        let (counter, top) = (self.temporary(ty, "const 0"), self.name("top"));
        let round = Round { counter: counter.clone(), next: self.name("next"), out: self.name("out") };
        let tests_first = self.choices.one_in(3);
        emit!(self, "label {top}");
        if tests_first {
            emit!(self, "if ge {counter}, {limit} {{ jump {} }}", round.out);
        }
        self.scope(|this| body(this, &round));
        emit!(self, "label {}", round.next);
        emit!(self, "{counter} = add {counter}, 1");
        match tests_first {
            true if self.is_managed() && self.choices.one_in(3) => emit!(self, "poll; jump {top}"),
            true => emit!(self, "jump {top}"),
            false => emit!(self, "if lt {counter}, {limit} {{ jump {top} }}"),
        }
        emit!(self, "label {}", round.out);
    }

    /// An instruction that faults if `key` is zero, and the type of its result if it has one.
    fn hazard(&mut self, key: &Term) -> (String, Option<Type>) {
        let Term { name: key, ty, .. } = key;
        let mark = self.choices.pick(&["", ".immutable"]);
        match self.choices.below(8) {
            0..3 => {
                let (op, dividend) = (self.choices.pick(&["div", "mod", "udiv", "umod"]), self.term_of(*ty));
                (format!("{op} {}, {key}", dividend.name), Some(*ty))
            }
            3 | 4 => {
                let pointer = self.temporary(Type::I64, format!("select {key}, @i64s, 0"));
                let chunk = self.choices.pick(&["i64", "u8", "i32"]);
                (format!("load.{chunk}{mark} [{pointer} + 8]"), Some(Type::I64))
            }
            5 => {
                let offset = self.temporary(Type::I64, format!("select {key}, 16, {}", 1i64 << 46));
                let address = self.temporary(Type::I64, format!("add @i64s, {offset}"));
                (format!("load.i64{mark} [{address}]"), Some(Type::I64))
            }
            6 => {
                let pointer = self.temporary(Type::I64, format!("select {key}, @memory, 0"));
                (format!("store.u16 [{pointer} + 2], {key}"), None)
            }
            _ => (format!("checkbound {key}, 0"), None),
        }
    }

    /// An operation that is the same in every round, and safe only behind its guard.
    pub(super) fn guarded_operation(&mut self) {
        let key = self.sometimes_zero();
        let (instruction, result) = self.hazard(&key);
        let (ty, key, count) = (key.ty, key.name, 2 + self.choices.below(2));
        let perform = |this: &mut Self| match result {
            Some(ty) => {
                let value = this.temporary(ty, &instruction);
                this.observe(Kind::Number(ty), &value);
            }
            None => this.line(&instruction),
        };
        let body = |this: &mut Self, Round { counter, next, out }: &Round| {
            this.effect();
            let way_out = match this.choices.below(6) {
                0 if this.is_kernel() => "return %hash".into(),
                1 if this.may_raise() => this.choices.pick(&["raise.notrace 7", "call @throw(7)"]).into(),
                _ => format!("jump {out}"),
            };
            match this.choices.below(8) {
                0 | 1 => emit!(this, "if eq {key}, {counter} {{ {way_out} }}"),
                2 => emit!(this, "if uge {counter}, {key} {{ {way_out} }}"),
                3 => emit!(this, "if false {key} {{ {way_out} }}"),
                4 => emit!(this, "if false {key} {{ jump {next} }}"),
                5 | 6 if this.may_raise() => emit!(this, "checkbound {key}, {counter}"),
                _ => {
                    emit!(this, "if ult {counter}, {key} {{");
                    if this.choices.one_in(2) {
                        this.rounds(ty, 2, |this, _| perform(this));
                    } else {
                        perform(this);
                    }
                    return emit!(this, "}}");
                }
            }
            this.effect();
            perform(this);
        };
        match self.choices.one_in(6) {
            true => self.rounds(ty, 2, |this, _| this.rounds(ty, count, body)),
            false => self.rounds(ty, count, body),
        }
    }

    /// Mostly nothing, or else something that keeps code from being moved or copied.
    fn effect(&mut self) {
        match self.choices.below(12) {
            0 => emit!(self, "store.i64.volatile [@memory], %hash"),
            1 => emit!(self, "store.i64 [@memory + 16], %hash"),
            2 => emit!(self, "%hash = opaque %hash"),
            3 if self.is_managed() => emit!(self, "poll"),
            4 => emit!(self, "if odd %hash {{ %hash = add %hash, 3 }}"),
            _ => {}
        }
    }

    /// An `i32` with junk above it passes through one register in each round, and is widened at the far end.
    pub(super) fn delay_line(&mut self) {
        let (source, length) = (self.term_of(Type::I64), self.choices.pick(&[1, 2, 3, 6, 7, 9]));
        let stages: Vec<String> =
            (0..length).map(|index| self.temporary(Type::I32, format!("const {index}"))).collect();
        self.rounds(Type::I64, length + 1, |this, _| {
            let wide = this.temporary(Type::I64, format!("zext {}", stages[0]));
            this.observe(I64, &wide);
            stages.windows(2).for_each(|pair| emit!(this, "{} = move {}", pair[0], pair[1]));
            let junk = this.temporary(Type::I64, format!("xor {}, %hash", source.name));
            emit!(this, "{} = trunc {junk}", stages[length - 1]);
        });
        self.observe(I32, &stages[0]);
    }
}
