//! Which writes the API server sends to the webhook. Nothing listens and the policy is `Fail`, so those writes fail.

use cmmc_e2e::{Controller, Plane, Port, eventually_eq};
use cmmc_shared::api::{API_VERSION, annotation};
use serde_json::{Value, json};

use super::webhook::{certify, point};
use crate::{fixture::own_plane, install::kubectl};

const TENANT: &str = "system:serviceaccount:default:deployer";

/// Whether this user's write would be sent. The group gives every user the right to it.
#[track_caller]
fn is_sent(plane: &Plane, user: &str, object: &Value) -> bool {
    let apply = ["apply", "--dry-run=server", "--as", user, "--as-group=system:masters"];
    let output = kubectl(plane, &[&apply[..], &Plane::WITHOUT_SCHEMAS].concat(), object);
    let is_sent = output.stderr.contains("failed calling webhook");
    assert!(is_sent || output.code == 0, "{output}");
    is_sent
}

fn fragment(namespace: &str, name: &str) -> Value {
    let metadata = json!({"namespace": namespace, "name": name, "labels": {"into": "auth"}});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": "a"}})
}

/// The object with another value at this path.
fn with(object: &Value, path: &[&str], value: Value) -> Value {
    let mut object = object.clone();
    *path.iter().fold(&mut object, |parent, field| &mut parent[field]) = value;
    object
}

#[test]
fn only_a_write_that_the_webhook_could_refuse_is_sent_to_it() {
    let (plane, folder, port) = (own_plane(), tempfile::tempdir().unwrap(), Port::reserve().unwrap());
    let (new, stored) = (fragment("default", "new"), fragment("default", "stored"));
    let metadata = json!({"namespace": "kube-system", "name": "auth"});
    let spec = json!({"target": "out", "data": {"k": {}}});
    let merge_target = json!({"apiVersion": API_VERSION, "kind": "MergeTarget", "metadata": metadata, "spec": spec});
    for object in [&stored, &merge_target] {
        assert_eq!(kubectl(&plane, &["apply"], object).code, 0);
    }
    point(&plane, certify(folder.path(), &[]), port.number(), Some("Fail"));
    eventually_eq("the API server to call", || is_sent(&plane, TENANT, &new), true);

    for (user, expected) in [
        ("alice", true),
        ("system:admin", true),
        ("system:apiserver", false),
        ("system:kube-controller-manager", false),
        ("system:node:worker", false),
        ("system:serviceaccount:kube-system:root-ca-cert-publisher", false),
        (Controller::USER, false),
    ] {
        assert_eq!(is_sent(&plane, user, &new), expected, "{user}");
    }
    for namespace in ["kube-system", "kube-node-lease", "kube-public", Controller::NAMESPACE] {
        assert!(!is_sent(&plane, TENANT, &fragment(namespace, "new")), "{namespace}");
    }
    let retargeted = with(&merge_target, &["spec", "target"], json!("other"));
    for (object, expected) in [
        (with(&new, &["metadata", "labels"], json!({})), false),
        (with(&new, &["metadata", "labels", "config.cmmc.k8s.cash.app/contract"], json!("true")), false),
        (with(&new, &["metadata", "annotations", annotation::LEDGER], json!("1:")), false),
        (with(&stored, &["metadata", "annotations", "a"], json!("b")), false),
        (with(&stored, &["metadata", "labels", "a"], json!("b")), true),
        (with(&stored, &["data", "k"], json!("b")), true),
        (with(&stored, &["binaryData", "b"], json!("AA==")), true),
        (with(&merge_target, &["metadata", "finalizers"], json!(["example.com/keep"])), false),
        (retargeted.clone(), true),
    ] {
        assert_eq!(is_sent(&plane, TENANT, &object), expected, "{object}");
    }

    let narrowed = certify(folder.path(), &["webhook.objectSelector.matchLabels.into=other"]);
    point(&plane, narrowed, port.number(), Some("Fail"));
    eventually_eq("the selector to apply", || is_sent(&plane, TENANT, &new), false);
    assert!(is_sent(&plane, TENANT, &with(&new, &["metadata", "labels", "into"], json!("other"))));
    assert!(is_sent(&plane, TENANT, &retargeted));
}
