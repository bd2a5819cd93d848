//! The BMC's Ethernet ports, its name and its time servers.

use std::net::{IpAddr, Ipv4Addr};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sideband_model::board::BoardAction;
use sideband_model::inventory::NetworkReport;
use sideband_model::network::{
    Address, HostName, MAX_LISTED, MAX_NAME_SERVERS, NetworkChange, NetworkSettings, Port,
};
use sideband_service::Privilege::ConfigureManager;

use super::order;
use crate::body::Body;
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::messages;
use crate::resources::{View, protocols};
use crate::router::Router;
use crate::schema::{self, merge};

const PORTS: &str = "/redfish/v1/Managers/BMC/EthernetInterfaces";
const STATIC: &str = "IPv4StaticAddresses";
const DHCP: &str = "DHCPv4/DHCPEnabled";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct StaticAddress {
    address: Ipv4Addr,
    subnet_mask: Ipv4Addr,
    gateway: Option<Ipv4Addr>,
}

pub(super) fn routes(router: &mut Router) {
    let collection = |view: &View| {
        let ports = view.board.network.iter().flat_map(|network| &network.status.ports);
        let members = ports.map(|port| format!("{PORTS}/{}", port.name));
        schema::ETHERNET_INTERFACE.collection(PORTS, "Ethernet Interfaces", members)
    };
    router.fixed(PORTS, collection).linked();
    let port = |view: &View, [id]: [&str; 1]| {
        let network = view.board.network.as_ref()?;
        network.status.ports.iter().find(|port| port.name == id).map(|port| describe(network, port))
    };
    router.at(&format!("{PORTS}/{{}}"), port).patch(ConfigureManager, patch_port);
}

fn full_name(network: &NetworkReport) -> &str {
    let chosen = network.settings.as_ref().and_then(|settings| settings.host_name.as_ref());
    chosen.map_or(&network.status.host_name, HostName::as_str)
}

fn names(network: &NetworkReport) -> Value {
    json!({"HostName": full_name(network).split('.').next(), "FQDN": full_name(network)})
}

fn address(address: &Address) -> Value {
    json!({"Address": address.address, "SubnetMask": address.mask(), "Gateway": address.gateway})
}

fn describe(network: &NetworkReport, port: &Port) -> Value {
    let chosen = network.settings.as_ref().map(|settings| settings.static_addresses_of(&port.name));
    let with_origin = |it: &Address| {
        let is_static = chosen.map(|chosen| chosen.iter().any(|own| own.address == it.address));
        merge(address(it), json!({"AddressOrigin": is_static.map(|it| if it { "Static" } else { "DHCP" })}))
    };
    let mut properties = json!({
        "MACAddress": port.mac,
        "SpeedMbps": port.speed_mbps,
        "InterfaceEnabled": port.is_enabled,
        "LinkStatus": if port.has_link { "LinkUp" } else { "NoLink" },
        "Status": {"State": if port.is_enabled { "Enabled" } else { "Disabled" }, "Health": "OK"},
        "NameServers": network.status.name_servers,
        "IPv4Addresses": Value::from_iter(port.addresses.iter().map(with_origin)),
    });
    if let Some((settings, chosen)) = network.settings.as_ref().zip(chosen) {
        let own = json!({
            "DHCPv4": {"DHCPEnabled": chosen.is_empty()},
            "StaticNameServers": settings.name_servers,
            STATIC: Value::from_iter(chosen.iter().map(address)),
        });
        properties = merge(properties, own);
    }
    schema::ETHERNET_INTERFACE.resource(
        &format!("{PORTS}/{}", port.name),
        &port.name,
        merge(properties, names(network)),
    )
}

/// For `ManagerNetworkProtocol`.
pub(in crate::resources) fn of_protocols(view: &View) -> Value {
    let Some(network) = &view.board.network else { return json!({}) };
    let ntp = |it: &NetworkSettings| json!({"NTP": {"ProtocolEnabled": it.uses_ntp, "NTPServers": it.time_servers}});
    merge(names(network), network.settings.as_ref().map(ntp).unwrap_or_default())
}

/// The settings, and the BMC's whole name. Nothing is writable while they are another program's.
fn current(call: &Call) -> Result<(NetworkSettings, String), Failure> {
    let own = |network: &NetworkReport| Some((network.settings.clone()?, full_name(network).to_owned()));
    let found = call.view().board.network.as_ref().and_then(own);
    found.ok_or_else(|| call.body.finish().err().unwrap_or_else(|| Failure::not_found(&call.uri)))
}

