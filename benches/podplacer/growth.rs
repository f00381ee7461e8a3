//! What a review costs when one of its lists, or of the policy's, is ten times as long.

use serde_json::json;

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
