//! History: a record of each change of a target. No plan reads it.
//!
//! The controller gathers changes into a [`Draft`], stores that as a MergeRevision, and [prunes](Index). The plugin
//! reads the revisions as a [`History`], and works out the pins that undo some of them.
//!
//! Each revision has a digest of all that sources had in the target before it and after it. If one revision does not
//! end where the next one starts, or the last one does not end at the live ledger, a change was not recorded.

mod adoptions;
mod draft;
mod prune;
mod undo;
mod unwritten;

pub use adoptions::Adoptions;
pub use draft::{Draft, settings_digest};
pub use prune::{Cut, Index, fit, strip};
pub use undo::{History, UndoError, UndoScope};
pub use unwritten::Unwritten;

use crate::{
    api::{Kind, Object, SALT_KEY, Value},
    format::Hasher,
};

fn hex(digest: u64) -> String {
    format!("{digest:016x}")
}

/// A digest of a whole target, as it is stored. That of a Secret is hashed with the Secret's salt, or whoever reads a
/// revision could test a guess at the content.
fn seal(digest: u64, target: &Object) -> String {
    if target.kind == Kind::ConfigMap || digest == 0 {
        return hex(digest);
    }
    let uid = target.metadata.uid.as_deref().unwrap_or_default();
    let salt = target.data.get(SALT_KEY).map_or(uid.as_bytes(), Value::bytes);
    hex(u64::from_le_bytes(Hasher::new("sealed").add(salt).add(digest.to_le_bytes()).finish().0))
}
