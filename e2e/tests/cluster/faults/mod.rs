//! Faults that lose nothing: seeded random histories, with a proxy between the controller and the API server.
//!
//! The histories of one batch run side by side, and meet the same faults. `CMMC_HISTORIES=1000` runs that many, and
//! `CMMC_SEED` is the first one's seed, which also decides its batch's faults.

mod checker;
mod history;
mod kills;
mod replica;

use std::{env, time::Duration};

use cmmc_e2e::{Fate, Plane, Request, eventually_eq, poll};
use fastrand::Rng;
use history::History;
use replica::Replica;
use serde_json::json;

use crate::fixture::{Fixture, await_reconciles, own_plane};

/// With their sources, this many fill more than one page of a list.
const BATCH: u64 = 25;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    KillAt(Fate),
    LostReplies,
    Errors,
    ExpiredWatch,
    /// The watch of this resource alone goes silent, so that the others run ahead of it.
    Lagging(&'static str),
    SilentWatches,
    StalledList,
    ServerRestart,
    PartitionedLeader,
    Restore,
}

const FAULTS: [Fault; 12] = [
    Fault::KillAt(Fate::Hang),
    Fault::KillAt(Fate::LoseReply),
    Fault::LostReplies,
    Fault::Errors,
    Fault::ExpiredWatch,
    Fault::Lagging("configmaps"),
    Fault::Lagging("mergesources"),
    Fault::SilentWatches,
    Fault::StalledList,
    Fault::ServerRestart,
    Fault::PartitionedLeader,
    Fault::Restore,
];

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn no_version_of_a_target_is_invalid_doubled_or_lacks_an_entry_whatever_fails() {
    let (first, count) = (setting("CMMC_SEED", 0), setting("CMMC_HISTORIES", BATCH));
    let plane = own_plane();
    let mut batch = Batch {
        plane: &plane,
        pulse: Fixture::on(&plane),
        beats: 0,
        replicas: Vec::new(),
        histories: Vec::new(),
        versions: 0,
    };
    batch.pulse.merge(&json!({}));
    for start in (first..first + count).step_by(BATCH.try_into().unwrap()) {
        eprintln!("the batch of CMMC_SEED={start}");
        batch.run(start..start + BATCH);
        eprintln!("{} histories passed, with {} versions checked", start + BATCH - first, batch.versions);
    }
}

struct Batch<'a> {
    plane: &'a Plane,
    /// A target whose edits show that some replica works.
    pulse: Fixture<'a>,
    beats: usize,
    replicas: Vec<Replica>,
    histories: Vec<History<'a>>,
    versions: usize,
}

