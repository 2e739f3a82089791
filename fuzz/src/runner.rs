//! One process that runs image after image, under qemu if the target is foreign.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use tempfile::TempDir;

use super::link::{Image, link};
use super::target::{HEAP, Target};

const SOURCES: [(&str, &str); 3] = [
    ("main.c", include_str!("../runner/main.c")),
    ("runtime.c", include_str!("../runner/runtime.c")),
    ("runner.h", include_str!("../runner/runner.h")),
];

/// The symbols whose addresses a request ends with.
pub const ADDRESSES: [&str; 6] = ["run", "safepoints", "anchor", "memory", "enter", ".eh_frame"];

/// How `@run` is called.
#[derive(Clone, Copy, Debug)]
pub enum Mode {
    C,
    /// Every object moves at every safepoint.
    AlwaysCollecting,
    /// Most allocations and polls take their fast paths.
    SeldomCollecting,
}

/// What the runner must know of a program beside its object.
#[derive(Clone, Copy)]
pub struct Request {
    pub mode: Mode,
    /// How much of `@memory` to show.
    pub memory_bytes: usize,
}

pub struct Runner {
    pub target: &'static Target,
    /// A command that takes the runner as a shared library, and loads its programs with the JIT.
    pub jit_host: Option<fn() -> Command>,
    folder: TempDir,
    process: Option<Process>,
}

struct Process {
    child: Child,
    replies: BufReader<ChildStdout>,
    symbols: HashMap<String, i64>,
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Process {
    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.replies.read_line(&mut line)? {
            0 => Err(io::Error::other("the runner ended")),
            _ => Ok(line.trim_end().into()),
        }
    }
}

/// The C compiler for a target, and the emulator if it needs one.
pub fn tools(target: &Target) -> (String, Option<String>) {
    match target.architecture {
        own if own == std::env::consts::ARCH && cfg!(target_os = "linux") => ("cc".into(), None),
        other => (format!("{other}-linux-gnu-gcc"), Some(format!("qemu-{other}"))),
    }
}

impl Runner {
    pub fn build(target: &'static Target) -> io::Result<Self> {
        Self::build_for(target, None)
    }

    pub fn build_for(target: &'static Target, jit_host: Option<fn() -> Command>) -> io::Result<Self> {
        let kind: &[&str] = if jit_host.is_some() {
            &["-shared", "-fPIC", "-Wl,-Bsymbolic", "-fvisibility=hidden"]
        } else {
            &["-static"]
        };
        let folder = tempfile::tempdir()?;
        for (name, text) in SOURCES.into_iter().chain([("machine.h", target.header)]) {
            std::fs::write(folder.path().join(name), text)?;
        }
        let built = Command::new(tools(target).0)
            .current_dir(&folder)
            .args(["-O2", "-Wall", "-Wextra", "-Werror", "main.c", "runtime.c", "-lstdc++", "-lm", "-o", "runner"])
            .args(kind)
            .arg(format!("-DHEAP={HEAP}"))
            .arg(format!("-DPROTECTS_BRANCHES={}", u8::from(target.protects_branches)))
            .output()
            .map_err(|error| io::Error::other(format!("cannot run {}: {error}", tools(target).0)))?;
        if !built.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&built.stderr)));
        }
        Ok(Self { target, jit_host, folder, process: None })
    }

    fn start(&self) -> io::Result<Process> {
        let program = self.folder.path().join("runner");
        let host = self.jit_host.map(|host| host()).or(tools(self.target).1.map(Command::new));
        let argument = host.is_some().then_some(&program);
        let mut command = host.unwrap_or_else(|| Command::new(&program));
        command.args(argument);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let replies = BufReader::new(child.stdout.take().expect("it is piped"));
        let mut process = Process { child, replies, symbols: HashMap::new() };
        for entry in process.line()?.split(' ') {
            let parsed = entry.split_once('=').and_then(|(name, address)| Some((name.into(), address.parse().ok()?)));
            process.symbols.extend([parsed.ok_or_else(|| io::Error::other(format!("the runner said `{entry}`")))?]);
        }
        Ok(process)
    }

    /// Runs `@run` of an object. Gives what [`describe`] would of its result and of `@memory`, or else what went wrong.
    ///
    /// With a JIT, a line with the level and then the program's text take the place of the object.
    pub fn run(&mut self, object: &[u8], request: Request) -> Result<String, String> {
        let mut process = self
            .process
            .take()
            .unwrap_or_else(|| self.start().expect("the runner starts, under qemu if it is foreign"));
        let image = if self.jit_host.is_some() {
            let symbols = String::from_iter(process.symbols.iter().map(|(name, address)| format!("{name}={address} ")));
            Image { bytes: [symbols.as_bytes(), b"\n", object].concat(), symbols: HashMap::new() }
        } else {
            link(self.target, object, &process.symbols)?
        };
        let addresses = ADDRESSES.map(|name| image.symbols.get(name).map_or(0, |&it| it));
        let Request { mode, memory_bytes } = request;
        let words = [image.bytes.len() as i64, mode as i64, self.target.frame_pointers.into(), memory_bytes as i64];
        let request: Vec<u8> =
            words.into_iter().chain(addresses).flat_map(i64::to_le_bytes).chain(image.bytes).collect();
        let sent = process.child.stdin.as_mut().expect("it is piped").write_all(&request);
        let reply = sent.and_then(|()| process.line()).map_err(|error| error.to_string())?;
        if !reply.starts_with("result ") {
            return Err(reply);
        }
        self.process = Some(process);
        Ok(reply)
    }
}

/// The outcome of a run, in the runner's words. Without a result, it has trapped.
pub fn describe(result: Option<i64>, memory: &[u8]) -> String {
    let result = result.map_or("trap".into(), |result| result.to_string());
    let digits = memory.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    let memory: String = digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect();
    format!("result {result} memory {memory}").trim_end().into()
}
