//! What stops a command: one line that says what happened, and one that says what to do.

use cmmc_shared::api::name::distance;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Hints name no manifest, since whoever has only the plugin has none.
pub const INSTALL_PAGE: &str = "the manual's Install page (docs/install.md)";

#[derive(Debug)]
pub struct Error {
    pub message: String,
    pub hint: String,
}

impl Error {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into() }
    }

    /// Hints at the known name that is nearest to the one typed, if any is near.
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

/// The innermost cause, which is the one that a library words for people.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    first_line(&root.to_string())
}

/// Parsers quote their input on later lines, and a kubeconfig holds credentials.
pub fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().to_owned()
}
