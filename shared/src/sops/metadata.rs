//! The `sops` map of a file: its keys, its MAC, and the rule that says which values are encrypted.

use std::collections::BTreeMap;

use super::{
    Form, ServiceKey, Wrapped,
    leaf::{Leaf, boolean},
    not_sops,
    pattern::Pattern,
    problem,
    time::Time,
};
use crate::{
    api::Diagnostic,
    format::document::{Node, Shape},
};

pub struct Metadata<'a> {
    fields: Fields<'a>,
    pub rule: Rule,
    pub mac: String,
    /// The MAC is encrypted with this as its context.
    pub last_modified: String,
    pub mac_only_encrypted: bool,
}

/// A mark on a key or a list item holds for every value below it.
pub struct Rule {
    pub mark: Mark,
    /// Whether the marked values are the encrypted ones, or the only ones in the clear.
    pub marks_encrypted: bool,
}

pub enum Mark {
    KeySuffix(String),
    Key(Pattern),
    Comment(Pattern),
}

/// The data key, or one share of it, encrypted for each key of a group.
#[derive(Default)]
pub struct Group {
    pub for_age: Vec<String>,
    pub wrapped: Vec<Wrapped>,
}

/// The limit for all groups together. Each key costs an exchange with each of our keys, or a call of the key service.
const MAX_KEYS: usize = 64;
/// The limit on one wrapped key. It is far more than any kind of key needs for a share, which has 33 bytes.
const MAX_WRAPPED: usize = 8 << 10;
const KINDS: [&str; 6] = ["age", "pgp", "kms", "gcp_kms", "azure_kv", "hc_vault"];

const RULES: [&str; 6] = [
    "unencrypted_suffix",
    "encrypted_suffix",
    "unencrypted_regex",
    "encrypted_regex",
    "unencrypted_comment_regex",
    "encrypted_comment_regex",
];

impl<'a> Metadata<'a> {
    pub fn of(document: &'a Node, form: Form) -> Result<Self, Diagnostic> {
        let Some((_, map @ Node { shape: Shape::Map(_), .. })) = document.child("sops") else { return Err(not_sops()) };
        let fields = Fields { map, form };
        let last_modified = Time::of_rfc3339(&fields.text("lastmodified")?).ok_or_else(|| bad("lastmodified"))?;
        if !is_version(&fields.text("version")?) {
            return Err(bad("version"));
        }
        Ok(Self {
            fields,
            rule: fields.rule()?,
            mac: fields.text("mac")?,
            last_modified: format!("{last_modified:.0}"),
            mac_only_encrypted: fields.flag("mac_only_encrypted")?,
        })
    }

    /// The key groups, and how many of them must be opened. Keys outside a group are the only group.
    pub fn groups(&self) -> Result<(Vec<Group>, usize), Diagnostic> {
        let keys_of = |group: Fields<'a>| {
            KINDS
                .into_iter()
                .flat_map(move |kind| group.list(kind).iter().map(move |map| (kind, Fields { map, ..group })))
        };
        let mut maps = vec![self.fields];
        if keys_of(self.fields).next().is_none() {
            maps = self.fields.list("key_groups").iter().map(|map| Fields { map, ..self.fields }).collect();
        }
        if maps.is_empty() {
            return Err(problem("it is encrypted for no key of age, PGP, Vault, AWS, Google Cloud or Azure"));
        }
        let mut groups = Vec::new();
        let mut room = MAX_KEYS;
        for map in maps.into_iter().take(MAX_KEYS) {
            let mut group = Group::default();
            for (kind, key) in keys_of(map).take(room) {
                room -= 1;
                if kind == "age" {
                    group.for_age.extend(key.text("enc"));
                } else if key.map.weight() <= MAX_WRAPPED {
                    group.wrapped.extend(key.wrapped(kind).ok().filter(|wrapped| wrapped.key.is_well_formed()));
                }
            }
            groups.push(group);
        }
        let threshold = self.fields.text("shamir_threshold")?.parse().ok().filter(|count| *count > 0);
        let threshold = if groups.len() == 1 { 1 } else { threshold.unwrap_or(groups.len()) };
        Ok((groups, threshold))
    }
}

fn bad(name: &str) -> Diagnostic {
    problem(format_args!("sops.{name} is missing, or is not as sops writes it"))
}

