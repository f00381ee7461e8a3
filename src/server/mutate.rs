//! `POST /mutate`.

use std::fmt::{self, Display};
use std::time::Duration;

use tokio::time::Instant;

use super::{Rejection, State};
use crate::engine::kubernetes::{Facts, Object, Workload};
use crate::engine::placement::{self, Decision, Options, patch};
use crate::engine::policy::Policy;
use crate::engine::text::joined;
use crate::server::admission::{Change, Request, Response};

/// For all of one review's look-ups. Well inside the registration's 5 s, so that we get to say why.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn review(state: &State, body: &[u8]) -> Result<Vec<u8>, Rejection> {
    let mut request = Request::<Object>::parse(body)?;
    let change = request.take_change();
    let review = Review { state, uid: &request.uid, namespace: &request.namespace };
    let response = match &change {
        Change::Create(workload) => review.create(workload).await?,
        Change::Update { old, new } => review.update(old, new),
        Change::Unreadable => {
            review.conclude("skipped", &"", None, None);
            Response::allow()
                .with_warnings(["this workload cannot be read, so it is not placed".into()])
        }
        Change::Irrelevant => Response::allow(),
    };
    Ok(response.to_review(&request.uid))
}

struct Review<'a> {
    state: &'a State,
    uid: &'a str,
    namespace: &'a str,
}

impl Review<'_> {
    async fn create(&self, workload: &Workload<'_>) -> Result<Response, Rejection> {
        let undecided = |error: String| {
            self.conclude("error", workload, None, Some(&error));
            Rejection::Undecided(error)
        };
        let policy = self
            .state
            .policy
            .get()
            .ok_or_else(|| undecided("the policy has not been read yet".into()))?;
        let (mut facts, deadline) = (Facts::default(), Instant::now() + LOOKUP_TIMEOUT);
        let decision =
            self.decide(&policy, workload, &mut facts, Options::default(), deadline).await;
        let decision = decision.map_err(undecided)?;

        let metrics = &self.state.metrics;
        let mut warnings = decision.warnings();
        if policy.has_audit_rules() {
            let options = Options { audit: true, ..Options::default() };
            match self.decide(&policy, workload, &mut facts, options, deadline).await {
                Ok(audited) => warnings.extend(decision.audit(&audited).map(|audit| {
                    audit.rules.iter().for_each(|rule| metrics.rule_audit_differences.count(rule));
                    audit.to_string()
                })),
                // An audit rule must not be able to refuse a Pod.
                Err(error) => warnings.push(format!("audit rules were not judged: {error}")),
            }
        }
        decision.selection.rules().for_each(|rule| metrics.rule_applications.count(rule));
        decision.conflicts.iter().for_each(|conflict| metrics.rule_conflicts.count(conflict.rule));

        let denial = decision.denial();
        let detail = denial.clone().or_else(|| (!warnings.is_empty()).then(|| warnings.join("; ")));
        self.conclude(decision.outcome.name(), workload, Some(&decision), detail.as_deref());
        let response = denial
            .map_or_else(|| Response::patch(patch(workload, &decision.placed)), Response::deny);
        Ok(response.with_warnings(warnings))
    }

    async fn decide<'p>(
        &self,
        policy: &'p Policy,
        workload: &Workload<'_>,
        facts: &mut Facts,
        options: Options,
        deadline: Instant,
    ) -> Result<Decision<'p>, String> {
        match self.state.policy.lookups() {
            Some(lookups) => {
                let decision = lookups.decide(policy, workload, facts, options, deadline).await;
                decision.map_err(|error| error.to_string())
            }
            None => placement::decide(policy, workload, facts, options)
                .map_err(|_| "there is no cluster to ask".into()),
        }
    }

    fn update(&self, old: &Workload, new: &Workload) -> Response {
        let restored = placement::restore(old, new).map(|placed| patch(new, &placed));
        let restored = restored.unwrap_or_default();
        self.conclude(if restored.is_empty() { "unchanged" } else { "restored" }, new, None, None);
        Response::patch(restored)
    }

    /// Counts the decision, and writes its one log line.
    fn conclude(
        &self,
        outcome: &str,
        workload: &dyn Display,
        decision: Option<&Decision>,
        detail: Option<&str>,
    ) {
        self.state.metrics.decisions.with([outcome]).inc();
        let selection = decision.map(|decision| &decision.selection);
        let identity = fmt::from_fn(|f| {
            selection.and_then(|it| it.identity()).map_or(Ok(()), |it| it.redacted().fmt(f))
        });
        let rules = fmt::from_fn(|f| {
            selection.map_or(Ok(()), |it| joined(it.rules().map(|rule| &rule.name), ",").fmt(f))
        });
        let Self { uid, namespace, .. } = *self;
        if outcome == "error" {
            tracing::error!(uid, namespace, %workload, %identity, %rules, outcome, detail, "decision");
        } else {
            tracing::info!(uid, namespace, %workload, %identity, %rules, outcome, detail, "decision");
        }
    }
}
