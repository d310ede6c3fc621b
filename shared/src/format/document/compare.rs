//! Digests of what a tree means. Key order, flow or block style and needless quotes never count.

use std::{hash::Hash, ops::Range};

use foldhash::{HashMap, HashMapExt as _};

use super::{Meaning, Node, Scalar, Shape};
use crate::format::{Digest, Hasher};

/// How alike two scalars must be to count as the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    /// Every decoder reads them alike: `off` is not `false`, and `1.10` is not `1.1`.
    Spelling,
    /// Kubernetes' decoder reads them alike, so a Go program that rewrites one may give the other.
    Decoded,
    /// They have the same characters, whatever their quotes.
    Text,
    /// They have the same characters, whatever their quotes and case.
    TextIgnoringCase,
}

/// For each of `wanted`, the index of the first equal one of `have` that no earlier one has taken.
pub(crate) fn pair_up<K: Hash + Eq>(
    have: impl DoubleEndedIterator<Item = Option<K>> + ExactSizeIterator,
    wanted: impl Iterator<Item = K>,
) -> Vec<Option<usize>> {
    let (mut first, mut next_equal) = (HashMap::with_capacity(have.len()), vec![None; have.len()]);
    for (index, key) in have.enumerate().rev() {
        next_equal[index] = key.and_then(|key| first.insert(key, Some(index))?);
    }
    let take = |key| {
        let first = first.get_mut(&key)?;
        std::mem::replace(first, next_equal[(*first)?])
    };
    wanted.map(take).collect()
}

/// Where each wanted member of a map goes if it is new: after the nearest one before it that the text has, or else
/// before the first that the text has. `extents` says where the text has each, and `otherwise` is for when it has none.
pub(crate) fn places(extents: &[Option<Range<usize>>], otherwise: usize) -> Vec<usize> {
    let mut at = extents.iter().flatten().next().map_or(otherwise, |first| first.start);
    let mut places = Vec::with_capacity(extents.len());
    for extent in extents {
        at = extent.as_ref().map_or(at, |extent| extent.end);
        places.push(at);
    }
    places
}

pub(super) fn digest(node: &Node, likeness: Likeness) -> Digest {
    match &node.shape {
        Shape::Map(map) if likeness == Likeness::Spelling && node.tag.is_none() => {
            map.digest_or(|| compute_digest(node, likeness))
        }
        _ => compute_digest(node, likeness),
    }
}

fn compute_digest(node: &Node, likeness: Likeness) -> Digest {
    let mut hasher = Hasher::new(node.tag.as_deref().unwrap_or_default());
    match &node.shape {
        Shape::Scalar(scalar) => hash_scalar(node, scalar, likeness, &mut hasher),
        Shape::List(items) => {
            hasher.add("list");
            for item in items.iter() {
                hasher.add(item.digest(likeness));
            }
        }
        Shape::Map(members) => {
            let mut sorted: Vec<_> = members.iter().collect();
            sorted.sort_unstable_by_key(|member| &member.key.text);
            hasher.add("map");
            for member in sorted {
                hasher.add(&*member.key.text).add(member.value.digest(likeness));
            }
        }
    }
    hasher.finish()
}

fn hash_scalar(node: &Node, scalar: &Scalar, likeness: Likeness, hasher: &mut Hasher) {
    let text = &*scalar.text;
    match (node.meaning().unwrap_or(Meaning::String), likeness) {
        (Meaning::Null, _) => hasher.add("null"),
        (_, Likeness::TextIgnoringCase) => hasher.add("string").add(text.to_lowercase()),
        (Meaning::String, Likeness::Spelling) if scalar.is_date_or_time() => hasher.add("plain").add(text),
        (Meaning::String, _) | (_, Likeness::Text) => hasher.add("string").add(text),
        (Meaning::Bool(value), Likeness::Decoded) => hasher.add("plain").add(value.to_string()),
        (Meaning::Int(value), Likeness::Decoded) => hasher.add("plain").add(value.to_string()),
        (Meaning::Float(value), Likeness::Decoded) => hasher.add("plain").add(value.to_string()),
        (Meaning::Bool(_), Likeness::Spelling) => hasher.add("plain").add(text.to_lowercase()),
        (_, Likeness::Spelling) => hasher.add("plain").add(text),
    };
}
