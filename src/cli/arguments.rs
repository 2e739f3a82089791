//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::failure::Failure;
use crate::Options;

const EXAMPLES: &str = "\
Examples:
  machlift run gcd.mach                    Compile, link and run
  machlift compile gcd.mach -g -o gcd.o    Write an object with debug information
  machlift compile gcd.mach --explain      See which rule chose each instruction
  make CC=\"machlift cc\"                    Build a C project with machlift
  machlift ocaml-exec dune build           Build an OCaml project with machlift";

/// Compiles Mach, a small IR, and LLVM IR, OCaml and Panda assembly to object files.
#[derive(Parser)]
#[command(name = "machlift", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compile a file of Mach, LLVM IR or Panda assembly to an object file
    Compile {
        /// A .mach, .ll or .pa file, or - for standard input
        file: PathBuf,
        /// Where to write, or - for standard output [default: the file's name with .o or .s, in this folder]
        #[arg(short, value_name = "OUT")]
        output: Option<PathBuf>,
        /// Write assembly text in place of an object
        #[arg(short = 'S')]
        assembly: bool,
        /// Also write the C source of the built-in runtime into a folder
        #[arg(long, value_name = "FOLDER")]
        runtime: Option<PathBuf>,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        tuning: Tuning,
    },
    /// Compile, link with the C compiler and run, under qemu if the target is foreign
    Run {
        /// Files of Mach, LLVM IR or Panda assembly, and any that the C compiler takes
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Run in memory on this machine, with no C compiler or linker
        #[cfg(feature = "jit")]
        #[arg(long)]
        jit: bool,
        /// With --jit: name the functions for perf, in /tmp/perf-PID.map
        #[cfg(feature = "jit")]
        #[arg(long, requires = "jit")]
        perf_map: bool,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        tuning: Tuning,
        /// The program's own arguments
        #[arg(last = true)]
        args: Vec<OsString>,
    },
    /// Parse and verify a file of Mach, LLVM IR or Panda assembly
    Check {
        /// A .mach, .ll or .pa file, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        target: Target,
    },
    /// Run @main in the interpreter, which stops at undefined behaviour
    Interpret {
        /// A .mach, .ll or .pa file, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        target: Target,
        /// The program's own arguments
        #[arg(last = true)]
        args: Vec<OsString>,
    },
    /// Stand in for a C compiler, with the front end of clang: the one that MACHLIFT_CLANG names, or else one on PATH
    #[cfg(feature = "llvm")]
    #[command(disable_help_flag = true)]
    Cc {
        /// clang's own arguments
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Compile C++, with the arguments of clang++ and its front end
    #[cfg(feature = "llvm")]
    #[command(name = "c++", disable_help_flag = true)]
    Cxx {
        /// The arguments of clang++
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Stand in for OCaml 5.3's ocamlopt: the one that MACHLIFT_OCAMLOPT names, or else the one on PATH
    #[cfg(feature = "ocaml")]
    #[command(disable_help_flag = true)]
    Ocamlopt {
        /// ocamlopt's own arguments, and any of -O0, -j, --dump, --explain and --timings
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Run dune, make or ocamlfind with machlift as its ocamlopt
    #[cfg(feature = "ocaml")]
    OcamlExec {
        /// The command and its arguments, such as `dune build`
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
    /// Print the script that makes a shell complete these commands
    Completions { shell: clap_complete::Shell },
}

/// The target, and what its objects hold.
#[derive(Args, Clone)]
#[command(about = None, long_about = None)]
pub struct Target {
    /// The target, such as aarch64-linux-gnu [default: the one that LLVM IR states, or this machine]
    #[arg(long = "target", value_name = "TRIPLE")]
    pub triple: Option<String>,
    /// The processor whose extensions the code may use: x86-64-v2, x86-64-v3, armv8.1-a or native [default: none]
    #[arg(long)]
    pub cpu: Option<String>,
    /// Add DWARF: for the locations that the file states, or else for the file itself
    #[arg(short = 'g')]
    pub debug: bool,
    /// In DWARF, show each path that starts with OLD as starting with NEW, for a reproducible build
    #[arg(long, value_name = "OLD=NEW", value_parser = prefix_pair)]
    pub debug_prefix_map: Vec<(String, String)>,
    /// Give each function a section of its own, so that a linker can drop those that are not used
    #[arg(long)]
    pub function_sections: bool,
    /// On x86-64, chain frames through rbp, as on macOS
    #[arg(long)]
    pub frame_pointers: bool,
    /// Mark where indirect branches may land (BTI or IBT), and on arm64 sign return addresses
    #[arg(long)]
    pub branch_protection: bool,
}

fn prefix_pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(old, new)| (old.into(), new.into())).ok_or("it has no `=`")
}

impl Target {
    pub fn options(&self) -> Result<Options, Failure> {
        let options = match &self.triple {
            Some(triple) => Options::for_target(triple).map_err(|error| Failure::Usage(error.to_string())),
            None => Options::for_host().map_err(|error| Failure::Usage(format!("{error}, which --target chooses"))),
        }?;
        let mut options = options.debug(self.debug).protect_branches(self.branch_protection);
        if let Some(Ok(folder)) = self.debug.then(std::env::current_dir) {
            options = options.debug_directory(&folder.to_string_lossy());
        }
        options = self.debug_prefix_map.iter().fold(options, |options, (old, new)| options.debug_prefix_map(old, new));
        if let Some(cpu) = &self.cpu {
            options = options.cpu(cpu).map_err(|error| Failure::Usage(error.to_string()))?;
        }
        if self.frame_pointers {
            options = options.frame_pointers(true);
        }
        Ok(if self.function_sections { options.function_sections(".text.") } else { options })
    }
}

#[derive(Parser)]
#[command(name = "machlift ocamlopt", no_binary_name = true, about = None)]
pub struct Tuning {
    /// -O0 is the quick tier, with no optimiser; -O2 takes longer over large functions
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 1, value_parser = clap::value_parser!(u8).range(0..=3), overrides_with = "level")]
    pub level: u8,
    /// Compile on up to N threads [default: one for each core]
    #[arg(short = 'j', value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub threads: Option<u16>,
    /// Print the code as it is after a stage
    #[arg(long, value_name = "STAGE")]
    pub dump: Option<Dump>,
    /// Print each machine instruction beside its source line and the rule that chose it
    #[arg(long)]
    pub explain: bool,
    /// Print the time that each stage took, on standard error
    #[arg(long)]
    pub timings: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Dump {
    /// The input, in the text format
    Mach,
    /// SSA form, simplified
    Ssa,
    /// The same, as a flow graph for Graphviz
    Graph,
    /// SSA form, after each pass
    Passes,
    /// Machine instructions with virtual registers
    Select,
    /// The same with registers, slots, moves and roots
    Allocate,
    /// The final instructions
    Emit,
    /// Where each Mach register lives in the final code
    Homes,
}
