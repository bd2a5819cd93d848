//! The names that the device tree's facts get in C and in BitBake.

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::diagnostic::{Diagnostic, Report};
use crate::knobs::{Knobs, Value, parse_number};
use crate::source::Span;
use crate::wiring::{GpioController, GpioLine, Pin, Wiring};

/// OpenBMC's image classes read these.
const OFFSETS: [(&str, &str); 5] = [
    ("u-boot", "FLASH_UBOOT_OFFSET"),
    ("u-boot-env", "FLASH_UBOOT_ENV_OFFSET"),
    ("kernel", "FLASH_KERNEL_OFFSET"),
    ("rofs", "FLASH_ROFS_OFFSET"),
    ("rwfs", "FLASH_RWFS_OFFSET"),
];

/// A BitBake variable that the tool works out.
pub struct Variable {
    pub name: String,
    pub value: String,
    pub origin: Span,
}

pub(super) struct Define {
    pub(super) section: &'static str,
    pub(super) value: Value,
}

#[derive(Default)]
pub(crate) struct Definitions {
    pub(crate) variables: Vec<Variable>,
    /// By the name after `CONFIG_`.
    pub(super) defines: IndexMap<String, Define>,
    section: &'static str,
}

/// A name as C and BitBake can both take it: upper case, with `_` for anything but a letter or digit.
pub(crate) fn identifier(name: &str) -> String {
    c_name(name).to_ascii_uppercase()
}

fn c_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

fn decimal(value: impl Into<i128>) -> Value {
    Value::Number { value: value.into(), hex: false }
}

fn hex(value: u64) -> Value {
    Value::Number { value: value.into(), hex: true }
}

/// Each named line once, from the board's dts and then from those of its SKUs.
pub(super) fn all_lines<'a>(
    wirings: impl Iterator<Item = &'a Wiring>,
) -> Vec<(&'a GpioController, &'a GpioLine, &'a Pin)> {
    let mut seen = std::collections::HashSet::new();
    wirings
        .flat_map(Wiring::named_lines)
        .filter(|(chip, line, _)| seen.insert((&chip.path, line.line, &line.name)))
        .collect()
}

impl Definitions {
    /// `wirings` starts with the board's own.
    pub(crate) fn new(knobs: &Knobs, wirings: &[&Wiring], chassis_ids: &[&str], report: &mut Report) -> Self {
        let mut facts = Self::default();
        facts.gpios(wirings);
        if let Some(wiring) = wirings.first() {
            facts.partitions(wiring, knobs.value::<u64>("FLASH_SIZE").unwrap_or(0).saturating_mul(1024));
            facts.spi(wiring);
            facts.macs(wiring);
        }
        facts.section = "SKUs that have a chassis ID";
        facts.define("SKU_COUNT".to_owned(), decimal(chassis_ids.len() as u64));
        for (index, id) in chassis_ids.iter().enumerate() {
            facts.define(format!("SKU{index}_CHASSIS_ID"), Value::Text((*id).to_owned()));
        }
        facts.after_knobs(knobs, report)
    }

    fn define(&mut self, name: String, value: Value) {
        self.defines.entry(name).or_insert(Define { section: self.section, value });
    }

    fn variable(&mut self, name: &str, value: impl ToString, origin: &Span) {
        self.variables.push(Variable {
            name: name.to_owned(),
            value: value.to_string(),
            origin: origin.clone(),
        });
    }

    /// Puts the knobs first, and refuses one that repeats a fact of the dts, since the two would drift apart.
    fn after_knobs(self, knobs: &Knobs, report: &mut Report) -> Self {
        let mut all = Self { section: "Knobs", ..Self::default() };
        let variables: HashMap<&str, &Variable> =
            self.variables.iter().map(|it| (it.name.as_str(), it)).collect();
        for (name, knob) in &knobs.0 {
            if let Some(Variable { value, origin, .. }) = variables.get(name.as_str()) {
                let agrees = knob.text == *value
                    || parse_number(&knob.text).is_some_and(|it| Some(it) == parse_number(value));
                let diagnostic = match agrees {
                    true => {
                        Diagnostic::warning(knob.span(), format!("`{name}` already follows from the dts"))
                    }
                    false => Diagnostic::error(
                        knob.span(),
                        format!("`{name}` is {}, but the dts makes it {value}", knob.text),
                    ),
                };
                report.add(
                    diagnostic.related(origin.clone(), "from here").help("remove the knob: the tool sets it"),
                );
            } else if [&self, &all].iter().any(|it| it.defines.contains_key(&c_name(name))) {
                let message = format!("`{name}` would define CONFIG_{} a second time", c_name(name));
                report.add(Diagnostic::error(knob.span(), message).help("rename the knob"));
            } else {
                all.define(c_name(name), knob.value.clone());
            }
            if knob.derived || ["MC_FW_VERSION", "FLASH_SIZE", "ERASE_BLOCK_SIZE"].contains(&name.as_str()) {
                match knob.value {
                    Value::Number { value, .. } => all.variable(name, value, &knob.span()),
                    _ => all.variable(
                        name,
                        knob.text.replace(|c: char| !c.is_ascii_graphic() || "\"$\\".contains(c), "_"),
                        &knob.span(),
                    ),
                }
            }
        }
        all.variables.extend(self.variables);
        all.defines.extend(self.defines);
        all
    }

