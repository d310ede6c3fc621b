//! The input's lines are a MergeSource's spec, an object's labels, its namespace's labels (each as JSON), the
//! object's name, its key, and a key or pattern of the MergeTarget.

#![no_main]

use std::collections::{BTreeMap, BTreeSet};

use cmmc_fuzz::{
    seeds,
    world::{HOME, World, every_key, object},
};
use cmmc_shared::{
    api::{Kind, LabelSet, Name, ObjectRef, Selector, name},
    report::source_problem,
    tools::near_miss,
};
use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};

type Labels = BTreeMap<String, String>;

fn plant() {
    let specs = seeds::nodes().into_iter().filter_map(|node| serde_json::to_value(node).ok());
    let fields = ["selector", "selectorExpressions", "namespaceSelectorExpressions", "source", "target"];
    let seed = |own: Value| {
        let mut spec = every_key();
        fields.iter().filter(|field| !own[field].is_null()).for_each(|field| spec[field] = own[field].clone());
        spec["target"] = json!({"name": "t", "data": spec["target"]["data"].as_str().unwrap_or("k")});
        let key = spec["source"]["data"].as_str().unwrap_or_default().replace('*', "k");
        format!("{spec}\n{}\n{{\"tier\":\"a\"}}\nteam/part\n{key}\n*", spec["selector"])
    };
    seeds::plant("selectors", specs.filter(Value::is_object).map(seed).collect::<BTreeSet<_>>());
}

fuzz_target!(init: plant(), |bytes: &[u8]| {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let mut lines = text.split('\n');
    let [spec, labels, namespace_labels, name, key, pattern] = [(); 6].map(|()| lines.next().unwrap_or_default());
    names(name, key, pattern);
    let Ok(spec) = serde_json::from_str(spec) else { return };
    let name = Name::parse(name, "team").unwrap_or_else(|_| Name::new("team", "part"));
    select(&spec, &read_labels(labels), &read_labels(namespace_labels), &name, key, pattern);
});

/// Kubernetes allows neither `,` nor `=` in a label.
fn read_labels(text: &str) -> Labels {
    let mut labels: Labels = serde_json::from_str(text).unwrap_or_default();
    labels.retain(|key, value| !key.contains([',', '=']) && !value.contains([',', '=']));
    labels
}

fn names(text: &str, key: &str, pattern: &str) {
    if let Ok(name) = Name::parse(text, HOME) {
        assert_eq!(Name::parse(&name.to_string(), "other").ok(), Some(name));
    }
    if let Some(id) = ObjectRef::parse(text) {
        assert_eq!(ObjectRef::parse(&id.to_string()), Some(id));
    }
    assert_eq!(name::overlap(key, pattern), name::overlap(pattern, key));
    assert_eq!(name::distance(key, pattern), name::distance(pattern, key));
    assert!(name::matches(pattern, &pattern.replace('*', &key.replace('*', ""))));
    if name::is_valid_key(key) && name::matches(pattern, key) {
        assert!(name::overlap(pattern, key));
    }
}

fn select(spec: &Value, labels: &Labels, namespace_labels: &Labels, name: &Name, key: &str, pattern: &str) {
    let mut world = World::new(&json!({"target": "out", "data": {pattern: {"strategy": "Lines"}}}), spec);
    let mut part = object(Kind::ConfigMap, &name.namespace, &name.name, &[(key, "p")]);
    part.metadata.labels = Some(labels.clone());
    world.put(part.clone());
    world.catalog.namespaces.insert(name.namespace.clone(), namespace_labels.iter().collect());

    let source = world.catalog.merge_sources.values().next().unwrap();
    matches_as_its_parts_do(&source.selector(), labels);
    matches_as_its_parts_do(&source.namespace_selector(), namespace_labels);
    if name::is_valid_key(key) && name::matches(&source.spec.source.data, key) {
        let (made, any) = (source.target_key(name, key), source.target_pattern());
        assert!(!name::is_valid_key(&made) || name::matches(&any, &made), "{any:?} misses {made:?}");
    }
    assert!(near_miss::find(&world.catalog, &part).iter().all(|miss| !miss.gaps.is_empty()));
    drop(source_problem(&world.catalog, source));
    let written = world.reconcile().next.map(|next| next.data).unwrap_or_default();
    assert!(written.keys().all(|made| name::is_valid_key(made) || made == key), "{written:?}");
}

fn matches_as_its_parts_do(selector: &Selector, labels: &Labels) {
    let expected = selector.0.iter().all(|part| part.admits(labels.get(&part.key).map(String::as_str)));
    assert_eq!(selector.matches(&labels.iter().collect::<LabelSet>()), expected, "{selector}");
    drop(selector.to_string());
}
