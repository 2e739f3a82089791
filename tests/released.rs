//! What users may have stored or written against a release goes on working. See `released/README.md`.

#[path = "released/0.1/client.rs"]
#[rustfmt::skip]
mod client_0_1;
#[path = "released/0.2/client.rs"]
#[rustfmt::skip]
mod client_0_2;
#[path = "released/0.2/jit.rs"]
#[rustfmt::skip]
mod jit_0_2;
mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use support::{Outcome, TARGETS, Target, files, root, same, stem, succeed, trial};

/// What makes a program's object for a triple, and what that prints.
type Client = (fn(&str) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>>, &'static str);

fn main() {
    let mut trials = vec![
        trial("unedited", vec!["sha256sum".into()], |_| unedited()),
        trial("0.1::commands", vec![], |folder| commands("0.1/commands.sh", folder)),
        trial("0.2::jit", vec![], |_| same(jit_0_2::results()?.as_slice(), jit_0_2::RESULTS)),
        trial("0.2::commands", vec![], |folder| commands("0.2/commands.sh", folder)),
        trial("0.2::more_commands", vec!["clang-19".into()], |folder| commands("0.2/more-commands.sh", folder)),
    ];
    let clients: [(&str, Client); _] =
        [("0.1", (client_0_1::object, client_0_1::OUTPUT)), ("0.2", (client_0_2::object, client_0_2::OUTPUT))];
    for (target, (release, own)) in TARGETS.iter().flat_map(|target| clients.map(|it| (target, it))) {
        let name = |test: &str| format!("{release}::{}::{test}", target.name);
        trials.push(trial(name("client"), target.tools(), move |folder| client(own, target, folder)));
        for path in files(&format!("tests/released/{release}"), "mach") {
            trials.push(trial(name(&stem(&path)), target.tools(), move |_| program(target, &path)));
        }
    }
    support::run_all(trials)
}

fn unedited() -> Outcome {
    succeed(Command::new("sha256sum").current_dir(root().join("tests/released")).args(["--check", "SHA256SUMS"]))
        .map(drop)
}

fn program(target: &Target, path: &Path) -> Outcome {
    let text = fs::read_to_string(path)?;
    let expected: String =
        text.lines().filter_map(|it| it.strip_prefix("// output: ")).flat_map(|it| [it, "\n"]).collect();
    same(succeed(support::machlift().args(["run", "-g", "--target", target.triple]).arg(path))?, expected)
}

fn client((make, output): Client, target: &Target, folder: &Path) -> Outcome {
    let object = folder.join("client.o");
    fs::write(&object, make(target.triple)?)?;
    same(succeed(support::machlift().args(["run", "--target", target.triple]).arg(object))?.as_str(), output)
}

fn commands(path: &str, folder: &Path) -> Outcome {
    let mut script = Command::new("sh");
    script.current_dir(folder).arg("-eu").arg(root().join(format!("tests/released/{path}")));
    succeed(script.arg(env!("CARGO_BIN_EXE_machlift")).arg(root().join("tests/released/0.1/items.mach"))).map(drop)
}
