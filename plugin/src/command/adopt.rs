//! `adopt`: hand entries of the base over to the sources that give them too, in one write of the ledger.

use std::slice;

use cmmc_shared::{
    api::{Kind, Name, SALT_KEY, annotation, shorten},
    plan::Verdict,
    tools::adopt::{AdoptRequest, Adoption, NewOwner, adopt},
};
use serde::Serialize;
use serde_json::json;

use super::Exit;
use crate::{
    connect::{Cluster, Failure, Resource},
    error::{Error, Result},
    load::{self, Inputs, resources},
    output::{self, Page, Tone, View, value::Secrets},
};

const ATTEMPTS: usize = 20;

/// Make teams the owners of entries that the target had before their fragments did
///
/// Until then such an entry is shadowed: it stays another writer's, and its source can neither change nor remove it.
/// This writes the target's ledger and none of its data, so it needs permission to patch the target. Without --source,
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
struct AdoptReport {
    items: Vec<EntryRow>,
    dry_run: bool,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct EntryRow {
    key: String,
    /// As `namespace/name`, or `(init)` or `(footer)`.
    source: String,
    line: u32,
    entry: String,
    state: EntryState,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
enum EntryState {
    Adopted,
    Shadowed,
}

impl Adopt {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let merge_target = resources::named_merge_target(cluster, &self.name).await?;
        let name = merge_target.name();
        let mut inputs = load::cluster::inputs(cluster, slice::from_ref(&merge_target)).await?;
        inputs.catalog.policy.shows_secrets = self.secrets.show_secrets;
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(|error| Error::new(format!("no random bytes: {error}"), "try again"))?;
        inputs.catalog.policy.set_seed(seed);
        let snapshot = inputs.snapshot(&merge_target);
        let sources = self.source.iter().map(|typed| resources::selected_source(cluster, &snapshot, typed));
        let request = AdoptRequest { all: self.all, init: self.init, sources: sources.collect::<Result<_>>()? };
        let adoption = self.write_ledger(cluster, &mut inputs, &name, &request).await;
        let Adoption { shares, warnings, .. } = adoption.inspect_err(|_| output::warn(&inputs.warnings))?;

        let is_masked = merge_target.spec.target_kind == Kind::Secret && !self.secrets.show_secrets;
        let mut warnings = [inputs.warnings.clone(), warnings].concat();
        let mut items = Vec::new();
        let mut is_any_refused = false;
        for share in &shares {
            let source = match &share.new_owner {
                NewOwner::Init => "(init)".into(),
                NewOwner::Footer => "(footer)".into(),
                NewOwner::Source(id) => id.name.to_string(),
            };
            let state = if share.is_adopted() { EntryState::Adopted } else { EntryState::Shadowed };
            for (line, entry) in &share.entries {
                let entry = if is_masked { "***".into() } else { entry.clone() };
                items.push(EntryRow { key: share.key.clone(), source: source.clone(), line: *line, entry, state });
            }
            if share.is_chosen
                && let Some(obstacle) = &share.obstacle
            {
                is_any_refused = true;
                warnings.push(format!("{source}, key {}: {obstacle}", share.key));
            }
        }
        // A source that was asked for may have no rows because it is rejected.
        for Verdict { object, problem, .. } in inputs.plan(&merge_target).verdicts {
            if let Some(problem) = problem
                && (request.all || request.sources.contains(&object.name))
                && shares.iter().all(|share| share.new_owner != NewOwner::Source(object.clone()))
            {
                warnings.push(format!("{} is rejected: {}: {problem}", object.name, problem.reason));
            }
        }

        let report = AdoptReport { items, dry_run: self.dry_run, warnings };
        output::print(self.view.syntax(), &report, || self.page(&name, &report.items))?;
        output::warn(&report.warnings);
        Ok(Exit::problems_if(is_any_refused))
    }

    /// Works out the new ledger and patches it into the target. After a conflict, it starts again from the new target.
    async fn write_ledger(
        &self,
        cluster: &Cluster,
        inputs: &mut Inputs,
        name: &Name,
        request: &AdoptRequest,
    ) -> Result<Adoption> {
        for _ in 0..ATTEMPTS {
            // This is read after the target, because the controller stores a status before the write that needs it.
            let merge_target = resources::merge_target(cluster, name).await?;
            let snapshot = inputs.snapshot_for_writing(&merge_target);
            let adoption = adopt(&snapshot, request).map_err(|problem| {
                Error::new(
                    format!("MergeTarget {name}: {problem}"),
                    format!("run `kubectl cmmc status {name}` for details"),
                )
            })?;
            let (ledger, live) = match (&adoption.ledger, snapshot.live.object()) {
                (Some(ledger), Some(live)) if !self.dry_run => (ledger, live),
                _ => return Ok(adoption),
            };
            let id = live.id();
            let version = &live.metadata.resource_version;
            let annotations = json!({annotation::LEDGER: ledger});
            let mut patch = json!({"metadata": {"resourceVersion": version, "annotations": annotations}});
            if let Some(salt) = &adoption.salt {
                patch["stringData"] = json!({SALT_KEY: salt.text()});
            }
            let of_targets = load::cluster::of_targets(cluster, &merge_target).ok_or(Failure::Conflict)?;
            match of_targets.patch(Resource::Objects(id.kind), &id.name, patch).await {
                Ok(Some(_)) => return Ok(adoption),
                Ok(None) | Err(Failure::Conflict) => {
                    load::cluster::read_target(cluster, inputs, &merge_target, &id).await?;
                }
                Err(failure) => return Err(failure.of_write()),
            }
        }
        Err(Failure::Conflict.into())
    }

    fn page(&self, name: &Name, rows: &[EntryRow]) -> Page {
        let length = if self.view.is_wide() { usize::MAX } else { 70 };
        let mut page = self
            .view
            .table(rows)
            .column("KEY", |row| &row.key)
            .column("SOURCE", |row| format!("{}:{}", row.source, row.line))
            .column("STATE", |row| match row.state {
                EntryState::Adopted => Tone::Good.paint("Adopted"),
                EntryState::Shadowed => Tone::Warn.paint("Shadowed"),
            })
            .column("ENTRY", |row| shorten(&row.entry, length))
            .page();
        if rows.is_empty() {
            page.line(format!("No entry of {name} is shadowed."));
        } else if !self.view.no_headers {
            page.gap();
            let adopted = rows.iter().filter(|row| row.state == EntryState::Adopted).count();
            let verb = if self.dry_run { "Would adopt" } else { "Adopted" };
            if self.all || self.init || !self.source.is_empty() {
                page.line(format!("{verb} {adopted} of {}. No data has changed.", rows.len()));
            } else {
                page.line("These entries are shadowed. Nothing has changed.");
                page.hint("", "to adopt them, add --source NS/NAME, --init or --all");
            }
        }
        page
    }
}
