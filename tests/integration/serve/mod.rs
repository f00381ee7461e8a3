//! `podplacer serve` as a process, with no cluster.

mod lifecycle;
mod limits;
mod reloads;
mod requests;

use crate::support::{Object, Webhook, pod, policy, review};

fn to_pool(pool: &str) -> String {
    policy(&format!("- {{name: {pool}, nodeSelector: {{pool: {pool}}}}}"))
}

fn pool_given_by(webhook: &Webhook) -> String {
    webhook.admit(&pod("apps", "web")).text("/spec/nodeSelector/pool").to_owned()
}

fn ordinary_review() -> Vec<u8> {
    review(&pod("apps", "web")).to_string().into_bytes()
}
