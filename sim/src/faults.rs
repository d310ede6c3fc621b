//! What goes wrong. A fault starts and ends by itself, while the operations go on.

use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use crate::{
    api::{Denial, Kind, Policy, Verb},
    format::{Format, MOVER},
    journal::note,
    kubelet::Mishap,
    network::{CONTROLLER, Loss, Trouble},
    route::ALL_TEAMS,
    setting::{HOME, NAMESPACES, READER, WRITER, account},
    stage::{Backup, Stage},
    step::{Step, steps},
};

pub const FAULTS: &[Step] = steps![
    errors: 3,
    lost_replies: 2,
    late_writes: 2,
    crash: 2,
    crash_at_a_write: 3,
    stop: 1,
    deny_the_controller: 3,
    deny_an_account: 4 if |setting| setting.has_accounts,
    lose_a_role: 4 if |setting| setting.is_confined,
    too_large: 1,
    refuse_by_policy: 2,
    lag: 5,
    expire_watches: 2,
    restart_server: 1,
    restore_etcd: 2,
    spoil_the_pods: 12 if |setting| setting.has_validator,
    cluster_goes_away: 12 if |setting| setting.is_remote,
    partition: 8 if |setting| setting.has_standby,
];

/// Starts one that leaves the resources and the fragments as they are.
pub async fn start_some_fault(stage: &mut Stage) -> Result<()> {
    let edits = ["restore_etcd", "refuse_by_policy", "expire_watches"];
    let faults: Vec<_> =
        FAULTS.iter().filter(|fault| (fault.suits)(&stage.setting) && !edits.contains(&fault.name)).collect();
    (stage.pick(&faults).take)(stage).await
}

/// Most faults are short. The longest outlast a watch and a Lease.
fn span(stage: &mut Stage) -> Duration {
    let longest = stage.pick(&[500, 3000, 3000, 10_000, 45_000]);
    Duration::from_millis(stage.rng.u64(longest / 4..longest))
}

async fn suffer(stage: &mut Stage, trouble: Trouble) -> Result<()> {
    let time = span(stage);
    note("fault", format_args!("{trouble:?} for {time:?}"));
    stage.network.suffer(trouble, time);
    stage.pause().await
}

async fn errors(stage: &mut Stage) -> Result<()> {
    suffer(stage, Trouble::Errors).await
}

async fn lost_replies(stage: &mut Stage) -> Result<()> {
    suffer(stage, Trouble::LostReplies).await
}

async fn late_writes(stage: &mut Stage) -> Result<()> {
    suffer(stage, Trouble::LateWrites).await
}

async fn crash(stage: &mut Stage) -> Result<()> {
    stage.replicas[stage.rng.usize(..stage.replicas.len())].kill();
    stage.pause().await
}

async fn crash_at_a_write(stage: &mut Stage) -> Result<()> {
    suffer(stage, Trouble::FatalWrite).await
}

async fn stop(stage: &mut Stage) -> Result<()> {
    stage.replicas[stage.rng.usize(..stage.replicas.len())].stop();
    stage.pause().await
}

/// Takes rights away. A watch that is open goes on, so sometimes the connections break too.
pub fn deny(stage: &mut Stage, denial: Denial) {
    let Denial { user, verbs, kind, namespace, until } = &denial;
    let time = *until - Instant::now();
    note("fault", format_args!("{user} lacks verbs {verbs:?} on {kind:?} in {namespace:?} for {time:?}"));
    // With `--namespaces`, the controller goes on without the sources that it cannot read.
    if stage.setting.is_confined && user == CONTROLLER && verbs.is_none_or(|verbs| verbs.contains(&Verb::Get)) {
        for (name, source) in &mut stage.world.sources {
            source.was_refused |= name == MOVER || namespace.is_none_or(|only| only == source.namespace);
        }
        stage.let_a_move_go_unseen();
    }
    // An account that the controller may not act as is one that may not read.
    if stage.setting.has_accounts && user == CONTROLLER && verbs.is_none() && kind.is_none() {
        for source in stage.world.sources.values_mut() {
            source.was_refused = true;
        }
        stage.let_a_move_go_unseen();
    }
    stage.server.deny(denial);
    if stage.rng.u8(..3) == 0 {
        stage.network.break_connections();
    }
}

async fn deny_the_controller(stage: &mut Stage) -> Result<()> {
    let verbs = stage.pick(&[None, Some(&[Verb::Get][..]), Some(Verb::READS), Some(Verb::WRITES)]);
    let kind = stage.pick(&[None, Some(stage.setting.source_kind), Some(stage.setting.target_kind)]);
    let until = Instant::now() + span(stage);
    deny(stage, Denial { user: CONTROLLER.into(), verbs, kind, namespace: None, until });
    stage.pause().await
}

