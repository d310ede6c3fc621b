//! Gathers what the next value has whichever fragments are admitted: the base, `init` and `footer`, the text whose
//! layout it keeps, and the order that it starts from.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::PreparedKey;
use crate::{
    api::KeySettings,
    format::{self, Digest, Entry, Tally, comments, differ},
    ledger::{Basis, Holder, Owner},
    plan::{
        admit::{EntryOrder, FixedEntries, InitOrFooter, OrderedEntry},
        concat,
    },
};

pub fn fixed_entries<'a>(prepared: &'a PreparedKey<'_>) -> FixedEntries<'a> {
    let PreparedKey { key, reader, format, ownership, base_text, .. } = prepared;
    let init = if concat::uses_init(format, ownership.created) { &*prepared.init } else { &[] };
    let init = InitOrFooter { given: init, had: ownership.of(Owner::Init) };
    let footer = InitOrFooter { given: &reader.footer.entries, had: ownership.of(Owner::Footer) };
    let mut fixed = FixedEntries::new(format, &ownership.base, init, footer);
    // Where several texts have the same entries, one that is there already is the best.
    if format.is_splittable() && !format.has_one_entry() {
        fixed.live = key.stored.live.zip(ownership.live.as_ref());
        fixed.base_text = Some(base_text);
        fixed.follows_layout = key.keeps_foreign();
        fixed.has_adopted = key.has_adopted();
        fixed.templates = templates(prepared);
        if fixed.live.is_none() && base_text.is_empty() {
            fixed.new_footer = &key.item.settings.footer;
        }
    }
    if format.is_tree() {
        fixed.dropped = dropped(prepared);
    }
    fixed.places = places(prepared);
    fixed.holders = key.fragments.iter().filter_map(|fragment| holder(fragment.owner, fragment.order)).collect();
    fixed.container = (fixed.live.as_ref().and_then(|(_, split)| split.container))
        .or(reader.init.container)
        .or(reader.footer.container)
        .or_else(|| prepared.inputs.iter().find_map(|input| input.check_result.container));
    if ownership.base_before_tree.is_some() {
        // Nothing would show later whose a comment is, so those of the fragments go now.
        fixed.live.take_if(|(live, _)| comments::has_comment_beyond(format, live, base_text));
    }
    fixed
}

/// The live entries that one of their sources no longer gives.
fn dropped<'a>(prepared: &'a PreparedKey<'_>) -> HashMap<Digest, &'a Entry> {
    let inputs: HashMap<_, _> = prepared.inputs.iter().map(|input| (input.fragment.owner, input)).collect();
    let mut dropped = HashMap::default();
    for (owner, had) in prepared.ownership.ours.iter().filter(|(owner, _)| owner.is_source()) {
        let has = match inputs.get(owner) {
            Some(input) if input.check_result.problem.is_some() || !differ(had, &input.entries) => continue,
            Some(input) => Tally::of(&*input.entries),
            None => Tally::default(),
        };
        dropped.extend(had.iter().filter(|entry| has.get(entry.digest) == 0).map(|entry| (entry.digest, entry)));
    }
    dropped
}

/// The texts to edit into the next value, the best first. With none, the value is written anew, which is faster.
fn templates<'a>(prepared: &'a PreparedKey<'_>) -> Vec<Cow<'a, str>> {
    let PreparedKey { key, format, ownership, base_text, .. } = prepared;
    if let (Some(live), Some(split), None) = (key.stored.live, &ownership.live, &ownership.base_before_tree) {
        // The layout of one syntax is of no use in another.
        let has_same_syntax = key.stored.record().is_none_or(|record| record.format.has_syntax_of(format));
        let is_as_we_write_it = || format.join(split.entries.iter().filter(|entry| !entry.latent), None) == *live;
        let has_layout = has_same_syntax && (key.has_adopted() || !ownership.base.is_empty() || !is_as_we_write_it());
        return if has_layout { Vec::from_iter(live.text().map(Cow::from)) } else { Vec::new() };
    }
    if !base_text.is_empty() {
        let saved = key.stored.status.map(|status| &*status.layout).filter(|text| !text.is_empty());
        return saved.into_iter().chain(base_text.text()).map(Cow::from).collect();
    }
    let KeySettings { init, footer, .. } = key.item.settings;
    let mut texts = vec![Cow::from(format::concat::join([init.as_str(), footer], None)), init.into()];
    texts.retain(|text| !format.comments(text).is_empty());
    texts
}

/// The order to start from: that of the live value, or the one that was last written.
fn places(prepared: &PreparedKey<'_>) -> EntryOrder {
    let PreparedKey { key, format, ownership, .. } = prepared;
    let orders: HashMap<_, _> = key.fragments.iter().map(|fragment| (fragment.owner, fragment.order)).collect();
    let given = |owner, entry| OrderedEntry {
        entry,
        holder: holder(owner, orders.get(&owner).copied().unwrap_or_default()),
        is_last: owner == Owner::Footer,
    };
    // Under `Overwrite` another writer's order is undone, wherever the record knows better.
    let follows_live = key.keeps_foreign() || ownership.order.basis != Basis::Recorded;
    let mut places = if follows_live && key.stored.live.is_some() {
        let live = with_footer_last(&ownership.layout).into_iter().map(|(owner, entry)| given(*owner, entry));
        EntryOrder::of_live(live, &ownership.order, key.stored.salt)
    } else {
        let base = ownership.base.iter().map(|entry| (Owner::Base, entry));
        let written = base.chain(last_written(prepared)).map(|(owner, entry)| given(owner, entry));
        EntryOrder::of_record(written, &ownership.order, key.stored.salt)
    };
    places.orders_keys = format.orders_keys();
    for owned in ownership.recorded() {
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
fn last_written<'a>(prepared: &'a PreparedKey<'_>) -> Vec<(Owner, &'a Entry)> {
    let PreparedKey { format, ownership, .. } = prepared;
    let mut seen = Tally::of(ownership.of(Owner::Footer));
    let mut entries = Vec::new();
    for owner in ownership.recorded().iter().map(|owned| owned.owner).filter(|owner| *owner != Owner::Footer) {
        for entry in ownership.of(owner) {
            let is_always_written = !format.is_splittable() || (owner == Owner::Init && entry.can_repeat());
            if is_always_written || entry.copy >= seen.get(entry.digest) {
                seen.add(entry.digest);
                entries.push((owner, entry));
            }
        }
    }
    entries
}

/// `footer` ends its list, so what another writer has appended must go ahead of it. Where `init` opens what `footer`
/// closes, that goes ahead of `init` too.
fn with_footer_last(layout: &[(Owner, Entry)]) -> Vec<&(Owner, Entry)> {
    let mut opened_at = HashMap::default();
    let mut closed = HashSet::default();
    let mut ranked = Vec::with_capacity(layout.len());
    for (index, item @ (owner, entry)) in layout.iter().enumerate() {
        // The even ranks are left free for the entries that move.
        let mut rank = 2 * index + 1;
        match (owner, entry.sequence()) {
            (Owner::Init, Some(list)) => _ = opened_at.entry(list).or_insert(index),
            (Owner::Footer, Some(list)) => _ = closed.insert(list),
            (Owner::Base, Some(list)) if closed.contains(&list) => {
                rank = opened_at.get(&list).map_or(rank, |init| 2 * init);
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
