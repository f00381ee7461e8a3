//! Files that change under a running server.

use std::fs;
use std::os::unix::fs::symlink;

use time::{Duration, OffsetDateTime};

use super::{in_shell, ordinary_review, pool_given_by, to_pool};
use crate::support::{Certificate, Connection, Object, Scratch, Webhook, policy, wait_until};

#[test]
fn an_edit_takes_effect_and_a_bad_one_leaves_the_last_good_policy() {
    let webhook = Webhook::serving(to_pool("a"));
    let needs_cluster = policy("- {name: r, match: {owner: {kind: Job}}, skip: true}");
    let mut before = "a";
    for (bad, cause, next) in [
        (Some("version: 1\nrulez: []"), "policy.yaml:2: unknown field", "b"),
        (Some(""), "the policy is empty", "c"),
        (Some(&needs_cluster), "needs a cluster", "d"),
        (None, "cannot read policy.yaml", "e"),
    ] {
        bad.map_or_else(
            || fs::remove_file(webhook.policy_file()),
            |text| fs::write(webhook.policy_file(), text),
        )
        .unwrap();
        webhook.wait_for_log(|line| {
            line["message"] == "invalid policy" && line.text("/error").contains(cause)
        });
        assert_eq!(webhook.metrics().get("policy_valid", "policy=policy.yaml"), Some(0));
        assert_eq!(pool_given_by(&webhook), before);

        webhook.files.write("policy.yaml", to_pool(next));
        wait_until("the edit is in force", || webhook.metrics().get("policy_valid", "") == Some(1));
        assert_eq!(pool_given_by(&webhook), next);
        before = next;
    }
    let metrics = webhook.metrics();
    assert_eq!(metrics.series("policy_info").len(), 1);
    assert_eq!(
        metrics.series("rule_applications_total").len(),
        1,
        "only the rule in force has one"
    );
}

#[test]
fn a_policy_from_a_pipe_stays_valid_while_a_file_beside_it_is_edited() {
    let piped = format!("--policy <(echo '{}') --policy policy.yaml", to_pool("piped"));
    let webhook = Webhook::serving_with(to_pool("a"), |command| in_shell(command, "", &piped));
    webhook.files.write("policy.yaml", to_pool("b"));
    wait_until("the edit is in force", || pool_given_by(&webhook) == "b");
    assert_eq!(webhook.metrics().count("policy_valid", ""), 2);
}

/// As kubelet does it: a new directory, and then a swap of the link that the files go through.
fn mount(volume: &Scratch, version: &str, certificate: &str, key: &str) {
    fs::create_dir(volume.path().join(version)).expect("a new directory");
    volume.write(&format!("{version}/tls.crt"), certificate);
    volume.write(&format!("{version}/tls.key"), key);
    symlink(version, volume.path().join("..next")).expect("a new link");
    fs::rename(volume.path().join("..next"), volume.path().join("..data")).expect("the swap");
}

#[test]
fn a_mounted_certificate_is_reloaded_and_a_broken_pair_leaves_the_last_good_one() {
    let [first, second] = [(); 2].map(|()| Certificate::for_names(&["localhost"]));
    let volume = Scratch::new();
    mount(&volume, "1", &first.pem, &first.key_pem);
    let webhook = Webhook::serving_with(to_pool("a"), |command| {
        command.arg("--tls-cert").arg(volume.path().join("..data/tls.crt"));
        command.arg("--tls-key").arg(volume.path().join("..data/tls.key"));
    });
    let presents = |certificate| Connection::open(webhook.webhook, certificate).is_ok();
    let mut kept_alive = Connection::open(webhook.webhook, &first).unwrap();

    for (version, certificate, key, cause) in [
        ("2", &second.pem[..], &first.key_pem[..], "does not belong"),
        ("3", &second.pem[..200], &second.key_pem[..], "not a whole PEM certificate"),
        ("4", &second.pem[..], &second.key_pem[..100], "PEM private key"),
    ] {
        mount(&volume, version, certificate, key);
        webhook.wait_for_log(|line| line.text("/error").contains(cause));
        assert!(presents(&first));
    }
    assert_eq!(webhook.metrics().count("certificate_errors_total", ""), 3);

    mount(&volume, "5", &second.pem, &second.key_pem);
    wait_until("the new certificate is presented", || presents(&second));
    assert_eq!(kept_alive.post("/mutate", &ordinary_review()).status, 200);
    assert!(!webhook.output().contains(second.key_pem.lines().nth(1).unwrap()));
}

#[test]
fn a_mounted_certificate_that_is_not_valid_yet_or_expires_is_reported() {
    let volume = Scratch::new();
    let mount_valid_for = |version, from: Duration, until: Duration| {
        let (mut params, now) = (rcgen::CertificateParams::default(), OffsetDateTime::now_utc());
        (params.not_before, params.not_after) = (now + from, now + until);
        let key = rcgen::KeyPair::generate().unwrap();
        mount(&volume, version, &params.self_signed(&key).unwrap().pem(), &key.serialize_pem());
    };
    mount_valid_for("1", Duration::DAY, Duration::WEEK);
    let webhook = Webhook::serving_with(to_pool("a"), |command| {
        command.arg("--tls-cert").arg(volume.path().join("..data/tls.crt"));
        command.arg("--tls-key").arg(volume.path().join("..data/tls.key"));
    });
    let errors_after = |cause| {
        webhook
            .wait_for_log(|line| line["level"] == "ERROR" && line.text("/error").contains(cause));
        webhook.metrics().count("certificate_errors_total", "")
    };
    let errors = errors_after("not valid until");
    // It expires while it is in use.
    mount_valid_for("2", -Duration::DAY, Duration::seconds(3));
    assert!(errors > 0 && errors_after("expired at") > errors);
}
