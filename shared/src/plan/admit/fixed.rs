//! The entries of a key that no fragment changes: the base, `init` and `footer`. With the fragments, they make a value
//! in two steps: [`FixedEntries::lay_out`] orders the entries, and [`FixedEntries::rendered`] turns them into text.

use std::{borrow::Cow, cell::RefCell, rc::Rc};

use foldhash::HashMap;

use super::{
    contributor::{Contributor, Placed},
    key_lines,
    merge_order::in_merge_order,
    overlap::{BaseOverlap, InitOrFooter},
    overrides::Winners,
    places::EntryOrder,
    render::{RenderedValue, render},
};
use crate::{
    api::{Diagnostic, Reason, Value},
    format::{self, Container, Digest, Entry, Format, Split, Table},
    ledger::{Holder, Order},
};

pub struct FixedEntries<'a> {
    pub format: &'a Format,
    pub base: &'a [Entry],
    /// Whether an entry that several contributors give is written only once.
    pub(super) shares_entries: bool,
    /// What is written before the fragments, and what after them.
    pub(super) before: Vec<(Entry, Contributor)>,
    pub(super) after: Vec<(Entry, Contributor)>,
    /// The slots of the base, `init` and `footer`.
    pub(super) table: Table<Contributor>,
    /// The conflicts in which an entry of `init` or `footer` lost to the base or to the other.
    pub overruled: Vec<Diagnostic>,
    /// The entries of `init` and `footer` that are not written, because the base has them.
    pub shadowed: Vec<Placed<'a>>,

    // What `lay_out` starts from.
    pub places: EntryOrder,
    /// How `places` knows each source.
    pub holders: Vec<Holder>,

    // What `render` starts from.
    /// The live value, if it can be read in this format.
    pub live: Option<(&'a Value, &'a Split)>,
    /// The base as it was written, which is better than any text that we could make for it.
    pub base_text: Option<&'a Value>,
    /// Whether another writer's layout of the base stays when our last entry goes.
    pub follows_layout: bool,
    /// Whether entries were adopted, so that a comment directly above one of ours is about it.
    pub has_adopted: bool,
    /// The texts whose layout and comments the next value keeps. The first that can be edited is used.
    pub templates: Vec<Cow<'a, str>>,
    /// The text of `footer`, if the value is new and so gets its comments.
    pub new_footer: &'a str,
    /// The live entries that one of their sources has dropped. If another still gives one, its spelling is used.
    pub dropped: HashMap<Digest, &'a Entry>,
    pub container: Option<Container>,
    last_rendered: RefCell<Option<Rc<RenderedValue>>>,
}

impl<'a> FixedEntries<'a> {
    pub fn new(format: &'a Format, base: &'a [Entry], init: InitOrFooter<'a>, footer: InitOrFooter<'a>) -> Self {
        let mut fixed = Self {
            format,
            base,
            shares_entries: format.is_splittable(),
            before: Vec::new(),
            after: Vec::new(),
            table: Table::new(),
            overruled: Vec::new(),
            shadowed: Vec::new(),
            places: EntryOrder::default(),
            holders: Vec::new(),
            live: None,
            base_text: None,
            follows_layout: false,
            has_adopted: false,
            templates: Vec::new(),
            new_footer: "",
            dropped: HashMap::default(),
            container: None,
            last_rendered: RefCell::default(),
        };
        let mut overlap = BaseOverlap::find(if fixed.shares_entries { base } else { &[] }, init, footer);
        let in_endings = overlap.in_endings();
        for (index, entry) in base.iter().enumerate() {
            fixed.table.add(entry, Contributor::Base);
            let stays = if in_endings.contains(&index) { format::empty_list_of(entry) } else { Some(entry.clone()) };
            fixed.before.extend(stays.map(|entry| (entry, Contributor::Base)));
        }
        for (entry, is_shadowed) in init.given.iter().zip(overlap.init) {
            if is_shadowed {
                fixed.shadowed.push((entry, Contributor::Init));
            } else if fixed.try_claim(entry, Contributor::Init) {
                fixed.before.push((entry.clone(), Contributor::Init));
            }
        }
        for (entry, is_shadowed) in footer.given.iter().zip(overlap.footer) {
            if is_shadowed {
                fixed.shadowed.push((entry, Contributor::Footer));
            } else if fixed.try_claim(entry, Contributor::Footer) {
                fixed.after.push((entry.clone(), Contributor::Footer));
            }
            if let Some(ending) = entry.sequence().and_then(|list| overlap.endings.get_mut(&list))
                && ending.front().is_some_and(|next| base[*next].digest == entry.digest)
            {
                let blanks = ending.iter().skip(1).take_while(|next| base[**next].is_blank()).count();
                fixed.after.extend(ending.drain(..=blanks).map(|index| (base[index].clone(), Contributor::Ending)));
            }
        }
        fixed
    }

