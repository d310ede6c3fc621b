//! Programs from conda-forge, pinned by digest, fetched on first use and kept in the user's cache.

mod package;
mod prometheus;

use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rattler_conda_types::{Channel, ChannelConfig};
use ureq::tls::{RootCerts, TlsConfig};

pub use package::Package;
pub use prometheus::Prometheus;

const ASSETS: &str = "KUBEBUILDER_ASSETS";

/// The channel's folder that holds the pinned packages, if they run on this platform.
const SUBDIR: Option<&str> =
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) { Some("linux-64") } else { None };

const ETCD: Package = Package {
    file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
};
const KUBERNETES_CLIENT: Package = Package {
    file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
    sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
};
const KUBERNETES_SERVER: Package = Package {
    file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
    sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
};
const HELM: Package = Package {
    file: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
    sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
};
const PROMETHEUS: Package = Package {
    file: "prometheus-2.34.0-ha8f183a_0.tar.bz2",
    sha256: "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954",
};
const LUAJIT: Package = Package {
    file: "luajit-2.1.1744318430-h280c20c_0.conda",
    sha256: "ba8559635ebee997cfb3fe3ade3131bcae487e4b6e858770c2f0dc597b700044",
};
const ACTIONLINT: Package = Package {
    file: "actionlint-1.7.12-h8bc977c_0.conda",
    sha256: "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209",
};
const SOPS: Package = Package {
    file: "go-sops-3.13.1-hfc2019e_1.conda",
    sha256: "598feb84ead805c0e51c23eda80f109448a697752a54e98972ed2d0200d3e2a9",
};
const AGE: Package = Package {
    file: "age-1.3.1-hfc2019e_1.conda",
    sha256: "08a4c0253f8a5059fb501092eaf370378d881a885134876d7324774fa5cfbbec",
};

/// Each tool, its file name, and the package that has it under `bin/`.
const TOOLS: &[(Tool, &str, Package)] = &[
    (Tool::Etcd, "etcd", ETCD),
    (Tool::ApiServer, "kube-apiserver", KUBERNETES_SERVER),
    (Tool::ControllerManager, "kube-controller-manager", KUBERNETES_SERVER),
    (Tool::Kubectl, "kubectl", KUBERNETES_CLIENT),
    (Tool::Helm, "helm", HELM),
    (Tool::Prometheus, "prometheus", PROMETHEUS),
    (Tool::Lua, "luajit-2.1.1744318430", LUAJIT),
    (Tool::Actionlint, "actionlint", ACTIONLINT),
    (Tool::Sops, "sops", SOPS),
    (Tool::AgeKeygen, "age-keygen", AGE),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Etcd,
    ApiServer,
    ControllerManager,
    Kubectl,
    Helm,
    Prometheus,
    /// LuaJIT, which speaks Lua 5.1 as Argo CD does.
    Lua,
    Actionlint,
    Sops,
    AgeKeygen,
}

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
