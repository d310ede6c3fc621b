//! Reviews a change that is about to be stored, and reports its problems in the words that its status would have.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cmmc_shared::{
    api::{MergeTarget, Name, Object},
    plan::broken_settings,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize as _, de::IgnoredAny};

use super::{
    dry_run::{DryRun, OtherSources, feeds_of},
    request::AdmissionRequest,
};
use crate::{
    client::{Client, Detail, Resource, Result},
    fetch::cache::Cache,
};

/// Whether a review is known to come from the API server. Anyone else can ask in any team's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Verified,
    Unknown,
}

/// The result of a review. The change is refused if there is an error.
#[derive(Default)]
pub struct Judgement {
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

pub struct Reviewer {
    pub caller: Caller,
    pub cache: Arc<Cache>,
    pub client: Client,
}

impl Reviewer {
    pub async fn review(&self, request: &AdmissionRequest) -> Result<Judgement> {
        if !request.object["metadata"]["deletionTimestamp"].is_null() {
            return Ok(Judgement::default());
        }
        match request.object["kind"].as_str() {
            Some("MergeTarget") => Ok(self.review_merge_target(request).await),
            Some("ConfigMap" | "Secret") => self.review_source(request).await,
            _ => Ok(Judgement::default()),
        }
    }

    /// Only the keys that change are judged, so that a broken MergeTarget can still be suspended or fixed in steps.
    async fn review_merge_target(&self, request: &AdmissionRequest) -> Judgement {
        let old = MergeTarget::decode(ObjectMeta::default(), &request.old_object);
        let mut new = MergeTarget::decode(ObjectMeta::default(), &request.object);
        new.spec.data.retain(|key, settings| old.spec.data.get(key) != Some(settings));
        let validator = new.spec.validator.as_ref().filter(|_| new.spec.validator != old.spec.validator);
        let forbidden = validator.and_then(|validator| self.cache.catalog().policy.forbids_validator(validator));
        let judge = move || {
            let mut errors = Vec::from_iter(forbidden.map(|cause| format!("spec.validator: {cause}")));
            for (key, problem) in broken_settings(&new) {
                errors.push(format!("{key}: {}: {problem}", problem.reason));
            }
            Judgement { errors, warnings: Vec::new() }
        };
        self.client.surroundings().planner.run(0, judge).await
    }

    async fn review_source(&self, request: &AdmissionRequest) -> Result<Judgement> {
        let Ok(new) = Object::deserialize(&request.object).map(Arc::new) else { return Ok(Judgement::default()) };
        let old = Object::deserialize(&request.old_object).ok();
        if old.as_ref().is_some_and(|old| old.data == new.data && old.metadata.labels == new.metadata.labels) {
            return Ok(Judgement::default());
        }
        let mut all = Judgement::default();
        for (merge_target, merge_sources) in self.routes(&new).await? {
            let dry_run = DryRun { reviewer: self, merge_target, merge_sources, old: old.as_ref(), new: &new };
            let mut judgement = dry_run.run(OtherSources::WithinBudget).await?;
            if !judgement.errors.is_empty() {
                // A write just before this one may have removed the cause, so catch up before refusing.
                self.cache.catch_up(&self.client, &dry_run.merge_target, &[]).await?;
                judgement = dry_run.run(OtherSources::All).await?;
            }
            all.errors.extend(judgement.errors);
            all.warnings.extend(judgement.warnings);
        }
        Ok(all)
    }

    /// The MergeTargets that `object` would feed, each with the MergeSources through which it would.
    ///
    /// A MergeSource counts only if it is allowed and may read the object. Otherwise any tenant could refuse and delay
    /// writes all over the cluster.
    async fn routes(&self, object: &Object) -> Result<BTreeMap<Name, BTreeSet<Name>>> {
        let id = object.id();
        let feeds = {
            let catalog = self.cache.catalog();
            // A target is never judged, because one merge could then block another.
            let is_target = catalog.claimants(&id).any(|claimant| claimant.local_target().as_ref() == Some(&id));
            if is_target { Vec::new() } else { feeds_of(&catalog, object) }
        };
        let mut routes: BTreeMap<Name, BTreeSet<Name>> = BTreeMap::new();
        for feed in feeds {
            let Ok(merge_target) = feed.merge_source.merge_target() else { continue };
            if feed.account.is_some() {
                let reader = self.client.acting_as(feed.account.as_ref());
                match reader.get::<IgnoredAny>(Resource::Objects(id.kind), &id.name, Detail::Metadata).await {
                    Ok(_) => {}
                    Err(error) if error.is_forbidden() => continue,
                    Err(error) => return Err(error),
                }
            }
            routes.entry(merge_target).or_default().insert(feed.merge_source.name());
        }
        Ok(routes)
    }
}
