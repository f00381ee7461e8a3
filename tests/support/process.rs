//! Child processes that end with their handle.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
    thread,
};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

use super::{
    Scratch,
    cleanup::{self, lock},
    eventually,
};

pub struct Process {
    child: Arc<Mutex<Child>>,
    program: PathBuf,
    logs: Scratch,
}

impl Process {
    /// Starts `command` with its stdout and stderr in one log.
    pub fn spawn(command: &mut Command) -> Self {
        let logs = Scratch::new();
        let log = File::create(logs.path().join("log")).expect("a log file");
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("a second handle on the log"))
            .stderr(log);
        Self { child: cleanup::spawn(command), program: command.get_program().into(), logs }
    }

    pub fn pid(&self) -> u32 {
        lock(&self.child).id()
    }

    pub fn output(&self) -> String {
        let bytes = fs::read(self.logs.path().join("log")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.child).try_wait().expect("it is our child")
    }

    pub fn is_running(&self) -> bool {
        self.exit_status().is_none()
    }

    #[track_caller]
    pub fn assert_running(&self) {
        if let Some(status) = self.exit_status() {
            let program = self.program.display();
            panic!("{program} ended ({status}):\n{}", self.last_lines(20));
        }
    }

    /// Does nothing once the process has ended, as its pid may be another's by then.
    pub fn signal(&self, signal: Signal) {
        let mut child = lock(&self.child);
        if matches!(child.try_wait(), Ok(None)) {
            kill_process(Pid::from_child(&child), signal).expect("it is our child");
        }
    }

    #[track_caller]
    pub fn wait_for_exit(&self) -> ExitStatus {
        eventually("the process ends", || self.exit_status())
    }

    /// `kill -9`, and waits for it.
    pub fn kill(&self) {
        cleanup::stop(&self.child);
    }

    /// A figure from `/proc/PID/status`: `VmRSS` is resident memory, and `VmHWM` its peak.
    pub fn memory_kib(&self, field: &str) -> u64 {
        self.try_memory_kib(field).expect("the process is running")
    }

    /// `None` once it has ended.
    pub fn try_memory_kib(&self, field: &str) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix(field))?;
        line.split_whitespace().nth(1)?.parse().ok()
    }

    /// The CPU time of all its threads so far, in the kernel's ticks of 10 ms.
    pub fn cpu_ticks(&self) -> u32 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid())).expect("it is running");
        let (_, after_name) = stat.rsplit_once(") ").expect("its name is in brackets");
        let user_and_system = after_name.split(' ').skip(11).take(2);
        user_and_system.map(|ticks| ticks.parse::<u32>().expect("a number")).sum()
    }

    pub fn last_lines(&self, count: usize) -> String {
        let output = self.output();
        let lines: Vec<_> = output.lines().collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs a command that must succeed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let child =
        cleanup::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()));
    let stdout = lock(&child).stdout.take().expect("it is piped");
    let stderr = lock(&child).stderr.take().expect("it is piped");
    let stderr = thread::spawn(|| io::read_to_string(stderr).unwrap_or_default());
    let stdout = io::read_to_string(stdout).expect("it prints text");
    let stderr = stderr.join().unwrap_or_default();
    let status = lock(&child).wait().expect("it is our child");
    assert!(status.success(), "{command:?} failed:\n{stderr}");
    stdout
}
