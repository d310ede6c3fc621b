//! Sizes, rights and admission policies, with the words by which the controller tells them apart.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use cmmc_sim::api::Kind;
use serde_json::json;

use super::subject::{Subject, TWIN, data};

const MAP: Kind = Kind::CONFIG_MAP;

super::on_both![
    data_and_annotations_have_limits,
    a_status_must_fit_in_etcd_as_go_writes_it,
    a_missing_right_is_named_with_the_user_who_lacks_it,
    a_policy_refuses_content_also_in_a_dry_run,
];

async fn data_and_annotations_have_limits(api: &Subject) {
    for (name, extra, code) in [("full", 0, 201), ("over", 1, 422)] {
        let text = "<".repeat((1 << 20) + extra);
        assert_eq!(api.create(MAP, name, data(&text)).await.code, code);
        assert_eq!(api.create(Kind::SECRET, name, data(&BASE64_STANDARD.encode(text))).await.code, code);
        let annotated = json!({"metadata": {"annotations": {"k": "x".repeat((256 << 10) - 1 + extra)}}});
        assert_eq!(api.create(MAP, &format!("{name}-annotated"), annotated).await.code, code);
    }
    api.create(MAP, "huge", data(&"x".repeat(3 << 20))).await.fails(413, "RequestEntityTooLarge");
    // Every list of the shared plane would carry them.
    for (kind, name) in [(MAP, "full"), (Kind::SECRET, "full"), (MAP, "full-annotated")] {
        api.delete(kind, name, json!(null)).await.ok();
    }
}

async fn a_status_must_fit_in_etcd_as_go_writes_it(api: &Subject) {
    api.create(TWIN, "a", json!({})).await.ok();
    let store =
        async |base: String| api.patch(TWIN, "a/status", json!({"status": {"data": {"k": {"init": base}}}})).await;
    store("x".repeat(400_000)).await.ok();
    assert_eq!(store("<".repeat(270_000)).await.fails(500, ""), "etcdserver: request is too large");
    let message = store("<".repeat(400_000)).await.fails(500, "");
    assert!(message.contains("ResourceExhausted desc = trying to send message larger than max"), "{message}");
}

async fn a_missing_right_is_named_with_the_user_who_lacks_it(api: &Subject) {
    let (user, here) = (&api.stranger, format!("in the namespace {:?}", api.namespace));
    let lacks = |object: &str, verb: &str, resource: &str, group: &str, scope: &str| {
        format!(
            "{object} is forbidden: User {user:?} cannot {verb} resource {resource:?} in API group {group:?} {scope}"
        )
    };
    for api in [api.as_stranger(), api.with("impersonate-user", user)] {
        let cases = [
            (api.get(MAP, "/a").await, lacks(r#"configmaps "a""#, "get", "configmaps", "", &here)),
            (api.create(MAP, "a", data("1")).await, lacks("configmaps", "create", "configmaps", "", &here)),
            (
                api.patch(TWIN, "a/status", json!({})).await,
                lacks(r#"twins.conformance.test "a""#, "patch", "twins/status", TWIN.group(), &here),
            ),
            (
                api.send("GET", "/api/v1/secrets?watch=true", &json!(null)).await,
                lacks("secrets", "watch", "secrets", "", "at the cluster scope"),
            ),
        ];
        for (answer, message) in cases {
            assert_eq!(answer.fails(403, "Forbidden"), message);
        }
    }
    let other = format!("system:serviceaccount:{}:other", api.namespace);
    let answer = api.as_stranger().with("impersonate-user", &other).get(MAP, "/a").await;
    assert_eq!(
        answer.fails(403, "Forbidden"),
        lacks(r#"serviceaccounts "other""#, "impersonate", "serviceaccounts", "", &here)
    );
}

async fn a_policy_refuses_content_also_in_a_dry_run(api: &Subject) {
    api.create(MAP, "a", data("fine")).await.ok();
    for (text, forbids, code, reason) in [("forbidden", true, 403, "Forbidden"), ("invalid", false, 422, "Invalid")] {
        let name = api.enforce(text, forbids);
        // The real server takes a moment to load a policy.
        let is_in_force = async {
            while api.patch(MAP, "a?dryRun=All", data(text)).await.code == 200 {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(30), is_in_force).await.unwrap();
        let cause =
            format!("ValidatingAdmissionPolicy '{name}' with binding '{name}' denied request: {text} is not allowed");
        let message = format!(r#"configmaps "a" is forbidden: {cause}"#);
        assert_eq!(api.patch(MAP, "a", data(text)).await.fails(code, reason), message);
    }
    api.patch(MAP, "a", data("still fine")).await.ok();
}
