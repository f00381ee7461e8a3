# A Prometheus rule file. The chart's monitoring.alerts wraps this same file in a PrometheusRule.
# docs/operations.md says what to do about each alert.
groups:
  - name: podplacer
    rules:
      - alert: PodplacerDown
        expr: absent(podplacer_policy_rules)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus can scrape no podplacer replica.

      - alert: PodplacerRefusingPods
        expr: sum by (name) (rate(apiserver_admission_webhook_rejection_count{name="required.podplacer.io", error_type="calling_webhook_error"}[5m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The API server cannot call podplacer, and is refusing Pods in `required` namespaces.

      - alert: PodplacerBypassed
        expr: sum by (name) (rate(apiserver_admission_webhook_fail_open_count{name="enabled.podplacer.io"}[5m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The API server cannot call podplacer, and is admitting Pods unplaced.

      - alert: PodplacerPolicyInvalid
        expr: min by (namespace, policy) (podplacer_policy_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.policy }} is invalid. Its last good version, if any, is in force.

      - alert: PodplacerPolicyStoreErrors
        expr: sum by (namespace, job) (rate(podplacer_policy_store_errors_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: podplacer keeps failing to store a policy's last good version, or an Event.

      - alert: PodplacerReplicasDisagree
        expr: count by (namespace, job) (count by (namespace, job, hash) (podplacer_policy_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: podplacer's replicas hold different policies.

      - alert: PodplacerCertificateExpiring
        expr: min by (namespace, job) (podplacer_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: podplacer's certificate expires within 7 days.

      - alert: PodplacerCertificateErrors
        expr: sum by (namespace, job) (rate(podplacer_certificate_errors_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: podplacer keeps failing to issue, publish or load its certificate.

      - alert: PodplacerWatchUnhealthy
        expr: min by (namespace, job, watch) (podplacer_watch_healthy) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: podplacer cannot watch {{ $labels.watch }}, so what it knows may be stale.

      - alert: PodplacerLookupsFailing
        expr: sum by (namespace, job, resource) (rate(podplacer_lookups_total{result="error"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: podplacer's {{ $labels.resource }} look-ups are failing, and with them the reviews that need one.

      - alert: PodplacerInheritedDeploymentMissing
        expr: max by (namespace, job, deployment) (podplacer_inherited_deployment_missing) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A rule inherits from the Deployment {{ $labels.deployment }}, which does not exist.

      - alert: PodplacerClassMissing
        expr: sum by (namespace, job, kind) (increase(podplacer_missing_classes_total[30m])) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A rule names a {{ $labels.kind }} that does not exist, so Pods go without it or are refused.

      - alert: PodplacerReservationsStale
        expr: min by (namespace, job) (podplacer_generated_policy_current{feature="reservations"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: podplacer cannot write its reservations, so the API server enforces older ones or none, and an edit that needs wider ones waits.

      - alert: PodplacerFallbackStale
        expr: min by (namespace, job) (podplacer_generated_policy_current{feature="fallback"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: podplacer cannot keep its fallback current, so an outage would leave Pods unplaced or refused.

      - alert: PodplacerDrift
        expr: max by (namespace, job, pod_namespace) (podplacer_drifted_pods) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} Pods in {{ $labels.pod_namespace }} would be placed differently today."

      - alert: PodplacerDriftUncounted
        expr: max by (namespace, job) (podplacer_drift_count_healthy) == 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: podplacer cannot count drift, so its figures are old or absent.

      - alert: PodplacerRejectingRequests
        expr: sum by (namespace, job, reason) (rate(podplacer_requests_rejected_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: podplacer keeps turning requests away ({{ $labels.reason }}).

      - alert: PodplacerSlow
        expr: histogram_quantile(0.99, sum by (namespace, job, le) (rate(podplacer_review_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 1% of podplacer's reviews take over a second.
