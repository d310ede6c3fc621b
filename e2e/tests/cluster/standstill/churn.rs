//! Sources that change faster than the controller can read them.

use std::{sync::mpsc, time::Duration};

use cmmc_e2e::{Fate, Kind, Proxy, eventually_eq};
use serde_json::json;

use super::{PLANE, controller_for, values};
use crate::fixture::Fixture;

const NO_NOTES: &str = "--annotate-sources=false";

/// A source goes whenever the controller reads, so the stream keeps up with it on a machine of any speed.
#[test]
fn an_edit_lands_while_a_steady_stream_of_deletions_still_runs() {
    let fixture = Fixture::on(&PLANE);
    let team = fixture.give("a", "old\n");
    let names: Vec<_> = (0..100).map(|number| format!("doomed-{number}")).collect();
    for name in &names {
        fixture.config_map(&team, name, &fixture.labels(), &json!({"k": format!("{name}\n")}));
    }
    fixture.merge(&json!({}));
    let proxy = Proxy::start(&PLANE).unwrap();
    let controller = controller_for(&[&fixture.platform, &team]).kubeconfig(proxy.kubeconfig());
    let _controller = controller.args([NO_NOTES, "--kube-api-qps=20", "--kube-api-burst=1"]).start().unwrap();
    fixture.await_ready();

    let (tell, reads) = mpsc::sync_channel(1);
    proxy.set_rule(move |request| {
        if !request.is_write() {
            let _ = tell.try_send(());
        }
        Fate::Pass
    });
    PLANE.delete(Kind::ConfigMap, &team, &names[0]);
    fixture.give("a", "new\n");
    let has_landed = names[1..].iter().any(|name| {
        PLANE.delete(Kind::ConfigMap, &team, name);
        // A controller that has nothing to read does not end the stream.
        let _ = reads.recv_timeout(Duration::from_secs(1));
        fixture.value("k").unwrap().ends_with("new\n")
    });
    assert!(has_landed, "the edit waited until no source was left to delete");
}

/// The controller's reads are slowed, so that the two sources are read at different moments of a move.
#[test]
fn an_entry_that_moves_between_sources_is_in_every_version() {
    const MOVES: usize = 300;
    let fixture = Fixture::on(&PLANE);
    let team = fixture.scope.namespace("a");
    let give = |name, text: String| fixture.config_map(&team, name, &fixture.labels(), &json!({"k": text}));
    give("one", "moving\n".into());
    fixture.merge(&json!({"strategy": "Lines"}));
    let flags = [NO_NOTES, "--kube-api-qps=40", "--kube-api-burst=1"];
    let _controller = controller_for(&[&fixture.platform, &team]).args(flags).start().unwrap();
    fixture.await_value("moving\n");
    let versions = PLANE.versions(Kind::ConfigMap, &fixture.platform, "out");

    for (number, [from, to]) in (1..=MOVES).zip([["one", "two"], ["two", "one"]].into_iter().cycle()) {
        give(to, format!("moving\ncame-{number}\n"));
        give(from, format!("left-{number}\n"));
    }
    eventually_eq("the last move", || fixture.value("k").unwrap().contains(&format!("left-{MOVES}\n")), true);
    let mut lacking = values(&versions);
    lacking.retain(|value| !value.contains("moving\n"));
    assert_eq!(lacking, [""; 0]);
}
