//! One node: a control plane, containerd and a kubelet. All of it ends with this process, the first of its namespace.
//!
//! There is no kube-proxy. The API server listens on its Service's own address, and calls a webhook's pods directly.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context as _, Result};
use cmmc_e2e::{Output, Tool, isolated, poll, tools::Debian};
use serde_json::json;

use super::images::TOOLBOX;
use crate::dist::VERSION;

/// The group in which containerd runs a pod that has none of its own.
pub const CGROUP: &str = "k8s.io";
pub const ADDRESS: &str = "192.0.2.1";
pub const PATIENCE: Duration = Duration::from_mins(2);
const API_SERVER: &str = "10.96.0.1";

/// The kubelet wants these kernel settings, and finds plain files that have them.
const ISOLATE: &str = r#"
for folder in /run /var/log /var/lib; do mount -t tmpfs none "$folder"; done
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run) && echo "${setting#*=}" >"$file" && mount --bind "$file" "/proc/sys/${setting%=*}"
done
mount --make-rshared /
busybox hostname node && busybox ip link set lo up
for address in "$@"; do busybox ip address add "$address/32" dev lo; done
"#;

pub fn packages() -> Result<Debian> {
    Debian::unpack(&["containerd", "runc", "containernetworking-plugins", "busybox-static"])
}

pub struct Node {
    pub folder: PathBuf,
    packages: Debian,
}

impl Node {
    pub fn start(folder: &Path) -> Result<Self> {
        let node = Self { folder: folder.into(), packages: packages()? };
        node.run("sh".as_ref(), &["-ec", ISOLATE, "sh", API_SERVER, ADDRESS])?;
        node.start_control_plane()?;
        node.start_runtime()?;
        node.start_kubelet()?;
        Ok(node)
    }

    fn command(&self, program: &Path, args: &[&str]) -> Result<Command> {
        let mut command = isolated(program);
        command.args(args).current_dir(&self.folder).envs(self.packages.environment()?);
        command.env("HOME", &self.folder).env("KUBECONFIG", self.folder.join("kubeconfig"));
        command.env("VAULT_ADDR", format!("http://{ADDRESS}:8200")).env("VAULT_TOKEN", "root");
        Ok(command)
    }

    /// Runs a program in the node's folder, and returns what it printed.
    pub fn run(&self, program: &Path, args: &[&str]) -> Result<String> {
        let output = Output::try_of(&mut self.command(program, args)?)?;
        output.success().with_context(|| format!("{} {}", program.display(), args.join(" ")))
    }

    /// Its output goes to the file `name` in the node's folder.
    pub fn spawn(&self, name: &str, program: &Path, args: &[&str]) -> Result<()> {
        let log = File::create(self.folder.join(name))?;
        Ok(self.command(program, args)?.stdout(log.try_clone()?).stderr(log).spawn().map(drop)?)
    }

