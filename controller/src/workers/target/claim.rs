//! Gives up the claims in `managedFields` that a write has kept, because the webhook was down or not yet installed.
//!
//! Such a claim makes every server-side apply of that key fail. The controller cannot simply drop it, since it is what
//! guards the merged entries where no webhook does. So it writes the target unchanged, and the webhook drops it.

use cmmc_shared::{
    api::{Object, managed_fields},
    plan::carried_keys,
};
use tokio::time::Instant;

use crate::client::{Backoff, Client, Resource};

/// A claim that the webhook has yet to take.
#[derive(Clone, Copy)]
pub struct KeptClaim {
    since: Instant,
    pub retry_at: Instant,
}

impl KeptClaim {
    /// The claim that `target` has just been stored with, if it has one.
    pub fn of(target: &Object, earlier: Option<Self>) -> Option<Self> {
        has_claim(target).then(|| Self::new(earlier))
    }

    /// Sends `target` to the webhook again if it has a claim, and if that is due. Returns the claim that is left.
    pub async fn offer(client: &Client, target: &Object, earlier: Option<Self>) -> Option<Self> {
        if !has_claim(target) {
            return None;
        }
        if earlier.is_some_and(|earlier| Instant::now() < earlier.retry_at) {
            return earlier;
        }
        match client.replace::<Object>(Resource::Objects(target.kind), &target.id().name, target).await {
            Ok(stored) => Self::of(&stored, earlier),
            // The data is as it should be, so this is no failure of the reconcile.
            Err(_) => Some(Self::new(earlier)),
        }
    }

    fn new(earlier: Option<Self>) -> Self {
        let since = earlier.map_or_else(Instant::now, |earlier| earlier.since);
        Self { since, retry_at: Backoff::KEPT_CLAIM.next_try(since) }
    }
}

/// A target that no one else has written is not sent to the webhook.
fn has_claim(target: &Object) -> bool {
    let (ours, others): (Vec<_>, Vec<_>) =
        target.metadata.managed_fields.iter().flatten().partition(|entry| managed_fields::is_ours(entry));
    let is_claimed = |key: &String| ours.iter().any(|entry| managed_fields::owns_key(entry, key));
    !others.is_empty() && carried_keys(target).iter().any(is_claimed)
}
