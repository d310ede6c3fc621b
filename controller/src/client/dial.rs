//! Makes an HTTP client from a kubeconfig's settings, or explains why they cannot be used.

use anyhow::{Result, anyhow, ensure};
use http::{HeaderValue, header::USER_AGENT};
use kube::{
    Config, Error,
    client::RustlsTlsError as Tls,
    config::{KubeconfigError, LoadDataError},
};
use tokio_rustls::rustls;

/// Where the kubeconfig names no authority, the system's roots are trusted. The image has none, so Mozilla's are built in.
pub fn dial(mut config: Config) -> Result<kube::Client> {
    // kube panics on such a token.
    let user = serde_json::to_value(&config.auth_info)?;
    let token = user["token"].as_str().unwrap_or_default();
    ensure!(HeaderValue::from_str(token).is_ok(), "its token has a line break or another control character");

    // kube's own retries would outlast every deadline, and hide failures from the queues' backoff.
    config.default_retry = false;
    config.headers.push((USER_AGENT, concat!("cmmc/", env!("CARGO_PKG_VERSION")).parse()?));
    let client = match kube::Client::try_from(config.clone()) {
        Err(Error::RustlsTls(Tls::AddRootCertificate(_))) if config.root_cert.is_none() => {
            config.root_cert =
                Some(webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().map(|root| root.to_vec()).collect());
            kube::Client::try_from(config)
        }
        client => client,
    };
    client.map_err(|error| anyhow!(cause(&error)))
}

/// kube's own messages for these errors can quote a key, or a proxy's password.
fn cause(error: &Error) -> String {
    use KubeconfigError::{LoadClientCertificate, LoadClientKey};
    use LoadDataError::{DecodeBase64, NoBase64DataOrFile};
    let cause = match error {
        Error::InferKubeconfig(LoadClientKey(NoBase64DataOrFile)) => "it has a client certificate and no client key",
        Error::InferKubeconfig(LoadClientCertificate(NoBase64DataOrFile)) => {
            "it has a client key and no client certificate"
        }
        Error::InferKubeconfig(LoadClientKey(DecodeBase64(_))) => "client-key-data is not base64",
        Error::InferKubeconfig(LoadClientCertificate(DecodeBase64(_))) => "client-certificate-data is not base64",
        Error::RustlsTls(Tls::InvalidIdentityPem(_)) => "its client certificate or its client key is not valid PEM",
        Error::RustlsTls(Tls::MissingCertificate) => "its client certificate has no CERTIFICATE block",
        Error::RustlsTls(Tls::InvalidPrivateKey(rustls::Error::InconsistentKeys(_))) => {
            "its client key does not belong to its client certificate"
        }
        // rustls has no variant of its own for this.
        Error::RustlsTls(Tls::InvalidPrivateKey(problem))
            if format!("{problem:?}").contains("UnsupportedCertVersion") =>
        {
            "its client certificate is of X.509 version 1, which is not supported; issue it again as version 3, with the \
             extension extendedKeyUsage=clientAuth"
        }
        Error::RustlsTls(Tls::InvalidPrivateKey(rustls::Error::InvalidCertificate(_))) => {
            "its client certificate is not a valid X.509 certificate"
        }
        Error::RustlsTls(Tls::InvalidPrivateKey(_) | Tls::MissingPrivateKey | Tls::UnknownPrivateKeyFormat) => {
            "its client key is not an unencrypted key for RSA of 2048 bits or more, P-256, P-384 or Ed25519"
        }
        Error::RustlsTls(Tls::AddRootCertificate(_)) => "its certificate authority is not a valid X.509 certificate",
        Error::RustlsTls(Tls::InvalidServerName(_)) => "tls-server-name is neither a DNS name nor an IP address",
        Error::ProxyProtocolUnsupported { .. } => {
            "the proxy's address does not start with http://, https:// or socks5://"
        }
        other => return other.to_string(),
    };
    cause.into()
}
