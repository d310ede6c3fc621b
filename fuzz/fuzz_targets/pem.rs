//! The input is a fragment and a live value under `Pem`.

#![no_main]

use cmmc_fuzz::{format::Format, seeds};
use libfuzzer_sys::fuzz_target;

const FORMAT: Format = Format { strategy: "Pem", dialects: &[], other: "-----BEGIN X-----\nQUFB\n-----END X-----\n" };

fuzz_target!(init: seeds::plant("pem", seeds::texts_of(FORMAT.strategy)), |bytes: &[u8]| FORMAT.merge(bytes));
