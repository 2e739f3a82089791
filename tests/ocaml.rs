//! `machlift ocamlopt`, against the stock compiler that `MACHLIFT_OCAMLOPT` names.

mod support;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use support::{Outcome, TARGETS, Target, ensure, files, output, same, stem, succeed, text, trial};

const TARGET: &Target = &TARGETS[0];

fn stock_path() -> String {
    std::env::var("MACHLIFT_OCAMLOPT").unwrap_or("the OCaml of scripts/toolchain.sh".into())
}

fn stock(folder: &Path) -> Command {
    let mut command = Command::new(stock_path());
    command.current_dir(folder);
    command
}

fn ours(folder: &Path) -> Command {
    let mut command = support::machlift();
    command.current_dir(folder).arg("ocamlopt");
    command
}

fn main() {
    let tools = || [vec![stock_path()], TARGET.tools()].concat();
    let mut programs: Vec<(String, String)> =
        files("tests/ocaml", "ml").iter().map(|path| (stem(path), fs::read_to_string(path).unwrap())).collect();
    programs.extend(
        [("many_roots", many_roots()), ("many_arguments", many_arguments()), ("deep", deep())]
            .map(|(name, text)| (name.into(), text)),
    );
    let mut trials: Vec<_> = programs
        .clone()
        .into_iter()
        .map(|(name, source)| trial(name.clone(), tools(), move |folder| agrees(folder, &name, &source)))
        .collect();
    trials.push(trial("standard_library", tools(), move |folder| standard_library(folder, &programs)));
    let others: [(&str, support::Test); 4] =
        [("mixed_link", mixed_link), ("plugin", plugin), ("errors", errors), ("poll_error", poll_error)];
    trials.extend(others.map(|(name, test)| trial(name, tools(), test)));
    trials.push(trial(
        "inlined_frames",
        [tools(), vec!["llvm-dwarfdump-19".into(), "llvm-symbolizer-19".into()]].concat(),
        inlined_frames,
    ));
    trials.push(trial("other_version", vec![], other_version));
    support::run_all(trials)
}

/// What `main` in the folder prints, with the usual minor heap and with a tiny one.
fn behaviour(folder: &Path) -> Outcome<Vec<String>> {
    ["b=1", "b=1,s=256"]
        .iter()
        .map(|settings| succeed(TARGET.launch(&folder.join("main")).current_dir(folder).env("OCAMLRUNPARAM", settings)))
        .collect()
}

fn build_and_run(mut compiler: Command, folder: &Path, name: &str, source: &str) -> Outcome<Vec<String>> {
    fs::write(folder.join(format!("{name}.ml")), source)?;
    let stubs = support::root().join(format!("tests/ocaml/{name}.c"));
    if stubs.exists() {
        fs::copy(stubs, folder.join("stubs.c"))?;
        compiler.args(["-ccopt", "-Wall -Wextra -Werror", "stubs.c"]);
    }
    succeed(compiler.args(["-g", &format!("{name}.ml"), "-o", "main"]))?;
    behaviour(folder)
}

fn agrees(folder: &Path, name: &str, source: &str) -> Outcome {
    let expected = build_and_run(stock(folder), folder, name, source)?;
    for level in [None, Some("-O0")] {
        let mut compiler = ours(folder);
        compiler.args(level);
        same(&build_and_run(compiler, folder, name, source)?, &expected)?;
    }
    Ok(())
}

