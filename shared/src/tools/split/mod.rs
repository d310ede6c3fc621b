//! `split`: a ConfigMap that is kept by hand, cut into settings for a MergeTarget and fragments for each namespace.

mod by;
mod fragment;
mod key;
mod strategy;

use std::collections::{BTreeMap, BTreeSet};

use self::{by::By, key::KeySplit};
use crate::api::{Diagnostic, Dialect, KeySettings, Reason, Strategy, Value, name};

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
    /// How many entries of those items stay with the base.
    pub left: usize,
}

#[derive(Default)]
pub struct TeamShare {
    /// The text of its fragment for each key.
    pub data: BTreeMap<String, String>,
    pub entries: usize,
}

pub fn split(data: &BTreeMap<String, Value>, request: &Request) -> Result<Pieces, Diagnostic> {
    let by = By::new(&request.by)?;
    let mut pieces = Pieces::default();
    let mut left = BTreeMap::<_, usize>::new();
    let mut pointers = BTreeSet::new();
    let mut fields = BTreeSet::new();
    let mut has_dialect = false;
    for (key, value) in data {
        let (Some(item), Some(text)) = (request.item_of(key), value.text()) else { continue };
        let settings = request.settings(item, key, text);
        let strategy = settings.strategy;
        let split = KeySplit::new(key, text, settings, request, &by).map_err(|problem| {
            Diagnostic::new(problem.reason, format_args!("key {key}, read as {strategy}: {problem}"))
        })?;
        pointers.extend(split.pointers);
        fields.extend(split.settings.paths.iter().flat_map(|path| path.identity.clone()));
        has_dialect |= split.settings.dialect.is_some();
        *left.entry(item).or_default() += split.left;
        if !split.fragments.is_empty() {
            pieces.settings.insert(item.to_owned(), split.settings);
        }
        for (namespace, (text, entries)) in split.fragments {
            let share = pieces.fragments.entry(namespace).or_default();
            share.data.insert(key.clone(), text);
            share.entries += entries;
        }
    }
    pieces.left = pieces.settings.keys().map(|item| left[item.as_str()]).sum();

    if let Some(pointer) = request.each.iter().find(|pointer| !pointers.contains(*pointer)) {
        return Err(misuse(format_args!("no key has a list or map with members at {pointer:?}")));
    }
    if let Some(field) = request.identity.iter().find(|field| !fields.contains(*field)) {
        return Err(misuse(format_args!("no list that is shared out has items with the field {field:?}")));
    }
    if let Some(dialect) = request.dialect.filter(|_| !has_dialect) {
        return Err(misuse(format_args!("dialect {dialect} needs strategy {}, which no key has", dialect.strategy())));
    }
    Ok(pieces)
}

impl Request {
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