    pub fn write(&self, name: &str, content: impl std::fmt::Display) -> Result<()> {
        let path = self.folder.join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::write(path, content.to_string())?)
    }

    pub fn kubectl(&self, args: &[&str]) -> Result<String> {
        self.run(&Tool::Kubectl.path()?, args)
    }

    /// Waits until `probe` passes. If it never does, quotes the end of a log.
    fn await_ready(&self, log: &str, probe: impl FnMut() -> Result<String>) -> Result<()> {
        poll(PATIENCE, probe)
            .map(drop)
            .with_context(|| self.run("tail".as_ref(), &["-n", "30", log]).unwrap_or_default())
    }

    fn start_control_plane(&self) -> Result<()> {
        // Nothing outside the node can reach it, so the token need be no secret.
        self.write("tokens.csv", "admin,admin,admin,system:masters\n")?;
        let cluster = json!({"server": format!("https://{API_SERVER}"), "certificate-authority": "pki/apiserver.crt"});
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "node",
            "clusters": [{"name": "node", "cluster": cluster}],
            "users": [{"name": "node", "user": {"token": "admin"}}],
            "contexts": [{"name": "node", "context": {"cluster": "node", "user": "node"}}],
        });
        self.write("kubeconfig", kubeconfig)?;
        self.spawn("etcd.log", &Tool::Etcd.path()?, &["--data-dir=/var/lib/etcd"])?;
        let flags = format!(
            "--etcd-servers=http://127.0.0.1:2379 --bind-address={API_SERVER} --advertise-address={API_SERVER} \
             --secure-port=443 --service-cluster-ip-range=10.96.0.0/24 --endpoint-reconciler-type=none --cert-dir=pki \
             --token-auth-file=tokens.csv --authorization-mode=RBAC --enable-aggregator-routing \
             --service-account-key-file=pki/apiserver.key --service-account-signing-key-file=pki/apiserver.key \
             --service-account-issuer=https://{API_SERVER} --kubelet-preferred-address-types=InternalIP"
        );
        self.spawn("api-server.log", &Tool::ApiServer.path()?, &flags.split(' ').collect::<Vec<_>>())?;
        self.await_ready("api-server.log", || self.kubectl(&["get", "--raw=/readyz"]))?;
        let common = ["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"];
        self.spawn("scheduler.log", &Tool::Scheduler.path()?, &common)?;
        let own = ["--root-ca-file=pki/apiserver.crt", "--flex-volume-plugin-dir=/var/lib/volume-plugins"];
        self.spawn("controller-manager.log", &Tool::ControllerManager.path()?, &[&common[..], &own].concat())
    }

    fn start_runtime(&self) -> Result<()> {
        let addresses = json!({"type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]});
        let bridge = json!({"type": "bridge", "bridge": "pods", "isGateway": true, "ipam": addresses});
        self.write("cni/pods.conflist", json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}))?;
        let [plugins, networks] = [self.packages.0.join("usr/lib/cni"), self.folder.join("cni")].map(|it| json!(it));
        let settings = format!(
            "version = 2
             disabled_plugins = ['io.containerd.internal.v1.opt']
             [plugins.'io.containerd.grpc.v1.cri']
             sandbox_image = '{TOOLBOX}:{VERSION}'
             restrict_oom_score_adj = true
             disable_apparmor = true
             containerd.snapshotter = 'native'
             cni = {{bin_dir = {plugins}, conf_dir = {networks}}}"
        );
        self.write("containerd.toml", settings)?;
        self.spawn("containerd.log", &self.packages.program("containerd"), &["--config=containerd.toml"])?;
        self.await_ready("containerd.log", || self.run("ctr".as_ref(), &["version"]))?;
        let import = r#"for image in images/*; do ctr -n k8s.io images import --snapshotter=native "$image"; done"#;
        self.run("sh".as_ref(), &["-ec", import]).map(drop)
    }

    fn start_kubelet(&self) -> Result<()> {
        let settings = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
            "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
            "authorization": {"mode": "AlwaysAllow"},
            "cgroupsPerQOS": false, "enforceNodeAllocatable": [], "failSwapOn": false, "makeIPTablesUtilChains": false,
            "oomScoreAdj": 0, "protectKernelDefaults": true, "volumePluginDir": "/var/lib/volume-plugins",
            "evictionHard": {"memory.available": "1Mi"},
            // Without a cgroup for each pod, the kubelet can crash in its code for resizing one.
            "featureGates": {"InPlacePodVerticalScaling": false},
            // How soon a mounted ConfigMap follows an edit.
            "syncFrequency": "2s",
        });
        self.write("kubelet.json", settings)?;
        let flags = ["--config=kubelet.json", "--kubeconfig=kubeconfig", &format!("--node-ip={ADDRESS}")];
        self.spawn("kubelet.log", &Tool::Kubelet.path()?, &flags)?;
        self.await_ready("kubelet.log", || {
            self.kubectl(&["wait", "--for=condition=Ready", "--timeout=2s", "node/node"])
        })
    }
}
