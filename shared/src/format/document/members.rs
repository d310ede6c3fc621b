//! The members of a map as it is read: each key once, and `<<` resolved.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Keys, Member, Shape};
use crate::{
    api::{Diagnostic, shorten},
    format::spelled::syntax,
};

#[derive(Default)]
pub(super) struct MapBuilder {
    list: Vec<Member>,
    positions: HashMap<Arc<str>, usize>,
    /// The keys that came from `<<`, which a later key may replace.
    inherited: Option<HashSet<Arc<str>>>,
}

impl MapBuilder {
    pub fn add(&mut self, member: Member, keys: Keys) -> Result<(), Diagnostic> {
        if keys != Keys::Verbatim && member.key.is_merge_key() {
            return self.inherit(&member, keys);
        }
        match self.positions.get(&member.key.text) {
            None => self.push(member),
            Some(&at) if self.inherited.as_mut().is_some_and(|keys| keys.remove(&member.key.text)) => {
                self.refuse_namesake(&member, member.line, keys)?;
                self.list[at] = member;
            }
            Some(_) => {
                return Err(syntax(member.line, format_args!("duplicate key {:?}", shorten(&member.key.text, 80))));
            }
        }
        Ok(())
    }

    /// Refuses keys such as `no` and `false`, of which Kubernetes' decoder would keep only one.
    pub fn refuse_synonyms(&self) -> Result<(), Diagnostic> {
        let mut seen = HashSet::default();
        let mut unusual = self.list.iter().filter(|member| member.key.resembles_non_string());
        unusual.find(|member| !seen.insert(member.key.as_json_key())).map_or(Ok(()), |member| {
            let key = shorten(&member.key.as_json_key(), 80);
            Err(syntax(
                member.line,
                format_args!("duplicate key: this and one above both mean {key}; put them in quotes"),
            ))
        })
    }

    pub fn into_shape(self) -> Shape {
        Shape::Map(self.list.into())
    }

    /// Refuses to let one of `on` and `"on"` replace the other, since Kubernetes' decoder would keep both.
    fn refuse_namesake(&self, member: &Member, line: u32, keys: Keys) -> Result<(), Diagnostic> {
        let earlier = self.positions.get(&member.key.text).map(|at| &self.list[*at].key);
        if keys == Keys::Decoded && earlier.is_some_and(|earlier| earlier.as_json_key() != member.key.as_json_key()) {
            let key = shorten(&member.key.text, 80);
            return Err(syntax(line, format_args!("duplicate key {key:?}, with quotes and without; quote both")));
        }
        Ok(())
    }

    fn push(&mut self, member: Member) {
        self.positions.insert(member.key.text.clone(), self.list.len());
        self.list.push(member);
    }

    fn inherit(&mut self, merge: &Member, keys: Keys) -> Result<(), Diagnostic> {
        if self.inherited.is_some() {
            return Err(syntax(merge.line, "duplicate key \"<<\"; give one list of aliases"));
        }
        let mut inherited = HashSet::default();
        for map in merge.value.items_or_self() {
            let Shape::Map(members) = &map.shape else { return Err(syntax(merge.line, "<< needs a map")) };
            for member in members.iter() {
                if !self.positions.contains_key(&member.key.text) {
                    inherited.insert(member.key.text.clone());
                    self.push(member.clone());
                } else if !inherited.contains(&member.key.text) {
                    let detail = "parsers disagree on whether << replaces a key above it; put << first";
                    return Err(syntax(merge.line, detail));
                } else {
                    self.refuse_namesake(member, merge.line, keys)?;
                }
            }
        }
        self.inherited = Some(inherited);
        Ok(())
    }
}
