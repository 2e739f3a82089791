//! A program that tries each bytecode that computes or compares on edge values. What it should print is worked out
//! here, from the bytecode's name alone.

use std::fmt::Write;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Number {
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
}

use Number::*;

impl Number {
    fn edges(ty: &str) -> Vec<Number> {
        let floats = [0.0, -1.5, 7.25, 3e9, -1e19, 1e30, f64::NAN];
        match ty {
            "f32" => floats.map(|it| F32(it as f32)).into(),
            "f64" => floats.map(F64).into(),
            "i64" | "u64" => [0, -1, 7, 65, 0x1234_5678_9abc, 1 << 32, i64::MIN].map(I64).into(),
            _ => [0, -1, 7, 33, 0x1234_8081, i32::MIN].map(I32).into(),
        }
    }

    /// Its type, the suffix of what moves it, and the instruction that puts it in a register.
    fn spelling(self, register: &str) -> (&'static str, &'static str, String) {
        match self {
            I32(it) => ("i32", "", format!("movi {register}, {it}")),
            I64(it) => ("i64", ".64", format!("movi.64 {register}, {it:#x}")),
            F32(it) => ("f32", "", format!("fmovi {register}, {:#x}", it.to_bits())),
            F64(it) => ("f64", ".64", format!("fmovi.64 {register}, {:#x}", it.to_bits())),
        }
    }
}

macro_rules! integer {
    ($op:expr, $a:expr, $b:expr, $unsigned:ty) => {{
        let (a, b, above, below) = ($a, $b, $a as $unsigned, $b as $unsigned);
        match $op {
            "div" | "mod" | "divu" | "modu" if b == 0 => return None,
            "add" | "inc" => a.wrapping_add(b),
            "sub" => a.wrapping_sub(b),
            "mul" => a.wrapping_mul(b),
            "div" => a.wrapping_div(b),
            "mod" => a.wrapping_rem(b),
            "divu" => (above / below) as _,
            "modu" => (above % below) as _,
            "and" => a & b,
            "or" => a | b,
            "xor" => a ^ b,
            "shl" => a.wrapping_shl(b as u32),
            "shr" => above.wrapping_shr(b as u32) as _,
            "ashr" => a.wrapping_shr(b as u32),
            "neg" => a.wrapping_neg(),
            "not" => !a,
            "cmp" => return Some(I32(a.cmp(&b) as i32)),
            "ucmp" => return Some(I32(above.cmp(&below) as i32)),
            jump => return Some(I32(jumps(jump, a.cmp(&b)).into())),
        }
    }};
}

macro_rules! float {
    ($op:expr, $a:expr, $b:expr) => {
        match $op {
            "fadd" => $a + $b,
            "fsub" => $a - $b,
            "fmul" => $a * $b,
            "fdiv" => $a / $b,
            "fmod" => $a % $b,
            "fneg" => -$a,
            op => return Some(I32($a.partial_cmp(&$b).map_or(if op == "fcmpl" { -1 } else { 1 }, |it| it as i32))),
        }
    };
}

macro_rules! cast {
    ($x:expr, $to:expr) => {
        match $to {
            "u1" => I32(($x as u64 != 0).into()),
            "i8" => I32($x as i8 as i32),
            "u8" => I32($x as u8 as i32),
            "i16" => I32($x as i16 as i32),
            "u16" => I32($x as u16 as i32),
            "i32" => I32($x as i32),
            "u32" => I32($x as u32 as i32),
            "i64" => I64($x as i64),
            "u64" => I64($x as u64 as i64),
            "f32" => F32($x as f32),
            _ => F64($x as f64),
        }
    };
}

fn jumps(op: &str, order: std::cmp::Ordering) -> bool {
    let all = [order.is_eq(), order.is_ne(), order.is_lt(), order.is_le(), order.is_gt(), order.is_ge()];
    all[JUMPS.iter().position(|&it| it == op).unwrap()]
}

/// `None` is an ArithmeticException.
#[allow(clippy::unnecessary_cast, reason = "one macro serves every type")]
fn expected(op: &str, a: Number, b: Number) -> Option<Number> {
    Some(match (op.split_once("to"), a, b) {
        (Some(("u32", to)), I32(x), _) => cast!(x as u32, to),
        (Some(("u64", to)), I64(x), _) => cast!(x as u64, to),
        (Some((_, to)), I32(x), _) => cast!(x, to),
        (Some((_, to)), I64(x), _) => cast!(x, to),
        (Some((_, to)), F32(x), _) => cast!(x, to),
        (Some((_, to)), F64(x), _) => cast!(x, to),
        (_, I32(a), I32(b)) => I32(integer!(op, a, b, u32)),
        (_, I64(a), I64(b)) => I64(integer!(op, a, b, u64)),
        (_, F32(a), F32(b)) => F32(float!(op, a, b)),
        (_, F64(a), F64(b)) => F64(float!(op, a, b)),
        _ => unreachable!("the operands are of one type"),
    })
}

const JUMPS: [&str; 6] = ["jeq", "jne", "jlt", "jle", "jgt", "jge"];
const BINARY: &str = "add sub mul div mod divu modu and or xor shl shr ashr inc fadd fsub fmul fdiv fmod";

