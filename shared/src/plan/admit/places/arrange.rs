//! Gives each member of one list or map its place among the spots.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use foldhash::{HashMap, HashSet};

use super::{
    Container, Fragments,
    spots::{Kind, Spot},
    tree::{Member, Node},
};
use crate::{
    format::{Digest, longest_rising},
    ledger::Holder,
};

/// How many other spots are tried for an item that its fragment has moved.
const MAX_CANDIDATES: usize = 8;

/// Members with equal places are in merge order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub spot: usize,
    pub side: Side,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Before,
    At,
    After,
}

impl Place {
    pub fn at(spot: usize) -> Self {
        Self { spot, side: Side::At }
    }

    fn beside(self, side: Side) -> Self {
        if self.side == Side::At { Self { side, ..self } } else { self }
    }
}

struct Arrangement<'a> {
    spots: &'a [Spot],
    /// In merge order.
    members: &'a [Member],
    is_list: bool,
    /// The ids of a map's members. A key that has only changed hands leaves no spot for another.
    keys: HashSet<Digest>,
    places: Vec<Option<Place>>,
    is_taken: Vec<bool>,
}

/// The place of each of the node's members. With `orders_keys`, a map's keys move as the items of a list do.
pub fn arrange(container: &Container, node: &Node, fragments: &Fragments, orders_keys: bool) -> Vec<Place> {
    let (spots, members) = (&*container.spots, &*node.members);
    if spots.iter().copied().eq(members.iter().map(Spot::of)) {
        return (0..members.len()).map(Place::at).collect();
    }
    let (places, is_taken) = (vec![None; members.len()], vec![false; spots.len()]);
    let keys = if node.is_list { HashSet::default() } else { members.iter().map(|member| member.id).collect() };
    let mut arrangement = Arrangement { spots, members, is_list: node.is_list || orders_keys, keys, places, is_taken };
    let mut contributors: Vec<Range<usize>> = Vec::new();
    for own in members.chunk_by(|a, b| a.holder == b.holder) {
        let start = contributors.last().map_or(0, |last| last.end);
        contributors.push(start..start + own.len());
    }

    arrangement.keep_present(container);
    // Keys need not stand in merge order, since an earlier release put a new one last.
    let keeps_order = container.keeps_order || !node.is_list;
    arrangement.reuse_spots(&contributors, keeps_order.then_some(fragments));
    if arrangement.is_list {
        if !keeps_order {
            arrangement.follow_merge_order();
        }
        arrangement.follow_new_orders(container.keeps_order);
    }
    arrangement.place_the_rest(&contributors);
    arrangement.places.into_iter().flatten().collect()
}

