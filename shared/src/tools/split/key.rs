//! Shares out the members of one key.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Request,
    by::{By, namespace_of},
    fragment::excerpt,
    misuse,
};
use crate::{
    api::{Diagnostic, KeySettings, PathSettings, Strategy},
    check::Member,
    format::{
        Entry, Format,
        comments::CommentLines,
        document::{Node, Shape},
    },
    fragment::FragmentReader,
};

pub struct KeySplit {
    pub settings: KeySettings,
    /// Where its members are.
    pub pointers: Vec<String>,
    /// The text of each namespace's fragment, and how many entries it has.
    pub fragments: BTreeMap<String, (String, usize)>,
    /// How many entries stay with the base.
    pub left: usize,
}

impl KeySplit {
    /// Finds where the members are. Nothing is shared out yet.
    pub fn new(text: &str, settings: KeySettings, request: &Request) -> Result<Self, Diagnostic> {
        let mut split = Self { settings, pointers: Vec::new(), fragments: BTreeMap::new(), left: 0 };
        match split.settings.strategy {
            Strategy::Concat => return Err(misuse("a key with this strategy cannot be split; try --strategy Lines")),
            Strategy::Copy => {}
            _ => split.find_places(text, request)?,
        }
        Ok(split)
    }

    pub fn share_out(&mut self, key: &str, text: &str, by: &By) -> Result<(), Diagnostic> {
        let strategy = self.settings.strategy;
        if strategy == Strategy::Copy {
            self.share_whole(key, text, by)?;
        } else {
            self.share_members(key, text, by)?;
        }
        self.settings.fragment.rules = by.warnings(strategy, &self.pointers);
        Ok(())
    }

    fn share_whole(&mut self, key: &str, text: &str, by: &By) -> Result<(), Diagnostic> {
        let whole = Node::string(1, text);
        match namespace_of(&by.program(Strategy::Copy)?, &Member::root(&whole), key)? {
            Some(namespace) if !text.is_empty() => _ = self.fragments.insert(namespace, (text.into(), 1)),
            _ => self.left = 1,
        }
        Ok(())
    }

    /// Keeps the pointers that this text has, or else its top, and makes each member there one entry.
    fn find_places(&mut self, text: &str, request: &Request) -> Result<(), Diagnostic> {
        let format = Format::of(&self.settings);
        let Some(root) = format.subject(&Vec::from_iter(&entries_of(&format, text)?)) else { return Ok(()) };
        for pointer in &request.each {
            if !pointer.is_empty() && !pointer.starts_with('/') {
                return Err(misuse(format_args!("--each {pointer:?} does not start with /")));
            }
            if !members_at(&root, pointer).is_empty() && !self.pointers.contains(pointer) {
                self.pointers.push(pointer.clone());
            }
        }
        if self.pointers.is_empty() {
            self.pointers.push(String::new());
        }
        if self.settings.strategy != Strategy::Lines {
            let paths = self.pointers.iter().filter_map(|pointer| path_settings(&root, pointer, &request.identity));
            self.settings.paths = paths.collect();
        }
        Ok(())
    }

    fn share_members(&mut self, key: &str, text: &str, by: &By) -> Result<(), Diagnostic> {
        let format = FragmentReader::new(&self.settings)?.format;
        let program = by.program(self.settings.strategy)?;
        let entries = entries_of(&format, text)?;
        let all = Vec::from_iter(&entries);
        let Some(root) = format.subject(&all) else { return Ok(()) };
        let document = format.document(&all);
        let is_comment = |at: usize| !format.is_tree() && entries[at].text().trim_start().starts_with('#');

        // The indices of each namespace's entries.
        let mut shares = BTreeMap::<_, BTreeSet<usize>>::new();
        // Only `Lines` has comments among its members, and there a member's index is that of its entry.
        for (index, member) in self.pointers.iter().flat_map(|pointer| members_at(&root, pointer)).enumerate() {
            if is_comment(index) {
                continue;
            }
            let Some(namespace) = namespace_of(&program, &member, key)? else { continue };
            let path = &member.path;
            let share = shares.entry(namespace).or_default();
            if format.is_tree() {
                if document.trace(&path[..path.len() - 1]).is_none_or(|parent| parent.enclosed) {
                    return Err(misuse(
                        "--each points inside a list's item or inside a member of another --each, and those \
                             cannot be split further",
                    ));
                }
                // In some formats a section can be opened twice, so the range may include entries of other sections.
                let range = document.trace(path).map_or(0..0, |trace| trace.first..trace.last + 1);
                share.extend(range.filter(|at| entries[*at].lies_along(path)));
            } else {
                // Under `Lines` a comment is an entry, and those directly above a line go with it.
                let is_above = |at: &usize| is_comment(*at) && entries[*at].line + 1 == entries[at + 1].line;
                share.extend((0..index).rev().take_while(is_above).chain([index]));
            }
        }

        let layout = CommentLines::of(&format, text, &entries);
        self.left = entries.len();
        for (namespace, share) in shares {
            self.left = self.left.saturating_sub(share.len());
            let own = share.iter().map(|index| &entries[*index]).collect();
            self.fragments.insert(namespace, (excerpt(&format, text, &layout, own), share.len()));
        }
        Ok(())
    }
}

fn entries_of(format: &Format, text: &str) -> Result<Vec<Entry>, Diagnostic> {
    let mut entries = format.split(&text.into())?.present();
    entries.retain(|entry| !entry.is_blank());
    Ok(entries)
}

fn members_at<'n>(root: &'n Node, pointer: &str) -> Vec<Member<'n>> {
    Member::all_at(root, pointer).iter().flat_map(Member::members).collect()
}

/// `field` is a name, or a pointer into the item.
fn has_field(item: &Node, field: &str) -> bool {
    if field.starts_with('/') { !Member::all_at(item, field).is_empty() } else { item.child(field).is_some() }
}

/// For a list, the identity of its items. For a map, that no other team can add to a member.
fn path_settings(root: &Node, pointer: &str, identity: &[String]) -> Option<PathSettings> {
    let members = members_at(root, pointer);
    if Member::all_at(root, pointer).iter().any(|container| matches!(container.node.shape, Shape::List(_))) {
        let is_in_an_item = |field: &&String| members.iter().any(|item| has_field(item.node, field));
        let identity: Vec<_> = identity.iter().filter(is_in_an_item).cloned().collect();
        return (!identity.is_empty()).then(|| PathSettings { path: pointer.into(), identity, ..<_>::default() });
    }
    let can_grow = members.iter().any(|member| member.node.meaning().is_none() || member.node.is_null());
    can_grow.then(|| PathSettings { path: format!("{pointer}/*"), atomic: true, ..PathSettings::default() })
}
