//! Kubernetes' own decoder, through kubectl, reads what we write as it reads the fragment that we were given.

#[path = "../../../shared/tests/merge/generate.rs"]
mod generate;

use std::fs;
use std::process::Command;
use std::sync::Arc;

use cmmc_e2e::{Output, Tool};
use cmmc_shared::api::{MergeSource, MergeTarget};
use cmmc_shared::document::parse_one;
use cmmc_shared::object::Object;
use cmmc_shared::plan::plan;
use cmmc_shared::select::{Body, Catalog, Head};
use serde_json::{Value, json};

/// Generated documents, each with the fields that make kubectl take it for an object.
fn inputs() -> Vec<String> {
    let object = |(seed, mut rng)| {
        format!("apiVersion: test/v1\nkind: Sample\nmetadata: {{name: s{seed}}}\n{}", generate::document(&mut rng))
    };
    generate::seeds(1000).map(object).collect()
}

/// The value of a key that has this one fragment.
fn merged(strategy: &str, fragment: &str) -> String {
    let metadata = || serde_json::from_value(json!({"namespace": "a", "name": "a"})).expect("metadata decodes");
    let spec = json!({"spec": {"target": "out", "data": {"k": {"strategy": strategy}}}});
    let merge_target = Arc::new(MergeTarget::decode(metadata(), &spec));
    let spec = json!({"spec": {"source": {"data": "k"}, "target": {"name": "a", "data": "k"}}});
    let source = Object { metadata: metadata(), data: [("k".into(), fragment.into())].into(), ..Object::default() };

    let mut catalog = Catalog::default();
    catalog.merge_sources.insert(merge_target.name(), MergeSource::decode(metadata(), &spec).into());
    catalog.objects.insert(source.id(), Head::of(&source.metadata));
    let mut snapshot = catalog.snapshot(&merge_target);
    snapshot.live = Body::Missing;
    snapshot.feeds[0].members[0].body = Body::Read(source.into());
    let plan = plan(&snapshot);
    assert_eq!(plan.problems(), [], "{fragment}");
    plan.next.expect("the target is created").data["k"].text().expect("the value is text").to_owned()
}

/// The `spec` of each document, as kubectl reads it. It runs with no cluster.
fn decoded(documents: &[String]) -> Vec<Value> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    for (index, text) in documents.iter().enumerate() {
        fs::write(folder.path().join(format!("{index:08}.yaml")), text).expect("a document is saved");
    }
    let mut kubectl = Command::new(Tool::Kubectl.path().expect("kubectl is installed"));
    kubectl.env("KUBECONFIG", folder.path().join("none")).env("KUBERC", "off");
    let output = Output::of(kubectl.args(["label", "--local", "-o", "json", "read=yes", "-f"]).arg(folder.path()));
    assert_eq!(output.code, 0, "{}", output.stderr);
    let objects = serde_json::Deserializer::from_str(&output.stdout).into_iter::<Value>();
    let specs: Vec<_> = objects.map(|object| by_value(&object.expect("kubectl prints JSON")["spec"])).collect();
    assert_eq!(specs.len(), documents.len());
    specs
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

#[test]
fn yaml_output_means_what_its_input_meant() {
    let inputs = inputs();
    assert_alike(&inputs, &decoded(&inputs.iter().map(|input| merged("Yaml", input)).collect::<Vec<_>>()));
}

#[test]
fn json_output_means_what_its_input_meant() {
    let inputs = inputs();
    assert_alike(&inputs, &decoded(&inputs.iter().map(|input| merged("Json", input)).collect::<Vec<_>>()));
}

#[test]
fn schemas_and_rules_see_what_kubernetes_sees() {
    let inputs = inputs();
    let seen = |input: &String| by_value(&parse_one(input).unwrap().unwrap().to_json()["spec"]);
    assert_alike(&inputs, &inputs.iter().map(seen).collect::<Vec<_>>());
}
