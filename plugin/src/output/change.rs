//! How two versions of a target differ.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use cmmc_shared::api::{Object, Value, annotation};
use serde::Serialize;
use similar::TextDiff;

use super::{
    Page, Tone,
    value::{LAST_APPLIED, Secrets},
};

/// The annotations that cmmc and kubectl keep for themselves.
const UNSHOWN: [&str; 4] = [annotation::LEDGER, annotation::MANAGED_BY, annotation::MANAGED_REMOTELY, LAST_APPLIED];

/// After this a diff is still right, but longer than it need be.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Serialize)]
pub enum Action {
    Create,
    Update,
    Delete,
}

#[derive(Serialize)]
pub struct Change {
    /// `data`, `labels` or `annotations`.
    field: &'static str,
    key: String,
    action: Action,
    /// The hunks of a unified diff.
    diff: String,
}

impl Action {
    pub fn between<T>(before: Option<T>, after: Option<T>) -> Self {
        match (before, after) {
            (None, _) => Self::Create,
            (_, None) => Self::Delete,
            _ => Self::Update,
        }
    }
}

impl Change {
    /// Leaves out the annotations that cmmc keeps for itself.
    pub fn all(before: Option<&Object>, after: Option<&Object>, secrets: Secrets) -> Vec<Self> {
        let mut changes = Vec::new();
        let versions = [before, after];
        for key in versions.iter().flatten().flat_map(|object| object.data.keys()).collect::<BTreeSet<_>>() {
            let [old, new] = versions.map(|object| object?.data.get(key));
            if old != new {
                let [old, new] =
                    [(before, "before"), (after, "after")].map(|(it, when)| shown(it?, key, when, secrets));
                changes.push(Self::new("data", key, old.as_deref(), new.as_deref()));
            }
        }
        let mut compare = |field, maps: [Option<&BTreeMap<String, String>>; 2]| {
            for key in maps.iter().flatten().flat_map(|map| map.keys()).collect::<BTreeSet<_>>() {
                let [old, new] = maps.map(|map| Some(format!("{}\n", map?.get(key)?)));
                if old != new && !UNSHOWN.contains(&key.as_str()) {
                    changes.push(Self::new(field, key, old.as_deref(), new.as_deref()));
                }
            }
        };
        compare("labels", versions.map(|object| object?.metadata.labels.as_ref()));
        compare("annotations", versions.map(|object| object?.metadata.annotations.as_ref()));
        changes
    }

    fn new(field: &'static str, key: &str, old: Option<&str>, new: Option<&str>) -> Self {
        let diff = unified(old.unwrap_or_default(), new.unwrap_or_default());
        Self { field, key: key.into(), action: Action::between(old, new), diff }
    }

    pub fn write(&self, page: &mut Page, target: &str) {
        let path = |side: &str| format!("{side}/{target}/{}/{}", self.field, self.key);
        let (old, new) = match self.action {
            Action::Create => ("/dev/null".into(), path("merged")),
            Action::Update => (path("live"), path("merged")),
            Action::Delete => (path("live"), "/dev/null".into()),
        };
        page.line(&Tone::Strong.paint(format_args!("--- {old}")));
        page.line(&Tone::Strong.paint(format_args!("+++ {new}")));
        write_hunks(page, &self.diff);
    }
}

pub fn unified(old: &str, new: &str) -> String {
    TextDiff::configure().timeout(PATIENCE).diff_lines(old, new).unified_diff().to_string()
}

pub fn write_hunks(page: &mut Page, diff: &str) {
    for line in diff.split_terminator('\n') {
        let tone = match line.chars().next() {
            Some('+') => Tone::Good,
            Some('-') => Tone::Bad,
            Some('@') => Tone::Hint,
            _ => Tone::Plain,
        };
        page.line(&tone.paint(line));
    }
}

/// Two stand-ins for different values must differ too, so they say `when` they are from.
fn shown(object: &Object, key: &str, when: &str, secrets: Secrets) -> Option<String> {
    Some(match secrets.value(object, key)? {
        Value::Text(mask) if secrets.hides(object) => format!("{} {when}\n", mask.trim_end()),
        Value::Text(text) => text.to_string(),
        Value::Binary(bytes) => format!("({} bytes of binary data) {when}\n", bytes.len()),
    })
}

#[cfg(test)]
mod tests {
    use clap::{Args as _, FromArgMatches as _};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_that_changes_and_keeps_its_length_differs_and_stays_masked() {
        let secret =
            |text| serde_json::from_value::<Object>(json!({"kind": "Secret", "stringData": {"k": text}})).unwrap();
        let secrets = Secrets::from_arg_matches(&Secrets::augment_args(clap::Command::new("")).get_matches_from([""]));
        let changes = Change::all(Some(&secret("hunter2")), Some(&secret("hunter3")), secrets.unwrap());
        let mask = "*** (7 bytes; see --show-secrets)";
        assert_eq!(changes[0].diff, format!("@@ -1 +1 @@\n-{mask} before\n+{mask} after\n"));
    }
}
