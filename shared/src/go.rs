//! All that exists only to take over from the Go controller, and to roll back to it.
//!
//! It knows no ledger. Its status has, for each key, the base in `init` and whether it created the key.

use crate::{
    api::{KeyState, KeyStatus, MergeSource, MergeSourceSpec, SourceKey, Strategy, TargetKey},
    name::Kind,
};

impl KeyStatus {
    /// Whether this is in the Go controller's form: it wrote it, or its CRDs pruned ours.
    pub fn is_from_go(&self) -> bool {
        self.state.is_none()
    }

    /// The base that this records, if it records one. For a key that it creates, the Go controller stores the spec's
    /// `init` in the place of a base, and it takes a missing `init` for an empty one.
    pub fn base(&self) -> Option<&str> {
        if self.is_created() && self.strategy == Strategy::Concat {
            Some("")
        } else {
            self.init.as_deref().or(self.is_from_go().then_some(""))
        }
    }
}

impl MergeSource {
    /// Whether the Go controller would read this as we do.
    pub fn uses_only_go_fields(&self) -> bool {
        let go = MergeSourceSpec {
            selector: self.spec.selector.clone(),
            namespace_selector: self.spec.namespace_selector.clone(),
            source: SourceKey { data: self.spec.source.data.replace('*', ""), kind: Kind::ConfigMap },
            target: TargetKey { name: self.spec.target.name.clone(), data: self.spec.target.data.replace('{', "") },
            ..MergeSourceSpec::default()
        };
        self.spec == go
    }
}

/// Whether a key's status outranks its record. The Go controller leaves the ledger out of date, and the base that it
/// stores is all of the base, whatever the value has gained.
pub fn outranks_ledger(status: Option<&KeyStatus>) -> bool {
    status.is_some_and(KeyStatus::is_from_go)
}

/// Whether a key's status may be another target's, since the Go controller's does not say which object it is about.
pub fn may_be_misplaced(status: Option<&KeyStatus>) -> bool {
    status.is_some_and(KeyStatus::is_from_go)
}

/// The same status in our own form.
pub fn own_form(status: &KeyStatus) -> KeyStatus {
    let init = status.init.clone().or_else(|| status.is_from_go().then(String::new));
    KeyStatus { init, state: status.state.or(Some(KeyState::Merged)), ..status.clone() }
}

/// Whether to report a key as created, and its `init`, so that [`KeyStatus::base`] and the Go controller read them right.
pub fn created_and_init<'a>(
    strategy: Strategy,
    created: bool,
    base: Option<&'a str>,
    init: &'a str,
) -> (bool, Option<&'a str>) {
    match strategy {
        Strategy::Concat if created && base == Some("") => (true, Some(init)),
        Strategy::Concat => (false, base),
        _ => (created, base),
    }
}
