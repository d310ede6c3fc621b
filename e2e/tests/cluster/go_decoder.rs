//! Kubernetes' own decoder, through kubectl, reads what we write as it reads the fragment or base that we were given.

#[path = "../../../shared/tests/merge/generate.rs"]
mod generate;
mod styles;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use cmmc_e2e::{LEAN_GO, Output, Tool};
use cmmc_shared::api::Object;
use cmmc_shared::api::Reason;
use cmmc_shared::api::{MergeSource, MergeTarget};
use cmmc_shared::format::document::parse_one;
use cmmc_shared::plan::{Plan, plan};
use cmmc_shared::select::{Body, Catalog, Head};
use serde_json::{Value, json};

/// A generated `spec`, with the fields that make kubectl take it for an object. Its name tells its seed.
fn object(seed: u64, spec: &str) -> String {
    format!("apiVersion: test/v1\nkind: Sample\nmetadata: {{name: seed-{seed}}}\n{spec}")
}

fn layouts(seeds: u64) -> impl Iterator<Item = String> {
    generate::seeds(seeds).map(|(seed, mut rng)| object(seed, &styles::document(&mut rng)))
}

fn inputs() -> Vec<String> {
    let scalars = generate::seeds(1000).map(|(seed, mut rng)| object(seed, &generate::document(&mut rng)));
    scalars.chain(layouts(500)).collect()
}

/// The plan for a target whose key has this one fragment.
fn planned(strategy: &str, fragment: &str, live: Body) -> Plan {
    let metadata = || serde_json::from_value(json!({"namespace": "a", "name": "a"})).expect("metadata decodes");
    let spec = json!({"spec": {"target": "out", "data": {"k": {"strategy": strategy}}}});
    let merge_target = Arc::new(MergeTarget::decode(metadata(), &spec));
    let spec = json!({"spec": {"source": {"data": "k"}, "target": {"name": "a", "data": "k"}}});
    let source = holding("a", fragment);

    let mut catalog = Catalog::default();
    catalog.merge_sources.insert(merge_target.name(), MergeSource::decode(metadata(), &spec).into());
    catalog.objects.insert(source.id(), Head::of(&source.metadata));
    let mut snapshot = catalog.snapshot(&merge_target);
    snapshot.live = live;
    snapshot.feeds[0].sources[0].stage = Body::Read(source.into()).into();
    plan(&snapshot)
}

fn holding(name: &str, text: &str) -> Object {
    let metadata = serde_json::from_value(json!({"namespace": "a", "name": name})).expect("metadata decodes");
    Object { metadata, data: [("k".into(), text.into())].into(), ..Object::default() }
}

fn value(target: &Object) -> String {
    target.data["k"].text().expect("the value is text").to_owned()
}

/// The value of a key that has this one fragment.
fn merged(strategy: &str, fragment: &str) -> String {
    let plan = planned(strategy, fragment, Body::Missing);
    assert_eq!(plan.problems(), [], "{fragment}");
    value(&plan.next.expect("the target is created"))
}

/// The value of a key that had this base, after an entry came and went.
fn rewritten(strategy: &str, base: &str) -> String {
    let step = |live: Object, fragment: &str| {
        let plan = planned(strategy, fragment, Body::Read(live.into()));
        assert_eq!(plan.problems(), [], "{base}");
        let next = plan.next.expect("the target stays");
        assert_eq!(value(&next).contains("visitor"), !fragment.is_empty(), "{base}");
        next
    };
    value(&step(step(holding("out", base), "visitor: 1"), ""))
}

/// The objects that kubectl prints when it runs in `folder`, with no cluster.
fn kubectl(folder: &Path, args: &[&str]) -> Vec<Value> {
    let mut kubectl = Command::new(Tool::Kubectl.path().expect("kubectl is installed"));
    kubectl
        .envs(LEAN_GO.iter().copied())
        .current_dir(folder)
        .env("KUBECONFIG", folder.join("none"))
        .env("KUBERC", "off");
    let output = Output::of(kubectl.args(args).args(["--local", "-o", "json"]));
    assert_eq!(output.code, 0, "{}", output.stderr);
    let objects = serde_json::Deserializer::from_str(&output.stdout).into_iter::<Value>();
    objects.map(|object| object.expect("kubectl prints JSON")).collect()
}

/// The `spec` of each document, as kubectl reads it.
fn decoded(documents: &[String]) -> Vec<Value> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    for (index, text) in documents.iter().enumerate() {
        fs::write(folder.path().join(format!("{index:08}.yaml")), text).expect("a document is saved");
    }
    let objects = kubectl(folder.path(), &["label", "read=yes", "-f", "."]);
    assert_eq!(objects.len(), documents.len());
    objects.iter().map(|object| by_value(&object["spec"])).collect()
}

