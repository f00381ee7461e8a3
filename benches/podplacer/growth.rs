//! What a review costs when one of its lists, or of the policy's, is ten times as long.

use serde_json::{Value, json};

use crate::report::{at_most, interleaved};
use crate::shapes::{SHAPES, Shape};
use crate::support::Webhook;

/// Sorted maps and colder caches add a little to the tenfold.
const TARGET: f64 = 15.0;
/// Enough that one tick more or less matters little.
const TICKS: u32 = 15;

pub fn run() {
    for Shape { name, length, make } in SHAPES {
        let subjects = [length, 10 * length].map(|length| {
            let (rules, review) = make(length);
            let policy = json!({"version": 1, "rules": rules});
            (Webhook::serving(policy.to_string()), review.to_string())
        });
        let [short, long] =
            interleaved(3, &subjects, |(webhook, review)| cpu_time(webhook, review));
        let what = format!("{name}: {} ({:.0} ms) against {length}", 10 * length, long.median());
        at_most(what, &long.over(&short), TARGET);
    }
    let policies = [1000, 10_000].map(controllers_with_rules);
    let [few, many] =
        interleaved(3, &policies, |policy| f64::from(Webhook::serving(policy).cpu_ticks()));
    at_most("Starting with 10000 controllers and rules against 1000", &many.over(&few), TARGET);
}

/// Each rule names one controller.
fn controllers_with_rules(count: usize) -> String {
    let pair = |i| -> (Value, Value) {
        let name = format!("c{i}");
        let components = json!([{"name": "main", "match": {"namespace": name}}]);
        let rule = json!({"name": name, "match": {"controller": name}, "schedulerName": "s"});
        (json!({"name": name, "components": components}), rule)
    };
    let (controllers, rules): (Vec<_>, Vec<_>) = (0..count).map(pair).unzip();
    json!({"version": 1, "controllers": controllers, "rules": rules}).to_string()
}

/// The server's milliseconds for one review.
fn cpu_time(webhook: &Webhook, review: &str) -> f64 {
    let (mut connection, before, mut reviews) = (webhook.connect(), webhook.cpu_ticks(), 0);
    while webhook.cpu_ticks() < before + TICKS {
        let answer = connection.post("/mutate", review.as_bytes());
        assert_eq!(answer.status, 200, "{}", answer.body);
        assert!(!answer.body.contains("cannot be read"), "{}", answer.body);
        reviews += 1;
    }
    f64::from(10 * (webhook.cpu_ticks() - before)) / f64::from(reviews)
}
