//! A near miss in words: what is wanted, what the object has, and the edit that closes the gap.

use cmmc_shared::{
    api::{Object, Operator, Requirement},
    tools::near_miss::{Gap, Unmet},
};

use crate::{
    load::{Origin, World},
    output::Finding,
};

/// More than these, all equally near, are no clue.
const SHOWN: usize = 3;

pub fn findings(world: &World, object: &Object, origin: Option<&Origin>) -> Vec<Finding> {
    let id = object.id();
    let (namespace, name, kind) = (&id.name.namespace, &id.name.name, id.kind.to_string().to_lowercase());
    let mut findings: Vec<Finding> = Vec::new();
    for miss in world.catalog.near_misses(object).into_iter().take(SHOWN) {
        let (source, key) = (miss.merge_source.name(), &miss.merge_source.spec.source.data);
        for gap in miss.gaps {
            let (reason, wish, remedy, path) = match gap {
                Gap::Label(unmet) => {
                    let remedy = match (origin, label(&unmet.wanted)) {
                        (None, _) => format!("kubectl label {kind} {name} -n {namespace} {}", relabel(&unmet)),
                        (Some(_), Some((key, value))) => format!("write `{key}: {value:?}` in metadata.labels"),
                        (Some(_), None) => format!("remove {} from metadata.labels", unmet.wanted.key),
                    };
                    let own = unmet.instead.as_ref().map(|(key, _)| key.as_str()).unwrap_or_default();
                    ("Label", contrast(&unmet, "objects", "this one"), remedy, format!("metadata.labels.{own}"))
                }
                Gap::NamespaceLabel(unmet) => {
                    let remedy = format!("kubectl label namespace {namespace} {}", relabel(&unmet));
                    let remedy = if origin.is_some() {
                        format!("pass the Namespace with -f too, or run `{remedy}`")
                    } else {
                        remedy
                    };
                    ("NamespaceLabel", contrast(&unmet, "namespaces", namespace), remedy, "metadata.namespace".into())
                }
                Gap::UnknownNamespace => (
                    "NamespaceLabel",
                    format!(
                        "selects namespaces with {}, and the labels of {namespace} cannot be read",
                        miss.merge_source.namespace_selector()
                    ),
                    format!("ask whoever runs the cluster whether {namespace} has those labels"),
                    "metadata.namespace".into(),
                ),
                Gap::Key { instead: Some(own) } => (
                    "Key",
                    format!("takes the key {key}, and this has {own}"),
                    format!("rename {own} to {key}"),
                    format!("data.{own}"),
                ),
                Gap::Key { instead: None } => (
                    "Key",
                    format!("takes the key {key}, which this lacks"),
                    format!("add {key} to data"),
                    "data".into(),
                ),
            };
            let mut finding = Finding::of_object(&id, reason, format!("MergeSource {source} {wish}"), &remedy);
            finding.at = origin.map(|origin| origin.position(&path));
            if findings.iter().all(|earlier| earlier.remedy != finding.remedy) {
                findings.push(finding);
            }
        }
    }
    findings
}

fn contrast(unmet: &Unmet, things: &str, this: &str) -> String {
    let has = unmet.instead.as_ref().map_or("no such label".into(), |(key, value)| format!("{key}={value}"));
    format!("selects {things} with {}, and {this} has {has}", unmet.wanted)
}

/// A label that passes, or None if having none does.
fn label(wanted: &Requirement) -> Option<(&str, &str)> {
    match wanted.operator {
        Operator::In | Operator::Exists => Some((&wanted.key, wanted.values.first().map_or("true", String::as_str))),
        Operator::NotIn | Operator::DoesNotExist => None,
    }
}

/// The arguments of `kubectl label`. A selector can hold any text, and a person will paste this into a shell.
fn relabel(unmet: &Unmet) -> String {
    let key = &unmet.wanted.key;
    let word = label(&unmet.wanted).map_or_else(|| format!("{key}-"), |(key, value)| format!("{key}={value}"));
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=".contains(c));
    let word = if is_plain { word } else { format!("'{}'", word.replace('\'', r"'\''")) };
    let replaces = label(&unmet.wanted).is_some() && unmet.instead.as_ref().is_some_and(|(own, _)| own == key);
    word + if replaces { " --overwrite" } else { "" }
}
