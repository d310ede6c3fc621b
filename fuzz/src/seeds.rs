//! First inputs, taken from the merge cases and the recipes each time that a target starts.

use std::{collections::BTreeSet, fs, path::Path};

use serde::Deserialize as _;
use serde_yaml::Value;

/// This crate's folder.
pub fn home() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Writes the seeds to `corpus/TARGET`, which libFuzzer then reads.
pub fn plant(target: &str, seeds: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    let folder = home().join("corpus").join(target);
    fs::create_dir_all(&folder).unwrap();
    for (index, seed) in seeds.into_iter().enumerate() {
        fs::write(folder.join(format!("seed-{index}")), seed).unwrap();
    }
}

/// Every node of the merge cases and the recipes.
pub fn nodes() -> Vec<Value> {
    let mut nodes = Vec::new();
    for folder in ["../shared/tests/cases", "../examples"] {
        read(&home().join(folder), &mut nodes);
    }
    nodes
}

/// The strings among those nodes that have some structure. Most are fragments.
pub fn texts() -> BTreeSet<String> {
    nodes().iter().filter_map(Value::as_str).filter(|text| text.contains(['\n', '[', '{'])).map(Into::into).collect()
}

/// The strings of the merge cases that have this strategy.
pub fn texts_of(strategy: &str) -> BTreeSet<String> {
    let has_strategy = |node: &Value| node.get("strategy").is_some_and(|own| own == strategy);
    let mut texts = BTreeSet::new();
    for case in nodes().iter().filter_map(|node| node.get("steps")) {
        let mut parts = Vec::new();
        flatten(case, &mut parts);
        if parts.iter().any(has_strategy) {
            texts.extend(parts.iter().filter_map(Value::as_str).map(String::from));
        }
    }
    texts
}

fn read(path: &Path, nodes: &mut Vec<Value>) {
    if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| read(&entry.unwrap().path(), nodes));
    } else if path.extension().is_some_and(|extension| extension == "yaml") {
        let text = fs::read_to_string(path).unwrap();
        let documents = serde_yaml::Deserializer::from_str(&text).map_while(|each| Value::deserialize(each).ok());
        documents.for_each(|document| flatten(&document, nodes));
    }
}

fn flatten(node: &Value, nodes: &mut Vec<Value>) {
    nodes.push(node.clone());
    match node {
        Value::Sequence(items) => items.iter().for_each(|item| flatten(item, nodes)),
        Value::Mapping(members) => members.values().for_each(|value| flatten(value, nodes)),
        _ => {}
    }
}
