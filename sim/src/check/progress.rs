//! What must come to hold once the faults have stopped.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};
use cmmc_shared::{api::OnInvalid, contract};
use serde_json::Value;

use super::versions::{is_managed, merged};
use crate::{
    api::{Key, Server},
    format::{Format, INTRUDER, OWNER, author, by},
    setting::{self, KEY, NAMESPACES, Setting},
    world::{Tenure, World},
};

/// The cluster, beside what was done to it.
pub struct View<'a> {
    pub server: &'a Server,
    pub targets: &'a Server,
    pub setting: &'a Setting,
    pub world: &'a World,
}

impl View<'_> {
    /// Everything is as planned, and the statuses say so.
    pub fn is_settled(&self) -> Result<()> {
        self.former_targets_are_released()?;
        self.problems_name_the_invalid_sources()?;
        self.contracts_are_published(self.setting.has_contracts())?;
        self.is_ready(&setting::merge_source(), "True")?;
        if self.is_held() {
            return self.is_ready(&setting::merge_target(), "Unknown");
        }
        self.target_has_its_planned_value()?;
        self.is_ready(&setting::merge_target(), "True")
    }

    /// Each namespace has one with the label that is selected now, or none has one.
    pub fn contracts_are_published(&self, are_due: bool) -> Result<()> {
        for namespace in NAMESPACES {
            let stored = self.server.get(&setting::contract(namespace));
            let text = stored.as_ref().and_then(|it| it.value["data"][contract::KEY].as_str());
            let is_current = text.map(|text| text.contains(&format!("{}:", self.world.label)));
            ensure!(is_current == are_due.then_some(true), "the contract in {namespace} is {text:?}");
        }
        Ok(())
    }

    pub fn is_held(&self) -> bool {
        self.setting.on_invalid == OnInvalid::Hold && self.world.invalid_sources().next().is_some()
    }

    pub fn entries(&self) -> Result<Vec<String>> {
        self.setting.entries(self.targets.get(&self.setting.target(&self.world.target)).as_deref())
    }

    pub fn has(&self, entry: &String) -> Result<()> {
        ensure!(self.entries()?.contains(entry), "the target lacks {entry}");
        Ok(())
    }

    /// The value that was deleted is back, in its order. A held key comes back with the edits that were waiting.
    pub fn is_restored(&self, lost: &[String]) -> Result<()> {
        let target = self.targets.get(&self.setting.target(&self.world.target));
        ensure!(lost.is_empty() || target.is_some_and(|it| it.value["data"][KEY].is_string()), "the key is not back");
        if self.is_held() {
            let mut kept = self.world.invalid_sources().flat_map(|(name, _)| by(name, lost));
            return kept.try_for_each(|entry| self.has(&entry));
        }
        let entries = self.entries()?;
        ensure!(entries == lost, "the target had {lost:?}, and is restored with {entries:?}");
        Ok(())
    }

    pub fn former_targets_are_released(&self) -> Result<()> {
        for (name, _) in self.world.targets.iter().filter(|(_, target)| target.tenure != Tenure::Named) {
            let target = self.targets.get(&self.setting.target(name));
            let left = merged(&self.setting.entries(target.as_deref())?);
            ensure!(left.is_empty() && !target.as_deref().is_some_and(is_managed), "{name} is not released: {left:?}");
        }
        Ok(())
    }

    fn target_has_its_planned_value(&self) -> Result<()> {
        let entries = self.entries()?;
        ensure!(by(INTRUDER, &entries).is_empty(), "another writer's edit is not undone");
        for (name, source) in &self.world.sources {
            let (found, due) = (by(name, &entries), source.due(self.setting.on_invalid));
            ensure!(
                due.as_ref().is_none_or(|due| *due == found),
                "{name} has {found:?} in the target, and not {due:?}"
            );
        }
        let place = |entry: &String| {
            let name = Some(author(entry)).filter(|name| *name != OWNER)?;
            self.world.sources.get_key_value(name).map(|(name, source)| (source.namespace, name))
        };
        let adopted = self.world.targets.get(&self.world.target).map_or(&[][..], |target| &target.adopted);
        // Under the other strategies, another writer may have changed the order.
        if self.setting.format == Format::Concat {
            let staying = entries.iter().filter_map(|entry| adopted.iter().position(|old| old == entry));
            let is_in_order =
                if adopted.is_empty() { entries.iter().is_sorted_by_key(place) } else { staying.is_sorted() };
            ensure!(is_in_order, "the order is wrong: {entries:?}");
        }
        Ok(())
    }

    /// The sources that the MergeTarget's status blames.
    pub fn blamed(&self) -> Result<BTreeSet<String>> {
        let status = self.status(&setting::merge_target())?;
        let sources = status["problems"].as_array().into_iter().flatten().filter_map(|it| it["source"].as_str());
        Ok(sources.filter_map(|source| source.split_once('/')).map(|(_, name)| name.to_owned()).collect())
    }

    fn problems_name_the_invalid_sources(&self) -> Result<()> {
        let invalid: BTreeSet<_> = self.world.invalid_sources().map(|(name, _)| name.clone()).collect();
        let mut blamed = self.blamed()?;
        blamed.retain(|name| self.world.sources.contains_key(name));
        ensure!(blamed == invalid, "the status blames {blamed:?}, and not {invalid:?}");
        Ok(())
    }

    /// `Ready`, if the status is about the current spec.
    pub fn ready(&self, resource: &Key) -> Result<Value> {
        let status = self.status(resource)?;
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        conditions.find(|condition| condition["type"] == "Ready").cloned().context("the status has no Ready")
    }

    fn is_ready(&self, resource: &Key, status: &str) -> Result<()> {
        let ready = self.ready(resource)?;
        ensure!(ready["status"] == status, "Ready of {} is not {status}: {ready}", resource.name);
        Ok(())
    }

    fn status(&self, resource: &Key) -> Result<Value> {
        let object = self.server.get(resource).with_context(|| format!("{} is gone", resource.name))?;
        let (status, generation) = (&object.value["status"], &object.value["metadata"]["generation"]);
        ensure!(status["observedGeneration"] == *generation, "the status of {} is out of date", resource.name);
        Ok(status.clone())
    }
}
