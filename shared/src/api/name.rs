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
    let between = key.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
    between
        .and_then(|rest| middle.split('*').try_fold(rest, |rest, piece| Some(&rest[rest.find(piece)? + piece.len()..])))
        .is_some()
}

/// The item of this name, or else that of the longest pattern that matches it, and of those the first.
pub(crate) fn covering<'a, T>(items: &'a BTreeMap<String, T>, key: &str) -> Option<(&'a str, &'a T)> {
    let patterns = items.iter().rev().filter(|(pattern, _)| matches(pattern, key));
    let (item, value) = items.get_key_value(key).or_else(|| patterns.max_by_key(|(pattern, _)| pattern.len()))?;
    Some((item, value))
}

/// Whether some key could match both. Between two patterns, only their fixed ends are compared.
pub fn overlap(a: &str, b: &str) -> bool {
    let ends = |pattern| Some((str::split_once(pattern, '*')?.0, str::rsplit_once(pattern, '*')?.1));
    match (ends(a), ends(b)) {
        (Some((a_head, a_tail)), Some((b_head, b_tail))) => {
            (a_head.starts_with(b_head) || b_head.starts_with(a_head))
                && (a_tail.ends_with(b_tail) || b_tail.ends_with(a_tail))
        }
        _ => matches(a, b) || matches(b, a),
    }
}

/// How many slips of the hand lie between two names, whatever their case.
pub fn distance(a: &str, b: &str) -> usize {
    strsim::damerau_levenshtein(&a.to_lowercase(), &b.to_lowercase())
}

/// Whether `slips` slips or fewer turn `a` into `b`. Unlike [`distance`], it costs a few passes over the names, which
/// matters since a tenant chooses how long and how many they are.
fn is_within(a: &[u8], b: &[u8], slips: usize) -> bool {
    let same = a.iter().zip(b).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count();
    let (a, b) = (&a[same..], &b[same..]);
    if a.is_empty() || b.is_empty() || slips == 0 {
        return a.len().max(b.len()) <= slips;
    }
    let is_swapped = matches!((a, b), ([a0, a1, ..], [b0, b1, ..]) if [*a0, *a1].eq_ignore_ascii_case(&[*b1, *b0]));
    [(1, 1), (1, 0), (0, 1)]
        .into_iter()
        .chain(is_swapped.then_some((2, 2)))
        .any(|(x, y)| is_within(&a[x..], &b[y..], slips - 1))
}

/// Whether two names differ, and by no more than their case and a slip or two.
pub fn is_near(a: &str, b: &str) -> bool {
    let longer = a.len().max(b.len());
    let slips = (longer / 3).clamp(1, 2).min(longer.saturating_sub(1));
    a != b && longer <= 253 && a.len().abs_diff(b.len()) <= slips && is_within(a.as_bytes(), b.as_bytes(), slips)
}

/// The keys that match `pattern`, and for which `typed` could be a slip. In a pattern, only its two ends are mended.
pub(crate) fn intended<'a>(pattern: &'a str, typed: &'a str) -> impl Iterator<Item = String> + 'a {
    let ends = pattern.split_once('*').zip(pattern.rsplit_once('*')).map(|((head, _), (_, tail))| (head, tail));
    let about = |length: usize| length.saturating_sub(2)..=length + 2;
    let mended = ends.into_iter().flat_map(move |(head, tail)| {
        let cuts = about(head.len()).flat_map(move |front| about(tail.len()).map(move |back| (front, back)));
        cuts.filter_map(move |(front, back)| {
            Some(format!("{head}{}{tail}", typed.get(front..typed.len().checked_sub(back)?)?))
        })
    });
    let exact = ends.is_none().then(|| pattern.to_owned());
    exact.into_iter().chain(mended).filter(move |key| is_near(key, typed) && matches(pattern, key))
}

/// Whether a plan that takes `pattern` needs to see `key`: it matches, or may be a slip for one that does.
pub fn concerns(pattern: &str, key: &str) -> bool {
    matches(pattern, key) || intended(pattern, key).next().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_near_another_by_case_or_a_slip_or_two() {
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
