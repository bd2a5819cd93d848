//! Slots, bridges and buses: references, addresses and EIDs.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::{Item, NAME_RULE, Problems, is_name, item};
use crate::platform::{Attachment, Bus, FruSource, Medium, Sku};

/// DSP0236 reserves 0 to 7, and 255 is broadcast.
const EIDS: RangeInclusive<u8> = 8..=254;
/// I2C reserves eight addresses at each end.
const ADDRESSES: RangeInclusive<u8> = 0x08..=0x77;
const MAX_BRIDGE_DEPTH: usize = 8;

/// A slot or a bridge.
#[derive(Clone, Copy)]
struct Endpoint<'a> {
    section: &'static str,
    name: &'a str,
    attachment: &'a Attachment,
}

impl Endpoint<'_> {
    fn item(&self, key: &'static str) -> Item {
        item(self.section, self.name, key)
    }
}

pub(super) fn check(sku: &Sku, system: &str, problems: &mut Problems) {
    let bridges = sku.bridges.iter().map(|it| Endpoint {
        section: "bridges",
        name: &it.name,
        attachment: &it.attachment,
    });
    let slots =
        sku.slots.iter().map(|it| Endpoint { section: "slots", name: &it.name, attachment: &it.attachment });
    let endpoints: Vec<_> = bridges.clone().chain(slots).collect();
    let buses: HashMap<&str, &Bus> = sku.buses.iter().map(|bus| (bus.name.as_str(), bus)).collect();
    let bridges: HashMap<&str, &Attachment> = bridges.map(|it| (it.name, it.attachment)).collect();

    problems.names(endpoints.iter().map(|it| (it.section, it.name)));
    check_buses(sku, problems);
    check_slots(sku, system, problems);
    for endpoint in &endpoints {
        check_route(endpoint, &bridges, problems);
        match buses.get(endpoint.attachment.bus.as_str()) {
            Some(bus) => check_on_bus(endpoint, bus, problems),
            None => problems.undefined(endpoint.item("bus"), "bus", &endpoint.attachment.bus),
        }
    }
    let places = endpoints.iter().map(|it| {
        let Attachment { bus, bridge, address, .. } = it.attachment;
        ((bus, bridge, *address), it.item("address"))
    });
    problems.unique(places, |(bus, bridge, address)| {
        let link = bridge.as_ref().unwrap_or(bus);
        match address {
            Some(address) => format!("the address {address:#04x} on `{link}`"),
            None => format!("the far end of `{link}`, with no address to tell them apart"),
        }
    });
    let eids = endpoints.iter().filter_map(|it| {
        Some(((buses.get(it.attachment.bus.as_str())?.network, it.attachment.static_eid?), it.item("eid")))
    });
    problems.unique(eids, |(network, eid)| format!("EID {eid} in network {network}"));
}

fn check_buses(sku: &Sku, problems: &mut Problems) {
    problems.names(sku.buses.iter().map(|bus| ("buses", bus.name.as_str())));
    let mut local_eids = HashMap::new();
    for bus in &sku.buses {
        let mut refuse = |key, fault: &str, remedy: &str| {
            problems.add(item("buses", &bus.name, key), format!("the bus `{}` {fault}", bus.name), remedy);
        };
        if bus.network == 0 {
            refuse("network", "is in network 0", "networks are numbered from 1");
        }
        if bus.bits_per_second == 0 {
            refuse("bits_per_second", "has a rate of zero", "give its clock or baud rate");
        }
        let first = *local_eids.entry(bus.network).or_insert(bus.local_eid);
        if !EIDS.contains(&bus.local_eid) {
            refuse("local_eid", "gives the BMC a reserved EID", "use 8 to 254");
        } else if first != bus.local_eid {
            let remedy = format!("the BMC has one EID in each network, and here it is {first}");
            refuse("local_eid", "gives the BMC a second EID in its network", &remedy);
        }
    }
    let links = sku.buses.iter().map(|bus| {
        let (key, link) = match &bus.medium {
            Medium::I2c { bus, muxes, .. } => ("i2c", format!("{bus}{muxes:?}")),
            Medium::Serial { device } => ("serial", device.display().to_string()),
            Medium::Kernel { interface } => ("kernel", interface.clone()),
        };
        ((key, link), item("buses", &bus.name, key))
    });
    problems.unique(links, |(key, _)| format!("the same {key} link"));
}

