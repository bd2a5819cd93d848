//! Links and PCI addresses: each names what exists, and is used once.

use std::collections::{HashMap, HashSet};

use super::{Problems, item};
use crate::platform::{LinkEnd, MAX_PORTS, Sku, SlotKind};

pub(super) fn check(sku: &Sku, problems: &mut Problems) {
    check_links(sku, problems);
    let place = |slot| item("slots", slot, "pci_address");
    for (slot, address) in sku.pci_addresses.iter().filter(|(_, address)| !address.is_valid()) {
        problems.add(
            place(slot),
            format!("`{address}` is no PCI address"),
            "devices end at 1f, and functions at 7",
        );
    }
    let addresses = sku.pci_addresses.iter().map(|(slot, address)| (*address, place(slot)));
    problems.unique(addresses, |address| format!("the PCI address {address}"));
}

fn check_links(sku: &Sku, problems: &mut Problems) {
    problems.names(sku.fabrics.iter().map(|fabric| ("fabrics", fabric.name.as_str())));
    let kinds: HashMap<&str, SlotKind> = sku.slots.iter().map(|slot| (&*slot.name, slot.kind)).collect();
    let (mut used, mut homes) = (HashSet::new(), HashMap::new());
    for fabric in &sku.fabrics {
        let place = || item("fabrics", &fabric.name, "links");
        for end @ LinkEnd { slot, port } in fabric.links.iter().flatten() {
            let Some(kind) = kinds.get(slot.as_str()) else {
                problems.undefined(place(), "slot", slot);
                continue;
            };
            let (fault, remedy) = if *port >= MAX_PORTS {
                ("is beyond the limit of 64 ports", "ports are numbered from 0 to 63")
            } else if !used.insert((fabric.is_pcie(), end)) {
                ("is in two links", "a port has one link")
            } else if kind.holds_accelerator() {
                continue;
            } else if !fabric.is_pcie() {
                ("is a PCIe port, in a fabric of another protocol", "move its link to a `pcie` fabric")
            } else if *homes.entry(slot).or_insert(&fabric.name) != &fabric.name {
                ("is on a device that is in another fabric", "keep all links of a switch in one fabric")
            } else {
                continue;
            };
            problems.add(place(), format!("the port `{end}` {fault}"), remedy);
        }
        for [one, other] in &fabric.links {
            if fabric.is_pcie() && (one.port == 0) == (other.port == 0) {
                let message = format!("the PCIe link from `{one}` to `{other}` has no single upstream port");
                problems.add(place(), message, "port 0 faces the host, so exactly one end is a port 0");
            }
        }
    }
}
