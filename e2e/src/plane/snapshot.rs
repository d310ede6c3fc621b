//! What etcd had for a plane at one moment, and the way back to it.
//!
//! The API server learns through its watches that keys were put back, a moment later. That is waited for where a test
//! could tell, which is for RBAC and for CRDs. cmmc's webhooks fail open, so one that lingers changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};

use super::Plane;
use super::store::{Operation, Stored};
use crate::runtime::call;
use crate::wait::{PATIENCE, poll};

/// The API server writes these by itself: a Lease of its own, and an APIService for the group of each CRD.
const KEPT_BY_THE_SERVER: [&str; 2] = ["leases/kube-system/", "apiregistration.k8s.io/"];
/// The API server goes by an old policy for up to a second, and nothing shows when it has stopped.
const POLICIES: &str = "validatingadmissionpolic";
const CRDS: &str = "apiextensions.k8s.io/";
/// The last write of a controller that was killed can arrive meanwhile, which then needs another round.
const MAX_ROUNDS: usize = 3;

pub struct Snapshot {
    objects: BTreeMap<String, Stored>,
    api_groups: BTreeSet<String>,
}

impl Snapshot {
    pub fn of(plane: &Plane) -> Result<Self> {
        Ok(Self { objects: plane.stored_objects()?, api_groups: plane.api_groups()? })
    }

    /// If so, [`Snapshot::put_back`] will not do for a snapshot that has CRDs. It can tell when a CRD is gone, but not
    /// when the API server goes by an old schema again.
    pub fn differs_in_crds(&self, plane: &Plane) -> Result<bool> {
        Ok(self.changed_keys(plane)?.iter().any(|key| key.starts_with(CRDS)))
    }

    /// Undoes every write since the snapshot.
    pub fn put_back(&mut self, plane: &Plane) -> Result<()> {
        for _ in 0..MAX_ROUNDS {
            let changed = self.changed_keys(plane)?;
            self.put_back_keys(plane, &changed)?;
            if changed.iter().any(|key| key.starts_with(CRDS)) {
                self.await_api_groups(plane)?;
            }
            plane.await_authorizer()?;
            if self.changed_keys(plane)?.is_empty() {
                return Ok(());
            }
        }
        bail!("something still writes to it")
    }

    /// The keys that were created, written or deleted since the snapshot.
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
    fn api_groups(&self) -> Result<BTreeSet<String>> {
        let list = call(self.admin().list_api_groups())?;
        Ok(list.groups.into_iter().map(|group| group.name).collect())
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
