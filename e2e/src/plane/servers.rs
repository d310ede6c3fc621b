//! How the two servers are configured and started.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Request;
use kube::{Api, Client, Config};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{Plane, audit};
use crate::port::Port;
use crate::process::{Process, isolated};
use crate::runtime::{RUNTIME, call};
use crate::sandbox::Sandbox;
use crate::tools::Tool;

const DATA: &str = "etcd";
const BACKUP: &str = "etcd-backup";

/// On a busy machine, API servers that all start at once would miss their deadlines together.
static STARTS: Semaphore = Semaphore::const_new(3);

/// Makes a Go program collect garbage less often, and keep no idle thread spinning. Many run at once during the tests.
pub const LEAN_GO: &[(&str, &str)] = &[("GOGC", "300"), ("GOMAXPROCS", "1")];

/// cmmc watches none of these. The API server's cache of each costs CPU time even while nothing happens.
const UNWATCHED: &[(&str, &str)] = &[
    ("", "endpoints limitranges nodes persistentvolumeclaims persistentvolumes podtemplates replicationcontrollers"),
    ("", "resourcequotas serviceaccounts services"),
    (".admissionregistration.k8s.io", "mutatingwebhookconfigurations validatingwebhookconfigurations"),
    (".admissionregistration.k8s.io", "validatingadmissionpolicies validatingadmissionpolicybindings"),
    (".apps", "controllerrevisions daemonsets deployments replicasets statefulsets"),
    (".discovery.k8s.io", "endpointslices"),
    (".networking.k8s.io", "ingressclasses ingresses ipaddresses networkpolicies servicecidrs"),
    (".node.k8s.io", "runtimeclasses"),
    (".policy", "poddisruptionbudgets"),
    (".rbac.authorization.k8s.io", "clusterrolebindings clusterroles rolebindings roles"),
    (".resource.k8s.io", "deviceclasses resourceclaims resourceclaimtemplates resourceslices"),
    (".scheduling.k8s.io", "priorityclasses"),
    (".storage.k8s.io", "csidrivers csinodes csistoragecapacities storageclasses volumeattachments"),
    (".storage.k8s.io", "volumeattributesclasses"),
];

/// How a plane's programs differ from those of a real cluster.
#[derive(Clone, Copy)]
pub struct Tuning {
    /// Environment variables for Go's runtime.
    pub go: &'static [(&'static str, &'static str)],
    etcd_flags: &'static [&'static str],
    api_server_flags: &'static [&'static str],
    /// The resources that the API server reads straight from etcd, by their API group.
    uncached: &'static [(&'static str, &'static str)],
    /// Left alone, the API server makes RSA keys, which cost far more CPU time at its start and in each handshake.
    has_elliptic_key: bool,
}

impl Tuning {
    pub const AS_IN_A_CLUSTER: Self = Self {
        go: &[],
        // A lone member still waits out an election before it serves. This is the shortest that etcd allows without
        // faster heartbeats.
        etcd_flags: &["--election-timeout=500"],
        api_server_flags: &[],
        uncached: &[],
        has_elliptic_key: false,
    };

    /// Takes more memory and less CPU time. cmmc uses none of the API groups that it leaves out.
    pub const LEAN: Self = Self {
        go: LEAN_GO,
        // A dozen of them run at once, mostly idle, and each tick costs CPU time.
        etcd_flags: &["--heartbeat-interval=300", "--election-timeout=1500", "--backend-batch-interval=10s"],
        api_server_flags: &[
            "--runtime-config=autoscaling/v1=false,autoscaling/v2=false,batch/v1=false,certificates.k8s.io/v1=false",
            "--runtime-config=flowcontrol.apiserver.k8s.io/v1=false",
            "--enable-priority-and-fairness=false",
        ],
        uncached: UNWATCHED,
        has_elliptic_key: true,
    };
}

pub struct Etcd {
    process: Process,
    command: Command,
    clients: Port,
    _peers: Port,
}

impl Etcd {
    pub fn start(sandbox: &Sandbox, tuning: Tuning) -> Result<Self> {
        let program = Tool::Etcd.path()?;
        let (clients, peers) = (Port::reserve()?, Port::reserve()?);
        let mut command = isolated(&program);
        command.envs(tuning.go.iter().copied()).current_dir(sandbox.folder()).args([
            &format!("--data-dir={DATA}"),
            &format!("--listen-client-urls=http://{clients}"),
            &format!("--advertise-client-urls=http://{clients}"),
            &format!("--listen-peer-urls=http://{peers}"),
            &format!("--initial-advertise-peer-urls=http://{peers}"),
            &format!("--initial-cluster=default=http://{peers}"),
            "--unsafe-no-fsync",
        ]);
        command.args(tuning.etcd_flags);
        let mut process = Process::spawn(sandbox, &mut command)?;
        process.wait_until_ready(|| clients.get_ok("/health").map(drop))?;
        Ok(Self { process, command, clients, _peers: peers })
    }

