//! What a real cluster cannot be made to do on cue: lost answers, races and the passing of time.

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::engine::analysis::drift::{Difference, LivePod};
use crate::engine::kubernetes::{Kind, Node, NodePool, Scheduling, Workload};

fn name(pod: &str) -> PodName {
    PodName { namespace: "shop".into(), name: pod.into() }
}

fn limits(max_unavailable: usize) -> Limits {
    Limits {
        max_unavailable,
        timeout: Duration::from_mins(1),
        is_dry_run: false,
        waivers: vec![Waiver::Downtime],
        kubectl: "kubectl".into(),
    }
}

fn verdict(case: &Case) -> Result<(), Reason> {
    Evictor::of(Queue::default(), vec![], limits(1)).hear(case).map(drop)
}

/// For the Pods of one ReplicaSet, with a timeout of 60 s.
fn evictor(pods: &[&str], max_unavailable: usize) -> Evictor {
    let queue = Queue([pods.iter().map(|pod| name(pod)).collect()].into());
    let mut evictor = Evictor::of(queue, vec![], limits(max_unavailable));
    assert_eq!(evictor.at(0, Event::Paused), Some(Step::Examine(name(pods[0]))));
    evictor
}

/// A Pod whose UID is its name. It is ready unless `name` ends with `?`.
fn pod(name: &str) -> JudgedPod {
    let bare = Text::from(name.trim_end_matches('?'));
    let live = LivePod {
        namespace: "shop".into(),
        name: bare.clone(),
        uid: bare,
        set: Some(OwnerRef::default()),
        node: Some("gone".into()),
        is_ready: !name.ends_with('?'),
        ..LivePod::default()
    };
    JudgedPod { live, difference: None, wanted: Scheduling::default() }
}

fn set(min_ready_seconds: u64, pods: &[&str]) -> Set {
    let spec = json!({"replicas": 2, "minReadySeconds": min_ready_seconds});
    set_of(json!({"kind": "ReplicaSet", "spec": spec}), pods)
}

fn set_of(owner: Value, pods: &[&str]) -> Set {
    let pods = pods.iter().map(|name| pod(name)).map(|pod| (pod.live.name.clone(), pod)).collect();
    Set { owner: serde_json::from_value(owner).unwrap(), deployment: None, pods: Arc::new(pods) }
}

fn case(name: &str, siblings: &[&str], eviction: Result<(), Reason>) -> Event {
    examined(Case { eviction, ..case_in(set(0, siblings), name) })
}

fn examined(case: Case) -> Event {
    Event::Examined(Examined::Case(Box::new(case)))
}

fn case_in(set: Set, name: &str) -> Case {
    let node: Node = serde_json::from_value(json!({"metadata": {"name": "new"}})).unwrap();
    let mut new_pod = pod("new");
    new_pod.live.node = None;
    Case {
        pod: JudgedPod { difference: Some(Difference::default()), ..pod(name) },
        set,
        nodes: Arc::new(vec![node].into()),
        volumes: Ok(vec![]),
        census: None,
        new_pod: Ok(NewPod { judged: new_pod, ..NewPod::default() }),
        unschedulable: None,
        eviction: Ok(()),
    }
}

fn sees(set: Set) -> Event {
    Event::Followed(Ok(Some(Box::new(set))))
}

impl Evictor {
    fn at(&mut self, second: u64, event: Event) -> Option<Step> {
        self.step(event, Duration::from_secs(second))
    }

    #[track_caller]
    fn evicts(&mut self, second: u64, pod: &str, siblings: &[&str], answer: Result<(), Reason>) {
        let step = self.at(second, case(pod, siblings, Ok(())));
        assert_eq!(step, Some(Step::Evict(name(pod), pod.into())));
        self.at(second, Event::Answered(answer));
    }

    #[track_caller]
    fn after_a_pause(&mut self, second: u64, event: Event) -> Option<Step> {
        assert!(matches!(
            self.at(second, Event::Paused),
            Some(Step::Follow(..) | Step::Examine(_))
        ));
        self.at(second, event)
    }
}

fn lost() -> Reason {
    Reason::Unconfirmed("no answer".into())
}

