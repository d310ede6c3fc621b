//! What stands around the fragments in a key, and the order in which everything is written.

use std::{borrow::Cow, cell::RefCell};

use foldhash::HashMap;

use super::{
    key_lines,
    overlap::{BaseOverlap, InitOrFooter},
    overrides::Winners,
    places::{Given, Places},
};
use crate::{
    api::{Diagnostic, Reason, Value},
    format::{self, Container, Digest, Entry, Format, Split, Table, Tally},
    ledger::{Holder, Order},
};

/// Each entry of a value in its order, with who gave it.
type Layout = Vec<(Digest, Contributor)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contributor {
    Base,
    Init,
    Source(usize),
    Footer,
    /// The base's last entries, where they stand for the footer.
    Ending,
}

pub struct FixedEntries<'a> {
    pub format: &'a Format,
    pub base: &'a [Entry],
    /// What is written before the fragments, and what after them.
    before: Vec<(Entry, Contributor)>,
    after: Vec<(Entry, Contributor)>,
    /// The slots of the base, `init` and `footer`.
    pub table: Table<Contributor>,
    /// The entries of `init` and `footer` that lost to the base or to each other.
    pub overruled: Vec<Diagnostic>,
    /// The entries of `init` and `footer` for which the base stands.
    pub shadowed: Vec<(&'a Entry, Contributor)>,
    /// The live value, if it can be read in this format.
    pub live: Option<(&'a Value, Split)>,
    /// The base as it was written, which is better than any text that we could make for it.
    pub base_text: Option<&'a Value>,
    /// Whether another writer's layout of the base stays when our last entry goes.
    pub follows_layout: bool,
    /// The texts whose layout and comments the next value keeps. The first that can be edited counts.
    pub templates: Vec<Cow<'a, str>>,
    /// The text of `footer`, if the value is new and so gets its comments.
    pub new_footer: &'a str,
    /// The live entries that one of their givers has dropped. If another still gives one, it gets that one's spelling.
    pub dropped: HashMap<Digest, &'a Entry>,
    pub places: Places,
    /// Who each source is to `places`.
    pub holders: Vec<Holder>,
    pub container: Option<Container>,
    /// The last value that was made, after the layout that it is of.
    last: RefCell<(Layout, Option<Value>)>,
}

impl<'a> FixedEntries<'a> {
    pub fn new(format: &'a Format, base: &'a [Entry], init: InitOrFooter<'a>, footer: InitOrFooter<'a>) -> Self {
        let in_base = Tally::of(base.iter().filter(|_| format.is_splittable()));
        let mut overlap = BaseOverlap::find(base, &in_base, init, footer);
        let mut fixed = Self {
            format,
            base,
            before: Vec::new(),
            after: Vec::new(),
            table: Table::new(),
            overruled: Vec::new(),
            shadowed: Vec::new(),
            live: None,
            base_text: None,
            follows_layout: false,
            templates: Vec::new(),
            new_footer: "",
            dropped: HashMap::default(),
            places: Places::default(),
            holders: Vec::new(),
            container: None,
            last: RefCell::default(),
        };
        let moved = overlap.moved();
        for (index, entry) in base.iter().enumerate() {
            fixed.table.add(entry, Contributor::Base);
            let stays = if moved.contains(&index) { format::empty_list_of(entry) } else { Some(entry.clone()) };
            fixed.before.extend(stays.map(|entry| (entry, Contributor::Base)));
        }
        for (entry, is_shadowed) in init.given.iter().zip(overlap.init) {
            let written = fixed.claim(entry, Contributor::Init, is_shadowed);
            fixed.before.extend(written);
        }
        for (entry, is_shadowed) in footer.given.iter().zip(overlap.footer) {
            let written = fixed.claim(entry, Contributor::Footer, is_shadowed);
            fixed.after.extend(written);
            if let Some(ending) = entry.sequence().and_then(|list| overlap.endings.get_mut(&list))
                && ending.front().is_some_and(|next| base[*next].digest == entry.digest)
            {
                let blanks = ending.iter().skip(1).take_while(|next| base[**next].is_blank()).count();
                fixed.after.extend(ending.drain(..=blanks).map(|index| (base[index].clone(), Contributor::Ending)));
            }
        }
        fixed
    }

    /// The entry as it is written, unless the base has it or something else is in its place.
    fn claim(&mut self, entry: &'a Entry, contributor: Contributor, is_shadowed: bool) -> Option<(Entry, Contributor)> {
        if is_shadowed {
            self.shadowed.push((entry, contributor));
            return None;
        }
        if let Some((claim, held)) = self.table.clash(entry) {
            let detail = entry.describe_conflict(claim, held.value, held.occupant.describe());
            let problem = Diagnostic::new(Reason::Conflict, detail).at(entry.line);
            self.overruled.push(problem.about(Reason::Conflict, contributor.field()));
            return None;
        }
        self.table.add(entry, contributor);
        Some((entry.clone(), contributor))
    }

    /// The entries that are written for the base, `init`, `footer` or the base's ending.
    pub fn of(&self, contributor: Contributor) -> impl Iterator<Item = &Entry> {
        self.before.iter().chain(&self.after).filter(move |(_, own)| *own == contributor).map(|(entry, _)| entry)
    }

    pub fn winners<'e>(&'e self, fragments: impl Iterator<Item = &'e [Entry]>) -> Winners<'e> {
        let given =
            fragments.enumerate().flat_map(|(index, it)| it.iter().map(move |it| (it, Contributor::Source(index))));
        Winners::among(self.before.iter().map(|(entry, contributor)| (entry, *contributor)).chain(given))
    }

    /// Every entry to write, in order. `fragments` has the entries of each source.
    pub fn lay_out<'e>(
        &'e self,
        fragments: impl IntoIterator<Item = &'e [Entry], IntoIter: Clone>,
    ) -> Vec<(&'e Entry, Contributor)> {
        let fragments = fragments.into_iter();
        let (wanted, contributors) = self.in_merge_order(fragments.clone());
        let place = |index: usize| (wanted[index].entry, contributors[index]);
        let mut placed = match self.places.order(&wanted) {
            Some(order) => order.into_iter().map(place).collect(),
            None => (0..wanted.len()).map(place).collect(),
        };
        if !self.format.orders_keys() {
            return placed;
        }
        let fragments: Vec<_> = fragments.collect();
        let init: Vec<_> = self.of(Contributor::Init).collect();
        let live = self.live.as_ref().map_or(&[][..], |(_, split)| &split.entries);
        key_lines::choose_spellings(self.format, &mut placed, &fragments, live);
        let has_changed = |source: usize| !self.places.is_as_recorded(self.holders[source], fragments[source]);
        key_lines::move_down(self.format, placed, &fragments, &init, has_changed)
    }

    /// What the ledger must remember of the order of `value`, which is made of `fragments`.
    pub fn order<'e>(&'e self, fragments: impl Iterator<Item = &'e [Entry]> + Clone, value: &Value) -> Order {
        let written =
            if self.format.is_tree() { self.format.split(value).unwrap_or_default() } else { Split::default() };
        self.places.remember(&self.in_merge_order(fragments).0, &written.entries)
    }

    /// Every entry to write, and the giver of each. One that overrides another has that one's place, unless it is a line
    /// and would then stand above the line before it in its own fragment.
    fn in_merge_order<'e>(
        &'e self,
        fragments: impl Iterator<Item = &'e [Entry]> + Clone,
    ) -> (Vec<Given<'e>>, Vec<Contributor>) {
        let (unites, winners) = (self.format.is_splittable(), self.winners(fragments.clone()));
        let count = self.before.len() + fragments.clone().map(<[_]>::len).sum::<usize>() + self.after.len();
        let (mut wanted, mut contributors) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut add = |entry, contributor, place_of| {
            let is_last = matches!(place_of, Contributor::Footer | Contributor::Ending);
            wanted.push(Given { entry, holder: self.holder(place_of), is_last });
            contributors.push(contributor);
        };
        // A fragment's copy of a footer entry must not pull it forward.
        let mut written = Tally::of(self.of(Contributor::Footer));
        written.reserve(count);
        let above =
            if self.format.orders_keys() { key_lines::above_overrides(fragments.clone()) } else { HashMap::default() };
        let is_early =
            |entry: &Entry, written: &Tally| above.get(&entry.digest).is_some_and(|above| written.get(*above) == 0);
        for (entry, own) in &self.before {
            let (entry, contributor) = winners.over(entry).unwrap_or((entry, *own));
            if contributor != *own && is_early(entry, &written) {
                continue;
            }
            if contributor == Contributor::Base || written.add(entry.digest) == 0 || entry.can_repeat() || !unites {
                add(entry, contributor, *own);
            }
        }
        for (index, entries) in fragments.enumerate() {
            let own = Contributor::Source(index);
            for (entry, contributor) in entries.iter().map(|entry| winners.over(entry).unwrap_or((entry, own))) {
                if contributor != own && is_early(entry, &written) {
                    continue;
                }
                if !unites || entry.copy >= written.get(entry.digest) {
                    written.add(entry.digest);
                    add(entry, contributor, own);
                }
            }
        }
        for (entry, contributor) in &self.after {
            add(entry, *contributor, *contributor);
        }
        (wanted, contributors)
    }

    fn holder(&self, contributor: Contributor) -> Option<Holder> {
        match contributor {
            Contributor::Base | Contributor::Ending => None,
            Contributor::Init => Some(Holder::INIT),
            Contributor::Source(index) => Some(self.holders[index]),
            Contributor::Footer => Some(Holder::FOOTER),
        }
    }

    /// The value for a layout: the live one if that already says it.
    pub fn value(&self, placed: &[(&Entry, Contributor)]) -> Value {
        let layout = || placed.iter().map(|(entry, contributor)| (entry.digest, *contributor));
        let (last, value) = &mut *self.last.borrow_mut();
        if !layout().eq(last.iter().copied()) {
            (*last, *value) = (layout().collect(), None);
        }
        let contributors = placed.iter().map(|(entry, contributor)| (*entry, contributor.number()));
        value.get_or_insert_with(|| self.format.in_source_order(self.make_value(placed), contributors)).clone()
    }

    /// Drops the last value, which is known by its entries' meaning and may have had other spellings.
    pub fn forget_value(&self) {
        self.last.take();
    }
}

impl Contributor {
    pub fn is_base(self) -> bool {
        matches!(self, Self::Base | Self::Ending)
    }

    /// Another for each text.
    fn number(self) -> usize {
        match self {
            Self::Base | Self::Ending => 0,
            Self::Init => 1,
            Self::Footer => 2,
            Self::Source(index) => 3 + index,
        }
    }

    /// Who gave an entry.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Base | Self::Ending => "another writer",
            Self::Init => "the MergeTarget's init",
            Self::Source(_) => "another source",
            Self::Footer => "the MergeTarget's footer",
        }
    }

    /// The text that an entry is in.
    pub fn field(self) -> &'static str {
        match self {
            Self::Base | Self::Ending => "the base",
            Self::Init => "init",
            Self::Source(_) => "a fragment",
            Self::Footer => "footer",
        }
    }
}
