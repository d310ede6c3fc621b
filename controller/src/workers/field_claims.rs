//! Gives up the field manager's claim on what a plan has released.

use cmmc_shared::{
    api::{Kind, Object, annotation, managed_fields},
    reconcile::View,
};
use tracing::warn;

use crate::client::{Client, Detail, Error, Resource, Result};

/// The plan must have been written. A refusal holds nothing up, since the data is as it should be.
pub async fn give_up(client: &Client, view: &View) -> Result<()> {
    match try_to_give_up(client, view).await {
        Err(error) if error.is_refusal() => {
            let merge_target = view.snapshot.merge_target.name();
            warn!(mergeTarget = %merge_target, %error, "cannot give up the field manager's claim on the target");
            Ok(())
        }
        result => result,
    }
}

async fn try_to_give_up(client: &Client, View { snapshot, plan }: &View) -> Result<()> {
    // The status keeps a key until this has been done, so that a crash before it is harmless.
    let reported = snapshot.merge_target.status.iter().flat_map(|status| status.data.keys());
    let released: Vec<_> = reported.filter(|key| !plan.keys.contains_key(*key)).map(String::as_str).collect();
    let has_released = plan.releasing || released.iter().any(|key| has_key(plan.next.as_ref(), key));
    let Some(id) = &plan.target else { return Ok(()) };
    if !plan.exists || !has_released {
        return Ok(());
    }
    let resource = Resource::Objects(id.kind);
    let Some(mut target) = client.get::<Object>(resource, &id.name, Detail::Whole).await? else { return Ok(()) };
    // Another MergeTarget may have taken it meanwhile, and writes under the same field manager.
    if target.annotation(annotation::MANAGED_BY).is_some_and(|owner| owner != snapshot.merge_target.name().to_string())
    {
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
    let answer = client.replace::<Object>(resource, &id.name, &target).await.map(drop);
    if id.kind == Kind::Secret { answer.map_err(Error::withheld) } else { answer }
}

/// A key that is gone has no owner.
fn has_key(target: Option<&Object>, key: &str) -> bool {
    target.is_some_and(|target| target.data.contains_key(key))
}
