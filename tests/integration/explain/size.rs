//! Output that is too large to hold is printed as it is made.

use serde_json::json;

use super::{explain, stream};
use crate::support::{Object, deployment};

#[test]
fn a_long_report_is_whole_and_is_not_held_back() {
    let rule = |n| json!({"name": format!("r{n}"), "match": {"podSelector": format!("app=a{n}")}, "schedulerName": "s"});
    let rules = json!((0..300).map(rule).collect::<Vec<_>>()).to_string();
    let mut objects: Vec<_> = (0..200).map(|n| deployment("apps", &format!("a{n}"))).collect();
    let report = explain(&rules, stream(&objects), &["-ojson"]).exits(0).json();
    assert_eq!(report.items("/workloads").len(), 200);
    assert_eq!(report["workloads"][199]["rules"][199]["applies"], true);

    // Only output that has been printed already can outlast an error.
    objects.push(deployment("apps", "broken").with_pod_spec(json!({"tolerations": 1})));
    assert!(explain(&rules, stream(&objects), &["-ojson"]).exits(2).stdout.len() > 8 << 20);
    explain(&rules, stream(&objects[199..]), &["-ojson"]).fails_with(&["broken cannot be read"]);
}
