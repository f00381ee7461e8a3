//! `make demo` shows what it promises, and leaves nothing behind.

use std::{fs, path::Path, process::Command};

use crate::support::{Process, Scratch, Signal, binary, code_blocks, wait_until};

/// Runs the demo with a temporary directory of its own.
fn start_demo(temporary: &Scratch) -> Process {
    let demo = Path::new(binary().get_program()).with_file_name("examples/demo");
    assert!(demo.exists(), "first run: cargo build --example demo");
    Process::spawn(Command::new(demo).env("TMPDIR", temporary.path()))
}

fn is_empty(directory: &Scratch) -> bool {
    fs::read_dir(directory.path()).expect("it exists").count() == 0
}

#[test]
#[ignore = "needs a control plane: make test"]
fn the_demo_moves_every_workload() {
    let temporary = Scratch::new();
    let demo = start_demo(&temporary);
    let status = demo.wait_for_exit();
    let output = demo.output();
    assert!(status.success(), "{output}");

    let table = output.split("\n\n").nth(1).unwrap();
    let moves: Vec<_> = (table.lines().skip(1))
        .map(|row| row.split_whitespace().rev().collect::<Vec<_>>())
        .inspect(|from_the_right| assert_eq!(from_the_right[1], from_the_right[2], "{output}"))
        .map(|from_the_right| (from_the_right[3], from_the_right[2]))
        .collect();
    let expected = [
        ("general", "fleet"),
        ("general", "fleet-ssd"),
        ("windows", "system"),
        ("windows", "cache"),
        ("general", "system"),
        ("general", "shard1"),
        ("windows", "builds"),
        ("windows", "gpu"),
        ("windows", "system"),
        ("windows", "webhooks"),
    ];
    assert_eq!(moves, expected, "{output}");
    for shown in code_blocks("README.md", "text")[0].lines() {
        assert!(table.lines().any(|row| row == shown), "the README shows {shown:?}:\n{table}");
    }
    for shown in
        [r#"pods "intruder" is forbidden"#, "reservation gpus", "Healthy: the policy is in force."]
    {
        assert!(output.contains(shown), "{output}");
    }
    assert!(is_empty(&temporary));
}

#[test]
#[ignore = "needs a control plane: make test"]
fn ctrl_c_stops_all_that_the_demo_started() {
    let temporary = Scratch::new();
    let demo = start_demo(&temporary);
    wait_until("the control plane is up", || {
        demo.assert_running();
        demo.output().contains("Creating workloads")
    });
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", demo.pid())).unwrap();
    assert!(children.split_whitespace().count() >= 4, "{children}");

    demo.signal(Signal::INT);

    assert_eq!(demo.wait_for_exit().code(), Some(130), "{}", demo.output());
    for pid in children.split_whitespace() {
        assert!(!Path::new("/proc").join(pid).exists(), "{pid} still runs");
    }
    assert!(is_empty(&temporary));
}
