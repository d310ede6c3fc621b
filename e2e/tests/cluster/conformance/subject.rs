//! A server under test, and plain requests to it. Only what sets up rights and policies knows which server it is.

use std::{path::Path, sync::Once, time::Duration};

use cmmc_e2e::{Plane, Scope, eventually};
use cmmc_sim::api::{Denial, Kind, Policy, Server};
use http::Request;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};
use tokio::{runtime::Builder, time::Instant};

/// MergeTarget's CRD under another name, so that the controller on the shared plane leaves its objects alone.
pub const TWIN: Kind =
    Kind { api_version: "conformance.test/v1beta1", name: "Twin", plural: "twins", ..Kind::MERGE_TARGET };
const KINDS: &[Kind] = &[Kind::CONFIG_MAP, Kind::SECRET, Kind::NAMESPACE, Kind::EVENT, Kind::LEASE, TWIN];

#[derive(Clone)]
pub struct Subject {
    pub namespace: String,
    /// A service account with no rights, by its user name.
    pub stranger: String,
    client: Client,
    strangers_client: Client,
    headers: Vec<(&'static str, String)>,
    model: Option<Server>,
}

#[derive(Debug)]
pub struct Answer {
    pub code: u16,
    pub body: Value,
}

pub fn on_the_real_server(behaviour: impl AsyncFnOnce(&Subject)) {
    static INSTALL: Once = Once::new();
    let plane = Plane::shared();
    INSTALL.call_once(|| install_twin(plane));
    let namespace = Scope::new(plane).namespace("api");
    plane.apply(&format!(
        "{{apiVersion: v1, kind: ServiceAccount, metadata: {{namespace: {namespace}, name: stranger}}}}"
    ));
    let strangers = plane.kubeconfig_for(&namespace, "stranger");
    Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap().block_on(async {
        behaviour(&Subject::new(&namespace, connect(plane.kubeconfig()).await, connect(&strangers).await, None)).await;
    });
}

/// A client that shows each answer, and does not try again by itself.
async fn connect(kubeconfig: &Path) -> Client {
    let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
    config.default_retry = false;
    config.try_into().unwrap()
}

fn install_twin(plane: &Plane) {
    let [.., mut crd] = cmmc_shared::api::crds();
    crd["metadata"] = json!({"name": "twins.conformance.test"});
    crd["spec"]["group"] = json!(TWIN.group());
    crd["spec"]["names"] = json!({"kind": TWIN.name, "plural": TWIN.plural});
    plane.apply(&crd.to_string());
    eventually("the CRD to be served", || {
        let output = plane.kubectl().args(["get", "--raw", "/apis/conformance.test/v1beta1/twins"]).output()?;
        anyhow::ensure!(output.status.success(), "{output:?}");
        Ok(())
    });
}

pub fn on_the_model(behaviour: impl AsyncFnOnce(&Subject)) {
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(async {
        let (server, user) = (Server::new(KINDS), stranger("api"));
        let subject = Subject::new("api", server.client("admin"), server.client(&user), Some(server.clone()));
        server.deny(Denial { user, verbs: None, kind: None, namespace: None, until: never() });
        subject.send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": "api"}})).await.ok();
        // The real server's watches of a CRD do not reach back to before it was installed.
        server.compact();
        behaviour(&subject).await;
    });
}

fn stranger(namespace: &str) -> String {
    format!("system:serviceaccount:{namespace}:stranger")
}

fn never() -> Instant {
    Instant::now() + Duration::from_hours(1)
}

impl Subject {
    fn new(namespace: &str, client: Client, strangers_client: Client, model: Option<Server>) -> Self {
        let stranger = stranger(namespace);
        Self { namespace: namespace.into(), stranger, client, strangers_client, headers: Vec::new(), model }
    }

    pub fn as_stranger(&self) -> Self {
        Self { client: self.strangers_client.clone(), ..self.clone() }
    }

    pub fn with(&self, header: &'static str, value: &str) -> Self {
        Self { headers: vec![(header, value.into())], ..self.clone() }
    }

