//! Decrypts what `sops` has encrypted, in each of its forms, and checks the MAC.
//!
//! The result means what `sops decrypt` prints, and what sops refuses is refused. Where we cannot tell what sops would
//! do, we refuse and say why. No message from here quotes the file's values, since some may be in the clear.
//!
//! Only age keys are used here. The key service unwraps all others, and a plan gets its answers as [`Unwrapped`].

mod cipher;
mod comments;
mod decrypt;
mod flat;
mod keys;
mod leaf;
mod metadata;
mod pattern;
mod time;
mod wrapped;

use std::{borrow::Cow, fmt::Write as _};

use serde::de::IgnoredAny;

pub(crate) use self::keys::Keys;
pub use self::wrapped::{Needs, ServiceKey, Unwrapped, Wrapped};
use crate::{
    api::{Diagnostic, Reason},
    format::document::{self, Node},
};

/// This is below the size at which a document's writer stops, so that no text is silently cut short.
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

impl Form {
    /// Returns the file without its byte order mark, and its form.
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
