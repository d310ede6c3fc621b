//! Real kubectl, its plugin and Helm, aimed at a plane and kept out of the user's home folder.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use kube::api::ListParams;

use super::{Kind, Output};
use crate::binaries::{Binaries, workspace_root};
use crate::plane::Plane;
use crate::process::isolated;
use crate::runtime::call;
use crate::tools::Tool;
use crate::wait::{OrPanic, PATIENCE, poll};

impl Plane {
    /// For a call of kubectl that a test repeats. Validation has it read the server's schemas, which doubles its CPU time.
    pub const NO_VALIDATION: &str = "--validate=false";
    /// Flags for a `kubectl apply` that only prepares a test. It then reads no schema for its patch either.
    pub const WITHOUT_SCHEMAS: [&str; 2] = [Self::NO_VALIDATION, "--openapi-patch=false"];

    /// kubectl as the administrator, with the dev build of `kubectl-cmmc` first on its `PATH`.
    #[track_caller]
    pub fn kubectl(&self) -> Command {
        self.try_kubectl().or_panic("cannot prepare kubectl")
    }

    pub fn try_kubectl(&self) -> Result<Command> {
        let plugins = Binaries::build()?.plugin.parent().map(Path::to_owned);
        let inherited = env::var_os("PATH").unwrap_or_default();
        let mut kubectl = self.kubectl_without_plugin()?;
        kubectl.env("PATH", env::join_paths(plugins.into_iter().chain(env::split_paths(&inherited)))?);
        Ok(kubectl)
    }

    /// Runs [`Plane::plugin`] with these arguments.
    #[track_caller]
    pub fn cmmc(&self, args: &[&str]) -> Output {
        Output::of(self.plugin().args(args))
    }

    /// `kubectl cmmc` as the administrator. The user's settings for colour and width do not reach it.
    ///
    /// kubectl would only pass the arguments on, and takes longer to start, so this is the plugin itself.
    #[track_caller]
    pub fn plugin(&self) -> Command {
        let mut plugin = isolated(&Binaries::build().or_panic("cannot build the plugin").plugin);
        for name in ["NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "COLUMNS"] {
            plugin.env_remove(name);
        }
        plugin.env("KUBECONFIG", self.kubeconfig());
        plugin
    }

    /// Helm as the administrator, with none of the user's settings. Its cache of the server's kinds is the plane's.
    pub fn helm(&self) -> Result<Command> {
        let mut helm = Command::new(Tool::Helm.path()?);
        helm.env_clear().envs(self.tuning().go.iter().copied()).env("KUBECONFIG", self.kubeconfig());
        helm.env("HOME", self.folder()).current_dir(workspace_root());
        Ok(helm)
    }

    /// Runs `kubectl apply -k deploy` with [`Plane::WITHOUT_SCHEMAS`], and waits until all kinds are established and served.
    pub fn install(&self) -> Result<()> {
        self.install_with(&Self::WITHOUT_SCHEMAS)
    }

    /// The same without those flags, for a test of the installation itself.
    pub fn install_as_a_user_would(&self) -> Result<()> {
        self.install_with(&[])
    }

    fn install_with(&self, flags: &[&str]) -> Result<()> {
        let mut kubectl = self.kubectl_without_plugin()?;
        let output = Output::try_of(kubectl.args(["apply", "-k"]).arg(workspace_root().join("deploy")).args(flags))?;
        ensure!(output.code == 0, "kubectl apply -k deploy failed: {}", output.stderr);

        for kind in [Kind::MergeRevision, Kind::MergeSource, Kind::MergeTarget] {
            let served = async || {
                // kubectl finds a kind through discovery, which follows a moment after the CRD is established.
                kube::discovery::pinned_kind(&self.admin(), &kind.gvk()).await?;
                kind.api(self, "").list_metadata(&ListParams::default().limit(1)).await
            };
            poll(PATIENCE, || call(served())).with_context(|| format!("{kind:?} is not served"))?;
        }
        Ok(())
    }

    /// Removes what kubectl has cached of the kinds that the server has.
    pub(crate) fn forget_discovery(&self) -> Result<()> {
        if self.kubectl_cache().exists() {
            fs::remove_dir_all(self.kubectl_cache())?;
        }
        Ok(())
    }

    fn kubectl_cache(&self) -> PathBuf {
        self.folder().join("kubectl-cache")
    }

    fn kubectl_without_plugin(&self) -> Result<Command> {
        let mut kubectl = isolated(&Tool::Kubectl.path()?);
        kubectl.envs(self.tuning().go.iter().copied()).env("KUBECONFIG", self.kubeconfig());
        kubectl.env("KUBECACHEDIR", self.kubectl_cache()).env("KUBERC", "off");
        Ok(kubectl)
    }
}
