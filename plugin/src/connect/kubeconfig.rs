//! Turns kubeconfig files and flags into one configuration, by kubectl's rules.

use std::{env, path::PathBuf};

use kube::{
    Config,
    config::{AuthInfo, Cluster, Context, Kubeconfig, KubeconfigError, NamedAuthInfo, NamedCluster, NamedContext},
};

use super::Connection;
use crate::error::{Error, Result, first_line, root_cause};

pub fn resolve(flags: &Connection) -> Result<Config> {
    let file = read(flags)?;
    let context = match flags.context.as_ref().or(file.current_context.as_ref()).filter(|name| !name.is_empty()) {
        Some(name) => find("context", name, file.contexts.iter().map(|each| (&each.name, &each.context)))?,
        None => Context::default(),
    };
    let mut cluster = match flags.cluster.as_ref().unwrap_or(&context.cluster).as_str() {
        "" => Cluster::default(),
        name => find("cluster", name, file.clusters.iter().map(|each| (&each.name, &each.cluster)))?,
    };
    let mut user = match flags.user.as_ref().or(context.user.as_ref()).filter(|name| !name.is_empty()) {
        Some(name) => find("user", name, file.auth_infos.iter().map(|each| (&each.name, &each.auth_info)))?,
        None => AuthInfo::default(),
    };
    override_cluster(flags, &mut cluster);
    override_user(flags, &mut user);

    let Some(server) = &cluster.server else {
        let mut config = Config::incluster().map_err(|_| Error::no_cluster())?;
        override_user(flags, &mut config.auth_info);
        return Ok(config);
    };
    if server.starts_with("http://") {
        // As kubectl does, send no credentials in the clear.
        let AuthInfo { impersonate, impersonate_uid, impersonate_groups, .. } = user;
        user = AuthInfo { impersonate, impersonate_uid, impersonate_groups, ..AuthInfo::default() };
    }
    Config::try_from(single(cluster, user, context.namespace)).map_err(|error| {
        Error::new(first_line(&error.to_string()), "check the connection flags, and `kubectl config view --minify`")
    })
}

/// `--kubeconfig` must exist. Files of `KUBECONFIG` need not, and the first to set a thing wins.
pub fn read(flags: &Connection) -> Result<Kubeconfig> {
    let paths: Vec<PathBuf> = match (&flags.kubeconfig, env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(list)) => env::split_paths(&list).filter(|path| path.exists()).collect(),
        (None, None) => {
            env::home_dir().map(|home| home.join(".kube/config")).into_iter().filter(|path| path.exists()).collect()
        }
    };
    paths.iter().try_fold(Kubeconfig::default(), |merged, path| {
        Kubeconfig::read_from(path).and_then(|next| merged.merge(next)).map_err(|error: KubeconfigError| {
            Error::new(
                format!("cannot read the kubeconfig {}: {}", path.display(), root_cause(&error)),
                "correct the file, or name another with --kubeconfig",
            )
        })
    })
}

fn find<'a, T: Clone + Default + 'a>(
    what: &str,
    name: &str,
    entries: impl Iterator<Item = (&'a String, &'a Option<T>)> + Clone,
) -> Result<T> {
    let found = entries.clone().find(|(known, _)| *known == name);
    found.map(|(_, entry)| entry.clone().unwrap_or_default()).ok_or_else(|| {
        Error::new(format!("the kubeconfig has no {what} {name:?}"), format!("`kubectl config get-{what}s` lists them"))
            .suggest(name, entries.map(|(known, _)| known))
    })
}

fn override_cluster(flags: &Connection, cluster: &mut Cluster) {
    if let Some(server) = &flags.server {
        cluster.server = Some(if server.contains("://") { server.clone() } else { format!("https://{server}") });
        cluster.tls_server_name = None;
    }
    if flags.certificate_authority.is_some() || flags.insecure_skip_tls_verify == Some(true) {
        cluster.certificate_authority.clone_from(&flags.certificate_authority);
        cluster.certificate_authority_data = None;
        cluster.insecure_skip_tls_verify = None;
    }
    cluster.insecure_skip_tls_verify = flags.insecure_skip_tls_verify.or(cluster.insecure_skip_tls_verify);
    cluster.tls_server_name = flags.tls_server_name.clone().or(cluster.tls_server_name.take());
}

fn override_user(flags: &Connection, user: &mut AuthInfo) {
    if let Some(token) = &flags.token {
        user.token = Some(token.as_str().into());
        user.token_file = None;
        user.exec = None;
        user.auth_provider = None;
        user.username = None;
        user.password = None;
    }
    if flags.client_certificate.is_some() {
        user.client_certificate.clone_from(&flags.client_certificate);
        user.client_certificate_data = None;
    }
    if flags.client_key.is_some() {
        user.client_key.clone_from(&flags.client_key);
        user.client_key_data = None;
    }
    if flags.as_user.is_some() {
        user.impersonate.clone_from(&flags.as_user);
        user.impersonate_uid.clone_from(&flags.as_uid);
        user.impersonate_groups = Some(flags.as_group.clone());
    }
}

/// A kubeconfig with nothing left to choose.
fn single(cluster: Cluster, user: AuthInfo, namespace: Option<String>) -> Kubeconfig {
    let name = || "chosen".to_owned();
    let namespace = namespace.filter(|namespace| !namespace.is_empty());
    let context = Context { cluster: name(), user: Some(name()), namespace, ..Context::default() };
    Kubeconfig {
        clusters: vec![NamedCluster { name: name(), cluster: Some(cluster), ..NamedCluster::default() }],
        auth_infos: vec![NamedAuthInfo { name: name(), auth_info: Some(user), ..NamedAuthInfo::default() }],
        contexts: vec![NamedContext { name: name(), context: Some(context), ..NamedContext::default() }],
        current_context: Some(name()),
        ..Kubeconfig::default()
    }
}
