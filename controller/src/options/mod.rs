//! The flags, in Go's syntax. Each is also an environment variable: `CMMC_` and its name in capitals.

mod go_syntax;
mod parse;

use std::{num::NonZeroU32, path::PathBuf, time::Duration};

use clap::{
    Args, Parser, ValueEnum,
    builder::{OsStringValueParser, TypedValueParser as _},
};
use cmmc_shared::select::Policy;
pub use parse::BindAddress;
use tracing::Level;

/// Merges the ConfigMap fragments of many teams into the one ConfigMap that a program reads.
#[derive(Parser, Debug)]
#[command(name = "cmmc-controller", version)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent flags")]
pub struct Options {
    /// The kubeconfig file [default: KUBECONFIG, then the pod's account, then ~/.kube/config]
    #[arg(long, value_name = "FILE", value_parser = OsStringValueParser::new().map(PathBuf::from))]
    pub kubeconfig: Option<PathBuf>,
    /// Where to serve /metrics; 0 turns it off
    #[arg(long, value_name = "HOST:PORT", default_value = ":8080")]
    pub metrics_bind_address: BindAddress,
    /// Where to serve /healthz and /readyz; 0 turns them off
    #[arg(long, value_name = "HOST:PORT", default_value = ":8081")]
    pub health_probe_bind_address: BindAddress,
    /// Serve a CPU profile on loopback, at /debug/pprof/profile?seconds=N
    #[arg(long)]
    pub pprof: bool,
    /// The port of --pprof
    #[arg(long, value_name = "PORT", default_value = "6060")]
    pub pprof_port: u16,
    /// Watch only these namespaces, separated by commas, for which Roles suffice [default: all]
    #[arg(long, value_name = "NAMES", value_parser = parse::namespaces)]
    pub namespaces: Option<std::vec::Vec<String>>,
    /// Write each selected object's state into its annotations
    #[arg(long, default_value_t = true)]
    pub annotate_sources: bool,
    /// Neither create nor upgrade the CRDs
    #[arg(long)]
    pub skip_crd_creation: bool,
    /// How often to recheck permissions, renew warnings and remove outdated annotations
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse::duration)]
    pub resync_interval: Duration,
    /// How long to keep trying a release that is refused, before the merged entries are left in the target
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse::duration)]
    pub release_timeout: Duration,
    /// How many MergeTargets to reconcile at once
    #[arg(long, value_name = "N", default_value = "8", value_parser = parse::workers)]
    pub merge_target_max_concurrent_reconciles: NonZeroU32,
    /// How many MergeSources to reconcile at once
    #[arg(long, value_name = "N", default_value = "4", value_parser = parse::workers)]
    pub merge_source_max_concurrent_reconciles: NonZeroU32,
    /// Refuse a spec.target or spec.target.name in another namespace
    #[arg(long, help_heading = "Tenants")]
    pub no_cross_namespace_refs: bool,
    /// The service account, in a resource's own namespace, for resources that name none
    #[arg(long, value_name = "NAME", value_parser = parse::service_account, help_heading = "Tenants")]
    pub default_service_account: Option<String>,
    /// Allow Secrets as sources and targets, and decryption
    #[arg(long, help_heading = "Tenants")]
    pub enable_secrets: bool,
    /// Allow spec.kubeConfig, which puts a target in another cluster
    #[arg(long, help_heading = "Tenants")]
    pub enable_remote_targets: bool,
    /// The Unix socket of `sops keyservice`, which unwraps all keys but age's [default: none]
    #[arg(long, value_name = "SOCKET", value_parser = parse::socket, requires = "sops_keys", help_heading = "Tenants")]
    pub sops_keyservice: Option<PathBuf>,
    /// The keys that the MergeSources of each namespace may use there, separated by commas
    #[arg(long, value_name = "NAMESPACE=KEY", value_parser = parse::sops_keys, requires = "sops_keyservice", help_heading = "Tenants")]
    pub sops_keys: Option<std::vec::Vec<(String, String)>>,
    /// Where to serve the webhook, at /validate and /mutate; 0 turns it off
    #[arg(long, value_name = "HOST:PORT", default_value = "0", help_heading = "Tenants")]
    pub webhook_bind_address: BindAddress,
    /// The folder with the webhook's tls.crt and tls.key, which may change while it runs
    #[arg(long, value_name = "FOLDER", help_heading = "Tenants")]
    pub webhook_cert_dir: Option<PathBuf>,
    /// Answer only callers with a client certificate from an authority in this PEM file, and tell them of conflicts too
    /// [default: answer anyone, about the fragment alone]
    #[arg(long, value_name = "FILE", help_heading = "Tenants")]
    pub webhook_client_ca: Option<PathBuf>,
    /// The DNS name that the client certificate must have among its alternative names [default: any]
    #[arg(long, value_name = "NAME", requires = "webhook_client_ca", help_heading = "Tenants")]
    pub webhook_client_name: Option<String>,
    /// The namespace for the Pods and Secrets of spec.validator [default: none, so no validator runs]
    #[arg(long, value_name = "NAME", value_parser = parse::namespace, requires = "validator_images", help_heading = "Validators")]
    pub validator_namespace: Option<String>,
    /// The images that a validator may have, as prefixes separated by commas
    #[arg(long, value_name = "PREFIXES", value_parser = parse::image_prefixes, requires = "validator_namespace", help_heading = "Validators")]
    pub validator_images: Option<std::vec::Vec<String>>,
    /// Write only while holding the Lease; the manifests turn this on
    #[arg(long, alias = "leader-select", help_heading = "Leader election")]
    pub leader_elect: bool,
    #[command(flatten)]
    pub election: Election,
    #[command(flatten)]
    pub api: Api,
    #[command(flatten)]
    pub log: Log,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Leader election")]
