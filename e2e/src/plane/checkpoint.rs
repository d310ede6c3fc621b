//! What etcd had for a plane at one moment, and the way back to it.
//!
//! The API server learns through its watches that keys were put back, a moment later. That is waited for where a test
//! could tell, which is for RBAC, CRDs and validating webhooks. The mutating ones fail open.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::PostParams;
use serde_json::json;

use super::Plane;
use super::store::{Operation, Stored};
use crate::runtime::call;
use crate::wait::{PATIENCE, poll};

/// The API server writes these by itself: a Lease of its own, and an APIService for the group of each CRD.
const KEPT_BY_THE_SERVER: [&str; 2] = ["leases/kube-system/", "apiregistration.k8s.io/"];
/// The API server goes by an old policy for up to a second, and nothing shows when it has stopped.
const POLICIES: &str = "validatingadmissionpolic";
const WEBHOOKS: &str = "validatingwebhookconfigurations/";
const CRDS: &str = "apiextensions.k8s.io/";
/// The last write of a controller that was killed can arrive meanwhile, which then needs another round.
const MAX_ROUNDS: usize = 3;

pub struct Checkpoint {
    objects: BTreeMap<String, Stored>,
    api_groups: BTreeSet<String>,
}

impl Checkpoint {
    pub fn of(plane: &Plane) -> Result<Self> {
        Ok(Self { objects: plane.stored_objects()?, api_groups: plane.api_groups()? })
    }

    /// Whether a CRD has changed since. [`Checkpoint::put_back`] can wait until a CRD is gone, but not until the API server
    /// goes by an old schema again, so only a checkpoint without CRDs can undo that.
    pub fn differs_in_crds(&self, plane: &Plane) -> Result<bool> {
        Ok(self.changed_keys(plane)?.iter().any(|key| key.starts_with(CRDS)))
    }

    /// Undoes every write since the checkpoint.
    pub fn put_back(&mut self, plane: &Plane) -> Result<()> {
        for _ in 0..MAX_ROUNDS {
            let changed = self.changed_keys(plane)?;
            self.put_back_keys(plane, &changed)?;
            if changed.iter().any(|key| key.starts_with(CRDS)) {
                self.await_api_groups(plane)?;
            }
            if changed.iter().any(|key| key.starts_with(WEBHOOKS)) {
                plane.await_webhooks()?;
            }
            plane.await_authorizer()?;
            if self.changed_keys(plane)?.is_empty() {
                return Ok(());
            }
        }
        bail!("something still writes to it")
    }

    /// The keys that were created, written or deleted since the checkpoint.
    fn changed_keys(&self, plane: &Plane) -> Result<Vec<String>> {
        let present = plane.stored_keys()?;
        let mut changed: Vec<_> = self.objects.keys().filter(|key| !present.contains_key(*key)).cloned().collect();
        for (key, stored) in present {
            if self.objects.get(&key).is_none_or(|original| original.mod_revision != stored.mod_revision) {
                changed.push(key);
            }
        }
        changed.retain(|key| !KEPT_BY_THE_SERVER.iter().any(|prefix| key.starts_with(prefix)));
        Ok(changed)
    }

    fn put_back_keys(&mut self, plane: &Plane, keys: &[String]) -> Result<()> {
        let mut operations = Vec::new();
        for key in keys {
            ensure!(!key.starts_with(POLICIES), "{key} has changed");
            operations.push(match self.objects.get(key) {
                Some(original) => Operation::Put { key, value: &original.value },
                None => Operation::Delete { key },
            });
        }
        plane.store(&operations)?;

        // What was put back has its old value under a new revision.
        if keys.iter().any(|key| self.objects.contains_key(key)) {
            for (key, stored) in plane.stored_keys()? {
                if let Some(original) = self.objects.get_mut(&key)
                    && keys.contains(&key)
                {
                    original.mod_revision = stored.mod_revision;
                }
            }
        }
        Ok(())
    }

    fn await_api_groups(&self, plane: &Plane) -> Result<()> {
        poll(PATIENCE, || {
            let served = plane.api_groups()?;
            ensure!(served == self.api_groups, "it still serves {:?}", served.difference(&self.api_groups));
            Ok(())
        })
    }
}

impl Plane {
    pub(super) fn api_groups(&self) -> Result<BTreeSet<String>> {
        let list = call(self.admin().list_api_groups())?;
        Ok(list.groups.into_iter().map(|group| group.name).collect())
    }

    /// Waits until admission has seen every earlier change of the validating webhooks, which is when a new one has taken
    /// effect. That one's condition cannot be evaluated, so it refuses a ConfigMap with its label and calls nobody.
    fn await_webhooks(&self) -> Result<()> {
        let name = format!("marker-{}", fastrand::u64(..));
        self.try_apply(&format!(
            "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: {name}}}
webhooks:
- name: marker.cmmc.test
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {{service: {{namespace: default, name: none}}}}
  rules: [{{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}}]
  objectSelector: {{matchLabels: {{marker: {name}}}}}
  matchConditions: [{{name: fails, expression: object.missing == 1}}]"
        ))?;
        let marked = serde_json::from_value(json!({"metadata": {"name": name, "labels": {"marker": name}}}))?;
        let config_maps = Api::<ConfigMap>::namespaced(self.admin(), "default");
        poll(PATIENCE, || {
            let answer = call(config_maps.create(&PostParams { dry_run: true, ..PostParams::default() }, &marked));
            ensure!(answer.is_err_and(|error| error.to_string().contains("missing")), "a new webhook has no effect");
            Ok(())
        })?;
        self.store(&[Operation::Delete { key: &format!("{WEBHOOKS}{name}") }])
    }

    /// Waits until the authorizer has seen every earlier change of RBAC. Each of its watches keeps its order, so that
    /// is when the newest role and binding have taken effect, both those of a namespace and those of the cluster.
    fn await_authorizer(&self) -> Result<()> {
        let name = format!("marker-{}", fastrand::u64(..));
        for (kind, namespace) in [("ClusterRole", ""), ("Role", "default")] {
            let resource = format!("{}s", kind.to_lowercase());
            self.try_apply(&format!(
                "apiVersion: rbac.authorization.k8s.io/v1
kind: {kind}
metadata: {{namespace: '{namespace}', name: {name}}}
rules: [{{apiGroups: [''], resources: [{resource}], verbs: [get]}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {kind}Binding
metadata: {{namespace: '{namespace}', name: {name}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: {kind}, name: {name}}}
subjects: [{{kind: User, name: {name}}}]"
            ))?;
            poll(PATIENCE, || {
                ensure!(self.may(&name, "get", &resource, namespace)?, "a new {kind} has no effect");
                Ok(())
            })?;
        }
        let folders = ["clusterroles", "clusterrolebindings", "roles/default", "rolebindings/default"];
        self.store(&folders.map(|folder| Operation::DeleteAll { prefix: format!("{folder}/{name}") }))
    }
}
