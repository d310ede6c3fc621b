//! The cluster as it is now, beside what was done to it. The checks read both through this.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Context as _, Result, ensure};
use cmmc_shared::{api::OnInvalid, history::History};
use serde_json::Value;

use super::{progress, versions::is_managed};
use crate::{
    api::{Key, Kind, Object, Server},
    setting::{self, KEY, Setting},
    world::World,
};

pub struct View<'a> {
    pub server: &'a Server,
    pub targets: &'a Server,
    pub setting: &'a Setting,
    pub world: &'a World,
}

impl View<'_> {
    /// Everything is as planned, and the statuses say so.
    pub fn is_settled(&self) -> Result<()> {
        progress::check(self)
    }

    pub fn former_targets_are_released(&self) -> Result<()> {
        progress::former_targets_are_released(self)
    }

    /// The target that the MergeTarget names, if it exists.
    pub fn stored_target(&self) -> Option<Arc<Object>> {
        self.targets.get(&self.setting.target(&self.world.target))
    }

    /// The same, as the plugin reads it.
    pub fn target(&self) -> Result<Option<cmmc_shared::api::Object>> {
        let Some(stored) = self.stored_target() else { return Ok(None) };
        Ok(Some(serde_json::from_value(stored.value.clone())?))
    }

    pub fn is_managed(&self) -> bool {
        self.stored_target().as_deref().is_some_and(is_managed)
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.stored_target().is_some_and(|target| target.value["data"][key].is_string())
    }

    pub fn is_held(&self, key: &str) -> bool {
        self.setting.on_invalid == OnInvalid::Hold
            && self.world.invalid_sources().any(|(_, source)| source.target_key() == key)
    }

    /// The entries of the main key.
    pub fn entries(&self) -> Result<Vec<String>> {
        self.entries_in(KEY)
    }

    pub fn entries_in(&self, key: &str) -> Result<Vec<String>> {
        self.setting.entries_in(self.stored_target().as_deref(), key)
    }

    pub fn has(&self, entry: &String) -> Result<()> {
        ensure!(self.setting.entries(self.stored_target().as_deref())?.contains(entry), "the target lacks {entry}");
        Ok(())
    }

    /// The sources that the MergeTarget's status blames.
    pub fn blamed(&self) -> Result<BTreeSet<String>> {
        let mut blamed = BTreeSet::new();
        for name in self.world.sources.keys() {
            if self.problem_of(name)?.is_some() {
                blamed.insert(name.clone());
            }
        }
        Ok(blamed)
    }

    /// What the MergeTarget's status says is wrong with this source.
    pub fn problem_of(&self, name: &str) -> Result<Option<Value>> {
        let source = &self.world.sources[name];
        let Some(object) = source.qualified_name() else { return Ok(None) };
        let is_about_source = |problem: &&Value| {
            // An object that cannot be read has no known key, so under a pattern its problem names none of them.
            let key = problem["key"].as_str().unwrap_or_default();
            problem["source"] == object && (key == source.target_key() || !self.setting.keys().contains(&key))
        };
        Ok(self.status_list(&setting::merge_target(), "problems")?.iter().find(is_about_source).cloned())
    }

    /// Whether the MergeTarget's status has a problem with this reason.
    pub fn has_problem(&self, reason: &str) -> Result<bool> {
        Ok(self.status_list(&setting::merge_target(), "problems")?.iter().any(|problem| problem["reason"] == reason))
    }

    /// `Ready`, if the status is about the current spec.
    pub fn ready(&self, resource: &Key) -> Result<Value> {
        let conditions = self.status_list(resource, "conditions")?;
        conditions.into_iter().find(|condition| condition["type"] == "Ready").context("the status has no Ready")
    }

    fn status_list(&self, resource: &Key, field: &str) -> Result<Vec<Value>> {
        let object = self.server.get(resource).with_context(|| format!("{} is gone", resource.name))?;
        let status = &object.value["status"];
        let is_current = status["observedGeneration"] == object.value["metadata"]["generation"];
        ensure!(is_current, "the status of {} is out of date", resource.name);
        Ok(status[field].as_array().cloned().unwrap_or_default())
    }

    /// Whether this MergeRevision belongs to the MergeTarget that exists now.
    pub fn owns(&self, revision: &Object) -> bool {
        let owner = &revision.value["metadata"]["ownerReferences"][0]["uid"];
        let merge_target = self.server.get(&setting::merge_target());
        merge_target.is_some_and(|merge_target| merge_target.value["metadata"]["uid"] == *owner)
    }

    pub fn history(&self) -> Result<History> {
        let mut revisions = Vec::new();
        for (key, object) in self.server.all() {
            if key.kind == Kind::MERGE_REVISION && self.owns(&object) {
                revisions.push(serde_json::from_value(object.value["spec"].clone())?);
            }
        }
        Ok(History::new(revisions))
    }
}
