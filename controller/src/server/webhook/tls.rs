//! The webhook's certificate, and who may call. The files are read again for each connection, since they are renewed in
//! place.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, Result};
use parking_lot::Mutex;
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig,
        client::verify_server_name,
        pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject as _},
        server::{ParsedCertificate, WebPkiClientVerifier, danger::ClientCertVerifier},
    },
    server::TlsStream,
};
use tracing::warn;

use crate::options::Options;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Tls {
    folder: PathBuf,
    client_ca: Option<PathBuf>,
    client_name: Option<ServerName<'static>>,
    /// Made from the last files that were usable.
    last: Mutex<TlsAcceptor>,
}

impl Tls {
    pub fn load(options: &Options) -> Result<Self> {
        let folder = options.webhook_cert_dir.clone().context("--webhook-bind-address needs --webhook-cert-dir")?;
        let client_ca = options.webhook_client_ca.clone();
        let client_name = options.webhook_client_name.clone().map(ServerName::try_from).transpose();
        let client_name = client_name.context("--webhook-client-name: expected a DNS name")?;
        let last = Mutex::new(read_acceptor(&folder, client_ca.as_deref())?);
        Ok(Self { folder, client_ca, client_name, last })
    }

    pub fn verifies_callers(&self) -> bool {
        self.client_ca.is_some()
    }

    /// Fails for a caller that lacks the certificate that the flags ask for.
    pub async fn accept(&self, stream: TcpStream) -> Result<TlsStream<TcpStream>> {
        let stream = timeout(HANDSHAKE_TIMEOUT, self.acceptor().accept(stream)).await??;
        if let Some(name) = &self.client_name {
            let leaf = stream.get_ref().1.peer_certificates().and_then(<[_]>::first).context("no certificate")?;
            // The handshake has checked the chain. This only compares names, and so suits a client's certificate too.
            verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
        }
        Ok(stream)
    }

    fn acceptor(&self) -> TlsAcceptor {
        match read_acceptor(&self.folder, self.client_ca.as_deref()) {
            Ok(acceptor) => *self.last.lock() = acceptor,
            Err(error) => warn!(error = %format_args!("{error:#}"), "the webhook keeps its last certificates"),
        }
        self.last.lock().clone()
    }
}

fn read_acceptor(folder: &Path, client_ca: Option<&Path>) -> Result<TlsAcceptor> {
    let callers = match client_ca {
        Some(file) => {
            client_verifier(file).with_context(|| format!("--webhook-client-ca: cannot use {}", file.display()))?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    acceptor_from(folder, callers)
        .with_context(|| format!("--webhook-cert-dir: cannot use tls.crt and tls.key in {}", folder.display()))
}

fn client_verifier(file: &Path) -> Result<Arc<dyn ClientCertVerifier>> {
    let mut authorities = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(file)? {
        authorities.add(certificate?)?;
    }
    #[expect(deprecated, reason = "it uses ring, as the server does")]
    let builder = WebPkiClientVerifier::builder(authorities.into());
    Ok(builder.build()?)
}

fn acceptor_from(folder: &Path, callers: Arc<dyn ClientCertVerifier>) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(folder.join("tls.crt"))?.collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_file(folder.join("tls.key"))?;
    #[expect(deprecated, reason = "it uses ring, as kube does, so the binary has only one crypto provider")]
    let builder = ServerConfig::builder();
    Ok(Arc::new(builder.with_client_cert_verifier(callers).with_single_cert(chain, key)?).into())
}
