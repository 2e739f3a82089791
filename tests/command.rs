//! The command line.

mod support;

use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use support::{Outcome, Target, ensure, output, same, succeed, text, trial};

const TARGET: &Target = &support::ARM64;
const GCD: &str = include_str!("../examples/gcd.mach");
const SUM: &str = include_str!("../examples/sum.pa");

fn main() {
    let tests: [(&str, support::Test); _] = [
        ("help", help),
        ("several_errors", several_errors),
        ("closed_pipe", closed_pipe),
        ("full_disk", full_disk),
        ("lost_streams", lost_streams),
        ("limits", limits),
        ("dumps", dumps),
        ("explain", explain),
        ("debug_directory", debug_directory),
        ("statuses", statuses),
        ("whole_or_not_at_all", whole_or_not_at_all),
        ("streams", streams),
        ("saved_differently", saved_differently),
    ];
    let mut trials = Vec::from(tests.map(|(name, test)| trial(name, vec![], test)));
    trials.push(trial("run", TARGET.tools(), run));
    trials.push(trial("run_faults", TARGET.tools(), run_faults));
    trials.push(trial("interrupts", TARGET.tools(), interrupts));
    trials.push(trial("ocaml_interrupt", vec![support::host_ocamlopt()], ocaml_interrupt));
    trials.push(trial("colour", vec!["script".into()], colour));
    trials.push(trial("odd_names", [TARGET.tools(), vec!["dot".into()]].concat(), odd_names));
    support::run_all(trials)
}

/// A command, in a folder that holds `gcd.mach`.
fn machlift(folder: &Path, command: &str) -> Command {
    fs::write(folder.join("gcd.mach"), GCD).unwrap();
    let mut machlift = support::machlift();
    machlift.current_dir(folder).args([command, "--target", TARGET.triple]);
    machlift
}

fn has(printed: &str, part: &str) -> Outcome {
    ensure(printed.contains(part), || format!("`{part}` is not in:\n{printed}"))
}

fn dumps(folder: &Path) -> Outcome {
    for (stage, part) in [
        ("mach", "%r: i64 = mod %a, %b"),
        ("ssa", "// %r"),
        ("select", "binary(Sdiv, X)"),
        ("allocate", "x1 <- constant (1071)"),
        ("emit", "    bl printf"),
        ("homes", "%b from 0x0 to "),
    ] {
        has(&succeed(machlift(folder, "compile").args(["gcd.mach", "--dump", stage]))?, part)?;
    }
    let timings = text(&output(machlift(folder, "compile").args(["gcd.mach", "--timings", "-O0", "-j2"]))?.stderr);
    ["parse", "ssa", "select", "allocate", "emit", "total"]
        .iter()
        .try_for_each(|stage| has(&timings, &format!(" {stage}\n")))
}

fn debug_directory(folder: &Path) -> Outcome {
    let own = folder.canonicalize()?.display().to_string();
    let object = |options: &[&str]| {
        succeed(machlift(folder, "compile").args(["gcd.mach", "-g"]).args(options))?;
        Outcome::Ok(text(&fs::read(folder.join("gcd.o"))?))
    };
    ensure(object(&[])?.contains(&format!("{own}\0")), || "the folder is not recorded".into())?;
    let mapped = object(&["--debug-prefix-map", "/=/other", "--debug-prefix-map", &format!("{own}=/build")])?;
    ensure(mapped.contains("\0/build\0") && !mapped.contains(&own), || "the folder is not mapped".into())
}

fn explain(folder: &Path) -> Outcome {
    let printed = succeed(machlift(folder, "compile").args(["gcd.mach", "--explain"]))?;
    let line = printed.lines().find(|line| line.contains("sdiv")).ok_or("no division")?;
    let source_line = GCD.lines().position(|line| line.contains("= mod")).unwrap() + 1;
    has(&line.split_whitespace().collect::<Vec<_>>().join(" "), &format!(" mod gcd.mach:{source_line} %r = mod %a, %b"))
}

