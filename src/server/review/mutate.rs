//! `POST /mutate`: places a new Pod or Job, and restores the placement that an update would lose.

use std::fmt::{self, Display};

use super::decide::deadline;
use super::rejection::{Rejection, Undecided};
use super::state::State;
use crate::engine::analysis::Conclusion;
use crate::engine::fields::{Blocker, Record, Update, patch};
use crate::engine::kubernetes::{Class, Facts, Object, Workload};
use crate::engine::placement::{Decision, Notice, Options};
use crate::engine::text::{clipped, joined};
use crate::runtime::metrics::Metrics;
use crate::server::admission::{Action, MAX_WARNINGS, Request, Response};

/// What the log says in place of a warning or a denial that may hold private values.
const WITHHELD: &str =
    "withheld, since it may quote the Pod's environment or arguments; the client was told";

pub async fn review(state: &State, body: &str) -> Result<Vec<u8>, Rejection> {
    let mut request = Request::<Object>::parse(body)?;
    let mut action = request.take_action(body);
    let Request { uid, namespace, dry_run, .. } = &request;
    let review = Review { state, uid, namespace, is_dry_run: *dry_run };
    let response = match &mut action {
        Action::Create(workload) => review.create(workload).await?,
        Action::Update { old, new } => review.update(old, new).await,
        // An HTTP error would admit the workload wherever the webhook fails open.
        Action::Excessive(excess) => {
            let denial = format!("podplacer cannot place this workload, which has {excess}");
            review.conclude(Ending::Decided(Conclusion::Denied), &"", None, Some(&denial));
            Response::deny(denial)
        }
        Action::Unreadable => {
            review.conclude(Ending::Decided(Conclusion::Skipped), &"", None, None);
            Response::allow()
                .with_warnings(["this workload cannot be read, so it is not placed".into()])
        }
        Action::Irrelevant => Response::allow(),
    };
    Ok(response.to_review(&request.uid))
}

/// How a review ended, for the log and the metrics.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Decided(Conclusion),
    Restored,
    Error,
}

/// One review that is being answered.
struct Review<'a> {
    state: &'a State,
    uid: &'a str,
    namespace: &'a str,
    /// Whether nothing will be stored, so that no workload is really placed or refused.
    is_dry_run: bool,
}

impl Review<'_> {
    async fn create(&self, workload: &mut Workload<'_>) -> Result<Response, Rejection> {
        // What the fallback has set is taken out first, so that it changes no result, log or metric.
        let mark = workload.patched_by_fallback();
        let undone = mark.and_then(|_| Record::on(&workload.scheduling));
        let undone = undone.map(|record| record.undo(&workload.scheduling));
        let as_sent = undone.map(|undone| std::mem::replace(&mut workload.scheduling, undone));
        let undecided = |cause: Undecided| {
            self.conclude(Ending::Error, workload, None, Some(&cause.to_string()));
            Rejection::Undecided(cause)
        };
        let policy = self.state.policy.get().ok_or_else(|| undecided(Undecided::NoPolicy))?;
        let facts = &mut Facts::new(self.state.default_tolerations);
        if self.is_dry_run {
            facts.owners.extend(workload.assumed_owner());
        }
        let options = Options { audit: true, ..Options::default() };
        let decision = self.state.decide(&policy, workload, facts, options).await;
        let Some(decision) = decision.map_err(undecided)? else {
            let detail = "the namespace has not opted in";
            self.conclude(Ending::Decided(Conclusion::Skipped), workload, None, Some(detail));
            return Ok(Response::allow());
        };
        if !self.is_dry_run {
            self.count_rules(&decision);
        }

        let warnings: Vec<_> = decision.warnings().take(MAX_WARNINGS).collect();
        let denial = decision.denial().map(ToString::to_string);
        let detail = denial.clone().or_else(|| (!warnings.is_empty()).then(|| warnings.join("; ")));
        let detail = detail.map(|detail| {
            if decision.selection.has_private_values { WITHHELD.to_owned() } else { detail }
        });
        let ending = Ending::Decided((&decision.outcome).into());
        self.conclude(ending, workload, Some(&decision), detail.as_deref());
        if let Some(as_sent) = as_sent {
            workload.scheduling = as_sent;
        }
        let placing = || {
            let mut patch = patch(workload, &decision.placed);
            mark.inspect(|mark| mark.take_over(&mut patch));
            Response::patch(patch)
        };
        let response = denial.map_or_else(placing, Response::deny);
        Ok(response.with_warnings(warnings))
    }

    fn count_rules(&self, decision: &Decision) {
        let metrics = &self.state.metrics;
        decision.selection.rules().for_each(|rule| metrics.rule_applications.count(rule));
        decision.conflicts.iter().for_each(|conflict| metrics.rule_conflicts.count(conflict.rule));
        for conflict in &decision.conflicts {
            if let Blocker::NoSuchClass(class) = &conflict.blocker {
                metrics.missing_classes.with([class.kind.group_and_kind().1]).inc();
            }
        }
        if let Some(Notice::Audit(difference)) = decision.notices.last() {
            difference.rules.iter().for_each(|rule| metrics.rule_audit_differences.count(rule));
        }
    }

    async fn update(&self, old: &Workload<'_>, new: &Workload<'_>) -> Response {
        let mut class = Class::Trusted;
        if let Some((lookups, name)) =
            self.state.policy.lookups().zip(Update::older_class(old, new))
        {
            // If the class cannot be read, the API server at worst refuses an update that it would
            // also refuse without podplacer.
            class = lookups.class(&name, deadline()).await.unwrap_or(class);
        }
        let update = Update::mend(old, new, &class);
        let restored = update.as_ref().map(|update| patch(new, &update.result)).unwrap_or_default();
        let dropped = update.map(|update| update.dropped()).filter(|dropped| !dropped.is_empty());
        let warning = dropped.map(|dropped| {
            let values = clipped(joined(&dropped, ", "));
            format!("this edit takes out values that rules had set, so a queue will not see them: {values}")
        });
        let ending = if restored.is_empty() {
            Ending::Decided(Conclusion::Unchanged)
        } else {
            Ending::Restored
        };
        self.conclude(ending, new, None, warning.as_deref());
        Response::patch(restored).with_warnings(warning)
    }

    /// Counts the decision, and writes its one log line.
    fn conclude(
        &self,
        ending: Ending,
        workload: &dyn Display,
        decision: Option<&Decision>,
        detail: Option<&str>,
    ) {
        let outcome = match ending {
            Ending::Decided(conclusion) => conclusion.into(),
            Ending::Restored => "restored",
            Ending::Error => "error",
        };
        let Metrics { decisions, dry_runs, .. } = &*self.state.metrics;
        if self.is_dry_run { dry_runs } else { decisions }.with([outcome]).inc();
        let selection = decision.map(|decision| &decision.selection);
        let identity = fmt::from_fn(|f| {
            selection
                .and_then(|selection| selection.identity())
                .map_or(Ok(()), |identity| identity.redacted().fmt(f))
        });
        let rules = fmt::from_fn(|f| {
            selection.map_or(Ok(()), |selection| {
                joined(selection.rules().map(|rule| &rule.name), ",").fmt(f)
            })
        });
        let Self { uid, namespace, .. } = *self;
        let dry_run = self.is_dry_run.then_some(true);
        if ending == Ending::Error {
            tracing::error!(uid, namespace, %workload, %identity, %rules, outcome, detail, dry_run, "decision");
        } else {
            tracing::info!(uid, namespace, %workload, %identity, %rules, outcome, detail, dry_run, "decision");
        }
    }
}
