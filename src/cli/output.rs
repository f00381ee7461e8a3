//! Results go to stdout and diagnostics to stderr. Styles are dropped unless the stream is a
//! terminal.

use std::fmt::Display;
use std::io::{self, Write};

use annotate_snippets::Renderer;
use anstyle::{AnsiColor, Style};
use anyhow::Context;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

pub const RENDERER: Renderer = Renderer::styled();

/// Writes `text` to stdout. A reader that has closed the pipe, such as `head`, is no error and does
/// not change the exit status.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes a line to stderr. If that fails, there is nowhere left to say so.
pub fn diagnose(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub fn warn(message: impl Display) {
    let style = YELLOW.bold();
    diagnose(format_args!("{style}warning{style:#}: {message}"));
}

pub fn error(message: impl Display) {
    let style = RED.bold();
    diagnose(format_args!("{style}error{style:#}: {message}"));
}
