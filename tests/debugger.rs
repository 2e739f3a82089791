//! What gdb and unwinders make of our code.

#[path = "support/case.rs"]
#[allow(dead_code, reason = "cases are only compiled here")]
mod case;
#[path = "support/gdb.rs"]
mod gdb;
mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use case::Case;
use machlift::Options;
use support::apple::Linker;
use support::{ARM64, Outcome, TARGETS, Target, VARIANTS, ensure, root, same, succeed, trial};

type Test = fn(&Path, &Target, Options) -> Outcome;

/// In gdb's words.
struct Registers {
    /// At a function's first instruction: where it returns to, and its caller's stack pointer.
    at_entry: [&'static str; 2],
    preserved: &'static str,
}

fn registers(target: &Target) -> Registers {
    match target.architecture {
        "aarch64" => Registers {
            at_entry: ["$x30", "$sp"],
            preserved: "$x29, $x19, $x20, $x21, $x22, $x23, $x24, $x25, $x26, $x27, $x28, $v8.d.u[0], $v9.d.u[0], $v10.d.u[0]",
        },
        _ => Registers { at_entry: ["*(long *)$sp", "(long)$sp + 8"], preserved: "$rbp, $rbx, $r12, $r13, $r14, $r15" },
    }
}

fn main() {
    let tests: [(&str, Test); _] = [
        ("inlined_calls", inlined_calls),
        ("session", session),
        ("large_text", large_text),
        ("descriptions", descriptions),
        ("tagged_union", tagged_union),
        ("hidden_name", hidden_name),
        ("setting", setting),
        ("stored_parameter", stored_parameter),
        ("own_text", own_text),
        ("every_instruction", every_instruction),
        ("exception", exception),
        ("cold_block", cold_block),
        ("managed_frames", managed_frames),
        ("raising", raising),
    ];
    let tools = |target: &Target| [target.tools(), vec!["gdb-multiarch".into(), target.gnu("g++")]].concat();
    let mut trials = Vec::new();
    for (target, (name, test), optimise) in
        TARGETS.iter().flat_map(|it| tests.into_iter().flat_map(move |test| [true, false].map(|on| (it, test, on))))
    {
        let options = target.options().debug(true).optimise(optimise);
        trials.push(trial(
            format!("{}::{name}{}", target.name, if optimise { "" } else { "_O0" }),
            tools(target),
            move |folder| test(folder, target, options),
        ));
    }
    for target in TARGETS {
        let tools = ["dsymutil-19", "llvm-dwarfdump-19", Linker::Lld.program(target)].map(String::from).into();
        trials.push(trial(format!("{}::dsymutil", target.name), tools, move |folder| dsymutil(folder, target)));
    }
    let chained = &VARIANTS[0];
    for (name, test) in [("every_instruction", every_instruction as Test), ("managed_frames", managed_frames)] {
        trials.push(trial(format!("{}::{name}", chained.name), tools(chained), move |folder| {
            test(folder, chained, chained.options().debug(true))
        }));
    }
    support::run_all(trials)
}

fn case(name: &str) -> Case {
    Case::read(&root().join(format!("tests/mach/{name}.mach")))
}

/// Runs gdb's commands on a program that is held at its start, and returns what gdb printed.
fn debug(folder: &Path, target: &Target, case: &Case, options: &Options, script: &str) -> Outcome<String> {
    let mut module = case.parse()?;
    module.set_source_name("case.mach");
    fs::write(folder.join("case.mach"), &case.text)?;
    fs::write(folder.join("case.o"), machlift::compile(&module, options)?)?;
    let mut cc = target.cc();
    cc.current_dir(folder).args(["-g", "-O0", "-static", "case.o", "-I"]).arg(root().join("tests/support"));
    succeed(cc.args(&case.companions).args(["-o", "program"]))?;
    gdb::run(folder, target, "program", script)
}

/// Each part comes after the one before it.
fn shows(printed: &str, parts: &[&str]) -> Outcome {
    let after = |rest: &'_ str, part: &&str| rest.find(part).map(|at| at + part.len());
    let mut rest = printed;
    parts.iter().try_for_each(|part| {
        after(rest, part).map(|end| rest = &rest[end..]).ok_or(format!("no `{part}` in its place:\n{printed}").into())
    })
}

fn session(folder: &Path, target: &Target, options: Options) -> Outcome {
    let script = "break walk\ncontinue\nprint n\nprint x\nprint shade\nnext\nnext\nprint here\n\
        break c_leaf\ncontinue\nbacktrace\nframe 2\nprint kept\ninfo address kept\nprint here.next->tags[1]\nframe 0\nfinish\nstep\ninfo line *$pc";
    let printed = debug(folder, target, &case("debug"), &options, script)?;
    shows(
        &printed,
        &[
            "walk (n=6, x=2.5, shade=green) at debug.src:",
            "$1 = 6\n",
            "$2 = 2.5\n",
            "$3 = green\n",
            "$4 = {x = 6, weight = 2.5, next = 0x",
            "tags = {1, 9}}",
            "#0  c_leaf (",
            "#1  0x",
            "in visit (amount=",
            "at debug.src:2\n",
            "#2  walk (",
            "at debug.src:15\n",
            "#3  0x",
            " in main ()",
            "$5 = 42\n",
            "DW_OP_fbreg",
            "$6 = 9\n",
            "Value returned is $7 = 112",
            "Line 16 of \"debug.src\"",
        ],
    )
}

fn descriptions(folder: &Path, target: &Target, options: Options) -> Outcome {
    let script =
        "break main.src:14\nbreak area\nbreak main.src:4\nbreak main.src:6\ncontinue\nprint row\nprint copy\nprint gone
        continue\ncontinue\nprint i\ncontinue\nprint i\nprint calls\nprint geometry::grid\nprint unit_square\nwhatis own
        ptype area\nfinish";
    shows(
        &debug(folder, target, &case("debug_types"), &options, script)?,
        &[
            "$1 = {1, 2}\n",
            "$2 = {<flags> = {low = <optimized out>, high = <optimized out>}, side = 1}\n",
            "$3 = <optimized out>\n",
            "area (width=7, unused=8) at main.src:3",
            "$4 = 3\n",
            "$5 = 10\n",
            "$6 = {whole = 257, first = 1 '\\001'}\n",
            "$7 = {{1, 2, 3}, {4, 5, 6}}\n",
            "$8 = {<flags> = {low = 3, high = 9}, side = 1}\n",
            "type = const geometry::size\n",
            "type = long (long, long)\n",
            "Value returned is $9 = 42",
        ],
    )
}

fn tagged_union(folder: &Path, target: &Target, options: Options) -> Outcome {
    let mut case = case("debug_types");
    case.text = case.text.replace("language cpp", "language rust");
    let script = "break main.src:14\ncontinue\nprint maybe\nset language c\nset *(char *)&maybe = 0\nset language rust\nprint maybe";
    shows(&debug(folder, target, &case, &options, script)?, &["$1 = Option::Some{value: 77}", "$2 = Option::None"])
}

/// Locations `!1` to `!6` are those lines of `a.src`.
fn with_lines(text: &str) -> Case {
    let locations: String = (1..=6).map(|line| format!("location !{line} = \"a.src\" {line}:1\n")).collect();
    Case::new(format!("type $long = signed \"long\" 8\nextern func @labs(i64) -> i64\n{locations}{text}"))
}

/// With no scopes stated, a name that is declared again hides the earlier variable.
fn hidden_name(folder: &Path, target: &Target, options: Options) -> Outcome {
    let case = with_lines(
        "export func @main() -> i32 !1 {
            %a = slot 8, 8; %b = slot 8, 8
            variable \"i\": $long = [%a] !2
            store.i64 [%a], 3 !2
            call @labs(1) !3
            jump second
        label second
            variable \"i\": $long = [%b] !5
            store.i64 [%b], 10 !5
            call @labs(2) !6
            return 0 !6
        }",
    );
    let script = "break a.src:3\nbreak a.src:6\ncontinue\nprint i\ncontinue\nprint i";
    shows(&debug(folder, target, &case, &options, script)?, &["$1 = 3\n", "$2 = 10\n"])
}

