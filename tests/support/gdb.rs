//! Runs gdb on a program, which is under qemu if it is foreign.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use crate::support::{Outcome, Target, output, text};

/// Runs gdb's commands on a program that is held at its start, and returns what gdb printed.
pub fn run(folder: &Path, target: &Target, program: &str, script: &str) -> Outcome<String> {
    let start = if target.is_host() { "starti" } else { "target remote socket" };
    // The C library's own debug information, if that is installed, is not to be stepped into.
    fs::write(folder.join("script"), format!("set width 0\nset debug-file-directory\n{start}\n{script}\nkill\n"))?;
    let gdb = || {
        output(Command::new("gdb-multiarch").current_dir(folder).args(["-nx", "-batch", "-x", "script", program]))
            .map(|done| text(&done.stdout) + &text(&done.stderr))
    };
    if target.is_host() {
        return gdb();
    }
    _ = fs::remove_file(folder.join("socket"));
    // With no vector extensions, gdb has the float registers as they are, and unwinds them.
    let cpu = if target.architecture == "aarch64" { "cortex-a57" } else { "Nehalem" };
    let mut qemu = Command::new(target.qemu())
        .current_dir(folder)
        .args(["-cpu", cpu, "-g", "socket", program])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    while !folder.join("socket").exists() && qemu.try_wait()?.is_none() {
        thread::sleep(Duration::from_millis(20));
    }
    let printed = gdb();
    _ = (qemu.kill(), qemu.wait());
    printed
}
