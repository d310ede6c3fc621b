//! What a create, an update, a patch or a delete makes of an object. Nothing here stores it.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{Call, Failure, Kind, Shape, Verb, failure::Result};

const MAX_DATA: usize = 1 << 20;
const MAX_ANNOTATIONS: usize = 256 << 10;
/// The largest request that etcd takes, and the largest that its client sends.
const MAX_STORED: usize = 3 << 19;
const MAX_SENT: usize = 2 << 20;

/// The fields of the metadata that only the server sets.
const SERVER_FIELDS: [&str; 5] = ["uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp"];

/// The object after the call, still at its old version. `uid` is for one that is created.
pub fn next(call: &Call, old: Option<&Value>, uid: u64, now: Timestamp) -> Result<Value> {
    let (kind, name, now) = (call.kind, call.object_name(), json!(format!("{now:.0}")));
    let mut new = match (call.verb, old) {
        (Verb::Create, None) => create(call, uid, now),
        (Verb::Create, Some(_)) => {
            return Err(Failure::new(409, "AlreadyExists", format!("{} {name:?} already exists", kind.resource())));
        }
        (_, None) => return Err(Failure::not_found(kind, name)),
        (Verb::Delete, Some(old)) => delete(call, old, now)?,
        (Verb::Patch, Some(old)) => {
            let mut patched = old.clone();
            merge(&mut patched, &call.body);
            update(call, old, patched)?
        }
        (_, Some(old)) => update(call, old, call.body.clone())?,
    };
    (new["apiVersion"], new["kind"]) = (json!(kind.api_version), json!(kind.name));
    fill_and_prune(kind, &mut new);
    validate(kind, name, &new)?;
    Ok(new)
}

/// Whether the object was deleted, and no finalizer keeps it.
pub fn is_gone(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string() && object["metadata"]["finalizers"].is_null()
}

fn create(call: &Call, uid: u64, now: Value) -> Value {
    let mut new = call.body.clone();
    let metadata = &mut new["metadata"];
    SERVER_FIELDS.into_iter().for_each(|field| metadata[field] = Value::Null);
    metadata["uid"] = json!(format!("00000000-0000-0000-0000-{uid:012}"));
    metadata["creationTimestamp"] = now;
    metadata["namespace"] = json!(call.kind.is_namespaced.then_some(&call.namespace));
    if call.kind.shape == Shape::Custom {
        metadata["generation"] = json!(1);
        new["status"] = Value::Null;
    }
    new
}

fn update(call: &Call, old: &Value, mut given: Value) -> Result<Value> {
    let (kind, name, is_custom) = (call.kind, &call.name, call.kind.shape == Shape::Custom);
    let differs = |field| given["metadata"][field].is_string() && given["metadata"][field] != old["metadata"][field];
    if call.verb == Verb::Update && differs("uid") {
        return Err(Failure::conflict(kind, name, "StorageError: invalid object: Precondition failed: UID"));
    }
    if differs("resourceVersion") {
        return Err(Failure::modified(kind, name));
    }
    if is_custom && given["metadata"]["resourceVersion"].is_null() {
        return Err(Failure::invalid(kind, name, "metadata.resourceVersion: must be specified for an update"));
    }
    if call.is_for_status {
        let mut new = old.clone();
        new["status"] = given["status"].take();
        return Ok(new);
    }

    let had = |finalizer| old["metadata"]["finalizers"].as_array().is_some_and(|all| all.contains(finalizer));
    let adds_a_finalizer = !given["metadata"]["finalizers"].as_array().into_iter().flatten().all(had);
    if adds_a_finalizer && old["metadata"]["deletionTimestamp"].is_string() {
        let cause = "metadata.finalizers: Forbidden: no new finalizers can be added if the object is being deleted";
        return Err(Failure::invalid(kind, name, cause));
    }
    for field in SERVER_FIELDS.into_iter().chain(["namespace"]) {
        given["metadata"][field] = old["metadata"][field].clone();
    }
    if is_custom {
        given["status"] = old["status"].clone();
        prune(&mut given["spec"]);
        if given["spec"] != old["spec"] {
            raise_generation(&mut given);
        }
    }
    Ok(given)
}

