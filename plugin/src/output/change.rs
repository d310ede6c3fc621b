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

/// A diff that takes longer is cut short. It is then still correct, but not minimal.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Serialize)]
pub enum Action {
    Create,
    Update,
    Delete,
}

#[derive(Serialize)]
pub struct KeyChange {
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

impl KeyChange {
    /// Leaves out the annotations that cmmc keeps for itself.
    pub fn all(before: Option<&Object>, after: Option<&Object>, secrets: Secrets) -> Vec<Self> {
        let mut changes = Vec::new();
        for key in before.iter().chain(&after).flat_map(|object| object.data.keys()).collect::<BTreeSet<_>>() {
            if before.and_then(|object| object.data.get(key)) != after.and_then(|object| object.data.get(key)) {
                let old = before.and_then(|object| shown(object, key, "before", secrets));
                let new = after.and_then(|object| shown(object, key, "after", secrets));
                changes.push(Self::new("data", key, old.as_deref(), new.as_deref()));
            }
        }
        let old = before.map(|object| object.metadata.clone()).unwrap_or_default();
        let new = after.map(|object| object.metadata.clone()).unwrap_or_default();
        for (field, old, new) in [("labels", old.labels, new.labels), ("annotations", old.annotations, new.annotations)]
        {
            changes.extend(Self::in_metadata(field, &old.unwrap_or_default(), &new.unwrap_or_default()));
        }
        changes
    }

    fn in_metadata(field: &'static str, old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> Vec<Self> {
        let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let changed = keys.into_iter().filter(|key| old.get(*key) != new.get(*key) && !UNSHOWN.contains(&key.as_str()));
        let line = |value: &String| format!("{value}\n");
        changed
            .map(|key| Self::new(field, key, old.get(key).map(line).as_deref(), new.get(key).map(line).as_deref()))
            .collect()
    }

    fn new(field: &'static str, key: &str, old: Option<&str>, new: Option<&str>) -> Self {
        let diff = unified(old.unwrap_or_default(), new.unwrap_or_default());
        Self { field, key: key.into(), action: Action::between(old, new), diff }
    }

    /// `old_side` says what the change is compared with, such as `live`.
    pub fn write(&self, page: &mut Page, target: &str, old_side: &str) {
        let path = |side: &str| format!("{side}/{target}/{}/{}", self.field, self.key);
        let (old, new) = match self.action {
            Action::Create => ("/dev/null".into(), path("merged")),
            Action::Update => (path(old_side), path("merged")),
            Action::Delete => (path(old_side), "/dev/null".into()),
        };
        page.line(Tone::Strong.paint(format_args!("--- {old}")));
        page.line(Tone::Strong.paint(format_args!("+++ {new}")));
        write_hunks(page, &self.diff);
    }
}

pub fn unified(old: &str, new: &str) -> String {
    TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new).unified_diff().to_string()
}

pub fn write_hunks(page: &mut Page, diff: &str) {
    for line in diff.split_terminator('\n') {
        let tone = match line.chars().next() {
            Some('+') => Tone::Good,
            Some('-') => Tone::Bad,
            Some('@') => Tone::Hint,
            _ => Tone::Plain,
        };
        page.line(tone.paint(line));
    }
}

/// A value as the diff shows it. A mask ends in `when`, so that two values of the same length still differ.
fn shown(object: &Object, key: &str, when: &str, secrets: Secrets) -> Option<String> {
    Some(match secrets.value(object, key)? {
        Value::Text(mask) if secrets.hides(object) => format!("{} {when}\n", mask.trim_end()),
        Value::Text(text) => text.to_string(),
        Value::Binary(bytes) => format!("({} bytes of binary data) {when}\n", bytes.len()),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_that_changes_and_keeps_its_length_differs_and_stays_masked() {
        let secret =
            |text| serde_json::from_value::<Object>(json!({"kind": "Secret", "stringData": {"k": text}})).unwrap();
        let secrets = Secrets { show_secrets: false };
        let changes = KeyChange::all(Some(&secret("hunter2")), Some(&secret("hunter3")), secrets);
        let mask = "*** (7 bytes; see --show-secrets)";
        assert_eq!(changes[0].diff, format!("@@ -1 +1 @@\n-{mask} before\n+{mask} after\n"));
    }
}
