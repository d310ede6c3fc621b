//! Finds the cluster: `--kubeconfig`, `KUBECONFIG`, the pod's account, `~/.kube/config`.
//!
//! The first that is given decides. A broken kubeconfig must not fall through to some other cluster.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, anyhow, bail};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};

use super::dial;
use crate::surroundings::Transport;

pub async fn connect(kubeconfig: Option<&Path>) -> Result<Transport> {
    let config = load(kubeconfig).await?;
    Ok(Transport {
        host: config.cluster_url.authority().map(ToString::to_string).unwrap_or_default(),
        impersonates: config.auth_info.impersonate.is_some(),
        kube: dial(config.clone()).map_err(|cause| anyhow!("cannot use the kubeconfig: {cause}"))?,
        config: Some(config.into()),
    })
}

async fn load(flag: Option<&Path>) -> Result<Config> {
    let listed = env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
    let files: Vec<PathBuf> = match (flag.filter(|file| !file.as_os_str().is_empty()), listed) {
        (Some(file), _) => vec![file.into()],
        (None, Some(list)) => env::split_paths(&list).filter(|file| file.exists()).collect(),
        _ if env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
            return Config::incluster().map_err(|error| anyhow!("cannot use the pod's service account: {error}"));
        }
        _ => env::home_dir().map(|home| home.join(".kube/config")).into_iter().filter(|file| file.exists()).collect(),
    };
    if files.is_empty() {
        bail!("no cluster is configured: pass --kubeconfig, set KUBECONFIG to a file that exists, or run in a pod");
    }
    let mut merged = Kubeconfig::default();
    for file in &files {
        let read = Kubeconfig::read_from(file).and_then(|next| merged.merge(next));
        // A parser's message can quote the file, which holds credentials.
        merged = read.map_err(|error| match error {
            kube::config::KubeconfigError::ReadConfig(cause, _) => {
                anyhow!("cannot read kubeconfig {}: {cause}", file.display())
            }
            _ => anyhow!("{} is not a valid kubeconfig", file.display()),
        })?;
    }
    let context = merged.contexts.iter().find(|context| Some(&context.name) == merged.current_context.as_ref());
    if let Some(user) = context.and_then(|context| context.context.as_ref()?.user.as_ref())
        && !user.is_empty()
        && merged.auth_infos.iter().all(|known| known.name != *user)
    {
        bail!("kubeconfig {} has no user {user:?}, which its current context names", files[0].display());
    }
    let config = Config::from_custom_kubeconfig(merged, &KubeConfigOptions::default()).await;
    config.map_err(|error| anyhow!("cannot use kubeconfig {}: {error}", files[0].display()))
}

pub fn pod_namespace() -> Result<String> {
    let text = std::fs::read_to_string("/var/run/secrets/kubernetes.io/serviceaccount/namespace");
    Ok(text.ok().context("--leader-elect needs --leader-election-namespace outside a pod")?.trim().to_owned())
}
