//! How to compile.

use codegen::Machine;
use mach::compiled::Architecture;
use mach::{Error, ErrorKind};
use object_writer::{Container, Format};
use target_lexicon::{BinaryFormat, OperatingSystem, Triple};

/// The first macOS for arm64. For x86-64 a triple may name an earlier one.
const OLDEST_MACOS: (u16, u8, u8) = (11, 0, 0);

/// The target, and how to compile for it.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) triple: Triple,
    /// Unstable: it is public only for machlift's own tests and fuzzers, and may change in any release.
    #[doc(hidden)]
    pub machine: Machine,
    /// Unstable, like `machine`. Tests turn on the code generator's checks through it.
    #[doc(hidden)]
    pub codegen: codegen::Options,
    pub(crate) threads: usize,
    pub(crate) dwarf: object_writer::Debug,
    pub(crate) section_prefix: Option<String>,
    /// Whether the thread keeps the compiler's buffers for its next module.
    pub(crate) keeps_compiler: bool,
}

#[cfg(feature = "llvm")]
pub(crate) fn has_back_end(triple: &Triple) -> bool {
    Options::for_target(&triple.to_string()).is_ok()
}

impl Options {
    /// Optimised code for a target triple such as `aarch64-unknown-linux-gnu`, compiled on one thread.
    pub fn for_target(triple: &str) -> Result<Self, Error> {
        let triple: Triple = triple.parse().map_err(|error| {
            let spellings =
                Machine::TRIPLES.iter().flat_map(|it| [it.to_string(), it.replace("-linux", "-unknown-linux")]);
            Error::new(format!("`{triple}` is not a target: {error}{}", mach::did_you_mean(triple, spellings)))
                .with_kind(ErrorKind::BadArgument)
        })?;
        // Apple's tools expect the chain of frames.
        let chains_frames = triple.binary_format == BinaryFormat::Macho;
        let (machine, codegen) =
            (Machine::for_triple(&triple)?, codegen::Options { optimise: true, chains_frames, ..Default::default() });
        let dwarf = object_writer::Debug { threads: 1, ..Default::default() };
        Ok(Self { triple, machine, codegen, threads: 1, dwarf, section_prefix: None, keeps_compiler: false })
    }

    /// The same, for the machine that this runs on.
    pub fn for_host() -> Result<Self, Error> {
        Self::for_target(&Triple::host().to_string())
    }

    /// Lets the code use the extensions of a processor: `x86-64-v2`, `x86-64-v3`, `armv8.1-a`, or `native` for this
    /// machine's.
    pub fn cpu(mut self, cpu: &str) -> Result<Self, Error> {
        self.machine = self.machine.with_cpu(cpu)?;
        Ok(self)
    }

    /// On x86-64, chains frames through rbp, for profilers and runtimes that follow it. It is on for macOS.
    pub fn frame_pointers(mut self, chain: bool) -> Self {
        self.codegen.chains_frames = chain;
        self
    }

    /// Turns the optimiser on or off.
    pub fn optimise(mut self, optimise: bool) -> Self {
        self.codegen.optimise = optimise;
        self
    }

    /// Lets the optimiser inline larger functions, and go over large ones again, as `-O2` does. It may take twice as long.
    pub fn thorough(mut self, thorough: bool) -> Self {
        self.codegen.thorough = thorough;
        self
    }

    /// Adds DWARF. It never changes the code.
    pub fn debug(mut self, debug: bool) -> Self {
        self.codegen.debug = debug;
        self
    }

    /// Tells debuggers the folder that relative paths start from, unless the module does. By default it is `.`.
    pub fn debug_directory(mut self, directory: &str) -> Self {
        self.dwarf.directory = directory.into();
        self
    }

    /// Has DWARF show each path that starts with `old` as starting with `new`. Of several that fit, the last counts.
    pub fn debug_prefix_map(mut self, old: &str, new: &str) -> Self {
        self.dwarf.prefix_map.push((old.into(), new.into()));
        self
    }

    /// Marks where indirect branches may land, and on arm64 signs the return addresses of C functions.
    pub fn protect_branches(mut self, protect: bool) -> Self {
        self.codegen.protects_branches = protect;
        self
    }

    /// Compiles functions on up to so many threads; with 0, one for each core. The output is the same.
    pub fn threads(mut self, threads: usize) -> Self {
        (self.threads, self.dwarf.threads) = (threads, threads);
        self
    }

    /// Puts each function in a section whose name is `prefix` and then the function's.
    pub fn function_sections(mut self, prefix: &str) -> Self {
        self.section_prefix = Some(prefix.into());
        self
    }

    pub(crate) fn format(&self) -> Format {
        let architecture = self.machine.architecture();
        let oldest = if architecture == Architecture::Arm64 { OLDEST_MACOS } else { (0, 0, 0) };
        let container = match self.triple.operating_system {
            OperatingSystem::MacOSX(Some(it)) => {
                Container::MachO { version: oldest.max((it.major, it.minor, it.patch)) }
            }
            OperatingSystem::MacOSX(None) | OperatingSystem::Darwin(_) => Container::MachO { version: OLDEST_MACOS },
            _ => Container::Elf,
        };
        Format { architecture, container }
    }
}