/// Without optimisation, the program goes on with what the debugger has assigned. A call converts its arguments.
fn setting(folder: &Path, target: &Target, options: Options) -> Outcome {
    let case = with_lines(
        "export func @half(%x: f32) -> f32 { %r = mulf %x, 0.5; return %r }
        func @f(%n: i64) -> i64 noinline gives $long !1 {
            parameter \"n\": $long = %n !1
            %y = add %n, 15 !2
            variable \"y\": $long = %y !2
            %z = call @labs(%n) !3
            %y = add %y, %z !4
            return %y !5
        }
        export func @main() -> i32 { call @f(7); return 0 }",
    );
    let (assignment, result) =
        if options.codegen.optimise { ("", "= 29\n") } else { ("set var y = 1\nset var n = -4", "= 5\n") };
    let script = format!("break a.src:3\ncontinue\nprint y\nprint half(3.0f)\n{assignment}\nfinish");
    shows(&debug(folder, target, &case, &options, &script)?, &["$1 = 22\n", "$2 = 1.5\n", "Value returned is", result])
}

fn stored_parameter(folder: &Path, target: &Target, options: Options) -> Outcome {
    let case = with_lines(
        "func @f(%n: i64) -> i64 noinline gives $long !1 {
            %s = slot 8, 8
            store.i64 [%s], %n !1
            parameter \"n\": $long = [%s] !1
            call @labs(10) !2
            %y = load.i64 [%s] !2
            return %y !2
        }
        export func @main() -> i32 { call @f(7); return 0 }",
    );
    shows(&debug(folder, target, &case, &options, "break f\ncontinue")?, &["f (n=7) at a.src:2"])
}

