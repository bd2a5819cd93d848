//! The ports of accelerators and switches. The board says what each is wired to, and the device how it is doing.

use std::collections::BTreeSet;

use serde_json::Value;
use sideband_model::inventory::{EntityKind, Health, Metric, Module, ModuleState};
use sideband_model::platform::{Fabric, LinkEnd, MAX_PORTS};

use super::{View, fabrics, location, pcie, status, systems};
use crate::router::Router;
use crate::schema::{self, links, merge, without_nulls};

/// Finds the device that the two IDs before `/Ports` name.
type Owner = for<'a> fn(&'a View, &str, &str) -> Option<&'a Module>;

#[derive(Clone, Copy)]
pub(super) struct Port<'a> {
    module: &'a Module,
    /// Otherwise it is a link between accelerators.
    is_pcie: bool,
    number: u8,
}

pub(super) fn routes(router: &mut Router) {
    let owners: [(&str, Owner); 2] = [
        ("/redfish/v1/Systems/{}/Processors/{}/Ports", |view, system, name| view.processor(system, name)),
        ("/redfish/v1/Fabrics/{}/Switches/{}/Ports", fabrics::find_switch),
    ];
    for (pattern, owner) in owners {
        router.at(pattern, move |view, [id, name]| collection(view, owner(view, id, name)?)).linked();
        router.at(&format!("{pattern}/{{}}"), move |view, [id, name, port]| {
            find(view, owner(view, id, name)?, port)?.describe(view)
        });
        router
            .at(&format!("{pattern}/{{}}/Metrics"), move |view, [id, name, port]| {
                find(view, owner(view, id, name)?, port)?.metrics(view)
            })
            .linked();
    }
}

pub(super) fn in_fabric<'a>(fabric: &'a Fabric, module: &'a Module) -> impl Iterator<Item = Port<'a>> {
    fabric.links_of(&module.slot.name).map(move |(number, _)| Port {
        module,
        is_pcie: fabric.is_pcie(),
        number,
    })
}

/// The modules that this one is wired to, in the board's order.
pub(super) fn neighbours<'a>(view: &'a View, module: &'a Module) -> impl Iterator<Item = &'a Module> {
    let ends = view.site.sku.fabrics.iter().flat_map(|fabric| fabric.links_of(&module.slot.name));
    let slots: BTreeSet<_> = ends.map(|(_, far)| &far.slot).collect();
    view.modules().filter(move |far| slots.contains(&far.slot.name))
}

/// Those that the board wires, and those that the device tells of.
pub(super) fn all<'a>(view: &'a View, module: &'a Module) -> impl Iterator<Item = Port<'a>> {
    let counted = view.count(module, Metric::PortCount).and_then(|count| usize::try_from(count).ok());
    let pcie = module.parts(EntityKind::Pcie).len().max(1);
    let others = module.parts(EntityKind::Link).len().max(counted.unwrap_or(0));
    [(true, pcie), (false, others)].into_iter().flat_map(move |(is_pcie, told)| {
        let fabrics = view.site.sku.fabrics.iter().filter(|fabric| fabric.is_pcie() == is_pcie);
        let wired = fabrics.flat_map(|fabric| fabric.links_of(&module.slot.name)).map(|(number, _)| number);
        let numbers: BTreeSet<u8> = (0..MAX_PORTS).take(told).chain(wired).collect();
        numbers.into_iter().map(move |number| Port { module, is_pcie, number })
    })
}

pub(super) fn worst_health(view: &View, module: &Module) -> Option<Health> {
    all(view, module).filter_map(|port| port.health(view)).max()
}

fn find<'a>(view: &'a View, module: &'a Module, id: &str) -> Option<Port<'a>> {
    all(view, module).find(|port| port.id() == id)
}

fn collection_uri(view: &View, module: &Module) -> Option<String> {
    let processor = module.slot.kind.holds_accelerator().then(|| systems::processor_uri(view, module));
    Some(processor.or_else(|| fabrics::switch_uri(view, module))? + "/Ports")
}

fn collection(view: &View, module: &Module) -> Option<Value> {
    let members = all(view, module).filter_map(|port| port.uri(view));
    Some(schema::PORT.collection(&collection_uri(view, module)?, "Ports", members))
}

impl<'a> Port<'a> {
    pub(super) fn id(self) -> String {
        format!("{}_{}", if self.is_pcie { "PCIe" } else { "Link" }, self.number)
    }

    pub(super) fn uri(self, view: &View) -> Option<String> {
        Some(format!("{}/{}", collection_uri(view, self.module)?, self.id()))
    }

    fn faces_host(self) -> bool {
        self.is_pcie && self.number == 0
    }

    fn wiring(self, view: &'a View) -> Option<(&'a Fabric, &'a LinkEnd)> {
        let mut fabrics = view.site.sku.fabrics.iter().filter(|fabric| fabric.is_pcie() == self.is_pcie);
        fabrics.find_map(|fabric| {
            let (_, far) =
                fabric.links_of(&self.module.slot.name).find(|(number, _)| *number == self.number)?;
            Some((fabric, far))
        })
    }

    pub(super) fn far_end(self, view: &'a View) -> Option<Self> {
        let (_, far) = self.wiring(view)?;
        Some(Self { module: view.module(&far.slot)?, number: far.port, ..self })
    }

