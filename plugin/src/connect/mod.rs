//! kubectl's connection flags, and the cluster that they lead to.

mod kubeconfig;
mod request;
mod watch;

use std::{path::PathBuf, sync::Mutex, time::Duration};

use cmmc_shared::api::Name;
pub use cmmc_shared::api::Resource;
pub use request::{Cluster, Failure, Query};
pub use watch::{Change, changes};

use crate::error::{Error, Result, root_cause};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Connection, as in kubectl", next_display_order = 200)]
pub struct Connection {
    /// The namespace to look in
    #[arg(short, long, global = true, value_parser = namespace)]
    pub namespace: Option<String>,
    /// The kubeconfig file
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The context of the cluster that has the target, for a MergeTarget with spec.kubeConfig
    #[arg(long, global = true, value_name = "NAME")]
    target_context: Option<String>,
    /// The kubeconfig's cluster to use
    #[arg(long, global = true, value_name = "NAME")]
    cluster: Option<String>,
    /// The kubeconfig's user to use
    #[arg(long, global = true, value_name = "NAME")]
    user: Option<String>,
    /// The address of the API server
    #[arg(short, long, global = true, value_name = "URL")]
    server: Option<String>,
    /// A bearer token
    #[arg(long, global = true)]
    token: Option<String>,
    /// The user to act as
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group to act as; may be repeated
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user")]
    as_group: Vec<String>,
    /// The UID to act as
    #[arg(long, global = true, value_name = "UID", requires = "as_user")]
    as_uid: Option<String>,
    /// How long to wait for each request; 0 is for ever
    #[arg(long, global = true, value_name = "TIME", default_value = "30s", value_parser = duration)]
    request_timeout: Duration,
    /// The certificate of the server's authority
    #[arg(long, global = true, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// The client's certificate
    #[arg(long, global = true, value_name = "FILE")]
    client_certificate: Option<String>,
    /// The client's key
    #[arg(long, global = true, value_name = "FILE")]
    client_key: Option<String>,
    /// The name that the server's certificate must have
    #[arg(long, global = true, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Do not check the server's certificate
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    insecure_skip_tls_verify: Option<bool>,
    /// kubectl's log level, which is ignored
    #[arg(short = 'v', long = "v", global = true, value_name = "LEVEL", hide = true)]
    _verbosity: Option<u32>,
}

impl Connection {
    /// The names of the kubeconfig's contexts.
    pub fn contexts(&self) -> Result<Vec<String>> {
        Ok(kubeconfig::read(self)?.contexts.into_iter().map(|context| context.name).collect())
    }

    /// Sends no request yet, but may run the kubeconfig's credential program.
    pub fn open(&self) -> Result<Cluster> {
        let mut config = kubeconfig::resolve(self)?;
        // kube panics on such a token.
        let user = serde_json::json!(config.auth_info);
        if http::HeaderValue::from_str(user["token"].as_str().unwrap_or_default()).is_err() {
            return Err(Failure::Credentials("the token has a line break or another control character".into()).into());
        }
        // The client would retry an overloaded server for minutes, and its answer would never be shown.
        config.default_retry = false;
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let client = kube::Client::try_from(config).map_err(|error| match error {
            kube::Error::Auth(error) => Failure::Credentials(request::credentials_cause(&error)).into(),
            error => Error::new(
                format!("cannot set up a connection to {server}: {}", root_cause(&error)),
                "check the certificates and the proxy in your kubeconfig",
            ),
        })?;
        // The other flags are about this cluster, and its credentials must not go to another.
        let target_flags = Self {
            kubeconfig: self.kubeconfig.clone(),
            context: self.target_context.clone(),
            request_timeout: self.request_timeout,
            ..Self::default()
        };
        Ok(Cluster {
            of_targets: if self.target_context.is_some() { Some(Box::new(target_flags.open()?)) } else { None },
            client,
            pauses: Mutex::default(),
            server,
            namespace,
            is_namespace_given: self.namespace.is_some(),
            deadline: Some(self.request_timeout).filter(|time| !time.is_zero()),
        })
    }
}

fn namespace(text: &str) -> Result<String, &'static str> {
    Name::parse("any", text).map(|_| text.to_owned()).map_err(|_| "a namespace has lower-case letters, digits and -")
}

/// As kubectl reads it: a bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().map(Duration::from_secs);
    seconds.or_else(|_| humantime::parse_duration(text)).map_err(|_| "write a time such as 500ms, 10s or 2m")
}
