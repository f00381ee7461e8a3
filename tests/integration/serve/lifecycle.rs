//! Starting, and stopping.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;

use rustix::process::{Pid, kill_process};

use super::{ordinary_review, pool_given_by, to_pool};
use crate::support::{
    Connection, Object, Process, Signal, Webhook, eventually, http_get, policy, wait_until, yaml,
};

#[track_caller]
fn does_not_start(policy: &str, arguments: &[&str], status: i32, message: &str) {
    let (files, _) = Webhook::files(policy);
    let process = Process::spawn(Webhook::command(&files).args(arguments));
    let exit = process.wait_for_exit().code();
    assert!(
        exit == Some(status) && process.output().contains(message),
        "{exit:?}: {}",
        process.output()
    );
}

#[test]
fn whatever_keeps_it_from_starting_is_named() {
    let valid = &to_pool("a");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    does_not_start("version: 1\nrulez: []", &[], 1, "policy.yaml:2:1");
    for (arguments, message) in [
        (["--policy", "absent.yaml"], "cannot read absent.yaml"),
        (["--tls-key", "tls.crt"], "--tls-key: the key is not"),
        (["--listen", &taken], "--listen: cannot listen on"),
        (["--admin-listen", &taken], "--admin-listen: cannot listen on"),
        (["--listen", "8443"], "an IP address and a port"),
        (["--kubeconfig", "absent"], "--kubeconfig: cannot connect"),
        (["--context", "absent"], "--context: cannot connect"),
        (["--watch-label-selector", "a=b"], "cannot be used with"),
        (["--cert-lifetime", "1d"], "cannot be used with"),
        (["--shutdown-delay", "11m"], "from 0s to 10m"),
        (["--service", "podplacer"], "cannot be used with"),
    ] {
        does_not_start(valid, &arguments, 2, message);
    }
    for (fields, field) in [
        ("skip: true, except: {namespaceSelector: a=b}", "namespaceSelector"),
        ("skip: true, match: {owner: {kind: Job}}", "owner"),
        ("inheritFrom: {deployment: a/b}", "inheritFrom"),
    ] {
        let message = format!("rule `r` uses `{field}`, which needs a cluster");
        does_not_start(&policy(&format!("- {{name: r, {fields}}}")), &[], 2, &message);
    }
}

#[test]
fn lifetimes_that_could_not_be_rotated_are_refused() {
    for (leaf, ca, message) in [("5s", "1d", "from 10s"), ("90d", "100d", "at least 3 times")] {
        let mut command = crate::support::binary();
        command.args([
            "serve",
            "--tls-secret=s",
            "--service=s",
            "--webhook-config=s",
            "--kubeconfig=none",
        ]);
        let process = Process::spawn(command.args(["--cert-lifetime", leaf, "--ca-lifetime", ca]));
        assert_eq!(process.wait_for_exit().code(), Some(2));
        assert!(process.output().contains(message), "{}", process.output());
    }
}

#[test]
fn every_flag_has_a_variable() {
    let help = crate::support::stdout_of(crate::support::binary().args(["serve", "--help"]));
    let words: String = help.split_whitespace().collect();
    let flags = help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next());
    let variables: Vec<_> = flags
        .map(|flag| format!("env:PODPLACER_{}=", flag.to_uppercase().replace('-', "_")))
        .collect();
    assert!(
        variables.len() >= 15 && variables.iter().all(|variable| words.contains(variable)),
        "{help}"
    );
}

#[test]
fn on_sigterm_it_turns_unready_lets_go_of_connections_finishes_its_work_and_exits_0() {
    let webhook = Webhook::serving(to_pool("a"));
    let (review, mut pooled, mut slow) = (ordinary_review(), webhook.connect(), webhook.connect());
    assert!(!pooled.post("/mutate", &review).headers.contains("connection: close"));

    webhook.signal(Signal::TERM);
    wait_until("it is unready", || !webhook.is_ready());
    slow.announce("/mutate", review.len());
    assert_eq!(http_get(webhook.admin, "/livez").unwrap().0, 200);
    let answer = pooled.post("/mutate", &review);
    assert!(answer.status == 200 && answer.headers.contains("connection: close"));
    assert_eq!(pool_given_by(&webhook), "a");

    wait_until("it stops accepting", || std::net::TcpStream::connect(webhook.webhook).is_err());
    slow.write(&review);
    assert_eq!(slow.answer().unwrap().status, 200);
    assert!(webhook.wait_for_exit().success());
    assert_eq!(webhook.log().last().unwrap()["message"], "decision", "the log was flushed");
}

