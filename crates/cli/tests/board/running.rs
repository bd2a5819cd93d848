//! Boards that are said to run, do: the examples, a new board, and the one in the porting guide.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::rig::{KNOBS, Rig, TOML, text};

const GUIDE: &str = include_str!("../../../../docs/porting.md");

/// Runs a board until it has printed its summary, and counts the slots that are ready and attested.
fn ready_slots(rig: &Rig, board: &[&str]) -> usize {
    let mut run = rig.sideband(&["run", "--listen", "127.0.0.1:0"]);
    let mut daemon = run.args(board).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(daemon.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
    let has = |line: &str, word| line.split_whitespace().any(|it| it == word);
    let table = lines.skip_while(|line| !has(line, "ATTESTATION")).take_while(|line| !line.is_empty());
    let ready = table.filter(|row| has(row, "ready") && has(row, "passed")).count();
    daemon.kill().unwrap();
    daemon.wait().unwrap();
    ready
}

fn guides_blocks(language: &str) -> Vec<&'static str> {
    GUIDE.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn a_new_board_and_the_examples_run() {
    for (board, slots) in [
        (&["meta-demo"][..], 2),
        (&["ubb8"], 12),
        (&["arm-node"], 2),
        (&["arm-node", "--chassis-id", "2OU2N-ARM"], 2),
        (&["demo-ast2700"], 2),
        (&["demo-npcm845"], 2),
    ] {
        assert_eq!(ready_slots(&Rig::new(), board), slots, "{board:?}");
    }
}

#[test]
fn the_porting_guide_works_as_written() {
    let rig = Rig::at("meta-falcon", "ast2600");
    let (knobs, description, printed) =
        (guides_blocks("bitbake"), guides_blocks("toml"), guides_blocks("text"));
    let written = knobs[0].lines().count() + description[0].lines().count();
    assert!(written <= 60 && GUIDE.contains(&format!("{written} lines")), "it takes {written} lines");

    rig.write(KNOBS, knobs[0]).write(TOML, description[0]);
    assert_eq!(text(&rig.board(&["check", "--strict"]).stdout), printed[0]);
    assert_eq!(ready_slots(&rig, &["meta-falcon", "--chassis-id", "FALCON-1"]), 1);

    rig.replace(TOML, "PWR_GOOD", "PWR_GOD");
    assert_eq!(text(&rig.board(&["check", "--strict"]).stderr).trim(), printed[1].trim());
}

#[test]
fn a_board_without_slots_says_so() {
    let rig = Rig::new();
    let mut run = rig.write(TOML, "").sideband(&["run", "--listen", "127.0.0.1:0", "meta-demo"]);
    let mut daemon = run.stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(daemon.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
    let printed = lines.take_while(|line| !line.starts_with("Redfish")).collect::<Vec<_>>().join("\n");
    daemon.kill().unwrap();
    daemon.wait().unwrap();
    assert!(printed.contains("no accelerator slots") && !printed.contains("SLOT"), "{printed}");
}
