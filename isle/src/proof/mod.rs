//! Turns rules into SMT queries.
//!
//! [`Rules::cases`] follows a rule along every way that it can match, into the helper rules that it calls. What ops,
//! instructions and Rust helpers do comes from [`Models`]. Each way gives a [`Case`], with a claim for a solver.

mod case;
mod datum;
mod graph;
mod model;
mod operators;
mod paths;
mod rules;
mod syntax;
mod term;

pub use case::Case;
pub use datum::Datum;
pub use graph::{TYPES, op_call, typings};
pub use model::{Listing, Models, State};
pub use rules::{RuleInfo, Rules};
pub use syntax::parse_debug;
pub use term::{Printer, Sort, Term};
