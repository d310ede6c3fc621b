//! Encrypts a Secret's ledger, so that whoever sees only the Secret's metadata cannot test a guess at an entry.
//!
//! The key is made from a random salt, which is in the Secret's own data.

use aes_gcm::{Aes256Gcm, KeyInit as _, aead::Aead as _};
use sha2::{Digest as _, Sha256};

use crate::{
    api::{Kind, Object, SALT_KEY, Value},
    select::Snapshot,
};

const NONCE_BYTES: usize = 12;

#[derive(Clone)]
pub struct Seal {
    pub salt: Value,
}

impl Seal {
    /// What a salt adds to the data, and what encryption adds to the annotation.
    pub const BYTES: usize = 64;

    /// None unless the object is a Secret with a salt.
    pub fn of(object: &Object) -> Option<Self> {
        match (object.kind, object.data.get(SALT_KEY)) {
            (Kind::Secret, Some(salt)) if !salt.is_empty() => Some(Self { salt: salt.clone() }),
            _ => None,
        }
    }

    /// The seal for a Secret that has none. It stays the same while the process runs, so that a write which another
    /// writer undoes is repeated byte for byte. None for a ConfigMap, and in a preview.
    pub fn fresh(snapshot: &Snapshot) -> Option<Self> {
        let target = snapshot.target.as_ref().ok().filter(|target| target.kind == Kind::Secret)?;
        let uid = snapshot.merge_target.metadata.uid.as_deref().unwrap_or_default();
        let salt = Sha256::new_with_prefix(snapshot.policy.seed?.0).chain_update(format!("{uid} {target}")).finalize();
        Some(Self { salt: hex::encode(salt).as_str().into() })
    }

    /// The nonce follows from the text, so that a ledger which has not changed is not written again.
    pub(super) fn encrypt(&self, plain: &[u8]) -> Vec<u8> {
        let hash = Sha256::new_with_prefix(self.derive("nonce")).chain_update(plain).finalize();
        let nonce: [u8; NONCE_BYTES] = std::array::from_fn(|index| hash[index]);
        let encrypted = self.cipher().encrypt(&nonce.into(), plain).expect("a ledger is far below the cipher's limit");
        [&nonce[..], &encrypted].concat()
    }

    pub(super) fn decrypt(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let (nonce, encrypted) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        self.cipher().decrypt(&(*nonce).into(), encrypted).ok()
    }

    fn cipher(&self) -> Aes256Gcm {
        Aes256Gcm::new(&self.derive("key").into())
    }

    fn derive(&self, purpose: &str) -> [u8; 32] {
        Sha256::new_with_prefix(purpose).chain_update(self.salt.bytes()).finalize().into()
    }
}
