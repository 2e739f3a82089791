//! Counted loops whose bound checks are needless, but for a flaw or two.

use mach::{Op, Type};

use super::terms::{COMPARISONS, Term, largest};
use super::{Generator, Kind};

/// The registers and labels of such a loop.
struct Counted {
    ty: Type,
    descends: bool,
    tests_first: bool,
    counter: String,
    /// Without a flaw, a copy of the counter.
    twin: String,
    reads_twin: bool,
    /// What the check compares the counter with, and what the loop's test does.
    limit: String,
    end: String,
    top: String,
    out: String,
}

impl Generator<'_> {
    /// A loop has a dozen of these choices. With many flaws, an optimiser would give up for one that it does see.
    pub(super) fn flawed<T: Clone>(&mut self, right: T, flaws: &[T]) -> T {
        if self.choices.one_in(10) { self.choices.pick(flaws) } else { right }
    }

    pub(super) fn induction(&mut self) {
        let it = self.enter_counted_loop();
        let Counted { top, out, .. } = &it;
        let fuel = self.temporary(Type::I64, "const 5");
        if self.choices.one_in(8) {
            self.maybe_next_round(&it, "%hash");
        }
        emit!(self, "label {top}");
        if it.tests_first {
            emit!(self, "if {} {{ }} else {{ jump {out} }}", self.goes_on(&it));
        }
        self.check_counter(&it);
        emit!(self, "{fuel} = sub {fuel}, 1; if false {fuel} {{ jump {out} }}");
        if self.choices.one_in(3) {
            self.maybe_next_round(&it, &fuel);
        }
        self.next_round(&it);
        emit!(self, "label {out}");
        if self.choices.one_in(2) {
            self.observe(Kind::Number(it.ty), &it.counter);
        }
    }

    fn enter_counted_loop(&mut self) -> Counted {
        let bound = self.term();
        let (ty, any, other) = (bound.ty, self.term_of(bound.ty), self.term_of(bound.ty));
        let bound = match self.choices.below(8) {
            0 | 1 => {
                let mask = self.choices.pick(&[3, largest(ty)]);
                self.with_number(Op::And, &bound, mask)
            }
            2 => Term::literal(ty, self.choices.pick(&[1, 3, largest(ty), -1])),
            _ => bound,
        };
        let descends = self.choices.one_in(3);
        let start = match self.choices.below(5) {
            0 | 1 => any,
            _ if descends => {
                let below = self.flawed(-1, &[0, -2]);
                self.with_number(Op::Add, &bound, below)
            }
            _ => Term::literal(ty, self.flawed(0, &[1, -1, 3])),
        };
        let end = if descends { Term::literal(ty, self.flawed(0, &[-1, 1])) } else { bound.clone() };
        let (end, out, zero) = (self.flawed(end, &[other]), self.name("out"), Term::literal(ty, 0));
        let counter = self.temporary(ty, format!("move {}", start.name));
        let skips =
            [(Op::Lt, &start, &zero), (Op::Lt, &bound, &zero), (Op::Ge, &start, &bound), (Op::Gt, &end, &bound)];
        for (op, x, y) in skips {
            if !self.choices.one_in(5) {
                emit!(self, "if {} {{ jump {out} }}", x.compared(self.flawed(op, COMPARISONS), y).text);
            }
        }
        let (limit, ahead) =
            (self.temporary(ty, format!("move {}", bound.name)), self.choices.usually(0, &[1, -1, -2, -2]));
        let twin = self.temporary(ty, format!("add {counter}, {ahead}"));
        let end = if end.name == bound.name && self.choices.one_in(2) { limit.clone() } else { end.name };
        Counted {
            ty,
            descends,
            tests_first: self.choices.one_in(2),
            counter,
            twin,
            reads_twin: self.choices.one_in(3),
            limit,
            end,
            top: self.name("top"),
            out,
        }
    }

    fn counter_or_twin<'a>(&mut self, it: &'a Counted) -> &'a str {
        if it.reads_twin && !self.choices.one_in(3) { &it.twin } else { &it.counter }
    }

    fn goes_on(&mut self, it: &Counted) -> String {
        let op =
            self.flawed(if it.descends { Op::Ge } else { Op::Lt }, &[Op::Le, Op::Le, Op::Gt, Op::Ne, Op::Ult, Op::Ule]);
        format!("{op} {}, {}", self.counter_or_twin(it), it.end)
    }

    fn next_round(&mut self, it: &Counted) {
        let Counted { counter, twin, limit, top, out, .. } = it;
        let step = self.flawed(if it.descends { -1 } else { 1 }, &[2, -2, 1, -1, largest(it.ty)]);
        emit!(self, "{counter} = add {}, {step}", self.counter_or_twin(it));
        emit!(self, "{twin} = add {counter}, {}", self.choices.usually(0, &[1, -1, -2, -2]));
        if self.flawed(false, &[true]) {
            emit!(self, "{limit} = add {limit}, {}", self.choices.pick(&[1, -1, -2]));
        }
        match self.flawed(it.tests_first, &[true]) {
            true => emit!(self, "jump {top}"),
            false => emit!(self, "branch {}, {top}, {out}", self.goes_on(it)),
        }
    }

    /// One more edge to the top of the loop, with flaws of its own.
    fn maybe_next_round(&mut self, it: &Counted, decider: &str) {
        emit!(self, "if odd {decider} {{");
        self.next_round(it);
        emit!(self, "}}");
    }

    fn check_counter(&mut self, Counted { ty, counter, limit, out, .. }: &Counted) {
        let offset = self.flawed(0, &[1, -1]);
        let index = self.temporary(*ty, format!("add {counter}, {offset}"));
        let failed = format!("%hash = not %hash; jump {out}");
        match self.choices.below(8) {
            0..4 if self.may_raise() => emit!(self, "checkbound {limit}, {index}"),
            0 | 4 => emit!(self, "if uge {index}, {limit} {{ {failed} }}"),
            1 | 5 => emit!(self, "if ule {limit}, {index} {{ {failed} }}"),
            2 => emit!(self, "if ult {index}, {limit} {{ }} else {{ {failed} }}"),
            3 | 6 => self.observe_test(&format!("ugt {limit}, {index}")),
            _ => {
                let (op, other) = (self.choices.pick(COMPARISONS), self.choices.pick::<&str>(&[limit, limit, "0"]));
                self.observe_test(&format!("{op} {index}, {other}"))
            }
        }
        self.observe(Kind::Number(*ty), &index);
    }
}
