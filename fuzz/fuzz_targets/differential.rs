//! Programs of the C convention: the interpreter against machine code, optimised and not.

#![no_main]

use machlift_fuzz::{generate::generate, report::require_agreement};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| require_agreement("differential", &generate(bytes, false)));
