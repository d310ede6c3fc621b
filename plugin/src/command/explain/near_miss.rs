//! A near miss in words: what is wanted, what the object has, and the edit that closes the gap.

use cmmc_shared::{
    api::{MergeSource, Object, ObjectRef, Operator, Requirement},
    tools::near_miss::{self, Gap, Unmet},
};

use crate::{
    load::{Inputs, Origin},
    output::Finding,
};

/// A longer list of MergeSources that are all equally near would not help.
const SHOWN: usize = 3;

pub fn findings(inputs: &Inputs, object: &Object, origin: Option<&Origin>) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for miss in near_miss::find(&inputs.catalog, object).into_iter().take(SHOWN) {
        for gap in miss.gaps {
            let finding = describe(gap, &miss.merge_source, &object.id(), origin);
            if findings.iter().all(|earlier| earlier.remedy != finding.remedy) {
                findings.push(finding);
            }
        }
    }
    findings
}

/// The remedy is a command for a live object, and an edit for one that has an `origin` in a file.
fn describe(gap: Gap, source: &MergeSource, id: &ObjectRef, origin: Option<&Origin>) -> Finding {
    let namespace = &id.name.namespace;
    let key = &source.spec.source.data;
    let finding = |reason, field: &str, wants: String, remedy: String| {
        let mut finding = Finding::of_object(id, reason, format!("MergeSource {} {wants}", source.name()), &remedy);
        finding.at = origin.map(|origin| origin.position(field));
        finding
    };
    match gap {
        Gap::Label(unmet) => {
            let kind = id.kind.to_string().to_lowercase();
            let remedy = match (origin, label(&unmet.wanted)) {
                (None, _) => format!("kubectl label {kind} {} -n {namespace} {}", id.name.name, relabel(&unmet)),
                (Some(_), Some((key, value))) => format!("write `{key}: {value:?}` in metadata.labels"),
                (Some(_), None) => format!("remove {} from metadata.labels", unmet.wanted.key),
            };
            let own = unmet.instead.as_ref().map(|(key, _)| key.as_str()).unwrap_or_default();
            finding("Label", &format!("metadata.labels.{own}"), contrast(&unmet, "objects", "this one"), remedy)
        }
        Gap::NamespaceLabel(unmet) => {
            let mut remedy = format!("kubectl label namespace {namespace} {}", relabel(&unmet));
            if origin.is_some() {
                remedy = format!("pass the Namespace with -f too, or run `{remedy}`");
            }
            finding("NamespaceLabel", "metadata.namespace", contrast(&unmet, "namespaces", namespace), remedy)
        }
        Gap::UnknownNamespace => {
            let selector = source.namespace_selector();
            let wants = format!("selects namespaces with {selector}, and the labels of {namespace} cannot be read");
            let remedy = format!("ask whoever runs the cluster whether {namespace} has those labels");
            finding("NamespaceLabel", "metadata.namespace", wants, remedy)
        }
        Gap::Key { instead: Some(own) } => {
            let wants = format!("takes the key {key}, and this has {own}");
            finding("Key", &format!("data.{own}"), wants, format!("rename {own} to {key}"))
        }
        Gap::Key { instead: None } => {
            finding("Key", "data", format!("takes the key {key}, which this lacks"), format!("add {key} to data"))
        }
    }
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
