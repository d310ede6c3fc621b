//! The locked-down set-up, with real RBAC and a tenant who tries what they should not be able to do.

mod actions;
mod applied;
mod certificates;
mod contract;
mod key_service;
mod remote;
mod rights;
mod room;
mod secrets;
mod slow_checks;
mod sops;
mod sops_property;
mod webhook;
mod webhook_callers;
mod webhook_scope;

use std::sync::LazyLock;

use cmmc_e2e::{Controller, PooledPlane, Scope, eventually_eq};
use serde_json::{Value, json};

use crate::fixture::{Fixture, install_components, own_plane};

/// The default service account.
const ACCOUNT: &str = "cmmc";

static PLANE: LazyLock<PooledPlane> = LazyLock::new(|| {
    let plane = own_plane();
    install_components(&plane, &["impersonation", "secrets"]);
    plane
});

static CONTROLLER: LazyLock<Controller> = LazyLock::new(|| {
    let args =
        ["--enable-secrets", "--default-service-account=cmmc", "--no-cross-namespace-refs", "--resync-interval=2s"];
    Controller::builder(&PLANE).args(args).args(["--zap-log-level=debug", "--release-timeout=2s"]).start().unwrap()
});

fn locked_down() -> Fixture<'static> {
    LazyLock::force(&CONTROLLER);
    Fixture::within(Scope::sharing(&PLANE))
}

impl Fixture<'_> {
    /// Gives an account of the fixture's own namespace exactly these verbs on ConfigMaps and Secrets in `namespace`,
    /// and waits until the API server goes by that.
    fn grant(&self, account: &str, namespace: &str, verbs: &[&str]) {
        let name = format!("{}-{account}", self.platform);
        let rules = Vec::from_iter(
            (!verbs.is_empty())
                .then(|| json!({"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": verbs})),
        );
        let object = |kind, body: Value| {
            let mut object = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"namespace": namespace, "name": name}});
            object.as_object_mut().unwrap().extend(body.as_object().unwrap().clone());
            self.plane.apply(&object.to_string());
        };
        object("Role", json!({"rules": rules}));
        let subjects = json!([{"kind": "ServiceAccount", "namespace": self.platform, "name": account}]);
        object(
            "RoleBinding",
            json!({"subjects": subjects, "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name}}),
        );

        let user = format!("system:serviceaccount:{}:{account}", self.platform);
        let probe = verbs.last().copied().unwrap_or("get");
        eventually_eq(
            "the right to change",
            || self.plane.may(&user, probe, "secrets", namespace).unwrap(),
            !verbs.is_empty(),
        );
    }

    /// Lets the default account write targets in its own namespace.
    fn grant_target(&self) {
        self.grant(ACCOUNT, &self.platform, &["get", "create", "update", "delete"]);
    }
}
