//! The benchmark's command line. `docs/figures.md` describes the method.

mod memory;
mod peers;
mod scaling;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use machlift::Module;
use machlift_bench::contender::{Contender, Settings};

#[derive(Parser)]
#[command(about = "Measures machlift beside Cranelift")]
enum Command {
    /// Compiles with both back ends, runs, and compares the output with FILE.expected
    Peers(peers::Arguments),
    /// Writes the Mach that both are given
    Import {
        #[arg(value_name = "FILE.wasm")]
        file: PathBuf,
        #[arg(short, value_name = "FILE.mach")]
        output: PathBuf,
    },
    /// Measures how time and memory grow with ten times the input
    Scaling(scaling::Arguments),
    /// Compiles a .wasm or .mach file once, for a profiler, and prints the seconds and the bytes of memory
    Compile {
        contender: Contender,
        file: PathBuf,
        #[command(flatten)]
        settings: Settings,
    },
}

fn read(file: &Path) -> Result<Module> {
    let read = || -> Result<Module> {
        let bytes = std::fs::read(file)?;
        match file.extension().is_some_and(|extension| extension == "mach") {
            true => Ok(machlift::parse(str::from_utf8(&bytes)?)?),
            false => machlift_bench::wasm::import(&bytes),
        }
    };
    read().with_context(|| file.display().to_string())
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Peers(arguments) => peers::run(&arguments),
        Command::Import { file, output } => read(&file).and_then(|module| {
            std::fs::write(&output, module.to_string()).with_context(|| output.display().to_string())
        }),
        Command::Scaling(arguments) => scaling::run(&arguments),
        Command::Compile { contender, file, settings } => {
            read(&file).and_then(|module| memory::compile_and_report(contender, &module, &settings))
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
