//! `targets`: what a namespace can feed, from its contracts.

use std::collections::BTreeMap;

use cmmc_shared::api::{Kind, Strategy};
use serde::Serialize;

use super::Outcome;
use crate::{
    connect::Cluster,
    error::Result,
    load::contracts::{Contracts, Offer},
    output::{self, Page, Table, View, data},
};

pub const NO_CONTRACT: &str = "ask the MergeTarget's owner to allow this namespace, and to set publishContract";

/// List what this namespace can feed
///
/// It reads the contracts that MergeTargets publish in the namespace, so it needs no right outside it.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Targets {
    #[command(flatten)]
    view: View,
}

const EXAMPLES: &str = "\
Examples:
  # Which labels and keys can my team use?
  kubectl cmmc targets -n team-a";

#[derive(Serialize)]
struct Model {
    items: Vec<Row>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    /// With `name`, the MergeTarget.
    namespace: String,
    name: String,
    /// The key to use, or a pattern.
    key: String,
    labels: BTreeMap<String, String>,
    description: String,
    kind: Kind,
    target_key: String,
    strategy: Strategy,
}

impl Row {
    fn of(offer: &Offer<'_>) -> Self {
        let target_key = offer.target_key("*", &offer.route.key);
        let settings = offer.settings(&target_key);
        Self {
            namespace: offer.merge_target.namespace.to_string(),
            name: offer.merge_target.name.to_string(),
            key: offer.route.key.clone(),
            labels: offer.route.sufficient_labels(),
            description: settings.fragment.description,
            kind: offer.route.kind,
            target_key,
            strategy: settings.strategy,
        }
    }

    fn selector(&self) -> String {
        self.labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
    }
}

impl Targets {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let contracts = Contracts::load(cluster, &cluster.namespace).await?;
        let items: Vec<_> = contracts.offers().map(|offer| Row::of(&offer)).collect();
        if let Some(syntax) = self.view.syntax() {
            data::print(syntax, &Model { items })?;
        } else if items.is_empty() {
            output::warn(&[format!("no contract in namespace {} offers a key", cluster.namespace)]);
            output::hint(NO_CONTRACT);
        } else {
            let (mut page, is_wide) = (Page::new(), self.view.is_wide());
            Table::of(&items)
                .column("NAMESPACE", |row| &row.namespace)
                .column("NAME", |row| &row.name)
                .column("KEY", |row| &row.key)
                .column_if(is_wide || items.iter().any(|row| row.kind == Kind::Secret), "KIND", |row| {
                    row.kind.to_string()
                })
                .column_if(is_wide, "AS KEY", |row| &row.target_key)
                .column_if(is_wide, "STRATEGY", |row| row.strategy.to_string())
                .column("LABELS", Row::selector)
                .column("DESCRIPTION", |row| row.description.lines().next().unwrap_or("-"))
                .write(&mut page, !self.view.no_headers);
            page.print()?;
        }
        output::warn(&contracts.warnings);
        Ok(Outcome::Fine)
    }
}
