//! The one call that we make of `sops keyservice`, in gRPC.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context as _, Result};
use cmmc_shared::sops::{ServiceKey, Wrapped};
use http::{HeaderMap, Request};
use prost::Message as _;

/// The length of a gRPC frame's header, which has a flag for compression and the message's length.
const PREFIX: usize = 5;

#[derive(prost::Message)]
struct DecryptRequest {
    #[prost(message, tag = 1)]
    key: Option<Key>,
    #[prost(string, tag = 2)]
    ciphertext: String,
}

#[derive(prost::Message)]
struct DecryptResponse {
    #[prost(bytes, tag = 1)]
    plaintext: Vec<u8>,
}

/// Exactly one of these fields is set.
#[derive(prost::Message)]
struct Key {
    #[prost(message, tag = 1)]
    aws: Option<AwsKey>,
    #[prost(message, tag = 2)]
    pgp: Option<Names>,
    #[prost(message, tag = 3)]
    gcp: Option<Names>,
    #[prost(message, tag = 4)]
    azure: Option<Names>,
    #[prost(message, tag = 5)]
    vault: Option<Names>,
}

#[derive(prost::Message)]
struct AwsKey {
    #[prost(string, tag = 1)]
    arn: String,
    #[prost(string, tag = 2)]
    role: String,
    #[prost(btree_map = "string, string", tag = 3)]
    context: BTreeMap<String, String>,
}

/// Every other kind of key is up to three strings.
#[derive(prost::Message)]
struct Names {
    #[prost(string, tag = 1)]
    first: String,
    #[prost(string, tag = 2)]
    second: String,
    #[prost(string, tag = 3)]
    third: String,
}

impl From<ServiceKey> for Key {
    fn from(key: ServiceKey) -> Self {
        let names = |first, second, third| Some(Names { first, second, third });
        let name = |first| names(first, String::new(), String::new());
        let mut wire = Self::default();
        match key {
            ServiceKey::Aws { arn, role, context } => wire.aws = Some(AwsKey { arn, role, context }),
            ServiceKey::Pgp { fingerprint } => wire.pgp = name(fingerprint),
            ServiceKey::Gcp { resource_id } => wire.gcp = name(resource_id),
            ServiceKey::Azure { vault_url, name, version } => wire.azure = names(vault_url, name, version),
            ServiceKey::Vault { address, engine_path, name } => wire.vault = names(address, engine_path, name),
        }
        wire
    }
}

/// The outer error says that the service did not answer, and the inner one is its own.
pub async fn decrypt(socket: &Path, wrapped: Wrapped) -> Result<std::result::Result<Vec<u8>, String>> {
    let message = DecryptRequest { key: Some(wrapped.key.into()), ciphertext: wrapped.ciphertext }.encode_to_vec();
    let frame = [&[0][..], &u32::try_from(message.len())?.to_be_bytes(), &message].concat();
    let (client, connection) = h2::client::handshake(connect(socket).await?).await?;
    let call = async {
        let request = Request::post("http://localhost/KeyService/Decrypt").header("content-type", "application/grpc");
        let (response, mut upload) =
            client.ready().await?.send_request(request.header("te", "trailers").body(())?, false)?;
        upload.send_data(frame.into(), true)?;
        let (head, mut body) = response.await?.into_parts();
        let mut bytes = Vec::new();
        // The stream's window is never widened, which bounds the answer.
        while let Some(chunk) = body.data().await {
            bytes.extend(chunk?);
        }
        let ending: HeaderMap = body.trailers().await?.unwrap_or(head.headers);
        if ending.get("grpc-status").context("its answer is not gRPC")? != "0" {
            return Ok(Err(ending
                .get("grpc-message")
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
                .into()));
        }
        Ok(Ok(DecryptResponse::decode(bytes.get(PREFIX..).context("its answer is empty")?)?.plaintext))
    };
    // The connection must be polled for the call to go on. If it ends, the call fails by itself.
    let drive = async {
        drop(connection.await);
        std::future::pending().await
    };
    tokio::select! {
        result = call => result,
        never = drive => never,
    }
}

#[cfg(unix)]
async fn connect(socket: &Path) -> std::io::Result<tokio::net::UnixStream> {
    tokio::net::UnixStream::connect(socket).await
}

#[cfg(not(unix))]
async fn connect(_: &Path) -> std::io::Result<tokio::net::TcpStream> {
    Err(std::io::ErrorKind::Unsupported.into())
}
