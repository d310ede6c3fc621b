//! Cuts a tree: an entry is a list item, a value in a map, or a subtree at an atomic path.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Body, Digest, Entry, Hasher, MAX_ENTRIES, Path, Role, Split,
    dialect::Names,
    document::{Likeness, Member, Node, Scalar, Shape, Style, pointer_steps},
};
use crate::api::{Diagnostic, PathSettings, Reason};

/// What a whole value is, which an empty one still shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    List,
    Map,
}

/// One item of `paths`, as the ledger stores it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PathRule {
    steps: Vec<String>,
    identity: Vec<Vec<String>>,
    ignore_case: bool,
    atomic: bool,
}

impl PathRule {
    /// The rules in the order in which they are tried.
    pub fn all(paths: &[PathSettings]) -> Arc<[Self]> {
        let field = |field: &String| if field.starts_with('/') { pointer_steps(field) } else { vec![field.clone()] };
        let rule = |path: &PathSettings| Self {
            steps: pointer_steps(&path.path),
            identity: path.identity.iter().map(field).collect(),
            ignore_case: path.ignore_case,
            atomic: path.atomic,
        };
        let mut rules: Vec<_> = paths.iter().filter(|path| !path.only_overrides()).map(rule).collect();
        rules.sort_by_key(|rule| rule.steps.iter().filter(|step| *step == "*").count());
        rules.into()
    }

    pub(super) fn is_atomic(rules: &[Self], path: &Path) -> bool {
        let depth = path.steps().count();
        let fits = |rule: &&Self| {
            rule.steps.len() == depth
                && rule.steps.iter().rev().zip(path.steps()).all(|(step, taken)| allows(step, &taken.key))
        };
        rules.iter().find(fits).is_some_and(|rule| rule.atomic)
    }

    fn identity_of(&self, item: &Node, list: &Path) -> Digest {
        let likeness = if self.ignore_case { Likeness::TextIgnoringCase } else { Likeness::Text };
        let mut hasher = Hasher::new("identity");
        hasher.add(list.digest());
        for steps in &self.identity {
            match steps.iter().try_fold(item, |node, step| self.field(node, step)) {
                Some(value) => hasher.add(value.digest(likeness)),
                None => hasher.add("absent"),
            };
        }
        hasher.finish()
    }

    /// Refuses an item with two spellings of one identity field, since a consumer may read the one that we do not.
    fn check_spelling(&self, item: &Node) -> Result<(), Diagnostic> {
        if !self.ignore_case {
            return Ok(());
        }
        for steps in &self.identity {
            let mut node = Some(item);
            for step in steps {
                if let Some(second) = node.and_then(|node| spellings(node, step).nth(1)) {
                    let detail = format_args!("the field {step:?} is given twice, in different case");
                    return Err(Diagnostic::new(Reason::Syntax, detail).at(second.line));
                }
                node = node.and_then(|node| self.field(node, step));
            }
        }
        Ok(())
    }

    fn field<'a>(&self, node: &'a Node, name: &str) -> Option<&'a Node> {
        match node.child(name) {
            Some((_, child)) => Some(child),
            None if self.ignore_case => spellings(node, name).next().map(|member| &member.value),
            None => None,
        }
    }
}

fn allows(step: &str, key: &Scalar) -> bool {
    step == "*" || *step == *key.text
}

/// The members of a map whose key is `name` in any case. Upper case also folds the long s, as Go's decoder does.
fn spellings<'a>(node: &'a Node, name: &str) -> impl Iterator<Item = &'a Member> + use<'a> {
    let fold = |text: &str| text.to_uppercase().to_lowercase();
    let (members, name) = (node.members(), fold(name));
    members.iter().filter(move |member| fold(&member.key.text) == name)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A value in the target. Nothing in it is refused, and it gives latent entries too.
    Live,
    /// A text that someone gives. What is ambiguous is refused, and so are too many entries.
    Fragment,
}

pub fn split(documents: &[Node], paths: &[PathRule], purpose: Purpose) -> Result<Split, Diagnostic> {
    let mut splitter = Splitter::new(paths, purpose);
    for document in documents {
        splitter.add_document(document)?;
    }
    Ok(splitter.split)
}

pub struct Splitter<'a> {
    pub split: Split,
    /// Which names of maps, and which of other values, the program takes for one another.
    pub section_names: Names,
    pub key_names: Names,
    rules: &'a [PathRule],
    purpose: Purpose,
}

impl<'a> Splitter<'a> {
    pub fn new(rules: &'a [PathRule], purpose: Purpose) -> Self {
        Self { split: Split::default(), section_names: Names::Exact, key_names: Names::Exact, rules, purpose }
    }

