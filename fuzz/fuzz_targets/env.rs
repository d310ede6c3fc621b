//! The input is a fragment and a live value under `Env`.

#![no_main]

use cmmc_fuzz::{format::Format, seeds};
use libfuzzer_sys::fuzz_target;

const FORMAT: Format = Format { strategy: "Env", dialects: &["Dotenv", "Literal"], other: "OTHER=1\nMORE=$OTHER\n" };

fuzz_target!(init: seeds::plant("env", seeds::texts_of(FORMAT.strategy)), |bytes: &[u8]| FORMAT.merge(bytes));
