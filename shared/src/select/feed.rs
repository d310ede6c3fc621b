//! A MergeSource together with the objects that it selects.

use std::{collections::BTreeSet, sync::Arc};

use super::{Body, Catalog, Head, Source, SourceData, Stage, cycle, rights};
use crate::{
    api::{Diagnostic, Kind, MergeSource, Name, ObjectRef, Reason, SALT_KEY, Value, name},
    sops::Keys,
};

#[derive(Clone)]
pub struct Feed {
    pub merge_source: Arc<MergeSource>,
    /// The service account that reads for it. None is the controller.
    pub account: Option<Name>,
    /// Why it may not feed the MergeTarget at all.
    pub not_allowed: Option<Diagnostic>,
    /// The Secret with the keys that decrypt its fragments.
    pub age_keys: Option<(ObjectRef, Body)>,
    /// Whether sops's key service can be asked for what those do not open. None in a preview.
    pub has_key_service: Option<bool>,
    /// In merge order.
    pub sources: Vec<Source>,
    /// Namespaces with objects that are selected or not depending on labels that are not known.
    pub unknown_namespaces: BTreeSet<Arc<str>>,
    /// Why it, or some of its sources, may have changed unseen. Those keep their entries, and the others go on.
    pub outage: Option<Diagnostic>,
}

impl Feed {
    /// What a MergeSource selects among `objects`. Nothing is fetched yet.
    pub fn select<'a>(
        catalog: &Catalog,
        merge_source: &Arc<MergeSource>,
        objects: impl IntoIterator<Item = (&'a ObjectRef, &'a Head)>,
    ) -> Self {
        let own_name = merge_source.name();
        let mut feed = Self {
            merge_source: merge_source.clone(),
            account: catalog.policy.account(&own_name, merge_source.spec.service_account_name.as_ref()),
            not_allowed: rights::not_allowed(catalog, merge_source),
            age_keys: merge_source.age_keys().map(|id| (id, Body::Unread)),
            has_key_service: catalog.policy.has_key_service,
            sources: Vec::new(),
            unknown_namespaces: BTreeSet::new(),
            outage: catalog.unlisted.get(&own_name.namespace).cloned(),
        };
        let mut owners = Vec::new();
        for (id, head) in objects {
            match catalog.selects(merge_source, id, &head.labels) {
                Some(true) => {
                    owners.push(head.own_annotations().managed_by.as_ref());
                    feed.sources.push(Source {
                        id: id.clone(),
                        labels: head.labels.clone(),
                        namespace_labels: catalog.namespaces.get(&id.name.namespace).cloned(),
                        version: head.version.clone(),
                        change_order: head.change_order,
                        mark: head.write_times.filter(|_| id.kind == Kind::Secret),
                        excluded: None,
                        unwrapped: None,
                        stage: Stage::Selected,
                    });
                }
                Some(false) => {}
                None => {
                    feed.unknown_namespaces.insert(id.name.namespace.clone());
                }
            }
        }
        // A target can have thousands of feeds with one source each.
        feed.sources.shrink_to_fit();
        rights::refuse_reading(catalog, &mut feed);
        if let Some(merge_target) = catalog.merge_target_of(merge_source) {
            rights::exclude_other_namespaces(merge_target, &mut feed);
            cycle::exclude_cycles(catalog, merge_target, &mut feed, &owners);
        }
        for source in feed.sources.iter_mut().filter(|source| source.needs_fetching()) {
            if let Some(outage) = catalog.unlisted.get(&source.id.name.namespace) {
                source.stage = Stage::Refused(outage.clone());
            }
        }
        feed
    }

    pub fn source(&self, id: &ObjectRef) -> Option<&Source> {
        let index = self.sources.binary_search_by(|source| source.id.cmp(id)).ok()?;
        Some(&self.sources[index])
    }

    /// Why it is not known what this feed gives. Every key that it could feed is then held.
    pub fn uncertainty(&self) -> Option<Diagnostic> {
        let name = self.merge_source.name();
        if let Some(error) = &self.merge_source.spec.undecodable {
            return Some(Diagnostic::new(Reason::InvalidSettings, format_args!("MergeSource {name}: {error}")));
        }
        if let Some(namespace) = self.unknown_namespaces.first() {
            let detail =
                format_args!("MergeSource {name} needs the labels of namespace {namespace}, which cannot be read");
            return Some(Diagnostic::new(Reason::Incomplete, detail));
        }
        let is_unread = |source: &&Source| source.excluded.is_none() && matches!(source.stage, Stage::Selected);
        if let Some(source) = self.sources.iter().find(is_unread) {
            return Some(unread(&source.id));
        }
        match &self.age_keys {
            Some((id, Body::Unread)) => Some(unread(id)),
            _ => None,
        }
    }

    /// None if it does not decrypt.
    pub(crate) fn decryption_keys(&self) -> Option<Result<Keys, Diagnostic>> {
        self.merge_source.spec.decryption.as_ref()?;
        let keys = match &self.age_keys {
            None => Ok(Keys::default()),
            Some((id, Body::Read(secret))) => Keys::of(secret, &id.name.to_string()),
            Some((_, Body::Refused(problem))) => Err(problem.clone()),
            Some((id, Body::Missing)) => {
                Err(Diagnostic::new(Reason::Decryption, format_args!("Secret {} of age keys does not exist", id.name)))
            }
            Some((id, Body::Unread)) => Err(unread(id)),
        };
        Some(keys.map(|keys| Keys { has_service: self.has_key_service, ..keys }))
    }

    /// Whether it could give something to this key, or to a key of this pattern.
    pub fn names(&self, key: &str) -> bool {
        let spec = &self.merge_source.spec;
        let could_name_any =
            spec.undecodable.is_some() && (spec.target.data.is_empty() || spec.target.data.contains("{key}"));
        self.not_allowed.is_none() && (could_name_any || name::overlap(&self.merge_source.target_pattern(), key))
    }

    /// The keys that it takes of one of its sources, in order, each with its value.
    pub fn fragments<'a>(&'a self, source: &'a Source) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let data = source.data().into_iter().flat_map(SourceData::iter);
        data.filter(|(key, _)| *key != SALT_KEY && name::matches(&self.merge_source.spec.source.data, key))
            .map(|(key, value)| (key.as_str(), value))
    }
}

fn unread(id: &ObjectRef) -> Diagnostic {
    Diagnostic::new(Reason::Incomplete, format_args!("{id} could not be read"))
}
