//! Puts each pin in the place of its source's fragments in one key, or of a source that is gone.

use std::{borrow::Cow, collections::BTreeMap, rc::Rc};

use foldhash::{HashMap, HashSet};

use super::{Fragment, Routes, recorded_fragments};
use crate::{
    api::{Diagnostic, Kind, Name, ObjectRef, Pin, Reason, State, name, shorten},
    fragment::FragmentText,
    ledger::{Ledger, Owner, Record},
    plan::Verdict,
    select::{Feed, Snapshot, Source},
};

/// One item of `spec.pins`.
struct Pinned<'a> {
    index: usize,
    pin: &'a Pin,
    source: &'a Source,
    snapshot: &'a Snapshot,
}

pub(super) fn apply<'a>(routes: &mut Routes<'a>, snapshot: &'a Snapshot, ledger: Option<&Ledger>) {
    let mut by_key = BTreeMap::<&str, Vec<_>>::new();
    let mut seen = HashSet::default();
    for (index, pin) in snapshot.merge_target.spec.pins.iter().enumerate() {
        let Some(source) = pin.source().and_then(|name| snapshot.pinned.get(&name)) else {
            routes.warnings.push(no_effect(index, pin, "its source is not written as namespace/name"));
            continue;
        };
        if !name::is_valid_key(&pin.key) || snapshot.merge_target.settings(&pin.key).is_none() {
            routes.warnings.push(no_effect(index, pin, "spec.data does not cover this key"));
        } else if !seen.insert((&pin.source, &pin.key)) {
            routes.warnings.push(no_effect(index, pin, "an earlier pin has its place"));
        } else {
            by_key.entry(&pin.key).or_default().push(Pinned { index, pin, source, snapshot });
        }
    }
    for (key, pins) in by_key {
        let record = ledger.and_then(|ledger| ledger.keys.get(key)?.as_ref());
        let mut by_source = HashMap::<_, Vec<_>>::default();
        for fragment in Rc::unwrap_or_clone(routes.keys.remove(key).unwrap_or_default()) {
            by_source.entry(fragment.source.id.name.clone()).or_default().push(fragment);
        }
        for pinned in pins {
            pinned.replace(by_source.entry(pinned.source.id.name.clone()).or_default(), record, routes);
        }
        let mut fragments: Vec<_> = by_source.into_values().flatten().collect();
        fragments.sort_by_cached_key(Fragment::rank);
        routes.keys.insert(key.into(), fragments.into());
    }
}

impl<'a> Pinned<'a> {
    /// `fragments` are the source's in the pin's key.
    fn replace(&self, fragments: &mut Vec<Fragment<'a>>, record: Option<&Record>, routes: &mut Routes<'a>) {
        let pin = self.pin;
        let name = &self.source.id.name;
        // A pin names no kind, so only the ledger tells that of a source that is gone.
        let mut recorded = Vec::new();
        for kind in [Kind::ConfigMap, Kind::Secret] {
            recorded
                .extend(recorded_fragments(record, &ObjectRef { kind, name: name.clone() }).map(|owner| (owner, kind)));
        }
        let is_about_it = |verdict: &Verdict| verdict.object.name == *name && verdict.key == pin.key;
        let has_verdict = routes.strays.iter().any(is_about_it);
        let feed = self.feed();
        let stand_in = self.stand_in(feed, recorded.first().map(|(_, kind)| *kind));
        if let Some(problem) = self.exclusion(feed) {
            if !has_verdict {
                routes.strays.push(Fragment { pin: None, ..stand_in }.verdict(
                    &pin.key,
                    State::Rejected,
                    Some(problem),
                ));
            }
            return;
        }
        routes.strays.retain(|verdict| !is_about_it(verdict));
        if fragments.is_empty() && recorded.is_empty() && !has_verdict && pin.text.as_ref().is_none_or(String::is_empty)
        {
            routes.warnings.push(no_effect(self.index, pin, "no such source feeds this key, or has entries in it"));
        }

        for (owner, _) in recorded {
            if (fragments.is_empty() || pin.text.is_none()) && fragments.iter().all(|fragment| fragment.owner != owner)
            {
                fragments.push(Fragment { owner, ..stand_in.clone() });
            }
        }
        if fragments.is_empty() {
            fragments.push(stand_in);
        }
        for (index, fragment) in fragments.iter_mut().enumerate() {
            fragment.pin = Some(pin);
            if let Some(text) = &pin.text {
                fragment.content = self.content(&fragment.source.id, if index == 0 { text } else { "" });
                fragment.known = None;
            }
        }
    }

