//! The second step of a layout: where each entry stands in the next value, given where things stood before.
//!
//! A new key has the base, and then the merged entries in merge order. From then on, in each list and map:
//!
//! - an entry that stays does not move, unless its own fragment or an `order` says so;
//! - an edited entry stands where the old one did, and one that comes back where it stood;
//! - a new entry goes beside the merged ones or, if none is left, where the last one was.
//!
//! Each list and map is arranged by itself. Its *elements* are the items or keys that it is to have (`outline`), and its
//! *spots* are those that it has or once had (`spots`). `arrange` gives each element a position among the spots, and
//! `remember` works out what the ledger needs in order to find the spots again.

mod arrange;
mod outline;
mod remember;
mod spots;

use std::collections::BTreeMap;

use arrange::arrange;
use foldhash::{HashMap, HashSet};
pub use outline::OrderedEntry;
use outline::{Branch, Outline};
use remember::remember;
use spots::{Spot, SpotKind, from_runs, restore_missing};

use crate::{
    format::{Digest, Entry},
    ledger::{Basis, ContainerOrder, Fingerprint, Holder, Order, Salt},
};

/// The order that a key has before the write.
#[derive(Default)]
pub struct EntryOrder {
    /// By the id of the list or map.
    known: BTreeMap<Digest, KnownOrder>,
    last_given: LastGiven,
    salt: Salt,
    /// Whether a fragment or an `order` moves the keys of a map too.
    pub orders_keys: bool,
}

/// For each contributor, the ids of its entries in the order in which it last gave them.
type LastGiven = HashMap<Digest, Vec<Digest>>;

/// What is known of the order of one list or map.
#[derive(Default)]
struct KnownOrder {
    spots: Vec<Spot>,
    /// Whether the merged entries have an order of their own, which merge order must not undo.
    keeps_order: bool,
    /// The digests of its items.
    items: HashSet<Digest>,
}

impl EntryOrder {
    /// The order of the live value. What only `remembered` has is put back beside its former neighbours.
    pub fn of_live<'e>(live: impl IntoIterator<Item = OrderedEntry<'e>>, remembered: &Order, salt: Salt) -> Self {
        Self::new(live, remembered, salt, restore_missing)
    }

    /// The order that was last written, whatever the live value has. `written` is the base, and then the merged entries.
    pub fn of_record<'e>(written: impl IntoIterator<Item = OrderedEntry<'e>>, remembered: &Order, salt: Salt) -> Self {
        Self::new(written, remembered, salt, |present, remembered| {
            let (base, merged): (Vec<_>, Vec<_>) = present.into_iter().partition(|spot| spot.kind == SpotKind::Base);
            let mut spots = restore_missing(base, remembered);
            if let Some(run) = spots.iter().position(|spot| spot.kind == SpotKind::Merged) {
                spots.splice(run..run, merged);
            }
            spots
        })
    }

    fn new<'e>(
        entries: impl IntoIterator<Item = OrderedEntry<'e>>,
        remembered: &Order,
        salt: Salt,
        combine: impl Fn(Vec<Spot>, &[Spot]) -> Vec<Spot>,
    ) -> Self {
        let keeps_order = remembered.basis == Basis::AsFound;
        let mut containers = BTreeMap::new();
        for (id, branch) in Outline::of(entries, salt).containers() {
            let spots = branch.elements.iter().map(Spot::of).collect();
            let items = branch.elements.iter().filter_map(|element| element.digest).collect();
            containers.insert(id, KnownOrder { spots, keeps_order, items });
        }
        for memory in &remembered.containers {
            let container = containers.entry(memory.id).or_default();
            container.spots = combine(std::mem::take(&mut container.spots), &from_runs(&memory.runs));
            container.keeps_order |= memory.names_each();
        }
        containers.retain(|_, container| !container.spots.is_empty());
        Self { known: containers, last_given: LastGiven::default(), salt, orders_keys: false }
    }

    /// Notes the order in which a contributor last gave its entries.
    pub fn add_fragment(&mut self, holder: Holder, fingerprints: &[Fingerprint]) {
        self.last_given.entry(holder.object).or_default().extend(fingerprints.iter().map(Fingerprint::slot));
    }

    /// The same for the sections that its entries are in.
    pub fn add_sections(&mut self, holder: Holder, entries: &[Entry]) {
        let sections = entries.iter().filter_map(|entry| entry.path()?.steps().nth(1));
        self.last_given.entry(holder.object).or_default().extend(sections.map(|step| self.salt.on(step.digest)));
    }

    /// Whether a contributor has these entries in the order in which it last gave them.
    pub fn is_as_recorded(&self, holder: Holder, entries: &[Entry]) -> bool {
        let last = self.last_given.get(&holder.object).into_iter().flatten().copied();
        last.take(entries.len()).eq(entries.iter().map(|entry| self.salt.on(entry.slot)))
    }

    /// The indices of `wanted`, which is in merge order, as they are to be written. None if that is merge order too.
    pub fn order(&self, wanted: &[OrderedEntry<'_>]) -> Option<Vec<usize>> {
        let outline = Outline::of(wanted.iter().copied(), self.salt);
        let mut orders = HashMap::default();
        for (id, branch) in outline.containers() {
            let Some(container) = self.known.get(&id) else { continue };
            let positions = arrange(self, container, branch);
            if !positions.is_sorted() {
                let mut elements: Vec<_> = (0..positions.len()).collect();
                elements.sort_by_key(|element| positions[*element]);
                orders.insert(id, elements);
            }
        }
        if orders.is_empty() { None } else { Some(outline.flatten(&orders)) }
    }

    /// What to remember once `wanted` is written. For a tree, `written` has the entries that are read back from that.
    pub fn remember(&self, wanted: &[OrderedEntry<'_>], written: &[Entry]) -> Order {
        let wanted = Outline::of(wanted.iter().copied(), self.salt);
        let keyed = written.iter().filter(|entry| !entry.latent);
        let written = Outline::of(keyed.map(|entry| OrderedEntry { entry, holder: None, is_last: true }), self.salt);
        let maps: HashMap<_, _> = written.containers().collect();

        let no_spots = KnownOrder::default();
        let no_elements = Branch::default();
        let mut branches: BTreeMap<_, _> = self.known.keys().map(|id| (*id, &no_elements)).collect();
        branches.extend(wanted.containers());
        let mut order = Order::default();
        for (id, branch) in branches {
            let container = self.known.get(&id).unwrap_or(&no_spots);
            let written = maps.get(&id).map(|map| &*map.elements);
            let runs = remember(container, &branch.elements, &arrange(self, container, branch), written);
            if !runs.is_empty() {
                order.containers.push(ContainerOrder { id, runs });
            }
        }
        order
    }
}
