//! `undo`: pin sources to what they gave before.

use std::{collections::BTreeSet, time::Duration};

use cmmc_shared::{
    api::{self, Name, Reason},
    history::{UndoError, UndoScope},
    select::Body,
};
use tokio::time::{Instant, sleep};

use super::{Exit, PinAction, PinArgs, PinEditor};
use crate::{
    connect::{self, Cluster},
    error::{Error, Result},
    load,
};

const POLL: Duration = Duration::from_millis(300);

/// Roll a change back, by pinning its sources to their earlier content
///
/// Without --source or --to, it takes back the last revision. It edits no source, so a GitOps sync cannot bring the
/// change back, and other teams' changes are still merged. It refuses if the history does not show what there was
/// before.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Undo {
    #[command(flatten)]
    args: PinArgs,
    /// Take back only this source: its last change, or with --to all since then
    #[arg(long, value_name = "NS/NAME")]
    source: Option<String>,
    /// Take back all that sources changed after this revision
    #[arg(long, value_name = "N")]
    to: Option<u32>,
    /// What to tell the sources' teams
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// How long to wait for the latest change to be recorded
    #[arg(long, value_name = "TIME", default_value = "12s", value_parser = connect::duration)]
    timeout: Duration,
}

const EXAMPLES: &str = "\
Examples:
  # Take back what has just happened
  kubectl cmmc undo platform/aws-auth

  # Take back one team's last edit, whatever came after it
  kubectl cmmc undo platform/aws-auth --source team-a/roles --reason 'locks out CI'

  # Take one team back to revision 7, and leave the others
  kubectl cmmc undo platform/aws-auth --source team-a/roles --to 7

  # See what going back to revision 7 would do
  kubectl cmmc undo platform/aws-auth --to 7 --dry-run";

impl Undo {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let source = self.source.as_ref().map(|typed| cluster.source_name(typed)).transpose()?;
        let reach = match (source, self.to) {
            (Some(source), Some(number)) => UndoScope::SourceTo(source, number),
            (Some(source), None) => UndoScope::LastChangeOf(source),
            (None, Some(number)) => UndoScope::To(number),
            (None, None) => UndoScope::LastRevision,
        };
        let mut editor = PinEditor::load(cluster, &self.args).await?;
        let mut pins = self.pins(&mut editor, &reach).await?;
        for pin in &mut pins {
            // If an earlier run has set the same pin, that one stays, with its reason.
            let mut existing = editor.merge_target.spec.pins.iter();
            if let Some(same) =
                existing.find(|old| old.source == pin.source && old.key == pin.key && old.text == pin.text)
            {
                pin.clone_from(same);
            }
            if let Some(reason) = &self.reason {
                pin.reason.clone_from(reason);
            }
        }
        leave_out_disallowed(&mut editor, &mut pins);
        editor.apply(PinAction::Set, pins).await
    }

    /// The pins that take the change back. Waits while the target's latest change is not recorded yet.
    async fn pins(&self, editor: &mut PinEditor<'_>, reach: &UndoScope) -> Result<Vec<api::Pin>> {
        let PinEditor { cluster, merge_target, inputs, .. } = editor;
        let deadline = Instant::now() + self.timeout.min(Duration::from_hours(24));
        let name = merge_target.name();
        if merge_target.history_limit() == 0 {
            return Err(Error::new("there is no history, because spec.historyLimit is 0", hint_to_pin(&name)));
        }
        let id = merge_target.target().map_err(|error| Error::new(error.to_string(), "correct spec.target"))?;
        loop {
            let history = load::resources::history(cluster, merge_target).await?;
            let unread = |cause| Error::new(cause, format!("run `kubectl cmmc status {name}` for details"));
            let target = match inputs.target_body(merge_target, &id) {
                Body::Read(target) => target,
                Body::Refused(problem) => return Err(unread(problem.to_string())),
                Body::Missing | Body::Unread => {
                    return Err(unread(format!("{id} is gone, or you may not read it")));
                }
            };
            match history.undo(reach, target, &merge_target.spec.pins) {
                Ok(pins) => {
                    let last = pins.iter().filter_map(|pin| pin.undoes).max().unwrap_or_default();
                    for number in history.beyond_pins(self.to.map_or(last, |to| to + 1), last) {
                        let warning =
                            format!("revision {number} changed the base or the settings, and that is not undone");
                        inputs.warnings.push(warning);
                    }
                    return Ok(pins);
                }
                Err(UndoError::Unrecorded | UndoError::Nothing)
                    if !history.is_current(target) && Instant::now() < deadline =>
                {
                    sleep(POLL).await;
                    load::cluster::read_target(cluster, inputs, merge_target, &id).await?;
                }
                Err(refusal) => return Err(Error::new(format!("cannot undo: {refusal}"), hint_for(&refusal, &name))),
            }
        }
    }
}

/// A source that is no longer allowed must not keep the others from coming back.
fn leave_out_disallowed(editor: &mut PinEditor<'_>, pins: &mut Vec<api::Pin>) {
    let plan = editor.plan_with(pins);
    let rejected =
        plan.own_verdicts().filter_map(|verdict| Some((&verdict.object.name, verdict.problem.as_ref()?.reason)));
    let disallowed: BTreeSet<_> =
        rejected.filter(|(_, reason)| *reason == Reason::NotAllowed).map(|(name, _)| name.to_string()).collect();
    if pins.iter().any(|pin| !disallowed.contains(&pin.source)) {
        for pin in pins.extract_if(.., |pin| disallowed.contains(&pin.source)) {
            editor.inputs.warnings.push(format!("{} stays out, because it is not allowed", pin.source));
        }
    }
}

fn hint_to_pin(name: &Name) -> String {
    format!("`kubectl cmmc pin {name} --source NS/NAME` freezes, silences or replaces a source without history")
}

fn hint_for(refusal: &UndoError, name: &Name) -> String {
    match refusal {
        UndoError::Secret | UndoError::NoContent(..) | UndoError::First(_) => hint_to_pin(name),
        UndoError::Adoption(number) => format!("--to {number} goes back to just after it"),
        UndoError::PinnedByHand(source) => format!("`kubectl cmmc unpin {name} --source {source}` takes that pin back"),
        UndoError::UndoneBefore(_) => format!("read `kubectl cmmc history {name}`, and choose with --source NS/NAME"),
        UndoError::Unrecorded => format!("`kubectl cmmc check` says if history is failing; {}", hint_to_pin(name)),
        _ => format!("read `kubectl cmmc history {name}`, and choose with --source NS/NAME or --to N"),
    }
}
