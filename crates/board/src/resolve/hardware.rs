//! The features that knobs turn on, checked against the device tree.

use sideband_model::platform::{BiosUpdate, Hardware, Ipmi, PowerIc, Snmp};

use super::Resolver;
use super::i2c::Claim;
use crate::diagnostic::{Checked, Diagnostic};
use crate::knobs::parse_number;
use crate::source::Span;
use crate::wiring::{Place, eeprom_geometry};

impl Resolver<'_> {
    pub(super) fn hardware(&mut self, chassis_ids: &[(String, Span)]) -> Hardware {
        let knobs = self.knobs;
        let (eeprom, power_ic) = (self.board_eeprom(chassis_ids), self.power_ic());
        Hardware {
            machine: knobs.text("MACHINE").to_owned(),
            manufacturer: Some(knobs.text("MANUFACTURER_NAME").to_owned()).filter(|name| !name.is_empty()),
            eeprom: self.report.take(eeprom).flatten(),
            flash: self.flash(),
            bios_update: self.report.take(self.bios_update()).flatten(),
            power_ic: self.report.take(power_ic).flatten(),
            raid_buses: self.raid_buses(),
            dbus: knobs.enabled("DBUS_SUPPORTED").is_some(),
            openbmc_guest: knobs.enabled("OPENBMC_GUEST").is_some(),
            enterprise_number: knobs.value("IANA_ENTERPRISE_NUMBER").unwrap_or_default(),
            ipmi: knobs.value("IPMI_PORT").map(|port| Ipmi {
                is_off: knobs.enabled("IPMI_LAN_SUPPORTED").is_none(),
                port,
                product_id: knobs.value("IPMI_PRODUCT_ID").unwrap_or_default(),
                version: (
                    knobs.value("VER_MAJOR").unwrap_or_default(),
                    knobs.value("VER_MINOR").unwrap_or_default(),
                    knobs.value("VER_AUX").unwrap_or_default(),
                ),
            }),
            snmp: knobs.value("SNMP_PORT").map(|port| Snmp {
                is_off: knobs.enabled("SNMP_SUPPORTED").is_none(),
                port,
                allow_v2c: knobs.enabled("SNMP_V2C_SUPPORTED").is_some(),
                contact: knobs.text("SNMP_CONTACT").to_owned(),
                location: knobs.text("SNMP_LOCATION").to_owned(),
            }),
        }
    }

    /// The place that two knobs give, and where its address was set. `None` if neither is set.
    pub(super) fn knob_address(&self, bus: &str, address: &str) -> Checked<Option<(Place, u8, Span)>> {
        let (set, unset, span) = match (self.knobs.number::<u32>(bus), self.knobs.number(address)) {
            (Some((bus, bus_span)), Some((address, span))) => {
                return Ok(Some((self.numbered_bus(bus, &bus_span)?, address, span)));
            }
            (Some((_, span)), None) => (bus, address, span),
            (None, Some((_, span))) => (address, bus, span),
            (None, None) => return Ok(None),
        };
        if !self.knobs.0.contains_key(unset) {
            // It has a wrong value, which has been reported.
            return Ok(None);
        }
        Diagnostic::error(span, format!("{set} is set, but {unset} is not"))
            .help("set both, or neither")
            .into()
    }

    fn numbered_bus(&self, number: u32, span: &Span) -> Checked<Place> {
        let name = format!("i2c{number}");
        if self.tree.by_alias(&name).is_none() && self.tree.find(&name).is_none() {
            let error = Diagnostic::error(span.clone(), format!("the dts has no I2C bus {number}"));
            return error
                .help(format!("a mux channel gets a number from the dts: aliases {{ {name} = &label; }};"))
                .into();
        }
        self.place(&name, span)
    }

    fn power_ic(&mut self) -> Checked<Option<PowerIc>> {
        let Some((place, address, span)) = self.knob_address("PWMIC_FW_I2C_BUS", "PWMIC_FW_SLAVE_ADDR")?
        else {
            return Ok(None);
        };
        // A node at that address is the part itself, unless it plainly is something else.
        let node = self.i2c.part_at(&place, address);
        if node.is_none_or(|it| {
            eeprom_geometry(it.node).is_some()
                || self.i2c.channels(it).is_some()
                || it.node.has("gpio-controller")
        }) {
            self.claims.push(Claim {
                name: "PWMIC_FW_SLAVE_ADDR".to_owned(),
                place: place.clone(),
                address,
                span,
                mctp_bus: None,
            });
        }
        let update_command =
            self.knobs.text("PWMIC_FW_UPDATE_COMMAND").split_whitespace().map(str::to_owned).collect();
        Ok(place.device(address).map(|device| PowerIc { device, update_command }))
    }

    fn bios_update(&self) -> Checked<Option<BiosUpdate>> {
        let Some(span) = self.knobs.enabled("BIOS_UPDATE_SUPPORTED") else { return Ok(None) };
        let flash = self.knobs.text("BIOS_FLASH_LABEL");
        let chips = self.wiring.flashes.iter().filter(|chip| chip.enabled);
        let labels: Vec<&str> = chips
            .flat_map(|chip| chip.partitions.iter().map(|it| it.name()).chain(chip.label.as_deref()))
            .collect();
        if !labels.contains(&flash) {
            return Diagnostic::warning(
                span,
                format!("BIOS update needs a flash labelled `{flash}`, which the dts lacks"),
            )
            .suggest(flash, labels)
            .help("enable the chip on its SPI controller and give it that `label`, or set BIOS_FLASH_LABEL")
            .into();
        }
        Ok(Some(BiosUpdate {
            flash: flash.to_owned(),
            force_host_off: self.knobs.enabled("BIOS_UPDATE_FORCE_HOST_OFF").is_some(),
        }))
    }

    fn raid_buses(&mut self) -> Vec<u32> {
        let Some(knob) = self.knobs.0.get("RAID_I2C_BUS_MAP") else { return Vec::new() };
        let buses: Vec<u32> =
            knob.text.split_whitespace().filter_map(|word| parse_number(word)?.try_into().ok()).collect();
        for bus in &buses {
            self.report.take(self.numbered_bus(*bus, &knob.span()));
        }
        buses
    }
}
