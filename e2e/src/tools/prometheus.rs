//! A real Prometheus that scrapes one controller, with the labels that the ServiceMonitor gives.

use std::fs;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Tool;
use crate::port::Port;
use crate::process::{Process, isolated};
use crate::sandbox::Sandbox;

/// Killed when dropped.
pub struct Prometheus {
    _process: Process,
    port: Port,
    metrics: Port,
    _sandbox: Sandbox,
}

impl Prometheus {
    /// Fails if it does not accept `rules`, which is the content of a rule file.
    pub fn start(metrics: Port, rules: &Value) -> Result<Self> {
        let (sandbox, port) = (Sandbox::new("prometheus")?, Port::reserve()?);
        let target = json!({"targets": [metrics.to_string()], "labels": {"pod": "local"}});
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{"job_name": "cmmc", "honor_labels": true, "static_configs": [target]}],
        });
        fs::write(sandbox.folder().join("rules.yaml"), rules.to_string())?;
        fs::write(sandbox.folder().join("prometheus.yml"), config.to_string())?;

        let mut command = isolated(&Tool::Prometheus.path()?);
        command.current_dir(sandbox.folder()).arg(format!("--web.listen-address={port}"));
        let mut process = Process::spawn(&sandbox, &mut command)?;
        process.wait_until_ready(|| port.get_ok("/-/ready").map(drop))?;
        Ok(Self { _process: process, port, metrics, _sandbox: sandbox })
    }

    /// The text that a scrape would get now.
    pub fn scrape(&self) -> Result<String> {
        self.metrics.get_ok("/metrics")
    }

    /// The series that a query gives now.
    pub fn query(&self, query: &str) -> Result<Vec<Value>> {
        let query: String = form_urlencoded::byte_serialize(query.as_bytes()).collect();
        let answer: Value = serde_json::from_str(&self.port.get_ok(&format!("/api/v1/query?query={query}"))?)?;
        answer["data"]["result"].as_array().cloned().with_context(|| format!("Prometheus answered {answer}"))
    }
}