    /// The MergeSource that would route the source to the pin's key. The one that the pin names is the best, and then
    /// one that selects the source's namespace.
    fn feed(&self) -> Option<&'a Feed> {
        let rank = |feed: &&Feed| {
            let is_named = self.pin.merge_source == Some(feed.merge_source.name().to_string());
            let labels = self.source.namespace_labels.as_ref();
            let selects_namespace = labels.is_none_or(|labels| feed.merge_source.namespace_selector().matches(labels));
            (!is_named, !selects_namespace)
        };
        self.snapshot.feeds.iter().filter(|feed| feed.names(&self.pin.key)).min_by_key(rank)
    }

    /// Why the source may not feed the target, so that its pin may not either.
    fn exclusion(&self, feed: Option<&Feed>) -> Option<Diagnostic> {
        // Anyone can make a MergeSource that is not allowed, so one counts only if no other leads to the key.
        if self.source.excluded.is_some() || feed.is_some() {
            return self.source.excluded.clone();
        }
        let selects_it = |feed: &&Feed| feed.sources.iter().any(|source| source.id.name == self.source.id.name);
        self.snapshot.feeds.iter().filter(selects_it).find_map(|feed| feed.not_allowed.clone())
    }

    /// An empty fragment where the source's would be. `kind` is the source's, if the ledger tells it.
    fn stand_in(&self, feed: Option<&'a Feed>, kind: Option<Kind>) -> Fragment<'a> {
        let merge_source = feed.map(|feed| &feed.merge_source);
        let kind = kind.or(merge_source.map(|merge_source| merge_source.source_kind())).unwrap_or_default();
        let id = ObjectRef { kind, ..self.source.id.clone() };
        let source_key = match merge_source {
            Some(merge_source) if !name::is_pattern(&merge_source.spec.source.data) => &merge_source.spec.source.data,
            _ => &self.pin.key,
        };
        Fragment {
            merge_target: &self.snapshot.merge_target,
            merge_source: merge_source.map_or_else(|| Name::new("", ""), |merge_source| merge_source.name()),
            order: merge_source.map_or(0, |merge_source| merge_source.spec.order),
            owner: Owner::source(&id, source_key),
            source: Cow::Owned(Source { id, ..self.source.clone() }),
            key: self.pin.key.clone(),
            source_key: source_key.into(),
            content: FragmentText::new(Ok("".into()), None),
            known: None,
            is_withheld: false,
            pin: Some(self.pin),
        }
    }

    fn content(&self, id: &ObjectRef, text: &str) -> FragmentText {
        let problem = if text.is_empty() {
            None
        } else if self.snapshot.merge_target.spec.target_kind == Kind::Secret {
            Some(Diagnostic::new(Reason::Forbidden, "a pin for a Secret can have no text"))
        } else {
            let mut refused = self.snapshot.refused_fragments.iter();
            let refused = refused.find(|refused| refused.object == *id && refused.value == text.into());
            self.source.problem().or(refused.map(|refused| refused.problem.clone()))
        };
        FragmentText::new(problem.map_or(Ok(text.into()), Err), None)
    }
}

fn no_effect(index: usize, pin: &Pin, why: &str) -> Diagnostic {
    let detail = format_args!("pins[{index}] for {:?} does nothing, because {why}", shorten(&pin.source, 100));
    Diagnostic::new(Reason::NoEffect, detail).in_key(&shorten(&pin.key, 100).escape_default().to_string())
}
