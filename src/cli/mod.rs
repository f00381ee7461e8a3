//! The command line: one module a command, all on the server's own decision code.

mod check;
mod ci;
mod cluster;
mod completions;
mod drift;
mod explain;
mod export;
mod files;
mod flags;
mod import;
mod output;
mod plugin;
mod schema;
mod serve;
mod status;
mod test;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::engine::yaml::Diagnostic;
use crate::offline::input::InputError;
use output::RENDERER;

/// Puts each controller, shard and build on the nodes meant for it.
#[derive(Parser)]
#[command(name = "podplacer", version, max_term_width = 100)]
#[command(after_help = "Exit status: 0 fine, 1 a finding, 2 could not run.")]
enum Command {
    /// Runs the admission webhook
    #[command(after_help = serve::EXAMPLES)]
    Serve(Box<serve::Args>),
    /// Reports errors and warnings in a policy
    #[command(after_help = check::EXAMPLES)]
    Check(check::Args),
    /// Shows why a workload lands where it does
    #[command(after_help = explain::EXAMPLES)]
    Explain(explain::Args),
    /// Checks your own expectations against a policy
    #[command(after_help = test::EXAMPLES)]
    Test(test::Args),
    /// Says whether podplacer is healthy, and has the policy in force
    #[command(after_help = status::EXAMPLES)]
    Status(status::Args),
    /// Lists live Pods that the policy would place differently
    #[command(after_help = drift::EXAMPLES)]
    Drift(drift::Args),
    /// Makes a policy from a running cluster, or from a chart's Helm values
    #[command(after_help = import::EXAMPLES)]
    Import(import::Args),
    /// Prints admission policies that do the policy's work with no podplacer running
    #[command(after_help = export::EXAMPLES)]
    Export(export::Args),
    /// Prints the policy's JSON Schema, for editors
    #[command(after_help = schema::EXAMPLES)]
    Schema,
    /// Prints a script that completes commands in a shell
    #[command(after_help = completions::EXAMPLES)]
    Completions(completions::Args),
}

/// How a command ends, from best to worst. Each variant's number is the exit status.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Clean = 0,
    /// The command found something wrong in what it was asked to judge.
    Findings = 1,
    /// The command could not do all its work, for example because a file was unreadable.
    CouldNotRun = 2,
}

/// Runs the command line of this process, and returns its exit status.
#[must_use]
pub fn run() -> ExitCode {
    let matches = plugin::as_invoked(Command::command()).get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let exit = execute(command).unwrap_or_else(|error| report(&error));
    ExitCode::from(exit as u8)
}

fn execute(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Serve(args) => block_on(serve::run(*args)),
        Command::Check(args) => block_on(check::run(args)),
        Command::Explain(args) => block_on(explain::run(&args)),
        Command::Test(args) => test::run(&args),
        Command::Status(args) => block_on(status::run(args)),
        Command::Drift(args) => block_on(drift::run(args)),
        Command::Import(args) => import::run(&args),
        Command::Export(args) => export::run(&args),
        Command::Schema => schema::run(),
        Command::Completions(args) => completions::run(&args),
    }
}

fn block_on(command: impl Future<Output = anyhow::Result<Exit>>) -> anyhow::Result<Exit> {
    // More than four threads would add memory, and no API server could keep them busy.
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(4);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let result = runtime.block_on(command);
    runtime.shutdown_background();
    result
}

/// Prints the error that ended a command.
fn report(error: &anyhow::Error) -> Exit {
    match (error.downcast_ref(), error.downcast_ref::<Diagnostic>()) {
        // An invalid policy is a finding, though it also ends the command.
        (Some(InputError::InvalidPolicy(errors)), _) => {
            output::diagnose(errors.render(&RENDERER));
            return Exit::Findings;
        }
        (Some(InputError::Malformed(diagnostic)), _) | (_, Some(diagnostic)) => {
            output::diagnose(diagnostic.render(&RENDERER))
        }
        _ => output::error(format_args!("{error:#}")),
    }
    Exit::CouldNotRun
}
