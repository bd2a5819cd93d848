//! Subscriptions to SNMP traps, which the gateway sends.

use std::net::{IpAddr, SocketAddr};

use serde_json::Value;
use sideband_service::Privilege::ConfigureManager;
use sideband_service::{Protocol, ProtocolSettings, TrapSender, TrapTarget};

use super::subscriptions::{self, limit_reached};
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::resources::{Site, View, number, protocols};
use crate::router::Router;
use crate::schema;

const PREFIX: &str = "snmp";
const MAX_TARGETS: usize = 8;
const MAX_CONTEXT_BYTES: usize = 255;
const TRAP_PORT: u16 = 162;
const COMMUNITY: &str = "SNMP/TrapCommunity";

pub(super) fn routes(router: &mut Router) {
    router.at(&subscriptions::uri("{}"), |view, [id]| describe(view, id)).delete(ConfigureManager, remove);
}

fn uri(id: u64) -> String {
    subscriptions::uri(format!("{PREFIX}{id}"))
}

fn id_of(name: &str) -> Option<u64> {
    number(name.strip_prefix(PREFIX)?)
}

pub(super) fn members(site: &Site) -> Vec<String> {
    site.service.protocols().settings().traps.keys().copied().map(uri).collect()
}

fn describe(view: &View, id: &str) -> Option<Value> {
    let id = id_of(id)?;
    let settings = view.site.service.protocols().settings();
    let target = settings.traps.get(&id)?;
    let (protocol, user, can_send) = match &target.sender {
        TrapSender::Account(user) => {
            ("SNMPv3", format!("{user}@"), view.site.service.accounts().snmp_keys(user).is_some())
        }
        TrapSender::Community(_) => ("SNMPv2c", String::new(), protocols::allows_v2c(view.site)),
    };
    let is_served = view.site.service.protocols().get(Protocol::Snmp).is_some_and(|snmp| snmp.enabled);
    let properties = json!({
        "Destination": format!("snmp://{user}{}", target.address),
        "Context": target.context,
        "Protocol": protocol,
        "SubscriptionType": "SNMPTrap",
        "EventFormatType": "Event",
        "Status": {"State": if can_send && is_served { "Enabled" } else { "Disabled" }, "Health": "OK"},
    });
    Some(schema::EVENT_DESTINATION.resource(&uri(id), "Subscription", properties))
}

/// Whether a new subscription is one of these.
pub(super) fn is_asked_for(call: &mut Call) -> Result<bool, Failure> {
    let is_trap = call.body.required::<String>("Destination")?.starts_with("snmp://");
    Ok(is_trap && call.site.service.protocols().get(Protocol::Snmp).is_some())
}

/// RFC 4088's form, with an address for its host.
fn parse(destination: &str) -> Option<(Option<&str>, SocketAddr)> {
    let rest = destination.strip_prefix("snmp://")?.trim_end_matches('/');
    let (user, host) = rest.split_once('@').map_or((None, rest), |(user, host)| (Some(user), host));
    let bare = || host.trim_matches(['[', ']']).parse::<IpAddr>().ok().map(|ip| (ip, TRAP_PORT).into());
    let address: SocketAddr = host.parse().ok().or_else(bare)?;
    (address.port() != 0 && !address.ip().is_unspecified()).then_some((user, address))
}

pub(super) async fn create(mut call: Call) -> Outcome {
    if !call.caller.may(ConfigureManager) {
        return Err(Failure::forbidden());
    }
    let (site, body) = (&call.site, &mut call.body);
    let destination: String = body.required("Destination")?;
    let is_v3 = body.choice("Protocol", &[("SNMPv3", true), ("SNMPv2c", false)])?;
    let is_v3 = is_v3.ok_or_else(|| body.missing("Protocol"))?;
    body.choice("SubscriptionType", &[("SNMPTrap", ())])?;
    body.choice("EventFormatType", &[("Event", ())])?;
    let context = body.optional::<Option<String>>("Context")?.flatten().unwrap_or_default();
    if context.len() > MAX_CONTEXT_BYTES {
        return Err(body.invalid("Context").with_detail(format!("The limit is {MAX_CONTEXT_BYTES} bytes.")));
    }
    let (sender, address) = match (parse(&destination), is_v3) {
        (Some((Some(user), address)), true) if site.service.accounts().snmp_keys(user).is_some() => {
            (TrapSender::Account(user.into()), address)
        }
        (Some((None, address)), false) if protocols::allows_v2c(site) => {
            let community = body.required(COMMUNITY)?;
            (TrapSender::Community(protocols::check_community(body, COMMUNITY, community)?), address)
        }
        (Some((None, _)), false) => {
            return Err(body.invalid("Protocol").with_detail("Set the manager's SNMP/EnableSNMPv2c first."));
        }
        _ => {
            return Err(body.invalid("Destination").with_detail(
                "Give snmp://ACCOUNT@IP:PORT with an account that has SNMP keys, or for v2c snmp://IP:PORT.",
            ));
        }
    };
    body.finish()?;
    let add = |settings: &mut ProtocolSettings| {
        if settings.traps.len() >= MAX_TARGETS {
            return Err(limit_reached(MAX_TARGETS));
        }
        settings.last_trap_id = settings.last_trap_id.saturating_add(1);
        settings.traps.insert(settings.last_trap_id, TrapTarget { address, sender, context });
        Ok(Reply::Created(uri(settings.last_trap_id)))
    };
    site.service.protocols().change(add).await
}

async fn remove(call: Call, [id]: [String; 1]) -> Outcome {
    let remove = |settings: &mut ProtocolSettings| {
        let removed = id_of(&id).and_then(|id| settings.traps.remove(&id));
        removed.map(|_| Reply::Done).ok_or_else(|| Failure::not_found(&call.uri))
    };
    call.site.service.protocols().change(remove).await
}