fn statuses(folder: &Path) -> Outcome {
    fs::write(folder.join("latin1.mach"), b"// caf\xe9\n")?;
    fs::write(folder.join("bad.mach"), "func @f() -> i64 {}")?;
    // A lone CR ends no line, but the first comment must not swallow the file.
    fs::write(folder.join("cr.mach"), GCD.replace('\n', "\r"))?;
    fs::write(folder.join("SUM.PA"), SUM)?;
    for (command, args, status, part) in [
        ("check", &["gcd.mach"][..], 0, ""),
        ("check", &["bad.mach"], 1, "bad.mach:1:19"),
        ("check", &["cr.mach"], 1, "cr.mach:1:"),
        ("check", &["SUM.PA"], 0, ""),
        ("check", &["latin1.mach"], 1, "not UTF-8"),
        ("compile", &["absent.mach"], 1, "cannot read absent.mach"),
        ("compile", &["gcd.mach", "-o", "absent/gcd.o"], 1, "cannot write absent/gcd.o"),
        ("compile", &["gcd.mach", "-o", "./gcd.mach"], 2, "overwrite the input"),
        ("compile", &["gcd.mach", "--dump", "nothing"], 2, "possible values"),
    ] {
        let done = output(machlift(folder, command).args(args))?;
        has(&text(&done.stderr), part).and(same(done.status.code(), Some(status)))?;
    }
    let done =
        output(support::machlift().current_dir(folder).args(["compile", "gcd.mach", "--target", "riscv64-linux-gnu"]))?;
    has(&text(&done.stderr), "no back end for riscv64").and(same(done.status.code(), Some(2)))
}

fn whole_or_not_at_all(folder: &Path) -> Outcome {
    fs::write(folder.join("bad.mach"), format!("{GCD}func @f() -> i64 {{}}"))?;
    fs::write(folder.join("bad.o"), "earlier")?;
    same(output(machlift(folder, "compile").arg("bad.mach"))?.status.code(), Some(1))?;
    same((fs::read_to_string(folder.join("bad.o"))?.as_str(), fs::read_dir(folder)?.count()), ("earlier", 3))
}

fn streams(folder: &Path) -> Outcome {
    succeed(machlift(folder, "compile").arg("gcd.mach"))?;
    let piped =
        output(machlift(folder, "compile").args(["-", "-o", "-"]).stdin(fs::File::open(folder.join("gcd.mach"))?))?;
    ensure(piped.stdout == fs::read(folder.join("gcd.o"))?, || "the piped object differs".into())
}

fn saved_differently(folder: &Path) -> Outcome {
    let renamed = [GCD.replace("%r", "%größe"), SUM.replace("again", "größe")];
    for ((extension, comment, plain), renamed) in [("mach", "//", GCD), ("pa", "#", SUM)].into_iter().zip(renamed) {
        let saved =
            format!("\u{feff}{comment} 注釈\r\n{}", renamed.trim_end().replace('\n', "\r\n").replace("    ", "\t"));
        let [plain, saved] = [("plain", plain), ("größe 注釈", &saved)].map(|(name, text)| {
            let file = format!("{name}.{extension}");
            fs::write(folder.join(&file), text)?;
            succeed(machlift(folder, "compile").args([&file, "--dump", "emit"]))
        });
        same(saved?, plain?)?;
    }
    Ok(())
}

fn help(_: &Path) -> Outcome {
    let print = |args: &[&str]| succeed(support::machlift().args(args));
    same(print(&["--version"])?, format!("machlift {}\n", env!("CARGO_PKG_VERSION")))?;
    has(&print(&["--help"])?, "Examples:")?;
    has(&print(&["compile", "--help"])?, "--target <TRIPLE>")?;
    ["bash", "zsh", "fish"].iter().try_for_each(|shell| has(&print(&["completions", shell])?, "function-sections"))
}

