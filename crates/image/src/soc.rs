//! What booting needs to know of each SoC. The addresses are the ones that OpenBMC's layers use.

use sideband_board::Soc;

use crate::elf::Machine;

pub(crate) struct BootFacts {
    pub(crate) machine: Machine,
    /// Where U-Boot puts the kernel.
    pub(crate) kernel_address: u64,
    /// Where U-Boot reads the FIT to, well above the kernel.
    pub(crate) fit_address: u64,
    pub(crate) console: &'static str,
}

pub(crate) fn boot_facts(soc: Soc) -> BootFacts {
    let (machine, kernel_address, fit_address, console) = match soc {
        Soc::Ast2500 | Soc::Ast2600 => (Machine::Arm, 0x8000_1000, 0x8300_0000, "ttyS4"),
        Soc::Ast2700 => (Machine::Arm64, 0x4_0000_0000, 0x4_0300_0000, "ttyS12"),
        Soc::Npcm845 => (Machine::Arm64, 0x0620_0000, 0x1000_0000, "ttyS0"),
    };
    BootFacts { machine, kernel_address, fit_address, console }
}