    /// Takes the entry's slots, or else notes the conflict.
    fn try_claim(&mut self, entry: &Entry, contributor: Contributor) -> bool {
        if let Some((claim, held)) = self.table.clash(entry) {
            let detail = entry.describe_conflict(claim, held.value, held.occupant.describe());
            let problem = Diagnostic::new(Reason::Conflict, detail).at(entry.line);
            self.overruled.push(problem.about(Reason::Conflict, contributor.field()));
            return false;
        }
        self.table.add(entry, contributor);
        true
    }

    /// The entries that are written for the base, `init`, `footer` or the base's ending.
    pub fn of(&self, contributor: Contributor) -> impl Iterator<Item = &Entry> {
        self.before.iter().chain(&self.after).filter(move |(_, own)| *own == contributor).map(|(entry, _)| entry)
    }

    pub fn winners<'e>(&'e self, fragments: impl Iterator<Item = &'e [Entry]>) -> Winners<'e> {
        let given = fragments
            .enumerate()
            .flat_map(|(index, entries)| entries.iter().map(move |entry| (entry, Contributor::Source(index))));
        Winners::among(self.before.iter().map(|(entry, contributor)| (entry, *contributor)).chain(given))
    }

    /// Every entry to write, in order. `fragments` has the entries of each source.
    pub fn lay_out<'e>(&'e self, fragments: impl IntoIterator<Item = &'e [Entry]>) -> Vec<Placed<'e>> {
        let fragments = Vec::from_iter(fragments);
        let (merged, contributors) = in_merge_order(self, &fragments);
        let place = |index: usize| (merged[index].entry, contributors[index]);
        let mut placed: Vec<_> = match self.places.order(&merged) {
            Some(order) => order.into_iter().map(place).collect(),
            None => (0..merged.len()).map(place).collect(),
        };
        if !self.format.orders_keys() {
            return placed;
        }
        let init: Vec<_> = self.of(Contributor::Init).collect();
        let live = self.live.as_ref().map_or(&[][..], |(_, split)| &split.entries);
        key_lines::choose_spellings(self.format, &mut placed, &fragments, live);
        let has_changed = |source: usize| !self.places.is_as_recorded(self.holders[source], fragments[source]);
        key_lines::move_down(self.format, placed, &fragments, &init, has_changed)
    }

    /// The text for a layout. It is rendered and read back once, however many checks ask for it.
    pub(super) fn rendered(&self, placed: &[Placed<'_>]) -> Rc<RenderedValue> {
        let mut last = self.last_rendered.borrow_mut();
        last.take_if(|rendered| !rendered.is_of(placed));
        last.get_or_insert_with(|| Rc::new(render(self, placed))).clone()
    }

    /// The last text is found by the meaning of its entries, so it must be dropped when their spelling may change.
    pub(super) fn forget_rendered(&self) {
        self.last_rendered.take();
    }

    pub fn value(&self, placed: &[Placed<'_>]) -> Value {
        self.rendered(placed).value.clone()
    }

    /// What the ledger must remember of the order of `value`, which is made of `fragments`.
    pub fn order<'e>(&'e self, fragments: impl Iterator<Item = &'e [Entry]>, value: &Value) -> Order {
        let (merged, _) = in_merge_order(self, &fragments.collect::<Vec<_>>());
        if !self.format.is_tree() {
            return self.places.remember(&merged, &[]);
        }
        match &*self.last_rendered.borrow() {
            Some(rendered) if rendered.value == *value => {
                self.places.remember(&merged, rendered.read_back(self).unwrap_or_default())
            }
            _ => self.places.remember(&merged, &self.format.split(value).unwrap_or_default().entries),
        }
    }
}