fn several_errors(folder: &Path) -> Outcome {
    let mach = "func @f(%count: i64) {\n%x = popcuont %count\n}\nfunc @g(%count: i64) {\n%x = neg %cuont\n}\n\
                func @h() {\nlabel again\njump agian\n}\n";
    let panda = ".function i32 main() {\nldia 1\nreturn\n}\n.function i32 other() {\nretrun\n}\n";
    for (file, source, guesses) in
        [("a.mach", mach, &["popcount", "%count", "again"][..]), ("a.pa", panda, &["return"])]
    {
        fs::write(folder.join(file), source)?;
        let report = text(&output(machlift(folder, "check").arg(file))?.stderr);
        guesses.iter().try_for_each(|guess| has(&report.replace('`', ""), &format!("did you mean {guess}")))?;
        has(&report, &format!("{file}:2:"))?;
    }
    let misspelt = ["compile", "gcd.mach", "--target", "arch64-linux-gnu"];
    has(&text(&output(support::machlift().current_dir(folder).args(misspelt))?.stderr), "mean `aarch64-linux-gnu`")
}

/// Runs a line of shell, in which `$0` is machlift, and returns its status and all that it printed.
fn shell(folder: &Path, line: &str) -> Outcome<(Option<i32>, String)> {
    fs::write(folder.join("gcd.mach"), GCD)?;
    let mut shell = Command::new("bash");
    shell.current_dir(folder).env_remove("NO_COLOR").env_remove("CI").env("TERM", "xterm");
    let done = output(shell.args(["-c", line, env!("CARGO_BIN_EXE_machlift")]))?;
    Ok((done.status.code(), text(&[done.stdout, done.stderr].concat())))
}

fn colour(folder: &Path) -> Outcome {
    let is_coloured = |line| shell(folder, line).map(|(_, printed)| printed.contains('\x1b'));
    same(is_coloured("$0 check absent.mach")?, false)?;
    same(is_coloured("script -qc \"$0 check absent.mach\" /dev/null")?, true)
}

fn closed_pipe(folder: &Path) -> Outcome {
    let (reader, writer) = std::io::pipe()?;
    drop(reader);
    let done = output(machlift(folder, "compile").args(["gcd.mach", "--explain", "-S", "-o", "-"]).stdout(writer))?;
    same((done.status.code(), text(&done.stderr).as_str()), (Some(0), ""))
}

/// A limit on the size of files stands in for the disk.
fn full_disk(folder: &Path) -> Outcome {
    fs::write(folder.join("gcd.o"), "earlier")?;
    let (status, printed) =
        shell(folder, "trap '' XFSZ; ulimit -f 1; $0 compile -g gcd.mach --target aarch64-linux-gnu")?;
    has(&printed, "cannot write gcd.o")?;
    same(
        (status, fs::read_to_string(folder.join("gcd.o"))?.as_str(), fs::read_dir(folder)?.count()),
        (Some(1), "earlier", 2),
    )
}

/// Nothing panics, which would give 101, when standard output and standard error take nothing.
fn lost_streams(folder: &Path) -> Outcome {
    for (command, args, full, closed) in [
        ("compile", &["gcd.mach", "--timings"][..], 0, 0),
        ("compile", &["gcd.mach", "--timings", "--dump", "ssa"], 1, 0),
        ("check", &["absent.mach"], 1, 1),
        ("check", &["--absent"], 2, 2),
        ("interpret", &["gcd.mach"], 1, 1),
    ] {
        let disk = || fs::File::create("/dev/full");
        same(machlift(folder, command).args(args).stdout(disk()?).stderr(disk()?).status()?.code(), Some(full))?;
        let (_, pipe) = std::io::pipe()?;
        same(
            machlift(folder, command).args(args).stdout(pipe.try_clone()?).stderr(pipe).status()?.code(),
            Some(closed),
        )?;
    }
    Ok(())
}

