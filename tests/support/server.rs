//! A running `podplacer serve`: its addresses, its log and its metrics.

use std::{
    env,
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream},
    ops::Deref,
    path::PathBuf,
    process::Command,
    time::Duration,
};

use serde_json::Value;

use super::{Object, Process, cleanup::is_failing, eventually, wait_until};

/// A command for the binary that Cargo built, with an empty environment.
pub fn binary() -> Command {
    // Cargo names it to tests and benchmarks. An example finds it one directory up.
    let beside_examples = || {
        let example = env::current_exe().expect("the program has a path");
        example.with_file_name("../podplacer")
    };
    let path = option_env!("CARGO_BIN_EXE_podplacer").map_or_else(beside_examples, PathBuf::from);
    let mut command = Command::new(path);
    command.env_clear();
    command
}

/// It is also a [`Process`], for its pid and signals.
pub struct Server {
    pub webhook: SocketAddr,
    pub admin: SocketAddr,
    process: Process,
}

impl Server {
    /// Returns once it listens, which may be before it is ready.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let process = Process::spawn(command);
        let line = eventually("podplacer listens", || {
            process.assert_running();
            log_of(&process).into_iter().find(|line| line["message"] == "listening")
        });
        let address = |field| line.text(field).parse().expect("an address in the log");
        Self { webhook: address("/webhook"), admin: address("/admin"), process }
    }

    pub fn is_ready(&self) -> bool {
        http_get(self.admin, "/readyz").is_ok_and(|(status, _)| status == 200)
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        wait_until("podplacer is ready", || {
            self.assert_running();
            self.is_ready()
        });
    }

    pub fn log(&self) -> Vec<Value> {
        log_of(&self.process)
    }

    /// The first log line that `matches`. Lines are flushed in batches, so this waits for one.
    #[track_caller]
    pub fn wait_for_log(&self, matches: impl Fn(&Value) -> bool) -> Value {
        eventually("the line is logged", || self.log().into_iter().find(&matches))
    }

    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        let (status, text) = http_get(self.admin, "/metrics").expect("the admin port answers");
        assert_eq!(status, 200, "{text}");
        Metrics(text)
    }
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if is_failing() {
            eprintln!("podplacer on {} logged:\n{}", self.webhook, self.last_lines(15));
        }
    }
}

fn log_of(process: &Process) -> Vec<Value> {
    let output = process.output();
    output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// One scrape.
#[derive(Debug)]
pub struct Metrics(pub String);

impl Metrics {
    /// The labels and value of each series of `podplacer_NAME`.
    pub fn series(&self, name: &str) -> Vec<(&str, f64)> {
        let series = self.0.lines().filter_map(|line| {
            let rest = line.strip_prefix("podplacer_")?.strip_prefix(name)?;
            let (labels, value) = rest.rsplit_once(' ')?;
            (labels.is_empty() || labels.starts_with('{')).then_some((labels, value.parse().ok()?))
        });
        series.collect()
    }

    /// The sum over the series that have all of `labels` (`a=b,c=d`), or `None` if there is none.
    #[expect(clippy::cast_possible_truncation, reason = "these metrics are whole numbers")]
    pub fn get(&self, name: &str, labels: &str) -> Option<i64> {
        let wanted: Vec<_> = (labels.split_terminator(','))
            .map(|pair| pair.replacen('=', "=\"", 1) + "\"")
            .collect();
        (self.series(name).into_iter())
            .filter(|(labels, _)| wanted.iter().all(|pair| labels.contains(pair)))
            .map(|(_, value)| value as i64)
            .reduce(|sum, value| sum + value)
    }

    /// A counter, which has no series until it first counts.
    pub fn count(&self, name: &str, labels: &str) -> i64 {
        self.get(name, labels).unwrap_or(0)
    }

    /// Names the policy in force.
    pub fn policy_hash(&self) -> Option<String> {
        let series = self.series("policy_info");
        series.first().map(|(labels, _)| (*labels).into())
    }
}

/// Plain HTTP, for the admin port: the status and the body.
pub fn http_get(address: SocketAddr, path: &str) -> io::Result<(u16, String)> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(Duration::from_secs(30)))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    let parsed = || {
        let (head, body) = reply.split_once("\r\n\r\n")?;
        Some((head.split(' ').nth(1)?.parse().ok()?, body.into()))
    };
    parsed().ok_or_else(|| io::Error::other(format!("not an HTTP reply: {reply:?}")))
}
