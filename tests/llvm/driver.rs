//! `machlift cc` as build systems use it, and `.ll` files in the other commands.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;

use crate::support::{Outcome, TARGETS, Test, ensure, machlift, output, same, succeed, text, trial};
use crate::{CLANG, clang};

pub fn trials() -> Vec<Trial> {
    let tests: [(&str, &[&str], Test); _] = [
        ("make", &["make"], make),
        ("cmake", &["cmake", "make"], cmake),
        ("clang_keeps_its_jobs", &[], clang_keeps_its_jobs),
        ("refusals", &[], refusals),
        ("the_file_chooses_the_target", &["qemu-aarch64", "qemu-x86_64"], the_file_chooses_the_target),
        ("a_late_error_names_the_file_once", &[], a_late_error_names_the_file_once),
        ("lines", &["llvm-dwarfdump-19"], lines),
    ];
    let with_clang = |tools: &[&str]| tools.iter().chain(&[CLANG]).map(|it| it.to_string()).collect();
    tests.into_iter().map(|(name, tools, test)| trial(format!("cc::{name}"), with_clang(tools), test)).collect()
}

fn cc(folder: &Path) -> Command {
    let mut command = machlift();
    command.current_dir(folder).env("MACHLIFT_CLANG", CLANG).arg("cc");
    command
}

fn write_project(folder: &Path) -> Outcome {
    fs::write(folder.join("twice.h"), "int twice(int);\n")?;
    fs::write(folder.join("twice.c"), "#include \"twice.h\"\nint twice(int x) {\n    return FACTOR * x;\n}\n")?;
    let main = "#include <stdio.h>\n#include \"twice.h\"\nint main(void) { printf(\"%d\\n\", twice(21)); }\n";
    Ok(fs::write(folder.join("main.c"), main)?)
}

/// LLVM's back end names clang in each object.
fn is_ours(object: &Path) -> Outcome {
    ensure(!text(&fs::read(object)?).contains("clang version"), || format!("clang has compiled {}", object.display()))
}

fn compiler() -> String {
    format!("{} cc", env!("CARGO_BIN_EXE_machlift"))
}

fn make(folder: &Path) -> Outcome {
    write_project(folder)?;
    fs::write(folder.join("Makefile"), "CFLAGS = -O2 -g -MMD -DFACTOR=2 -fPIC\nmain: main.o twice.o\n")?;
    succeed(Command::new("make").current_dir(folder).env("MACHLIFT_CLANG", CLANG).arg(format!("CC={}", compiler())))?;
    is_ours(&folder.join("twice.o"))?;
    same(fs::read_to_string(folder.join("twice.d"))?.as_str(), "twice.o: twice.c twice.h\n")?;
    same(succeed(&mut Command::new(folder.join("main")))?.as_str(), "42\n")
}

fn cmake(folder: &Path) -> Outcome {
    write_project(folder)?;
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(twice C)\nadd_library(twice SHARED twice.c)
        add_compile_definitions(FACTOR=2)\nadd_executable(main main.c)\ntarget_link_libraries(main twice)\n";
    fs::write(folder.join("CMakeLists.txt"), lists)?;
    for args in [&["-B", "build"], &["--build", "build"]] {
        succeed(
            Command::new("cmake")
                .current_dir(folder)
                .envs([("CC", &*compiler()), ("MACHLIFT_CLANG", CLANG)])
                .args(args),
        )?;
    }
    is_ours(&folder.join("build/CMakeFiles/twice.dir/twice.c.o"))?;
    same(succeed(&mut Command::new(folder.join("build/main")))?.as_str(), "42\n")
}

