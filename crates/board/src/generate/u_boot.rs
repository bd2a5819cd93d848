//! `u-boot.cfg` and `u-boot.dtsi`: what U-Boot needs in order to run the image's script on this board.

use super::NOTICE;
use crate::{Board, Soc};

/// For the script that picks a SKU, for signed FITs, and for a network boot.
const ALWAYS: &str = "HUSH_PARSER CMD_ITEST CMD_MEMORY CMD_FDT CMD_SF CMD_I2C DM_I2C FIT FIT_SIGNATURE CMD_DHCP \
    CMD_TFTPBOOT TFTP_PORT";

impl Board {
    /// To merge into the SoC's defconfig.
    pub fn u_boot_fragment(&self) -> String {
        let switch = |option: &str, is_on: bool| {
            if is_on { format!("CONFIG_{option}=y\n") } else { format!("# CONFIG_{option} is not set\n") }
        };
        let mut text = format!("# {NOTICE}\n");
        text.extend(ALWAYS.split(' ').map(|option| switch(option, true)));
        let macs = &self.wiring().macs;
        if macs.iter().any(|mac| mac.use_ncsi) {
            text += &switch("PHY_NCSI", true);
            // With it, the MAC's driver finds only a PHY that is on an MDIO bus. Without it, an AST2600 has no MDIO.
            if macs.iter().all(|mac| mac.use_ncsi) {
                text += &switch("DM_MDIO", false);
            }
        }
        let Some(layout) = self.environment() else { return text };
        let offset = layout.partition.offset;
        text += &switch("ENV_IS_IN_SPI_FLASH", true);
        text += &switch("SPI_FLASH_USE_4K_SECTORS", layout.erase_block == 4096);
        text += &format!(
            "CONFIG_ENV_OFFSET={offset:#x}\nCONFIG_ENV_SIZE={:#x}\nCONFIG_ENV_SECT_SIZE={:#x}\n",
            layout.size, layout.erase_block
        );
        text += &switch("SYS_REDUNDAND_ENVIRONMENT", layout.second_copy.is_some());
        text.extend(layout.second_copy.map(|it| format!("CONFIG_ENV_OFFSET_REDUND={:#x}\n", offset + it)));
        text
    }

    /// To include at the end of U-Boot's own device tree, whose evaluation board enables other buses and MACs.
    pub fn u_boot_nodes(&self) -> String {
        let mut text = format!("// {NOTICE}\n");
        if let Some(eeprom) = &self.platform().hardware.eeprom {
            text += &format!("\n&i2c{} {{\n\tstatus = \"okay\";\n}};\n", eeprom.device.bus);
        }
        // Only for these two do upstream U-Boot and Linux give the MACs the same labels.
        let count = match self.soc() {
            Soc::Ast2500 => 2,
            Soc::Ast2600 => 4,
            Soc::Ast2700 | Soc::Npcm845 => 0,
        };
        for index in 0..count {
            let mut lines = Vec::new();
            let mac = self.wiring().macs.iter().find(|mac| mac.index == index);
            lines.push(format!("status = \"{}\";", if mac.is_some() { "okay" } else { "disabled" }));
            if let Some(mac) = mac {
                let mode = mac
                    .phy_mode
                    .as_deref()
                    .filter(|it| it.chars().all(|c| c.is_ascii_lowercase() || c == '-'));
                let mode = mode.unwrap_or(if mac.use_ncsi { "rmii" } else { "rgmii" });
                // U-Boot sets NC-SI up only for this mode, which Linux does not have.
                lines.push(format!("phy-mode = \"{}\";", if mac.use_ncsi { "NC-SI" } else { mode }));
                if mac.use_ncsi {
                    lines.extend(["use-ncsi;", "/delete-property/ phy-handle;"].map(String::from));
                }
                if mode == "rmii" && self.soc() == Soc::Ast2600 {
                    lines.push(format!("pinctrl-0 = <&pinctrl_rmii{}_default>;", index + 1));
                }
            }
            text += &format!("\n&mac{index} {{\n\t{}\n}};\n", lines.join("\n\t"));
        }
        text
    }
}
