//! From a line's index to the pin's name in the data sheet, and the ways that it can be driven.

use super::registers;
use crate::dts::Node;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pin {
    /// Such as `GPIOA3`, `GPIO18B0`, `SGPIO_B2_IN`, `GPIO37` or `I2C3_20_P5`.
    pub name: String,
    /// The pin controller's number for a pin of the SoC. Otherwise the line's index on its own chip.
    pub number: u32,
    pub direction: Direction,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Both,
    InputOnly,
    OutputOnly,
}

impl Direction {
    pub fn name(self) -> &'static str {
        match self {
            Direction::Both => "in/out",
            Direction::InputOnly => "in",
            Direction::OutputOnly => "out",
        }
    }
}

/// One of ASPEED's parallel controllers. Ports have eight lines and count from A = 0.
pub(crate) struct Bank {
    prefix: &'static str,
    first_number: u32,
    lines: u32,
    /// Ports whose upper four lines keep their indices but do not exist.
    half_ports: &'static [&'static str],
    input_only: &'static [&'static str],
    output_only: &'static [&'static str],
}

const PLAIN: Bank =
    Bank { prefix: "GPIO", first_number: 0, lines: 0, half_ports: &[], input_only: &[], output_only: &[] };
const AST2400: Bank = Bank {
    lines: 220,
    half_ports: &["Y"],
    input_only: &["W", "X"],
    output_only: &["Z", "AA", "AB"],
    ..PLAIN
};
const AST2500: Bank = Bank { lines: 232, half_ports: &["AB"], input_only: &["W", "X"], ..PLAIN };
const AST2600: Bank = Bank { lines: 208, input_only: &["T", "U"], ..PLAIN };
const AST2600_1V8: Bank = Bank { prefix: "GPIO18", first_number: 208, lines: 36, ..PLAIN };
const AST2700: Bank = Bank { lines: 216, half_ports: &["H"], input_only: &["Y", "Z"], ..PLAIN };
const AST2700_1V8: Bank = Bank { prefix: "GPIO18", lines: 12, ..PLAIN };

/// The NPCM7xx's, as Linux's pin controller driver marks them.
const NPCM7XX_OUTPUT_ONLY: [u32; 12] = [42, 48, 51, 53, 61, 62, 63, 184, 185, 225, 226, 229];
const NPCM7XX_INPUT_ONLY: [u32; 3] = [253, 254, 255];

pub(crate) enum Pins {
    Aspeed(&'static Bank),
    /// Inputs and outputs alternate.
    AspeedSerial {
        prefix: String,
        lines: Option<u32>,
    },
    Nuvoton {
        first: u32,
        is_7xx: bool,
    },
    Other {
        prefix: String,
        lines: Option<u32>,
    },
}

impl Pins {
    pub(crate) fn of(node: Node) -> Self {
        let address = registers(node).map(|(address, _)| address);
        let parent = node.parent().and_then(|parent| parent.compatible().next()).unwrap_or_default();
        let lines = node.cell("ngpios");
        match node.compatible().next().unwrap_or_default() {
            "aspeed,ast2400-gpio" => Pins::Aspeed(&AST2400),
            "aspeed,ast2500-gpio" => Pins::Aspeed(&AST2500),
            "aspeed,ast2600-gpio" if address == Some(0x1e78_0800) => Pins::Aspeed(&AST2600_1V8),
            "aspeed,ast2600-gpio" => Pins::Aspeed(&AST2600),
            "aspeed,ast2700-gpio" if address == Some(0x12c1_1000) => Pins::Aspeed(&AST2700_1V8),
            "aspeed,ast2700-gpio" => Pins::Aspeed(&AST2700),
            serial if serial.starts_with("aspeed,") && serial.contains("-sgpio") => {
                let twins =
                    node.parent().into_iter().flat_map(Node::children).filter(|it| it.is_compatible(serial));
                let prefix = match twins.take(8).position(|twin| twin.id == node.id) {
                    Some(0) | None => "SGPIO".to_owned(),
                    Some(later) => format!("SGPIO{later}"),
                };
                Pins::AspeedSerial { prefix, lines: lines.map(|pairs| pairs.saturating_mul(2)) }
            }
            "" if parent.starts_with("nuvoton,npcm") => {
                // Banks of 32 lie 4 KiB apart.
                let first =
                    node.cells("gpio-ranges").nth(2).unwrap_or((address.unwrap_or(0) >> 12 & 7) as u32 * 32);
                Pins::Nuvoton { first, is_7xx: parent.starts_with("nuvoton,npcm7") }
            }
            _ => Pins::Other { prefix: chip_name(node), lines },
        }
    }

    pub(crate) fn pin(&self, line: u32) -> Option<Pin> {
        let direction = |input_only, output_only| match (input_only, output_only) {
            (true, _) => Direction::InputOnly,
            (_, true) => Direction::OutputOnly,
            _ => Direction::Both,
        };
        let (name, number, direction) = match self {
            Pins::Aspeed(bank) => {
                let (port, bit) = (port_name(line / 8), line % 8);
                let among = |ports: &[&str]| ports.contains(&port.as_str());
                if line >= bank.lines || (bit >= 4 && among(bank.half_ports)) {
                    return None;
                }
                let direction = direction(among(bank.input_only), among(bank.output_only));
                (format!("{}{port}{bit}", bank.prefix), bank.first_number + line, direction)
            }
            Pins::AspeedSerial { lines: Some(lines), .. } | Pins::Other { lines: Some(lines), .. }
                if line >= *lines =>
            {
                return None;
            }
            Pins::AspeedSerial { prefix, .. } => {
                let is_input = line.is_multiple_of(2);
                let name = format!(
                    "{prefix}_{}{}_{}",
                    port_name(line / 16),
                    line / 2 % 8,
                    if is_input { "IN" } else { "OUT" }
                );
                (name, line, direction(is_input, !is_input))
            }
            Pins::Nuvoton { first, is_7xx } => {
                let number = first.checked_add(line).filter(|_| line < 32)?;
                let among = |pins: &[u32]| *is_7xx && pins.contains(&number);
                (
                    format!("GPIO{number}"),
                    number,
                    direction(among(&NPCM7XX_INPUT_ONLY), among(&NPCM7XX_OUTPUT_ONLY)),
                )
            }
            Pins::Other { prefix, .. } => (format!("{prefix}_P{line}"), line, Direction::Both),
        };
        Some(Pin { name, number, direction })
    }
}

/// A to Z, then AA, AB and so on.
fn port_name(port: u32) -> String {
    let letter = |index: u32| char::from(b'A' + (index % 26) as u8);
    (port / 26).checked_sub(1).map(letter).into_iter().chain([letter(port)]).collect()
}

/// An expander is named by its bus, each mux and channel on the way, and its address.
fn chip_name(node: Node) -> String {
    let Some(bus) = node.ancestors().find(|above| super::i2c::is_controller(*above)) else {
        return node.name().to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    };
    let mut steps: Vec<_> =
        node.ancestors().take_while(|above| above.id != bus.id).filter_map(|it| it.cell("reg")).collect();
    steps.reverse();
    let number =
        bus.alias("i2c").map_or_else(|| format!("@{:X}", bus.cell("reg").unwrap_or(0)), |it| it.to_string());
    steps.iter().fold(format!("I2C{number}"), |name, step| format!("{name}_{step:X}"))
}
