//! The targets that tests run, and the outside tools for each.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use machlift::Options;

pub struct Target {
    /// Of its tests, and of the comments that expect its instructions.
    pub name: &'static str,
    pub triple: &'static str,
    pub architecture: &'static str,
    /// The value of `--cpu`, and a flag that Linux shows for processors that can run such code.
    pub cpu: Option<(&'static str, &'static str)>,
    /// qemu's name for a processor that has no further extensions.
    pub oldest: &'static str,
    pub frame_pointers: bool,
    pub fuses_multiply_add: bool,
    /// The architecture, as Apple's tools name it.
    pub apple: &'static str,
}

pub const ARM64: Target = Target {
    name: "arm64",
    triple: "aarch64-linux-gnu",
    architecture: "aarch64",
    cpu: None,
    oldest: "cortex-a53",
    frame_pointers: false,
    fuses_multiply_add: true,
    apple: "arm64",
};

pub const X86_64: Target = Target {
    name: "x86-64",
    triple: "x86_64-linux-gnu",
    architecture: "x86_64",
    cpu: None,
    oldest: "Opteron_G1,-pni",
    frame_pointers: false,
    fuses_multiply_add: false,
    apple: "x86_64",
};

pub const TARGETS: &[Target] = &[ARM64, X86_64];

/// Options that change the code, and nothing else about an object.
pub const VARIANTS: &[Target] = &[
    Target {
        name: "x86-64-v2",
        cpu: Some(("x86-64-v2", " sse4_2")),
        oldest: "Nehalem",
        frame_pointers: true,
        ..X86_64
    },
    Target {
        name: "x86-64-v3",
        cpu: Some(("x86-64-v3", " avx2")),
        oldest: "Haswell",
        fuses_multiply_add: true,
        ..X86_64
    },
];

/// It changes only atomics.
pub const LSE: Target =
    Target { name: "armv8.1-a", cpu: Some(("armv8.1-a", " atomics")), oldest: "cortex-a76", ..ARM64 };

pub fn host_has(flag: &str) -> bool {
    fs::read_to_string("/proc/cpuinfo").is_ok_and(|flags| flags.contains(flag))
}

impl Target {
    pub fn is_host(&self) -> bool {
        self.architecture == env::consts::ARCH
    }

    fn runs_natively(&self) -> bool {
        self.is_host() && self.cpu.is_none_or(|(_, flag)| host_has(flag))
    }

    /// A program of the GNU toolchain for this target.
    pub fn gnu(&self, tool: &str) -> String {
        if self.is_host() { tool.into() } else { format!("{}-{tool}", self.triple) }
    }

    pub fn qemu(&self) -> String {
        format!("qemu-{}", self.architecture)
    }

    /// What it takes to link and run a program.
    pub fn tools(&self) -> Vec<String> {
        [self.gnu("gcc")].into_iter().chain((!self.runs_natively()).then(|| self.qemu())).collect()
    }

    pub fn cc(&self) -> Command {
        let mut command = Command::new(self.gnu("gcc"));
        command.args(["-O1", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off"]);
        command.arg(format!("-DFUSES={}", u8::from(self.fuses_multiply_add)));
        command
    }

    pub fn launch(&self, program: &Path) -> Command {
        if self.runs_natively() { Command::new(program) } else { self.emulate("max", program) }
    }

    /// Runs a program on one of qemu's processors.
    pub fn emulate(&self, cpu: &str, program: &Path) -> Command {
        let mut command = Command::new(self.qemu());
        command.args(["-cpu", cpu, "-L"]).arg(format!("/usr/{}", self.triple)).arg(program);
        command
    }

    pub fn options(&self) -> Options {
        let options = Options::for_target(self.triple).unwrap().frame_pointers(self.frame_pointers);
        self.cpu.iter().fold(options, |options, (cpu, _)| options.cpu(cpu).unwrap())
    }

    pub fn apple_options(&self) -> Options {
        Options::for_target(&format!("{}-apple-darwin", self.architecture)).unwrap()
    }
}
