//! The input is a fragment and a live value under `Properties`.

#![no_main]

use cmmc_fuzz::{format::Format, seeds};
use libfuzzer_sys::fuzz_target;

const FORMAT: Format = Format { strategy: "Properties", dialects: &[], other: "other = 1\n" };

fuzz_target!(init: seeds::plant("properties", seeds::texts_of(FORMAT.strategy)), |bytes: &[u8]| FORMAT.merge(bytes));
