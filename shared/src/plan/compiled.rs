//! One item of `spec.data`, made ready for use.

use std::rc::Rc;

use super::route::Fragment;
use crate::{
    api::KeySettings,
    check::{self, Checks, Refusal, Schema},
    entry::Entry,
    problem::{Fault, Reason, first_of_each},
    strategy::{Container, Cut, Split},
};

pub struct Compiled<'a> {
    pub cut: Cut,
    pub schema: Option<Schema>,
    pub init: Split,
    pub footer: Split,
    checks: Checks<'a>,
}

/// A fragment, cut and checked.
pub struct Reading {
    /// Empty if it could not be cut.
    pub entries: Rc<[Entry]>,
    pub container: Option<Container>,
    pub fault: Option<Fault>,
    pub warnings: Vec<Fault>,
}

impl<'a> Compiled<'a> {
    pub fn new(settings: &'a KeySettings) -> Result<Self, Fault> {
        if let Some(impossible) = settings.impossibility() {
            return Err(Fault::new(Reason::InvalidSettings, impossible));
        }
        let cut = Cut::of(settings);
        let read =
            |field, text: &str| cut.read(&text.into()).map_err(|fault| fault.about(Reason::InvalidSettings, field));
        Ok(Self {
            schema: Schema::compile("jsonSchema", &settings.json_schema)?,
            init: read("init", &settings.init)?,
            footer: read("footer", &settings.footer)?,
            checks: Checks::compile(&settings.fragment)?,
            cut,
        })
    }

    /// What the checks need to know about a fragment, and is not known.
    pub fn lacks(&self, fragments: &[Fragment<'_>]) -> Option<Fault> {
        let needing =
            fragments.iter().filter(|fragment| self.checks.read_namespace_labels() && !self.exempts(fragment));
        let namespace = &needing
            .map(|fragment| fragment.member)
            .find(|member| member.namespace_labels.is_none())?
            .id
            .name
            .namespace;
        Some(Fault::new(
            Reason::Incomplete,
            format_args!("a rule needs the labels of namespace {namespace}, which cannot be read"),
        ))
    }

    pub fn read(&self, fragment: &Fragment<'_>) -> Reading {
        let split = fragment.value.clone().and_then(|value| {
            let too_large = if self.exempts(fragment) { Ok(()) } else { self.checks.judge_size(value.len()) };
            match (self.cut.read_fragment(&value), too_large) {
                // Comments alone are an empty fragment, however long.
                (Ok(split), _) if split.entries.is_empty() => Ok(split),
                (split, too_large) => too_large.and(split),
            }
        });
        let (split, fault) = match split {
            Ok(split) => {
                let fault = self.judge(fragment, &split.entries).err().map(Refusal::into_fault);
                (split, fault)
            }
            Err(fault) => (Split::default(), Some(fault)),
        };
        let fault = fault.map(|fault| if fragment.is_withheld { fault.withheld() } else { fault });
        Reading {
            entries: split.entries.into(),
            container: split.container,
            fault,
            warnings: first_of_each(split.warnings),
        }
    }

    /// Whether no check says no to the entries that a rejected source would keep.
    pub fn may_keep(&self, fragment: &Fragment<'_>, entries: &[Entry]) -> bool {
        let fits = || self.checks.judge_size(entries.iter().map(Entry::weight).sum()).is_ok();
        self.exempts(fragment) || (fits() && !matches!(self.judge(fragment, entries), Err(Refusal::No(_))))
    }

    fn exempts(&self, fragment: &Fragment<'_>) -> bool {
        self.checks.exempts(&fragment.member.id.name.namespace)
    }

    fn judge(&self, fragment: &Fragment<'_>, entries: &[Entry]) -> Result<(), Refusal> {
        let member = fragment.member;
        let origin = check::Origin {
            object: &member.id.name,
            key: &fragment.source_key,
            namespace_labels: member.namespace_labels.as_ref(),
        };
        if self.exempts(fragment) { Ok(()) } else { self.checks.judge(&self.cut, entries, &origin) }
    }
}
