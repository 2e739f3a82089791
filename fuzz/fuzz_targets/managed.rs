//! Managed programs: the interpreter against machine code, under a collector that moves everything.

#![no_main]

use machlift_fuzz::{generate::generate, report::require_agreement};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| require_agreement("managed", &generate(bytes, true)));
