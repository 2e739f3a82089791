//! `machlift ocaml-exec` with each build tool, and each flag of `ocamlopt`, against the stock compiler of this host.

mod support;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use support::{Outcome, ensure, output, root, same, succeed, text, trial};

const UNITS: [&str; 5] = ["shapes", "hooks", "stamp", "plugin", "app"];

/// What a flag that takes a value is tried with. Any other such flag gets `1`.
const VALUES: &[(&str, &str)] = &[
    ("-", "other.ml"),
    ("-H", "."),
    ("-I", "."),
    ("-alert", "+all"),
    ("-args", "empty"),
    ("-args0", "empty"),
    ("-cc", "cc"),
    ("-cclib", "-lm"),
    ("-ccopt", "-O2"),
    ("-color", "always"),
    ("-config-var", "version"),
    ("-dump-dir", "."),
    ("-error-style", "short"),
    ("-for-pack", "Pack"),
    ("-impl", "other.ml"),
    ("-intf", "other.mli"),
    ("-intf-suffix", ".mli"),
    ("-keywords", "5.2"),
    ("-o", "named"),
    ("-open", "List"),
    ("-pp", "cat"),
    ("-ppx", "cp"),
    ("-runtime-variant", "d"),
    ("-save-ir-after", "scheduling"),
    ("-stop-after", "typing"),
    ("-w", "+a"),
    ("-warn-error", "+a"),
];

/// Flags whose help does not show that they take a value.
const ALSO_WITH_VALUE: [&str; 3] = ["-afl-inst-ratio", "-config-var", "-dump-pass"];

/// Flags that print times, temporary names, commands, or what depends on linking in a process of its own.
const NEVER_THE_SAME: &[&str] =
    &["-dtimings", "-dprofile", "-dcmm", "-dump-dir", "-verbose", "-without-runtime", "-nocwd", "-help", "--help"];

fn main() {
    let builds: [(&str, &[&str], &str); 3] = [
        ("dune", &["dune", "build", "-j4", "--cache=disabled"], "_build/default"),
        ("make", &["make", "-j4"], "."),
        ("ocamlfind", &["make", "-j4", "OCAMLOPT=ocamlfind ocamlopt -package unix"], "."),
    ];
    let needs =
        |tools: &[&str]| [&[support::host_ocamlopt()][..], &Vec::from_iter(tools.iter().map(|&it| it.into()))].concat();
    let project = |(name, command, results): (&str, &'static [&str], &'static str)| {
        trial(name, needs(&[name, command[0]]), move |folder| project(folder, command, results))
    };
    let mut trials = Vec::from(builds.map(project));
    trials.extend((0..4).map(|part| trial(format!("flags::{part}"), needs(&[]), move |folder| flags(folder, part))));
    support::run_all(trials)
}

/// Builds the project in parallel from a cold cache, and then again with the stock compiler.
fn project(folder: &Path, command: &[&str], results: &str) -> Outcome {
    let library = succeed(Command::new("ocamlopt").arg("-where"))?;
    let library = library.trim();
    fs::write(folder.join("findlib.conf"), format!("path=\"{library}\"\nstdlib=\"{library}\"\nldconf=\"ignore\"\n"))?;
    for (name, prefix) in [("ours", &[env!("CARGO_BIN_EXE_machlift"), "ocaml-exec"][..]), ("stock", &[])] {
        let (copy, command) = (folder.join(name), [prefix, command].concat());
        succeed(Command::new("cp").arg("-r").arg(root().join("tests/ocaml/project")).arg(&copy))?;
        let mut build = Command::new(command[0]);
        build.env("XDG_CACHE_HOME", folder.join("a cache's folder")).env("OCAMLFIND_CONF", folder.join("findlib.conf"));
        succeed(build.current_dir(&copy).args(&command[1..]))?;

        let results = copy.join(results);
        let printed = succeed(Command::new(results.join("app/app.exe")).arg(results.join("plugin/plugin.cmxs")))?;
        same(printed.as_str(), "area: 9\narea: 29\n")?;
        // Our objects name their producer.
        let marked = output(Command::new("grep").args(["-rlaP", "--include=*.o", r"machlift\x00"]).arg(&results))?;
        let marked = text(&marked.stdout).to_lowercase();
        same(UNITS.map(|unit| marked.contains(&format!("{unit}.o\n"))), [name == "ours"; 5])?;
    }
    Ok(())
}

/// The status, what is printed, the files that are written, and what the program prints.
fn effects(
    folder: &Path,
    compiler: &mut Command,
    flag: &[&str],
) -> Outcome<(Option<i32>, String, Vec<String>, String)> {
    let folder = &folder.join("work");
    _ = fs::remove_dir_all(folder);
    fs::create_dir(folder)?;
    let main = "let () = let unused = 1 in assert (Sys.opaque_identity true); print_int [| 4; 5 |].(1)";
    for (name, source) in [("main.ml", main), ("other.ml", "let () = print_int 7"), ("other.mli", ""), ("empty", "")] {
        fs::write(folder.join(name), source)?;
    }
    if flag != ["-intf", "other.mli"] {
        fs::remove_file(folder.join("other.mli"))?;
    }
    let done = output(compiler.current_dir(folder).args(flag).arg("main.ml"))?;
    let files: BTreeSet<String> =
        fs::read_dir(folder)?.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    let program = ["a.out", "named"].into_iter().find(|&name| files.contains(name));
    let printed = program.map(|name| succeed(&mut Command::new(folder.join(name)))).transpose()?;
    // Where the stock compiler names itself, it does so by its path.
    let message = text(&[done.stdout, done.stderr].concat()).replace(&support::host_ocamlopt(), "ocamlopt");
    Ok((done.status.code(), message, files.into_iter().collect(), printed.unwrap_or_default()))
}

/// Each flag in the stock compiler's help does what it does there, or is refused by its name.
fn flags(folder: &Path, part: usize) -> Outcome {
    let help = succeed(Command::new("ocamlopt").arg("-help"))?;
    let refused = fs::read_to_string(root().join("docs/ocaml.md"))?;
    let refused = refused.split("\n## ").find(|it| it.starts_with("What is refused")).ok_or("no such section")?;
    let lines: Vec<Vec<&str>> =
        help.lines().filter(|line| line.starts_with("  -")).map(|line| line.split_whitespace().collect()).collect();
    ensure(lines.len() > 100, || format!("too few flags in:\n{help}"))?;
    let mut faults = String::new();
    for words in lines.iter().skip(part).step_by(4) {
        let (name, takes_value) = (words[0], words[1].starts_with(['<', '{']) || ALSO_WITH_VALUE.contains(&words[0]));
        let value = VALUES.iter().find(|it| it.0 == name).map_or("1", |it| it.1);
        let flag = &[name, value][..1 + usize::from(takes_value)];
        let mut ours = effects(folder, support::machlift().arg("ocamlopt").env_remove("MACHLIFT_OCAMLOPT"), flag)?;
        if ours.1.ends_with(&format!("machlift ocamlopt does not support {name}\n")) {
            ensure(ours.0 == Some(2) && refused.contains(&format!("`{name}")), || format!("{name} is not listed"))?;
            continue;
        }
        let stock = effects(folder, &mut Command::new("ocamlopt"), flag)?;
        if NEVER_THE_SAME.contains(&name) && !ours.1.is_empty() {
            (ours.1, ours.2) = (stock.1.clone(), stock.2.clone());
        }
        if ours != stock {
            faults += &format!("{flag:?}\n  found    {ours:?}\n  expected {stock:?}\n");
        }
    }
    ensure(faults.is_empty(), || faults)
}
