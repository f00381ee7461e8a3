//! `podplacer completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Command, Exit, output};

pub const EXAMPLES: &str = "\
Examples:
  source <(podplacer completions bash)
  podplacer completions zsh > \"${fpath[1]}/_podplacer\"
  podplacer completions fish > ~/.config/fish/completions/podplacer.fish";

#[derive(clap::Args)]
pub struct Args {
    /// The shell that the script is for
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    // Given stdout itself, the generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Command::command(), "podplacer", &mut script);
    output::print(String::from_utf8(script)?)?;
    Ok(Exit::Clean)
}
