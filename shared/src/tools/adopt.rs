//! `adopt`: makes the ledger in which entries of the base belong to the sources that give them too.
//!
//! No data changes, and the ledger is one annotation, so it is all done or not at all. Only whoever may write the target
//! can store it.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;

use crate::{
    api::{Diagnostic, Name, ObjectRef, Reason, SALT_KEY, Value, annotation},
    format::{Entry, Format, Tally, concat},
    ledger::{self, Basis, Fingerprint, Ledger, Owner, OwnerEntries, Parsed, Record, Seal},
    plan::{
        Block, Plan,
        admit::Contributor,
        plan,
        prepare::{DataItem, Key, PreparedKey, fixed_entries},
        route::Routes,
        stored::StoredTarget,
    },
    select::{Body, Snapshot},
};

/// Whose entries to hand over.
#[derive(Default)]
pub struct AdoptRequest {
    pub all: bool,
    pub sources: BTreeSet<Name>,
    /// Those of `init` and `footer`.
    pub init: bool,
}

#[derive(Default)]
pub struct Adoption {
    pub shares: Vec<Share>,
    /// The target's next ledger annotation. None if nothing is handed over.
    pub ledger: Option<String>,
    /// The salt that must be stored with it, if the target is a Secret that has none.
    pub salt: Option<Value>,
    /// Why a key could not be looked at, or what the next write will do to it.
    pub warnings: Vec<String>,
}

/// The entries of one key's base that one fragment, `init` or `footer` gives too.
pub struct Share {
    pub key: String,
    pub new_owner: NewOwner,
    /// Each with its line in the new owner's text.
    pub entries: Vec<(u32, String)>,
    pub is_chosen: bool,
    /// Why they cannot be handed over.
    pub obstacle: Option<String>,
    owner: Owner,
    copies: Vec<Entry>,
}

#[derive(Clone, PartialEq)]
pub enum NewOwner {
    Init,
    Footer,
    Source(ObjectRef),
}

impl Share {
    pub fn is_adopted(&self) -> bool {
        self.is_chosen && self.obstacle.is_none()
    }
}

pub fn adopt(snapshot: &Snapshot, request: &AdoptRequest) -> Result<Adoption, Diagnostic> {
    let blocked =
        |block: Block| Diagnostic::new(block.problem().map_or(Reason::Incomplete, |problem| problem.reason), block);
    let target = StoredTarget::for_planning(snapshot).map_err(blocked)?;
    if snapshot.releasing {
        return Err(Diagnostic::new(Reason::InvalidSettings, format_args!("{} is being released", target.id)));
    }
    let mut adoption = Adoption::default();
    let Some(live) = snapshot.live.object() else { return Ok(adoption) };
    let routes = Routes::of(snapshot, target.ledger.as_ref());
    let managed = live.data.keys().filter_map(|name| Some((name, snapshot.merge_target.settings(name)?)));
    let items: Vec<_> =
        managed.map(|(name, (item, settings))| (name, DataItem::new(item, settings, &snapshot.parse_cache))).collect();
    let keys: Vec<_> = items.iter().map(|(name, item)| Key::new(name, item, &target, &routes)).collect();

    let mut ledger = target.ledger.clone().unwrap_or(Ledger { salt: target.salt, ..Ledger::default() });
    let mut readable = Vec::new();
    for key in &keys {
        if key.stored.may_be_ours() {
            ledger.keys.entry(key.name.into()).or_default();
        }
        match PreparedKey::new(key) {
            Ok(prepared) => {
                adoption.shares.extend(shares(&prepared, request));
                readable.push(prepared);
            }
            Err(cause) => adoption.warnings.push(format!("key {}: {}", key.name, key.stored.redact(cause.problem))),
        }
    }
    if Seal::of(live).is_none() && live.immutable != Some(true) {
        adoption.salt = Seal::fresh(snapshot).map(|seal| seal.salt);
    }

    let before = plan(snapshot);
    // Each round finds an obstacle, or is the last.
    while adoption.shares.iter().any(Share::is_adopted) {
        let mut next = ledger.clone();
        for prepared in &readable {
            let shares = adoption.shares.iter().filter(|share| share.key == prepared.key.name && share.is_adopted());
            if let Some(record) = record_with(prepared, &shares.collect::<Vec<_>>()) {
                next.keys.insert(prepared.key.name.into(), Some(record));
            }
        }
        let mut object = live.clone();
        object.data.extend(adoption.salt.clone().map(|salt| (SALT_KEY.into(), salt)));
        let text = ledger::encode(&next, Seal::of(&object).as_ref());
        object.metadata.annotations.get_or_insert_default().insert(annotation::LEDGER.into(), text.clone());
        let after = plan(&Snapshot { live: Body::Read(Arc::new(object)), ..snapshot.clone() });
        if find_obstacles(&mut adoption.shares, &readable, &before, &after) {
            continue;
        }
        for Key { name, stored, .. } in &keys {
            if value(&before, name) == stored.live && value(&after, name) != stored.live {
                adoption
                    .warnings
                    .push(format!("key {name}: the next write changes its value; see `kubectl cmmc diff`"));
            }
        }
        adoption.ledger = Some(text);
        break;
    }
    Ok(adoption)
}

