//! Our captures, read by scapy with pymctp.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Bench;
use crate::background::Background;
use crate::tools;

const COMPARED: [&str; 6] = ["packet", "sent", "address", "source", "destination", "hex"];
/// Our names for messages, and pymctp's.
const NAMES: [(&str, &str); 4] = [
    ("SetEndpointID", "SetEndpointID"),
    ("GetPLDMCommands", "GetPLDMCommands"),
    ("GetSensorReading", "GetSensorReading"),
    ("GET_VERSION", "GetVersion"),
];

pub(super) fn read_by_pymctp(bench: &Bench) -> Result<String> {
    let python = tools::python_packages("pymctp", &["pymctp==0.4.0", "scapy==2.8.0"])?.join("python");
    let folder = tools::scratch_dir("capture")?;
    let sideband = |arguments: &str| {
        let mut command = bench.sideband();
        command.current_dir(&folder).args(arguments.split(' '));
        command
    };
    let mut sim =
        Background::start(&mut sideband("sim --state devices --link smbus:bus"), folder.join("sim.log"))?;
    sim.printed("Press Ctrl-C")?;
    tools::run(&mut sideband("probe smbus:bus --address 0x30,0x31 --capture bus.pcap"))?;
    drop(sim);

    let ours = tools::run_json(&mut sideband("decode bus.pcap --json"))?;
    let ours = ours.get("messages").and_then(Value::as_array).context("decode lists no messages")?;
    let peer = tools::workspace_root().join("xtask/peers/read_capture.py");
    let theirs = tools::run_json(Command::new(python).arg(peer).arg(folder.join("bus.pcap")))?;
    let theirs = theirs.as_array().context("the peer lists no messages")?;
    ensure!(
        ours.len() == theirs.len() && ours.len() > 500,
        "we read {} messages, and pymctp {}",
        ours.len(),
        theirs.len()
    );
    for (ours, theirs) in ours.iter().zip(theirs) {
        ensure!(
            COMPARED.iter().all(|key| ours.get(key) == theirs.get(key)),
            "we read {ours}, and pymctp {theirs}"
        );
    }
    for (name, layer) in NAMES {
        let first = ours.iter().zip(theirs).find(|(ours, _)| ours.get("name").is_some_and(|it| it == name));
        let layers = first
            .and_then(|(_, theirs)| theirs.get("layers"))
            .with_context(|| format!("no {name} was captured"))?;
        ensure!(layers.to_string().contains(layer), "pymctp takes {name} for {layers}");
    }
    Ok(format!(
        "scapy and pymctp find the same {} messages in a probe's capture as `decode` does",
        ours.len()
    ))
}
