//! `podplacer serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use clap::ArgGroup;

use super::Exit;
use super::flags::{self, TolerationFlags};
use crate::cluster::DEFAULT_POLICY_SELECTOR;
use crate::cluster::Target;
use crate::engine::kubernetes::Selector;
use crate::offline::input::InputError;
use crate::runtime::metrics::Metrics;
use crate::server::tls::Lifetimes;
use crate::server::{
    self, CertificateSource, Config, DriftCount, FallbackNames, PolicySource, ServeError,
};

pub const EXAMPLES: &str = "\
Examples:
  podplacer serve --policy policy.yaml --tls-cert tls.crt --tls-key tls.key
  podplacer serve --tls-secret podplacer-tls --service podplacer --webhook-config podplacer";

#[derive(clap::Args)]
#[command(group(ArgGroup::new("certificate").required(true).args(["tls_cert", "tls_secret"])))]
pub struct Args {
    /// Where the webhook listens, with TLS
    #[arg(long, env = "PODPLACER_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8443", value_parser = address)]
    listen: SocketAddr,
    /// Where /livez, /readyz and /metrics listen, without TLS
    #[arg(long, env = "PODPLACER_ADMIN_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    admin_listen: SocketAddr,
    /// The least severe lines to log
    #[arg(
        long,
        env = "PODPLACER_LOG_LEVEL",
        value_name = "LEVEL",
        default_value = "info",
        ignore_case = true
    )]
    log_level: LogLevel,
    /// How long it keeps serving after SIGTERM, while the cluster learns that it is going
    #[arg(long, env = "PODPLACER_SHUTDOWN_DELAY", value_name = "TIME", default_value = "5s", value_parser = delay)]
    shutdown_delay: Duration,

    /// Reads the policy from files, in this order, in place of ConfigMaps
    #[arg(
        long,
        env = "PODPLACER_POLICY",
        value_name = "FILE",
        value_delimiter = ',',
        help_heading = "Policy"
    )]
    policy: Vec<PathBuf>,
    /// Picks the ConfigMaps that hold the policy
    #[arg(
        long,
        env = "PODPLACER_WATCH_LABEL_SELECTOR",
        value_name = "SELECTOR",
        help_heading = "Policy"
    )]
    #[arg(default_value = DEFAULT_POLICY_SELECTOR, value_parser = flags::selector, conflicts_with = "policy")]
    watch_label_selector: Selector,

    /// Enforces reservations, by admission policies that this ClusterRole names and owns
    #[arg(long, env = "PODPLACER_RESERVATIONS", value_name = "ROLE", value_parser = flags::name, help_heading = "Policy")]
    reservations: Option<String>,
    /// Keeps a MutatingAdmissionPolicy of this name, which places Pods while podplacer is down
    #[arg(long, env = "PODPLACER_FALLBACK", value_name = "NAME", value_parser = flags::name, requires = "fallback_owner", help_heading = "Policy")]
    fallback: Option<String>,
    /// The registration that it is deleted with. The ClusterRole NAME-fallback grants the rights
    #[arg(long, env = "PODPLACER_FALLBACK_OWNER", value_name = "NAME", value_parser = flags::name, requires = "fallback", help_heading = "Policy")]
    fallback_owner: Option<String>,

    /// A PEM certificate, reloaded when it changes
    #[arg(
        long,
        env = "PODPLACER_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key",
        help_heading = "Certificate"
    )]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(
        long,
        env = "PODPLACER_TLS_KEY",
        value_name = "FILE",
        conflicts_with = "tls_secret",
        help_heading = "Certificate"
    )]
    tls_key: Option<PathBuf>,
    /// Issues its own certificates, and shares them through this Secret
    #[arg(long, env = "PODPLACER_TLS_SECRET", value_name = "NAME", value_parser = flags::name, help_heading = "Certificate")]
    #[arg(requires_all = ["service", "webhook_config"])]
    tls_secret: Option<String>,
    /// The Service that they are for
    #[arg(long, env = "PODPLACER_SERVICE", value_name = "NAME", value_parser = flags::name, conflicts_with = "tls_cert", help_heading = "Certificate")]
    service: Option<String>,
    /// The mutating and the validating registration, whose caBundle it keeps current
    #[arg(long, env = "PODPLACER_WEBHOOK_CONFIG", value_name = "NAME", value_parser = flags::name, conflicts_with = "tls_cert", help_heading = "Certificate")]
    webhook_config: Option<String>,
    /// How long a certificate that it issues is valid
    #[arg(
        long,
        env = "PODPLACER_CERT_LIFETIME",
        value_name = "TIME",
        default_value = "90d",
        help_heading = "Certificate"
    )]
    #[arg(value_parser = lifetime, conflicts_with = "tls_cert")]
    cert_lifetime: Duration,
    /// How long its CA is valid
    #[arg(
        long,
        env = "PODPLACER_CA_LIFETIME",
        value_name = "TIME",
        default_value = "3650d",
        help_heading = "Certificate"
    )]
    #[arg(value_parser = lifetime, conflicts_with = "tls_cert")]
    ca_lifetime: Duration,

    /// Counts drifted Pods for the metrics, with this long between counts
    #[arg(long, env = "PODPLACER_DRIFT_INTERVAL", value_name = "TIME", value_parser = interval, help_heading = "Drift")]
    drift_interval: Option<Duration>,
    /// Counts only in the namespaces that have these labels, as the registration selects them
    #[arg(long, env = "PODPLACER_DRIFT_NAMESPACE_SELECTOR", value_name = "SELECTOR")]
    #[arg(requires = "drift_interval", help_heading = "Drift")]
    drift_namespace_selector: Option<Selector>,

    /// Where the policy ConfigMaps, the Secret and the Service are [default: the kube context's]
    #[arg(long, env = "PODPLACER_NAMESPACE", value_name = "NAME", value_parser = flags::name, help_heading = "Cluster")]
    namespace: Option<String>,
    /// Shows this replica to the installation's others, through a Lease whose name starts with this
    #[arg(long, env = "PODPLACER_LEASE", value_name = "NAME", value_parser = flags::name, help_heading = "Cluster")]
    lease: Option<String>,
    /// This replica's Pod. Its default tolerations stand in for the two flags about those
    #[arg(long, env = "PODPLACER_POD", value_name = "NAME", value_parser = flags::name, help_heading = "Cluster")]
    pod: Option<String>,
    /// The kubeconfig to use, in place of KUBECONFIG's
    #[arg(long, env = "PODPLACER_KUBECONFIG", value_name = "FILE", help_heading = "Cluster")]
    kubeconfig: Option<PathBuf>,
    /// The kube context to use
    #[arg(long, env = "PODPLACER_CONTEXT", value_name = "NAME", help_heading = "Cluster")]
    context: Option<String>,
    #[command(flatten)]
    default_tolerations: TolerationFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    // A CA is replaced with a third of its life left, and no leaf may outlive it.
    ensure!(
        args.ca_lifetime >= 3 * args.cert_lifetime,
        "--ca-lifetime must be at least 3 times --cert-lifetime"
    );
    let level = match args.log_level {
        LogLevel::Error => tracing::Level::ERROR,
        LogLevel::Warn => tracing::Level::WARN,
        LogLevel::Info => tracing::Level::INFO,
        LogLevel::Debug => tracing::Level::DEBUG,
    };
    let metrics = Arc::new(Metrics::default());
    let _log = crate::runtime::logging::start(level, metrics.log_lines_dropped.clone());
    match Box::pin(server::run(args.into(), metrics)).await {
        Ok(()) => Ok(Exit::Clean),
        Err(ServeError::InvalidPolicy(errors)) => Err(InputError::InvalidPolicy(errors).into()),
        Err(error) => Err(error.into()),
    }
}

