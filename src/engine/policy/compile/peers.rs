//! Compiles a rule's spread constraints and Pod affinity.

use std::collections::HashSet;
use std::sync::Arc;

use super::affinity::About;
use super::{Compiler, given, list};
use crate::engine::fields::Setting;
use crate::engine::json::Unknown;
use crate::engine::kubernetes::{LabelSelector, Peers, PodTerm, Remark, Spread, Syntax, TermList};
use crate::engine::policy::file::{self, NODE_POLICIES, WHEN_UNSATISFIABLE, Word};
use crate::engine::text::{Text, quoted};
use crate::engine::yaml::At;

impl Compiler<'_> {
    pub(super) fn spreads(&mut self, written: &[At<file::Spread>]) -> Vec<Setting> {
        let mut slots = HashSet::new();
        let spreads = written.iter().map(|written| {
            let spread = self.spread(written);
            if !slots.insert((spread.peers.topology_key.clone(), spread.when_unsatisfiable.clone()))
            {
                let message =
                    "there is already a constraint with this `topologyKey` and `whenUnsatisfiable`";
                self.error(written.topology_key.span, message, "keep one of the two");
            }
            Setting::Spread(Arc::new(spread))
        });
        spreads.collect()
    }

    fn spread(&mut self, written: &file::Spread) -> Spread {
        let mut one_of = |word: &Word, names: &[&'static str]| {
            self.choice(word, names, names).map(Text::new_static)
        };
        let when_unsatisfiable =
            one_of(&written.when_unsatisfiable, &WHEN_UNSATISFIABLE).unwrap_or_default();
        let [node_affinity_policy, node_taints_policy] =
            [&written.node_affinity_policy, &written.node_taints_policy]
                .map(|word| one_of(given(word.as_ref())?, &NODE_POLICIES));
        if let Some(domains) =
            written.min_domains.as_ref().filter(|_| when_unsatisfiable == "ScheduleAnyway")
        {
            let help = "set `whenUnsatisfiable: DoNotSchedule`, or remove `minDomains`";
            self.error(domains.span, "`minDomains` needs `DoNotSchedule`", help);
        }
        // By default Kubernetes counts a tainted node as an empty domain. A hard constraint would
        // then keep Pods Pending until some run on a node that they cannot use.
        let is_implied = node_taints_policy.is_none() && when_unsatisfiable == "DoNotSchedule";
        let most = i32::MAX.into();
        Spread {
            max_skew: self.number("maxSkew", &written.max_skew, most),
            min_domains: written
                .min_domains
                .as_ref()
                .map(|count| self.number("minDomains", count, most)),
            when_unsatisfiable,
            node_affinity_policy,
            node_taints_policy: node_taints_policy.or(is_implied.then(|| "Honor".into())),
            taints_policy_is_implied: Remark(is_implied),
            peers: self.peers(
                &written.topology_key,
                written.label_selector.as_ref(),
                list(&written.match_label_keys),
            ),
        }
    }

    /// Compiles a `podAffinity` or a `podAntiAffinity`. Its required terms go in the first of
    /// `lists`, and its preferred terms in the second.
    pub(super) fn pod_affinity(
        &mut self,
        written: Option<&file::PodAffinity>,
        lists: [TermList; 2],
    ) -> Vec<Setting> {
        let Some(written) = written else { return vec![] };
        let mut terms = Vec::new();
        for term in list(&written.required) {
            terms.push((lists[0], PodTerm::Required(self.pod_term(term))));
        }
        for file::PodPreference { weight, pod_affinity_term } in list(&written.preferred) {
            let (weight, peers) =
                (self.number("weight", weight, 100), self.pod_term(pod_affinity_term));
            terms.push((
                lists[1],
                PodTerm::Preferred { weight, peers, unknown: Unknown::default() },
            ));
        }
        terms.into_iter().map(|(list, term)| Setting::PodTerm((list, Arc::new(term)))).collect()
    }

    fn pod_term(&mut self, written: &file::PodTerm) -> Peers {
        let peers = self.peers(
            &written.topology_key,
            written.label_selector.as_ref(),
            list(&written.match_label_keys),
        );
        let matched: HashSet<_> = peers.match_label_keys.iter().collect();
        for key in list(&written.mismatch_label_keys).iter().filter(|key| matched.contains(&key.0))
        {
            let message = format!("{} is in `matchLabelKeys` too", quoted(key));
            self.error(key.span, message, "keep it in one of the two");
        }
        Peers {
            mismatch_label_keys: list(&written.mismatch_label_keys)
                .iter()
                .map(|key| self.name(key, Syntax::LabelKey))
                .collect(),
            namespaces: list(&written.namespaces)
                .iter()
                .map(|namespace| self.value(namespace, Syntax::DnsLabel))
                .collect(),
            namespace_selector: written
                .namespace_selector
                .as_ref()
                .map(|selector| self.label_selector(selector)),
            ..peers
        }
    }

    fn peers(
        &mut self,
        topology_key: &Word,
        selector: Option<&file::LabelSelector>,
        keys: &[Word],
    ) -> Peers {
        let label_selector = selector.map(|selector| self.label_selector(selector));
        let mut taken: HashSet<_> = (label_selector.iter())
            .flat_map(|selector| {
                selector
                    .match_labels
                    .keys()
                    .chain(selector.match_expressions.iter().map(|wanted| &wanted.key))
            })
            .collect();
        for key in keys {
            if label_selector.is_none() {
                let help = "add `labelSelector: {}`, or remove `matchLabelKeys` to mean the Pod's siblings";
                self.error(key.span, "`matchLabelKeys` needs a `labelSelector`", help);
            } else if !taken.insert(&key.0) {
                let message =
                    format!("{} is in `labelSelector` or `matchLabelKeys` already", quoted(key));
                self.error(
                    key.span,
                    message,
                    "name it once: Kubernetes adds it to the selector itself",
                );
            }
        }
        Peers {
            topology_key: self.name(topology_key, Syntax::LabelKey),
            match_label_keys: keys.iter().map(|key| self.name(key, Syntax::LabelKey)).collect(),
            label_selector,
            ..Peers::default()
        }
    }

    pub(super) fn label_selector(&mut self, written: &file::LabelSelector) -> LabelSelector {
        LabelSelector {
            match_labels: self.labels(written.match_labels.as_ref()).into_iter().collect(),
            match_expressions: self
                .requirements(list(&written.match_expressions), About::ObjectLabel),
        }
    }
}
