//! `machlift ocamlopt`, against the stock compiler for each target.

#[path = "ocaml/frames.rs"]
mod frames;
#[path = "ocaml/polling.rs"]
mod polling;
mod support;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;
use support::{Outcome, TARGETS, Target, ensure, files, ocamlopt, output, same, stem, succeed, text, trial};

/// An empty folder, and the compilers for one target.
struct Bench<'a> {
    folder: &'a Path,
    target: &'a Target,
}

impl Bench<'_> {
    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder).env("MACHLIFT_OCAMLOPT", ocamlopt(self.target.architecture));
        command
    }

    fn stock(&self) -> Command {
        self.command(ocamlopt(self.target.architecture))
    }

    /// The stock compiler's usual allocator takes ten times as long over `many_roots`.
    fn oracle(&self) -> Command {
        let mut command = self.stock();
        command.arg("-linscan");
        command
    }

    fn ours(&self) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_machlift"));
        command.arg("ocamlopt");
        command
    }
}

fn main() {
    let mut programs: Vec<(String, String)> =
        files("tests/ocaml", "ml").iter().map(|path| (stem(path), fs::read_to_string(path).unwrap())).collect();
    let generated = [("many_roots", many_roots()), ("deep", deep()), ("finalisers", frames::finalisers())];
    programs.extend(generated.map(|(name, text)| (name.into(), text)));
    // conda-forge has a compiler for x86-64 only on such a host.
    let targets = TARGETS.iter().filter(|it| it.is_host() || it.name == support::ARM64.name);
    let mut trials: Vec<Trial> = targets.flat_map(|target| trials(target, programs.clone())).collect();
    for target in TARGETS.iter().filter(|it| it.is_host()) {
        let check = |name: &str, test: fn(&Bench) -> Outcome| {
            trial(name, vec![ocamlopt(target.architecture)], move |folder| test(&Bench { folder, target }))
        };
        trials.push(check("large_functor", frames::large_functor));
        trials.extend((target.name == support::X86_64.name).then(|| check("leaf_frames", frames::leaves)));
    }
    trials.push(trial("other_version", vec![], |folder| other_version(&Bench { folder, target: &TARGETS[0] })));
    support::run_all(trials)
}

type Test = Box<dyn FnOnce(&Bench) -> Outcome + Send>;

fn trials(target: &'static Target, mut programs: Vec<(String, String)>) -> Vec<Trial> {
    programs.push(("many_arguments".into(), many_arguments(target)));
    let check = |name: &str, others: &[&str], test: Test| {
        let tools = [vec![ocamlopt(target.architecture)], target.tools(), others.iter().map(|&it| it.into()).collect()]
            .concat();
        trial(format!("{}::{name}", target.name), tools, move |folder| test(&Bench { folder, target }))
    };
    let program =
        |(name, source): (String, String)| check(&name.clone(), &[], Box::new(move |it| agrees(it, &name, &source)));
    let mut trials: Vec<Trial> = programs.clone().into_iter().map(program).collect();
    trials.extend([
        check("standard_library", &[], Box::new(move |it| standard_library(it, &programs))),
        check("mixed_link", &[], Box::new(mixed_link)),
        check("namesakes", &[], Box::new(namesakes)),
        check("plugin", &[], Box::new(plugin)),
        check("errors", &[], Box::new(errors)),
        check("poll_error", &[], Box::new(polling::attribute)),
        check("poll_places", &[], Box::new(polling::places)),
        check("largest_frame", &[], Box::new(frames::largest)),
        check("assembly", &[], Box::new(assembly)),
        check("inlined_frames", &["llvm-dwarfdump-19", "llvm-symbolizer-19"], Box::new(inlined_frames)),
    ]);
    trials
}

