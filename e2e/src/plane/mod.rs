//! etcd and kube-apiserver on loopback, with RBAC on.
//!
//! No kubelet and no controller manager runs: no pod starts, and a deleted namespace stays `Terminating`.

mod access;
mod api_server;
mod audit;
mod checkpoint;
mod etcd;
mod pool;
mod store;
mod tuning;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Result, anyhow, ensure};
use kube::Client;

pub use audit::Write;
pub use pool::PooledPlane;
pub use tuning::LEAN_GO;

use crate::port::Port;
use crate::process::Process;
use crate::runtime::call;
use crate::sandbox::Sandbox;
use api_server::ApiServer;
use etcd::Etcd;
use tuning::Tuning;

/// Its processes and files go when it is dropped, or when this process ends in any way. An etcd that other planes use
/// too stays until then.
pub struct Plane {
    // Fields drop in this order, so the servers stop before their folder goes.
    api_process: Mutex<Process>,
    api_server: ApiServer,
    etcd: Arc<Etcd>,
    sandbox: Sandbox,
    kubeconfig: PathBuf,
    /// The administrator's client, bound to this crate's runtime.
    admin: Client,
    /// Where [`Plane::writes`] starts to read the audit log.
    audit_offset: usize,
}

impl Plane {
    /// The administrator's name in [`Plane::writes`].
    pub const ADMIN: &str = "admin";

    /// Starts an empty plane, and waits until it is ready. Its servers run as in a cluster, which a benchmark needs.
    pub fn start() -> Result<Self> {
        Self::start_on(Arc::new(Etcd::start(Tuning::AS_IN_A_CLUSTER)?), Tuning::AS_IN_A_CLUSTER)
    }

    /// The same for a test, with servers and a kubectl that take more memory and less CPU time.
    pub fn start_lean() -> Result<Self> {
        #[cfg(target_os = "linux")]
        crate::scheduling::schedule_as_batch();
        Self::start_on(Arc::new(Etcd::start(Tuning::LEAN)?), Tuning::LEAN)
    }

    /// A lean plane on the one etcd that such planes have in common, because even an idle etcd takes CPU time.
    fn start_on_common_etcd() -> Result<Self> {
        static COMMON: LazyLock<Result<Arc<Etcd>>> = LazyLock::new(|| Etcd::start(Tuning::LEAN).map(Arc::new));
        #[cfg(target_os = "linux")]
        crate::scheduling::schedule_as_batch();
        let etcd = COMMON.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        Self::start_on(Arc::clone(etcd), Tuning::LEAN)
    }

    fn start_on(etcd: Arc<Etcd>, tuning: Tuning) -> Result<Self> {
        let sandbox = Sandbox::new("plane")?;
        let api_server = ApiServer::prepare(sandbox.folder(), Port::reserve()?, &etcd, tuning)?;
        let api_process = Mutex::new(api_server.start(&sandbox)?);
        let kubeconfig = api_server.admin_kubeconfig();
        let admin = call(api_server::connect(&kubeconfig))?;
        Ok(Self { api_process, api_server, etcd, sandbox, kubeconfig, admin, audit_offset: 0 })
    }

    /// One installed plane for all the tests of a process, started on first use. See [`Scope`](crate::Scope).
    #[track_caller]
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Result<Plane>> = OnceLock::new();
        match SHARED.get_or_init(|| Self::start_on_common_etcd().and_then(|plane| plane.install().map(|()| plane))) {
            Ok(plane) => plane,
            Err(error) => panic!("cannot start the shared plane: {error:#}"),
        }
    }

    /// The API server, as `https://127.0.0.1:<port>`.
    pub fn url(&self) -> String {
        self.api_server.url()
    }

    /// The PEM file that vouches for [`Plane::url`].
    pub fn ca_file(&self) -> PathBuf {
        self.api_server.ca_file()
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The plane's temporary folder, with the API server's log.
    pub fn folder(&self) -> &Path {
        self.sandbox.folder()
    }

    /// The temporary folder with etcd's data and log.
    pub fn etcd_folder(&self) -> &Path {
        self.etcd.folder()
    }

    pub fn etcd_pid(&self) -> u32 {
        self.etcd.pid()
    }

    pub fn api_server_pid(&self) -> u32 {
        lock(&self.api_process).pid()
    }

    /// Kills the API server. etcd keeps the objects for [`Plane::restart_api_server`].
    pub fn stop_api_server(&self) {
        lock(&self.api_process).kill();
    }

    /// Kills the API server if it runs, and starts it with the same address, certificate and tokens.
    pub fn restart_api_server(&self) -> Result<()> {
        let mut process = lock(&self.api_process);
        process.kill();
        *process = self.api_server.start(&self.sandbox)?;
        Ok(())
    }

    /// Restarts the API server with this `AdmissionConfiguration`.
    pub fn configure_admission(&self, configuration: &str) -> Result<()> {
        std::fs::write(self.api_server.admission_file(), configuration)?;
        self.restart_api_server()
    }

    /// Copies etcd's data for one [`Plane::restore`].
    pub fn back_up(&self) -> Result<()> {
        self.own_etcd()?.back_up()
    }

    /// Stops both servers, puts the backup in the place of etcd's data, and starts both. Versions go back.
    pub fn restore(&self) -> Result<()> {
        self.stop_api_server();
        self.own_etcd()?.restore()?;
        self.restart_api_server()
    }

    fn own_etcd(&self) -> Result<&Etcd> {
        ensure!(Arc::strong_count(&self.etcd) == 1, "other planes use this etcd; start one with `Plane::start_lean`");
        Ok(&self.etcd)
    }

    pub(crate) fn tuning(&self) -> Tuning {
        self.api_server.tuning
    }

    pub(crate) fn admin(&self) -> Client {
        self.admin.clone()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
