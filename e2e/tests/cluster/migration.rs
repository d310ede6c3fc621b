//! Taking over from the Go controller, in place. `releases` takes over from earlier releases of this one.

mod releases;

use anyhow::{Context as _, ensure};
use cmmc_e2e::{Controller, Kind, PooledPlane, Proxy, Versions, eventually, eventually_eq};
use cmmc_shared::{
    api::{GROUP, annotation},
    report::Note,
};
use serde::Deserialize as _;
use serde_json::{Value, json};

use crate::fixture::{await_resyncs, empty_plane};

const GO_INSTALL: &str = include_str!("migration/go-install.yaml");
const GO_STATE: &str = include_str!("migration/go-state.yaml");
const ROUTES: &str = "- /status\n- /blue\n- /green\n- /green/api\n";

/// A control plane with the Go controller's CRDs, and the objects that it has left.
pub fn plane_left_by_go() -> PooledPlane {
    let plane = empty_plane();
    plane.apply(GO_INSTALL);
    for document in serde_yaml::Deserializer::from_str(GO_STATE) {
        let object = Value::deserialize(document).unwrap();
        eventually("the CRDs to be served", || plane.try_apply(&object.to_string()));
        if let Some(status) = object.get("status") {
            let kind = if object["kind"] == "MergeTarget" { Kind::MergeTarget } else { Kind::MergeSource };
            let name = object["metadata"]["name"].as_str().unwrap();
            plane.patch_status(kind, "infra", name, json!({"status": status}));
        }
    }
    plane
}

/// A cluster that the Go controller has left, with every version of its two targets from then on.
struct Cluster {
    gateway: Versions,
    inventory: Versions,
    proxy: Proxy,
    plane: PooledPlane,
}

impl Cluster {
    fn left_by_go() -> Self {
        let plane = plane_left_by_go();
        let [gateway, inventory] = ["gateway", "inventory"].map(|name| plane.versions(Kind::ConfigMap, "infra", name));
        Self { gateway, inventory, proxy: Proxy::start(&plane).unwrap(), plane }
    }

    fn install_ours(&self) {
        self.plane.install_as_a_user_would().unwrap();
        eventually("our CRDs to take effect", || {
            let status = self.status(Kind::MergeTarget, "gateway");
            status.get("observedGeneration").map(drop).context("the status has no observedGeneration")
        });
    }

    fn start(&self) -> Controller {
        let election = format!("--leader-election-namespace={}", Controller::NAMESPACE);
        // The Lease outlasts any stall of a busy machine.
        let lease = ["--leader-election-lease-duration=1h", "--leader-election-renew-deadline=30m"];
        let builder = Controller::builder(&self.plane).args(["--leader-elect", &election, "--resync-interval=300ms"]);
        builder.kubeconfig(self.proxy.kubeconfig()).args(lease).start().unwrap()
    }

    fn data(&self, name: &str) -> Value {
        self.plane.get(Kind::ConfigMap, "infra", name).unwrap_or_default()["data"].clone()
    }

    fn status(&self, kind: Kind, name: &str) -> Value {
        self.plane.get(kind, "infra", name).unwrap()["status"].clone()
    }

    #[track_caller]
    fn await_condition(&self, name: &str, type_: &str, wanted: &str) {
        eventually(&format!("{type_} of {name} to be {wanted}"), || {
            let status = self.status(Kind::MergeTarget, name);
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            ensure!(conditions.any(|it| it["type"] == type_ && it["status"] == wanted), "{status}");
            Ok(())
        });
    }

    /// Both targets have been taken over, and have held the same lines in every version. It waits for the last write
    /// to each object, so none is left to come.
    #[track_caller]
    fn await_takeover(&self, upgradeable: &str) {
        eventually_eq("our order", || self.data("gateway")["routes"].clone(), ROUTES);
        for (name, ready) in [("gateway", "True"), ("inventory", "Unknown")] {
            self.await_condition(name, "Upgradeable", upgradeable);
            self.await_condition(name, "Ready", ready);
        }
        let blue = [("admins", "NoKey"), ("owners", "Held"), ("routes", "Merged"), ("zones", "Merged")];
        let green = [("admins", "Merged"), ("owners", "Rejected"), ("routes", "Merged"), ("zones", "Merged")];
        for (team, states) in [("blue", blue), ("green", green)] {
            let states = states.map(|(key, state)| format!("{key}: {state}"));
            eventually_eq("a note", || self.noted_states(team), states);
        }
        for name in ["routes", "admins", "zones", "owners"] {
            // The Go controller's conditions have no generation, and its CRDs drop the one of the status.
            let seen = || {
                let status = self.status(Kind::MergeSource, name);
                json!([status["conditions"][0]["observedGeneration"], status["observedGeneration"]])
            };
            eventually_eq("a MergeSource's status", seen, json!([1, (upgradeable == "True").then_some(1)]));
        }
        eventually_eq("the output", || self.output("routes"), "- /blue\n- /green\n- /green/api\n");
        assert_eq!(self.data("inventory")["owners"], "- green-team\n- blue-team\n");
        for versions in [self.gateway.all(), self.inventory.all()] {
            assert_eq!(versions.len(), 2, "a takeover is one write: {versions:#?}");
            assert_eq!(sorted_lines(&versions[1]), sorted_lines(&versions[0]));
        }
    }

