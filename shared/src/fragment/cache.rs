//! Sifted objects, kept by version. What one account has read is never served to another.

use std::sync::Arc;

use foldhash::HashMap;

use super::{crowd_out, limit_memory};
use crate::{
    api::{LabelSet, MergeTarget, Name, ObjectRef},
    format::{Digest, Hasher},
    select::{Body, Catalog, Feed, Sifted},
    sops::Unwrapped,
};

#[derive(Clone, Default)]
pub struct FragmentCache(HashMap<ObjectRef, Vec<Item>>);

#[derive(Clone)]
struct Item {
    occasion: Arc<Occasion>,
    version: Box<str>,
    namespace_labels: Option<LabelSet>,
    cost: usize,
    unwrapped: Option<Arc<Unwrapped>>,
    /// None if it was crowded out.
    sifted: Option<Arc<Sifted>>,
}

/// All of a feed that sifting depends on.
#[derive(PartialEq)]
struct Occasion {
    merge_source: Name,
    account: Option<Name>,
    pattern: String,
    settings: Digest,
}

fn occasions(merge_target: Option<&MergeTarget>, feeds: &[Feed]) -> Vec<Arc<Occasion>> {
    let settings = merge_target.map(|it| (&it.spec.data, it.spec.target_kind));
    let keys = Digest::of("keys", serde_json::to_string(&settings).unwrap_or_default());
    let occasion = |feed: &Feed| {
        let (spec, mut hasher) = (&feed.merge_source.spec, Hasher::new("occasion"));
        hasher.add(keys).add(&spec.target.data).add([u8::from(spec.decryption.is_some())]);
        if let Some((_, keys)) = &feed.age_keys {
            // The debug form of a body has its version, and none of its values.
            hasher.add(format!("{keys:?}"));
        }
        let (merge_source, account) = (feed.merge_source.name(), feed.account.clone());
        Arc::new(Occasion { merge_source, account, pattern: spec.source.data.clone(), settings: hasher.finish() })
    };
    feeds.iter().map(occasion).collect()
}

impl FragmentCache {
    /// Gives the members what is known of them. One that was crowded out stays so, unless `feeds` are `all` of the
    /// MergeTarget's and have room for it now; it then wants its body again.
    pub fn fill(&self, merge_target: Option<&MergeTarget>, feeds: &mut [Feed], all: bool) {
        if self.0.is_empty() {
            return;
        }
        for (occasion, feed) in occasions(merge_target, feeds).into_iter().zip(&mut *feeds) {
            for member in feed.members.iter_mut().filter(|member| member.wants_body()) {
                let items = self.0.get(&member.id).into_iter().flatten();
                let mut items = items.filter(|it| {
                    (&it.version, &it.occasion.account, &it.occasion.pattern)
                        == (&member.version, &occasion.account, &occasion.pattern)
                });
                let is_same = |it: &&Item| it.occasion == occasion && it.namespace_labels == member.namespace_labels;
                if let Some(item) = items.clone().find(is_same) {
                    (member.cost, member.sifted) = (Some(item.cost), item.sifted.clone());
                    member.unwrapped.clone_from(&item.unwrapped);
                    match &item.sifted {
                        Some(sifted) => member.body = Body::Read(sifted.object.clone()),
                        None if all => {}
                        None => crowd_out(member),
                    }
                } else if let Some(whole) = items.find_map(|it| it.sifted.as_ref().filter(|it| !it.has_dropped_text()))
                {
                    member.body = Body::Read(whole.object.clone());
                }
            }
        }
        limit_memory(feeds);
    }

    /// Keeps the members that are sifted, unless `catalog` has another version by now.
    pub fn keep(&mut self, merge_target: Option<&MergeTarget>, feeds: &[Feed], catalog: &Catalog) {
        for (occasion, feed) in occasions(merge_target, feeds).into_iter().zip(feeds) {
            for member in feed.members.iter().filter(|member| !member.wants_body() && !member.awaits_a_key()) {
                let is_known = |item: &Item| {
                    item.sifted.as_ref().zip(member.sifted.as_ref()).is_some_and(|(own, new)| Arc::ptr_eq(own, new))
                };
                if self.0.get(&member.id).is_some_and(|items| items.iter().any(is_known)) {
                    continue;
                }
                let is_current = catalog.objects.get(&member.id).is_some_and(|head| head.version == member.version);
                let Some(cost) = member.cost.filter(|_| is_current) else { continue };
                let items = self.0.entry(member.id.clone()).or_insert_with(|| Vec::with_capacity(1));
                // Another gathering may have finished it meanwhile.
                let is_finished = |item: &Item| {
                    item.occasion == occasion
                        && (&item.version, &item.namespace_labels) == (&member.version, &member.namespace_labels)
                        && item.sifted.as_ref().is_some_and(|sifted| sifted.unfinished_since.is_none())
                };
                let is_unfinished = member.sifted.as_ref().is_some_and(|sifted| sifted.unfinished_since.is_some());
                if is_unfinished && items.iter().any(is_finished) {
                    continue;
                }
                items.retain(|item| item.occasion.merge_source != occasion.merge_source);
                items.push(Item {
                    occasion: occasion.clone(),
                    version: member.version.clone(),
                    namespace_labels: member.namespace_labels.clone(),
                    cost,
                    unwrapped: member.unwrapped.clone(),
                    sifted: member.sifted.clone(),
                });
            }
        }
    }

    /// Carries an object over a change that left its data alone.
    pub fn renumber(&mut self, id: &ObjectRef, from: &str, to: &str) {
        let items = self.0.get_mut(id).into_iter().flatten();
        items.filter(|item| *item.version == *from).for_each(|item| item.version = to.into());
    }

    pub fn remove(&mut self, id: &ObjectRef) {
        self.0.remove(id);
    }

    /// Keeps what `catalog` still has. With `rights`, also forgets what a service account has read.
    pub fn sweep(&mut self, catalog: &Catalog, rights: bool) {
        self.0.retain(|id, items| {
            items.retain(|Item { occasion, version, .. }| {
                catalog.objects.get(id).is_some_and(|head| head.version == *version)
                    && catalog.merge_sources.contains_key(&occasion.merge_source)
                    && !(rights && occasion.account.is_some())
            });
            !items.is_empty()
        });
    }
}
