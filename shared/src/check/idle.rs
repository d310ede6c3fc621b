//! The `paths` and rules that do nothing for a merged value, although they were surely meant to.
//!
//! A path that simply matches nothing is fine, since no team may have used it yet.

use super::rule::children;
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
    let rules = [("fragment.rules", &settings.fragment.rules), ("rules", &settings.rules)].into_iter();
    let eaches = rules.flat_map(|(field, rules)| {
        let eaches = rules.iter().enumerate().filter_map(|(index, rule)| Some((index, rule.each.as_ref()?)));
        eaches.filter(|(_, each)| !each.is_empty()).map(move |(index, each)| (format!("{field}[{index}].each"), each))
    });
    let warn = |field: &str, pointer: &str, why: &str| {
        Diagnostic::new(Reason::NoEffect, format_args!("{field}: {:?} {why}", shorten(pointer, 100)))
    };
    if !format.is_tree() {
        let why = format!("matches nothing under strategy {}, whose only each is \"\"", settings.strategy);
        return eaches.map(|(field, each)| warn(&field, each, &why)).collect();
    }
    if settings.paths.is_empty() && eaches.clone().next().is_none() {
        return Vec::new();
    }
    let root = format.document(entries).root.ok().flatten().unwrap_or_else(|| Node::new(1, Shape::Map([].into())));
    let search = Search { root: &root, may_quote };
    let paths = settings.paths.iter().enumerate().filter_map(|(index, path)| {
        let why = overridden(path, &settings.paths, index).or_else(|| search.path(path))?;
        Some(warn(&format!("paths[{index}]"), &path.path, &why))
    });
    let rules = eaches.filter_map(|(field, each)| Some(warn(&field, each, &search.follow(each, children).err()?)));
    paths.chain(rules).collect()
}

/// Why the settings alone leave `paths[index]` nothing to do.
fn overridden(path: &PathSettings, paths: &[PathSettings], index: usize) -> Option<String> {
    let steps = pointer_steps(&path.path);
    // A rule with fewer stars may take a part of the outer one's place, and be no atomic one.
    let is_within = |outer: &&PathSettings| {
        let outer_steps = pointer_steps(&outer.path);
        let covers =
            |own: &[String]| own.len() < steps.len() && own.iter().zip(&steps).all(|(a, b)| a == "*" || a == b);
        let is_rival = |it: &PathSettings| !it.atomic && pointer_steps(&it.path).len() == outer_steps.len();
        covers(&outer_steps) && !(outer.path.contains('*') && paths.iter().any(is_rival))
    };
    if paths[..index]
        .iter()
        .any(|earlier| earlier.path == path.path && earlier.only_overrides() == path.only_overrides())
    {
        Some("is listed twice, and only the first counts".into())
    } else if let Some(outer) = paths.iter().filter(|outer| outer.atomic).find(is_within) {
        Some(format!("lies within the atomic path {:?}, which is one entry", shorten(&outer.path, 100)))
    } else {
        (path.ignore_case && path.identity.is_empty()).then(|| "has ignoreCase, and no identity for it".into())
    }
}

impl<'a> Search<'a> {
    fn path(&self, path: &PathSettings) -> Option<String> {
        let members = |node: &'a Node, step: &str| match &node.shape {
            Shape::Map(members) => {
                members.iter().filter(|it| step == "*" || *it.key.text == *step).map(|it| &it.value).collect()
            }
            _ => Vec::new(),
        };
        let found = match self.follow(&path.path, members) {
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
                    members.iter().filter(|it| it.key.text.to_lowercase() == step).map(|it| &it.value).collect()
                }
                _ => Vec::from_iter(node.child(step).map(|(_, child)| child)),
            };
            // As a rule, the first item has the field, and that settles it.
            if self.descend(items[..1].to_vec(), &steps, member).is_ok_and(|found| !found.is_empty()) {
                return None;
            }
            let why = self.descend(items.clone(), &steps, member).err()?;
            Some(format!("has the identity {:?}, which {why}", shorten(field, 80)))
        })
    }

    fn follow(&self, pointer: &str, step: impl Fn(&'a Node, &str) -> Vec<&'a Node>) -> Result<Vec<&'a Node>, String> {
        self.descend(vec![self.root], &pointer_steps(pointer), step)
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
