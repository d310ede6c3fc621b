//! Digests of what a tree means. Key order, flow or block style and needless quotes never count.

use super::{Meaning, Node, Scalar, Shape};
use crate::{
    digest::{Digest, Hasher},
    kept,
};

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

impl Node {
    pub(crate) fn digest(&self, likeness: Likeness) -> Digest {
        let mut hasher = Hasher::new(self.tag.as_deref().unwrap_or_default());
        match &self.shape {
            Shape::Scalar(scalar) => self.hash_scalar(scalar, likeness, &mut hasher),
            Shape::List(items) => {
                hasher.add("list");
                for item in items.iter() {
                    hasher.add(if likeness == Likeness::Spelling { item.item_digest() } else { item.digest(likeness) });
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

    /// The digest by spelling of a list's item, which a plan asks for many times.
    pub(crate) fn item_digest(&self) -> Digest {
        match &self.shape {
            Shape::Map(members) if self.tag.is_none() => kept::reading_of(members, || self.digest(Likeness::Spelling)),
            _ => self.digest(Likeness::Spelling),
        }
    }

    fn hash_scalar(&self, scalar: &Scalar, likeness: Likeness, hasher: &mut Hasher) {
        let text = &*scalar.text;
        match (self.meaning().unwrap_or(Meaning::String), likeness) {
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
}
