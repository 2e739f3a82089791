//! Each stage gives its errors the kind that `ErrorKind` documents.

use std::env;
use std::process::Command;

use machlift::ErrorKind::{BadArgument, Evaluation, Internal, Invalid, Limit, Syntax, System, Unsupported};
use machlift::*;

const ARM64: &str = "aarch64-linux-gnu";
const APPLE: &str = "aarch64-apple-darwin";

#[track_caller]
fn assert_error<T>(outcome: Result<T, Error>, kind: ErrorKind, words: &str) {
    let Err(error) = outcome else { panic!("no error, where one about `{words}` was expected") };
    assert!(error.message().contains(words), "`{error}` is not about `{words}`");
    assert_eq!(error.kind(), kind, "{error}");
}

fn compile_text(text: &str, triple: &str) -> Result<Vec<u8>, Error> {
    compile(&parse(text)?, &Options::for_target(triple)?)
}

/// Compiles a function with these statements.
fn compile_body(body: &str) -> Result<Vec<u8>, Error> {
    compile_text(&format!("runtime builtin\nmanaged func @f(%x: i64) {{\n{body}\n}}"), ARM64)
}

fn evaluate_body(body: &str, name: &str, arguments: &[i64]) -> Result<Vec<i64>, Error> {
    let text = format!("extern func @unknown()\nextern func @exit(i32)\nfunc @f(%x: i64) {{\n{body}\n}}");
    let mut limits = Limits::default();
    (limits.steps, limits.depth) = (1000, 10);
    evaluate(&parse(&text)?, name, arguments, &Options::for_target(ARM64)?, limits)
}

#[test]
fn text_that_cannot_be_read() {
    assert_error(parse("func @f() { ? }"), Syntax, "no meaning");
    assert_error(parse("func @f("), Syntax, "expected a type");
    assert_error(parse("data @d { zeros -1 }"), Syntax, "expected a number");
    assert_error(compile_body("%y = ad %x, 1"), Syntax, "unknown instruction");
    assert_error(compile_body("call @g()"), Syntax, "not declared");
    assert_error(compile_body("jump nowhere"), Syntax, "never placed");
}

#[test]
fn invalid_modules() {
    assert_error(compile_body("%y = addf %x, %x"), Invalid, "must be a float");
    assert_error(compile_body("%y = alloc 17"), Invalid, "size of a block");
    assert_error(compile_body("%y = slot -8, 8"), Invalid, "size of a slot");
    assert_error(compile_body("try { tailcall @f(%x) } with %e {}"), Invalid, "cannot leave");
    assert_error(parse("struct $s size 4 { i64 }"), Invalid, "a multiple");
    assert_error(parse("runtime builtin\nruntime builtin"), Invalid, "already");
    let mut module = Module::new();
    let data = module.symbol("d");
    assert_error(Builder::new(&mut module, data), Invalid, "not declared as a function");
}

#[test]
fn what_a_target_or_the_interpreter_cannot_do() {
    assert_error(compile_text("data @d section \".mine\" { i8 1 }", APPLE), Unsupported, "Mach-O cannot name");
    assert_error(Options::for_target("riscv64gc-unknown-linux-gnu"), Unsupported, "no back end");
    let tail_call = "extern func @g(i64, ...)\nfunc @f() { tailcall @g(1, 2) }";
    assert_error(compile_text(tail_call, APPLE), Unsupported, "cannot be a jump");
    let aligned = "struct $s align 32 { i64 }\nextern func @g($s)\nfunc @f(%s: $s) { tailcall @g(%s) }";
    assert_error(compile_text(aligned, "x86_64-linux-gnu"), Unsupported, "aligned to more than 16 bytes");
    for results in [["i64"; 8].join(", "), ["f64"; 9].join(", ")] {
        assert_error(
            compile_text(&format!("func @f() -> {results} {{ trap }}"), "x86_64-linux-gnu"),
            Unsupported,
            "at most",
        );
    }
    let most = [["i64"; 7].join(", "), ["f64"; 8].join(", ")].join(", ");
    compile_text(&format!("func @f() -> {most} {{ trap }}"), "x86_64-linux-gnu").unwrap();
    for marks in ["export", "hidden"] {
        let fma = format!("{marks} func @fma(%x: f64) -> f64 {{ %r = fma %x, %x, %x; return %r }}");
        assert_error(compile_text(&fma, "x86_64-linux-gnu"), Unsupported, "must not export");
        compile_text(&fma, ARM64).unwrap();
    }
    assert_error(compile_text("func @f(%x: i64x2) { %r = f80.add %x, %x }", ARM64), Unsupported, "80-bit");
    let switching = |body: &str| {
        let items = "runtime { c_stack 0 }\nthread_local data @t { i64 0 }\nextern func @g(i64, ...)";
        compile_text(&format!("{items}\nmanaged func @f() {{ {body} }}"), ARM64)
    };
    assert_error(switching("%p = add @t, 8"), Unsupported, "thread-local");
    assert_error(switching("call.noalloc @g(1, 2, 3, 4, 5, 6, 7, 8, 9)"), Unsupported, "c_call_stack_arguments");
    let weak = "runtime builtin\nweak managed func @f() { poll }";
    assert_error(compile_text(weak, ARM64), Unsupported, "cannot be weak");
    let (module, options) = (parse("func @\".Lf\"() {}").unwrap(), Options::for_target(ARM64).unwrap());
    assert_error(compile_to_assembly(&module, &options), Unsupported, "assembly text cannot name");
    assert_error(evaluate_body("call @unknown()", "f", &[0]), Unsupported, "@unknown");
}

