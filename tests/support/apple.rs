//! Links and runs code for Apple's targets on Linux.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Outcome, Target, root, succeed};

pub fn tools(target: &Target) -> Vec<String> {
    [target.tools(), vec!["clang-19".into(), "ld64.lld-19".into()]].concat()
}

pub fn clang(target: &Target) -> Command {
    let mut command = Command::new("clang-19");
    command.args(["-target", &format!("{}-apple-macos11", target.apple), "-c"]);
    command
}

pub fn linker(target: &Target) -> Command {
    let mut command = Command::new("ld64.lld-19");
    command.args([
        "-arch",
        target.apple,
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
pub fn run(target: &Target, folder: &Path, objects: &[PathBuf], sources: &[PathBuf]) -> Outcome<String> {
    let (program, loader, mut linker) = (folder.join("program"), folder.join("loader"), linker(target));
    for (index, source) in sources.iter().chain([&root().join("tests/support/mach_o_library.c")]).enumerate() {
        let object = folder.join(format!("clang{index}.o"));
        succeed(
            clang(target)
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
    succeed(target.cc().arg(root().join("tests/support/mach_o_loader.c")).arg("-o").arg(&loader))?;
    succeed(target.launch(&loader).arg(program))
}
