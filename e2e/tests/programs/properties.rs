//! `Properties`, against Java.

use std::process::Command;

use serde_json::json;

use crate::trial::{Trial, all, reader};

#[test]
fn java_reads_the_parts() {
    let lines =
        &["@=1\n", "% : @\n", "@\tv\n", "@\\ x\\=y = \\u00e9\\n\n", "@ = a, \\\n  # b\n", "! note \\\n@\n", "#---\n"];
    let bases = &["", "one=1\none=2\n", "# note\nk=a\\\n\n#---\nk=b\ntwo=2\n", "k=\\"];
    let trial = Trial { settings: json!({"strategy": "Properties"}), bases, headers: &[""], lines, seeds: 300 };
    trial.judge(&[&|files| all(files, Command::new("java").arg(reader("Settings.java")))]);
}
