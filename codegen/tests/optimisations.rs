//! Each optimisation can be switched off alone, and that changes the code of a function which only it improves.
//! The fuzzer's tests check that the code then stays right.

use machlift_codegen::{Compiler, Job, Machine, Optimisation, Optimisations, Options, Stage, compile_module};

/// The target, a module whose `@f` is to be exported, and what its dump has only if the optimisation is off.
fn case(optimisation: Optimisation) -> (&'static str, &'static str, Stage, &'static str) {
    let (arm64, x86_64) = ("aarch64-linux-gnu", "x86_64-linux-gnu");
    let in_ssa = |text, missed| (arm64, text, Stage::Ssa, missed);
    match optimisation {
        Optimisation::LoopRotation => in_ssa(
            "func @f(%n: i64) -> i64 { label top; if le %n, 9 { return %n }; %n = sub %n, 7; jump top }",
            "b1: in the loop",
        ),
        Optimisation::SlotPromotion => in_ssa(
            "func @f(%x: i64) -> i64 {
                %a = slot 8, 8; store.i64 [%a], 1
                if %x { store.i64 [%a], %x }
                %y = load.i64 [%a]; return %y
            }",
            "load",
        ),
        Optimisation::Inlining => in_ssa(
            "func @g(%x: i64) -> i64 { return %x }
            func @f() -> i64 { %y = call @g(1); return %y }",
            "call",
        ),
        Optimisation::BlockMerging => in_ssa("func @f() { jump next; label next; return }", "jump"),
        Optimisation::IdlePads => in_ssa(
            "extern func @personality()
            func @f(%g: i64) {
                unwind pad; call %g(): (); return
                %e, %k = landing pad, personality @personality, cleanup; resume %e, %k
            }",
            "landing",
        ),
        Optimisation::JumpThreading => in_ssa(
            "func @f(%p: i64) {
                %is_set = const 0
                if %p { store.i64 [%p], 1; %is_set = const 1 }
                if %is_set { trap }
                return
            }",
            "phi",
        ),
        Optimisation::IfConversion => {
            in_ssa("func @f(%x: i64, %y: i64) -> i64 { if lt %x, %y { %x = move %y }; return %x }", "branch")
        }
        Optimisation::UnusedFunctions => in_ssa(
            "comdat func @unused() discardable { trap }\nfunc @private() { call @unused() }\nfunc @f() { return }",
            "trap",
        ),
        Optimisation::Addresses => {
            in_ssa("func @f(%p: i64) -> i64 { %at = add %p, 8; %x = load.i64 [%at]; return %x }", "add")
        }
        Optimisation::Unrolling => in_ssa(
            "func @f(%p: i64) {
                %i = const 0
                label top
                store.i64.volatile [%p], %i; %i = add %i, 1
                if lt %i, 3 { jump top }
                return
            }",
            "phi",
        ),
        Optimisation::ExtendingLoads => {
            in_ssa("func @f(%p: i64) -> i64 { %x = load.u8 [%p]; %y = sext8 %x; return %y }", "sext8")
        }
        Optimisation::StrengthReduction => in_ssa(
            "func @f(%p: i64, %n: i64) {
                %i = const 0
                label top
                %offset = mul %i, 24; %at = add %p, %offset; store.i64 [%at], 0; %i = add %i, 1
                if ne %i, %n { jump top }
                return
            }",
            "%offset",
        ),
        Optimisation::Increments => (
            arm64,
            "func @f(%p: i64) {
                label top
                %old = move %p; %p = add %p, 1; %x = load.u8 [%old]
                if %x { jump top }
                return
            }",
            Stage::Allocate,
            "<-",
        ),
        Optimisation::EarlyReturns => in_ssa(
            "extern func @g()
            func @f(%x: i64) -> i64 { %r = const 1; if %x { call @g(); %r = move %x }; return %r }",
            "phi",
        ),
        Optimisation::Twins => {
            in_ssa("func @f(%x: i64, %y: i64) -> (i64, i64) { %r = mod %x, %y; %q = div %x, %y; return %q, %r }", "mod")
        }
        Optimisation::Failures => in_ssa(
            "extern func @fail(i64) noreturn
            func @f(%x: i64) { if eq %x, 1 { call @fail(7) }; if eq %x, 2 { call @fail(7) }; return }",
            "trap\n  b2:",
        ),
        Optimisation::DeadStores => in_ssa("func @f(%p: i64) { store.u8 [%p], 1; store.i64 [%p], 2; return }", "u8"),
        Optimisation::Sinking => in_ssa(
            "func @f(%p: i64) { %x = load.i64 [%p]; if odd %p { store.i64 [%p + 8], %x }; return }",
            "// %x\n    v4",
        ),
        Optimisation::ConstantFolding => in_ssa("func @f() -> i64 { %x = xor 6, 3; %y = clz %x; return %y }", "clz"),
        Optimisation::Rewrite => in_ssa("func @f(%x: i64) -> i64 { %y = mul %x, 8; return %y }", "mul"),
        Optimisation::ValueRanges => {
            in_ssa("func @f(%x: i64) -> i64 { %low = and %x, 7; %is = lt %low, 8; return %is }", "= lt")
        }
        Optimisation::Gvn => {
            in_ssa("func @f(%x: i64) -> i64 { %a = clz %x; %b = clz %x; %zero = sub %a, %b; return %zero }", "clz")
        }
        Optimisation::LoadElimination => in_ssa(
            "func @f(%p: i64, %x: i64) -> i64 {
                store.i64 [%p], %x; store.i64 [%p + 8], 1
                %y = load.i64 [%p]; return %y
            }",
            "load",
        ),
        Optimisation::BoundsChecks => in_ssa(
            "func @f(%p: i64, %n: i64) {
                %i = const 0
                if le %n, 0 { return }
                label top
                store.i64 [%p], %i
                if uge %i, %n { trap }
                %i = add %i, 1
                if lt %i, %n { jump top }
                return
            }",
            "trap",
        ),
        Optimisation::RedundantPhis => in_ssa(
            "func @f(%p: i64, %x: i64) -> i64 {
                label top
                %x = add %x, 0; %more = load.i64.volatile [%p]
                if true %more { jump top }
                return %x
            }",
            "phi",
        ),
        Optimisation::DeadCode => in_ssa("func @f(%x: i64) { %unread = clz %x; return }", "clz"),
        Optimisation::Licm => in_ssa(
            "func @f(%p: i64, %x: i64) {
                label top
                %y = clz %x; %more = load.i64.volatile [%p]
                if ne %more, %y { jump top }
                return
            }",
            "in the loop of b1\n    v3: i64 = clz",
        ),
        Optimisation::StackColouring => in_ssa(
            "struct $big { i64 * 8 }
            extern func @make() -> $big
            func @f() { %a = call @make(); %b = call @make(); return }",
            "frame+64",
        ),
        Optimisation::LoadSinking => (
            x86_64,
            "func @f(%p: i64, %x: i64) -> i64 { %y = load.i64 [%p]; %z = xor %x, %y; return %z }",
            Stage::Select,
            "%y",
        ),
        Optimisation::AccessPairing => (
            arm64,
            "func @f(%p: i64) -> i64 { %x = load.i64 [%p]; %y = load.i64 [%p + 8]; %z = xor %x, %y; return %z }",
            Stage::Select,
            "%x = ",
        ),
    }
}

#[test]
fn each_optimisation_has_a_switch_of_its_own() {
    for &optimisation in Optimisation::ALL {
        let (triple, text, stage, missed) = case(optimisation);
        let module = mach::parse(&text.replace("func @f", "export func @f"))
            .unwrap_or_else(|error| panic!("{optimisation:?}: {error}"));
        let dump = |off: &[Optimisation]| {
            let options =
                Options { optimise: true, dump: Some(stage), disabled: Optimisations::of(off), ..Options::default() };
            let mut compiler = Compiler::new(Machine::for_triple(&triple.parse().unwrap()).unwrap(), options);
            let run = |batch: &[usize], job: &Job| batch.iter().map(|&at| (at, job(&mut compiler, at))).collect();
            compile_module(&module, options, run).unwrap().into_iter().map(|it| it.dump).collect::<String>()
        };
        let (with, without) = (dump(&[]), dump(&[optimisation]));
        assert!(!with.contains(missed) && without.contains(missed), "{optimisation:?}:\n{with}\nand off:\n{without}");
    }
}