/// What `main` in the folder prints, with the usual minor heap and with a tiny one.
fn behaviour(bench: &Bench) -> Outcome<Vec<String>> {
    ["b=1", "b=1,s=256"]
        .iter()
        .map(|settings| {
            succeed(
                bench
                    .target
                    .launch(&bench.folder.join("main"))
                    .current_dir(bench.folder)
                    .env("OCAMLRUNPARAM", settings),
            )
        })
        .collect()
}

fn build_and_run(mut compiler: Command, bench: &Bench, name: &str, source: &str) -> Outcome<Vec<String>> {
    fs::write(bench.folder.join(format!("{name}.ml")), source)?;
    let stubs = support::root().join(format!("tests/ocaml/{name}.c"));
    if stubs.exists() {
        fs::copy(stubs, bench.folder.join("stubs.c"))?;
        compiler.args(["-ccopt", "-Wall -Wextra -Werror", "stubs.c"]);
    }
    succeed(compiler.args(["-g", &format!("{name}.ml"), "-o", "main"]))?;
    behaviour(bench)
}

fn agrees(bench: &Bench, name: &str, source: &str) -> Outcome {
    let expected = build_and_run(bench.oracle(), bench, name, source)?;
    for level in [None, Some("-O0")] {
        let mut compiler = bench.ours();
        compiler.args(level);
        same(&build_and_run(compiler, bench, name, source)?, &expected)?;
    }
    Ok(())
}

fn standard_library(bench: &Bench, programs: &[(String, String)]) -> Outcome {
    let library = bench.folder.join("library");
    let mut build = bench.command(support::root().join("scripts/build-ocaml-stdlib"));
    succeed(build.arg(&library).args([env!("CARGO_BIN_EXE_machlift"), "ocamlopt"]))?;
    for (name, source) in programs {
        let mut compiler = bench.ours();
        compiler.arg("-I").arg(&library).args(["-ccopt", "-Wl,-Map=main.map"]);
        let found = build_and_run(compiler, bench, name, source)?;
        ensure(fs::read_to_string(bench.folder.join("main.map"))?.contains("library/stdlib.a("), || {
            "the stock library was linked".into()
        })?;
        // The stock library was compiled from files of other names.
        let own_lines =
            |printed: Vec<String>| printed.concat().lines().filter(|line| !line.contains("Stdlib")).collect::<String>();
        same(own_lines(found), own_lines(build_and_run(bench.oracle(), bench, name, source)?))?;
    }
    Ok(())
}

fn numbered(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(" ")
}

fn many_roots() -> String {
    let (make, sum) = (
        numbered(1000, |i| format!("let r{i} = Sys.opaque_identity [n + {i}] in")),
        numbered(1000, |i| format!("let s = s * 3 + List.hd r{i} in")),
    );
    format!("let[@inline never] f n = {make} Gc.compact (); let s = 0 in {sum} s\nlet () = print_int (f 5)")
}

/// The most that a tail call can pass, and more.
fn many_arguments(target: &Target) -> String {
    let functions = [if target.name == support::ARM64.name { 79 } else { 73 }, 100].map(|count| {
        let (params, turned) = (numbered(count, |i| format!("a{i}")), numbered(count, |i| format!("a{}", (i + 1) % count)));
        let (first, rounds) = (numbered(count, |i| format!("(string_of_int {i})")), if count < 80 { 300_001 } else { 1001 });
        format!(
            "let rec own n {params} = if n = 0 then a0 ^ a50 else own (n - 1) {turned}
let rec ping n {params} = if n = 0 then a0 ^ a50 else pong (n - 1) {turned} and pong n {params} = ping n {params}
let () = Gc.set {{ (Gc.get ()) with stack_limit = 1_000_000 }}; print_endline (own 300_001 {first} ^ ping {rounds} {first})\n"
        )
    });
    functions.concat()
}

fn deep() -> String {
    format!(
        "let[@inline never] f x = {} 0\nlet () = print_int (f 1777)",
        numbered(2000, |i| format!("if x * x = {} then {i} else", i * i))
    )
}

