//! A team can always revoke. So a fragment that a check rejects still takes effect if it only removes entries.

use std::sync::Arc;

use crate::{
    api::{Kind, MergeTarget, Object},
    check::SourceFacts,
    format::{Digest, Entry, Tally},
    fragment::{FragmentReader, FragmentText},
    select::Source,
};

/// An edit of a selected object.
pub struct Edit {
    pub source: Source,
    pub old: Object,
    pub new: Arc<Object>,
}

impl Edit {
    /// Whether a check of `key` rejects the new text under `source_key`, which yet only revokes. That needs no target.
    pub fn only_revokes(&self, source_key: &str, merge_target: &MergeTarget, key: &str) -> bool {
        let reader = merge_target.settings(key).map(|(_, settings)| FragmentReader::new(settings));
        let (Some(Ok(reader)), Some(old), Some(new)) =
            (reader, self.old.data.get(source_key), self.new.data.get(source_key))
        else {
            return false;
        };
        let source = SourceFacts {
            object: &self.source.id.name,
            key: source_key,
            namespace_labels: self.source.namespace_labels.as_ref(),
            feeds_a_secret: merge_target.spec.target_kind == Kind::Secret,
            is_from_undo: false,
        };
        let new = reader.read(&FragmentText::new(Ok(new.clone()), None), &source, None);
        let Some(given) = new.check_result.failing else { return false };
        let old = reader.format.read_fragment(old);
        old.is_ok_and(|old| rest(&reader, &source, &given, &old.entries, &[]).is_some())
    }
}

/// What is left of a source's `last` entries, if its fragment has fewer of those, and nothing else that `base` lacks.
pub(crate) fn rest(
    reader: &FragmentReader<'_>,
    source: &SourceFacts<'_>,
    given: &[Digest],
    last: &[Entry],
    base: &[Entry],
) -> Option<Arc<[Entry]>> {
    let (mut wanted, mut seen) = (Tally::default(), Tally::default());
    for digest in given {
        wanted.add(*digest);
    }
    let stays = |entry: &&Entry| entry.is_vacancy() || seen.add(entry.digest) < wanted.get(entry.digest);
    let rest: Arc<[Entry]> = last.iter().filter(stays).cloned().collect();
    if rest.len() == last.len() {
        return None;
    }
    let had = Tally::of(last.iter().chain(base));
    if given.iter().any(|digest| wanted.get(*digest) > had.get(*digest)) {
        return None;
    }
    // To remove a field that a check asks for is an edit like any other.
    let is_no_worse = reader.check(&rest, source).is_subset_of(&reader.check(last, source));
    (is_no_worse && reader.may_keep(&rest, source)).then_some(rest)
}
