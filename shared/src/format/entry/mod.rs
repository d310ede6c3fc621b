//! Entries, the units that are merged, and the slots that they claim.

mod footprint;
mod show;

use std::sync::Arc;

use foldhash::HashMap;
pub use footprint::Footprint;

use crate::{
    api::{Value, shorten},
    format::{
        Digest, Hasher,
        dialect::{Lookalike, Names},
        document::{Node, Scalar, Shape},
    },
};

/// The smallest thing that has an owner: a part, a line, a list item or a value in a map.
#[derive(Clone, Debug)]
pub struct Entry {
    /// What it means.
    pub digest: Digest,
    /// How many equal entries its owner has before it. Entries with one digest and one number are the same entry.
    pub copy: u32,
    /// What stays the same when it is changed in place.
    pub slot: Digest,
    /// Where it starts in its own text.
    pub line: u32,
    /// Not in the text itself: a `null`, `[]` or `{}` that may have yielded to what stands at its path.
    pub latent: bool,
    /// Set if it overrides the entries of lower layers in its slot, and conflicts only with those of its own.
    pub layer: Option<i32>,
    /// Set if it cannot stand in one value with an entry of another family.
    pub family: Option<Digest>,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub enum Body {
    Part(Arc<str>),
    Whole(Value),
    Line(Arc<str>),
    Leaf { path: Path, role: Role, node: Node },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An item of the list at the path.
    Item { has_identity: bool },
    /// The scalar, or the atomic subtree, at the path.
    Value,
    /// A `null`, `[]` or `{}` at the path, which yields to content.
    Vacancy,
}

/// The map keys that lead to a node. Siblings share their ancestors.
#[derive(Clone, Debug, Default)]
pub struct Path(Option<Arc<Step>>);

#[derive(Debug)]
pub struct Step {
    parent: Path,
    /// That of the path that ends here.
    pub digest: Digest,
    pub key: Scalar,
    pub line: u32,
    /// For a key that is or resembles a number or a boolean: one spelling has one meaning, and the other way round.
    /// Otherwise `on` would replace another team's `true` in Kubernetes' decoder.
    readings: Option<[Claim; 2]>,
    /// For a name that some program takes for another.
    lookalike: Option<Claim>,
}

const ROOT: Digest = Digest(*b"the root");
const MAP: Digest = Digest(*b"is a map");
const LIST: Digest = Digest(*b"a list..");
const NULL: Digest = Digest(*b"is null.");
const FAMILY: Digest = Digest(*b"a family");
const SCALAR: Digest = Digest(*b"a scalar");
/// A path is described once for each entry below it, so a long key is cut short.
const MAX_SHOWN_KEY: usize = 400;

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
        Self(Some(Arc::new(Step { parent: self.clone(), digest, key: key.clone(), line, readings, lookalike })))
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
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        std::iter::successors(self.0.as_deref(), |step| step.parent.0.as_deref())
    }

    /// The paths that enclose this one, innermost first.
    pub fn ancestors(&self) -> impl Iterator<Item = &Self> {
        self.steps().map(|step| &step.parent)
    }

    pub fn describe(&self) -> String {
        let escaped = |step: &Step| shorten(&step.key.text, MAX_SHOWN_KEY).replace('~', "~0").replace('/', "~1");
        let mut keys: Vec<_> = self.steps().map(escaped).collect();
        keys.reverse();
        if keys.is_empty() { "the top level".into() } else { format!("/{}", keys.join("/")) }
    }
}

/// Two entries conflict when they claim one slot with different values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Claim {
    pub slot: Digest,
    pub value: Digest,
}

impl Entry {
    pub fn new(digest: Digest, line: u32, body: Body) -> Self {
        Self { digest, copy: 0, slot: digest, line, latent: false, layer: None, family: None, body }
    }

    pub fn path(&self) -> Option<&Path> {
        if let Body::Leaf { path, .. } = &self.body { Some(path) } else { None }
    }

    pub fn claims(&self) -> impl Iterator<Item = Claim> {
        self.precautions().chain(self.own_claims())
    }

    /// Its claims against entries that cmmc could write beside it, and that the program might not take.
    fn precautions(&self) -> impl Iterator<Item = Claim> {
        let names = self.path().into_iter().flat_map(Path::steps).filter_map(|step| step.lookalike);
        names.chain(self.family.map(|value| Claim { slot: FAMILY, value }))
    }

