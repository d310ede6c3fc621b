//! What sources give that is not in the target, because it is overridden or the base has it too.
//!
//! Once a source has changed, neither it nor the target tells what that was. So the controller remembers it.

use foldhash::HashMap;

use crate::plan::SourceChange;

#[derive(Default)]
pub struct Unwritten {
    /// By key and object, the last change of each source that gives more than is written.
    sources: HashMap<(String, u64), SourceChange>,
    /// Whether a plan has been taken in. Until then, any source may have given more than the ledger tells.
    has_begun: bool,
}

impl Unwritten {
    /// Takes in the changes of a plan that the target now agrees with. Returns those that are news, each with all that
    /// its source gave before.
    pub fn complete(&mut self, changes: &[SourceChange]) -> Vec<SourceChange> {
        let mut news = Vec::new();
        for change in changes {
            let (mut change, place) = (change.clone(), (change.key.clone(), change.object));
            match self.sources.remove(&place) {
                Some(last) if last.after.written == change.before.written => {
                    change.before = last.after;
                    change.source = change.source.or(last.source);
                }
                _ if self.has_begun => {}
                _ => change.before.given = None,
            }
            if change.after.given.as_ref() != Some(&change.after.written) {
                self.sources.insert(place, change.clone());
            }
            if change.changes_target() || change.changes_fragment() {
                news.push(change);
            }
        }
        self.has_begun = true;
        news
    }

    /// Forgets the sources that are not among `changes`, which are those of a plan that holds no key.
    pub fn retain(&mut self, changes: &[SourceChange]) {
        let listed =
            changes.iter().filter_map(|change| self.sources.remove_entry(&(change.key.clone(), change.object)));
        self.sources = listed.collect();
    }
}
