//! machlift beside Cranelift. The contenders take turns, and each keeps its least time.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use machlift::Module;
use machlift_bench::contender::{Contender, Settings};
use machlift_bench::native::Workshop;
use object::{Object, ObjectSymbol, SymbolKind};

use crate::memory;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "FILE.wasm", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    /// How often each thing is timed
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    turns: u32,
    /// Leaves the objects and the programs in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

/// A measure of one program: ours, and what it is compared with.
struct Row {
    measure: &'static str,
    pair: [f64; 2],
    /// What to divide by for the unit, and its name.
    unit: (f64, &'static str),
}

const MILLISECONDS: (f64, &str) = (1e-3, "ms");
const KILOBYTES: (f64, &str) = (1e3, "kB");

pub fn run(arguments: &Arguments) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = arguments.keep.as_deref().unwrap_or(scratch.path());
    fs::create_dir_all(folder)?;
    arguments.settings.options()?;
    let (workshop, mut all) = (Workshop::new(folder, arguments.settings.architecture())?, Vec::new());
    for file in &arguments.files {
        let (module, name) = (crate::read(file)?, file.file_stem().unwrap_or_default().display().to_string());
        let rows = measure(arguments, &workshop, file, &name, &module).with_context(|| file.display().to_string())?;
        for Row { measure, pair: [ours, theirs], unit: (scale, unit) } in &rows {
            let (ratio, ours, theirs) = (ours / theirs, ours / scale, theirs / scale);
            println!("{name:12} {measure:8} {ratio:6.3} {ours:10.1} / {theirs:10.1} {unit}");
        }
        all.extend(rows);
    }
    let means = |measures: [&str; 3]| {
        let mean = |measure: &str| {
            let logs: Vec<f64> =
                all.iter().filter(|row| row.measure == measure).map(|row| (row.pair[0] / row.pair[1]).ln()).collect();
            (!logs.is_empty()).then(|| format!("{measure} {:.2}", (logs.iter().sum::<f64>() / logs.len() as f64).exp()))
        };
        measures.into_iter().filter_map(mean).collect::<Vec<_>>().join(" ")
    };
    println!("{}\n{}", means(["memory", "threads", "clang"]), means(["compile", "run", "bytes"]));
    Ok(())
}

/// The least of what `measure` gives for each of `count` contenders, which take turns.
fn least(turns: u32, count: usize, mut measure: impl FnMut(usize) -> Result<f64>) -> Result<Vec<f64>> {
    let mut least = vec![f64::INFINITY; count];
    for index in (0..turns).flat_map(|_| 0..count) {
        least[index] = least[index].min(measure(index)?);
    }
    Ok(least)
}

fn measure(arguments: &Arguments, workshop: &Workshop, file: &Path, name: &str, module: &Module) -> Result<Vec<Row>> {
    let (settings, turns, mut objects) = (&arguments.settings, arguments.turns, [Vec::new(), Vec::new()]);
    let expected = file.with_extension("expected");
    let expected = fs::read(&expected).with_context(|| expected.display().to_string())?;
    let compile = least(turns, 2, |index| {
        let time;
        (objects[index], time) = Contender::BOTH[index].compile(module, settings)?;
        Ok(time.as_secs_f64())
    })?;
    let threads = least(turns, 2, |index| {
        let (options, start) = (settings.options()?.threads([2, 1][index]), Instant::now());
        let (object, time) = (machlift::compile(module, &options)?, start.elapsed());
        ensure!(object == objects[0], "the object depends on the number of threads");
        Ok(time.as_secs_f64())
    })?;
    let memory = least(1, 2, |index| Ok(memory::measure(Contender::BOTH[index], file, settings)?.bytes))?;
    let bytes = least(1, 2, |index| code_bytes(&objects[index]))?;

    let link =
        |(contender, object): (Contender, &Vec<u8>)| workshop.link(&format!("{name}.{}", contender.name()), object);
    let mut programs = Contender::BOTH.into_iter().zip(&objects).map(link).collect::<Result<Vec<_>>>()?;
    let clang = std::path::absolute(file.with_extension("native"))?;
    programs.extend((!workshop.is_foreign() && clang.exists()).then_some(clang));
    let run = least(if workshop.is_foreign() { 1 } else { turns }, programs.len(), |index| {
        let (run, program) = (workshop.run(&programs[index])?, programs[index].display());
        let (status, errors) = (run.output.status, String::from_utf8_lossy(&run.output.stderr));
        ensure!(status.success(), "{program} ended with {status}: {}", errors.lines().next().unwrap_or_default());
        ensure!(run.output.stdout == expected, "the output of {program} is not the expected one");
        Ok(run.cost)
    })?;

    let row = |measure, pair: &[f64], unit| Row { measure, pair: [pair[0], pair[1]], unit };
    let mut rows = vec![
        row("compile", &compile, MILLISECONDS),
        row("run", &run, if workshop.is_foreign() { (1e6, "million instructions") } else { MILLISECONDS }),
        row("bytes", &bytes, KILOBYTES),
        row("memory", &memory, KILOBYTES),
        row("threads", &threads, MILLISECONDS),
    ];
    rows.extend(run.get(2).map(|&clang| row("clang", &[run[0], clang], MILLISECONDS)));
    Ok(rows)
}

/// The functions with their jump tables and constants, without the padding between them.
fn code_bytes(object: &[u8]) -> Result<f64> {
    let file = object::File::parse(object)?;
    Ok(file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text).map(|symbol| symbol.size() as f64).sum())
}
