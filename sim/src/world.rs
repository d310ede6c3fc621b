//! Who wrote what. The checks judge the controller by this alone, and never by the planner.
//!
//! A source's *share* is the set of its entries that belong in the target. Each edit, deletion or change of labels
//! gives it a new share. A controller that is behind may skip shares, but must never go back to one, or make one up.

use std::collections::BTreeMap;

use cmmc_shared::api::OnInvalid;

use crate::format::Entries;

#[derive(Clone, Default)]
pub struct World {
    pub sources: BTreeMap<String, Source>,
    /// Every object that the MergeTarget has named.
    pub targets: BTreeMap<String, Target>,
    /// The one that it names now.
    pub target: String,
    /// The label that the MergeSource selects by.
    pub label: String,
    /// The source that has the entry which moves.
    pub carrier: Option<&'static str>,
    pub is_suspended: bool,
    /// Once it has, a first merge may pair an old selector with new labels, and leave a source to the next write.
    pub has_changed_selector: bool,
    /// Whether the MergeTarget has named no other since it was created.
    pub is_first_target: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Fragment {
    /// The object does not exist, or lacks the label.
    #[default]
    Absent,
    Valid(Entries),
    Invalid,
}

#[derive(Clone, Default)]
pub struct Source {
    pub namespace: &'static str,
    pub fragment: Fragment,
    /// Its shares so far, from the one that a target last showed. It may have had none before them.
    pub shares: Vec<Entries>,
    /// Whether it was ever invalid, unreadable or refused. A target that never had its entries may then lack them.
    pub was_rejected: bool,
    /// The share that a pin gives it.
    pub pinned: Option<Entries>,
}

#[derive(Clone, Default)]
pub struct Target {
    pub tenure: Tenure,
    /// If another writer has deleted it, the base that must come back with it.
    pub lost_base: Option<Entries>,
    /// If it was kept by hand and then adopted, its entries in the order that they had.
    pub adopted: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tenure {
    #[default]
    Named,
    /// The MergeTarget is deleted or names another object, and the controller may not know that yet.
    GivenUp,
    Released,
}

impl Source {
    pub fn give(&mut self, fragment: Fragment, on_invalid: OnInvalid) {
        self.was_rejected |= fragment == Fragment::Invalid;
        self.fragment = fragment;
        self.select(on_invalid);
    }

    /// Adds the share that its fragment stands for. An invalid one keeps whichever share the target has.
    pub fn select(&mut self, on_invalid: OnInvalid) {
        self.shares.extend(self.due(on_invalid));
    }

    pub fn pin(&mut self, share: Entries) {
        self.shares.push(share.clone());
        self.pinned = Some(share);
    }

    pub fn unpin(&mut self, on_invalid: OnInvalid) {
        self.pinned = None;
        self.select(on_invalid);
    }

    pub fn deselect(&mut self) {
        self.shares.push(Entries::new());
    }

    /// What the target must have of it in the end. None is whatever was last accepted.
    pub fn due(&self, on_invalid: OnInvalid) -> Option<Entries> {
        match &self.fragment {
            _ if self.pinned.is_some() => self.pinned.clone(),
            Fragment::Valid(entries) => Some(entries.clone()),
            Fragment::Invalid if on_invalid != OnInvalid::Drop => None,
            Fragment::Invalid | Fragment::Absent => Some(Entries::new()),
        }
    }

    /// Takes in that a target now has this share. False if that is neither the last one shown nor a later one.
    pub fn show(&mut self, share: &Entries) -> bool {
        let position = self.shares.iter().position(|other| other == share);
        position.map(|position| drop(self.shares.drain(..position))).is_some()
    }
}

impl World {
    pub fn invalid_sources(&self) -> impl Iterator<Item = (&String, &Source)> {
        self.sources.iter().filter(|(_, source)| source.fragment == Fragment::Invalid && source.pinned.is_none())
    }

    pub fn set_tenure(&mut self, tenure: Tenure) {
        self.targets.entry(self.target.clone()).or_default().tenure = tenure;
    }
}
