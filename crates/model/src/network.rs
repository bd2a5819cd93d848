//! The BMC's own network: what an operator has asked for, and what the system has.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use serde::{Deserialize, Serialize};

/// As many as the C library reads.
pub const MAX_NAME_SERVERS: usize = 3;
/// Of time servers, and of one port's addresses.
pub const MAX_LISTED: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NetworkSettings {
    pub host_name: Option<HostName>,
    /// If there are any, they replace those from DHCP.
    pub name_servers: Vec<IpAddr>,
    pub uses_ntp: bool,
    pub time_servers: Vec<HostName>,
    /// By port. One that has none uses DHCP.
    pub static_addresses: BTreeMap<String, Vec<Address>>,
}

/// What is `None` stays as it is.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct NetworkChange {
    pub host_name: Option<HostName>,
    pub name_servers: Option<Vec<IpAddr>>,
    pub uses_ntp: Option<bool>,
    pub time_servers: Option<Vec<HostName>>,
    pub static_addresses: Option<(String, Vec<Address>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub address: Ipv4Addr,
    pub prefix: u8,
    pub gateway: Option<Ipv4Addr>,
}

/// Labels of letters, digits and inner hyphens, joined by dots (RFC 1123). So it is safe in any file or command.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct HostName(String);

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct NetworkStatus {
    /// With its domain, if it has one.
    pub host_name: String,
    pub name_servers: Vec<IpAddr>,
    pub ports: Vec<Port>,
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Port {
    pub name: String,
    pub mac: Option<String>,
    pub is_enabled: bool,
    pub has_link: bool,
    pub speed_mbps: Option<u32>,
    pub addresses: Vec<Address>,
}

impl NetworkSettings {
    pub fn apply(&mut self, change: NetworkChange) {
        self.host_name = change.host_name.or(self.host_name.take());
        self.name_servers = change.name_servers.unwrap_or(std::mem::take(&mut self.name_servers));
        self.uses_ntp = change.uses_ntp.unwrap_or(self.uses_ntp);
        self.time_servers = change.time_servers.unwrap_or(std::mem::take(&mut self.time_servers));
        self.static_addresses.extend(change.static_addresses);
    }

    pub fn static_addresses_of(&self, port: &str) -> &[Address] {
        self.static_addresses.get(port).map_or(&[], Vec::as_slice)
    }
}

impl Address {
    /// Refuses what would leave the BMC unreachable.
    pub fn new(address: Ipv4Addr, mask: Ipv4Addr, gateway: Option<Ipv4Addr>) -> Result<Self, String> {
        let (bits, mask_bits) = (address.to_bits(), mask.to_bits());
        let prefix = mask_bits.leading_ones() as u8;
        if prefix == 0 || u32::from(prefix) != mask_bits.count_ones() {
            return Err(format!("{mask} is not a subnet mask"));
        }
        let is_edge = prefix < 31 && [0, !mask_bits].contains(&(bits & !mask_bits));
        if is_edge || matches!(address.octets(), [0 | 127 | 224.., ..]) {
            return Err(format!("a port cannot have the address {address}/{prefix}"));
        }
        match gateway.filter(|gateway| *gateway == address || (gateway.to_bits() ^ bits) & mask_bits != 0) {
            Some(gateway) => Err(format!("{gateway} is not a neighbour of {address}/{prefix}")),
            None => Ok(Self { address, prefix, gateway }),
        }
    }

    pub fn mask(&self) -> Ipv4Addr {
        Ipv4Addr::from_bits(!u32::MAX.checked_shr(self.prefix.into()).unwrap_or(0))
    }
}

impl HostName {
    /// What Linux can hold as its own.
    pub const MAX_OWN_BYTES: usize = 64;

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for HostName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
                && label.trim_matches('-') == label
        };
        let is_name = text.len() <= 253 && text.split('.').all(is_label);
        is_name.then_some(Self(text)).ok_or("a host name has letters, digits and inner hyphens, between dots")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_cannot_be_reached_is_refused() {
        let new = |[address, mask, gateway]: [&str; 3]| {
            Address::new(address.parse().unwrap(), mask.parse().unwrap(), gateway.parse().ok())
        };
        let good = new(["192.0.2.9", "255.255.255.192", "192.0.2.1"]).unwrap();
        assert_eq!((good.prefix, good.mask().to_string().as_str()), (26, "255.255.255.192"));
        for bad in [
            ["192.0.2.9", "255.0.255.0", ""],
            ["192.0.2.9", "0.0.0.0", ""],
            ["192.0.2.0", "255.255.255.0", ""],
            ["192.0.2.255", "255.255.255.0", ""],
            ["127.0.0.2", "255.0.0.0", ""],
            ["192.0.2.9", "255.255.255.0", "198.51.100.1"],
        ] {
            assert!(new(bad).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn a_host_name_cannot_be_an_option_or_a_second_line() {
        assert!(HostName::try_from("bmc-7.example.org".to_owned()).is_ok());
        for bad in ["", "-p", "a b", "a\nb", "a..b", "$(x)"] {
            assert!(HostName::try_from(bad.to_owned()).is_err(), "{bad:?}");
        }
    }
}
