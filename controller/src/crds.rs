//! Creates or upgrades the CRDs at the start, where the controller's account may. It never downgrades them.

use cmmc_shared::api::{CRD_REVISION, Name, annotation, crds};
use serde::de::IgnoredAny;
use serde_json::Value;
use tracing::{debug, info, warn};

use crate::client::{Backoff, Client, Detail, Resource, Result};

/// Returns once the API server has given an answer, whether that is yes or no.
pub async fn ensure(client: &Client) {
    for crd in crds() {
        let name = Name::new("", crd["metadata"]["name"].as_str().unwrap_or_default());
        for failures in 0.. {
            match ensure_one(client, &name, &crd).await {
                Ok(()) => break,
                Err(error) if error.is_refusal() || error.code() == Some(401) => {
                    warn!(crd = &*name.name, %error, "cannot make sure that the CRD is current; apply this version's CRDs");
                    break;
                }
                Err(error) if failures == 0 && !error.is_stale() => {
                    warn!(server = client.host(), %error, "cannot read the CRDs; trying again");
                }
                Err(error) => debug!(%error, "cannot read the CRDs; trying again"),
            }
            tokio::time::sleep(Backoff::WATCH.after_failures(failures)).await;
        }
    }
}

async fn ensure_one(client: &Client, name: &Name, ours: &Value) -> Result<()> {
    let Some(mut installed) = client.get::<Value>(Resource::Crds, name, Detail::Whole).await? else {
        client.create::<IgnoredAny>(Resource::Crds, "", ours).await?;
        info!(crd = &*name.name, "created the CRD");
        return Ok(());
    };
    // The Go controller's CRDs have no revision, unless a rollback applied their schema and left our annotation.
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties";
    let is_rolled_back = installed.pointer(field).is_some_and(|status| status.get("observedGeneration").is_none());
    let revision = &mut installed["metadata"]["annotations"][annotation::CRD_REVISION];
    let is_older = |revision: &str| revision.parse().is_ok_and(|revision: u32| revision < CRD_REVISION);
    if !is_rolled_back && !revision.as_str().is_none_or(is_older) {
        return Ok(());
    }
    *revision = CRD_REVISION.to_string().into();
    installed["spec"]["versions"] = ours["spec"]["versions"].clone();
    client.replace::<IgnoredAny>(Resource::Crds, name, &installed).await?;
    info!(crd = &*name.name, "upgraded the CRD");
    Ok(())
}
