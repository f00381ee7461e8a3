//! Runs several scenarios in one test, so that they share its control plane.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Makes each of the given calls in turn, even after one has failed. The test then fails with the
/// names of all that did.
macro_rules! scenarios {
    ($($call:expr),+ $(,)?) => {
        $crate::support::run_all(&[$((stringify!($call), &|| { $call; })),+])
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
