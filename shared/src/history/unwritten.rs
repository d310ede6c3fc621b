//! What sources give that is not in the target, because it is overridden or the base has it too.
//!
//! Once a source has changed, neither it nor the target shows what that was. So the controller remembers it.

use foldhash::HashMap;

use crate::plan::SourceChange;

#[derive(Default)]
pub struct Unwritten {
    /// By key and object, the last change of each source that gives more than is written.
    sources: HashMap<(String, u64), SourceChange>,
    /// Whether it has seen a plan. Until then, any source may have given more than the ledger shows.
    has_begun: bool,
}

impl Unwritten {
    /// Takes the changes of a plan that the target now agrees with. Returns those that belong in the history, each
    /// with all that its source gave before.
    pub fn complete(&mut self, changes: &[SourceChange]) -> Vec<SourceChange> {
        let mut completed = Vec::new();
        for change in changes {
            let mut change = change.clone();
            let fragment = (change.key.clone(), change.object);
            match self.sources.remove(&fragment) {
                Some(last) if last.after.written == change.before.written => {
                    change.before = last.after;
                    change.source = change.source.or(last.source);
                }
                _ if self.has_begun => {}
                _ => change.before.given = None,
            }
            if change.after.given.as_ref() != Some(&change.after.written) {
                self.sources.insert(fragment, change.clone());
            }
            if change.changes_target() || change.changes_fragment() {
                completed.push(change);
            }
        }
        self.has_begun = true;
        completed
    }

    /// Forgets the sources that are not among `changes`, which are those of a plan that holds no key.
    pub fn retain(&mut self, changes: &[SourceChange]) {
        let listed =
            changes.iter().filter_map(|change| self.sources.remove_entry(&(change.key.clone(), change.object)));
        self.sources = listed.collect();
    }
}
