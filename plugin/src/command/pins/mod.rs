//! `undo`, `pin` and `unpin`. Each works out which pins to set or remove. This module shows what that changes in the
//! target, and stores the new `spec.pins`.

mod pin;
mod undo;

use std::{slice, sync::Arc};

use cmmc_shared::{
    api::{self, KeyState, MergeTarget, Name, Reason},
    plan::{Block, Plan},
};
pub use pin::{Pin, Unpin};
use serde::Serialize;
use serde_json::json;
pub use undo::Undo;

use super::Exit;
use crate::{
    connect::{Cluster, Failure, Resource},
    error::{Error, Result, install_hint},
    load::{self, Inputs, resources},
    output::{self, Page, Tone, change::KeyChange, data, value::Secrets},
};

const ATTEMPTS: usize = 10;
const SHOWN_PINS: usize = 10;

#[derive(clap::Args)]
struct PinArgs {
    /// A MergeTarget, as name or namespace/name
    name: String,
    /// Show what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON or YAML instead
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<data::Syntax>,
    #[command(flatten)]
    secrets: Secrets,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PinReport {
    /// The pins that are set or removed.
    items: Vec<api::Pin>,
    /// What that does to the target.
    changes: Vec<KeyChange>,
    dry_run: bool,
    warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PinAction {
    Set,
    Remove,
}

/// The MergeTarget whose pins a command edits, with the inputs of its plan.
struct PinEditor<'a> {
    cluster: &'a Cluster,
    args: &'a PinArgs,
    merge_target: Arc<MergeTarget>,
    inputs: Inputs,
}

impl<'a> PinEditor<'a> {
    async fn load(cluster: &'a Cluster, args: &'a PinArgs) -> Result<Self> {
        let merge_target = resources::named_merge_target(cluster, &args.name).await?;
        if let Some(error) = &merge_target.spec.undecodable {
            let message = format!("MergeTarget {} cannot be read: {error}", merge_target.name());
            return Err(Error::new(message, "correct that field, or use a newer plugin"));
        }
        let mut inputs = load::cluster::inputs(cluster, slice::from_ref(&merge_target)).await?;
        inputs.catalog.policy.shows_secrets = args.secrets.show_secrets;
        Ok(Self { cluster, args, merge_target, inputs })
    }

    fn plan_with(&self, pins: &[api::Pin]) -> Plan {
        let mut merge_target = (*self.merge_target).clone();
        merge_target.spec.pins = pins.into();
        self.inputs.plan(&merge_target.into())
    }

    fn selected_source(&self, typed: &str) -> Result<Name> {
        resources::selected_source(self.cluster, &self.inputs.snapshot(&self.merge_target), typed)
    }

    /// Sets or removes these pins, and prints what that changes.
    async fn apply(&self, action: PinAction, items: Vec<api::Pin>) -> Result<Exit> {
        let PinArgs { dry_run, output: syntax, secrets, .. } = *self.args;
        let old_pins = &self.merge_target.spec.pins;
        let mut pins = old_pins.clone();
        for item in &items {
            match (pins.iter().position(|pin| pin.source == item.source && pin.key == item.key), action) {
                (Some(index), PinAction::Set) => pins[index] = item.clone(),
                (None, PinAction::Set) => pins.push(item.clone()),
                (Some(index), PinAction::Remove) => _ = pins.remove(index),
                (None, PinAction::Remove) => {}
            }
        }
        let before = self.plan_with(old_pins);
        let after = self.plan_with(&pins);
        let mut warnings = self.inputs.warnings.clone();
        warnings.extend(self.check(&after, action, &items)?);
        if pins != *old_pins && !dry_run {
            store(self.cluster, &self.merge_target, &pins).await?;
        }
        let changes = KeyChange::all(before.next.as_ref(), after.next.as_ref(), secrets);
        let report = PinReport { items, changes, dry_run, warnings };
        output::print(syntax, &report, || {
            let name = self.merge_target.name();
            let mut page = Page::new();
            if pins == *old_pins {
                page.line(format!("Nothing to do: {name} has these pins already."));
                if report.items.iter().any(|pin| pin.undoes.is_some()) {
                    let hint =
                        format!("to go further back, choose a revision in `kubectl cmmc history {name}` with --to");
                    page.hint("", &hint);
                }
            } else {
                report.write(&mut page, &name, &after, action, self.side_of(&before));
            }
            page
        })?;
        output::warn(&report.warnings);
        Ok(Exit::Success)
    }

    /// What a diff calls this plan's data. It is not the live data while a write waits, as for a validator.
    fn side_of(&self, plan: &Plan) -> &'static str {
        let live = plan.target.as_ref().and_then(|id| self.inputs.target(&self.merge_target, id));
        if live.map(|live| &live.data) == plan.next.as_ref().map(|next| &next.data) { "live" } else { "planned" }
    }