fn delete(call: &Call, old: &Value, now: Value) -> Result<Value> {
    for (field, label) in [("uid", "UID"), ("resourceVersion", "ResourceVersion")] {
        let wanted = &call.body["preconditions"][field];
        if wanted.is_string() && *wanted != old["metadata"][field] {
            return Err(Failure::conflict(call.kind, &call.name, &format!("Precondition failed: {label}")));
        }
    }
    let mut new = old.clone();
    if old["metadata"]["deletionTimestamp"].is_null() {
        new["metadata"]["deletionTimestamp"] = now;
        raise_generation(&mut new);
    }
    Ok(new)
}

fn raise_generation(object: &mut Value) {
    object["metadata"]["generation"] = json!(object["metadata"]["generation"].as_u64().map(|before| before + 1));
}

/// A JSON merge patch. The nulls that it leaves are pruned later.
fn merge(value: &mut Value, patch: &Value) {
    match (value, patch) {
        (Value::Object(fields), Value::Object(changes)) => {
            changes.iter().for_each(|(name, change)| merge(fields.entry(name).or_insert(Value::Null), change));
        }
        (value, _) => *value = patch.clone(),
    }
}

fn prune(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(prune);
    }
}

fn fill_and_prune(kind: Kind, object: &mut Value) {
    match kind.shape {
        Shape::Custom if object["status"]["observedGeneration"].is_null() => {
            object["status"]["observedGeneration"] = json!(-1);
        }
        Shape::Encoded if object["type"].is_null() => object["type"] = json!("Opaque"),
        _ => {}
    }
    prune(object);
    let is_empty = |it: &Value| it.as_object().is_some_and(serde_json::Map::is_empty) || *it == json!([]);
    let drop_empty = |value: &mut Value| value.as_object_mut().map(|all| all.retain(|_, field| !is_empty(field)));
    drop_empty(&mut object["metadata"]);
    if kind.shape != Shape::Custom {
        drop_empty(object);
    }
}

fn validate(kind: Kind, name: &str, object: &Value) -> Result<()> {
    fn texts(map: &Value) -> impl Iterator<Item = (&String, &str)> {
        map.as_object().into_iter().flatten().map(|(key, value)| (key, value.as_str().unwrap_or_default()))
    }
    let decoded = |text: &str| text.trim_end_matches('=').len() * 3 / 4;
    let data: usize = match kind.shape {
        Shape::Text => {
            let binary = texts(&object["binaryData"]).map(|(_, text)| decoded(text));
            texts(&object["data"]).map(|(_, text)| text.len()).chain(binary).sum()
        }
        Shape::Encoded => texts(&object["data"]).map(|(_, text)| decoded(text)).sum(),
        Shape::Plain | Shape::Custom => 0,
    };
    let annotations = texts(&object["metadata"]["annotations"]).map(|(key, text)| key.len() + text.len()).sum();
    let data_field = if kind.shape == Shape::Text { "[]" } else { "data" };
    for (field, size, limit) in [("metadata.annotations", annotations, MAX_ANNOTATIONS), (data_field, data, MAX_DATA)] {
        if size > limit {
            return Err(Failure::invalid(
                kind,
                name,
                &format!("{field}: Too long: may not be more than {limit} bytes"),
            ));
        }
    }
    Ok(())
}

/// Whether etcd takes an object with this JSON. Go writes each of `<`, `>` and `&` as six bytes.
pub fn check_stored_size(kind: Kind, json: &str) -> Result<()> {
    if kind.shape != Shape::Custom || json.len() * 6 <= MAX_STORED {
        return Ok(());
    }
    match json.len() + 5 * json.bytes().filter(|byte| matches!(byte, b'<' | b'>' | b'&')).count() {
        ..=MAX_STORED => Ok(()),
        size if size <= MAX_SENT => Err(Failure::new(500, "", "etcdserver: request is too large")),
        size => {
            let cause = format!("trying to send message larger than max ({size} vs. {MAX_SENT})");
            Err(Failure::new(500, "", format!("rpc error: code = ResourceExhausted desc = {cause}")))
        }
    }
}
