//! The functions of `include/machlift.h`, which documents them.
//!
//! A test has the C compiler check that header against [`declarations`], which come from the types here.

#[macro_use]
mod boundary;

mod builder;
mod compile;
mod error;
mod handles;
mod jit;
mod module;

/// C that declares each function as it is defined here, and asserts the layout of each struct.
pub fn declarations() -> Vec<String> {
    let functions = [
        handles::declarations,
        error::declarations,
        module::declarations,
        builder::declarations,
        compile::declarations,
        jit::declarations,
    ];
    functions.into_iter().chain([error::layouts, module::layouts, builder::layouts]).flat_map(|list| list()).collect()
}
