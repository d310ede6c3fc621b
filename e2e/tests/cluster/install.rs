//! The Kustomize folders, the Helm chart and the workflows, through the real tools.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink, process::Command};

use cmmc_e2e::{Controller, Kind, LEAN_GO, Output, Plane, Scope, Tool, eventually_eq, workspace_root};
use serde::Deserialize as _;
use serde_json::{Value, json};

use crate::fixture::{Fixture, empty_plane, install_components_with, own_plane};

const DEPLOYMENT: &str = "Deployment/cmmc-controller-manager";
const IMAGE: &str = "localhost/cmmc";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Each way to install: what a Kustomization adds to the three required folders, and the Helm values that match it.
const VARIANTS: &[Variant] = &[
    Variant { resources: &[], components: &[], values: &[] },
    Variant { resources: &["prometheus"], components: &[], values: &["prometheus.enabled=true"] },
    Variant { resources: &["grafana"], components: &[], values: &["grafana.enabled=true"] },
    Variant { resources: &[], components: &["components/impersonation"], values: &["impersonation.enabled=true"] },
    Variant {
        resources: &[],
        components: &["components/impersonation", "components/remote-targets"],
        values: &["impersonation.enabled=true,remoteTargets.enabled=true"],
    },
    Variant {
        resources: &[],
        components: &["components/webhook"],
        values: &["webhook.enabled=true", "webhook.certManager=true"],
    },
    Variant {
        resources: &[],
        components: &["components/webhook", "components/webhook-client-ca"],
        values: &["webhook.enabled=true,webhook.certManager=true,webhook.clientCAConfigMap=cmmc-webhook-client-ca"],
    },
    Variant {
        resources: &[],
        components: &["components/impersonation", "components/lockdown", "components/webhook", "components/secrets"],
        values: &[
            "impersonation.enabled=true",
            "lockdown.enabled=true",
            "webhook.enabled=true",
            "webhook.certManager=true",
            "secrets.enabled=true",
        ],
    },
];

struct Variant {
    resources: &'static [&'static str],
    components: &'static [&'static str],
    values: &'static [&'static str],
}

/// Objects by `Kind/name`.
pub type Objects = BTreeMap<String, Value>;

/// The output of a command that must succeed.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = Output::of(command);
    assert_eq!(output.code, 0, "{command:?}\n{output}");
    output.stdout
}

pub fn read(path: &str) -> String {
    fs::read_to_string(workspace_root().join(path)).unwrap()
}

pub fn objects(documents: &str) -> Objects {
    let documents = serde_yaml::Deserializer::from_str(documents).map(|document| Value::deserialize(document).unwrap());
    let id = |object: &Value| Some(format!("{}/{}", object["kind"].as_str()?, object["metadata"]["name"].as_str()?));
    documents.filter(|object| !object.is_null()).map(|object| (id(&object).unwrap(), object)).collect()
}

