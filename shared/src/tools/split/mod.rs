//! `split`: a ConfigMap that is kept by hand, cut into settings for a MergeTarget and fragments for each namespace.

mod by;
mod fragment;
mod key;
mod strategy;

use std::collections::BTreeMap;

use self::{by::By, key::KeySplit};
use crate::{
    api::{Diagnostic, Dialect, KeySettings, Name, Reason, Strategy, Value, name},
    format::Digest,
};

/// What to share out, and how.
#[derive(Default)]
pub struct Request {
    /// Names and patterns. With none, all keys are looked at.
    pub keys: Vec<String>,
    /// Pointers to the lists and maps whose members are shared out. Each applies to the keys that have it.
    pub each: Vec<String>,
    /// Each field applies to the lists whose items have it.
    pub identity: Vec<String>,
    /// CEL that gives the namespace of a member, or `''` for none.
    pub by: String,
    pub strategy: Option<Strategy>,
    pub dialect: Option<Dialect>,
}

#[derive(Default)]
pub struct Pieces {
    /// The items of `spec.data` that a team has a part in.
    pub settings: BTreeMap<String, KeySettings>,
    /// By namespace.
    pub fragments: BTreeMap<String, TeamShare>,
    /// How many entries of the keys that were asked for stay with the base.
    pub left: usize,
}

impl Pieces {
    /// Whether this key, which a team has a part in, is that team's alone.
    pub fn is_whole(&self, key: &str) -> bool {
        // A key that has no settings under its own name is of a pattern.
        self.settings.get(key).is_none_or(|settings| settings.strategy == Strategy::Copy)
    }
}

#[derive(Default)]
pub struct TeamShare {
    /// The text of its fragment for each key.
    pub data: BTreeMap<String, String>,
    pub entries: usize,
}

pub fn split(data: &BTreeMap<String, Value>, request: &Request) -> Result<Pieces, Diagnostic> {
    let by = By::new(&request.by)?;
    let mut keys = Vec::new();
    for (key, value) in data {
        let (Some(item), Some(text)) = (request.item_of(key), value.text()) else { continue };
        let settings = request.settings(item, key, text);
        let strategy = settings.strategy;
        let split = KeySplit::new(text, settings, request).map_err(|problem| in_key(key, strategy, &problem))?;
        keys.push((key, item, text, split));
    }
    // A mistyped pointer would make the expression fail, which would then get the blame.
    request.check_is_used(&keys.iter().map(|(.., split)| split).collect::<Vec<_>>())?;

    let mut pieces = Pieces::default();
    for (key, item, text, mut split) in keys {
        split.share_out(key, text, &by).map_err(|problem| in_key(key, split.settings.strategy, &problem))?;
        pieces.left += split.left;
        if !split.fragments.is_empty() {
            pieces.settings.insert(item.to_owned(), split.settings);
        }
        for (namespace, (text, entries)) in split.fragments {
            let share = pieces.fragments.entry(namespace).or_default();
            share.data.insert(key.clone(), text);
            share.entries += entries;
        }
    }
    Ok(pieces)
}

/// The value of the label on all drafts for a target. No other target has the same, and it has at most 63 characters.
pub fn label_of(target: &Name) -> String {
    let whole = format!("{}.{}", target.namespace, target.name);
    if whole.len() <= 63 {
        return whole;
    }
    format!("{}-{:016x}", &whole[..46], u64::from_le_bytes(Digest::of("target", &whole).0))
}

fn in_key(key: &str, strategy: Strategy, problem: &Diagnostic) -> Diagnostic {
    Diagnostic::new(problem.reason, format_args!("key {key}, read as {strategy}: {problem}"))
}

impl Request {
    /// Fails if a pointer, a field or the dialect applies to no key.
    fn check_is_used(&self, keys: &[&KeySplit]) -> Result<(), Diagnostic> {
        if let Some(pointer) = self.each.iter().find(|pointer| !keys.iter().any(|key| key.pointers.contains(pointer))) {
            return Err(misuse(format_args!("no key has a list or map with members at {pointer:?}")));
        }
        let fields: Vec<_> = keys.iter().flat_map(|key| &key.settings.paths).flat_map(|path| &path.identity).collect();
        if let Some(field) = self.identity.iter().find(|field| !fields.contains(field)) {
            return Err(misuse(format_args!("no list that is shared out has items with the field {field:?}")));
        }
        if let Some(dialect) = self.dialect
            && keys.iter().all(|key| key.settings.dialect.is_none())
        {
            let strategy = dialect.strategy();
            return Err(misuse(format_args!("dialect {dialect} needs strategy {strategy}, which no key has")));
        }
        Ok(())
    }

    /// The item of `spec.data` for a key: its name, or a pattern. None if it is not asked for.
    fn item_of<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        if self.keys.is_empty() || self.keys.iter().any(|named| named == key) {
            return Some(key);
        }
        self.keys.iter().map(String::as_str).find(|pattern| name::matches(pattern, key))
    }

    fn settings(&self, item: &str, key: &str, text: &str) -> KeySettings {
        let strategy = match self.strategy {
            _ if item != key => Strategy::Copy,
            Some(strategy) => strategy,
            None => strategy::guess(key, text, self.dialect),
        };
        let dialect = self.dialect.filter(|dialect| dialect.strategy() == strategy);
        KeySettings { strategy, dialect, ..KeySettings::default() }
    }
}

fn misuse(detail: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Reason::InvalidSettings, detail)
}
