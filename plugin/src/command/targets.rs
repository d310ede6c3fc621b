//! `targets`: what a namespace can feed, from its contracts.

use std::collections::BTreeMap;

use cmmc_shared::api::{Kind, Strategy};
use serde::Serialize;

use super::Exit;
use crate::{
    connect::Cluster,
    error::Result,
    load::contracts::{Contracts, FeedableKey},
    output::{self, Page, View, data::Items},
};

pub const NO_CONTRACT: &str = "ask the MergeTarget's owner to allow this namespace, and to set publishContract";

/// List the targets that this namespace can add to
///
/// It reads the contracts that MergeTargets publish in the namespace, so it needs no permission outside that namespace.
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
#[serde(rename_all = "camelCase")]
struct TargetRow {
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

impl TargetRow {
    fn of(feedable: &FeedableKey<'_>) -> Self {
        let target_key = feedable.target_key("*", &feedable.route.key);
        let settings = feedable.settings(&target_key);
        Self {
            namespace: feedable.merge_target.namespace.to_string(),
            name: feedable.merge_target.name.to_string(),
            key: feedable.route.key.clone(),
            labels: feedable.route.sufficient_labels(),
            description: settings.fragment.description,
            kind: feedable.route.kind,
            target_key,
            strategy: settings.strategy,
        }
    }
}

impl Targets {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let contracts = Contracts::load(cluster, &cluster.namespace).await?;
        let items: Vec<_> = contracts.keys().map(|feedable| TargetRow::of(&feedable)).collect();
        if items.is_empty() && self.view.syntax().is_none() {
            output::warn(&[format!("no contract in namespace {} offers a key", cluster.namespace)]);
            output::hint(NO_CONTRACT);
        }
        output::print(self.view.syntax(), &Items { items: &items }, || self.page(&items))?;
        output::warn(&contracts.warnings);
        Ok(Exit::Success)
    }

    fn page(&self, rows: &[TargetRow]) -> Page {
        let is_wide = self.view.is_wide();
        let has_secret = rows.iter().any(|row| row.kind == Kind::Secret);
        self.view
            .table(rows)
            .column("NAMESPACE", |row| &row.namespace)
            .column("NAME", |row| &row.name)
            .column("KEY", |row| &row.key)
            .column_if(is_wide || has_secret, "KIND", |row| row.kind.to_string())
            .column_if(is_wide, "AS KEY", |row| &row.target_key)
            .column_if(is_wide, "STRATEGY", |row| row.strategy.to_string())
            .column("LABELS", |row| output::labels(&row.labels))
            .column("DESCRIPTION", |row| row.description.lines().next().unwrap_or("-"))
            .page()
    }
}
