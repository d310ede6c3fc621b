//! `new`: a first draft of a fragment, from a contract.

use std::collections::{BTreeMap, BTreeSet};

use cmmc_shared::api::{Kind, Name, name};
use serde::Serialize;

use super::{Outcome, targets::NO_CONTRACT};
use crate::{
    connect::Cluster,
    error::{Error, Result},
    load::contracts::{Contracts, Offer},
    output::{self, data},
};

/// Print a ConfigMap that feeds a MergeTarget, to start from
///
/// It has the labels, the key and the example of the contract in this namespace. Nothing is applied.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct New {
    /// A MergeTarget that `targets` lists, as name or namespace/name
    #[arg(value_name = "NAME")]
    contract: String,
    /// The key to give, if there are several or it is a pattern
    #[arg(long)]
    key: Option<String>,
    /// Print JSON instead, as a list of items
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<data::Syntax>,
}

const EXAMPLES: &str = "\
Examples:
  # Draft a fragment, edit it, and check it
  kubectl cmmc new aws-auth -n team-a > roles.yaml
  kubectl cmmc explain -f roles.yaml";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Draft {
    api_version: &'static str,
    kind: Kind,
    metadata: Metadata,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize)]
struct Metadata {
    name: String,
    namespace: String,
    labels: BTreeMap<String, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Content {
    Data(BTreeMap<String, String>),
    StringData(BTreeMap<String, String>),
}

/// The name of an object and one key of it, which a MergeTarget would take.
#[derive(Clone)]
struct Choice<'a> {
    offer: Offer<'a>,
    name: String,
    key: String,
}

impl New {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let contracts = Contracts::load(cluster, &cluster.namespace).await?;
        output::warn(&contracts.warnings);
        let Choice { offer, name, key } = self.choose(&self.offers(&contracts)?)?;
        let route = offer.route;
        let example = offer.settings(&offer.target_key(&name, &key)).fragment.example;
        let content = if route.kind == Kind::Secret { Content::StringData } else { Content::Data };
        let draft = Draft {
            api_version: "v1",
            kind: route.kind,
            metadata: Metadata { name, namespace: cluster.namespace.clone(), labels: route.sufficient_labels() },
            content: content([(key.clone(), example)].into()),
        };
        match self.output {
            Some(data::Syntax::Json) => data::print(data::Syntax::Json, &BTreeMap::from([("items", [draft])]))?,
            _ => data::print_documents(&[draft])?,
        }
        if route.encrypted {
            output::warn(&[format!("encrypt the value of {key} with sops before you apply this")]);
        }
        Ok(Outcome::Fine)
    }

    /// Those of the one MergeTarget that is named.
    fn offers<'a>(&self, contracts: &'a Contracts) -> Result<Vec<Offer<'a>>> {
        let (typed, namespace) = (&self.contract, &contracts.namespace);
        let is_named = |it: &Offer<'_>| *it.merge_target.name == **typed || it.merge_target.to_string() == *typed;
        let offers: Vec<_> = contracts.offers().filter(is_named).collect();
        let names = Vec::from_iter(offers.iter().map(|it| it.merge_target.to_string()).collect::<BTreeSet<_>>());
        match names.len() {
            1 => Ok(offers),
            0 => {
                let known = contracts.names().into_iter().flat_map(|it| [it.name.to_string(), it.to_string()]);
                let hint = if contracts.offers().next().is_some() {
                    "`kubectl cmmc targets` lists those that do"
                } else {
                    NO_CONTRACT
                };
                let error = Error::new(format!("no contract of {typed} offers namespace {namespace} a key"), hint);
                Err(error.suggest(typed, known.filter(|it| it != typed && it.contains('/') == typed.contains('/'))))
            }
            _ => Err(Error::new(
                format!("several MergeTargets are named {typed}"),
                format!("write {}", names.join(" or ")),
            )),
        }
    }

    fn choose<'a>(&self, offers: &[Offer<'a>]) -> Result<Choice<'a>> {
        let choices: Vec<_> = offers.iter().flat_map(Choice::all_of).collect();
        let keys = Vec::from_iter(choices.iter().map(|choice| choice.key.as_str()).collect::<BTreeSet<_>>());
        let hint = if keys.is_empty() {
            "`kubectl cmmc targets -o json` shows which keys it takes; name one with --key".to_owned()
        } else {
            format!("choose with --key: {}", keys.join(", "))
        };
        let Some(typed) = &self.key else {
            return match keys.len() {
                0 => Err(Error::new(format!("cannot make up a key that {} takes", self.contract), hint)),
                1 => Ok(choices[0].clone()),
                _ => Err(Error::new(format!("{} takes several keys", self.contract), hint)),
            };
        };
        let by_own_key = offers.iter().find_map(|offer| Choice::new(offer, &offer.merge_target.name, typed));
        let by_pattern = || choices.iter().find(|choice| name::matches(typed, &choice.key)).cloned();
        // People know a key by its name in the target too.
        let by_target_key = || choices.iter().find(|choice| choice.leads_to(typed)).cloned();
        let found = by_own_key.or_else(by_pattern).or_else(by_target_key);
        found.ok_or_else(|| Error::new(format!("{} does not take the key {typed}", self.contract), hint))
    }
}

impl<'a> Choice<'a> {
    /// None if it would be rejected.
    fn new(offer: &Offer<'a>, name: &str, key: &str) -> Option<Self> {
        let is_taken = Name::parse(name, "any").is_ok() && offer.takes(name, key);
        is_taken.then(|| Self { offer: *offer, name: name.into(), key: key.into() })
    }

    /// One for each key or pattern of the target that the offer can lead to.
    fn all_of(offer: &Offer<'a>) -> Vec<Self> {
        let (name, pattern) = (&*offer.merge_target.name, offer.route.key.as_str());
        let plain_key = pattern.replace('*', "example");
        let leading_to = |wanted: &str| {
            let by_key = || Self::new(offer, name, &fill(&offer.target_key(name, "*"), pattern, wanted)?);
            let by_name = || Self::new(offer, &fill(&offer.target_key("*", &plain_key), "*", wanted)?, &plain_key);
            Self::new(offer, name, &plain_key).filter(|plain| plain.leads_to(wanted)).or_else(by_key).or_else(by_name)
        };
        offer.target_keys().filter_map(leading_to).collect()
    }

    fn leads_to(&self, wanted: &str) -> bool {
        self.offer.route.target_key == wanted || name::matches(wanted, &self.offer.target_key(&self.name, &self.key))
    }
}

/// A text of this `pattern` to put for the `*` in `template`, so that the result is likely to match `wanted`.
fn fill(template: &str, pattern: &str, wanted: &str) -> Option<String> {
    let (before, after) = template.split_once('*')?;
    let whole = matching_both(&format!("{before}{pattern}{after}"), wanted);
    Some(whole.strip_prefix(before)?.strip_suffix(after)?.to_owned())
}

/// A key that matches two keys or patterns, if any does.
fn matching_both(a: &str, b: &str) -> String {
    let [a, b] = [a, b].map(|pattern| pattern.split('*').collect::<Vec<_>>());
    match (a.as_slice(), b.as_slice()) {
        ([a_start, a_middle @ .., a_end], [b_start, b_middle @ .., b_end]) => {
            let start = std::cmp::max_by_key(a_start, b_start, |start| start.len());
            let end = std::cmp::max_by_key(a_end, b_end, |end| end.len());
            format!("{start}example{}{}{end}", a_middle.concat(), b_middle.concat())
        }
        ([_], _) => a.concat(),
        _ => b.concat(),
    }
}
