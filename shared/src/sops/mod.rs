//! Decrypts what `sops` has encrypted, in each of its forms, and checks the MAC.
//!
//! The result means what `sops decrypt` prints, and what sops refuses is refused. Where we cannot tell what sops would
//! do, we refuse and say why. No message from here quotes the file's values, since some may be in the clear.
//!
//! age keys are used here. All others are the key service's, whose answers a plan is given as [`Unwrapped`].

mod cipher;
mod comments;
mod flat;
mod keys;
mod leaf;
mod metadata;
mod open;
mod pattern;
mod time;
mod wrapped;

use std::{borrow::Cow, fmt::Write as _};

use serde::de::IgnoredAny;

pub(crate) use self::keys::Keys;
pub use self::wrapped::{Needs, ServiceKey, Unwrapped, Wrapped};
use self::{metadata::Metadata, open::Opener};
use crate::{
    api::{Diagnostic, Reason, Value},
    format::document::{self, Node},
};

/// Less than the size at which a document's writer stops, so that a text is never cut short in silence.
const MAX_CLEAR_TEXT: usize = 3 << 20;

/// The syntax of a file. The binary form is JSON with one string, `data`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Yaml,
    Json,
    Dotenv,
    Ini,
}

fn problem(detail: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Reason::Decryption, detail)
}

fn not_sops() -> Diagnostic {
    problem("this is not a file that sops has encrypted")
}

pub(crate) fn is_dotenv(file: &str) -> bool {
    Form::of(file).1 == Form::Dotenv
}

impl Keys {
    /// The clear text, in the form that the file has.
    pub fn decrypt(&self, file: &str, unwrapped: Option<&Unwrapped>) -> Result<Value, Diagnostic> {
        let (file, form) = Form::of(file);
        let documents = form.read(file)?;
        let metadata = Metadata::of(documents.first().ok_or_else(not_sops)?, form)?;
        let mut opener = Opener::new(file, form, &metadata, self.data_key(&metadata, unwrapped)?)?;
        let opened = documents.iter().map(|document| opener.document(document)).collect::<Result<Vec<_>, _>>()?;
        match opener.verify(&opened)? {
            Some(bytes) => Ok(Value::from_bytes(&bytes)),
            None => Ok(form.write(&opened)?.as_str().into()),
        }
    }

    /// What the key service must unwrap before the file can be decrypted.
    pub fn needs(&self, file: &str) -> Option<Needs> {
        let (file, form) = Form::of(file);
        self.needs_of(&Metadata::of(form.read(file).ok()?.first()?, form).ok()?)
    }
}

impl Form {
    fn of(file: &str) -> (&str, Self) {
        let file = file.trim_start_matches('\u{feff}');
        (file, flat::form_of(file).unwrap_or(if file.trim_start().starts_with('{') { Self::Json } else { Self::Yaml }))
    }

    /// To sops `<<` is a key like any other, and a step in the path of the values below it.
    fn read(self, file: &str) -> Result<Vec<Node>, Diagnostic> {
        let text = match self {
            Self::Dotenv => return Ok(vec![flat::read_dotenv(file)?]),
            Self::Ini => return Ok(vec![flat::read_ini(file)?]),
            Self::Yaml if file.contains(['\u{2028}', '\u{2029}']) => {
                return Err(problem(
                    "it has U+2028 or U+2029 in the clear, which YAML readers disagree on; encrypt it",
                ));
            }
            Self::Yaml => Cow::Borrowed(file),
            Self::Json => {
                serde_json::from_str::<IgnoredAny>(file).map_err(|_| not_sops())?;
                escape_invisible(file).into()
            }
        };
        document::Keys::Verbatim.parse_saved(&text).map_err(|error| Diagnostic { line: error.line, ..not_sops() })
    }

    fn write(self, documents: &[Node]) -> Result<String, Diagnostic> {
        let mut text = String::new();
        for document in documents {
            if !text.is_empty() {
                text += "---\n";
            }
            text += &match self {
                Self::Yaml => document::to_yaml_text(document),
                Self::Json => document::to_json_text(document),
                Self::Dotenv => flat::write_dotenv(document),
                Self::Ini => flat::write_ini(document),
            };
            if text.len() > MAX_CLEAR_TEXT {
                return Err(problem("it decrypts to more than 3 MiB"));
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