/// Builds a Kustomization that has `deploy` and these files beside it.
pub fn kustomize(kustomization: &Value, files: &[(&str, &str)]) -> Objects {
    let folder = tempfile::tempdir().unwrap();
    symlink(workspace_root().join("deploy"), folder.path().join("deploy")).unwrap();
    for (name, text) in [("kustomization.yaml", &*kustomization.to_string())].iter().chain(files) {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut kubectl = Command::new(Tool::Kubectl.path().unwrap());
    objects(&run(kubectl.envs(LEAN_GO.iter().copied()).arg("kustomize").arg(folder.path())))
}

/// A Kustomization of the shape that the Go controller's users have.
pub fn kustomization(resources: &[&str], components: &[&str]) -> Value {
    let paths = |names: &[&str]| names.iter().map(|name| format!("deploy/{name}")).collect::<Vec<_>>();
    json!({
        "namespace": "cmmc-system",
        "namePrefix": "cmmc-",
        "images": [{"name": "controller", "newName": IMAGE, "newTag": VERSION}],
        "resources": paths(&[&["crd", "rbac", "manager"], resources].concat()),
        "components": paths(components),
    })
}

/// Runs Helm, away from the user's files and cluster unless `args` names a kubeconfig.
pub fn helm(args: &[&str]) -> Output {
    let home = tempfile::tempdir().unwrap();
    let mut helm = Command::new(Tool::Helm.path().unwrap());
    helm.env_clear().envs(LEAN_GO.iter().copied()).env("HOME", home.path()).current_dir(workspace_root());
    Output::of(helm.args(args).args(["--namespace", Controller::NAMESPACE]))
}

#[track_caller]
fn release(verb: &str, values: &[&str], args: &[&str]) -> Output {
    let image = format!("image.repository={IMAGE}");
    let values = [&*image].into_iter().chain(values.iter().copied()).flat_map(|value| ["--set", value]);
    helm(&[&[verb, "cmmc", "deploy/helm/cmmc"], args, &values.collect::<Vec<_>>()].concat())
}

#[track_caller]
pub fn chart(values: &[&str]) -> Objects {
    let output = release("template", values, &[]);
    assert_eq!(output.code, 0, "{output}");
    objects(&output.stdout)
}

fn pod_spec(objects: &Objects) -> &Value {
    &objects[DEPLOYMENT]["spec"]["template"]["spec"]
}

/// kubectl with an object as its `-f`.
pub fn kubectl(plane: &Plane, args: &[&str], object: &Value) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, object.to_string()).unwrap();
    Output::of(plane.kubectl().args(args).arg("-f").arg(file.path()))
}

#[test]
fn helm_and_kustomize_give_the_same_objects() {
    for Variant { resources, components, values } in VARIANTS {
        let (mut helm, mut kustomize) = (chart(values), kustomize(&kustomization(resources, components), &[]));
        // Helm makes the namespace with a flag, and must be told to leave the CRDs.
        kustomize.remove("Namespace/cmmc-system").unwrap();
        for crd in helm.values_mut().filter(|object| object["kind"] == "CustomResourceDefinition") {
            let annotations = crd["metadata"]["annotations"].as_object_mut().unwrap();
            assert_eq!(annotations.remove("helm.sh/resource-policy").unwrap(), "keep");
        }
        assert_eq!(helm.keys().collect::<Vec<_>>(), kustomize.keys().collect::<Vec<_>>(), "{values:?}");
        for (id, object) in &helm {
            assert!(*object == kustomize[id], "{id} with {values:?}\nHelm: {object:#}\nKustomize: {:#}", kustomize[id]);
        }
    }
}

/// Their Kustomization has no `namespace`, which would take them out of their own.
#[test]
fn helm_and_kustomize_give_the_same_objects_for_validators() {
    let kustomize = kustomize(&json!({"resources": ["deploy"], "components": ["deploy/components/validators"]}), &[]);
    let env = |objects: &Objects| pod_spec(objects)["containers"][0]["env"].clone();
    let images = env(&kustomize)[2]["value"].as_str().unwrap().to_owned();
    let helm = chart(&["validators.enabled=true", &format!("validators.images={{{images}}}")]);
    assert_eq!(env(&helm), env(&kustomize));
    let without = chart(&[]);
    let added: Vec<_> = helm.iter().filter(|(id, _)| !without.contains_key(*id)).collect();
    assert_eq!(added.len(), 5);
    for (id, object) in added {
        assert_eq!(*object, kustomize[id], "{id}");
    }
    let output = release("template", &["validators.enabled=true"], &[]);
    assert!(output.stderr.contains("validators.enabled needs validators.images"), "{output}");
}

#[test]
fn the_chart_passes_lint_and_has_the_workspaces_version() {
    let output = helm(&["lint", "--strict", "deploy/helm/cmmc", "--set", "image.repository=localhost/cmmc"]);
    assert_eq!(output.code, 0, "{output}");
    let chart: Value = serde_yaml::from_str(&read("deploy/helm/cmmc/Chart.yaml")).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [VERSION; 2]);
}

