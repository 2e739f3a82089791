//! What the quick tier must get right though it has no liveness, and that no result of a program shows.

use mach::compiled::{CompiledFunction, UnwindStep};
use machlift_codegen::{Compiler, Machine, Options};

fn compile(text: &str) -> CompiledFunction {
    let (module, triple) = (mach::parse(text).unwrap(), "aarch64-linux-gnu".parse().unwrap());
    let options = Options { checks_allocation: true, ..Options::default() };
    Compiler::new(Machine::for_triple(&triple).unwrap(), options).compile(&module, &module.functions()[0]).unwrap()
}

/// A finaliser would run late.
#[test]
fn a_root_is_dead_on_the_side_that_does_not_read_it() {
    let roots = |result: &str| {
        let function = compile(&format!(
            "runtime {{ heap_limit 0; collect @collect }}
            managed func @f(%root: val, %n: i64) -> val {{ if %n {{ poll; return {result} }}; return %root }}"
        ));
        let [safepoint] = function.safepoints[..] else { panic!("there is one poll") };
        function.roots.iter().any(|root| (root.moments.start..root.moments.end).contains(&safepoint.moment))
    };
    assert!(roots("%root") && !roots("1"));
}

#[test]
fn values_of_different_statements_share_their_slots() {
    let frame_bytes = |count: usize| {
        let statement = |n| format!("%v{n} = load.i64 [%p]; if %v{n} {{ call %p(): () }}; store.i64 [%p], %v{n}\n");
        let body: String = (0..count).map(statement).collect();
        let function = compile(&format!("func @f(%p: i64) {{ label top\n{body}jump top }}"));
        let offset =
            |&(_, step): &(u32, UnwindStep)| if let UnwindStep::Cfa { offset, .. } = step { offset } else { 0 };
        function.unwind.iter().map(offset).max().unwrap()
    };
    assert_eq!(frame_bytes(1000), frame_bytes(3));
}
