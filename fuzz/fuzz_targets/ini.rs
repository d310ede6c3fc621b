//! The input is a fragment and a live value under `Ini`.

#![no_main]

use cmmc_fuzz::{format::Format, seeds};
use libfuzzer_sys::fuzz_target;

const FORMAT: Format = Format {
    strategy: "Ini",
    dialects: &["Python", "Go", "Git", "Systemd", "MySQL", "PHP"],
    other: "[a]\nother = 1\n[b]\nmore = 2\n",
};

fuzz_target!(init: seeds::plant("ini", seeds::texts_of(FORMAT.strategy)), |bytes: &[u8]| FORMAT.merge(bytes));