    /// Starts to refuse the namespace's ConfigMaps that have `text`, and returns the policy's name.
    pub fn enforce(&self, text: &str, forbids: bool) -> String {
        let (namespace, name) = (self.namespace.clone(), format!("{}-{text}", self.namespace));
        if let Some(server) = &self.model {
            server.enforce(Policy { name: name.clone(), namespace, text: text.into(), forbids, until: never() });
            return name;
        }
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["configmaps"]});
        let policy = json!({
            "matchConstraints": {
                "resourceRules": [rule],
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            },
            "validations": [{
                "expression": format!("!has(object.data) || !object.data.exists(key, object.data[key].contains('{text}'))"),
                "message": format!("{text} is not allowed"),
                "reason": forbids.then_some("Forbidden"),
            }],
        });
        let binding = json!({"policyName": name, "validationActions": ["Deny"]});
        for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
            let api_version = "admissionregistration.k8s.io/v1";
            let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec});
            Plane::shared().apply(&object.to_string());
        }
        name
    }

    /// `rest` follows the plural, as in `/name/status` or `?limit=1`.
    pub fn path(&self, kind: Kind, rest: &str) -> String {
        let root = if kind.group().is_empty() { "api" } else { "apis" };
        format!("/{root}/{}/namespaces/{}/{}{rest}", kind.api_version, self.namespace, kind.plural)
    }

    /// Returns once the head of the answer is there.
    async fn open(&self, method: &str, path: &str, body: &Value) -> http::Response<kube::client::Body> {
        let type_ = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder().method(method).uri(path).header("content-type", type_);
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        self.client.send(request.body(body.into()).unwrap()).await.unwrap()
    }

    pub async fn send(&self, method: &str, path: &str, body: &Value) -> Answer {
        let (head, body) = self.open(method, path, body).await.into_parts();
        Answer {
            code: head.status.as_u16(),
            body: serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap(),
        }
    }

    pub async fn get(&self, kind: Kind, rest: &str) -> Answer {
        self.send("GET", &self.path(kind, rest), &Value::Null).await
    }

    /// `name` may end in a query.
    pub async fn create(&self, kind: Kind, name: &str, mut object: Value) -> Answer {
        let (name, query) = name.split_at(name.find('?').unwrap_or(name.len()));
        (object["apiVersion"], object["kind"]) = (json!(kind.api_version), json!(kind.name));
        object["metadata"]["name"] = json!(name);
        self.send("POST", &self.path(kind, query), &object).await
    }

    pub async fn replace(&self, kind: Kind, name: &str, object: &Value) -> Answer {
        self.send("PUT", &self.path(kind, &format!("/{name}")), object).await
    }

    pub async fn patch(&self, kind: Kind, name: &str, patch: Value) -> Answer {
        self.send("PATCH", &self.path(kind, &format!("/{name}")), &patch).await
    }

    pub async fn delete(&self, kind: Kind, name: &str, options: Value) -> Answer {
        self.send("DELETE", &self.path(kind, &format!("/{name}")), &options).await
    }

    /// Opens a watch. The future gives all its events, once the server has ended it.
    pub async fn watch(&self, kind: Kind, query: &str) -> impl Future<Output = Vec<Value>> + use<> {
        let path = self.path(kind, &format!("?watch=true&timeoutSeconds=4&{query}"));
        let answer = self.open("GET", &path, &Value::Null).await;
        assert_eq!(answer.status(), 200);
        async {
            let bytes = answer.into_body().collect_bytes().await.unwrap();
            serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect()
        }
    }
}

impl Answer {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.code < 300, "{self:?}");
        self.body
    }

    /// Asserts the code and the reason, and returns the message.
    #[track_caller]
    pub fn fails(self, code: u16, reason: &str) -> String {
        let message = self.body["message"].as_str().unwrap_or_default();
        assert_eq!((self.code, self.body["reason"].as_str().unwrap_or_default()), (code, reason), "{message}");
        message.into()
    }
}

pub fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

pub fn data(text: &str) -> Value {
    json!({"data": {"k": text}})
}
