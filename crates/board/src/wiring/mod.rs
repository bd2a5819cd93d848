//! What a device tree says of a board: GPIO names, I2C parts, flash layout, MACs and LEDs.

mod flash;
mod gpio;
mod i2c;
mod pins;

pub use flash::{Flash, Partition, SpiController};
pub use gpio::{GpioController, GpioLine};
pub(crate) use i2c::{I2c, MAX_MUX_DEPTH, Place, eeprom_geometry};
pub(crate) use pins::Pins;
pub use pins::{Direction, Pin};

use crate::dts::{Node, Tree};

pub struct Wiring {
    pub model: Option<String>,
    pub compatible: Vec<String>,
    /// Those that name their lines.
    pub gpio_controllers: Vec<GpioController>,
    /// Those that are enabled.
    pub spi_controllers: Vec<SpiController>,
    /// SPI NOR chips that are enabled or have partitions.
    pub flashes: Vec<Flash>,
    /// Those that are enabled.
    pub macs: Vec<Mac>,
    /// Every enabled node that asks for a driver.
    pub(crate) devices: Vec<Device>,
    /// Whether the SoC's nodes come from one of our outlines, which cannot boot.
    pub is_outline: bool,
}

pub(crate) struct Device {
    pub(crate) compatible: Vec<String>,
    pub(crate) is_on_i2c: bool,
}

pub struct Mac {
    pub path: String,
    /// The SoC's number for it, from 0, as in the label `mac0`.
    pub index: usize,
    pub address: Option<u64>,
    pub compatible: Vec<String>,
    pub phy_mode: Option<String>,
    pub use_ncsi: bool,
    pub fixed_link: bool,
}

impl Wiring {
    pub(crate) fn new(tree: &Tree) -> Self {
        Self {
            model: tree.root().string("model").map(str::to_owned),
            compatible: compatible(tree.root()),
            gpio_controllers: gpio::controllers(tree),
            spi_controllers: flash::controllers(tree),
            flashes: flash::flashes(tree),
            macs: macs(tree),
            devices: devices(tree),
            is_outline: tree.is_outline(),
        }
    }

    /// The chip that holds the BMC's image: the first with a root file system, or else with any partition.
    pub fn boot_flash(&self) -> Option<&Flash> {
        let laid_out = || self.flashes.iter().filter(|flash| flash.enabled && !flash.partitions.is_empty());
        let holding = |label| laid_out().find(|flash| flash.partition(label).is_some());
        holding("rofs").or_else(|| holding("u-boot")).or_else(|| laid_out().next())
    }

    /// The lines that the kernel will offer by name.
    pub fn named_lines(&self) -> impl Iterator<Item = (&GpioController, &GpioLine, &Pin)> {
        let enabled = self.gpio_controllers.iter().filter(|chip| chip.enabled);
        enabled
            .flat_map(|chip| chip.names.iter().filter_map(move |line| Some((chip, line, line.pin.as_ref()?))))
    }
}

fn compatible(node: Node) -> Vec<String> {
    node.compatible().map(str::to_owned).collect()
}

fn devices(tree: &Tree) -> Vec<Device> {
    let i2c = I2c::new(tree);
    let nodes = tree.nodes().filter(|node| node.has("compatible") && node.is_enabled());
    nodes.map(|node| Device { compatible: compatible(node), is_on_i2c: i2c.part(node).is_some() }).collect()
}

fn macs(tree: &Tree) -> Vec<Mac> {
    let is_mac = |node: &Node| {
        node.compatible()
            .any(|it| it == "faraday,ftgmac100" || it.starts_with("snps,dwmac") || it.ends_with("-emc"))
    };
    let enabled = tree.nodes().filter(is_mac).enumerate().filter(|(_, node)| node.is_enabled());
    let mac = |(index, node): (usize, Node)| Mac {
        path: node.path(),
        index,
        address: registers(node).map(|(address, _)| address),
        compatible: compatible(node),
        phy_mode: node.string("phy-mode").map(str::to_owned),
        use_ncsi: node.has("use-ncsi"),
        fixed_link: node.child("fixed-link").is_some() || node.has("fixed-link"),
    };
    enabled.map(mac).collect()
}

/// The first address and size in `reg`. Like Linux, this takes cell counts from the nearest node that gives them.
fn registers(node: Node) -> Option<(u64, u64)> {
    let mut cells = node.cells("reg");
    let mut number = |count| {
        let count = node.ancestors().skip(1).find_map(|above| above.cell(count)).unwrap_or(1);
        (0..count).try_fold(0u64, |number, _| Some(number << 32 | u64::from(cells.next()?)))
    };
    Some((number("#address-cells")?, number("#size-cells")?))
}

/// Each LED, with its name in `/sys/class/leds`.
pub(crate) fn leds(tree: &Tree) -> Vec<(String, Node<'_>)> {
    const COLOURS: [&str; 8] = ["white", "red", "green", "blue", "amber", "violet", "yellow", "ir"];
    let drives_leds = |node: &Node| {
        node.part_names().any(|it| {
            it.ends_with("-leds")
                || matches!(it.get(..7), Some("pca9550" | "pca9551" | "pca9552" | "pca9553"))
        })
    };
    let name = |led: Node| {
        let colour = led.cell("color").and_then(|colour| COLOURS.get(colour as usize));
        let ordinal = led.cell("function-enumerator").map(|it| format!("-{it}")).unwrap_or_default();
        let name = match (led.string("label"), colour, led.string("function")) {
            (Some(label), ..) => label.to_owned(),
            (None, None, None) => led.name().to_owned(),
            (None, colour, function) => {
                format!("{}:{}{ordinal}", colour.unwrap_or(&""), function.unwrap_or(""))
            }
        };
        // The drivers of these chips put their family before each name.
        match led.parent().and_then(|chip| chip.part_names().next()) {
            Some(part) if part.starts_with("pca955") => format!("pca955x:{name}"),
            _ => name,
        }
    };
    let leds = tree.nodes().filter(drives_leds).flat_map(Node::children).filter(|led| led.is_enabled());
    leds.map(|led| (name(led), led)).collect()
}
