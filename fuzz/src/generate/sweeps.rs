//! Loops of one block whose counter only indexes arrays, but for a flaw or two.

use mach::Type;

use super::memory::INTEGER_CHUNKS;
use super::{Generator, I64};

/// The ways to scale an index, each with its factor.
const SCALINGS: [(&str, i64, i64); 7] =
    [("add", 0, 1), ("lsl", 1, 2), ("lsl", 3, 8), ("lsl", 4, 16), ("lsl", 68, 16), ("mul", 3, 3), ("mul", 12, 12)];

impl Generator<'_> {
    pub(super) fn sweep(&mut self) {
        let (rounds, step) = (1 + self.choices.below(4) as i64, self.choices.pick(&[1, 1, 2, -1]));
        let first = self.choices.usually(0, &[1, -3, i64::MAX - 2, 1 << 62]);
        // Once it is scaled, such an end looks as near as the other. The loop then needs one more way out.
        let beyond = self.flawed(0, &[i64::MIN]);
        let [counter, end] = [first, first.wrapping_add(rounds * step).wrapping_add(beyond)].map(|number| {
            let hiding = self.choices.pick(&["const", "opaque"]);
            self.temporary(Type::I64, format!("{hiding} {number}"))
        });
        let (fuel, top, out) =
            (self.temporary(Type::I64, format!("opaque {rounds}")), self.name("top"), self.name("out"));
        let other = self.temporary(Type::I64, "opaque 1");
        let mut arrays = Vec::new();
        for _ in 0..self.choices.pick(&[1, 1, 2, 2, 3, 5]) {
            let (op, by, scale) = self.choices.pick(&SCALINGS);
            let start = if step < 0 { 64 } else { 0i64 }.wrapping_sub(first.wrapping_mul(scale));
            let hiding = self.choices.pick(&["symbol", "opaque"]);
            let memory = self.temporary(Type::I64, format!("{} @memory", if first == 0 { hiding } else { "opaque" }));
            arrays.push((op, by, self.temporary(Type::I64, format!("add {memory}, {start}"))));
        }
        emit!(self, "label {top}");
        let mut read_later = vec![counter.clone()];
        for (op, by, base) in arrays {
            let index = if first == 0 && step > 0 { self.flawed(&counter, &[&other]) } else { &counter };
            let offset = self.temporary(Type::I64, format!("{op} {index}, {by}"));
            let address = self.temporary(Type::I64, format!("add {base}, {offset}"));
            self.access_element(&address);
            if self.flawed(false, &[true]) {
                emit!(self, "{base} = add {base}, 1");
            }
            read_later.push(offset);
        }
        let may_fail = if self.is_managed() { self.may_raise() } else { !self.is_kernel() };
        if beyond != 0 && may_fail && self.choices.one_in(2) {
            emit!(self, "checkbound {fuel}, 0; {fuel} = sub {fuel}, 1");
        } else if beyond != 0 {
            emit!(self, "if false {fuel} {{ jump {out} }}; {fuel} = sub {fuel}, 1");
        }
        // An end that comes to meet the counter halves the rounds.
        if rounds % 2 == 0 && self.flawed(false, &[true]) {
            emit!(self, "{end} = sub {end}, {step}");
        }
        emit!(self, "{counter} = add {counter}, {step}; {other} = xor {other}, 1");
        match self.choices.one_in(2) {
            true => emit!(self, "branch ne {counter}, {end}, {top}, {out}"),
            false => emit!(self, "branch eq {end}, {counter}, {out}, {top}"),
        }
        emit!(self, "label {out}");
        if self.choices.one_in(4) {
            let value = self.choices.pick(&read_later);
            self.observe(I64, &value);
        }
    }

    fn access_element(&mut self, address: &str) {
        for _ in 0..1 + self.choices.below(2) {
            let (chunk, offset) = (self.choices.pick(INTEGER_CHUNKS), self.choices.pick(&[0, 1, 4]));
            if self.choices.one_in(3) {
                emit!(self, "store.{chunk} [{address} + {offset}], %hash");
            } else {
                let value = self.temporary(Type::I64, format!("load.{chunk} [{address} + {offset}]"));
                self.observe(I64, &value);
            }
        }
    }
}
