//! Pieces of code that look as if one could serve for both, and sometimes cannot.

use mach::Type;

use super::{Generator, Kind};

impl Generator<'_> {
    /// A quotient and a remainder, in either order and in any two blocks.
    pub(super) fn quotient_and_remainder(&mut self) {
        let ty = self.choices.pick(&[Type::I32, Type::I64]);
        let operands = [0; 2].map(|_| {
            let input = self.input(ty);
            self.temporary(ty, format!("or {input}, 4"))
        });
        let mut ops = self.choices.usually(["div", "mod"], &[["udiv", "umod"], ["div", "umod"], ["udiv", "mod"]]);
        ops.rotate_left(self.choices.below(2));
        for op in ops {
            let is_guarded = self.choices.one_in(2);
            if is_guarded {
                emit!(self, "if {} {{", self.test(1));
            }
            self.scope(|this| this.observe_nearly(op, ty, &operands));
            if is_guarded {
                emit!(self, "}}");
            }
        }
    }

    /// A branch on overflow, with the operation before it, behind it or after it.
    pub(super) fn operation_and_check(&mut self) {
        let ty = self.choices.pick(&[Type::I32, Type::I64]);
        let operands = [0; 2].map(|_| self.input(ty));
        let (op, sign) = self.choices.pick(&[("add", ""), ("add", "u"), ("sub", ""), ("mul", ""), ("mul", "u")]);
        let place = self.choices.below(4);
        let early = (place == 0).then(|| self.nearly(op, ty, &operands));
        if place == 1 {
            self.observe_nearly(op, ty, &operands);
        }
        emit!(self, "if {sign}{op}.overflows {} {{", operands.join(", "));
        emit!(self, "store.u8 [@memory], %hash");
        emit!(self, "}} else {{");
        if place == 2 {
            self.observe_nearly(op, ty, &operands);
        }
        emit!(self, "}}");
        if place == 3 {
            self.observe_nearly(op, ty, &operands);
        }
        early.inspect(|result| self.observe(Kind::Number(ty), result));
    }

    /// An op on two operands, which it sometimes swaps.
    fn nearly(&mut self, op: &str, ty: Type, [x, y]: &[String; 2]) -> String {
        let (x, y) = if self.choices.one_in(4) { (y, x) } else { (x, y) };
        self.temporary(ty, format!("{op} {x}, {y}"))
    }

    fn observe_nearly(&mut self, op: &str, ty: Type, operands: &[String; 2]) {
        let result = self.nearly(op, ty, operands);
        self.observe(Kind::Number(ty), &result);
    }

    /// Checks that seldom fail, and then make much the same call, which ends the program.
    pub(super) fn failures(&mut self) {
        let key = self.temporary(Type::I64, "and %hash, 31");
        for case in 0..2 + self.choices.below(3) {
            let reason = self.choices.usually("1", &["2", &key]);
            let before = self.choices.pick(&["", "", "", "store.u8 [@memory + 9], 5; "]);
            emit!(self, "if eq {key}, {case} {{ {before}call @fail({reason}) }}");
        }
    }
}
