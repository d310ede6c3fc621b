//! What goes wrong. A fault starts and ends by itself, while the operations go on.

use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use crate::{
    api::{Denial, Kind, Policy, Verb},
    format::{Format, MOVER},
    journal::note,
    network::{CONTROLLER, Trouble},
    operations::TEAMS,
    setting::{HOME, NAMESPACES, READER, WRITER, account},
    stage::Stage,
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
    cluster_goes_away: 12 if |setting| setting.is_remote,
    partition: 8 if |setting| setting.has_standby,
];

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
            source.was_rejected |= name == MOVER || namespace.is_none_or(|only| only == source.namespace);
        }
        stage.let_a_move_go_unseen();
    }
    // An account that the controller may not act as is one that may not read.
    if stage.setting.has_accounts && user == CONTROLLER && verbs.is_none() && kind.is_none() {
        stage.world.sources.values_mut().for_each(|source| source.was_rejected = true);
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
    let (name, namespace) = TEAMS[0];
    let (user, verbs, namespace) =
        stage.pick(&[(READER, None, namespace), (WRITER, None, HOME), (WRITER, Some(Verb::WRITES), HOME)]);
    stage.source(name).was_rejected |= user == READER;
    let until = Instant::now() + span(stage);
    deny(stage, Denial { user: account(user), verbs, kind: None, namespace: Some(namespace), until });
    stage.pause().await
}

async fn lose_a_role(stage: &mut Stage) -> Result<()> {
    let (namespace, until) = (Some(stage.pick(&NAMESPACES)), Instant::now() + span(stage));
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
    stage.source(team).was_rejected = true;
    note("fault", format_args!("a policy refuses that in {HOME} for {time:?}"));
    let (name, forbids, until) = ("policy".into(), stage.rng.bool(), Instant::now() + time);
    // A certificate has its entry in base64, where a policy cannot see it.
    let text = if stage.setting.format == Format::Pem { Format::Pem.write([&text]).trim().into() } else { text };
    stage.targets.enforce(Policy { name, namespace: HOME.into(), text, forbids, until });
    Ok(())
}

async fn refuse_by_policy(stage: &mut Stage) -> Result<()> {
    let (team, time) = (stage.pick(&TEAMS).0, span(stage));
    ban(stage, team, time)?;
    stage.pause().await
}

async fn lag(stage: &mut Stage) -> Result<()> {
    let (source, target) = (stage.setting.source_kind, stage.setting.target_kind);
    let kind = stage.pick(&[source, source, target, Kind::MERGE_SOURCE, Kind::MERGE_TARGET, Kind::NAMESPACE]);
    let namespace = Some(stage.pick(&NAMESPACES)).filter(|_| stage.setting.is_confined);
    suffer(stage, Trouble::Lag(kind, namespace)).await
}

/// Only a new list can show the edit that follows.
async fn expire_watches(stage: &mut Stage) -> Result<()> {
    let (kind, team) = (stage.pick(&[stage.setting.source_kind, Kind::MERGE_TARGET]), stage.pick(&TEAMS).0);
    note("fault", format_args!("the watches of {kind:?} expire, and etcd is compacted"));
    stage.server.expire_watches(kind);
    stage.edit(team)?;
    stage.server.compact();
    stage.pause().await
}

fn take_server_down(stage: &mut Stage) {
    let time = Duration::from_millis(stage.rng.u64(500..8000));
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
async fn restore_etcd(stage: &mut Stage) -> Result<()> {
    if let Some(([store, targets], world)) = stage.backup.clone() {
        note("fault", "etcd is restored");
        take_server_down(stage);
        stage.server.restore(store);
        stage.targets.restore(targets);
        // Rights and policies that are in force stay so, and can still keep a source out.
        let rejected = std::mem::replace(&mut stage.world, world).sources.into_iter().filter(|(_, it)| it.was_rejected);
        for (name, _) in rejected {
            stage.world.sources.entry(name).and_modify(|source| source.was_rejected = true);
        }
    }
    stage.pause().await
}

async fn partition(stage: &mut Stage) -> Result<()> {
    let name = stage.replicas[stage.rng.usize(..stage.replicas.len())].name;
    suffer(stage, Trouble::Partition(name)).await
}

async fn cluster_goes_away(stage: &mut Stage) -> Result<()> {
    let hangs = stage.rng.bool();
    suffer(stage, Trouble::Away { hangs }).await
}