fn clang_keeps_its_jobs(folder: &Path) -> Outcome {
    write_project(folder)?;
    // Quotes, a dollar and a space, which the driver's list of jobs escapes.
    let factor = "-DFACTOR=(int)(sizeof \"\\\"$ \" / 2)";
    for args in [&["-E", "twice.c", factor][..], &["--version"], &["-M", "twice.c"]] {
        same(succeed(cc(folder).args(args))?, succeed(Command::new(CLANG).current_dir(folder).args(args))?)?;
    }
    succeed(cc(folder).args(["-S", "twice.c", factor]))?;
    is_ours(&folder.join("twice.s"))?;
    succeed(cc(folder).args(["main.c", "twice.s", "-o", "the program"]))?;
    same(succeed(&mut Command::new(folder.join("the program")))?.as_str(), "42\n")
}

fn refusals(folder: &Path) -> Outcome {
    write_project(folder)?;
    fs::write(folder.join("nop.c"), "void f(void) { __asm__(\"nop\"); }\n")?;
    for (args, status, message) in [
        (&["twice.c"][..], 1, "undeclared identifier 'FACTOR'"),
        (&["main.c", "--no-such-option"], 1, "unknown argument"),
        (&["nop.c"], 1, "inline assembly"),
        (&["main.c", "-flto"], 2, "-flto"),
        (&["main.c", "-fstack-protector-all"], 2, "-stack-protector"),
        (&["main.c", "-fsanitize=address"], 2, "-fsanitize"),
    ] {
        let done = output(cc(folder).args(["-c", "-o", "out.o"]).args(args))?;
        ensure(text(&done.stderr).contains(message), || format!("{args:?}: {}", text(&done.stderr)))?;
        same((done.status.code(), folder.join("out.o").exists()), (Some(status), false))?;
    }
    succeed(Command::new(CLANG).current_dir(folder).args(["-c", "-emit-llvm", "main.c"]))?;
    let done = output(machlift().current_dir(folder).args(["compile", "main.bc"]))?;
    ensure(text(&done.stderr).contains("llvm-dis"), || text(&done.stderr))
}

/// The translation accepts this call, and the target refuses it.
fn a_late_error_names_the_file_once(folder: &Path) -> Outcome {
    let ir = "declare void @f(...)\ndefine void @g(<2 x i64> %v) {\n  call void (...) @f(<2 x i64> %v)\n  ret void\n}";
    fs::write(folder.join("late.ll"), ir)?;
    let done = output(machlift().current_dir(folder).args(["compile", "late.ll", "--target", "aarch64-apple-darwin"]))?;
    ensure(text(&done.stderr).starts_with("error: late.ll:3:3: in @g: "), || text(&done.stderr))
}

fn the_file_chooses_the_target(folder: &Path) -> Outcome {
    write_project(folder)?;
    fs::write(folder.join("twice.mach"), "export func @twice(%x: i32) -> i32 { %y = add %x, %x; return %y }")?;
    for (target, other) in TARGETS.iter().zip(TARGETS.iter().rev()) {
        succeed(clang(target.triple).current_dir(folder).args(["-S", "-emit-llvm", "main.c"]))?;
        same(succeed(machlift().current_dir(folder).args(["run", "twice.mach", "main.ll"]))?.as_str(), "42\n")?;
        let clash = output(machlift().current_dir(folder).args(["compile", "main.ll", "--target", other.triple]))?;
        let message = text(&clash.stderr);
        ensure(clash.status.code() == Some(1) && message.contains("cannot be compiled for"), || message)?;
    }
    Ok(())
}

fn lines(folder: &Path) -> Outcome {
    write_project(folder)?;
    succeed(cc(folder).args(["-c", "-g", "-DFACTOR=3", "twice.c"]))?;
    let table = succeed(Command::new("llvm-dwarfdump-19").current_dir(folder).args(["--debug-line", "twice.o"]))?;
    let rows = table.lines().filter(|row| row.starts_with("0x"));
    let places: Vec<Vec<&str>> = rows.map(|row| row.split_whitespace().skip(1).take(2).collect()).collect();
    ensure(table.contains("twice.c") && places.contains(&vec!["3", "19"]), || table.clone())
}
