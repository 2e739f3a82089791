//! What the `probe.rs` of each set of rules is written with: the records that it gives the tests, edge values, and
//! macros that try every combination of those. Calls are written as `Debug` writes values.

use std::collections::BTreeSet;

use mach::compiled::Relocation;
use mach::{Module, Type};

/// The rules that make up one matcher.
pub struct RuleSet {
    /// `rewrite`, or the name of a target.
    pub name: &'static str,
    /// The path and text of each file, just as the matcher was generated from them.
    pub sources: &'static [(&'static str, &'static str)],
    /// The rules that have names.
    pub rules: &'static [&'static str],
    /// Calls of its Rust helpers on edge values.
    pub helper_calls: fn() -> Vec<HelperCall>,
    /// Its instructions, with edge values in their fields.
    pub instructions: fn() -> Vec<Instruction>,
}

pub struct HelperCall {
    pub call: String,
    pub result: String,
}

/// Code whose operands are among the first 16 registers of either class.
pub struct Instruction {
    /// As a rule would emit it, with `VReg(n)` for the nth input, and `VReg(0)` for none or the one that reads as zero.
    pub call: String,
    /// The number of the register of each input. The models know its class.
    pub inputs: Vec<u32>,
    /// Whether its model may refuse these operands, so that no rule may give them.
    pub may_be_refused: bool,
    pub code: Vec<u8>,
    /// The symbol of each lies at `SYMBOL_ADDRESS`.
    pub relocations: Vec<Relocation>,
    /// The number of each register that it writes, and whether that is a float register.
    pub results: Vec<(u32, bool)>,
}

/// Aligned for any symbol.
pub const SYMBOL_ADDRESS: i64 = 0x2000_0000;

pub(crate) const INTEGERS: [Type; 2] = [Type::I32, Type::I64];
pub(crate) const TYPES: [Type; 4] = [Type::I32, Type::I64, Type::F32, Type::F64];

pub(crate) const VECTORS: [Type; 6] = [Type::I8x16, Type::I16x8, Type::I32x4, Type::I64x2, Type::F32x4, Type::F64x2];

/// Literals of `vpermute`, with digits in range and out of it.
pub(crate) const PERMUTATIONS: [i64; 6] = [0, 1, -1, 0x1032, 0x0123_4567_89ab_cdef, 0x7e19_c4d2_05b8_3fa6];

/// Each power of two and its neighbours, with either sign, and a few numbers that are near none.
pub(crate) fn numbers() -> Vec<i64> {
    let near_powers = (0..64).flat_map(|power| [-1, 0, 1].map(|step| (1i64 << power).wrapping_add(step)));
    let others = [6, 10, 11, 100, 641, 0xfff << 1, 0xfff << 2, 0xfff << 3, 0xfff << 12, 0x1234_5678_9abc_def1];
    let all: BTreeSet<i64> = near_powers.chain(others).flat_map(|number| [number, number.wrapping_neg()]).collect();
    all.into_iter().collect()
}

/// Shift counts and field sizes, in range and out of it.
pub(crate) const COUNTS: [i64; 15] = [i64::MIN, -1, 0, 1, 2, 3, 4, 5, 31, 32, 33, 63, 64, 65, 1 << 32];

/// A module with one function, and symbols of every sort.
pub(crate) fn sample_module() -> Module {
    let text = "func @function() { return }
        data @words { i64 0; i8 0; label @odd; i8 0; label @even; i16 0; label @word; i32 0 }
        export data @exported { i64 0 }";
    mach::parse(text).expect("a valid module")
}

/// Replaces each symbol with what models know of it: its address, its alignment and whether it binds locally.
pub(crate) fn with_symbols_described(module: &Module, text: &str) -> String {
    module.symbols().fold(text.into(), |text, symbol| {
        let align =
            if let mach::Definition::Data { align } = module.symbol_info(symbol).definition { align } else { 1 };
        let described = format!("Symbol({SYMBOL_ADDRESS}, {align}, {})", module.binds_locally(symbol));
        text.replace(&format!("{symbol:?}"), &described)
    })
}

/// Calls each helper of `context` with every combination of the arguments listed.
macro_rules! helper_calls {
    ($context:ident: $($helper:ident($($arg:ident in $all:expr),*);)*) => {{
        let mut calls = Vec::new();
        $(for_each_combination!($($arg in $all,)* => calls.push($crate::samples::HelperCall {
            call: $crate::samples::call_text(stringify!($helper), &[$(&$arg),*]),
            result: format!("{:?}", $context.$helper($($arg),*)),
        }));)*
        calls
    }};
}

macro_rules! for_each_combination {
    (=> $body:expr) => { $body };
    ($arg:ident in $all:expr, $($rest:tt)*) => {
        for $arg in $all {
            for_each_combination!($($rest)*)
        }
    };
}

/// Values of a field to run instructions with.
pub(crate) trait Sampled: Sized {
    fn samples() -> Vec<Self>;
}

macro_rules! sampled {
    ($($type:ident: $($name:ident in $all:expr),* => $sample:expr;)*) => {$(
        impl $crate::samples::Sampled for $type {
            fn samples() -> Vec<Self> {
                let mut all = Vec::new();
                for_each_combination!($($name in $all,)* => all.extend($sample));
                all
            }
        }
    )*};
}

pub(crate) fn call_text(name: &str, args: &[&dyn std::fmt::Debug]) -> String {
    let args: Vec<String> = args.iter().map(|arg| format!("{arg:?}")).collect();
    format!("{name}( {} )", args.join(", "))
}
