//! `adopt`: hand entries of the base over to the sources that give them too, in one write of the ledger.

use std::{slice, sync::Arc};

use cmmc_shared::{
    api::{Kind, MergeTarget, Name, SALT_KEY, annotation, shorten},
    select::Snapshot,
    tools::adopt::{AdoptRequest, Adoption, NewOwner, Share, adopt},
};
use serde::Serialize;
use serde_json::json;

use super::Outcome;
use crate::{
    connect::{Cluster, Failure, Resource},
    error::{Error, Result},
    load::{self, World},
    output::{self, Page, Table, Tone, View, data, value::Secrets},
};

const ATTEMPTS: usize = 20;

/// Hand entries that a target already had over to the sources that give them
///
/// Until then such an entry is shadowed: it stays another writer's, and its source can neither change nor remove it.
/// This writes the target's ledger and none of its data, so it needs the right to patch the target. Without --source,
/// --init or --all, it lists what is shadowed.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Adopt {
    /// A MergeTarget, as name or namespace/name
    name: String,
    /// A source whose entries to hand over; may be repeated
    #[arg(long, value_name = "NS/NAME")]
    source: Vec<String>,
    /// Hand over the entries that init and footer give
    #[arg(long)]
    init: bool,
    /// Hand over all that is shadowed
    #[arg(long)]
    all: bool,
    /// Show what would be handed over, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    secrets: Secrets,
}

const EXAMPLES: &str = "\
Examples:
  # What is shadowed?
  kubectl cmmc adopt platform/aws-auth

  # Let one team own its entries
  kubectl cmmc adopt platform/aws-auth --source team-a/aws-auth

Exit codes: 0 for success, 1 if some of the entries cannot be handed over, 2 for
an error.";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Model {
    items: Vec<Row>,
    dry_run: bool,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    key: String,
    /// As `namespace/name`, or `(init)` or `(footer)`.
    source: String,
    line: u32,
    entry: String,
    state: &'static str,
}

impl Adopt {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let name = cluster.name(&self.name)?;
        let merge_target = load::cluster::merge_target(cluster, &name).await?;
        let mut world = load::cluster::world(cluster, slice::from_ref(&merge_target)).await?;
        world.catalog.policy.shows_secrets = self.secrets.show_secrets;
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(|error| Error::new(format!("no random bytes: {error}"), "try again"))?;
        world.catalog.policy.set_seed(seed);
        let request = self.request(cluster, &world.snapshot(&merge_target))?;
        let adoption = self.hand_over(cluster, &mut world, merge_target.clone(), &request).await;
        let adoption = adoption.inspect_err(|_| output::warn(&world.warnings))?;

        let is_masked = merge_target.spec.target_kind == Kind::Secret && !self.secrets.show_secrets;
        let items = adoption.shares.iter().flat_map(|share| rows(share, is_masked)).collect();
        let mut model =
            Model { items, dry_run: self.dry_run, warnings: [&*world.warnings, &adoption.warnings].concat() };
        let refused = adoption.shares.iter().filter(|share| share.is_chosen);
        let refused: Vec<_> = refused.filter_map(|share| Some((share, share.obstacle.as_ref()?))).collect();
        model.warnings.extend(refused.iter().map(|(it, why)| format!("{}, key {}: {why}", new_owner(it), it.key)));
        let plan = world.plan(&merge_target);
        for verdict in plan.verdicts.iter().filter(|it| request.all || request.sources.contains(&it.object.name)) {
            let unread =
                adoption.shares.iter().all(|share| share.new_owner != NewOwner::Source(verdict.object.clone()));
            let problem = verdict.problem.iter().filter(|_| unread);
            model
                .warnings
                .extend(problem.map(|it| format!("{} is rejected: {}: {it}", verdict.object.name, it.reason)));
        }

