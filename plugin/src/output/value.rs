//! The content of objects, made fit to print. All content passes through here, so only this module masks Secrets.

use std::io::{self, IsTerminal};

use cmmc_shared::api::{Kind, Object, Value, printable};

use super::write;
use crate::error::Result;

#[derive(serde::Serialize)]
#[serde(untagged)]
pub enum PrintableObject {
    Whole(Box<Object>),
    /// The masks stand in `data` and are not base64, so that applying them fails and overwrites nothing.
    Masked(serde_json::Value),
}

#[derive(Clone, Copy, clap::Args)]
pub struct Secrets {
    /// Print the values of Secrets, which are otherwise masked
    #[arg(long)]
    pub show_secrets: bool,
}

impl Secrets {
    pub fn hides(self, object: &Object) -> bool {
        object.kind == Kind::Secret && !self.show_secrets
    }

    pub fn object(self, object: &Object) -> PrintableObject {
        let mut shown = object.clone();
        shown.metadata.managed_fields = None;
        if !self.hides(object) {
            return PrintableObject::Whole(shown.into());
        }
        // `kubectl apply` keeps a copy of the data here.
        if let Some(annotations) = &mut shown.metadata.annotations {
            annotations.remove(LAST_APPLIED);
        }
        let mut shown = serde_json::json!(shown);
        shown["data"] = object.data.iter().map(|(key, value)| (key.clone(), mask(value))).collect();
        PrintableObject::Masked(shown)
    }

    /// Each line of a value, without its end. Bytes that are not text are one line.
    pub fn lines(self, object: &Object, key: &str) -> Vec<String> {
        let shown = |line: &str| if self.hides(object) { "***".into() } else { line.to_owned() };
        match object.data.get(key) {
            Some(Value::Text(text)) => text.lines().map(shown).collect(),
            Some(Value::Binary(bytes)) => vec![format!("({} bytes of binary data)", bytes.len())],
            None => Vec::new(),
        }
    }

    pub fn value(self, object: &Object, key: &str) -> Option<Value> {
        let value = object.data.get(key)?;
        Some(if self.hides(object) { format!("{}\n", mask(value)).as_str().into() } else { value.clone() })
    }
}

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn mask(value: &Value) -> String {
    format!("*** ({} bytes; see --show-secrets)", value.len())
}

/// A line of a value, counted from 1, to quote under a problem. Those of a Secret are never quoted.
pub(super) fn line(object: &Object, key: &str, line: u32) -> Option<String> {
    if object.kind == Kind::Secret {
        return None;
    }
    let text = object.data.get(key)?.text()?;
    let line = text.lines().nth(usize::try_from(line).ok()?.checked_sub(1)?)?;
    super::non_empty(line.trim_end()).map(str::to_owned)
}

/// Prints the exact bytes, except that a terminal gets control characters spelled out.
pub fn print_raw(value: &Value) -> Result<()> {
    if !io::stdout().is_terminal() {
        return write(io::stdout().lock(), value.bytes());
    }
    let spell = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t") + "\n";
    write(io::stdout().lock(), String::from_utf8_lossy(value.bytes()).lines().map(spell).collect::<String>().as_bytes())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_shows_its_values_only_when_asked_to() {
        let metadata = json!({"name": "s", "annotations": {LAST_APPLIED: "hunter2"}});
        let secret = json!({"kind": "Secret", "metadata": metadata, "stringData": {"k": "hunter2"}});
        let secret: Object = serde_json::from_value(secret).unwrap();
        let hidden = Secrets { show_secrets: false };
        let asked = Secrets { show_secrets: true };

        let masked = json!(hidden.object(&secret));
        assert_eq!(masked["data"], json!({"k": "*** (7 bytes; see --show-secrets)"}));
        assert!(!masked.to_string().contains("hunter2"));
        assert_eq!(hidden.value(&secret, "k"), Some("*** (7 bytes; see --show-secrets)\n".into()));
        assert_eq!(hidden.lines(&secret, "k"), ["***"]);
        assert_eq!(line(&secret, "k", 1), None);

        assert_eq!(json!(asked.object(&secret))["data"]["k"], "aHVudGVyMg==");
        assert_eq!(asked.value(&secret, "k"), Some("hunter2".into()));
    }
}
