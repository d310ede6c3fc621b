//! Taking over what release 0.2.0 has stored: its ledgers, statuses and notes.

use cmmc_e2e::{Controller, Kind, Output, Plane, Versions, eventually, eventually_eq};
use k8s_openapi::ByteString;
use serde::Deserialize as _;
use serde_json::{Value, json};

use crate::fixture::{await_reconciles, install_components, metric, own_plane};

const LEFT: &str = include_str!("left-by-0.2.0.yaml");

/// One namespace of [`LEFT`], and what its key `k` must become.
struct Case {
    namespace: &'static str,
    kind: Kind,
    /// The new fragment of `a`.
    edit: &'static str,
    edited: &'static str,
    /// Once `a` is deleted.
    removed: &'static str,
}

const CASES: [Case; 5] = [
    Case {
        namespace: "concat",
        kind: Kind::ConfigMap,
        edit: "new\n",
        edited: "base\nnew\nkept\nend\n",
        removed: "base\nkept\nend\n",
    },
    Case {
        namespace: "lines",
        kind: Kind::ConfigMap,
        edit: "new\nboth\n",
        edited: "base\nfirst\nnew\nboth\nkept\n",
        removed: "base\nfirst\nboth\nkept\n",
    },
    Case {
        namespace: "yaml",
        kind: Kind::ConfigMap,
        edit: "- role: new\n- role: base\n",
        edited: "- role: base\n- role: new\n- role: kept\n  id: 007\n",
        removed: "- role: base\n- role: kept\n  id: 007\n",
    },
    Case {
        namespace: "json",
        kind: Kind::ConfigMap,
        edit: "m: {new: {x: 2}}",
        edited: r#"{"base":1,"m":{"new":{"x":2},"kept":{"x":1.10}},"l":[1,2]}"#,
        removed: r#"{"base":1,"m":{"kept":{"x":1.10}},"l":[1,2]}"#,
    },
    Case { namespace: "secret", kind: Kind::Secret, edit: "new: 1", edited: "new: 1\nkept: 1\n", removed: "kept: 1\n" },
];

impl Case {
    /// Key `k` of a version of the target. JSON is given without its layout.
    fn value(&self, target: &Value) -> String {
        let stored = &target["data"]["k"];
        match (self.kind, self.namespace) {
            (Kind::Secret, _) => String::from_utf8(ByteString::deserialize(stored).unwrap().0).unwrap(),
            (_, "json") => stored.as_str().unwrap().split_whitespace().collect(),
            _ => stored.as_str().unwrap().to_owned(),
        }
    }

    #[track_caller]
    fn await_value(&self, plane: &Plane, text: &str) {
        let value = || self.value(&plane.get(self.kind, self.namespace, "out").unwrap());
        eventually_eq(&format!("the target in {}", self.namespace), value, text);
    }
}

fn load(plane: &Plane) {
    for document in serde_yaml::Deserializer::from_str(LEFT) {
        let object = Value::deserialize(document).unwrap();
        eventually("the CRDs to be served", || plane.try_apply(&object.to_string()));
        if let Some(status) = object.get("status") {
            let kind = if object["kind"] == "MergeTarget" { Kind::MergeTarget } else { Kind::MergeSource };
            let [namespace, name] = ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap());
            plane.patch_status(kind, namespace, name, json!({"status": status}));
        }
    }
    plane.apply(
        "apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: secret, name: sa}
rules: [{apiGroups: [''], resources: [secrets], verbs: [get, create, update, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: secret, name: sa}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sa}
subjects: [{kind: ServiceAccount, namespace: secret, name: sa}]",
    );
    let can_i = ["auth", "can-i", "get", "secrets", "-n", "secret", "--as", "system:serviceaccount:secret:sa"];
    eventually_eq("the role to take effect", || Output::of(plane.kubectl().args(can_i)).code, 0);
}

/// The data of each version, without repeats in a row.
fn history(versions: &Versions) -> Vec<Value> {
    let mut history: Vec<_> = versions.all().iter().map(|version| json!({"data": version["data"]})).collect();
    history.dedup();
    history
}

#[test]
fn no_data_changes_and_then_an_edit_and_a_removal_work() {
    let plane = own_plane();
    install_components(&plane, &["impersonation", "secrets"]);
    load(&plane);
    let versions = CASES.map(|case| plane.versions(case.kind, case.namespace, "out"));

    let args = ["--enable-secrets", "--resync-interval=300ms"];
    let controller = Controller::builder(&plane).args(args).start().unwrap();
    let is_ready = |case: Case| {
        let labels = format!("kind=\"MergeTarget\",name=\"t\",namespace=\"{}\",status=\"True\"", case.namespace);
        metric(&controller, &format!("cmmc_resource_condition{{{labels}")) == Some(1.0)
    };
    eventually_eq("this controller to find each target ready", || CASES.map(is_ready), [true; 5]);
    await_reconciles(&controller, 15);

    for (case, versions) in CASES.iter().zip(&versions) {
        assert_eq!(history(versions).len(), 1, "{:#?}", history(versions));
        let field = if case.kind == Kind::Secret { "stringData" } else { "data" };
        plane.patch(case.kind, case.namespace, "a", json!({field: {"k": case.edit}}));
        case.await_value(&plane, case.edited);
        plane.delete(case.kind, case.namespace, "a");
        case.await_value(&plane, case.removed);
    }
    for (case, versions) in CASES.iter().zip(&versions) {
        let history = history(versions);
        let values: Vec<_> = history[1..].iter().map(|version| case.value(version)).collect();
        assert_eq!(values, [case.edited, case.removed]);
        assert!(history.iter().all(|version| version["data"]["theirs"] == history[0]["data"]["theirs"]));
        assert_eq!(versions.deletions(), 0);
    }
}
