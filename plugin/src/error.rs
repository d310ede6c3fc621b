//! What stops a command: one line that says what happened, and one that says what to do.

use cmmc_shared::api::name::distance;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Hints point to the manual and not to a manifest, because a user may have installed only the plugin.
pub const INSTALL_PAGE: &str = "the manual's Install page (docs/install.md)";

/// The hint for CRDs or roles that are missing or old.
pub fn install_hint(what: &str) -> String {
    format!("apply this version's {what}, as {INSTALL_PAGE} says")
}

#[derive(Debug)]
pub struct Error {
    pub message: String,
    pub hint: String,
    /// Whether the cause is only that nothing names a cluster. Some commands can do without one.
    pub is_no_cluster: bool,
}

impl Error {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into(), is_no_cluster: false }
    }

    pub fn no_cluster() -> Self {
        let hint = "set KUBECONFIG, or pass --kubeconfig or --context; `render` needs no cluster";
        Self { is_no_cluster: true, ..Self::new("no cluster is configured", hint) }
    }

    pub fn unmerged_key(key: &str, hint: impl Into<String>) -> Self {
        Self::new(format!("the key {key:?} is not merged here"), hint)
    }

    /// Replaces the hint with "did you mean", if a known name is near the one typed.
    pub fn suggest(self, typed: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        match nearest(typed, known) {
            Some(name) => Self { hint: format!("did you mean {name}?"), ..self },
            None => self,
        }
    }
}

/// The known name that is nearest to the one typed, if any is near.
pub fn nearest(typed: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let (distance, name) =
        known.into_iter().map(|name| (distance(typed, name.as_ref()), name.as_ref().to_owned())).min()?;
    (distance <= (typed.len() / 3).clamp(1, 3)).then_some(name)
}

impl From<clap::Error> for Error {
    fn from(error: clap::Error) -> Self {
        let text = error.to_string();
        let message: Vec<_> = text.lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
        let tip = text.lines().find_map(|line| line.trim().strip_prefix("tip: ").filter(|tip| tip.contains("similar")));
        Self::new(
            message.join(" ").trim_start_matches("error: "),
            tip.unwrap_or("add --help to see the flags and some examples"),
        )
    }
}

/// The innermost cause. A library's outer errors only say which of its layers failed.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    first_line(&root.to_string())
}

/// Drops the later lines, where a parser quotes its input. That input may be a kubeconfig with credentials.
pub fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().to_owned()
}
