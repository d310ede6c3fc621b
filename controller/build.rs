//! Has the linker gather the code that many clusters never run, in the static build for amd64.
//!
//! The kernel maps whole stretches of a file around each page that runs. Code that lies among the rest therefore counts as
//! resident memory even if it never runs.

use std::{env, fs, io, path::PathBuf};

/// Crates and modules. Those of one feature stand together, so that its use maps little else.
const RARELY_RUN: &[&str] = &[
    // Rules
    "cel",
    "antlr4rust",
    // Toml
    "cmmc_shared::format::toml",
    "toml_edit",
    "toml_parser",
    // Pem
    "cmmc_shared::format::certificate",
    "cmmc_shared::format::pem",
    "der",
    "x509_cert",
    // Encrypted fragments, and the key service
    "cmmc_shared::sops",
    "age",
    "h2",
    // The webhook
    "cmmc_controller::server::webhook",
    "cmmc_shared::plan::carry",
    // JSON Schema
    "jsonschema",
    "referencing",
    "data_encoding",
    // Regular expressions
    "aho_corasick",
    "fancy_regex",
    "regex_automata",
    "regex_syntax",
    // A kubeconfig's auth provider, and its syntax errors
    "annotate_snippets",
    "jsonpath_rust",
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
    let sections: String = RARELY_RUN.iter().map(|module| sections_of(module)).collect();
    // `.text.rare` must directly follow `.text`. With code in two segments, the controller crashes when it walks a stack.
    let script = format!("SECTIONS {{ .text.rare : {{\n{sections}{COLD}}} }} INSERT AFTER .text;\n");
    let path = PathBuf::from(setting("OUT_DIR")).join("rarely-run.ld");
    fs::write(&path, script)?;
    println!("cargo::rustc-link-arg-bins=-T{}", path.display());
    Ok(())
}

/// Each function has a section, named by its mangled name. These are the sections of a module's functions, and of those
/// that are for its types. They match Rust's legacy mangling; under another, the program only takes more memory.
fn sections_of(module: &str) -> String {
    let mut mangled = String::new();
    for name in module.split("::") {
        mangled += &name.len().to_string();
        mangled += name;
    }
    let in_a_type = module.replace("::", "..");
    format!("*(.text._ZN{mangled}* .text._ZN*$LT${in_a_type}..*)\n")
}
