//! Routes the keys of the selected objects to the keys of the target. Each key gets its fragments in merge order.

mod fragment;
mod pins;

use std::{
    borrow::Cow,
    collections::{BTreeMap, hash_map::Entry},
    rc::Rc,
    sync::Arc,
};

use foldhash::HashMap;
pub use fragment::Fragment;

use super::Verdict;
use crate::{
    api::{Diagnostic, Name, ObjectRef, Reason, State, Value, name, shorten},
    fragment::{Encryption, FragmentText},
    ledger::{Ledger, Owner, Record},
    select::{Feed, RefusedFragment, Snapshot, Source, Stage},
    sops::Keys,
};

/// How many guesses at a misspelled key one object gets.
const MAX_TYPOS: usize = 1000;

#[derive(Default)]
pub struct Routes<'a> {
    pub keys: BTreeMap<String, Rc<Vec<Fragment<'a>>>>,
    /// Sources that could not be read and whose keys a pattern selects, so that it is not known which keys they have.
    pub unreadable: Vec<Fragment<'a>>,
    /// The verdicts on what reaches no key.
    pub strays: Vec<Verdict>,
    /// About the pins that do nothing.
    pub warnings: Vec<Diagnostic>,
}

impl<'a> Routes<'a> {
    pub fn of(snapshot: &'a Snapshot, ledger: Option<&Ledger>) -> Self {
        let mut routes = Self::default();
        let mut by_key = BTreeMap::<String, KeyFragments<'a>>::new();
        let mut left_out = Vec::new();
        let refused = snapshot.refused_fragments.iter();
        let refused = refused.map(|refused| ((&refused.object, refused.key.as_str()), refused)).collect();
        for feed in &snapshot.feeds {
            let keys = feed.decryption_keys().map(Arc::new);
            let router = Router { snapshot, feed, merge_source: feed.merge_source.name(), keys, refused: &refused };
            for source in &feed.sources {
                for fragment in router.fragments_of(source, ledger, &mut routes.strays) {
                    if let Some(problem) = source.excluded.clone().or_else(|| unknown_key(snapshot, &fragment)) {
                        let verdict = fragment.verdict(&fragment.key, State::Rejected, Some(problem));
                        left_out.push((fragment.owner, verdict));
                    } else if name::is_pattern(&fragment.source_key) {
                        routes.unreadable.push(fragment);
                    } else {
                        by_key.entry(fragment.key.clone()).or_default().add(fragment);
                    }
                }
            }
        }
        // What one MergeSource may not give, another may.
        left_out.retain(|(owner, verdict)| by_key.get(&verdict.key).is_none_or(|key| !key.indices.contains_key(owner)));
        let mut reported = foldhash::HashSet::default();
        for (owner, verdict) in left_out {
            if reported.insert((verdict.key.clone(), owner)) {
                routes.strays.push(verdict);
            }
        }
        routes.keys = by_key.into_iter().map(|(key, own)| (key, Rc::new(own.fragments))).collect();
        pins::apply(&mut routes, snapshot, ledger);
        routes
    }

    /// The fragments of a key, with a stand-in for each that the ledger has from a source that cannot be read.
    pub fn fragments(&self, key: &str, record: Option<&Record>) -> Rc<Vec<Fragment<'a>>> {
        let routed = self.keys.get(key).cloned().unwrap_or_default();
        if self.unreadable.is_empty() {
            return routed;
        }
        let mut fragments = routed.to_vec();
        for unreadable in self.unreadable.iter().filter(|fragment| name::matches(&fragment.key, key)) {
            let id = &unreadable.source.id;
            if fragments.iter().any(|fragment| fragment.pin.is_some() && fragment.source.id == *id) {
                continue;
            }
            for owner in recorded_fragments(record, id) {
                if fragments.iter().all(|fragment| fragment.owner != owner) {
                    fragments.push(Fragment { owner, ..unreadable.clone() });
                }
            }
        }
        fragments.sort_by_cached_key(Fragment::rank);
        fragments.into()
    }

    /// The verdicts when nothing can be planned.
    pub fn all_held(self) -> Vec<Verdict> {
        let mut verdicts = Vec::new();
        for (key, fragments) in &self.keys {
            verdicts.extend(fragments.iter().map(|fragment| fragment.verdict(key, State::Held, None)));
        }
        verdicts.extend(self.strays);
        verdicts
    }
}

/// The fragments of one key so far.
#[derive(Default)]
struct KeyFragments<'a> {
    fragments: Vec<Fragment<'a>>,
    indices: HashMap<Owner, usize>,
}

impl<'a> KeyFragments<'a> {
    /// A fragment that two MergeSources route to one key counts once, for the first that can read it.
    fn add(&mut self, fragment: Fragment<'a>) {
        match self.indices.entry(fragment.owner) {
            Entry::Vacant(index) => {
                index.insert(self.fragments.len());
                self.fragments.push(fragment);
            }
            Entry::Occupied(index) => {
                let earlier = &mut self.fragments[*index.get()];
                if earlier.content.clear().is_err() && fragment.content.clear().is_ok() {
                    *earlier = fragment;
                }
            }
        }
    }
}

/// Makes the fragments of one feed.
struct Router<'a, 'r> {
    snapshot: &'a Snapshot,
    feed: &'a Feed,
    merge_source: Name,
    keys: Option<Arc<Result<Keys, Diagnostic>>>,
    refused: &'r HashMap<(&'a ObjectRef, &'a str), &'a RefusedFragment>,
}