/// The reader loses one team's namespace, or the writer the target.
async fn deny_an_account(stage: &mut Stage) -> Result<()> {
    let namespace = ALL_TEAMS[0].namespace;
    let (user, verbs, namespace) =
        stage.pick(&[(READER, None, namespace), (WRITER, None, HOME), (WRITER, Some(Verb::WRITES), HOME)]);
    for source in stage.world.sources.values_mut() {
        source.was_refused |= user == READER && source.namespace == namespace;
    }
    let until = Instant::now() + span(stage);
    deny(stage, Denial { user: account(user), verbs, kind: None, namespace: Some(namespace), until });
    stage.pause().await
}

async fn lose_a_role(stage: &mut Stage) -> Result<()> {
    let namespace = Some(stage.pick(&NAMESPACES));
    let until = Instant::now() + span(stage);
    deny(stage, Denial { user: CONTROLLER.into(), verbs: None, kind: None, namespace, until });
    stage.pause().await
}

async fn too_large(stage: &mut Stage) -> Result<()> {
    let kind = stage.pick(&[Kind::MERGE_TARGET, stage.setting.target_kind]);
    suffer(stage, Trouble::TooLarge(kind)).await
}

/// A team gives an entry that, for a time, no target may have.
pub fn ban(stage: &mut Stage, team: &str, time: Duration) -> Result<()> {
    // The suffix keeps a later entry from starting with this one.
    let text = stage.entry(team, stage.setting.source_kind) + ".banned";
    stage.add(team, &text)?;
    stage.source(team).was_refused = true;
    note("fault", format_args!("a policy refuses that in {HOME} for {time:?}"));
    // A certificate has its entry in base64, where a policy cannot see it.
    let text = if stage.setting.format == Format::Pem { Format::Pem.write([&text]).trim().into() } else { text };
    stage.targets.enforce(Policy {
        name: "policy".into(),
        namespace: HOME.into(),
        text,
        forbids: stage.rng.bool(),
        until: Instant::now() + time,
    });
    Ok(())
}

async fn refuse_by_policy(stage: &mut Stage) -> Result<()> {
    let team = stage.pick_team().name;
    let time = span(stage);
    ban(stage, team, time)?;
    stage.pause().await
}

async fn lag(stage: &mut Stage) -> Result<()> {
    let source = stage.setting.source_kind;
    let target = stage.setting.target_kind;
    let kind = stage.pick(&[source, source, target, Kind::MERGE_SOURCE, Kind::MERGE_TARGET, Kind::NAMESPACE]);
    let namespace = if stage.setting.is_confined { Some(stage.pick(&NAMESPACES)) } else { None };
    suffer(stage, Trouble::Lag(kind, namespace)).await
}

/// Only a new list can show the edit that follows.
async fn expire_watches(stage: &mut Stage) -> Result<()> {
    let kind = stage.pick(&[stage.setting.source_kind, Kind::MERGE_TARGET]);
    let team = stage.pick_team().name;
    note("fault", format_args!("the watches of {kind:?} expire, and etcd is compacted"));
    stage.server.expire_watches(kind);
    stage.edit(team)?;
    stage.server.compact();
    stage.pause().await
}

const SHORTEST_OUTAGE: Duration = Duration::from_millis(500);

fn take_server_down(stage: &mut Stage) {
    let time = SHORTEST_OUTAGE + Duration::from_millis(stage.rng.u64(..7500));
    note("fault", format_args!("the API server is down for {time:?}"));
    stage.network.suffer(Trouble::Down, time);
    stage.network.break_connections();
}

async fn restart_server(stage: &mut Stage) -> Result<()> {
    take_server_down(stage);
    stage.server.compact();
    stage.pause().await
}

/// What the users did since the backup is undone too.
pub async fn restore_etcd(stage: &mut Stage) -> Result<()> {
    if let Some(Backup { server, targets, world }) = stage.backup.clone() {
        note("fault", "etcd is restored");
        take_server_down(stage);
        stage.server.restore(server);
        stage.targets.restore(targets);
        stage.network.note_loss(Loss::Restore);
        // Rights and policies that are in force stay so, and can still keep a source out.
        for (name, undone) in std::mem::replace(&mut stage.world, world).sources {
            if let Some(source) = stage.world.sources.get_mut(&name) {
                source.was_refused |= undone.was_refused;
            }
        }
        // The next step may end all faults at once, and no restore is done without an outage.
        stage.wait(SHORTEST_OUTAGE).await?;
    }
    stage.pause().await
}

async fn partition(stage: &mut Stage) -> Result<()> {
    let name = stage.replicas[stage.rng.usize(..stage.replicas.len())].name;
    suffer(stage, Trouble::Partition(name)).await
}

async fn spoil_the_pods(stage: &mut Stage) -> Result<()> {
    let mishap =
        stage.pick(&[Mishap::Slow, Mishap::Slow, Mishap::Hangs, Mishap::NoImage, Mishap::Evicted, Mishap::Deleted]);
    let time = span(stage);
    note("fault", format_args!("the validator's Pods are {mishap:?} for {time:?}"));
    stage.kubelet.suffer(mishap, time);
    stage.pause().await
}

async fn cluster_goes_away(stage: &mut Stage) -> Result<()> {
    let hangs = stage.rng.bool();
    suffer(stage, Trouble::Away { hangs }).await
}
