//! What every command shares: its outcome, and writing to a terminal or a pipe.

use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;

/// How a command that could run ended. One that could not returns an error, which is exit status 2.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Good,
    /// The command has already said why.
    FailedCheck,
}

/// Writes to standard output. A reader that has left, as `head` does, is no error.
pub fn print(text: &str) -> Result<()> {
    print_more(text).map(drop)
}

/// For output that goes on. `false` once the reader has left.
pub fn print_more(text: &str) -> Result<bool> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to standard output"),
    }
}

pub fn print_json(document: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(document)? + "\n"))
}

/// Escapes control characters, so that text from a device or a file cannot drive the terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// Aligns cells in columns, and makes them [`printable`].
pub fn table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| printable(&cell))).collect();
    let mut widths = [0; COLUMNS];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let line = |row: &[String; COLUMNS]| {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}  ", " ".repeat(width - cell.chars().count())));
        padded.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// Makes each line [`printable`].
pub fn print_lines(lines: impl IntoIterator<Item = String>) -> Result<()> {
    print(&String::from_iter(lines.into_iter().map(|line| printable(&line) + "\n")))
}

pub fn exit_code(outcome: Result<Outcome>) -> ExitCode {
    match outcome {
        Ok(Outcome::Good) => ExitCode::SUCCESS,
        Ok(Outcome::FailedCheck) => ExitCode::from(1),
        Err(error) => {
            // It may quote a service's own message.
            format!("error: {error:#}")
                .lines()
                .for_each(|line| eprintln!("{}", printable(&line.replace('\t', " "))));
            ExitCode::from(2)
        }
    }
}

/// One line on a terminal that says what is going on. A pipe gets none.
#[derive(Default)]
pub(crate) struct Status {
    is_shown: bool,
}

impl Status {
    pub(crate) fn show(&mut self, text: &str) {
        self.is_shown = std::io::stderr().is_terminal();
        if self.is_shown {
            // A line that wraps cannot be erased.
            eprint!("\r\x1b[K{:.78}\r", printable(text));
        }
    }

    pub(crate) fn clear(&mut self) {
        if std::mem::take(&mut self.is_shown) {
            eprint!("\x1b[K");
        }
    }
}

impl Drop for Status {
    fn drop(&mut self) {
        self.clear();
    }
}