        match self.view.syntax() {
            Some(syntax) => data::print(syntax, &model)?,
            None => self.page(&name, &model).print()?,
        }
        output::warn(&model.warnings);
        Ok(if refused.is_empty() { Outcome::Fine } else { Outcome::Problems })
    }

    fn request(&self, cluster: &Cluster, snapshot: &Snapshot) -> Result<AdoptRequest> {
        let sources = self.source.iter().map(|typed| load::source(cluster, snapshot, typed));
        Ok(AdoptRequest { all: self.all, init: self.init, sources: sources.collect::<Result<_>>()? })
    }

    async fn hand_over(
        &self,
        cluster: &Cluster,
        world: &mut World,
        mut merge_target: Arc<MergeTarget>,
        request: &AdoptRequest,
    ) -> Result<Adoption> {
        let name = merge_target.name();
        for _ in 0..ATTEMPTS {
            // After the target, since a status is stored before the write that depends on it.
            merge_target = load::cluster::merge_target(cluster, &merge_target.name()).await?;
            let snapshot = world.whole_snapshot(&merge_target);
            let adoption = adopt(&snapshot, request).map_err(|problem| {
                Error::new(format!("MergeTarget {name}: {problem}"), format!("`kubectl cmmc status {name}` tells more"))
            })?;
            let Some((ledger, live)) = adoption.ledger.as_ref().zip(snapshot.live.object()).filter(|_| !self.dry_run)
            else {
                return Ok(adoption);
            };
            let (id, version) = (live.id(), &live.metadata.resource_version);
            let annotations = json!({annotation::LEDGER: ledger});
            let mut patch = json!({"metadata": {"resourceVersion": version, "annotations": annotations}});
            if let Some(salt) = &adoption.salt {
                patch["stringData"] = json!({SALT_KEY: salt.text()});
            }
            let home = load::target::cluster_of(cluster, &merge_target).ok_or(Failure::Conflict)?;
            match home.patch(Resource::Objects(id.kind), &id.name, patch).await {
                Ok(Some(_)) => return Ok(adoption),
                Ok(None) | Err(Failure::Conflict) => load::target::read(cluster, world, &merge_target, &id).await?,
                Err(failure) => return Err(failure.of_write()),
            }
        }
        Err(Failure::Conflict.into())
    }

    fn page(&self, name: &Name, model: &Model) -> Page {
        let mut page = Page::new();
        if model.items.is_empty() {
            page.line(&format!("No entry of {name} is shadowed.").into());
            return page;
        }
        let length = if self.view.is_wide() { usize::MAX } else { 70 };
        Table::of(&model.items)
            .column("KEY", |row| &row.key)
            .column("SOURCE", |row| format!("{}:{}", row.source, row.line))
            .column("STATE", |row| if row.state == "Adopted" { Tone::Good } else { Tone::Warn }.paint(row.state))
            .column("ENTRY", |row| shorten(&row.entry, length))
            .write(&mut page, !self.view.no_headers);
        if !self.view.no_headers {
            page.gap();
            let adopted = model.items.iter().filter(|row| row.state == "Adopted").count();
            let (verb, total) = (if self.dry_run { "Would adopt" } else { "Adopted" }, model.items.len());
            page.line(&format!("{verb} {adopted} of {total}. No data has changed.").into());
            if !self.all && !self.init && self.source.is_empty() {
                page.hint("", "--source NS/NAME, --init or --all hands them over");
            }
        }
        page
    }
}

fn new_owner(share: &Share) -> String {
    match &share.new_owner {
        NewOwner::Init => "(init)".into(),
        NewOwner::Footer => "(footer)".into(),
        NewOwner::Source(id) => id.name.to_string(),
    }
}

fn rows(share: &Share, is_masked: bool) -> impl Iterator<Item = Row> {
    let state = if share.is_adopted() { "Adopted" } else { "Shadowed" };
    share.entries.iter().map(move |(line, entry)| Row {
        key: share.key.clone(),
        source: new_owner(share),
        line: *line,
        entry: if is_masked { "***".into() } else { entry.clone() },
        state,
    })
}