    fn own_claims(&self) -> impl Iterator<Item = Claim> {
        let claim = |slot, value| Some(Claim { slot, value });
        let (own, path) = match &self.body {
            Body::Part(_) | Body::Line(_) => ([None, None], None),
            Body::Whole(_) => ([claim(self.slot, self.digest), None], None),
            Body::Leaf { path, role, node } => {
                let here = path.digest();
                // Null must conflict with a scalar and not with a map or list, so those two meet in a second slot.
                let beside = Digest(here.0.map(|byte| !byte));
                let own = match (role, &node.shape) {
                    (Role::Item { has_identity: true }, _) => [claim(here, LIST), claim(self.slot, self.digest)],
                    (Role::Item { .. }, _) | (Role::Vacancy, Shape::List(_)) => [claim(here, LIST), None],
                    (Role::Value, Shape::Scalar(_)) => [claim(here, self.digest), claim(beside, SCALAR)],
                    (Role::Value, _) => [claim(here, self.digest), None],
                    (Role::Vacancy, Shape::Map(_)) => [claim(here, MAP), None],
                    (Role::Vacancy, Shape::Scalar(_)) => [claim(beside, NULL), None],
                };
                (self.layer.map_or(own, |layer| self.layered(own, layer)), Some(path))
            }
        };
        let maps = path.into_iter().flat_map(Path::ancestors).map(|path| Claim { slot: path.digest(), value: MAP });
        let keys = path.into_iter().flat_map(Path::steps).filter_map(|step| step.readings).flatten();
        maps.chain(keys).chain(own.into_iter().flatten())
    }

    /// The claims of an entry that must only agree with other layers on the shape of what is at its path.
    fn layered(&self, [first, _]: [Option<Claim>; 2], layer: i32) -> [Option<Claim>; 2] {
        let slot = Hasher::new("layer").add(self.slot).add(layer.to_le_bytes()).finish();
        let shape = first.filter(|_| !self.is_vacancy());
        let shape = shape.map(|it| if it.value == LIST { it } else { Claim { value: SCALAR, ..it } });
        [shape, Some(Claim { slot, value: self.digest })]
    }

    /// Says that `occupant` has something else in the slot of `claim`, which is one of this entry's.
    pub fn describe_conflict(&self, claim: Claim, held: Digest, occupant: &str) -> String {
        let Body::Leaf { path, role, .. } = &self.body else {
            return format!("{occupant} already gives the whole value");
        };
        let place = path.ancestors().find(|path| path.digest() == claim.slot).unwrap_or(path).describe();
        let shape = |value| match value {
            MAP => "a map",
            LIST => "a list",
            NULL => "null",
            _ => "a value",
        };
        if claim.slot == FAMILY {
            format!(
                "{occupant} has another kind of block, and Java refuses a bundle of certificates that has anything else"
            )
        } else if self.precautions().any(|precaution| precaution == claim) {
            format!(
                "{occupant} has a name that some programs take for one in {place}; spell it in the same way, or use another"
            )
        } else if path.steps().filter_map(|step| step.readings).flatten().any(|reading| reading == claim) {
            format!(
                "{occupant} has a key that some decoders take for one in {place}, and others do not; put both in quotes"
            )
        } else if self.layer.is_some() && claim.value == self.digest {
            format!("{occupant} has something else at {place} with the same order, and only a higher order overrides")
        } else if matches!(role, Role::Item { .. }) && claim.slot == self.slot {
            format!("{occupant} already has a different item with this identity in the list at {place}")
        } else if shape(held) == shape(claim.value) {
            format!("{occupant} already has a different value at {place}")
        } else {
            format!("{occupant} has {} at {place}, and this is {}", shape(held), shape(claim.value))
        }
    }

    /// The text of a part or a line.
    pub fn text(&self) -> &str {
        match &self.body {
            Body::Part(text) => text,
            Body::Line(line) => line,
            Body::Whole(_) | Body::Leaf { .. } => "",
        }
    }

    /// The list that this has a position in, if it has one.
    pub fn sequence(&self) -> Option<Digest> {
        match &self.body {
            Body::Leaf { path, role: Role::Item { .. }, .. } => Some(path.digest()),
            Body::Leaf { .. } => None,
            _ => Some(ROOT),
        }
    }

    /// Whether a second one means something: a line, or an item that no identity tells apart.
    pub fn can_repeat(&self) -> bool {
        matches!(self.body, Body::Line(_) | Body::Leaf { role: Role::Item { has_identity: false }, .. })
    }