/// On Mach-O it is dsymutil that moves the DWARF to where the linker has put the code and the data.
fn dsymutil(folder: &Path, target: &Target) -> Outcome {
    let case = with_lines(
        "location !7 = \"a.src\" 7:1 in \"inner\" inlined !2
        data @text { i64 1 }
        export func @first() { call @labs(0) }
        export func @main(%n: i64) -> i64 !1 {
            %p = symbol @text
            variable \"p\": $long = %p !1
            call @labs(%p) !7
            call @labs(%n) !3
            call @labs(%n) !7
            return %n !4
        }",
    );
    fs::write(folder.join("case.o"), case.compile(&target.apple_options().debug(true))?)?;
    succeed(Linker::Lld.command(target).current_dir(folder).args([
        "-undefined",
        "dynamic_lookup",
        "case.o",
        "-o",
        "program",
    ]))?;
    let complaints = support::output(Command::new("dsymutil-19").current_dir(folder).arg("program"))?.stderr;
    same(support::text(&complaints).as_str(), "")?;
    let dump = |option| succeed(Command::new("llvm-dwarfdump-19").current_dir(folder).args([option, "program.dSYM"]));
    let address = |name: &str| {
        use object::{Object, ObjectSymbol};
        let bytes = fs::read(folder.join("program"))?;
        Outcome::Ok(object::File::parse(&*bytes)?.symbol_by_name(name).ok_or("no such symbol")?.address())
    };
    let (data, code) = (format!("DW_OP_addr {:#x},", address("_text")?), format!("[0x{:014x}", address("_main")? >> 8));
    dump("--verify").and(shows(&dump("--debug-info")?, &["\"p\"", &data, "DW_TAG_inlined_subroutine", &code, &code]))
}

/// With no locations, the file and its registers are what the debugger shows.
fn own_text(folder: &Path, target: &Target, options: Options) -> Outcome {
    let mut case = case("gcd");
    case.text = case.text.replace("-> i64 {", "-> i64 noinline {");
    let line = case.text.lines().position(|line| line.contains("= mod")).unwrap() + 1;
    let script =
        format!("break case.mach:{line}\ncontinue\ncontinue\nprint b\nnext\nprint r\nbacktrace\ndelete\nfinish");
    shows(
        &debug(folder, target, &case, &options, &script)?,
        &[
            "gcd (a=1071, b=462)",
            "%r = mod %a, %b",
            "gcd (a=462, b=147)",
            "$1 = 147\n",
            "$2 = 21\n",
            "#1  0x",
            "in main () at case.mach:",
            "Value returned is $3 = 21",
        ],
    )
}

