//! The requests that change a target.

use cmmc_shared::{
    api::{Object, annotation, managed_fields},
    reconcile::View,
};
use tracing::warn;

use crate::client::{Client, Resource, Result};

/// Creates, replaces or deletes the target, as the plan says. Returns it as it is stored, unless it is deleted.
pub async fn send(client: &Client, View { snapshot, plan }: &View) -> Result<Option<Object>> {
    let Some(id) = &plan.target else { return Ok(None) };
    let resource = Resource::Objects(id.kind);
    let live = snapshot.live.object();
    let answer = match (live, plan.next.clone()) {
        (None, Some(next)) => client.create(resource, &id.name.namespace, &next).await.map(Some),
        (Some(_), Some(mut next)) => {
            next.metadata.managed_fields = None;
            client.replace(resource, &id.name, &next).await.map(Some)
        }
        (Some(live), None) => client.delete(resource, &live.metadata).await.map(|()| None),
        (None, None) => Ok(None),
    };
    match answer.map_err(|error| error.redacted_for(id.kind)) {
        // For a create, it is the namespace that is not found.
        Err(error) if error.is_not_found() && live.is_some() => Err(error.into_stale()),
        answer => answer,
    }
}

/// Takes what a written plan has released out of our entry in `managedFields`. A refusal holds nothing up, since the
/// data is as it should be.
pub async fn give_up_fields(client: &Client, view: &View) -> Result<()> {
    match try_to_give_up_fields(client, view).await {
        Err(error) if error.is_refusal() => {
            let merge_target = view.snapshot.merge_target.name();
            warn!(mergeTarget = %merge_target, %error, "cannot give up the field manager's claim on the target");
            Ok(())
        }
        result => result,
    }
}

async fn try_to_give_up_fields(client: &Client, View { snapshot, plan }: &View) -> Result<()> {
    // The status keeps a key until this has been done, so that a crash before it is harmless.
    let reported = snapshot.merge_target.status.iter().flat_map(|status| status.data.keys());
    let released: Vec<_> = reported.filter(|key| !plan.keys.contains_key(*key)).map(String::as_str).collect();
    // A key that is gone has no field manager.
    let has_released_key =
        plan.next.as_ref().is_some_and(|next| released.iter().any(|key| next.data.contains_key(*key)));
    let Some(id) = &plan.target else { return Ok(()) };
    if !plan.exists || !(plan.releasing || has_released_key) {
        return Ok(());
    }
    let Some(mut target) = client.get_object(id).await? else { return Ok(()) };
    // Another MergeTarget may have taken it meanwhile, and writes under the same field manager.
    let ours = snapshot.merge_target.name().to_string();
    if target.annotation(annotation::MANAGED_BY).is_some_and(|owner| owner != ours) {
        return Ok(());
    }
    target.metadata.managed_fields = if plan.releasing {
        managed_fields::without_any(&target.metadata)
    } else {
        managed_fields::without_keys(&target.metadata, &released)
    };
    if target.metadata.managed_fields.is_none() {
        return Ok(());
    }
    let answer = client.replace::<Object>(Resource::Objects(id.kind), &id.name, &target).await;
    answer.map(drop).map_err(|error| error.redacted_for(id.kind))
}
