//! How kube-apiserver is configured and started.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use k8s_openapi::api::core::v1::Namespace;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Request;
use kube::{Api, Client, Config};
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256};
use serde_json::json;
use tokio::sync::Semaphore;

use super::etcd::Etcd;
use super::tuning::Tuning;
use super::{Plane, audit};
use crate::port::Port;
use crate::process::{Process, isolated};
use crate::runtime::{RUNTIME, call};
use crate::sandbox::Sandbox;
use crate::tools::Tool;

/// On a busy machine, API servers that all start at once would miss their deadlines together.
static STARTS: Semaphore = Semaphore::const_new(3);

/// All that the API server keeps from one start to the next. It runs in `folder`.
pub struct ApiServer {
    folder: PathBuf,
    port: Port,
    etcd_url: String,
    /// What its keys in etcd start with, such as `/registry-1/`.
    pub key_prefix: String,
    pub tuning: Tuning,
}

impl ApiServer {
    pub fn prepare(folder: &Path, port: Port, etcd: &Etcd, tuning: Tuning) -> Result<Self> {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        let key_prefix = format!("/registry-{}/", NEXT.fetch_add(1, Ordering::Relaxed));
        let server = Self { folder: folder.to_owned(), port, etcd_url: etcd.url(), key_prefix, tuning };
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
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let certificate =
            CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?.self_signed(&key)?;
        fs::create_dir(self.folder.join("pki"))?;
        fs::write(self.ca_file(), certificate.pem())?;
        Ok(fs::write(self.folder.join("pki/apiserver.key"), key.serialize_pem())?)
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
            &format!("--etcd-prefix={}", self.key_prefix),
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
        for name in ["default", "kube-system", "kube-public", "kube-node-lease"] {
            namespaces.get(name).await?;
        }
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
