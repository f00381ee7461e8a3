//! An OIDC refresh token is good for one use, so losing its successor would log kubectl out too.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;

use super::oidc::{Issuer, SETTINGS, expired_token};
use super::{Laptop, look_up};
use crate::support::{Cluster, Object, Ran, binary, policy, wait_until, yaml};

/// An issuer whose first token has expired already. The second token comes after `delay`.
fn issuer_of_two(id_token: &str, delay: impl Fn() + Send + Sync + 'static) -> Issuer {
    let id_token = id_token.to_owned();
    Issuer::issuing("client_id".into(), move |number| {
        if number == 1 {
            return expired_token();
        }
        delay();
        id_token.clone()
    })
}

fn refresh_token(laptop: &Laptop) -> String {
    let text = fs::read_to_string(laptop.path()).expect("it is UTF-8");
    yaml(&text).text(&format!("{SETTINGS}/refresh-token")).into()
}

/// The refresh takes longer than a call may.
pub fn a_command_waits_for_a_slow_one(cluster: &Cluster, id_token: &str) {
    let issuer = issuer_of_two(id_token, || thread::sleep(Duration::from_secs(11)));
    let laptop = issuer.laptop(cluster, json!({}));
    laptop.both_work();
    assert_eq!((issuer.refreshes(), refresh_token(&laptop).as_str()), (2, "s3cret-2"));
}

pub fn one_outlives_the_review_that_began_it(cluster: &Cluster, id_token: &str) {
    let gate = Arc::new(Mutex::new(()));
    let (closed, gate) = (gate.lock(), Arc::clone(&gate));
    let issuer = issuer_of_two(id_token, move || drop(gate.lock()));
    let laptop = issuer.laptop(cluster, json!({}));
    let webhook = laptop.webhook();
    assert_ne!(look_up(&webhook, "first"), 200);
    wait_until("the cause is logged", || webhook.output().contains("still logging in"));

    drop(closed);
    wait_until("a look-up works", || look_up(&webhook, "second") == 200);
    assert_eq!((issuer.refreshes(), refresh_token(&laptop).as_str()), (2, "s3cret-2"));
}

pub fn kubectls_is_taken_up(cluster: &Cluster, id_token: &str) {
    let issuer = issuer_of_two(id_token, || {});
    let laptop = issuer.laptop(cluster, json!({}));
    let webhook = laptop.webhook();
    laptop.kubectl().exits(0);
    assert_eq!(issuer.refreshes(), 2);
    assert_eq!((look_up(&webhook, "first"), issuer.refreshes()), (200, 2));
}

pub fn one_is_stored_in_a_utf_16_kubeconfig(cluster: &Cluster, id_token: &str) {
    let issuer = Issuer::start(id_token.into(), "client_id".into());
    let laptop = issuer.laptop(cluster, json!({}));
    let text = format!("\u{feff}{}", laptop.kubeconfig);
    let bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    laptop.home.write(".kube/config", bytes);
    laptop.both_work();
    assert_eq!((issuer.refreshes(), refresh_token(&laptop).as_str()), (1, "s3cret-1"));
}

pub fn none_is_made_without_the_lock(cluster: &Cluster, id_token: &str) {
    let issuer = Issuer::start(id_token.into(), "client_id".into());
    // A read-only directory would not stop root, but a name with no room for `.lock` does.
    let name = "a".repeat(255);
    let laptop = issuer.laptop(cluster, json!({})).with_variable("KUBECONFIG", &name);
    laptop.home.write(&name, laptop.kubeconfig.to_string());
    laptop.fails_with(&["cannot be locked in its directory"], "s3cret");
    assert_eq!(issuer.refreshes(), 0);
}

pub fn a_full_disk_leaves_the_kubeconfig_whole(cluster: &Cluster, id_token: &str) {
    let issuer = Issuer::start(id_token.repeat(4), "client_id".into());
    let laptop = issuer.laptop(cluster, json!({}));
    let before = laptop.kubeconfig.to_string();
    let blocks = before.len() / 512 + 1;
    let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" drift --policy=-");
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().args(["-c", &script]).arg(binary().get_program());
    Ran::with_input(&mut laptop.at_home(shell), policy("- {name: a, skip: true}"))
        .fails_with(&[".kube/config cannot be written"]);
    assert_eq!(fs::read_to_string(laptop.path()).expect("it is still there"), before);
}