#[test]
fn an_eviction_whose_answer_is_lost_is_followed_if_it_happened() {
    let mut evictor = evictor(&["a", "b"], 1);
    evictor.evicts(0, "a", &["a", "b"], Err(lost()));
    assert_eq!(evictor.at(0, sees(set(0, &["b", "x?"]))), Some(Step::Pause));
    assert_eq!(evictor.after_a_pause(1, sees(set(0, &["b", "x"]))), Some(Step::Examine(name("b"))));
}

#[test]
fn one_that_has_not_happened_is_tried_again_until_the_timeout() {
    let mut evictor = evictor(&["a"], 1);
    evictor.evicts(0, "a", &["a", "b"], Err(lost()));
    assert_eq!(evictor.at(0, sees(set(0, &["a", "b"]))), Some(Step::Pause));
    assert_eq!(evictor.at(60, Event::Paused), Some(Step::Examine(name("a"))));
    evictor.evicts(60, "a", &["a", "b"], Err(lost()));
    assert_eq!(evictor.at(60, sees(set(0, &["a", "b"]))), None);
    let left = evictor.finish().left.remove(0);
    assert_eq!((left.evicted, left.reason), (false, lost()));
}

#[test]
fn an_interrupted_eviction_is_reported_as_one_that_may_have_happened() {
    let mut evictor = evictor(&["a"], 1);
    evictor.at(0, case("a", &["a", "b"], Ok(())));
    assert_eq!(evictor.at(0, Event::Stopped(Stop::Interrupted)), None);
    assert!(evictor.finish().left[0].reason.to_string().ends_with("it may have happened"));
}

#[test]
fn a_budget_costs_one_timeout_for_all_of_its_pods() {
    let blocked = |pod| case(pod, &["a", "b"], Err(Reason::Blocked("no".into())));
    let mut evictor = evictor(&["a", "b"], 1);
    assert_eq!(evictor.at(0, blocked("a")), Some(Step::Pause));
    assert_eq!(evictor.after_a_pause(59, blocked("a")), Some(Step::Pause));
    assert_eq!(evictor.after_a_pause(60, blocked("a")), Some(Step::Examine(name("b"))));
    assert_eq!(evictor.at(60, blocked("b")), None);
    assert_eq!(evictor.progress().len(), 3, "a wait is told once");
}

#[test]
fn one_new_pod_replaces_only_one_and_a_stop_still_follows_the_rest() {
    let mut evictor = evictor(&["a", "b", "c"], 2);
    evictor.evicts(0, "a", &["a", "b"], Ok(()));
    assert_eq!(evictor.at(0, sees(set(0, &["b", "x?"]))), Some(Step::Examine(name("b"))));
    evictor.evicts(30, "b", &["b", "x?"], Ok(()));
    assert_eq!(evictor.at(30, sees(set(0, &["x?"]))), Some(Step::Pause));
    assert_eq!(evictor.after_a_pause(60, sees(set(0, &["x?", "y?"]))), Some(Step::Pause));
    assert_eq!(evictor.after_a_pause(61, sees(set(0, &["x", "y?"]))), Some(Step::Pause));
    assert_eq!(evictor.after_a_pause(70, sees(set(0, &["x", "y"]))), None);
    let Eviction { stopped, moved, left, .. } = evictor.finish();
    assert_eq!((stopped, left.len()), (Some(Stop::TimedOut), 2));
    assert_eq!(moved[0].replacement.as_ref().unwrap().name, "y");
}

#[test]
fn a_replacement_must_stay_ready_for_its_owners_minimum_even_past_the_timeout() {
    let mut evictor = evictor(&["a"], 1);
    evictor.evicts(0, "a", &["a", "b"], Ok(()));
    evictor.at(0, sees(set(90, &["b", "x"])));
    evictor.after_a_pause(10, sees(set(90, &["b", "x?"])));
    evictor.after_a_pause(20, sees(set(90, &["b", "x"])));
    assert_eq!(evictor.after_a_pause(109, sees(set(90, &["b", "x"]))), Some(Step::Pause));
    assert_eq!(evictor.after_a_pause(110, sees(set(90, &["b", "x"]))), None);
    assert_eq!(evictor.finish().moved.len(), 1);
}

#[test]
fn a_failed_read_is_tried_again_until_the_timeout() {
    let mut evictor = evictor(&["a", "b"], 1);
    evictor.evicts(0, "a", &["a", "b"], Ok(()));
    assert_eq!(evictor.at(1, Event::Followed(Err("down".into()))), Some(Step::Pause));
    assert_eq!(evictor.after_a_pause(60, Event::Followed(Err("down".into()))), None);
    let reasons: Vec<_> = evictor.finish().left.into_iter().map(|left| left.reason).collect();
    assert_eq!(reasons, [Reason::NotTried, Reason::ReplacementUnknown("down".into())]);
}