#[test]
fn the_shutdown_delay_is_how_long_it_keeps_serving() {
    let stopping = |delay: &str| {
        let webhook = Webhook::serving_with(to_pool("a"), |command| {
            command.args(["--shutdown-delay", delay]);
        });
        webhook.signal(Signal::TERM);
        webhook
    };
    // It outlives one that waits for 6 s, and so the default of 5 s.
    let patient = stopping("10m");
    assert!(stopping("0s").wait_for_exit().success());
    assert!(stopping("6s").wait_for_exit().success());
    assert!(!patient.is_ready());
    assert_eq!(pool_given_by(&patient), "a");

    patient.signal(Signal::INT);
    assert!(patient.wait_for_exit().success());
}

#[test]
fn the_log_level_decides_what_is_logged() {
    let webhook = Webhook::serving_with(to_pool("a"), |command| {
        command.args(["--log-level", "debug"]);
    });
    drop(std::net::TcpStream::connect(webhook.webhook));
    webhook.wait_for_log(|line| line["level"] == "DEBUG");

    let (files, _) = Webhook::files(to_pool("a"));
    let quiet = Process::spawn(Webhook::command(&files).args([
        "--log-level=warn",
        "--listen",
        &webhook.webhook.to_string(),
    ]));
    quiet.wait_for_exit();
    assert!(quiet.output().starts_with("error: --listen"), "the policy was loaded in silence");
}

/// Its stdin is the policy, and its stderr a pipe that is read only as far as the addresses.
#[test]
fn a_log_that_nobody_reads_holds_up_no_review() {
    let (files, certificate) = Webhook::files("");
    let mut command = Webhook::command(&files);
    let command = command.args(["--policy", "-"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = KillOnDrop(command.spawn().unwrap());
    child.0.stdin.take().unwrap().write_all(to_pool("piped").as_bytes()).unwrap();
    let mut log = BufReader::new(child.0.stderr.take().unwrap()).lines();
    let line = log
        .by_ref()
        .map(|line| yaml(&line.unwrap()))
        .find(|line| line["message"] == "listening")
        .unwrap();
    let address = |pointer| line.text(pointer).parse().unwrap();

    let long_name = crate::support::pod("apps", &"x".repeat(50_000));
    let review = crate::support::review(&long_name).to_string();
    let mut connection = Connection::open(address("/webhook"), &certificate).unwrap();
    for _ in 0..100 {
        assert!(connection.post("/mutate", review.as_bytes()).body.contains("JSONPatch"));
    }
    let metrics = crate::support::Metrics(http_get(address("/admin"), "/metrics").unwrap().1);
    assert!(metrics.count("log_lines_dropped_total", "") > 0);
}

/// Status 0 shows that a handler ended it. As PID 1, the signal's default action would not have.
#[test]
fn a_signal_ends_a_start_that_waits_for_its_input() {
    for (flag, path, signal) in [
        ("--policy", "-", Signal::TERM),
        ("--policy", "-", Signal::INT),
        ("--policy", "/dev/stdin", Signal::TERM),
        ("--tls-key", "/dev/stdin", Signal::TERM),
        ("--kubeconfig", "/dev/stdin", Signal::TERM),
    ] {
        let (files, _) = Webhook::files(to_pool("a"));
        let mut command = Webhook::command(&files);
        let mut child =
            KillOnDrop(command.args([flag, path]).stdin(Stdio::piped()).spawn().unwrap());
        // More than a pipe holds, so it is reading by the time this returns.
        child.0.stdin.as_ref().unwrap().write_all(&vec![b'#'; 2 << 20]).unwrap();
        kill_process(Pid::from_child(&child.0), signal).unwrap();
        let status = eventually("it ends", || child.0.try_wait().unwrap());
        assert!(status.success(), "{flag} {path}: {status}");
    }
}

struct KillOnDrop(std::process::Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
