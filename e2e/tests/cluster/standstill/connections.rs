//! Something between the controller and the API server cuts connections, or lets them go silent.

use cmmc_e2e::{Controller, Fate, Proxy, Request, eventually_eq};
use serde_json::json;

use super::{PLANE, controller_for};
use crate::fixture::Fixture;

/// A controller behind a proxy, which has merged two teams' fragments.
fn merged(flags: &[&str]) -> (Fixture<'static>, Proxy, Controller) {
    let (fixture, proxy) = (Fixture::on(&PLANE), Proxy::start(&PLANE).unwrap());
    let (a, b) = (fixture.give("a", "a\n"), fixture.give("b", "b\n"));
    // These are read at the same time, which leaves several idle connections.
    for number in 0..8 {
        fixture.config_map(&b, &format!("blank-{number}"), &fixture.labels(), &json!({"k": ""}));
    }
    fixture.merge(&json!({}));
    let controller = controller_for(&[&fixture.platform, &a, &b]).kubeconfig(proxy.kubeconfig()).args(flags);
    let controller = controller.start().unwrap();
    fixture.await_value("a\nb\n");
    fixture.await_ready();
    fixture.await_note(&a, "Merged");
    fixture.await_note(&b, "Merged");
    (fixture, proxy, controller)
}

fn is_list(request: &Request) -> bool {
    let is_collection = ["/configmaps", "/mergesources", "/mergetargets"].iter().any(|end| request.path.ends_with(end));
    is_collection && !request.is_watch && !request.is_write()
}

#[test]
fn a_watch_that_is_cut_goes_on_where_it_was_and_nothing_is_read_again() {
    /// Three kinds in three namespaces.
    const WATCHES: usize = 9;
    let (fixture, proxy, _controller) = merged(&["--kube-api-timeout=200s"]);
    let since = |start: usize| proxy.requests().into_iter().skip(start).map(|(request, _)| request);
    eventually_eq("the watches", || since(0).filter(|request| request.is_watch).count(), WATCHES);
    let start = proxy.requests().len();

    proxy.heal();
    eventually_eq("new watches", || since(start).filter(|request| request.is_watch).count(), WATCHES);
    fixture.give("a", "a2\n");
    fixture.await_value("a2\nb\n");

    let asks_for_the_version = |request: &Request| request.query.split('&').any(|pair| pair == "limit=1");
    let lists: Vec<_> = since(start).filter(|request| is_list(request) && !asks_for_the_version(request)).collect();
    // Under `--namespaces`, an edit that takes an entry out lists as well, but only what a selector matches.
    let of_objects =
        |request: &&Request| request.path.ends_with("/configmaps") && !request.query.contains("labelSelector");
    assert_eq!(lists.iter().find(of_objects), None);
    let untouched = format!("/namespaces/{}/configmaps/part", fixture.scope.name("b"));
    assert_eq!(since(start).find(|request| request.path.ends_with(&untouched)), None);
}

#[test]
fn once_a_watch_has_gone_silent_no_list_waits_on_another_dead_connection() {
    let (fixture, proxy, _controller) = merged(&["--kube-api-timeout=6s"]);
    proxy.silence_connections();
    fixture.give("a", "a2\n");
    fixture.await_value("a2\nb\n");
    let hung = proxy.requests().into_iter().find(|(request, fate)| *fate == Fate::Hang && is_list(request));
    assert_eq!(hung, None);
}

#[test]
fn a_leader_whose_connections_go_silent_renews_its_lease_over_a_new_one() {
    let (_fixture, proxy, controller) = merged(&["--leader-elect", "--leader-election-namespace=cmmc-system"]);
    proxy.silence_connections();
    let start = proxy.requests().len();
    let renewals = || {
        let passed = proxy.requests().into_iter().skip(start).filter(|(_, fate)| *fate == Fate::Pass);
        passed.filter(|(request, _)| request.is_write() && request.path.contains("/leases/")).count()
    };
    eventually_eq("renewals past the old deadline", || renewals() >= 3, true);
    assert!(!controller.logs().contains("lost the Lease"));
}
