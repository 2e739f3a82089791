//! The parser, verifier and printer on any bytes, and the compiler and interpreter on whatever verifies.

#![no_main]

use machlift_fuzz::{checks::survives_text, report::require};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| require("text", &String::from_utf8_lossy(bytes), survives_text));
