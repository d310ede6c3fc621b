//! A client-go candidate for the controller's Lease: kube-controller-manager with no controllers and no port.

use anyhow::Result;
use cmmc_shared::api::LEASE;

use crate::controller::Controller;
use crate::plane::Plane;
use crate::process::{Process, isolated};
use crate::sandbox::Sandbox;
use crate::tools::Tool;

/// Killed when dropped, so like the Go controller it never releases the Lease.
pub struct Rival {
    process: Process,
    _sandbox: Sandbox,
}

impl Rival {
    /// `args` may set `--leader-elect-lease-duration` and the like.
    pub fn spawn(plane: &Plane, args: &[&str]) -> Result<Self> {
        let sandbox = Sandbox::new("rival")?;
        let mut command = isolated(&Tool::ControllerManager.path()?);
        command.current_dir(sandbox.folder()).arg("--kubeconfig").arg(plane.kubeconfig()).args(args).args([
            &format!("--leader-elect-resource-name={LEASE}"),
            &format!("--leader-elect-resource-namespace={}", Controller::NAMESPACE),
            "--secure-port=0",
            // A list without `*` enables only what it names.
            "--controllers=-ttl-controller",
        ]);
        Ok(Self { process: Process::spawn(&sandbox, &mut command)?, _sandbox: sandbox })
    }

    pub fn logs(&self) -> String {
        self.process.log()
    }
}
