//! A fragment's text, which is decrypted when it is first needed.

use std::{cell::OnceCell, sync::Arc};

use crate::{
    api::{Action, Diagnostic, KeySettings, Reason, Value},
    check,
    select::Source,
    sops::{self, Keys, Unwrapped},
};

/// sops turns the four bytes of `- a` into some 120, and adds some 600 for each recipient.
const CIPHERTEXT_FACTOR: usize = 64;
const CIPHERTEXT_HEADER: usize = 64 << 10;

#[derive(Clone)]
pub struct FragmentText {
    /// What the source has under the fragment's key, or why that cannot be used.
    stored: Result<Value, Diagnostic>,
    encryption: Option<Encryption>,
    clear: OnceCell<Result<Value, Diagnostic>>,
}

#[derive(Clone)]
pub struct Encryption {
    keys: Arc<Result<Keys, Diagnostic>>,
    unwrapped: Option<Arc<Unwrapped>>,
    /// The limit on the clear text, from which one on the ciphertext follows.
    max_bytes: Option<usize>,
}

impl FragmentText {
    pub fn new(stored: Result<Value, Diagnostic>, encryption: Option<Encryption>) -> Self {
        Self { stored, encryption, clear: OnceCell::new() }
    }

    pub fn clear(&self) -> Result<&Value, &Diagnostic> {
        match (&self.stored, &self.encryption) {
            (Ok(value), Some(encryption)) => self.clear.get_or_init(|| encryption.decrypt(value)).as_ref(),
            (stored, _) => stored.as_ref(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.clear().map_or(0, Value::len)
    }

    pub(super) fn is_encrypted_dotenv(&self) -> bool {
        self.encryption.is_some() && self.stored.as_ref().ok().and_then(Value::text).is_some_and(sops::is_dotenv)
    }
}

impl Encryption {
    pub fn new(keys: Arc<Result<Keys, Diagnostic>>, source: &Source, settings: Option<&KeySettings>) -> Self {
        let enforced = settings.map(|settings| &settings.fragment).filter(|checks| checks.action != Action::Warn);
        let max_bytes = enforced.and_then(|checks| check::max_bytes(checks, &source.id.name.namespace));
        Self { keys, unwrapped: source.unwrapped.clone(), max_bytes }
    }

    fn decrypt(&self, value: &Value) -> Result<Value, Diagnostic> {
        // A blank fragment needs no encryption, so that revoking works without a key.
        if value.bytes().trim_ascii().is_empty() {
            return Ok("".into());
        }
        let bytes = value.len();
        if let Some(max) = self.max_bytes
            && bytes.saturating_sub(CIPHERTEXT_HEADER) / CIPHERTEXT_FACTOR > max
        {
            let detail = format_args!("{bytes} bytes of ciphertext, and fragment.maxBytes is {max}");
            return Err(Diagnostic::new(Reason::TooLarge, detail));
        }
        match &*self.keys {
            Ok(keys) => keys.decrypt(&String::from_utf8_lossy(value.bytes()), self.unwrapped.as_deref()),
            Err(problem) => Err(problem.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ciphertext_far_over_max_bytes_is_not_decrypted() {
        let reason = |bytes: usize| {
            let keys = Arc::new(Err(Diagnostic::new(Reason::Decryption, "no keys")));
            let encryption = Encryption { keys, unwrapped: None, max_bytes: Some(100) };
            FragmentText::new(Ok("x".repeat(bytes).as_str().into()), Some(encryption)).clear().unwrap_err().reason
        };
        assert_eq!([70_000, 80_000].map(reason), [Reason::Decryption, Reason::TooLarge]);
    }
}
