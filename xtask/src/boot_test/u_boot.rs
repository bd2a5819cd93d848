//! What the manual has U-Boot do: check signatures, and mend a board.

use std::process::Command;

use anyhow::{Result, ensure};

use super::bmc::Bmc;
use super::{FLASH_SIZE, Lab, RWFS_OFFSET};
use crate::{parts, tools};

pub(super) fn signed(lab: &Lab) -> Result<String> {
    lab.make_keys()?;
    tools::run(&mut lab.sideband("image", "--key key.pem --out image"))?;
    let mut build = Command::new(std::env::current_exe()?);
    build.args(["parts", lab.board, "--u-boot-dtsi"]).arg(lab.folder.join("image/u-boot-key.dtsi"));
    let built =
        tools::run(&mut build).and_then(|_| lab.shell(&format!("cp -rH target/parts/{} strict", lab.board)));
    // Other checks use those parts, and so may whoever runs this.
    parts::build(lab.board, "")?;
    built?;

    for (name, key) in [("unsigned", ""), ("foreign", "--key other.pem")] {
        let mut bmc = Bmc::power_on(lab, name, &format!("--parts strict {key}"))?;
        let said = bmc.console.wait_for("end of U-Boot", |log| {
            ["=> ", "Starting kernel"].iter().any(|end| log.contains(end)).then(|| log.to_owned())
        })?;
        ensure!(
            said.contains("Failed to verify required signature") && !said.contains("Starting kernel"),
            "U-Boot does not refuse the {name} image:\n{said}"
        );
    }
    Bmc::power_on(lab, "signed", "--parts strict --key key.pem")?.wait_until_up()?;
    Ok("with the key in its device tree, U-Boot refuses an unsigned image and another key's, and boots ours"
        .into())
}

pub(super) fn recovery(lab: &Lab) -> Result<String> {
    let mut bmc = Bmc::power_on(lab, "console", "--chassis-id 2OU2N-ARM")?;
    let erase = format!("sf probe; sf erase {RWFS_OFFSET:x} {:x}", FLASH_SIZE - RWFS_OFFSET);
    bmc.tell_u_boot(["run pick_sku", &erase])?;
    bmc.console.printed("Chassis ID: 2OU2N-ARM")?;
    bmc.console.read_until("Erased: OK")?;
    bmc.console.read_until("=> ")?;
    bmc.console.type_line("boot")?;
    bmc.wait_until_up()?;
    // `sideband boot` put that file in the rwfs.
    let found =
        bmc.shell("grep jffs2 /proc/mounts; ls /etc/default/sideband /run/initramfs/rw/cow/var 2>&1")?;
    for wanted in ["/run/initramfs/rw jffs2 rw", "/etc/default/sideband: No such file", "lib"] {
        ensure!(found.contains(wanted), "{wanted:?} is not in\n{found}");
    }
    let password = bmc.printed_password()?;
    bmc.trust_certificate()?;
    bmc.get(&password, "AccountService/Accounts/admin")?;
    bmc.cut_power()?;
    lab.check_flash()?;
    Ok("U-Boot says which chassis ID it reads, and erases the rwfs alone; the board starts afresh on it"
        .into())
}
