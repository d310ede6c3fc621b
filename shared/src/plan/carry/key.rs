//! Merges one key as a plan does, with each owner's entries in the old value standing in for its fragment.

use std::{borrow::Cow, collections::BTreeMap, rc::Rc, sync::Arc};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use crate::{
    api::{KeySettings, Kind, LabelSet, Name, ObjectRef, Value},
    format::{Digest, Entry, Tally, has_exactly},
    fragment::{FragmentReader, FragmentText},
    ledger::{self, Owner, OwnerEntries, Record, Recovered, Salt},
    plan::{
        admit::Room,
        key::admission,
        prepare::{DataItem, Key, PreparedKey, fixed_entries},
        render::Rendered,
        route::Fragment,
        stored::{Listing, StoredKey},
        verdict::growth::OverQuota,
    },
    select::{Snapshot, Source, Stage},
};

/// The API server refuses an update that leaves no room for the merged entries, which is better than to lose them.
const ANY_ROOM: Room = Room { value: usize::MAX, ledger: usize::MAX };

const UNREADABLE: &str = "this value cannot be read, so it gets no merged entries";
const AFTER_UNREADABLE: &str = "the former value could not be read, so the merged entries follow in a later write";
const UNMERGEABLE: &str = "the merged entries cannot be added to this value";

/// Another writer's change of one key.
pub struct KeyUpdate<'a> {
    /// It has no sources, no quota and no reserve.
    pub snapshot: &'a Snapshot,
    pub target: &'a ObjectRef,
    pub name: &'a str,
    pub settings: &'a KeySettings,
    pub salt: Salt,
    pub old: &'a Value,
    pub old_record: &'a Record,
    pub new: &'a Value,
    /// What says which entries of the new value are ours. As a rule that is the old record too.
    pub new_record: &'a Record,
    /// Whether the new value is from a manifest, so that an entry in it is the base's even if a source gives it too.
    pub is_all_the_writers: bool,
}

pub struct CarriedKey {
    pub value: Value,
    pub record: Record,
    pub remarks: Vec<String>,
}

