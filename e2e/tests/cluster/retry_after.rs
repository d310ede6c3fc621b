//! A server that asks for a pause, with the header `Retry-After`.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use cmmc_e2e::{Controller, Fate, Output, Plane, Proxy, Request, eventually_eq};
use cmmc_shared::api::LEASE;

use crate::fixture::{Fixture, metric, own_plane};

/// When each request of some kind came.
#[derive(Clone, Default)]
struct Arrivals(Arc<Mutex<Vec<Instant>>>);

impl Arrivals {
    /// Gives this fate to the next request that matches, and notes that one and all later ones.
    fn after_one(proxy: &Proxy, fate: Fate, matches: impl Fn(&Request) -> bool + Send + 'static) -> Self {
        let arrivals = Self::default();
        let noted = arrivals.clone();
        proxy.set_rule(move |request| if matches(request) && noted.note() == 1 { fate } else { Fate::Pass });
        arrivals
    }

    fn note(&self) -> usize {
        let mut times = self.0.lock().unwrap();
        times.push(Instant::now());
        times.len()
    }

    /// Waits for the second request, which must not come sooner than this after the first.
    #[track_caller]
    fn assert_pause(&self, seconds: u64) {
        eventually_eq("a second request", || self.0.lock().unwrap().len() > 1, true);
        let times = self.0.lock().unwrap().clone();
        assert!(times[1] - times[0] >= Duration::from_secs(seconds), "it came after {:?}", times[1] - times[0]);
    }
}

fn writes_target(request: &Request) -> bool {
    request.is_write() && request.path.ends_with("/configmaps/out")
}

fn merged(plane: &Plane) -> Fixture<'_> {
    let fixture = Fixture::on(plane);
    fixture.merge(&serde_json::json!({}));
    fixture.give("a", "one");
    fixture.await_value("one");
    fixture.await_ready();
    fixture
}

#[test]
fn lists_watches_and_writes_wait_as_long_as_the_server_asks() {
    let plane = own_plane();
    let proxy = Proxy::start(&plane).unwrap();
    let lists = Arrivals::after_one(&proxy, Fate::RetryAfter(429, 2), |it| it.path.ends_with("/mergesources"));
    let controller = Controller::builder(&plane).kubeconfig(proxy.kubeconfig()).start().unwrap();
    lists.assert_pause(2);
    let fixture = merged(&plane);

    let writes = Arrivals::after_one(&proxy, Fate::RetryAfter(500, 1), writes_target);
    fixture.give("a", "two");
    writes.assert_pause(1);
    fixture.await_value("two");
    let failed =
        format!("cmmc_target_writes_total{{name=\"auth\",namespace=\"{}\",result=\"error\"}}", fixture.platform);
    assert_eq!(metric(&controller, &failed), Some(0.0));

    let watches = Arrivals::after_one(&proxy, Fate::RetryAfter(503, 2), |it| it.path == "/api/v1/configmaps");
    proxy.heal();
    watches.assert_pause(2);
    fixture.give("a", "three");
    fixture.await_value("three");
}

#[test]
fn a_pause_that_outlasts_the_call_is_kept_whatever_else_happens() {
    let plane = own_plane();
    let proxy = Proxy::start(&plane).unwrap();
    let args = ["--kube-api-timeout=3s", "--resync-interval=300ms"];
    let _controller = Controller::builder(&plane).kubeconfig(proxy.kubeconfig()).args(args).start().unwrap();
    let fixture = merged(&plane);

    let writes = Arrivals::after_one(&proxy, Fate::RetryAfter(429, 5), writes_target);
    fixture.give("a", "two");
    proxy.await_fate(Fate::RetryAfter(429, 5));
    fixture.give("a", "three");
    writes.assert_pause(5);
    fixture.await_value("three");
}

#[test]
fn the_lease_keeps_its_deadlines_and_a_write_that_waits_does_not_outlive_it() {
    let plane = own_plane();
    let proxy = Proxy::start(&plane).unwrap();
    let election = format!("--leader-election-namespace={}", Controller::NAMESPACE);
    let builder = Controller::builder(&plane).kubeconfig(proxy.kubeconfig());
    let args = ["--leader-elect", &election, "--leader-election-retry-period=500ms"];
    let mut controller = builder.args(args).start().unwrap();
    let fixture = merged(&plane);
    let renews = |request: &Request| request.is_write() && request.path.ends_with(LEASE);

    Arrivals::after_one(&proxy, Fate::RetryAfter(429, 2), renews).assert_pause(2);
    // To wait for a minute would be to lose the Lease, and then no second request would come.
    Arrivals::after_one(&proxy, Fate::RetryAfter(429, 60), renews).assert_pause(0);

    proxy.set_rule(move |it| if renews(it) || writes_target(it) { Fate::RetryAfter(429, 20) } else { Fate::Pass });
    fixture.give("a", "two");
    assert!(!controller.wait().unwrap().success());
    assert!(controller.logs().contains("it could not be renewed in time"));
    let refused = proxy.requests().into_iter().filter(|(it, fate)| writes_target(it) && *fate != Fate::Pass);
    assert_eq!((refused.count(), fixture.value("k").as_deref()), (1, Some("one")));
}

#[test]
fn the_plugin_waits_within_its_deadline_and_no_longer() {
    let plane = own_plane();
    // Like kubectl, the plugin sends no credentials over plain HTTP, which is what the proxy speaks.
    plane.apply(
        "apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: visitor}
rules:
- apiGroups: ['*']
  resources: [configmaps, namespaces, mergetargets, mergesources]
  verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: visitor}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: visitor}
subjects: [{kind: User, name: 'system:anonymous'}]",
    );
    let _controller = Controller::start(&plane).unwrap();
    let (fixture, proxy) = (merged(&plane), Proxy::start_for(plane.kubeconfig()).unwrap());
    let run = |args: &[&str]| {
        Output::of(plane.plugin().args(args).args(["-n", &fixture.platform, "--kubeconfig"]).arg(proxy.kubeconfig()))
    };
    let is_ours = |request: &Request| request.path.contains("/mergetargets");

    let reads = Arrivals::after_one(&proxy, Fate::RetryAfter(429, 1), is_ours);
    let output = run(&["status"]);
    assert_eq!(output.code, 0, "{output}");
    reads.assert_pause(1);

    proxy.once(Fate::RetryAfter(503, 100), is_ours);
    let output = run(&["status"]);
    assert!(output.code != 0 && output.stderr.contains("answered 503") && output.stderr.contains("1m 40s"), "{output}");

    let writes = Arrivals::after_one(&proxy, Fate::RetryAfter(503, 1), Request::is_write);
    let output = run(&["suspend", "auth"]);
    assert_eq!(output.code, 0, "{output}");
    writes.assert_pause(1);
}
