//! Planes that serve one test after another, since a start takes more CPU time than most tests do.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Mutex;
use std::thread;

use anyhow::{Context as _, Result, ensure};

use super::checkpoint::Checkpoint;
use super::{Plane, lock};

static IDLE: Mutex<VecDeque<Reusable>> = Mutex::new(VecDeque::new());

/// A plane that one test has to itself. Drop what runs against it first, because it then goes to another.
pub struct PooledPlane(Option<Reusable>);

struct Reusable {
    plane: Plane,
    /// Just after its start.
    empty: Checkpoint,
    /// Just after the installation, unless it was emptied since.
    installed: Option<Checkpoint>,
}

impl PooledPlane {
    /// As after `kubectl apply -k deploy`.
    pub fn installed() -> Result<Self> {
        let mut reusable = take(Reusable::reset_to_installed)?;
        if reusable.installed.is_none() {
            reusable.install()?;
        }
        Self::hand_out(reusable)
    }

    /// As a new cluster is.
    pub fn empty() -> Result<Self> {
        Self::hand_out(take(Reusable::reset_to_empty)?)
    }

    fn hand_out(mut reusable: Reusable) -> Result<Self> {
        reusable.plane.forget_writes()?;
        Ok(Self(Some(reusable)))
    }
}

/// The first idle plane that `reset` succeeds with, or else a new and empty one.
fn take(reset: fn(&mut Reusable) -> Result<()>) -> Result<Reusable> {
    loop {
        let Some(mut reusable) = lock(&IDLE).pop_front() else { return Reusable::start() };
        match reusable.ensure_usable().and_then(|()| reset(&mut reusable)) {
            Ok(()) => return Ok(reusable),
            Err(error) => eprintln!("a plane is not used again: {error:#}"),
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

impl Reusable {
    fn start() -> Result<Self> {
        let plane = Plane::start_on_common_etcd()?;
        Ok(Self { empty: Checkpoint::of(&plane)?, installed: None, plane })
    }

    fn install(&mut self) -> Result<()> {
        self.plane.install()?;
        self.installed = Some(Checkpoint::of(&self.plane)?);
        Ok(())
    }

    fn ensure_usable(&self) -> Result<()> {
        ensure!(!self.plane.api_server.admission_file().exists(), "its admission is configured");
        self.plane.api_groups().context("its API server does not answer")?;
        Ok(())
    }

    /// Empties the plane instead if it is not installed, or if a test has changed a CRD.
    fn reset_to_installed(&mut self) -> Result<()> {
        if let Some(installed) = &mut self.installed
            && !installed.differs_in_crds(&self.plane)?
        {
            return installed.put_back(&self.plane);
        }
        self.reset_to_empty()
    }

    fn reset_to_empty(&mut self) -> Result<()> {
        self.installed = None;
        self.plane.forget_discovery()?;
        self.empty.put_back(&self.plane)
    }
}

#[cfg(test)]
mod tests {
    use kube::api::ListParams;
    use serde_json::json;

    use super::*;
    use crate::runtime::call;
    use crate::{Controller, Kind, eventually_eq};

    const CONFIG_MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: a}}";
    /// Its Service does not exist, so it refuses every write of a ConfigMap.
    const CLOSED_WEBHOOK: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: closed}
webhooks:
- name: closed.cmmc.test
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: default, name: none}}
  rules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]";

    #[test]
    fn a_reset_undoes_what_a_test_did_and_empties_the_plane_once_a_crd_has_changed() {
        let mut reusable = Reusable::start().unwrap();
        reusable.install().unwrap();
        let may_update = |plane: &Plane| plane.may(Controller::USER, "update", "configmaps", "default").unwrap();
        for _ in 0..2 {
            let plane = &reusable.plane;
            plane.apply("{apiVersion: v1, kind: Namespace, metadata: {name: team}}");
            plane.apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: team, name: a, finalizers: [a.b/c]}}");
            plane.patch(Kind::ClusterRole, "", "cmmc-manager-role", json!({"rules": []}));
            plane.delete(Kind::Deployment, Controller::NAMESPACE, "cmmc-controller-manager");
            eventually_eq("the right to go", || may_update(plane), false);
            plane.apply(CLOSED_WEBHOOK);
            eventually_eq("the webhook to refuse", || plane.try_apply(CONFIG_MAP).is_err(), true);

            reusable.reset_to_installed().unwrap();
            reusable.plane.forget_writes().unwrap();
            let plane = &reusable.plane;
            assert!(may_update(plane));
            plane.apply(CONFIG_MAP);
            assert_eq!(plane.get(Kind::Namespace, "", "team"), None);
            assert!(plane.list(Kind::ConfigMap, "team").is_empty());
            assert_eq!(plane.list(Kind::Deployment, "").len(), 1);
            assert!(plane.writes(Plane::ADMIN).iter().all(|write| write.namespace != "team"));
        }

        let crd = "mergetargets.config.cmmc.k8s.cash.app";
        reusable.plane.patch(Kind::CustomResourceDefinition, "", crd, json!({"metadata": {"labels": {"a": "b"}}}));
        reusable.reset_to_installed().unwrap();
        assert!(reusable.installed.is_none() && !may_update(&reusable.plane));
        let merge_targets = Kind::MergeTarget.api(&reusable.plane, "");
        let refusal = call(merge_targets.list(&ListParams::default())).unwrap_err();
        assert!(format!("{refusal:#}").contains("404"), "{refusal:#}");
    }
}