/// Three numbers, perhaps after a `v` and before a suffix. The first releases had only two.
fn is_version(text: &str) -> bool {
    let numbers = text.strip_prefix('v').unwrap_or(text).split(['-', '+']).next().unwrap_or_default().split('.');
    let is_number = |part: &str| part.parse::<u64>().is_ok_and(|number| number.to_string() == part);
    text.starts_with("1.") || (numbers.clone().count() == 3 && numbers.into_iter().all(is_number))
}

/// A map of settings. sops finds a name in any case, and converts between strings, numbers and booleans.
#[derive(Clone, Copy)]
struct Fields<'a> {
    map: &'a Node,
    form: Form,
}

impl<'a> Fields<'a> {
    fn get(self, name: &str) -> Option<&'a Node> {
        let members = self.map.members();
        let exact = members.iter().find(|member| *member.key.text == *name);
        Some(&exact.or_else(|| members.iter().find(|member| member.key.text.eq_ignore_ascii_case(name)))?.value)
    }

    fn list(self, name: &str) -> &'a [Node] {
        if let Some(Node { shape: Shape::List(items), .. }) = self.get(name) { items } else { &[] }
    }

    fn leaf(self, name: &str) -> Option<Leaf> {
        match self.get(name) {
            None => Some(Leaf::Null),
            Some(Node { shape: Shape::Scalar(scalar), tag, .. }) => Leaf::read(scalar, tag.as_deref(), self.form),
            Some(_) => None,
        }
    }

    fn text(self, name: &str) -> Result<String, Diagnostic> {
        match self.leaf(name).ok_or_else(|| bad(name))? {
            Leaf::Time(_) => Err(problem(format_args!("sops.{name} has lost its quotes, which sops needs"))),
            Leaf::Bool(value) => Ok(u8::from(value).to_string()),
            leaf => String::from_utf8(leaf.signed().into_owned()).map_err(|_| bad(name)),
        }
    }

    /// An AWS profile is left out, because it names a setting on the author's machine.
    fn wrapped(self, kind: &str) -> Result<Wrapped, Diagnostic> {
        let text = |name| self.text(name);
        let key = match kind {
            "pgp" => ServiceKey::Pgp { fingerprint: text("fp")?.replace(' ', "") },
            "kms" => ServiceKey::Aws { arn: text("arn")?, role: text("role")?, context: self.strings("context")? },
            "gcp_kms" => ServiceKey::Gcp { resource_id: text("resource_id")? },
            "azure_kv" => {
                ServiceKey::Azure { vault_url: text("vault_url")?, name: text("name")?, version: text("version")? }
            }
            _ => ServiceKey::Vault {
                address: text("vault_address")?,
                engine_path: text("engine_path")?,
                name: text("key_name")?,
            },
        };
        Ok(Wrapped { key, ciphertext: text("enc")? })
    }

    fn strings(self, name: &str) -> Result<BTreeMap<String, String>, Diagnostic> {
        let Some(map) = self.get(name) else { return Ok(BTreeMap::new()) };
        let names = map.members().iter().map(|member| &*member.key.text);
        names.map(|name| Ok((name.to_owned(), Self { map, ..self }.text(name)?))).collect()
    }

    fn flag(self, name: &str) -> Result<bool, Diagnostic> {
        match self.leaf(name) {
            Some(Leaf::Int(number)) => Ok(number != 0),
            Some(Leaf::Float(number)) => Ok(number != 0.0),
            _ => match self.text(name)?.as_str() {
                "" => Ok(false),
                text => boolean(text).ok_or_else(|| bad(name)),
            },
        }
    }

    fn rule(self) -> Result<Rule, Diagnostic> {
        let mut set = Vec::new();
        for name in RULES {
            let text = self.text(name)?;
            if !text.is_empty() {
                set.push((name, text));
            }
        }
        if let [(first, _), (second, _), ..] = &set[..] {
            return Err(problem(format_args!(
                "it has both sops.{first} and sops.{second}, and sops takes only one rule"
            )));
        }
        let (name, text) = set.pop().unwrap_or_else(|| ("unencrypted_suffix", "_unencrypted".into()));
        let mark = if name.ends_with("suffix") {
            Mark::KeySuffix(text)
        } else if name.contains("comment") {
            Mark::Comment(Pattern::new(name, &text)?)
        } else {
            Mark::Key(Pattern::new(name, &text)?)
        };
        Ok(Rule { mark, marks_encrypted: name.starts_with("encrypted") })
    }
}
