//! The manual's YAML: worked examples, parts of resources, and Helm values.

use std::{fs, process::Command};

use cmmc_e2e::{Binaries, Output};
use cmmc_shared::{
    api::{API_VERSION, MergeSource, MergeTarget},
    plan::broken_settings,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::{blocks, pages};
use crate::install::helm;

#[test]
fn every_example_gives_what_its_page_says() {
    let mut counts = [0; 3];
    for (name, page) in pages() {
        for (_, text) in blocks(&page).filter(|(language, _)| *language == "yaml") {
            let example: Value = serde_yaml::from_str(text).unwrap_or_else(|error| panic!("{name}: {error}\n{text}"));
            let (kind, fault) = match &example {
                it if it["settings"].is_object() => (0, merge(it)),
                // Those of that page are other programs' resources.
                it if it["spec"].is_object() && name != "gitops.md" => (1, resource(it)),
                it if it["image"].is_object() => (2, values(text)),
                _ => continue,
            };
            assert_eq!(fault, None, "{name}\n{text}");
            counts[kind] += 1;
        }
    }
    assert!(counts.iter().all(|count| *count > 2), "{counts:?}");
}

fn file(text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn merge(example: &Value) -> Option<String> {
    let resource =
        |kind, spec| json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": "it"}, "spec": spec});
    let object =
        |metadata, text| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": text}});
    let route = json!({"selector": {"is": "part"}, "source": {"data": "k"}, "target": {"name": "it", "data": "k"}});
    let mut items = vec![
        resource("MergeTarget", json!({"target": "out", "data": {"k": example["settings"]}})),
        resource("MergeSource", route),
    ];
    items.extend(example.get("base").map(|base| object(json!({"name": "out"}), base)));
    for (team, text) in example["fragments"].as_object().unwrap() {
        items.push(object(json!({"namespace": team, "name": "part", "labels": {"is": "part"}}), text));
    }
    let manifests = file(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
    let plugin = &Binaries::build().unwrap().plugin;
    let output = Output::of(Command::new(plugin).args(["render", "--key=k", "-f"]).arg(manifests.path()));
    let rejected = example["rejected"].as_object().cloned().unwrap_or_default();
    let is_told = |(team, reason): (&String, &Value)| {
        output.stderr.contains(&format!("{}: ConfigMap {team}/part", reason.as_str().unwrap()))
    };
    let is_right = example["merged"] == output.stdout
        && rejected.iter().all(is_told)
        && output.code == i32::from(!rejected.is_empty());
    (!is_right).then(|| output.to_string())
}

fn resource(example: &Value) -> Option<String> {
    if example["spec"]["source"].is_object() {
        return MergeSource::decode(ObjectMeta::default(), example).spec.undecodable;
    }
    let merge_target = MergeTarget::decode(ObjectMeta::default(), example);
    let broken = broken_settings(&merge_target).first().map(|(_, fault)| fault.to_string());
    merge_target.spec.undecodable.or(broken)
}

fn values(text: &str) -> Option<String> {
    let values = file(text);
    let output = helm(&["template", "cmmc", "deploy/helm/cmmc", "--values", values.path().to_str().unwrap()]);
    (output.code != 0).then(|| output.to_string())
}