fn write(bench: &Bench, sources: &[(&str, &str)]) -> Outcome {
    Ok(sources.iter().try_for_each(|(name, source)| fs::write(bench.folder.join(name), source))?)
}

/// Each compiler's units call, inline and raise through the other's.
fn mixed_link(bench: &Bench) -> Outcome {
    write(
        bench,
        &[
            (
                "a.mli",
                "exception E of string\nval ( +! ) : float -> float -> float\nval apply : (int -> 'a) -> 'a list",
            ),
            ("a.ml", "exception E of string\nlet ( +! ) a b = a +. b\nlet[@inline never] apply f = List.init 3 f"),
            ("b.ml", "let twice f = A.apply (fun i -> Gc.minor (); f (A.(float i +! 0.5)))"),
            (
                "c.txt",
                "let () = try ignore (B.twice (fun x -> if x > 2. then raise (A.E \"e\"); print_float x)) with A.E e -> print_string e",
            ),
            ("arguments", "-impl\nc.txt\n"),
        ],
    )?;
    succeed(bench.ours().args(["-c", "-function-sections", "a.mli", "a.ml"]))?;
    succeed(bench.stock().args(["-c", "b.ml"]))?;
    succeed(bench.ours().args(["-a", "-o", "both.cmxa", "a.cmx", "b.cmx"]))?;
    succeed(bench.ours().args(["-nodynlink", "both.cmxa", "-args", "arguments", "-o", "main"]))?;
    same(behaviour(bench)?, vec!["0.51.5e".into(); 2])
}

/// The first run builds a helper from OCaml's own modules, while the project has some of the same names.
fn namesakes(bench: &Bench) -> Outcome {
    write(bench, &[("config.ml", "let own = 7"), ("main.ml", "let () = print_int Config.own")])?;
    succeed(bench.stock().args(["-c", "config.ml"]))?;
    let empty_cache = bench.folder.join("cache");
    succeed(bench.ours().env("XDG_CACHE_HOME", empty_cache).args(["config.cmx", "main.ml", "-o", "main"]))?;
    same(behaviour(bench)?, vec!["7".into(); 2])
}

fn plugin(bench: &Bench) -> Outcome {
    write(
        bench,
        &[
            ("host.ml", "let hook = ref (fun (_ : int) -> \"\")"),
            ("main.ml", "let () = Dynlink.loadfile \"./plugin.cmxs\"; print_string (!Host.hook 3)"),
            (
                "plugin.ml",
                "let own = Sys.opaque_identity [ \"a\" ]\nlet () = Host.hook := fun n -> Gc.compact (); String.concat \"\" (List.init n string_of_int @ own)",
            ),
        ],
    )?;
    succeed(bench.ours().args(["-linkall", "-I", "+dynlink", "dynlink.cmxa", "host.ml", "main.ml", "-o", "main"]))?;
    succeed(bench.ours().args(["-shared", "plugin.ml", "-o", "plugin.cmxs"]))?;
    same(behaviour(bench)?, vec!["012a".into(); 2])
}

fn inlined_frames(bench: &Bench) -> Outcome {
    write(
        bench,
        &[("a.ml", "let[@inline] inner x = x * x\nlet[@inline] outer x =\n  inner x\nlet f x =\n\n  outer x")],
    )?;
    fs::copy(support::root().join("tests/ocaml/backtraces.ml"), bench.folder.join("b.ml"))?;
    succeed(bench.ours().args(["-g", "-c", "a.ml", "b.ml"]))?;
    succeed(Command::new("llvm-dwarfdump-19").current_dir(bench.folder).args(["--verify", "a.o", "b.o"]))?;
    let symbols = succeed(Command::new(bench.target.gnu("nm")).arg(bench.folder.join("a.o")))?;
    let address = &symbols.lines().find(|line| line.contains(" camlA.f_")).ok_or("no function")?[..16];
    // A prologue may come before the inlined code.
    let start = u64::from_str_radix(address, 16)?;
    let mut symbolizer = Command::new("llvm-symbolizer-19");
    symbolizer.current_dir(bench.folder).args(["--obj=a.o", "--functions=short", "--basenames"]);
    let places = succeed(symbolizer.args((start..start + 8).map(|address| format!("{address:#x}"))))?;
    let first_inlined = places.split("\n\n").find(|frames| !frames.starts_with("A.f\n"));
    same(first_inlined, Some("A.inner\na.ml:1:24\nA.outer\na.ml:3:3\nA.f\na.ml:6:3"))
}