#[test]
fn the_charts_schema_names_a_wrong_value() {
    for (value, named) in [
        ("image.repository=", "repository"),
        ("replica=3", "replica"),
        ("replicas=two", "replicas"),
        ("namespaces={Team_A}", "namespaces"),
        ("prometheus.enable=true", "enable"),
    ] {
        let output = release("template", &[value], &[]);
        assert!(output.code != 0 && output.stderr.contains("schema") && output.stderr.contains(named), "{output}");
    }
}

#[test]
fn the_charts_values_reach_the_objects_and_cannot_break_the_selector() {
    let digest = format!("sha256:{}", "0".repeat(64));
    let objects = chart(&[
        &format!("image.tag=next,image.digest={digest},image.pullPolicy=Never,imagePullSecrets[0].name=pull"),
        "args={--zap-devel=false},env[0].name=CMMC_RESYNC_INTERVAL,env[0].value=1m,resources.limits.memory=1Gi",
        "priorityClassName=high,nodeSelector.pool=system,tolerations[0].operator=Exists",
        "podLabels.team=a,podLabels.control-plane=other,podAnnotations.note=b",
        "prometheus.enabled=true,prometheus.labels.release=main,crds.install=false",
    ]);
    for (pointer, expected) in [
        ("/metadata/labels/team", "a"),
        ("/metadata/labels/control-plane", "controller-manager"),
        ("/metadata/annotations/note", "b"),
        ("/spec/imagePullSecrets/0/name", "pull"),
        ("/spec/priorityClassName", "high"),
        ("/spec/nodeSelector/pool", "system"),
        ("/spec/tolerations/0/operator", "Exists"),
        ("/spec/containers/0/image", &format!("{IMAGE}:next@{digest}")),
        ("/spec/containers/0/imagePullPolicy", "Never"),
        ("/spec/containers/0/args/0", "--zap-devel=false"),
        ("/spec/containers/0/env/1/value", "1m"),
        ("/spec/containers/0/resources/limits/memory", "1Gi"),
    ] {
        assert_eq!(objects[DEPLOYMENT]["spec"]["template"].pointer(pointer), Some(&json!(expected)), "{pointer}");
    }
    assert_eq!(objects["PrometheusRule/cmmc-alerts"]["metadata"]["labels"]["release"], "main");
    assert!(objects.values().all(|object| object["kind"] != "CustomResourceDefinition"));
}

#[test]
fn the_webhooks_network_policy_opens_every_port_of_the_pod_and_narrows_only_the_webhooks() {
    const POLICY: &str = "NetworkPolicy/cmmc-webhook";
    let objects = chart(&["webhook.enabled=true,webhook.networkPolicy.from[0].ipBlock.cidr=192.0.2.0/28"]);
    let (policy, pod) = (&objects[POLICY]["spec"], &objects[DEPLOYMENT]["spec"]["template"]);
    assert_eq!(policy["podSelector"]["matchLabels"], pod["metadata"]["labels"]);
    let [metrics, probes, webhook] =
        [0, 1, 2].map(|index| json!({"port": pod["spec"]["containers"][0]["ports"][index]["containerPort"]}));
    let from = json!([{"ipBlock": {"cidr": "192.0.2.0/28"}}]);
    assert_eq!(policy["ingress"], json!([{"ports": [webhook], "from": from}, {"ports": [metrics, probes]}]));

    assert!(!chart(&["webhook.enabled=true,webhook.networkPolicy.enabled=false"]).contains_key(POLICY));
    assert!(chart(&["webhook.enabled=true,webhook.networkPolicy=null"]).contains_key(POLICY));
}