fn standard_library(folder: &Path, programs: &[(String, String)]) -> Outcome {
    let library = folder.join("library");
    let mut build = Command::new(support::root().join("scripts/build-ocaml-stdlib"));
    succeed(build.arg(&library).args([env!("CARGO_BIN_EXE_machlift"), "ocamlopt"]))?;
    for (name, source) in programs {
        let mut compiler = ours(folder);
        compiler.arg("-I").arg(&library).args(["-ccopt", "-Wl,-Map=main.map"]);
        let found = build_and_run(compiler, folder, name, source)?;
        ensure(fs::read_to_string(folder.join("main.map"))?.contains("library/stdlib.a("), || {
            "the stock library was linked".into()
        })?;
        // The stock library was compiled from files of other names.
        let own_lines =
            |printed: Vec<String>| printed.concat().lines().filter(|line| !line.contains("Stdlib")).collect::<String>();
        same(own_lines(found), own_lines(build_and_run(stock(folder), folder, name, source)?))?;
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
fn many_arguments() -> String {
    let functions = [79, 100].map(|count| {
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

fn write(folder: &Path, sources: &[(&str, &str)]) -> Outcome {
    Ok(sources.iter().try_for_each(|(name, source)| fs::write(folder.join(name), source))?)
}

/// Each compiler's units call, inline and raise through the other's.
fn mixed_link(folder: &Path) -> Outcome {
    write(
        folder,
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
    succeed(ours(folder).args(["-c", "-function-sections", "a.mli", "a.ml"]))?;
    succeed(stock(folder).args(["-c", "b.ml"]))?;
    succeed(ours(folder).args(["-a", "-o", "both.cmxa", "a.cmx", "b.cmx"]))?;
    succeed(ours(folder).args(["-nodynlink", "both.cmxa", "-args", "arguments", "-o", "main"]))?;
    same(behaviour(folder)?, vec!["0.51.5e".into(); 2])
}

fn plugin(folder: &Path) -> Outcome {
    write(
        folder,
        &[
            ("host.ml", "let hook = ref (fun (_ : int) -> \"\")"),
            ("main.ml", "let () = Dynlink.loadfile \"./plugin.cmxs\"; print_string (!Host.hook 3)"),
            (
                "plugin.ml",
                "let own = Sys.opaque_identity [ \"a\" ]\nlet () = Host.hook := fun n -> Gc.compact (); String.concat \"\" (List.init n string_of_int @ own)",
            ),
        ],
    )?;
    succeed(ours(folder).args(["-linkall", "-I", "+dynlink", "dynlink.cmxa", "host.ml", "main.ml", "-o", "main"]))?;
    succeed(ours(folder).args(["-shared", "plugin.ml", "-o", "plugin.cmxs"]))?;
    same(behaviour(folder)?, vec!["012a".into(); 2])
}

fn inlined_frames(folder: &Path) -> Outcome {
    write(
        folder,
        &[("a.ml", "let[@inline] inner x = x * x\nlet[@inline] outer x =\n  inner x\nlet f x =\n\n  outer x")],
    )?;
    fs::copy(support::root().join("tests/ocaml/backtraces.ml"), folder.join("b.ml"))?;
    succeed(ours(folder).args(["-g", "-c", "a.ml", "b.ml"]))?;
    succeed(Command::new("llvm-dwarfdump-19").current_dir(folder).args(["--verify", "a.o", "b.o"]))?;
    let symbols = succeed(Command::new(TARGET.gnu("nm")).arg(folder.join("a.o")))?;
    let address = &symbols.lines().find(|line| line.contains(" camlA.f_")).ok_or("no function")?[..16];
    let mut symbolizer = Command::new("llvm-symbolizer-19");
    let frames = succeed(symbolizer.current_dir(folder).args([
        "--obj=a.o",
        "--functions=short",
        "--basenames",
        &format!("0x{address}"),
    ]))?;
    same(frames.trim(), "A.inner\na.ml:1:24\nA.outer\na.ml:3:3\nA.f\na.ml:6:3")
}

/// The status, the message, and the files that are left.
fn refusal(compiler: &mut Command, folder: &Path) -> Outcome<(Option<i32>, String, [bool; 4])> {
    let done = output(compiler)?;
    let left = ["good.o", "good.cmx", "bad.o", "bad.cmx"].map(|name| fs::remove_file(folder.join(name)).is_ok());
    Ok((done.status.code(), text(&done.stderr), left))
}

fn refuses_as_stock(folder: &Path, source: &str) -> Outcome {
    write(folder, &[("good.ml", "let x = 1"), ("bad.ml", source)])?;
    let args = ["-g", "-warn-error", "+a", "-c", "good.ml", "bad.ml"];
    let expected = refusal(stock(folder).args(args), folder)?;
    same(expected.0, Some(2))?;
    same(refusal(ours(folder).args(args), folder)?, expected)
}

fn errors(folder: &Path) -> Outcome {
    ["let x = 1 + \"a\"", "let f = function Some x -> x", "let"]
        .iter()
        .try_for_each(|source| refuses_as_stock(folder, source))?;
    let (status, message, _) = refusal(ours(folder).args(["-dsel", "-c", "good.ml"]), folder)?;
    same((status, message.as_str()), (Some(2), "machlift ocamlopt does not support -dsel\n"))
}

fn poll_error(folder: &Path) -> Outcome {
    refuses_as_stock(folder, "let[@poll error] f g x = for _ = 0 to x do () done; (g x, x)")?;
    refuses_as_stock(folder, "let[@poll error] f x = for _ = 0 to x do () done")?;
    write(folder, &[("fine.ml", "let[@poll error] f a x = if x then raise Exit else a.(0) + 1")])?;
    succeed(ours(folder).args(["-c", "fine.ml"])).map(drop)
}

fn other_version(folder: &Path) -> Outcome {
    write(folder, &[("ocamlopt", "#!/bin/sh\necho 'version: 5.2.1'\n"), ("good.ml", "")])?;
    fs::set_permissions(folder.join("ocamlopt"), fs::Permissions::from_mode(0o755))?;
    let (status, message, left) =
        refusal(ours(folder).env("MACHLIFT_OCAMLOPT", "./ocamlopt").args(["-c", "good.ml"]), folder)?;
    same(
        (status, message.as_str(), left),
        (Some(1), "error: ./ocamlopt is OCaml 5.2.1, and machlift works with OCaml 5.3 only\n", [false; 4]),
    )
}
