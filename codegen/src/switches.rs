//! The optimisations by name, and which of them run for a function.
//!
//! Each can be switched off alone, and the code stays right. The fuzzer does that to name the one behind a failure.

use mach::{Function, FunctionOption};

macro_rules! optimisations {
    ($($variant:ident $name:literal,)*) => {
        /// An optimisation. Its name is that of its file, in `optimise/` unless a folder is given.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Optimisation { $($variant),* }

        impl Optimisation {
            /// In the order in which they run.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

optimisations! {
    LoopRotation "loop_rotation",
    SlotPromotion "slot_promotion",
    Inlining "inlining",
    ConstantFolding "constant_folding",
    Rewrite "rewrite",
    Addresses "addresses",
    ValueRanges "value_ranges",
    Gvn "gvn",
    LoadElimination "load_elimination",
    BoundsChecks "bounds_checks",
    RedundantPhis "redundant_phis",
    DeadCode "dead_code",
    BlockMerging "block_merging",
    IdlePads "idle_pads",
    JumpThreading "jump_threading",
    Unrolling "unrolling",
    IfConversion "if_conversion",
    EarlyReturns "early_returns",
    Failures "failures",
    DeadStores "dead_stores",
    Sinking "sinking",
    Twins "twins",
    ExtendingLoads "extending_loads",
    Licm "licm",
    StrengthReduction "strength_reduction",
    Increments "increments",
    StackColouring "lower/stack_colouring",
    LoadSinking "select/load_sinking",
    AccessPairing "select/access_pairing",
    UnusedFunctions "../module",
}

/// A set of optimisations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Optimisations(u32);

impl Optimisations {
    pub const fn of(members: &[Optimisation]) -> Self {
        match members {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32 | Self::of(rest).0),
        }
    }

    #[inline]
    pub fn contains(self, optimisation: Optimisation) -> bool {
        self.0 >> optimisation as u32 & 1 != 0
    }

    /// Those that run for a function, less any that are `disabled`.
    pub(crate) fn for_function(function: &Function, optimise: bool, disabled: Self) -> Self {
        use Optimisation::*;
        const ALL: Optimisations = Optimisations::of(Optimisation::ALL);
        /// A debugger does not notice these, and frames stay small.
        const ALWAYS: Optimisations = Optimisations::of(&[RedundantPhis, DeadCode, StackColouring]);
        /// `nocse` asks that an expression be computed each time that it is written.
        const REUSING: Optimisations = Optimisations::of(&[ValueRanges, Gvn, LoadElimination, BoundsChecks, Licm]);
        const GROWING: Optimisations = Optimisations::of(&[LoopRotation, Unrolling, EarlyReturns]);

        let refused = |option, set: Self| if function.has(option) { set.0 } else { 0 };
        let off = disabled.0 | refused(FunctionOption::NoCse, REUSING) | refused(FunctionOption::Small, GROWING);
        Self(if optimise { ALL.0 } else { ALWAYS.0 } & !off)
    }
}
