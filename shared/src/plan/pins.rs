//! Puts each pin in the place of its source's fragments in one key, or of a source that is gone.

use std::{borrow::Cow, sync::Arc};

use foldhash::{HashMap, HashSet};

use super::route::{Fragment, Routes};
use crate::{
    api::{Diagnostic, Kind, Name, ObjectRef, Pin, Reason, State, name, shorten},
    fragment::Content,
    ledger::{Ledger, Owner, Record},
    select::{Body, Feed, Member, Snapshot},
};

impl<'a> Routes<'a> {
    pub(super) fn pin(&mut self, snapshot: &'a Snapshot, ledger: Option<&Ledger>) {
        let mut by_key = HashMap::<&str, Vec<_>>::default();
        let mut seen = HashSet::default();
        for (index, pin) in snapshot.merge_target.spec.pins.iter().enumerate() {
            let is_key = name::is_valid_key(&pin.key) && snapshot.merge_target.settings(&pin.key).is_some();
            match pin.source().and_then(|name| snapshot.pinned.get(&name)) {
                None => self.warn(index, pin, "its source is not written as namespace/name"),
                Some(_) if !is_key => self.warn(index, pin, "spec.data does not cover this key"),
                Some(_) if !seen.insert((&pin.source, &pin.key)) => {
                    self.warn(index, pin, "an earlier pin has its place");
                }
                Some(member) => by_key.entry(&pin.key).or_default().push((index, pin, member)),
            }
        }
        let mut by_key = Vec::from_iter(by_key);
        by_key.sort_by_key(|(key, _)| *key);
        for (key, pins) in by_key {
            let record = ledger.and_then(|ledger| ledger.keys.get(key)?.as_ref());
            let mut sources = HashMap::<_, Vec<_>>::default();
            for fragment in Arc::unwrap_or_clone(self.keys.remove(key).unwrap_or_default()) {
                sources.entry(fragment.member.id.name.clone()).or_default().push(fragment);
            }
            for (index, pin, member) in pins {
                let own = sources.entry(member.id.name.clone()).or_default();
                if self.pin_one(snapshot, pin, member, record, own) {
                    self.warn(index, pin, "no such source feeds this key, or has entries in it");
                }
            }
            let mut fragments: Vec<_> = sources.into_values().flatten().collect();
            fragments.sort_by_cached_key(Fragment::rank);
            self.keys.insert(key.into(), fragments.into());
        }
    }

    /// `own` has the source's fragments in the key. Returns whether the pin seems to have the wrong name.
    fn pin_one(
        &mut self,
        snapshot: &'a Snapshot,
        pin: &'a Pin,
        member: &Member,
        record: Option<&Record>,
        own: &mut Vec<Fragment<'a>>,
    ) -> bool {
        let name = &member.id.name;
        let ids = [Kind::ConfigMap, Kind::Secret].map(|kind| ObjectRef { kind, name: name.clone() });
        let digests = ids.each_ref().map(Owner::object_digest);
        let held = record.iter().flat_map(|record| &record.owners).filter_map(|owned| {
            let Owner::Source { object, .. } = owned.owner else { return None };
            Some((owned.owner, ids[digests.iter().position(|digest| *digest == object)?].kind))
        });
        let held: Vec<_> = held.collect();
        let is_its = |it: &super::Verdict| it.object.name == *name && it.key == pin.key;
        let is_idle = own.is_empty() && held.is_empty() && !self.strays.iter().any(is_its);

        let feed = feed_of(snapshot, pin, member);
        // Anyone can make a MergeSource that is refused, so one counts only if no other leads to the key.
        let refusal = || {
            snapshot
                .feeds
                .iter()
                .filter(|it| it.members.iter().any(|it| it.id.name == *name))
                .find_map(|it| it.refusal.clone())
        };
        let stand_in = stand_in(snapshot, feed, pin, member, held.first().map(|(_, kind)| *kind));
        if let Some(problem) = member.excluded.clone().or_else(|| feed.is_none().then(refusal)?) {
            let verdict = Fragment { pin: None, ..stand_in }.verdict(&pin.key, State::Rejected, Some(problem));
            self.strays.extend((!self.strays.iter().any(is_its)).then_some(verdict));
            return false;
        }
        self.strays.retain(|it| !is_its(it));

        for (owner, _) in held {
            if (own.is_empty() || pin.text.is_none()) && own.iter().all(|it| it.owner != owner) {
                own.push(Fragment { owner, ..stand_in.clone() });
            }
        }
        if own.is_empty() {
            own.push(stand_in);
        }
        for (index, fragment) in own.iter_mut().enumerate() {
            fragment.pin = Some(pin);
            if let Some(text) = &pin.text {
                let content = content(snapshot, member, fragment, if index == 0 { text } else { "" });
                (fragment.content, fragment.known) = (content, None);
            }
        }
        is_idle && pin.text.as_ref().is_none_or(String::is_empty)
    }

    fn warn(&mut self, index: usize, pin: &Pin, why: &str) {
        let detail = format_args!("pins[{index}] for {:?} does nothing, because {why}", shorten(&pin.source, 100));
        self.warnings
            .push((shorten(&pin.key, 100).escape_default().to_string(), Diagnostic::new(Reason::NoEffect, detail)));
    }
}

/// The MergeSource that would route the source to the pin's key.
fn feed_of<'a>(snapshot: &'a Snapshot, pin: &Pin, member: &Member) -> Option<&'a Feed> {
    let misfit = |feed: &&Feed| {
        let is_selected = |labels| feed.merge_source.namespace_selector().matches(labels);
        let is_named = pin.merge_source == Some(feed.merge_source.name().to_string());
        (!is_named, !member.namespace_labels.as_ref().is_none_or(is_selected))
    };
    snapshot.feeds.iter().filter(|feed| feed.names(&pin.key)).min_by_key(misfit)
}

/// An empty fragment where the source's would be. `kind` is the source's, if the ledger tells it.
fn stand_in<'a>(
    snapshot: &'a Snapshot,
    feed: Option<&'a Feed>,
    pin: &'a Pin,
    member: &Member,
    kind: Option<Kind>,
) -> Fragment<'a> {
    let source = feed.map(|feed| &feed.merge_source);
    let id = ObjectRef { kind: kind.or(source.map(|it| it.source_kind())).unwrap_or_default(), ..member.id.clone() };
    let source_key = source.map(|it| &it.spec.source.data).filter(|key| !name::is_pattern(key)).unwrap_or(&pin.key);
    Fragment {
        merge_target: &snapshot.merge_target,
        merge_source: source.map_or_else(|| Name::new("", ""), |it| it.name()),
        order: source.map_or(0, |it| it.spec.order),
        owner: Owner::source(&id, source_key),
        member: Cow::Owned(Member { id, ..member.clone() }),
        key: pin.key.clone(),
        source_key: source_key.into(),
        content: Content::new(Ok("".into()), None),
        known: None,
        is_withheld: false,
        pin: Some(pin),
    }
}

fn content(snapshot: &Snapshot, member: &Member, fragment: &Fragment<'_>, text: &str) -> Content {
    let refusal = snapshot.refusals.iter().find(|it| it.object == fragment.member.id && it.value == text.into());
    let problem = match &member.body {
        _ if text.is_empty() => None,
        _ if snapshot.merge_target.spec.target_kind == Kind::Secret => {
            Some(Diagnostic::new(Reason::Forbidden, "a pin for a Secret can have no text"))
        }
        Body::Refused(problem) => Some(problem.clone()),
        _ => refusal.map(|it| it.problem.clone()),
    };
    Content::new(problem.map_or(Ok(text.into()), Err), None)
}
