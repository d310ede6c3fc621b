//! References to objects, and the keys and key patterns of their data.

use std::{collections::BTreeMap, fmt, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In a Secret that is a target: the random salt with which its ledger is encrypted. It is never merged.
pub const SALT_KEY: &str = ".cmmc-salt";

/// A namespaced name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

/// Text that cannot name an object.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("{0:?} is not a valid name: write `name` or `namespace/name`, in lower case")]
pub struct ParseNameError(String);

impl Name {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn of(meta: &ObjectMeta) -> Self {
        Self::new(meta.namespace.as_deref().unwrap_or_default(), meta.name.as_deref().unwrap_or_default())
    }

    /// Reads `name` or `namespace/name`. Both parts are checked, because they end up in a request's path.
    pub fn parse(text: &str, default_namespace: &str) -> Result<Self, ParseNameError> {
        let (namespace, name) = text.split_once('/').unwrap_or((default_namespace, text));
        if namespace.len() <= 63 && is_label(namespace) && name.len() <= 253 && name.split('.').all(is_label) {
            Ok(Self::new(namespace, name))
        } else {
            Err(ParseNameError(text.to_owned()))
        }
    }
}

fn is_label(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && !text.ends_with('-')
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The kinds of object that can be a source or a target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Kind {
    #[default]
    ConfigMap,
    Secret,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::ConfigMap => "ConfigMap",
            Self::Secret => "Secret",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A ConfigMap or a Secret, written `Kind/namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub kind: Kind,
    pub name: Name,
}

impl ObjectRef {
    pub fn parse(text: &str) -> Option<Self> {
        let (kind, name) = match text.split_once('/')? {
            ("ConfigMap", name) => (Kind::ConfigMap, name),
            ("Secret", name) => (Kind::Secret, name),
            _ => return None,
        };
        Some(Self { kind, name: Name::parse(name, "").ok()? })
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// Whether Kubernetes takes this as a key of `data`.
pub fn is_valid_key(key: &str) -> bool {
    (1..=253).contains(&key.len())
        && key != "."
        && !key.starts_with("..")
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}

pub fn is_pattern(key: &str) -> bool {
    key.contains('*')
}

/// Whether `key` is `pattern`, where each `*` stands for any run of characters.
pub fn matches(pattern: &str, key: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == key };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let Some(mut rest) = key.strip_prefix(head).and_then(|rest| rest.strip_suffix(last)) else { return false };
    for piece in middle.split('*') {
        let Some(start) = rest.find(piece) else { return false };
        rest = &rest[start + piece.len()..];
    }
    true
}

/// The item that is named `key`, or else the longest pattern that matches it. Of equally long ones, the first wins.
pub(crate) fn best_match<'a, T>(items: &'a BTreeMap<String, T>, key: &str) -> Option<(&'a str, &'a T)> {
    let patterns = items.iter().rev().filter(|(pattern, _)| matches(pattern, key));
    let (item, value) = items.get_key_value(key).or_else(|| patterns.max_by_key(|(pattern, _)| pattern.len()))?;
    Some((item, value))
}

/// The text before a pattern's first `*`, and after its last. None for a plain key.
fn fixed_ends(pattern: &str) -> Option<(&str, &str)> {
    Some((pattern.split_once('*')?.0, pattern.rsplit_once('*')?.1))
}

/// Whether some key could match both. Between two patterns, only their fixed ends are compared.
pub fn overlap(a: &str, b: &str) -> bool {
    match (fixed_ends(a), fixed_ends(b)) {
        (Some((a_head, a_tail)), Some((b_head, b_tail))) => {
            (a_head.starts_with(b_head) || b_head.starts_with(a_head))
                && (a_tail.ends_with(b_tail) || b_tail.ends_with(a_tail))
        }
        _ => matches(a, b) || matches(b, a),
    }
}

/// How many typos turn one name into the other, ignoring case.
pub fn distance(a: &str, b: &str) -> usize {
    strsim::damerau_levenshtein(&a.to_lowercase(), &b.to_lowercase())
}

/// Whether at most `typos` typos turn `a` into `b`. Unlike [`distance`], it costs only a few passes over the names,
/// which matters since a tenant chooses how long and how many they are.
fn is_within(a: &[u8], b: &[u8], typos: usize) -> bool {
    let same = a.iter().zip(b).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count();
    let a = &a[same..];
    let b = &b[same..];
    if a.is_empty() || b.is_empty() || typos == 0 {
        return a.len().max(b.len()) <= typos;
    }
    let is_swapped = matches!((a, b), ([a0, a1, ..], [b0, b1, ..]) if [*a0, *a1].eq_ignore_ascii_case(&[*b1, *b0]));
    // The first difference is a wrong, an extra or a missing character, or two swapped ones.
    is_within(&a[1..], &b[1..], typos - 1)
        || is_within(&a[1..], b, typos - 1)
        || is_within(a, &b[1..], typos - 1)
        || (is_swapped && is_within(&a[2..], &b[2..], typos - 1))
}

/// Whether two names differ, and by no more than their case and a typo or two.
pub fn is_near(a: &str, b: &str) -> bool {
    let longer = a.len().max(b.len());
    let typos = (longer / 3).clamp(1, 2).min(longer.saturating_sub(1));
    a != b && longer <= 253 && a.len().abs_diff(b.len()) <= typos && is_within(a.as_bytes(), b.as_bytes(), typos)
}

/// The keys that match `pattern`, and that `typed` could be a typo for. Only a pattern's fixed ends are corrected.
pub(crate) fn intended<'a>(pattern: &'a str, typed: &'a str) -> impl Iterator<Item = String> + 'a {
    let mut candidates = Vec::new();
    if let Some((head, tail)) = fixed_ends(pattern) {
        // A mistyped end can be up to two characters shorter or longer.
        for front in head.len().saturating_sub(2)..=head.len() + 2 {
            for back in tail.len().saturating_sub(2)..=tail.len() + 2 {
                if let Some(middle) = typed.len().checked_sub(back).and_then(|end| typed.get(front..end)) {
                    candidates.push(format!("{head}{middle}{tail}"));
                }
            }
        }
    } else {
        candidates.push(pattern.to_owned());
    }
    candidates.into_iter().filter(move |key| is_near(key, typed) && matches(pattern, key))
}

/// Whether a plan that takes `pattern` needs to see `key`: it matches, or may be a typo for a key that does.
pub fn concerns(pattern: &str, key: &str) -> bool {
    matches(pattern, key) || intended(pattern, key).next().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_near_another_by_case_or_a_typo_or_two() {
        for (a, b) in [("mapRoles", "maproles"), ("mapRoles", "map_role"), ("job", "jobs"), ("k", "K"), ("k", "kk")] {
            assert!(is_near(a, b), "{a} {b}");
        }
        for (a, b) in [("mapRoles", "mapRoles"), ("mapRoles", "mapUsers"), ("job", "jam"), ("k", "j")] {
            assert!(!is_near(a, b), "{a} {b}");
        }
    }

    #[test]
    fn a_name_takes_the_default_namespace_unless_it_has_one() {
        assert_eq!(Name::parse("a.b", "home"), Ok(Name::new("home", "a.b")));
        assert_eq!(Name::parse("away/a", "home"), Ok(Name::new("away", "a")));
    }

    #[test]
    fn text_that_would_change_a_request_path_is_no_name() {
        for text in ["", "/", "a/", "/a", "a/b/c", "..", "a/..", "A", "a b", "a?x=1", "a%2Fb", "a.b/c", "-a"] {
            assert!(Name::parse(text, "home").is_err(), "{text:?}");
        }
    }

    #[test]
    fn a_star_stands_for_any_run_of_characters() {
        for (pattern, key) in [("*", "a"), ("p.*.csv", "p.a.b.csv"), ("a*b*c", "abc"), ("a*b*c", "axbxbc"), ("a", "a")]
        {
            assert!(matches(pattern, key), "{pattern} {key}");
        }
        for (pattern, key) in [("p.*.csv", "p.csv"), ("a*a", "a"), ("a*b*c", "ac"), ("a", "ab")] {
            assert!(!matches(pattern, key), "{pattern} {key}");
        }
    }

    #[test]
    fn patterns_overlap_when_their_ends_agree() {
        assert!(overlap("policy.*", "*.csv"));
        assert!(overlap("policy.a.csv", "*.csv"));
        assert!(!overlap("*.json", "*.csv"));
    }
}
