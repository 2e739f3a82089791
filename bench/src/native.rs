//! Links objects with the stub, and runs the programs: timed on this machine, or counted under qemu.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

pub struct Workshop {
    folder: PathBuf,
    compiler: String,
    /// For a foreign target.
    emulator: Option<String>,
}

pub struct Run {
    pub output: Output,
    /// Seconds of processor time, or instructions if the target is foreign.
    pub cost: f64,
}

fn succeed(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn seconds_of_children() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

impl Workshop {
    pub fn new(folder: &Path, architecture: &str) -> Result<Self> {
        let emulator = (architecture != std::env::consts::ARCH).then(|| format!("qemu-{architecture}"));
        let compiler = if emulator.is_some() { format!("{architecture}-linux-gnu-gcc") } else { "cc".into() };
        let workshop = Self { folder: std::path::absolute(folder)?, compiler, emulator };
        workshop.build(&workshop.compiler, include_str!("stub.c"), "stub.o", &["-c"])?;
        if workshop.is_foreign() {
            workshop.build("cc", include_str!("count_instructions.c"), "count.so", &["-shared", "-fPIC"])?;
        }
        Ok(workshop)
    }

    fn build(&self, compiler: &str, text: &str, product: &str, flags: &[&str]) -> Result<()> {
        let source = self.folder.join(product).with_extension("c");
        fs::write(&source, text)?;
        let mut command = Command::new(compiler);
        command.args(["-O2", "-Wall", "-Wextra", "-Werror"]).args(flags);
        succeed(command.arg(source).arg("-o").arg(self.folder.join(product)))
    }

    pub fn is_foreign(&self) -> bool {
        self.emulator.is_some()
    }

    pub fn link(&self, name: &str, object: &[u8]) -> Result<PathBuf> {
        let (program, path) = (self.folder.join(name), self.folder.join(format!("{name}.o")));
        fs::write(&path, object)?;
        let mut command = Command::new(&self.compiler);
        succeed(command.args([&path, &self.folder.join("stub.o")]).args(["-static", "-lm", "-o"]).arg(&program))?;
        Ok(program)
    }

    pub fn run(&self, program: &Path) -> Result<Run> {
        let mut command = Command::new(self.emulator.as_ref().map_or(program, |emulator| emulator.as_ref()));
        if self.is_foreign() {
            command.arg("-plugin").arg(self.folder.join("count.so")).arg(program);
        }
        let before = seconds_of_children()?;
        let output = command.stdin(Stdio::null()).output();
        let output = output.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let counted = || String::from_utf8_lossy(&output.stderr).rsplit_once("instructions: ")?.1.trim().parse().ok();
        let cost = match self.is_foreign() {
            true => counted().with_context(|| format!("{} ended with {}", program.display(), output.status))?,
            false => seconds_of_children()? - before,
        };
        Ok(Run { output, cost })
    }
}