    pub fn add_document(&mut self, document: &Node) -> Result<(), Diagnostic> {
        let is_atomic = self.rules.iter().any(|rule| rule.atomic && rule.steps.is_empty());
        match document.shape {
            Shape::List(_) => self.split.container = Some(Container::List),
            Shape::Map(_) => self.split.container = Some(Container::Map),
            Shape::Scalar(_) if document.is_empty() || is_atomic => {}
            Shape::Scalar(_) => {
                let detail = "expected a map or a list, and found plain text; is a space missing after `-` or `:`?";
                return Err(Diagnostic::new(Reason::Syntax, detail).at(document.line));
            }
        }
        if !document.is_empty() {
            self.visit(document, &Path::default(), document.line, 0, &Vec::from_iter(self.rules))?;
        }
        Ok(())
    }

    /// `rules` are those whose first `depth` steps match `path`.
    fn visit(
        &mut self,
        node: &Node,
        path: &Path,
        line: u32,
        depth: usize,
        rules: &[&PathRule],
    ) -> Result<(), Diagnostic> {
        let rule = rules.iter().copied().find(|rule| rule.steps.len() == depth);
        let is_atomic = rule.is_some_and(|rule| rule.atomic);
        if !is_atomic && !matches!(node.shape, Shape::Scalar(_)) {
            self.push_latent(path, Shape::Scalar(Scalar::new("null", Style::Plain)), line);
        }
        let is_one_value = node.tag.is_some() || is_atomic;
        match &node.shape {
            // A null with a spelling of its own is a key without a value, which says something.
            Shape::Scalar(Scalar { spelling: None, .. }) if node.is_null() && !is_atomic => {
                self.push(|| leaf(path, Role::Vacancy, node.clone(), line));
            }
            Shape::Map(members) if !is_one_value && !members.is_empty() => {
                self.push_latent(path, Shape::Map([].into()), line);
                for member in members.iter() {
                    let leads_on =
                        |rule: &&PathRule| rule.steps.get(depth).is_some_and(|step| allows(step, &member.key));
                    let rules: Vec<_> = rules.iter().copied().filter(leads_on).collect();
                    let names =
                        if matches!(member.value.shape, Shape::Map(_)) { self.section_names } else { self.key_names };
                    let path = path.join(&member.key, member.line, names);
                    self.visit(&member.value, &path, member.line, depth + 1, &rules)?;
                }
            }
            Shape::List(items) if !is_one_value && !items.is_empty() => {
                self.push_latent(path, Shape::List([].into()), line);
                let identity = rule.filter(|rule| !rule.identity.is_empty());
                for item in items.iter() {
                    if let (Some(identity), Purpose::Fragment) = (identity, self.purpose) {
                        identity.check_spelling(item)?;
                    }
                    self.push(|| list_item(path, item, identity));
                }
            }
            Shape::Map(_) | Shape::List(_) if !is_one_value => {
                self.push(|| leaf(path, Role::Vacancy, Node::new(line, node.shape.clone()), line));
            }
            _ => self.push(|| leaf(path, Role::Value, node.clone(), line)),
        }
        Ok(())
    }

    /// A fragment that has too many entries is refused anyway, so its further ones are not made.
    fn push(&mut self, entry: impl FnOnce() -> Entry) {
        if self.purpose == Purpose::Live || self.split.entries.len() <= MAX_ENTRIES {
            self.split.entries.push(entry());
        }
    }

    fn push_latent(&mut self, path: &Path, empty: Shape, line: u32) {
        if self.purpose == Purpose::Live && !path.is_root() {
            self.split.entries.push(Entry { latent: true, ..leaf(path, Role::Vacancy, Node::new(line, empty), line) });
        }
    }
}

fn list_item(list: &Path, item: &Node, identity: Option<&PathRule>) -> Entry {
    let slot = match identity {
        Some(rule) => rule.identity_of(item, list),
        // Without an identity, an item is still known again after a Go program has respelled it.
        None => digest(list, "item", item.digest(Likeness::Decoded)),
    };
    Entry { slot, ..leaf(list, Role::Item { has_identity: identity.is_some() }, item.clone(), item.line) }
}

fn digest(path: &Path, role: &str, node: Digest) -> Digest {
    Hasher::new(role).add(path.digest()).add(node).finish()
}

fn leaf(path: &Path, role: Role, node: Node, line: u32) -> Entry {
    let digest = digest(path, if matches!(role, Role::Item { .. }) { "item" } else { "value" }, node.item_digest());
    Entry { slot: path.digest(), ..Entry::new(digest, line, Body::Leaf { path: path.clone(), role, node }) }
}

/// The `[]` of the list that `item` is in. It keeps that list's place among the keys around it.
pub fn empty_list_of(item: &Entry) -> Option<Entry> {
    let Body::Leaf { path, .. } = &item.body else { return None };
    (!path.is_root()).then(|| leaf(path, Role::Vacancy, Node::new(item.line, Shape::List([].into())), item.line))
}