#[test]
fn limits() {
    assert_error(parse("data @d { zeros 0x40000001 }"), Limit, "expected a number");
    assert_error(compile_text("data @d { zeros 0x40000000, 1 }", ARM64), Limit, "1 GiB");
    assert_error(parse("struct $s { i64 * 0x200001 }"), Limit, "16 MiB");
    assert_error(compile_body("%y = alloc 0x100008"), Limit, "1 MiB");
    assert_error(compile_body("%y = slot 0x8000001, 8"), Limit, "128 MiB");
    assert_error(compile_body(&("catch {".repeat(100_001) + &"}".repeat(100_001))), Limit, "nested");
    assert_error(compile_body(&"cold\n".repeat(2_000_001)), Limit, "2,000,000 instructions");
    let slots = "%p = slot 0x8000000, 8; call @g(%p)\n".repeat(3);
    assert_error(compile_text(&format!("extern func @g(i64)\nfunc @f() {{ {slots} }}"), ARM64), Limit, "too large");
    let [params, arguments] = ["$s", "%p"].map(|it| [it; 17].join(", "));
    let call = format!(
        "struct $s {{ i64 * 0x200000 }}; extern func @g({params}); func @f(%p: i64) {{ call @g({arguments}) }}"
    );
    assert_error(compile_text(&call, "x86_64-linux-gnu"), Limit, "256 MiB");
    let takes = format!(
        "struct $s {{ i64 * 0x200000 }}; func @f({}) {{}}",
        Vec::from_iter((0..113).map(|it| format!("%p{it}: $s"))).join(", ")
    );
    assert_error(compile_text(&takes, "x86_64-linux-gnu"), Limit, "1,792 MiB");
    assert_error(evaluate_body("tailcall @f(%x)", "f", &[0]), Limit, "steps");
    assert_error(evaluate_body("call @f(%x)", "f", &[0]), Limit, "nested calls");
}

#[test]
fn bad_arguments() {
    assert_error(Options::for_target("aarch46-linux-gnu"), BadArgument, "not a target");
    assert_error(Options::for_target(ARM64).unwrap().cpu("x86-64-v3"), BadArgument, "not a processor");
    assert_error(evaluate_body("", "g", &[0]), BadArgument, "no function @g");
    assert_error(evaluate_body("", "f", &[]), BadArgument, "number of arguments");
}

#[test]
fn evaluations_without_a_result() {
    assert_error(evaluate_body("%y = div 1, %x", "f", &[0]), Evaluation, "division by zero");
    assert_error(evaluate_body("trap", "f", &[0]), Evaluation, "trapped");
    assert_error(evaluate_body("call @exit(3)", "f", &[0]), Evaluation, "exited");
    assert_error(evaluate_body("%y = intoffloat 1e300", "f", &[0]), Evaluation, "the target chooses");
}

/// The test runs itself again, in a process whose threads each ask for more stack than there are addresses.
#[test]
fn threads_that_cannot_start() {
    const STACK: &str = "1152921504606846976";
    if env::var("RUST_MIN_STACK").as_deref() != Ok(STACK) {
        let mut again = Command::new(env::current_exe().unwrap());
        again.args(["--exact", "threads_that_cannot_start", "--test-threads=1"]).env("RUST_MIN_STACK", STACK);
        let report = String::from_utf8(again.output().unwrap().stdout).unwrap();
        return assert!(report.contains("1 passed"), "{report}");
    }
    let text: String = (0..5000).map(|index| format!("func @f{index}() {{ return }}\n")).collect();
    let options = Options::for_target(ARM64).unwrap().threads(2);
    assert_error(compile(&parse(&text).unwrap(), &options), System, "cannot start threads");
}

/// No input is known to cause one, so this hands the object writer a record that the code generator never makes.
#[test]
fn faults_of_machlift_itself() {
    use mach::compiled::{Architecture, CompiledFunction, UnwindStep};
    use object_writer::{Container, Contents, Format};

    let module = parse("func @f() {}").unwrap();
    let misaligned = UnwindStep::Saved { register: 19, below_cfa: 3 };
    let function = CompiledFunction { code: vec![0; 4], unwind: vec![(0, misaligned)], ..Default::default() };
    let contents = Contents {
        format: Format { architecture: Architecture::Arm64, container: Container::Elf },
        module: &module,
        functions: &[function],
        generated: &[],
        section_prefix: None,
        debug: None,
        protects_branches: false,
    };
    assert_error(object_writer::write_object(contents), Internal, "cannot write the object");
}
