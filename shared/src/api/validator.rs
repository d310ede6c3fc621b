//! `spec.validator`: the program that judges a target's data before it is written.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(1);
const LONGEST_TIMEOUT: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Validator {
    /// The image with the checker. The controller's --validator-images must allow it.
    #[schemars(length(min = 1, max = 512))]
    pub image: String,
    /// The program and its arguments. It runs in a folder that has one file for each key, and passes by exiting with 0.
    #[schemars(length(min = 1, max = 100))]
    pub command: Vec<String>,
    /// Environment variables, with plain values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// How long one run may take, the pull of the image included, up to 10m. Default: 60s.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(regex(pattern = "^([0-9]{1,6}(ms|s|m)){1,3}$"))]
    pub timeout: Option<String>,
    /// For a program with no checker: it passes once it listens on this TCP port. Default: 0, for none.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(max = 65535))]
    pub ready_port: u32,
    /// True tells a rejected team what the program printed, which can quote other teams' text. Default: false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub share_output: bool,
}

impl Validator {
    pub fn timeout(&self) -> Duration {
        self.given_timeout().unwrap_or(DEFAULT_TIMEOUT)
    }

    fn given_timeout(&self) -> Option<Duration> {
        let timeout = humantime::parse_duration(self.timeout.as_ref()?).ok()?;
        (!timeout.is_zero() && timeout <= LONGEST_TIMEOUT).then_some(timeout)
    }

    /// The field that cannot work, and what it needs.
    pub(super) fn flaw(&self) -> Option<&'static str> {
        if self.image.is_empty() {
            Some("image: must not be empty")
        } else if self.command.is_empty() {
            Some("command: must name a program")
        } else if self.timeout.is_some() && self.given_timeout().is_none() {
            Some("timeout: expected a duration such as 30s, of at most 10m")
        } else if u16::try_from(self.ready_port).is_err() {
            Some("readyPort: expected a port up to 65535")
        } else {
            None
        }
    }

    /// Whether the image starts with one of these. A prefix counts only up to a `/`, `:` or `@`, so that
    /// `registry.example` does not allow `registry.example.org`.
    pub fn has_image_from(&self, prefixes: &[String]) -> bool {
        const SEPARATORS: [char; 3] = ['/', ':', '@'];
        prefixes.iter().any(|prefix| match self.image.strip_prefix(prefix.as_str()) {
            Some(rest) => rest.is_empty() || rest.starts_with(SEPARATORS) || prefix.ends_with(SEPARATORS),
            None => false,
        })
    }
}

/// The reasons of `Ready` while a validator keeps the target from being written.
pub mod validator_reason {
    pub const RUNNING: &str = "validating";
    pub const UNAVAILABLE: &str = "validatorUnavailable";
    pub const FAILED: &str = "validatorFailed";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_allows_whole_parts_of_an_image_only() {
        let allows = |prefix: &str, image: &str| {
            Validator { image: image.into(), ..Validator::default() }.has_image_from(&[prefix.into()])
        };
        for prefix in ["registry.example", "registry.example/", "registry.example/tool", "registry.example/tool:1"] {
            assert!(allows(prefix, "registry.example/tool:1"), "{prefix}");
        }
        assert!(!allows("registry.example", "registry.example.org/tool:1"));
        assert!(!allows("registry.example/tool", "registry.example/tools:1"));
        assert!(!allows("registry.example/tool:1", "registry.example/tool:12"));
    }

    #[test]
    fn a_timeout_is_a_minute_unless_a_usable_one_is_given() {
        let with = |timeout: Option<&str>| Validator {
            image: "i".into(),
            command: vec!["c".into()],
            timeout: timeout.map(Into::into),
            ..Validator::default()
        };
        assert_eq!(with(None).timeout(), Duration::from_mins(1));
        assert_eq!(with(Some("1m30s")).timeout(), Duration::from_secs(90));
        for timeout in ["0s", "11m", "60", "soon"] {
            assert!(with(Some(timeout)).flaw().unwrap().starts_with("timeout"), "{timeout}");
        }
    }
}
