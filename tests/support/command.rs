//! A command that has run to its end, whatever its exit status.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<&mut Command> for Ran {
    fn from(command: &mut Command) -> Self {
        Self::with_input(command, "")
    }
}

impl Ran {
    pub fn with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("the command starts");
        // It may have failed already, and its message says more than a broken pipe would.
        let _ = child.stdin.take().expect("a pipe").write_all(input.as_ref());
        let output = child.wait_with_output().expect("the command ends");
        let text = |bytes| String::from_utf8(bytes).expect("it writes UTF-8");
        let status = output.status.code().expect("no signal ended it");
        Self { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Its standard output.
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// Exit status 2, no results, and one error that names `cause`.
    #[track_caller]
    pub fn assert_could_not_run(&self, cause: &str) {
        let errors = self.stderr.lines().filter(|line| line.starts_with("error")).count();
        assert_eq!((self.status, errors, self.stdout.as_str()), (2, 1, ""), "{cause}: {self:?}");
        assert!(self.stderr.contains(cause), "no {cause:?} in\n{}", self.stderr);
    }
}