    fn kind(self) -> EntityKind {
        if self.is_pcie { EntityKind::Pcie } else { EntityKind::Link }
    }

    /// Of a link between accelerators.
    fn count(self, view: &View, metric: Metric) -> Option<i64> {
        self.module.telemetry.get(metric, Some(self.number), view.now).map(|value| value as i64)
    }

    /// A state sensor sends events, so it is fresher than a vendor's counters.
    fn is_up(self, view: &View) -> Option<bool> {
        let by_vendor = match self.is_pcie {
            true => view.count(self.module, Metric::PcieLanes).filter(|_| self.faces_host()),
            false => self.count(view, Metric::PortUp),
        };
        self.module.link(self.kind(), self.number).is_up.or(by_vendor.map(|value| value > 0))
    }

    /// A port that leads nowhere may be down.
    pub(super) fn health(self, view: &'a View) -> Option<Health> {
        if self.module.state != ModuleState::Ready {
            return self.module.health();
        }
        let is_broken = self.is_up(view) == Some(false) && (self.faces_host() || self.wiring(view).is_some());
        let least = if is_broken { Health::Warning } else { Health::Ok };
        self.module.link(self.kind(), self.number).health.max(Some(least))
    }

    fn pcie_link(self, view: &'a View) -> Value {
        // A device tells of the link above it, so a switch's other ports are known from their far ends.
        let below = if self.faces_host() { Some(self) } else { self.far_end(view) };
        let running = below.filter(|_| self.is_up(view) == Some(true)).map(|port| port.module);
        let own = self.faces_host().then_some(self.module);
        let always = json!({
            "PortProtocol": "PCIe",
            "PortType": if self.faces_host() { "UpstreamPort" } else { "DownstreamPort" },
            "CurrentSpeedGbps": running.and_then(|it| pcie::gigabits(view, it, Metric::PcieGeneration, Metric::PcieLanes)),
            "MaxSpeedGbps": own.and_then(|it| pcie::gigabits(view, it, Metric::PcieMaxGeneration, Metric::PcieMaxLanes)),
            "Width": own.and_then(|it| view.count(it, Metric::PcieMaxLanes)),
        });
        merge(
            always,
            without_nulls(json!({"ActiveWidth": running.and_then(|it| view.count(it, Metric::PcieLanes))})),
        )
    }

    fn accelerator_link(self, view: &'a View) -> Value {
        let running = |metric| self.count(view, metric).filter(|_| self.is_up(view) == Some(true));
        let enabled =
            self.count(view, Metric::PortEnabled).map(|is| if is > 0 { "Enabled" } else { "Disabled" });
        let always = json!({
            "PortProtocol": self.wiring(view).map(|(fabric, _)| fabrics::protocol(fabric)),
            "PortType": "BidirectionalPort",
            "CurrentSpeedGbps": running(Metric::PortLineRateMbps).map(|rate| rate as f64 / 1e3),
        });
        merge(always, without_nulls(json!({"ActiveWidth": running(Metric::PortLanes), "LinkState": enabled})))
    }

    fn describe(self, view: &'a View) -> Option<Value> {
        let (module, far) = (self.module, self.far_end(view));
        let far_switch = far.and_then(|far| fabrics::switch_uri(view, far.module));
        let endpoint = self.wiring(view).filter(|_| module.slot.kind.holds_accelerator());
        let name = format!("{} {}", module.slot.processor, self.id());
        let properties = without_nulls(json!({
            "PortId": self.id(),
            "LinkStatus": self.is_up(view).map(|is_up| if is_up { "LinkUp" } else { "LinkDown" }),
            "Status": status::of_part(module, self.health(view)),
            "Location": location::in_slot(view, module, &self.id()),
            "Links": {
                "ConnectedPorts": links(far.and_then(|far| far.uri(view))),
                "ConnectedSwitchPorts": links(far.filter(|_| far_switch.is_some()).and_then(|far| far.uri(view))),
                "ConnectedSwitches": links(far_switch.clone()),
                "AssociatedEndpoints": links(endpoint.map(|(fabric, _)| fabrics::endpoint_uri(fabric, module))),
            },
        }));
        let link = if self.is_pcie { self.pcie_link(view) } else { self.accelerator_link(view) };
        Some(schema::PORT.resource(&self.uri(view)?, &name, merge(link, properties)))
    }

    fn metrics(self, view: &View) -> Option<Value> {
        let properties = match (self.is_pcie, self.number) {
            (true, 0) => json!({"PCIeErrors": pcie::errors(view, self.module)}),
            (true, _) => json!({}),
            (false, _) => json!({
                "RXBytes": self.count(view, Metric::PortRxBytes),
                "TXBytes": self.count(view, Metric::PortTxBytes),
                "RXErrors": self.count(view, Metric::PortRxErrors),
                "Networking": {
                    "RXFrames": self.count(view, Metric::PortRxPackets),
                    "TXFrames": self.count(view, Metric::PortTxPackets),
                },
            }),
        };
        let name = format!("Metrics of {} {}", self.module.slot.processor, self.id());
        Some(schema::PORT_METRICS.resource(&(self.uri(view)? + "/Metrics"), &name, properties))
    }
}
