//! Booting from flash.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::bmc::Bmc;
use super::{FLASH_SIZE, Lab, PASSWORD};
use crate::tools;

const STAND_ALONE: &str = "Sideband Arm node";
const TWO_NODES: &str = "Sideband Arm node (2OU2N)";
const MAC: &str = "02:00:00:12:34:56";

/// Writes `ID.bin`, and returns its first password.
fn provision(lab: &Lab, id: &str) -> Result<String> {
    let fields = format!("--eeprom {id}.bin --create --chassis-id {id} --mac {MAC} --random-password --json");
    let written = tools::run_json(&mut lab.sideband("provision", &fields))?;
    Ok(written.get("password").and_then(Value::as_str).context("no password")?.to_owned())
}

/// What U-Boot says of the chassis ID, and the device tree that Linux then has.
fn come_up_as(bmc: &mut Bmc, said: &str, model: &str) -> Result<()> {
    bmc.console.read_until("Chassis ID: ")?;
    let seen = bmc.console.read_until("\n")?;
    ensure!(seen == said, "U-Boot says of the chassis ID: {seen}");
    bmc.wait_until_up()?;
    let seen = bmc.shell(r"tr -d '\0' </proc/device-tree/model")?;
    ensure!(seen == model, "with the chassis ID {said}, Linux has the device tree of {seen}");
    Ok(())
}

fn read_attested_gpu(bmc: &mut Bmc, password: &str) -> Result<Value> {
    // Each try costs the emulated processor a TLS handshake, which would slow what is awaited.
    bmc.console.printed("SLOT_1: ready")?;
    let verdict = "/SPDM/IdentityAuthentication/ResponderAuthentication/VerificationStatus";
    bmc.wait_for(password, "ComponentIntegrity/GPU_1", verdict, |it| it == "Success")?;
    let reading = bmc.wait_for(password, "Chassis/SLOT_1/Sensors/GPU_Temp", "/Reading", Value::is_number)?;
    let packets: u32 = bmc.shell("cat /sys/class/net/mctpserial0/statistics/rx_packets")?.parse()?;
    ensure!(packets > 0, "the kernel's MCTP interface has carried nothing");
    Ok(reading)
}

/// One flash chip, first as one SKU and then, after a power cut, as the other.
pub(super) fn provisioned_unit(lab: &Lab) -> Result<String> {
    let (first, second) = (provision(lab, "ASRR")?, provision(lab, "2OU2N-ARM")?);
    let mut bmc = Bmc::power_on(lab, "first", "--eeprom ASRR.bin")?;
    bmc.console.printed("U-Boot")?;
    let started = Instant::now();
    come_up_as(&mut bmc, "ASRR", STAND_ALONE)?;
    let boot_time = started.elapsed();
    ensure!(bmc.shell("cat /sys/class/net/eth0/address")? == MAC, "eth0 has another MAC address");
    bmc.trust_certificate()?;
    bmc.change_password(&first, PASSWORD)?;
    let reading = read_attested_gpu(&mut bmc, PASSWORD)?;
    let memory = bmc.shell("awk '/VmRSS/ {print $2}' /proc/$(cat /run/sideband.pid)/status")?;
    let erased = bmc.cut_power()?;
    ensure!(erased == 0, "the first boot erased {erased} blocks");
    lab.check_flash()?;

    let mut bmc = Bmc::power_on(lab, "second", "--eeprom 2OU2N-ARM.bin")?;
    come_up_as(&mut bmc, "2OU2N-ARM", TWO_NODES)?;
    read_attested_gpu(&mut bmc, PASSWORD).context("after the power cut")?;
    bmc.console.type_line("sideband-restore-password")?;
    bmc.console.read_until("serving https://")?;
    bmc.get(&second, "AccountService/Accounts/admin").context("the provisioned password was not restored")?;
    ensure!(
        bmc.get(PASSWORD, "AccountService/Accounts/admin").is_err(),
        "the old password outlives a restore"
    );
    // U-Boot leaves a watchdog of 60 s running. After a reset, this would not answer.
    bmc.shell("while test $(cut -d. -f1 /proc/uptime) -lt 70; do sleep 1; done").context("the watchdog")?;
    bmc.cut_power()?;
    lab.check_flash()?;
    Ok(format!(
        "ASRR and 2OU2N-ARM get their device trees; U-Boot to Redfish in {boot_time:.1?}; an attested GPU reads \
         {reading} through AF_MCTP, with {memory} KiB resident; no block erased; password and certificate \
         outlive a power cut; the console restores the first password"
    ))
}

