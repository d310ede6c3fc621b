//! `adopt`: the ledger that makes entries of the base those of the sources that give them too.
//!
//! No data changes, and the ledger is one annotation, so it is all done or not at all. Only whoever may write the target
//! can store it.

use std::{collections::BTreeSet, sync::Arc};

use crate::plan::{
    Block, Plan,
    key::{Inputs, Key},
    plan, preconditions,
    route::Routes,
    stored::StoredTarget,
};
use crate::{
    api::{Diagnostic, Name, Object, ObjectRef, Reason, SALT_KEY, Value, annotation},
    format::{Entry, Tally, concat},
    fragment::Reader,
    ledger::{self, Basis, Ledger, Owner, OwnerEntries, Record, Seal},
    plan::admit::Contributor,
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
    /// Each with its line in the heir's text.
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
    let (target, ledger) = preconditions(snapshot).map_err(blocked)?;
    if snapshot.releasing {
        return Err(Diagnostic::new(Reason::InvalidSettings, format_args!("{target} is being released")));
    }
    let mut adoption = Adoption::default();
    let Some(live) = snapshot.live.object() else { return Ok(adoption) };
    let (routes, stored) =
        (Routes::of(snapshot, ledger.as_ref()), StoredTarget::new(snapshot, target, ledger.as_ref()));
    let managed = live.data.keys().filter_map(|name| Some((name, snapshot.merge_target.settings(name)?)));
    let managed: Vec<_> =
        managed.map(|(name, (item, settings))| (name, item, settings, Reader::new(settings))).collect();
    let keys =
        managed.iter().map(|(name, item, settings, reader)| Key::new(name, item, settings, reader, &stored, &routes));
    let keys: Vec<_> = keys.collect();

    let mut readable = Vec::new();
    for key in &keys {
        match key.inputs() {
            Ok(inputs) => {
                adoption.shares.extend(inputs.shares(request));
                readable.push(inputs);
            }
            Err((problem, _)) => adoption.warnings.push(format!("key {}: {}", key.name, key.stored.redact(problem))),
        }
    }

    let mut ledger = ledger.clone().unwrap_or(Ledger { salt: stored.salt, ..Ledger::default() });
    for key in keys.iter().filter(|key| key.stored.may_be_ours()) {
        ledger.keys.entry(key.name.into()).or_default();
    }
    if Seal::of(live).is_none() && live.immutable != Some(true) {
        adoption.salt = Seal::fresh(snapshot).map(|seal| seal.salt);
    }
    let before = plan(snapshot);
    // Each round finds an obstacle, or is the last.
    while adoption.ledger.is_none() && adoption.shares.iter().any(Share::is_adopted) {
        let mut next = ledger.clone();
        for inputs in &readable {
            let shares = adoption.shares.iter().filter(|share| share.key == inputs.key.name && share.is_adopted());
            let record = inputs.handed_over(&shares.collect::<Vec<_>>());
            next.keys.extend(record.map(|record| (inputs.key.name.into(), Some(record))));
        }
        let mut object = live.clone();
        object.data.extend(adoption.salt.clone().map(|salt| (SALT_KEY.into(), salt)));
        let text = next.encode(Seal::of(&object).as_ref());
        object.metadata.annotations.get_or_insert_default().insert(annotation::LEDGER.into(), text.clone());
        let after = plan(&Snapshot { live: Body::Read(Arc::new(object)), ..snapshot.clone() });
        if !find_obstacles(&mut adoption.shares, &readable, &before, &after) {
            for key in &keys {
                if value(&before, key.name) == key.stored.live && value(&after, key.name) != key.stored.live {
                    let warning =
                        format!("key {}: the next write changes its value; see `kubectl cmmc diff`", key.name);
                    adoption.warnings.push(warning);
                }
            }
            adoption.ledger = Some(text);
        }
    }
    Ok(adoption)
}

fn value<'a>(plan: &'a Plan, key: &str) -> Option<&'a Value> {
    plan.next.as_ref().and_then(|next: &Object| next.data.get(key))
}

