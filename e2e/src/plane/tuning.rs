//! How a plane's programs are set up for a benchmark, and how for the tests.

/// Makes a Go program collect garbage less often, and keep no idle thread spinning. Many run at once during the tests.
pub const LEAN_GO: &[(&str, &str)] = &[("GOGC", "300"), ("GOMAXPROCS", "1")];

/// cmmc watches none of these. The API server's cache of each costs CPU time even while nothing happens.
const UNWATCHED: &[(&str, &str)] = &[
    ("", "endpoints limitranges nodes persistentvolumeclaims persistentvolumes podtemplates replicationcontrollers"),
    ("", "resourcequotas serviceaccounts services"),
    (".admissionregistration.k8s.io", "mutatingwebhookconfigurations validatingwebhookconfigurations"),
    (".admissionregistration.k8s.io", "validatingadmissionpolicies validatingadmissionpolicybindings"),
    (".apps", "controllerrevisions daemonsets deployments replicasets statefulsets"),
    (".discovery.k8s.io", "endpointslices"),
    (".networking.k8s.io", "ingressclasses ingresses ipaddresses networkpolicies servicecidrs"),
    (".node.k8s.io", "runtimeclasses"),
    (".policy", "poddisruptionbudgets"),
    (".rbac.authorization.k8s.io", "clusterrolebindings clusterroles rolebindings roles"),
    (".resource.k8s.io", "deviceclasses resourceclaims resourceclaimtemplates resourceslices"),
    (".scheduling.k8s.io", "priorityclasses"),
    (".storage.k8s.io", "csidrivers csinodes csistoragecapacities storageclasses volumeattachments"),
    (".storage.k8s.io", "volumeattributesclasses"),
];

/// How a plane's programs differ from those of a real cluster.
#[derive(Clone, Copy)]
pub struct Tuning {
    /// Environment variables for Go's runtime.
    pub go: &'static [(&'static str, &'static str)],
    pub etcd_flags: &'static [&'static str],
    pub api_server_flags: &'static [&'static str],
    /// The resources that the API server reads straight from etcd, by their API group.
    pub uncached: &'static [(&'static str, &'static str)],
    /// Left alone, the API server makes RSA keys, which cost far more CPU time at its start and in each handshake.
    pub has_elliptic_key: bool,
}

impl Tuning {
    pub const AS_IN_A_CLUSTER: Self =
        Self { go: &[], etcd_flags: &[], api_server_flags: &[], uncached: &[], has_elliptic_key: false };

    /// Takes more memory and less CPU time. cmmc uses none of the API groups that it leaves out.
    pub const LEAN: Self = Self {
        go: LEAN_GO,
        // Each read copies the writes since the last commit, so commits should be neither rare nor constant.
        etcd_flags: &["--backend-batch-interval=1s"],
        api_server_flags: &[
            "--runtime-config=autoscaling/v1=false,autoscaling/v2=false,batch/v1=false,certificates.k8s.io/v1=false",
            "--runtime-config=flowcontrol.apiserver.k8s.io/v1=false",
            "--enable-priority-and-fairness=false",
        ],
        uncached: UNWATCHED,
        has_elliptic_key: true,
    };
}
