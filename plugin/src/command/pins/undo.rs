//! `undo`: pin sources to what they gave before.

use std::{collections::BTreeSet, time::Duration};

use cmmc_shared::{
    api::{self, Name, Reason},
    history::{Reach, Refusal},
    select::Body,
};
use tokio::time::{Instant, sleep};

use super::{Common, Edit, Outcome, Subject};
use crate::{
    connect::{self, Cluster},
    error::{Error, Result},
    load,
};

const POLL: Duration = Duration::from_millis(300);

/// Take a change back, by pinning its sources to what they gave before
///
/// Without --source or --to, it takes back the last revision. It touches no source, so GitOps cannot put the change
/// back, and other teams go on. Where the history does not prove what there was before, it refuses.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Undo {
    #[command(flatten)]
    common: Common,
    /// Take back the last change of this source
    #[arg(long, value_name = "NS/NAME")]
    source: Option<String>,
    /// Take back all that sources changed after this revision
    #[arg(long, value_name = "N", conflicts_with = "source")]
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

  # See what going back to revision 7 would do
  kubectl cmmc undo platform/aws-auth --to 7 --dry-run";

impl Undo {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let source = self.source.as_ref().map(|typed| cluster.source_name(typed)).transpose()?;
        let reach = source.map(Reach::LastChangeOf).or(self.to.map(Reach::To)).unwrap_or(Reach::LastRevision);
        let mut subject = self.common.load(cluster).await?;
        let mut pins = self.pins(cluster, &mut subject, &reach).await?;
        for pin in &mut pins {
            // A second run leaves a pin that does the same, with its reason.
            let mut own = subject.merge_target.spec.pins.iter();
            let same = own.find(|it| super::is_same_place(it, pin) && it.text == pin.text);
            *pin = same.unwrap_or(pin).clone();
            self.reason.iter().for_each(|reason| pin.reason.clone_from(reason));
        }
        subject.leave_out_strangers(&mut pins);
        self.common.apply(cluster, &subject, Edit::Set(pins)).await
    }

    async fn pins(&self, cluster: &Cluster, subject: &mut Subject, reach: &Reach) -> Result<Vec<api::Pin>> {
        let (Subject { merge_target, world }, deadline) =
            (subject, Instant::now() + self.timeout.min(Duration::from_hours(24)));
        let name = merge_target.name();
        if merge_target.history_limit() == 0 {
            return Err(Error::new("there is no history, because spec.historyLimit is 0", by_hand(&name)));
        }
        let id = merge_target.target().map_err(|error| Error::new(error.to_string(), "correct spec.target"))?;
        loop {
            let history = load::history::read(cluster, merge_target).await?;
            let unread = |cause| Error::new(cause, format!("`kubectl cmmc status {name}` tells more"));
            let target = match world.target_body(merge_target, &id) {
                Body::Read(target) => target,
                Body::Refused(problem) => return Err(unread(problem.to_string())),
                Body::Missing | Body::Unread | Body::Waiting => {
                    return Err(unread(format!("{id} is gone, or you may not read it")));
                }
            };
            match history.undo(reach, target, &merge_target.spec.pins) {
                Ok(pins) => {
                    let last = pins.iter().filter_map(|pin| pin.undoes).max().unwrap_or_default();
                    let stay = history.beyond_pins(self.to.map_or(last, |to| to + 1), last);
                    let warn = |it| format!("revision {it} changed the base or the settings, and that is not undone");
                    world.warnings.extend(stay.map(warn));
                    return Ok(pins);
                }
                Err(Refusal::Unrecorded | Refusal::Nothing)
                    if !history.is_current(target) && Instant::now() < deadline =>
                {
                    sleep(POLL).await;
                    load::target::read(cluster, world, merge_target, &id).await?;
                }
                Err(refusal) => return Err(Error::new(format!("cannot undo: {refusal}"), hint_for(&refusal, &name))),
            }
        }
    }
}

impl Subject {
    /// A source that is no longer allowed must not keep the others from coming back.
    fn leave_out_strangers(&mut self, pins: &mut Vec<api::Pin>) {
        let plan = self.plan(pins);
        let excluded =
            plan.own_verdicts().filter(|it| it.problem.as_ref().is_some_and(|it| it.reason == Reason::NotAllowed));
        let excluded: BTreeSet<_> = excluded.map(|it| it.object.name.to_string()).collect();
        if pins.iter().any(|pin| !excluded.contains(&pin.source)) {
            let warn = |pin: api::Pin| format!("{} stays out, because it is not allowed", pin.source);
            self.world.warnings.extend(pins.extract_if(.., |pin| excluded.contains(&pin.source)).map(warn));
        }
    }
}

fn by_hand(name: &Name) -> String {
    format!("`kubectl cmmc pin {name} --source NS/NAME` freezes, silences or replaces a source without history")
}

fn hint_for(refusal: &Refusal, name: &Name) -> String {
    match refusal {
        Refusal::Secret | Refusal::NoContent(..) | Refusal::First(_) => by_hand(name),
        Refusal::PinnedByHand(source) => format!("`kubectl cmmc unpin {name} --source {source}` takes that pin back"),
        Refusal::UndoneBefore(_) => format!("read `kubectl cmmc history {name}`, and choose with --source NS/NAME"),
        Refusal::Unrecorded => format!("`kubectl cmmc check` says if history is failing; {}", by_hand(name)),
        _ => format!("read `kubectl cmmc history {name}`, and choose with --source NS/NAME or --to N"),
    }
}
