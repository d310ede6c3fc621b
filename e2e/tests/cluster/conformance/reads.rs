//! Lists and watches.

use cmmc_sim::api::Kind;
use serde_json::{Value, json};

use super::subject::{Subject, TWIN, data, version};

const MAP: Kind = Kind::CONFIG_MAP;

super::on_both![
    a_list_is_sorted_and_selects_by_label_and_by_name,
    the_pages_of_a_list_are_of_one_version,
    an_exact_list_shows_the_past_and_refuses_the_future,
    the_items_of_a_list_of_a_built_in_kind_have_no_kind,
    metadata_comes_alone_to_those_who_ask,
    a_watch_gives_every_later_change_in_order,
    a_watch_that_asks_gets_a_bookmark_for_a_new_write_and_none_for_a_past_one,
    a_watch_with_a_selector_sees_objects_come_and_go,
    a_watch_from_too_far_back_gets_a_410,
    a_watch_from_the_future_says_nothing,
];

fn names(list: &Value) -> String {
    list["items"].as_array().unwrap().iter().map(|item| item["metadata"]["name"].as_str().unwrap()).collect()
}

fn labels(labels: &Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

/// Each event but the bookmarks, as its type and its object's version.
fn changes(events: &[Value]) -> Vec<(&str, u64)> {
    let changes = events.iter().filter(|event| event["type"] != "BOOKMARK");
    changes.map(|event| (event["type"].as_str().unwrap(), version(&event["object"]))).collect()
}

async fn a_list_is_sorted_and_selects_by_label_and_by_name(api: &Subject) {
    for (name, set) in [("c", json!({})), ("a", json!({"x": "1", "y": "1"})), ("b", json!({"x": "2"}))] {
        api.create(MAP, name, labels(&set)).await.ok();
    }
    let cases = [
        ("", "abc"),
        ("x%3D1", "a"),
        ("x!%3D1", "bc"),
        ("x", "ab"),
        ("!x", "c"),
        ("x+in+(1,2),!y", "b"),
        ("x+notin+(2,3)", "ac"),
    ];
    for (selector, expected) in cases {
        assert_eq!(names(&api.get(MAP, &format!("?labelSelector={selector}")).await.ok()), expected, "{selector}");
    }
    assert_eq!(names(&api.get(MAP, "?fieldSelector=metadata.name%3Db").await.ok()), "b");
    api.get(MAP, "?labelSelector=x%3Da+b").await.fails(400, "BadRequest");
    api.get(MAP, "?fieldSelector=data%3Db").await.fails(400, "BadRequest");
}

async fn the_pages_of_a_list_are_of_one_version(api: &Subject) {
    for name in ["a", "b", "c"] {
        api.create(MAP, name, data("1")).await.ok();
    }
    let first = api.get(MAP, "?limit=2").await.ok();
    api.delete(MAP, "c", Value::Null).await.ok();
    api.create(MAP, "d", data("1")).await.ok();
    let next = format!("?limit=2&continue={}", first["metadata"]["continue"].as_str().unwrap());
    let second = api.get(MAP, &next).await.ok();
    assert_eq!((&*names(&first), &*names(&second), version(&second)), ("ab", "c", version(&first)));
    assert_eq!(second["metadata"].get("continue"), None);

    let next = format!("{next}&resourceVersion={}", version(&first));
    api.get(MAP, &next).await.fails(400, "BadRequest");
    api.get(MAP, &format!("{next}&resourceVersionMatch=Exact")).await.fails(422, "Invalid");
}

async fn an_exact_list_shows_the_past_and_refuses_the_future(api: &Subject) {
    api.create(MAP, "a", data("1")).await.ok();
    let then = version(&api.create(MAP, "b", data("1")).await.ok());
    api.patch(MAP, "a", data("2")).await.ok();
    api.delete(MAP, "b", Value::Null).await.ok();
    api.create(MAP, "c", data("1")).await.ok();
    let at = |version: u64| format!("?resourceVersion={version}&resourceVersionMatch=Exact");
    let past = api.get(MAP, &at(then)).await.ok();
    assert_eq!((&*names(&past), version(&past), &past["items"][0]["data"]["k"]), ("ab", then, &json!("1")));
    assert_eq!(names(&api.get(MAP, &(at(then) + "&fieldSelector=metadata.name%3Db")).await.ok()), "b");
    let message = api.get(MAP, &at(then + 1_000_000)).await.fails(504, "Timeout");
    assert!(message.contains("Too large resource version"), "{message}");
}

async fn the_items_of_a_list_of_a_built_in_kind_have_no_kind(api: &Subject) {
    let created = api.create(Kind::SECRET, "a", json!({})).await.ok();
    let listed = &api.get(Kind::SECRET, "").await.ok()["items"][0];
    assert_eq!((&created["kind"], &listed["metadata"]), (&json!("Secret"), &created["metadata"]));
    assert_eq!((listed.get("apiVersion"), listed.get("kind")), (None, None));
}

async fn metadata_comes_alone_to_those_who_ask(api: &Subject) {
    let created = api.create(MAP, "a", data("1")).await.ok();
    let asking = |kind: &str| api.with("accept", &format!("application/json;as={kind};g=meta.k8s.io;v=v1"));
    let (one, many) = (asking("PartialObjectMetadata"), asking("PartialObjectMetadataList"));
    let expected =
        json!({"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": created["metadata"]});
    assert_eq!(one.get(MAP, "/a").await.ok(), expected);
    assert_eq!(one.patch(MAP, "a", data("1")).await.ok(), expected);
    assert_eq!(many.get(MAP, "").await.ok()["items"], json!([expected]));
    assert_eq!(one.watch(MAP, "").await.await, [json!({"type": "ADDED", "object": expected})]);
}

async fn a_watch_gives_every_later_change_in_order(api: &Subject) {
    let start = version(&api.create(MAP, "a", data("1")).await.ok());
    let added = version(&api.create(MAP, "b", data("1")).await.ok());
    let modified = version(&api.patch(MAP, "a", data("2")).await.ok());
    api.create(Kind::SECRET, "a", json!({})).await.ok();
    api.delete(MAP, "a", Value::Null).await.ok();
    let events = api.watch(MAP, &format!("resourceVersion={start}&allowWatchBookmarks=true")).await.await;

    let deleted = events.iter().find(|event| event["type"] == "DELETED").unwrap();
    let gone = version(&deleted["object"]);
    assert_eq!(changes(&events), [("ADDED", added), ("MODIFIED", modified), ("DELETED", gone)]);
    assert!(gone > modified && deleted["object"]["data"]["k"] == "2", "{deleted}");
}

async fn a_watch_that_asks_gets_a_bookmark_for_a_new_write_and_none_for_a_past_one(api: &Subject) {
    let older = version(&api.create(MAP, "a", data("1")).await.ok());
    let newest = version(&api.create(MAP, "b", data("1")).await.ok());
    let idle = format!("resourceVersion={older}&labelSelector=absent");
    let with_bookmarks = format!("{idle}&allowWatchBookmarks=true");
    // This list returns once the real server's watch cache has both writes.
    api.get(MAP, &format!("?resourceVersion={newest}")).await.ok();

    // Other tests write to the real server, so a bookmark for a later write may come.
    let events = api.watch(MAP, &with_bookmarks).await.await;
    assert!(events.iter().all(|event| version(&event["object"]) > newest), "{events:?}");

    // The real server sends one on a tick of its own, which can come before the write, or miss so short a watch.
    for attempt in 0..10 {
        let asking = api.watch(MAP, &with_bookmarks).await;
        let not_asking = api.watch(MAP, &idle).await;
        let written = version(&api.create(MAP, &format!("c{attempt}"), data("1")).await.ok());
        assert_eq!(json!(not_asking.await), json!([]));
        if let Some(last) = asking.await.pop().filter(|last| version(&last["object"]) >= written) {
            return assert_eq!(last["type"], "BOOKMARK");
        }
    }
    panic!("no watch has ended with a bookmark");
}

async fn a_watch_with_a_selector_sees_objects_come_and_go(api: &Subject) {
    let start = version(&api.create(MAP, "a", data("1")).await.ok());
    let came = version(&api.patch(MAP, "a", labels(&json!({"x": "1"}))).await.ok());
    let went = version(&api.patch(MAP, "a", labels(&json!({"x": "2"}))).await.ok());
    api.patch(MAP, "a", data("2")).await.ok();
    let events = api.watch(MAP, &format!("resourceVersion={start}&labelSelector=x%3D1")).await.await;
    assert_eq!(changes(&events), [("ADDED", came), ("DELETED", went)]);
}

async fn a_watch_from_too_far_back_gets_a_410(api: &Subject) {
    let events = api.watch(TWIN, "resourceVersion=1").await.await;
    let summary = |event: &Value| json!([event["type"], event["object"]["code"], event["object"]["reason"]]);
    assert_eq!(events.iter().map(summary).collect::<Value>(), json!([["ERROR", 410, "Expired"]]));
}

async fn a_watch_from_the_future_says_nothing(api: &Subject) {
    let future = version(&api.create(MAP, "a", data("1")).await.ok()) + 1_000_000;
    let events = api.watch(MAP, &format!("resourceVersion={future}&allowWatchBookmarks=true")).await;
    api.patch(MAP, "a", data("2")).await.ok();
    assert_eq!(json!(events.await), json!([]));
}
