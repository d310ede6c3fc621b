//! The number of requests does not grow with the number of MergeSources.

use cmmc_e2e::{Controller, Kind, Proxy, eventually_eq};
use cmmc_shared::api::API_VERSION;
use serde_json::json;

use crate::{
    fixture::{Fixture, own_plane},
    install::run,
};

#[test]
fn a_removal_and_the_plugin_list_config_maps_once_for_many_merge_sources() {
    const SOURCES: usize = 60;
    let plane = own_plane();
    let (fixture, proxy) = (Fixture::on(&plane), Proxy::start(&plane).unwrap());
    let pair = |index: usize| {
        let labels = json!({"into": index.to_string()});
        let metadata = json!({"namespace": fixture.platform, "name": format!("s{index}"), "labels": labels});
        let spec = json!({"selector": labels, "source": {"data": "k"}, "target": {"name": "auth", "data": "k"}});
        [
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": index.to_string()}}),
            json!({"apiVersion": API_VERSION, "kind": "MergeSource", "metadata": metadata, "spec": spec}),
        ]
    };
    (0..SOURCES).flat_map(pair).for_each(|object| plane.apply(&object.to_string()));
    fixture.apply("MergeTarget", "auth", &json!({"target": "out", "data": {"k": {"strategy": "Lines"}}}));
    let _controller = Controller::builder(&plane).kubeconfig(proxy.kubeconfig()).start().unwrap();
    let lines = || fixture.value("k").map(|text| text.lines().count());
    eventually_eq("all lines", lines, Some(SOURCES));
    fixture.await_ready();

    let lists = || proxy.requests().iter().filter(|(it, _)| it.path == "/api/v1/configmaps" && !it.is_watch).count();
    let before = lists();
    plane.delete(Kind::ConfigMap, &fixture.platform, "s7");
    eventually_eq("one line less", lines, Some(SOURCES - 1));
    assert!((1..=3).contains(&(lists() - before)), "{} lists", lists() - before);

    // The plugin sends no credentials over plain HTTP.
    run(plane.kubectl().args([
        "create",
        "clusterrolebinding",
        "anyone",
        "--clusterrole=cluster-admin",
        "--user=system:anonymous",
    ]));
    let kubeconfig = proxy.kubeconfig().display().to_string();
    let list_sources = || plane.cmmc(&["sources", "auth", "-n", &fixture.platform, "--kubeconfig", &kubeconfig]);
    eventually_eq("the role", || list_sources().code, 0);
    let (before, sources) = (lists(), list_sources());
    assert_eq!((sources.stdout.matches("Merged").count(), lists() - before), (SOURCES - 1, 1), "{sources}");

    // The API server stores this selector, and refuses to list by it or by any that covers it.
    let malformed =
        json!({"selector": {"into": "a b"}, "source": {"data": "k"}, "target": {"name": "auth", "data": "k"}});
    fixture.apply("MergeSource", "malformed", &malformed);
    fixture.await_condition(Kind::MergeSource, "malformed", "Ready", "True", "outputAccumulated");
    plane.delete(Kind::ConfigMap, &fixture.platform, "s8");
    eventually_eq("another line less", lines, Some(SOURCES - 2));
}