impl From<Args> for Config {
    fn from(args: Args) -> Self {
        let certificate = match args.tls_cert.zip(args.tls_key) {
            Some((certificate, key)) => CertificateSource::Files { certificate, key },
            None => CertificateSource::Issued {
                secret: args.tls_secret.expect("clap requires it without --tls-cert"),
                service: args.service.expect("clap requires it with --tls-secret"),
                registration: args.webhook_config.expect("clap requires it with --tls-secret"),
                lifetimes: Lifetimes { leaf: args.cert_lifetime, ca: args.ca_lifetime },
            },
        };
        let policy = if args.policy.is_empty() {
            PolicySource::ConfigMaps(args.watch_label_selector)
        } else {
            PolicySource::Files(args.policy)
        };
        let target = Target { kubeconfig: args.kubeconfig, context: args.context };
        let fallback = args.fallback.zip(args.fallback_owner);
        let fallback =
            fallback.map(|(policy, registration)| FallbackNames { policy, registration });
        let namespace_selector = args.drift_namespace_selector;
        let Args { listen, admin_listen, namespace, reservations, lease, pod, .. } = args;
        Self {
            listen,
            admin_listen,
            shutdown_delay: args.shutdown_delay,
            policy,
            certificate,
            target,
            namespace,
            reservations,
            lease,
            pod,
            fallback,
            drift: args.drift_interval.map(|interval| DriftCount { interval, namespace_selector }),
            default_tolerations: args.default_tolerations.into(),
        }
    }
}

/// Parses an address to listen on. Brackets are allowed around IPv4 too, so that
/// `[$(POD_IP)]:10250` suits any cluster.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let unbracketed = || text.replace(['[', ']'], "").parse();
    text.parse()
        .or_else(|_| unbracketed())
        .or(Err("write an IP address and a port, as in 127.0.0.1:8443"))
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(10)..=Duration::from_hours(36_500 * 24);
    flags::time_within(text, &allowed).ok_or("write a time from 10s to 36500d, as in 90d or 12h")
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=Duration::from_hours(24);
    flags::time_within(text, &allowed).ok_or("write a time from 1s to 24h, as in 10m")
}

fn delay(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::ZERO..=Duration::from_mins(10);
    flags::time_within(text, &allowed).ok_or("write a time from 0s to 10m, as in 15s")
}
