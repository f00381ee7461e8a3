//! The test of `scenarios!` itself, which cannot be in `support` since every binary includes that.

use crate::support::scenarios;

#[test]
#[should_panic(expected = "these scenarios failed:\nfail(1)\nfail(2)")]
fn a_failure_hides_no_later_scenario() {
    let fail = |number: u8| assert_eq!(number, 0);
    scenarios![fail(1), fail(0), fail(2)];
}
