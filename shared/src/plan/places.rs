//! Which order a key starts from: that of the live value, or the one that was last written.

use foldhash::{HashMap, HashSet};

use super::key::Inputs;
use crate::{
    format::{Entry, Tally},
    ledger::{Basis, Holder, Owner},
    plan::admit::{Given, Places},
};

impl Inputs<'_> {
    /// Who each fragment is to the order of the value.
    pub fn holders(&self) -> Vec<Holder> {
        self.key.fragments.iter().filter_map(|fragment| holder(fragment.owner, fragment.order)).collect()
    }

    pub fn places(&self) -> Places {
        let Self { key, ownership, .. } = self;
        let orders: HashMap<_, _> = key.fragments.iter().map(|fragment| (fragment.owner, fragment.order)).collect();
        let given = |owner, entry| Given {
            entry,
            holder: holder(owner, orders.get(&owner).copied().unwrap_or_default()),
            is_last: owner == Owner::Footer,
        };
        // Under `Overwrite` another writer's order is undone, wherever the record knows better.
        let follows_live = key.keeps_foreign() || ownership.order.basis != Basis::Recorded;
        let mut places = if follows_live && key.stored.live.is_some() {
            let live = outside_the_frame(&ownership.layout).into_iter().map(|(owner, entry)| given(*owner, entry));
            Places::of_live(live, &ownership.order, key.stored.salt)
        } else {
            let base = ownership.base.iter().map(|entry| (Owner::Base, entry));
            let written = base.chain(self.last_written()).map(|(owner, entry)| given(owner, entry));
            Places::of_record(written, &ownership.order, key.stored.salt)
        };
        places.orders_keys = self.reader.format.orders_keys();
        for owned in ownership.record.iter().flat_map(|record| &record.owners) {
            if let Some(holder) = holder(owned.owner, 0) {
                places.add_fragment(holder, &owned.fingerprints);
                if places.orders_keys {
                    places.add_sections(holder, ownership.of(owned.owner));
                }
            }
        }
        places
    }

    /// Our entries in the merge order of the last write. One that several give is there once.
    fn last_written(&self) -> Vec<(Owner, &Entry)> {
        let (ownership, unites) = (&self.ownership, self.reader.format.is_splittable());
        let owners = ownership.record.iter().flat_map(|record| &record.owners);
        let mut seen = Tally::of(ownership.of(Owner::Footer));
        let mut entries = Vec::new();
        for owner in owners.map(|owned| owned.owner).filter(|owner| *owner != Owner::Footer) {
            for entry in ownership.of(owner) {
                if !unites || (owner == Owner::Init && entry.can_repeat()) || entry.copy >= seen.get(entry.digest) {
                    seen.add(entry.digest);
                    entries.push((owner, entry));
                }
            }
        }
        entries
    }
}

/// `footer` ends its list, so what another writer has appended must go ahead of it. Where `init` opens what `footer`
/// closes, that goes ahead of `init` too.
fn outside_the_frame(layout: &[(Owner, Entry)]) -> Vec<&(Owner, Entry)> {
    let (mut opened_at, mut closed) = (HashMap::default(), HashSet::default());
    let mut ranked = Vec::with_capacity(layout.len());
    for (index, item @ (owner, entry)) in layout.iter().enumerate() {
        let mut rank = (index, true);
        match (owner, entry.sequence()) {
            (Owner::Init, Some(list)) => _ = opened_at.entry(list).or_insert(index),
            (Owner::Footer, Some(list)) => _ = closed.insert(list),
            (Owner::Base, Some(list)) if closed.contains(&list) => {
                rank = opened_at.get(&list).map_or(rank, |init| (*init, false));
            }
            _ => {}
        }
        ranked.push((rank, item));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}

/// `order` is that of a source's MergeSource.
fn holder(owner: Owner, order: i32) -> Option<Holder> {
    match owner {
        Owner::Base => None,
        Owner::Init => Some(Holder::INIT),
        Owner::Footer => Some(Holder::FOOTER),
        Owner::Source { object, .. } => Some(Holder { object, order: order.into() }),
    }
}
