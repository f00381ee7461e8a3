//! A policy changes in one step: podplacer and the API server move to a new version together.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{panic, thread};

use proptest::sample::select;
use serde_json::{Value, json};

use super::upkeep::{let_podplacer_write, wait_until_current};
use super::{claiming, enabled, wait_for_admission, wait_for_refusal};
use crate::support::{
    Cluster, Object, REQUIRED, Ran, Release, Seeded, Signal, eventually, pod, stdout_of, wait_until,
};

/// Where the metadata of a Lease name the sets of reservations that its replica relies on.
const SETS: &str = "/annotations/podplacer.io~1reservation-sets";

const EDITS: u32 = 36;
/// Bounds the load. No run comes near it.
const MOST_ROUNDS: usize = 200_000;

/// The rule and the `allow` entry both name the pool, so renaming it takes both.
fn renaming(pool: &str, more_entries: &str) -> String {
    format!(
        "
version: 1
rules:
  - {{name: pool, nodeSelector: {{pool: {pool}}}, tolerations: [{{key: dedicated, value: {pool}}}]}}
reservations:
  - {{name: pools, taint: dedicated, allow: [{{value: {pool}, namespace: [shop, probe, unplaced]}}, {more_entries}]}}
"
    )
}

/// Two replicas, with the pool `first` in force. Invalid ConfigMaps can be stored.
fn two_replicas<'a>(cluster: &'a Cluster, values: &Value) -> Release<'a> {
    cluster.add_namespace("shop", REQUIRED);
    cluster.add_namespace("outsider", "");
    let release = Release::running(cluster, &enabled().with(values.clone()));
    release.start_replica();
    if values["policy"].is_null() {
        release.apply_policy("pools", &renaming("first", ""));
    }
    wait_for_only(cluster, "first", "bank");
    cluster.api.delete(&release.object("ValidatingWebhookConfiguration").path());
    let invalid = release.policy_config_map("typo", "rulez: []");
    wait_for_admission(cluster, &invalid);
    release
}

/// Waits until new Pods get `pool`, and the API server allows nothing else.
#[track_caller]
fn wait_for_only(cluster: &Cluster, pool: &str, withdrawn: &str) {
    wait_until(&format!("Pods get the pool {pool}"), || {
        pool_of_a_new_pod(cluster).is_ok_and(|got| got == pool)
    });
    wait_for_refusal(cluster, &claiming("shop", withdrawn), &format!("may have: [{pool}]"));
}

/// The error says how the Pod was refused or misplaced.
fn pool_of_a_new_pod(cluster: &Cluster) -> Result<String, String> {
    let reply = cluster.api.dry_run(&pod("shop", "web"));
    let pool = reply.body.text("/spec/nodeSelector/pool");
    let is_placed =
        reply.is_success() && reply.body.added_tolerations() == [format!("dedicated={pool}")];
    if is_placed { Ok(pool.to_owned()) } else { Err(format!("{reply:?}")) }
}

/// Sends Pods and intruders without pause during `edits`, and returns the pools that the Pods got.
/// It fails if a Pod is refused or misplaced, or an intruder is admitted.
#[track_caller]
fn under_traffic(cluster: &Cluster, edits: impl FnOnce()) -> BTreeSet<String> {
    let is_over = AtomicBool::new(false);
    let send = || {
        let (mut pools, mut faults, mut rounds) = (BTreeSet::new(), Vec::new(), 0);
        while !is_over.load(Relaxed) && rounds < MOST_ROUNDS {
            rounds += 1;
            let pool = pool_of_a_new_pod(cluster).inspect_err(|fault| faults.push(fault.clone()));
            let tried = pool.as_deref().unwrap_or("first");
            for intruder in [claiming("outsider", tried), claiming("shop", "bank")] {
                if cluster.api.dry_run(&intruder).is_success() {
                    faults.push(format!("an intruder was admitted: {intruder}"));
                }
            }
            pools.extend(pool);
        }
        (pools, faults, rounds)
    };
    let (pools, faults, rounds) = thread::scope(|scope| {
        let sender = scope.spawn(send);
        let result = panic::catch_unwind(panic::AssertUnwindSafe(edits));
        is_over.store(true, Relaxed);
        result.unwrap_or_else(|panic| panic::resume_unwind(panic));
        sender.join().expect("the API server answers")
    });
    println!(
        "{rounds} Pods in {} pools, {} intruders, {} faults",
        pools.len(),
        2 * rounds,
        faults.len()
    );
    assert_eq!(faults.first(), None, "{} faults in {rounds} rounds", faults.len());
    pools
}

fn replace_by_force(cluster: &Cluster, config_map: &Value) {
    let mut kubectl = cluster.kubectl(&["replace", "--force", "-f", "-"]);
    Ran::with_input(&mut kubectl, config_map.to_string()).exits(0);
}

