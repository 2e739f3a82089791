//! How much work a function may cost where that can grow with the square of its size.
//!
//! Phis, live ranges and the stores for nested handlers all can. A function that passes its budget is compiled again
//! with its long-lived registers in the frame (see `ssa/construct/demotion.rs`), which takes linear time.

use mach::limits::{MAX_LIVE, MAX_MERGES, TooTangled};
use mach::{Convention, Error, Function, Module, SafepointFormat};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Budget {
    /// Of phis; likewise of cells, of stores to them, and of the slots that `setjmp` copies.
    pub merges: usize,
    /// Of values that are live into a block, summed over the blocks; likewise of phi arguments, and of
    /// cells that hold roots, over the instructions.
    pub live: usize,
    pub demotes: bool,
}

impl Budget {
    /// Past this, the function is refused.
    pub const LAST: Budget = Budget { merges: MAX_MERGES, live: MAX_LIVE, demotes: true };

    /// Functions that people write stay far below it.
    pub fn first(module: &Module, function: &Function) -> Budget {
        let is_managed = module.signatures()[function.signature].convention == Convention::Managed;
        // A root in the frame lives on to the end of its function and shares its word with no other. OCaml's finalisers
        // would show the first, and its frames are too small for the second.
        if is_managed && matches!(module.runtime().safepoints(), Some((SafepointFormat::Ocaml, _))) {
            return Budget { demotes: false, ..Budget::LAST };
        }
        let size = function.size();
        Budget { merges: MAX_MERGES.min(30_000 + 4 * size), live: MAX_LIVE.min(300_000 + 32 * size), demotes: false }
    }
}

/// Why a function was not compiled.
#[derive(Debug)]
pub(crate) enum Failure {
    OverBudget,
    /// No other budget would help.
    Refused(Error),
}

impl From<TooTangled> for Failure {
    fn from(_: TooTangled) -> Self {
        Failure::OverBudget
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure::Refused(error)
    }
}