/// With 4 GB of memory and the usual stack.
fn limits(folder: &Path) -> Outcome {
    let lines = |line: fn(usize) -> String| (0..20_000).map(|index| line(index) + "\n").collect::<String>();
    let nested = |depth| "if %p {\n%p = sub %p, 1\n".repeat(depth) + &"}".repeat(depth);
    let (loads, stores) =
        (lines(|n| format!("%v{n} = load.val [%p + {n}]")), lines(|n| format!("store.val [%p + {n}], %v{n}")));
    let reassigned = lines(|n| format!("if %p {{ %v{n} = load.val [%p]")) + &"}".repeat(20_000);
    for (body, refusal) in [
        (nested(100_000), ""),
        (nested(1_000_000), "nested more than 100,000 deep"),
        ("poll\n".repeat(2_000_001), "more than 2,000,000 instructions"),
        // Phis, live ranges, roots or debug information would grow with the square of these.
        (format!("{loads}{}{stores}", lines(|n| format!("if eq %p, {n} {{ poll }}"))), ""),
        (format!("{loads}{}{stores}", lines(|_| "poll".into())), ""),
        (format!("{loads}{reassigned}\n{stores}"), ""),
        (lines(|_| "try { %p = add %p, 1; poll".into()) + &lines(|_| "} with %e { store.i64 [%p], 0 }".into()), ""),
        (lines(|_| "%s = slot.scanned 4096; store.i64 [%p], %s; poll".into()), ""),
        (lines(|n| format!("%c{n} = const {n}; poll; if eq %p, %c{n} {{ cold; poll }}")), ""),
        (
            format!(
                "%r = load.val [%p]\n{}%r = load.val [%p]\n{}",
                lines(|_| "try { poll".into()),
                lines(|_| "} with %e { store.val [%p], %r }".into())
            ),
            "",
        ),
        // The format of stack maps has a list for each set of roots.
        (lines(|n| format!("%v{n} = load.val [%p]; poll")) + &stores, "stack maps past 512 MiB"),
    ] {
        fs::write(
            folder.join("large.mach"),
            format!("runtime builtin\nexport managed func @f(%p: i64) {{\n{body}\n}}"),
        )?;
        let (status, printed) =
            shell(folder, "ulimit -v 4000000; $0 compile -g -j1 large.mach --target aarch64-linux-gnu")?;
        has(&printed, refusal).and(same(status, Some(i32::from(!refusal.is_empty()))))?;
    }
    let steps = lines(|n| format!("movi v{n}, 1\nlda v{n}\njeqz l{n}\nl{n}:"));
    fs::write(folder.join("large.pa"), format!(".function i32 main() {{\n{steps}return\n}}"))?;
    has(&shell(folder, "ulimit -v 4000000; $0 check large.pa")?.1, "too many values")
}

