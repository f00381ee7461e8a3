//! Load from h2load (Debian: nghttp2-client): HTTPS, HTTP/1.1 keep-alive, 16 connections.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::{Scratch, Webhook, patched, stdout_of};
use crate::work;

pub struct Load {
    address: SocketAddr,
    body: PathBuf,
    /// Of the right reply. Any other decision, or an error, has another length.
    reply_bytes: u32,
    files: Scratch,
}

/// When a request began, in Unix microseconds, and how many it took.
pub struct Timing {
    pub start: i64,
    pub micros: f64,
}

impl Load {
    pub fn new(address: SocketAddr, pod: &Value, reply: &str) -> Self {
        let files = Scratch::new();
        let reply_bytes = reply.len().try_into().expect("a short reply");
        Self { address, body: files.write("review.json", work::review(pod)), reply_bytes, files }
    }

    /// Checks that the reply holds the right patch, and expects that reply from then on.
    pub fn on(webhook: &Webhook, pod: &Value) -> Self {
        let reply = webhook.connect().post("/mutate", &work::review(pod)).body;
        let review: Value = serde_json::from_str(&reply).expect("the reply is JSON");
        work::assert_placed(&patched(pod, &review["response"]));
        Self::new(webhook.webhook, pod, &reply)
    }

    /// Reviews a second, over `count` of them.
    pub fn rate(&self, count: u32) -> f64 {
        self.run(count, &[])
    }

    pub fn timings(&self, count: u32) -> Vec<Timing> {
        let log = self.files.write("timings.tsv", "");
        self.run(count, &[&format!("--log-file={}", log.display())]);
        let log = std::fs::read_to_string(log).expect("h2load wrote it");
        let timing = |line: &str| {
            let mut columns = line.split('\t');
            Some(Timing {
                start: columns.next()?.parse().ok()?,
                micros: columns.nth(1)?.parse().ok()?,
            })
        };
        log.lines().map(|line| timing(line).expect("start, status and duration")).collect()
    }

    fn run(&self, count: u32, extra: &[&str]) -> f64 {
        let report = stdout_of(
            Command::new("h2load")
                .args(["--h1", "--clients=16", "--header=content-type: application/json"])
                .args([format!("--requests={count}"), format!("--data={}", self.body.display())])
                .args(extra)
                .arg(format!("https://{}/mutate", self.address)),
        );
        let data = u64::from(count) * u64::from(self.reply_bytes);
        let all_right = [format!("status codes: {count} 2xx"), format!("({data}) data")];
        assert!(all_right.iter().all(|text| report.contains(text)), "a review failed:\n{report}");
        let rate = report
            .split_once(" req/s")
            .and_then(|(before, _)| before.rsplit(' ').next()?.parse().ok());
        rate.expect("h2load reports a rate")
    }
}