#[test]
fn a_failed_read_neither_restarts_the_minimum_nor_lets_it_last_for_ever() {
    let after_a_failure = || {
        let mut evictor = evictor(&["a"], 1);
        evictor.evicts(0, "a", &["a", "b"], Ok(()));
        evictor.at(0, sees(set(90, &["b", "x"])));
        evictor.after_a_pause(79, sees(set(90, &["b", "x"])));
        assert_eq!(
            evictor.after_a_pause(80, Event::Followed(Err("down".into()))),
            Some(Step::Pause)
        );
        evictor
    };
    assert_eq!(after_a_failure().after_a_pause(90, sees(set(90, &["b", "x"]))), None);
    assert_eq!(after_a_failure().after_a_pause(139, Event::Followed(Err("down".into()))), None);
}

#[test]
fn a_pod_that_is_to_be_scaled_away_stands_in_for_no_other() {
    let owner = json!({"kind": "StatefulSet", "spec": {"replicas": 2}});
    let case = case_in(set_of(owner, &["db-0", "db-1?", "db-2"]), "db-0");
    assert_eq!(verdict(&case), Err(Reason::Unavailable { ready: 1, wanted: 2 }));
}

#[test]
fn a_host_path_or_a_full_pool_keeps_only_a_pod_that_has_a_node() {
    let mut case = case_in(set(0, &["a", "b"]), "a");
    case.unschedulable = Some(name("other"));
    assert_eq!(verdict(&case), Err(Reason::PoolFull(name("other"))));
    case.pod.live.storage.host_path = Some("/data".into());
    assert_eq!(verdict(&case), Err(Reason::HostPath("/data".into())));
    case.pod.live.node = None;
    assert_eq!(verdict(&case), Ok(()));
}

fn scaled(replicas: usize, pods: &[&str]) -> Set {
    set_of(json!({"kind": "ReplicaSet", "spec": {"replicas": replicas}}), pods)
}

#[test]
fn a_pod_from_before_an_eviction_is_not_its_replacement() {
    let mut evictor = evictor(&["a", "b"], 2);
    evictor.evicts(0, "a", &["a", "b"], Ok(()));
    evictor.at(0, sees(set(0, &["b", "x?"])));
    evictor.at(1, examined(case_in(scaled(3, &["b", "h", "x?"]), "b")));
    evictor.at(1, Event::Answered(Ok(())));
    assert_eq!(evictor.at(1, sees(scaled(3, &["h", "x", "y?"]))), Some(Step::Pause));
    assert_eq!(evictor.after_a_pause(61, sees(scaled(3, &["h", "x", "y?"]))), None);
    assert_eq!(evictor.finish().left[0].reason, Reason::ReplacementUnready("y".into()));
}

#[test]
fn a_pod_of_a_scale_up_hides_no_replacement() {
    let mut evictor = evictor(&["a"], 1);
    evictor.evicts(0, "a", &["a", "b"], Ok(()));
    assert_eq!(evictor.at(0, sees(scaled(3, &["b", "h", "x?"]))), Some(Step::Pause));
    assert_eq!(evictor.after_a_pause(1, sees(scaled(3, &["b", "h", "x"]))), None);
}

#[test]
fn an_earlier_flight_leaves_a_later_one_its_only_choice() {
    let mut evictor = evictor(&["a", "b"], 2);
    evictor.evicts(0, "a", &["a", "b"], Ok(()));
    evictor.at(0, sees(set(0, &["b"])));
    evictor.evicts(0, "b", &["b", "y?"], Ok(()));
    assert_eq!(evictor.at(1, sees(set(0, &["x", "y"]))), None);
    let new = evictor.finish().moved.into_iter().map(|moved| moved.replacement.unwrap().name);
    assert_eq!(new.collect::<Vec<_>>(), ["y", "x"]);
}

