//! YAML's standard tags, such as `!!int`, and whether they fit their values.

use std::sync::LazyLock;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use k8s_openapi::jiff::civil::Date;
use regex::Regex;

use super::{Meaning, Node, Shape};

/// The forms that Go's decoder takes.
static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"(?:[01]?[0-9]|2[0-3])(?::[0-5]?[0-9]){2}(?:\.[0-9]+)?";
    let zone = "(?:Z|[-+](?:[01][0-9]|2[0-3]):[0-5][0-9])";
    let pattern = format!("^([0-9]{{4}})-([0-9]{{1,2}})-([0-9]{{1,2}})(?:[Tt]{time}{zone}| {time})?$");
    Regex::new(&pattern).expect("the pattern is sound")
});

/// Whether a node has a standard tag that makes a decoder fail, or read something else than [`Node::to_json`] gives.
pub(crate) fn has_misleading_tag(node: &Node) -> bool {
    let Some(tag) = node.tag.as_deref() else { return false };
    match (tag, node.meaning(), &node.shape) {
        ("!!bool", _, Shape::Scalar(scalar)) => {
            !matches!(&*scalar.text, "true" | "True" | "TRUE" | "false" | "False" | "FALSE")
        }
        ("!!int" | "!!float", Some(Meaning::Int(_)), _)
        | ("!!float", Some(Meaning::Float(_)), _)
        | ("!!null", Some(Meaning::Null), _) => false,
        _ => tag.starts_with("!!"),
    }
}

/// Whether a node has a standard tag that its value does not fit, for which Go's decoder refuses the whole text.
pub(crate) fn has_unfitting_tag(node: &Node) -> bool {
    match (node.tag.as_deref(), &node.shape) {
        (Some("!!binary"), Shape::Scalar(scalar)) => {
            BASE64_STANDARD.decode(scalar.text.replace(['\r', '\n'], "")).is_err()
        }
        (Some("!!timestamp"), Shape::Scalar(scalar)) => date_in(&scalar.text).is_none(),
        (Some("!!set"), Shape::Map(_)) | (Some("!!omap" | "!!pairs"), Shape::List(_)) | (None, _) => false,
        (Some("!!null" | "!!bool" | "!!int" | "!!float"), _) => has_misleading_tag(node),
        // Where `!!str` and its like fit, the parser has dropped them.
        (Some(tag), _) => {
            ["!!str", "!!map", "!!seq", "!!merge", "!!binary", "!!timestamp", "!!set", "!!omap", "!!pairs"]
                .contains(&tag)
        }
    }
}

fn date_in(timestamp: &str) -> Option<Date> {
    let (_, [year, month, day]) = TIMESTAMP.captures(timestamp)?.extract();
    Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()
}