impl Batch<'_> {
    /// Each history takes a step under each fault, in an order that the first seed decides.
    fn run(&mut self, seeds: std::ops::Range<u64>) {
        let mut rng = Rng::with_seed(seeds.start);
        self.replicas = vec![Replica::start(self.plane, &[])];
        self.histories = seeds.map(|seed| History::new(self.plane, seed)).collect();
        self.histories.iter_mut().for_each(History::begin);

        let mut faults = FAULTS;
        rng.shuffle(&mut faults);
        for fault in faults {
            eprintln!("{fault:?}");
            self.suffer(fault, rng.fork());
            self.await_pulse();
            self.replicas[0].proxy.set_rule(|_| Fate::Pass);
            // Before a later step takes back a role that was lost.
            self.check_versions();
        }

        self.histories.iter_mut().for_each(History::mend);
        self.histories.iter().for_each(History::await_model);
        self.assert_at_rest();
        self.versions += self.check_versions();
        self.histories.drain(..).for_each(History::end);
        self.replicas.clear();
    }

    fn step(&mut self) {
        self.histories.iter_mut().for_each(History::step);
    }

    fn check_versions(&self) -> usize {
        self.histories.iter().map(History::check_versions).sum()
    }

    fn suffer(&mut self, fault: Fault, mut rng: Rng) {
        let is_watch_of =
            |resource: &'static str| move |request: &Request| request.is_watch && request.path.ends_with(resource);
        let replica = &mut self.replicas[0];
        match fault {
            Fault::KillAt(fate) => {
                let before = replica.proxy.count(fate);
                replica.fail_from(Request::is_write, rng.usize(..self.histories.len()), fate);
                self.step();
                let has_struck = || {
                    self.beat();
                    self.replicas[0].proxy.count(fate) > before
                };
                eventually_eq("the fatal write", has_struck, true);
                return self.replicas[0].restart();
            }
            Fault::LostReplies => replica.proxy.set_rule(move |request| {
                if request.is_write() && rng.u8(..3) == 0 { Fate::LoseReply } else { Fate::Pass }
            }),
            Fault::Errors => replica.proxy.set_rule(move |request| match rng.u8(..12) {
                0 if request.is_write() => Fate::Answer(409),
                1 => Fate::Answer(429),
                2 => Fate::Answer(500),
                _ => Fate::Pass,
            }),
            Fault::ExpiredWatch => {
                // Only the next list can find what happens meanwhile.
                replica.proxy.meet(Fate::Silence, is_watch_of("configmaps"));
                let is_muted = is_watch_of("configmaps");
                replica.proxy.set_rule(move |request| if is_muted(request) { Fate::Silence } else { Fate::Pass });
                self.step();
                return self.replicas[0].proxy.meet(Fate::Answer(410), is_watch_of("configmaps"));
            }
            Fault::Lagging(resource) => replica.proxy.meet(Fate::Silence, is_watch_of(resource)),
            Fault::SilentWatches => replica.proxy.silence(),
            Fault::StalledList => {
                replica.controller.kill();
                self.step();
                let (replica, mut pages) = (&mut self.replicas[0], 0);
                let mut is_second_page = move |request: &Request| {
                    let is_page = !request.is_watch && request.path == "/api/v1/configmaps";
                    pages += usize::from(is_page);
                    is_page && pages == 2
                };
                let before = replica.proxy.count(Fate::Hang);
                replica.proxy.set_rule(move |request| if is_second_page(request) { Fate::Hang } else { Fate::Pass });
                replica.controller.restart().unwrap();
                return eventually_eq("a list to stall", || replica.proxy.count(Fate::Hang), before + 1);
            }
            Fault::ServerRestart => return self.restart_server(),
            Fault::PartitionedLeader => return self.partition_the_leader(),
            Fault::Restore => {
                replica.controller.kill();
                self.histories.iter_mut().for_each(History::restore);
                self.replicas[0].restart();
                self.await_pulse();
                self.histories.iter().for_each(History::apply_merge_source);
            }
        }
        self.step();
    }

    /// The record of versions cannot follow a restart, so no target is written while it is away.
    fn restart_server(&mut self) {
        let is_blocked = |request: &Request| request.is_write() && request.path.ends_with("/out");
        self.replicas[0]
            .proxy
            .set_rule(move |request| if is_blocked(request) { Fate::Answer(503) } else { Fate::Pass });
        self.step();
        self.versions += self.check_versions();
        self.plane.restart_api_server().unwrap();
        self.histories.iter_mut().for_each(History::record_anew);
        self.replicas[0].proxy.set_rule(|_| Fate::Pass);
    }

    fn partition_the_leader(&mut self) {
        self.replicas.clear();
        self.replicas.push(Replica::start(self.plane, &["--leader-elect"]));
        self.await_pulse();
        self.replicas.push(Replica::start(self.plane, &["--leader-elect"]));
        self.step();
        self.replicas[0].proxy.partition();
        self.step();
        self.await_pulse();
        assert!(!self.replicas[0].controller.wait().unwrap().success(), "the old leader went on");
        self.replicas.clear();
        self.replicas.push(Replica::start(self.plane, &[]));
    }

    fn beat(&mut self) -> String {
        self.beats += 1;
        self.pulse.give("pulse", &self.beats.to_string());
        self.beats.to_string()
    }

    fn await_pulse(&mut self) {
        let beat = Some(self.beat());
        poll(Duration::from_mins(2), || {
            self.replicas.last_mut().into_iter().for_each(Replica::restart_if_deposed);
            (self.pulse.value("k") == beat).then_some(()).ok_or(anyhow::anyhow!("no pulse"))
        })
        .unwrap();
    }

    /// Writes cease, a restart and resyncs bring none, and a fresh plan by the plugin finds nothing to change.
    fn assert_at_rest(&mut self) {
        self.replicas[0].await_quiet();
        self.replicas.clear();
        let replica = Replica::start(self.plane, &["--resync-interval=2s"]);
        let two_resyncs = 2 * u32::try_from(self.histories.len() + 1).unwrap();
        await_reconciles(&replica.controller, two_resyncs);
        assert_eq!(replica.proxy.writes(), []);
        self.replicas.push(replica);
        let diff = self.plane.cmmc(&["diff", "-A"]);
        assert_eq!(diff.code, 0, "{diff}");
    }
}
