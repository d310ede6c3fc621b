//! The Secret and the Pod of one run, and what that Pod's status says.
//!
//! A checker reads a tenant's text, and may be made to run a tenant's code. So its Pod has no token, no privilege and
//! limits on all that it can use. The namespace's NetworkPolicy takes the network away.

use cmmc_shared::{
    api::{Kind, Name, Object, annotation, label},
    reconcile::{Candidate, RunState},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

/// Where the candidate's keys are mounted.
const FOLDER: &str = "/cmmc/data";
const CONTAINER: &str = "validator";
/// The ID of `nobody`.
const USER: u32 = 65534;
/// While a container waits for one of these, it may still start.
const PASSING_WAITS: [&str; 2] = ["ContainerCreating", "PodInitializing"];

/// Of both objects, which have one name.
pub fn metadata(name: &Name, merge_target: &Name) -> ObjectMeta {
    ObjectMeta {
        namespace: Some(name.namespace.to_string()),
        name: Some(name.name.to_string()),
        labels: Some([(label::VALIDATOR.into(), "true".into())].into()),
        annotations: Some([(annotation::VALIDATOR_OF.into(), merge_target.to_string())].into()),
        ..ObjectMeta::default()
    }
}

pub fn secret(metadata: ObjectMeta, candidate: &Candidate) -> Object {
    Object { kind: Kind::Secret, metadata, data: candidate.files.clone(), immutable: Some(true), secret_type: None }
}

pub fn pod(metadata: &ObjectMeta, Candidate { validator, is_secret, .. }: &Candidate) -> Value {
    let env: Vec<_> = validator.env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    let mut container = json!({
        "name": CONTAINER,
        "image": validator.image,
        "command": validator.command,
        "env": env,
        "workingDir": FOLDER,
        "terminationMessagePolicy": if *is_secret { "File" } else { "FallbackToLogsOnError" },
        "volumeMounts": [{"name": "data", "mountPath": FOLDER, "readOnly": true}, {"name": "tmp", "mountPath": "/tmp"}],
        "resources": {
            "requests": {"cpu": "50m", "memory": "64Mi"},
            "limits": {"cpu": "1", "memory": "512Mi", "ephemeral-storage": "256Mi"},
        },
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
    });
    if validator.ready_port != 0 {
        container["readinessProbe"] = json!({"tcpSocket": {"port": validator.ready_port}, "periodSeconds": 1});
        // A server whose file has this capability, as CoreDNS's has, cannot even start without it.
        container["securityContext"]["capabilities"]["add"] = json!(["NET_BIND_SERVICE"]);
    }
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {
            "containers": [container],
            "volumes": [
                {"name": "data", "secret": {"secretName": metadata.name}},
                {"name": "tmp", "emptyDir": {"sizeLimit": "128Mi"}},
            ],
            "restartPolicy": "Never",
            // So that it ends even if no controller is left to delete it.
            "activeDeadlineSeconds": validator.timeout().as_secs() + 10,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        },
    })
}

pub fn state(pod: &Value, Candidate { validator, .. }: &Candidate) -> RunState {
    let status = &pod["status"];
    let container = container_status(pod);
    let (waiting, ended) = (&container["state"]["waiting"], &container["state"]["terminated"]);
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    let disruption =
        conditions.find(|condition| condition["type"] == "DisruptionTarget" && condition["status"] == "True");
    if !pod["metadata"]["deletionTimestamp"].is_null() {
        RunState::NoVerdict("its Pod was deleted".into())
    } else if let Some(disruption) = disruption {
        RunState::NoVerdict(format!("its Pod was evicted: {}", cause(disruption)))
    } else if status["phase"] == "Failed" && status["reason"].is_string() {
        RunState::NoVerdict(format!("its Pod was stopped: {}", cause(status)))
    } else if let Some(code) = ended["exitCode"].as_i64().and_then(|code| i32::try_from(code).ok()) {
        match ended["reason"].as_str() {
            None | Some("Completed" | "Error") => RunState::of_exit(code, text(&ended["message"]), validator),
            // The message is the runtime's here, and not the checker's.
            Some("StartError" | "ContainerCannotRun") => {
                RunState::NoVerdict(format!("its command cannot start: {}", cause(ended)))
            }
            Some(reason) => RunState::NoVerdict(format!("its container was stopped: {reason}")),
        }
    } else if waiting["reason"].as_str().is_some_and(|reason| !PASSING_WAITS.contains(&reason)) {
        RunState::NoVerdict(format!("its container cannot start: {}", cause(waiting)))
    } else if validator.ready_port != 0 && container["ready"] == true {
        RunState::Passed
    } else {
        RunState::Running
    }
}