    /// The process is paused meanwhile, so the copy is what a crash would have left.
    pub fn back_up(&mut self, sandbox: &Sandbox) -> Result<()> {
        self.process.signal("STOP")?;
        let copied = Command::new("cp").current_dir(sandbox.folder()).args(["-R", DATA, BACKUP]).status();
        self.process.signal("CONT")?;
        ensure!(copied?.success(), "cannot copy etcd's data");
        Ok(())
    }

    pub fn restore(&mut self, sandbox: &Sandbox) -> Result<()> {
        self.process.kill();
        let data = sandbox.folder().join(DATA);
        fs::remove_dir_all(&data)?;
        fs::rename(sandbox.folder().join(BACKUP), data)?;
        self.process = Process::spawn(sandbox, &mut self.command)?;
        self.process.wait_until_ready(|| self.clients.get_ok("/health").map(drop))
    }

    /// Calls etcd's own API, in JSON.
    pub fn post(&self, path: &str, request: &Value) -> Result<String> {
        self.clients.post(path, &request.to_string())
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }
}

/// All that the API server keeps from one start to the next. It runs in `folder`.
pub struct ApiServer {
    folder: PathBuf,
    port: Port,
    etcd_url: String,
    pub tuning: Tuning,
}

impl ApiServer {
    pub fn prepare(folder: &Path, port: Port, etcd: &Etcd, tuning: Tuning) -> Result<Self> {
        let server = Self { folder: folder.to_owned(), port, etcd_url: format!("http://{}", etcd.clients), tuning };
        let token = random_token()?;
        fs::write(folder.join("tokens.csv"), format!("{token},{0},{0},system:masters\n", Plane::ADMIN))?;
        fs::write(folder.join("audit-policy.yaml"), audit::POLICY)?;
        fs::write(server.admin_kubeconfig(), server.kubeconfig(&token, "default")?)?;
        if tuning.has_elliptic_key {
            server.write_certificate()?;
        }
        Ok(server)
    }

    fn write_certificate(&self) -> Result<()> {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
        fs::create_dir(self.folder.join("pki"))?;
        fs::write(self.ca_file(), made.cert.pem())?;
        Ok(fs::write(self.folder.join("pki/apiserver.key"), made.signing_key.serialize_pem())?)
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.port)
    }

    /// The server's certificate, then its authority if it has another. The server makes one if there is none.
    pub fn ca_file(&self) -> PathBuf {
        self.folder.join("pki/apiserver.crt")
    }

    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.folder.join("admin.kubeconfig")
    }

    pub fn kubeconfig(&self, token: &str, namespace: &str) -> Result<String> {
        Ok(serde_yaml::to_string(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": {"server": self.url(), "certificate-authority": self.ca_file()}}],
            "users": [{"name": "local", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local", "namespace": namespace}}],
            "current-context": "local",
        }))?)
    }

    pub fn audit_log(&self) -> PathBuf {
        self.folder.join("audit.log")
    }

    /// An `AdmissionConfiguration`, which the server reads at its start if the file is there.
    pub fn admission_file(&self) -> PathBuf {
        self.folder.join("admission.yaml")
    }

    pub fn start(&self, sandbox: &Sandbox) -> Result<Process> {
        let mut command = isolated(&Tool::ApiServer.path()?);
        command.envs(self.tuning.go.iter().copied()).current_dir(&self.folder).args([
            &format!("--etcd-servers={}", self.etcd_url),
            &format!("--secure-port={}", self.port.number()),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            // The reconciler refuses a loopback address.
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--cert-dir=pki",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            // The serving key is there before the server reads these, so it can sign tokens too.
            "--service-account-key-file=pki/apiserver.crt",
            "--service-account-signing-key-file=pki/apiserver.key",
            &format!("--service-account-issuer={}", self.url()),
        ]);
        command.args(self.tuning.api_server_flags);
        for (group, resources) in self.tuning.uncached {
            command.args(resources.split(' ').map(|resource| format!("--watch-cache-sizes={resource}{group}#0")));
        }
        command.args(["--audit-policy-file=audit-policy.yaml", "--audit-log-path"]).arg(self.audit_log());
        if self.admission_file().exists() {
            command.arg("--admission-control-config-file").arg(self.admission_file());
        }
        let _turn = tokio::task::block_in_place(|| RUNTIME.block_on(STARTS.acquire()))?;
        let mut process = Process::spawn(sandbox, &mut command)?;
        process.wait_until_ready(|| call(self.probe()))?;
        Ok(process)
    }

    async fn probe(&self) -> Result<()> {
        let client = connect(&self.admin_kubeconfig()).await?;
        client.request_text(Request::new("").get("readyz", &kube::api::GetParams::default())?).await?;
        // Readiness does not wait for the built-in namespaces.
        let namespaces = Api::<Namespace>::all(client);
        namespaces.get("default").await?;
        namespaces.get("kube-system").await?;
        Ok(())
    }
}

pub async fn connect(kubeconfig: &Path) -> Result<Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    Ok(Client::try_from(config)?)
}

fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
}
