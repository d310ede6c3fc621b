//! Decrypts what `sops` has encrypted for age keys, in its YAML, JSON and binary forms, and checks the MAC.
//!
//! The result means what `sops decrypt` prints, and what sops refuses is refused. Where we cannot tell what sops would
//! do, we refuse and say why. No message from here quotes the file, since parts of it may be in the clear.

mod cipher;
mod comments;
mod leaf;
mod metadata;
mod open;
mod pattern;
mod time;

use std::{borrow::Cow, fmt::Write as _, io::Read as _};

use serde::de::IgnoredAny;

use self::{cipher::DataKey, metadata::Metadata, open::Opener};
use crate::{
    document::{self, Node},
    object::{Object, Value},
    problem::{Fault, Reason},
};

/// Each costs a key exchange for each of our keys.
const MAX_RECIPIENTS: usize = 64;
const OTHER_KEY_TYPES: [&str; 7] = ["pgp", "kms", "gcp_kms", "azure_kv", "hc_vault", "hckms", "key_groups"];
/// Less than the size at which a document's writer stops, so that a text is never cut short in silence.
const MAX_CLEAR_TEXT: usize = 3 << 20;

/// The age keys of one MergeSource.
pub struct Keys(Vec<Box<dyn age::Identity + Send + Sync>>);

/// The syntax of a file. The binary form is JSON with one string, `data`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Yaml,
    Json,
}

fn fault(detail: impl std::fmt::Display) -> Fault {
    Fault::new(Reason::Decryption, detail)
}

fn not_sops() -> Fault {
    fault("this is not a file that sops has encrypted in YAML, JSON or binary form")
}

impl Keys {
    /// Reads the `*.agekey` entries of a Secret, as `age-keygen` writes them.
    pub fn of(secret: &Object, name: &str) -> Result<Self, Fault> {
        let mut keys = Vec::new();
        for (key, value) in secret.data.iter().filter(|(key, _)| key.strip_suffix(".agekey").is_some()) {
            let lines = value.text().unwrap_or_default().trim_start_matches('\u{feff}').lines().map(str::trim);
            let file = age::IdentityFile::from_buffer(lines.collect::<Vec<_>>().join("\n").as_bytes());
            let read = file.ok().and_then(|file| file.into_identities().ok());
            keys.extend(read.ok_or_else(|| fault(format_args!("{key} in Secret {name} is not an age key")))?);
        }
        if keys.is_empty() {
            return Err(fault(format_args!("Secret {name} has no *.agekey entry, and only age keys are supported")));
        }
        Ok(Self(keys))
    }

    /// The clear text, in the form that the file has.
    pub fn decrypt(&self, file: &str) -> Result<Value, Fault> {
        let file = file.trim_start_matches('\u{feff}');
        let form = if file.trim_start().starts_with('{') { Form::Json } else { Form::Yaml };
        let documents = form.read(file)?;
        let metadata = Metadata::of(documents.first().ok_or_else(not_sops)?, form)?;
        let mut opener = Opener::new(file, form, &metadata, self.data_key(&metadata)?)?;
        let opened = documents.iter().map(|document| opener.document(document)).collect::<Result<Vec<_>, _>>()?;
        match opener.verify(&opened)? {
            Some(bytes) => Ok(Value::from_bytes(&bytes)),
            None => Ok(form.write(&opened)?.as_str().into()),
        }
    }

    fn data_key(&self, metadata: &Metadata<'_>) -> Result<DataKey, Fault> {
        let open = |armored: String| {
            let armored = age::armor::ArmoredReader::new(armored.as_bytes());
            let keys = self.0.iter().map(|key| &**key as &dyn age::Identity);
            let mut key = Vec::new();
            age::Decryptor::new_buffered(armored).ok()?.decrypt(keys).ok()?.read_to_end(&mut key).ok()?;
            DataKey::new(&key)
        };
        metadata.encrypted_data_keys().take(MAX_RECIPIENTS).find_map(open).ok_or_else(|| {
            match OTHER_KEY_TYPES.into_iter().find(|name| !metadata.has_keys("age") && metadata.has_keys(name)) {
                Some(name) => fault(format_args!("it is encrypted with {name}, which is not supported; use age keys")),
                None => fault("it is not encrypted for any of the MergeSource's age keys"),
            }
        })
    }
}

impl Form {
    /// To sops `<<` is a key like any other, and a step in the path of the values below it.
    fn read(self, file: &str) -> Result<Vec<Node>, Fault> {
        let text = match self {
            Self::Yaml if file.contains(['\u{2028}', '\u{2029}']) => {
                return Err(fault("it has U+2028 or U+2029 in the clear, which YAML readers disagree on; encrypt it"));
            }
            Self::Yaml => Cow::Borrowed(file),
            Self::Json => {
                serde_json::from_str::<IgnoredAny>(file).map_err(|_| not_sops())?;
                escape_invisible(file).into()
            }
        };
        document::Keys::Verbatim.parse_saved(&text).map_err(|error| Fault { line: error.line, ..not_sops() })
    }

    fn write(self, documents: &[Node]) -> Result<String, Fault> {
        let mut text = String::new();
        for document in documents {
            if !text.is_empty() {
                text += "---\n";
            }
            text += &match self {
                Self::Yaml => document::to_yaml_text(document),
                Self::Json => document::to_json_text(document),
            };
            if text.len() > MAX_CLEAR_TEXT {
                return Err(fault("it decrypts to more than 3 MiB"));
            }
        }
        Ok(text)
    }
}

/// Escapes the characters that may stand in a JSON string as they are, but not in YAML.
fn escape_invisible(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}
