//! The revisions of a MergeTarget.

use cmmc_shared::{
    api::{MergeTarget, label},
    history::History,
};

use crate::{
    connect::{Cluster, Failure, Query, Resource},
    error::{Error, INSTALL_PAGE, Result},
};

pub async fn read(cluster: &Cluster, merge_target: &MergeTarget) -> Result<History> {
    let meta = &merge_target.metadata;
    let labels = format!("{}={}", label::REVISION_OF, meta.uid.as_deref().unwrap_or_default());
    let query = Query { namespace: meta.namespace.as_deref(), labels: Some(&labels), ..Query::default() };
    let items = cluster.list(Resource::MergeRevisions, query).await.map_err(|failure| match failure {
        Failure::NotFound => Error::new(
            "there is no history, because the CRD of MergeRevision is not installed",
            format!("apply this version's CRDs and roles, as {INSTALL_PAGE} says"),
        ),
        failure => failure.into(),
    })?;
    Ok(History::new(
        items.into_iter().filter_map(|mut item| serde_json::from_value(item["spec"].take()).ok()).collect(),
    ))
}