/// What the Pod was doing when its time was up.
pub fn last_seen(pod: &Value, Candidate { validator, .. }: &Candidate) -> String {
    let status = &pod["status"];
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    if let Some(unplaced) =
        conditions.find(|condition| condition["type"] == "PodScheduled" && condition["status"] == "False")
    {
        format!("its Pod was not scheduled: {}", cause(unplaced))
    } else if container_status(pod)["state"]["running"].is_null() {
        "its container had not started".into()
    } else if validator.ready_port != 0 {
        format!("its command did not listen on port {}", validator.ready_port)
    } else {
        "its command was still running".into()
    }
}

/// A service mesh may have added a container of its own.
fn container_status(pod: &Value) -> &Value {
    let mut statuses = pod["status"]["containerStatuses"].as_array().into_iter().flatten();
    statuses.find(|status| status["name"] == CONTAINER).unwrap_or(&Value::Null)
}

fn cause(status: &Value) -> String {
    let parts = [text(&status["reason"]), text(&status["message"])];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use cmmc_shared::api::Validator;

    use super::*;

    fn state_of(status: &Value, ready_port: u32) -> RunState {
        let candidate = Candidate::new(&Validator { ready_port, ..Validator::default() }, None);
        state(&json!({"status": status}), &candidate)
    }

    fn with_container(state: &Value) -> Value {
        let sidecar = json!({"name": "proxy", "state": {"running": {}}, "ready": true});
        json!({"containerStatuses": [sidecar, {"name": CONTAINER, "state": state, "ready": state.get("running").is_some()}]})
    }

    #[test]
    fn an_exit_code_is_the_verdict() {
        let ended = |code, reason| json!({"terminated": {"exitCode": code, "reason": reason, "message": "no\n"}});
        assert_eq!(state_of(&with_container(&ended(0, "Completed")), 0), RunState::Passed);
        assert_eq!(state_of(&with_container(&ended(1, "Error")), 0), RunState::Failed("no".into()));
    }

    #[test]
    fn a_container_that_runs_passes_only_by_its_ready_port() {
        let running = with_container(&json!({"running": {}}));
        assert_eq!(state_of(&running, 0), RunState::Running);
        assert_eq!(state_of(&running, 53), RunState::Passed);
        let creating = with_container(&json!({"waiting": {"reason": "ContainerCreating"}}));
        assert_eq!(state_of(&creating, 53), RunState::Running);
    }

    #[test]
    fn what_the_cluster_does_to_a_pod_is_no_verdict() {
        let failed = json!([{"name": CONTAINER, "state": {"terminated": {"exitCode": 1, "reason": "Error"}}}]);
        let disrupted = json!([{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]);
        let statuses = [
            with_container(&json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}})),
            with_container(&json!({"waiting": {"reason": "CreateContainerConfigError"}})),
            with_container(&json!({"terminated": {"exitCode": 128, "reason": "StartError"}})),
            with_container(&json!({"terminated": {"exitCode": 1, "reason": "OOMKilled"}})),
            json!({"phase": "Failed", "reason": "Evicted", "containerStatuses": failed}),
            json!({"phase": "Failed", "conditions": disrupted, "containerStatuses": failed}),
        ];
        for status in statuses {
            assert!(matches!(state_of(&status, 0), RunState::NoVerdict(_)), "{status}");
        }
    }
}
