//! Installed planes that serve one test after another, since a start takes more CPU time than most tests do.
//!
//! Before a plane is handed out again, etcd's keys are put back as they were just after the installation. The API server
//! learns of that through its watches, a moment later. That is waited for where a test could tell, which is for RBAC.
//! A plane on which a test has changed what else the server caches, such as a CRD or a webhook, is not used again.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Deref;
use std::sync::Mutex;
use std::thread;

use anyhow::{Result, bail, ensure};

use super::store::{ORDINARY_RESOURCES, Operation, Stored};
use super::{Plane, lock};
use crate::wait::{PATIENCE, poll};

static IDLE: Mutex<VecDeque<Installed>> = Mutex::new(VecDeque::new());

/// The API server renews a Lease of its own here.
const SERVERS_LEASES: &str = "leases/kube-system/";
/// The last write of a controller that was killed can arrive during a reset, which then needs another round.
const MAX_ROUNDS: usize = 3;

/// An installed plane that one test has to itself. Drop what runs against it first, because it then goes to another.
pub struct PooledPlane(Option<Installed>);

struct Installed {
    plane: Plane,
    /// What etcd had just after the installation.
    original: BTreeMap<String, Stored>,
}

impl PooledPlane {
    /// Resets an idle plane, or starts one if there is none.
    pub fn take() -> Result<Self> {
        loop {
            let Some(mut installed) = lock(&IDLE).pop_front() else { return Ok(Self(Some(Installed::start()?))) };
            match installed.reset() {
                Ok(()) => return Ok(Self(Some(installed))),
                Err(error) => eprintln!("a plane is not used again: {error:#}"),
            }
        }
    }
}

impl Deref for PooledPlane {
    type Target = Plane;

    fn deref(&self) -> &Plane {
        &self.0.as_ref().expect("only `drop` takes the plane").plane
    }
}

impl Drop for PooledPlane {
    fn drop(&mut self) {
        if !thread::panicking() {
            lock(&IDLE).extend(self.0.take());
        }
    }
}

impl Installed {
    fn start() -> Result<Self> {
        let plane = Plane::start_lean()?;
        plane.install_with(&Plane::WITHOUT_SCHEMAS)?;
        Ok(Self { original: plane.stored_objects()?, plane })
    }

    fn reset(&mut self) -> Result<()> {
        ensure!(!self.plane.api_server.admission_file().exists(), "its admission is configured");
        for _ in 0..MAX_ROUNDS {
            let changed = self.changed_keys()?;
            self.put_back(&changed)?;
            self.await_authorizer()?;
            if self.changed_keys()?.is_empty() {
                return self.plane.forget_writes();
            }
        }
        bail!("something still writes to it")
    }

    /// The keys that were created, written or deleted since the installation.
    fn changed_keys(&self) -> Result<Vec<String>> {
        let present = self.plane.stored_keys()?;
        let mut changed: Vec<_> = self.original.keys().filter(|key| !present.contains_key(*key)).cloned().collect();
        for (key, stored) in present {
            if self.original.get(&key).is_none_or(|original| original.mod_revision != stored.mod_revision) {
                changed.push(key);
            }
        }
        changed.retain(|key| !key.starts_with(SERVERS_LEASES));
        Ok(changed)
    }

    fn put_back(&mut self, keys: &[String]) -> Result<()> {
        let mut operations = Vec::new();
        for key in keys {
            ensure!(can_be_put_back(key), "{key} has changed");
            operations.push(match self.original.get(key) {
                Some(original) => Operation::Put { key, value: &original.value },
                None => Operation::Delete { key },
            });
        }
        self.plane.store(&operations)?;

        // What was put back has its old value under a new revision.
        for (key, stored) in self.plane.stored_keys()? {
            if let Some(original) = self.original.get_mut(&key)
                && keys.contains(&key)
            {
                original.mod_revision = stored.mod_revision;
            }
        }
        Ok(())
    }

    /// Waits until the authorizer has seen every earlier change of RBAC. Each of its watches keeps its order, so that
    /// is when the newest role and binding have taken effect, both those of a namespace and those of the cluster.
    fn await_authorizer(&self) -> Result<()> {
        let name = format!("marker-{}", fastrand::u64(..));
        for (kind, namespace) in [("ClusterRole", ""), ("Role", "default")] {
            let resource = format!("{}s", kind.to_lowercase());
            self.plane.try_apply(&format!(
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
                ensure!(self.plane.may(&name, "get", &resource, namespace)?, "a new {kind} has no effect");
                Ok(())
            })?;
        }
        let folders = ["clusterroles", "clusterrolebindings", "roles/default", "rolebindings/default"];
        self.plane.store(&folders.map(|folder| Operation::DeleteAll { prefix: format!("{folder}/{name}") }))
    }
}

fn can_be_put_back(key: &str) -> bool {
    let mut resources = ORDINARY_RESOURCES.iter().chain(&["clusterrolebindings", "clusterroles"]);
    resources.any(|resource| key.strip_prefix(resource).is_some_and(|rest| rest.starts_with('/')))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Controller, Kind, eventually_eq};

    #[test]
    fn a_reset_undoes_what_a_test_did_and_fails_once_a_crd_has_changed() {
        let mut installed = Installed::start().unwrap();
        let may_update = |plane: &Plane| plane.may(Controller::USER, "update", "configmaps", "default").unwrap();
        for _ in 0..2 {
            let plane = &installed.plane;
            plane.apply("{apiVersion: v1, kind: Namespace, metadata: {name: team}}");
            plane.apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: team, name: a, finalizers: [a.b/c]}}");
            plane.patch(Kind::ClusterRole, "", "cmmc-manager-role", json!({"rules": []}));
            plane.delete(Kind::Deployment, Controller::NAMESPACE, "cmmc-controller-manager");
            eventually_eq("the right to go", || may_update(plane), false);

            installed.reset().unwrap();
            let plane = &installed.plane;
            assert!(may_update(plane));
            assert_eq!(plane.get(Kind::Namespace, "", "team"), None);
            assert!(plane.list(Kind::ConfigMap, "team").is_empty());
            assert_eq!(plane.list(Kind::Deployment, "").len(), 1);
            assert!(plane.writes(Plane::ADMIN).iter().all(|write| write.namespace != "team"));
        }

        let crd = "mergetargets.config.cmmc.k8s.cash.app";
        installed.plane.patch(Kind::CustomResourceDefinition, "", crd, json!({"metadata": {"labels": {"a": "b"}}}));
        assert!(installed.reset().unwrap_err().to_string().contains(crd));
    }
}
