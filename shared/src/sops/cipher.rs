//! One encrypted value: `ENC[AES256_GCM,data:...,iv:...,tag:...,type:...]`.

use aes_gcm::{
    AesGcm, KeyInit as _,
    aead::{Aead as _, Payload, consts::U32},
    aes::Aes256,
};
use base64::{Engine as _, prelude::BASE64_STANDARD};

/// The key of one file's values. sops uses a nonce of 32 bytes.
pub struct DataKey(AesGcm<Aes256, U32>);

impl DataKey {
    pub fn new(bytes: &[u8]) -> Option<Self> {
        AesGcm::new_from_slice(bytes).ok().map(Self)
    }

    /// Decrypts a value that was encrypted for this `context`. Also returns its claimed type, which is not signed.
    pub fn decrypt<'a>(&self, value: &'a str, context: &str) -> Option<(Vec<u8>, &'a str)> {
        // sops ignores what follows the bracket.
        let (fields, _) = value.lines().next()?.strip_prefix("ENC[AES256_GCM,")?.rsplit_once(']')?;
        let mut fields = fields.splitn(4, ',');
        let mut field = |name| BASE64_STANDARD.decode(fields.next()?.strip_prefix(name)?).ok();
        let data = field("data:")?;
        let nonce = field("iv:")?;
        let tag = field("tag:")?;
        if data.is_empty() || tag.is_empty() {
            return None;
        }
        let payload = Payload { msg: &[data, tag].concat(), aad: context.as_bytes() };
        let bytes = self.0.decrypt(nonce.as_slice().try_into().ok()?, payload).ok()?;
        Some((bytes, fields.next()?.strip_prefix("type:")?))
    }
}
