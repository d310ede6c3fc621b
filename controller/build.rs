//! Has the linker gather the code that most clusters never run, in the static build for amd64.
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
    "rustc_demangle",
];

/// The functions that the compiler knows to be cold, such as those that panic.
const COLD: &str = "*(.text.unlikely .text.unlikely.*)\n";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let setting = |name| env::var(name).unwrap_or_default();
    // Not every linker takes such a script. Rust links this target with LLD by default, which does.
    if setting("TARGET") != "x86_64-unknown-linux-gnu" || !setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        return Ok(());
    }
    let sections: String = RARELY_RUN.iter().map(|name| sections_of(name)).collect();
    // `.text.rare` must directly follow `.text`. With code in two segments, the controller crashes when it walks a stack.
    let script = format!("SECTIONS {{ .text.rare : {{\n{sections}{COLD}}} }} INSERT AFTER .text;\n");
    let path = PathBuf::from(setting("OUT_DIR")).join("rarely-run.ld");
    fs::write(&path, script)?;
    println!("cargo::rustc-link-arg-bins=-T{}", path.display());
    Ok(())
}

/// Each function has a section, named by its mangled name. These are a crate's functions, and its types' trait methods.
/// They match Rust's legacy mangling. Under another, the program works all the same and only takes more memory.
fn sections_of(crate_name: &str) -> String {
    format!("*(.text._ZN{}{crate_name}* .text._ZN*_$LT${crate_name}..*)\n", crate_name.len())
}
