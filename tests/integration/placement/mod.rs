//! What a policy does to a workload, through the webhook. Each case reads as a sentence.

mod affinity;
mod controllers;
mod expressions;
mod intent;
mod matching;
mod merging;
mod more_fields;
mod never_worse_off;
mod records;
mod removal;
mod variables;

use serde_json::{Value, json};

use crate::support::{Object, Webhook, job, patched, pod, policy, review, yaml};

fn under(rules: &str) -> Webhook {
    Webhook::serving(policy(rules))
}

/// A Pod whose spec also has these fields.
fn pod_with(spec: &str) -> Value {
    pod("apps", "web").with_pod_spec(yaml(spec))
}

fn job_with(spec: &str) -> Value {
    job("apps", "once").with_pod_spec(yaml(spec))
}

/// The Pod that a Job's controller would create.
fn pod_of(job: &Value) -> Value {
    pod("apps", "once-x").with(job.template().clone())
}

struct Case {
    before: Value,
    response: Value,
}

impl Webhook {
    #[track_caller]
    fn given(&self, workload: Value) -> Case {
        let response = self.ask("/mutate", &review(&workload));
        if response["allowed"] == true {
            let once = patched(&workload, &response);
            assert_eq!(self.admit(&once), once, "a second pass changed it");
        }
        Case { before: workload, response }
    }
}

impl Case {
    /// These fields of the Pod spec end up just so, and the others as they were.
    #[track_caller]
    fn gets(&self, fields: &str) -> &Self {
        let mut expected = self.before.template()["spec"].clone();
        for (name, value) in yaml(fields).as_object().expect("a map of fields") {
            expected[name] = value.clone();
        }
        assert_eq!(self.after().template()["spec"], json!({}).with(expected));
        self
    }

    #[track_caller]
    fn is_left_alone(&self) -> &Self {
        assert_eq!(self.after(), self.before);
        self
    }

    #[track_caller]
    fn with_warning(&self, warning: &str) {
        assert_eq!(self.response["warnings"], json!([format!("podplacer: {warning}")]));
    }

    #[track_caller]
    fn without_warning(&self) {
        assert_eq!(self.response["warnings"], Value::Null);
    }

    #[track_caller]
    fn is_denied(&self, message: &str) {
        assert_eq!(self.response["allowed"], false);
        assert_eq!(self.response["status"]["code"], 403);
        assert_eq!(self.response["status"]["message"], message);
    }

    #[track_caller]
    fn after(&self) -> Value {
        patched(&self.before, &self.response)
    }
}