/// By DSP0266's rules for an array: null removes an element, and an object changes only what it names.
fn list<T: DeserializeOwned>(
    body: &mut Body,
    name: &str,
    old: Value,
    most: usize,
) -> Result<Option<Vec<T>>, Failure> {
    let Some(given) = body.optional::<Vec<Value>>(name)? else { return Ok(None) };
    let patched = given.into_iter().enumerate().filter_map(|(index, new)| match (new, old.get(index)) {
        (Value::Null, _) => None,
        (Value::Object(fields), old) if fields.is_empty() => old.cloned(),
        (new @ Value::Object(_), Some(old @ Value::Object(_))) => Some(merge(old.clone(), new)),
        (new, _) => Some(new),
    });
    let patched = Vec::from_iter(patched);
    if patched.len() > most {
        return Err(body.invalid(name).with_detail(format!("The limit is {most}.")));
    }
    let malformed = |why| body.malformed(name).with_detail(crate::body::shortened(&format!("Cause: {why}.")));
    serde_json::from_value(patched.into()).map(Some).map_err(malformed)
}

fn host_name(body: &mut Body, old: &str) -> Result<Option<HostName>, Failure> {
    let (name, text) = match (body.optional::<String>("HostName")?, body.optional::<String>("FQDN")?) {
        (None, None) => return Ok(None),
        (Some(short), Some(full)) if full.split('.').next() != Some(&short) => {
            return Err(Failure::bad_request(&messages::PROPERTY_CONFLICT, &["HostName", "FQDN"]));
        }
        (_, Some(full)) => ("FQDN", full),
        (Some(short), None) => match old.split_once('.').filter(|_| !short.contains('.')) {
            Some((_, domain)) => ("HostName", format!("{short}.{domain}")),
            None => ("HostName", short),
        },
    };
    if text.len() > HostName::MAX_OWN_BYTES {
        let detail = format!("With its domain, the limit is {} characters.", HostName::MAX_OWN_BYTES);
        return Err(body.malformed(name).with_detail(detail));
    }
    HostName::try_from(text)
        .map(Some)
        .map_err(|why| body.malformed(name).with_detail(format!("Cause: {why}.")))
}

fn addresses(body: &mut Body, old: &[Address]) -> Result<Option<Vec<Address>>, Failure> {
    let given = list::<StaticAddress>(body, STATIC, old.iter().map(address).collect(), MAX_LISTED)?;
    // Many clients say "no gateway" with zeros.
    let check = |it: StaticAddress| {
        Address::new(it.address, it.subnet_mask, it.gateway.filter(|it| !it.is_unspecified()))
    };
    let new = given.map(|all| all.into_iter().map(check).collect::<Result<Vec<_>, _>>()).transpose();
    let new = new.map_err(|why| body.invalid(STATIC).with_detail(format!("Cause: {why}.")))?;
    let conflict =
        |detail| Err(Failure::bad_request(&messages::PROPERTY_CONFLICT, &[DHCP, STATIC]).with_detail(detail));
    match (body.optional(DHCP)?, new) {
        (Some(true), Some(new)) if !new.is_empty() => conflict("A port has either."),
        (Some(true), _) => Ok(Some(Vec::new())),
        (Some(false), new) if new.as_deref().unwrap_or(old).is_empty() => {
            conflict("The port would have no address.")
        }
        (_, new) => Ok(new),
    }
}

async fn patch_port(mut call: Call, [port]: [String; 1]) -> Outcome {
    let ((settings, name), body) = (current(&call)?, &mut call.body);
    let change = NetworkChange {
        host_name: host_name(body, &name)?,
        name_servers: list::<IpAddr>(
            body,
            "StaticNameServers",
            json!(settings.name_servers),
            MAX_NAME_SERVERS,
        )?,
        static_addresses: addresses(body, settings.static_addresses_of(&port))?.map(|all| (port, all)),
        ..NetworkChange::default()
    };
    body.finish()?;
    order(&call.site, BoardAction::Network(change)).await
}

pub(in crate::resources) async fn patch_protocols(mut call: Call, []: [String; 0]) -> Outcome {
    let settings = call.view().board.network.as_ref().and_then(|network| network.settings.clone());
    let (body, mut change) = (&mut call.body, NetworkChange::default());
    if let Some(settings) = settings {
        change.uses_ntp = body.optional("NTP/ProtocolEnabled")?;
        change.time_servers = list(body, "NTP/NTPServers", json!(settings.time_servers), MAX_LISTED)?;
    }
    let others = protocols::Change::read(&call.site, body)?;
    body.finish()?;
    others.apply(&call.site).await?;
    if change == NetworkChange::default() {
        return Ok(Reply::Done);
    }
    order(&call.site, BoardAction::Network(change)).await
}