impl<'a> KeyUpdate<'a> {
    /// The error says why the new value stays as it is.
    pub fn carry_over(&self) -> Result<CarriedKey, &'static str> {
        let Ok(mut old) = ledger::recover_from(self.old_record, self.salt, self.old) else {
            // There is nothing to carry. The controller adds the entries once it can read the value.
            let remarks = vec![AFTER_UNREADABLE.to_owned()];
            return Ok(CarriedKey { value: self.new.clone(), record: self.old_record.clone(), remarks });
        };
        for (owner, altered) in std::mem::take(&mut old.altered) {
            old.ours.entry(owner).or_default().extend(altered);
        }
        // Another writer may have moved entries since the ledger was written, and the old value has the last word.
        let order = self.merge(&old, self.old, self.old_record, |rendered| rendered.record().order)?;
        let mut new_record = Record { order, ..self.new_record.clone() };
        let newly_shadowed = self.take_writers_entries(&mut new_record);
        self.merge(&old, self.new, &new_record, |rendered| {
            // Where the old value lacked entries already, the controller needs their record to put them back.
            let record = if old.ours_are_damaged {
                self.old_record.clone()
            } else {
                self.next_record(rendered, &old, newly_shadowed)
            };
            let value = if self.has_same_base_text(rendered) { self.old } else { &rendered.value };
            CarriedKey { value: value.clone(), record, remarks: remarks(rendered, &old) }
        })
    }

    /// Removes from `record` the sources' entries that the writer's own text has, and returns them. Otherwise a team
    /// could remove an entry of the manifest, by giving it first and revoking it later.
    fn take_writers_entries(&self, record: &mut Record) -> Vec<OwnerEntries> {
        let mut taken = Vec::new();
        let Some(split) = record.format.split(self.new).ok().filter(|_| self.is_all_the_writers) else { return taken };
        let mut written = split.present();
        written.retain(|entry| !entry.says_nothing());
        let written = self.by_digest(&written);
        for OwnerEntries { owner, fingerprints } in record.owners.iter_mut().filter(|owned| owned.owner.is_source()) {
            let fingerprints = fingerprints.extract_if(.., |own| written.contains_key(&own.digest)).collect();
            taken.push(OwnerEntries { owner: *owner, fingerprints });
        }
        record.owners.retain(|owned| !owned.fingerprints.is_empty());
        taken
    }

    /// Merges the entries of `old` into `live`, of which `record` says what is ours, and lets `read` look at the result.
    fn merge<T>(
        &self,
        old: &Recovered,
        live: &Value,
        record: &Record,
        read: impl FnOnce(&Rendered<'_>) -> T,
    ) -> Result<T, &'static str> {
        let sources = self.entries_of_sources(old);
        let KeySettings { strategy, dialect, paths, .. } = self.settings.clone();
        let unchecked = KeySettings { strategy, dialect, paths, ..KeySettings::default() };
        let mut reader = FragmentReader::new(&unchecked).map_err(|_| UNMERGEABLE)?;
        reader.format = self.old_record.format.clone();
        reader.init.entries = self.init_or_footer(old, Owner::Init, &self.settings.init);
        reader.footer.entries = self.init_or_footer(old, Owner::Footer, &self.settings.footer);
        let item = DataItem { name: self.name, settings: &unchecked, reader: Ok(reader) };
        let stored = StoredKey {
            name: self.name,
            live: Some(live),
            listing: Listing::Recorded(record),
            salt: self.salt,
            is_secret: self.target.kind == Kind::Secret,
            ..StoredKey::default()
        };
        let orders = self.old_record.order.orders();
        let fragments = Rc::new(sources.keys().map(|owner| self.stand_in(*owner, &orders)).collect());
        let key = Key { snapshot: self.snapshot, name: self.name, item: &item, fragments, stored };

        let prepared = PreparedKey::of_entries(&key, sources.into_values().collect()).map_err(|_| UNREADABLE)?;
        let fixed = fixed_entries(&prepared);
        let admission = admission::run(&prepared, &fixed, &OverQuota::new(), ANY_ROOM);
        if admission.failure.is_some() {
            return Err(UNMERGEABLE);
        }
        Ok(read(&Rendered::new(&prepared, &fixed, &admission)))
    }

    /// Whether the writer has sent the text that it sent before. That must change no byte, or each sync would restart
    /// the program.
    fn has_same_base_text(&self, rendered: &Rendered<'_>) -> bool {
        let format = &self.old_record.format;
        let Ok(old) = format.split(self.old) else { return false };
        let entries: Vec<_> = rendered.placed.iter().map(|(entry, _)| *entry).collect();
        let present: Vec<_> = old.entries.iter().filter(|entry| !entry.latent).collect();
        let has_same_entries =
            has_exactly(&old.entries, entries.iter().copied()) && format.is_written_as(&present, &entries);
        if rendered.value == *self.new || !has_same_entries {
            return false;
        }
        let base = Vec::from_iter(&rendered.prepared.ownership.base);
        let text_of_base = |value: &Value| format.edit(value.text()?, &base, old.container);
        let texts = text_of_base(self.old).zip(text_of_base(&rendered.value));
        texts.is_some_and(|(old, new)| old.bytes().trim_ascii_end() == new.bytes().trim_ascii_end())
    }

    /// What each source gives, in merge order: its entries in the old value, and those of the old base that shadow its own.
    fn entries_of_sources(&self, old: &Recovered) -> IndexMap<Owner, Arc<[Entry]>> {
        let mut sources = IndexMap::<_, Vec<_>>::new();
        for owned in self.old_record.sources() {
            sources.insert(owned.owner, old.ours.get(&owned.owner).cloned().unwrap_or_default());
        }
        let base = self.by_digest(&old.foreign);
        for owned in &self.old_record.shadowed {
            let given = owned.fingerprints.iter().filter(|fingerprint| !fingerprint.is_withdrawn());
            for entry in given.filter_map(|fingerprint| base.get(&fingerprint.digest)) {
                sources.entry(owned.owner).or_default().push((*entry).clone());
            }
        }
        sources.into_iter().map(|(owner, entries)| (owner, numbered(entries).into())).collect()
    }

    /// The entries of `init` or `footer`, whose `text` is in the settings. The record lacks those that the base shadows,
    /// so the text is used, as far as the old value has it. A text that has changed since the last write is not.
    fn init_or_footer(&self, old: &Recovered, end: Owner, text: &str) -> Vec<Entry> {
        let written = old.ours.get(&end).cloned().unwrap_or_default();
        let in_old = Tally::of(old.foreign.iter().chain(&written));
        let mut given = self.old_record.format.read(&text.into()).unwrap_or_default().entries;
        given.retain(|entry| in_old.get(entry.digest) > 0);
        let in_given = Tally::of(&given);
        if written.iter().all(|entry| entry.copy < in_given.get(entry.digest)) { given } else { written }
    }

    /// A fragment of which nothing is known but its owner.
    fn stand_in(&self, owner: Owner, orders: &BTreeMap<Digest, i32>) -> Fragment<'a> {
        let source = Source {
            id: self.target.clone(),
            labels: LabelSet::default(),
            namespace_labels: None,
            version: Box::default(),
            change_order: 0,
            mark: None,
            excluded: None,
            unwrapped: None,
            stage: Stage::Selected,
        };
        Fragment {
            merge_target: &self.snapshot.merge_target,
            merge_source: Name::new("", ""),
            order: owner.object().and_then(|object| orders.get(&object).copied()).unwrap_or_default(),
            source: Cow::Owned(source),
            key: self.name.into(),
            source_key: self.name.into(),
            owner,
            content: FragmentText::new(Ok("".into()), None),
            known: None,
            is_withheld: false,
            pin: None,
        }
    }

    /// Takes from the old record what only the real fragments could tell.
    fn next_record(&self, rendered: &Rendered<'_>, old: &Recovered, newly_shadowed: Vec<OwnerEntries>) -> Record {
        let old_base = self.by_digest(&old.foreign);
        let new_base = self.by_digest(&rendered.prepared.ownership.base);
        let has_left_the_base = |digest| old_base.contains_key(&digest) && !new_base.contains_key(&digest);
        let mut shadowed = self.old_record.shadowed.clone();
        for OwnerEntries { fingerprints, .. } in &mut shadowed {
            fingerprints.retain(|fingerprint| !has_left_the_base(fingerprint.digest));
        }
        for new in newly_shadowed {
            match shadowed.iter_mut().find(|owned| owned.owner == new.owner) {
                Some(owned) => owned.fingerprints.extend(new.fingerprints),
                None => shadowed.push(new),
            }
        }
        shadowed.retain(|owned| !owned.fingerprints.is_empty());
        let Record { created, is_handed_over, has_adopted, .. } = *self.old_record;
        let sizes = self.old_record.sizes.clone();
        let mut record = rendered.record();
        record.order.keep_only_orders(&self.old_record.order.orders());
        let has_adopted = has_adopted && record.owners.iter().any(|owned| owned.owner != Owner::Base);
        Record { created, is_handed_over, has_adopted, shadowed, sizes, ..record }
    }

    /// By their digests as the ledger has them.
    fn by_digest<'e>(&self, entries: &'e [Entry]) -> HashMap<Digest, &'e Entry> {
        entries.iter().map(|entry| (self.salt.on(entry.digest), entry)).collect()
    }
}

fn numbered(mut entries: Vec<Entry>) -> Vec<Entry> {
    let mut copies = Tally::default();
    for entry in &mut entries {
        entry.copy = copies.add(entry.digest);
    }
    entries
}

/// What the writer would not expect. This quotes nothing, since the value may be a Secret's.
fn remarks(rendered: &Rendered<'_>, old: &Recovered) -> Vec<String> {
    let written: HashSet<_> = rendered.placed.iter().map(|(entry, _)| entry.digest).collect();
    let of_writer = rendered.prepared.ownership.layout.iter().map(|(_, entry)| entry);
    let replaced = of_writer.filter(|entry| !entry.says_nothing() && !written.contains(&entry.digest));
    let mut remarks = Vec::new();
    if let Some(line) = replaced.map(|entry| entry.line).min() {
        remarks.push(format!(
            "line {line} is left out, because a team owns that entry and has changed it; remove it from your \
             manifest"
        ));
    }
    let loses_one = old.ours.values().flatten().any(|entry| !written.contains(&entry.digest));
    if loses_one && rendered.decisions.iter().any(|decision| decision.problem.is_some()) {
        remarks.push("this value conflicts with merged entries, which are removed".into());
    }
    remarks
}
