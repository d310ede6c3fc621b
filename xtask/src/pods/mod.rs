//! `cargo xtask pods`: the image in real pods, on a node that has a network, mounts and processes of its own.

mod applier;
mod checks;
mod cluster;
mod images;
mod node;
mod validators;

use std::{
    collections::BTreeSet,
    env, fs,
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context as _, Result, ensure};
use cmmc_e2e::{Sandbox, Tool};

/// Where the container runtime makes its groups, in each hierarchy. No namespace hides these from the machine.
const CGROUPS: &str = "/sys/fs/cgroup";

#[derive(clap::Args)]
pub struct Options {
    /// The image of release 0.3.0, named localhost/cmmc, to upgrade from [default: its chart runs today's image]
    #[arg(long, value_name = "FILE")]
    old_image: Option<PathBuf>,
    /// Use the programs in DIR/<target triple>/, as `dist` does [default: build them]
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// Run only the checks with this in their name
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
    /// Set when it runs itself again, in the new namespaces
    #[arg(long, hide = true)]
    inside: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    if let Some(folder) = &options.inside {
        ensure!(std::process::id() == 1, "--inside is not for use by hand");
        return checks::run(&node::Node::start(folder)?, options);
    }
    ensure!(fs::metadata("/proc/self")?.uid() == 0, "a kubelet needs root: try sudo -E cargo xtask pods");
    // The node has no way out, so everything is fetched first.
    let tools = [Tool::Etcd, Tool::Scheduler, Tool::Kubelet, Tool::Kubectl, Tool::Helm, Tool::Sops, Tool::Vault];
    tools.into_iter().try_for_each(|tool| tool.path().map(drop))?;
    let sandbox = Sandbox::new("pods")?;
    images::prepare(sandbox.folder(), options)?;

    let before = cgroups();
    let mut unshare = Command::new("unshare");
    unshare.args(["--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    unshare.arg(env::current_exe()?).args(env::args_os().skip(1)).arg("--inside").arg(sandbox.folder());
    let status = sandbox.spawn(&mut unshare).context("cannot run unshare")?.wait()?;
    (&cgroups() - &before).into_iter().rev().try_for_each(fs::remove_dir).context("cannot remove a cgroup")?;
    ensure!(status.success(), "the checks have failed");
    Ok(())
}

fn cgroups() -> BTreeSet<PathBuf> {
    let folders = |parent: &Path| {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()).collect::<Vec<_>>()
    };
    let hierarchies = folders(CGROUPS.as_ref()).into_iter().chain([CGROUPS.into()]);
    let own = hierarchies.map(|it| it.join(node::CGROUP)).filter(|it| it.is_dir());
    own.flat_map(|it| folders(&it).into_iter().chain([it])).collect()
}
