//! One MergeTarget `platform/auth` for the ConfigMap `platform/out`, fed by ConfigMaps `part` in teams' namespaces.

use std::fs;

use cmmc_e2e::{Controller, Kind, Output, Plane, PooledPlane, Scope, eventually, eventually_eq, workspace_root};
use cmmc_shared::api::{API_VERSION, annotation};
use serde_json::{Value, json};

pub struct Fixture<'a> {
    pub plane: &'a Plane,
    pub scope: Scope<'a>,
    /// The namespace of the MergeTarget, its MergeSources and the target.
    pub platform: String,
}

impl Fixture<'static> {
    /// On the shared plane, with its controller running.
    pub fn shared() -> Self {
        Controller::shared();
        Self::within(Scope::sharing(Plane::shared()))
    }
}

impl<'a> Fixture<'a> {
    pub fn on(plane: &'a Plane) -> Self {
        Self::within(Scope::new(plane))
    }

    pub fn within(scope: Scope<'a>) -> Self {
        Self { plane: scope.plane(), platform: scope.namespace("platform"), scope }
    }

    /// The labels that the MergeSources select.
    pub fn labels(&self) -> Value {
        json!({"into": self.scope.name("auth")})
    }

    pub fn apply(&self, kind: &str, name: &str, spec: &Value) {
        let metadata = json!({"namespace": self.platform, "name": name});
        self.plane
            .apply(&json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}).to_string());
    }

    /// Applies the MergeTarget with these settings for the key `k`, and a MergeSource `all` from `k` to `k`.
    pub fn merge(&self, settings: &Value) {
        self.apply("MergeTarget", "auth", &json!({"target": "out", "data": {"k": settings}}));
        self.route("all", "k", "k");
    }

    pub fn route(&self, name: &str, from: &str, to: &str) {
        let spec = json!({"selector": self.labels(), "source": {"data": from}, "target": {"name": "auth", "data": to}});
        self.apply("MergeSource", name, &spec);
    }

    pub fn config_map(&self, namespace: &str, name: &str, labels: &Value, data: &Value) {
        let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
        self.plane
            .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}).to_string());
    }

    /// Gives `text` as the key `k` of a team's `part`, and returns the team's namespace.
    pub fn give(&self, team: &str, text: &str) -> String {
        let namespace = self.scope.namespace(team);
        self.config_map(&namespace, "part", &self.labels(), &json!({"k": text}));
        namespace
    }

    pub fn target(&self) -> Option<Value> {
        self.plane.get(Kind::ConfigMap, &self.platform, "out")
    }

    pub fn value(&self, key: &str) -> Option<String> {
        Some(self.target()?["data"][key].as_str()?.to_owned())
    }

    #[track_caller]
    pub fn await_value(&self, text: &str) {
        eventually_eq("the merged value", || self.value("k"), Some(text.to_owned()));
    }

    /// Waits until a resource's condition, for its current generation, has this status and reason. Returns it.
    #[track_caller]
    pub fn await_condition(&self, kind: Kind, name: &str, type_: &str, status: &str, reason: &str) -> Value {
        eventually(&format!("{type_} of {name} to be {status}, {reason}"), || {
            let resource = self.plane.get(kind, &self.platform, name).unwrap_or_default();
            let mut conditions = resource["status"]["conditions"].as_array().into_iter().flatten();
            let condition = conditions.find(|condition| condition["type"] == type_).cloned().unwrap_or_default();
            let is_current = condition["observedGeneration"] == resource["metadata"]["generation"];
            anyhow::ensure!(
                is_current && condition["status"] == status && condition["reason"] == reason,
                "{}",
                resource["status"]
            );
            Ok(condition)
        })
    }

    #[track_caller]
    pub fn await_ready(&self) {
        self.await_condition(Kind::MergeTarget, "auth", "Ready", "True", "targetUpdated");
    }

    #[track_caller]
    pub fn await_not_ready(&self, reason: &str, cause: &str) {
        eventually(cause, || {
            let ready = self.await_condition(Kind::MergeTarget, "auth", "Ready", "False", reason);
            anyhow::ensure!(ready["message"].as_str().unwrap().contains(cause), "{ready}");
            Ok(())
        });
    }

    pub fn status(&self) -> Value {
        self.plane.get(Kind::MergeTarget, &self.platform, "auth").unwrap_or_default()["status"].clone()
    }

    /// Changes the MergeTarget's spec with a merge patch.
    pub fn amend(&self, spec: &Value) {
        self.plane.patch(Kind::MergeTarget, &self.platform, "auth", json!({"spec": spec}));
    }

    /// Writes the target's key `k` as another writer would.
    pub fn edit_target(&self, text: &str) {
        self.plane.patch(Kind::ConfigMap, &self.platform, "out", json!({"data": {"k": text}}));
    }

    /// Deletes a MergeTarget or a MergeSource, and waits for its finalizer.
    #[track_caller]
    pub fn remove(&self, kind: Kind, name: &str) {
        self.plane.delete(kind, &self.platform, name);
        eventually_eq(&format!("{name} to go"), || self.plane.get(kind, &self.platform, name), None);
    }

    /// Waits until the MergeTarget reports a problem of this reason. Returns it.
    #[track_caller]
    pub fn await_problem(&self, reason: &str) -> Value {
        eventually(&format!("a {reason} problem"), || {
            let status = self.status();
            let mut problems = status["problems"].as_array().into_iter().flatten();
            problems.find(|problem| problem["reason"] == reason).cloned().ok_or_else(|| anyhow::anyhow!("{status}"))
        })
    }

    /// Waits until the first place in the note on a team's `part` has this state. Returns the place.
    #[track_caller]
    pub fn await_note(&self, namespace: &str, state: &str) -> Value {
        eventually(&format!("the note in {namespace} to say {state}"), || {
            let part = self.plane.get(Kind::ConfigMap, namespace, "part").unwrap_or_default();
            let note: Value =
                serde_json::from_str(part["metadata"]["annotations"][annotation::STATUS].as_str().unwrap_or("[]"))?;
            anyhow::ensure!(note[0]["state"] == state, "{note}");
            Ok(note[0].clone())
        })
    }

    /// Waits for an Event of this reason about an object. Returns its message.
    #[track_caller]
    pub fn await_event(&self, namespace: &str, name: &str, reason: &str) -> String {
        eventually(&format!("a {reason} Event"), || {
            let events = self.plane.events(namespace, name);
            let message =
                events.iter().find(|event| event["reason"] == reason).and_then(|event| event["message"].as_str());
            message.map(str::to_owned).ok_or_else(|| anyhow::anyhow!("{events:?}"))
        })
    }
}

