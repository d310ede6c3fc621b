//! One run of a validator: what it is given, and how it can end.

use std::collections::BTreeMap;

use sha2::{Digest as _, Sha256};

use crate::api::{Kind, Object, SALT_KEY, Validator, Value, printable};

/// How many bytes of what a checker printed are kept. It is the end, where a program says why it gave up.
const MAX_OUTPUT: usize = 1000;

/// Data that a validator is asked to judge.
#[derive(Clone)]
pub struct Candidate {
    /// The same for two candidates that must get the same verdict.
    pub digest: String,
    pub validator: Validator,
    /// The files of the working directory.
    pub files: BTreeMap<String, Value>,
    /// Whether they are a Secret's, so that what the checker prints must not be stored.
    pub is_secret: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RunState {
    /// The MergeTarget is reconciled again when it ends.
    Running,
    Passed,
    /// With what the checker printed.
    Failed(String),
    /// It could not run or did not end, for this cause. That says nothing about the data.
    NoVerdict(String),
}

impl Candidate {
    /// `target` is None if it would not exist.
    pub fn new(validator: &Validator, target: Option<&Object>) -> Self {
        let mut files = target.map(|target| target.data.clone()).unwrap_or_default();
        let Validator { image, command, env, ready_port, .. } = validator;
        let mut hasher = Sha256::new_with_prefix(serde_json::json!([image, command, env, ready_port]).to_string());
        // A Secret's salt goes in too, so that the digest in the status does not help to guess its content.
        for (key, value) in &files {
            hasher.update(format!("{key} {} ", value.len()));
            hasher.update(value.bytes());
        }
        files.remove(SALT_KEY);
        let is_secret = target.is_some_and(|target| target.kind == Kind::Secret);
        Self { digest: hex::encode(&hasher.finalize()[..16]), validator: validator.clone(), files, is_secret }
    }
}

impl RunState {
    /// The verdict of a checker that has ended by itself. `printed` may be anything.
    pub fn of_exit(code: i32, printed: &str, validator: &Validator) -> Self {
        match code {
            0 if validator.ready_port == 0 => Self::Passed,
            // A shell gives these.
            126 => Self::NoVerdict("its command is not executable (exit code 126)".into()),
            127 => Self::NoVerdict("its command was not found (exit code 127)".into()),
            // 128 plus SIGKILL or SIGTERM. A program that crashes on its config ends with another signal.
            137 | 143 => Self::NoVerdict(format!("it was killed (exit code {code})")),
            _ if printed.trim().is_empty() => Self::Failed(format!("it printed nothing, and exited with {code}")),
            _ => Self::Failed(last_words(printed)),
        }
    }
}

/// The end of a checker's output, as one printable line.
fn last_words(printed: &str) -> String {
    let tail = |text: &str| text[text.ceil_char_boundary(text.len().saturating_sub(MAX_OUTPUT))..].to_owned();
    let printed = printed.trim();
    let end = tail(printed);
    let lines: Vec<_> = end.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let line = printable(&lines.join(" | "));
    if printed.len().max(line.len()) > MAX_OUTPUT { format!("...{}", tail(&line)) } else { line }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_exit(code: i32, printed: &str) -> RunState {
        RunState::of_exit(code, printed, &Validator::default())
    }

    #[test]
    fn only_a_checker_that_ran_to_its_end_gives_a_verdict() {
        assert_eq!(of_exit(0, "fine"), RunState::Passed);
        assert_eq!(of_exit(1, "Checking a\r\n  FAILED: b\n\n"), RunState::Failed("Checking a | FAILED: b".into()));
        assert_eq!(of_exit(139, ""), RunState::Failed("it printed nothing, and exited with 139".into()));
        for code in [126, 127, 137, 143] {
            assert!(matches!(of_exit(code, "x"), RunState::NoVerdict(_)), "{code}");
        }
    }

    #[test]
    fn a_server_that_ends_before_it_listens_has_failed() {
        let server = Validator { ready_port: 53, ..Validator::default() };
        assert_eq!(RunState::of_exit(0, "bye", &server), RunState::Failed("bye".into()));
    }

    #[test]
    fn megabytes_of_control_characters_become_a_short_printable_line() {
        let RunState::Failed(output) = of_exit(1, &format!("{}the cause", "é\u{1b}[2J\0\n".repeat(1 << 18))) else {
            panic!("it has failed");
        };
        assert!(output.starts_with("...") && output.ends_with("the cause") && output.len() <= MAX_OUTPUT + 3);
        assert!(!output.contains(char::is_control));
    }
}