    /// Whether its path and `steps` agree for as far as both go.
    pub fn lies_along(&self, steps: &[String]) -> bool {
        let Body::Leaf { path, .. } = &self.body else { return true };
        path.steps().collect::<Vec<_>>().iter().rev().zip(steps).all(|(own, step)| *own.key.text == **step)
    }

    pub fn is_vacancy(&self) -> bool {
        matches!(self.body, Body::Leaf { role: Role::Vacancy, .. })
    }

    /// A blank line, which a base keeps and which means nothing.
    pub fn is_blank(&self) -> bool {
        matches!(&self.body, Body::Line(line) if line.trim().is_empty())
    }

    /// Whether it has no content: white space, `null`, `[]` or `{}`.
    pub fn says_nothing(&self) -> bool {
        match &self.body {
            Body::Part(text) => text.trim().is_empty(),
            Body::Whole(value) => value.bytes().trim_ascii().is_empty(),
            _ => self.is_blank() || self.is_vacancy(),
        }
    }

    /// About how much memory it takes.
    pub fn cost(&self) -> usize {
        self.own_cost() + if let Body::Leaf { node, .. } = &self.body { node.cost() } else { self.weight() }
    }

    /// The same without its node, which it shares with the tree that it was cut from. A list's items share their path.
    pub fn own_cost(&self) -> usize {
        size_of::<Self>() + if self.sequence().is_none() { size_of::<Step>() } else { 0 }
    }

    /// The fewest bytes in which this can be written.
    pub fn weight(&self) -> usize {
        match &self.body {
            Body::Part(text) => text.len(),
            Body::Whole(value) => value.len(),
            Body::Line(line) => line.len(),
            Body::Leaf { node, .. } => node.weight(),
        }
    }
}

/// Whether two owners' entries, or one's at two times, differ.
pub fn differ(a: &[Entry], b: &[Entry]) -> bool {
    !a.iter().map(|entry| entry.digest).eq(b.iter().map(|entry| entry.digest))
}

/// How many copies of each entry there are.
#[derive(Default)]
pub struct Tally(HashMap<Digest, u32>);

impl Tally {
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut tally = Self::default();
        entries.into_iter().for_each(|entry| _ = tally.add(entry.digest));
        tally
    }

    pub fn reserve(&mut self, more: usize) {
        self.0.reserve(more);
    }

    pub fn get(&self, digest: Digest) -> u32 {
        self.0.get(&digest).copied().unwrap_or(0)
    }

    /// Returns how many there were before.
    pub fn add(&mut self, digest: Digest) -> u32 {
        let count = self.0.entry(digest).or_default();
        std::mem::replace(count, *count + 1)
    }
}

/// Who occupies which slot.
#[derive(Clone)]
pub struct Table<H>(HashMap<Digest, Held<H>>);

#[derive(Clone, Copy)]
pub struct Held<H> {
    pub value: Digest,
    /// The first to claim the slot.
    pub occupant: H,
    count: usize,
}

impl<H: Copy> Table<H> {
    pub fn new() -> Self {
        Self(HashMap::default())
    }

    pub fn reserve(&mut self, more: usize) {
        self.0.reserve(more);
    }

    /// What stands in the way of `claim`.
    pub fn obstacle(&self, claim: Claim) -> Option<Held<H>> {
        self.0.get(&claim.slot).filter(|held| held.value != claim.value).copied()
    }

    pub fn clash(&self, entry: &Entry) -> Option<(Claim, Held<H>)> {
        entry.claims().find_map(|claim| Some((claim, self.obstacle(claim)?)))
    }

    /// Whether an entry that is in the target can stay there. A precaution only keeps new ones out.
    pub fn has_room_for(&self, entry: &Entry) -> bool {
        entry.own_claims().all(|claim| self.obstacle(claim).is_none())
    }

    /// Takes the slot, unless it is occupied with another value.
    pub fn claim(&mut self, claim: Claim, occupant: H) {
        let held = self.0.entry(claim.slot).or_insert(Held { value: claim.value, occupant, count: 0 });
        held.count += usize::from(held.value == claim.value);
    }

    pub fn add(&mut self, entry: &Entry, occupant: H) {
        entry.claims().for_each(|claim| self.claim(claim, occupant));
    }

    /// Undoes one `add`.
    pub fn remove(&mut self, entry: &Entry) {
        for claim in entry.claims() {
            match self.0.get_mut(&claim.slot) {
                Some(held) if held.value != claim.value => {}
                Some(held) if held.count > 1 => held.count -= 1,
                _ => drop(self.0.remove(&claim.slot)),
            }
        }
    }
}
