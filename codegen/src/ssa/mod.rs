//! The SSA form of a function: a control-flow graph whose blocks are lists of typed nodes.
//!
//! This module says what the graph is, how to build it from Mach, and how to edit, print and verify it. It optimises
//! nothing. `docs/architecture.md` follows a small function through it.
//!
//! | File | What it has |
//! |---|---|
//! | `node`, `graph` | The data |
//! | `edit`, `constants`, `cursor`, `builder` | Adding, moving, removing and replacing nodes |
//! | `edit_blocks` | Adding blocks and edges |
//! | `variables`, `duplicate`, `import` | Adding phis for what is written in several places; copying blocks, and whole graphs |
//! | `cfg`, `loops`, `frontiers` | Predecessors, dominators, loops and dominance frontiers |
//! | `effects` | What each node reads, writes and raises |
//! | `construct` | From Mach to the graph |
//! | `debug` | Which values the variables of the source have |
//! | `print`, `verify` | The dumps, and the checks that every pass must keep true |
//! | `patterns` | What the rewrite rules and the selection rules both match nodes with |

#[macro_use]
mod patterns;

mod builder;
mod cfg;
mod constants;
mod construct;
mod cursor;
pub mod debug;
mod duplicate;
mod edit;
mod edit_blocks;
mod effects;
mod frontiers;
mod graph;
mod import;
mod loops;
mod node;
mod print;
mod variables;
mod verify;

pub use builder::Builder;
pub use construct::Construction;
pub use cursor::Cursor;
pub use duplicate::Duplicator;
pub use graph::{CellInfo, Graph, Slot, SlotKind};
pub use import::{Destination, Importer};
pub use loops::{Loop, LoopForest, LoopId};
pub use node::{Access, Callee, Cell, Kind, Node, Passed, SlotId, Terminator, Value};
pub use variables::{Variable, Variables};
pub use verify::verify;