/// `-S` leaves text beside each object, from which the same program can be assembled.
fn assembly(bench: &Bench) -> Outcome {
    let source = fs::read_to_string(support::root().join("tests/ocaml/backtraces.ml"))?;
    let expected = build_and_run(bench.oracle(), bench, "traces", &source)?;
    fs::create_dir(bench.folder.join("out"))?;
    let mut compile = bench.ours();
    compile.env("CONDA_OCAML_AS", "false").env("CONDA_OCAML_AARCH64_AS", "false");
    succeed(compile.args(["-g", "-S", "-c", "traces.ml", "-o", "out/traces.cmx"]))?;
    for is_assembled in [false, true] {
        if is_assembled {
            let mut assembler = Command::new(bench.target.gnu("as"));
            succeed(assembler.current_dir(bench.folder).args(["out/traces.s", "-o", "out/traces.o"]))?;
        }
        succeed(bench.stock().args(["-g", "out/traces.cmx", "-o", "main"]))?;
        same(&behaviour(bench)?, &expected)?;
    }
    Ok(())
}

/// The status, the message, and the files that are left.
fn refusal(compiler: &mut Command, bench: &Bench) -> Outcome<(Option<i32>, String, [bool; 5])> {
    let done = output(compiler)?;
    let left = ["good.o", "good.cmx", "bad.o", "bad.cmx", "later.cmi"]
        .map(|name| fs::remove_file(bench.folder.join(name)).is_ok());
    Ok((done.status.code(), text(&done.stderr), left))
}

fn refuses_as_stock(bench: &Bench, flags: &[&str], source: &str) -> Outcome {
    let refuse = |mut compiler: Command| {
        write(bench, &[("good.ml", "let x = 1"), ("bad.ml", source), ("bad.o", "stale"), ("later.ml", "")])?;
        refusal(compiler.args(flags).args(["-warn-error", "+a", "-c", "good.ml", "bad.ml", "later.ml"]), bench)
    };
    let expected = refuse(bench.stock())?;
    same(expected.0, Some(2))?;
    same(refuse(bench.ours())?, expected)
}

fn errors(bench: &Bench) -> Outcome {
    ["let x = 1 + \"a\"", "let f = function Some x -> x", "let"]
        .iter()
        .try_for_each(|source| refuses_as_stock(bench, &["-g"], source))?;
    let (status, message, _) = refusal(bench.ours().args(["-dsel", "-c", "good.ml"]), bench)?;
    same((status, message.as_str()), (Some(2), "machlift ocamlopt does not support -dsel\n"))
}

fn other_version(bench: &Bench) -> Outcome {
    write(bench, &[("ocamlopt", "#!/bin/sh\necho 'version: 5.2.1'\n"), ("good.ml", "")])?;
    fs::set_permissions(bench.folder.join("ocamlopt"), fs::Permissions::from_mode(0o755))?;
    let (status, message, left) =
        refusal(bench.ours().env("MACHLIFT_OCAMLOPT", "./ocamlopt").args(["-c", "good.ml"]), bench)?;
    same(
        (status, message.as_str(), left),
        (Some(1), "error: ./ocamlopt is OCaml 5.2.1, and machlift works with OCaml 5.3 only\n", [false; 5]),
    )
}