    /// Where lines share a name, none gets it bare: using it must fail to compile, not drive the wrong pin.
    fn gpios(&mut self, wirings: &[&Wiring]) {
        self.section = "GPIOs: the pin's number, its name, and its controller";
        let lines = all_lines(wirings.iter().copied());
        let mut uses: HashMap<String, usize> = HashMap::new();
        lines.iter().for_each(|(_, line, _)| *uses.entry(identifier(&line.name)).or_default() += 1);
        for (chip, line, pin) in lines {
            let mut name = identifier(&line.name);
            if uses.get(&name) != Some(&1) {
                name = format!("{name}__{}", identifier(&pin.name));
            }
            if !self.defines.contains_key(&format!("GPIO_{name}")) {
                self.variable(&format!("GPIO_{name}"), &pin.name, &line.span);
            }
            self.define(format!("GPIO_{name}"), decimal(pin.number));
            self.define(format!("GPIOPIN_{name}"), Value::Text(pin.name.clone()));
            self.define(format!("GPIOCHIP_{name}"), Value::Text(chip.path.clone()));
        }
    }

    fn partitions(&mut self, wiring: &Wiring, chip_size: u64) {
        self.section = "Flash: FLASH_*_OFFSET in KiB, as in BitBake, and the rest in bytes";
        let Some(boot) = wiring.boot_flash() else { return };
        for (partition, name) in
            OFFSETS.iter().filter_map(|(label, name)| Some((boot.partition(label)?, name)))
        {
            self.variable(name, partition.offset >> 10, &partition.span);
            self.define((*name).to_owned(), decimal(partition.offset >> 10));
        }
        if let Some(rwfs) = boot.partition("rwfs") {
            self.variable("RWFS_SIZE", rwfs.size_on(chip_size), &rwfs.span);
            self.define("RWFS_SIZE".to_owned(), decimal(rwfs.size_on(chip_size)));
        }
        let others = wiring.flashes.iter().filter(|flash| flash.enabled && flash.path != boot.path);
        for flash in std::iter::once(boot).chain(others) {
            for partition in &flash.partitions {
                let mut name = format!("PARTITION_{}", identifier(partition.name()));
                if self.defines.contains_key(&format!("{name}_OFFSET")) {
                    name = format!(
                        "{name}__{}_CS{}_{:X}",
                        identifier(&flash.controller),
                        flash.chip_select,
                        partition.offset
                    );
                }
                let size =
                    if flash.path == boot.path { partition.size_on(chip_size) } else { partition.size };
                self.define(format!("{name}_OFFSET"), hex(partition.offset));
                self.define(format!("{name}_SIZE"), hex(size));
            }
        }
    }

    fn spi(&mut self, wiring: &Wiring) {
        self.section = "SPI controllers and their flash chips";
        for controller in &wiring.spi_controllers {
            self.define(
                format!("SPI_{}_BASE", identifier(&controller.name)),
                controller.address.map_or(Value::Unset, hex),
            );
        }
        for flash in wiring.flashes.iter().filter(|flash| flash.enabled) {
            let name = format!("SPI_{}_CS{}", identifier(&flash.controller), flash.chip_select);
            self.define(format!("{name}_LABEL"), Value::Text(flash.label.clone().unwrap_or_default()));
            self.define(format!("{name}_MAX_FREQUENCY"), flash.max_frequency.map_or(Value::Unset, decimal));
        }
    }

    fn macs(&mut self, wiring: &Wiring) {
        self.section = "MACs that are enabled";
        self.define("MAC_COUNT".to_owned(), decimal(wiring.macs.len() as u64));
        for mac in &wiring.macs {
            let name = format!("MAC{}", mac.index);
            self.define(format!("{name}_BASE"), mac.address.map_or(Value::Unset, hex));
            self.define(format!("{name}_PHY_MODE"), mac.phy_mode.clone().map_or(Value::Unset, Value::Text));
            self.define(format!("{name}_NCSI"), decimal(mac.use_ncsi));
            self.define(format!("{name}_FIXED_LINK"), decimal(mac.fixed_link));
        }
    }
}
