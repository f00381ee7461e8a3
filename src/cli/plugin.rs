//! Running as a kubectl plugin. kubectl runs a program named `kubectl-podplacer` for
//! `kubectl podplacer`, and the help must then show commands that the user can type.

use std::path::Path;

use clap::Command;
use clap::builder::StyledStr;

/// The command line's definition, with help for the name under which this process was started.
pub fn as_invoked(command: Command) -> Command {
    let program = std::env::args_os().next().unwrap_or_default();
    if Path::new(&program).file_name().is_some_and(|name| name == "kubectl-podplacer") {
        through_kubectl(command.bin_name("kubectl podplacer"))
    } else {
        command
    }
}

/// Rewrites the examples and the hand-written usage of `command` and of its subcommands.
fn through_kubectl(mut command: Command) -> Command {
    // Names such as `podplacer-system` and `_podplacer"` are not followed by a space.
    let rewritten = |text: &StyledStr| text.to_string().replace("podplacer ", "kubectl podplacer ");
    if let Some(examples) = command.get_after_help().map(rewritten) {
        command = command.after_help(examples);
    }
    if let Some(usage) = command.get_overridden_usage().map(rewritten) {
        command = command.override_usage(usage);
    }
    command.mut_subcommands(through_kubectl)
}