/// JSON has one kind of number, so `1.0` is `1`. Integers that a float cannot hold stay exact.
fn by_value(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(by_value).collect(),
        Value::Object(members) => members.iter().map(|(key, value)| (key, by_value(value))).collect(),
        Value::Number(number) if number.as_i64().is_none_or(|whole| whole.unsigned_abs() < 1 << 53) => {
            json!(number.as_f64())
        }
        other => other.clone(),
    }
}

fn assert_alike(inputs: &[String], found: &[Value]) {
    for ((input, wanted), found) in inputs.iter().zip(decoded(inputs)).zip(found) {
        assert_eq!(*found, wanted, "{input:?}");
    }
}

/// `input` with quotes on the keys that Go would rename, since under Json a key keeps its text.
fn with_named_keys(input: &str) -> String {
    let mut text = input.to_owned();
    for key in ["on", "no", "010", "y", "off", "0x10"] {
        for (before, after) in [" ", "\t", "\n", "{", ","].map(|before| (before, ":")).into_iter().chain([("? ", "")]) {
            text = text.replace(&format!("{before}{key}{after}"), &format!("{before}'{key}'{after}"));
        }
    }
    text
}

fn assert_yaml_alike(write: fn(&str, &str) -> String) {
    let inputs = inputs();
    assert_alike(&inputs, &decoded(&inputs.iter().map(|input| write("Yaml", input)).collect::<Vec<_>>()));
}

fn assert_json_alike(write: fn(&str, &str) -> String) {
    let inputs = inputs();
    let written = |input: &String| {
        let json = write("Json", input);
        assert!(serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok(), "{input:?} as {json}");
        assert!(input.contains("'1e999'") || !json.contains("\"1e999\""), "{input:?} as {json}");
        // kubectl's JSON reader refuses 1e999. After a comment it reads YAML, and gives the text, as for the input.
        if json.contains("1e999") { format!("#\n{json}") } else { json }
    };
    let named: Vec<_> = inputs.iter().map(|input| with_named_keys(input)).collect();
    assert_alike(&named, &decoded(&inputs.iter().map(written).collect::<Vec<_>>()));
}

#[test]
fn yaml_output_means_what_its_input_meant() {
    assert_yaml_alike(merged);
}

#[test]
fn json_output_means_what_its_input_meant() {
    assert_json_alike(merged);
}

#[test]
fn a_yaml_base_means_the_same_after_an_entry_came_and_went() {
    assert_yaml_alike(rewritten);
}

#[test]
fn a_json_base_means_the_same_after_an_entry_came_and_went() {
    assert_json_alike(rewritten);
}

#[test]
fn yaml_keeps_a_foreign_tag_and_json_refuses_it() {
    for input in layouts(200).filter(|input| input.contains("two words")) {
        let tagged = input.replace("two words", "!own two words");
        let count = merged("Yaml", &input).matches("two words").count();
        assert_eq!(merged("Yaml", &tagged).matches("!own two words").count(), count, "{tagged:?}");
        let problems = planned("Json", &tagged, Body::Missing).problems();
        assert!(problems.iter().any(|problem| problem.reason == Reason::Syntax), "{tagged:?}");
    }
}

/// kubectl adds a last newline to a manifest, but reads a patch as it is.
#[test]
fn a_block_that_ends_the_text_means_what_it_meant() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    fs::write(folder.path().join("empty.yaml"), object(0, "")).expect("a document is saved");
    let (mut cases, mut outputs) = (Vec::new(), Vec::new());
    for ((seed, mut rng), header) in generate::seeds(12).zip(["|", ">", "|+", ">+", "|-", "|1"].into_iter().cycle()) {
        let input = object(seed, &styles::unended(&mut rng, header));
        let patched = kubectl(folder.path(), &["patch", "-f", "empty.yaml", "--type=merge", "-p", &input]);
        for strategy in ["Yaml", "Json"] {
            for output in [merged(strategy, &input), rewritten(strategy, &input)] {
                cases.push((input.clone(), patched[0]["spec"].clone()));
                outputs.push(output);
            }
        }
    }
    for ((input, wanted), found) in cases.into_iter().zip(decoded(&outputs)) {
        assert_eq!(found, wanted, "{input:?}");
    }
}

#[test]
fn schemas_and_rules_see_what_kubernetes_sees() {
    let inputs = inputs();
    let seen = |input: &String| by_value(&parse_one(input).unwrap().unwrap().to_json()["spec"]);
    assert_alike(&inputs, &inputs.iter().map(seen).collect::<Vec<_>>());
}
