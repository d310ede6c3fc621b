//! One MergeTarget `platform/auth` for the ConfigMap `platform/out`, fed by ConfigMaps `part` in teams' namespaces.

use cmmc_e2e::{Controller, Kind, Plane, Scope, eventually, eventually_eq};
use cmmc_shared::api::API_VERSION;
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
        Self::on(Plane::shared())
    }
}

impl<'a> Fixture<'a> {
    pub fn on(plane: &'a Plane) -> Self {
        let scope = Scope::new(plane);
        Self { plane, platform: scope.namespace("platform"), scope }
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
}
