//! The links between a board's devices. No device can say what its ports are wired to.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Ports of one kind on one device.
pub const MAX_PORTS: u8 = 64;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fabric {
    pub name: String,
    pub protocol: FabricProtocol,
    pub links: Vec<[LinkEnd; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FabricProtocol {
    Pcie,
    Nvlink,
    Ualink,
    Ethernet,
    Other,
}

/// A device numbers its PCIe ports from 0, which faces the host. It numbers its other links from 0 too.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LinkEnd {
    pub slot: String,
    pub port: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PciAddress {
    pub segment: u16,
    pub bus: u8,
    pub device: u8,
    pub function: u8,
}

impl Fabric {
    pub fn is_pcie(&self) -> bool {
        self.protocol == FabricProtocol::Pcie
    }

    /// Each port of `slot` that is wired, with the far end of its link.
    pub fn links_of<'a>(&'a self, slot: &str) -> impl Iterator<Item = (u8, &'a LinkEnd)> {
        let both_ways = self.links.iter().flat_map(|[one, other]| [(one, other), (other, one)]);
        both_ways.filter(move |(near, _)| near.slot == slot).map(|(near, far)| (near.port, far))
    }
}

impl fmt::Display for LinkEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.slot, self.port)
    }
}

impl FromStr for LinkEnd {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let end =
            text.rsplit_once('.').and_then(|(slot, port)| Some((slot.trim(), port.trim().parse().ok()?)));
        let (slot, port) = end.ok_or("write a slot and its port, from 0 to 63, as in `OAM_0.2`")?;
        Ok(Self { slot: slot.into(), port })
    }
}

impl PciAddress {
    pub fn is_valid(self) -> bool {
        self.device < 32 && self.function < 8
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}:{:02x}.{}", self.segment, self.bus, self.device, self.function)
    }
}

/// As `lspci` prints it, with or without the segment.
impl FromStr for PciAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (place, function) = text.trim().split_once('.')?;
            let (segment, bus, device) = match place.split(':').collect::<Vec<_>>()[..] {
                [bus, device] => ("0", bus, device),
                [segment, bus, device] => (segment, bus, device),
                _ => return None,
            };
            let byte = |digits| u8::from_str_radix(digits, 16).ok();
            let segment = u16::from_str_radix(segment, 16).ok()?;
            Some(Self { segment, bus: byte(bus)?, device: byte(device)?, function: byte(function)? })
        };
        parse().ok_or("write it as `lspci -D` prints it, such as `0000:1b:00.0`")
    }
}