/// Judges by the plans without and with the new ledger. Returns whether a share has got an obstacle.
fn find_obstacles(shares: &mut [Share], keys: &[Inputs<'_>], before: &Plan, after: &Plan) -> bool {
    let mut found = false;
    for share in shares.iter_mut().filter(|share| share.is_adopted()) {
        let mut own = after
            .verdicts
            .iter()
            .filter(|it| it.key == share.key && share.new_owner == NewOwner::Source(it.object.clone()));
        let problem = own.find_map(|verdict| verdict.problem.as_ref());
        share.obstacle = problem.map(|problem| format!("the fragment is rejected: {}: {problem}", problem.reason));
        found |= problem.is_some();
    }
    let is_harmed = |inputs: &&Inputs<'_>| {
        let (name, format) = (inputs.key.name, &inputs.reader.format);
        let entries = |value: Option<&Value>| value.and_then(|it| format.split(it).ok()).unwrap_or_default().present();
        let live = entries(inputs.key.stored.live);
        let [now, without, with] = [&live, &entries(value(before, name)), &entries(value(after, name))].map(Tally::of);
        live.iter().filter(|entry| format.is_splittable() && !entry.says_nothing()).any(|Entry { digest, .. }| {
            let (now, without) = (now.get(*digest), without.get(*digest));
            !(now.min(without)..=now.max(without)).contains(&with.get(*digest))
        })
    };
    let harmed: BTreeSet<_> = keys.iter().filter(|_| !found).filter(is_harmed).map(|inputs| inputs.key.name).collect();
    for share in shares.iter_mut().filter(|share| share.is_adopted() && harmed.contains(&*share.key)) {
        share.obstacle = Some("the next write would then repeat or drop an entry; add --init".into());
        found = true;
    }
    found
}