/// So many registers get a table of their lists, and so much code is described on several threads.
fn large_text(folder: &Path, target: &Target, options: Options) -> Outcome {
    let body: String = (1..=400).map(|at| format!("    %r{at} = mul %r{}, %x\n", at - 1)).collect();
    let function = |index| format!("export func @f{index}(%x: i64, %r0: i64) -> i64 {{\n{body}    return %r400\n}}\n");
    let text: String = (0..50).map(function).collect();
    let case = Case::new(text + "export func @main() -> i32 { call @f49(2, 5); return 0 }");
    ensure(case.compile(&options)? == case.compile(&options.clone().threads(3))?, || "threads change it".into())?;
    let script = format!("break case.mach:{}\ncontinue\nprint r3", 49 * 403 + 5);
    shows(&debug(folder, target, &case, &options.threads(3), &script)?, &["f49 (x=2, ", "$1 = 40\n"])
}

/// Calls that the optimiser has inlined are frames still, each with its line and its registers.
fn inlined_calls(folder: &Path, target: &Target, options: Options) -> Outcome {
    let text = "data @word { i64 5 }
        func @inner(%x: i64) -> i64 {
            store.i64.volatile [@word], %x
            return %x
        }
        func @outer(%y: i64) -> i64 {
            %twice = mul %y, %y
            %same = call @inner(%twice)
            %sum = add %same, %y
            return %sum
        }
        export func @main() -> i32 {
            %n = load.i64.volatile [@word]
            %r = call @outer(%n)
            %status = trunc %r
            return %status
        }";
    shows(
        &debug(folder, target, &Case::new(text.into()), &options, "break case.mach:3\ncontinue\nbacktrace")?,
        &["#0  inner (x=25) at case.mach:3", "outer (y=5) at case.mach:8", "main () at case.mach:14"],
    )
}

/// The inner `kept` hides the outer one only in its own block, which lies at the end of the code.
fn cold_block(folder: &Path, target: &Target, options: Options) -> Outcome {
    let script = "break debug.src:13\ncontinue\nprint kept\ninfo line *$pc\nbacktrace";
    shows(
        &debug(folder, target, &case("debug"), &options, script)?,
        &["debug.src:13", "$1 = 3\n", "Line 13 of", "#1  0x", " in main ()"],
    )
}

