//! Programs from conda-forge, pinned by digest, and from Debian. Each is fetched on first use into the user's cache.

mod coredns;
mod debian;
mod package;
mod pins;
mod prometheus;
mod traefik;

use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rattler_conda_types::{Channel, ChannelConfig};
use ureq::tls::{RootCerts, TlsConfig};

pub use coredns::start_coredns;
pub use debian::Debian;
pub use package::Package;
use pins::TOOLS;
pub use pins::Tool;
pub use prometheus::Prometheus;
pub use traefik::traefik_routers;

const ASSETS: &str = "KUBEBUILDER_ASSETS";

/// The channel's folder that holds the pinned packages, if they run on this platform.
const SUBDIR: Option<&str> =
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) { Some("linux-64") } else { None };

impl Tool {
    /// The program in the folder that `KUBEBUILDER_ASSETS` names, if it is there, or else the pinned one.
    pub fn path(self) -> Result<PathBuf> {
        self.locate(path_from_env(ASSETS).as_deref())
    }

    fn locate(self, assets: Option<&Path>) -> Result<PathBuf> {
        let (_, program, package) =
            TOOLS.iter().find(|(tool, ..)| *tool == self).with_context(|| format!("{self:?} has no pin"))?;
        if let Some(assets) = assets {
            ensure!(assets.is_dir(), "{ASSETS} names {}, which is not a folder", assets.display());
            let path = std::path::absolute(assets.join(program))?;
            if path.is_file() {
                return Ok(path);
            }
        }
        let subdir = SUBDIR.with_context(|| {
            let (os, arch) = (env::consts::OS, env::consts::ARCH);
            format!("no {program} is pinned for {os} on {arch}: set {ASSETS} to a folder that holds one")
        })?;
        cached(program, package, subdir)
            .with_context(|| format!("cannot fetch {program} (to use your own, set {ASSETS} to its folder)"))
    }
}

fn cached(program: &str, package: &Package, subdir: &str) -> Result<PathBuf> {
    let folder = cache()?.join(package.sha256);
    let path = folder.join(program);
    if path.is_file() {
        return Ok(path);
    }

    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let lock = File::create(folder.join(".lock"))?;
    lock.lock()?;
    // Whoever held the lock before us has probably fetched it.
    if !path.is_file() {
        eprintln!("Fetching {} from conda-forge", package.file);
        let programs: Vec<_> = TOOLS.iter().filter(|(.., from)| from == package).map(|(_, name, _)| *name).collect();
        package.install(download(package, subdir)?, &programs, &folder)?;
    }
    Ok(path)
}

fn cache() -> Result<PathBuf> {
    let base = path_from_env("XDG_CACHE_HOME")
        .filter(|path| path.is_absolute())
        .or_else(|| env::home_dir().map(|home| home.join(".cache")))
        .context("there is no folder for a cache: set XDG_CACHE_HOME")?;
    Ok(base.join("cmmc/tools"))
}

fn path_from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn download(package: &Package, subdir: &str) -> Result<impl Read + use<>> {
    let channel = Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir(PathBuf::new()));
    let url = channel.base_url.url().join(&format!("{subdir}/{}", package.file))?;
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange; the download is public and pinned")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider)
        .build();
    let agent = ureq::Agent::config_builder()
        .tls_config(tls)
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_global(Some(Duration::from_mins(20)))
        .build()
        .new_agent();
    let response = agent.get(url.as_str()).call().with_context(|| format!("cannot download {url}"))?;
    Ok(response.into_body().into_reader())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_among_the_assets_is_preferred_to_the_pin() {
        let assets = tempfile::tempdir().unwrap();
        fs::write(assets.path().join("etcd"), "").unwrap();
        assert_eq!(Tool::Etcd.locate(Some(assets.path())).unwrap(), assets.path().join("etcd"));
    }

    #[test]
    fn assets_that_are_no_folder_are_an_error() {
        let parent = tempfile::tempdir().unwrap();
        let error = Tool::Etcd.locate(Some(&parent.path().join("absent"))).unwrap_err().to_string();
        assert!(error.starts_with("KUBEBUILDER_ASSETS names"), "{error}");
    }
}
