//! Which MergeTargets a command is about.

use std::sync::Arc;

use cmmc_shared::api::MergeTarget;

use super::cluster::{decode_merge_target, merge_target};
use crate::{
    connect::{Cluster, Query, Resource},
    error::Result,
};

/// The arguments that say which MergeTargets a command is about.
#[derive(clap::Args)]
pub struct Choice {
    /// A MergeTarget, as name or namespace/name
    #[arg(conflicts_with_all = ["all_namespaces", "selector"])]
    pub name: Option<String>,
    /// Take the MergeTargets of all namespaces
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Take only the MergeTargets with these labels, such as team=platform
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
}

impl Choice {
    /// None for all.
    pub fn namespace<'a>(&self, cluster: &'a Cluster) -> Option<&'a str> {
        (!self.all_namespaces).then_some(&cluster.namespace)
    }

    pub async fn merge_targets(&self, cluster: &Cluster) -> Result<Vec<Arc<MergeTarget>>> {
        if let Some(name) = &self.name {
            return Ok(vec![merge_target(cluster, &cluster.name(name)?).await?]);
        }
        let query = Query { namespace: self.namespace(cluster), labels: self.selector.as_deref(), ..Query::default() };
        Ok(cluster.list(Resource::MergeTargets, query).await?.iter().map(decode_merge_target).collect())
    }
}
