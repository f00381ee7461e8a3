//! How reservations bear on a decision. The API server enforces reservations after the webhook has
//! run, so podplacer must add nothing that breaks one.

use std::collections::HashSet;

use super::{Decision, Denial, Layer, Notice, Outcome, Question};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{ClassKind, Need, Scheduling, Toleration};
use crate::engine::policy::Breach;

/// Which form of a workload is judged against the reservations.
#[derive(Clone, Copy, PartialEq)]
pub enum Judged {
    /// The workload with its placement, as the API server sees it in a namespace that has opted in.
    AsPlaced,
    /// The workload without a placement, as the API server sees it in a namespace that has not
    /// opted in.
    AsItCame,
}

impl<'p> Question<'_, 'p> {
    /// The first enforced reservation that one of `tolerations` would break.
    fn forbids<'a>(
        self,
        tolerations: &(impl Iterator<Item = &'a Toleration> + Clone),
    ) -> Result<Option<Breach<'p>>, Need> {
        let enforced = self.policy.reservations().filter(|reservation| !reservation.audit);
        let mut breaches = enforced.map(|reservation| {
            reservation.breach(tolerations.clone(), false, self.workload, self.facts)
        });
        breaches.find_map(Result::transpose).transpose()
    }

    /// The breach that keeps the rule of `layer` from applying in this namespace, if the rule or
    /// its runtime class brings a toleration that a reservation forbids.
    pub(super) fn forbids_rule(self, layer: &Layer) -> Result<Option<Breach<'p>>, Need> {
        if self.policy.reservations().next().is_none() {
            return Ok(None);
        }
        let mut brought = Vec::new();
        for setting in layer.settings() {
            match setting {
                Setting::Toleration(toleration) => brought.push(toleration),
                Setting::RuntimeClass(name) => {
                    let class = self.facts.class(&ClassKind::Runtime.named(name))?.found();
                    brought.extend(class.into_iter().flat_map(|class| &class.adds.tolerations));
                }
                _ => {}
            }
        }
        self.forbids(&brought.into_iter())
    }

    /// Takes out of `own` the tolerations that undoing a record has brought back, if a reservation
    /// has since forbidden them.
    pub(super) fn drop_forbidden(self, own: &mut Scheduling) -> Result<(), Need> {
        if self.policy.reservations().next().is_none() {
            return Ok(());
        }
        let arrived: HashSet<_> = self.workload.scheduling.tolerations.iter().collect();
        for toleration in std::mem::take(&mut own.tolerations) {
            if arrived.contains(&toleration) || self.forbids(&[&toleration].into_iter())?.is_none()
            {
                own.tolerations.push(toleration);
            }
        }
        Ok(())
    }

    /// Whether undoing a record has brought back a runtime class with a forbidden toleration.
    pub(super) fn forbids_class_of(self, own: &Scheduling) -> Result<bool, Need> {
        let restored = own
            .runtime_class()
            .filter(|name| Some(*name) != self.workload.scheduling.runtime_class());
        let tolerations =
            self.facts.added_by(restored).into_iter().flat_map(|class| &class.tolerations);
        Ok(self.forbids(&tolerations)?.is_some())
    }

    /// Judges the workload against the reservations as the API server will, and adds the warnings
    /// or the denial to `decision`.
    pub(super) fn judge_reservations(
        self,
        decision: &mut Decision<'p>,
        judged: Judged,
    ) -> Result<(), Need> {
        let Self { workload, facts, options, .. } = self;
        // Only a kubelet may create a mirror Pod, but any request can claim to be one. Only a
        // stored Pod has passed that check.
        let is_exempt = options.is_stored && workload.is_mirror();
        let is_refused = judged == Judged::AsPlaced && decision.denial().is_some();
        if is_exempt || is_refused || self.policy.reservations().next().is_none() {
            return Ok(());
        }
        let pod = if judged == Judged::AsPlaced { &decision.placed } else { &workload.scheduling };
        if let Some(name) = pod.runtime_class() {
            facts.class(&ClassKind::Runtime.named(name))?;
        }
        let pod = pod.clone().with_additions(facts.added_by(pod.runtime_class()));
        let has_node_name = workload.arrives_with_node_name(options.is_stored);
        for reservation in self.policy.reservations() {
            let mut breach =
                reservation.breach(pod.tolerations.iter(), has_node_name, workload, facts)?;
            // If the cluster adds tolerations for extended resources, a stored Pod has them
            // already.
            if breach.is_none() && !options.is_stored {
                breach = reservation.breach_for_resource(workload, facts)?;
            }
            decision.notices.extend(breach.map(Notice::Breach));
        }
        if let Some(denial) = Denial::among(&mut decision.notices) {
            decision.placed.clone_from(&workload.scheduling);
            decision.outcome = Outcome::Denied(denial);
        }
        Ok(())
    }
}
