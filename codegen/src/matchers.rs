//! What the matchers that `build.rs` generates from the rules have in common.

/// Includes a generated matcher as the module `matcher`.
macro_rules! matcher {
    ($file:literal) => {
        #[allow(unused, unreachable_code, irrefutable_let_patterns, clippy::all, reason = "generated")]
        // A constant that is not in scope would match anything.
        #[deny(non_snake_case)]
        pub(super) mod matcher {
            use mach::Type::{F32, F32x4, F64, F64x2, I8x16, I16x8, I32, I32x4, I64, I64x2};
            use mach::{Chunk, Ordering};
            type Unit = ();
            include!(concat!(env!("OUT_DIR"), "/", $file));
        }
    };
}

/// Says that a rule, which is an index into `names`, has applied to the Mach instruction `origin`. Only the tests
/// listen.
#[inline]
#[allow(unused_variables, reason = "without the feature it does nothing")]
pub(crate) fn fired(set: &'static str, names: &[&'static str], rule: u16, origin: u32) {
    #[cfg(any(test, feature = "probe"))]
    crate::firings::fired(set, names, rule, origin);
}
