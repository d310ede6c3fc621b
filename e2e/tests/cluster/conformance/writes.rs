//! Versions, conflicts, patches, finalizers and the status subresource.

use cmmc_sim::api::Kind;
use serde_json::{Value, json};

use super::subject::{Subject, TWIN, data, version};

const MAP: Kind = Kind::CONFIG_MAP;

super::on_both![
    every_kind_is_created_once_read_and_deleted,
    a_write_on_an_old_version_or_another_uid_conflicts,
    a_write_that_changes_nothing_makes_no_version,
    a_merge_patch_adds_and_removes_and_what_is_left_empty_goes,
    a_delete_keeps_to_its_preconditions,
    a_dry_run_is_judged_and_not_stored,
    a_finalizer_keeps_a_deleted_object_until_it_is_removed,
    status_and_spec_are_written_apart_and_only_the_spec_raises_the_generation,
];

async fn every_kind_is_created_once_read_and_deleted(api: &Subject) {
    let event = json!({"involvedObject": {"namespace": api.namespace, "name": "a"}});
    let kinds = [MAP, Kind::SECRET, Kind::LEASE, TWIN].map(|kind| (kind, json!({})));
    let mut last = 0;
    for (kind, object) in kinds.into_iter().chain([(Kind::EVENT, event)]) {
        let created = api.create(kind, "a", object.clone()).await;
        assert_eq!(created.code, 201, "{created:?}");
        assert!(std::mem::replace(&mut last, version(&created.body)) < last, "all kinds share one counter");
        assert_eq!(created.body["type"] == "Opaque", kind == Kind::SECRET);
        assert_eq!(api.get(kind, "/a").await.ok(), created.body);
        api.create(kind, "a", object.clone()).await.fails(409, "AlreadyExists");

        api.delete(kind, "a", Value::Null).await.ok();
        assert!(api.get(kind, "/a").await.fails(404, "NotFound").ends_with(r#" "a" not found"#));
        api.patch(kind, "a", json!({})).await.fails(404, "NotFound");
        api.delete(kind, "a", Value::Null).await.fails(404, "NotFound");
        assert_ne!(api.create(kind, "a", object).await.ok()["metadata"]["uid"], created.body["metadata"]["uid"]);
    }
    let homeless = api.send("POST", "/api/v1/namespaces/nowhere/configmaps", &json!({"metadata": {"name": "a"}})).await;
    assert_eq!(homeless.fails(404, "NotFound"), r#"namespaces "nowhere" not found"#);
}

async fn a_write_on_an_old_version_or_another_uid_conflicts(api: &Subject) {
    let old = api.create(MAP, "a", data("1")).await.ok();
    let mut new = api.patch(MAP, "a", data("2")).await.ok();
    assert!(api.replace(MAP, "a", &old).await.fails(409, "Conflict").contains("the object has been modified"));
    let stale = json!({"metadata": {"resourceVersion": old["metadata"]["resourceVersion"]}});
    api.patch(MAP, "a", stale).await.fails(409, "Conflict");
    new["metadata"]["uid"] = json!("another");
    api.replace(MAP, "a", &new).await.fails(409, "Conflict");
    api.delete(MAP, "a", Value::Null).await.ok();
    api.replace(MAP, "a", &old).await.fails(404, "NotFound");

    // Only a built-in kind can be replaced whatever its version.
    for (kind, code) in [(MAP, 200), (TWIN, 422)] {
        let mut object = api.create(kind, "b", json!({})).await.ok();
        object["metadata"] = json!({"name": "b"});
        assert_eq!(api.replace(kind, "b", &object).await.code, code);
    }
}

async fn a_write_that_changes_nothing_makes_no_version(api: &Subject) {
    for (kind, fields) in [(MAP, data("1")), (TWIN, json!({"spec": {"target": "out"}}))] {
        api.create(kind, "a", fields.clone()).await.ok();
        // The real server stores a status's default only with the first update.
        let created = api.patch(kind, "a", json!({"metadata": {"labels": {"x": "1"}}})).await.ok();
        assert_eq!(version(&api.replace(kind, "a", &created).await.ok()), version(&created));
        assert_eq!(version(&api.patch(kind, "a", fields).await.ok()), version(&created));
    }
}

async fn a_merge_patch_adds_and_removes_and_what_is_left_empty_goes(api: &Subject) {
    api.create(MAP, "a", json!({"metadata": {"labels": {"x": "1"}}, "data": {"a": "1", "b": "2"}})).await.ok();
    let patch = json!({"metadata": {"labels": {"x": null}}, "data": {"a": null, "c": "3"}});
    let patched = api.patch(MAP, "a", patch).await.ok();
    assert_eq!((patched["metadata"].get("labels"), &patched["data"]), (None, &json!({"b": "2", "c": "3"})));
    assert_eq!(api.patch(MAP, "a", json!({"data": {"b": null, "c": null}})).await.ok().get("data"), None);
}

async fn a_delete_keeps_to_its_preconditions(api: &Subject) {
    let old = api.create(MAP, "a", data("1")).await.ok();
    let new = api.patch(MAP, "a", data("2")).await.ok();
    let only =
        |uid: &Value, of: &Value| json!({"preconditions": {"uid": uid, "resourceVersion": version(of).to_string()}});
    api.delete(MAP, "a", only(&old["metadata"]["uid"], &old)).await.fails(409, "Conflict");
    api.delete(MAP, "a", only(&json!("another"), &new)).await.fails(409, "Conflict");
    assert_eq!(api.delete(MAP, "a", only(&new["metadata"]["uid"], &new)).await.ok()["status"], "Success");
}

async fn a_dry_run_is_judged_and_not_stored(api: &Subject) {
    assert_eq!(api.create(MAP, "a?dryRun=All", data("0")).await.ok()["data"]["k"], "0");
    let old = api.create(MAP, "a", data("1")).await.ok();
    let stored = api.patch(MAP, "a", data("2")).await.ok();
    api.replace(MAP, "a?dryRun=All", &old).await.fails(409, "Conflict");
    let tried = api.patch(MAP, "a?dryRun=All", data("3")).await.ok();
    assert_eq!((version(&tried), &tried["data"]["k"]), (version(&stored), &json!("3")));
    api.delete(MAP, "a", json!({"dryRun": ["All"]})).await.ok();
    assert_eq!(api.get(MAP, "/a").await.ok(), stored);
}

async fn a_finalizer_keeps_a_deleted_object_until_it_is_removed(api: &Subject) {
    let finalizers = |names: &[&str]| json!({"metadata": {"finalizers": names}});
    api.create(TWIN, "a", finalizers(&["test.test/one"])).await.ok();
    let deleted = api.delete(TWIN, "a", Value::Null).await.ok();
    assert!(deleted["metadata"]["deletionTimestamp"].is_string());
    assert_eq!(deleted["metadata"]["generation"], 2);
    assert_eq!(version(&api.delete(TWIN, "a", Value::Null).await.ok()), version(&deleted));
    api.patch(TWIN, "a", finalizers(&["test.test/one", "test.test/two"])).await.fails(422, "Invalid");

    let last = api.patch(TWIN, "a", finalizers(&[])).await.ok();
    assert_eq!((version(&last), last["metadata"].get("finalizers")), (version(&deleted), None));
    api.get(TWIN, "/a").await.fails(404, "NotFound");
}

async fn status_and_spec_are_written_apart_and_only_the_spec_raises_the_generation(api: &Subject) {
    let both = |text: &str| json!({"spec": {"target": text}, "status": {"target": text}});
    let parts = |it: Value| json!([it["metadata"]["generation"], it["spec"]["target"], it["status"]]);
    let (unseen, seen) = (json!({"observedGeneration": -1}), json!({"observedGeneration": -1, "target": "b"}));
    let created = api.create(TWIN, "a", both("a")).await.ok();
    assert_eq!(parts(created.clone()), json!([1, "a", unseen]));
    assert_eq!(parts(api.patch(TWIN, "a/status", both("b")).await.ok()), json!([1, "a", seen]));
    api.replace(TWIN, "a/status", &created).await.fails(409, "Conflict");
    assert_eq!(parts(api.patch(TWIN, "a", both("c")).await.ok()), json!([2, "c", seen]));
    assert_eq!(
        parts(api.patch(TWIN, "a", json!({"metadata": {"labels": {"x": "1"}}})).await.ok()),
        json!([2, "c", seen])
    );
    assert_eq!(parts(api.patch(TWIN, "a/status", json!({"status": null})).await.ok()), json!([2, "c", unseen]));
}
