//! Where an entry is in a tree.

use std::sync::Arc;

use super::Claim;
use crate::{
    api::shorten,
    format::{
        Digest, Hasher,
        dialect::{Lookalike, Names},
        document::Scalar,
    },
};

pub(super) const ROOT: Digest = Digest(*b"the root");
/// A path is described once for each entry below it, so a long key is cut short.
const MAX_SHOWN_KEY: usize = 400;

/// The map keys that lead to a node. Siblings share their ancestors.
#[derive(Clone, Debug, Default)]
pub struct Path(Option<Arc<PathStep>>);

#[derive(Debug)]
pub struct PathStep {
    parent: Path,
    /// That of the path that ends here.
    pub digest: Digest,
    pub key: Scalar,
    pub line: u32,
    /// For a key that is or resembles a number or a boolean: one spelling has one meaning, and the other way round.
    /// Otherwise `on` would replace another team's `true` in Kubernetes' decoder.
    pub(super) readings: Option<[Claim; 2]>,
    /// For a name that some program takes for another.
    pub(super) lookalike: Option<Claim>,
}

impl Path {
    pub fn join(&self, key: &Scalar, line: u32, names: Names) -> Self {
        let digest = Self::digest_below(self.digest(), &key.text);
        let lookalike = names.lookalike(&key.text).map(|Lookalike { stem, kind }| {
            let below = |name: &str| if name == &*key.text { digest } else { Self::digest_below(self.digest(), name) };
            // A slot beside that of the path with this name.
            Claim { slot: Digest(below(&stem).0.map(|byte| byte ^ 0x55)), value: below(kind) }
        });
        let readings = key.resembles_non_string().then(|| {
            let [spelling, meaning] = [("spelling", &*key.text), ("meaning", &key.as_json_key())]
                .map(|(domain, text)| Hasher::new(domain).add(self.digest()).add(text).finish());
            [Claim { slot: spelling, value: meaning }, Claim { slot: meaning, value: spelling }]
        });
        Self(Some(Arc::new(PathStep { parent: self.clone(), digest, key: key.clone(), line, readings, lookalike })))
    }

    pub fn digest(&self) -> Digest {
        self.0.as_ref().map_or(ROOT, |step| step.digest)
    }

    /// The digest of the path that leads on through `key` from the one with the digest `parent`.
    pub fn digest_below(parent: Digest, key: &str) -> Digest {
        Hasher::new("path").add(parent).add(key).finish()
    }

    pub fn is_root(&self) -> bool {
        self.0.is_none()
    }

    /// From the last step back to the first.
    pub fn steps(&self) -> impl Iterator<Item = &PathStep> {
        std::iter::successors(self.0.as_deref(), |step| step.parent.0.as_deref())
    }

    /// The paths that enclose this one, innermost first.
    pub fn ancestors(&self) -> impl Iterator<Item = &Self> {
        self.steps().map(|step| &step.parent)
    }

    pub fn describe(&self) -> String {
        let escaped = |step: &PathStep| shorten(&step.key.text, MAX_SHOWN_KEY).replace('~', "~0").replace('/', "~1");
        let mut keys: Vec<_> = self.steps().map(escaped).collect();
        keys.reverse();
        if keys.is_empty() { "the top level".into() } else { format!("/{}", keys.join("/")) }
    }
}