    /// Fails if a pin that is set would be rejected. Otherwise warns of what may keep the edit out of the target.
    fn check(&self, plan: &Plan, action: PinAction, items: &[api::Pin]) -> Result<Vec<String>> {
        if !load::is_complete(plan) {
            return Ok(vec!["you may not read all of the inputs, so what this changes is not known".into()]);
        }
        let mut warnings: Vec<_> = plan.block.iter().map(Block::to_string).collect();
        if self.merge_target.spec.validator.is_some() {
            warnings.push(format!(
                "the target changes only once its validator has passed this, with any edits that wait for it; \
                 run `kubectl cmmc status {} --wait`",
                self.merge_target.name()
            ));
        }
        for pin in items {
            let of_key = plan.own_verdicts().filter(|verdict| verdict.key == pin.key);
            let mut own = of_key.filter(|verdict| Some(&verdict.object.name) == pin.source().as_ref());
            let Some(problem) = own.find_map(|verdict| verdict.problem.as_ref()) else { continue };
            let message = format!("{} would be rejected in key {}: {}: {problem}", pin.source, pin.key, problem.reason);
            if action == PinAction::Set {
                let hint = match problem.reason {
                    Reason::NotAllowed => "allow that source first",
                    _ if pin.undoes.is_some() => "nothing is changed; `pin --from-file` takes a text of your own",
                    reason => reason.remedy(),
                };
                return Err(Error::new(message, hint));
            }
            warnings.push(message);
        }
        for (key, report) in &plan.keys {
            if report.status.state == Some(KeyState::Held) && items.iter().any(|pin| pin.key == *key) {
                warnings
                    .push(format!("key {key} is held; `kubectl cmmc status {}` says why", self.merge_target.name()));
            }
        }
        Ok(warnings)
    }
}

impl PinReport {
    fn write(&self, page: &mut Page, name: &Name, plan: &Plan, action: PinAction, old_side: &str) {
        let target = plan.target.as_ref().map(|id| id.name.to_string()).unwrap_or_default();
        for change in &self.changes {
            change.write(page, &target, old_side);
        }
        if self.changes.is_empty() && load::is_complete(plan) {
            page.line("The target stays as it is.");
        }
        page.gap();
        let title = match action {
            PinAction::Set if self.dry_run => "Would pin",
            PinAction::Set => "Pinned",
            PinAction::Remove if self.dry_run => "Would unpin",
            PinAction::Remove => "Unpinned",
        };
        for api::Pin { source, key, .. } in self.items.iter().take(SHOWN_PINS) {
            page.line(Tone::Good.mark(title).then(": ").then(Tone::Strong.paint(source)).then(format!(", key {key}")));
        }
        if self.items.len() > SHOWN_PINS {
            page.line(format!("  and {} more", self.items.len() - SHOWN_PINS));
        }
        if action == PinAction::Set && !self.dry_run {
            let mut pinned =
                plan.verdicts.iter().filter(|verdict| verdict.is_pinned).map(|verdict| &verdict.object.name);
            let which = match self.items.first() {
                Some(first) if self.items.iter().all(|pin| pin.source == first.source) => {
                    format!("--source {}", first.source)
                }
                _ if pinned.all(|source| self.items.iter().any(|pin| pin.source == source.to_string())) => {
                    "--all".into()
                }
                _ => "--source NS/NAME".to_owned(),
            };
            let effect = "while a source is pinned, cmmc ignores every change to it, including deleting it";
            page.hint("", &format!("{effect}; to lift the pin, run `kubectl cmmc unpin {name} {which}`"));
        }
    }
}

/// Replaces the pins, unless the spec has changed since it was read. After a conflict with a status update, it tries again.
async fn store(cluster: &Cluster, read: &Arc<MergeTarget>, pins: &[api::Pin]) -> Result<()> {
    let name = read.name();
    let mut current = read.clone();
    let field = if pins.is_empty() { None } else { Some(pins) };
    for _ in 0..ATTEMPTS {
        let version = &current.metadata.resource_version;
        let patch = json!({"metadata": {"resourceVersion": version}, "spec": {"pins": field}});
        match cluster.patch(Resource::MergeTargets, &name, patch).await {
            Ok(Some(stored)) if pins.is_empty() || stored["spec"]["pins"].is_array() => return Ok(()),
            Ok(Some(_)) => {
                let message = "nothing is pinned: the installed CRDs drop spec.pins";
                return Err(Error::new(message, install_hint("CRDs")));
            }
            Ok(None) | Err(Failure::Conflict) => current = resources::merge_target(cluster, &name).await?,
            Err(failure) => return Err(failure.of_write()),
        }
        if current.metadata.uid != read.metadata.uid || current.spec != read.spec {
            break;
        }
    }
    Err(Error::new(
        format!("MergeTarget {name} has changed meanwhile, so its pins were not changed"),
        "run the command again",
    ))
}
