//! `sideband board show`: every value, with the file and line that set it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use sideband_board::{Board, Knob, Variable};

use super::Selection;
use super::check::Place;
use crate::output::{self, Outcome, printable, table};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Also give each knob's type and help
    #[arg(long)]
    long: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    board: &'a str,
    soc: &'static str,
    /// In the order that they are read.
    layers: Vec<String>,
    inputs: Vec<std::borrow::Cow<'a, str>>,
    knobs: BTreeMap<&'a str, ShownKnob<'a>>,
    /// What `prjconfig.inc` sets.
    variables: BTreeMap<&'a str, ShownVariable<'a>>,
}

#[derive(Serialize)]
struct ShownKnob<'a> {
    value: &'a str,
    /// `None` for an undeclared knob of the board's own.
    r#type: Option<&'a str>,
    help: Option<&'a str>,
    derived: bool,
    origins: Vec<Place<'a>>,
}

#[derive(Serialize)]
struct ShownVariable<'a> {
    value: &'a str,
    #[serde(flatten)]
    origin: Place<'a>,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let Some(board) = args.selection.load()? else { return Ok(Outcome::FailedCheck) };
    if args.json {
        output::print_json(&document(&board))?
    } else {
        output::print(&text(&board, args.long))?
    }
    Ok(Outcome::Good)
}

fn document(board: &Board) -> Document<'_> {
    let knobs = board.knobs().iter().map(|(name, knob)| {
        let shown = ShownKnob {
            value: &knob.text,
            r#type: knob.declaration.as_ref().map(|it| it.kind.as_str()),
            help: knob.declaration.as_ref().map(|it| it.help.as_str()),
            derived: knob.derived,
            origins: knob.origins.iter().map(Into::into).collect(),
        };
        (name.as_str(), shown)
    });
    let variables = board
        .variables()
        .iter()
        .map(|it| (it.name.as_str(), ShownVariable { value: &it.value, origin: (&it.origin).into() }));
    Document {
        board: &board.platform().board,
        soc: board.soc().name(),
        layers: board.layer_names().collect(),
        inputs: board.inputs().map(Path::to_string_lossy).collect(),
        knobs: knobs.collect(),
        variables: variables.collect(),
    }
}

fn text(board: &Board, long: bool) -> String {
    let knob_row = |(name, knob): (&String, &Knob)| {
        let origins = knob.origins.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        [
            name.clone(),
            format!("\"{}\"", knob.text),
            if knob.derived { format!("{origins} (derived)") } else { origins },
        ]
    };
    let knobs = table(board.knobs().iter().map(knob_row));
    let mut text = format!("{} ({})\n\nKnobs\n", printable(&board.platform().board), board.soc());
    for (row, knob) in knobs.lines().zip(board.knobs().values()) {
        text += &format!("{row}\n");
        if let Some(it) = knob.declaration.as_ref().filter(|_| long) {
            text += &format!("    {}\n", printable(&format!("{}: {}", it.kind, it.help)));
        }
    }
    let from_dts = board.variables().iter().filter(|it| !board.knobs().contains_key(&it.name));
    let variable_row = |it: &Variable| [it.name.clone(), format!("\"{}\"", it.value), it.origin.to_string()];
    text + "\nFrom the device tree\n" + &table(from_dts.map(variable_row))
}
