//! A figure that is not known has no series. A 0 would read as an empty target with nothing wrong.

use cmmc_e2e::{Controller, Fate, Proxy, Request, eventually_eq};
use serde_json::json;

use crate::fixture::{Fixture, metric, own_plane};

const OF_THE_TARGET: [&str; 3] = ["cmmc_target_bytes{", "cmmc_ledger_bytes{", "cmmc_keys_held{"];
const MERGE_SOURCES: &str = "cmmc_resource_sources{kind=\"MergeTarget\"";

fn answer_for_target(proxy: &Proxy, code: u16) {
    let is_target = |request: &Request| request.path.ends_with("/configmaps/out");
    proxy.set_rule(move |request| if is_target(request) { Fate::Answer(code) } else { Fate::Pass });
}

#[test]
fn a_target_that_cannot_be_read_has_no_gauges_that_say_0() {
    let plane = own_plane();
    let proxy = Proxy::start(&plane).unwrap();
    let builder = Controller::builder(&plane).kubeconfig(proxy.kubeconfig());
    let mut controller = builder.args(["--resync-interval=300ms"]).start().unwrap();
    let fixture = Fixture::on(&plane);
    fixture.merge(&json!({}));
    fixture.give("a", "one");
    eventually_eq("the target's size", || metric(&controller, OF_THE_TARGET[0]) > Some(0.0), true);
    fixture.await_ready();
    let labels = format!("kind=\"MergeTarget\",name=\"auth\",namespace=\"{}\",status=\"False\"", fixture.platform);
    let await_not_ready = |controller: &Controller| {
        let series = format!("cmmc_resource_condition{{{labels}");
        eventually_eq("Ready to be False", || metric(controller, &series), Some(1.0));
    };

    answer_for_target(&proxy, 403);
    fixture.edit_target("edited");
    await_not_ready(&controller);
    assert_eq!(OF_THE_TARGET.map(|series| metric(&controller, series)), [None; 3]);
    assert_eq!(metric(&controller, MERGE_SOURCES), Some(1.0));

    // A new process has never had a plan.
    answer_for_target(&proxy, 500);
    controller.restart().unwrap();
    await_not_ready(&controller);
    assert_eq!(OF_THE_TARGET.map(|series| metric(&controller, series)), [None; 3]);
    assert_eq!(metric(&controller, MERGE_SOURCES), None);

    proxy.set_rule(|_| Fate::Pass);
    eventually_eq("the gauges to return", || OF_THE_TARGET.map(|it| metric(&controller, it).is_some()), [true; 3]);
}
