//! `undo`, `pin` and `unpin`. Each works out the next `spec.pins`, shows what that changes, and stores it.

mod pin;
mod undo;
mod unpin;

use std::{slice, sync::Arc};

use cmmc_shared::{
    api::{self, KeyState, MergeTarget, Name, Reason},
    plan::{Block, Plan},
};
pub use pin::Pin;
use serde::Serialize;
use serde_json::json;
pub use undo::Undo;
pub use unpin::Unpin;

use super::Outcome;
use crate::{
    connect::{Cluster, Failure, Resource},
    error::{Error, INSTALL_PAGE, Result},
    load::{self, World},
    output::{self, Page, Tone, change::Change, data, value::Secrets},
};

const ATTEMPTS: usize = 10;
/// So many sources are named one by one.
const SHOWN: usize = 10;

#[derive(clap::Args)]
struct Common {
    /// A MergeTarget, as name or namespace/name
    name: String,
    /// Show what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print data instead
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<data::Syntax>,
    #[command(flatten)]
    secrets: Secrets,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Model {
    /// The pins that are set or removed.
    items: Vec<api::Pin>,
    /// What that does to the target.
    changes: Vec<Change>,
    dry_run: bool,
    warnings: Vec<String>,
}

/// A MergeTarget with the inputs of its plan.
struct Subject {
    merge_target: Arc<MergeTarget>,
    world: World,
}

enum Edit {
    Set(Vec<api::Pin>),
    Remove(Vec<api::Pin>),
}

fn is_same_place(a: &api::Pin, b: &api::Pin) -> bool {
    (&a.source, &a.key) == (&b.source, &b.key)
}

impl Common {
    async fn load(&self, cluster: &Cluster) -> Result<Subject> {
        let merge_target = load::cluster::merge_target(cluster, &cluster.name(&self.name)?).await?;
        if let Some(error) = &merge_target.spec.undecodable {
            let message = format!("MergeTarget {} cannot be read: {error}", merge_target.name());
            return Err(Error::new(message, "correct that field, or use a newer plugin"));
        }
        let mut world = load::cluster::world(cluster, slice::from_ref(&merge_target)).await?;
        world.catalog.policy.shows_secrets = self.secrets.show_secrets;
        Ok(Subject { merge_target, world })
    }

    async fn apply(&self, cluster: &Cluster, subject: &Subject, edit: Edit) -> Result<Outcome> {
        let (old, name) = (&subject.merge_target, subject.merge_target.name());
        let mut pins = old.spec.pins.clone();
        let (Edit::Set(items) | Edit::Remove(items)) = &edit;
        for item in items {
            match (pins.iter().position(|pin| is_same_place(pin, item)), &edit) {
                (Some(index), Edit::Set(_)) => pins[index] = item.clone(),
                (None, Edit::Set(_)) => pins.push(item.clone()),
                (index, Edit::Remove(_)) => drop(index.map(|index| pins.remove(index))),
            }
        }
        let [before, after] = [&old.spec.pins, &pins].map(|pins| subject.plan(pins));
        let mut warnings = subject.world.warnings.clone();
        warnings.extend(subject.judge(&after, &edit)?);
        let is_new = pins != old.spec.pins;
        if is_new && !self.dry_run {
            store(cluster, old, &pins).await?;
        }
        let changes = Change::all(before.next.as_ref(), after.next.as_ref(), self.secrets);
        let model = Model { items: items.clone(), changes, dry_run: self.dry_run, warnings };
        match self.output {
            Some(syntax) => data::print(syntax, &model)?,
            None => self.page(&model, &name, &after, is_new.then_some(&edit)).print()?,
        }
        output::warn(&model.warnings);
        Ok(Outcome::Fine)
    }

