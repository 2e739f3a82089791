//! A file of Mach with its expectations in comments. `tests/README.md` describes them.

use std::fmt::Write;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use codegen::{Optimisation, Optimisations};
use machlift::{Module, Options, Type, driver};

use crate::support::{self, Outcome, Target, ensure, same};

#[derive(Clone)]
pub struct Case {
    pub text: String,
    /// C files to link with it.
    pub companions: Vec<PathBuf>,
}

impl Case {
    pub fn new(mut text: String) -> Case {
        let mut companions = Vec::new();
        if text.lines().any(|line| line == "// managed") {
            text += include_str!("runtime.mach");
            companions.push(support::root().join("tests/support/runtime.c"));
        }
        if text.lines().any(|line| line == "runtime builtin" || line.contains("collector @machlift_make_room")) {
            companions.push(support::root().join("runtime/machlift_runtime.c"));
        }
        Case { text, companions }
    }

    pub fn read(path: &Path) -> Case {
        let mut case = Case::new(fs::read_to_string(path).unwrap());
        case.companions.extend(Some(path.with_extension("c")).filter(|companion| companion.exists()));
        case
    }

    pub fn directives(&self, name: &str) -> Vec<&str> {
        self.text.lines().filter_map(|line| directive(line, name)).collect()
    }

    pub fn parse(&self) -> Outcome<Module> {
        machlift::parse(&self.text).map_err(|error| self.locate(error))
    }

    fn locate(&self, error: machlift::Error) -> libtest_mimic::Failed {
        format!("line {}: {error}", self.text[..error.offset().unwrap_or(0)].matches('\n').count() + 1).into()
    }

    pub fn compile(&self, options: &Options) -> Outcome<Vec<u8>> {
        machlift::compile(&self.parse()?, options).map_err(|error| self.locate(error))
    }

    pub fn is_program(&self) -> bool {
        !self.directives("run").is_empty() || !self.companions.is_empty() || self.text.contains("func @main(")
    }

    /// The printed module parses to one that prints the same, and compiles to the same bytes.
    pub fn check_text(&self, target: &Target) -> Outcome {
        let printed = Case { text: self.parse()?.to_string(), companions: Vec::new() };
        same(&printed.parse()?.to_string(), &printed.text)?;
        ensure(printed.compile(&target.options())? == self.compile(&target.options())?, || {
            "the printed module compiles differently".into()
        })
    }

    pub fn check_instructions(&self, target: &Target) -> Outcome {
        let (module, mut options) = (self.parse()?, target.options());
        options.codegen.listing = true;
        // The lines are matched with the functions by their order. Those that test inlining say so.
        let apart = [Optimisation::UnusedFunctions, Optimisation::Inlining];
        options.codegen.disabled = Optimisations::of(&apart[..2 - self.directives("inlining").len()]);
        let (functions, _) = driver::generate_code(&module, &options).map_err(|error| self.locate(error))?;
        let (mut expected, mut functions, mut faults) = (Vec::new(), functions.iter(), String::new());
        for line in self.text.lines() {
            expected.extend(
                directive(line, target.name).into_iter().flat_map(|patterns| patterns.split(';')).map(str::trim),
            );
            if line.contains("func @") && !line.starts_with("//") && !line.starts_with("extern") {
                let listing = &functions.next().ok_or("a function too many")?.listing;
                let found: Vec<&str> =
                    listing.iter().map(|it| it.text.as_str()).filter(|it| !it.ends_with(':')).collect();
                if !expected.is_empty() && !matches(&expected, &found) {
                    writeln!(faults, "{line}\n  expected {}\n  found    {}", expected.join("; "), found.join("; "))?;
                }
                expected.clear();
            }
        }
        ensure(faults.is_empty(), || faults)
    }

    /// Links `object` with the companions and the `run` lines, runs it, and compares.
    pub fn check_run(&self, target: &Target, object: &Path, link_flags: &[&str]) -> Outcome {
        self.check_outcome(&mut target.launch(&self.link(target, object, link_flags)?))
    }

    pub fn link(&self, target: &Target, object: &Path, link_flags: &[&str]) -> Outcome<PathBuf> {
        let (program, mut cc) = (object.with_extension("exe"), self.c_compiler(target, &object.with_extension("c"))?);
        support::succeed(cc.arg(object).args(link_flags).args(["-lm", "-o"]).arg(&program))?;
        Ok(program)
    }

