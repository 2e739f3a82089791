//! Links and runs code for Apple's arm64 on Linux.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Outcome, TARGETS, root, succeed};

pub const TRIPLE: &str = "aarch64-apple-darwin";

pub fn tools() -> Vec<String> {
    [TARGETS[0].tools(), vec!["clang-19".into(), "ld64.lld-19".into()]].concat()
}

pub fn clang() -> Command {
    let mut command = Command::new("clang-19");
    command.args(["-target", "arm64-apple-macos11", "-c"]);
    command
}

pub fn linker() -> Command {
    let mut command = Command::new("ld64.lld-19");
    command.args([
        "-arch",
        "arm64",
        "-platform_version",
        "macos",
        "11.0",
        "11.0",
        "-no_fixup_chains",
        "-fatal_warnings",
    ]);
    command
}

/// Links objects with C files that clang compiles, drops all that is dead, and returns what the program prints.
pub fn run(folder: &Path, objects: &[PathBuf], sources: &[PathBuf]) -> Outcome<String> {
    let (program, loader, mut linker) = (folder.join("program"), folder.join("loader"), linker());
    for (index, source) in sources.iter().chain([&root().join("tests/support/mach_o_library.c")]).enumerate() {
        let object = folder.join(format!("clang{index}.o"));
        succeed(
            clang()
                .args([
                    "-O1",
                    "-Wall",
                    "-Wextra",
                    "-Werror",
                    "-ffreestanding",
                    "-fno-strict-aliasing",
                    "-fno-stack-protector",
                ])
                .arg(source)
                .arg("-o")
                .arg(&object),
        )?;
        linker.arg(object);
    }
    succeed(linker.args(objects).args(["-dead_strip", "-o"]).arg(&program))?;
    succeed(TARGETS[0].cc().arg(root().join("tests/support/mach_o_loader.c")).arg("-o").arg(&loader))?;
    succeed(TARGETS[0].launch(&loader).arg(program))
}