    /// `edit` is None if the pins stay as they are.
    fn page(&self, model: &Model, name: &Name, plan: &Plan, edit: Option<&Edit>) -> Page {
        let mut page = Page::new();
        let Some(edit) = edit else {
            page.line(&format!("Nothing to do: the pins of {name} are as asked already.").into());
            return page;
        };
        let target = plan.target.as_ref().map(|id| id.name.to_string()).unwrap_or_default();
        model.changes.iter().for_each(|change| change.write(&mut page, &target));
        if model.changes.is_empty() && load::is_complete(plan) {
            page.line(&"The target stays as it is.".into());
        }
        page.gap();
        let title = match (edit, self.dry_run) {
            (Edit::Set(_), true) => "Would pin",
            (Edit::Set(_), false) => "Pinned",
            (Edit::Remove(_), true) => "Would unpin",
            (Edit::Remove(_), false) => "Unpinned",
        };
        for pin in model.items.iter().take(SHOWN) {
            page.line(
                &Tone::Good
                    .mark(title)
                    .then(": ")
                    .then(Tone::Strong.paint(&pin.source))
                    .then(format!(", key {}", pin.key)),
            );
        }
        if model.items.len() > SHOWN {
            page.line(&format!("  and {} more", model.items.len() - SHOWN).into());
        }
        if matches!(edit, Edit::Set(_)) && !self.dry_run {
            let mut pinned = plan.verdicts.iter().filter(|it| it.is_pinned).map(|it| it.object.name.to_string());
            let which = match model.items.first() {
                Some(first) if model.items.iter().all(|pin| pin.source == first.source) => {
                    format!("--source {}", first.source)
                }
                _ if pinned.all(|source| model.items.iter().any(|pin| pin.source == source)) => "--all".into(),
                _ => "--source NS/NAME".to_owned(),
            };
            page.hint("", &format!("even removals wait now, until `kubectl cmmc unpin {name} {which}`"));
        }
        page
    }
}

impl Subject {
    fn plan(&self, pins: &[api::Pin]) -> Plan {
        let mut merge_target = (*self.merge_target).clone();
        merge_target.spec.pins = pins.into();
        self.world.plan(&merge_target.into())
    }

    /// Fails if a pin that is set would be rejected. Otherwise returns what may keep the edit from showing.
    fn judge(&self, plan: &Plan, edit: &Edit) -> Result<Vec<String>> {
        if !load::is_complete(plan) {
            return Ok(vec!["you may not read all of the inputs, so what this changes is not known".into()]);
        }
        let (Edit::Set(items) | Edit::Remove(items)) = edit;
        let mut warnings: Vec<_> = plan.block.iter().map(Block::to_string).collect();
        for pin in items {
            let mut own =
                plan.own_verdicts().filter(|it| it.key == pin.key && Some(&it.object.name) == pin.source().as_ref());
            let problem = own.find_map(|verdict| verdict.problem.as_ref());
            let Some(problem) = problem else { continue };
            let message = format!("{} would be rejected in key {}: {}: {problem}", pin.source, pin.key, problem.reason);
            match edit {
                Edit::Set(_) if problem.reason == Reason::NotAllowed => {
                    return Err(Error::new(message, "allow that source first"));
                }
                Edit::Set(_) if pin.undoes.is_none() => return Err(Error::new(message, problem.reason.remedy())),
                Edit::Set(_) => {
                    return Err(Error::new(message, "nothing is changed; `pin --from-file` takes a text of your own"));
                }
                Edit::Remove(_) => warnings.push(message),
            }
        }
        let is_held = |key: &&String| {
            plan.keys[*key].status.state == Some(KeyState::Held) && items.iter().any(|it| it.key == **key)
        };
        let name = self.merge_target.name();
        warnings.extend(
            plan.keys
                .keys()
                .filter(is_held)
                .map(|key| format!("key {key} is held; `kubectl cmmc status {name}` says why")),
        );
        Ok(warnings)
    }
}

/// Replaces the pins, unless the spec has changed since it was read. A new status alone is no such change.
async fn store(cluster: &Cluster, read: &Arc<MergeTarget>, pins: &[api::Pin]) -> Result<()> {
    let (name, mut current) = (read.name(), read.clone());
    for _ in 0..ATTEMPTS {
        let version = &current.metadata.resource_version;
        let patch =
            json!({"metadata": {"resourceVersion": version}, "spec": {"pins": Some(pins).filter(|it| !it.is_empty())}});
        match cluster.patch(Resource::MergeTargets, &name, patch).await {
            Ok(Some(stored)) if pins.is_empty() || stored["spec"]["pins"].is_array() => return Ok(()),
            Ok(Some(_)) => {
                let message = "nothing is pinned: the installed CRDs drop spec.pins";
                return Err(Error::new(message, format!("apply this version's CRDs, as {INSTALL_PAGE} says")));
            }
            Ok(None) | Err(Failure::Conflict) => current = load::cluster::merge_target(cluster, &name).await?,
            Err(failure) => return Err(failure.of_write()),
        }
        if (&current.metadata.uid, &current.spec) != (&read.metadata.uid, &read.spec) {
            break;
        }
    }
    Err(Error::new(format!("MergeTarget {name} has changed meanwhile, so its pins stay"), "run the command again"))
}
