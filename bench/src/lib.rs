//! The benchmark's parts, which its tests use too. `docs/figures.md` describes the method.

pub mod contender;
pub mod cranelift;
pub mod native;
pub mod wasm;
