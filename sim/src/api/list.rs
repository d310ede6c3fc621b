//! Lists. Every page of one is cut from the same version.

use std::borrow::Cow;

use cmmc_shared::api::API_VERSION;
use serde_json::json;

use super::{Call, Failure, Object, failure::Result, store::Store};

pub fn list(store: &Store, call: &Call) -> Result<String> {
    let selector = call.selector()?;
    let (version, skipped) = start(store, call)?;
    let objects = store.snapshot(call.kind, &call.namespace, version)?;
    let mut rest = objects.values().filter(|object| selector.matches(&object.value)).skip(skipped);
    let limit = call.number("limit").and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX);
    let items: Vec<_> = rest.by_ref().take(limit).map(|object| item(object, call)).collect();

    let mut metadata = json!({"resourceVersion": version.to_string()});
    if rest.next().is_some() {
        metadata["continue"] = json!(format!("{version}-{}", skipped + items.len()));
    }
    let (api_version, kind) = match call.kind {
        _ if call.wants_metadata => ("meta.k8s.io/v1", "PartialObjectMetadata"),
        kind => (kind.api_version, kind.name),
    };
    let items = items.join(",");
    Ok(format!(r#"{{"kind":"{kind}List","apiVersion":"{api_version}","metadata":{metadata},"items":[{items}]}}"#))
}

/// In a list, a whole object of a built-in kind does not say which kind that is.
fn item<'a>(object: &'a Object, call: &Call) -> Cow<'a, str> {
    if call.wants_metadata || call.kind.api_version == API_VERSION {
        return object.text(call.wants_metadata).into();
    }
    let mut fields = object.value.as_object().cloned().unwrap_or_default();
    fields.remove("apiVersion");
    fields.remove("kind");
    json!(fields).to_string().into()
}

/// The version to list at, and how many objects the earlier pages had.
fn start(store: &Store, call: &Call) -> Result<(u64, usize)> {
    let (current, matching) = (store.version(), call.parameter("resourceVersionMatch"));
    let (version, skipped) = match (call.parameter("continue"), call.number("resourceVersion")) {
        ("", Some(asked)) if matching == "Exact" || asked > current => (asked, 0),
        ("", _) => (current, 0),
        _ if !matching.is_empty() => {
            let cause = "resourceVersionMatch: Forbidden: resourceVersionMatch is forbidden when continue is provided";
            return Err(Failure::new(422, "Invalid", format!("ListOptions.meta.k8s.io \"\" is invalid: {cause}")));
        }
        (_, Some(_)) => {
            return Err(Failure::bad_request("specifying resource version is not allowed when using continue"));
        }
        (token, None) => token
            .split_once('-')
            .and_then(|(version, skipped)| version.parse().ok().zip(skipped.parse().ok()))
            .ok_or_else(|| Failure::bad_request("invalid continue token"))?,
    };
    if version > current {
        let message = format!("Timeout: Too large resource version: {version}, current: {current}");
        return Err(Failure::new(504, "Timeout", message));
    }
    Ok((version, skipped))
}