/// The rwfs is blank too, which shows that an erase would be seen.
pub(super) fn blank_unit(lab: &Lab) -> Result<String> {
    fs::create_dir(lab.folder.join("unit"))?;
    fs::write(lab.folder.join("unit/emulated.mtd"), vec![0xff; FLASH_SIZE])?;
    let mut bmc = Bmc::power_on(lab, "blank", "")?;
    come_up_as(&mut bmc, "blank, so booting the default", STAND_ALONE)?;
    bmc.trust_certificate()?;
    // Without its driver, a card's EEPROM is left to i2c-dev.
    bmc.shell("echo 1-0050 >/sys/bus/i2c/drivers/at24/unbind; mkdir -p /etc/default")?;
    bmc.shell("echo 'SIDEBAND_OPTIONS=\"--state /tmp/state\"' >/etc/default/sideband")?;
    bmc.shell("mkdir /tmp/state; cp -r /var/lib/sideband/tls /var/lib/sideband/accounts* /tmp/state")?;
    bmc.restart_daemon()?;
    let password = bmc.printed_password()?;
    let serial = bmc.wait_for(&password, "Chassis/SLOT_1", "/SerialNumber", Value::is_string)?;
    let erased = bmc.cut_power()?;
    ensure!(erased > 0, "QEMU's trace shows no erase, even of a blank rwfs");
    lab.check_flash()?;

    let mut bmc = Bmc::power_on(lab, "unknown", "--chassis-id 2OU2N-ARMX")?;
    come_up_as(&mut bmc, "unknown, so booting the default", STAND_ALONE)?;
    Ok(format!(
        "a blank and an unknown ID boot the default, and say so; an unformatted rwfs had {erased} blocks erased; \
         i2c-dev reads the FRU of {serial}"
    ))
}

/// With OpenBMC, such a BMC did not boot: <https://github.com/openbmc/openbmc/issues/1776>.
pub(super) fn full_rwfs(lab: &Lab) -> Result<String> {
    let mut bmc = Bmc::power_on(lab, "filling", "")?;
    bmc.wait_until_up()?;
    bmc.trust_certificate()?;
    // Small files take the room that a large one must leave.
    let said = bmc.shell("cat /dev/urandom 2>&1 >/big; n=0; while mkdir /d$n 2>&1; do n=$((n+1)); done")?;
    ensure!(said.contains("No space left"), "the rwfs is not full: {said}");
    bmc.get(PASSWORD, "Managers/BMC").context("with the rwfs full")?;
    bmc.cut_power()?;

    let mut bmc = Bmc::power_on(lab, "full", "")?;
    bmc.wait_until_up()?;
    read_attested_gpu(&mut bmc, PASSWORD)?;
    let is_in_memory = bmc.console.printed("init")?.contains("changes are kept in memory");
    let changes = if is_in_memory { "memory" } else { "the room that JFFS2 keeps" };
    Ok(format!(
        "it keeps serving, and boots again with its password and certificate, and its changes in {changes}"
    ))
}

pub(super) fn ast2500(lab: &Lab) -> Result<String> {
    let mut bmc = Bmc::power_on(lab, "first", "")?;
    bmc.wait_until_up()?;
    bmc.trust_certificate()?;
    let version = bmc.wait_for(PASSWORD, "Managers/BMC", "/FirmwareVersion", Value::is_string)?;
    let model = bmc.shell(r"tr -d '\0' </proc/device-tree/model")?;
    Ok(format!("{model} serves Redfish, as version {version}"))
}
