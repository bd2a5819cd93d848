//! U-Boot's environment: the script that picks a SKU by its chassis ID, and boots it from flash.

use crc::{CRC_32_ISO_HDLC, Crc};
use sideband_board::{Board, EnvironmentLayout};
use sideband_model::platform::{AddressWidth, FlashPartition};

use crate::fit::configuration_name;
use crate::soc::boot_facts;
use crate::{Error, Result};

/// With `${sku}` set by `pick_sku`, and the FIT at `${loadaddr}`.
pub(crate) const BOOT_SKU: &str = "bootm ${loadaddr}#${sku}";
/// From the kernel's start to the daemon's.
const TRIAL_SECONDS: u32 = 120;

/// One `name=value` to a line. Numbers are in hex, as U-Boot's commands take them.
pub(crate) fn text(board: &Board, kernel: &FlashPartition) -> Result<String> {
    let facts = boot_facts(board.soc());
    let mut lines = vec![
        "baudrate=115200".into(),
        "bootdelay=2".into(),
        format!("loadaddr={:#x}", facts.fit_address),
        format!("bootargs=console={},115200", facts.console),
        format!("load_fit={}", load("sf probe", kernel.offset)),
    ];
    // No other configuration is tried after a failure: another SKU's device tree drives other pins.
    match second_kernel(board)? {
        Some(load) => lines.extend(two_banks(&load)),
        None => lines.push(format!("bootcmd=run pick_sku; run load_fit && {BOOT_SKU}")),
    }
    lines.extend(pick_sku(board, facts.fit_address)?);
    Ok(lines.join("\n") + "\n")
}

fn load(probe: &str, offset: u64) -> String {
    format!(
        "{probe} && sf read ${{loadaddr}} {offset:x} 1000 && fdt addr ${{loadaddr}} && \
         fdt header get fitsize totalsize && sf read ${{loadaddr}} {offset:x} ${{fitsize}}"
    )
}

/// The command that loads it, on a board with two images.
fn second_kernel(board: &Board) -> Result<Option<String>> {
    let wiring = board.wiring();
    let is_dual = board.platform().hardware.flash.as_ref().is_some_and(|flash| flash.dual_image);
    let mut chips = wiring.flashes.iter().filter(|chip| is_dual && chip.enabled);
    let Some((chip, kernel)) = chips.find_map(|chip| Some((chip, chip.partition("alt-kernel")?))) else {
        return Ok(None);
    };
    if wiring.boot_flash().is_none_or(|first| first.controller != chip.controller) {
        return Err(Error::Refused("U-Boot's script needs both images on one SPI controller".into()));
    }
    Ok(Some(load(&format!("sf probe 0:{}", chip.chip_select), kernel.offset)))
}

/// The daemon sets `trial` after an update, and `bank` once that image has come up. A trial is used up before it
/// starts, so any reset falls back, and the watchdog gives one if no daemon has opened it in time.
fn two_banks(load_second: &str) -> Vec<String> {
    // Of two settings on the kernel's command line, the last counts.
    let boot = |bank: &str, load: &str| {
        format!(
            "boot_{bank}=setenv bootargs ${{bootargs}} sideband.bank={bank} watchdog.open_timeout=${{patience}}; \
             run {load} && {BOOT_SKU}"
        )
    };
    vec![
        "bootcmd=run pick_sku; if test x${trial} != x; then run boot_trial; fi; run boot_good".into(),
        "boot_trial=if test ${trial} = a; then run use_trial && run boot_a; else run use_trial && run boot_b; fi"
            .into(),
        format!("use_trial=setenv trial && saveenv && setenv patience {TRIAL_SECONDS}"),
        "boot_good=setenv patience 0; if test x${bank} = xb; then run boot_b; run boot_a; \
         else run boot_a; run boot_b; fi"
            .into(),
        boot("a", "load_fit"),
        boot("b", "load_alt_fit"),
        format!("load_alt_fit={load_second}"),
    ]
}

/// The EEPROM's bytes are only compared, so that they can never become part of a command.
fn pick_sku(board: &Board, buffer: u64) -> Result<Vec<String>> {
    let platform = board.platform();
    let default = configuration_name(&platform.default_sku);
    let ids: Vec<_> =
        platform.skus().filter_map(|sku| Some((sku.chassis_id.as_ref()?, configuration_name(sku)))).collect();
    let field = platform.hardware.eeprom.as_ref().and_then(|eeprom| Some((eeprom, eeprom.chassis_id?)));
    let Some((eeprom, field)) = field.filter(|_| !ids.is_empty()) else {
        return Ok(vec![format!("pick_sku=setenv sku {default}")]);
    };
    if !eeprom.device.muxes.is_empty() {
        return Err(Error::Refused(format!(
            "U-Boot's script cannot read a chassis ID behind a mux, as at {}",
            eeprom.device
        )));
    }
    // A part answers at one I2C address for each stretch that its address bytes can reach.
    let width = if eeprom.address_width == AddressWidth::OneByte { 1 } else { 2 };
    let chip = u32::from(eeprom.device.address) + (field.offset >> (8 * width));
    let within = field.offset % (1 << (8 * width));
    let ends_at =
        |index: usize| format!("itest.b *{0:x} -le 20 || itest.b *{0:x} == ff", buffer + index as u64);

    let runs: String = (0..ids.len()).map(|index| format!(" run try_sku{index};")).collect();
    let mut lines = vec![
        format!(
            "pick_sku=setenv sku {default}; setenv chassis unreadable, so booting the default; \
             if run read_chassis; then run try_blank;{runs} fi; echo Chassis ID: ${{chassis}}"
        ),
        // Clearing one byte more ends an ID that fills its field.
        format!(
            "read_chassis=mw.b {buffer:x} 0 {:x}; i2c dev {} && i2c read {chip:x} {within:x}.{width} {:x} {buffer:x}",
            field.length + 1,
            eeprom.device.bus,
            field.length
        ),
        format!(
            "try_blank=if {}; then setenv chassis blank, so booting the default; \
             else setenv chassis unknown, so booting the default; fi",
            ends_at(0)
        ),
    ];
    for (index, (id, configuration)) in ids.iter().enumerate() {
        let same: Vec<_> =
            id.bytes().zip(buffer..).map(|(byte, at)| format!("itest.b *{at:x} == {byte:x}")).collect();
        lines.push(format!(
            "try_sku{index}=if {}; then if {}; then setenv sku {configuration}; setenv chassis {id}; fi; fi; true",
            same.join(" && "),
            ends_at(id.len())
        ));
    }
    Ok(lines)
}

/// The partition's bytes, with each copy in its place.
pub(crate) fn encode(text: &str, layout: &EnvironmentLayout) -> Result<Vec<u8>> {
    // With two copies, a counter after the CRC says which is the newer.
    let counter: &[u8] = if layout.second_copy.is_some() { &[1] } else { &[] };
    let room = (layout.size as usize).saturating_sub(4 + counter.len());
    let mut data = (text.replace('\n', "\0") + "\0").into_bytes();
    if data.len() > room {
        let excess = data.len() - room;
        return Err(Error::Refused(format!(
            "U-Boot's environment is {excess} bytes larger than UBOOT_ENV_SIZE"
        )));
    }
    data.resize(room, 0xff);
    let copy = [&Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(&data).to_le_bytes(), counter, &data].concat();
    let mut partition = copy.clone();
    if let Some(offset) = layout.second_copy {
        partition.resize(offset as usize, 0xff);
        partition.extend(copy);
    }
    Ok(partition)
}