/// Steps through functions, and at each instruction asks for the caller's place and its preserved registers.
fn step_through(target: &Target, functions: &[&str], state: &str) -> String {
    let [back, stack] = registers(target).at_entry;
    let walk = |function: &&str| {
        format!(
            "tbreak *{function}\ncontinue\nset $back = {back}\nprintf \"enter %lx %lx {0}\\n\", $back, {stack}, {state}
while $pc != $back\n  select-frame level 0\n  while $_caller_is(\"visit\", 0)\n    up-silently\n  end\n  up-silently
  printf \"caller %lx %lx {0}\\n\", $pc, $sp, {state}\n  select-frame level 0\n  nexti\nend\n",
            "%lx ".repeat(state.split(',').count())
        )
    };
    functions.iter().map(walk).collect()
}

fn check_steps(printed: &str, functions: usize) -> Outcome {
    let (mut expected, mut entered, mut steps) = ("", 0, 0);
    for line in printed.lines() {
        if let Some(state) = line.strip_prefix("enter ") {
            (expected, entered) = (state, entered + 1);
        } else if let Some(state) = line.strip_prefix("caller ") {
            same(state, expected)?;
            steps += 1;
        }
    }
    ensure(entered == functions && steps > 5 * functions && !printed.contains("Error"), || printed.into())
}

fn every_instruction(folder: &Path, target: &Target, options: Options) -> Outcome {
    for (name, functions) in [
        ("stack", &["over_aligned", "far_slot", "dynamic"][..]),
        ("calls", &["many", "early_exit", "early_exit"]),
        ("debug", &["walk", "walk"]),
    ] {
        check_steps(
            &debug(
                folder,
                target,
                &case(name),
                &options,
                &step_through(target, functions, registers(target).preserved),
            )?,
            functions.len(),
        )?;
    }
    Ok(())
}

/// The same for managed code that collects, catches, and calls C on another stack; and from within that C.
fn managed_frames(folder: &Path, target: &Target, options: Options) -> Outcome {
    let mut case = Case::new(
        "// managed
extern func @c_leaf()
export managed func @switching(%x: i64) -> i64 {
    poll
    if eq %x, 0 { return 0 }
    try { call.noalloc @c_leaf() } with %e { return 1 }
    poll
    return %x
}"
        .into(),
    );
    case.text = case.text.replace("heap_limit 0", "heap_limit 0\nc_stack 40");
    fs::write(
        folder.join("main.c"),
        "#include \"check.h\"\nextern i64 test_state[], switching(i64);\nvoid c_leaf(void) {}
int main(void) { static _Alignas(16) char stack[4096]; test_state[0] = 0; test_state[5] = (i64)(stack + sizeof stack); return MANAGED(switching, 1) + MANAGED(switching, 1); }",
    )?;
    case.companions.push(folder.join("main.c"));
    let frame_pointer = registers(target).preserved.split(',').next().unwrap();
    let kept = if target.name == ARM64.name || target.frame_pointers { frame_pointer } else { "0L" };
    let script = step_through(target, &["switching"], kept) + "break c_leaf\ncontinue\nframe 2\ninfo symbol $pc";
    let printed = debug(folder, target, &case, &options, &script)?;
    check_steps(&printed, 1).and(shows(&printed, &["c_leaf ()", "enter_managed + "]))
}

/// From each instruction of a raise to its handler, a backtrace must find the handler's function and then its caller.
fn raising(folder: &Path, target: &Target, options: Options) -> Outcome {
    let case = Case::new(
        "runtime builtin
managed func @raises(%x: i64) { %room = slot 8192, 8; store.i64.volatile [%room], %x; raise.notrace %x }
managed func @between(%x: i64) { call @raises(%x); poll }
managed func @catches(%x: i64) -> i64 { try { call @between(%x); return 1 } with %error { return 0 } }
export func @main() -> i32 {
    %state = call @machlift_state()
    call @machlift_enter(%state, @catches, 1, 0, 0, 0)
    call @machlift_enter(%state, @raises, 1, 0, 0, 0)
    return 0
}"
        .into(),
    );
    // Whatever lies below the stack pointer and its red zone is spoilt, as by a signal.
    let walk = "tbreak *raises\ncontinue\nwhile !$_caller_is(\"main\", 0)\n  set $word = 17
  while $word < 40\n    set ((long *)$sp)[-$word++] = -1\n  end\n  echo at\\n\n  backtrace\n  stepi\nend\n";
    let printed = debug(folder, target, &case, &options, &walk.repeat(2))?;
    let traces: Vec<&str> = printed.split("at\n").skip(1).collect();
    let reaches_main =
        |trace: &&str| shows(trace, &["#", "machlift_enter (", " in main ("]).is_ok() && !trace.contains("?? (");
    ensure(traces.len() > 30 && traces.iter().all(reaches_main), || printed.clone())
}

fn exception(folder: &Path, target: &Target, options: Options) -> Outcome {
    fs::write(
        folder.join("main.cpp"),
        "#include <cstdio>
extern \"C\" long walk(long, double, int);
extern \"C\" long c_leaf(const long *, long amount) { throw amount; }
int main(int count, char **) {
  long a = count, b = 2, c = 3;
  for (long n = 1; n <= 3; n++) try { walk(n, 0, 0); } catch (long thrown) { a += thrown, b *= a, c += b; }
  std::printf(\"%ld %ld %ld\", a, b, c);
}",
    )?;
    for options in [options.clone(), options.protect_branches(true)] {
        fs::write(folder.join("case.o"), case("debug").compile(&options)?)?;
        succeed(
            Command::new(target.gnu("g++"))
                .current_dir(folder)
                .args(["-O2", "-Wall", "-Wextra", "-Werror", "main.cpp", "case.o", "-o", "program"]),
        )?;
        let (b1, b2, b3) = (2 * 102, 2 * 102 * 204, 2 * 102 * 204 * 307);
        same(succeed(&mut target.launch(&folder.join("program")))?, format!("307 {b3} {}", 3 + b1 + b2 + b3))?;
    }
    Ok(())
}
