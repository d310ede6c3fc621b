//! A reconcile that panics. No input is known to cause that, so the way to the model of the API server does.
#![cfg(test)]

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use cmmc_controller::{Metrics, Options, Planner, Surroundings, Transport};
use cmmc_shared::api::API_VERSION;
use cmmc_sim::api::{Kind, Server};
use http::{Method, Request};
use kube::client::Body;
use serde_json::{Value, json};

const CONFIG_MAPS: &str = "/api/v1/namespaces/home/configmaps";

async fn send(client: &kube::Client, method: Method, path: &str, body: &Value) -> Value {
    let request = Request::builder().method(method).uri(path).header("content-type", "application/json");
    let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
    client.request(request.body(body).unwrap()).await.unwrap()
}

/// A controller that panics when it reads a source, for as long as `panics` is set.
async fn controller(server: &Server, panics: Arc<AtomicBool>) -> anyhow::Result<()> {
    let (direct, clock) = (server.client("controller"), server.clone());
    let faulty = tower::service_fn(move |request: Request<Body>| {
        let (direct, panics) = (direct.clone(), panics.clone());
        async move {
            let reads_a_source = request.method() == Method::GET && request.uri().path().contains("/part-");
            assert!(!(reads_a_source && panics.load(Ordering::Relaxed)), "hunter2");
            direct.send(request).await
        }
    });
    let kube = kube::Client::new(faulty, "default");
    let surroundings = Surroundings {
        transport: Transport { kube, config: None, host: "model".into(), impersonates: false },
        dial: Arc::new(cmmc_controller::dial),
        clock: Arc::new(move || clock.now()),
        metrics: Metrics::new()?.into(),
        planner: Planner::Inline,
    };
    let flags = ["cmmc-controller", "--metrics-bind-address=0", "--health-probe-bind-address=0", "--skip-crd-creation"];
    let options = Options::read(flags.map(Into::into))?;
    Box::pin(cmmc_controller::run(options, surroundings, std::future::pending())).await
}

#[tokio::test(start_paused = true)]
async fn ready_tells_of_a_panic_until_a_reconcile_ends_well() {
    let (server, panics) = (Server::new(Kind::ALL), Arc::new(AtomicBool::new(false)));
    let user = server.client("user");
    let ours = |plural: &str| format!("/apis/{API_VERSION}/namespaces/home/{plural}");
    let give = async |name: &str| {
        let part = json!({"metadata": {"name": name, "labels": {"into": "out"}}, "data": {"k": name}});
        send(&user, Method::POST, CONFIG_MAPS, &part).await;
    };
    let await_ready = async |status: &str, message: &str| {
        // Longer than any backoff.
        tokio::time::sleep(Duration::from_mins(1)).await;
        for plural in ["mergetargets", "mergesources"] {
            let resource = send(&user, Method::GET, &format!("{}/it", ours(plural)), &Value::Null).await;
            let ready = &resource["status"]["conditions"][0];
            assert!(ready["type"] == "Ready" && ready["status"] == status, "{resource}");
            assert!(ready.to_string().contains(message) && !resource.to_string().contains("hunter2"), "{resource}");
        }
    };
    let story = async {
        send(&user, Method::POST, "/api/v1/namespaces", &json!({"metadata": {"name": "home"}})).await;
        let source =
            json!({"selector": {"into": "out"}, "source": {"data": "k"}, "target": {"name": "it", "data": "k"}});
        for (plural, spec) in [("mergetargets", json!({"target": "out", "data": {"k": {}}})), ("mergesources", source)]
        {
            send(&user, Method::POST, &ours(plural), &json!({"metadata": {"name": "it"}, "spec": spec})).await;
        }
        give("part-a").await;
        await_ready("True", "").await;

        panics.store(true, Ordering::Relaxed);
        give("part-b").await;
        await_ready("False", "panicked").await;

        panics.store(false, Ordering::Relaxed);
        await_ready("True", "").await;
    };
    tokio::select! {
        () = story => {}
        ended = controller(&server, panics.clone()) => panic!("the controller has ended: {ended:?}"),
    }
}