fn value<'a>(plan: &'a Plan, key: &str) -> Option<&'a Value> {
    plan.next.as_ref()?.data.get(key)
}

/// Judges by the plans without and with the new ledger. Returns whether a share has got an obstacle.
fn find_obstacles(shares: &mut [Share], keys: &[PreparedKey<'_>], before: &Plan, after: &Plan) -> bool {
    let mut found = false;
    for share in shares.iter_mut().filter(|share| share.is_adopted()) {
        let NewOwner::Source(object) = &share.new_owner else { continue };
        let mut verdicts =
            after.verdicts.iter().filter(|verdict| verdict.key == share.key && verdict.object == *object);
        if let Some(problem) = verdicts.find_map(|verdict| verdict.problem.as_ref()) {
            share.obstacle = Some(format!("the fragment is rejected: {}: {problem}", problem.reason));
            found = true;
        }
    }
    if found {
        return true;
    }
    for prepared in keys.iter().filter(|prepared| repeats_or_drops(prepared, before, after)) {
        for share in shares.iter_mut().filter(|share| share.is_adopted() && share.key == prepared.key.name) {
            share.obstacle = Some("the next write would then repeat or drop an entry; add --init".into());
            found = true;
        }
    }
    found
}

/// Whether a live entry would have more or fewer copies than it has both now and after a write without the adoption.
fn repeats_or_drops(prepared: &PreparedKey<'_>, before: &Plan, after: &Plan) -> bool {
    let Some(live) = prepared.ownership.live.clone() else { return false };
    let live = live.present();
    let planned = |plan| {
        let split = value(plan, prepared.key.name).and_then(|value| prepared.format.split(value).ok());
        Tally::of(&split.unwrap_or_default().present())
    };
    let now = Tally::of(&live);
    let without = planned(before);
    let with = planned(after);
    live.iter().filter(|entry| !entry.says_nothing()).any(|&Entry { digest, .. }| {
        with.get(digest) < now.get(digest).min(without.get(digest))
            || with.get(digest) > now.get(digest).max(without.get(digest))
    })
}

fn shares(prepared: &PreparedKey<'_>, request: &AdoptRequest) -> Vec<Share> {
    let fixed = fixed_entries(prepared);
    let shadowed_of =
        |end| fixed.shadowed.iter().filter(|(_, of)| *of == end).map(|(entry, _)| (*entry).clone()).collect();
    let in_base = |given: &[Entry], shadowed: Vec<Entry>| {
        if prepared.format.is_splittable() { shadowed } else { parts_in_base(prepared, given) }
    };
    let obstacle = obstacle(prepared);
    let mut shares = Vec::new();
    let mut add = |owner, new_owner: NewOwner, mut copies: Vec<Entry>| {
        copies.retain(|entry| !entry.says_nothing());
        let is_named = match &new_owner {
            NewOwner::Source(id) => request.sources.contains(&id.name),
            NewOwner::Init | NewOwner::Footer => request.init,
        };
        if !copies.is_empty() {
            shares.push(Share {
                key: prepared.key.name.into(),
                new_owner,
                entries: copies.iter().map(|entry| (entry.line, entry.summary())).collect(),
                is_chosen: request.all || is_named,
                obstacle: obstacle.map(Into::into),
                owner,
                copies,
            });
        }
    };
    add(Owner::Init, NewOwner::Init, shadowed_of(Contributor::Init));
    add(Owner::Footer, NewOwner::Footer, in_base(&prepared.reader.footer.entries, shadowed_of(Contributor::Footer)));
    for input in &prepared.inputs {
        let copies = in_base(&input.entries, input.contribution.shadowed.clone());
        add(input.fragment.owner, NewOwner::Source(input.fragment.source.id.clone()), copies);
    }
    shares
}

fn obstacle(prepared: &PreparedKey<'_>) -> Option<&'static str> {
    let PreparedKey { key, format, ownership, .. } = prepared;
    let is_current = |record: &Record| record.keeps_foreign == key.keeps_foreign();
    if key.stored.is_written_by_go() {
        Some("the status is the Go controller's; upgrade the controller and the CRDs first")
    } else if ownership.was_written && !ownership.record.is_some_and(is_current) {
        Some("the ledger is missing or from other settings; let the controller write the target once")
    } else if !format.is_splittable() && live_parts(prepared).is_none() {
        Some("another writer has edited the key; let the controller undo that first")
    } else {
        None
    }
}

/// The key's record once the shares are handed over. None if there are none.
fn record_with(prepared: &PreparedKey<'_>, shares: &[&Share]) -> Option<Record> {
    let PreparedKey { key, format, ownership, .. } = prepared;
    if shares.is_empty() {
        return None;
    }
    let keeps_foreign = key.keeps_foreign();
    let mut record = ownership.record.cloned().unwrap_or_else(|| {
        let base = ownership.base.iter().filter(|entry| !keeps_foreign || entry.is_vacancy());
        let owners = Vec::from_iter(OwnerEntries::of(Owner::Base, base, key.stored.salt));
        Record { keeps_foreign, ..Record::new(Format::clone(format), owners) }
    });
    if format.is_splittable() {
        record.owners = hand_over_entries(prepared, record.owners, shares);
        // A key that is wholly one source's goes with that source, since an empty value may break its reader.
        record.created |= format.has_one_entry() || key.is_of_pattern();
    } else {
        record.owners = hand_over_parts(prepared, shares)?;
    }
    record.order.basis = Basis::AsFound;
    record.order.copies.clear();
    Some(Record { has_adopted: keeps_foreign, is_handed_over: true, ..record })
}

/// Takes one copy of each entry from the base, however many new owners it has.
fn hand_over_entries(
    prepared: &PreparedKey<'_>,
    mut owners: Vec<OwnerEntries>,
    shares: &[&Share],
) -> Vec<OwnerEntries> {
    let PreparedKey { key, reader, inputs, .. } = prepared;
    let salt = key.stored.salt;
    let position = |owner| inputs.iter().position(|input| input.fragment.owner == owner);
    let mut taken = Tally::default();
    for share in shares {
        let index = owners.iter().position(|owned| owned.owner == share.owner).unwrap_or_else(|| {
            owners.push(OwnerEntries { owner: share.owner, fingerprints: Vec::new() });
            owners.len() - 1
        });
        let fingerprints = &mut owners[index].fingerprints;
        let mut own = Tally::default();
        for fingerprint in share.copies.iter().map(|entry| Fingerprint::of(entry).salted(salt)) {
            if own.add(fingerprint.digest) >= taken.get(fingerprint.digest) {
                taken.add(fingerprint.digest);
            }
            fingerprints.push(fingerprint);
        }
        // They go in the new owner's own order, so that only a later change of that moves an entry.
        let given = match position(share.owner) {
            Some(index) => &*inputs[index].entries,
            None if share.owner == Owner::Init => &reader.init.entries,
            None => &reader.footer.entries,
        };
        let ranks: HashMap<_, _> = given.iter().map(|entry| (salt.on(entry.digest), entry.copy)).zip(0..).collect();
        let mut seen = Tally::default();
        fingerprints.sort_by_cached_key(|fingerprint| {
            ranks.get(&(fingerprint.digest, seen.add(fingerprint.digest))).copied().unwrap_or(u32::MAX)
        });
    }
    let mut removed = Tally::default();
    for owned in owners.iter_mut().rev().filter(|owned| owned.owner == Owner::Base) {
        owned.fingerprints.retain(|fingerprint| removed.add(fingerprint.digest) >= taken.get(fingerprint.digest));
    }
    // Back into merge order. The base is listed first, and its ending a second time after all others.
    let mut ranked: Vec<_> =
        owners.into_iter().enumerate().filter(|(_, owned)| !owned.fingerprints.is_empty()).collect();
    ranked.sort_by_cached_key(|(index, owned)| match owned.owner {
        Owner::Base if *index == 0 => (0, None),
        Owner::Init => (1, None),
        Owner::Source { .. } => (2, position(owned.owner)),
        Owner::Footer => (3, None),
        Owner::Base => (4, None),
    });
    ranked.into_iter().map(|(_, owned)| owned).collect()
}

/// Under `Concat`, cuts each new owner's part out of the base. Parts are listed in the order of the value.
fn hand_over_parts(prepared: &PreparedKey<'_>, shares: &[&Share]) -> Option<Vec<OwnerEntries>> {
    let mut wanted: Vec<_> = shares.iter().map(|share| (share.owner, &*share.copies)).collect();
    let mut parts = Vec::new();
    for (owner, part) in live_parts(prepared)? {
        if owner == Owner::Base {
            let found =
                ledger::guess(&Parsed::Concat { text: part.text(), separator: prepared.format.separator() }, &wanted);
            wanted.retain(|(owner, _)| !found.ours.contains_key(owner));
            parts.extend(found.layout);
        } else {
            parts.push((owner, part));
        }
    }
    Some(parts.iter().filter_map(|(owner, part)| OwnerEntries::of(*owner, [part], prepared.key.stored.salt)).collect())
}

/// The parts of a `Concat` value. None unless its base is exactly as recorded.
fn live_parts(prepared: &PreparedKey<'_>) -> Option<Vec<(Owner, Entry)>> {
    let PreparedKey { key, ownership, .. } = prepared;
    let Some(record) = ownership.record else {
        return Some(ownership.base.iter().map(|part| (Owner::Base, part.clone())).collect());
    };
    let found = ledger::recover_from(record, key.stored.salt, key.stored.live?).ok()?;
    found.base_is_as_recorded().then_some(found.layout)
}

/// Each `Concat` part as the base spells it, if the base has it between two separators or line ends.
fn parts_in_base(prepared: &PreparedKey<'_>, parts: &[Entry]) -> Vec<Entry> {
    let base = prepared.base_text.text().unwrap_or_default();
    let gap = prepared.format.separator().unwrap_or(if base.trim_end().contains('\n') { "\n" } else { "" });
    let framed = format!("{gap}{base}{gap}");
    let is_there = |text: &&str| {
        base.contains(text) && framed.contains(&format!("{gap}{}{gap}", text.strip_suffix(gap).unwrap_or(text)))
    };
    let spell = |part: &Entry| {
        let with_crlf = part.text().replace('\n', "\r\n");
        let mut spellings =
            [part.text(), &with_crlf].into_iter().flat_map(|text| [text, text.trim_end_matches(['\r', '\n'])]);
        spellings.find(is_there).map(|text| concat::part(text.into(), 1))
    };
    parts.iter().filter_map(spell).collect()
}
