//! `new`: a first draft of a fragment, from a contract.

use std::collections::{BTreeMap, BTreeSet};

use cmmc_shared::name::{self, Kind};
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

impl New {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let contracts = Contracts::load(cluster, &cluster.namespace).await?;
        output::warn(&contracts.warnings);
        let (offer, key) = self.choose_key(self.offers(&contracts)?)?;
        let (route, name) = (offer.route, offer.merge_target.name.to_string());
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

    fn choose_key<'a>(&self, offers: Vec<Offer<'a>>) -> Result<(Offer<'a>, String)> {
        let keys = Vec::from_iter(offers.iter().map(|it| it.route.key.as_str()).collect::<BTreeSet<_>>());
        let hint = format!("choose with --key: {}", keys.join(", "));
        let key = match (&self.key, keys.as_slice()) {
            (Some(key), _) => key.as_str(),
            (None, [only]) => only,
            (None, _) => return Err(Error::new(format!("{} takes several keys", self.contract), hint)),
        };
        let own = key.replace('*', "example");
        let by_own_key = offers.iter().position(|it| name::matches(&it.route.key, &own)).map(|index| (index, own));
        // People know a key by its name in the target too.
        let by_target_key = || {
            let index = offers.iter().position(|it| it.route.target_key == key)?;
            Some((index, offers[index].route.key.replace('*', "example")))
        };
        let found = by_own_key.or_else(by_target_key).filter(|(_, own)| name::is_valid_key(own));
        found
            .and_then(|(index, own)| Some((offers.into_iter().nth(index)?, own)))
            .ok_or_else(|| Error::new(format!("{} does not take the key {key}", self.contract), hint))
    }
}