impl<'a> Router<'a, '_> {
    /// A source whose data is not at hand gives one fragment that says why. One that lacks the key gets a verdict.
    fn fragments_of(
        &self,
        source: &'a Source,
        ledger: Option<&Ledger>,
        strays: &mut Vec<Verdict>,
    ) -> Vec<Fragment<'a>> {
        let wanted = self.feed.merge_source.spec.source.data.as_str();
        if source.data().is_none() {
            let problem = match source.stage {
                Stage::Missing => None,
                Stage::Waiting(_) => Some(Diagnostic::new(Reason::Incomplete, "not checked yet")),
                _ => source.excluded.clone().or_else(|| source.problem()),
            };
            return Vec::from_iter(problem.map(|problem| self.fragment(source, wanted.into(), Err(problem))));
        }
        let mut fragments: Vec<_> =
            self.feed.fragments(source).map(|(key, value)| self.given(source, key, value)).collect();
        let mut warnings = Vec::new();
        // A key that was merged and is now misspelled keeps its entries. One that never was only gets a warning.
        for (meant, problem) in self.typos(source) {
            let stand_in = self.fragment(source, meant.into(), Err(problem.clone()));
            let record = ledger.and_then(|ledger| ledger.keys.get(&stand_in.key)?.as_ref());
            if recorded_fragments(record, &source.id).any(|owner| owner == stand_in.owner) {
                fragments.push(stand_in);
            } else if warnings.is_empty() && !name::is_pattern(wanted) {
                warnings.push(Diagnostic { reason: Reason::NoEffect, ..problem });
            }
        }
        if fragments.is_empty() {
            let absent = self.fragment(source, wanted.into(), Ok("".into()));
            strays.push(Verdict { warnings, ..absent.verdict(&absent.key, State::NoKey, None) });
        }
        fragments.sort_by(|a, b| a.source_key.cmp(&b.source_key));
        fragments
    }

    fn given(&self, source: &'a Source, key: &'a str, value: &Value) -> Fragment<'a> {
        let parsed = source.parsed_fragment(key);
        let known = parsed.map(|parsed| &parsed.result);
        if let Some(parsed) = parsed.filter(|parsed| parsed.is_text_dropped)
            && let Some(problem) = &parsed.result.problem
        {
            return Fragment { known, ..self.fragment(source, key.into(), Err(problem.clone())) };
        }
        match self.refused.get(&(&source.id, key)) {
            Some(refused) if refused.value == *value => self.fragment(source, key.into(), Err(refused.problem.clone())),
            _ => Fragment { known, ..self.fragment(source, key.into(), Ok(value.clone())) },
        }
    }

    fn fragment(
        &self,
        source: &'a Source,
        source_key: Cow<'a, str>,
        stored: Result<Value, Diagnostic>,
    ) -> Fragment<'a> {
        let Snapshot { merge_target, policy, .. } = self.snapshot;
        let merge_source = &self.feed.merge_source;
        let key = merge_source.target_key(&source.id.name, &source_key);
        let encryption = self.keys.clone().map(|keys| {
            let settings = merge_target.settings(&key).map(|(_, settings)| settings);
            Encryption::new(keys, source, settings)
        });
        Fragment {
            merge_target,
            merge_source: self.merge_source.clone(),
            order: merge_source.spec.order,
            source: Cow::Borrowed(source),
            key,
            owner: Owner::source(&source.id, &source_key),
            source_key,
            content: FragmentText::new(stored, encryption),
            known: None,
            is_withheld: merge_source.is_secret() && !policy.shows_secrets,
            pin: None,
        }
    }

    /// The keys that the feed would take and the source lacks, while it has a nearly equal one that nothing takes.
    fn typos(&self, source: &Source) -> Vec<(String, Diagnostic)> {
        let (Some(data), None) = (source.data(), &source.excluded) else { return Vec::new() };
        let wanted = &self.feed.merge_source.spec.source.data;
        let untaken = data.iter().map(|(key, _)| key).filter(|typed| !name::matches(wanted, typed));
        let guesses = untaken.flat_map(|typed| name::intended(wanted, typed).map(move |meant| (typed, meant)));
        let mut typos = Vec::new();
        for (typed, meant) in guesses.filter(|(_, meant)| data.get(meant).is_none()).take(MAX_TYPOS) {
            if !self.snapshot.is_routed(source, typed) {
                let detail = format!(
                    "the object lacks the key {meant:?} and has {typed:?}, which no MergeSource takes; rename it, or \
                     remove it"
                );
                typos.push((meant, Diagnostic::new(Reason::UnknownKey, detail)));
            }
        }
        typos
    }
}

/// The owners in a record that are fragments of this object.
fn recorded_fragments<'r>(record: Option<&'r Record>, id: &ObjectRef) -> impl Iterator<Item = Owner> + use<'r> {
    let digest = Owner::object_digest(id);
    let owners = record.into_iter().flat_map(|record| &record.owners).map(|entries| entries.owner);
    owners.filter(move |owner| matches!(owner, Owner::Source { object, .. } if *object == digest))
}

fn unknown_key(snapshot: &Snapshot, fragment: &Fragment<'_>) -> Option<Diagnostic> {
    let (merge_target, key) = (&snapshot.merge_target, &*fragment.key);
    let shown = || shorten(key, 100);
    let detail = if name::is_pattern(&fragment.source_key) || merge_target.spec.undecodable.is_some() {
        return None;
    } else if !name::is_valid_key(key) {
        format!("MergeSource {} makes the key {:?}, which Kubernetes would refuse", fragment.merge_source, shown())
    } else if merge_target.settings(key).is_none() {
        format!("MergeTarget {} has no key {:?} in spec.data", merge_target.name(), shown())
    } else {
        return None;
    };
    Some(Diagnostic::new(Reason::UnknownKey, detail))
}
