//! The optimisations, one to a file. None knows of registers, frames or the C ABI.
//!
//! `pipeline.rs` gives their order, and `switches.rs` says which of them run for a function.
//!
//! | Pass | What it does |
//! |---|---|
//! | `loop_rotation` | Moves a loop's test to its bottom. It works on Mach's flow graph, before there is SSA |
//! | `slot_promotion` | Keeps the contents of small slots in values |
//! | `inlining` | Replaces calls by copies of their callees |
//! | `simplify` | One walk down the dominator tree, which the next seven share |
//! | - `constant_folding` | Computes what has constant operands, and takes constant branches |
//! | - `rewrite` | Applies the algebraic rules of `rewrite.isle` |
//! | - `addresses` | Moves constants into the offsets of loads and stores |
//! | - `value_ranges` | Decides comparisons from the tests that dominate them |
//! | - `gvn` | Global value numbering: reuses values that have been computed |
//! | - `load_elimination` | Reuses values that have been loaded or stored |
//! | - `bounds_checks` | Removes the checks of a loop's counter |
//! | `redundant_phis` | Removes phis that choose nothing |
//! | `dead_code` | Removes what nothing needs, and counts uses |
//! | `block_merging` | Joins blocks, and sends jumps past empty ones |
//! | `idle_pads` | Removes landing pads that only resume |
//! | `jump_threading` | Sends an edge that decides a later test straight to its outcome |
//! | `unrolling`, `late_rotation` | Unroll loops of a few known rounds, and rotate those that only now can be |
//! | `dead_stores` | Removes stores that are overwritten unseen |
//! | `if_conversion` | Turns short branches into `select`s |
//! | `early_returns`, `failures` | Copy a return for the paths that need no frame; merge equal calls that never return |
//! | `block_order` | Puts the blocks of each loop together, and finds the cold ones |
//! | `sinking` | Moves what only one side of a branch needs to that side |
//! | `twins` | Brings a quotient and its remainder together, and a sum and the test of its overflow |
//! | `extending_loads` | Lets a load do the extension that follows it |
//! | `licm` | Loop-invariant code motion: hoists to the preheader |
//! | `strength_reduction` | Steps pointers in place of a counter that only indexes arrays |
//! | `increments` | Lets a loop's counter be stepped in its own register |
//!
//! The other files serve those.

mod addresses;
mod alias;
pub mod block_merging;
mod block_order;
mod bounds_checks;
mod constant_folding;
mod dead_code;
pub mod dead_stores;
mod division;
pub mod early_returns;
mod epochs;
pub mod extending_loads;
pub mod failures;
mod frequencies;
mod gvn;
pub mod idle_pads;
pub mod if_conversion;
mod increments;
mod induction;
mod inline_cost;
mod inline_pads;
mod inlining;
mod intervals;
mod jump_threading;
pub mod late_rotation;
pub mod licm;
mod load_elimination;
mod loop_rotation;
mod pieces;
#[cfg(any(test, feature = "probe"))]
pub(crate) mod probe;
pub mod redundant_phis;
mod rewrite;
mod scoped_table;
mod simplify;
mod sinking;
mod slot_promotion;
pub mod strength_reduction;
pub mod twins;
pub mod unrolling;
mod value_ranges;
mod vector_folding;

pub use block_order::{BlockOrder, find_cold_blocks};
pub use dead_code::DeadCode;
pub use increments::Increments;
pub use inlining::{Callees, Inliner, Member};
pub use jump_threading::JumpThreading;
pub use loop_rotation::LoopRotation;
pub use simplify::Simplifier;
pub use sinking::Sinking;
pub use slot_promotion::SlotPromotion;
