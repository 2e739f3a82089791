//! Shapes of several ops that back ends look for, and that random trees seldom have.

use mach::{Op, Type};

use super::{Generator, Kind};

/// In prefix form. `x`, `y` and `z` are values and `k` and `l` literals; `n` and `o` are shift counts, `m` is a mask
/// of low bits, and `h` is all but that mask shifted by `n`. `s` is small, and `c` is the width less `n`. `?` is a
/// comparison, `&` a binary op and `>>` a shift.
const INTEGERS: &[&str] = &[
    "& x >> y n",
    "& >> x n y",
    "& x not y",
    "& x neg y",
    "& x mul y z",
    "& & x k l",
    "& & k x l",
    "& & x y y",
    "& x x",
    "neg mul x y",
    "neg neg x",
    "not not x",
    ">> >> x n o",
    ">> >> x n n",
    ">> >> x n c",
    ">> and x m n",
    "and >> x n m",
    "or and x h lsl and y m n",
    "add and x -2 1",
    "asr add lsl x 1 1 1",
    "? x x",
    "? x >> y n",
    "? & x y 0",
    "? & x k 0",
    "? and x m 0",
    "& x lsl y s",
    "& & x lsl y s k",
    "mul x s",
    ">> x and y m",
    "or lsl x n lsr x c",
    "? add x k 0",
    "? ? x y 0",
    "? add lsl ? x y 1 1 1",
    "select ? x y x y",
    "select ? x y z z",
    "select ? x k 0 y",
    "add select ? x y z k ? x y",
];
/// For `i64` alone. `w` and `v` are values of `i32`.
const WIDENING: &[&str] = &[
    "mul sext w sext v",
    "mul zext w zext v",
    "& x sext w",
    "& x lsl zext w n",
    "& x lsl zext w s",
    "& x lsl sext w s",
    "zext trunc x",
];
const FLOATS: &[&str] = &[
    "negf mulf x y",
    "negf negf x",
    "negf & x x",
    "& x negf x",
    "fma negf x y negf z",
    "fma x negf y z",
    "& negf mulf.contract x y z",
    "& mulf.contract negf x y negf z",
    "& mulf.contract x y mulf.contract z x",
    "& z move mulf.contract x y",
    "& mulf x y mulf.contract x y",
    "select ? x y x y",
    "select eq ? x y 0 y z",
];

impl Generator<'_> {
    pub(super) fn idiom(&mut self, ty: Type) -> String {
        let shapes = match ty {
            Type::F32 | Type::F64 => FLOATS,
            Type::I64 if self.choices.one_in(6) => WIDENING,
            _ => INTEGERS,
        };
        let shape = self.choices.pick(shapes);
        let [count, other, bits] = [0; 3].map(|_| self.choices.below(ty.bits() as usize));
        let mask = !(-2i64 << bits);
        let numbers = [
            ("n", count as i64),
            ("o", other as i64),
            ("m", mask),
            ("h", !(mask << count)),
            ("s", self.choices.below(10) as i64),
            ("c", i64::from(ty.bits()) - count as i64),
        ];
        let mut bound: Vec<_> = numbers.map(|(letter, bits)| (letter, ty.normalise(bits).to_string(), ty)).into();
        let mut stack: Vec<(String, Type)> = Vec::new();
        for word in shape.rsplit(' ') {
            let value = match (bound.iter().find(|it| it.0 == word), self.op_for(word, ty)) {
                (Some((_, name, ty)), _) => (name.clone(), *ty),
                (_, Some(op)) => {
                    let operands: Vec<_> = op.operands().iter().filter_map(|_| stack.pop()).collect();
                    let names: Vec<&str> = operands.iter().map(|it| it.0.as_str()).collect();
                    let is_test = op.syntax() == mach::Syntax::Test;
                    let result = if op == Op::Trunc || is_test && ty.is_float() { Type::I32 } else { ty };
                    (self.remembered(result, format!("{op} {}", names.join(", "))), result)
                }
                _ => {
                    let ty = if matches!(word, "w" | "v") { Type::I32 } else { ty };
                    let name = match word {
                        "k" | "l" => self.literal(ty),
                        _ if word.parse::<i64>().is_ok() => word.into(),
                        _ => self.expression(Kind::Number(ty), 0),
                    };
                    bound.push((word, name.clone(), ty));
                    (name, ty)
                }
            };
            stack.push(value);
        }
        stack.pop().expect("a shape has one value").0
    }

    fn op_for(&mut self, word: &str, ty: Type) -> Option<Op> {
        use Op::*;
        let ops: &[Op] = match (word, ty.is_float()) {
            ("&", false) => &[Add, Add, Sub, Sub, And, Or, Xor, Mul],
            ("&", true) => &[Addf, Subf],
            (">>", _) => &[Lsl, Lsr, Asr],
            ("?", false) => &[Eq, Ne, Eq, Ne, Lt, Le, Gt, Ge, Ult, Ule, Ugt, Uge],
            ("?", true) => &[Feq, Fne, Flt, Fnlt, Fle, Fnle, Fgt, Fngt, Fge, Fnge],
            _ => return Op::from_name(word),
        };
        Some(self.choices.pick(ops))
    }
}
