//! A controller process, run against a plane with the rights that `deploy/` gives it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::thread;

use anyhow::Result;

use crate::binaries::Binaries;
use crate::plane::Plane;
use crate::port::Port;
use crate::process::{Process, isolated};
use crate::sandbox::Sandbox;
use crate::wait::OrPanic;

static SHARED: OnceLock<Result<Controller>> = OnceLock::new();

/// Killed when dropped. If that is during a panic, it first prints the end of its log.
pub struct Controller {
    process: Process,
    command: Command,
    metrics: Port,
    probes: Port,
    sandbox: Sandbox,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Response {
    pub status: u16,
    pub body: String,
}

impl Controller {
    pub const NAMESPACE: &str = "cmmc-system";
    pub const SERVICE_ACCOUNT: &str = "cmmc-controller-manager";
    /// Its name in [`Plane::writes`].
    pub const USER: &str = "system:serviceaccount:cmmc-system:cmmc-controller-manager";

    /// Runs `cmmc-controller` with its defaults against an installed plane, and waits until it is ready.
    pub fn start(plane: &Plane) -> Result<Self> {
        Self::builder(plane).start()
    }

    pub fn builder(plane: &Plane) -> ControllerBuilder<'_> {
        ControllerBuilder { plane, binary: None, kubeconfig: None, args: Vec::new(), env: Vec::new() }
    }

    /// The one controller of [`Plane::shared`], started on first use.
    #[track_caller]
    pub fn shared() -> &'static Self {
        match SHARED.get_or_init(|| Self::start(Plane::shared())) {
            Ok(controller) => controller,
            Err(error) => panic!("cannot start the shared controller: {error:#}"),
        }
    }

    /// The last lines that contain `needle` in the shared controller's log, if it has been started.
    pub(crate) fn shared_tail(needle: &str) -> Option<String> {
        Some(SHARED.get()?.as_ref().ok()?.process.tail(needle))
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// All that it has written to stdout and stderr, across restarts.
    pub fn logs(&self) -> String {
        self.process.log()
    }

    /// The text of `/metrics`.
    #[track_caller]
    pub fn metrics(&self) -> String {
        self.metrics.get_ok("/metrics").or_panic("cannot read the controller's metrics")
    }

    /// Asks the probe address for a path such as `/healthz`.
    pub fn get(&self, path: &str) -> Result<Response> {
        self.probes.get(path).map(|(status, body)| Response { status, body })
    }

    /// Waits until `/readyz` answers 200, and fails with the log if the process exits first.
    pub fn wait_until_ready(&mut self) -> Result<()> {
        self.process.wait_until_ready(|| self.probes.get_ok("/readyz").map(drop))
    }

    /// Waits for the process to end by itself.
    pub fn wait(&mut self) -> Result<ExitStatus> {
        self.process.wait()
    }

    /// Sends a signal, such as `STOP`.
    pub fn signal(&mut self, name: &str) -> Result<()> {
        self.process.signal(name)
    }

    /// Sends SIGKILL, and waits for the end.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Sends SIGTERM, and waits for the end.
    pub fn terminate(&mut self) -> Result<ExitStatus> {
        self.process.signal("TERM")?;
        self.process.wait()
    }

    /// Kills it if it runs, starts it with the same arguments and ports, and waits until it is ready.
    pub fn restart(&mut self) -> Result<()> {
        self.process.kill();
        self.process = Process::spawn(&self.sandbox, &mut self.command)?;
        self.wait_until_ready()
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.process.tail(""));
        }
    }
}

#[must_use]
pub struct ControllerBuilder<'a> {
    plane: &'a Plane,
    binary: Option<PathBuf>,
    kubeconfig: Option<PathBuf>,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
}

impl ControllerBuilder<'_> {
    /// Runs this program in place of the dev build. It must take `--kubeconfig` and the two bind addresses.
    pub fn binary(mut self, path: impl Into<PathBuf>) -> Self {
        self.binary = Some(path.into());
        self
    }

    /// Connects with this file in place of the ServiceAccount's.
    pub fn kubeconfig(mut self, path: impl Into<PathBuf>) -> Self {
        self.kubeconfig = Some(path.into());
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Runs it, and waits until it is ready.
    pub fn start(self) -> Result<Controller> {
        let mut controller = self.spawn()?;
        controller.wait_until_ready()?;
        Ok(controller)
    }

    /// Runs it without waiting, for a controller that may never get ready. `CMMC_CONTROLLER` names another build to
    /// run than this workspace's.
    pub fn spawn(self) -> Result<Controller> {
        let binary = match self.binary.or_else(|| std::env::var_os("CMMC_CONTROLLER").map(PathBuf::from)) {
            Some(binary) => binary,
            None => Binaries::build()?.controller.clone(),
        };
        let kubeconfig = match self.kubeconfig {
            Some(kubeconfig) => kubeconfig,
            None => self.plane.try_kubeconfig_for(Controller::NAMESPACE, Controller::SERVICE_ACCOUNT)?,
        };
        let (metrics, probes) = (Port::reserve()?, Port::reserve()?);

        let mut command = isolated(&binary);
        command.arg("--kubeconfig").arg(&kubeconfig).env("KUBECONFIG", &kubeconfig);
        command.arg(format!("--metrics-bind-address={metrics}")).arg(format!("--health-probe-bind-address={probes}"));
        command.args(self.args).envs(self.env);

        let sandbox = Sandbox::new("controller")?;
        let process = Process::spawn(&sandbox, &mut command)?;
        Ok(Controller { process, command, metrics, probes, sandbox })
    }
}
