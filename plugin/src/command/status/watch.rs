//! `status -w` and `status NAME --wait`.

use std::collections::BTreeMap;

use cmmc_shared::api::Name;
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::{Items, Status};
use crate::{
    command::Outcome,
    connect::{Cluster, Resource},
    error::{Error, Result},
    load::cluster::decode_merge_target,
    output::{self, Page, data, progress},
    overview::{Follower, Overview, Summary, Verdict},
};

impl Status {
    pub(super) async fn keep_watching(&self, cluster: &Cluster, mut overview: Overview) -> Result<Outcome> {
        let (start, name) = (Instant::now(), self.name(cluster)?);
        let namespace = name.as_ref().map(|name| &*name.namespace).or(self.choice.namespace(cluster));
        let mut follower = Follower::new(cluster, namespace, &overview);
        // The verdict's column is as wide from the start as it can get.
        let mut widths = vec![0; 1 + usize::from(self.choice.all_namespaces)];
        widths.push("Suspended".len());
        let mut owes_headers = !self.view.no_headers;
        let (mut shown, mut doubts) = (Vec::new(), Vec::new());
        if overview.rows.is_empty() && self.view.syntax().is_none() {
            output::nothing_found(namespace);
        }
        loop {
            let changed = changed(&shown, &overview.rows);
            match self.view.syntax() {
                _ if changed.is_empty() => {}
                None => {
                    let mut page = Page::unwrapped();
                    self.table(&changed).write_more(&mut page, std::mem::take(&mut owes_headers), &mut widths);
                    page.print()?;
                }
                Some(syntax) => {
                    if syntax == data::Syntax::Yaml {
                        let mut page = Page::unwrapped();
                        page.line(&"---".into());
                        page.print()?;
                    }
                    data::print(syntax, &Items { items: &changed })?;
                }
            }
            shown.clone_from(&overview.rows);
            if doubts != overview.doubts() {
                doubts = overview.doubts();
                output::warn(&doubts);
            }
            let next = follower.next(&overview, async || self.reload(cluster).await);
            overview = tokio::select! {
                next = progress::during("Watching; Ctrl-C stops", start, next) => next?,
                () = progress::stdout_closed() => return Ok(Outcome::Fine),
            };
        }
    }

    /// Returns the first overview that is ready, or else one from after the timeout.
    pub(super) async fn wait_until_ready(&self, cluster: &Cluster, mut overview: Overview) -> Result<Overview> {
        let Some(name) = self.name(cluster)?.filter(|_| !self.timeout.is_zero()) else { return Ok(overview) };
        let (start, mut follower) = (Instant::now(), Follower::new(cluster, Some(&name.namespace), &overview));
        let waiting = async {
            while let Some(row) = overview.rows.first().filter(|row| !row.is_surely_ready()) {
                let text = format!("Waiting for {name}. {}: {}", row.verdict, row.message);
                let next = follower.next(&overview, async || self.reload(cluster).await);
                overview = progress::during(&text, start, next).await?;
            }
            Ok(overview)
        };
        let overview = match timeout(self.timeout, waiting).await {
            Ok(overview) => overview,
            Err(_) => self.reload(cluster).await,
        }?;
        if overview.rows.is_empty() {
            return Err(Error::new(format!("MergeTarget {name} was deleted"), "apply it again, then wait"));
        }
        Ok(overview)
    }

    fn name(&self, cluster: &Cluster) -> Result<Option<Name>> {
        self.choice.name.as_deref().map(|name| cluster.name(name)).transpose()
    }

    /// Here, a named MergeTarget that is gone is no error.
    async fn reload(&self, cluster: &Cluster) -> Result<Overview> {
        let Some(name) = self.name(cluster)? else {
            return Overview::load(cluster, self.choice.merge_targets(cluster).await?).await;
        };
        Overview::load(
            cluster,
            cluster.get(Resource::MergeTargets, &name).await?.iter().map(decode_merge_target).collect(),
        )
        .await
    }
}

/// The rows that are new or differ, and one for each that is gone.
fn changed(before: &[Summary], now: &[Summary]) -> Vec<Summary> {
    let key = |row: &Summary| (row.namespace.clone(), row.name.clone());
    let mut before: BTreeMap<_, _> = before.iter().map(|row| (key(row), row)).collect();
    let differs = |row: &&Summary| before.remove(&key(row)).is_none_or(|old| json!(old) != json!(row));
    let mut rows: Vec<_> = now.iter().filter(differs).cloned().collect();
    rows.extend(before.into_values().map(|row| Summary {
        ready: false,
        verdict: Verdict::Deleted,
        reason: None,
        message: "It is gone, or no longer selected.".into(),
        sources: None,
        problem_count: None,
        problems: Vec::new(),
        ..row.clone()
    }));
    rows
}