/// An installed plane, for a test that runs its own controller or changes something for the whole cluster.
pub fn own_plane() -> PooledPlane {
    PooledPlane::installed().expect("the plane starts, and the manifests apply")
}

/// The same without cmmc.
pub fn empty_plane() -> PooledPlane {
    PooledPlane::empty().expect("the plane starts")
}

/// Applies the base with these Kustomize components, so that their rights are known to suffice.
pub fn install_components(plane: &Plane, components: &[&str]) {
    install_components_with(plane, components, &Plane::WITHOUT_SCHEMAS);
}

/// The same with these flags for `kubectl apply`.
pub fn install_components_with(plane: &Plane, components: &[&str], flags: &[&str]) {
    let overlay = tempfile::tempdir().unwrap();
    let folder = overlay.path();
    std::os::unix::fs::symlink(workspace_root().join("deploy"), folder.join("deploy")).unwrap();
    let components: Vec<_> = components.iter().map(|name| format!("deploy/components/{name}")).collect();
    fs::write(
        folder.join("kustomization.yaml"),
        json!({"resources": ["deploy"], "components": components}).to_string(),
    )
    .unwrap();
    let applied = Output::of(plane.kubectl().arg("apply").args(flags).arg("-k").arg(folder));
    assert_eq!(applied.code, 0, "{applied}");
}

/// The value of the series that starts with `series`.
pub fn metric(controller: &Controller, series: &str) -> Option<f64> {
    controller.metrics().lines().find(|line| line.starts_with(series))?.rsplit(' ').next()?.parse().ok()
}

/// Waits for several more reconciles of both kinds, which a controller with a short resync does by itself.
pub fn await_resyncs(controller: &Controller) {
    await_reconciles(controller, 6);
}

/// Waits for so many more reconciles of each kind.
pub fn await_reconciles(controller: &Controller, more: u32) {
    let count = |kind| {
        let series = format!("controller_runtime_reconcile_total{{controller=\"{kind}\",result=\"success\"}}");
        metric(controller, &series).unwrap_or_default()
    };
    for (kind, start) in ["mergetarget", "mergesource"].map(|kind| (kind, count(kind))) {
        eventually_eq("further reconciles", || count(kind) >= start + f64::from(more), true);
    }
}
