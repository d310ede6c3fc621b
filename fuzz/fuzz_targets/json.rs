//! The input is a fragment and a live value under `Json`.

#![no_main]

use cmmc_fuzz::{format::Format, seeds};
use libfuzzer_sys::fuzz_target;

const FORMAT: Format = Format { strategy: "Json", dialects: &[], other: "{\"l\": [9], \"a\": {\"other\": 1}}" };

fuzz_target!(init: seeds::plant("json", seeds::texts_of(FORMAT.strategy)), |bytes: &[u8]| FORMAT.merge(bytes));
