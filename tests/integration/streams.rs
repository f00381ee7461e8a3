//! What all commands do alike with standard input and output.

use std::{io, process::Command};

use crate::support::{Ran, binary, repo};

const EXPLAIN: &str =
    "explain --policy flux.yaml -f ../../tests/fixtures/workloads/source-watcher.yaml";

fn among_examples(line: &str) -> Command {
    let mut command = binary();
    command.args(line.split(' ')).current_dir(repo("deploy/policies"));
    command
}

#[test]
fn a_closed_pipe_is_no_error() {
    let others = ["check flux.yaml", "test flux.test.yaml", "import flux /dev/null", "schema"];
    for line in others.into_iter().chain([EXPLAIN, "completions bash"]) {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let output = among_examples(line).stdout(writer).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !said.contains("error"), "{line}: {output:?}");
    }
}

#[test]
fn colour_can_be_forced_on_a_pipe_but_no_color_wins() {
    for line in [EXPLAIN, "test flux.test.yaml", "check flux.test.yaml", "check absent"] {
        let has_colour = |variables: &[&str]| {
            let ran = Ran::from(
                among_examples(line).envs(variables.iter().map(|variable| (variable, "1"))),
            );
            (ran.stdout + &ran.stderr).contains('\u{1b}')
        };
        assert!(!has_colour(&[]), "{line}");
        assert!(has_colour(&["CLICOLOR_FORCE"]), "{line}");
        assert!(!has_colour(&["CLICOLOR_FORCE", "NO_COLOR"]), "{line}");
    }
}

#[test]
fn standard_input_can_be_named_once() {
    for line in
        ["check - -", "import flux - -", "explain --policy - -f -", "drift --policy - --policy -"]
    {
        Ran::with_files(line, &[("-", "a: b")]).fails_with(&["standard input can be read once"]);
    }
}
