//! A kubeconfig that a tenant wrote. It may not make the controller run a program or read a file.

use kube::config::{AuthInfo, Cluster, Config, Kubeconfig, KubeconfigError};
use serde::{Serialize, de::DeserializeOwned};

const MAX_BYTES: usize = 256 << 10;

/// No message quotes the text, which has credentials.
pub fn read(bytes: &[u8]) -> Result<Config, String> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("it is over {} KiB", MAX_BYTES >> 10));
    }
    let parse = |text: &str| Kubeconfig::from_yaml(text.trim_start_matches('\u{feff}')).ok();
    let mut file = str::from_utf8(bytes).ok().and_then(parse).ok_or("it is not a valid kubeconfig")?;
    for cluster in file.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        unset_empty_fields(cluster);
        check_cluster(cluster)?;
    }
    for user in file.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        unset_empty_fields(user);
        check_user(user)?;
    }
    let current = file.contexts.iter().find(|context| Some(&context.name) == file.current_context.as_ref());
    let context =
        current.and_then(|named| named.context.as_ref()).ok_or("its current-context names none of its contexts")?;
    if file.auth_infos.iter().all(|user| Some(&user.name) != context.user.as_ref()) {
        return Err("its current context names none of its users".into());
    }
    let config = Config::try_from(file).map_err(|error| cause(&error))?;
    if config.root_cert.as_ref().is_some_and(Vec::is_empty) {
        return Err("certificate-authority-data has no CERTIFICATE block".into());
    }
    Ok(config)
}

/// To kubectl, a field with an empty string is not set, and templates write such fields.
fn unset_empty_fields<T: Serialize + DeserializeOwned>(entry: &mut T) {
    let Ok(serde_json::Value::Object(mut fields)) = serde_json::to_value(&*entry) else { return };
    fields.retain(|_, value| value.as_str() != Some(""));
    if let Ok(rest) = serde_json::from_value(fields.into()) {
        *entry = rest;
    }
}

fn cause(error: &KubeconfigError) -> &'static str {
    match error {
        KubeconfigError::ParseClusterUrl(_) => "its server's address is not a valid URL",
        KubeconfigError::LoadCertificateAuthority(_) => "certificate-authority-data is not base64",
        KubeconfigError::ParseCertificates(_) => "certificate-authority-data is not valid PEM",
        KubeconfigError::ParseProxyUrl(_) => "the controller's HTTPS_PROXY is not a valid URL",
        KubeconfigError::ParseNoProxy(_) => "the controller's NO_PROXY is not a valid list of hosts",
        _ => "its current context names none of its clusters",
    }
}

fn check_cluster(cluster: &Cluster) -> Result<(), &'static str> {
    if cluster.insecure_skip_tls_verify == Some(true) {
        Err("it skips TLS checks; use certificate-authority-data")
    } else if !cluster.server.as_ref().is_some_and(|server| server.starts_with("https://")) {
        Err("a server's address does not start with https://")
    } else if cluster.certificate_authority.is_some() {
        Err("it names a file; use certificate-authority-data")
    } else if cluster.proxy_url.is_some() {
        Err("it names a proxy, which is not supported")
    } else {
        Ok(())
    }
}

fn check_user(user: &AuthInfo) -> Result<(), &'static str> {
    if user.exec.is_some() || user.auth_provider.is_some() {
        Err("it runs a program to log in; use a token or a certificate")
    } else if user.token_file.is_some() {
        Err("it names a file; use token")
    } else if user.client_certificate.is_some() {
        Err("it names a file; use client-certificate-data")
    } else if user.client_key.is_some() {
        Err("it names a file; use client-key-data")
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(cluster: &str, user: &str) -> String {
        format!(
            "current-context: c\ncontexts: [{{name: c, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{{cluster}}}}}]\nusers: [{{name: u, user: {{{user}}}}}]\n"
        )
    }

    const SERVER: &str = "server: 'https://far.example'";

    #[test]
    fn one_with_a_token_is_read_however_it_is_saved() {
        let text = with(SERVER, "token: hunter2");
        for saved in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            assert_eq!(read(saved.as_bytes()).unwrap().cluster_url, "https://far.example/");
        }
    }

    #[test]
    fn an_empty_field_is_not_set() {
        let cluster = "proxy-url: '', certificate-authority: '', certificate-authority-data: '', tls-server-name: ''";
        let user = "token: t, tokenFile: '', client-certificate: '', client-key: '', client-key-data: '', as: ''";
        let config = read(with(&format!("{SERVER}, {cluster}"), user).as_bytes()).unwrap();
        assert_eq!((config.root_cert, config.tls_server_name), (None, None));
        assert_eq!(serde_json::json!(config.auth_info), serde_json::json!({"token": "t"}));
    }

    #[test]
    fn programs_files_and_unchecked_servers_are_refused_without_a_quote() {
        let beside = |field| with(&format!("{SERVER}, {field}"), "token: hunter2");
        let cases = [
            (with(SERVER, "exec: {command: hunter2}"), "runs a program"),
            (with(SERVER, "auth-provider: {name: gcp, config: {cmd-path: hunter2}}"), "runs a program"),
            (with(SERVER, "tokenFile: hunter2"), "names a file"),
            (with(SERVER, "client-certificate: hunter2"), "names a file"),
            (with(SERVER, "client-key: hunter2"), "names a file"),
            (beside("certificate-authority: hunter2"), "names a file"),
            (beside("insecure-skip-tls-verify: true"), "skips TLS checks"),
            (beside("proxy-url: 'http://hunter2.example'"), "proxy"),
            (beside("certificate-authority-data: 'hunter2!'"), "certificate-authority-data is not base64"),
            (beside("certificate-authority-data: aHVudGVyMg=="), "no CERTIFICATE block"),
            (with("server: 'https://hunter2 example'", ""), "not a valid URL"),
            (with(SERVER, "token: hunter2").replace("cluster: c,", "cluster: d,"), "none of its clusters"),
            (with("server: 'http://far.example'", "token: hunter2"), "https://"),
            (with(SERVER, "token: hunter2").replace("user: u}", "user: v}"), "none of its users"),
            (with(SERVER, "token: hunter2").replace("current-context: c", ""), "current-context"),
            ("users: hunter2".into(), "not a valid kubeconfig"),
            ("#".repeat(MAX_BYTES + 1), "over 256 KiB"),
        ];
        for (text, cause) in cases {
            let message = read(text.as_bytes()).err().unwrap();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{cause}: {message}");
        }
    }
}
