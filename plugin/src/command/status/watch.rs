//! `status -w` and `status NAME --wait`.

use std::collections::BTreeMap;

use cmmc_shared::api::Name;
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::Status;
use crate::{
    command::Exit,
    connect::{Cluster, Resource},
    error::{Error, Result},
    load::resources::{Selection, decode_merge_target},
    output::{self, Page, data, progress},
    overview::{Follower, Overview, Summary, TargetVerdict},
};

pub async fn keep_watching(command: &Status, cluster: &Cluster, mut overview: Overview) -> Result<Exit> {
    let Status { selection, view, .. } = command;
    let start = Instant::now();
    let name = selected_name(selection, cluster)?;
    let namespace = name.as_ref().map(|name| &*name.namespace).or(selection.namespace(cluster));
    let mut follower = Follower::new(cluster, namespace, &overview);
    // The verdict's column is as wide from the start as it can get.
    let mut widths = vec![0; 1 + usize::from(selection.all_namespaces)];
    widths.push("Suspended".len());
    let mut hides_headers = view.no_headers;
    let mut shown_rows = Vec::new();
    let mut shown_caveats = Vec::new();
    if overview.rows.is_empty() && view.syntax().is_none() {
        output::nothing_found(namespace);
    }
    loop {
        let changed = changed_rows(&shown_rows, &overview.rows);
        if !changed.is_empty() {
            let mut page = Page::unwrapped();
            match view.syntax() {
                None => command.table(&changed).hide_headers_if(hides_headers).write_more(&mut page, &mut widths),
                Some(data::Syntax::Yaml) => page.line("---"),
                Some(data::Syntax::Json) => {}
            }
            page.print()?;
            if let Some(syntax) = view.syntax() {
                data::print(syntax, &data::Items { items: &changed })?;
            }
            hides_headers = true;
        }
        shown_rows.clone_from(&overview.rows);
        if shown_caveats != overview.caveats() {
            shown_caveats = overview.caveats();
            output::warn(&shown_caveats);
        }
        let next = follower.next(&overview, async || reload(selection, cluster).await);
        overview = tokio::select! {
            next = progress::during("Watching; Ctrl-C stops", start, next) => next?,
            () = progress::stdout_closed() => return Ok(Exit::Success),
        };
    }
}

/// Returns the first overview that is ready, or else one from after the timeout.
pub async fn wait_until_ready(command: &Status, cluster: &Cluster, mut overview: Overview) -> Result<Overview> {
    let name = match selected_name(&command.selection, cluster)? {
        Some(name) if !command.timeout.is_zero() => name,
        _ => return Ok(overview),
    };
    let start = Instant::now();
    let mut follower = Follower::new(cluster, Some(&name.namespace), &overview);
    let waiting = async {
        while let Some(row) = overview.rows.first().filter(|row| !row.is_surely_ready()) {
            let text = format!("Waiting for {name}. {:?}: {}", row.verdict, row.message);
            let next = follower.next(&overview, async || reload(&command.selection, cluster).await);
            overview = progress::during(&text, start, next).await?;
        }
        Ok(overview)
    };
    let overview = match timeout(command.timeout, waiting).await {
        Ok(overview) => overview,
        Err(_) => reload(&command.selection, cluster).await,
    }?;
    if overview.rows.is_empty() {
        return Err(Error::new(format!("MergeTarget {name} was deleted"), "apply it again, then wait"));
    }
    Ok(overview)
}

fn selected_name(selection: &Selection, cluster: &Cluster) -> Result<Option<Name>> {
    selection.name.as_deref().map(|name| cluster.name(name)).transpose()
}

/// Unlike the first load, this takes a named MergeTarget that is gone for an empty overview and not for an error.
async fn reload(selection: &Selection, cluster: &Cluster) -> Result<Overview> {
    let chosen = match selected_name(selection, cluster)? {
        Some(name) => cluster.get(Resource::MergeTargets, &name).await?.iter().map(decode_merge_target).collect(),
        None => selection.merge_targets(cluster).await?,
    };
    Overview::load(cluster, chosen).await
}

/// The rows that are new or differ, and one for each that is gone.
fn changed_rows(before: &[Summary], now: &[Summary]) -> Vec<Summary> {
    let key = |row: &Summary| (row.namespace.clone(), row.name.clone());
    let mut before: BTreeMap<_, _> = before.iter().map(|row| (key(row), row)).collect();
    let differs = |row: &&Summary| before.remove(&key(row)).is_none_or(|old| json!(old) != json!(row));
    let mut rows: Vec<_> = now.iter().filter(differs).cloned().collect();
    rows.extend(before.into_values().map(|row| Summary {
        ready: false,
        verdict: TargetVerdict::Deleted,
        reason: None,
        message: "It is deleted, or no longer selected.".into(),
        sources: None,
        problem_count: None,
        problems: Vec::new(),
        ..row.clone()
    }));
    rows
}
