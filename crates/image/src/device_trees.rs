//! One DTB for each of the board's dts files, compiled by `dtc`.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use sideband_board::Board;

use crate::{Error, Result};

pub(crate) struct DeviceTree {
    /// The dts file's name.
    pub(crate) source: String,
    pub(crate) blob: Vec<u8>,
}

impl DeviceTree {
    pub(crate) fn file_name(&self) -> String {
        Path::new(&self.source).with_extension("dtb").file_name().unwrap_or_default().to_string_lossy().into()
    }
}

pub(crate) fn compile(board: &Board, extra_nodes: &str) -> Result<Vec<DeviceTree>> {
    let mut trees: Vec<DeviceTree> = Vec::new();
    for source in board.platform().skus().map(|sku| board.dts_of(sku)) {
        if trees.iter().all(|tree| tree.source != source) {
            trees.push(DeviceTree { source: source.into(), blob: dtc(board, source, extra_nodes)? });
        }
    }
    Ok(trees)
}

fn dtc(board: &Board, source: &str, extra_nodes: &str) -> Result<Vec<u8>> {
    let text = [board.preprocessed(source)?, extra_nodes.into()].concat();
    let run = || {
        let mut input = tempfile::tempfile()?;
        input.write_all(&text)?;
        input.rewind()?;
        let folders = board.include_folders().iter().flat_map(|folder| [Path::new("-i"), folder]);
        Command::new("dtc").args(["-q", "-I", "dts", "-O", "dtb"]).args(folders).stdin(input).output()
    };
    let output = run().map_err(|error| {
        Error::CannotRun(format!("cannot run dtc: {error}\nhelp: on Debian, install device-tree-compiler"))
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let help =
            if board.wiring().is_outline { "\nhelp: name a Linux tree with `--kernel DIR`" } else { "" };
        return Err(Error::Refused(format!("dtc refuses {source}:\n{}{help}", said.trim_end())));
    }
    Ok(output.stdout)
}