fn check_slots(sku: &Sku, system: &str, problems: &mut Problems) {
    for slot in &sku.slots {
        if !is_name(&slot.processor) {
            let message = format!("`{}` cannot be a name", slot.processor);
            problems.add(item("slots", &slot.name, "processor"), message, NAME_RULE);
        }
        if slot.name == system {
            let message = format!("the slot `{system}` has the system's name");
            problems.add(item("slots", &slot.name, ""), message, "each names a chassis, so rename one");
        }
    }
    let processors = sku.slots.iter().map(|slot| (&slot.processor, item("slots", &slot.name, "processor")));
    problems.unique(processors, |name| format!("the processor `{name}`"));
    let frus = sku.slots.iter().filter_map(|slot| {
        let place = match &slot.fru {
            FruSource::Eeprom { device, .. } => device.to_string(),
            FruSource::File { path } => path.display().to_string(),
            FruSource::Device => return None,
        };
        Some((place, item("slots", &slot.name, "fru")))
    });
    problems.unique(frus, |place| format!("the FRU at {place}"));
}

fn check_route(endpoint: &Endpoint, bridges: &HashMap<&str, &Attachment>, problems: &mut Problems) {
    let Endpoint { name, attachment, .. } = *endpoint;
    let Some(bridge) = attachment.bridge.as_deref() else { return };
    let Some(parent) = bridges.get(bridge) else {
        return problems.undefined(endpoint.item("bridge"), "bridge", bridge);
    };
    let above = std::iter::successors(Some(bridge), |bridge| bridges.get(bridge)?.bridge.as_deref());
    let above: Vec<&str> = above.take(MAX_BRIDGE_DEPTH + 1).collect();
    if above.contains(&name) {
        let message = format!("the bridge `{name}` is behind itself");
        problems.add(endpoint.item("bridge"), message, "the first bridge of a chain names a `bus`");
    } else if above.len() > MAX_BRIDGE_DEPTH {
        let message = format!("`{name}` does not reach a bus within {MAX_BRIDGE_DEPTH} bridges");
        problems.add(endpoint.item("bridge"), message, "the first bridge of a chain names a `bus`");
    } else if parent.bus != attachment.bus {
        let message = format!("`{name}` is on `{}`, but its bridge is on `{}`", attachment.bus, parent.bus);
        problems.add(endpoint.item("bus"), message, "leave out `bus`: it follows from the bridge");
    }
    if attachment.static_eid.is_some() {
        let message = format!("`{name}` has a static EID behind a bridge");
        problems.add(
            endpoint.item("eid"),
            message,
            "leave it out: a bridge hands out EIDs from its own pool",
        );
    }
}

fn check_on_bus(endpoint: &Endpoint, bus: &Bus, problems: &mut Problems) {
    let Attachment { bridge, address, static_eid, .. } = endpoint.attachment;
    let mut refuse = |key, fault: &str, remedy: &str| {
        problems.add(endpoint.item(key), format!("`{}` {fault}", endpoint.name), remedy);
    };
    match (address, bridge.is_none().then_some(&bus.medium)) {
        (Some(address), _) if !ADDRESSES.contains(address) => refuse(
            "address",
            &format!("has the address {address:#04x}, which no device can have"),
            "use a seven-bit address, 0x08 to 0x77; halve one that includes the read/write bit",
        ),
        (None, Some(Medium::I2c { .. })) => {
            refuse("", "is on an I2C bus and has no address", "add `address`, in seven bits");
        }
        (Some(address), Some(Medium::I2c { local_address, .. })) if address == local_address => {
            refuse("address", &format!("has the BMC's own address, {address:#04x}"), "change one of them");
        }
        (Some(_), Some(Medium::Serial { .. })) => {
            refuse("address", "has an address on a serial link", "leave it out, or put a bridge between");
        }
        _ => {}
    }
    match static_eid {
        Some(eid) if !EIDS.contains(eid) => {
            refuse("eid", &format!("has the reserved EID {eid}"), "use 8 to 254")
        }
        Some(eid) if *eid == bus.local_eid => {
            refuse("eid", &format!("has the BMC's own EID, {eid}"), "change it, or the bus's `local_eid`");
        }
        _ => {}
    }
}
