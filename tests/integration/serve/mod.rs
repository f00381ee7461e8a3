//! `podplacer serve` as a process, with no cluster.

mod lifecycle;
mod limits;
mod previews;
mod reloads;
mod requests;

use std::process::Command;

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

/// Has bash run `before`, and then become `command` with `more` arguments.
fn in_shell(command: &mut Command, before: &str, more: &str) {
    let mut shell = Command::new("bash");
    shell.args(["-c", &format!("{before}\nexec \"$0\" \"$@\" {more}")]);
    shell.arg(command.get_program()).args(command.get_args());
    shell.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.current_dir(command.get_current_dir().expect("it has its own"));
    *command = shell;
}