#[derive(Clone, Copy, Debug)]
enum Edit {
    Rename,
    RenameBack,
    /// Adds an entry under `allow`, or takes it out again.
    Entry,
    /// Adds or removes the reservation of a second ConfigMap.
    SecondMap,
    Mistype,
    NeverValid,
    ReplaceByForce,
    /// Takes away the right to write the generated policy, or gives it back.
    Writes,
    Restart,
}

#[test]
#[ignore = "needs a control plane: make test"]
fn no_series_of_edits_refuses_a_pod_or_admits_an_intruder() {
    use Edit::*;
    let cluster = Cluster::start();
    let release = two_replicas(&cluster, &json!({}));
    let mut random = Seeded::new(EDITS);
    let others =
        [RenameBack, Entry, SecondMap, Mistype, NeverValid, ReplaceByForce, Writes, Restart];
    let kinds = select([&[Rename; 4][..], &others].concat());
    let (mut pools, mut entry) = (vec!["first".to_owned()], "");
    let (mut has_second, mut may_write) = (false, true);
    let store =
        |name: &str, policy: &str| cluster.api.apply(&release.policy_config_map(name, policy));

    let seen = under_traffic(&cluster, || {
        for number in 0..random.cases() {
            // Each kind comes at least once, whatever the seed.
            let edit = others.get(number as usize / 2).filter(|_| number % 2 == 1);
            let edit = edit.copied().unwrap_or_else(|| random.draw(&kinds));
            match edit {
                Rename => pools.push(format!("pool-{number}")),
                RenameBack => pools.push(pools[pools.len().saturating_sub(2)].clone()),
                Entry => entry = if entry.is_empty() { "{value: spare}" } else { "" },
                _ => {}
            }
            let latest = renaming(pools.last().unwrap(), entry);
            match edit {
                Rename | RenameBack | Entry => drop(store("pools", &latest)),
                SecondMap => {
                    has_second = !has_second;
                    let mode = if has_second { "enforce" } else { "audit" };
                    store(
                        "second",
                        &format!(
                            "{{version: 1, reservations: [{{name: b, taint: b, mode: {mode}}}]}}"
                        ),
                    );
                }
                Mistype => drop(store("pools", &latest.replace("taint", "tiant"))),
                NeverValid => drop(store("typo", &format!("rulez: {number}"))),
                ReplaceByForce => {
                    replace_by_force(&cluster, &release.policy_config_map("pools", &latest))
                }
                Writes => {
                    may_write = !may_write;
                    let_podplacer_write(&cluster, may_write);
                }
                Restart => {
                    let old = release.replica();
                    release.start_replica();
                    old.signal(Signal::TERM);
                    assert!(old.wait_for_exit().success());
                }
            }
            // A failure of writes ends soon, so that most edits get somewhere.
            if !may_write && !matches!(edit, Writes) && random.draw(&(0..2)) == 0 {
                may_write = true;
                let_podplacer_write(&cluster, true);
            }
            // The pauses are part of the input: they put the next edit at each step of this one.
            let pause = random.draw(&select(vec![None, None, Some(0), Some(200), Some(2000)]));
            match pause {
                None if may_write && matches!(edit, Rename | RenameBack) => {
                    wait_until("a replica switches", || {
                        pool_of_a_new_pod(&cluster).as_ref() == Ok(pools.last().unwrap())
                    });
                }
                pause => thread::sleep(Duration::from_millis(pause.unwrap_or(1000))),
            }
        }
        let_podplacer_write(&cluster, true);
        store("pools", &renaming("last", ""));
        wait_for_only(&cluster, "last", pools.last().unwrap());
    });
    assert!(seen.len() >= 5, "{seen:?}");
}

#[test]
#[ignore = "needs a control plane: make test"]
fn helm_renames_a_pool_and_rolls_back() {
    let cluster = Cluster::start();
    let release = two_replicas(&cluster, &json!({"policy": renaming("first", "")}));
    under_traffic(&cluster, || {
        release.upgrade(&enabled().with(json!({"policy": renaming("second", "")})));
        wait_for_only(&cluster, "second", "first");
        stdout_of(&mut cluster.helm(&["rollback", "podplacer", "-n=podplacer-system"]));
        wait_for_only(&cluster, "first", "second");
    });
}

