//! Each crate's root file lists its modules in layers, and a module uses only those above it. The controller's build
//! script names modules too.
#![cfg(test)]

use std::{fs, path::Path};

use cmmc_e2e::workspace_root;

/// The text of a module, with all that is within it.
fn source(module: &Path) -> String {
    match fs::read_dir(module) {
        Ok(entries) => entries.map(|entry| source(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(module.with_extension("rs")).unwrap(),
    }
}

/// What follows `crate::`, alone or at the top of a group in braces.
fn imports(text: &str) -> Vec<&str> {
    let code = text.match_indices("crate::").filter(|(at, _)| !text[..*at].rsplit('\n').next().unwrap().contains("//"));
    let mut starts = Vec::new();
    for rest in code.map(|(at, word)| &text[at + word.len()..]) {
        let mut depth = 0;
        starts.push(rest);
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => starts.push(rest[at + 1..].trim_start()),
                _ => {}
            }
        }
    }
    let words = starts.into_iter().filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
    words.filter(|word| !word.is_empty()).collect()
}

#[test]
fn imports_are_found_alone_and_in_groups() {
    assert_eq!(imports("use crate::{a::{x, y}, b};\n// crate::c\nfn f(_: crate::D, e: u8) {}"), ["a", "b", "D"]);
}

#[test]
fn a_module_uses_only_those_above_it() {
    for root in ["shared/src/lib.rs", "controller/src/lib.rs", "plugin/src/main.rs", "sim/src/lib.rs"] {
        let root = workspace_root().join(root);
        let text = fs::read_to_string(&root).unwrap();
        let declared = text.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
        let modules: Vec<_> = declared.map(|name| name.trim_end_matches(';')).collect();
        assert!(modules.len() > 3, "{modules:?}");
        for (index, module) in modules.iter().enumerate() {
            let text = source(&root.with_file_name(module));
            let below = imports(&text).into_iter().find(|used| !modules[..=index].contains(used));
            assert_eq!(below, None, "{module} of {} uses what is not above it", root.display());
        }
    }
}

/// After a rename, the linker would find nothing under the old name, and the controller would only take more memory.
#[test]
fn each_crate_and_module_that_the_build_script_names_exists() {
    let read = |file| fs::read_to_string(workspace_root().join(file)).unwrap();
    let (script, lock_file) = (read("controller/build.rs"), read("Cargo.lock").replace('-', "_"));
    let names: Vec<_> = script.lines().filter_map(|line| line.strip_prefix("    \"")?.strip_suffix("\",")).collect();
    assert!(names.len() > 10, "{names:?}");
    for name in names {
        let exists = match name.strip_prefix("cmmc_").and_then(|name| name.split_once("::")) {
            Some((package, module)) => {
                let path = workspace_root().join(package).join("src").join(module.replace("::", "/"));
                path.is_dir() || path.with_extension("rs").is_file()
            }
            None => lock_file.contains(&format!("name = \"{name}\"")),
        };
        assert!(exists, "controller/build.rs names {name}");
    }
}
