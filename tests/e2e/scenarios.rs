//! Runs several scenarios in one test, so that they share its control plane.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Makes each of the given calls in turn, even after one has failed. The test then fails with the
/// names of all that did.
macro_rules! scenarios {
    ($($call:expr),+ $(,)?) => {
        $crate::scenarios::run_all(&[$((stringify!($call), &|| $call)),+])
    };
}
pub(crate) use scenarios;

#[track_caller]
pub fn run_all(scenarios: &[(&str, &dyn Fn())]) {
    let mut failed = Vec::new();
    for (name, scenario) in scenarios {
        println!("scenario {name}");
        if catch_unwind(AssertUnwindSafe(scenario)).is_err() {
            failed.push(*name);
        }
    }
    assert!(failed.is_empty(), "these scenarios failed:\n{}", failed.join("\n"));
}

#[test]
#[should_panic(expected = "these scenarios failed:\nfail(1)\nfail(2)")]
fn a_failure_hides_no_later_scenario() {
    let fail = |number: u8| assert_eq!(number, 0);
    scenarios![fail(1), fail(0), fail(2)];
}
