//! The questions for sops's key service, and its answers. A data key is *wrapped* when it is encrypted for a key.

use std::{collections::BTreeMap, fmt, sync::Arc};

use crate::api::Diagnostic;

/// A key that only the key service can use. The file's author chooses every field, so none can be trusted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServiceKey {
    Pgp { fingerprint: String },
    Aws { arn: String, role: String, context: BTreeMap<String, String> },
    Gcp { resource_id: String },
    Azure { vault_url: String, name: String, version: String },
    Vault { address: String, engine_path: String, name: String },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wrapped {
    pub key: ServiceKey,
    pub ciphertext: String,
}

/// What one file needs of the key service: one key of each of `count` of these groups.
pub struct Needs {
    pub groups: Vec<Vec<Wrapped>>,
    pub count: usize,
}

/// The answers for the fragments of one object. The reason `Incomplete` means that there is no answer yet.
#[derive(Default)]
pub struct Unwrapped {
    pub answers: BTreeMap<Wrapped, Result<Arc<[u8]>, Diagnostic>>,
    /// Whether a fragment waits for such an answer.
    pub is_pending: bool,
    /// Why the key service could not be asked at all.
    pub outage: Option<Diagnostic>,
}

impl Wrapped {
    /// The bytes of all its texts.
    pub fn size(&self) -> usize {
        let context = match &self.key {
            ServiceKey::Aws { context, .. } => context.iter().map(|(name, value)| name.len() + value.len()).sum(),
            _ => 0,
        };
        self.key.to_string().len() + self.ciphertext.len() + context
    }
}

impl ServiceKey {
    /// Whether its name has the form of its kind, so that no key passes for one of another kind.
    pub(super) fn is_well_formed(&self) -> bool {
        match self {
            Self::Pgp { fingerprint } => fingerprint.chars().all(|c| c.is_ascii_hexdigit() || c == '!'),
            Self::Aws { arn, .. } => arn.starts_with("arn:"),
            Self::Gcp { resource_id } => resource_id.starts_with("projects/"),
            Self::Azure { vault_url, .. } => vault_url.starts_with("https://") && !vault_url.contains("/v1/"),
            Self::Vault { address, .. } => address.starts_with("http"),
        }
    }
}

/// The key's name, as `sops encrypt` takes it.
impl fmt::Display for ServiceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pgp { fingerprint } => f.write_str(&fingerprint.to_uppercase()),
            Self::Aws { arn, role, .. } => write!(f, "{arn}{}{role}", if role.is_empty() { "" } else { "+" }),
            Self::Gcp { resource_id } => f.write_str(resource_id),
            Self::Azure { vault_url, name, version } => write!(f, "{vault_url}/keys/{name}/{version}"),
            Self::Vault { address, engine_path, name } => write!(f, "{address}/v1/{engine_path}/keys/{name}"),
        }
    }
}
