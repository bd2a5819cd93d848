//! Booting by TFTP and NFS, with the lines that `sideband netboot` prints.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::bmc::Bmc;
use super::{Lab, PASSWORD};
use crate::background::Background;

pub(super) fn check(lab: &Lab) -> Result<String> {
    let mut netboot = lab.sideband("netboot", "--out served --server 10.0.2.2 --tftp-port 0 --nfs-port 0");
    let mut netboot = Background::start(&mut netboot, lab.folder.join("netboot.log"))?;
    netboot.read_until("At U-Boot's prompt:\n")?;
    let lines = netboot.read_until("\n\n")?;

    let mut bmc = Bmc::power_on(lab, "console", "--chassis-id 2OU2N-ARM --open-network")?;
    bmc.tell_u_boot(lines.lines().map(str::trim))?;
    netboot.printed("asks for \"arm-node.itb\"")?;
    bmc.wait_until_up()?;
    let mounts = bmc.shell("cat /proc/mounts /proc/device-tree/model")?;
    for wanted in ["/run/initramfs/ro nfs ", "/run/initramfs/rw jffs2 ", "overlay / overlay rw", "(2OU2N)"] {
        ensure!(mounts.contains(wanted), "{wanted:?} is not in\n{mounts}");
    }
    bmc.trust_certificate()?;
    bmc.wait_for(PASSWORD, "Managers/BMC", "/FirmwareVersion", |it| it == "1.0.0")?;

    // As an editor saves: a new file takes the old one's name.
    let file = lab.folder.join("served/nfs/arm-node/usr/share/sideband/platform.json");
    let edited = fs::read_to_string(&file)?.replace("\"1.0.0\"", "\"1.0.0-edited\"");
    fs::write(file.with_extension("new"), edited)?;
    fs::rename(file.with_extension("new"), &file)?;
    let saved = Instant::now();
    let look =
        "for try in $(seq 600); do grep edited /usr/share/sideband/platform.json && break; sleep 0.1; done";
    ensure!(bmc.shell(look)?.contains("edited"), "the board does not see the edit");
    let seen = saved.elapsed();
    bmc.restart_daemon()?;
    bmc.wait_for(PASSWORD, "Managers/BMC", "/FirmwareVersion", |it| it == "1.0.0-edited")?;
    let served = saved.elapsed();
    bmc.cut_power()?;
    lab.check_flash().context("after a network boot")?;
    Ok(format!(
        "an edit is on the board after {seen:.1?}, and in Redfish, with a restart of the daemon, after \
         {served:.1?}; the flash is unchanged outside the rwfs"
    ))
}
