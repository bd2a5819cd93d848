//! `sideband board check`.

use anyhow::Result;
use serde::Serialize;
use sideband_board::{Board, Diagnostic, Report, Severity, Span};

use super::{Selection, print_report};
use crate::output::{self, Outcome, printable};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Print the problems as one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    ok: bool,
    errors: usize,
    warnings: usize,
    diagnostics: Vec<Problem<'a>>,
}

#[derive(Serialize)]
struct Problem<'a> {
    severity: &'static str,
    message: &'a str,
    #[serde(flatten)]
    place: Place<'a>,
    related: Vec<Related<'a>>,
    help: &'a [String],
    /// Empty if it holds for all.
    skus: &'a [String],
}

#[derive(Serialize)]
struct Related<'a> {
    message: &'a str,
    #[serde(flatten)]
    place: Place<'a>,
}

#[derive(Serialize)]
pub(super) struct Place<'a> {
    file: &'a str,
    line: Option<usize>,
}

impl<'a> From<&'a Span> for Place<'a> {
    fn from(span: &'a Span) -> Self {
        Self { file: span.file(), line: span.line() }
    }
}

impl<'a> From<&'a Diagnostic> for Problem<'a> {
    fn from(it: &'a Diagnostic) -> Self {
        Self {
            severity: if it.severity == Severity::Error { "error" } else { "warning" },
            message: &it.message,
            place: (&it.span).into(),
            related: it
                .related
                .iter()
                .map(|(span, message)| Related { message, place: span.into() })
                .collect(),
            help: &it.help,
            skus: &it.skus,
        }
    }
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let mut report = Report::default();
    let board = Board::load(&args.selection.board, args.selection.kernel.as_deref(), &mut report)?;
    if args.strict {
        report.deny_warnings();
    }
    let board = board.filter(|_| !report.has_errors());
    let (errors, warnings) = (report.count(Severity::Error), report.count(Severity::Warning));
    if args.json {
        let diagnostics = report.diagnostics().map(Into::into).collect();
        output::print_json(&Document { ok: board.is_some(), errors, warnings, diagnostics })?;
    } else {
        print_report(&report);
        let verdict = board.as_ref().map_or_else(|| count(errors, "error"), summary);
        let warned = if warnings > 0 { format!(", {}", count(warnings, "warning")) } else { String::new() };
        output::print(&format!("{}: {verdict}{warned}\n", printable(&args.selection.board)))?;
    }
    Ok(if board.is_some() { Outcome::Good } else { Outcome::FailedCheck })
}

fn summary(board: &Board) -> String {
    let (platform, sku) = (board.platform(), &board.platform().default_sku);
    let lines = board.wiring().gpio_controllers.iter().map(|chip| chip.names.len()).sum();
    let counts = [
        (platform.skus().count(), "SKU"),
        (sku.slots.len(), "slot"),
        (sku.sensors.len(), "sensor"),
        (sku.fans.len(), "fan"),
        (lines, "named GPIO"),
    ];
    format!("ok ({}, {})", board.soc(), counts.map(|(number, noun)| count(number, noun)).join(", "))
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
