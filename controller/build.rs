//! Has the linker put the code that most clusters never run in a part of its own, in the static build for the image.
//!
//! The kernel maps whole stretches of a file around each page that runs. Code that lies among the rest therefore counts as
//! resident memory even if it never runs.

use std::{env, fs, io, path::PathBuf};

const RARELY_RUN: &[&str] = &[
    // JSON Schema
    "jsonschema",
    "referencing",
    // Regular expressions
    "aho_corasick",
    "fancy_regex",
    "regex_automata",
    "regex_syntax",
    // A kubeconfig's auth provider, and its syntax errors
    "annotate_snippets",
    "jsonpath_rust",
    // The key service
    "h2",
    // Profiles
    "addr2line",
    "backtrace",
    "gimli",
    "pprof",
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let setting = |name| env::var(name).unwrap_or_default();
    // Rust links only this target with LLD by default. GNU ld makes the data around that part executable.
    if setting("TARGET") != "x86_64-unknown-linux-gnu" || !setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        return Ok(());
    }
    let sections: String = RARELY_RUN.iter().map(|name| sections_of(name)).collect();
    // Data on both sides keeps the kernel from mapping it along with other code.
    let script = format!("SECTIONS {{ .text.rare : {{\n{sections}}} }} INSERT AFTER .rodata;\n");
    let path = PathBuf::from(setting("OUT_DIR")).join("rarely-run.ld");
    fs::write(&path, script)?;
    println!("cargo::rustc-link-arg-bins=-T{}", path.display());
    Ok(())
}

/// Each function has a section, named by its mangled name. These are a crate's functions, and its types' trait methods.
fn sections_of(crate_name: &str) -> String {
    format!("*(.text._ZN{}{crate_name}* .text._ZN*_$LT${crate_name}..*)\n", crate_name.len())
}