    fn noted_states(&self, team: &str) -> Vec<String> {
        let part = self.plane.get(Kind::ConfigMap, team, "part").unwrap();
        let note = Note::parse(part["metadata"]["annotations"][annotation::STATUS].as_str().unwrap_or_default());
        let mut states: Vec<_> = note.0.iter().map(|place| format!("{}: {}", place.key, place.state)).collect();
        states.sort();
        states
    }

    fn output(&self, name: &str) -> Value {
        self.status(Kind::MergeSource, name)["output"].clone()
    }

    /// Nothing is written but the Lease, the warnings that a resync renews, and the one revision that follows the takeover.
    #[track_caller]
    fn assert_at_rest(&self, controller: &Controller) {
        let writes = || {
            let mut writes = self.proxy.writes();
            writes.retain(|write| ["/leases", "/events", "/mergerevisions"].iter().all(|it| !write.path.contains(it)));
            writes
        };
        let before = writes().len();
        (0..3).for_each(|_| await_resyncs(controller));
        assert_eq!(writes()[before..], []);
        let revisions = self.proxy.writes().into_iter().filter(|write| write.path.contains("/mergerevisions"));
        assert!(revisions.count() <= self.plane.list(Kind::MergeTarget, "").len());
    }

    /// The held key flows once its fragment is mended, and what the Go controller merged can be revoked.
    #[track_caller]
    fn assert_edits_flow(&self) {
        let edit = json!({"data": {"owners": "- green-squad\n", "routes": "- /green\n"}});
        self.plane.patch(Kind::ConfigMap, "green", "part", edit);
        let inventory = json!({"zones": "- east\n- west\n", "owners": "- blue-team\n- green-squad\n"});
        eventually_eq("the held key to flow", || self.data("inventory"), inventory);
        eventually_eq("a route to go", || self.data("gateway")["routes"].clone(), "- /status\n- /blue\n- /green\n");
        self.await_condition("inventory", "Ready", "True");

        // A rollback merges from these.
        eventually_eq("the output", || self.output("owners"), "- blue-team\n- green-squad\n");
        let status = self.status(Kind::MergeTarget, "gateway");
        assert_eq!([&status["newlyCreated"], &status["data"]["routes"]["init"]], ["NO", "- /status\n"]);
        assert_eq!(
            [&status["data"]["admins"]["newlyCreated"], &status["data"]["admins"]["init"]],
            ["YES", "# admins\n"]
        );
    }

    #[track_caller]
    fn assert_deletion_restores_the_original(&self) {
        for name in ["gateway", "inventory"] {
            self.plane.delete(Kind::MergeTarget, "infra", name);
            eventually_eq("the finalizer to go", || self.plane.get(Kind::MergeTarget, "infra", name), None);
        }
        assert_eq!(self.data("gateway"), json!({"routes": "- /status\n", "timeout": "30s"}));
        let gateway = self.plane.get(Kind::ConfigMap, "infra", "gateway").unwrap();
        assert!(!gateway["metadata"]["annotations"].to_string().contains(GROUP), "{gateway}");
        assert_eq!(self.plane.get(Kind::ConfigMap, "infra", "inventory"), None);
        for version in self.gateway.all().iter().chain(&self.inventory.all()) {
            assert!(sorted_lines(version).windows(2).all(|pair| pair[0] != pair[1]), "doubled: {version}");
        }
    }
}

/// Each line of each key, after the key's name.
fn sorted_lines(config_map: &Value) -> Vec<(&str, &str)> {
    let data = config_map["data"].as_object().into_iter().flatten();
    let mut lines: Vec<_> =
        data.flat_map(|(key, value)| value.as_str().unwrap().lines().map(|line| (key.as_str(), line))).collect();
    lines.sort_unstable();
    lines
}

#[test]
fn with_only_the_image_changed_everything_works_under_the_go_crds_and_role() {
    let cluster = Cluster::left_by_go();
    let controller = cluster.start();
    cluster.await_takeover("False");
    cluster.assert_at_rest(&controller);
    assert_eq!(controller.logs().matches("cannot write Events, because a permission is missing").count(), 1);
    cluster.assert_edits_flow();
    cluster.assert_deletion_restores_the_original();
}

#[test]
fn under_our_crds_and_role_no_entry_is_lost_or_doubled() {
    let cluster = Cluster::left_by_go();
    cluster.install_ours();
    let controller = cluster.start();
    cluster.await_takeover("True");
    cluster.assert_at_rest(&controller);
    cluster.assert_edits_flow();
    assert!(!controller.logs().contains("EditUndone"), "nobody edited a target");
    cluster.assert_deletion_restores_the_original();
}

#[test]
fn our_crds_can_follow_the_image_without_a_restart_or_a_write_to_a_target() {
    let cluster = Cluster::left_by_go();
    let controller = cluster.start();
    cluster.await_takeover("False");
    cluster.install_ours();
    cluster.await_takeover("True");
    cluster.assert_at_rest(&controller);
    cluster.assert_deletion_restores_the_original();
}
