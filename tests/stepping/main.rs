//! Debugs C programs as clang compiles them without optimisation, and as we do from the same IR, and compares.

#[path = "../support/gdb.rs"]
mod gdb;
#[path = "../support/mod.rs"]
mod support;

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use support::{Outcome, TARGETS, Target, ensure, files, output, root, stem, succeed, text, trial};

/// How a program's IR is made.
const PLAIN: &[&str] = &["-O0"];
const WITH_INTRINSICS: &[&str] = &["-O0", "-mllvm", "--write-experimental-debuginfo=false"];
/// Each variable gets a value where it is declared, so that there is a right one to show.
const UNTOUCHED: &[&str] = &["-O2", "-Xclang", "-disable-llvm-passes", "-ftrivial-auto-var-init=zero"];
const OPTIMISED: &[&str] = &["-O2", "-fno-vectorize", "-fno-slp-vectorize", "-ftrivial-auto-var-init=zero"];

fn main() {
    let mut trials = Vec::new();
    for target in TARGETS {
        let tools = || [target.tools(), vec!["clang-19".into(), "gdb-multiarch".into()]].concat();
        let mut add = |name: String, more: &[&str], test: Box<dyn FnOnce(&Path) -> Outcome + Send>| {
            let tools = tools().into_iter().chain(more.iter().map(|&it| it.into())).collect();
            trials.push(trial(format!("{}::{name}", target.name), tools, test));
        };
        for path in [files("tests/stepping/programs", "c"), files("tests/stepping/programs", "cpp")].concat() {
            let name = stem(&path);
            let flags = if name == "control" { WITH_INTRINSICS } else { PLAIN };
            let with = |test: fn(&Program, &[&str]) -> Outcome, flags: &'static [&str]| {
                let path = path.clone();
                Box::new(move |folder: &Path| test(&Program::copied(folder, target, &path)?, flags))
            };
            add(format!("{name}_O0"), &[], with(|program, flags| program.steps_alike(flags, "main", 1000), flags));
            add(name.clone(), &[], with(|program, flags| program.never_misleads(flags, 200, 0.5), UNTOUCHED));
            add(
                format!("{name}_after_clang"),
                &[],
                with(|program, flags| program.never_misleads(flags, 200, 0.15), OPTIMISED),
            );
            add(format!("{name}_same_code"), &[], with(|program, _| program.has_the_same_code(), &[]));
            if target.is_host() && name == "control" {
                add("lldb".into(), &["lldb-19"], with(|program, flags| program.steps_alike_in_lldb(flags), PLAIN));
            }
        }
        for seed in csmith_seeds() {
            let test = move |folder: &Path| {
                let program = Program::random(folder, target, seed)?;
                program.steps_alike(PLAIN, "func_1", 150)?;
                program.never_misleads(UNTOUCHED, 60, 0.0)?;
                program.has_the_same_code()
            };
            add(format!("csmith_{seed}"), &["csmith"], Box::new(test));
        }
    }
    support::run_all(trials)
}

