//! Who wrote what. The checks judge the controller by this alone, and never by the planner.
//!
//! A source's *share* is the set of its entries that belong in the target. Each edit, deletion or change of labels
//! gives it a new share. A controller that is behind may skip shares, but must never go back to one, or make one up.

use std::collections::BTreeMap;

use cmmc_shared::api::OnInvalid;

use crate::{format::Entries, route::Route};

#[derive(Clone, Default)]
pub struct World {
    /// Each fragment, by the author of its entries.
    pub sources: BTreeMap<String, Source>,
    /// Every object that the MergeTarget has named.
    pub targets: BTreeMap<String, Target>,
    /// The one that it names now.
    pub target: String,
    /// The label that the main MergeSource selects by.
    pub label: String,
    /// The source that has the entry which moves.
    pub carrier: Option<&'static str>,
    /// Every well-formed fragment so far.
    pub orders: Vec<FragmentOrder>,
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
    /// It must be rejected: for its syntax, a rule, a quota or a conflict.
    Invalid,
}

/// Where one version of a fragment asks for its entries to be.
#[derive(Clone)]
pub struct FragmentOrder {
    /// The `order` of its MergeSource.
    pub order: i32,
    pub entries: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Source {
    pub namespace: &'static str,
    /// The name of the object that has the fragment. None stands for one entry that other sources give.
    pub object: Option<String>,
    pub route: Route,
    pub fragment: Fragment,
    /// Whether only the validator finds fault with that fragment.
    pub is_poisoned: bool,
    /// Its shares so far, from the one that a target last showed. It may have had none before them.
    pub shares: Vec<Entries>,
    /// Whether it has been invalid since a target last showed its newest share.
    pub was_rejected: bool,
    /// Whether a right or a policy has been in its way since the cluster last settled.
    pub was_refused: bool,
    /// The share that a pin gives it.
    pub pinned: Option<Entries>,
}

#[derive(Clone, Default)]
pub struct Target {
    pub tenure: Tenure,
    /// For each key that another writer has deleted, the base that must come back with it.
    pub lost_bases: BTreeMap<&'static str, Entries>,
    /// If it was kept by hand and then adopted, the entries of its main key in the order that they had.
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
    pub fn target_key(&self) -> &'static str {
        self.route.target_key(self.namespace)
    }

    /// The object, as a status and a revision name it.
    pub fn qualified_name(&self) -> Option<String> {
        Some(format!("{}/{}", self.namespace, self.object.as_ref()?))
    }

    pub fn give(&mut self, fragment: Fragment, on_invalid: OnInvalid) {
        self.was_rejected |= fragment == Fragment::Invalid;
        self.fragment = fragment;
        self.is_poisoned = false;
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

    /// From now on, no target may show a share from before the newest.
    pub fn forget_earlier_shares(&mut self) {
        self.shares.drain(..self.shares.len() - 1);
    }

    /// `adopt` has given it `held`. That is its share until the controller accepts its newest fragment.
    pub fn adopt(&mut self, held: Entries) {
        self.forget_earlier_shares();
        self.shares.insert(0, held);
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

    /// Whether a target that never had its entries may lack them.
    pub fn may_be_left_out(&self) -> bool {
        self.was_rejected || self.was_refused
    }

    /// Takes in that a write has left it this share. If another writer has removed an entry that its refused fragment
    /// no longer has, nothing can bring that back. What is left is then the share that the controller keeps.
    pub fn keep(&mut self, share: Entries) {
        let is_rest = self.shares.first().is_some_and(|shown| share.is_subset(shown));
        if self.was_refused && is_rest && !self.shares.contains(&share) {
            self.shares.insert(0, share);
        }
    }

    /// Takes in that a target now has this share. False if that is neither the last one shown nor a later one.
    pub fn show(&mut self, share: &Entries) -> bool {
        let Some(position) = self.shares.iter().position(|other| other == share) else { return false };
        self.shares.drain(..position);
        if self.shares.len() == 1 && self.fragment != Fragment::Invalid {
            self.was_rejected = false;
        }
        true
    }
}

impl World {
    pub fn invalid_sources(&self) -> impl Iterator<Item = (&String, &Source)> {
        self.sources.iter().filter(|(_, source)| source.fragment == Fragment::Invalid && source.pinned.is_none())
    }

    pub fn has_source_in(&self, namespace: &str) -> bool {
        self.sources.values().any(|source| source.namespace == namespace && source.fragment != Fragment::Absent)
    }

    pub fn sources_of_key(&self, key: &str) -> impl Iterator<Item = (&String, &Source)> {
        self.sources.iter().filter(move |(_, source)| source.target_key() == key)
    }

    pub fn sources_of_route(&mut self, route: Route) -> impl Iterator<Item = &mut Source> {
        self.sources.values_mut().filter(move |source| source.route == route)
    }

    /// The label that this MergeSource selects by.
    pub fn label_of(&self, route: Route) -> &str {
        if route == Route::Main { &self.label } else { route.name() }
    }

    /// The target that the MergeTarget names now.
    pub fn named_target(&mut self) -> &mut Target {
        self.targets.entry(self.target.clone()).or_default()
    }

    pub fn set_tenure(&mut self, tenure: Tenure) {
        self.named_target().tenure = tenure;
    }

    /// Takes in that the faults have ended, and that the statuses blame the invalid sources alone.
    pub fn forget_rejections(&mut self) {
        for source in self.sources.values_mut() {
            source.was_rejected = source.fragment == Fragment::Invalid;
            source.was_refused = false;
        }
    }
}
