//! The MergeRevisions must tell what each source had in the target, or else show a gap.

use anyhow::{Result, ensure};
use cmmc_shared::{
    api::{Object, Subject},
    history::History,
};

use super::progress::View;
use crate::{
    api::Kind,
    format::{Entries, MOVER, by},
    journal::count,
    setting,
};

impl View<'_> {
    pub fn history(&self) -> Result<History> {
        let uid = self.server.get(&setting::merge_target()).map(|it| it.value["metadata"]["uid"].clone());
        let all = self.server.all().into_iter().filter(|(key, _)| key.kind == Kind::MERGE_REVISION);
        let own = all.filter(|(_, it)| Some(&it.value["metadata"]["ownerReferences"][0]["uid"]) == uid.as_ref());
        Ok(History::new(own.map(|(_, it)| serde_json::from_value(it.value["spec"].clone())).collect::<Result<_, _>>()?))
    }

    pub fn target(&self) -> Result<Option<Object>> {
        let stored = self.targets.get(&self.setting.target(&self.world.target));
        Ok(stored.map(|it| serde_json::from_value(it.value.clone())).transpose()?)
    }

    /// From the target as it is now, each revision must lead back to the one before, until a gap or a pruned one.
    ///
    /// A process that ends between storing a revision and pruning leaves one too many, until the next change.
    pub fn history_is_true(&self, restarts: usize) -> Result<()> {
        let (history, Some(target)) = (self.history()?, self.target()?) else { return Ok(()) };
        ensure!(
            history.0.len() <= self.setting.history_limit as usize + restarts.min(self.setting.history_limit as usize),
            "there are {} revisions",
            history.0.len()
        );
        if !history.is_current(&target) || history.0.iter().any(|revision| revision.gap) {
            history.0.first().into_iter().for_each(|_| count("met: gap in the history"));
        }
        // A held key may lack what another writer has removed.
        if !history.is_current(&target) || self.is_held() || self.setting.target_kind == Kind::SECRET {
            return Ok(());
        }
        let (live, mut next) = (self.entries()?, None);
        for (name, source) in self.world.sources.iter().filter(|(name, _)| *name != MOVER) {
            let read = |text: &Option<String>| {
                text.as_ref().map(|it| self.setting.format.read(it).map(|it| by(name, &it))).transpose()
            };
            let mut had: Option<Entries> = Some(by(name, &live)).filter(|_| !source.was_rejected);
            for revision in history.0.iter().rev() {
                if next.replace(revision.revision).is_some_and(|next| next > revision.revision + 1) {
                    break;
                }
                let own = format!("{}/{name}", source.namespace);
                for change in revision.changes.iter().filter(|it| it.of == Subject::Source) {
                    if change.source == own {
                        let after = read(&change.after)?;
                        ensure!(
                            had.is_none() || had == after,
                            "revision {} gives {name} {after:?}, not {had:?}",
                            revision.revision
                        );
                        had = read(&change.before)?;
                    } else if change.source.is_empty() {
                        had = None;
                    }
                }
                if revision.gap || revision.first {
                    break;
                }
            }
            next = None;
        }
        Ok(())
    }
}
