//! Installs the libraries, and builds and runs programs in C and Python against them.

#[path = "../../tests/support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use support::{Outcome, Test, ensure, root, same, succeed, trial};

const STRICT: [&str; 5] = ["-std=gnu11", "-g", "-Wall", "-Wextra", "-Werror"];

fn main() {
    let tests: [(&str, &[&str], Test); _] = [
        ("header_matches_the_code", &["cc", "c++", "nm"], header_matches_the_code),
        ("examples", &["cc", "pkg-config", "python3", "valgrind"], examples),
        ("static_library", &["cc", "pkg-config"], static_library),
        ("misuse", &["cc", "valgrind"], |folder| run_checked(folder, "tests/misuse.c", "definite,indirect")),
        ("released::0.2", &["cc", "valgrind"], |it| {
            run_checked(it, "../tests/released/0.2/client.c", "definite,indirect")
        }),
        ("released::0.2::landing", &["cc", "valgrind"], |it| {
            run_checked(it, "../tests/released/0.2/landing.c", "definite,indirect")
        }),
    ];
    support::run_all(
        tests.map(|(name, tools, test)| trial(name, tools.iter().map(|it| it.to_string()).collect(), test)).into(),
    )
}

/// Cargo has built the libraries beside this program.
fn install(prefix: &Path) -> Outcome {
    succeed(Command::new(root().join("install")).arg(prefix).arg(env::current_exe()?.with_file_name(""))).map(drop)
}

fn tool(name: &str, folder: &Path) -> Command {
    let mut command = Command::new(name);
    command.current_dir(folder).env("LD_LIBRARY_PATH", "lib").env("PKG_CONFIG_PATH", "lib/pkgconfig");
    command
}

fn valgrind(folder: &Path, leaks: &str) -> Command {
    let mut command = tool("valgrind", folder);
    command.args(["-q", "--error-exitcode=9", "--leak-check=full"]);
    command.arg(format!("--suppressions={}", root().join("tests/valgrind.supp").display()));
    command.args([format!("--show-leak-kinds={leaks}"), format!("--errors-for-leak-kinds={leaks}")]);
    command
}

fn run_checked(folder: &Path, source: &str, leaks: &str) -> Outcome {
    install(folder)?;
    succeed(tool("cc", folder).args(STRICT).arg(root().join(source)).args([
        "-Iinclude",
        "-Llib",
        "-lmachlift",
        "-pthread",
    ]))?;
    succeed(valgrind(folder, leaks).arg("./a.out")).map(drop)
}

fn functions_in(text: &str) -> BTreeSet<&str> {
    let starts = text.match_indices("machlift_").map(|(at, _)| &text[at..]);
    let calls = starts.filter_map(|rest| rest.split_once('(')).map(|(name, _)| name);
    calls.filter(|name| name.chars().all(|it| it.is_alphanumeric() || it == '_')).collect()
}

/// C refuses a second declaration with other types.
fn header_matches_the_code(folder: &Path) -> Outcome {
    install(folder)?;
    let (header, from_code) =
        (fs::read_to_string(folder.join("include/machlift.h"))?, machlift_c::declarations().join("\n"));
    fs::write(folder.join("both.c"), format!("{header}\n{from_code}\n"))?;
    succeed(tool("cc", folder).args(STRICT).args(["-pedantic", "-fsyntax-only", "both.c"]))?;
    succeed(tool("c++", folder).args([
        "-Wall",
        "-Werror",
        "-pedantic",
        "-fsyntax-only",
        "-xc++",
        "include/machlift.h",
    ]))?;
    let exported = succeed(tool("nm", folder).args(["-D", "--defined-only", "-j", "lib/libmachlift.so"]))?;
    same(functions_in(&header), functions_in(&from_code))?;
    same(functions_in(&header), exported.lines().collect())?;
    // Each is frozen by a client.
    let releases = fs::read_dir(root().join("../tests/released"))?.flatten();
    let paths = releases.flat_map(|it| fs::read_dir(it.path())).flatten().flatten().map(|it| it.path());
    let clients =
        String::from_iter(paths.filter(|it| it.extension() == Some("c".as_ref())).flat_map(fs::read_to_string));
    same(functions_in(&header), functions_in(&clients))
}

fn examples(folder: &Path) -> Outcome {
    install(folder)?;
    std::os::unix::fs::symlink(root().join("../examples"), folder.join("examples"))?;
    let printed = succeed(tool("sh", folder).env("prefix", folder).arg(root().join("tests/examples.sh")))?;
    same(printed, "triangle(100) = 5050\n".repeat(2))?;
    // Not even a block that can still be reached is left.
    succeed(valgrind(folder, "all").args(["./triangle", "again.o"]))?;
    fs::write(folder.join("main.c"), "long triangle(long); int main(void) { return triangle(1000) != 500500; }")?;
    ["from_c.o", "from_python.o"].into_iter().try_for_each(|object| {
        succeed(tool("cc", folder).args(["main.c", object]))?;
        succeed(&mut Command::new(folder.join("a.out"))).map(drop)
    })
}

fn static_library(folder: &Path) -> Outcome {
    install(folder)?;
    fs::remove_file(folder.join("lib/libmachlift.so"))?;
    let flags = succeed(tool("pkg-config", folder).args(["--static", "--cflags", "--libs", "machlift"]))?;
    let source = root().join("../examples/capi/triangle.c");
    succeed(tool("cc", folder).args(STRICT).args(["-pedantic", "-s"]).arg(source).args(flags.split_whitespace()))?;
    let printed = succeed(Command::new(folder.join("a.out")).arg(folder.join("out.o")))?;
    ensure(printed == "triangle(100) = 5050\n", || printed)
}
