//! etcd is put back from a backup, so that versions go back.

use cmmc_e2e::{Controller, Kind, Plane, Proxy};
use serde_json::json;

use super::values;
use crate::fixture::Fixture;

#[test]
fn after_etcd_is_restored_edits_land_and_what_it_lost_stays_away_with_no_restart() {
    let plane = Plane::start_lean().unwrap();
    plane.install().unwrap();
    let proxy = Proxy::start(&plane).unwrap();
    let _controller = Controller::builder(&plane).kubeconfig(proxy.kubeconfig()).start().unwrap();
    let fixture = Fixture::on(&plane);
    fixture.give("a", "a\n");
    fixture.merge(&json!({}));
    fixture.await_value("a\n");
    fixture.await_ready();
    plane.back_up().unwrap();

    // More versions than a restart of the API server makes up for.
    for number in 0..=200 {
        fixture.config_map(&fixture.platform, "lost", &fixture.labels(), &json!({"k": format!("lost-{number}\n")}));
    }
    fixture.await_value("a\nlost-200\n");
    // A server that is starting refuses watches, and that alone would make the controller list again.
    proxy.partition();
    plane.restore().unwrap();
    assert_eq!(plane.get(Kind::ConfigMap, &fixture.platform, "lost"), None);
    let versions = plane.versions(Kind::ConfigMap, &fixture.platform, "out");
    proxy.heal();

    fixture.give("a", "a2\n");
    fixture.await_value("a2\n");
    fixture.await_ready();
    assert_eq!(values(&versions), ["a\n", "a2\n"]);
}
