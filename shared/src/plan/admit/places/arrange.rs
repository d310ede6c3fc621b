//! Gives each element of one list or map its position among the spots.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use foldhash::{HashMap, HashSet};

use super::{
    EntryOrder, KnownOrder, LastGiven,
    outline::{Branch, Element},
    spots::{Spot, SpotKind},
};
use crate::{
    format::{Digest, longest_rising},
    ledger::Holder,
};

/// How many other spots are tried for an item that its fragment has moved.
const MAX_CANDIDATES: usize = 8;

/// At a spot, or next to it. Elements with equal positions stay in merge order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub spot: usize,
    pub side: Side,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Before,
    At,
    After,
}

impl Position {
    pub fn at(spot: usize) -> Self {
        Self { spot, side: Side::At }
    }

    fn beside(self, side: Side) -> Self {
        if self.side == Side::At { Self { side, ..self } } else { self }
    }
}

struct Settled {
    element: usize,
    position: Position,
    /// The `order` of its MergeSource.
    order: i64,
}

struct Arrangement<'a> {
    spots: &'a [Spot],
    /// In merge order.
    elements: &'a [Element],
    /// Also set for a map whose keys move as the items of a list do.
    is_list: bool,
    /// The ids of a map's elements. A key that has only changed hands keeps its spot.
    keys: HashSet<Digest>,
    positions: Vec<Option<Position>>,
    is_taken: Vec<bool>,
}

/// The position of each of the branch's elements. Those that can stay are placed first, and the others around them.
pub fn arrange(places: &EntryOrder, container: &KnownOrder, branch: &Branch) -> Vec<Position> {
    let spots = &*container.spots;
    let elements = &*branch.elements;
    if spots.iter().copied().eq(elements.iter().map(Spot::of)) {
        return (0..elements.len()).map(Position::at).collect();
    }
    let mut arrangement = Arrangement {
        spots,
        elements,
        is_list: branch.is_list || places.orders_keys,
        keys: if branch.is_list { HashSet::default() } else { elements.iter().map(|element| element.id).collect() },
        positions: vec![None; elements.len()],
        is_taken: vec![false; spots.len()],
    };
    // Merge order has the elements of each contributor in one range.
    let mut contributors: Vec<Range<usize>> = Vec::new();
    for own in elements.chunk_by(|a, b| a.holder == b.holder) {
        let start = contributors.last().map_or(0, |last| last.end);
        contributors.push(start..start + own.len());
    }

    arrangement.keep_present(container);
    // Keys need not stand in merge order, since an earlier release put a new one last.
    let keeps_order = container.keeps_order || !branch.is_list;
    arrangement.reuse_spots(&contributors, keeps_order.then_some(&places.last_given));
    if arrangement.is_list {
        if !keeps_order {
            arrangement.follow_merge_order();
        }
        arrangement.follow_new_orders(container.keeps_order);
    }
    arrangement.place_the_rest(&contributors);
    arrangement.positions.into_iter().flatten().collect()
}

