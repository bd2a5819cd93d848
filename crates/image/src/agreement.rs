//! Whether the kernel and U-Boot were built for this board's flash. A mismatch would build, and then not boot.

use sideband_board::Board;
use sideband_model::platform::BmcFlash;

use crate::{Error, Parts, Result};

const SMALL_SECTORS: &str = "CONFIG_MTD_SPI_NOR_USE_4K_SECTORS";

/// `n` for an option that is not set, as in Kconfig.
fn value<'a>(config: &'a str, option: &str) -> &'a str {
    config.lines().rev().find_map(|line| line.trim().strip_prefix(option)?.strip_prefix('=')).unwrap_or("n")
}

/// Each option of the board's fragment that the build has another value for.
fn differences<'a>(fragment: &'a str, config: &'a str) -> impl Iterator<Item = (&'a str, &'a str, &'a str)> {
    let wanted = fragment.lines().filter_map(|line| {
        let unset = line.strip_prefix("# ").and_then(|it| it.strip_suffix(" is not set"));
        unset.map(|option| (option, "n")).or(line.split_once('=')).filter(|(it, _)| it.starts_with("CONFIG_"))
    });
    let number = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    wanted.map(move |(option, wanted)| (option, wanted, value(config, option))).filter(
        move |(_, wanted, built)| {
            wanted != built && number(wanted).is_none_or(|it| Some(it) != number(built))
        },
    )
}

/// Returns warnings for what would leave only some of the board working.
pub(crate) fn check(board: &Board, flash: &BmcFlash, parts: &Parts) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    let mut warn = |part: &str, options: Vec<&str>, fragment: &str| {
        if !options.is_empty() {
            let options = options.join(", ");
            warnings.push(format!("{part} was built without what the board's {fragment} asks of {options}"));
        }
    };
    if let Some(config) = &parts.kernel_config {
        let (erase_block, built) = (flash.erase_block_size, value(config, SMALL_SECTORS));
        if (built == "y") != (erase_block == 4096) {
            return Err(Error::Refused(format!(
                "ERASE_BLOCK_SIZE is {erase_block}, but the kernel was built with {SMALL_SECTORS}={built}, so it \
                 would not read the rwfs\nhelp: correct that knob, or build the kernel with the board's kernel.cfg"
            )));
        }
        let fragment = board.kernel_fragment();
        warn("the kernel", differences(&fragment, config).map(|(option, ..)| option).collect(), "kernel.cfg");
    }
    if let Some(config) = &parts.u_boot_config {
        let fragment = board.u_boot_fragment();
        if let Some((option, wanted, built)) =
            differences(&fragment, config).find(|(it, ..)| it.contains("_ENV"))
        {
            return Err(Error::Refused(format!(
                "U-Boot was built with {option}={built}, but the board's flash calls for {wanted}, so it would not \
                 find its environment or the kernel\nhelp: build U-Boot with the board's u-boot.cfg"
            )));
        }
        warn("U-Boot", differences(&fragment, config).map(|(option, ..)| option).collect(), "u-boot.cfg");
    }
    Ok(warnings)
}
