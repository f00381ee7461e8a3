//! A command that has run to its end, whatever its exit status.

use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;

use serde_json::Value;

use super::{Scratch, binary};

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
        let (mut stdin, input) = (child.stdin.take().expect("a pipe"), input.as_ref());
        // It may fill its output before it has read all its input.
        let output = thread::scope(|scope| {
            // It may have failed already, and its message says more than a broken pipe would.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().expect("the command ends")
        });
        let text = |bytes| String::from_utf8(bytes).expect("it writes UTF-8");
        let status = output.status.code().expect("no signal ended it");
        Self { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs `podplacer LINE`, split at spaces, in a directory that holds `files`. A file named `-`
    /// is its standard input, and one named `kubeconfig` is what `KUBECONFIG` points at.
    pub fn with_files(line: &str, files: &[(&str, impl AsRef<[u8]>)]) -> Self {
        let directory = Scratch::new();
        for (name, contents) in files {
            directory.write(name, contents);
        }
        let input = files.iter().find(|(name, _)| *name == "-");
        let mut command = binary();
        command.args(line.split_whitespace()).env("KUBECONFIG", "kubeconfig");
        command.current_dir(directory.path());
        Self::with_input(&mut command, input.map_or(&[][..], |(_, content)| content.as_ref()))
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// Exit status 2, no results, and one error that has each of `words`.
    #[track_caller]
    pub fn fails_with(&self, words: &[&str]) {
        let errors = self.stderr.lines().filter(|line| line.starts_with("error")).count();
        assert_eq!((self.status, errors, self.stdout.as_str()), (2, 1, ""), "{words:?}: {self:?}");
        assert!(
            words.iter().all(|word| self.stderr.contains(word)),
            "no {words:?} in\n{}",
            self.stderr
        );
    }

    /// The first line of each warning.
    pub fn warnings(&self) -> Vec<&str> {
        self.stderr.lines().filter_map(|line| line.strip_prefix("warning: ")).collect()
    }
}