impl Arrangement<'_> {
    fn take(&mut self, member: usize, place: Place) {
        self.places[member] = Some(place);
        self.is_taken[place.spot] = true;
    }

    /// Among equal items, each giver has the first claim to its own. An item that changes both its giver and its
    /// content is a new one, unless the list has an order of its own.
    fn keep_present(&mut self, container: &Container) {
        let object = |holder: Option<Holder>| holder.map(|holder| holder.object);
        for needs_own in [true, false] {
            let key = |id, holder| (id, if needs_own { object(holder) } else { None });
            let mut filled = HashMap::<_, VecDeque<_>>::default();
            for (index, spot) in self.spots.iter().enumerate() {
                if spot.is_filled() && !self.is_taken[index] {
                    filled.entry(key(spot.id, spot.holder())).or_default().push_back(index);
                }
            }
            for (index, member) in self.members.iter().enumerate() {
                let is_unchanged = || member.digest.is_none_or(|digest| container.items.contains(&digest));
                if self.places[index].is_none()
                    && (needs_own || container.keeps_order || !self.is_list || is_unchanged())
                    && let Some(spot) = filled.get_mut(&key(member.id, member.holder)).and_then(VecDeque::pop_front)
                {
                    self.take(index, Place::at(spot));
                }
            }
        }
    }

    /// Puts each giver's members in its own order, and the new ones where it has had others. With `fragments`, an order
    /// that a giver has not changed moves nothing.
    fn reuse_spots(&mut self, contributors: &[Range<usize>], fragments: Option<&Fragments>) {
        let mut free = HashMap::<Digest, Vec<usize>>::default();
        for (index, spot) in self.spots.iter().enumerate().filter(|(index, _)| !self.is_taken[*index]) {
            if let Some(holder) = spot.holder() {
                free.entry(holder.object).or_default().push(index);
            }
        }
        for own in contributors {
            let holder = self.members[own.start].holder;
            let free = holder.and_then(|holder| free.get(&holder.object)).into_iter().flatten().copied();
            let free: Vec<_> = free.filter(|spot| !self.is_taken[*spot]).collect();
            let mut free_by_id = HashMap::<_, Vec<_>>::default();
            for spot in &free {
                free_by_id.entry(self.spots[*spot].id).or_default().push(*spot);
            }
            if self.is_list
                && !self.is_in_order(own.clone())
                && fragments.is_none_or(|it| self.is_reordered(own.clone(), it))
            {
                self.follow_own_order(own.clone(), &free_by_id);
            }
            if !free.is_empty() {
                self.return_to_old_spots(own.clone(), &free_by_id);
                self.fill_vacated(own.clone(), &free);
            }
        }
    }

    /// Whether one giver's members stand in its own order. A map's keys, and adopted items, need not.
    fn is_in_order(&self, own: Range<usize>) -> bool {
        self.is_list && self.places[own].iter().flatten().is_sorted()
    }

    /// Whether a giver's last fragment lacked some of the items that it has in the value, or had them in another order.
    fn is_reordered(&self, own: Range<usize>, fragments: &Fragments) -> bool {
        let Some(holder) = self.members[own.start].holder else { return true };
        let mut last = fragments.get(&holder.object).into_iter().flatten();
        let given: HashSet<_> = last.clone().collect();
        // An entry that overrides one of its own has the place, and is in no record of this giver.
        let counts = |member: &usize| {
            self.places[*member].is_some() && (self.is_inherited(*member) || given.contains(&self.members[*member].id))
        };
        let mut staying = own.filter(counts).map(|member| &self.members[member].id);
        // Without a record, no fragment is known to have changed.
        !fragments.is_empty() && !staying.all(|id| last.any(|next| next == id))
    }

    /// If the giver has reordered its items, as many as can be stay, or go back to where they once stood.
    fn follow_own_order(&mut self, own: Range<usize>, free: &HashMap<Digest, Vec<usize>>) {
        let mut candidates = Vec::new();
        for member in own {
            let Some(place) = self.places[member].take() else { continue };
            let others = free.get(&self.members[member].id).into_iter().flatten().take(MAX_CANDIDATES);
            let mut spots: Vec<_> = others.copied().chain([place.spot]).collect();
            // In falling order, so that no rising run has two of them.
            spots.sort_unstable_by(|a, b| b.cmp(a));
            candidates.extend(spots.into_iter().map(|spot| (member, spot)));
        }
        for (member, spot) in longest_rising(&candidates) {
            self.take(member, Place::at(spot));
        }
    }

    /// An entry that comes back stands where it stood.
    fn return_to_old_spots(&mut self, own: Range<usize>, free: &HashMap<Digest, Vec<usize>>) {
        self.offer(own, |arrangement, member, window| {
            let spots = free.get(&arrangement.members[member].id)?;
            let fitting = spots[spots.partition_point(|spot| *spot < window.start)..].iter().take(MAX_CANDIDATES);
            let mut fitting = fitting.copied().filter(|spot| window.contains(spot) && !arrangement.is_taken[*spot]);
            fitting.next().map(Place::at)
        });
    }

    /// An edited entry stands where the old one does. So do the entries of a giver that comes back with others.
    fn fill_vacated(&mut self, own: Range<usize>, free: &[usize]) {
        let wanted: HashSet<_> = self.members[own.clone()].iter().map(|member| member.id).collect();
        let is_wanted = |id: &Digest| wanted.contains(id) || self.keys.contains(id);
        let free = || free.iter().copied().filter(|spot| !self.is_taken[*spot] && !is_wanted(&self.spots[*spot].id));
        let mut vacated: VecDeque<_> = free().filter(|spot| self.spots[*spot].is_present()).collect();
        if vacated.is_empty() && self.places[own.clone()].iter().all(Option::is_none) {
            vacated = free().collect();
        }
        self.offer(own, |_, _, window| {
            while vacated.pop_front_if(|spot| *spot < window.start).is_some() {}
            vacated.pop_front_if(|spot| *spot < window.end).map(|spot| Place { spot, side: Side::After })
        });
    }

    /// Asks `choose` for a place for each of one giver's members that has none, within the spots that keep their order.
    fn offer(&mut self, own: Range<usize>, mut choose: impl FnMut(&Self, usize, Range<usize>) -> Option<Place>) {
        let mut later: VecDeque<_> = self.places[own.clone()].iter().flatten().map(|place| place.spot).collect();
        let (mut start, all, is_in_order) = (0, self.spots.len(), self.is_in_order(own.clone()));
        for member in own {
            let window = if is_in_order { start..later.front().copied().unwrap_or(all) } else { 0..all };
            if self.places[member].is_some() {
                later.pop_front();
            } else if let Some(place) = choose(self, member, window) {
                self.take(member, place);
            }
            start = self.places[member].map_or(start, |place| place.spot + 1);
        }
    }

    /// Whether a member stands at a spot that another giver had.
    fn is_inherited(&self, member: usize) -> bool {
        let object = |holder: Option<Holder>| holder.map(|holder| holder.object);
        self.places[member].is_some_and(|place| {
            place.side == Side::At && object(self.spots[place.spot].holder()) != object(self.members[member].holder)
        })
    }

    /// The merged members that have a place, each with its giver.
    fn placed(&self) -> impl Iterator<Item = (usize, Place, Holder)> {
        let members = self.members.iter().zip(&self.places).enumerate();
        members.filter_map(|(index, (member, place))| Some((index, (*place)?, member.holder?)))
    }

    /// In a list that was written in merge order, the fewest items that break it lose their places.
    fn follow_merge_order(&mut self) {
        let settled = self.placed().filter(|(member, ..)| !self.is_inherited(*member));
        let settled: Vec<_> = settled.map(|(member, place, _)| (member, place.spot)).collect();
        let staying: HashSet<_> = longest_rising(&settled).into_iter().map(|(member, _)| member).collect();
        for (member, _) in settled.into_iter().filter(|(member, _)| !staying.contains(member)) {
            self.places[member] = None;
        }
    }

    /// An item whose `order` is new loses its place if a lower one is behind it, or a higher one ahead of it.
    fn follow_new_orders(&mut self, keeps_order: bool) {
        let is_new = |(member, place, holder): &(usize, Place, Holder)| {
            let former = self.spots[place.spot].holder();
            former.is_none_or(|former| former.order != holder.order) || (!keeps_order && self.is_inherited(*member))
        };
        let (new, old): (Vec<_>, Vec<_>) = self.placed().partition(is_new);
        let mut spans = Spans::default();
        for (_, place, holder) in old {
            spans.add(holder.order, place);
        }
        for (member, place, holder) in new {
            if spans.allow(holder.order, place) {
                spans.add(holder.order, place);
            } else {
                self.places[member] = None;
            }
        }
    }

    /// A member with no place goes beside its giver's others, or else behind all that are before it in merge order.
    fn place_the_rest(&mut self, contributors: &[Range<usize>]) {
        let first = self.placed().map(|(_, place, _)| place.beside(Side::Before)).min();
        let mut default = first.unwrap_or_else(|| self.where_the_last_one_was());
        let (mut last_order, mut behind_all) = (i64::MIN, default);
        for own in contributors {
            let Some(Holder { order, .. }) = self.members[own.start].holder else {
                self.place_beside(own.clone(), Place { spot: 0, side: Side::Before });
                continue;
            };
            // Only a higher `order` goes behind the spots that others have inherited too.
            if std::mem::replace(&mut last_order, order) < order {
                default = behind_all;
            }
            default = self.place_beside(own.clone(), default);
            let places = self.places[own.clone()].iter().flatten();
            behind_all = places.map(|place| place.beside(Side::After)).fold(behind_all, Place::max);
        }
    }

    /// Returns the place behind all that the giver has of its own.
    fn place_beside(&mut self, own: Range<usize>, default: Place) -> Place {
        let is_own: Vec<_> = own.clone().map(|member| !self.is_inherited(member)).collect();
        let placed = own.clone().zip(&is_own).filter_map(|(member, is_own)| Some((self.places[member]?, *is_own)));
        let mut later: VecDeque<_> = placed.collect();
        let first_own = later.iter().find(|(_, is_own)| *is_own).map(|(place, _)| place.beside(Side::Before));
        let (mut wanted, mut earliest, mut behind) = (first_own.unwrap_or(default), None, default);
        let is_in_order = self.is_in_order(own.clone());
        for (member, is_own) in own.zip(is_own) {
            let place = if let Some(place) = self.places[member] {
                later.pop_front();
                place
            } else if is_in_order {
                let place = earliest.map_or(wanted, |earliest| wanted.max(earliest));
                later.front().map_or(place, |(next, _)| place.min(next.beside(Side::Before)))
            } else {
                wanted
            };
            self.places[member] = Some(place);
            earliest = Some(place.beside(Side::After));
            if is_own {
                wanted = place.beside(Side::After);
                behind = behind.max(wanted);
            }
        }
        behind
    }

    fn where_the_last_one_was(&self) -> Place {
        let spots = || self.spots.iter();
        let last =
            (spots().rposition(|spot| spot.is_present())).or_else(|| spots().rposition(|spot| spot.kind != Kind::Base));
        last.map_or(Place { spot: self.spots.len(), side: Side::Before }, |spot| Place { spot, side: Side::After })
    }
}

/// The first and the last place of each `order`.
#[derive(Default)]
struct Spans(BTreeMap<i64, (Place, Place)>);

impl Spans {
    fn add(&mut self, order: i64, place: Place) {
        let (first, last) = self.0.entry(order).or_insert((place, place));
        (*first, *last) = (place.min(*first), place.max(*last));
    }

    fn allow(&self, order: i64, place: Place) -> bool {
        self.0.iter().all(|(other, (first, last))| match other.cmp(&order) {
            std::cmp::Ordering::Less => *last < place,
            std::cmp::Ordering::Equal => true,
            std::cmp::Ordering::Greater => place < *first,
        })
    }
}