#[test]
fn a_rollout_that_takes_over_is_awaited_and_is_no_move() {
    let deployment = |available: usize| {
        let status = json!({"replicas": 1, "updatedReplicas": 1, "availableReplicas": available});
        set_of(json!({"kind": "Deployment", "spec": {"replicas": 1}, "status": status}), &[])
    };
    let replica_set = |pods: &[&str]| {
        let owners = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "controller": true}]);
        let set =
            json!({"metadata": {"ownerReferences": owners}, "spec": {"replicas": pods.len()}});
        Set { deployment: Some(deployment(1).owner), ..set_of(set, pods) }
    };
    for emptied_or_gone in [sees(replica_set(&[])), Event::Followed(Ok(None))] {
        let mut evictor = evictor(&["a"], 1);
        evictor.at(0, examined(case_in(replica_set(&["a"]), "a")));
        evictor.at(0, Event::Answered(Ok(())));
        let step = evictor.at(0, emptied_or_gone);
        assert!(matches!(step, Some(Step::Follow(_, owner)) if owner.kind == "Deployment"));
        assert_eq!(evictor.at(0, sees(deployment(0))), Some(Step::Pause));
        assert_eq!(evictor.after_a_pause(1, sees(deployment(1))), None);
        let Eviction { stopped, moved, left, .. } = evictor.finish();
        assert_eq!((stopped, moved.len(), left[0].evicted), (None, 0, true));
        assert_eq!(left[0].reason, Reason::RolledOut);
    }
}

#[test]
fn a_replacement_that_is_on_its_way_keeps_the_last_room() {
    let crowded = |pod: &str, siblings: &[&str]| {
        let node = json!({"metadata": {"name": "new"}, "status": {"allocatable": {"pods": 1}}});
        let nodes = Arc::new(vec![serde_json::from_value::<Node>(node).unwrap()].into());
        let mut case = Case { nodes, ..case_in(set(0, siblings), pod) };
        case.new_pod.as_mut().unwrap().occupant = occupant(&json!({"spec": {}}));
        examined(case)
    };
    let mut evictor = evictor(&["a", "b"], 2);
    assert_eq!(evictor.at(0, crowded("a", &["a", "b"])), Some(Step::Evict(name("a"), "a".into())));
    evictor.at(0, Event::Answered(Ok(())));
    evictor.at(0, sees(set(0, &["b"])));
    assert_eq!(evictor.at(0, crowded("b", &["b"])), Some(Step::Pause));

    // It has gone to another node after all.
    assert_eq!(evictor.after_a_pause(1, sees(set(0, &["b", "x"]))), Some(Step::Examine(name("b"))));
    assert_eq!(evictor.at(1, crowded("b", &["b", "x"])), Some(Step::Evict(name("b"), "b".into())));
}

#[test]
fn anti_affinity_by_zone_rules_out_a_node_pool_that_has_no_other_zone() {
    let verdict_with = |zones: &[&str]| {
        let zone = "topology.kubernetes.io/zone";
        let requirements = json!([{"key": zone, "operator": "In", "values": zones}]);
        let pool = json!({"spec": {"template": {"spec": {"requirements": requirements}}}});
        let pool: NodePool = serde_json::from_value(pool).unwrap();
        let taints = json!([{"key": "old", "effect": "NoSchedule"}]);
        let old =
            json!({"metadata": {"name": "old", "labels": {zone: "a"}}, "spec": {"taints": taints}});
        let nodes = vec![serde_json::from_value(old).unwrap(), Node::from(pool)];

        let term = json!({"topologyKey": zone, "labelSelector": {}});
        let apart = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
        let replica = occupant(&json!({"spec": {"affinity": {"podAntiAffinity": apart}}}));
        let mut occupancy = Occupancy::default();
        occupancy.insert("b".into(), "old".into(), replica.clone());
        let mut case = Case { nodes: Arc::new(nodes.into()), ..case_in(set(0, &["a", "b"]), "a") };
        case.new_pod.as_mut().unwrap().occupant = replica;
        case.destination(Ok(&occupancy)).unwrap().map(drop)
    };
    assert_eq!(verdict_with(&["a"]), Err(Reason::Crowded(occupancy::Crowding::AntiAffinity)));
    assert_eq!(verdict_with(&["a", "b"]), Ok(()));
}

fn occupant(pod: &Value) -> Occupant {
    let json = pod.to_string();
    let workload = Workload::new(Kind::Pod, "shop", serde_json::from_str(&json).unwrap(), &json);
    Occupant::new(&workload.unwrap(), serde_json::from_str(&json).unwrap())
}
