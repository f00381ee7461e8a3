//! Loading a policy: how the time grows, and what a reload does to the reviews around it.

use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::h2load::{Load, Timing};
use crate::report::{Rounds, at_most, interleaved, note};
use crate::support::{Object, Server, Webhook, wait_until};
use crate::work::{self, Keyed};

/// By the server's own clock, since its log arrives in batches.
fn last_in_force(server: &Server) -> Timestamp {
    let log = server.output();
    let line = log.lines().rfind(|line| line.contains("policy in force")).expect("it has a policy");
    let line: Value = serde_json::from_str(line).expect("the log is JSON");
    line.text("/timestamp").parse().expect("a timestamp")
}

fn millis_between(start: Timestamp, end: Timestamp) -> f64 {
    end.duration_since(start).as_secs_f64() * 1000.0
}

pub fn scaling() {
    let policies =
        [0, 1000, 10_000].map(|count| Webhook::files(work::rules(count, Keyed::Build)).0);
    let [none, some, many] = interleaved(21, &policies, |files| {
        let started = Timestamp::now();
        millis_between(started, last_in_force(&Server::start(&mut Webhook::command(files))))
    });
    let (some, many) = (some.minus(&none), many.minus(&none));
    note(
        "Milliseconds to load 1,000 rules, and 10,000",
        format_args!("{:.0}, {:.0}", some.median(), many.median()),
    );
    at_most("Time to load ten times the rules", &many.over(&some), 11.0);
}

pub fn under_load() {
    const REVIEWS: u32 = 30_000;
    let rules = work::rules(10_000, Keyed::Build);
    let webhook = Webhook::serving(&rules);
    let load = Load::on(&webhook, &work::pod(1));
    let p99 = |timings: &[Timing]| {
        Rounds(timings.iter().map(|timing| timing.micros).collect()).percentile(99)
    };

    let [mut steady, mut reloading, mut delays] = [const { Rounds(Vec::new()) }; 3];
    for round in 0..9 {
        steady.0.push(p99(&load.timings(REVIEWS)));
        let before = webhook.metrics().policy_hash();
        let (mut timings, edited) = thread::scope(|scope| {
            let timings = scope.spawn(|| load.timings(REVIEWS));
            thread::sleep(Duration::from_millis(300));
            let edited = Timestamp::now();
            webhook.files.write("policy.yaml", format!("{rules}# edit {round}\n"));
            (timings.join().expect("no review fails"), edited)
        });
        wait_until("the edit is in force", || {
            webhook.metrics().policy_hash() != before && last_in_force(&webhook) > edited
        });
        // Only the reviews from the edit until it is in force count, so calm ones cannot dilute them.
        let in_force = last_in_force(&webhook);
        timings.retain(|timing| {
            (edited.as_microsecond()..=in_force.as_microsecond()).contains(&timing.start)
        });
        reloading.0.push(p99(&timings));
        delays.0.push(millis_between(edited, in_force));
    }
    note(
        "p99 in microseconds: steady, during a reload; none failed",
        format_args!("{}, {}", steady.median(), reloading.median()),
    );
    at_most(
        "p99 during a reload of 10,000 rules, against the steady one",
        &reloading.over(&steady),
        2.0,
    );
    at_most("Milliseconds from that edit until it is in force", &delays, 1000.0);
    note("Peak MiB over nine reloads", webhook.memory_kib("VmHWM") / 1024);
    note("  MiB of heap after them", webhook.memory_kib("RssAnon") / 1024);
}
