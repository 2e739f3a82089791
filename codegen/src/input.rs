//! What every pass is given: the function, its module, the target and the options.

use mach::compiled::Site;
use mach::{Convention, Function, FunctionOption, Instruction, Module};

use crate::budget::Budget;
use crate::machine::Description;
use crate::static_data::StaticData;
use crate::switches::{Optimisation, Optimisations};

/// A step of the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Verify,
    Ssa,
    Select,
    Allocate,
    Emit,
}

impl Stage {
    pub const ALL: [Stage; 5] = [Stage::Verify, Stage::Ssa, Stage::Select, Stage::Allocate, Stage::Emit];
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub optimise: bool,
    /// With `optimise`: take more time for better code, as `-O2` does.
    pub thorough: bool,
    /// Mark where indirect branches may land, and sign return addresses.
    pub protects_branches: bool,
    /// Chain frames through the frame pointer, on targets where that is a choice.
    pub chains_frames: bool,
    /// Record where code came from, and where registers live.
    pub debug: bool,
    /// Record the assembly text.
    pub listing: bool,
    pub dump: Option<Stage>,
    /// Write the dump of the SSA form for Graphviz.
    pub draws_graph: bool,
    /// Dump the SSA form after each pass, and not only after the last.
    pub dumps_passes: bool,
    pub timed: bool,
    /// Have the symbolic checker validate each allocation.
    pub checks_allocation: bool,
    /// For tests: treat each function as too tangled, and keep in the frame each register that crosses a few blocks.
    pub always_demotes: bool,
    /// For tests: optimise each function in a single round, as a large one is.
    pub always_hurries: bool,
    /// For tests: the optimisations that must not run.
    pub disabled: Optimisations,
}

/// What every pass may read.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub options: Options,
    pub target: &'static Description,
    pub managed: bool,
    pub budget: Budget,
    pub data: &'a StaticData,
    optimisations: Optimisations,
}

impl<'a> Input<'a> {
    pub fn new(module: &'a Module, function: &'a Function, options: Options, target: &'static Description) -> Self {
        let managed = module.signatures()[function.signature].convention == Convention::Managed;
        // On x86-64, gdb's `step` goes past a prologue only if that starts by saving the frame pointer.
        let chains_frames = options.chains_frames || !options.optimise && !managed && target.isa.pushed_by_call > 0;
        Self {
            module,
            function,
            options: Options { chains_frames, ..options },
            target,
            managed,
            budget: if options.always_demotes { Budget::LAST } else { Budget::first(module, function) },
            data: StaticData::NONE,
            optimisations: Optimisations::for_function(function, options.optimise, options.disabled),
        }
    }

    #[inline]
    pub fn runs(&self, optimisation: Optimisation) -> bool {
        self.optimisations.contains(optimisation)
    }

    /// The Mach instruction at a site.
    pub fn source(&self, sites: &[Site], origin: u32) -> Option<&'a Instruction> {
        sites.get(origin as usize)?.source(self.module, self.function)
    }

    pub fn wants_small_code(&self) -> bool {
        self.function.has(FunctionOption::Small)
    }
}