#[test]
fn the_webhooks_client_name_reaches_the_pod_and_needs_an_authority() {
    let named = "webhook.enabled=true,webhook.clientName=kube-apiserver";
    let objects = chart(&[named, "webhook.clientCAConfigMap=ca"]);
    let variables = pod_spec(&objects)["containers"][0]["env"].as_array().unwrap();
    assert!(variables.contains(&json!({"name": "CMMC_WEBHOOK_CLIENT_NAME", "value": "kube-apiserver"})));
    let output = release("template", &[named], &[]);
    assert!(output.stderr.contains("webhook.clientName needs webhook.clientCAConfigMap"), "{output}");
}

/// Runs the controller with a pod's arguments and environment, and waits until it holds the Lease.
fn run_as_in(plane: &Plane, pod: &Value) -> Controller {
    let container = &pod["containers"][0];
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut builder = Controller::builder(plane).args(container["args"].as_array().unwrap().iter().map(text));
    for variable in container["env"].as_array().unwrap() {
        builder = builder.env(text(&variable["name"]), text(&variable["value"]));
    }
    let controller = builder.env("CMMC_LEADER_ELECTION_NAMESPACE", Controller::NAMESPACE).start().unwrap();
    eventually_eq("the Lease", || plane.list(Kind::Lease, Controller::NAMESPACE).len(), 1);
    controller
}

#[test]
fn the_go_manuals_kustomization_applies_over_a_go_install_and_its_args_patch_keeps_the_election() {
    let plane = empty_plane();
    let labels = json!({"control-plane": "controller-manager"});
    let metadata = |name: &str| json!({"namespace": Controller::NAMESPACE, "name": name, "labels": labels});
    let container = json!({
        "name": "manager", "image": "localhost/go", "command": ["/manager"], "args": ["--leader-elect"],
        "resources": {"limits": {"cpu": "100m", "memory": "30Mi"}},
    });
    let go = [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": Controller::NAMESPACE}}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata("cmmc-controller-manager"), "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        }}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata("cmmc-controller-manager-metrics-service"),
            "spec": {"selector": labels, "ports": [{"name": "https", "port": 8443, "targetPort": "https"}]}}),
    ];
    let apply = |items: Vec<Value>| {
        let output = kubectl(&plane, &["apply"], &json!({"apiVersion": "v1", "kind": "List", "items": items}));
        assert_eq!(output.code, 0, "{output}");
    };
    apply(go.into());

    let patched = |args: &Value| {
        let patch = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/args", "value": args}]);
        let mut kustomization = kustomization(&[], &[]);
        // With no kind, Kustomize also patches the ServiceAccount of that name and fails, on Go's folders as on ours.
        let target = json!({"kind": "Deployment", "name": "controller-manager"});
        kustomization["patches"] = json!([{"patch": patch.to_string(), "target": target}]);
        kustomize(&kustomization, &[])
    };
    let (targets, sources) = ("--merge-target-max-concurrent-reconciles", "--merge-source-max-concurrent-reconciles");
    let args = json!(["--leader-select", targets, "1", sources, "2"]);
    apply(patched(&args).into_values().collect());

    let deployment = plane.get(Kind::Deployment, Controller::NAMESPACE, "cmmc-controller-manager").unwrap();
    let pod = &deployment["spec"]["template"]["spec"];
    assert_eq!(deployment["spec"]["replicas"], 2);
    assert_eq!(pod["serviceAccountName"], Controller::SERVICE_ACCOUNT);
    assert_eq!(pod["containers"][0]["image"], format!("{IMAGE}:{VERSION}"));
    assert_eq!(pod["containers"][0]["args"], args);
    assert_eq!(pod["containers"][0]["resources"]["limits"], json!({"memory": "256Mi"}));
    drop(run_as_in(&plane, pod));

    plane.delete(Kind::Lease, Controller::NAMESPACE, "6952adb5.cmmc.k8s.cash.app");
    drop(run_as_in(&plane, pod_spec(&patched(&json!([sources, "2"])))));
}

