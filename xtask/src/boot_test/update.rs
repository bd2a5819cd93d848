//! The BMC's own update, with two flash chips.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use super::bmc::Bmc;
use super::{FLASH_SIZE, Lab, PASSWORD};
use crate::tools;

const BOARD: &str = "meta-arm-node";
const FIRMWARE: &str = "UpdateService/FirmwareInventory/BMC";
/// The evaluation board has one chip select in this QEMU. This one has two, and its network on the third MAC.
const MACHINE: &str = "-M qcom-dc-scm-v1-bmc -drive file=../second-chip,format=raw,if=mtd,index=1";
const THIRD_MAC: &str = r#"
&mdio2 { status = "okay"; phy2: ethernet-phy@0 { compatible = "ethernet-phy-ieee802.3-c22"; reg = <0>; }; };
&mac2 { status = "okay"; phy-mode = "rgmii"; phy-handle = <&phy2>; };
"#;

fn edit(lab: &Lab, file: &str, change: impl FnOnce(String) -> String) -> Result<()> {
    let path = lab.folder.join(BOARD).join(file);
    Ok(fs::write(&path, change(fs::read_to_string(&path)?))?)
}

fn release(lab: &Lab, minor: u8, options: &str) -> Result<PathBuf> {
    edit(lab, "classes/prjconfig.bbclass", |text| format!("{text}VER_MINOR = \"{minor}\"\n"))?;
    tools::run(&mut lab.sideband("release", &format!("--out releases {options}")))?;
    Ok(lab.folder.join(format!("releases/1.{minor}.0/arm-node1.{minor}.0.static.mtd.tar")))
}

fn install(bmc: &mut Bmc, tar: &std::path::Path, version: &str) -> Result<()> {
    let ended = bmc.update("BMC", tar)?;
    ensure!(ended.is_ok(), "the update to {version} failed: {ended:?}");
    bmc.wait_for(PASSWORD, FIRMWARE, "/Oem/Sideband/PendingVersion", |pending| pending == version)?;
    bmc.send("POST", "Managers/BMC/Actions/Manager.Reset", &json!({}))?;
    bmc.console.read_until("U-Boot").map(drop)
}

fn comes_up_as(bmc: &mut Bmc, version: &str, bank: &str) -> Result<()> {
    bmc.wait_until_up()?;
    let arguments = bmc.shell("cat /proc/cmdline")?;
    ensure!(
        arguments.rsplit("sideband.bank=").next().is_some_and(|it| it.starts_with(bank)),
        "it runs with {arguments}"
    );
    bmc.wait_for(PASSWORD, FIRMWARE, "/Version", |running| running == version)?;
    bmc.wait_for(PASSWORD, "Chassis/System", "/AssetTag", |tag| tag == "kept").map(drop)
}

pub(super) fn check(lab: &Lab) -> Result<String> {
    let lab = &Lab { board: BOARD, programs: lab.programs, folder: lab.folder.clone() };
    let example = tools::workspace_root().join("boards/meta-ast2600").join(BOARD);
    tools::run(Command::new("cp").arg("-r").arg(example).arg(&lab.folder))?;
    edit(lab, "arm-node.dts", |dts| dts + THIRD_MAC)?;
    fs::write(lab.folder.join("second-chip"), vec![0xff; FLASH_SIZE])?;
    lab.make_keys()?;
    // Its kernel and its root are sound, so only the watchdog can tell.
    lab.shell("cp -rH target/parts/arm-node broken; cp broken/rootfs/bin/busybox broken/sideband-bmc")?;

    let mut bmc = Bmc::fitted_with(lab, "update", "--key key.pem", MACHINE)?;
    bmc.wait_until_up()?;
    bmc.trust_certificate()?;
    bmc.send("PATCH", "Chassis/System", &json!({"AssetTag": "kept"}))?;
    let foreign = bmc.update("BMC", &release(lab, 1, "--key other.pem --parts broken")?)?;
    ensure!(
        foreign.as_ref().is_err_and(|why| why.contains("another key")),
        "another key's release: {foreign:?}"
    );

    install(&mut bmc, &release(lab, 2, "--key key.pem --parts broken")?, "1.2.0")?;
    bmc.console.read_until("sideband.bank=b")?;
    bmc.console.read_until("applet not found")?;
    bmc.console.read_until("U-Boot")?;
    comes_up_as(&mut bmc, "1.0.0", "a")?;
    bmc.console.printed("version 1.2.0 did not come up")?;

    install(&mut bmc, &release(lab, 3, "--key key.pem")?, "1.3.0")?;
    comes_up_as(&mut bmc, "1.3.0", "b")?;
    bmc.console.printed("version 1.3.0 has come up, and is kept")?;
    bmc.send("POST", "Managers/BMC/Actions/Manager.Reset", &json!({}))?;
    bmc.console.read_until("U-Boot")?;
    comes_up_as(&mut bmc, "1.3.0", "b")?;
    Ok("another key's release is refused; one whose daemon does not start falls back by the watchdog; a good one \
        runs from the second chip, and still does after a reset; settings are kept"
        .into())
}
