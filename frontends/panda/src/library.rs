//! What a program finds under `<external>`. Most of the code is in `library.mach`.

use std::fmt::Write;

use mach::Op;

pub const CODE: &str = include_str!("library.mach");

pub const OBJECT: &str = "panda.Object";
pub const STRING: &str = "panda.String";
pub const CLASS: &str = "panda.Class";

/// How a function of the library is carried out.
#[derive(Clone, Copy)]
pub enum Native {
    Op(Op),
    /// A function of the C library.
    C(&'static str),
    /// A function of `library.mach`.
    Managed(&'static str),
}

use Native::{C, Managed};

/// Each is in the package `panda`, and none extends another.
const EXCEPTIONS: &[&str] = &[
    "AbstractMethodError",
    "ArithmeticException",
    "ArrayIndexOutOfBoundsException",
    "ArrayStoreException",
    "ClassCastException",
    "ClassNotFoundException",
    "Error",
    "ExceptionInInitializerError",
    "IllegalMonitorStateException",
    "IllegalStateException",
    "IncompatibleClassChangeError",
    "IndexOutOfBoundsException",
    "InstantiationError",
    "NegativeArraySizeException",
    "NoClassDefFoundError",
    "NoSuchFieldError",
    "NoSuchMethodError",
    "NullPointerException",
    "OutOfMemoryError",
    "RuntimeException",
    "StackOverflowException",
    "StringIndexOutOfBoundsException",
    "UnsupportedOperationException",
    "VerifyError",
];

/// `SELF` stands for each exception.
const EXCEPTION_METHODS: &[(&str, Native)] = &[
    ("void SELF.ctor(SELF a0, panda.String a1, panda.Object a2) <native, ctor>", Managed("panda_construct_exception")),
    ("panda.String SELF.getMessage(SELF a0) <native>", Managed("panda_get_message")),
    ("panda.Object SELF.getCause(SELF a0) <native>", Managed("panda_get_cause")),
];

const FUNCTIONS: &[(&str, Native)] = &[
    ("void panda.Object.ctor(panda.Object a0) <native, ctor>", Managed("panda_construct_object")),
    ("panda.Object Object.createNonMovable(panda.Class a0) <native>", Managed("panda_instantiate")),
    ("i32 Math.absI32(i32 a0) <native>", Managed("panda_abs_i32")),
    ("i64 Math.absI64(i64 a0) <native>", Managed("panda_abs_i64")),
    ("f32 Math.absF32(f32 a0) <native>", Native::Op(Op::Absf)),
    ("f64 Math.absF64(f64 a0) <native>", Native::Op(Op::Absf)),
    ("i32 Math.minI32(i32 a0, i32 a1) <native>", Managed("panda_min_i32")),
    ("i64 Math.minI64(i64 a0, i64 a1) <native>", Managed("panda_min_i64")),
    ("f32 Math.minF32(f32 a0, f32 a1) <native>", Native::Op(Op::Minf)),
    ("f64 Math.minF64(f64 a0, f64 a1) <native>", Native::Op(Op::Minf)),
    ("i32 Math.maxI32(i32 a0, i32 a1) <native>", Managed("panda_max_i32")),
    ("i64 Math.maxI64(i64 a0, i64 a1) <native>", Managed("panda_max_i64")),
    ("f32 Math.maxF32(f32 a0, f32 a1) <native>", Native::Op(Op::Maxf)),
    ("f64 Math.maxF64(f64 a0, f64 a1) <native>", Native::Op(Op::Maxf)),
    ("f32 Math.fsqrt(f32 a0) <native>", Native::Op(Op::Sqrtf)),
    ("f64 Math.sqrt(f64 a0) <native>", Native::Op(Op::Sqrtf)),
    ("f32 Math.fsin(f32 a0) <native>", C("sinf")),
    ("f64 Math.sin(f64 a0) <native>", C("sin")),
    ("f32 Math.fcos(f32 a0) <native>", C("cosf")),
    ("f64 Math.cos(f64 a0) <native>", C("cos")),
    ("f32 Math.fpow(f32 a0, f32 a1) <native>", C("powf")),
    ("f64 Math.pow(f64 a0, f64 a1) <native>", C("pow")),
    ("u1 Float.isInfinite(f32 a0) <native>", Managed("panda_is_infinite_f32")),
    ("u1 Double.isInfinite(f64 a0) <native>", Managed("panda_is_infinite_f64")),
    ("void IO.printI32(i32 a0) <native>", Managed("panda_print_i32")),
    ("void IO.printU32(u32 a0) <native>", Managed("panda_print_u32")),
    ("void IO.printI64(i64 a0) <native>", Managed("panda_print_i64")),
    ("void IO.printU64(u64 a0) <native>", Managed("panda_print_u64")),
    ("void IO.printF32(f32 a0) <native>", Managed("panda_print_f32")),
    ("void IO.printF64(f64 a0) <native>", Managed("panda_print_f64")),
    ("void IO.printString(panda.String a0) <native>", Managed("panda_print_string")),
    ("i32 Convert.stringToI32(panda.String a0) <native>", Managed("panda_parse_i32")),
    ("u32 Convert.stringToU32(panda.String a0) <native>", Managed("panda_parse_u32")),
    ("i64 Convert.stringToI64(panda.String a0) <native>", Managed("panda_parse_i64")),
    ("u64 Convert.stringToU64(panda.String a0) <native>", Managed("panda_parse_u64")),
    ("f32 Convert.stringToF32(panda.String a0) <native>", Managed("panda_parse_f32")),
    ("f64 Convert.stringToF64(panda.String a0) <native>", Managed("panda_parse_f64")),
    ("void System.exit(i32 a0) <native>", C("exit")),
    ("i64 System.nanoTime() <native>", Managed("panda_nanoseconds")),
    ("void System.assert(u1 a0) <native>", Managed("panda_assert")),
    ("void System.assertPrint(u1 a0, panda.String a1) <native>", Managed("panda_assert_print")),
];

/// In the order of [`declarations`].
pub fn functions() -> impl Iterator<Item = (String, Native)> {
    let methods = EXCEPTIONS.iter().flat_map(|name| {
        EXCEPTION_METHODS
            .iter()
            .map(move |&(header, native)| (header.replace("SELF", &format!("panda.{name}")), native))
    });
    FUNCTIONS.iter().map(|&(header, native)| (header.into(), native)).chain(methods)
}

/// The library as Panda assembly. The root of all classes comes first.
pub fn declarations() -> String {
    let mut text = format!(".record {OBJECT} {{}}\n.record {STRING} <final> {{}}\n.record {CLASS} <final> {{}}\n");
    for name in EXCEPTIONS {
        _ = writeln!(text, ".record panda.{name} {{ {STRING} message\n {OBJECT} cause }}");
    }
    text + &functions().map(|(header, _)| format!(".function {header}\n")).collect::<String>()
}
