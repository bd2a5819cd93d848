//! Our reading of device trees, against Linux's own boards and against `dtc`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Bench;
use crate::{linux, tools};

#[derive(Deserialize)]
struct Board {
    source: String,
    #[serde(flatten)]
    facts: Map<String, Value>,
}

fn boards(bench: &Bench) -> Result<BTreeMap<String, Board>> {
    #[derive(Deserialize)]
    struct Facts {
        boards: BTreeMap<String, Board>,
    }
    let Facts { boards } = tools::read_json(&bench.corpus.join("dts-facts.json"))?;
    ensure!(boards.len() >= 63, "dts-facts.json has only {} boards", boards.len());
    Ok(boards)
}

fn read(bench: &Bench, file: &Path) -> Result<Value> {
    tools::run_json(bench.sideband().args(["dts", "--json"]).arg(file))
}

pub(super) fn linux_boards(bench: &Bench) -> Result<String> {
    let (kernel, boards) = (linux::tree()?, boards(bench)?);
    let dtb = tools::scratch_dir("dts-linux-boards")?.join("board.dtb");
    let mut lines = 0;
    for (name, board) in &boards {
        let dts = kernel.join(&board.source);
        linux::compile(&kernel, &dts, &dtb)?;
        let (from_source, from_blob) = (read(bench, &dts)?, read(bench, &dtb)?);
        for (key, expected) in &board.facts {
            let found = from_source.get(key).unwrap_or(&Value::Null);
            ensure!(found == expected, "{name}: `{key}` is {found}, and should be {expected}");
        }
        ensure!(from_blob == from_source, "{name}: the dtb reads differently from its source");
        lines += from_source.get("gpio_pins").and_then(Value::as_array).map_or(0, Vec::len);
    }
    Ok(format!("{} boards match from source and from dtb; {lines} named lines have a pin", boards.len()))
}

/// Each puts one address both before a mux and behind it, which earns a warning.
const SHADOWED: [&str; 2] = ["aspeed-bmc-arm-stardragon4800-rep2", "aspeed-bmc-vegman-rx20"];

/// A working board must pass, however odd its tree. Each gets only the knob that no dts holds: its chip's size.
pub(super) fn shipped_boards_pass(bench: &Bench) -> Result<String> {
    let (kernel, scratch) = (linux::tree()?, tools::scratch_dir("dts-shipped-boards")?);
    let has_layer = |board: &Board| {
        let compatible = board.facts.get("compatible").map(Value::to_string).unwrap_or_default();
        ["ast2500", "ast2600", "npcm845"].iter().any(|soc| compatible.contains(soc))
    };
    let (boards, others): (Vec<_>, Vec<_>) =
        boards(bench)?.into_iter().partition(|(_, board)| has_layer(board));
    for (name, board) in &boards {
        let folder = scratch.join(name);
        fs::create_dir_all(folder.join("classes"))?;
        let knobs = chip_size(board).map(|bytes| format!("FLASH_SIZE ?= \"{}\"\n", bytes >> 10));
        fs::write(folder.join("classes/prjconfig.bbclass"), knobs.unwrap_or_default())?;
        fs::write(
            folder.join("board.dts"),
            format!("#include \"{}\"\n", kernel.join(&board.source).display()),
        )?;
        fs::write(folder.join("platform.toml"), "")?;
        let report = tools::run_json(
            bench.sideband().args(["board", "check", "--json", "--kernel"]).args([&kernel, &folder]),
        )?;
        let expected = u64::from(SHADOWED.contains(&name.as_str()));
        ensure!(report.get("warnings").and_then(Value::as_u64) == Some(expected), "{name}: {report}");
        super::headers::compile(bench, &folder, Some(&kernel), "")?;
    }
    Ok(format!(
        "{} pass, {} of them with a warning, and their headers compile; {} are for SoCs that have no layer",
        boards.len(),
        SHADOWED.len(),
        others.len()
    ))
}

fn chip_size(board: &Board) -> Option<u64> {
    let flashes = board.facts.get("flashes")?.as_array()?;
    let partitions = flashes.iter().filter_map(|flash| flash.get("partitions")?.as_array()).flatten();
    let ends = partitions.filter_map(|it| Some(it.get("offset")?.as_u64()? + it.get("size")?.as_u64()?));
    ends.max().map(u64::next_power_of_two)
}

/// The examples compile with the kernel's includes, and our outlines give the same files as those do.
pub(super) fn outlines(bench: &Bench) -> Result<String> {
    let (kernel, scratch) = (linux::tree()?, tools::scratch_dir("dts-outlines")?);
    let mut sources: Vec<_> = linux::EXAMPLES
        .iter()
        .flat_map(|(_, files)| *files)
        .map(|dts| tools::workspace_root().join(dts))
        .collect();
    let mut boards = vec!["ubb8".into(), "arm-node".into()];
    for soc in ["ast2500", "ast2600"] {
        tools::run(bench.sideband().args(["board", "new", "--soc", soc]).arg(scratch.join(soc)))?;
        sources.push(scratch.join(soc).join(format!("{soc}.dts")));
        boards.push(scratch.join(soc));
    }
    sources.iter().try_for_each(|dts| linux::compile(&kernel, dts, &scratch.join("board.dtb")))?;
    let (outlined, real) = (scratch.join("outline"), scratch.join("kernel"));
    for board in &boards {
        tools::run(bench.sideband().args(["board", "gen"]).arg(board).arg("--out").arg(&outlined))?;
        tools::run(
            bench
                .sideband()
                .args(["board", "gen"])
                .arg(board)
                .arg("--out")
                .arg(&real)
                .arg("--kernel")
                .arg(&kernel),
        )?;
        tools::run(std::process::Command::new("diff").arg("-r").args([&outlined, &real]))
            .with_context(|| board.display().to_string())?;
    }
    Ok(format!(
        "dtc compiles {} example trees; {} boards generate the same from outline and kernel",
        sources.len(),
        boards.len()
    ))
}

/// The corners of the language that shipped boards do not reach.
pub(super) fn language(bench: &Bench) -> Result<String> {
    let dts = tools::workspace_root().join("crates/cli/tests/dts/language.dts");
    let dtb = tools::scratch_dir("dts-language")?.join("language.dtb");
    linux::compile(&linux::tree()?, &dts, &dtb)?;
    let (ours, theirs) = (read(bench, &dts)?, read(bench, &dtb)?);
    ensure!(ours == theirs, "we read {ours}, and dtc made {theirs}");
    Ok("expressions, escapes, overrides and deletions give what dtc gives".to_owned())
}
