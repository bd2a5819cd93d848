//! The board's own hardware, through Linux's drivers.

use std::fs;
use std::net::TcpListener;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::bmc::Bmc;
use super::qmp::Probe;
use super::{Lab, PASSWORD};

const SYSTEM: &str = "Systems/System";
/// 2026-09-21.
const BUILT: u64 = 1_790_000_000;
const BIOS_BYTES: usize = 1 << 20;

// The pins of arm-node.dts.
const POWER_BUTTON_N: &str = "A0";
const POWER_GOOD: &str = "A1";
const BIOS_SELECT: &str = "B0";
const IDENTIFY_LED_N: &str = "C0";
const DIMM_A_PRESENT_N: &str = "D0";

pub(super) fn check(lab: &Lab) -> Result<String> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    fs::write(lab.folder.join("bios-chip"), vec![0x5a; BIOS_BYTES])?;
    let qemu = format!(
        "-qmp tcp:127.0.0.1:{port},server=on,wait=off -M spi-model=w25q80bl \
         -drive file=../bios-chip,format=raw,if=mtd,index=1 -device tmp105,bus=aspeed.i2c.bus.0,address=0x48,id=inlet"
    );
    let mut bmc = Bmc::fitted_with(lab, "board", &format!("--chassis-id 2OU2N-ARM --time {BUILT}"), &qemu)?;
    bmc.wait_until_up()?;
    bmc.trust_certificate()?;
    let mut probe = Probe::connect(port)?;

    bmc.wait_for(PASSWORD, "Chassis/System", "/SKU", |sku| sku == "2OU2N-ARM")?;
    bmc.get(PASSWORD, "Chassis/Enclosure")?;
    bmc.console.printed("platform_2ou2n_arm.sh: This is one of two nodes")?;
    ensure!(bmc.shell("cat /run/sideband/SystemId")? == "2OU2N-ARM", "SystemId is not published");
    ensure!(bmc.shell("date +%s")?.parse::<u64>()? >= BUILT, "the clock is before the build date");

    for degrees in [31.5, 42.0] {
        probe.set("/machine/peripheral/inlet", "temperature", json!((degrees * 1e3) as i64))?;
        bmc.wait_for(PASSWORD, "Chassis/System/Sensors/Inlet_Temp", "/Reading", |it| it == degrees)?;
    }
    bmc.wait_for(PASSWORD, "Chassis/System/Sensors/P3V3_Standby", "/Reading", Value::is_number)?;
    for (is_high, state) in [(false, "Enabled"), (true, "Absent")] {
        probe.set_pin(DIMM_A_PRESENT_N, is_high)?;
        bmc.wait_for(PASSWORD, "Systems/System/Memory/DIMM_A", "/Status/State", |it| it == state)?;
    }
    ensure!(probe.pin(IDENTIFY_LED_N)?, "the identify LED is lit");
    bmc.send("PATCH", SYSTEM, &json!({"LocationIndicatorActive": true}))?;
    probe.wait_for_pin(IDENTIFY_LED_N, false)?;

    power_and_bios(lab, &mut bmc, &mut probe)?;
    network(&mut bmc)?;
    Ok("the chassis ID picks the SKU and its hook; a temperature, an ADC and a DIMM's presence reach Redfish; the LED \
        and the power button move; a BIOS image is in the second flash; network settings are applied and kept"
        .into())
}

/// The test plays the host's part.
fn power_and_bios(lab: &Lab, bmc: &mut Bmc, probe: &mut Probe) -> Result<()> {
    probe.set_pin(POWER_GOOD, true)?;
    bmc.wait_for(PASSWORD, SYSTEM, "/PowerState", |state| state == "On")?;
    ensure!(probe.pin(POWER_BUTTON_N)? && !probe.pin(BIOS_SELECT)?, "an output is not at rest");
    std::thread::scope(|scope| {
        let host = scope.spawn(|| {
            probe.wait_for_pin(POWER_BUTTON_N, false)?;
            probe.set_pin(POWER_GOOD, false)?;
            probe.wait_for_pin(POWER_BUTTON_N, true)
        });
        bmc.send("POST", "Systems/System/Actions/ComputerSystem.Reset", &json!({"ResetType": "ForceOff"}))?;
        host.join().map_err(|_| anyhow::anyhow!("the host's thread panicked"))?
    })?;
    bmc.wait_for(PASSWORD, SYSTEM, "/PowerState", |state| state == "Off")?;

    // As on a real board, where the chip is the host's while the kernel starts.
    bmc.shell("grep -l bios /sys/bus/spi/devices/*/of_node/label | cut -d/ -f6 >/sys/bus/spi/drivers/spi-nor/unbind")?;
    ensure!(bmc.shell("grep -c bios /proc/mtd")? == "0", "the BIOS flash still has its driver");
    let image = Vec::from_iter((0..BIOS_BYTES).map(|index| (index % 251) as u8));
    fs::write(lab.folder.join("bios.bin"), &image)?;
    let ended = bmc.update("BIOS", &lab.folder.join("bios.bin"))?;
    ensure!(ended.is_ok(), "the BIOS update failed: {ended:?}");
    ensure!(!probe.pin(BIOS_SELECT)?, "the BIOS flash was not given back");
    ensure!(fs::read(lab.folder.join("bios-chip"))? == image, "the BIOS flash does not hold the image");
    Ok(())
}

fn network(bmc: &mut Bmc) -> Result<()> {
    const PORT: &str = "Managers/BMC/EthernetInterfaces/eth0";
    let leased = json!([{"Address": "10.0.2.15", "SubnetMask": "255.255.255.0", "Gateway": null, "AddressOrigin": "DHCP"}]);
    bmc.wait_for(PASSWORD, PORT, "/IPv4Addresses", |addresses| *addresses == leased)?;
    // QEMU forwards Redfish to the first of these.
    let address = |address| json!({"Address": address, "SubnetMask": "255.255.255.0"});
    let settings = json!({
        "HostName": "node7",
        "StaticNameServers": ["10.0.2.9"],
        "IPv4StaticAddresses": [address("10.0.2.15"), address("10.0.2.77")],
    });
    bmc.send("PATCH", PORT, &settings)?;
    let applied = |bmc: &mut Bmc| {
        bmc.wait_for(PASSWORD, PORT, "/IPv4Addresses/1/Address", |address| address == "10.0.2.77")?;
        let found = bmc.shell("echo $(hostname) $(cat /etc/resolv.conf)")?;
        ensure!(found == "node7 nameserver 10.0.2.9", "the system has {found}");
        Ok(())
    };
    applied(bmc)?;
    bmc.send("POST", "Managers/BMC/Actions/Manager.Reset", &json!({}))?;
    bmc.console.read_until("U-Boot")?;
    bmc.wait_until_up()?;
    applied(bmc)?;
    bmc.send("PATCH", PORT, &json!({"DHCPv4": {"DHCPEnabled": true}}))?;
    bmc.wait_for(PASSWORD, PORT, "/IPv4Addresses", |addresses| *addresses == leased).map(drop)
}
