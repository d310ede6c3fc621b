//! Credentials and clients for a plane. None comes from the user's environment.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::PostParams;
use kube::{Api, Client};
use serde_json::{Value, json};

use super::Plane;
use super::api_server::connect;
use crate::runtime::call;
use crate::wait::OrPanic;

/// Long enough for a demo that is left running.
const TOKEN_SECONDS: u32 = 30 * 24 * 60 * 60;

impl Plane {
    /// A new administrator's client, bound to the calling runtime.
    pub async fn client(&self) -> Result<Client> {
        connect(self.kubeconfig()).await
    }

    /// Whether the API server now lets a user do this with a resource of the core group.
    pub fn may(&self, user: &str, verb: &str, resource: &str, namespace: &str) -> Result<bool> {
        let attributes = json!({"verb": verb, "resource": resource, "namespace": namespace});
        let review = serde_json::from_value(json!({"spec": {"user": user, "resourceAttributes": attributes}}))?;
        let answer = call(Api::<SubjectAccessReview>::all(self.admin()).create(&PostParams::default(), &review))?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }

    /// A new kubeconfig that acts as an existing ServiceAccount, with its namespace as the default.
    #[track_caller]
    pub fn kubeconfig_for(&self, namespace: &str, service_account: &str) -> PathBuf {
        self.try_kubeconfig_for(namespace, service_account).or_panic("cannot write a kubeconfig")
    }

    pub fn try_kubeconfig_for(&self, namespace: &str, service_account: &str) -> Result<PathBuf> {
        let accounts = Api::<ServiceAccount>::namespaced(self.admin(), namespace);
        let request = json!({
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": {"expirationSeconds": TOKEN_SECONDS},
        });
        let answer: Value =
            call(accounts.create_subresource("token", service_account, &PostParams::default(), &request))
                .with_context(|| format!("cannot get a token for the ServiceAccount {namespace}/{service_account}"))?;
        let token = answer["status"]["token"].as_str().context("the TokenRequest came back with no token")?;

        let (mut file, path) = tempfile::Builder::new().suffix(".kubeconfig").tempfile_in(self.folder())?.keep()?;
        file.write_all(self.api_server.kubeconfig(token, namespace)?.as_bytes())?;
        Ok(path)
    }
}