#[test]
#[ignore = "needs a control plane: make test"]
fn an_edit_that_cannot_be_written_leaves_the_old_version_in_force() {
    let cluster = Cluster::start();
    let release = two_replicas(&cluster, &json!({}));
    let has_copy_of = |pool: &str| {
        let all = cluster.api.list("/api/v1/namespaces/podplacer-system/configmaps");
        let mut copies = all.iter().filter(|one| one.name().starts_with("podplacer-last-good-"));
        copies.any(|copy| copy.to_string().contains(pool))
    };
    let seen = under_traffic(&cluster, || {
        let_podplacer_write(&cluster, false);
        cluster.api.apply(&release.policy_config_map("pools", &renaming("second", "")));
        wait_until_current(&release, 0);
        let starter = release.start_replica();
        let line = starter.wait_for_log(|line| line["message"] == "reservations not updated");
        assert!(line.text("/error").contains("forbidden"), "{line}");
        assert!(has_copy_of("first") && !has_copy_of("second"));

        // An edit that needs no widening does not wait.
        release.apply_policy("pools", &(renaming("first", "") + "# edited"));
        cluster.api.apply(&release.policy_config_map("pools", &renaming("second", "")));
    });
    assert_eq!(seen, ["first".to_owned()].into());

    under_traffic(&cluster, || {
        let_podplacer_write(&cluster, true);
        wait_for_only(&cluster, "second", "first");
    });
    wait_until("the new version is copied", || has_copy_of("second"));

    // Once the reservations are lifted, rules wait for nothing.
    cluster.api.delete("/apis/rbac.authorization.k8s.io/v1/clusterroles/podplacer-reservations");
    wait_for_admission(&cluster, &claiming("shop", "bank"));
    release.apply_policy("pools", &renaming("third", ""));
    assert_eq!(pool_of_a_new_pod(&cluster), Ok("third".into()));
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_config_map_that_cannot_be_loaded_freezes_and_lifts_nothing() {
    let cluster = Cluster::start();
    let release = two_replicas(&cluster, &json!({}));
    let other = "{version: 1, reservations: [{name: gpus, taint: gpu}]}";
    let on_gpus = pod("shop", "p").with_pod_spec(json!({"tolerations": [{"key": "gpu"}]}));
    release.apply_policy("gpus", other);
    wait_for_refusal(&cluster, &on_gpus, "reservation gpus");

    // While podplacer is down, the ConfigMap is recreated with a typo, and its last good copy goes.
    release.stop();
    replace_by_force(
        &cluster,
        &release.policy_config_map("gpus", &other.replace("taint", "tiant")),
    );
    cluster.api.apply(&release.policy_config_map("typo", "rulez: []"));
    release.start_replica();
    release.wait_until_called_for("shop");
    under_traffic(&cluster, || {
        cluster.api.apply(&release.policy_config_map("pools", &renaming("second", "")));
        wait_for_only(&cluster, "second", "first");
    });
    assert!(cluster.api.dry_run(&on_gpus).refused().contains("reservation gpus"));

    cluster.api.delete(&release.policy_config_map("gpus", "").path());
    wait_for_admission(&cluster, &on_gpus);
}

#[test]
#[ignore = "needs a control plane: make test"]
fn narrowing_waits_for_a_live_replica_and_not_for_a_dead_one() {
    let cluster = Cluster::start();
    let release = two_replicas(&cluster, &json!({}));
    let leases =
        || cluster.api.list("/apis/coordination.k8s.io/v1/namespaces/podplacer-system/leases");
    // A third Lease stands for a replica that never switches.
    let relied_on = eventually("a replica has announced its set", || {
        let mut all = leases().into_iter().map(|mut lease| lease["metadata"].take());
        all.find(|metadata| metadata.text(SETS).len() == 16)
    });
    let laggard = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {
        "labels": relied_on["labels"], "annotations": relied_on["annotations"],
    }});
    let laggard = laggard.named("podplacer-laggard").within("podplacer-system");
    let signs = std::cell::Cell::new(0);
    let give_a_sign = || {
        signs.set(signs.get() + 1);
        cluster
            .api
            .apply(&laggard.clone().with(json!({"spec": {"leaseTransitions": signs.get()}})));
    };
    cluster.add_namespace("unplaced", "");
    let allows = |pool| cluster.api.dry_run(&claiming("unplaced", pool)).is_success();

    give_a_sign();
    release.apply_policy("pools", &renaming("second", ""));
    wait_until("both replicas rely on the new set alone", || {
        give_a_sign();
        let is_done = |lease: &Value| {
            let sets = lease["metadata"].text(SETS);
            sets != relied_on.text(SETS) && !sets.contains(',')
        };
        leases().iter().filter(|lease| is_done(lease)).count() == 2
    });
    for _ in 0..10 {
        give_a_sign();
        assert!(allows("first") && allows("second"));
        thread::sleep(Duration::from_millis(300));
    }
    wait_until("the laggard is overruled", || {
        give_a_sign();
        !allows("first")
    });

    // It falls silent, and a replica that stops takes its Lease along.
    release.apply_policy("pools", &renaming("third", ""));
    wait_for_only(&cluster, "third", "second");
    release.stop();
    assert!(leases().iter().all(|lease| lease.name() == "podplacer-laggard"));
}