impl Arrangement<'_> {
    fn take(&mut self, element: usize, position: Position) {
        self.positions[element] = Some(position);
        self.is_taken[position.spot] = true;
    }

    /// Leaves each element in the spot that has its id. Among equal items, each contributor gets its own spots first.
    /// An item that changes both its contributor and its content is a new one, unless the list has an order of its own.
    fn keep_present(&mut self, container: &KnownOrder) {
        for is_same_contributor in [true, false] {
            let key = |id, holder| (id, if is_same_contributor { object(holder) } else { None });
            let mut filled = HashMap::<_, VecDeque<_>>::default();
            for (index, spot) in self.spots.iter().enumerate() {
                if spot.is_filled() && !self.is_taken[index] {
                    filled.entry(key(spot.id, spot.holder())).or_default().push_back(index);
                }
            }
            for (index, element) in self.elements.iter().enumerate() {
                let is_unchanged = || element.digest.is_none_or(|digest| container.items.contains(&digest));
                if self.positions[index].is_none()
                    && (is_same_contributor || container.keeps_order || !self.is_list || is_unchanged())
                    && let Some(spot) = filled.get_mut(&key(element.id, element.holder)).and_then(VecDeque::pop_front)
                {
                    self.take(index, Position::at(spot));
                }
            }
        }
    }

    /// Puts each contributor's elements in its own order, and the new ones where it has had others. With `last_given`,
    /// an order that a contributor has not changed moves nothing.
    fn reuse_spots(&mut self, contributors: &[Range<usize>], last_given: Option<&LastGiven>) {
        let mut free = HashMap::<Digest, Vec<usize>>::default();
        for (index, spot) in self.spots.iter().enumerate().filter(|(index, _)| !self.is_taken[*index]) {
            if let Some(holder) = spot.holder() {
                free.entry(holder.object).or_default().push(index);
            }
        }
        for own in contributors {
            let holder = self.elements[own.start].holder;
            let free = holder.and_then(|holder| free.get(&holder.object)).into_iter().flatten().copied();
            let free: Vec<_> = free.filter(|spot| !self.is_taken[*spot]).collect();
            let mut free_by_id = HashMap::<_, Vec<_>>::default();
            for spot in &free {
                free_by_id.entry(self.spots[*spot].id).or_default().push(*spot);
            }
            if self.is_list
                && !self.is_in_order(own.clone())
                && last_given.is_none_or(|last_given| self.is_reordered(own.clone(), last_given))
            {
                self.follow_own_order(own.clone(), &free_by_id);
            }
            if !free.is_empty() {
                self.return_to_old_spots(own.clone(), &free_by_id);
                self.fill_vacated(own.clone(), &free);
            }
        }
    }

    /// Whether one contributor's elements stand in its own order. A map's keys, and adopted items, need not.
    fn is_in_order(&self, own: Range<usize>) -> bool {
        self.is_list && self.positions[own].iter().flatten().is_sorted()
    }

    /// Whether a contributor's last fragment lacked some of the items that it has in the value, or had them in another
    /// order.
    fn is_reordered(&self, own: Range<usize>, last_given: &LastGiven) -> bool {
        let Some(holder) = self.elements[own.start].holder else { return true };
        let mut last = last_given.get(&holder.object).into_iter().flatten();
        let given: HashSet<_> = last.clone().collect();
        // An entry that overrides one of its own has the position, and is in no record of this contributor.
        let counts = |element: &usize| {
            self.positions[*element].is_some()
                && (self.is_inherited(*element) || given.contains(&self.elements[*element].id))
        };
        let mut staying = own.filter(counts).map(|element| &self.elements[element].id);
        // Without a record, no fragment is known to have changed.
        !last_given.is_empty() && !staying.all(|id| last.any(|next| next == id))
    }

    /// If the contributor has reordered its items, as many as can be stay, or go back to where they once stood.
    fn follow_own_order(&mut self, own: Range<usize>, free: &HashMap<Digest, Vec<usize>>) {
        let mut candidates = Vec::new();
        for element in own {
            let Some(position) = self.positions[element].take() else { continue };
            let others = free.get(&self.elements[element].id).into_iter().flatten().take(MAX_CANDIDATES);
            let mut spots: Vec<_> = others.copied().chain([position.spot]).collect();
            // The spots are in falling order, so that a rising run has at most one for each element.
            spots.sort_unstable_by(|a, b| b.cmp(a));
            candidates.extend(spots.into_iter().map(|spot| (element, spot)));
        }
        for (element, spot) in longest_rising(&candidates) {
            self.take(element, Position::at(spot));
        }
    }

    /// An entry that comes back stands where it stood.
    fn return_to_old_spots(&mut self, own: Range<usize>, free: &HashMap<Digest, Vec<usize>>) {
        self.offer(own, |arrangement, element, window| {
            let spots = free.get(&arrangement.elements[element].id)?;
            let fitting = spots[spots.partition_point(|spot| *spot < window.start)..].iter().take(MAX_CANDIDATES);
            let mut fitting = fitting.copied().filter(|spot| window.contains(spot) && !arrangement.is_taken[*spot]);
            fitting.next().map(Position::at)
        });
    }

    /// An edited entry stands where the old one does. So do the entries of a contributor that comes back with others.
    fn fill_vacated(&mut self, own: Range<usize>, free: &[usize]) {
        let wanted: HashSet<_> = self.elements[own.clone()].iter().map(|element| element.id).collect();
        let is_wanted = |id: &Digest| wanted.contains(id) || self.keys.contains(id);
        let free = || free.iter().copied().filter(|spot| !self.is_taken[*spot] && !is_wanted(&self.spots[*spot].id));
        let mut vacated: VecDeque<_> = free().filter(|spot| self.spots[*spot].is_present()).collect();
        if vacated.is_empty() && self.positions[own.clone()].iter().all(Option::is_none) {
            vacated = free().collect();
        }
        self.offer(own, |_, _, window| {
            while vacated.pop_front_if(|spot| *spot < window.start).is_some() {}
            vacated.pop_front_if(|spot| *spot < window.end).map(|spot| Position { spot, side: Side::After })
        });
    }

    /// Asks `choose` for a position for each of one contributor's elements that has none, within the spots that keep
    /// their order.
    fn offer(&mut self, own: Range<usize>, mut choose: impl FnMut(&Self, usize, Range<usize>) -> Option<Position>) {
        let mut later: VecDeque<_> =
            self.positions[own.clone()].iter().flatten().map(|position| position.spot).collect();
        let all = self.spots.len();
        let is_in_order = self.is_in_order(own.clone());
        let mut start = 0;
        for element in own {
            let window = if is_in_order { start..later.front().copied().unwrap_or(all) } else { 0..all };
            if self.positions[element].is_some() {
                later.pop_front();
            } else if let Some(position) = choose(self, element, window) {
                self.take(element, position);
            }
            start = self.positions[element].map_or(start, |position| position.spot + 1);
        }
    }

    /// Whether an element stands at a spot that another contributor had.
    fn is_inherited(&self, element: usize) -> bool {
        self.positions[element].is_some_and(|position| {
            position.side == Side::At
                && object(self.spots[position.spot].holder()) != object(self.elements[element].holder)
        })
    }

    /// The merged elements that have a position.
    fn settled(&self) -> impl Iterator<Item = Settled> {
        self.elements.iter().enumerate().filter_map(|(index, element)| {
            Some(Settled { element: index, position: self.positions[index]?, order: element.holder?.order })
        })
    }

    /// In a list that was written in merge order, the fewest items that break it lose their positions.
    fn follow_merge_order(&mut self) {
        let settled = self.settled().filter(|settled| !self.is_inherited(settled.element));
        let settled: Vec<_> = settled.map(|settled| (settled.element, settled.position.spot)).collect();
        let staying: HashSet<_> = longest_rising(&settled).into_iter().map(|(element, _)| element).collect();
        for (element, _) in settled.into_iter().filter(|(element, _)| !staying.contains(element)) {
            self.positions[element] = None;
        }
    }

    /// An item whose `order` is new loses its position if a lower one is behind it, or a higher one ahead of it.
    fn follow_new_orders(&mut self, keeps_order: bool) {
        let is_new = |&Settled { element, position, order }: &Settled| {
            let former = self.spots[position.spot].holder();
            former.is_none_or(|former| ![order, Holder::UNKNOWN_ORDER].contains(&former.order))
                || (!keeps_order && self.is_inherited(element))
        };
        let (new, old): (Vec<_>, Vec<_>) = self.settled().partition(is_new);
        let mut spans = Spans::default();
        for Settled { position, order, .. } in old {
            spans.add(order, position);
        }
        for Settled { element, position, order } in new {
            if spans.allow(order, position) {
                spans.add(order, position);
            } else {
                self.positions[element] = None;
            }
        }
    }

    /// An element with no position goes beside its contributor's others, or else behind all that are before it in merge
    /// order.
    fn place_the_rest(&mut self, contributors: &[Range<usize>]) {
        let first = self.settled().map(|settled| settled.position.beside(Side::Before)).min();
        let mut default = first.unwrap_or_else(|| self.where_the_last_one_was());
        let mut last_order = i64::MIN;
        let mut behind_all = default;
        for own in contributors {
            let Some(Holder { order, .. }) = self.elements[own.start].holder else {
                self.place_beside(own.clone(), Position { spot: 0, side: Side::Before });
                continue;
            };
            // Only a higher `order` goes behind the spots that others have inherited too.
            if last_order < order {
                default = behind_all;
            }
            last_order = order;
            default = self.place_beside(own.clone(), default);
            let positions = self.positions[own.clone()].iter().flatten();
            behind_all = positions.map(|position| position.beside(Side::After)).fold(behind_all, Position::max);
        }
    }

    /// Places one contributor's remaining elements. Returns the position behind its last one that is not inherited.
    fn place_beside(&mut self, own: Range<usize>, default: Position) -> Position {
        let is_own: Vec<_> = own.clone().map(|element| !self.is_inherited(element)).collect();
        let placed = own.clone().zip(&is_own).filter_map(|(element, is_own)| Some((self.positions[element]?, *is_own)));
        let mut later: VecDeque<_> = placed.collect();
        let first_own = later.iter().find(|(_, is_own)| *is_own).map(|(position, _)| position.beside(Side::Before));
        let mut wanted = first_own.unwrap_or(default);
        let mut earliest = None;
        let mut behind = default;
        let is_in_order = self.is_in_order(own.clone());
        for (element, is_own) in own.zip(is_own) {
            let position = if let Some(position) = self.positions[element] {
                later.pop_front();
                position
            } else if is_in_order {
                let position = earliest.map_or(wanted, |earliest| wanted.max(earliest));
                later.front().map_or(position, |(next, _)| position.min(next.beside(Side::Before)))
            } else {
                wanted
            };
            self.positions[element] = Some(position);
            earliest = Some(position.beside(Side::After));
            if is_own {
                wanted = position.beside(Side::After);
                behind = behind.max(wanted);
            }
        }
        behind
    }

    fn where_the_last_one_was(&self) -> Position {
        let spots = || self.spots.iter();
        let last = (spots().rposition(|spot| spot.is_present()))
            .or_else(|| spots().rposition(|spot| spot.kind != SpotKind::Base));
        last.map_or(Position { spot: self.spots.len(), side: Side::Before }, |spot| Position {
            spot,
            side: Side::After,
        })
    }
}

/// Who a holder is, whatever its `order`.
fn object(holder: Option<Holder>) -> Option<Digest> {
    holder.map(|holder| holder.object)
}

/// The first and the last position of each `order`.
#[derive(Default)]
struct Spans(BTreeMap<i64, (Position, Position)>);

impl Spans {
    fn add(&mut self, order: i64, position: Position) {
        let (first, last) = self.0.entry(order).or_insert((position, position));
        *first = position.min(*first);
        *last = position.max(*last);
    }

    /// Whether every lower `order` is ahead of this position, and every higher one behind it.
    fn allow(&self, order: i64, position: Position) -> bool {
        self.0.iter().all(|(other, (first, last))| match other.cmp(&order) {
            std::cmp::Ordering::Less => *last < position,
            std::cmp::Ordering::Equal => true,
            std::cmp::Ordering::Greater => position < *first,
        })
    }
}