impl Inputs<'_> {
    fn shares(&self, request: &AdoptRequest) -> Vec<Share> {
        let (fixed, is_splittable) = (self.fixed(), self.reader.format.is_splittable());
        let of_end =
            |contributor| fixed.shadowed.iter().filter(move |it| it.1 == contributor).map(|it| it.0.clone()).collect();
        let footer =
            if is_splittable { of_end(Contributor::Footer) } else { self.parts_in_base(&self.reader.footer.entries) };
        let ends =
            [(Owner::Init, NewOwner::Init, of_end(Contributor::Init)), (Owner::Footer, NewOwner::Footer, footer)];
        let sources = self.given.iter().map(|given| {
            let copies =
                if is_splittable { given.contribution.shadowed.clone() } else { self.parts_in_base(&given.entries) };
            (given.fragment.owner, NewOwner::Source(given.fragment.member.id.clone()), copies)
        });
        let obstacle = self.obstacle_to_adoption();
        let share = |(owner, new_owner, mut copies): (Owner, NewOwner, Vec<Entry>)| {
            copies.retain(|entry| !entry.says_nothing());
            let is_named =
                if let NewOwner::Source(id) = &new_owner { request.sources.contains(&id.name) } else { request.init };
            (!copies.is_empty()).then(|| Share {
                key: self.key.name.into(),
                new_owner,
                entries: copies.iter().map(|entry| (entry.line, entry.summary())).collect(),
                is_chosen: request.all || is_named,
                obstacle: obstacle.map(Into::into),
                owner,
                copies,
            })
        };
        ends.into_iter().chain(sources).filter_map(share).collect()
    }

    /// Each part as the base spells it, if the base has it between two edges.
    fn parts_in_base(&self, parts: &[Entry]) -> Vec<Entry> {
        let base = self.base_text.text().unwrap_or_default();
        let gap = self.reader.format.separator().unwrap_or(if base.trim_end().contains('\n') { "\n" } else { "" });
        let framed = format!("{gap}{base}{gap}");
        let spell = |part: &Entry| {
            let texts = [part.text().to_owned(), part.text().replace('\n', "\r\n")];
            let mut texts = texts.iter().flat_map(|text| [text, text.trim_end_matches(['\r', '\n'])]);
            let is_there = |text: &&str| {
                base.contains(text) && framed.contains(&format!("{gap}{}{gap}", text.strip_suffix(gap).unwrap_or(text)))
            };
            texts.find(is_there).map(|text| concat::part(text.into(), 1))
        };
        parts.iter().filter_map(spell).collect()
    }

    fn obstacle_to_adoption(&self) -> Option<&'static str> {
        let Self { key, ownership, .. } = self;
        let is_current = |record: &Record| record.keeps_foreign == key.keeps_foreign();
        if key.stored.status_leads() {
            Some("the status is the Go controller's; upgrade the controller and the CRDs first")
        } else if ownership.adopted && !ownership.record.is_some_and(is_current) {
            Some("the ledger is missing or from other settings; let the controller write the target once")
        } else if !self.reader.format.is_splittable() && self.live_parts().is_none() {
            Some("another writer has edited the key; let the controller undo that first")
        } else {
            None
        }
    }

    /// None unless the live value has exactly the recorded parts.
    fn live_parts(&self) -> Option<Vec<(Owner, Entry)>> {
        let Some(record) = self.ownership.record else {
            return Some(self.ownership.base.iter().map(|part| (Owner::Base, part.clone())).collect());
        };
        let found = ledger::recover(record, self.key.stored.salt, self.key.stored.live?, &[]).ok()?;
        (!found.base_is_damaged && found.foreign.len() == found.base.len()).then_some(found.layout)
    }

    fn handed_over(&self, shares: &[&Share]) -> Option<Record> {
        shares.first()?;
        let (format, keeps_foreign) = (&self.reader.format, self.key.keeps_foreign());
        let mut record = self.ownership.record.cloned().unwrap_or_else(|| {
            let base = self.ownership.base.iter().filter(|entry| !keeps_foreign || entry.is_vacancy());
            let owners = Vec::from_iter(OwnerEntries::of(Owner::Base, base, self.key.stored.salt));
            Record::new(format.clone(), keeps_foreign, false, owners)
        });
        record.owners =
            if format.is_splittable() { self.share_entries(&record, shares) } else { self.share_parts(shares)? };
        record.order.basis = Basis::AsFound;
        record.order.copies.clear();
        // A key that is wholly one source's goes with that source, since an empty value may break its reader.
        let is_whole = format.has_one_entry() || (self.key.pattern.is_some() && format.is_splittable());
        let created = record.created || is_whole;
        Some(Record { created, has_adopted: keeps_foreign, is_handed_over: true, ..record })
    }

    /// Takes one copy of each entry from the base, however many heirs it has.
    fn share_entries(&self, record: &Record, shares: &[&Share]) -> Vec<OwnerEntries> {
        let salt = self.key.stored.salt;
        let (mut owners, mut taken) = (record.owners.clone(), Tally::default());
        for share in shares {
            let mut own = Tally::default();
            for digest in share.copies.iter().map(|entry| salt.on(entry.digest)) {
                if own.add(digest) >= taken.get(digest) {
                    taken.add(digest);
                }
            }
            let index = owners.iter().position(|it| it.owner == share.owner).unwrap_or_else(|| {
                owners.push(OwnerEntries { owner: share.owner, fingerprints: Vec::new() });
                owners.len() - 1
            });
            let fingerprints = &mut owners[index].fingerprints;
            fingerprints
                .extend(OwnerEntries::of(share.owner, &share.copies, salt).into_iter().flat_map(|it| it.fingerprints));
            // In the heir's own order, so that only a later change of that moves an entry.
            let given = self.given.iter().find(|it| it.fragment.owner == share.owner).map(|it| &*it.entries);
            let end = if share.owner == Owner::Init { &self.reader.init } else { &self.reader.footer };
            ledger::sort_as(fingerprints, given.unwrap_or(&end.entries), salt);
        }
        let mut removed = Tally::default();
        for owned in owners.iter_mut().rev().filter(|owned| owned.owner == Owner::Base) {
            owned.fingerprints.retain(|fingerprint| removed.add(fingerprint.digest) >= taken.get(fingerprint.digest));
        }
        // The base's ending is the only stake of the base that follows another.
        let is_ending = |index: usize| index > 0 && owners[index].owner == Owner::Base;
        let rank = |index: usize| match owners[index].owner {
            Owner::Base => (if is_ending(index) { 4 } else { 0 }, None),
            Owner::Init => (1, None),
            Owner::Footer => (3, None),
            owner @ Owner::Source { .. } => (2, self.given.iter().position(|it| it.fragment.owner == owner)),
        };
        let mut order: Vec<_> = (0..owners.len()).filter(|index| !owners[*index].fingerprints.is_empty()).collect();
        order.sort_by_cached_key(|index| rank(*index));
        order.into_iter().map(|index| owners[index].clone()).collect()
    }

    /// Cuts each heir's part out of the base. Parts are listed in the order of the value.
    fn share_parts(&self, shares: &[&Share]) -> Option<Vec<OwnerEntries>> {
        let mut wanted: Vec<_> = shares.iter().map(|share| (share.owner, &*share.copies)).collect();
        let mut parts = Vec::new();
        for (owner, part) in self.live_parts()? {
            if owner == Owner::Base {
                let found = ledger::guess(&self.reader.format, &part.text().into(), &wanted).ok()?;
                wanted.retain(|(owner, _)| !found.ours.contains_key(owner));
                parts.extend(found.layout);
            } else {
                parts.push((owner, part));
            }
        }
        Some(parts.iter().filter_map(|(owner, part)| OwnerEntries::of(*owner, [part], self.key.stored.salt)).collect())
    }
}
