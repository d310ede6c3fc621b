//! What the checks do to the node's cluster. The target is `platform/out`, and each team has a `part`.

use anyhow::{Context as _, Result, ensure};
use cmmc_e2e::{Tool, poll, workspace_root};
use cmmc_shared::api::{API_VERSION, LEASE};
use serde_json::{Value, json};

use super::node::{Node, PATIENCE};
use crate::dist::IMAGE;

pub const SYSTEM: &str = "--namespace=cmmc-system";
pub const PLATFORM: &str = "--namespace=platform";
pub const DEPLOYMENT: &str = "deployment/cmmc-controller-manager";
pub const BASE: &str = "base\n";

pub fn object(version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    let (namespace, name) = name.split_once('/').unwrap_or(("", name));
    (fields["apiVersion"], fields["kind"]) = (version.into(), kind.into());
    (fields["metadata"]["namespace"], fields["metadata"]["name"]) = (namespace.into(), name.into());
    fields
}

impl Node {
    pub fn apply(&self, objects: &[Value]) -> Result<()> {
        self.write("objects.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}))?;
        self.kubectl(&["apply", "--filename=objects.json"]).map(drop)
    }

    pub fn create_namespaces(&self) -> Result<()> {
        let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
        self.apply(
            &["cmmc-system", "platform", "team-a", "team-b"].map(|it| object("v1", "Namespace", it, labels.clone())),
        )
    }

    /// Installs or upgrades the release `cmmc`. `chart` is this workspace's if it is None.
    pub fn helm(&self, chart: Option<&str>, values: &Value) -> Result<()> {
        let own = workspace_root().join("deploy/helm/cmmc").display().to_string();
        self.write("values.json", values)?;
        let (chart, image) = (chart.unwrap_or(&own), format!("--set=image.repository={IMAGE}"));
        self.run(
            &Tool::Helm.path()?,
            &["upgrade", "--install", "cmmc", chart, SYSTEM, &image, "--values=values.json"],
        )?;
        self.await_rollout()
    }

    /// Waits until both replicas are ready, and the former ones are gone.
    pub fn await_rollout(&self) -> Result<()> {
        self.kubectl(&["rollout", "status", SYSTEM, DEPLOYMENT, "--timeout=2m"])?;
        self.await_text(
            &["get", "pods", SYSTEM, "-ojsonpath={.items[*].status.conditions[?(@.type=='Ready')].status}"],
            "True True",
        )
    }

    pub fn await_text(&self, kubectl: &[&str], wanted: &str) -> Result<()> {
        poll(PATIENCE, || {
            let found = self.kubectl(kubectl)?;
            ensure!(found == wanted, "kubectl {} gives {found:?}, and not {wanted:?}", kubectl.join(" "));
            Ok(())
        })
    }

    pub fn await_value(&self, wanted: &str) -> Result<()> {
        self.await_text(&["get", "configmap/out", PLATFORM, "-ojsonpath={.data.k}"], wanted)
    }

    pub fn give(&self, team: &str, text: &str) -> Result<()> {
        let fields = json!({"metadata": {"labels": {"into": "out"}}, "data": {"k": text}});
        self.apply(&[object("v1", "ConfigMap", &format!("{team}/part"), fields)])
    }

    /// Leaves the target with its base and a line of each team, and returns that value.
    pub fn merge(&self) -> Result<&'static str> {
        const MERGED: &str = "base\na\nb\n";
        self.give("team-a", "a\n")?;
        self.give("team-b", "b\n")?;
        let key = json!({"strategy": "Lines", "fragment": {"maxBytes": 100}});
        let route =
            json!({"selector": {"into": "out"}, "source": {"data": "k"}, "target": {"name": "out", "data": "k"}});
        self.apply(&[
            object("v1", "ConfigMap", "platform/out", json!({"data": {"k": BASE}})),
            object(API_VERSION, "MergeSource", "platform/teams", json!({"spec": route})),
            object(API_VERSION, "MergeTarget", "platform/out", json!({"spec": {"target": "out", "data": {"k": key}}})),
        ])?;
        self.await_value(MERGED)?;
        self.plugin(&["status", "out", PLATFORM, "--wait"]).map(|_| MERGED)
    }

    pub fn plugin(&self, args: &[&str]) -> Result<String> {
        self.run(&self.folder.join("kubectl-cmmc"), args)
    }

    /// The name of the pod that holds the Lease.
    pub fn leader(&self) -> Result<String> {
        poll(PATIENCE, || {
            let holder = self.kubectl(&["get", "lease", LEASE, SYSTEM, "-ojsonpath={.spec.holderIdentity}"])?;
            let pods = self.kubectl(&["get", "pods", SYSTEM, "-ojsonpath={.items[*].metadata.name}"])?;
            pods.split(' ').find(|pod| holder.starts_with(pod)).map(str::to_owned).context("no pod holds the Lease")
        })
    }

    /// The first two steps of an uninstall, which put the target back as it was.
    pub fn delete_resources(&self) -> Result<()> {
        for kind in ["mergetargets", "mergesources"] {
            self.kubectl(&["delete", kind, "--all", "-A", "--timeout=1m"])?;
        }
        self.await_value(BASE)?;
        poll(PATIENCE, || {
            let objects = self.kubectl(&["get", "configmaps,mergerevisions", "-A", "-ojson"])?;
            ensure!(!objects.contains(cmmc_shared::api::GROUP), "an annotation or a revision is left: {objects}");
            Ok(())
        })
    }

    /// Waits until nothing of the controller is left. Returns how many of its CRDs are.
    pub fn await_removal(&self) -> Result<usize> {
        let kinds = "pods,deployments,services,clusterroles,clusterrolebindings,validatingwebhookconfigurations,\
                     mutatingwebhookconfigurations";
        poll(PATIENCE, || {
            let names = self.kubectl(&["get", kinds, SYSTEM, "-oname"])?;
            ensure!(!names.contains("cmmc"), "not all is gone: {names}");
            Ok(self.kubectl(&["get", "crds", "-oname"])?.lines().count())
        })
    }
}
