//! Where each entry stands in the next value.
//!
//! A new key has the base, and then the merged entries in merge order. From then on, in each list and map:
//!
//! - an entry that stays does not move, unless its own fragment or an `order` says so;
//! - an edited entry stands where the old one did, and one that comes back where it stood;
//! - a new entry goes beside the merged ones or, if none is left, where the last one was.

mod tree;

mod spots;

mod arrange;

mod remember;

use std::collections::BTreeMap;

use arrange::arrange;
use foldhash::{HashMap, HashSet};
use remember::remember;
use spots::{Kind, Spot, from_runs, weave};
pub use tree::Given;
use tree::{Node, Tree};

use crate::{
    format::{Digest, Entry},
    ledger::{Basis, ContainerOrder, Fingerprint, Holder, Order, Salt},
};

/// The order that a key has before the write.
#[derive(Default)]
pub struct Places {
    containers: BTreeMap<Digest, Container>,
    fragments: Fragments,
    salt: Salt,
    /// Whether a fragment or an `order` moves the keys of a map too.
    pub orders_keys: bool,
}

/// For each giver, the ids of its entries in the order in which it last gave them.
type Fragments = HashMap<Digest, Vec<Digest>>;

/// One list or map.
#[derive(Default)]
struct Container {
    spots: Vec<Spot>,
    /// Whether the merged entries have an order of their own, which merge order must not undo.
    keeps_order: bool,
    /// The digests of its items.
    items: HashSet<Digest>,
}

impl Places {
    /// The order of the live value, with what `remembered` has and it lacks.
    pub fn of_live<'e>(live: impl IntoIterator<Item = Given<'e>>, remembered: &Order, salt: Salt) -> Self {
        Self::new(live, remembered, salt, weave)
    }

    /// The order that was last written, whatever the live value has. `written` is the base, and then the merged entries.
    pub fn of_record<'e>(written: impl IntoIterator<Item = Given<'e>>, remembered: &Order, salt: Salt) -> Self {
        Self::new(written, remembered, salt, |present, remembered| {
            let (base, merged): (Vec<_>, Vec<_>) = present.into_iter().partition(|spot| spot.kind == Kind::Base);
            let mut spots = weave(base, remembered);
            if let Some(run) = spots.iter().position(|spot| spot.kind == Kind::Merged) {
                spots.splice(run..run, merged);
            }
            spots
        })
    }

    fn new<'e>(
        entries: impl IntoIterator<Item = Given<'e>>,
        remembered: &Order,
        salt: Salt,
        combine: impl Fn(Vec<Spot>, &[Spot]) -> Vec<Spot>,
    ) -> Self {
        let (mut containers, keeps_order) = (BTreeMap::new(), remembered.basis == Basis::AsFound);
        for (id, node) in Tree::of(entries, salt).containers() {
            let spots = node.members.iter().map(Spot::of).collect();
            let items = node.members.iter().filter_map(|member| member.digest).collect();
            containers.insert(id, Container { spots, keeps_order, items });
        }
        for memory in &remembered.containers {
            let container = containers.entry(memory.id).or_default();
            container.spots = combine(std::mem::take(&mut container.spots), &from_runs(&memory.runs));
            container.keeps_order |= memory.names_each();
        }
        containers.retain(|_, container| !container.spots.is_empty());
        Self { containers, fragments: Fragments::default(), salt, orders_keys: false }
    }

    /// Notes the order in which a giver last gave its entries.
    pub fn add_fragment(&mut self, holder: Holder, fingerprints: &[Fingerprint]) {
        self.fragments.entry(holder.object).or_default().extend(fingerprints.iter().map(Fingerprint::slot));
    }

    /// The same for the sections that its entries are in.
    pub fn add_sections(&mut self, holder: Holder, entries: &[Entry]) {
        let sections = entries.iter().filter_map(|entry| entry.path()?.steps().nth(1));
        self.fragments.entry(holder.object).or_default().extend(sections.map(|step| self.salt.on(step.digest)));
    }

    /// Whether a giver has these entries in the order in which it last gave them.
    pub fn is_as_recorded(&self, holder: Holder, entries: &[Entry]) -> bool {
        let last = self.fragments.get(&holder.object).into_iter().flatten().copied();
        last.take(entries.len()).eq(entries.iter().map(|entry| self.salt.on(entry.slot)))
    }

    /// The indices of `wanted`, which is in merge order, as they are to be written. None if that is merge order too.
    pub fn order(&self, wanted: &[Given<'_>]) -> Option<Vec<usize>> {
        let (tree, mut orders) = (Tree::of(wanted.iter().copied(), self.salt), HashMap::default());
        for (id, node) in tree.containers() {
            let Some(container) = self.containers.get(&id) else { continue };
            let places = arrange(container, node, &self.fragments, self.orders_keys);
            if !places.is_sorted() {
                let mut members: Vec<_> = (0..places.len()).collect();
                members.sort_by_key(|member| places[*member]);
                orders.insert(id, members);
            }
        }
        if orders.is_empty() { None } else { Some(tree.flatten(&orders)) }
    }

    /// What to remember once `wanted` is written. For a tree, `written` has the entries that are read back from that.
    pub fn remember(&self, wanted: &[Given<'_>], written: &[Entry]) -> Order {
        let wanted = Tree::of(wanted.iter().copied(), self.salt);
        let keyed = written.iter().filter(|entry| !entry.latent);
        let written = Tree::of(keyed.map(|entry| Given { entry, holder: None, is_last: true }), self.salt);
        let maps: HashMap<_, _> = written.containers().collect();

        let (no_spots, no_members) = (Container::default(), Node::default());
        let mut nodes: BTreeMap<_, _> = self.containers.keys().map(|id| (*id, &no_members)).collect();
        nodes.extend(wanted.containers());
        let mut order = Order::default();
        for (id, node) in nodes {
            let container = self.containers.get(&id).unwrap_or(&no_spots);
            let written = maps.get(&id).map(|map| &*map.members);
            let runs = remember(
                container,
                &node.members,
                &arrange(container, node, &self.fragments, self.orders_keys),
                written,
            );
            if !runs.is_empty() {
                order.containers.push(ContainerOrder { id, runs });
            }
        }
        order
    }
}
