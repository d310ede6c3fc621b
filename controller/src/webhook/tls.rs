//! The webhook's certificate, which is read again for each connection, since it is renewed in place.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context as _;
use parking_lot::Mutex;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject as _},
    },
};
use tracing::warn;

pub struct Certificate {
    folder: PathBuf,
    /// The last pair that could be used.
    last: Mutex<TlsAcceptor>,
}

impl Certificate {
    pub fn load(folder: &Path) -> anyhow::Result<Self> {
        let last = read(folder)
            .with_context(|| format!("--webhook-cert-dir: cannot use tls.crt and tls.key in {}", folder.display()))?;
        Ok(Self { folder: folder.into(), last: Mutex::new(last) })
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        match read(&self.folder) {
            Ok(acceptor) => *self.last.lock() = acceptor,
            Err(error) => warn!(%error, "cannot read the webhook's certificate again; serving the last one"),
        }
        self.last.lock().clone()
    }
}

fn read(folder: &Path) -> anyhow::Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(folder.join("tls.crt"))?.collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_file(folder.join("tls.key"))?;
    #[expect(
        deprecated,
        reason = "it takes ring, as kube does for the same objects; another provider would be a second"
    )]
    let builder = ServerConfig::builder();
    Ok(Arc::new(builder.with_no_client_auth().with_single_cert(chain, key)?).into())
}
