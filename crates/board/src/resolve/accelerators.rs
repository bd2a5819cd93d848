//! Buses, bridges and slots.

use std::collections::{HashMap, HashSet};

use sideband_model::platform::{Attachment, Bridge, Bus, BusOwner, FruSource, Medium, Sku, Slot, SlotKind};

use super::Resolver;
use super::i2c::{Claim, require_enabled};
use crate::description::{Key, entries};
use crate::diagnostic::{Checked, Diagnostic, quoted};
use crate::wiring::Place;

/// The address that the kernel's binding for `mctp-i2c-controller` gives the BMC in its example.
const USUAL_LOCAL_ADDRESS: u8 = 0x10;
const SERIAL_BAUD: u32 = 115_200;
/// USB at full speed, which is close to I3C's 12.5 MHz.
const KERNEL_BITS_PER_SECOND: u32 = 12_000_000;
const I2C_DEFAULT_HERTZ: u32 = 100_000;

/// Each bus that was resolved, with its wire if it is I2C.
type Wires = HashMap<String, Option<Place>>;

impl Resolver<'_> {
    pub(super) fn accelerators(&mut self, sku: &mut Sku) {
        let mut wires = Wires::new();
        sku.buses = self.section("buses", |this, key, entry| {
            let (bus, place) = this.bus(key, entry)?;
            wires.insert(bus.name.clone(), place);
            Ok(Some(bus))
        });
        sku.bridges = self.section("bridges", |this, key, entry: entries::Bridge| {
            Ok(this
                .attachment(key, entry, &wires)?
                .map(|attachment| Bridge { name: key.name().to_owned(), attachment }))
        });
        let names = self.description.names("slots");
        sku.slots = self.section("slots", |this, key, entry: entries::Slot| {
            let entries::Slot { bus, bridge, address, eid, fru, kind, processor, label, pci_address } = entry;
            let (name, kind) = (key.name(), kind.map_or(SlotKind::Module, Into::into));
            let pci_address =
                pci_address.and_then(|text| this.parsed(&text, key.at("pci_address"), "a PCI address"));
            sku.pci_addresses.extend(pci_address.map(|address| (name.to_owned(), address)));
            let unnamed =
                || if kind.holds_accelerator() { default_processor(name, &names) } else { name.into() };
            let fru = fru.map_or(Ok(FruSource::Device), |fru| this.fru(&fru, &key.at("fru")));
            // With a stand-in for a wrong FRU, the slot's other mistakes are found too.
            let fru = this.report.take(fru).unwrap_or(FruSource::Device);
            let attachment = this.attachment(key, entries::Bridge { bus, bridge, address, eid }, &wires)?;
            Ok(attachment.map(|attachment| Slot {
                name: name.to_owned(),
                processor: processor.unwrap_or_else(unnamed),
                label: label.unwrap_or_else(|| name.to_owned()),
                kind,
                attachment,
                fru,
            }))
        });
        drop_orphans(sku);
    }

    fn bus(&mut self, key: Key, entry: entries::Bus) -> Checked<(Bus, Option<Place>)> {
        let rate = entry.bits_per_second;
        let (medium, bits_per_second, place) = match (entry.i2c, entry.serial, entry.kernel) {
            (Some(path), None, None) => {
                let place = self.place(&path, &key.at("i2c"))?;
                let (medium, hertz) = self.i2c_medium(key, &place)?;
                (medium, hertz, Some(place))
            }
            (None, Some(device), None) if device.starts_with('/') => {
                (Medium::Serial { device: device.into() }, rate.unwrap_or(SERIAL_BAUD), None)
            }
            (None, Some(label), None) => {
                let (medium, baud) = self.serial_medium(key, &label)?;
                (medium, baud.or(rate).unwrap_or(SERIAL_BAUD), None)
            }
            (None, None, Some(interface)) => {
                (Medium::Kernel { interface }, rate.unwrap_or(KERNEL_BITS_PER_SECOND), None)
            }
            _ => {
                let message =
                    format!("the bus `{}` needs exactly one of `i2c`, `serial` and `kernel`", key.name());
                return Diagnostic::error(key.name_span(), message).into();
            }
        };
        if rate.is_some_and(|rate| place.is_some() || rate != bits_per_second) {
            let error = Diagnostic::error(
                key.at("bits_per_second"),
                format!("the dts already gives this bus's rate, {bits_per_second}"),
            );
            self.report.add(error.help("leave this out, and set it there"));
        }
        let bus = Bus {
            name: key.name().to_owned(),
            medium,
            bits_per_second,
            network: entry.network.unwrap_or(1),
            local_eid: entry.local_eid.unwrap_or(8),
            owner: entry.owner.map_or(BusOwner::Sideband, Into::into),
        };
        Ok((bus, place))
    }

    fn i2c_medium(&mut self, key: Key, place: &Place) -> Checked<(Medium, u32)> {
        let bus = self.usable(place, &key.at("i2c"))?;
        let controller = self.i2c.nodes_towards(place).pop();
        let hertz = controller.and_then(|node| node.cell("bus-frequency").or(node.cell("clock-frequency")));
        let route: Vec<_> = self.i2c.route(place).collect();
        let own = self
            .i2c
            .parts
            .iter()
            .find(|part| part.node.is_compatible("mctp-i2c-controller") && route.contains(&part.place));
        if own.is_none() || self.i2c.node_of(place).is_none_or(|node| !node.has("mctp-controller")) {
            let warning =
                Diagnostic::warning(key.at("i2c"), format!("Linux will make no MCTP interface on {place}"));
            self.report.add(warning.help("in the dts, give this bus the property `mctp-controller;`, and its controller the node").help(
                "mctp@10 { compatible = \"mctp-i2c-controller\"; reg = <(0x10 | I2C_OWN_SLAVE_ADDRESS)>; };",
            ));
        }
        let local_address = own.map_or(USUAL_LOCAL_ADDRESS, |own| own.address);
        Ok((
            Medium::I2c { bus, muxes: place.muxes.clone(), local_address },
            hertz.unwrap_or(I2C_DEFAULT_HERTZ),
        ))
    }

    fn serial_medium(&self, key: Key, label: &str) -> Checked<(Medium, Option<u32>)> {
        let span = key.at("serial");
        let uart = self.labelled(label, &span)?;
        require_enabled(uart, &format!("`{label}`"), &span)?;
        let number = uart.alias("serial").ok_or_else(|| {
            let error = Diagnostic::error(
                span,
                format!("`{label}` has no `serial` alias, so its device's name is not fixed"),
            );
            error.help(format!("if it is a UART, add to the dts: aliases {{ serialN = &{label}; }};"))
        })?;
        Ok((Medium::Serial { device: format!("/dev/ttyS{number}").into() }, uart.cell("current-speed")))
    }

    /// `None` if its bus has a mistake of its own.
    fn attachment(&mut self, key: Key, entry: entries::Bridge, wires: &Wires) -> Checked<Option<Attachment>> {
        let bridges = self.description.get("bridges");
        let above = |key: &Key| bridges?.get(key.get("bridge")?.as_str()?);
        if let Some(bridge) = entry.bridge.as_deref().filter(|_| above(&key).is_none()) {
            return self.undefined("bridge", "bridges", bridge, key.at("bridge")).into();
        }
        // A cycle of bridges is cut short here, and is reported with the other inconsistencies.
        let inherited =
            std::iter::successors(above(&key), above).take(16).find_map(|bridge| bridge.get("bus")?.as_str());
        let buses = self.description.names("buses");
        let bus = match (entry.bus.as_deref().or(inherited), buses.as_slice(), &entry.bridge) {
            (Some(bus), ..) if entry.bus.is_some() && !buses.contains(&bus) => {
                return self.undefined("bus", "buses", bus, key.at("bus")).into();
            }
            (Some(bus), ..) | (None, &[bus], _) | (None, &[bus, ..], Some(_)) => bus,
            (None, [], _) => {
                let error = Diagnostic::error(
                    key.name_span(),
                    format!("there is no bus for `{}` to be on", key.name()),
                );
                return error.help("define one under `[buses]`, such as: smbus = { i2c = \"i2c1\" }").into();
            }
            (None, ..) => {
                let error = Diagnostic::error(
                    key.name_span(),
                    format!("`{}` does not say which bus it is on", key.name()),
                );
                return error.help(format!("add `bus`, which is one of {}", quoted(&buses, ", "))).into();
            }
        };
        let Some(wire) = wires.get(bus) else { return Ok(None) };
        if let (Some(place), Some(address), None) = (wire.clone(), entry.address, &entry.bridge) {
            let mctp_bus = Some(place.to_string());
            self.claims.push(Claim {
                name: key.name().to_owned(),
                place,
                address,
                span: key.at("address"),
                mctp_bus,
            });
        }
        Ok(Some(Attachment {
            bus: bus.to_owned(),
            bridge: entry.bridge,
            address: entry.address,
            static_eid: entry.eid,
        }))
    }
}

/// From the slot's own number, so that a SKU without one slot does not rename the others' accelerators.
fn default_processor(slot: &str, slots: &[&str]) -> String {
    let stem = slot.trim_end_matches(|c: char| c.is_ascii_digit());
    match slot.strip_prefix(stem).filter(|number| !number.is_empty()) {
        Some(number) => format!("GPU_{number}"),
        None => format!("GPU_{}", slots.iter().position(|name| *name == slot).unwrap_or_default()),
    }
}

/// Whatever sits behind a bridge that had a mistake would only be reported as well.
fn drop_orphans(sku: &mut Sku) {
    loop {
        let present: HashSet<String> = sku.bridges.iter().map(|bridge| bridge.name.clone()).collect();
        let reachable = |it: &Attachment| it.bridge.as_ref().is_none_or(|bridge| present.contains(bridge));
        sku.slots.retain(|slot| reachable(&slot.attachment));
        sku.bridges.retain(|bridge| reachable(&bridge.attachment));
        if sku.bridges.len() == present.len() {
            return;
        }
    }
}
