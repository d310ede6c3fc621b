//! The members of a map in a tree.

use std::{
    fmt,
    ops::Deref,
    sync::{Arc, OnceLock},
};

use super::Member;
use crate::format::Digest;

/// It never changes, so its copies share the members and their digest.
#[derive(Clone)]
pub struct Map(Arc<Shared>);

struct Shared {
    members: Box<[Member]>,
    digest: OnceLock<Digest>,
}

impl Map {
    /// A plan asks for the digest of each entry many times, and only the first time computes it.
    pub(super) fn digest_or(&self, compute: impl FnOnce() -> Digest) -> Digest {
        *self.0.digest.get_or_init(compute)
    }

    /// The same map, so many lines further down.
    pub(super) fn moved_by(&self, lines: u32) -> Self {
        let moved = |member: &Member| Member {
            key: member.key.clone(),
            line: member.line.wrapping_add(lines),
            value: member.value.moved_by(lines),
        };
        Self(Arc::new(Shared { members: self.iter().map(moved).collect(), digest: self.0.digest.clone() }))
    }
}

impl Deref for Map {
    type Target = [Member];

    fn deref(&self) -> &[Member] {
        &self.0.members
    }
}

impl<T: Into<Box<[Member]>>> From<T> for Map {
    fn from(members: T) -> Self {
        Self(Arc::new(Shared { members: members.into(), digest: OnceLock::new() }))
    }
}

impl FromIterator<Member> for Map {
    fn from_iter<I: IntoIterator<Item = Member>>(members: I) -> Self {
        Vec::from_iter(members).into()
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.members.fmt(f)
    }
}
