//! Random workloads go through the real API server twice: in a namespace that podplacer is never
//! called for, and in one that requires it. The second must fare no worse than the first.
//!
//! A case is two policies, one after the other, and a few workloads.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::generate::{self, Case};
use super::{exported, pod_of};
use crate::support::{Cluster, Object, REQUIRED, Release, Reply, Seeded};

const CASES: u32 = 25;
const WORKLOADS_IN_A_CASE: usize = 5;
/// No webhook of the chart's is called for it.
const WITHOUT: &str = "kube-system";
const WITH: &str = "placed";

/// What a run must have met, for it to prove anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    RefusedByRule,
    Patched,
    GivenAClass,
    GivenAPriority,
    GivenPeers,
    GivenAnAnnotation,
    RelievedOfAValue,
    BadVariable,
    Warned,
    AppliedAgain,
    AppliedAgainWithOwner,
    CopyPlacedAfresh,
    PodOfJobAdmitted,
}

/// How many of each in ten cases, at the least. A run meets about twice as many.
const FLOORS: [(Event, u32); 13] = [
    (Event::RefusedByRule, 5),
    (Event::Patched, 30),
    (Event::GivenAClass, 10),
    (Event::GivenAPriority, 8),
    (Event::GivenPeers, 20),
    (Event::GivenAnAnnotation, 7),
    (Event::RelievedOfAValue, 3),
    (Event::BadVariable, 1),
    (Event::Warned, 25),
    (Event::AppliedAgain, 50),
    (Event::AppliedAgainWithOwner, 10),
    (Event::CopyPlacedAfresh, 10),
    (Event::PodOfJobAdmitted, 25),
];

/// The parts of a record that show an event.
const RECORDED: [(&str, Event); 5] = [
    ("priorityClassName", Event::GivenAPriority),
    ("spread", Event::GivenPeers),
    ("podTerms", Event::GivenPeers),
    ("annotations", Event::GivenAnAnnotation),
    ("removed", Event::RelievedOfAValue),
];

#[test]
#[ignore = "needs a control plane: make test"]
fn what_is_admitted_without_podplacer_is_admitted_with_it() {
    let mut cluster = Cluster::start();
    cluster.add_namespace(WITH, &format!("{REQUIRED},{}", generate::NAMESPACE_LABELS));
    cluster.add_service_account(WITHOUT, "default");
    // They would run the Jobs, and delete the Pods whose owners are made up.
    cluster.stop_controllers();
    let release = Release::running(&cluster, &json!({}));

    let mut runner = Seeded::new(CASES);
    let (cases, findings) = (runner.cases(), Mutex::default());
    for case in 0..cases {
        if case == cases / 2 {
            cluster.api.create(&generate::global_default());
        }
        run_case(&release, &mut runner, Case(case), &findings);
    }

    let Findings { events, faults } = findings.into_inner().unwrap();
    println!("{events:?}");
    assert!(faults.is_empty(), "{} faults:\n\n{}", faults.len(), faults.join("\n\n"));
    for (event, floor) in FLOORS {
        let met = events.get(&event).copied().unwrap_or(0);
        assert!(met >= floor * cases / 10, "too few of {event:?}: {events:?}");
    }
}

fn draw_valid<S: Strategy>(
    runner: &mut Seeded,
    strategy: &S,
    is_valid: impl Fn(&S::Value) -> bool,
) -> S::Value {
    (0..100).map(|_| runner.draw(strategy)).find(is_valid).expect("most are valid")
}

fn run_case(release: &Release, runner: &mut Seeded, case: Case, findings: &Mutex<Findings>) {
    let cluster = release.cluster;
    let is_valid = |object: &Value| cluster.api.dry_run(object).is_success();
    let classes = draw_valid(runner, &generate::classes(case), |all| all.iter().all(is_valid));
    for class in &classes {
        cluster.api.create(class);
    }
    let workload = generate::workload(case);
    let manifests: Vec<_> = (0..WORKLOADS_IN_A_CASE)
        .map(|position| runner.draw(&workload).named(&format!("w{}-{position}", case.0)))
        .collect();
    let mut next_trial = |name: &str| {
        let policies = generate::policy(case, format!("{name}{}", case.0));
        let policy = draw_valid(runner, &policies, |policy| {
            is_valid(&release.policy_config_map("draft", &policy.to_string()))
        });
        release.apply_policy("random", &policy.to_string());
        Trial { cluster, classes: &classes, policy, findings }
    };

    let trial = next_trial("earlier");
    let admitted = each(&manifests, |manifest| trial.applies_twice(manifest));
    let trial = next_trial("later");
    each(&admitted, |earlier| {
        trial.applies_again(earlier, "later");
        trial.admits_pod_of(earlier);
        let copy = exported(&earlier.with).named(&format!("{}-copy", earlier.with.name()));
        let placed = trial.applies_twice(&copy)?.with;
        if !copy.applied_rules().is_empty() && placed.applied_rules() != copy.applied_rules() {
            trial.count(Event::CopyPlacedAfresh);
        }
        Some(())
    });
}

