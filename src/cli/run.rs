//! `machlift run`: compiles, links with the C compiler, and runs the program.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use target_lexicon::Triple;

use crate::arguments::{Target, Tuning};
use crate::failure::{Failure, pass_on};
use crate::files;
use crate::job::Job;

const FOR_THE_C_COMPILER: &[&str] = &["c", "o", "a", "so", "s", "S"];

pub fn run(inputs: &[PathBuf], target: &Target, tuning: &Tuning, args: &[OsString]) -> Result<ExitCode, Failure> {
    let folder = tempfile::tempdir().map_err(Failure::cannot("make a temporary folder"))?;
    let (mut linked, mut needs_runtime) = (Vec::new(), false);
    for (index, input) in inputs.iter().enumerate() {
        if input.extension().is_some_and(|extension| FOR_THE_C_COMPILER.iter().any(|it| *it == extension)) {
            // With a folder in front, no name reads as an option.
            linked.push(Path::new(".").join(input));
        } else {
            let object = linked.push_mut(folder.path().join(format!("{index}.o")));
            let compiled = Job::new(tuning).compile_file(input, target)?;
            files::write_whole(object, &compiled.bytes)?;
            needs_runtime |= compiled.needs_runtime;
        }
    }
    let triple = target.options()?.triple;
    if triple.binary_format != Triple::host().binary_format {
        return Err(Failure::Usage(format!("programs for {triple} cannot run on this system")));
    }
    let (tools, program) = (Tools::for_target(&triple), folder.path().join("program"));
    let compiler = tools.compiler.display();
    let mut link = Command::new(&tools.compiler);
    if needs_runtime {
        // The program's own C files find the runtime's headers there too.
        link.arg(files::write_runtime(folder.path())?).args(["-O2", "-pthread", "-I"]).arg(folder.path());
    }
    let status = link.args(linked).arg("-o").arg(&program).arg("-lm").status();
    if !status.map_err(Failure::cannot(format!("run {compiler} (MACHLIFT_CC can name the C compiler)")))?.success() {
        return Err(Failure::Plain(format!("{compiler} could not link the program")));
    }
    let mut command = tools.launcher(&program);
    let status =
        command.args(args).status().map_err(Failure::cannot(format!("run {}", command.get_program().display())))?;
    Ok(pass_on(status))
}

/// The programs that link and run code for a target, by the names that Debian gives them.
struct Tools {
    compiler: OsString,
    /// For a foreign target: its architecture.
    emulated: Option<String>,
}

impl Tools {
    fn for_target(triple: &Triple) -> Tools {
        let emulated = (triple.architecture != Triple::host().architecture).then(|| triple.architecture.to_string());
        let usual = emulated.as_ref().map_or("cc".into(), |architecture| format!("{architecture}-linux-gnu-gcc"));
        Tools { compiler: env::var_os("MACHLIFT_CC").unwrap_or(usual.into()), emulated }
    }

    fn launcher(&self, program: &Path) -> Command {
        let Some(architecture) = &self.emulated else { return Command::new(program) };
        let mut command = Command::new(format!("qemu-{architecture}"));
        if env::var_os("QEMU_LD_PREFIX").is_none() {
            command.arg("-L").arg(format!("/usr/{architecture}-linux-gnu"));
        }
        command.arg(program);
        command
    }
}