fn csmith_seeds() -> Range<u32> {
    let Ok(range) = env::var("MACHLIFT_STEPPING_SEEDS") else { return 0..2 };
    let (first, end) = range.split_once("..").expect("MACHLIFT_STEPPING_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

struct Program<'a> {
    folder: &'a Path,
    target: &'a Target,
    /// Within the folder.
    source: String,
}

impl<'a> Program<'a> {
    fn copied(folder: &'a Path, target: &'a Target, path: &Path) -> Outcome<Self> {
        let source = path.file_name().unwrap().to_string_lossy().into_owned();
        fs::copy(path, folder.join(&source))?;
        Ok(Self { folder, target, source })
    }

    /// One of Csmith's, with a `TICK` before most statements. It need not end, since only its start is run.
    fn random(folder: &'a Path, target: &'a Target, seed: u32) -> Outcome<Self> {
        let options = ["--seed", &seed.to_string(), "--max-funcs", "4", "--no-argc"];
        let mut text = String::from("volatile int ticks;\n#define TICK ticks++\n");
        let mut is_after_brace_or_statement = false;
        for line in succeed(Command::new("csmith").current_dir(folder).args(options))?.lines() {
            let is_statement =
                ["if (", "for (", "return ", "(*", "g_", "l_"].iter().any(|it| line.trim().starts_with(it));
            if is_statement && is_after_brace_or_statement {
                text += "TICK;\n";
            }
            is_after_brace_or_statement = line.ends_with([';', '}']) || line.contains("/* block id");
            text = text + line + "\n";
        }
        fs::write(folder.join("random.c"), text)?;
        Ok(Self { folder, target, source: "random.c".into() })
    }

    fn clang(&self) -> Command {
        let mut clang = Command::new("clang-19");
        clang.current_dir(self.folder).args(["-target", self.target.triple, "-w", "-fPIC", "-I/usr/include/csmith"]);
        clang
    }

    fn ir(&self, flags: &[&str]) -> Outcome<String> {
        succeed(self.clang().args(flags).args([
            "-S",
            "-emit-llvm",
            "-fno-semantic-interposition",
            &self.source,
            "-o",
            "-",
        ]))
    }

    fn object(ir: &str, optimise: bool, debug: bool) -> Outcome<Vec<u8>> {
        let (module, options) = machlift::translate_llvm(ir, None)?;
        Ok(machlift::compile(&module, &options.optimise(optimise).thorough(true).debug(debug))?)
    }

    /// Makes the programs `theirs` and `ours`.
    fn build(&self, flags: &[&str]) -> Outcome {
        let ir = self.ir(&[flags, &["-g"]].concat())?;
        // The reference must have every variable.
        let reference = if flags == OPTIMISED { self.ir(&[UNTOUCHED, &["-g"]].concat())? } else { ir.clone() };
        fs::write(self.folder.join("theirs.ll"), reference)?;
        succeed(self.clang().args(["-O0", "-g", "-c", "theirs.ll"]))?;
        fs::write(self.folder.join("ours.o"), Self::object(&ir, flags[0] != "-O0", true)?)?;
        ["theirs", "ours"].into_iter().try_for_each(|name| {
            let mut cc = self.target.cc();
            cc.current_dir(self.folder).args((!self.target.is_host()).then_some("-static"));
            succeed(cc.args([&format!("{name}.o"), "-o", name])).map(drop)
        })
    }

    /// What a function of `trace.py` writes, for their program and for ours.
    fn traces(&self, flags: &[&str], call: &str) -> Outcome<[String; 2]> {
        self.build(flags)?;
        let script = format!("source {}\npython {call}", root().join("tests/stepping/trace.py").display());
        let trace = |program| {
            _ = fs::remove_file(self.folder.join("trace"));
            let printed = gdb::run(self.folder, self.target, program, &script)?;
            fs::read_to_string(self.folder.join("trace"))
                .map_err(|_| format!("no trace of {program}:\n{printed}").into())
        };
        let traces: [Outcome<String>; 2] = ["theirs", "ours"].map(trace);
        let [theirs, ours] = traces;
        Ok([theirs?, ours?])
    }

    fn steps_alike(&self, flags: &[&str], start: &str, most: usize) -> Outcome {
        let [theirs, ours] = self.traces(flags, &format!("step('{}', '{start}', {most})", self.source))?;
        ensure(theirs.contains("stop 1\n"), || format!("it has not been stepped:\n{theirs}"))?;
        let failed = theirs.lines().find(|line| line.starts_with("shown") && line.contains("error: "));
        failed.map_or(Ok(()), |line| Err(format!("a command fails even for clang: {line}")))?;
        same_traces(&theirs, &ours)
    }

    /// At each `TICK` we have the same frames and variables, and at least a share of the values. Each is right.
    fn never_misleads(&self, flags: &[&str], most: usize, share: f64) -> Outcome {
        let [theirs, ours] = self.traces(flags, &format!("watch('{}', {most})", self.source))?;
        let (expected, found) = (stops(&theirs), stops(&ours));
        // Two in a row may be one row of the line table.
        ensure(!found.is_empty() && 3 * found.len() >= 2 * expected.len(), || format!("too few stops:\n{ours}"))?;
        let (mut shown, mut all) = (0u32, 0u32);
        for (key, found) in &found {
            let Some(expected) = expected.get(key) else { continue };
            let fault = |what: &str| {
                format!("at tick {key}, {what}:\n{}\n\nclang has:\n{}", found.join("\n"), expected.join("\n"))
            };
            let frames = |lines: &[&str]| {
                lines.iter().filter(|it| it.starts_with("frame")).map(|it| it.to_string()).collect::<Vec<_>>()
            };
            ensure(frames(found) == frames(expected), || fault("the frames differ"))?;
            ensure(flags == OPTIMISED || found.len() == expected.len(), || fault("the variables differ"))?;
            let mut unmatched = by_frame(expected);
            for (frame, name, values) in by_frame(found) {
                if flags == OPTIMISED && name.starts_with("variable dead") {
                    continue;
                }
                let at = unmatched.iter().position(|it| (it.0, it.1) == (frame, name));
                let (.., right) = unmatched.remove(at.ok_or_else(|| fault(&format!("there is no {name}")))?);
                for (value, right) in values.split_whitespace().zip(right.split_whitespace()) {
                    ensure(value == "?" || value == right, || fault(&format!("{name} is wrong")))?;
                    (shown, all) = (shown + u32::from(value != "?"), all + 1);
                }
            }
        }
        ensure(f64::from(shown) >= share * f64::from(all), || {
            format!("only {shown} of {all} values are shown:\n{ours}")
        })
    }

    /// As for `machlift cc`, where `-g` changes the IR too.
    fn has_the_same_code(&self) -> Outcome {
        use object::{Object, ObjectSection};
        for (flags, optimise) in [(PLAIN, false), (UNTOUCHED, true)] {
            let code = |debug: bool| {
                let object =
                    Self::object(&self.ir(&[flags, &[if debug { "-g" } else { "-g0" }]].concat())?, optimise, debug)?;
                let file = object::File::parse(&*object)?;
                let sections = file.sections().filter(|it| it.kind() == object::SectionKind::Text);
                Outcome::Ok(sections.map(|it| it.data().map(<[u8]>::to_vec)).collect::<Result<Vec<_>, _>>()?)
            };
            ensure(code(false)? == code(true)?, || format!("-g changes the code with {flags:?}"))?;
        }
        Ok(())
    }

    fn steps_alike_in_lldb(&self, flags: &[&str]) -> Outcome {
        self.build(flags)?;
        let format = r#"settings set frame-format "frame ${function.name} ${line.number}\n""#;
        let stop = "thread step-in\nthread backtrace\nframe variable --show-declaration\n";
        let script = format!("{format}\nsettings set target.disable-aslr false\nbreakpoint set -n main\nrun\n");
        let script = script + "expression sum = 0\nexpression larger(3, 8)\n" + &stop.repeat(120) + "kill\n";
        fs::write(self.folder.join("script"), script)?;
        let trace = |program| {
            let done =
                output(Command::new("lldb-19").current_dir(self.folder).args(["-x", "-b", "-s", "script", program]))?;
            Outcome::Ok(lldb_trace(&text(&done.stdout)))
        };
        let (theirs, ours) = (trace("theirs")?, trace("ours")?);
        ensure(theirs.contains("classify") && theirs.contains("(int) $1 = 8"), || {
            format!("it has not been stepped:\n{theirs}")
        })?;
        same_traces(&theirs, &ours)
    }
}

/// The frames and the results; and the variables that have been declared by each stop, without addresses.
fn lldb_trace(printed: &str) -> String {
    let (mut trace, mut line) = (String::new(), 0);
    for row in printed.lines() {
        let declared = row.split_once("control.c:").and_then(|it| it.1.split_once(": ")?.0.parse::<u32>().ok());
        if let Some(frame) = row.strip_prefix("  * frame ") {
            line = frame.rsplit(' ').next().and_then(|it| it.parse().ok()).unwrap_or(0);
        }
        if row.contains(" frame ") && !row.starts_with("(lldb)")
            || row.contains(") $")
            || declared.is_some_and(|it| it < line)
        {
            trace = trace + row.split("0x").next().unwrap_or_default() + "\n";
        }
    }
    trace
}

/// Each variable of a stop: the number of its frame, its name and type, and its values.
fn by_frame<'a>(lines: &[&'a str]) -> Vec<(usize, &'a str, &'a str)> {
    let frames = lines.split(|line| line.starts_with("frame")).enumerate();
    let variables =
        frames.flat_map(|(frame, lines)| lines.iter().filter_map(move |it| Some((frame, it.rsplit_once('\t')?))));
    variables.map(|(frame, (name, values))| (frame, name, values)).collect()
}

/// The lines of each stop, by its key.
fn stops(trace: &str) -> HashMap<&str, Vec<&str>> {
    let stops = trace.split("stop ").filter_map(|stop| stop.split_once('\n'));
    stops.map(|(key, rest)| (key, rest.lines().collect())).collect()
}

fn same_traces(theirs: &str, ours: &str) -> Outcome {
    let (theirs, ours): (Vec<&str>, Vec<&str>) = (theirs.lines().collect(), ours.lines().collect());
    // clang's code for x86-64 loses the address of a struct that is built in place of the result.
    let is_lost = |at: usize| theirs.get(at).is_some_and(|it| it.ends_with(" ?")) && at < ours.len();
    let differs = |&at: &usize| theirs.get(at) != ours.get(at) && !is_lost(at);
    let Some(at) = (0..theirs.len().max(ours.len())).find(differs) else { return Ok(()) };
    let before: Vec<&str> = theirs[..at].iter().copied().filter(|it| !it.starts_with("variable")).collect();
    let before = before[before.len().saturating_sub(8)..].join("\n");
    Err(format!("after\n{before}\nclang has {:?}\nand we    {:?}", theirs.get(at), ours.get(at)).into())
}