/// Each on a thread of its own.
fn each<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> Option<R> + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().filter_map(|thread| thread.join().expect("it has not failed")).collect()
    })
}

#[derive(Default)]
struct Findings {
    events: BTreeMap<Event, u32>,
    faults: Vec<String>,
}

/// A manifest, and what is stored of it in each namespace.
struct Admitted {
    manifest: Value,
    without: Value,
    with: Value,
}

/// The cluster while one policy is in force.
struct Trial<'a> {
    cluster: &'a Cluster,
    classes: &'a [Value],
    policy: Value,
    findings: &'a Mutex<Findings>,
}

impl Trial<'_> {
    fn applies_twice(&self, manifest: &Value) -> Option<Admitted> {
        let without = self.apply(manifest, WITHOUT);
        if !without.is_success() {
            return None;
        }
        let with = self.unless_refused(manifest, self.apply(manifest, WITH))?;
        if !with.applied_rules().is_empty() {
            self.count(Event::Patched);
        }
        if with["spec"]["runtimeClassName"] != without.body["spec"]["runtimeClassName"] {
            self.count(Event::GivenAClass);
        }
        let record = with.template().text("/metadata/annotations/podplacer.io~1applied");
        for (part, event) in RECORDED {
            if record.contains(&format!("\"{part}\":")) {
                self.count(event);
            }
        }
        let admitted = Admitted { manifest: manifest.clone(), without: without.body, with };
        self.applies_again(&admitted, "second");
        self.admits_pod_of(&admitted);
        Some(admitted)
    }

    /// The new label makes sure that there is something to update.
    fn applies_again(&self, Admitted { manifest, without, with }: &Admitted, round: &str) {
        let manifest = manifest.clone().labelled(&format!("round={round}"));
        let baseline = self.apply(&manifest, WITHOUT);
        if !baseline.is_success() {
            return;
        }
        let again = self.apply(&manifest, WITH);
        if !again.is_success() {
            self.fault(
                &manifest,
                &format!("{}\nstored: {}", again.body["message"], exported(with)),
            );
        } else if baseline.body["spec"] == without["spec"] && again.body["spec"] != with["spec"] {
            let [from, to] = [with, &again.body].map(exported);
            self.fault(&manifest, &format!("applying it again changed it\nfrom: {from}\nto: {to}"));
        } else if with.items("/metadata/ownerReferences").is_empty() {
            self.count(Event::AppliedAgain);
        } else {
            self.count(Event::AppliedAgainWithOwner);
        }
    }

    /// A Job's template meets its class only in its Pods.
    fn admits_pod_of(&self, Admitted { without, with, .. }: &Admitted) {
        if with["kind"] == "Job" && self.cluster.api.dry_run(&pod_of(without)).is_success() {
            let pod = pod_of(with);
            if self.unless_refused(&pod, self.cluster.api.dry_run(&pod)).is_some() {
                self.count(Event::PodOfJobAdmitted);
            }
        }
    }

    /// Any refusal is a fault, but podplacer's own in the name of a rule that insists.
    fn unless_refused(&self, manifest: &Value, reply: Reply) -> Option<Value> {
        if reply.is_success() {
            if reply.warnings.iter().any(|warning| warning.contains("rule ")) {
                self.count(Event::Warned);
            }
            if reply.warnings.iter().any(|warning| warning.contains("which is not a valid")) {
                self.count(Event::BadVariable);
            }
            return Some(reply.body);
        }
        let message = reply.body.text("/message");
        let is_named = |rule: &Value| {
            let refusal =
                format!("podplacer.io\" denied the request: rule {} ", rule.text("/name"));
            ["deny", "override"].contains(&rule.text("/onConflict")) && message.contains(&refusal)
        };
        if self.policy.items("/rules").iter().any(is_named) {
            self.count(Event::RefusedByRule);
        } else {
            self.fault(manifest, message);
        }
        None
    }

    fn apply(&self, manifest: &Value, namespace: &str) -> Reply {
        self.cluster.api.try_apply(&manifest.clone().within(namespace))
    }

    fn count(&self, event: Event) {
        *self.findings.lock().expect("no thread has failed").events.entry(event).or_default() += 1;
    }

    fn fault(&self, manifest: &Value, what: &str) {
        let (policy, classes) = (&self.policy, json!(self.classes));
        let fault = format!("{what}\nmanifest: {manifest}\npolicy: {policy}\nclasses: {classes}");
        self.findings.lock().expect("no thread has failed").faults.push(fault);
    }
}
