//! Warns of the `paths` and rules that have no effect on a merged value, where that looks like a mistake.
//!
//! A path that simply matches nothing is fine, since no team may have used it yet.

use crate::{
    api::{Diagnostic, KeySettings, PathSettings, Reason, name, shorten},
    format::{
        Entry, Format,
        document::{Node, Shape, pointer_steps},
    },
};

struct Search<'a> {
    root: &'a Node,
    /// Whether the value's own keys may be named.
    may_quote: bool,
}

pub fn settings(settings: &KeySettings, format: &Format, entries: &[&Entry], may_quote: bool) -> Vec<Diagnostic> {
    let mut eaches = Vec::new();
    for (field, rules) in [("fragment.rules", &settings.fragment.rules), ("rules", &settings.rules)] {
        for (index, rule) in rules.iter().enumerate() {
            if let Some(each) = rule.each.as_deref().filter(|each| !each.is_empty()) {
                eaches.push((format!("{field}[{index}].each"), each));
            }
        }
    }
    let warn = |field: &str, pointer: &str, why: &str| {
        Diagnostic::new(Reason::NoEffect, format_args!("{field}: {:?} {why}", shorten(pointer, 100)))
    };
    if !format.is_tree() {
        let why = format!("matches nothing under strategy {}, whose only each is \"\"", settings.strategy);
        return eaches.iter().map(|(field, each)| warn(field, each, &why)).collect();
    }
    if settings.paths.is_empty() && eaches.is_empty() {
        return Vec::new();
    }
    let root = format.document(entries).root.ok().flatten().unwrap_or_else(|| Node::new(1, Shape::Map([].into())));
    let search = Search { root: &root, may_quote };
    let mut warnings = Vec::new();
    for (index, path) in settings.paths.iter().enumerate() {
        if let Some(why) = made_redundant(path, &settings.paths, index).or_else(|| search.mistake_in(path)) {
            warnings.push(warn(&format!("paths[{index}]"), &path.path, &why));
        }
    }
    for (field, each) in eaches {
        if let Err(why) = search.descend(vec![&root], &pointer_steps(each), children) {
            warnings.push(warn(&field, each, &why));
        }
    }
    warnings
}

/// Why the settings alone leave `paths[index]` nothing to do.
fn made_redundant(path: &PathSettings, paths: &[PathSettings], index: usize) -> Option<String> {
    let steps = pointer_steps(&path.path);
    // Where the outer path has a `*`, a more specific path that is not atomic may win over it.
    let is_within = |outer: &&PathSettings| {
        let outer_steps = pointer_steps(&outer.path);
        let covers = outer_steps.len() < steps.len() && outer_steps.iter().zip(&steps).all(|(a, b)| a == "*" || a == b);
        let is_rival = |other: &PathSettings| !other.atomic && pointer_steps(&other.path).len() == outer_steps.len();
        covers && !(outer.path.contains('*') && paths.iter().any(is_rival))
    };
    if paths[..index]
        .iter()
        .any(|earlier| earlier.path == path.path && earlier.only_overrides() == path.only_overrides())
    {
        Some("is listed twice, and only the first counts".into())
    } else if let Some(outer) = paths.iter().filter(|outer| outer.atomic).find(is_within) {
        Some(format!("lies within the atomic path {:?}, which is one entry", shorten(&outer.path, 100)))
    } else if path.ignore_case && path.identity.is_empty() {
        Some("has ignoreCase, and no identity for it".into())
    } else {
        None
    }
}

/// Where one step of an `each` leads. A `*` is every value of a map, or every item of a list.
fn children<'n>(node: &'n Node, step: &str) -> Vec<&'n Node> {
    match &node.shape {
        Shape::Map(members) if step == "*" => members.iter().map(|member| &member.value).collect(),
        Shape::List(items) if step == "*" => items.iter().collect(),
        _ => Vec::from_iter(node.child(step).map(|(_, child)| child)),
    }
}

impl<'a> Search<'a> {
    /// Why a path or its identity has no effect on this value.
    fn mistake_in(&self, path: &PathSettings) -> Option<String> {
        let members = |node: &'a Node, step: &str| {
            let named = node.members().iter().filter(|member| step == "*" || *member.key.text == *step);
            named.map(|member| &member.value).collect()
        };
        let found = match self.descend(vec![self.root], &pointer_steps(&path.path), members) {
            Ok(found) => found,
            Err(why) => return Some(why),
        };
        let lists =
            found.iter().filter_map(|node| if let Shape::List(items) = &node.shape { Some(items) } else { None });
        let items: Vec<_> = lists.flat_map(|items| items.iter()).collect();
        if items.is_empty() {
            let is_misplaced = !path.identity.is_empty() && found.iter().any(|node| !node.is_empty());
            return is_misplaced.then(|| "has an identity, and the value has no list there".into());
        }
        path.identity.iter().find_map(|field| {
            let steps = if field.starts_with('/') { pointer_steps(field) } else { vec![field.clone()] };
            let member = |node: &'a Node, step: &str| match &node.shape {
                Shape::Map(members) if path.ignore_case => {
                    let step = step.to_lowercase();
                    let named = members.iter().filter(|member| member.key.text.to_lowercase() == step);
                    named.map(|member| &member.value).collect()
                }
                _ => Vec::from_iter(node.child(step).map(|(_, child)| child)),
            };
            // Usually the first item has the field, and the others need not be searched.
            if self.descend(items[..1].to_vec(), &steps, member).is_ok_and(|found| !found.is_empty()) {
                return None;
            }
            let why = self.descend(items.clone(), &steps, member).err()?;
            Some(format!("has the identity {:?}, which {why}", shorten(field, 80)))
        })
    }

    /// The nodes that `steps` lead to. Where there is none and that looks like a mistake, says why.
    fn descend(
        &self,
        mut found: Vec<&'a Node>,
        steps: &[String],
        follow: impl Fn(&'a Node, &str) -> Vec<&'a Node>,
    ) -> Result<Vec<&'a Node>, String> {
        for step in steps {
            let next: Vec<_> = found.iter().flat_map(|node| follow(node, step)).collect();
            if next.is_empty() {
                return found.iter().find_map(|node| self.mistake(node, step)).map_or(Ok(next), Err);
            }
            found = next;
        }
        Ok(found)
    }

    fn mistake(&self, node: &Node, step: &str) -> Option<String> {
        match &node.shape {
            Shape::Map(members) => {
                let near = members.iter().find(|member| name::is_near(&member.key.text, step))?;
                let key = if self.may_quote { format!("the key {:?}", near.key.text) } else { "a like key".into() };
                Some(format!("matches nothing, and the value has {key} there"))
            }
            Shape::List(items) if !items.is_empty() => Some("matches nothing, because it leads into a list".into()),
            _ => None,
        }
    }
}