/// The operation; the code that applies it to a0 and a1, with `?` for the bytecode; and what stands for a1, if it is fixed.
fn usage(stem: &str) -> Option<(&str, &'static str, Option<i32>)> {
    let forms = [
        ("2", "? a1", None),
        ("2v", "? v0, a1\nlda$ v0", None),
        ("", "? a0, a1", None),
        ("v", "? a0, a1\nlda a0", None),
        ("i", if stem == "inci" { "? a0, -3\nlda a0" } else { "? -3" }, Some(-3)),
        ("iv", "? v0, a0, -3\nlda v0", Some(-3)),
    ];
    let binary = forms.into_iter().find_map(|(suffix, code, fixed)| {
        stem.strip_suffix(suffix).filter(|op| BINARY.split(' ').any(|it| it == *op)).map(|op| (op, code, fixed))
    });
    binary.or(match stem {
        "neg" | "not" | "fneg" => Some((stem, "?", None)),
        "cmp" | "ucmp" | "fcmpl" | "fcmpg" => Some((stem, "? a1", None)),
        _ if stem.get(3..5) == Some("to") && stem.contains(['2', '4']) => Some((stem, "?", None)),
        _ if JUMPS.contains(&stem) => Some((stem, "? a1, yes\nldai 0\nreturn\nyes:\nldai 1", None)),
        _ => stem
            .strip_suffix('z')
            .filter(|op| JUMPS.contains(op))
            .map(|op| (op, "? yes\nldai 0\nreturn\nyes:\nldai 1", Some(0))),
    })
}

/// It prints each case that goes wrong, and then how many it has tried.
pub fn program() -> String {
    let (mut text, mut main) = (String::new(), String::from(".function void main() {\nmovi v1, 0\n"));
    let mut count = 0;
    for (index, mnemonic) in panda::mnemonics().enumerate().filter(|(_, it)| !it.ends_with(".obj")) {
        let Some((op, code, fixed)) = usage(mnemonic.trim_end_matches(".64")) else { continue };
        let own = format!(
            "{}{}",
            if op.starts_with('f') { 'f' } else { 'i' },
            if mnemonic.ends_with(".64") { 64 } else { 32 }
        );
        let edges = Number::edges(op.split_once("to").map_or(&own, |(from, _)| from));
        let seconds = fixed
            .map_or_else(|| edges[..if code.contains("a1") { edges.len() } else { 1 }].to_vec(), |it| vec![I32(it)]);
        let (from, suffix, _) = edges[0].spelling("");
        let (to, result_suffix, _) = expected(op, edges[1], edges[1]).unwrap().spelling("");
        let code = code.replace('?', mnemonic).replace('$', suffix);
        _ = writeln!(
            text,
            ".function {to} f{index}({from} a0, {from} a1) {{\nlda{suffix} a0\n{code}\nreturn{result_suffix}\n}}"
        );
        _ = writeln!(text, ".function void try{index}() {{");
        for (&a, &b) in edges.iter().flat_map(|a| seconds.iter().map(move |b| (a, b))) {
            let (operands, wanted) = ([a.spelling("v0").2, b.spelling("v1").2].join("\n"), expected(op, a, b));
            _ = writeln!(text, "{operands}\nbegin{count}:\ncall.short f{index}, v0, v1\nend{count}:");
            _ = match wanted {
                Some(wanted) => {
                    writeln!(text, "{}\ncall.acc.short same_{to}, v2, 0\njnez next{count}", wanted.spelling("v2").2)
                }
                None => writeln!(text, ".catch panda.ArithmeticException, begin{count}, end{count}, next{count}"),
            };
            _ = writeln!(
                text,
                "lda.str {:?}\ncall.acc.short text, v0, 0\nnext{count}:",
                format!("{mnemonic} after {operands}")
            );
            count += 1;
        }
        _ = writeln!(text, "return.void\n}}");
        _ = writeln!(main, "call.short try{index}\ninci v1, 1");
    }
    let tried = main.matches("try").count();
    _ = writeln!(main, "call.short int, v1    # output: {tried}\nreturn.void\n}}");
    // Two floats are the same if they are equal, or if neither equals itself.
    let unordered =
        |suffix: &str| format!("lda{suffix} a0\nfcmpl{suffix} a0\njeqz no\nlda{suffix} a1\nfcmpl{suffix} a1\njnez yes");
    for (ty, compare, otherwise) in [
        ("i32", "lda a0\nucmp a1", String::new()),
        ("i64", "lda.64 a0\ncmp.64 a1", String::new()),
        ("f32", "lda a0\nfcmpl a1", unordered("")),
        ("f64", "lda.64 a0\nfcmpl.64 a1", unordered(".64")),
    ] {
        let body = format!("{compare}\njeqz yes\n{otherwise}\nno:\nldai 0\nreturn\nyes:\nldai 1\nreturn");
        _ = writeln!(text, ".function u1 same_{ty}({ty} a0, {ty} a1) {{\n{body}\n}}");
    }
    text + &main
}
