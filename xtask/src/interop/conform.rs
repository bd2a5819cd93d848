//! The conformance checker as a program: on real FRU images, and on `sideband sim` over real sockets.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Bench;
use crate::background::Background;
use crate::tools;

/// FRU-3, FRU-4 and FRU-5 for each image, if its storage is large enough. They are model-labelled, from FreeIPMI's
/// listing beside the image and from the bytes of its header.
const IMAGES: &[(&str, [&str; 3])] = &[
    // No product area.
    ("adi-ad9467", ["pass", "fail", "fail"]),
    ("adi-fmcomms2", ["pass", "fail", "fail"]),
    ("caen-fmc-pico", ["pass", "fail", "fail"]),
    ("dell-r515-6bit", ["pass", "fail", "fail"]),
    ("desy-dfmc-uniio", ["pass", "fail", "fail"]),
    ("xilinx-kr260-carrier", ["pass", "fail", "fail"]),
    // No board area.
    ("desy-rtm-evalkit", ["pass", "fail", "fail"]),
    ("ibm-witherspoon-dimm", ["pass", "fail", "fail"]),
    // Damaged, and with a short product area or none.
    ("asrockrack-bad-checksum", ["fail", "fail", "fail"]),
    ("creotech-afc-cut-short", ["fail", "fail", "fail"]),
    ("opalkelly-fmc-2k", ["fail", "fail", "fail"]),
    ("xilinx-kv260-carrier", ["fail", "fail", "fail"]),
    // Serial numbers of zeros, or crossed out.
    ("kontron-am4010", ["pass", "pass", "fail"]),
    ("mellanox-cx6dx-ocp3", ["pass", "pass", "fail"]),
    ("meta-yv35-bmc-module", ["pass", "pass", "fail"]),
    // A product area of 72 bytes.
    ("nvidia-p3809-bmc", ["pass", "fail", "pass"]),
    // Its multi-records start where its chassis area does.
    ("quanta-multirecord-overlap", ["fail", "fail", "pass"]),
    // Padding that is not zero, a product area of 64 bytes, and no part number in that.
    ("supermicro-x11scz-f", ["warn", "fail", "fail"]),
    ("desy-damc-fmc2zup", ["pass", "pass", "pass"]),
    ("vadatech-utc017", ["pass", "pass", "pass"]),
];

/// Each rule with its verdict. The exit status must agree with them.
fn verdicts(command: &mut Command) -> Result<Vec<(String, String)>> {
    let output = tools::capture(command.arg("--json"))?;
    let report: Value = serde_json::from_slice(&output.stdout).with_context(|| {
        format!("{command:?} printed no JSON: {}", String::from_utf8_lossy(&output.stderr))
    })?;
    let text = |value: &Value, key| Some(value.get(key)?.as_str()?.to_owned());
    let results = report.get("results").and_then(Value::as_array).context("no results")?;
    let all: Option<Vec<_>> = results.iter().map(|it| text(it, "id").zip(text(it, "verdict"))).collect();
    let all = all.context("a result lacks its id or its verdict")?;
    let failed = all.iter().any(|(_, verdict)| verdict == "fail");
    ensure!(
        output.status.code() == Some(failed.into()),
        "{command:?} ended with {} for {all:?}",
        output.status
    );
    Ok(all)
}

fn of<'a>(verdicts: &'a [(String, String)], rule: &str) -> &'a str {
    verdicts.iter().find(|(id, _)| id == rule).map_or("missing", |(_, verdict)| verdict)
}

pub(super) fn fru_images(bench: &Bench) -> Result<String> {
    for (name, expected) in IMAGES {
        let path = bench.corpus.join(format!("fru/{name}.bin"));
        let judge =
            |more: &[&str]| verdicts(bench.sideband().args(["conform", "--fru"]).arg(&path).args(more));
        let reviewed = judge(&["--fru-size", "4096"])?;
        let found = ["FRU-3", "FRU-4", "FRU-5"].map(|rule| of(&reviewed, rule));
        ensure!(found == *expected, "{name}: FRU-3 to FRU-5 are {found:?}, not {expected:?}");
        // None of them has DSP0220 data.
        let draft = judge(&["--profile", "draft"])?;
        ensure!(
            [of(&reviewed, "FRU-7"), of(&draft, "FRU-7")] == ["warn", "fail"],
            "{name}: FRU-7 in {draft:?}"
        );
        ensure!(
            path.metadata()?.len() >= 512 || of(&draft, "FRU-3") == "fail",
            "{name} is too small to pass FRU-3"
        );
    }
    Ok(format!("{} real images get the expected verdicts under both profiles", IMAGES.len()))
}

pub(super) fn simulator(bench: &Bench) -> Result<String> {
    let folder = tools::scratch_dir("conform")?;
    // A relative path, since a socket's may have only 107 bytes.
    for (link, profile) in [("smbus:bus.sock", "draft"), ("serial:line.sock", "reviewed")] {
        judge_simulator(bench, &folder, link, profile).with_context(|| format!("over {link}"))?;
    }
    Ok("a GPU of `sideband sim` has no failure over smbus: or serial:, with a power cycle and a reset; \
        with a bad signature it fails SPDM-2"
        .into())
}

fn judge_simulator(bench: &Bench, folder: &Path, link: &str, profile: &str) -> Result<()> {
    let sideband = |args: &[&str]| {
        let mut command = bench.sideband();
        command.args(args).current_dir(folder);
        command
    };
    let mut sim = Background::start(
        &mut sideband(&["sim", "--state", "devices", "--link", link]),
        folder.join("sim.log"),
    )?;
    sim.printed("Press Ctrl-C")?;
    let conform = |more: &[&str]| {
        let common =
            ["conform", link, "--address", "0x30", "--root", "devices/sim/ca.pem", "--profile", profile];
        verdicts(sideband(&common).args(more).env("SIDEBAND", bench.programs.join("sideband")))
    };
    let [off, on] = ["off", "on"].map(|to| format!("\"$SIDEBAND\" inject --state devices power-{to}"));
    let healthy = conform(&["--allow", "caps,reset", "--power-off", &off, "--power-on", &on])?;
    ensure!(healthy.iter().all(|(_, verdict)| verdict != "fail"), "a healthy device failed: {healthy:?}");
    for rule in ["MCTP-3", "MCTP-4", "SPDM-2", "PLDM-6", "PLDM-7"] {
        ensure!(of(&healthy, rule) == "pass", "{rule} did not pass: {healthy:?}");
    }
    tools::run(&mut sideband(&["inject", "--state", "devices", "fault", "OAM_0", "bad-signature"]))?;
    // The fault restarts it, and a bridge lists it again only once it is back.
    std::thread::sleep(std::time::Duration::from_secs(1));
    let forged = conform(&["--only", "SPDM"])?;
    ensure!(
        [of(&forged, "SPDM-1"), of(&forged, "SPDM-2")] == ["pass", "fail"],
        "with a bad signature: {forged:?}"
    );
    Ok(())
}
