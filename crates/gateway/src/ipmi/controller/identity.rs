//! What the BMC says of itself, its one channel and its users (sections 20, 22 and 23).

use std::net::Ipv4Addr;

use sideband_model::inventory::Board;
use sideband_model::platform::Platform;
use sideband_service::{Accounts, MAX_ACCOUNTS};

use super::{Answer, Code};
use crate::ipmi::sessions::{CHANNEL, level_of};

pub(super) const NO_SELF_TEST: [u8; 2] = [0x56, 0];
/// Always available, without alerts, up to the administrator's level.
pub(super) const CHANNEL_ACCESS: [u8; 2] = [0x22, 4];
const IPMI_ENTERPRISE: [u8; 3] = [0xf2, 0x1b, 0];

pub(super) fn device_id(platform: &Platform) -> Vec<u8> {
    /// Chassis, FRU inventory, SEL, SDR repository and sensors.
    const FUNCTIONS: u8 = 0x8f;
    // A platform.json from before IPMI has the version only as text.
    let number = |place| platform.firmware_version.split('.').nth(place)?.parse::<u32>().ok();
    let [major, minor, aux] = [0, 1, 2].map(|place| number(place).unwrap_or(0));
    let ipmi = platform.hardware.ipmi.as_ref();
    let (major, minor, aux) = ipmi.map_or((major as u8, minor as u8, aux), |ipmi| ipmi.version);
    let [low, middle, high, _] = platform.hardware.enterprise_number.to_le_bytes();
    let head = [
        0x20,
        0x01,
        major & 0x7f,
        ((minor / 10 % 10) << 4) | (minor % 10),
        0x02,
        FUNCTIONS,
        low,
        middle,
        high,
    ];
    [&head[..], &ipmi.map_or(0, |ipmi| ipmi.product_id).to_le_bytes(), &aux.to_be_bytes()].concat()
}

pub(super) fn channel(sessions: usize) -> Vec<u8> {
    const LAN: u8 = 0x04;
    const IPMB_FRAMING: u8 = 0x01;
    const MANY_SESSIONS: u8 = 0x80;
    [&[CHANNEL, LAN, IPMB_FRAMING, MANY_SESSIONS | sessions as u8][..], &IPMI_ENTERPRISE, &[0, 0]].concat()
}

/// Table 23-4, for the first port that has an address.
pub(super) fn lan_parameter(board: &Board, parameter: u8) -> Answer {
    const REVISION: u8 = 0x11;
    let ports = board.network.iter().flat_map(|network| &network.status.ports);
    let port = ports.min_by_key(|port| port.addresses.is_empty());
    let address = port.and_then(|port| port.addresses.first());
    let octets = |address: Ipv4Addr| address.octets().to_vec();
    let value = match parameter {
        // No setting is in progress, and there is no IPMI 1.5 login.
        0 | 1 => Some(vec![0]),
        2 => Some(vec![0; 5]),
        3 => address.map(|it| octets(it.address)),
        4 => port.zip(board.network.as_ref().and_then(|it| it.settings.as_ref())).map(|(port, settings)| {
            vec![if settings.static_addresses_of(&port.name).is_empty() { 2 } else { 1 }]
        }),
        5 => port.and_then(|port| port.mac.as_ref()).and_then(|mac| hex::decode(mac.replace(':', "")).ok()),
        6 => address.map(|it| octets(it.mask())),
        12 => address.map(|it| octets(it.gateway.unwrap_or(Ipv4Addr::UNSPECIFIED))),
        22 => Some(vec![1]),
        23 => Some(vec![0, 17]),
        24 => Some(vec![0, 4, 0, 0, 0, 0, 0, 0, 0]),
        _ => None,
    };
    Ok([vec![REVISION], value.ok_or(Code::UNKNOWN_PARAMETER)?].concat())
}

/// In the order of their names, from ID 2: 1 is the anonymous user, which stays empty.
fn users(accounts: &Accounts) -> Vec<String> {
    accounts.names().into_iter().filter(|name| accounts.get(name).is_some_and(|it| it.has_ipmi)).collect()
}

fn user(accounts: &Accounts, id: u8) -> Result<Option<String>, Code> {
    (1..=MAX_ACCOUNTS + 1).contains(&id.into()).then_some(()).ok_or(Code::OUT_OF_RANGE)?;
    Ok(id.checked_sub(2).and_then(|place| users(accounts).into_iter().nth(place.into())))
}

pub(super) fn user_access(accounts: &Accounts, id: u8) -> Answer {
    const MAY_SEND_MESSAGES: u8 = 0x10;
    const NO_ACCESS: u8 = 0x0f;
    let level = |name: &str| accounts.ipmi_password(name).map(|(caller, _)| level_of(caller.role) as u8);
    let enabled = users(accounts).iter().filter_map(|name| level(name)).count() as u8;
    let (status, access) = match user(accounts, id)?.as_deref().and_then(level) {
        Some(level) => (0x40, MAY_SEND_MESSAGES | level),
        None => (0x80, NO_ACCESS),
    };
    Ok(vec![MAX_ACCOUNTS as u8 + 1, status | enabled, 1, access])
}

pub(super) fn user_name(accounts: &Accounts, id: u8) -> Answer {
    let mut name = user(accounts, id)?.unwrap_or_default().into_bytes();
    name.resize(16, 0);
    Ok(name)
}
