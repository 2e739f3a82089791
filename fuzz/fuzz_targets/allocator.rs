//! The register allocator against the symbolic checker.

#![no_main]

use machlift_fuzz::{checks::allocates_soundly, generate::generate, report::require};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let managed = bytes.first().is_some_and(|byte| !byte.is_multiple_of(3));
    require("allocator", &generate(bytes, managed), allocates_soundly);
});
