//! The simulated products. They share one firmware, and differ in their parts.

use sideband_attest::{FormatError, Reference};
use sideband_model::platform::{Sku, Slot, SlotKind};
use sideband_wire::pldm::firmware::{Descriptor, DescriptorType};
use sideband_wire::pldm::pdr::{Body, Entity};
use sideband_wire::pldm::vocabulary::EntityType;

use super::design::{self, SensorDesign};
use super::identity::{MODEL, uuid_of};
use super::pcie_part;
use crate::root_of_trust::RootOfTrust;
use crate::scenario::SensorCount;

const RETIMER_PORTS: u8 = 2;
/// The index of a GPU's downstream device.
pub(crate) const REGULATOR: u16 = 0x40;
/// The enterprise number that RFC 5612 sets aside for examples.
const EXAMPLE_VENDOR: u32 = 32473;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Product {
    Gpu,
    Switch { ports: u8 },
    Retimer,
}

impl Product {
    /// What the simulated vendor publishes for each of its products, when it runs this version.
    pub(crate) fn reference_values(version: &str) -> [Result<Reference, FormatError>; 3] {
        let products = [Self::Gpu, Self::Switch { ports: 0 }, Self::Retimer];
        products.map(|product| RootOfTrust::reference(product.model(), version))
    }

    /// A switch has as many ports as the board wires.
    pub(crate) fn fitting(sku: &Sku, slot: &Slot) -> Self {
        match slot.kind {
            SlotKind::Module | SlotKind::Card => Self::Gpu,
            SlotKind::Retimer => Self::Retimer,
            SlotKind::PcieSwitch => {
                let wired = sku.fabrics.iter().flat_map(|fabric| fabric.links_of(&slot.name));
                Self::Switch { ports: wired.map(|(port, _)| port).fold(1, u8::max).saturating_add(1) }
            }
        }
    }

    pub(super) fn model(self) -> &'static str {
        match self {
            Self::Gpu => MODEL,
            Self::Switch { .. } => "Simulated Switch",
            Self::Retimer => "Simulated Retimer",
        }
    }

    pub(super) fn part_number(self) -> &'static str {
        match self {
            Self::Gpu => "SIM-GPU-700",
            Self::Switch { .. } => "SIM-SWITCH-5",
            Self::Retimer => "SIM-RETIMER-5",
        }
    }

    /// Their identifiers, the main firmware's first. A GPU also has a boot loader.
    pub(crate) fn components(self) -> &'static [u16] {
        match self {
            Self::Gpu => &[0x10, 0x11],
            Self::Switch { .. } => &[0x20],
            Self::Retimer => &[0x30],
        }
    }

    pub(crate) fn descriptors(self) -> Vec<Descriptor> {
        descriptors(self.part_number())
    }

    pub(crate) fn regulator_descriptors() -> Vec<Descriptor> {
        descriptors("SIM-REGULATOR-1")
    }

    /// `None` for a GPU, which has parts beside its ports.
    fn pcie_ports(self) -> Option<u8> {
        match self {
            Self::Gpu => None,
            Self::Switch { ports } => Some(ports),
            Self::Retimer => Some(RETIMER_PORTS),
        }
    }

    /// The scenario's choices are for GPUs.
    pub(super) fn sensors(self, thermal_only: Option<SensorCount>, extra: bool) -> Vec<SensorDesign> {
        self.pcie_ports().map_or_else(|| design::sensors(thermal_only, extra), pcie_part::sensors)
    }

    pub(super) fn records(self, sensors: &[SensorDesign]) -> Vec<Body> {
        self.pcie_ports().map_or_else(|| design::records(sensors), |ports| pcie_part::records(ports, sensors))
    }

    /// Those that have a health sensor.
    pub(super) fn watched_entities(self) -> Vec<Entity> {
        self.pcie_ports().map_or_else(|| design::watched_entities().collect(), pcie_part::watched_entities)
    }

    /// The link that `link-down` takes down: a GPU's first, or else the first that faces away from the host.
    pub(super) fn weak_link(self) -> Entity {
        match self {
            Self::Gpu => design::entity(EntityType::INTER_PROCESSOR_BUS, 1, design::IN_CARD),
            _ => design::entity(EntityType::PCIE_BUS, 2, design::IN_CARD),
        }
    }
}

fn descriptors(part_number: &str) -> Vec<Descriptor> {
    vec![
        Descriptor { kind: DescriptorType::IANA, data: EXAMPLE_VENDOR.to_le_bytes().into() },
        Descriptor { kind: DescriptorType::UUID, data: uuid_of(part_number).into() },
    ]
}
