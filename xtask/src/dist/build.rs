//! Where the programs come from: a release build, or folders that other machines filled.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context as _, Result, ensure};
use cmmc_e2e::{cargo, workspace_root};
use serde_json::Value;

use super::{CONTROLLER, PLUGIN, platform::Platform};

/// A platform, and the folder with its programs.
pub type Build = (Platform, PathBuf);

pub fn find(parent: &Path) -> Result<Vec<Build>> {
    let mut builds = Vec::new();
    for entry in fs::read_dir(parent).with_context(|| format!("cannot read {}", parent.display()))? {
        let entry = entry?;
        builds.push((Platform::of(&entry.file_name().to_string_lossy())?, entry.path()));
    }
    builds.sort_by(|(_, left), (_, right)| left.cmp(right));
    Ok(builds)
}

pub fn for_host() -> Result<Build> {
    let triple = stdout(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let triple = triple.trim();
    let platform = Platform::of(triple)?;

    let mut build = cargo();
    // Naming the packages keeps out the features that e2e turns on. Naming the target keeps the flags below away from
    // procedural macros, which cannot be static.
    build.args(["build", "--release", "--locked", "--package", CONTROLLER, "--package", PLUGIN, "--target", triple]);
    if platform.os == "linux" {
        build.env("CARGO_ENCODED_RUSTFLAGS", linux_flags()?.join("\x1f"));
    }
    stdout(&mut build)?;

    let metadata: Value =
        serde_json::from_str(&stdout(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?)?;
    let target = metadata["target_directory"].as_str().context("cargo names no target folder")?;
    Ok((platform, Path::new(target).join(triple).join("release")))
}

/// Packed relocations make the file 1.6 MB smaller. A static program can only load them with glibc 2.36 or later.
fn linux_flags() -> Result<Vec<&'static str>> {
    let mut flags = vec!["-Ctarget-feature=+crt-static"];
    let libc = stdout(Command::new("getconf").arg("GNU_LIBC_VERSION"))?;
    let minor = libc.trim().split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
    if minor.with_context(|| format!("{libc:?} is not a version of glibc"))? >= 36 {
        flags.push("-Clink-arg=-Wl,-z,pack-relative-relocs");
    }
    Ok(flags)
}

fn stdout(command: &mut Command) -> Result<String> {
    let output = command.current_dir(workspace_root()).stderr(Stdio::inherit()).output();
    let program = command.get_program().display();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
