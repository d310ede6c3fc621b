//! The input is a fragment and a live value under `Toml`.

#![no_main]

use cmmc_fuzz::{format::Format, seeds};
use libfuzzer_sys::fuzz_target;

const FORMAT: Format = Format {
    strategy: "Toml",
    dialects: &[],
    other: "top = 1\nl = [9]\n[a]\nother = 1\n[[t]]\nid = 9\n[[u]]\n[[t]]\n",
};

fuzz_target!(init: seeds::plant("toml", seeds::texts_of(FORMAT.strategy)), |bytes: &[u8]| FORMAT.merge(bytes));
