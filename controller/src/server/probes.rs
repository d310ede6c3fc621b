//! What `/healthz`, `/readyz` and `/metrics` answer.

use std::{sync::Arc, time::Duration};

use http::StatusCode;

use crate::{
    fetch::cache::Cache,
    metrics::Metrics,
    server::{Reply, reply, text},
};

/// Readiness does not wait for leadership, or a rolling upgrade would deadlock. Health does not depend on the API
/// server, since a restart would not bring that back.
pub fn health(cache: Arc<Cache>, stuck_after: Duration) -> impl Fn(&str) -> Reply + Clone {
    move |path| {
        let queues = &cache.queues;
        let longest =
            queues.targets.longest_run().max(queues.sources.longest_run()).max(queues.annotations.longest_run());
        let failure = match path.trim_end_matches('/') {
            "/healthz" if longest > stuck_after => {
                Some(format!("a reconcile has been running for {} s", longest.as_secs()))
            }
            "/healthz" => None,
            "/readyz" => cache.why_not_ready(),
            _ => return text(StatusCode::NOT_FOUND, "not found"),
        };
        match failure {
            Some(failure) => text(StatusCode::INTERNAL_SERVER_ERROR, &failure),
            None => text(StatusCode::OK, "ok"),
        }
    }
}

pub fn metrics(cache: Arc<Cache>, metrics: Arc<Metrics>) -> impl Fn(&str) -> Reply + Clone {
    move |path| {
        if path != "/metrics" {
            return text(StatusCode::NOT_FOUND, "not found");
        }
        let queues = &cache.queues;
        for (name, depth) in [
            ("mergetarget", queues.targets.depth()),
            ("mergesource", queues.sources.depth()),
            ("annotation", queues.annotations.depth()),
            ("contract", queues.contracts.depth()),
            ("history", queues.histories.depth()),
        ] {
            metrics.queue_depth.with_label_values(&[name]).set(i64::try_from(depth).unwrap_or(i64::MAX));
        }
        for (stream, age) in cache.ages() {
            metrics.watch_age.with_label_values(&[stream.resource.plural(), &stream.namespace]).set(age.as_secs_f64());
        }
        match metrics.render() {
            Ok(body) => reply(StatusCode::OK, prometheus::TEXT_FORMAT, body),
            Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use cmmc_shared::{api::Name, select::Policy};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn health_fails_when_a_reconcile_is_stuck_and_not_when_the_api_server_is_away() {
        let cache = Arc::new(Cache::new(Policy::default(), None));
        let probe = health(cache.clone(), Duration::from_mins(5));
        cache.queues.targets.add(Name::new("a", "b"));
        cache.queues.targets.next().await;
        assert_eq!([probe("/healthz").status(), probe("/readyz").status()], [200, 500]);
        tokio::time::advance(Duration::from_mins(6)).await;
        assert_eq!(probe("/healthz").status(), 500);
    }
}