    /// With the companions, and with the `run` lines in the file `driver`.
    pub fn c_compiler(&self, target: &Target, driver: &Path) -> Outcome<Command> {
        let mut cc = target.cc();
        cc.arg("-Wl,--no-as-needed").args(self.directives("library").iter().map(|name| format!("-l{name}")));
        cc.arg("-Wl,--as-needed");
        cc.args(&self.companions).arg("-I").arg(support::root().join("tests/support"));
        cc.arg("-I").arg(support::root().join("runtime"));
        if !self.directives("run").is_empty() {
            fs::write(driver, self.driver()?)?;
            cc.arg(driver);
        }
        Ok(cc)
    }

    pub fn check_outcome(&self, program: &mut Command) -> Outcome {
        let settings = self.directives("environment").into_iter().filter_map(|setting| setting.split_once('='));
        let done = support::output(program.envs(settings))?;
        let expected: String = self.directives("output").iter().map(|line| format!("{line}\n")).collect();
        let status = done.status.code().or(done.status.signal().map(|signal| 128 + signal));
        let wanted = self.directives("status").first().map_or(Ok(0), |status| status.parse())?;
        ensure(status == Some(wanted), || {
            format!("{}\n{}{}", done.status, support::text(&done.stdout), support::text(&done.stderr))
        })?;
        same(support::text(&done.stdout), expected)
    }

    /// A C program that checks each `run` line. Mach's `@f` is C's `mach_f`.
    fn driver(&self) -> Outcome<String> {
        let (module, mut c) = (self.parse()?, String::from("#include \"check.h\"\n"));
        for function in module.functions() {
            let (name, signature) = (module.symbol_name(function.symbol), &module.signatures()[function.signature]);
            let c_type = |ty: &Type| match ty {
                Type::I32 => "int32_t",
                Type::F32 => "float",
                Type::F64 => "double",
                _ => "int64_t",
            };
            if self.directives("run").iter().any(|line| line.contains(&format!("@{name}"))) {
                let params: Vec<&str> = signature.params.iter().map(c_type).collect();
                let (result, params) = (
                    signature.results.first().map_or("void", c_type),
                    if params.is_empty() { "void".into() } else { params.join(", ") },
                );
                writeln!(c, "{result} mach_{name}({params}) __asm__(\"{name}\");")?;
            }
        }
        c += "int main(void) {\n";
        for line in self.directives("run") {
            let line = line.replace('@', "mach_");
            let (each, check) =
                line.split_once(": ").filter(|(each, _)| each.starts_with("for ")).unwrap_or(("", &line));
            let loops: String =
                each.split("for ").skip(1).map(|it| format!("EACH({}) ", it.trim().replace(" in ", ", "))).collect();
            let (found, expected) = check.split_once(" is ").ok_or_else(|| format!("`{line}` lacks ` is `"))?;
            writeln!(c, "  {loops}CHECK({found}, {expected});")?;
        }
        Ok(c + "  return failures != 0;\n}\n")
    }
}

fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    Some(line.strip_prefix("// ")?.strip_prefix(name)?.strip_prefix(':')?.trim())
}

/// `...` stands for any instructions, and `no X` says that none from there on matches X.
fn matches(expected: &[&str], found: &[&str]) -> bool {
    match expected.split_first() {
        None => found.is_empty(),
        Some((&"...", rest)) => (0..=found.len()).any(|skipped| matches(rest, &found[skipped..])),
        Some((first, rest)) => match first.strip_prefix("no ") {
            Some(absent) => !found.iter().any(|it| is_like(absent, it)) && (rest.is_empty() || matches(rest, found)),
            None => found.first().is_some_and(|it| is_like(first, it)) && matches(rest, &found[1..]),
        },
    }
}

/// A lone mnemonic matches any operands, and `*` any text.
fn is_like(pattern: &str, instruction: &str) -> bool {
    match pattern.split_once('*') {
        None => instruction == pattern || instruction.split(' ').next() == Some(pattern),
        Some((start, rest)) => instruction.strip_prefix(start).is_some_and(|tail| {
            (0..=tail.len()).any(|skipped| {
                if rest.contains('*') { is_like(rest, &tail[skipped..]) } else { tail[skipped..] == *rest }
            })
        }),
    }
}
