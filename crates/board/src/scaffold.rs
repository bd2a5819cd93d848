//! The three files of a new board.

use crate::layers::{CLASS_FILE, PLATFORM_FILE};
use crate::soc::Soc;

const BLANKS: [&str; 7] = ["@DTSI@", "@COMPATIBLE@", "@SPI@", "@LAYOUT@", "@MAC@", "@GPIO@", "@CLOCK@"];

/// Nuvoton's .dtsi leaves the numbering of buses to the board.
const I2C_ALIASES: &str =
    "\n\taliases {\n\t\ti2c0 = &i2c0;\n\t\ti2c1 = &i2c1;\n\t\ti2c2 = &i2c2;\n\t\ti2c6 = &i2c6;\n\t};\n";

/// Each file's path in the board's folder, and its text. `None` if `name` cannot name a board.
pub fn new_board(name: &str, soc: Soc) -> Option<[(String, String); 3]> {
    if !sideband_model::platform::is_file_name(name) {
        return None;
    }
    let values = match soc {
        Soc::Ast2500 => [
            "aspeed-g5.dtsi",
            "aspeed,ast2500",
            "fmc",
            "openbmc-flash-layout.dtsi",
            "mac0",
            "gpio",
            "bus-frequency",
        ],
        Soc::Ast2600 => [
            "aspeed-g6.dtsi",
            "aspeed,ast2600",
            "fmc",
            "openbmc-flash-layout-64.dtsi",
            "mac0",
            "gpio0",
            "bus-frequency",
        ],
        Soc::Ast2700 => [
            "aspeed-g7.dtsi",
            "aspeed,ast2700",
            "fmc",
            "openbmc-flash-layout-128.dtsi",
            "mac0",
            "gpio1",
            "clock-frequency",
        ],
        Soc::Npcm845 => [
            "nuvoton-npcm845.dtsi",
            "nuvoton,npcm845",
            "fiu0",
            "openbmc-flash-layout-64.dtsi",
            "gmac0",
            "gpio0",
            "clock-frequency",
        ],
    };
    let soc_name = soc.name().to_uppercase();
    let others = [
        ("@NAME@", name),
        ("@SOC@", &soc_name),
        ("@ALIASES@", if soc == Soc::Npcm845 { I2C_ALIASES } else { "" }),
    ];
    let fill = |template: &str| {
        BLANKS
            .into_iter()
            .zip(values)
            .chain(others)
            .fold(template.to_owned(), |text, (blank, value)| text.replace(blank, value))
    };
    Some([
        (CLASS_FILE.to_owned(), fill(include_str!("../templates/prjconfig.bbclass"))),
        (format!("{name}.dts"), fill(include_str!("../templates/board.dts"))),
        (PLATFORM_FILE.to_owned(), fill(include_str!("../templates/platform.toml"))),
    ])
}
