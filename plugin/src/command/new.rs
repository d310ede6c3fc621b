//! `new`: a first draft of a fragment, from a contract.

use std::collections::{BTreeMap, BTreeSet};

use cmmc_shared::api::{Kind, Name, name};
use serde::Serialize;
use serde_json::json;

use super::{Exit, targets::NO_CONTRACT};
use crate::{
    connect::{Cluster, Resource},
    error::{Error, Result},
    load::contracts::{Contracts, FeedableKey},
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
struct Metadata {
    name: String,
    namespace: String,
    labels: BTreeMap<String, String>,
}

/// The name of an object and one key of it, which a MergeTarget would take.
#[derive(Clone)]
struct Candidate<'a> {
    feedable: FeedableKey<'a>,
    name: String,
    key: String,
}

impl New {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let contracts = Contracts::load(cluster, &cluster.namespace).await?;
        output::warn(&contracts.warnings);
        let Candidate { feedable, name, key } = self.choose(&self.named_keys(&contracts)?)?;
        let route = feedable.route;
        let example = feedable.settings(&feedable.target_key(&name, &key)).fragment.example;
        let field = if route.kind == Kind::Secret { "stringData" } else { "data" };
        let metadata = Metadata { name, namespace: cluster.namespace.clone(), labels: route.sufficient_labels() };
        let draft = data::Manifest::new(Resource::Objects(route.kind), metadata, json!({field: {&key: example}}));
        match self.output {
            Some(data::Syntax::Json) => data::print(data::Syntax::Json, &data::Items { items: &[draft] })?,
            _ => data::print_documents(&[draft])?,
        }
        if route.encrypted {
            output::warn(&[format!("encrypt the value of {key} with sops before you apply this")]);
        }
        Ok(Exit::Success)
    }

    /// The keys of the one MergeTarget that is named.
    fn named_keys<'a>(&self, contracts: &'a Contracts) -> Result<Vec<FeedableKey<'a>>> {
        let typed = &self.contract;
        let namespace = &contracts.namespace;
        let mut keys: Vec<_> = contracts.keys().collect();
        let hint = if keys.is_empty() { NO_CONTRACT } else { "`kubectl cmmc targets` lists those that do" };
        keys.retain(|key| *key.merge_target.name == **typed || key.merge_target.to_string() == *typed);
        let names = Vec::from_iter(keys.iter().map(|key| key.merge_target.to_string()).collect::<BTreeSet<_>>());
        if names.is_empty() {
            let known = contracts.names().into_iter().flat_map(|name| [name.name.to_string(), name.to_string()]);
            let known = known.filter(|name| name != typed && name.contains('/') == typed.contains('/'));
            let error = Error::new(format!("no contract of {typed} offers namespace {namespace} a key"), hint);
            return Err(error.suggest(typed, known));
        }
        if names.len() > 1 {
            let hint = format!("write {}", names.join(" or "));
            return Err(Error::new(format!("several MergeTargets are named {typed}"), hint));
        }
        Ok(keys)
    }

    fn choose<'a>(&self, named: &[FeedableKey<'a>]) -> Result<Candidate<'a>> {
        let candidates: Vec<_> = named.iter().flat_map(Candidate::all_of).collect();
        let keys = Vec::from_iter(candidates.iter().map(|candidate| candidate.key.as_str()).collect::<BTreeSet<_>>());
        let hint = if keys.is_empty() {
            "`kubectl cmmc targets -o json` shows which keys it takes; name one with --key".to_owned()
        } else {
            format!("choose with --key: {}", keys.join(", "))
        };
        let Some(typed) = &self.key else {
            return match keys.len() {
                0 => Err(Error::new(format!("cannot make up a key that {} takes", self.contract), hint)),
                1 => Ok(candidates[0].clone()),
                _ => Err(Error::new(format!("{} takes several keys", self.contract), hint)),
            };
        };
        let by_own_key = named.iter().find_map(|feedable| Candidate::new(feedable, &feedable.merge_target.name, typed));
        let by_pattern = || candidates.iter().find(|candidate| name::matches(typed, &candidate.key)).cloned();
        // People know a key by its name in the target too.
        let by_target_key = || candidates.iter().find(|candidate| candidate.leads_to(typed)).cloned();
        let found = by_own_key.or_else(by_pattern).or_else(by_target_key);
        found.ok_or_else(|| Error::new(format!("{} does not take the key {typed}", self.contract), hint))
    }
}

impl<'a> Candidate<'a> {
    /// None if it would be rejected.
    fn new(feedable: &FeedableKey<'a>, name: &str, key: &str) -> Option<Self> {
        let is_taken = Name::parse(name, "any").is_ok() && feedable.takes(name, key);
        is_taken.then(|| Self { feedable: *feedable, name: name.into(), key: key.into() })
    }

    /// One for each key or pattern of the target that this key can lead to.
    fn all_of(feedable: &FeedableKey<'a>) -> Vec<Self> {
        let name = &*feedable.merge_target.name;
        let pattern = &feedable.route.key;
        let plain_key = pattern.replace('*', "example");
        // If the plain name and key do not lead to the wanted key, try another key, and then another name.
        let leading_to = |wanted: &str| {
            let by_key = || Self::new(feedable, name, &fill(&feedable.target_key(name, "*"), pattern, wanted)?);
            let by_name =
                || Self::new(feedable, &fill(&feedable.target_key("*", &plain_key), "*", wanted)?, &plain_key);
            let plain = Self::new(feedable, name, &plain_key).filter(|plain| plain.leads_to(wanted));
            plain.or_else(by_key).or_else(by_name)
        };
        feedable.target_keys().filter_map(leading_to).collect()
    }

    fn leads_to(&self, wanted: &str) -> bool {
        self.feedable.route.target_key == wanted
            || name::matches(wanted, &self.feedable.target_key(&self.name, &self.key))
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
    let a: Vec<_> = a.split('*').collect();
    let b: Vec<_> = b.split('*').collect();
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
