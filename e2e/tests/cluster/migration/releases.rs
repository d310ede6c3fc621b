//! Taking over what earlier releases have stored: their ledgers, statuses, notes and revisions.

use cmmc_e2e::{Controller, Kind, Output, Plane, PooledPlane, Versions, eventually, eventually_eq};
use cmmc_shared::api::label;
use k8s_openapi::ByteString;
use serde::Deserialize as _;
use serde_json::{Value, json};

use crate::fixture::{await_reconciles, install_components, metric, own_plane};

const LEFT_BY_0_2: &str = include_str!("left-by-0.2.0.yaml");
const LEFT_BY_0_3: &str = include_str!("left-by-0.3.0.yaml");
const BY_HAND: &str = "# by hand\n";

/// One namespace of what a release has left, and what its key `k` must become.
struct Case {
    namespace: &'static str,
    kind: Kind,
    /// The new fragment of `a`.
    edit: &'static str,
    edited: &'static str,
    /// Once `a` is deleted.
    removed: &'static str,
}

/// The namespaces that both releases have left.
const SINCE_0_2: [Case; 5] = [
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

const SINCE_0_3: [Case; 5] = [
    Case {
        namespace: "toml",
        kind: Kind::ConfigMap,
        edit: "[[t]]\nnew = 1\n",
        edited: "base = 1\n\n[[t]]\nnew = 1\n\n[[t]]\nkept = 0x10\n",
        removed: "base = 1\n\n[[t]]\nkept = 0x10\n",
    },
    Case {
        namespace: "ini",
        kind: Kind::ConfigMap,
        edit: "[s]\nnew = 1\n",
        edited: "[s]\nbase = 1\nnew = 1\n\n[t]\nkept\n",
        removed: "[s]\nbase = 1\n\n[t]\nkept\n",
    },
    Case {
        namespace: "env",
        kind: Kind::ConfigMap,
        edit: "export gone=2\n",
        edited: "base=1\nexport gone=2\nkept=two words\n",
        removed: "base=1\nkept=two words\n",
    },
    Case {
        namespace: "properties",
        kind: Kind::ConfigMap,
        edit: "gone=2\n",
        edited: "base=1\np=2\ngone=2\nkept=1\n",
        removed: "base=1\np=2\nkept=1\n",
    },
    Case {
        namespace: "adopted",
        kind: Kind::ConfigMap,
        edit: "- new\n",
        edited: "- kept\n- new\n- base\n",
        removed: "- kept\n- base\n",
    },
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

    /// The revision and the source of each row that `kubectl cmmc history` shows, such as `1 lines/a`.
    fn history(&self, plane: &Plane) -> Vec<String> {
        let shown = plane.cmmc(&["history", "t", "-n", self.namespace, "-o", "json"]);
        let model: Value = serde_json::from_str(&shown.stdout).unwrap_or_else(|_| panic!("{shown}"));
        let mut rows = model["items"].as_array().unwrap().clone();
        // A Secret's revisions are tied to its UID, which `load` cannot keep. That shows as a gap, with no revision.
        if self.kind == Kind::Secret {
            rows.retain(|row| !row["revision"].is_null());
        }
        rows.iter().map(|row| format!("{} {}", row["revision"], row["source"].as_str().unwrap())).collect()
    }

    /// The rows of the one revision that 0.3.0 has left.
    fn first_revision(&self) -> Vec<String> {
        match self.namespace {
            "adopted" => vec!["1 (base)".into()],
            namespace => vec![format!("1 {namespace}/a"), format!("1 {namespace}/b")],
        }
    }
}

/// Stores the objects as they were left. A MergeTarget gets a new UID, so its revisions are pointed at that.
fn load(plane: &Plane, left: &str) {
    for document in serde_yaml::Deserializer::from_str(left) {
        let mut object = Value::deserialize(document).unwrap();
        if object["kind"] == "MergeRevision" {
            let metadata = &mut object["metadata"];
            let owner = plane.get(Kind::MergeTarget, metadata["namespace"].as_str().unwrap(), "t").unwrap();
            metadata["labels"][label::REVISION_OF] = owner["metadata"]["uid"].clone();
            metadata["ownerReferences"][0]["uid"] = owner["metadata"]["uid"].clone();
        }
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

/// A cluster that a release has left, which today's controller has taken over.
struct Upgraded {
    targets: Vec<Target>,
    _controller: Controller,
    plane: PooledPlane,
}

/// A target, with every version since before the upgrade.
struct Target {
    case: &'static Case,
    versions: Versions,
}

impl Target {
    /// The value of `k` in each version, without repeats in a row.
    fn values(&self) -> Vec<String> {
        let mut values: Vec<_> = self.versions.all().iter().map(|version| self.case.value(version)).collect();
        values.dedup();
        values
    }

    /// Waits until `k` has had just these values since the upgrade. One that began with a comment must keep that.
    #[track_caller]
    fn await_writes(&self, texts: &[&str]) {
        let first = self.values().remove(0);
        let comment = if first.starts_with(BY_HAND) { BY_HAND } else { "" };
        let mut expected = vec![first];
        expected.extend(texts.iter().map(|text| format!("{comment}{text}")));
        eventually_eq(&format!("the target in {}", self.case.namespace), || self.values(), expected);
    }
}

impl Upgraded {
    fn start(left: &str, cases: impl IntoIterator<Item = &'static Case>) -> Self {
        let plane = own_plane();
        install_components(&plane, &["impersonation", "secrets"]);
        load(&plane, left);
        let record = |case: &'static Case| Target { case, versions: plane.versions(case.kind, case.namespace, "out") };
        let targets: Vec<_> = cases.into_iter().map(record).collect();

        let args = ["--enable-secrets", "--resync-interval=300ms"];
        let controller = Controller::builder(&plane).args(args).start().unwrap();
        for Target { case, .. } in &targets {
            let labels = format!("kind=\"MergeTarget\",name=\"t\",namespace=\"{}\",status=\"True\"", case.namespace);
            let ready = || metric(&controller, &format!("cmmc_resource_condition{{{labels}"));
            eventually_eq(&format!("this controller to find {} ready", case.namespace), ready, Some(1.0));
        }
        await_reconciles(&controller, 30);
        Self { targets, _controller: controller, plane }
    }

    fn assert_no_data_changed(&self) {
        for Target { case, versions } in &self.targets {
            let all = versions.all();
            assert!(all.iter().all(|version| version["data"] == all[0]["data"]), "{}: {all:#?}", case.namespace);
        }
    }

    /// Edits the source `a` in each namespace, which must be the first write of `k`.
    fn edit(&self) {
        for target in &self.targets {
            let case = target.case;
            let field = if case.kind == Kind::Secret { "stringData" } else { "data" };
            self.plane.patch(case.kind, case.namespace, "a", json!({field: {"k": case.edit}}));
            target.await_writes(&[case.edited]);
        }
    }

    /// Deletes the source `a` in each namespace, which must be the second write of `k`.
    fn remove(&self) {
        for target in &self.targets {
            let Target { case, versions } = target;
            self.plane.delete(case.kind, case.namespace, "a");
            target.await_writes(&[case.edited, case.removed]);
            let all = versions.all();
            assert!(all.iter().all(|version| version["data"]["theirs"] == all[0]["data"]["theirs"]));
            assert_eq!(versions.deletions(), 0);
        }
    }

    /// Waits until each history has what 0.3.0 has left, and then these revisions of the source `a`, with no gap.
    fn await_history(&self, revisions: &[u32]) {
        for Target { case, .. } in &self.targets {
            let mut rows = case.first_revision();
            rows.extend(revisions.iter().map(|revision| format!("{revision} {}/a", case.namespace)));
            eventually_eq("the history", || case.history(&self.plane), rows);
        }
    }
}

#[test]
fn from_0_2_no_data_changes_and_then_an_edit_and_a_removal_work() {
    let cluster = Upgraded::start(LEFT_BY_0_2, &SINCE_0_2);
    cluster.assert_no_data_changed();
    cluster.edit();
    cluster.remove();
}

#[test]
fn from_0_3_no_data_changes_the_history_goes_on_and_an_edit_and_a_removal_work() {
    let cluster = Upgraded::start(LEFT_BY_0_3, SINCE_0_2.iter().chain(&SINCE_0_3));
    cluster.await_history(&[]);
    cluster.assert_no_data_changed();
    cluster.edit();
    cluster.await_history(&[2]);
    cluster.remove();
    cluster.await_history(&[2, 3]);
}
