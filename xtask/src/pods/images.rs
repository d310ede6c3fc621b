//! What the node needs from outside, put into its folder beforehand.

use std::{fs, path::Path, process::Command};

use anyhow::{Context as _, Result};
use cmmc_e2e::{Output, Tool, tools::Debian, workspace_root};

use super::{Options, node};
use crate::dist::{self, image};

/// A shell and `sops`. It stands in for a pod's pause container, for a consumer and for the key service's image.
pub const TOOLBOX: &str = "localhost/toolbox";
/// promtool and CoreDNS, with no shell.
pub const CHECKERS: &str = "localhost/checkers";
pub const OLD_VERSION: &str = "0.3.0";
const LOADER: &str = "lib64/ld-linux-x86-64.so.2";
const OLD_COMMIT: &str = "d1248dc30c44d93eaf485ba44b7a9fd844c5d3df";

pub fn prepare(folder: &Path, options: &Options) -> Result<()> {
    let [image, plugin] = dist::for_host(options.binaries.clone())?;
    let (shell, sops) = (fs::read(node::packages()?.program("busybox"))?, fs::read(Tool::Sops.path()?)?);
    // sops needs no library, and still a loader.
    let loader = fs::read(format!("/{LOADER}"))?;
    let programs =
        [(LOADER, &*loader), ("bin/sh", &shell), ("bin/sleep", &shell), ("bin/cat", &shell), ("bin/sops", &sops)];
    fs::create_dir(folder.join("images"))?;
    fs::write(folder.join("images/toolbox.tar"), image::of_programs(TOOLBOX, &programs, &["/bin/sleep", "999999"])?)?;
    fs::write(folder.join("images/checkers.tar"), checkers(&loader)?)?;
    fs::copy(image, folder.join("images/new.tar"))?;
    fs::copy(plugin, folder.join("kubectl-cmmc"))?;
    if let Some(old) = &options.old_image {
        fs::copy(old, folder.join("images/0.tar")).with_context(|| format!("cannot read {}", old.display()))?;
    }
    let mut git = Command::new("sh");
    git.args(["-ec", r#"git archive -o "$1/old.tar" --prefix=old/ "$2" deploy && tar -xf "$1/old.tar" -C "$1""#, "sh"]);
    let output = Output::try_of(git.arg(folder).arg(OLD_COMMIT).current_dir(workspace_root()))?;
    output.success().map(drop).context("the chart of 0.3.0 is taken from git, which needs the whole history")
}

fn checkers(loader: &[u8]) -> Result<Vec<u8>> {
    let mut files = vec![(LOADER.to_owned(), loader.to_vec())];
    let promtool = Debian::unpack(&["prometheus"])?.program("promtool");
    files.push(("bin/promtool".into(), fs::read(promtool).context("cannot read promtool")?));
    files.push(("bin/coredns".into(), fs::read(Tool::CoreDns.path()?)?));
    for library in ["libc.so.6", "libpthread.so.0", "libdl.so.2"] {
        let path = format!("lib/x86_64-linux-gnu/{library}");
        files.push((path.clone(), fs::read(format!("/{path}"))?));
    }
    let files: Vec<_> = files.iter().map(|(path, bytes)| (path.as_str(), bytes.as_slice())).collect();
    image::of_programs(CHECKERS, &files, &["/bin/promtool"])
}
