//! Short cryptographic digests. The ledger stores them, so how each is computed is part of its format.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The first 8 bytes of a SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(pub [u8; 8]);

impl Digest {
    pub fn of(domain: &str, bytes: impl AsRef<[u8]>) -> Self {
        Hasher::new(domain).add(bytes).finish()
    }
}

/// By its bytes, in one comparison.
impl Ord for Digest {
    fn cmp(&self, other: &Self) -> Ordering {
        u64::from_be_bytes(self.0).cmp(&u64::from_be_bytes(other.0))
    }
}

impl PartialOrd for Digest {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl std::hash::Hash for Digest {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from_le_bytes(self.0));
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Hashes a sequence of fields, each with its length, so that no two sequences run together.
pub struct Hasher(Sha256);

impl Hasher {
    pub fn new(domain: &str) -> Self {
        let mut hasher = Self(Sha256::new());
        hasher.add(domain);
        hasher
    }

    pub fn add(&mut self, field: impl AsRef<[u8]>) -> &mut Self {
        let field = field.as_ref();
        self.0.update(u32::try_from(field.len()).unwrap_or(u32::MAX).to_le_bytes());
        self.0.update(field);
        self
    }

    pub fn finish(&mut self) -> Digest {
        let full = self.0.finalize_reset();
        Digest(std::array::from_fn(|index| full[index]))
    }
}
