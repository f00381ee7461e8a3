//! Prometheus metrics. A label holds a fixed word, a name from the policy in force or a namespace
//! that exists, never anything from a request, so the number of series is bounded.

use std::collections::HashSet;
use std::fmt;

use prometheus_client::encoding::{EncodeLabelValue, LabelValueEncoder, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use crate::engine::kubernetes::ClassKind;
use crate::engine::policy::{Policy, Rule};
use crate::engine::text::Text;

/// A label's value. A short value is held inline, so looking up its series allocates nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct LabelText(Text);

impl EncodeLabelValue for LabelText {
    fn encode(&self, encoder: &mut LabelValueEncoder) -> fmt::Result {
        EncodeLabelValue::encode(&self.0.as_str(), encoder)
    }
}

/// A family of metrics with one name, which differ in the values of `N` labels.
pub struct Series<M, const N: usize> {
    names: [&'static str; N],
    family: Family<[(&'static str, LabelText); N], M>,
}

impl<M: Clone + Default, const N: usize> Series<M, N> {
    fn new(names: [&'static str; N]) -> Self {
        Self { names, family: Family::default() }
    }

    fn labels(&self, values: [&str; N]) -> [(&'static str, LabelText); N] {
        std::array::from_fn(|position| (self.names[position], LabelText(values[position].into())))
    }

    /// The metric that has these label values. It is created on first use.
    pub fn with(&self, values: [&str; N]) -> M {
        self.family.get_or_create_owned(&self.labels(values))
    }

    pub fn remove(&self, values: [&str; N]) {
        self.family.remove(&self.labels(values));
    }
}

impl Series<Counter, 2> {
    /// Adds one to the counter that is labelled with this rule's policy and name.
    pub fn count(&self, rule: &Rule) {
        self.with([&rule.policy, &rule.name]).inc();
    }
}

/// Every metric that the server offers. `docs/operations.md` describes each.
pub struct Metrics {
    registry: Registry,
    pub decisions: Series<Counter, 1>,
    pub dry_runs: Series<Counter, 1>,
    pub review_duration: Histogram,
    pub rule_applications: Series<Counter, 2>,
    pub rule_conflicts: Series<Counter, 2>,
    pub rule_audit_differences: Series<Counter, 2>,
    pub policy_valid: Series<Gauge, 1>,
    pub policy_info: Series<Gauge, 1>,
    pub policy_rules: Gauge,
    pub policy_store_errors: Counter,
    pub certificate_expiry: Gauge,
    pub certificate_errors: Counter,
    pub watch_healthy: Series<Gauge, 1>,
    pub lookups: Series<Counter, 2>,
    pub inherited_deployment_missing: Series<Gauge, 1>,
    pub missing_classes: Series<Counter, 1>,
    pub generated_current: Series<Gauge, 1>,
    pub drifted_pods: Series<Gauge, 1>,
    pub drift_count_healthy: Series<Gauge, 0>,
    pub requests_rejected: Series<Counter, 1>,
    pub log_lines_dropped: Counter,
}

/// Makes metrics and registers them in the same step, so that none can be left off the page.
struct Registrar(Registry);

impl Registrar {
    fn one<M: Metric + Clone>(&mut self, name: &str, help: &str, metric: M) -> M {
        self.0.register(name, help, metric.clone());
        metric
    }

    fn series<M, const N: usize>(
        &mut self,
        name: &str,
        labels: [&'static str; N],
        help: &str,
    ) -> Series<M, N>
    where
        M: Clone + Default,
        Family<[(&'static str, LabelText); N], M>: Metric,
    {
        let series = Series::new(labels);
        self.0.register(name, help, series.family.clone());
        series
    }
}

impl Default for Metrics {
    fn default() -> Self {
        const PER_RULE: [&str; 2] = ["policy", "rule"];
        const SECONDS: [f64; 12] =
            [0.000_1, 0.000_25, 0.000_5, 0.001, 0.002_5, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 5.0];
        let mut new = Registrar(Registry::with_prefix("podplacer"));
        let metrics = Self {
            decisions: new.series("decisions", ["outcome"], "Reviews of Pods and Jobs"),
            dry_runs: new.series("dry_runs", ["outcome"], "Dry runs, which are not decisions"),
            review_duration: new.one(
                "review_duration_seconds",
                "Time to read and answer a review",
                Histogram::new(SECONDS),
            ),
            rule_applications: new.series("rule_applications", PER_RULE, "Workloads it applied to"),
            rule_conflicts: new.series("rule_conflicts", PER_RULE, "Conflicts with workloads"),
            rule_audit_differences: new.series(
                "rule_audit_differences",
                PER_RULE,
                "Decisions that audit rules would change",
            ),
            policy_valid: new.series("policy_valid", ["policy"], "0 if its latest edit is invalid"),
            policy_info: new.series("policy_info", ["hash"], "The hash of the policy in force"),
            policy_rules: new.one("policy_rules", "Rules in force", Gauge::default()),
            policy_store_errors: new.one(
                "policy_store_errors",
                "Failures to read or keep a last good version, or to create an Event",
                Counter::default(),
            ),
            certificate_expiry: new.one(
                "certificate_expiry_timestamp_seconds",
                "When the certificate in use expires",
                Gauge::default(),
            ),
            certificate_errors: new.one(
                "certificate_errors",
                "Failures to load, issue or register a certificate",
                Counter::default(),
            ),
            watch_healthy: new.series("watch_healthy", ["watch"], "1 while it is synced"),
            lookups: new.series("lookups", ["resource", "result"], "Live GETs during admission"),
            inherited_deployment_missing: new.series(
                "inherited_deployment_missing",
                ["deployment"],
                "1 while a Deployment that a rule inherits from does not exist",
            ),
            missing_classes: new.series(
                "missing_classes",
                ["kind"],
                "Workloads for which a rule named a class that does not exist",
            ),
            generated_current: new.series(
                "generated_policy_current",
                ["feature"],
                "1 while the admission policies that it generates are up to date",
            ),
            // The label cannot be `namespace`, which Prometheus sets to the replica's namespace.
            drifted_pods: new.series("drifted_pods", ["pod_namespace"], "At the last good count"),
            drift_count_healthy: new.series(
                "drift_count_healthy",
                [],
                "1 if the last count worked",
            ),
            requests_rejected: new.series("requests_rejected", ["reason"], "Requests not reviewed"),
            log_lines_dropped: new.one(
                "log_lines_dropped",
                "Lines that the log's reader was too slow for",
                Counter::default(),
            ),
            registry: new.0,
        };
        // A counter that first appears at 1 shows no increase, and so raises no alert.
        for outcome in ["patched", "unchanged", "skipped", "denied", "restored", "error"] {
            metrics.decisions.with([outcome]);
            metrics.dry_runs.with([outcome]);
        }
        for reason in ["malformed", "too_large", "busy", "timeout", "panic"] {
            metrics.requests_rejected.with([reason]);
        }
        for resource in ["namespace", "owner", "deployment"] {
            metrics.lookups.with([resource, "error"]);
        }
        for (_, kind) in ClassKind::ALL.map(ClassKind::group_and_kind) {
            metrics.missing_classes.with([kind]);
            metrics.lookups.with([&kind.to_lowercase(), "error"]);
        }
        metrics
    }
}

impl Metrics {
    /// The text of the `/metrics` page.
    pub fn encode(&self) -> String {
        let mut page = String::new();
        text::encode(&mut page, &self.registry).expect("writing to a String never fails");
        page
    }

    /// Drops the series of the rules that `old` had and `new` has not.
    pub fn forget_rules(&self, old: &Policy, new: &Policy) {
        let kept: HashSet<_> = new.rules().map(|rule| (&rule.policy, &rule.name)).collect();
        for rule in old.rules().filter(|rule| !kept.contains(&(&rule.policy, &rule.name))) {
            for series in
                [&self.rule_applications, &self.rule_conflicts, &self.rule_audit_differences]
            {
                series.remove([&rule.policy, &rule.name]);
            }
        }
    }
}