pub struct Election {
    /// The Lease's namespace; required outside a pod [default: the pod's]
    #[arg(long = "leader-election-namespace", value_name = "NAME", value_parser = parse::namespace)]
    pub namespace: Option<String>,
    /// How long others wait after the last renewal that they saw
    #[arg(long = "leader-election-lease-duration", value_name = "DURATION", default_value = "15s", value_parser = parse::duration)]
    pub lease_duration: Duration,
    /// How long the leader goes on without a renewal
    #[arg(long = "leader-election-renew-deadline", value_name = "DURATION", default_value = "10s", value_parser = parse::duration)]
    pub renew_deadline: Duration,
    /// The time between two tries to take or renew the Lease
    #[arg(long = "leader-election-retry-period", value_name = "DURATION", default_value = "2s", value_parser = parse::duration)]
    pub retry_period: Duration,
}

#[derive(Args, Clone, Copy, Debug)]
#[command(next_help_heading = "API server")]
pub struct Api {
    /// How many requests a second to send to the API server, on average
    #[arg(long = "kube-api-qps", value_name = "N", default_value = "200", value_parser = parse::rate)]
    pub qps: f64,
    /// How many requests to send to the API server in a burst
    #[arg(long = "kube-api-burst", value_name = "N", default_value = "400")]
    pub burst: NonZeroU32,
    /// The deadline of one request, and how long one watch runs before it is renewed
    #[arg(long = "kube-api-timeout", value_name = "DURATION", default_value = "30s", value_parser = parse::duration)]
    pub timeout: Duration,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Logs")]
pub struct Log {
    /// False makes JSON the default encoder
    #[arg(long = "zap-devel", default_value_t = true)]
    pub devel: bool,
    /// The format of a log line [default: by --zap-devel]
    #[arg(long = "zap-encoder", ignore_case = true)]
    pub encoder: Option<Encoder>,
    /// debug, info, error, or a number above 0 for debug
    #[arg(long = "zap-log-level", default_value = "info", value_parser = parse::log_level)]
    pub level: Level,
    /// Accepted for compatibility with the Go controller, and ignored
    #[arg(long = "zap-stacktrace-level", value_name = "LEVEL", ignore_case = true, value_parser = ["info", "error", "panic"])]
    pub stacktrace_level: Option<String>,
    /// The format of a log line's time
    #[arg(long = "zap-time-encoding", value_name = "FORMAT", default_value = "rfc3339", ignore_case = true)]
    pub time_encoding: TimeEncoding,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Encoder {
    Json,
    Console,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum TimeEncoding {
    Epoch,
    Millis,
    #[value(alias = "nano")]
    Nanos,
    Iso8601,
    Rfc3339,
    Rfc3339nano,
}

impl Options {
    /// Exits with one line if a flag is wrong.
    pub fn from_command_line() -> Self {
        Self::read(std::env::args_os()).unwrap_or_else(|error| {
            if !error.use_stderr() {
                error.exit();
            }
            let text = error.to_string();
            let lines = text
                .lines()
                .map(str::trim)
                .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
            eprintln!("{}", lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("; "));
            std::process::exit(2)
        })
    }

    /// `args` starts with the program's name.
    pub fn read(args: impl IntoIterator<Item = std::ffi::OsString>) -> Result<Self, clap::Error> {
        let options: Self = go_syntax::parse(args)?;
        let Election { lease_duration, renew_deadline, retry_period, .. } = options.election;
        // A Lease stores its duration in whole seconds.
        let stored_duration = Duration::from_secs(lease_duration.as_secs());
        if stored_duration <= renew_deadline || renew_deadline <= retry_period.mul_f32(1.2) {
            let message = "--leader-election-lease-duration, in whole seconds, must be longer than the renew deadline, and \
                           that longer than 1.2 times the retry period";
            return Err(clap::Error::raw(clap::error::ErrorKind::ValueValidation, message));
        }
        Ok(options)
    }

    pub fn serves_webhook(&self) -> bool {
        self.webhook_bind_address.0.is_some()
    }

    pub fn policy(&self) -> Policy {
        Policy {
            namespaces: self.namespaces.clone().filter(|names| !names.is_empty()).map(FromIterator::from_iter),
            no_cross_namespace_refs: self.no_cross_namespace_refs,
            default_service_account: self.default_service_account.clone().filter(|name| !name.is_empty()),
            shows_secrets: false,
            seed: None,
            enable_secrets: Some(self.enable_secrets),
            enable_remote_targets: Some(self.enable_remote_targets),
            validator_images: Some(self.validator_images.clone().unwrap_or_default()),
            has_key_service: Some(self.sops_keyservice.is_some()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(args: &str) -> Result<Options, clap::Error> {
        Options::read(["manager"].into_iter().chain(args.split_whitespace()).map(Into::into))
    }

    #[test]
    fn flags_take_one_dash_or_two_and_a_space_or_an_equals_sign() {
        for args in ["-metrics-bind-address :1", "--metrics-bind-address :1", "-metrics-bind-address=:1"] {
            assert_eq!(read(args).unwrap().metrics_bind_address, BindAddress(Some((String::new(), 1))), "{args}");
        }
    }

    #[test]
    fn a_switch_takes_a_value_only_after_an_equals_sign() {
        assert!(read("--leader-elect").unwrap().leader_elect);
        assert!(read("-leader-select=T").unwrap().leader_elect);
        assert!(!read("--zap-devel=false").unwrap().log.devel);
        assert!(read("--leader-elect false").is_err());
    }

    #[test]
    fn the_last_of_a_repeated_flag_wins() {
        let options = read("--leader-elect --namespaces a,b --leader-elect=0 --namespaces=c").unwrap();
        assert!(!options.leader_elect);
        assert_eq!(options.namespaces, Some(vec!["c".to_owned()]));
    }

    #[test]
    fn no_workers_means_one() {
        let options = read("--merge-target-max-concurrent-reconciles=0").unwrap();
        assert_eq!(options.merge_target_max_concurrent_reconciles.get(), 1);
    }

    #[test]
    fn values_that_cannot_work_are_refused() {
        let wrong = [
            "--kube-api-qps=0",
            "--resync-interval=10",
            "--resync-interval=0s",
            "--namespaces=a/b",
            "--zap-log-level=0",
            "--metrics-bind-address=8080",
            "--leader-election-renew-deadline=20s",
            "--webhook-client-name=kube-apiserver",
            "--sops-keyservice=/run/sops.sock",
            "--sops-keys=a=key",
            "--validator-namespace=a",
            "--validator-images=a/",
            "--validator-namespace=a --validator-images=,",
            "--validator-namespace=a --validator-images=a/*",
            "--sops-keyservice=tcp://localhost:5000 --sops-keys=a=key",
            "--sops-keyservice=/run/sops.sock --sops-keys=key",
            "--sops-keyservice=/run/sops.sock --sops-keys=a=0A1B,b=0A1B,b=2C3D",
        ];
        for args in wrong {
            assert!(read(args).is_err(), "{args}");
        }
    }
}