/// Names that an assembler, Graphviz, a shell or a linker would take for syntax.
fn odd_names(folder: &Path) -> Outcome {
    let file = "-o $(x) \"'\\\n@.mach";
    let write = |name: &str| {
        let callee = format!(r#"func @"{name}"(%"\"}}": i32) -> i32 {{ return %"\"}}" }}"#);
        fs::write(
            folder.join(file),
            format!("{callee}\nexport func @main() -> i32 {{ %r = call @\"{name}\"(7); return %r }}"),
        )
    };
    let compile = |args: &[&str]| succeed(machlift(folder, "compile").args(args).args(["-g", "--", file]));
    write(r#"a\"];b\\n {|<é>"#)?;
    fs::write(folder.join("odd.dot"), compile(&["-o", "odd.o", "--dump", "graph"])?)?;
    has(&succeed(Command::new("dot").current_dir(folder).args(["-Tsvg", "odd.dot"]))?, "];b")?;
    has(compile(&["-S"]).unwrap_err().message().unwrap_or(""), "assembly text cannot name")?;
    write("é # ; .text, x:")?;
    compile(&["-S", "-o", "odd.s"])?;
    ["-lx.c", "@x.c"].iter().try_for_each(|c_file| fs::write(folder.join(c_file), ""))?;
    for input in ["odd.o", "odd.s", &format!("./{file}")] {
        let done = output(machlift(folder, "run").args(["-g", input, "./-lx.c", "@x.c"]))?;
        same((done.status.code(), text(&done.stderr).as_str()), (Some(7), ""))?;
    }
    Ok(())
}

fn run(folder: &Path) -> Outcome {
    same(succeed(machlift(folder, "run").arg("gcd.mach"))?.as_str(), "gcd(1071, 462) = 21\n")?;
    fs::write(folder.join("twice.mach"), "export func @twice(%x: i32) -> i32 { %x = add %x, %x; return %x }")?;
    fs::write(
        folder.join("main.c"),
        "int twice(int);\nint main(int count, char **args) { return twice(count) + *args[2]; }",
    )?;
    same(output(machlift(folder, "run").args(["twice.mach", "main.c", "--", "-a", "0"]))?.status.code(), Some(54))
}

fn run_faults(folder: &Path) -> Outcome {
    for (source, status, part) in [
        ("export func @main() { trap }", 132, "the program was killed by signal 4 (SIGILL)"),
        ("export func @mian() {}", 1, "there is no @main"),
        ("func @main() {}", 1, "@main must be `export`"),
    ] {
        fs::write(folder.join("bad.mach"), source)?;
        let done = output(machlift(folder, "run").arg("bad.mach"))?;
        has(&text(&done.stderr), part).and(same(done.status.code(), Some(status)))?;
    }
    Ok(())
}

/// A signal ends the command and its program, and leaves no file. One that the caller ignores does nothing.
fn interrupts(folder: &Path) -> Outcome {
    let source = "extern func @dprintf(i32, i64, ...) -> i32\nextern func @sleep(i32) -> i32\n\
                  data @mark { string \"!\\0\" }\n\
                  export func @main() { call @dprintf(1, @mark); call @sleep(60); call @dprintf(1, @mark) }";
    fs::write(folder.join("waits.mach"), source)?;
    fs::create_dir(folder.join("scratch"))?;
    for (setting, signals, fatal) in
        [("--default-signal=INT", &["-INT"][..], 2), ("--ignore-signal=HUP", &["-HUP", "-TERM"], 15)]
    {
        let mut command = Command::new("env");
        command.args([setting, env!("CARGO_BIN_EXE_machlift"), "run", "waits.mach", "--target", TARGET.triple]);
        let mut child =
            command.current_dir(folder).env("TMPDIR", folder.join("scratch")).stdout(Stdio::piped()).spawn()?;
        child.stdout.as_mut().ok_or("no pipe")?.read_exact(&mut [0])?;
        for signal in signals {
            same(shell(folder, &format!("kill {signal} {}", child.id()))?.0, Some(0))?;
        }
        let done = child.wait_with_output()?;
        same(
            (done.status.signal(), done.stdout.len(), fs::read_dir(folder.join("scratch"))?.count()),
            (Some(fatal), 0, 0),
        )?;
    }
    Ok(())
}

/// The source is a pipe, so the front end is sure to be waiting for it.
fn ocaml_interrupt(folder: &Path) -> Outcome {
    let line = format!(
        "mkdir scratch; mkfifo a.ml; TMPDIR=scratch MACHLIFT_OCAMLOPT='{}' $0 ocamlopt -c a.ml &
         timeout 300 sh -c \"exec 3>a.ml; ls -A scratch | wc -l; kill $!; sleep 1\"; wait $!; echo $?; ls -A scratch",
        support::host_ocamlopt()
    );
    same(shell(folder, &line)?.1.lines().filter(|it| !it.contains("Terminated")).collect(), vec!["1", "143"])
}