#[test]
fn the_components_that_need_no_other_operator_pass_strict_validation() {
    let components = ["impersonation", "lockdown", "secrets", "remote-targets", "validators"];
    install_components_with(&own_plane(), &components, &["--validate=strict"]);
}

#[test]
fn a_release_with_namespaces_merges_with_roles_alone_and_its_removal_leaves_the_resources() {
    let plane = empty_plane();
    let fixture = Fixture::on(&plane);
    let team = fixture.scope.namespace("a");
    let namespaces = format!("namespaces={{{},{team}}}", fixture.platform);
    assert!(chart(&[&namespaces]).keys().all(|id| !id.starts_with("ClusterRole")));

    let kubeconfig = format!("--kubeconfig={}", plane.kubeconfig().display());
    let output = release("install", &[&namespaces], &[&kubeconfig, "--create-namespace"]);
    assert_eq!(output.code, 0, "{output}");
    let deployment = plane.get(Kind::Deployment, Controller::NAMESPACE, "cmmc-controller-manager").unwrap();
    let controller = run_as_in(&plane, &deployment["spec"]["template"]["spec"]);
    fixture.give("unwatched", "outside\n");
    fixture.give("a", "inside\n");
    fixture.merge(&json!({}));
    fixture.await_value("inside\n");
    fixture.await_ready();
    assert!(!controller.metrics().contains(r#"code="403""#), "{}", controller.logs());

    let output = helm(&["uninstall", "cmmc", &kubeconfig]);
    assert_eq!(output.code, 0, "{output}");
    let crd = plane.get(Kind::CustomResourceDefinition, "", "mergetargets.config.cmmc.k8s.cash.app").unwrap();
    assert_eq!(crd["metadata"].get("deletionTimestamp"), None);
}

#[test]
fn the_restricted_level_admits_the_pod_with_no_fixed_user_and_refuses_a_looser_one() {
    let plane = Plane::shared();
    let namespace = Scope::new(plane).namespace("restricted");
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    plane.patch(Kind::Namespace, "", &namespace, json!({"metadata": {"labels": labels}}));
    let metadata = json!({"namespace": namespace, "name": Controller::SERVICE_ACCOUNT});
    plane.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}).to_string());

    let objects = kustomize(&kustomization(&[], &[]), &[]);
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec(&objects)});
    for field in ["runAsUser", "runAsGroup", "fsGroup"] {
        assert!(!pod.to_string().contains(field), "{field} is set");
    }
    let output = kubectl(plane, &["create", "--dry-run=server"], &pod);
    assert_eq!(output.code, 0, "{output}");

    pod["spec"]["securityContext"] = json!({});
    let output = kubectl(plane, &["create", "--dry-run=server"], &pod);
    assert!(output.stderr.contains("violates PodSecurity"), "{output}");
}

#[test]
fn the_budget_the_service_and_the_monitor_select_what_is_installed() {
    let objects = kustomize(&kustomization(&["prometheus"], &[]), &[]);
    let pod = &objects[DEPLOYMENT]["spec"]["template"];
    let budget = &objects["PodDisruptionBudget/cmmc-controller-manager-budget"]["spec"];
    let service = &objects["Service/cmmc-controller-manager-metrics-service"];
    let monitor = &objects["ServiceMonitor/cmmc-controller-manager-metrics-monitor"]["spec"];
    assert_eq!(budget["selector"]["matchLabels"], pod["metadata"]["labels"]);
    assert_eq!(service["spec"]["selector"], pod["metadata"]["labels"]);
    assert_eq!(monitor["selector"]["matchLabels"], service["metadata"]["labels"]);

    let port = &service["spec"]["ports"][0];
    assert_eq!(monitor["endpoints"][0]["port"], port["name"]);
    assert_eq!(pod["spec"]["containers"][0]["ports"][0], json!({"name": port["targetPort"], "containerPort": 8080}));
    assert_eq!(service["metadata"]["labels"][monitor["jobLabel"].as_str().unwrap()], "cmmc");
}
